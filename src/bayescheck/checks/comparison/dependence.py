"""Events that involve several variables, so that right marginals with a wrong joint do not pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayescheck.checks.comparison.proportions import Proportions
from bayescheck.checks.comparison.quantities import LEVELS, Quantity, Sample, quantiles_of
from bayescheck.checks.comparison.rounding import rounding_unit
from bayescheck.distributions.constraints import Simplex, ZeroSum
from bayescheck.graph import Array, slices, variables_in, widest
from bayescheck.model import Random
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.fit import Fit

DEPENDENCE, LOG_DENSITY = "dependence", "log density"

_MOST_PAIRS = 64
_MOST_CELLS = 600
_MOST_PILOT_DRAWS = 4000
_MOST_EVALUATIONS = 100_000_000
_MOST_ROUNDING = 0.01
_MEDIAN, _LOW, _HIGH = (LEVELS.tolist().index(level) for level in (0.5, 0.2, 0.8))


def paired_proportions(quantities: Sequence[Quantity]) -> tuple[list[str], Proportions, Proportions] | None:
    """How often two cells are on the same side of their medians, or both in their tails or both not.

    Where there are too many pairs, a part of the draws picks those that look most dependent and those that
    look most unlike, and only the other draws test them.
    """
    indicators = list(_indicators(quantities))
    cells = np.array([cell for cell, *_ in indicators])
    first, second = np.triu_indices(len(cells), 1)
    first, second = (side[cells[first] != cells[second]] for side in (first, second))
    if not len(first):
        return None
    sources = quantities[0].expected, quantities[0].found
    _, texts, *sides = zip(*indicators, strict=True)
    occurred = [np.array(side) for side in sides]
    if len(first) > _MOST_PAIRS:
        pilots = [max(1, min(events.shape[1] // 8, _MOST_PILOT_DRAWS)) for events in occurred]
        expected, found = (
            _covariances(events[:, :pilot])[first, second]
            for events, pilot in zip(occurred, pilots, strict=True)
        )
        scores = np.abs(expected), np.abs(found - expected)
        chosen = np.unique(
            [np.argpartition(-score, _MOST_PAIRS // 2)[: _MOST_PAIRS // 2] for score in scores]
        )
        first, second = first[chosen], second[chosen]
        occurred = [events[:, pilot:] for events, pilot in zip(occurred, pilots, strict=True)]
    keys = [f"{texts[i]} and {texts[j]}, or neither" for i, j in zip(first, second, strict=True)]
    expected_proportions, found_proportions = (
        source.proportions_of(
            (events[first] == events[second])[:, None], events[np.column_stack([first, second])]
        )
        for source, events in zip(sources, occurred, strict=True)
    )
    return keys, expected_proportions, found_proportions


def _indicators(quantities: Sequence[Quantity]) -> Iterator[tuple[int, str, Array, Array]]:
    """Events of single cells: a number for the cell, the event in words, and when each solution has it."""
    room, number = _MOST_CELLS, 0
    for done, quantity in enumerate(sorted(quantities, key=lambda quantity: len(quantity.keys))):
        size = len(quantity.keys)
        taken = min(size, max(room // (len(quantities) - done), min(room, 1)))
        room -= taken
        above, below = (quantity.beside(quantity.quantiles, side) for side in (1, -1))
        for cell in np.arange(taken) * size // max(taken, 1):
            key, quantiles = quantity.keys[cell], quantity.quantiles[cell]
            rows = quantity.expected.values[cell], quantity.found.values[cell]
            is_top = quantiles[_MEDIAN] == quantiles[-1]
            middle = (below if is_top else above)[cell, _MEDIAN]
            yield number, f"`{key}` is high", rows[0] > middle, rows[1] > middle
            if quantiles[_LOW] < quantiles[_MEDIAN] < quantiles[_HIGH]:
                low, high = above[cell, _LOW], below[cell, _HIGH]
                expected, found = ((row <= low) | (row > high) for row in rows)
                yield number, f"`{key}` is in its tails", expected, found
            number += 1


def _covariances(events: Array) -> Array:
    centred = events.astype(np.float32)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred @ centred.T / events.shape[1]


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
                {n: _renormalised(model.random[n], draws.values[n][..., part]) for n in names}
            )
        return replace(Sample.of(fit, densities), may_be_rounded=False)

    expected = sample_of(reference)
    if not np.isfinite(expected.values).all():
        return None
    quantiles = quantiles_of(expected)
    noise = 1e-4 + 1e-12 * np.abs(quantiles).max()
    return Quantity(LOG_DENSITY, [LOG_DENSITY], expected, sample_of(candidate), quantiles, noise=noise)


def _renormalised(variable: Random, values: Array) -> Array:
    """Floats, with vectors that were stored to a few digits given their fixed sum again."""
    values = np.asarray(values, dtype=float)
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
    spread = quantiles[:, [_HIGH]] - quantiles[:, [_LOW]]
    return bool(np.any(to_edge < 10 * unit) or np.any(spread < 1000 * unit[:, [_MEDIAN]]))
