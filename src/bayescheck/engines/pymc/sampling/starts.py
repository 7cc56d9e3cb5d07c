"""Find valid, dispersed starting points. PyMC would start every chain at one point, and not check it."""

import numpy as np

from bayescheck.engines.pymc.marginalisation.planning import Statement
from bayescheck.engines.pymc.prediction.forward import predict, prior_draws
from bayescheck.engines.pymc.target import Target
from bayescheck.errors import ImpossibleData, quoted
from bayescheck.graph import Array
from bayescheck.model import Model, Random

MOST_CANDIDATES = 240
_CELLS_TRIED = 2_000_000
REPAIR_ROUNDS = 400
_SCALES = 10.0 ** np.array([-2, -1, -0.5, 0, 0, 0, 0.5, 0.5, 1, 1, 1.5, 2, 3, 4, 6, 9])


def find_starts(target: Target, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` positions of positive density, (size, found): the best seen, then the most unlike."""
    pool = _candidates(target, int(np.clip(_CELLS_TRIED // target.cost, count, MOST_CANDIDATES)), rng)
    _, log_density = target.faults(pool)
    if np.isfinite(log_density).sum() < count:
        pool, log_density = _repaired(target, pool[:, : 2 * count], count, rng)
    is_valid = np.isfinite(log_density)
    pool, log_density = pool[:, is_valid], log_density[is_valid]
    # Ranks, so that a heavy tail does not claim every start.
    ranks = pool.argsort(axis=1).argsort(axis=1)
    return pool[:, spread_out(ranks, int(log_density.argmax()), min(count, pool.shape[1]))]


def valid_state(model: Model, rng: np.random.Generator) -> dict[str, Array]:
    """A value of positive density for every unobserved variable, as a batch of one."""
    target = Target(model, {})
    start = find_starts(target, 1, rng) if target.size else np.empty((0, 1))
    if (values := target.draws_given(start[:, 0], 1, rng)) is None:
        raise impossible(target, start)
    return predict(model, model.predicted, values, 1, rng)


def spread_out(points: Array, first: int, count: int) -> list[int]:
    """Columns of `points`, each as far as can be from those before it."""
    chosen, nearest = [first], np.full(points.shape[1], np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.square(points - points[:, [chosen[-1]]]).sum(axis=0))
        chosen.append(int(nearest.argmax()))
    return chosen


def impossible(target: Target, positions: Array) -> ImpossibleData:
    """The error for a model whose density is zero at all of `positions`."""
    counts, _ = target.faults(positions)
    nearest = np.argmin(sum(counts.values()))
    broken = [statement for statement, count in counts.items() if count[nearest]]
    evidence: list[Statement] = [*target.model.observed, *target.model.requirements]
    culprits = [statement for statement in evidence if statement in broken] or broken or evidence
    names = quoted(s.name if isinstance(s, Random) else s.text for s in culprits)
    verdict = "PyMC found no values of the unknowns that" if target.size else "no values of the unknowns"
    return ImpossibleData(
        f"{verdict} make {names} possible.", culprits[0].place, "Check the data against the priors' ranges."
    )


def _candidates(target: Target, count: int, rng: np.random.Generator) -> Array:
    """In turn: a prior draw, one pushed further out, and a point near zero, which suits a vague prior."""
    pool = target.positions_of(prior_draws(target.model, count, rng), count)
    near_zero = rng.uniform(-2, 2, pool.shape)
    wide = near_zero * rng.choice(_SCALES[3:-3], count)
    pool = np.where(np.isfinite(pool), pool, wide)
    centre = np.median(pool, axis=1, keepdims=True)
    pool[:, 1::3] = centre + 3 * (pool[:, 1::3] - centre)
    pool[:, 2::3] = near_zero[:, 2::3]
    return pool


def _repaired(target: Target, pool: Array, wanted: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Shake each invalid position at many scales, and keep the change unless more cells fail."""

    def judged(positions: Array) -> tuple[Array, Array]:
        counts, log_density = target.faults(positions)
        return sum(counts.values()) + ~np.isfinite(log_density), log_density

    origin, count = pool.copy(), pool.shape[1]
    failing, log_density = judged(pool)
    for round_ in range(REPAIR_ROUNDS + 10 * min(target.size, 200)):
        valid = (failing == 0).sum()
        if valid >= wanted or (valid and round_ >= REPAIR_ROUNDS // 4):
            break
        noise = rng.choice(_SCALES, count) * rng.standard_normal(pool.shape)
        noise = np.where(rng.random(count) < 0.2, noise[0], noise)
        fresh = origin[:, rng.permutation(count)] * (rng.random(count) < 0.5)
        is_shaken = rng.random(pool.shape) < target.size ** -rng.random(count)
        trial = np.where(is_shaken, np.where(rng.random(count) < 0.3, pool, fresh) + noise, pool)
        trial_failing, trial_density = judged(trial)
        # A tie is taken only if it stays in reach, or a position would drift to where nothing is computable.
        is_tame = abs(trial).max(axis=0) <= np.maximum(abs(origin).max(axis=0), 10)
        is_kept = (trial_failing < failing) | ((trial_failing == failing) & (failing > 0) & is_tame)
        pool = np.where(is_kept, trial, pool)
        failing = np.where(is_kept, trial_failing, failing)
        log_density = np.where(is_kept, trial_density, log_density)
    if failing.all():
        raise impossible(target, pool)
    return pool, log_density
