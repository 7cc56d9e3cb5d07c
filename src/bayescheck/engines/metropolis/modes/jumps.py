"""Weigh the modes that the search found, seed the walkers by weight, and jump between the modes."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy.special import entr, softmax

from bayescheck.engines.metropolis.adaptation.tempering import rejuvenate
from bayescheck.engines.metropolis.adaptation.tuner import Tuner
from bayescheck.engines.metropolis.blocking import MOST_JOINT, Blocking, neck_limits
from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.mixture import StudentMixture, mixture_of_samples
from bayescheck.engines.metropolis.modes.valleys import NEGLIGIBLE, Peaks
from bayescheck.engines.metropolis.moves.independence import Independence
from bayescheck.engines.metropolis.moves.random_walk import RandomWalk
from bayescheck.engines.metropolis.space import Coordinates, Space, joined
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.graph import Array, impossible_as_minus_infinity, variables_in
from bayescheck.numeric.evaluate import Values
from bayescheck.results.posterior import Mode

type Jump = tuple[Block, Independence]
"""An independence move with a component for each mode."""

_LEAST_SETTLERS = 64
_DEAR_DENSITY = 200_000
"""With more cells than this to compute, fewer walkers settle."""
_ROUNDS_AT_ONCE = 4
_MOST_SETTLING = 12
_MOST_REGRESSORS = 8
_STRAY_MADS = 15
_ALIKE = 0.8
"""In sds."""
_BOX_SDS = 4
_LEAST_SHARE = 1e-3
REAL_SHARE = 0.02
_MOST_REPORTED = 100


def seed_modes(target: Blocking, starts: list[Peaks], tempered: Walkers) -> tuple[Walkers, list[Jump]]:
    """Walkers spread evenly over the modes that may have mass. From there, the jumps give each its share."""
    space = target.space
    blocking = Blocking(space, space.terms + neck_limits(space))
    plates = [block for block in blocking.widest if block.units > 1]
    is_one_plate = len(blocking.widest) == len(plates) == 1
    whole = None if is_one_plate else blocking.whole
    blocks = list(
        dict.fromkeys(filter(None, [whole, *blocking.widest, *blocking.non_centred, *blocking.centred]))
    )
    is_dear = max(block.cost(1) - block.cost(0) for block in blocks) > _DEAR_DENSITY
    widest = max(
        (block.reals for block in blocks if block.reals <= MOST_JOINT or not blocking.smooth), default=0
    )
    count = min(tempered.count, max(_LEAST_SETTLERS // (3 if is_dear else 1), 6 * widest))
    groups = [_spread_about(blocking, start, count, tempered.rng) for start in starts]
    if is_one_plate or whole is not None:
        # The tempered walkers may span modes of their own, which a jump of the whole can then weigh.
        groups.append(tempered.taken(np.arange(count)))
    home = _settle(blocking, blocks, groups[0], [])
    away = {group: _settle(blocking, blocks, group, [], home[0]) for group in groups[1:]}
    away = {group: end for group, end in away.items() if not _is_like(end[0], home[0])}
    if not away:
        return _taken_in_turn([home[0]], tempered), []
    modes = 1 + sum(group in away for group in groups[1 : len(starts)])
    groups, (samples, settled) = [groups[0], *away], zip(home, *away.values(), strict=True)
    jumps = [_jump(block, samples) for block in plates]
    if not is_one_plate:
        if jumps:
            # A mode of the whole is weighed with each of its cells free to take its own best mode.
            samples, settled = zip(*(_settle(blocking, blocks, g, jumps) for g in groups), strict=True)
        samples = (*map(_without_strays, samples[:modes]), *samples[modes:])
        least, most = np.transpose([_log_mass_bounds(blocking, sample) for sample in samples])
        is_negligible = np.array(settled) & (most < least.max() - NEGLIGIBLE)
        samples = tuple(compress(samples, ~is_negligible))
        shared = [block for block in (*blocking.widest, *blocking.centred) if block.units == 1 and plates]
        shared = [block for block in shared if block.reals <= MOST_JOINT]
        jumps += [_jump(block, samples) for block in filter(None, [whole, *shared])]
    walkers = _taken_in_turn(samples, tempered)
    walkers.sweep(jumps * 8)
    # The limits are for the search alone: the jumps that are kept must leave the true posterior as it is.
    true_blocks = {b.key: b for b in filter(None, [target.whole, *target.widest, *target.centred])}
    return walkers, [(true_blocks[block.key], move) for block, move in jumps]


def _taken_in_turn(samples: Sequence[Coordinates], like: Walkers) -> Walkers:
    """As many walkers as `like` has, from the latest states of each sample."""
    size, turns = next(iter(samples[0].values())).shape[-1], np.arange(like.count)
    chosen = turns % len(samples) * size + (size - 1 - turns // len(samples)) % size
    return Walkers(joined(samples), size * len(samples), like.rng).taken(chosen)


def _is_like(sample: Coordinates, home: Coordinates) -> bool:
    """Whether two samples fill one region: in each coordinate, their means and sds hardly differ."""
    for name, x in sample.items():
        sds = x.std(axis=-1), home[name].std(axis=-1)
        gaps = np.maximum(np.abs(x.mean(axis=-1) - home[name].mean(axis=-1)), np.abs(sds[0] - sds[1]))
        if not np.all(gaps <= _ALIKE * np.minimum(*sds)):
            return False
    return True


def _jump(block: Block, samples: Sequence[Coordinates]) -> Jump:
    return block, Independence(mixture_of_samples([block.pack(sample) for sample in samples], block.levels))


def _spread_about(blocking: Blocking, start: Peaks, count: int, rng: np.random.Generator) -> Walkers:
    walkers = Walkers({name: np.repeat(x, count, axis=-1) for name, x in start.state.items()}, count, rng)
    for block in blocking.widest:
        if block.reals:
            root = block.pack(start.spacing)[:, : block.reals] / np.sqrt(block.reals)
            walkers.sweep([(block, RandomWalk(root * size)) for size in (1, 10, 20, 20)])
    return walkers


def _settle(
    blocking: Blocking,
    blocks: list[Block],
    walkers: Walkers,
    jumps: list[Jump],
    home: Coordinates | None = None,
) -> tuple[Coordinates, bool]:
    """Move the walkers until their mean log density and their spread stop changing, or they are `home`.

    Returns their last states, and whether they had at least stopped gaining in mass.
    """
    space, tuner, before = blocking.space, Tuner(), np.full(2, np.inf)
    by_chance = 0.5 + 4 * np.sqrt(space.size / walkers.count)
    for _ in range(_MOST_SETTLING):
        states = []
        for _ in range(_ROUNDS_AT_ONCE):
            walkers.sweep(jumps)
            rejuvenate(walkers, blocking, blocks, tuner)
            states.append(dict(walkers.state))
        sample = joined(states)
        now = np.array(
            [space.log_joint(walkers.state, walkers.count).mean(), _marginal_entropy(space, sample)]
        )
        change, before = now - before, now
        if np.all(np.abs(change) < by_chance) or (home and _is_like(sample, home)):
            break
    return sample, change.sum() < by_chance


def _without_strays(sample: Coordinates) -> Coordinates:
    """A sample stands for one mode. States that fell elsewhere, as into a neck, give way to copies."""
    is_stray = np.zeros(next(iter(sample.values())).shape[-1], bool)
    for x in (x for x in sample.values() if x.ndim == 1):
        gaps = np.abs(x - np.median(x))
        is_stray |= gaps > _STRAY_MADS * (np.median(gaps) or np.inf)
    kept = np.resize(np.argsort(is_stray, stable=True)[: max(1, np.sum(~is_stray))], len(is_stray))
    return {name: x[..., kept] for name, x in sample.items()}


def _marginal_entropy(space: Space, sample: Coordinates) -> float:
    """The sum over real coordinates of the log sd, and over ranks of the entropy."""
    total = 0.0
    for coordinate in space.coordinates.values():
        x = sample[coordinate.name]
        if coordinate.integer:
            chances = np.array([np.mean(x == rank, axis=-1) for rank in np.unique(x)])
            total += entr(chances).sum()
        else:
            total += np.log(x.std(axis=-1) + 1e-300).sum()
    return total


def _log_mass_bounds(blocking: Blocking, sample: Coordinates) -> tuple[float, float]:
    """Rough bounds on the log mass of the region that a sample fills, up to a constant.

    The log mass is the mean log density plus the entropy. That is at most the sum of the coordinates' own
    entropies, and at least the sum of their entropies given the rest, which their curvatures give.
    """
    size = next(iter(sample.values())).shape[-1]
    most = blocking.space.log_joint(sample, size).mean() + _marginal_entropy(blocking.space, sample)
    few = {name: x[..., -16:] for name, x in sample.items()}
    shrinkage = 0.0
    for block in blocking.widest:
        log_p, x, sds = block.conditional(few, 16)[0].log_p, block.pack(few), block.pack(sample).std(axis=-1)
        middle = log_p(x)
        stride = -(-block.reals // MOST_JOINT) or 1  # Of a long series, a sample of the steps.
        for row in range(0, block.reals, stride):
            step = 0.01 * sds[..., None] * (np.arange(block.size) == row)[:, None]
            bend = np.abs(log_p(x + step) + log_p(x - step) - 2 * middle) / 0.01**2
            shrinkage += (
                stride * np.log(np.where(np.isfinite(bend), np.maximum(bend, 1), 1)).mean(-1).sum() / 2
            )
    least = most - shrinkage
    return least, max(least, most + _explained_by_shared(blocking, sample))


def _explained_by_shared(blocking: Blocking, sample: Coordinates) -> float:
    """The change in the plates' entropy once they are regressed on the few unknowns that they share."""
    packed = [(block.units, block.pack(sample)[:, : block.reals]) for block in blocking.widest if block.reals]
    rows = [(units, x.reshape(-1, x.shape[-1])) for units, x in packed]
    scores = [
        (units, (x - x.mean(-1, keepdims=True)) / (x.std(-1, keepdims=True) + 1e-300)) for units, x in rows
    ]
    shared = [row for units, x in scores if units == 1 for row in x]
    if not 0 < len(shared) <= _MOST_REGRESSORS:
        return 0.0
    basis = np.linalg.qr(np.transpose(shared)).Q
    residuals = (x - (x @ basis) @ basis.T for units, x in scores if units > 1)
    return sum(map(_log_spread, residuals))


