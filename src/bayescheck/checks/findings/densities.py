"""Compare the NumPy and the PyMC log density of each statement at the same points.

Sampling finds a difference only where it moves enough mass. This finds one in the sixth digit, and names the
line of the model that the two translate differently.
"""

import numpy as np

from bayescheck.checks.outcome import Finding
from bayescheck.distributions.constraints import Correlations
from bayescheck.engines.pymc import log_density
from bayescheck.graph import Array, cell_count, merged_dims, sum_along, walk
from bayescheck.graph.linear_algebra import least_eigenvalues
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import LogJoint, Term
from bayescheck.numeric.evaluate import evaluate
from bayescheck.results.fit import Fit

_POINTS_A_FIT = 16
_MOST_CELLS = 5_000_000
_ABSOLUTE, _RELATIVE = 1e-6, 1e-7
_LOG_GAMMAS = ("gammaln", "betaln")
_ROUNDING_OF_LOG_GAMMAS = 1e-13
_NEAR_AN_EDGE = 1e-8
_NEARLY_SINGULAR = 1e-6


def compare_densities(model: Model, points: dict[str, Array]) -> tuple[float | None, list[Finding]]:
    """The largest difference, and a finding for each statement that differs."""
    theirs, gaps, findings = log_density(model, points), [], []
    is_inner = np.all([_is_inner(variable, points[variable.name]) for variable in model.unknowns], axis=0)
    for statement, *others in _by_term(model):
        lost = np.broadcast_to(
            sum(_lost_to_rounding(v, points) for v in (statement, *others)), is_inner.shape
        )
        if not (is_fit := is_inner & (lost < 1)).any():
            continue
        ours, other = (
            np.broadcast_to(densities, is_fit.shape)[is_fit]
            for densities in (LogJoint([statement, *others])(points), theirs[statement.name])
        )
        gap = np.abs(np.subtract(ours, other, where=ours != other, out=np.zeros(ours.shape)))
        allowed = _ABSOLUTE + _RELATIVE * np.minimum(np.abs(ours), np.abs(other)) + lost[is_fit]
        gaps.append(float(gap.max()))
        if not np.all(gap <= allowed):
            worst = gap.argmax()
            text = (
                f"NumPy and PyMC give `{statement.text}` different log densities at the same point: "
                f"{ours[worst]:.9g} and {other[worst]:.9g}."
            )
            advice = "One of the two translates this line wrongly, or loses digits in it."
            findings.append(Finding("disagree", "different densities", text, advice, variable=statement.name))
    return max(gaps, default=None), findings


def _by_term(model: Model) -> list[list[Random]]:
    """One term of a user's PyMC model may be several statements. The first holds all of its density."""
    terms: list[list[Random]] = []
    for statement in (*model.unknowns, *model.observed):
        if (
            terms
            and statement.own_density is not None
            and not statement.own_density.varies
            and statement.observed is None
        ):
            terms[-1].append(statement)
        else:
            terms.append([statement])
    return terms


def points_from(model: Model, fits: list[Fit]) -> dict[str, Array]:
    """A few of each fit's draws of the unknowns."""
    widest = max(cell_count(variable.dims) for variable in model.random.values())
    each = int(np.clip(_MOST_CELLS // (widest * len(fits)), 1, _POINTS_A_FIT))
    draws = [fit.posterior.draws for fit in fits]
    return {
        v.name: np.concatenate(
            [d.values[v.name][..., np.arange(each) * d.count // each] for d in draws], axis=-1, dtype=float
        )
        for v in model.unknowns
    }


def _is_inner(variable: Random, values: Array) -> Array:
    """Next to the edge of its support, a value has too few digits left to fix its density."""
    if variable.discrete:
        return np.ones(values.shape[-1], dtype=bool)
    if isinstance(variable.support, Correlations):
        is_inner = least_eigenvalues(np.moveaxis(values, (-3, -2), (0, 1))) > _NEARLY_SINGULAR
    else:
        is_inner = np.isfinite(values)
        for edge in filter(np.isfinite, variable.node.span):
            is_inner &= np.abs(values - edge) > _NEAR_AN_EDGE * abs(edge) + 1e-100
    return is_inner.reshape(-1, values.shape[-1]).all(axis=0)


def _lost_to_rounding(statement: Random, points: dict[str, Array]) -> Array:
    """The log gammas of large counts and shapes nearly cancel, and their rounding is what is left."""
    term, size = Term.of(statement), np.zeros(1)
    for node in walk([term.expression]):
        if node.op in _LOG_GAMMAS:
            for argument in node.children:
                dims = merged_dims(term.dims, argument.dims)
                size = size + evaluate(sum_along(term.weight * np.abs(argument), dims), points)
    return _ROUNDING_OF_LOG_GAMMAS * np.where(np.isnan(size), 0, size)
