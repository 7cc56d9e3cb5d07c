"""Multiply out powers of sums of monomials in x and 1 - x, and integrate each term against Beta priors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from bayescheck.distributions import Frozen
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.graph import Array
from bayescheck.graph.ops.along_a_dim import log_sum_exp

MOST_TERMS = 3_000_000
MOST_WORK = 12_000_000
_WORK_OF_A_STEP = 1_000
_GAIN_IN_A_ROW = 10


@dataclass(frozen=True)
class Terms:
    """A sum of terms: `exp(logs)`, times each cell's x and 1 - x to the `powers`, (cells, 2, terms)."""

    logs: Array
    powers: Array

    def __len__(self) -> int:
        return len(self.logs)

    def log_value(self, x: Array) -> Array:
        """The log of the sum at each column of `x`, (cells, points)."""
        sides = np.log(np.maximum(np.stack([x, 1 - x], axis=1), 1e-300))
        return log_sum_exp(self.logs[:, None] + np.einsum("cst,csp->tp", self.powers, sides), 0)

    def times(self, other: "Terms") -> "Terms":
        powers = other.powers[..., None] + self.powers[:, :, None]
        return Terms(np.add.outer(other.logs, self.logs).ravel(), powers.reshape(len(powers), 2, -1))

    def power(self, count: int) -> "Terms":
        """Raise a sum of one or two terms to a power, by the binomial theorem."""
        first = np.arange(count + 1)
        exponents = np.stack([first, count - first]) if len(self) == 2 else np.array([[count]])
        ways = gammaln(count + 1) - gammaln(exponents + 1).sum(axis=0)
        return Terms(ways + self.logs @ exponents, (self.powers @ exponents).astype(np.int32))


class Product:
    """The product of sums of terms, each to a whole power. Like terms are merged along the way."""

    def __init__(self, factors: Sequence[tuple[Terms, int]], cells: int) -> None:
        self._factors, self._cells = sorted(factors, key=lambda factor: factor[1]), cells
        spans = np.array([np.ptp(terms.powers, axis=2).ravel() * float(n) for terms, n in self._factors])
        spans = spans.reshape(len(factors), 2 * cells)
        # A few of the powers fix all the others. They tell terms apart, and their ranges bound the count.
        self._telling = _independent(self._factors, np.argsort(spans.sum(axis=0), kind="stable"))
        self._lengths = 1 + spans.sum(axis=0)[self._telling]
        self.most, self.work, self._merges = 1.0, 0.0, []
        with np.errstate(over="ignore"):
            bounds = np.prod(1 + np.cumsum(spans, axis=0)[:, self._telling], axis=1).tolist()
        size = 1.0
        for (terms, count), bound in zip(self._factors, bounds, strict=True):
            width, steps = (1.0 + count * (len(terms) - 1), 1) if len(terms) <= 2 else (len(terms), count)
            log_ways = math.lgamma(count + len(terms)) - math.lgamma(count + 1) - math.lgamma(len(terms))
            grown = min(size * math.exp(min(log_ways, 300)), bound, 1e150)
            widest = size * width if steps == 1 else grown * width
            is_in_a_row = len(self._telling) == 1
            self.most = max(self.most, bound if is_in_a_row else widest)
            gain = _GAIN_IN_A_ROW if is_in_a_row and steps == 1 else 1
            self.work += steps * (widest / gain + _WORK_OF_A_STEP)
            self._merges.append(steps > 1 or grown < widest * (1 - 1e-6))
            size = grown
        if np.log2(self._lengths).sum() > 62 or spans.sum(axis=0).max(initial=0) > 1e9:
            self.work = math.inf

    def multiplied(self) -> Terms:
        strides = np.cumprod([1, *self._lengths.astype(np.int64)])[:-1]
        logs, keys = np.zeros(1), np.zeros(1, dtype=np.int64)
        powers = np.zeros((2 * self._cells, 1), dtype=np.int32)
        for (terms, count), merges in zip(self._factors, self._merges, strict=True):
            for step in [terms.power(count)] if len(terms) <= 2 else [terms] * count:
                own = step.powers.reshape(2 * self._cells, -1)
                telling = own[self._telling] - own[self._telling].min(axis=1, keepdims=True)
                shifts = strides @ telling
                if len(self._telling) == 1:
                    new, old, logs = _convolved(shifts, step.logs, keys, logs)
                else:
                    logs, kept = np.add.outer(step.logs, logs).ravel(), np.arange(len(step) * len(keys))
                    if merges:
                        kept, logs = _merged(np.add.outer(shifts, keys).ravel(), logs)
                    new, old = np.divmod(kept, len(keys))
                keys, powers = shifts[new] + keys[old], own.take(new, axis=1) + powers.take(old, axis=1)
        return Terms(logs, powers.reshape(self._cells, 2, -1))


