"""`fit --jump`: the textbook walk on the natural scale, with no tuning, run until it has enough draws."""

from dataclasses import replace

import numpy as np

from bayescheck.engines.metropolis.adaptation.starts import valid_starts
from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.space import Space
from bayescheck.engines.metropolis.textbook import metropolis
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.graph import Array, Variable, cell_count, substitute
from bayescheck.model import Model
from bayescheck.numeric.densities import Term
from bayescheck.numeric.rewriting.simplify import Simplifier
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
    target, _ = block.conditional({}, CHAINS)

    def log_p(x: Array) -> Array:
        return target.log_p(x[None])[0]

    if settings.start is None:
        space = Space(model)
        start = block.pack(space.natural(valid_starts(space, rng, 256), 256))[0, :, :CHAINS]
    else:
        start = np.full((block.size, CHAINS), float(settings.start))
    if not np.isfinite(log_p(start)).all():
        raise BadInput(
            f"the posterior has no density at the start, {settings.start}.", hint="Start elsewhere."
        )
    path, accepted = start[None], np.ones((1, CHAINS), bool)
    length, most = FIRST_LENGTH, MOST_LENGTH * max(1, settings.ess // 10_000)
    while True:
        further = metropolis(log_p, path[-1], settings.jump, length - len(path), rng)
        path, accepted = map(np.concatenate, zip((path, accepted), further, strict=True))
        settings.progress("metropolis: walking", length / most)
        burn_in, kept = np.split(np.moveaxis(path, 0, -1), [int(BURN_IN_SHARE * length)], axis=-1)
        # A chain that never moves would be credited with every draw.
        ess = float(np.min(array_stats.ess(kept, method="bulk"))) if np.ptp(kept, axis=-1).all() else 0.0
        if ess >= settings.ess or length >= most:
            break
        length = int(min(most, 4 * length, 1.1 * length * settings.ess / max(ess, 1)))
    moves = accepted.T[:, burn_in.shape[-1] :].ravel()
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
        if variable.discrete or variable.event_dims:
            raise NotApplicable(
                f"the Normal steps of the plain walk cannot move `{variable.name}`, a {variable.family_name}."
            )
    terms = list(map(Term.of, model.factors))
    unbounded = {variable.name: Variable(variable.name, variable.dims) for variable in model.unknowns}
    if sum(cell_count(variable.dims) for variable in model.unknowns) > MOST_COORDINATES:
        raise NotApplicable(f"the plain walk moves at most {MOST_COORDINATES} unknowns.")
    # The walk steps outside the support, so no check may be simplified away as always true.
    terms = [replace(term, expression=substitute(term.expression, unbounded)) for term in terms]
    return Block(list(unbounded.values()), (), terms, Simplifier())
