"""Samplers with one mistake each, of the kinds that people make. The study uses them too.

Each takes `broken`, and without the mistake it is correct. So it is the mistake that a check finds.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.checks.correct_samplers import CHAINS, TARGETS


@dataclass(frozen=True)
class Sampler:
    spec: str
    sample: Callable
    """`sample(rng, chains, draws, broken)` gives (chain, draw) arrays by name. Chains come in fours."""


SAMPLERS = {}
WARM_UP = 300


def coin(heads, flips, prior=1):
    model = f"  theta ~ Beta({prior}, {prior})\n  heads ~ Binomial({flips}, theta)"
    return f"data: {{heads: {heads}}}\nmodel: |\n{model}"


def sampler_of(spec):
    def add(sample):
        SAMPLERS[sample.__name__.replace("_", " ")] = Sampler(spec, sample)
        return sample

    return add


def log_beta(a, b):
    """Up to a constant, and NaN outside (0, 1)."""
    return lambda x: (a - 1) * np.log(x) + (b - 1) * np.log(1 - x)


def metropolis(rng, log_density, start, propose, draws, accepts=np.less, warm_up=WARM_UP):
    state, states = np.asarray(start, float), []
    with np.errstate(all="ignore"):
        density = log_density(state)
        for log_uniform in np.log(rng.random((warm_up + draws, len(state)))):
            proposal = propose(state)
            proposed = log_density(proposal)
            accepted = accepts(log_uniform, proposed - density)
            state, density = np.where(accepted, proposal, state), np.where(accepted, proposed, density)
            states.append(state)
    return np.array(states[warm_up:]).T


def walk(rng, step):
    return lambda state: state + step * rng.standard_normal(len(state))


@sampler_of(coin(7, 10, prior=5))
def prior_left_out(rng, chains, draws, broken):
    target = log_beta(8, 4) if broken else log_beta(12, 8)
    return {"theta": metropolis(rng, target, np.full(chains, 0.51), walk(rng, 0.25), draws)}


@sampler_of(coin(7, 10))
def evidence_from_grid_values(rng, chains, draws, broken):
    """The "posterior" sums to far less than 1, so most draws by its CDF fall off the end of the grid."""
    grid = (np.arange(4000) + 0.5) / 4000
    prior, likelihood = np.full(len(grid), 1 / len(grid)), grid**7 * (1 - grid) ** 3
    posterior = prior * likelihood / np.sum((grid if broken else prior) * likelihood)
    return {
        "theta": grid.take(np.searchsorted(np.cumsum(posterior), rng.random((chains, draws))), mode="clip")
    }


@sampler_of(coin(7, 10))
def no_jacobian(rng, chains, draws, broken):
    density = log_beta(8, 4) if broken else log_beta(9, 5)
    logits = metropolis(rng, lambda x: density(1 / (1 + np.exp(-x))), np.zeros(chains), walk(rng, 1.5), draws)
    return {"theta": 1 / (1 + np.exp(-logits))}


@sampler_of(coin(0, 20))
def redrawing_until_in_range(rng, chains, draws, broken):
    step = walk(rng, 0.07)

    def propose(state):
        proposal = step(state)
        while broken and (is_outside := (proposal <= 0) | (proposal >= 1)).any():
            proposal[is_outside] = step(state[is_outside])
        return proposal

    return {"theta": metropolis(rng, log_beta(1, 21), np.full(chains, 0.05), propose, draws)}


@sampler_of(coin(7, 10))
def rejected_steps_dropped(rng, chains, draws, broken):
    states = metropolis(rng, log_beta(8, 4), np.full(chains, 0.51), walk(rng, 0.3), 3 * draws + 100)
    if broken:
        states = [chain[1:][np.diff(chain) != 0] for chain in states]
    return {"theta": np.array([chain[:draws] for chain in states])}


@sampler_of(coin(7, 10))
def nan_ratio_accepted(rng, chains, draws, broken):
    accepts = (lambda log_uniform, ratio: ~(log_uniform >= ratio)) if broken else np.less
    return {"theta": metropolis(rng, log_beta(8, 4), np.full(chains, 0.51), walk(rng, 0.2), draws, accepts)}


@sampler_of("data: {count: 9}\nmodel: |\n  rate ~ Gamma(2, 1)\n  count ~ Poisson(rate)")
def asymmetric_proposal_uncorrected(rng, chains, draws, broken):
    def propose(state):
        return state * np.exp(0.7 * rng.standard_normal(chains))

    # The Hastings factor of this proposal is new / old, which comes to one more power of the rate.
    power = 10 if broken else 11
    return {"rate": metropolis(rng, lambda x: power * np.log(x) - 2 * x, np.ones(chains), propose, draws)}


@sampler_of("data: {y: 25}\nmodel: |\n  x ~ Normal(3, 5)\n  y ~ Normal(x ** 2, 1)")
def missed_mode(rng, chains, draws, broken):
    def log_density(x):
        return -((x - 3) ** 2) / 50 - (25 - x**2) ** 2 / 2

    def propose(state):
        return walk(rng, 0.2)(state) * (1 if broken else rng.choice([-1, 1], chains))

    return {"x": metropolis(rng, log_density, np.full(chains, 5.0), propose, draws)}


@sampler_of(coin(7, 10))
def stuck_chain(rng, chains, draws, broken):
    """One chain in four has tuned its step down to nothing."""
    steps = np.where(broken & (np.arange(chains) % CHAINS == 0), 0, 0.3)
    return {"theta": metropolis(rng, log_beta(8, 4), np.full(chains, 0.68), walk(rng, steps), draws)}


@sampler_of(coin(700, 1000))
def burn_in_kept(rng, chains, draws, broken):
    start, warm_up = np.full(chains, 0.05), 0 if broken else WARM_UP
    return {"theta": metropolis(rng, log_beta(701, 301), start, walk(rng, 0.035), draws, warm_up=warm_up)}


@sampler_of("data: {y: 1}\nmodel: |\n  mean ~ Normal(0, 2)\n  y ~ Normal(mean, 1)")
def variance_for_sd(rng, chains, draws, broken):
    """The variance is 0.8, so the spread is only 11% short."""
    return {"mean": rng.normal(0.8, 0.8 if broken else np.sqrt(0.8), (chains, draws))}


@sampler_of(TARGETS["two normals"].spec)
def columns_shuffled(rng, chains, draws, broken):
    both = rng.multivariate_normal([2 / 3, 4 / 3], np.array([[5, 1], [1, 2]]) / 9, (chains, draws))
    return {"a": both[..., 0], "b": rng.permuted(both[..., 1], axis=1) if broken else both[..., 1]}