def _log_spread(residuals: Array) -> float:
    """The sum over cells of their log sd. A scale that all share in a state, as in a funnel, is taken out."""
    variances = np.maximum(np.square(residuals).mean(axis=1, keepdims=True), 1e-12)
    shared = np.maximum((np.square(residuals) / variances).mean(axis=0), 1e-300)
    return float(np.log(variances).sum() + len(residuals) * np.log(shared).mean()) / 2


def weigh_modes(
    space: Space, jumps: list[Jump], draws: Values, rng: np.random.Generator
) -> tuple[tuple[Mode, ...], str | None]:
    """The modes that have mass and lie apart from another, and a problem if one of them has no draws.

    A mode without draws is weighed by importance sampling with its jump, given one draw of all else.
    """
    found: list[tuple[float, tuple[Block, int, Array, Array]]] = []
    problem, one = None, {name: x[..., -1:] for name, x in draws.items()}
    for block, mixture in ((block, move.mixture) for block, move in jumps):
        if not block.reals:
            continue
        count = int(np.clip(200_000 // block.units // block.size, 256, 2_048))
        x = mixture.draw(count, rng)
        log_weights = block.conditional(one, 1)[0].log_p(x) - mixture.log_q(x)
        weights = softmax(impossible_as_minus_infinity(log_weights), axis=-1)
        drawn = block.pack(draws)
        for unit, boxes in enumerate(_boxes(mixture)):
            for low, high in boxes if len(boxes) > 1 or block.units == 1 else []:
                share = float(weights[unit] @ _is_within(x[unit], low, high))
                seen = float(_is_within(drawn[unit], low, high).mean())
                if (seen or share) > _LEAST_SHARE:
                    found.append((seen or share, (block, unit, low, high)))
                if share > REAL_SHARE and not seen:
                    name = block.coordinates[0].name.removesuffix("'")
                    problem = f"A mode of `{name}` has about {share:.0%} of the mass, but no draws."
    found.sort(key=lambda mode: -mode[0])
    return tuple(Mode(share, _box(space, one, *place)) for share, place in found[:_MOST_REPORTED]), problem


def is_reached(mode: Mode, values: Values) -> bool:
    within = [
        _is_within(values[name].reshape(low.size, -1), low.reshape(-1, 1), high.reshape(-1, 1))
        for name, (low, high) in mode.box.items()
    ]
    return bool(np.all(within, axis=0).any())


def joins_separate_modes(jump: Jump) -> bool:
    """False if the places that the search found have all turned out to lie in one mode."""
    block, move = jump
    return block.reals < block.size or any(len(boxes) > 1 for boxes in _boxes(move.mixture, _BOX_SDS / 4))


def _boxes(mixture: StudentMixture, sds: float = _BOX_SDS) -> list[list[tuple[Array, Array]]]:
    """For each unit, boxes about those of the components that lie apart."""
    reach = sds * np.linalg.norm(mixture.roots, axis=-1, keepdims=True)
    return list(map(_disjoint, mixture.centres - reach, mixture.centres + reach))


def _disjoint(lows: Array, highs: Array) -> list[tuple[Array, Array]]:
    """The boxes that meet no smaller one that is kept."""
    boxes: list[tuple[Array, Array]] = []
    for k in np.argsort(np.log(highs - lows).sum(axis=(1, 2))):
        if all(np.any((lows[k] > high) | (highs[k] < low)) for low, high in boxes):
            boxes.append((lows[k], highs[k]))
    return boxes


def _is_within(x: Array, low: Array, high: Array) -> Array:
    return np.all((x[: len(low)] >= low) & (x[: len(low)] <= high), axis=0)


def _box(
    space: Space, state: Values, block: Block, unit: int, low: Array, high: Array
) -> dict[str, tuple[Array, Array]]:
    """Bounds on one unit's coordinates as bounds on natural values, where each is a function of its own."""
    corners = np.repeat(block.pack(state), 2, axis=-1)
    corners[unit, : block.reals] = np.hstack([low, high])
    is_bounded = np.zeros(corners.shape, bool)
    is_bounded[unit, : block.reals] = True
    values, marks = space.natural({**state, **block.unpack(corners)}, 2), block.unpack(is_bounded)
    box = {}
    for variable in space.unknowns:
        coordinate, ends = space.coordinates[variable.name], values[variable.name]
        is_own = not variable.event_dims and not variables_in(*variable.distribution.bounds)
        if coordinate.name in marks and is_own and not coordinate.integer:
            mark = marks[coordinate.name][..., 0]
            box[variable.name] = (
                np.where(mark, ends.min(axis=-1), -np.inf),
                np.where(mark, ends.max(axis=-1), np.inf),
            )
    return box
