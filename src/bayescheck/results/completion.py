"""Add to an engine's draws of the unknowns all that follows from them."""

import math
from dataclasses import replace

import numpy as np

from bayescheck.graph import Expression, cell_count, where
from bayescheck.model import Model
from bayescheck.results.conditioning import singular_matrices
from bayescheck.results.estimation import Estimator, width_of
from bayescheck.results.evaluation import evaluate_on_draws
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Posterior
from bayescheck.results.precision import NO_MEAN
from bayescheck.results.tails import finite_moments

_ALWAYS_KEPT_CELLS = 1_000
_LARGEST_KEPT_TOGETHER = 5
"""All together may have this many times the cells that one may."""


def too_large_to_keep(model: Model, count: int) -> dict[str, int]:
    """Derived and predicted variables, such as one a row, whose `count` draws would not fit in memory.

    Each comes with the number of draws that would. Where they are too large only together, the largest go.
    """
    unknowns = {variable.name: cell_count(variable.dims) for variable in model.unknowns}
    most = max(_ALWAYS_KEPT_CELLS, MOST_CELLS_DRAWN // count, *unknowns.values())
    sizes = {name: cell_count(v.dims) for name, v in model.reported.items() if name not in unknowns}
    left_out, total = {}, 0
    for name in sorted(sizes, key=sizes.__getitem__):
        total += sizes[name]
        if (cells := max(sizes[name], math.ceil(total / _LARGEST_KEPT_TOGETHER))) > most:
            left_out[name] = MOST_CELLS_DRAWN // cells
    return left_out


def complete(model: Model, posterior: Posterior, rng: np.random.Generator) -> Posterior:
    """Draw predictions, compute derived variables and answer questions, where the engine has not."""
    draws = posterior.draws
    left_out = {
        name: n for name, n in too_large_to_keep(model, draws.count).items() if name not in draws.values
    }
    kept = {name: _expression(model, name) for name in model.reported if name not in left_out}
    wanted = {name: expression for name, expression in kept.items() if name not in draws.values}
    asked = [question for question in model.questions if question.text not in posterior.answers]
    expressions = [*wanted.values(), *(part for question in asked for part in question.expressions)]
    series = dict(zip(expressions, evaluate_on_draws(model, expressions, draws, rng), strict=True))
    values = {**draws.values, **{name: series[expression] for name, expression in wanted.items()}}
    draws = replace(draws, values=values)
    estimator, answers = Estimator(model, draws, rng), dict(posterior.answers)
    for question in asked:
        given = None if question.given is None else series[question.given]
        answers[question.text] = estimator.answer(question, series[question.expression], given)
    unknowns = {variable.name for variable in model.unknowns}
    estimates = {
        name: estimate
        for name, expression in kept.items()
        if name not in posterior.marginals and name not in unknowns
        if (estimate := estimator.estimate(expression, values[name])) is not None
    }
    notes = [
        f"`{name}` has too many cells to keep its draws, so it is left out. To see it, lower `ess` until "
        f"there are at most {most:,} draws."
        for name, most in left_out.items()
    ]
    completed = replace(
        posterior,
        draws=replace(draws, values={name: values[name] for name in kept}),
        answers={question.text: answers[question.text] for question in model.questions},
        estimates=estimates,
        notes=(*posterior.notes, *notes),
        problems=(*posterior.problems, *singular_matrices(model, draws)),
    )
    return _without_absent_moments(model, completed)


def _expression(model: Model, name: str) -> Expression:
    return model.random[name].node if name in model.random else model.derived[name].expression


def _without_absent_moments(model: Model, posterior: Posterior) -> Posterior:
    """Withhold each mean and sd that the families show not to exist, among figures that are not exact."""
    marginals, answers = posterior.marginals, dict(posterior.answers)
    variables = {
        name: expression
        for name in posterior.draws.values
        if name in model.reported and (name not in marginals or marginals[name].error is not None)
        if width_of(expression := _expression(model, name)) == math.inf
    }
    questions = {
        q.text: q.expression if q.given is None else where(q.given, q.expression, 0)
        for q in model.questions
        if not answers[q.text].exact and width_of(q.expression) == math.inf
    }
    orders = finite_moments(model, [*variables.values(), *questions.values()], posterior.draws)
    moments = dict(posterior.finite_moments)
    for name, order in zip(variables, orders, strict=False):
        if (order < moments.get(name, 2)).any():
            moments[name] = np.minimum(order, moments.get(name, 2))
    absent = {text for text, order in zip(questions, orders[len(variables) :], strict=True) if order == 0}
    for text, answer in answers.items():
        if text in absent:
            answers[text] = replace(answer, value=math.nan, mcse=answer.mcse and math.nan, reason=NO_MEAN)
        elif math.isnan(answer.value) and not answer.reason:
            answers[text] = replace(answer, reason="It does not exist.")
    return replace(posterior, finite_moments=moments, answers=answers)
