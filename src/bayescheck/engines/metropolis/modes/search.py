"""Look for modes that walkers from the prior would miss.

Where the prior and the data conflict, the posterior has a mode for each source that could give way.
So an optimiser climbs with some priors weakened and others strengthened, and
then again under the true ones. A maximum is another mode if a valley parts it from those already known.
"""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from bayescheck.engines.metropolis.adaptation.tempering import ISLANDS
from bayescheck.engines.metropolis.blocking import Blocking, neck_limits, prior_frame
from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.modes.optimiser import (
    LONG_STRIDES,
    MOST_AT_ONCE,
    SHORT_STRIDES,
    Maximum,
    climb,
)
from bayescheck.engines.metropolis.space import Space
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.graph import Array, Variable, expand, flattened, impossible_as_minus_infinity, shape_of
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.rewriting.sums import summed

type Coordinates = dict[str, Array]
type StartingPlace = Literal["walker", "prior draw", "prior median"] | float
"""Where coordinates start. A number stands for that quantile of the data."""

_WEAK, _STRONG = 1e-3, 1e6
_MOST_SINGLED_OUT = 5
_MOST_MODES = 8
_DEPTH = 1.0
"""How far the log density must dip between two maxima to part them."""
_PATH = np.array([0, 0.002, 0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98, 0.998, 1])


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


class ModeStart(NamedTuple):
    """One state, and for each of its coordinates a step that is small beside its mode."""

    state: Coordinates
    spacing: Coordinates


class Design(NamedTuple):
    """One start of the optimiser."""

    powers: dict[str, float]
    """The power to which each prior is raised, where that is not 1."""
    locations: StartingPlace
    others: StartingPlace
    cells_first: bool = False
    """Whether the plates take up the data before the single unknowns can."""


def find_modes(
    blocking: Blocking, from_prior: Values, walkers: Walkers, rng: np.random.Generator
) -> list[ModeStart]:
    """A start in each mode; none if every maximum is in the first walker's mode."""
    space, designs = blocking.space, _designs(blocking.space)
    state, powers = _starts(space, designs, from_prior, walkers), _powers(space.model, designs)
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

    blocks, everyone = (
        _climbing_order(Blocking(space, _with_powers(space) + neck_limits(space))),
        np.arange(len(designs)),
    )
    plates = [block for block in blocks if block.units > 1]
    for block in plates if len(blocks) > 1 else []:
        climb_block(block, powers, LONG_STRIDES, everyone[[design.cells_first for design in designs]])
    for given, strides in ((powers, LONG_STRIDES), (true_powers, SHORT_STRIDES)):
        for block in blocks * min(len(blocks), 2):
            climb_block(block, given, strides, everyone)

    is_idle = _in_a_neck(space, state) & _is_within_reach(space, state, from_prior, walkers.state)
    for name, x in state.items():
        state[name] = np.where(is_idle, walkers.state[name][..., :1], x)

    def modes_among(count: int) -> list[ModeStart]:
        """The separate modes among the maxima and the first `count` walkers."""
        states = {n: np.concatenate([x[..., :count], state[n]], -1) for n, x in walkers.state.items()}
        steps = {name: x[..., [0] * count + list(everyone)] for name, x in spacing.items()}
        kept = _separate(space, plates, states | _taken(true_powers, 0), steps)
        return [ModeStart(_taken(states, i), _taken(steps, i)) for i in kept]

    return modes_among(ISLANDS) if len(modes_among(1)) > 1 else []


def _in_a_neck(space: Space, state: Values) -> Array:
    """For each state, whether the cells of some hierarchy have all but collapsed onto their centre."""
    is_collapsed = np.zeros(1, bool)
    for variable in space.unknowns:
        if variable.dims and (frame := prior_frame(variable, space.model)) is not None and frame[1].varies:
            centre, scale = map(space.density.rewrite, frame)
            coordinate = space.coordinates[variable.name]
            scores = evaluate(expand((coordinate - centre) / scale, coordinate.dims), state)
            is_collapsed = is_collapsed | (np.square(flattened(scores, coordinate.dims)).mean(axis=0) < 0.1)
    return is_collapsed


