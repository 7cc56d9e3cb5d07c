"""Refuse matrices that are too large or can never be valid, and gaps in a vector that cannot be filled."""

import numpy as np

from bayescheck import limits
from bayescheck.building.locator import Locator
from bayescheck.building.probing import parameter_error, prior_probes
from bayescheck.distributions.constraints import SINGULAR_HINT, Correlations, matrix_conditions
from bayescheck.distributions.multivariate import MvNormal
from bayescheck.errors import BadInput
from bayescheck.graph import Array, variables_in
from bayescheck.graph.matrices import Definiteness, Diagonal
from bayescheck.model import Model, Random
from bayescheck.numeric.evaluate import evaluate

_PROBES, _MANY_PROBES = 16, 20_000


def refuse_large_matrix(variable: Random) -> None:
    dims = variable.distribution.own_dims
    most = limits.CORRELATION_ROWS if isinstance(variable.support, Correlations) else limits.MATRIX_ROWS
    if len(dims) == 2 and (size := len(dims[0])) > most:
        problem = f"`{variable.name}` needs a {size:,} by {size:,} matrix; the limit is {most} by {most}."
        raise BadInput(
            problem, variable.place, f"Only the last dim on the left, `{dims[0].name}`, is correlated."
        )


def probe_matrices(variable: Random, model: Model) -> None:
    """A matrix that is valid in none of some draws from the prior is a slip, and no restriction of it."""
    for layer in variable.distribution.layers:
        for name in layer.family.matrix_parameters & layer.arguments.keys():
            matrix = layer.arguments[name]
            values = prior_probes(matrix, model, _PROBES)
            if values is None or not np.isfinite(evaluate(matrix, values)).all():
                continue
            (shape, demand), *others = matrix_conditions(name, matrix, *layer.own_dims)
            if not _in_some_draw(evaluate(shape, values)):
                hint = "Write it from both dims alike, as in `s * s[{1.name}] * corr`.".format(
                    *layer.own_dims
                )
                raise parameter_error(variable, demand, hint if others else "")
            # Validity may be rare, as where each of many correlations has a prior of its own.
            if others and not evaluate(others[0][0], values).any():
                more = prior_probes(matrix, model, _MANY_PROBES)
                if more is not None and not _in_some_draw(evaluate(others[0][0], more)):
                    raise parameter_error(variable, others[0][1], "Build it from sds and an LKJCorr.")
            # A prediction needs no density, so its covariance may be singular.
            if name != "tau" and any(v.name == variable.name for v in model.predicted):
                continue
            if not others:
                if not _in_some_draw(evaluate(Diagonal(matrix, *layer.own_dims), values)):
                    raise parameter_error(variable, "`chol` must have no zero on its diagonal")
            elif _is_singular(evaluate(Definiteness(matrix, *layer.own_dims), values)):
                raise parameter_error(variable, f"`{name}` is singular", SINGULAR_HINT)


def _is_singular(margins: Array) -> bool:
    return not _in_some_draw(np.abs(margins) > 1e-14)


def _in_some_draw(holds: Array) -> bool:
    return bool(holds.reshape(-1, holds.shape[-1]).any(axis=1).all())


def refuse_partial_vectors(variable: Random, model: Model, locate: Locator) -> None:
    if not variable.is_partly_observed:
        return
    problem, place = (
        f"`{variable.name}` has a vector that is only partly observed",
        locate.entry(variable.name, variable.dims),
    )
    if variable.family is not MvNormal:
        raise BadInput(f"{problem}.", place, "Give all of its cells, or none; only a MvNormal may have some.")
    readers = [(v.text, v.parents) for v in model.observed]
    readers += [(line.text, variables_in(line.condition)) for line in model.requirements]
    for text, parents in readers:
        if variable.name in model.ancestors(parents):
            hint = "Give all of its cells or none, or make that observation one more cell of the vector."
            raise BadInput(f"{problem}, and `{text}` depends on it.", place, hint)
