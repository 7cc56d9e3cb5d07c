"""Look for modes that walkers from the prior would miss.

Where the prior and the data conflict, the posterior has a mode for each source that could give way.
So an optimiser climbs with some priors weakened and others strengthened, and
then again under the true ones. A summit is another mode if a valley parts it from those already known.
"""

import math
from dataclasses import replace

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.optimiser import LONG_STRIDES, MOST_AT_ONCE, SHORT_STRIDES, Summit, climb
from bayescheck.engines.metropolis.plan import Plan
from bayescheck.engines.metropolis.space import Space
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.expressions import Array, Variable, shape_of
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values

type State = dict[str, Array]

_WEAK, _STRONG = 1e-3, 1e3
_MOST_SINGLED_OUT = 4
_MOST_MODES = 6
_DEPTH = 1.0
"""Of a valley, in log density."""
_PATH = np.array([0, 0.002, 0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98, 0.998, 1])
_LIGHT_TAILED = {"Beta", "Dirichlet", "Uniform", "Gamma", "Exponential"}
_WITHOUT_DISPERSION = {"Bernoulli", "Binomial", "Categorical", "Multinomial", "Poisson"}


def may_conflict(model: Model) -> bool:
    """False where nothing can give way: no location, dispersion, hierarchy or switch, or nothing real."""
    return (
        bool(model.observed)
        and not all(variable.is_finite for variable in model.unknowns)
        and (
            any(v.parents or v.family.name not in _LIGHT_TAILED for v in model.unknowns)
            or any(variable.family.name not in _WITHOUT_DISPERSION for variable in model.observed)
        )
    )


def find_summits(
    plan: Plan, from_prior: Values, walkers: Walkers, rng: np.random.Generator
) -> list[tuple[State, State]]:
    """A state in each mode, with a small step for each coordinate; none if all is in the walkers' mode."""
    space = plan.space
    state, powers = _starts(space, from_prior, walkers)
    count = next(iter(state.values())).shape[-1]
    spacing = {
        name: np.repeat(np.clip(0.1 * x.std(axis=-1, keepdims=True), 1e-12, None), count, axis=-1)
        for name, x in walkers.state.items()
    }
    blocks = _climbing_order(Plan(space, _with_powers(space)))
    true_powers = {name: np.ones_like(power) for name, power in powers.items()}
    for given, strides in ((powers, LONG_STRIDES), (true_powers, SHORT_STRIDES)):
        for block in blocks * (1 if len(blocks) == 1 else 2):
            steps = block.pack(spacing)
            start = Summit(block.pack(state), steps[:, : block.reals])
            summit = climb(block, state | given, start, _locations(space, block), strides, rng)
            state |= block.unpack(summit.x)
            spacing |= block.unpack(np.concatenate([summit.spacing, steps[:, block.reals :]], axis=1))
    for name, x in walkers.state.items():
        state[name] = np.concatenate([x[..., :1], state[name][..., 1:]], axis=-1)
    kept = _separate(space, blocks, state, {name: power[..., :1] for name, power in true_powers.items()})
    return [(_taken(state, [i]), _taken(spacing, [i])) for i in kept] if len(kept) > 1 else []


def _taken(state: Values, chosen: Array | list[int]) -> State:
    return {name: x.take(chosen, axis=-1) for name, x in state.items()}


def _is_location(variable: Random) -> bool:
    return not variable.family.discrete and not any(map(math.isfinite, variable.node.span))


def _locations(space: Space, block: Block) -> Array:
    marks = {
        (c := space.coordinates[v.name]).name: np.full((*shape_of(c.dims), 1), _is_location(v))
        for v in space.model.unknowns
    }
    return block.pack(marks)[0, : block.reals, 0]


def _power_of(variable: Random) -> Variable:
    return Variable(f"power of {variable.name}", variable.plate, (_WEAK, _STRONG))


def _with_powers(space: Space) -> list[Term]:
    """The terms of the posterior, with each cell's prior raised to a power that each start sets."""
    powers = {
        id(term): _power_of(v) for v, term in zip(space.model.unknowns, space.density.prior, strict=True)
    }
    return [
        replace(term, expression=term.expression * powers[id(term)]) if id(term) in powers else term
        for term in space.terms
    ]