def _is_within_reach(space: Space, state: Values, *samples: Values) -> Array:
    """For each state, whether each location at the top of the model lies within the range of the samples.

    The density always grows in a neck. It marks a mode only at locations that tempering has not passed.
    """
    is_within = np.ones(1, bool)
    for name in (space.coordinates[v.name].name for v in space.unknowns if _is_location(v) and not v.parents):
        seen = np.concatenate([sample[name] for sample in samples], axis=-1)
        inside = (state[name] >= seen.min(-1, keepdims=True)) & (state[name] <= seen.max(-1, keepdims=True))
        is_within = is_within & inside.reshape(-1, inside.shape[-1]).all(axis=0)
    return is_within


def _taken(state: Values, index: int) -> Coordinates:
    return {name: x[..., index : index + 1] for name, x in state.items()}


def _is_location(variable: Random) -> bool:
    return not variable.discrete and not any(map(math.isfinite, variable.node.span))


def _locations(space: Space, block: Block) -> Array:
    marks = {
        (c := space.coordinates[v.name]).name: np.full((*shape_of(c.dims), 1), _is_location(v))
        for v in space.unknowns
    }
    return block.pack(marks)[0, : block.reals, 0]


def _power_of(variable: Random) -> Variable:
    return Variable(f"power of {variable.name}", (), (_WEAK, _STRONG))


def _with_powers(space: Space) -> list[Term]:
    """The terms of the posterior, with each prior raised to a power that each start sets."""
    powers = {id(term): _power_of(variable) for variable, term in space.prior_of.items()}
    return [
        replace(term, expression=term.expression * powers[id(term)]) if id(term) in powers else term
        for term in space.terms
    ]


def _is_in_hierarchy(variable: Random, model: Model) -> bool:
    return bool(variable.plate) and any(not model.random[name].discrete for name in variable.parents)


def _designs(space: Space) -> list[Design]:
    reals = [v for v in space.unknowns if not space.coordinates[v.name].integer]
    weak = {variable.name: _WEAK for variable in reals}
    located = [variable for variable in reals if _is_location(variable)]
    singles = [variable for variable in located if not variable.plate]
    singled_out = (located or reals)[:_MOST_SINGLED_OUT] if len(reals) > 2 or not located else []
    held = dict.fromkeys(map(tuple, [located, singles, *([variable] for variable in singled_out)]))
    return [
        Design({}, "walker", "walker"),
        Design({}, "prior draw", "prior draw"),
        Design(weak, "walker", "walker"),
        Design(weak, "prior draw", "prior draw"),
        Design(weak, "prior median", "prior median"),
        *(Design(weak, quantile, quantile) for quantile in (0.1, 0.5, 0.9)),
        *(Design({variable.name: _WEAK}, "prior median", "prior median") for variable in singled_out),
        *(
            Design(weak | {v.name: _STRONG for v in group}, "prior median", 0.5, True)
            for group in held
            if group
        ),
    ]


def _powers(model: Model, designs: list[Design]) -> Coordinates:
    powers = {}
    for variable in model.unknowns:
        # Strengthened, the prior of a hierarchy's cells would pull them into the neck of its funnel.
        most = 1 if _is_in_hierarchy(variable, model) else _STRONG
        wanted = [min(design.powers.get(variable.name, 1.0), most) for design in designs]
        powers[_power_of(variable).name] = np.array(wanted, float)
    return powers


