"""A weighted mixture of distributions, as the marginal of a variable."""

from collections.abc import Callable
from functools import cached_property
from operator import itemgetter

import numpy as np
from scipy.special import ndtri

from bayescheck.distributions import Frozen
from bayescheck.graph import Array, slices
from bayescheck.results.marginals import MOST_LISTED_VALUES, Finite, Marginal

_NEGLIGIBLE = 1e-15
"""The weight that may be left out of a cell's distribution function, in all."""
_MOST_STEPS = 150
_MOST_CLIMBS = 60


class MixtureMarginal(Marginal):
    """`frozen` has parameters of (cells, components); `weights` broadcast with them, and sum to 1 a cell."""

    def __init__(self, frozen: Frozen, weights: Array, error: float | None = None) -> None:
        self.error = error
        shape = np.broadcast_shapes(frozen.shape, np.atleast_2d(weights).shape)
        weights = np.broadcast_to(weights, shape)
        self.frozen, self.weights = frozen.mapped(lambda array: np.broadcast_to(array, shape)), weights
        if shape[1] > 1:
            # An impossible component may have any parameters, so it takes those of the heaviest.
            order = np.argsort(-weights, axis=1, kind="stable")
            self.weights = np.take_along_axis(weights, order, 1)
            order = np.where(self.weights > 0, order, order[:, :1])
            self.frozen = self.frozen.mapped(lambda array: np.take_along_axis(array, order, 1))
        self._moments = self._mixed_moments()
        if all(np.all(array == array[:, :1]) for array in self.frozen.parameters):
            kept = 1
        else:
            kept = int(np.sum(np.cumsum(self.weights[:, ::-1], axis=1) > _NEGLIGIBLE, axis=1).max())
        self.frozen = self.frozen.mapped(lambda array: array[:, :kept])
        self.weights = self.weights[:, :kept] / self.weights[:, :kept].sum(axis=1, keepdims=True)

    @np.errstate(all="ignore")
    def _mixed_moments(self) -> tuple[Array, Array]:
        means, variances = self.frozen.moments()
        mean = np.sum(self.weights * means, axis=1)
        return mean, np.sqrt(np.sum(self.weights * (variances + (means - mean[:, None]) ** 2), axis=1))

    @property
    def _is_pure(self) -> bool:
        return self.weights.shape[1] == 1

    @cached_property
    def _support(self) -> tuple[Array, Array]:
        support = self.frozen.support
        lower, upper = (np.broadcast_to(end, self.weights.shape) for end in (support.lower, support.upper))
        return lower.min(axis=1), upper.max(axis=1)

    def of_cells(self, cells: Array) -> "MixtureMarginal":
        return MixtureMarginal(self.frozen.mapped(itemgetter(cells)), self.weights[cells], self.error)

    @cached_property
    def _summed(self) -> Finite | None:
        """The whole table, for a distribution whose distribution function is a sum over it."""
        if self.frozen.family.summed_terms is None or np.isinf(self._support[1]).any():
            return None
        values = np.arange(self._support[1].max() + 1)
        return Finite(values, self.density(values))

    def moments(self) -> tuple[Array, Array]:
        return self._moments

    def cdf(self, x: Array) -> Array:
        return np.minimum(self._summed.cdf(x) if self._summed else self._on_grid(Frozen.cdf, x), 1)

    def sf(self, x: Array) -> Array:
        """P(X > x), with its digits kept far out in the tail."""
        return np.minimum(self._on_grid(Frozen.sf, x), 1)

    def density(self, x: Array) -> Array:
        return self._on_grid(_density, x)

    def _on_grid(self, function: Callable[[Frozen, Array], Array], x: Array) -> Array:
        x = np.broadcast_to(x, (len(self.weights), np.shape(x)[-1]))
        return self._at(function, np.repeat(np.arange(len(x)), x.shape[1]), x.ravel()).reshape(x.shape)

    @np.errstate(all="ignore")
    def _at(self, function: Callable[[Frozen, Array], Array], cells: Array, x: Array) -> Array:
        """The weighted sum of `function` over the components, at pairs of a cell and a point."""
        result = np.empty(len(x))
        for part in slices(len(x), self.weights.shape[1]):
            rows = cells[part] if len(self.weights) > 1 else slice(None)
            frozen, weights = self.frozen.mapped(itemgetter(rows)), self.weights[rows]
            result[part] = np.sum(weights * function(frozen, x[part, None]), axis=1, where=weights > 0)
        return result

    @np.errstate(all="ignore")
    def quantile(self, q: Array) -> Array:
        q = np.broadcast_to(q, (len(self.weights), np.shape(q)[-1]))
        if self._summed:
            return self._summed.quantile(q)
        if self._is_pure and (direct := self.frozen.quantile(q)) is not None:
            return direct
        cells, levels = np.repeat(np.arange(len(q)), q.shape[1]), q.ravel()
        mean, sd, lower, upper = (array[cells] for array in (*self._moments, *self._support))
        # Cantelli's inequality brackets a quantile wherever there is an sd.
        odds = np.sqrt(levels / (1 - levels))
        low, high = np.fmax(lower, mean - 1.01 * sd / odds), np.fmin(upper, mean + 1.01 * sd * odds)
        if self.frozen.support.discrete:
            found = self._search_counts(cells, levels - 1e-12, np.floor(low) - 1, np.ceil(high))
        else:
            found = self._search(cells, levels, low, high, mean + sd * ndtri(levels))
        return np.where(levels <= 0, lower, np.where(levels >= 1, upper, found)).reshape(q.shape)

    def _search(self, cells: Array, levels: Array, low: Array, high: Array, guess: Array) -> Array:
        """Newton's method, which falls back on halving the bracket."""
        x = np.where((guess > low) & (guess < high), guess, _midway(low, high))
        active = np.flatnonzero((levels > 0) & (levels < 1))
        for step in range(_MOST_STEPS):
            if not len(active):
                break
            here = x[active]
            gap = self._at(Frozen.cdf, cells[active], here) - levels[active]
            below = low[active] = np.where(gap < 0, here, low[active])
            above = high[active] = np.where(gap < 0, high[active], here)
            newton = here - gap / self._at(_density, cells[active], here)
            is_inside = (newton > below) & (newton < above) & (step < 20 or step % 2 == 0)
            is_wide = (step > 8) | ~np.isfinite(above - below)
            halved = np.where(is_wide, _midway(below, above), below + (above - below) / 2)
            is_close = np.abs(gap) < 1e-9 * np.minimum(levels[active], 1 - levels[active])
            is_tight = np.nextafter(below, np.inf) >= above
            x[active] = np.select([is_inside, is_close, is_tight], [newton, here, above], halved)
            active = active[~(is_close | is_tight)]
        return x

    def _search_counts(self, cells: Array, levels: Array, low: Array, high: Array) -> Array:
        active = np.arange(len(cells))
        while len(active):
            middle = np.floor(low[active] / 2 + np.minimum(high[active], 1e300) / 2)
            is_open = (middle > low[active]) & (middle < np.minimum(high[active], 1e300))
            active, middle = active[is_open], middle[is_open]
            is_enough = self._at(Frozen.cdf, cells[active], middle) >= levels[active]
            high[active[is_enough]], low[active[~is_enough]] = middle[is_enough], middle[~is_enough]
        return high

    @np.errstate(all="ignore")
    def mode(self) -> Array:
        if self._summed:
            return self._summed.mode()
        modes = np.broadcast_to(self.frozen.mode(), self.weights.shape)
        if self._is_pure:
            return modes[:, 0]
        if (table := self.table()) is not None:
            return table[0][np.argmax(table[1], axis=1)]
        # The peak lies between the modes of the components. Start from a spread of them, and close in.
        modes = np.where(np.isnan(modes), self.frozen.moments()[0], modes)
        ordered = np.sort(modes, axis=1)[:, np.linspace(0, modes.shape[1] - 1, 9).astype(int)]
        spread = self._moments[0][:, None] + self._moments[1][:, None] * np.linspace(-2, 2, 9)
        spread = np.where(np.isnan(spread), ordered, spread.clip(ordered[:, :1], ordered[:, -1:]))
        ends = np.stack(self._support, axis=1)
        is_unbounded = np.isinf(self.density(ends))
        x = np.sort(np.concatenate([modes[:, :8], ordered, spread], axis=1), axis=1)
        best = self._climb(np.floor(x) if self.frozen.support.discrete else x)
        at_end = np.where(is_unbounded.all(axis=1), np.nan, np.where(is_unbounded[:, 0], *ends.T))
        return np.where(is_unbounded.any(axis=1), at_end, best)

    def _climb(self, x: Array) -> Array:
        """The highest point near the highest of the sorted points `x`, by parabolas and golden section."""
        heights, is_discrete = self.density(x), self.frozen.support.discrete
        best = np.take_along_axis(x, heights.argmax(axis=1, keepdims=True), 1)
        below, above = np.sum(x < best, axis=1) - 1, np.sum(x <= best, axis=1)
        places = np.stack([below, below + 1, above], axis=1).clip(0, x.shape[1] - 1)
        # Each holds a place and its height.
        low, top, high = np.take_along_axis(np.stack([x, heights]), places[None], 2).transpose(2, 0, 1)
        scale, is_done = np.fmin(self._moments[1], 100 * (high[0] - low[0])), np.zeros(len(x), bool)
        for turn in range(_MOST_CLIMBS):
            (left, left_fall), (right, right_fall) = top - low, (high - top) * [[1], [-1]]
            pulls = right * left_fall, left * right_fall
            vertex = (right * pulls[0] - left * pulls[1]) / (2 * sum(pulls))
            is_level = np.abs(vertex) <= 1e-7 * scale
            is_done |= (is_level & (left * right <= 1e-6 * scale**2)) | (left + right <= 1e-7 * scale)
            if is_done.all():
                break
            step = 0.382 * np.where(right > left, right, -left)
            if turn % 4 < 3 and not is_discrete:
                step = np.where(is_level | ~np.isfinite(vertex), step, vertex)
            place = top[0] + (np.round(step) if is_discrete else step)
            trial = np.stack([place, self.density(place[:, None])[:, 0]])
            is_higher = trial[1] > top[1]
            beaten, moves_low = np.where(is_higher, top, trial), (step > 0) == is_higher
            low, high = np.where(moves_low, beaten, low), np.where(moves_low, high, beaten)
            top = np.where(is_higher, trial, top)
        return top[0]

    def shortest(self, mass: float) -> Array:
        table = self.table()
        return super().shortest(mass) if table is None else Finite(*table).shortest(mass)

    def forms(self) -> list[str] | None:
        return self.frozen.names() if self._is_pure and self.error is None else None

    def table(self) -> tuple[Array, Array] | None:
        return self._table

    @cached_property
    def _table(self) -> tuple[Array, Array] | None:
        if not self.frozen.support.discrete:
            return None
        lower, upper = self._support[0].min(), self._support[1].max()
        if upper - lower >= MOST_LISTED_VALUES:
            ends = self.quantile(np.array([2e-12, 1 - 1e-12]))
            lower, upper = ends.min(), ends.max()
        if not upper - lower < MOST_LISTED_VALUES:
            return None
        values = np.arange(lower, upper + 1)
        return values, self.density(values)


def _density(frozen: Frozen, x: Array) -> Array:
    is_inside = (x >= frozen.support.lower) & (x <= frozen.support.upper) & np.isfinite(x)
    is_possible = is_inside & (x == np.floor(x)) if frozen.support.discrete else is_inside
    return np.where(is_possible, np.exp(frozen.logp(x)), 0)


def _midway(low: Array, high: Array) -> Array:
    """The float halfway between two in their order, so that 64 halvings find any number at all."""
    ranks = [np.where(end < 0, -1, 1) * np.abs(end).view(np.int64) for end in (low, high)]
    middle = ranks[0] // 2 + ranks[1] // 2 + (ranks[0] & ranks[1] & 1)
    return np.sign(middle) * np.abs(middle).view(float)