def _starts(space: Space, from_prior: Values, walkers: Walkers) -> tuple[State, State]:
    """States to climb from, and the powers of the priors for each."""
    unknowns = space.model.unknowns
    reals = [variable for variable in unknowns if not space.coordinates[variable.name].integer]
    weak = {variable.name: _WEAK for variable in reals}
    located = [variable.name for variable in reals if _is_location(variable)]
    singled_out = (located or list(weak))[:_MOST_SINGLED_OUT] if len(reals) > 2 or not located else []
    # Each design is the powers that differ from 1, and where the coordinates start.
    designs: list[tuple[dict[str, float], str | float]] = [({}, "walker"), (weak, "walker"), (weak, "centre")]
    designs += [(weak | dict.fromkeys(located, _STRONG), "centre"), ({}, "prior"), (weak, "prior")]
    designs += [({name: _WEAK}, "centre") for name in singled_out]
    designs += [(weak | {name: _STRONG}, "centre") for name in singled_out]
    designs += [(weak, quantile) for quantile in (0.1, 0.5, 0.9)]
    data = np.concatenate([_on_location_scale(variable) for variable in space.model.observed])

    def start(variable: Random, place: str | float, index: int) -> Array:
        coordinate = space.coordinates[variable.name]
        if place == "walker":
            return walkers.state[coordinate.name][..., 0]
        draws = from_prior[coordinate.name]
        if place == "prior" or coordinate.integer:
            return draws[..., index]
        if isinstance(place, str) or not (_is_location(variable) or variable.node.span == (0, math.inf)):
            return np.median(draws[..., :63], axis=-1)
        value = np.quantile(data, place)
        return np.full(draws.shape[:-1], value if _is_location(variable) else np.log(abs(value) or 1))

    def power(variable: Random, design: dict[str, float]) -> Array:
        # Strengthened, the prior of a hierarchy's cells would pull them into the neck of its funnel.
        return np.full(
            shape_of(variable.plate), min(design.get(variable.name, 1), 1 if variable.parents else _STRONG)
        )

    state = {
        space.coordinates[v.name].name: np.stack([start(v, at, i) for i, (_, at) in enumerate(designs)], -1)
        for v in unknowns
    }
    powers = {_power_of(v).name: np.stack([power(v, design) for design, _ in designs], -1) for v in unknowns}
    is_valid = np.isfinite(space.log_joint(state, len(designs)))
    return {
        name: np.where(is_valid, x, from_prior[name][..., : len(designs)]) for name, x in state.items()
    }, powers


def _on_location_scale(variable: Random) -> Array:
    assert variable.observed is not None
    return (np.log(variable.observed) if variable.family.name == "LogNormal" else variable.observed).ravel()


def _climbing_order(plan: Plan) -> list[Block]:
    """Blocks that cover every coordinate: the cells of hierarchies, then single unknowns, then plates."""
    space = plan.space
    children = {space.coordinates[v.name].name for v in space.model.unknowns if v.parents}
    blocks = plan.widest
    if len(blocks) > 1 and space.size <= MOST_AT_ONCE and not children and plan.whole is not None:
        if all(block.lanes == 1 for block in blocks):
            return [plan.whole]
        return [*sorted(blocks, key=lambda block: block.lanes), plan.whole]
    return sorted(blocks, key=lambda b: (not any(c.name in children for c in b.coordinates), b.lanes))


def _separate(space: Space, blocks: list[Block], state: State, powers: State) -> list[int]:
    """The first state, and others that valleys part from all before them: jointly, or in some lane."""
    count = next(iter(state.values())).shape[-1]
    heights = np.nan_to_num(space.log_joint(state, count), nan=-np.inf, neginf=-np.inf)
    plates = [block for block in blocks if block.lanes > 1]
    kept = [0]
    is_new = [np.ones((lanes, count), bool) for lanes in (1, *(block.lanes for block in plates))]
    while len(kept) < _MOST_MODES:
        last = _taken(state, [kept[-1]])
        paths = {}
        for coordinate in space.coordinates.values():
            start, end = last[coordinate.name][..., None], state[coordinate.name][..., None, :]
            shares = (_PATH.round() if coordinate.integer else _PATH)[:, None]
            paths[coordinate.name] = (start + shares * (end - start)).reshape(*end.shape[:-2], -1)
        profiles = [space.log_joint(paths, len(_PATH) * count)[None]]
        profiles += [block.conditional(state | powers, count).log_p(block.pack(paths)) for block in plates]
        for marks, profile in zip(is_new, profiles, strict=True):
            marks &= _has_valley(profile.reshape(len(marks), len(_PATH), count))
        # A state that shows a cell a new mode comes before one that only combines known ones anew.
        novelty = sum(marks.sum(axis=0) for marks in is_new) * np.isfinite(heights)
        if not novelty.any():
            break
        kept.append(int(np.lexsort([heights, novelty])[-1]))
    return kept


def _has_valley(profiles: Array) -> Array:
    profiles = np.where(np.isnan(profiles), -np.inf, profiles)
    before = np.maximum.accumulate(profiles, axis=1)
    after = np.maximum.accumulate(profiles[:, ::-1], axis=1)[:, ::-1]
    return (profiles < np.minimum(before, after) - _DEPTH).any(axis=1)
