"""Give nutpie a density as machine code, so that a chain never enters Python or waits for the GIL.

nutpie's own wrapper is compiled with its model, anew in every process. This one calls the density by its
address, so it is small, depends only on the types of the data, and is cached on disk.
"""

from collections.abc import Callable
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from pytensor import config

from bayescheck.engines.pymc.native_internals import (
    as_numba_tuple,
    call_at,
    compile_numba_function_src,
    entry_point,
    nutpie_model,
)
from bayescheck.graph import Array

_SETTLING = 30
_ADDRESS, _ALLOWANCE, _SPENT, _DRAWN, _FAILED, _NEXT_ROW = range(6)
_DONE, _IMPOSSIBLE = 0, 1
"""What nutpie expects back. Its code for an error is of no use, since it panics at that."""
_VECTOR = types.CPointer(types.float64)
_TALLY, _PATH = types.int64[::1], types.float64[:, ::1]


class NativeChain:
    """The model that nutpie samples for one chain, which counts what the chain spends and keeps its draws.

    `function` is compiled, and lacks only the position. The `stretched` coordinates are sampled as their
    inverse sinh. After `allowance` evaluations, every position is impossible.
    """

    def __init__(
        self, function: partial[Any], start: Array, stretched: Array, allowance: int, tune: int, draws: int
    ) -> None:
        self.path = np.empty((draws, len(start)))
        """The positions after tuning. nutpie's own trace would be a second copy."""
        position, start = np.array(start), np.array(start)
        start[stretched] = np.arcsinh(start[stretched])
        arguments = (*function.args, position)
        address, signature = entry_point(function.func, arguments)
        self._tally = np.array([address, allowance, 0, 0, 0, -tune], np.int64)
        arrays = (self._tally, self.path, np.array(stretched, np.int64), *arguments)
        self.model = nutpie_model(_density(signature), _keep(), start, as_numba_tuple(arrays), arrays)

    @property
    def spent(self) -> int:
        return int(min(self._tally[_SPENT], self._tally[_ALLOWANCE]))

    @property
    def drawn(self) -> int:
        """The draws made within the allowance, tuning included."""
        return int(self._tally[_DRAWN])

    @property
    def has_failed(self) -> bool:
        """Whether the density raised an exception, which makes the draws worthless."""
        return bool(self._tally[_FAILED])


@numba.njit
def _is_spent(tally: Array) -> bool:
    # Never during the first draws, where nutpie panics at a point that it cannot evaluate.
    return tally[_SPENT] > tally[_ALLOWANCE] and tally[_DRAWN] > _SETTLING


@cache
def _density(signature: Any) -> Any:
    load, call = _loader(_TALLY, _PATH, types.int64[::1], *signature.args), call_at(signature)

    def density(size: int, point: Any, slopes: Any, height: Any, state: Any) -> int:
        arrays = load(state)
        tally, stretched, position = arrays[0], arrays[2], arrays[-1]
        tally[_SPENT] += 1
        if _is_spent(tally):
            return _IMPOSSIBLE
        for i in range(size):
            position[i] = point[i]
        for i in stretched:
            position[i] = np.sinh(point[i])
        try:
            outputs = call(tally[_ADDRESS], arrays[3:])
        except Exception:
            tally[_FAILED], tally[_ALLOWANCE] = 1, 0
            return _IMPOSSIBLE
        height[0], gradient = outputs[0].item(), outputs[1]
        for i in range(size):
            slopes[i] = gradient[i]
        for i in stretched:
            height[0] += np.log(np.cosh(point[i]))
            slopes[i] = slopes[i] * np.cosh(point[i]) + np.tanh(point[i])
        return _DONE if np.isfinite(height[0]) else _IMPOSSIBLE

    return _c_function(density, (types.intp, _VECTOR, _VECTOR, _VECTOR, types.voidptr), signature)


@cache
def _keep() -> Any:
    load = _loader(_TALLY, _PATH)

    def keep(size: int, _: int, point: Any, unused: Any, state: Any) -> int:
        tally, path = load(state)
        tally[_DRAWN] += not _is_spent(tally)
        if 0 <= tally[_NEXT_ROW] < len(path):
            for i in range(size):
                path[tally[_NEXT_ROW], i] = point[i]
        tally[_NEXT_ROW] += 1
        return _DONE

    return _c_function(keep, (types.intp, types.intp, _VECTOR, _VECTOR, types.voidptr), None)


def _loader(*kinds: Any) -> Any:
    """A numba function that reads the first arrays of an `as_numba_tuple`, given its address."""
    arrays = types.Tuple(kinds)

    def load(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], context.get_value_type(arrays).as_pointer()))

    return intrinsic(lambda typing, address: (arrays(address), load))


def _c_function(function: Callable[..., int], arguments: tuple[Any, ...], variant: Any) -> Any:
    """numba cannot cache a closure by itself, so it goes into PyTensor's cache under a key of ours."""
    here = Path(__file__)
    sources = here.read_bytes() + (here.parents[1] / "native_internals.py").read_bytes()
    outer = compile_numba_function_src(
        "def for_nutpie(a, b, c, d, e): return function(a, b, c, d, e)",
        "for_nutpie",
        {"function": numba.njit(function), "__name__": __name__},
        cache_key=sha256(sources + f"{function.__name__} {variant}".encode()).hexdigest(),
    )
    return numba.cfunc(types.intc(*arguments), cache=config.numba__cache)(outer)
