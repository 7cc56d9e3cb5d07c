"""Look for modes that walkers from the prior would miss.

Where the prior and the data conflict, the posterior has a mode for each source that could give way.
So an optimiser climbs with some priors weakened and others strengthened, and
then again under the true ones. A maximum is another mode if a valley parts it from those already known.
"""

import numpy as np

from bayescheck.engines.metropolis.adaptation.tempering import ISLANDS
from bayescheck.engines.metropolis.blocking import Blocking, neck_limits
from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.modes.designs import (
    designs_for,
    is_in_hierarchy,
    is_location,
    powers_of,
    starts_of,
    with_powers,
)
from bayescheck.engines.metropolis.modes.optimiser import (
    LONG_STRIDES,
    MOST_AT_ONCE,
    SHORT_STRIDES,
    Maximum,
    climb,
    quasi_newton,
)
from bayescheck.engines.metropolis.modes.valleys import Peaks, in_a_neck, is_within_reach, separate, weighty
from bayescheck.engines.metropolis.space import Coordinates, Space
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.graph import Array, shape_of
from bayescheck.model import Model
from bayescheck.numeric.evaluate import Values

_SLACK_BY_NEWTON, _SLACK_BY_GRADIENT = 3.0, 30.0
"""Newton's method measures how wide a mode is. A climb by the gradient does not."""
_BEYOND_THE_PRIOR, _BEYOND_THE_WALKERS = 0.25, 2.0
"""How far outside the range of their states a peak must lie, as a multiple of that range."""


def may_conflict(model: Model) -> bool:
    """False where nothing can give way: no location, dispersion, hierarchy or switch, or nothing real."""
    return (
        bool(model.observed)
        and not all(variable.is_finite for variable in model.unknowns)
        and (
            any(v.parents or v.discrete or not v.distribution.base.family.rigid for v in model.unknowns)
            or any(not (v.discrete and v.distribution.base.family.rigid) for v in model.observed)
        )
    )


def find_modes(
    blocking: Blocking, from_prior: Values, walkers: Walkers, rng: np.random.Generator
) -> list[Peaks]:
    """A start in each mode; none if the first walker's mode is the only one that can have mass."""
    space = blocking.space
    halfway, maxima, is_whole = _maxima(space, from_prior, walkers, rng)

    plates = [block for block in blocking.widest if block.units > 1]
    own = Peaks(walkers.taken(np.arange(ISLANDS)).state, maxima.taken([0] * ISLANDS).spacing)

    def is_reached(peaks: Peaks) -> Array:
        return is_within_reach(space, peaks, from_prior, _BEYOND_THE_PRIOR)

    def is_remote(peaks: Peaks) -> Array:
        return ~is_within_reach(space, peaks, walkers.state, _BEYOND_THE_WALKERS)

    def off_the_necks(peaks: Peaks, beside: Values | None = None) -> Peaks:
        """The density always grows in a neck. It marks a mode only where the prior has given way."""
        return peaks.taken(~(in_a_neck(space, peaks.state, beside) & is_reached(peaks)))

    def parted(peaks: Peaks) -> tuple[Peaks, bool]:
        """A walker that is still on its way has no valley to either side, so remote peaks count too."""
        kept, in_a_cell = separate(space, plates, Peaks.joined([own.taken([0]), peaks]))
        return peaks.taken(np.isin(np.arange(peaks.size) + 1, kept) | is_remote(peaks)), in_a_cell

    def distinct(*parts: Peaks) -> list[Peaks]:
        peaks = Peaks.joined(parts)
        return [peaks.taken([index]) for index in separate(space, plates, peaks)[0]]

    # A mode that owes its mass to its width, as in `mu + tau * z`, has no maximum: a climb slides out of it.
    maxima = Peaks.joined([maxima, halfway.taken(is_reached(maxima) & ~is_reached(halfway))])
    others, in_a_cell = parted(off_the_necks(maxima))
    if others.size and not in_a_cell:
        if is_whole:
            others = weighty(space, others, maxima.taken([0]), _SLACK_BY_NEWTON)
        elif blocking.smooth:
            # A climb by turns stalls on a ridge, where it seems to have reached a maximum.
            for _ in range(1 if is_reached(others).all() else 2):
                others = _polished(space, others, is_reached(others))
            others = weighty(space, others, own.taken([0]), _SLACK_BY_GRADIENT)
            others = parted(off_the_necks(others, walkers.state))[0] if others.size else others
    if not others.size:
        return []
    first, *rest = distinct(own, off_the_necks(maxima))
    remote = others.taken(is_remote(others))
    return [first, *(distinct(*rest, remote) if remote.size else rest)]