def _independent(factors: Sequence[tuple[Terms, int]], order: Array) -> Array:
    """Rows of the powers that determine the others, taken greedily in the given order."""
    differences = [(terms.powers - terms.powers[..., :1]).reshape(len(order), -1) for terms, _ in factors]
    rest, chosen = np.concatenate([np.zeros((len(order), 0)), *differences], axis=1), []
    for row in order:
        if (norm := rest[row] @ rest[row]) > 1e-9:
            chosen.append(row)
            rest = rest - np.outer(rest @ rest[row] / norm, rest[row])
    return np.array(chosen, dtype=np.intp)


def _numbered(keys: Array) -> tuple[Array, Array]:
    """One position for each distinct key, and the number of each key among the distinct ones."""
    if keys.max() > 8 * len(keys):
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    position = np.full(keys.max() + 1, -1)
    position[keys] = np.arange(len(keys))
    return position[position >= 0], (np.cumsum(position >= 0) - 1)[keys]


def _merged(keys: Array, logs: Array) -> tuple[Array, Array]:
    kept, numbers = _numbered(keys)
    peak = np.full(len(kept), -np.inf)
    np.maximum.at(peak, numbers, logs)
    return kept, peak + np.log(np.bincount(numbers, np.exp(logs - peak[numbers])))


def _convolved(keys: Array, logs: Array, other_keys: Array, other_logs: Array) -> tuple[Array, Array, Array]:
    """Merge the products of terms that one power tells apart, without ever holding them all.

    Gives, for each merged term, a term of each factor that leads to it, and its logarithm.
    """
    if len(keys) > len(other_keys):
        other, own, merged = _convolved(other_keys, other_logs, keys, logs)
        return own, other, merged
    row, place = np.full(other_keys.max() + 1, -np.inf), np.full(other_keys.max() + 1, -1)
    np.logaddexp.at(row, other_keys, other_logs)
    place[other_keys] = np.arange(len(other_keys))
    peak, total, source = np.full((3, keys.max() + len(row)), [[-1e300], [0], [-1]])
    parts, exists = [slice(key, key + len(row)) for key in keys.tolist()], place >= 0
    for term, part in enumerate(parts):
        np.maximum(peak[part], row + logs[term], out=peak[part])
        np.copyto(source[part], term, where=exists)
    for term, part in enumerate(parts):
        # The floor spares exp its slow path for results that underflow.
        total[part] += np.exp(np.maximum(row + logs[term] - peak[part], -100))
    found = np.flatnonzero(source >= 0)
    own = source[found].astype(np.intp)
    return own, place[found - keys[own]], peak[found] + np.log(total[found])


@dataclass(frozen=True)
class BetaMixture:
    """The density proportional to `terms` times independent Betas with the `shapes`, (cells, 2)."""

    terms: Terms
    shapes: Array

    @cached_property
    def _log_weights(self) -> Array:
        logs = self.terms.logs.copy()
        for (a, b), (up, down) in zip(self.shapes, self.terms.powers, strict=True):
            logs += _log_rising(a, up) + _log_rising(b, down) - _log_rising(a + b, up + down)
        return logs

    @cached_property
    def log_total(self) -> float:
        """The log of the mean of the terms under the Betas."""
        return float(log_sum_exp(self._log_weights, 0))

    @cached_property
    def weights(self) -> Array:
        return np.exp(self._log_weights - self.log_total)

    def mean_of(self, powers: Array) -> float:
        """The mean of the monomial with these `powers`, (cells, 2)."""
        logs = np.zeros(len(self.terms))
        for (a, b), (up, down), (i, j) in zip(self.shapes, self.terms.powers, powers.tolist(), strict=True):
            for start, length, sign in ((a + up, i, 1), (b + down, j, 1), (a + b + up + down, i + j, -1)):
                logs += sign * sum(np.log(start + step) for step in range(length))
        return float(self.weights @ np.exp(logs))

    def marginal(self, cell: int) -> tuple[Frozen, Array]:
        """The distinct Betas of one cell, and their weights."""
        matter = np.flatnonzero(self.weights > 1e-22)
        up, down = self.terms.powers[cell][:, matter].astype(np.int64)
        kept, numbers = _numbered((up - up.min()) * (np.ptp(down) + 1) + down - down.min())
        a, b = self.shapes[cell]
        return Frozen(Beta, a + up[kept], b + down[kept]), np.bincount(numbers, self.weights[matter])

    def draw_shapes(self, rng: np.random.Generator, count: int) -> Array:
        """The Betas of `count` components, picked by their weights: (cells, 2, count)."""
        picks = rng.choice(len(self.weights), count, p=self.weights / self.weights.sum())
        return self.shapes[..., None] + self.terms.powers[..., picks]


def _log_rising(start: float, lengths: Array) -> Array:
    """log(start * (start + 1) * ...) with `lengths` factors: unlike log Gammas, right at 1e12 too."""
    logs = np.log(start + np.arange(lengths.max())).astype(np.longdouble)
    return np.append(0, np.cumsum(logs)).astype(float)[lengths]
