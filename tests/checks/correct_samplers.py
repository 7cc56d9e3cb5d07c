"""Samplers that are right by construction, with a known autocorrelation. The study uses them too."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

CHAINS = 4


@dataclass(frozen=True)
class Target:
    """A spec, and a way to make draws from its posterior: `sample(rng, draws_a_chain, autocorrelation)`."""

    spec: str
    sample: Callable


def length_for(effective, autocorrelation):
    """The draws a chain that give this many effective draws of the mean."""
    return round(effective * (1 + autocorrelation) / (1 - autocorrelation) / CHAINS)


def smooth(rng, draws, autocorrelation, *shape):
    """Stationary standard normal AR(1) chains, (chain, draw, *shape)."""
    shocks = rng.standard_normal((*shape, CHAINS, draws))
    shocks[..., 1:] *= np.sqrt(1 - autocorrelation**2)
    return np.moveaxis(lfilter([1], [1, -autocorrelation], shocks), (-2, -1), (0, 1))


def sticky(independent):
    """A sampler that keeps its state with some chance and otherwise draws afresh, as Metropolis does."""

    def sample(rng, draws, autocorrelation):
        moves = rng.random((CHAINS, draws)) >= autocorrelation
        moves[:, 0] = True
        latest = np.cumsum(moves).reshape(moves.shape) - 1
        return {name: values[latest] for name, values in independent(rng, moves.sum()).items()}

    return sample


def _chain_of_normals(rng, draws, autocorrelation):
    covariance = np.linalg.inv([[2, -1], [-1, 5]])
    mean = covariance @ [0, 4 * 1.5]
    both = mean + smooth(rng, draws, autocorrelation, 2) @ np.linalg.cholesky(covariance).T
    return {"a": both[..., 0], "b": both[..., 1]}


def _alarm(rng, count):
    states = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    weights = np.array([0.998 * 0.7 * 0.1, 0.998 * 0.3 * 0.5, 0.002 * 0.7 * 0.6, 0.002 * 0.3 * 1.0])
    burglar, wind = states[rng.choice(4, count, p=weights / weights.sum())].T
    return {"burglar": burglar, "wind": wind}


def _tanks(rng, count):
    totals = np.arange(60, 1001)
    return {"total": rng.choice(totals, count, p=totals**-2.0 / np.sum(totals**-2.0))}


def normal_means(size):
    observed = np.round(np.linspace(-3, 3, size), 3)
    return Target(
        f"data:\n  y[unit]: {observed.tolist()}\n"
        "model: |\n  mean[unit] ~ Normal(0, 1)\n  y[unit] ~ Normal(mean, 1)",
        lambda rng, draws, rho: {"mean": observed / 2 + np.sqrt(0.5) * smooth(rng, draws, rho, size)},
    )


TARGETS = {
    "coin": Target(
        "data: {heads: 7}\nmodel: |\n  theta ~ Beta(1, 1)\n  heads ~ Binomial(10, theta)",
        sticky(lambda rng, count: {"theta": rng.beta(8, 4, count)}),
    ),
    "normal mean": normal_means(1),
    "two normals": Target(
        "data: {y: 1.5}\nmodel: |\n  a ~ Normal(0, 1)\n  b ~ Normal(a, 1)\n  y ~ Normal(b, 0.5)",
        _chain_of_normals,
    ),
    "three shares": Target(
        "dims: {kind: [lion, tiger, bear]}\ndata:\n  seen[kind]: [3, 2, 1]\n"
        "model: |\n  share[kind] ~ Dirichlet([1, 1, 1])\n  seen[kind] ~ Multinomial(6, share)",
        sticky(lambda rng, count: {"share": rng.dirichlet([4, 3, 2], count)}),
    ),
    "two urns": Target(
        "dims: {urn: [A, B]}\ndata: {red: 4}\nmodel: |\n  red_share[urn] = [1/3, 2/3]\n"
        "  picked ~ Categorical(over=urn)\n  red ~ Binomial(10, red_share[picked])",
        sticky(lambda rng, count: {"picked": (rng.random(count) < 0.2).astype(int)}),
    ),
    "rare cause": Target(
        "data: {alarm: 1}\nmodel: |\n  burglar ~ Bernoulli(0.002)\n  wind ~ Bernoulli(0.3)\n"
        "  alarm ~ Bernoulli(0.1 + 0.5 * burglar + 0.4 * wind)",
        sticky(_alarm),
    ),
    "serial numbers": Target(
        "data:\n  serial[tank]: [60, 14]\n"
        "model: |\n  total ~ DiscreteUniform(1, 1000)\n  serial[tank] ~ DiscreteUniform(1, total)",
        sticky(_tanks),
    ),
    "10 means": normal_means(10),
    "500 means": normal_means(500),
}