def _maxima(
    space: Space, from_prior: Values, walkers: Walkers, rng: np.random.Generator
) -> tuple[Peaks, Peaks, bool]:
    """Where each design's two climbs end, and whether with Newton's steps on all coordinates at once."""
    designs = designs_for(space)
    state, powers = starts_of(space, designs, from_prior, walkers), powers_of(space.model, designs)
    true_powers = {name: np.ones_like(power) for name, power in powers.items()}
    spacing = {
        name: np.repeat(0.1 * x.std(axis=-1, keepdims=True) + 1e-12, len(designs), axis=-1)
        for name, x in walkers.state.items()
    }

    def climb_block(block: Block, powers: Coordinates, strides: Array, active: Array) -> None:
        steps = block.pack(spacing)
        start = Maximum(block.pack(state), steps[:, : block.reals])
        maximum = climb(block, state | powers, start, active, _locations(space, block), strides, rng)
        state.update(block.unpack(maximum.x))
        spacing.update(block.unpack(np.concatenate([maximum.spacing, steps[:, block.reals :]], axis=1)))

    blocks = _climbing_order(Blocking(space, with_powers(space) + neck_limits(space)))
    everyone = np.arange(len(designs))
    for block in blocks:
        if block.units > 1 and len(blocks) > 1:
            climb_block(block, powers, LONG_STRIDES, everyone[[design.cells_first for design in designs]])
    ends = []
    for given, strides in ((powers, LONG_STRIDES), (true_powers, SHORT_STRIDES)):
        for block in blocks * min(len(blocks), 2):
            climb_block(block, given, strides, everyone)
        ends.append(Peaks(dict(state), dict(spacing)))
    return ends[0], ends[1], blocks[-1].size == space.size <= MOST_AT_ONCE


def _polished(space: Space, peaks: Peaks, moves_scales: Array) -> Peaks:
    """Each peak after a climb of all its locations at once, and of its scales too if those may move."""
    block = Blocking(space, space.terms + neck_limits(space)).smooth[0]
    is_free = _locations(space, block)[:, None] | moves_scales
    start = Maximum(block.pack(peaks.state), block.pack(peaks.spacing) * is_free)
    end = quasi_newton(block, peaks.state, start, SHORT_STRIDES)
    return Peaks(peaks.state | block.unpack(end), peaks.spacing)


def _locations(space: Space, block: Block) -> Array:
    marks = {
        (c := space.coordinates[v.name]).name: np.full((*shape_of(c.dims), 1), is_location(v))
        for v in space.unknowns
    }
    return block.pack(marks)[0, : block.reals, 0]


def _climbing_order(blocking: Blocking) -> list[Block]:
    """Finite unknowns, then the cells of hierarchies, then single unknowns, then other plates."""
    space, model = blocking.space, blocking.space.model
    cells = {space.coordinates[v.name].name for v in space.unknowns if is_in_hierarchy(v, model)}
    blocks = sorted(
        blocking.widest, key=lambda b: (b.reals > 0, cells.isdisjoint(c.name for c in b.coordinates), b.units)
    )
    if len(blocks) == 1 or cells or blocking.whole is None or space.size > MOST_AT_ONCE:
        return blocks
    return [blocking.whole] if all(block.units == 1 for block in blocks) else [*blocks, blocking.whole]
