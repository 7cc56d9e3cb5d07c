"""Hamiltonian Monte Carlo (Duane et al. 1987; Neal 2011).

The leapfrog is reversible and keeps volume under any force that depends on the place alone. So a rough or
even a wrong gradient can lower the rate of acceptance, but cannot change what is sampled.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.metric import Metric
from bayescheck.engines.metropolis.step import FullConditional, Move, Proposal, State
from bayescheck.graph import Array

_WORST_ROUNDING = 0.02
"""The error of a gradient in single precision, in posterior sds, up to which that is used."""


@dataclass(frozen=True)
class Hamiltonian(Move):
    """Draw a momentum, and follow the gradient for about a quarter of an orbit."""

    metric: Metric
    duration: float
    step: float
    precision: type = np.float32
    most_steps: int = 256
    short_share: float = 0.03

    @classmethod
    def fitted(cls, past: History) -> Self | None:
        if len(past.x) > 1 or not past.reals or (gradient := past.target().gradient) is None:
            return None
        x, precise = past.x[0, : past.reals], gradient(past.x, float)[0]
        if (is_sound := np.all(np.abs(precise) < 1e100, axis=0)).sum() < 8:
            return None
        x, rounding = x[:, is_sound], (gradient(past.x, np.float32)[0] - precise)[:, is_sound]
        metric = Metric.fitted(x, precise[:, is_sound])
        errors = np.linalg.norm(metric.power(0.5, float)(metric.scales * rounding), axis=0)
        fits_single = (
            np.mean(errors < _WORST_ROUNDING) > 0.95
            and 1e-15 < metric.scales.min() < metric.scales.max() * 2 < 1e15
        )
        widest = np.sqrt(np.max(x.var(axis=1) / metric.marginal_variances, initial=1))
        return cls(
            metric, np.pi / 2 * min(widest, 8), past.reals**-0.25, np.float32 if fits_single else float
        )

    def careful(self) -> Self:
        """Where curvature varies: longer paths, of steps that do not stick where it is high."""
        return replace(self, duration=1.5 * self.duration, step=0.7 * self.step, short_share=0.25)

    @property
    def gradients(self) -> int:
        return min(math.ceil(self.duration / self.step - 0.2), self.most_steps) or 1

    @cached_property
    def _velocity(self) -> Callable[[Array], Array]:
        return self.metric.power(1, self.precision)

    @cached_property
    def _momentum(self) -> Callable[[Array], Array]:
        return self.metric.power(-0.5, self.precision)

    def propose(self, current: State, target: FullConditional, rng: np.random.Generator) -> Proposal:
        assert target.gradient is not None
        y, (reals, count) = current.x.copy(), (len(self.metric.scales), current.x.shape[-1])
        # Steps vary, so that no orbit closes, and some are short, so that narrow places can be left.
        short, usual = 0.6 * 0.1 ** rng.random(count), rng.uniform(0.75, 1.25, count)
        sizes = np.where(rng.random(count) < self.short_share, short, usual)
        step = (self.metric.scales * sizes * min(self.step, self.duration / self.gradients)).astype(
            self.precision
        )
        noise = rng.standard_normal((reals, count), np.float32)
        first = gradient = target.gradient(y, self.precision) if current.cache is None else current.cache
        momentum = self._momentum(noise) - step / 2 * first[0]
        for _ in range(self.gradients):
            momentum += step * gradient[0]
            y[0, :reals] += step * self._velocity(momentum)
            gradient = target.gradient(y, self.precision)
        momentum += step / 2 * gradient[0]
        energies = np.square(noise) - momentum * self._velocity(momentum)
        return Proposal(y, energies.sum(axis=0, dtype=float) / 2, (first, gradient))
