"""Events that involve several variables, so that right marginals with a wrong joint do not pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.checks.comparison.proportions import Proportions
from bayescheck.checks.comparison.quantities import LEVELS, Quantity, Sample, quantiles_of
from bayescheck.checks.comparison.rounding import rounding_unit
from bayescheck.distributions.constraints import Correlations, Simplex, ZeroSum
from bayescheck.graph import Array, slices, variables_in, widest
from bayescheck.graph.linear_algebra import least_eigenvalues
from bayescheck.model import Random
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.fit import Fit

DEPENDENCE, LOG_DENSITY = "dependence", "log density"

_MOST_PAIRS = 64
_MOST_CELLS = 600
_MOST_PILOT_DRAWS = 4000
_MOST_EVALUATIONS = 100_000_000
_MOST_ROUNDING = 0.01
_MATRICES_TRIED = 1000
_MEDIAN, _LOW, _HIGH = (LEVELS.tolist().index(level) for level in (0.5, 0.2, 0.8))


@dataclass(frozen=True)
class _Event:
    """That one cell lies outside the interval from `low` to `high`."""

    key: str
    text: str
    rows: tuple[Array, Array]
    """The cell's draws in the reference and in the other solution."""
    low: float
    high: float

    def occurs(self, side: int, draws: slice) -> Array:
        row = self.rows[side][draws]
        return (row <= self.low) | (row > self.high)


