"""Draws that keep their digits at shapes such as 0.001, where floats round to an edge of the support."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from scipy.special import expit

from bayescheck.distributions import Distribution, Truncated
from bayescheck.distributions.continuous.bounded import LogitNormal
from bayescheck.distributions.vectors import Dirichlet, draw_dirichlet
from bayescheck.graph import Array, Operand
from bayescheck.numeric.careful.extended import Extended, Numbers, chosen, finite_floats, reduced

type Shape = tuple[int, ...]

_SPARSE_SHAPE = 0.4
"""From this shape on, under one draw in a million lies within 1e-16 of an edge."""
_LARGEST_LOG = 200
# Each edge, and two points so near it that the probability of being nearer is a power of the distance.
_EDGES = ((0.0, 1e-100, 1e-200), (1.0, 1 - 2.0**-36, 1 - 2.0**-46), (np.inf, 1e100, 1e200))


def _exp(logs: Numbers) -> Any:
    is_ordinary = not isinstance(logs, Extended) and np.all(np.abs(logs) < _LARGEST_LOG)
    return np.exp(cast(Array, logs if is_ordinary else Extended.of(logs)))


def is_sparse(*shapes: Numbers) -> bool:
    return any(np.any(finite_floats(shape) < _SPARSE_SHAPE) for shape in shapes)


class CarefulGenerator:
    """Stands in for NumPy's generator in a family's `draw`, and returns `Extended` numbers where needed.

    At ordinary parameters its draws are NumPy's own.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    @np.errstate(all="ignore")
    def draw(self, distribution: Distribution, shape: Shape, *operands: Numbers) -> Any:
        support = distribution.support
        if distribution.family is Dirichlet:
            return self.dirichlet(operands[0], shape)
        if support.discrete or support.event_dims:
            return distribution.draw(self._rng, shape, *map(finite_floats, operands))
        if isinstance(distribution, Truncated):
            return self._truncated(distribution, shape, *map(finite_floats, operands))
        if distribution.family is LogitNormal:
            operands = tuple(map(Extended.of, operands))
        return distribution.draw(self, shape, *cast(Any, operands))

    def dirichlet(self, a: Numbers, shape: Shape) -> Any:
        if not is_sparse(a):
            return draw_dirichlet(self._rng, shape, finite_floats(a))
        gammas = self.standard_gamma(a, (*shape, a.shape[-1]))
        return gammas / reduced(np.add, gammas, axis=-1)

    def _truncated(self, distribution: Truncated, shape: Shape, *operands: Array) -> Any:
        """Inversion rounds draws to an edge. Those are drawn again, from the power law that holds there."""
        lower, upper, *parameters = operands
        draws = plain = distribution.draw(self._rng, shape, *operands)
        for edge, near, nearer in _EDGES:
            is_lost = ((upper == edge) & (plain > near)) if edge else ((lower == edge) & (plain < near))
            if is_lost.any():
                ends = [(x, upper) if edge else (lower, x) for x in (near, nearer)]
                distances = [1 / x if edge == np.inf else abs(edge - x) for x in (near, nearer)]
                masses = [distribution.base.family.log_mass(*pair, *parameters) for pair in ends]
                power = (masses[0] - masses[1]) / np.log(distances[0] / distances[1])
                logs = np.log(distances[0]) - self._rng.standard_exponential(shape) / power
                distance = np.exp(cast(Array, Extended.of(logs)))
                again = 1 / distance if edge == np.inf else np.abs(edge - distance)
                draws = chosen(is_lost & (power > 0), again, draws)
        return draws

    def __getattr__(self, name: str) -> Callable[..., Array]:
        return lambda *arguments: getattr(self._rng, name)(*map(finite_floats, arguments))

    def standard_gamma(self, alpha: Numbers, shape: Shape) -> Any:
        alpha = finite_floats(alpha)
        if not is_sparse(alpha):
            return self._rng.standard_gamma(alpha, shape)
        return _exp(Extended.of(self._log_gamma(alpha, shape)))

    def _log_gamma(self, alpha: Array, shape: Shape) -> Array:
        # Gamma(a) is Gamma(a + 1) * U ** (1 / a).
        return (
            np.log(self._rng.standard_gamma(alpha + 1, shape)) - self._rng.standard_exponential(shape) / alpha
        )

    def beta(self, alpha: Numbers, beta: Numbers, shape: Shape) -> Any:
        alpha, beta = finite_floats(alpha), finite_floats(beta)
        if not is_sparse(alpha, beta):
            return self._rng.beta(alpha, beta, shape)
        return expit(cast(Array, Extended.of(self._log_gamma(alpha, shape) - self._log_gamma(beta, shape))))

    def lognormal(self, mu: Operand, sigma: Operand, shape: Shape) -> Any:
        return _exp(mu + sigma * self._rng.standard_normal(shape))

    def weibull(self, alpha: Operand, shape: Shape) -> Any:
        return _exp(np.log(self._rng.standard_exponential(shape)) / alpha)

    def pareto(self, alpha: Operand, shape: Shape) -> Any:
        return _exp(self._rng.standard_exponential(shape) / alpha) - 1

    def uniform(self, lower: Operand, upper: Operand, shape: Shape) -> Any:
        return lower + (upper - lower) * self._rng.random(shape)
