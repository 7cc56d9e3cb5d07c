"""Faults that show in one solution's draws, whatever the size of its gaps."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from bayescheck.checks.comparison.dependence import LOG_DENSITY
from bayescheck.checks.comparison.quantities import Quantity
from bayescheck.checks.outcome import METHOD, THEIRS, Finding, advice_for, named
from bayescheck.graph import Array
from bayescheck.model import Random
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit

_MOST_DIVERGENT = 0.001
_ROUNDED_OUT_OF_SUPPORT = 0.002
_FAR_TAIL = 0.002
_WARM_UP_FALSE_ALARMS = 0.002
_SHORTEST_CHAIN = 50
_STARTS_USED = 8


def divergences(fit: Fit) -> int:
    return int(np.sum(fit.posterior.draws.stats.get("diverging", 0)))


def own_faults(fit: Fit) -> Iterator[Finding]:
    """What the engine says of itself, and values that the model does not allow."""
    engine, draws = fit.engine, fit.posterior.draws
    for problem in fit.posterior.problems:
        yield Finding("inconclusive", "unreliable", f"{engine} is unreliable: {problem}", engine=engine)
    if engine != THEIRS and not fit.posterior.reliable:
        return
    if engine == THEIRS and (count := divergences(fit)):
        yield Finding(
            "inconclusive" if count > _MOST_DIVERGENT * draws.count else None,
            "divergences",
            f"{count:,} of your {draws.count:,} draws ended in a divergence.",
            "Raise the target acceptance rate, or reparameterise the model.",
            engine,
        )
    for variable in (v for v in fit.prepared.unobserved if v.name in draws.values):
        values = draws.values[variable.name].reshape(-1, draws.count)
        cell = next((at for at, row in enumerate(values) if outside_support(variable, row).any()), None)
        if cell is not None:
            key = cell_keys(variable.name, variable.dims)[cell]
            wrong = values[cell, outside_support(variable, values[cell])]
            text = (
                f"In {named(engine)}, `{key}` takes values that the model does not allow, such as "
                f"{wrong[0]:.6g} ({len(wrong):,} of {draws.count:,} draws)."
            )
            hint = "Look for a NaN ratio that was accepted, or for draws left on a transformed scale."
            advice = advice_for(engine, hint)
            yield Finding("disagree", "impossible draws", text, advice, engine, variable.name)


def outside_support(variable: Random, values: Array) -> Array:
    lower, upper = variable.node.span
    is_possible = (values >= lower - 1e-5 * abs(lower)) & (values <= upper + 1e-5 * abs(upper))
    if variable.integer and values.dtype.kind == "f":
        is_possible &= values == np.floor(values)
    return ~is_possible


def faults_beside(reference: Fit, fit: Fit, quantities: Sequence[Quantity]) -> Iterator[Finding]:
    """Faults of `fit` that show only beside the reference. The first of each kind is enough."""
    random = [quantity for quantity in quantities if quantity.name in reference.prepared.random]
    densities = [quantity for quantity in quantities if quantity.name == LOG_DENSITY]
    for density in densities:
        count = np.isneginf(density.found.values).sum()
        allowed = 0 if all(q.is_discrete for q in random) else _ROUNDED_OUT_OF_SUPPORT
        if count > allowed * fit.posterior.draws.count:
            hint = "Look for a chain that started in an impossible state, or a restriction that was left out."
            yield Finding(
                "disagree",
                "impossible draws",
                f"In {named(fit.engine)}, {count:,} of {fit.posterior.draws.count:,} draws have "
                "probability zero under the model and its data.",
                advice_for(fit.engine, hint),
                fit.engine,
            )
    if fit.engine == THEIRS and METHOD not in fit.posterior.diagnostics:
        chains, checked = fit.posterior.draws.runs, [*random, *densities]
        stuck = (_stuck_chain(quantity, chains) for quantity in random if not quantity.is_discrete)
        unsettled = (_kept_warm_up(q, chains, _WARM_UP_FALSE_ALARMS / len(checked)) for q in checked)
        for findings in (stuck, unsettled):
            yield from islice(filter(None, findings), 1)


def _stuck_chain(quantity: Quantity, chains: int) -> Finding | None:
    by_chain = quantity.found.values.reshape(len(quantity.keys), chains, -1)
    varies = np.all(np.diff(quantity.quantiles, axis=1) > 1e-5 * np.abs(quantity.quantiles[:, 1:]), axis=1)
    is_stuck = (by_chain == by_chain[..., :1]).all(axis=-1) & varies[:, None]
    if by_chain.shape[-1] < _SHORTEST_CHAIN or not is_stuck.any():
        return None
    cell, chain = np.argwhere(is_stuck)[0]
    text = (
        f"`{quantity.keys[cell]}` never moves in {is_stuck[cell].sum()} of your {chains} chains: one "
        f"stays at {by_chain[cell, chain, 0]:.6g}."
    )
    advice = "Check the starting point and the step size."
    return Finding("inconclusive", "stuck chain", text, advice, THEIRS, quantity.name)


def _kept_warm_up(quantity: Quantity, chains: int, false_alarms: float) -> Finding | None:
    """Chains that begin far out in a tail, where a chain that had settled would hardly ever be."""
    reference = quantity.expected.values
    by_chain = quantity.found.values.reshape(len(quantity.keys), chains, -1)[:, :_STARTS_USED]
    if by_chain.shape[-1] < _SHORTEST_CHAIN:
        return None
    starts = np.clip(by_chain[..., 0].astype(float), -1e300, 1e300)
    below, above = quantity.beside(starts, -1), quantity.beside(starts, 1)
    is_outer = (above < quantity.quantiles[:, 1:2]) | (below > quantity.quantiles[:, -2:-1])
    tails = np.ones(starts.shape)
    for cell, chain in np.argwhere(is_outer):
        row, later = reference[cell], by_chain[cell, chain, by_chain.shape[-1] // 2 :]
        if later.min() <= starts[cell, chain] <= later.max():
            continue  # A chain that comes back there has another fault.
        beyond = min(np.count_nonzero(row <= above[cell, chain]), np.count_nonzero(row > below[cell, chain]))
        tails[cell, chain] = 2 * (beyond + (1 if quantity.expected.is_independent else 4)) / len(row)
    tails.sort(axis=1)
    counts = np.arange(1, starts.shape[1] + 1)
    ways = np.array([math.perm(len(counts), count) for count in counts])
    chances = np.where(tails < _FAR_TAIL, ways * tails**counts, 1).min(axis=1)
    cell = int(chances.argmin())
    if chances[cell] > false_alarms / len(chances):
        return None
    text = f"Your chains begin where the posterior of `{quantity.keys[cell]}` has almost no mass."
    return Finding("inconclusive", "kept warm-up", text, "Drop the warm-up draws.", THEIRS, quantity.name)
