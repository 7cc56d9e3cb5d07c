"""A covariance for Hamiltonian dynamics, from states and their gradients.

It is the one that makes the posterior most like a standard Normal in Fisher divergence (Seyboldt, Carlson
and Carpenter 2026). For a Normal posterior it is exact from few states, wherever they lie.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayescheck.graph import Array

_MOST_SAMPLES_IN_SUBSPACE = 96
_LEAST_STRETCH = 1.3
"""A direction whose variance is within this factor of the diagonal's is not worth its cost."""


@dataclass(frozen=True)
class Metric:
    """The covariance `S (I + U (variances - 1) U') S`, for the diagonal S of `scales` and `directions` U."""

    scales: Array
    directions: Array
    variances: Array

    @classmethod
    def fitted(cls, x: Array, gradients: Array) -> "Metric":
        """`x` and `gradients` are (coordinates, samples)."""
        x, gradients = (array - array.mean(axis=1, keepdims=True) for array in (x, gradients))
        spread = x.std(axis=1, keepdims=True)
        scales = np.sqrt(spread / gradients.std(axis=1, keepdims=True))
        # Where the density is flat or straight, only the states tell of the scale.
        scales = np.where(
            (scales > 0) & (scales < 3 * spread), scales, np.where(spread > 0, 3 * spread, 1e-3)
        )
        x, gradients = x / scales, gradients * scales
        basis, few = np.eye(0), slice(None, None, -(-x.shape[1] // _MOST_SAMPLES_IN_SUBSPACE))
        if is_wide := len(x) > 2 * _MOST_SAMPLES_IN_SUBSPACE:
            basis = np.linalg.qr(np.hstack([x[:, few], gradients[:, few]])).Q
            x, gradients = basis.T @ x, basis.T @ gradients
        # With few samples for each dimension, noise would pass for structure, so the ridge drowns it.
        ridge = 1e-7 + 0.05 * (len(x) > x.shape[1] / 2)
        of_states, of_gradients = (a @ a.T / a.shape[1] + ridge * np.eye(len(a)) for a in (x, gradients))
        root, inverse_root = _powers(of_gradients, 0.5, -0.5)
        variances, directions = np.linalg.eigh(
            inverse_root @ _powers(root @ of_states @ root, 0.5)[0] @ inverse_root
        )
        is_kept = np.abs(np.log(variances)) > np.log(_LEAST_STRETCH)
        return cls(scales, (basis @ directions if is_wide else directions)[:, is_kept], variances[is_kept])

    @property
    def marginal_variances(self) -> Array:
        return self.scales[:, 0] ** 2 * (1 + np.square(self.directions) @ (self.variances - 1))

    def power(self, exponent: float, precision: type) -> Callable[[Array], Array]:
        """Multiplication by a power of the covariance, on the scale of `scales`."""
        across: Array = self.directions.T.astype(precision)
        back: Array = (self.directions * (self.variances**exponent - 1)).astype(precision)
        if 2 * len(across) > len(back):
            return partial(np.matmul, np.eye(len(back), dtype=precision) + back @ across)
        return lambda vectors: vectors + back @ (across @ vectors)


def _powers(matrix: Array, *exponents: float) -> list[Array]:
    sizes, axes = np.linalg.eigh(matrix)
    return [(axes * np.maximum(sizes, 1e-16 * sizes[-1]) ** exponent) @ axes.T for exponent in exponents]
