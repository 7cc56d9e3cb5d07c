"""What is compared between two solutions, and the events by which each quantity is compared."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayescheck.checks.comparison.proportions import CERTAIN, Proportions, correlated_proportions
from bayescheck.checks.comparison.rounding import rounding_unit
from bayescheck.checks.outcome import THEIRS, Kind
from bayescheck.graph import Array, Expression, fold, slices, variables_in
from bayescheck.model import Derived, Random
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.marginals import Marginal

LEVELS = np.array([0.001, 0.025, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.975, 0.999])
# A quantile may be an atom, whose last digit differs between engines. So each cut lies just to one side, and
# the sides alternate so that a large atom is fenced in.
_SIDES = np.array([1, -1, 1, -1, 1, -1, 1, -1, 1, -1, -1])
_MOST_VALUES = 24
_DRAWS_FOR_QUANTILES = 4000
_QUADRATURE_SLACK = 0.001
_PRODUCTS = ("multiply", "divide", "power", "sqrt", "negative", "absolute", "select", "expand")


@dataclass(frozen=True)
class Sample:
    """One solution's draws of a quantity, (cells, draws), and its distribution if that is known."""

    values: Array
    is_independent: bool
    marginal: Marginal | None = None
    slack: float = 0.0
    may_be_rounded: bool = False

    @classmethod
    def of(cls, fit: Fit, values: Array, marginal: Marginal | None = None) -> "Sample":
        posterior = fit.posterior
        marginals = posterior.marginals.values() if marginal is None else [marginal]
        errors = [known.error for known in marginals if known.error is not None]
        return cls(
            values.reshape(-1, values.shape[-1]),
            posterior.draws.arrangement == "independent",
            marginal,
            _QUADRATURE_SLACK + max(errors) if errors else 0.0,
            fit.engine == THEIRS,
        )

    def thinned(self, most: int) -> Array:
        """About `most` evenly spaced draws, or all if there are fewer."""
        return self.values[:, :: max(1, self.values.shape[1] // most)]

    def proportions_of(self, events: Array, reference_events: Array) -> Proportions:
        if self.is_independent:
            counts = np.bitwise_count(np.packbits(events, axis=-1)).sum(axis=-1)
            return Proportions.independent(counts / events.shape[-1], events.shape[-1], self.slack)
        return correlated_proportions(events, reference_events)

    def proportions_between(self, low: Array | None, high: Array) -> Proportions:
        """The probabilities of the events `low < value <= high`, (cells, points)."""
        if self.marginal is not None:
            below = 0 if low is None else self.marginal.cdf(low)
            return Proportions.independent(
                np.clip(self.marginal.cdf(high) - below, 0, 1), CERTAIN, self.slack
            )
        medians = np.sort(self.thinned(255), axis=1)
        medians = medians[:, medians.shape[1] // 2, None]
        parts = []
        for cells in slices(len(high), high.shape[1] * self.values.shape[1] // 8):  # An event takes one byte.
            values = np.ascontiguousarray(self.values[cells], dtype=float)
            events = values[:, None] <= high[cells, :, None]
            if low is not None:
                events &= values[:, None] > low[cells, :, None]
            halves = np.stack([values < medians[cells], values > medians[cells]], 1)
            parts.append(self.proportions_of(events, halves))
        return Proportions.joined(parts)


@dataclass(frozen=True)
class Quantity:
    """A variable, or another function of the draws, as two solutions have it."""

    name: str
    keys: list[str]
    expected: Sample
    found: Sample
    quantiles: Array
    """The reference's quantiles at `LEVELS`; (cells, levels)."""
    is_integer: bool = False
    is_discrete: bool = False
    noise: Array | float = 0.0
    """Values that are closer than this may differ only by the order of the arithmetic."""

    @classmethod
    def of(cls, variable: Random | Derived, reference: Fit, candidate: Fit) -> "Quantity":
        name = variable.name
        expected, found = (
            Sample.of(fit, fit.posterior.draws.values[name], fit.posterior.marginals.get(name))
            for fit in (reference, candidate)
        )
        quantiles = quantiles_of(expected)
        largest = np.abs(quantiles, where=np.abs(quantiles) < 1e300, out=np.zeros_like(quantiles))
        largest = largest.max(axis=1, keepdims=True)
        is_integer = variable.integer or variable.over is not None
        if isinstance(variable, Random):
            is_discrete, noise = variable.discrete, 1e-30 * largest + 1e-290
        else:
            is_discrete, noise = is_integer, 1e-12 * largest + _left_by_cancelling(variable, reference)
        keys = cell_keys(name, variable.dims)
        return cls(name, keys, expected, found, quantiles, is_integer, is_discrete, noise)

    def beside(self, points: Array, side: Array | int) -> Array:
        """Cuts just above (1) or below (-1) the points, which no noise or rounding moves a draw across."""
        if self.is_integer:
            return points - (np.asarray(side) < 0)
        cuts = points + side * (1e-12 * np.abs(points) + self.noise)
        if not self.found.may_be_rounded:
            return cuts
        unit = rounding_unit(self.found.thinned(200), cuts)
        size, spread = np.abs(points), self.quantiles[:, -1:] - self.quantiles[:, :1]
        # A constant, such as the diagonal of a correlation matrix, may also have been computed in float32.
        cuts = cuts + side * (spread <= 1e-12 * size) * np.clip(unit, 1e-5 * size, 1e-3 * size)
        is_fine = (unit > 0) & (50 * unit <= spread)
        unit = np.where(is_fine, unit, 1)
        return np.where(is_fine, (np.round(cuts / unit) + side / 2) * unit, cuts)

    def events(self) -> Iterator[tuple[Kind, Array, Array | None, Array]]:
        """Each kind of event, its points, and the ends of its intervals."""
        values = np.unique(self.expected.thinned(_DRAWS_FOR_QUANTILES)) if self.is_discrete else None
        if values is None or len(values) > 3 or not np.isfinite(values).all():
            cuts = self.beside(self.quantiles, _SIDES)
            yield "cdf", cuts, None, cuts
            # A wrong spread moves both tails, and the two together show it twice as well.
            masses = np.tile(1 - 2 * LEVELS[1:3], (len(cuts), 1))
            low, high = self.beside(self.quantiles[:, 1:3], -1), self.beside(self.quantiles[:, [-2, -3]], 1)
            yield "interval", masses, low, high
        if values is not None:
            is_short = len(values) <= _MOST_VALUES and np.isfinite(values).all()
            points = np.tile(values.astype(float), (len(self.keys), 1)) if is_short else self.quantiles
            yield "probability", points, self.beside(points, -1), self.beside(points, 1)


def _left_by_cancelling(variable: Derived, fit: Fit) -> float:
    """Terms that should cancel leave noise in proportion to their size, not to that of the result."""

    def may_cancel(node: Expression, below: list[bool]) -> bool:
        return any(below) if node.op in _PRODUCTS else bool(below) and node.op not in ("exp", "expit")

    if not fold(variable.expression, may_cancel, {}):
        return 1e-290
    draws = fit.posterior.draws.values
    sizes = [
        np.abs(draws[name][..., :100]).max() for name in variables_in(variable.expression) if name in draws
    ]
    return 1e-14 * (float(np.fmin(max(sizes, default=1), 1)) or 1)


def quantiles_of(sample: Sample) -> Array:
    """Finite stand-ins for the quantiles at `LEVELS`. NaN counts as greater than every number."""
    draws = sample.thinned(_DRAWS_FOR_QUANTILES)
    ranks = (LEVELS * draws.shape[1]).astype(int)
    parts = [np.sort(draws[cells], axis=1)[:, ranks] for cells in slices(*draws.shape)]
    return np.nan_to_num(np.concatenate(parts, dtype=float), nan=1e300, posinf=1e300, neginf=-1e300)
