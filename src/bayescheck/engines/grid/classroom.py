"""The grid of the textbooks: a probability takes only the values i / (N + 1), weighted by its prior.

That is a model with finite unknowns, which the exact engine solves. Its error is how far it lies from the
posterior of the model as written.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.distributions import Distribution
from bayescheck.distributions.vectors import Categorical
from bayescheck.engines.exact import solve as solve_exactly
from bayescheck.engines.grid.layout import unknowns_or_priors
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import Constant, Dim, Variable, expand, merged_dims
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import log_density
from bayescheck.results.marginals import Marginal
from bayescheck.results.posterior import Posterior, Settings, Step

_LEVELS = np.array([0.025, 0.5, 0.975])


def solve_on_points(model: Model, settings: Settings, solve_finely: Callable[[], Posterior]) -> Posterior:
    assert settings.points is not None
    bounded = [v for v in unknowns_or_priors(model) if _is_bounded_number(v)]
    if not bounded:
        raise NotApplicable(
            "`points` needs an unknown with a lower and an upper bound, such as a probability."
        )
    random = {**model.random, **{v.name: _on_points(v, settings.points) for v in bounded}}
    coarse = solve_exactly(replace(model, random=random), settings)
    fine = None
    with suppress(NotApplicable):
        fine = solve_finely()
    truths, true_answers = (fine.marginals, fine.answers) if fine else ({}, {})
    error = float(np.max([_gap(coarse.marginals.get(v.name), truths.get(v.name)) for v in bounded]))
    answers = dict(coarse.answers)
    for text, answer in coarse.answers.items():
        if answer.exact:
            truth = true_answers[text].value if text in true_answers else np.nan
            answers[text] = replace(answer, error=abs(answer.value - truth))
    evidences = [np.nan if p is None or p.log_evidence is None else p.log_evidence for p in (coarse, fine)]
    summary = f"{quoted(bounded)} is limited to {settings.points:,} evenly spaced values inside its range."
    distance = f" That moves its figures by up to {error:.2g} posterior sds." if np.isfinite(error) else ""
    opening = Step(f"{summary} Its prior density there, rescaled to sum to 1, is the prior.")
    return replace(
        coarse,
        engine="grid",
        marginals={name: _with_error(marginal, error) for name, marginal in coarse.marginals.items()},
        answers=answers,
        evidence_error=None if coarse.log_evidence is None else abs(evidences[0] - evidences[1]),
        notes=(summary + distance, *coarse.notes),
        diagnostics={"points": settings.points},
        explain=partial(list, [opening, *coarse.explain()]),
    )


def _is_bounded_number(variable: Random) -> bool:
    is_number = not (variable.discrete or variable.event_dims)
    return is_number and bool(np.isfinite(variable.node.span).all())


def _on_points(variable: Random, count: int) -> Random:
    lower, upper = variable.node.span
    dim = Dim(f"{variable.name}_point", lower + (upper - lower) * np.arange(1, count + 1) / (count + 1))
    logs = log_density(variable.distribution, Constant(dim.values, (dim,)))
    weights = {"logit_p": expand(logs, merged_dims(logs.dims, [dim]))}
    node = Variable(variable.name, variable.dims, (dim.values[0], dim.values[-1]))
    return replace(variable, node=node, distribution=Distribution(Categorical, weights, dim))


def _gap(coarse: Marginal | None, fine: Marginal | None) -> float:
    """The largest difference in the mean, the sd or a quantile, in sds."""
    if coarse is None or fine is None:
        return np.nan
    figures = [np.vstack([*marginal.moments(), marginal.quantile(_LEVELS).T]) for marginal in (coarse, fine)]
    return float(np.max(np.abs(figures[0] - figures[1]) / figures[1][1]))


def _with_error(marginal: Marginal, error: float) -> Marginal:
    changed = copy(marginal)
    object.__setattr__(changed, "error", error)  # Some marginals are frozen.
    return changed
