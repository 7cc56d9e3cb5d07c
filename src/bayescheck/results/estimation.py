"""Estimate the answers to questions, and the figures of variables that rare events bear on, from draws."""

import math
from dataclasses import replace

import numpy as np

from bayescheck.errors import BadInput
from bayescheck.expressions import (
    Apply,
    Array,
    Constant,
    Dim,
    Expression,
    Stack,
    Variable,
    apply,
    cell_count,
    expand,
    substitute,
    variables_in,
    walk,
    where,
)
from bayescheck.expressions.ranges import COMPARISONS, range_of
from bayescheck.model import Model, Question
from bayescheck.numeric.evaluate import evaluate
from bayescheck.results.draws import Draws
from bayescheck.results.evaluation import evaluate_on_draws
from bayescheck.results.marginalisation import MOST_VALUES, Marginaliser, listed_values
from bayescheck.results.posterior import Answer, Estimate
from bayescheck.results.precision import FEWEST_HITS, average, upper_bound

_MOST_CONDITIONS = 8
_MOST_COMBINATIONS = 4096


def width_of(expression: Expression) -> float:
    lower, upper, _ = range_of(expression)
    return upper - lower


class Estimator:
    """Averages over the draws of one fit, with predictions summed out where that can be done."""

    def __init__(self, model: Model, draws: Draws, rng: np.random.Generator) -> None:
        self._model, self._draws, self._rng = model, draws, rng
        self._summed = Marginaliser(model, draws, rng).summed

    def answer(self, question: Question, series: Array, given: Array | None) -> Answer:
        """`series` and `given` are the question's two parts at each draw."""
        if not variables_in(*question.expressions):
            if given is not None and not given[0]:
                raise BadInput(f"the condition given in `{question.text}` is false.", question.place)
            return Answer(float(series[0]))
        target, width = question.expression, width_of(question.expression)
        weights = None if given is None else (given != 0).astype(float)
        if question.given is not None:
            holds = apply(np.not_equal, question.given, 0)
            # Both parts are summed as one, so that the same predictions go from each.
            target = Stack(Dim("part", np.arange(2)), [where(holds, target, 0), holds])
        sums = []
        if found := self._summed(target):
            sums, series = [found[0]], found[1]
        if found and given is not None:
            with np.errstate(all="ignore"):
                series, weights = series[0] / series[1], series[1]
            # A ratio that stays put while its parts vary is that number, whatever the unknowns are.
            if (met := weights > 0).any() and np.ptp(weights[met]) > 0 and _is_constant(series[met]):
                width = math.inf
        if sums and not variables_in(*sums) and np.isfinite(series[0]):
            return Answer(float(series[0]))
        share = 1.0 if weights is None else weights.mean()
        unseen = self._unseen(question.expression, sums) if share else 0
        result = average(series[None], self._draws, width, weights, unseen)
        answer = Answer(result.mean.item(), mcse=result.mcse.item(), reason=result.reasons[0])
        is_probability = range_of(question.expression) == (0, 1, True)
        if math.isnan(answer.value) and is_probability and given is None and np.isfinite(series).all():
            bound = upper_bound(series.mean(), self._draws.count * self._draws.efficiency)
            return replace(answer, at_most=bound)
        return answer if math.isnan(answer.value) else replace(answer, reason="")

    def estimate(self, expression: Expression, drawn: Array) -> Estimate | None:
        """A variable's figures, unless its plain draws `drawn` give them as well."""
        draws, width, drawn = self._draws, width_of(expression), drawn.reshape(-1, self._draws.count)
        found = self._summed(expression)
        unseen = self._unseen(expression, [found[0]] if found else [])
        if found is None:
            return Estimate(average(drawn, draws, width, unseen=unseen)) if np.any(unseen) else None
        series = found[1].reshape(drawn.shape)
        mean = average(series, draws, width if variables_in(found[0]) else math.inf, unseen=unseen)
        if range_of(expression) == (0, 1, True):
            shares = series.mean(axis=1)
            errors = np.column_stack([self._error_or_one_draw(mean.mcse)] * 2)
            table = np.array([0.0, 1.0]), np.column_stack([1 - shares, shares]), errors
            return Estimate(mean, np.sqrt(shares * np.abs(1 - shares)), table)
        centre = Constant(found[1].mean(axis=-1), expression.dims)
        if squares := self._summed(apply(np.square, expression - centre)):
            variance = average(squares[1].reshape(drawn.shape), draws, math.inf).mean
        else:
            variance = np.where(average(drawn, draws, width).has_sd, drawn.var(axis=1), np.nan)
        return Estimate(mean, np.sqrt(variance), self._table(expression, drawn))

    def _error_or_one_draw(self, mcse: Array) -> Array:
        """A table withholds no probability, so one that the draws cannot tell gets the error of one draw."""
        return np.where(np.isnan(mcse), 1 / (self._draws.count * self._draws.efficiency), mcse)

    def _table(self, expression: Expression, drawn: Array) -> tuple[Array, Array, Array] | None:
        """The values of a discrete variable, and the probability of each with its error."""
        if (values := self._possible_values(expression, drawn)) is None:
            return None
        dim = Dim("outcome", np.arange(len(values)))
        if (found := self._summed(apply(np.equal, expression, Constant(values, (dim,))))) is None:
            return None
        series = found[1].reshape(len(drawn), len(values), -1)
        shares = series.mean(axis=-1)
        if not np.allclose(shares.sum(axis=1), 1, rtol=0, atol=1e-9):
            return None
        errors = average(series.reshape(shares.size, -1), self._draws, math.inf).mcse.reshape(shares.shape)
        possible = shares.any(axis=0)
        return values[possible], shares[:, possible], self._error_or_one_draw(errors[:, possible])

    def _possible_values(self, expression: Expression, drawn: Array) -> Array | None:
        lower, upper, is_integer = range_of(expression)
        if is_integer and upper - lower < MOST_VALUES:
            return np.arange(lower, upper + 1, dtype=float)
        grid = {}
        for name in variables_in(expression):
            variable = self._model.random[name]
            if not variable.family.discrete or variable.family.vector_valued:
                return None
            values = listed_values(variable)
            values = max(variable.node.span[0], 0) + np.arange(MOST_VALUES // 2) if values is None else values
            dim = Dim(name, np.arange(len(values)))
            grid[name] = expand(Constant(values, (dim,)), (dim, *variable.dims))
        outcomes = substitute(expression, grid)
        if cell_count(outcomes.dims) > _MOST_COMBINATIONS * len(drawn):
            return None
        values = np.union1d(evaluate(outcomes), drawn)
        return values[np.isfinite(values)] if len(values) <= MOST_VALUES else None

    def _unseen(self, expression: Expression, sums: list[Expression]) -> Array | float:
        """The error due to conditions that hardly any draw meets, such as the 1e9 in `x + 1e9 * (x > 5)`.

        `sums` is what is left of the expression once predictions are summed out.
        """
        if range_of(expression) == (0, 1, True):
            return 0
        left = set(walk(sums or [expression]))
        conditions = [n for n in walk([expression]) if n in left and not n.dims and _is_condition(n)]
        effective, error = self._draws.count * self._draws.efficiency, np.zeros(1)
        for condition in conditions[:_MOST_CONDITIONS]:
            share = self._evaluate(condition).mean()
            if (hits := min(share, 1 - share) * effective) < FEWEST_HITS:
                yes, no = (substitute(expression, {}, {condition: Constant(x)}) for x in (1, 0))
                change = np.abs(self._evaluate(expand(yes - no, expression.dims))).reshape(
                    -1, self._draws.count
                )
                change = np.where(np.isfinite(change), change, 0).mean(axis=1)
                error = np.maximum(error, change * math.sqrt(hits + 1) / effective)
        return error

    def _evaluate(self, expression: Expression) -> Array:
        return evaluate_on_draws(self._model, [expression], self._draws, self._rng)[0]


def _is_condition(node: Expression) -> bool:
    if isinstance(node, Variable):
        return node.integer and node.span == (0, 1)
    return isinstance(node, Apply) and node.op in COMPARISONS and bool(variables_in(node))


def _is_constant(series: Array) -> bool:
    return bool(np.ptp(series) <= 1e-12 * np.abs(series[0]))
