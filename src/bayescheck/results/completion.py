"""Add to an engine's draws of the unknowns all that follows from them."""

from dataclasses import replace

import numpy as np

from bayescheck.errors import BadInput
from bayescheck.expressions import Array, Expression, cell_count, variables_in
from bayescheck.model import Model, Question
from bayescheck.results.draws import Draws
from bayescheck.results.evaluation import evaluate_on_draws
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Answer, Posterior

_ALWAYS_KEPT_CELLS = 1_000


def too_large_to_keep(model: Model, count: int) -> list[str]:
    """Derived and predicted variables, such as one a row, whose `count` draws would not fit in memory."""
    unknowns = [cell_count(variable.dims) for variable in model.unknowns]
    most = max(_ALWAYS_KEPT_CELLS, MOST_CELLS_DRAWN // count, *unknowns)
    return [name for name, variable in model.reported.items() if cell_count(variable.dims) > most]


def complete(model: Model, posterior: Posterior, rng: np.random.Generator) -> Posterior:
    """Draw predictions, compute derived variables and answer questions, where the engine has not."""
    draws = posterior.draws
    left_out = [name for name in too_large_to_keep(model, draws.count) if name not in draws.values]
    wanted = {
        name: model.random[name].node if name in model.random else model.derived[name].expression
        for name in model.reported
        if name not in draws.values and name not in left_out
    }
    asked = [question for question in model.questions if question.text not in posterior.answers]
    expressions = [*wanted.values(), *(part for question in asked for part in question.expressions)]
    series = dict(zip(expressions, evaluate_on_draws(model, expressions, draws, rng), strict=True))
    values = {**draws.values, **{name: series[expression] for name, expression in wanted.items()}}
    answers = {**posterior.answers, **{question.text: _answer(question, series, draws) for question in asked}}
    notes = [f"`{name}` has too many cells to keep its draws, so it is left out." for name in left_out]
    return replace(
        posterior,
        draws=replace(draws, values={name: values[name] for name in model.reported if name in values}),
        answers={question.text: answers[question.text] for question in model.questions},
        notes=(*posterior.notes, *notes),
    )


def _answer(question: Question, series: dict[Expression, Array], draws: Draws) -> Answer:
    values = series[question.expression]
    if not variables_in(*question.expressions):
        if question.given is not None and not series[question.given][0]:
            raise BadInput(f"the condition given in `{question.text}` is false.", question.place)
        return Answer(float(values[0]))
    with np.errstate(all="ignore"):
        if question.given is None:
            mean, error = values.mean(), draws.standard_error(values)
        else:
            holds = series[question.given] != 0
            mean = np.where(holds, values, 0).sum() / holds.sum()
            error = draws.standard_error(np.where(holds, values - mean, 0)) / holds.mean()
    return Answer(float(mean), mcse=float(error))
