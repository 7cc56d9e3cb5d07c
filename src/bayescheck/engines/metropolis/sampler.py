"""The tuned sampler: temper, adapt until the walkers mix, then stop adapting and draw."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayescheck.engines.metropolis.adaptation.mixing import Mixing, mixing_of, overstatement
from bayescheck.engines.metropolis.adaptation.schedule import Schedule, fit_schedule
from bayescheck.engines.metropolis.adaptation.starts import valid_starts
from bayescheck.engines.metropolis.adaptation.tempering import temper
from bayescheck.engines.metropolis.adaptation.tuner import Tuner
from bayescheck.engines.metropolis.blocking import MOST_JOINT, Blocking
from bayescheck.engines.metropolis.evidence import log_evidence, refitted
from bayescheck.engines.metropolis.modes.jumps import Jump, joins_separate_modes, seed_modes, weigh_modes
from bayescheck.engines.metropolis.modes.search import find_modes, may_conflict
from bayescheck.engines.metropolis.precision import at_shape_limit, runaway
from bayescheck.engines.metropolis.space import Space
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, cell_count
from bayescheck.model import Model
from bayescheck.numeric.careful.edges import logs_and_logits
from bayescheck.numeric.rewriting.slopes import is_concave
from bayescheck.results.draws import Draws
from bayescheck.results.posterior import Posterior, Settings

PILOT_LENGTH = 16
LEAST_LENGTH = 32
MOST_TAU = 4.0
"""The longest autocorrelation time allowed, in kept steps: a walker forgets its start eight times over."""
BUDGET = 4e10
"""The array cells for 10,000 effective draws, about half a minute's worth."""
_BUDGETS_IN_RESERVE = 7
"""What a run may spend beyond its budget, if that would see it to the end."""
MOST_CELLS_KEPT = 3e8
MOST_TIED_CELLS = 1_000
LEAST_WALKERS = 64
_MOST_PILOTS = 30
_SLOW_SWEEPS = 15
"""The autocorrelation time, in sweeps, past which a posterior counts as hard."""
_COST_TO_KEEP = 40
"""In array cells computed, for each cell of a draw."""
_SWEEPS_IN_BUDGET = 2_000
"""A large model's budget pays for at least so many evaluations of its density by every walker."""

type Run = dict[str, Array]


@dataclass(frozen=True)
class Adapted:
    walkers: Walkers
    schedule: Schedule
    thin: int
    tau: float
    """The autocorrelation time to expect, in kept steps."""
    is_hard: bool
    problem: str | None = None

    def is_outgrown_by(self, mixing: Mixing) -> bool:
        """Whether a longer run has found slow corners that the pilots did not, and more moves could help."""
        # Careful paths cost several plain ones, so they pay only where mixing is slow outright.
        follows_gradient = any(move.gradients for _, move in self.schedule.usual)
        bearable = max(MOST_TAU, 2 * self.tau, follows_gradient * _SLOW_SWEEPS / self.thin)
        return not (self.is_hard or self.problem) and mixing.tau > bearable


