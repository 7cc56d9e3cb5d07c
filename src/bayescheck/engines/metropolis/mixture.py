"""A mixture fitted to the walkers' past, in each unit apart.

A component is a Student t over the real coordinates, times a table of chances for each finite site.
Components stand for separate modes, or bend the proposal along a curved ridge. Their heavy tails keep
p / q from growing large, which is what traps an independence sampler (Mengersen and Tweedie 1996).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from bayescheck.distributions.vectors import draw_positions
from bayescheck.graph import Array

_EM_ROUNDS = 10
_FIT_SIZES = (2_048, 8_192)
_WORTHWHILE_GAIN = 0.02
_UNIFORM_SHARE = 0.01


@dataclass(frozen=True)
class StudentMixture:
    """Student t's times tables of chances. Every array starts with the axes (units, components)."""

    weights: Array
    centres: Array
    """The location of each component, (..., reals, 1)."""
    roots: Array
    """Cholesky factors of the covariances, (..., reals, reals)."""
    chances: Array
    """The probability of each level of each finite site, (..., sites, levels)."""

    @property
    def reals(self) -> int:
        return self.centres.shape[2]

    @property
    def degrees(self) -> int:
        return min(6 + 2 * (self.reals // 8), 60)

    @cached_property
    def _scales(self) -> Array:
        # Between matching the variance and matching the peak of a Normal.
        return self.roots * np.sqrt(self.degrees - 1)

    @cached_property
    def _inverse_scales(self) -> Array:
        return inverted(self._scales)

    @cached_property
    def _log_constants(self) -> Array:
        log_volume = np.log(np.diagonal(self._scales, axis1=-2, axis2=-1)).sum(axis=-1)
        log_t = (
            gammaln((self.degrees + self.reals) / 2)
            - gammaln(self.degrees / 2)
            - self.reals / 2 * np.log(np.pi)
        )
        return (np.log(self.weights) + log_t - log_volume)[..., None]

    @cached_property
    def _log_chances(self) -> Array:
        return np.log(self.chances)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        (units, components), size, parts = self.weights.shape, self.reals + self.chances.shape[2], []
        if self.reals:
            noise = _student_noise(rng, self.degrees, (units, 1, self.reals, count))
            parts.append(self.centres + transformed(self._scales, noise))
        if size > self.reals:
            shape = (units, components, size - self.reals, count)
            parts.append(draw_positions(rng, shape, self.chances[..., None, :]).astype(float))
        candidates = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
        if components == 1:
            return candidates[:, 0]
        chosen = (
            draw_positions(rng, (units, count), self.weights[:, None])
            + components * np.arange(units)[:, None]
        )
        return candidates.take(
            chosen[:, None] * (size * count) + np.arange(size * count).reshape(size, count)
        )

    def log_q(self, x: Array) -> Array:
        parts = self._log_parts(x)
        if parts.shape[1] == 1:
            return parts[:, 0]
        top = parts.max(axis=1)
        return top + np.log(np.exp(parts - top[:, None]).sum(axis=1))

    def _log_parts(self, x: Array) -> Array:
        parts = self._log_constants
        if self.reals:
            squares = np.square(transformed(self._inverse_scales, x[:, None, : self.reals] - self.centres))
            distance = squares[:, :, 0] if self.reals == 1 else squares.sum(axis=2)
            parts = parts - (self.degrees + self.reals) / 2 * np.log(1 + distance)
        if x.shape[1] > self.reals:
            *tables, levels = self.chances.shape
            starts = levels * np.arange(np.prod(tables)).reshape(*tables, 1)
            parts = parts + self._log_chances.take(starts + x[:, None, self.reals :].astype(np.intp)).sum(
                axis=2
            )
        return parts

    def typical_root(self) -> Array:
        """The covariance within a component, as a root for a random walk."""
        covariances = self.roots @ self.roots.swapaxes(-1, -2)
        return np.linalg.cholesky(np.einsum("lk,lkij->lij", self.weights, covariances))


def fit_mixture(
    x: Array, levels: Array, rng: np.random.Generator, most_components: int = 1
) -> StudentMixture:
    """Fit to states (units, coordinates, samples), doubling the components while held-out states gain."""
    best = _maximise(x, np.ones((len(x), 1, x.shape[-1])), levels)
    if most_components == 1:
        return best
    # Earlier and later walkers are independent, as one walker's own states are not.
    size = np.clip(60 * x.shape[1] ** 2, *_FIT_SIZES)
    halves = np.array_split(x, 2, axis=-1)
    train, held_out = (half.take(rng.permutation(half.shape[-1])[:size], axis=-1) for half in halves)
    single, components = best, 2
    score = _maximise(train, np.ones_like(train[:, :1]), levels).log_q(held_out).mean()
    while components <= most_components:
        candidate = _maximise(train, _clusters(train, single, components, rng), levels)
        for _ in range(_EM_ROUNDS):
            candidate = _maximise(train, _memberships(candidate, train), levels)
        candidate_score = candidate.log_q(held_out).mean()
        if not candidate_score > score + _WORTHWHILE_GAIN:
            break
        best, score, components = candidate, candidate_score, 2 * components
    return best if best is single else _maximise(x, _memberships(best, x), levels)


def mixture_of_samples(samples: list[Array], levels: Array) -> StudentMixture:
    """One component for each of some equally large samples, (units, coordinates, states)."""
    x = np.concatenate(samples, axis=-1)
    memberships = np.repeat(np.eye(len(samples)), samples[0].shape[-1], axis=1)
    return _maximise(x, np.broadcast_to(memberships, (len(x), *memberships.shape)), levels)


def _memberships(mixture: StudentMixture, x: Array) -> Array:
    parts = mixture._log_parts(x)
    shares = np.exp(parts - parts.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def _clusters(x: Array, single: StudentMixture, components: int, rng: np.random.Generator) -> Array:
    """Memberships from k-means++ seeds, which favour states far from the rest."""
    spread = np.sqrt(np.square(single.roots[:, 0]).sum(axis=-1, keepdims=True))
    reals, sites = x[:, : single.reals] / spread, x[:, single.reals :]
    distances, nearest = [], np.ones((len(x), x.shape[-1]))
    for _ in range(components):
        seed = draw_positions(rng, (len(x),), nearest + 1e-12)[:, None, None]
        apart = np.square(reals - np.take_along_axis(reals, seed, 2)).sum(axis=1)
        distances.append(apart + 4 * (sites != np.take_along_axis(sites, seed, 2)).sum(axis=1))
        nearest = np.min(distances, axis=0)
    return (np.argmin(distances, axis=0)[:, None] == np.arange(components)[:, None]).astype(float)


def _maximise(x: Array, memberships: Array, levels: Array) -> StudentMixture:
    """The mixture that best fits states with these memberships, (units, components, samples)."""
    _, size, count = x.shape
    reals, components = size - len(levels), memberships.shape[1]
    # A component that has lost its states falls back on the spread of them all.
    sizes = memberships.sum(axis=-1)
    memberships = memberships + (sizes < 2)[..., None] * (2 / count)
    shares = memberships / memberships.sum(axis=-1, keepdims=True)
    centres = (shares @ x[:, :reals].swapaxes(1, 2))[..., None]
    deviations = x[:, None, :reals] - centres
    covariances = (deviations * shares[:, :, None]) @ deviations.swapaxes(2, 3)
    variances = np.diagonal(covariances, axis1=2, axis2=3)
    # Copies of one state have no spread, and a few states do not span every direction.
    floor = np.where(
        variances > (1e-14 * centres[..., 0]) ** 2,
        1e-11 * variances,
        1e-4 * (1 + np.abs(centres[..., 0])) ** 2,
    )
    ridge = floor + variances * (sizes < 3 * reals)[..., None] * 0.1
    roots = np.linalg.cholesky(covariances + ridge[..., None] * np.eye(reals))
    weights = sizes / count + 0.02 / components
    return StudentMixture(
        weights / weights.sum(axis=1, keepdims=True), centres, roots, _chances(x[:, reals:], shares, levels)
    )


def _chances(ranks: Array, shares: Array, levels: Array) -> Array:
    units, sites, _ = ranks.shape
    most = int(levels.max(initial=1))
    starts = most * np.arange(units * sites).reshape(units, sites, 1)
    cells = (starts + ranks.astype(np.intp)).ravel()
    counted = [
        np.bincount(cells, np.broadcast_to(share[:, None], ranks.shape).ravel(), units * sites * most)
        for share in shares.swapaxes(0, 1)
    ]
    frequencies = np.stack([counts.reshape(units, sites, most) for counts in counted], axis=1)
    uniform = (np.arange(most) < levels[:, None]) / levels[:, None]
    return (1 - _UNIFORM_SHARE) * frequencies + _UNIFORM_SHARE * uniform


def _student_noise(rng: np.random.Generator, degrees: int, shape: tuple[int, ...]) -> Array:
    """Vectors along the last axis but one, of density proportional to (1 + |x|^2) ** -((degrees + d) / 2).

    `degrees` is even.
    """

    def angles(shape: tuple[int, ...]) -> Array:
        # NumPy has SIMD cosines in single precision only. That is ample for a direction.
        return rng.random(shape, dtype=np.float32) * np.float32(2 * np.pi)

    if shape[-2] == 1:  # Bailey (1994)
        return np.sqrt(np.exp(-2 / degrees * np.log(1 - rng.random(shape))) - 1) * np.cos(angles(shape))
    pairs = (*shape[:-2], (shape[-2] + 1) // 2, shape[-1])  # Box and Muller (1958): twice NumPy's speed.
    radii, turns = np.sqrt(-2 * np.log(1 - rng.random(pairs))), angles(pairs)
    normals = np.concatenate([radii * np.cos(turns), radii * np.sin(turns)], axis=-2)[..., : shape[-2], :]
    uniforms = 1 - rng.random((degrees // 2, *shape[:-2], 1, shape[-1]))
    return normals * (-2 * np.log(uniforms.prod(axis=0))) ** -0.5


def transformed(matrices: Array, vectors: Array) -> Array:
    """`matrices @ vectors`; matmul is slow on a stack of 1 x 1 matrices."""
    return matrices * vectors if matrices.shape[-1] == 1 else matrices @ vectors


def inverted(roots: Array) -> Array:
    """Rows are brought to one size first, since coordinates may differ in scale by any factor."""
    sizes = np.abs(roots).max(axis=-1, keepdims=True)
    return np.linalg.inv(roots / sizes) / sizes.swapaxes(-1, -2)
