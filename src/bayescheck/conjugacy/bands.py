"""Least squares for unknowns that form a series: in some order, each row reads only a few neighbours.

These are the counterparts of the classes in `regression`, with a window at each position in place of a
group. Windows overlap, so they are reduced in turn, as by a square-root information filter and smoother.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.conjugacy.columns import picked, side_by_side
from bayescheck.conjugacy.links import NoLink
from bayescheck.graph import Array, sum_by
from bayescheck.graph.dependence import NONE

_MOST_STEPS = 10_000_000_000


@dataclass(frozen=True)
class Band:
    """Each cell's position. The first `length` are read `local` at a time, and the others are shared."""

    position: Array
    length: int
    local: int

    @classmethod
    def sharing(cls, is_shared: Array, scopes: Sequence[Array]) -> "Band":
        from scipy.sparse import csr_array, vstack
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        def incidence(scope: Array) -> csr_array:
            rows, slots = np.nonzero(scope != NONE)
            return csr_array((np.ones(len(rows)), (rows, scope[rows, slots])), (len(scope), len(is_shared)))

        local = np.flatnonzero(~is_shared)
        reads = vstack(list(map(incidence, scopes)), "csc")[:, local]
        neighbours = (reads.T @ reads).tocsr()
        order = reverse_cuthill_mckee(neighbours, symmetric_mode=True)
        position = np.argsort(np.append(local[order], np.flatnonzero(is_shared)))
        first, second = (position[local[cells]] for cells in neighbours.nonzero())
        return cls(position, len(local), 1 + int(np.max(first - second)))

    @property
    def width(self) -> int:
        return self.local + len(self.position) - self.length

    @cached_property
    def column(self) -> Array:
        beyond = self.position - self.length
        return np.where(beyond < 0, self.position % self.local, self.local + beyond)

    def group_of_rows(self, scopes: Array) -> Array | None:
        """The first position that each row reads, or `NONE`; None if no window holds some row."""
        positions = self.position[scopes]
        is_local = (scopes != NONE) & (positions < self.length)
        first = positions.min(axis=1, where=is_local, initial=self.length)
        if np.any(is_local & (positions >= first[:, None] + self.local)):
            return None
        return np.where(first < self.length, first, NONE)

    def arranged(self, groups: Array) -> "Windows":
        return Windows(self, groups)


class Windows:
    """Rows by the position of their window, as one stack. Those that have no window come last."""

    def __init__(self, band: Band, groups: Array) -> None:
        self.band, self.shape = band, (1, len(groups))
        self._starts = np.where(groups == NONE, band.length, groups)
        self.order = np.argsort(self._starts, kind="stable")
        self.firsts = np.searchsorted(self._starts[self.order], np.arange(band.length + 2))

    def filled(self, parts: Sequence[Array]) -> Array:
        batch = max(part.shape[-1] for part in parts)
        whole = np.concatenate([np.broadcast_to(part, (*part.shape[:-1], batch)) for part in parts], -2)
        return whole[..., None, :, :]

    def squares_by_cell(self, table: Array, weights: Array) -> Array:
        band, starts, squares = self.band, self._starts, table[:, 0] ** 2 * weights
        positions = starts + (np.arange(band.local)[:, None] - starts) % band.local
        local = squares[: band.local].reshape(positions.size, -1)
        sums = sum_by(positions.reshape(-1, 1), local, band.length + band.local)[: band.length]
        return np.vstack([sums, squares[band.local :].sum(axis=1)])[band.position]

    def fit(self, table: Array, weights: Array) -> tuple["BandChain", Array]:
        from bayescheck.conjugacy.rotations import factorise

        local, shared = self.band.local, self.band.width - self.band.local
        *chain, squares = factorise(
            _for_numba(table[:, 0]), _for_numba(weights[0]), self.order, self.firsts, local, shared
        )
        return BandChain(self.band, *chain), squares


@dataclass(frozen=True)
class BandChain:
    """Each position is Normal with its precision and the mean `slopes @ (-the rest of its window, 1)`."""

    band: Band
    precisions: Array
    slopes: Array

    def joined(self, others: Sequence["BandChain"]) -> "BandChain":
        return BandChain(self.band, *side_by_side((x.precisions, x.slopes) for x in (self, *others)))

    @property
    def precision_by_cell(self) -> Array:
        return self.precisions[self.band.position]

    @property
    def _noise(self) -> Array:
        return 1 / np.where(self.precisions > 0, self.precisions, np.inf)

    def solve(self, noise: Array | None = None, picks: Array | None = None) -> Array:
        from bayescheck.conjugacy.rotations import substitute_back

        cells, batch = np.argsort(self.band.position), self.precisions.shape[1]
        picks = picks if picks is None or len(picks) == 1 else picks[cells]
        values = np.zeros_like(self.precisions)
        if noise is not None:
            values = _for_numba(noise[cells] * np.sqrt(picked(self._noise, picks)))
        if picks is None or batch == 1:
            picks = np.arange(values.shape[1])[None] % batch
        substitute_back(values, self.slopes, _for_numba(picks, np.intp), self.band.local)
        return values[self.band.position]

    def variances(self, design: Array, groups: Array) -> Array:
        from bayescheck.conjugacy.rotations import variances

        if len(self.precisions) * len(design) ** 3 * design.shape[-1] > _MOST_STEPS:
            raise NoLink
        rows = Windows(self.band, groups)
        return variances(design, rows.order, rows.firsts, self._noise, self.slopes, self.band.local)


def _for_numba(array: Array, kind: type = float) -> Array:
    # It compiles again for another layout or type, and for an array that is read-only.
    return np.require(array, kind, ["C", "W"])