def sample(model: Model, settings: Settings) -> Posterior:
    _decline_too_many_cells(model, settings)
    rng, space = settings.rng("metropolis"), Space(model)
    blocking, tuner = Blocking(space, space.terms), Tuner()
    count = _walker_count(blocking, settings.ess)
    starts = valid_starts(space, rng, count)
    walkers, jumps = temper(space, Walkers(starts, count, rng), tuner, settings.progress), list[Jump]()
    if (
        may_conflict(model)
        and not is_concave(space.terms)
        and (maxima := find_modes(blocking, starts, walkers, settings.rng("mode search")))
    ):
        walkers, jumps = seed_modes(blocking, maxima, walkers)
    budget = max(BUDGET, _SWEEPS_IN_BUDGET * count * space.density_cost) * max(1, settings.ess / 10_000)
    adapted = _adapt(
        blocking, jumps, walkers, dict(walkers.state), tuner, budget / 3, settings, is_hard=False
    )
    run, mixing = _draw(space, adapted, budget, settings)
    if adapted.is_outgrown_by(mixing):
        past = _flattened({name: x[..., :: x.shape[-1] // 8] for name, x in run.items()})
        adapted = _adapt(blocking, jumps, adapted.walkers, past, tuner, budget / 2, settings, is_hard=True)
        run, mixing = _draw(space, adapted, budget, settings)
    count, length = next(iter(run.values())).shape[-2:]
    ess = count * length / max(mixing.tau, 1)
    state = _flattened(run)
    values = space.with_memberships(state, count * length, rng)
    logs, logits = logs_and_logits(space.density, space.unknowns, state, values)
    sample = {name: x[..., :: 1 + x.shape[-1] // 2_000] for name, x in values.items()}
    modes, missed = weigh_modes(space, jumps, state, rng)
    fault = adapted.problem or at_shape_limit(model, sample) or missed or _unmixed(mixing, length)
    problem = fault or _shortfall(mixing, ess, settings)
    draws = Draws(
        values,
        count * length,
        "walkers",
        count,
        {"walker": np.repeat(np.arange(count, dtype=np.int32), length)},
        logs=logs,
        logits=logits,
    )
    whole = None if problem else adapted.schedule.whole
    if whole and blocking.smooth:
        whole = refitted(whole, state, rng)
    size = int(np.clip(16 * walkers.count, 2_048, 16_384))
    evidence, error = log_evidence(space, whole, rng, size, state if jumps else None)
    return Posterior(
        "metropolis",
        draws,
        log_evidence=evidence,
        evidence_error=error,
        modes=modes,
        problems=(problem,) if problem else (),
        is_only_slow=bool(problem and not fault),
        diagnostics={"ess": ess, "walkers": count, "sweeps_per_draw": adapted.thin},
    )


def _decline_too_many_cells(model: Model, settings: Settings) -> None:
    cells = {variable.name: cell_count(variable.dims) for variable in model.unknowns}
    most_ess = int(MOST_CELLS_KEPT / sum(cells.values()) / 2)
    if most_ess < max(settings.ess, LEAST_WALKERS * LEAST_LENGTH / 2):
        largest = max(cells, key=cells.__getitem__)
        hint = (
            f" Ask for at most {most_ess:,} with `ess`."
            if most_ess >= LEAST_WALKERS * LEAST_LENGTH / 2
            else ""
        )
        raise NotApplicable(f"`{largest}` has {cells[largest]:,} cells, too many to keep the draws of.{hint}")


def _walker_count(blocking: Blocking, ess: int) -> int:
    """Enough to spread the cost of each NumPy call and to span a block, and no more."""
    blocks = blocking.rough if blocking.smooth else [blocking.whole] if blocking.whole else blocking.parts
    for block in blocks:
        if block.size > MOST_TIED_CELLS:
            name = _unknown(block.coordinates[0].name)
            raise NotApplicable(f"`{name}` has over {MOST_TIED_CELLS:,} cells that all bear on one another.")
    widest = max((min(block.reals, 4 * MOST_JOINT) for block in blocks), default=0)
    if blocking.smooth:
        return max(LEAST_WALKERS, 2 ** round(math.log2(6 * widest + 1)))
    cells = max(block.cost(1) - block.cost(0) for block in blocks)
    return 2 ** round(
        math.log2(max(min(np.clip(ess / 200, 2_048, 8_192), 1.5e6 / cells), LEAST_WALKERS, 6 * widest))
    )


def _flattened(run: Run) -> Run:
    return {name: x.reshape(*x.shape[:-2], -1) for name, x in run.items()}


def _adapt(
    blocking: Blocking,
    jumps: list[Jump],
    walkers: Walkers,
    past: Run,
    tuner: Tuner,
    budget: float,
    settings: Settings,
    *,
    is_hard: bool,
) -> Adapted:
    """Refit the moves to ever longer pilot runs, until one has mixed. The pilots are the burn-in."""
    thin, first = 1, dict(walkers.state)
    between_modes = [jump for jump in jumps if joins_separate_modes(jump)]
    within_a_mode = [jump for jump in jumps if not joins_separate_modes(jump)]
    for pilot in range(_MOST_PILOTS):
        schedule = fit_schedule(blocking, past, walkers, tuner, is_hard=is_hard)
        schedule = schedule.with_visits(*((jumps, []) if is_hard else (between_modes, within_a_mode)))
        thin = max(1, min(thin, int((budget - walkers.spent) / schedule.cost(walkers.count) / PILOT_LENGTH)))
        run = schedule.run(
            walkers,
            PILOT_LENGTH,
            thin,
            lambda _: settings.progress("metropolis: tuning", walkers.spent / budget),
        )
        for variable in blocking.space.unknowns:
            name = blocking.space.coordinates[variable.name].name
            if problem := runaway(variable, first[name], walkers.state[name]):
                return Adapted(walkers, schedule, 1, 1, is_hard, problem)
        mixing, past = (
            mixing_of(run),
            _flattened({name: x[..., PILOT_LENGTH // 2 + 1 :: 2] for name, x in run.items()}),
        )
        if jumps and blocking.whole is None and is_hard and mixing.tau > 0.95 * PILOT_LENGTH:
            # Hardly a walker has crossed between the modes, and longer runs will not change that.
            return Adapted(walkers, schedule, 1, 1, is_hard, _stay_apart(mixing))
        has_mixed = mixing.tau <= MOST_TAU and mixing.drifting is None
        if (has_mixed and (pilot or mixing.tau < 2)) or walkers.spent > 0.9 * budget:
            break
        sweeps = thin * max(mixing.tau, MOST_TAU * bool(mixing.drifting))
        is_hard = is_hard or (pilot > 0 and sweeps > _SLOW_SWEEPS)
        thin = math.ceil(min(sweeps / 2.5, (4 if pilot else 2) * thin))
    tau = thin * mixing.tau / overstatement(blocking.space.size, walkers.count)
    spacing = min(_spacing(blocking, tau, schedule.cost(walkers.count) / walkers.count), 2 * thin)
    return Adapted(walkers, schedule, spacing, max(1, tau / spacing), is_hard)


def _spacing(blocking: Blocking, tau: float, sweep_cost: float) -> int:
    """The sweeps between kept draws at which an effective draw costs least, keeping it included."""
    cells = sum(cell_count(variable.dims) for variable in blocking.space.model.unknowns)
    # Draws `share * tau` apart have an autocorrelation time of coth(share).
    share = np.cbrt(1.5 * _COST_TO_KEEP * cells / (tau * sweep_cost))
    return max(1, round(tau * np.clip(share, 1 / 3 if blocking.smooth else 0.6, 1.2)))


def _drawing_walkers(adapted: Adapted, ess: int, budget: float) -> Walkers:
    """Fewer walkers for a short run. For a long one, copies of them, while those spread the cost of calls."""
    walkers, cost = adapted.walkers, adapted.schedule.cost
    count = min(walkers.count, max(4 * round(ess / LEAST_LENGTH / 3), 128))
    while 6 * count * LEAST_LENGTH < ess * adapted.tau and cost(2 * count) < 1.7 * cost(count):
        if LEAST_LENGTH * adapted.thin * cost(2 * count) > _BUDGETS_IN_RESERVE * budget:
            break
        count *= 2
    walkers = walkers.taken(np.arange(count) % walkers.count)
    if count > adapted.walkers.count:
        adapted.schedule.run(walkers, 1, math.ceil(4 * adapted.tau) * adapted.thin, lambda _: None)
    return walkers


def _draw(space: Space, adapted: Adapted, budget: float, settings: Settings) -> tuple[Run, Mixing]:
    """Run the fixed schedule until it has the effective draws wanted, or has spent its budget."""
    walkers = _drawing_walkers(adapted, settings.ess, budget)
    step_cost = adapted.thin * adapted.schedule.cost(walkers.count)
    reserve = _BUDGETS_IN_RESERVE * budget / step_cost
    most_length = max(LEAST_LENGTH, int(MOST_CELLS_KEPT / space.size / walkers.count))
    run: Run = {}
    length, tau = 0, adapted.tau
    while True:
        wanted = max(LEAST_LENGTH, 10 * tau, 1.1 * settings.ess * tau / walkers.count, 1.2 * length)
        if not length and wanted * step_cost > budget / 20:
            wanted = max(wanted / 4, min(wanted, 2 * LEAST_LENGTH))  # Slow corners are best found early.
        affordable = 0 if adapted.problem else (budget - walkers.spent) / step_cost
        if not adapted.problem and wanted - length < affordable + reserve:
            affordable += reserve  # The end is in sight.
        more = math.ceil(max(min(wanted - length, most_length - length, affordable), 8))
        new = adapted.schedule.run(
            walkers, more, adapted.thin, partial(settings.progress, "metropolis: sampling")
        )
        run = {name: np.concatenate([run.pop(name), new.pop(name)], -1) for name in list(run)} or new
        mixing, length = mixing_of(run), length + more
        tau = max(mixing.tau, 1)
        is_enough = walkers.count * length / tau >= settings.ess and not _unmixed(mixing, length)
        if is_enough or adapted.is_outgrown_by(mixing) or more >= affordable or length >= most_length:
            return run, mixing
        if mixing.drifting:
            run, length = {}, 0


def _unknown(coordinate: str) -> str:
    return coordinate.removesuffix("'")


def _stay_apart(mixing: Mixing) -> str:
    return (
        f"Walkers stay apart in `{_unknown(mixing.slowest)}`: they are stuck, "
        "or in separate modes whose weights cannot be trusted."
    )


def _unmixed(mixing: Mixing, length: int) -> str | None:
    if mixing.drifting:
        return f"The walkers were still drifting in `{_unknown(mixing.drifting)}` when the steps ran out."
    if mixing.tau * LEAST_LENGTH > length * MOST_TAU:
        return _stay_apart(mixing)
    return None


def _shortfall(mixing: Mixing, ess: float, settings: Settings) -> str | None:
    if ess < settings.ess:
        return f"`{_unknown(mixing.slowest)}` has only {ess:,.0f} of {settings.ess:,} effective draws."
    return None
