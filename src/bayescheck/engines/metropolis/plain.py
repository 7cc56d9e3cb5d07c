"""The random walk that courses teach: one Normal step size, on the natural scale, with no tuning."""

from dataclasses import replace

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.moves import RandomWalk
from bayescheck.engines.metropolis.space import Space
from bayescheck.engines.metropolis.starts import valid_starts
from bayescheck.engines.metropolis.step import State, metropolis_step
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.expressions import Variable, cell_count, substitute
from bayescheck.model import Model
from bayescheck.numeric.densities import Term
from bayescheck.numeric.simplify import Simplifier
from bayescheck.results.draws import Draws
from bayescheck.results.posterior import Posterior, Settings

CHAINS = 4
FIRST_LENGTH = 2_000
MOST_LENGTH = 50_000
BURN_IN_SHARE = 0.1
MOST_COORDINATES = 100


def plain_walk(model: Model, settings: Settings) -> Posterior:
    from arviz_stats.base import array_stats

    assert settings.jump is not None
    rng, block = settings.rng("plain walk"), _natural_block(model)
    log_p = block.conditional({}, CHAINS).log_p
    if settings.start is None:
        space = Space(model)
        x = block.pack(space.natural(valid_starts(space, rng, 256), 256))[..., :CHAINS]
    else:
        x = np.full((1, block.size, CHAINS), float(settings.start))
    state, move = State(x, log_p(x), 0.0), RandomWalk(settings.jump * np.eye(block.size)[None], varied=False)
    if not np.isfinite(state.log_p).all():
        raise BadInput(
            f"the posterior has no density at the start, {settings.start}.", mend="Start elsewhere."
        )
    path, accepted = [x[0]], [np.ones(CHAINS, bool)]
    length, most = FIRST_LENGTH, MOST_LENGTH * max(1, settings.ess // 10_000)
    while True:
        while len(path) < length:
            state, moved = metropolis_step(state, move, log_p, rng)
            path.append(state.x[0])
            accepted.append(moved[0])
        settings.progress("metropolis: walking", length / most)
        burn_in, kept = np.split(np.stack(path, axis=-1), [int(BURN_IN_SHARE * length)], axis=-1)
        # A chain that never moves would be credited with every draw.
        ess = float(np.min(array_stats.ess(kept, method="bulk"))) if np.ptp(kept, axis=-1).all() else 0.0
        if ess >= settings.ess or length >= most:
            break
        length = int(min(most, 4 * length, 1.1 * length * settings.ess / max(ess, 1)))
    moves = np.stack(accepted, axis=-1)[:, burn_in.shape[-1] :].ravel()
    rate = float(moves.mean())
    problem = (
        f"The walk has only {ess:,.0f} effective draws of the {settings.ess:,} wanted. It accepted "
        f"{rate:.0%} of its steps; try a {'larger' if rate > 0.4 else 'smaller'} jump."
    )
    values, early = (block.unpack(part.reshape(1, block.size, -1)) for part in (kept, burn_in))
    return Posterior(
        "metropolis",
        Draws(values, len(moves), "chains", CHAINS, {"accepted": moves}, early),
        problems=(problem,) if ess < settings.ess else (),
        notes=(
            f"Plain walk: {rate:.0%} of steps accepted, after a burn-in of {burn_in.shape[-1]:,} a chain.",
        ),
        diagnostics={"ess": ess, "acceptance": rate},
    )


def _natural_block(model: Model) -> Block:
    for variable in model.unknowns:
        if variable.family.discrete or variable.family.vector_valued:
            raise NotApplicable(
                f"the Normal steps of the plain walk cannot move `{variable.name}`, a {variable.family.name}."
            )
    terms = [*map(Term.of, model.unknowns + model.observed), *map(Term.of, model.requirements)]
    unbounded = {variable.name: Variable(variable.name, variable.dims) for variable in model.unknowns}
    if sum(cell_count(variable.dims) for variable in model.unknowns) > MOST_COORDINATES:
        raise NotApplicable(f"the plain walk moves at most {MOST_COORDINATES} unknowns.")
    # The walk steps outside the support, so no check may be simplified away as always true.
    terms = [replace(term, expression=substitute(term.expression, unbounded)) for term in terms]
    return Block(list(unbounded.values()), (), terms, Simplifier())