def paired_proportions(quantities: Sequence[Quantity]) -> tuple[list[str], Proportions, Proportions] | None:
    """How often two cells are on the same side of their medians, or both in their tails or both not.

    Where there are too many pairs, a part of the draws picks those that look most dependent and those that
    look most unlike, and only the other draws test them.
    """
    events = list(_events(quantities))
    cells = np.unique([event.key for event in events], return_inverse=True)[1]
    is_pair = np.triu(cells[:, None] != cells)
    pairs, pilots = np.flatnonzero(is_pair), [0, 0]
    if not len(pairs):
        return None
    samples = quantities[0].expected, quantities[0].found
    if len(pairs) > _MOST_PAIRS:
        pilots = [max(1, min(sample.values.shape[1] // 8, _MOST_PILOT_DRAWS)) for sample in samples]
        expected, found = (_covariances(events, side, pilot)[is_pair] for side, pilot in enumerate(pilots))
        scores, half = (np.abs(expected), np.abs(found - expected)), _MOST_PAIRS // 2
        pairs = pairs[np.unique([np.argpartition(-score, half)[:half] for score in scores])]
    chosen = [(events[i], events[j]) for i, j in zip(*np.divmod(pairs, len(events)), strict=True)]

    def proportions(side: int) -> Proportions:
        both = np.array(
            [[event.occurs(side, slice(pilots[side], None)) for event in pair] for pair in chosen]
        )
        return samples[side].proportions_of(both[:, :1] == both[:, 1:], both)

    return [f"{a.text} and {b.text}, or neither" for a, b in chosen], proportions(0), proportions(1)


def _events(quantities: Sequence[Quantity]) -> Iterator[_Event]:
    """For evenly spaced cells of each quantity, that it is high, and that it is in its tails."""
    room = _MOST_CELLS
    for done, quantity in enumerate(sorted(quantities, key=lambda quantity: len(quantity.keys))):
        size = len(quantity.keys)
        taken = min(size, max(room // (len(quantities) - done), min(room, 1)))
        room -= taken
        above, below = (quantity.beside(quantity.quantiles, side) for side in (1, -1))
        for cell in np.arange(taken) * size // max(taken, 1):
            key, quantiles = quantity.keys[cell], quantity.quantiles[cell]
            rows = quantity.expected.values[cell], quantity.found.values[cell]
            is_top = quantiles[_MEDIAN] == quantiles[-1]
            yield _Event(key, f"`{key}` is high", rows, -np.inf, (below if is_top else above)[cell, _MEDIAN])
            if quantiles[_LOW] < quantiles[_MEDIAN] < quantiles[_HIGH]:
                yield _Event(key, f"`{key}` is in its tails", rows, above[cell, _LOW], below[cell, _HIGH])


def _covariances(events: Sequence[_Event], side: int, count: int) -> Array:
    """Those of the events in one solution's first `count` draws."""
    centred = np.array([event.occurs(side, slice(count)) for event in events], np.float32)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred @ centred.T / count


def log_density_quantity(quantities: Sequence[Quantity], reference: Fit, candidate: Fit) -> Quantity | None:
    """The model's log density at each draw, which depends on all the variables at once.

    None where rounding would decide it, or where it would take long.
    """
    model, names = reference.prepared, {quantity.name for quantity in quantities}
    statements = [v for v in model.random.values() if names >= {*v.parents, *variables_in(v.value)}]
    requirements = [r for r in model.requirements if names >= set(variables_in(r.condition))]
    if sum(len(quantity.keys) for quantity in quantities) < 2 or not statements:
        return None
    if any(_is_too_coarse(quantity, model.random[quantity.name]) for quantity in quantities):
        return None
    width = widest(part for variable in statements for part in variable.inputs)
    if width * (reference.posterior.draws.count + candidate.posterior.draws.count) > _MOST_EVALUATIONS:
        return None
    log_joint = LogJoint([*statements, *requirements])

    def sample_of(fit: Fit) -> Sample:
        draws = fit.posterior.draws
        densities = np.empty(draws.count)
        for part in slices(draws.count, width):
            densities[part] = log_joint(
                {n: _unrounded(model.random[n], draws.values[n][..., part]) for n in names}
            )
        return replace(Sample.of(fit, densities), may_be_rounded=False)

    expected = sample_of(reference)
    if not np.isfinite(expected.values).all():
        return None
    quantiles = quantiles_of(expected)
    noise = 1e-4 + 1e-12 * np.abs(quantiles).max()
    return Quantity(LOG_DENSITY, [LOG_DENSITY], expected, sample_of(candidate), quantiles, noise=noise)


def _unrounded(variable: Random, values: Array) -> Array:
    """Floats, with the fixed sum, or the unit diagonal and symmetry, that storing them has spoilt."""
    values = np.asarray(values, dtype=float)
    if isinstance(variable.support, Correlations):
        with np.errstate(all="ignore"):
            exact = np.where(np.eye(values.shape[-2])[..., None], 1, (values + values.swapaxes(-2, -3)) / 2)
            return np.where(np.abs(values - exact) < _MOST_ROUNDING, exact, values)
    if isinstance(variable.support, Simplex):
        with np.errstate(all="ignore"):
            return values / values.sum(axis=-2, keepdims=True)
    if isinstance(variable.support, ZeroSum):
        with np.errstate(all="ignore"):
            mean, size = (x.mean(axis=-2, keepdims=True) for x in (values, np.abs(values)))
            return values - np.where(np.abs(mean) < _MOST_ROUNDING * size, mean, 0)
    return values


def _is_too_coarse(quantity: Quantity, variable: Random) -> bool:
    """Whether draws are stored too coarsely, or lie too near an edge, for their density to mean anything."""
    if quantity.is_integer:
        return False
    if variable.support.mixed and quantity.found.may_be_rounded:
        return True  # A draw that is rounded off a point mass has another density, or none.
    quantiles = quantity.quantiles
    unit = 1e-15 * np.abs(quantiles) + 1e-290
    if quantity.found.may_be_rounded:
        unit = np.maximum(unit, rounding_unit(quantity.found.thinned(200), quantiles))
    if quantity.is_discrete:
        return bool(np.any(~np.isin(quantity.found.thinned(200), quantity.expected.values)))
    to_edge = np.min([np.abs(quantiles - edge) for edge in variable.node.span], axis=0)
    if isinstance(variable.support, Correlations):
        size, draws = len(variable.support.dim), quantity.expected.thinned(_MATRICES_TRIED)
        is_free = np.resize(np.eye(size) == 0, len(quantiles))
        quantiles, unit = quantiles[is_free], unit[is_free]
        # Rounding each cell by a unit moves an eigenvalue by `size` units at most.
        to_edge = (
            least_eigenvalues(np.moveaxis(draws.reshape(-1, size, size, draws.shape[1]), 0, 2)).min() / size
        )
    spread = quantiles[:, [_HIGH]] - quantiles[:, [_LOW]]
    return bool(np.any(to_edge < 10 * unit) or np.any(spread < 1000 * unit[:, [_MEDIAN]]))
