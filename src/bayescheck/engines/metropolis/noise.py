"""Normal and Student t noise from uniforms. Vectorised, it comes faster than NumPy's own."""

import numpy as np

from bayescheck.expressions import Array


def _angles(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Array:
    # NumPy has SIMD sines in single precision only. That is ample for a direction.
    return rng.random(shape, dtype=np.float32) * np.float32(2 * np.pi)


def normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Box and Muller (1958)."""
    size = int(np.prod(shape))
    pairs = np.empty((2, (size + 1) // 2))
    radii, angles = np.sqrt(-2 * np.log(1 - rng.random(pairs.shape[1]))), _angles(rng, pairs.shape[1])
    np.multiply(radii, np.cos(angles), out=pairs[0])
    np.multiply(radii, np.sin(angles), out=pairs[1])
    return pairs.ravel()[:size].reshape(shape)


def student(rng: np.random.Generator, degrees: int, shape: tuple[int, ...]) -> Array:
    """Vectors along the last axis but one, of density proportional to (1 + |x|^2) ** -((degrees + d) / 2).

    `degrees` is even.
    """
    if shape[-2] == 1:  # Bailey (1994)
        radii = np.sqrt(np.exp(-2 / degrees * np.log(1 - rng.random(shape))) - 1)
        return radii * np.cos(_angles(rng, shape))
    uniforms = 1 - rng.random((degrees // 2, *shape[:-2], 1, shape[-1]))
    return normal(rng, shape) * (-2 * np.log(uniforms.prod(axis=0))) ** -0.5