def _starts(space: Space, designs: list[Design], from_prior: Values, walkers: Walkers) -> Coordinates:
    """A state for each design, or a prior draw where that state is impossible."""
    data = np.concatenate([_on_location_scale(variable) for variable in space.model.observed])

    def start(variable: Random, index: int) -> Array:
        coordinate, is_location = space.coordinates[variable.name], _is_location(variable)
        place = designs[index].locations if is_location else designs[index].others
        draws = from_prior[coordinate.name]
        if place == "walker":
            return walkers.state[coordinate.name][..., 0]
        if place == "prior draw" or coordinate.integer:
            return draws[..., index]
        if isinstance(place, str) or not (is_location or variable.node.span == (0, math.inf)):
            return np.sort(draws[..., :63])[..., 31]
        value = np.quantile(data, place)
        return np.full(draws.shape[:-1], value if is_location else np.log(abs(value) or 1))

    count = len(designs)
    state = {
        space.coordinates[variable.name].name: np.stack([start(variable, i) for i in range(count)], -1)
        for variable in space.unknowns
    }
    is_valid = np.isfinite(space.log_joint(state, count))
    return {name: np.where(is_valid, x, from_prior[name][..., :count]) for name, x in state.items()}


def _on_location_scale(variable: Random) -> Array:
    assert variable.observed is not None
    return (variable.distribution.base.family.normal_after or np.asarray)(variable.observed).ravel()


def _climbing_order(blocking: Blocking) -> list[Block]:
    """Finite unknowns, then the cells of hierarchies, then single unknowns, then other plates."""
    space, model = blocking.space, blocking.space.model
    cells = {space.coordinates[v.name].name for v in space.unknowns if _is_in_hierarchy(v, model)}
    blocks = sorted(
        blocking.widest, key=lambda b: (b.reals > 0, cells.isdisjoint(c.name for c in b.coordinates), b.units)
    )
    if len(blocks) == 1 or cells or blocking.whole is None or space.size > MOST_AT_ONCE:
        return blocks
    return [blocking.whole] if all(block.units == 1 for block in blocks) else [*blocks, blocking.whole]


def _separate(space: Space, plates: list[Block], state: Coordinates, spacing: Coordinates) -> list[int]:
    """The first state, and others that valleys part from all before them: as a whole, or in some cell."""
    count = next(iter(state.values())).shape[-1]
    limits = evaluate(summed(neck_limits(space), space.simplify), state)
    heights = impossible_as_minus_infinity(space.log_joint(state, count) + limits)
    shared = spacing.keys() - {coordinate.name for block in plates for coordinate in block.coordinates}
    kept = [0]
    is_new = [np.ones((units, count), bool) for units in (1, *(block.units for block in plates))]
    while len(kept) < _MOST_MODES:
        last, paths = _taken(state, kept[-1]), {}
        for coordinate in space.coordinates.values():
            start, end = last[coordinate.name][..., None], state[coordinate.name][..., None, :]
            shares = (_PATH.round() if coordinate.integer else _PATH)[:, None]
            paths[coordinate.name] = (start + shares * (end - start)).reshape(*end.shape[:-2], -1)
        profiles = [space.log_joint(paths, len(_PATH) * count)[None]]
        profiles += [block.conditional(state, count)[0].log_p(block.pack(paths)) for block in plates]
        for marks, profile in zip(is_new, profiles, strict=True):
            marks &= _has_valley(profile.reshape(len(marks), len(_PATH), count))
        if plates:
            # Known modes of the cells, combined anew, are a new mode only if they move what the cells share.
            moved = [(np.abs(state[n] - last[n]) > 10 * spacing[n]).reshape(-1, count) for n in shared]
            is_new[0] &= np.vstack([np.zeros(count, bool), *moved]).any(axis=0)
        novelty = sum(marks.any(axis=0) for marks in is_new) * np.isfinite(heights)
        if not novelty.any():
            break
        kept.append(int(np.lexsort([heights, novelty > 0])[-1]))
    return kept


def _has_valley(profiles: Array) -> Array:
    profiles = impossible_as_minus_infinity(profiles)
    before = np.maximum.accumulate(profiles, axis=1)
    after = np.maximum.accumulate(profiles[:, ::-1], axis=1)[:, ::-1]
    return (profiles < np.minimum(before, after) - _DEPTH).any(axis=1)
