"""Keep the draws of some chains as they grow and are thinned, without a second copy."""

import math
from collections.abc import Mapping

import numpy as np

from bayescheck.graph import Array, slices

_SPARE = 4
"""Memory is reserved for this many times the draws. It costs nothing until it is written to."""


class Trace:
    """Arrays shaped (*dims, chains, length), with up to `longest` draws of each chain."""

    def __init__(self, chains: int, longest: int) -> None:
        self.chains, self.longest, self.length = chains, longest, 0
        self.arrays: dict[str, Array] = {}
        self._memory: dict[str, Array] = {}

    def put(self, chain: int, start: int, draws: Mapping[str, Array]) -> None:
        """Write draws of one chain, each (*dims, draws)."""
        for name, new in draws.items():
            if name not in self.arrays:
                self._lay_out(name, (*new.shape[:-1], self.chains), new.dtype)
            self.arrays[name][..., chain, start : start + new.shape[-1]] = new

    def keep(self, picks: Array, room: int = 0) -> None:
        """Keep only these draws of each chain, and leave room for more after them."""
        before, self.length = self.length, len(picks) + room
        for name, array in self.arrays.items():
            rows = math.prod(array.shape[:-1])
            self._lay_out(name, array.shape[:-1], array.dtype)
            old, new = array.reshape(rows, before), self.arrays[name].reshape(rows, self.length)
            # They may share memory. In this order, no row is overwritten before it has moved.
            for part in slices(rows, before)[:: -1 if self.length > before else 1]:
                new[part, : len(picks)] = old[part, picks]

    def end_to_end(self) -> dict[str, Array]:
        return {name: x.reshape(*x.shape[:-2], self.chains * self.length) for name, x in self.arrays.items()}

    def _lay_out(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
        rows = math.prod(shape)
        if name not in self._memory or len(self._memory[name]) < rows * self.length:
            self._memory[name] = np.empty(rows * min(_SPARE * self.length, self.longest), dtype)
        self.arrays[name] = self._memory[name][: rows * self.length].reshape(*shape, self.length)
