"""Estimate the answers to questions, and the figures of variables that rare events bear on, from draws."""

import math
from dataclasses import replace

import numpy as np

from bayescheck.errors import BadInput
from bayescheck.graph import (
    COMPARISONS,
    TRUTH_VALUES,
    Array,
    Constant,
    Dim,
    Expression,
    Stack,
    Variable,
    apply,
    cell_count,
    expand,
    range_of,
    substitute,
    variables_in,
    walk,
    where,
)
from bayescheck.model import Model, Question
from bayescheck.numeric.evaluate import evaluate
from bayescheck.results.constants import with_constants
from bayescheck.results.draws import Draws, sd_of
from bayescheck.results.evaluation import evaluate_in_parts, evaluate_on_draws
from bayescheck.results.marginalisation import MOST_VALUES, Marginaliser, listed_values
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Answer, Estimate
from bayescheck.results.precision import FEWEST_HITS, Average, average, upper_bound

_MOST_CONDITIONS = 8
_FEW_DRAWS = 100
_MOST_COMBINATIONS = 4096
_MOST_CELLS_IN_TABLE = 2 * MOST_CELLS_DRAWN


def width_of(expression: Expression) -> float:
    lower, upper, _ = range_of(expression)
    return upper - lower


class Estimator:
    """Averages over the draws of one fit, with predictions summed out where that can be done."""

    def __init__(self, model: Model, draws: Draws, rng: np.random.Generator) -> None:
        self._model, self._draws, self._rng = model, draws, rng
        self._summed = Marginaliser(model, draws, rng).summed
        self._shares: dict[Expression, Array] = {}

    def answer(self, question: Question, series: Array, given: Array | None) -> Answer:
        """Answer a question from the values of its expression, `series`, and of its `given` at each draw."""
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
        result = with_constants(result, series[None], question.expression, self._model)
        answer = Answer(result.mean.item(), mcse=result.mcse.item(), reason=result.reasons[0])
        is_probability = range_of(question.expression) == TRUTH_VALUES
        if math.isnan(answer.value) and is_probability and given is None and np.isfinite(series).all():
            bound = upper_bound(series.mean(), self._draws.count * self._draws.efficiency)
            return replace(answer, at_most=bound)
        return answer if math.isnan(answer.value) else replace(answer, reason="")

    def estimate(self, expression: Expression, drawn: Array) -> Estimate | None:
        """A variable's figures, unless its plain draws `drawn` give them as well."""
        draws, width, drawn = self._draws, width_of(expression), drawn.reshape(-1, self._draws.count)
        found = self._summed(expression)
        unseen = self._unseen(expression, [found[0]] if found else [])

        def averaged(series: Array, width: float, unseen: Array | float = 0) -> Average:
            plain = average(series, draws, width, unseen=unseen)
            return with_constants(plain, series, expression, self._model)

        if found is None:
            return Estimate(averaged(drawn, width=width, unseen=unseen)) if np.any(unseen) else None
        series = found[1].reshape(drawn.shape)
        mean = averaged(series, width=width if found[0].varies else math.inf, unseen=unseen)
        if range_of(expression) == TRUTH_VALUES:
            shares = series.mean(axis=1)
            errors = np.column_stack([self._error_or_one_draw(mean.mcse)] * 2)
            table = np.array([0.0, 1.0]), np.column_stack([1 - shares, shares]), errors
            return Estimate(mean, np.sqrt(shares * np.abs(1 - shares)), table)
        centre = Constant(found[1].mean(axis=-1), expression.dims)
        if squares := self._summed(apply(np.square, expression - centre)):
            variance = averaged(squares[1].reshape(drawn.shape), width=math.inf).mean
        else:
            variance = np.where(averaged(drawn, width=width).has_sd, sd_of(drawn) ** 2, np.nan)
        return Estimate(mean, np.sqrt(variance), self._table(expression, drawn))

    def _error_or_one_draw(self, mcse: Array) -> Array:
        """A table withholds no probability, so one that the draws cannot tell gets the error of one draw."""
        return np.where(np.isnan(mcse), 1 / (self._draws.count * self._draws.efficiency), mcse)

    def _table(self, expression: Expression, drawn: Array) -> tuple[Array, Array, Array] | None:
        """The values of a discrete variable, and the probability of each with its error."""
        values = self._possible_values(expression, drawn)
        if values is None or drawn.size * len(values) > _MOST_CELLS_IN_TABLE:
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
            if not variable.discrete or variable.event_dims:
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
        if range_of(expression) == TRUTH_VALUES:
            return 0
        error, left = np.zeros(1), self._conditions(sums or [expression])
        for condition in [c for c in self._conditions([expression]) if c in left][:_MOST_CONDITIONS]:
            if condition not in self._shares:
                parts = evaluate_in_parts(self._model, condition, self._draws, self._rng)
                self._shares[condition] = sum(part.sum(axis=-1) for part in parts) / np.array(
                    self._draws.count
                )
            shares, effective = self._shares[condition], self._draws.count * self._draws.efficiency
            hits = np.minimum(shares, 1 - shares) * effective
            if (is_rare := hits < FEWEST_HITS).any():
                rare, usual = Constant(is_rare, condition.dims), Constant(shares > 0.5, condition.dims)
                kept, flipped = (
                    self._on_few_draws(expression, condition, where(rare, x, condition))
                    for x in (usual, 1 - usual)
                )
                change = np.nan_to_num(np.abs(flipped - kept), posinf=0).mean(axis=-1).ravel()
                error = np.maximum(error, change * math.sqrt(hits[is_rare].mean() + 1) / effective)
        return error

    def _conditions(self, roots: list[Expression]) -> dict[Expression, None]:
        """The single conditions and yes-or-no predictions that the roots read, even through predictions."""
        needed = self._model.ancestors(variables_in(*roots))
        predictions = {v.name: v for v in self._model.predicted if v.name in needed}
        nodes = walk([*roots, *(e for v in predictions.values() for e in v.distribution.expressions)])

        def is_condition(node: Expression) -> bool:
            if isinstance(node, Variable):
                return node.integer and node.span == (0, 1) and (node.name in predictions or not node.dims)
            return node.op in COMPARISONS and not node.dims and node.varies

        return dict.fromkeys(filter(is_condition, nodes))

    def _on_few_draws(self, expression: Expression, old: Expression, new: Expression) -> Array:
        """`expression` with one node replaced. Its predictions are drawn afresh, from a fixed seed."""
        memo = {old: new}
        predictions = {
            v.name: replace(v, distribution=v.distribution.mapped(lambda part: substitute(part, {}, memo)))
            for v in self._model.predicted
        }
        model = replace(self._model, random={**self._model.random, **predictions})
        picks = np.linspace(0, self._draws.count - 1, _FEW_DRAWS).astype(int)
        names = self._model.ancestors(variables_in(expression)) - predictions.keys()
        few = self._draws.taken(picks, names)
        changed = substitute(expression, {}, memo)
        try:
            return evaluate_on_draws(model, [changed], few, np.random.default_rng(0))[0]
        except BadInput:  # The condition guards a parameter that is not valid without it.
            return np.full(1, np.nan)


def _is_constant(series: Array) -> bool:
    return bool(np.ptp(series) <= 1e-12 * np.abs(series[0]))
