"""Run graphs, compiling each structure once.

A graph's shared variables are its data. Functions are cached by everything else and are given the data,
random generators included, on each call, so that what is cached has no bearing on a result.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import Constant, graph_replace, rewrite_graph

from bayescheck.engines.pymc.internals import RandomType, VMLinker, machine_code, toposort
from bayescheck.engines.pymc.isolation import compiler_flags
from bayescheck.engines.pymc.translation.gradients import gradient_of, stabilised
from bayescheck.engines.pymc.translation.tensors import Tensor
from bayescheck.graph import Array

MOST_CACHED = 256
INTERPRETED = Mode(VMLinker(use_cloop=False, c_thunks=False), "minimum_compile").including("merge")
"""Each operation is a NumPy call. It is ready in milliseconds, and fast enough on a batch of draws."""

_cache: dict[Hashable, Any] = {}
"""Compiled functions by structure. They are not thread-safe, so they run only inside `isolation.isolated`."""


def evaluate(outputs: Sequence[Tensor], rng: np.random.Generator | None = None) -> list[Array]:
    """The values of tensors that depend only on shared variables. `rng` seeds those that are random."""
    return evaluator(outputs, rng)()


def evaluator(outputs: Sequence[Tensor], rng: np.random.Generator | None = None) -> Callable[[], list[Array]]:
    """`evaluate`, set up once for shared variables that change."""
    structure, data = _structure(outputs)
    function = _cached(structure, lambda: _interpreted(*_with_inputs(outputs, data)))

    def current(variable: Tensor) -> Any:
        if isinstance(variable.type, RandomType):
            assert rng is not None
            return np.random.default_rng(rng.integers(2**63))
        return variable.get_value(borrow=True)

    return compiler_flags()(lambda: function(*map(current, data)))


@compiler_flags()
def compile_function(arguments: Sequence[Tensor], outputs: Sequence[Tensor]) -> partial[tuple[Array, ...]]:
    """Machine code for `outputs`, given C-ordered `arguments`.

    The gradient of the first output by the last argument comes second.
    """
    structure, data = _structure(outputs)

    def build() -> tuple[Any, Any]:
        inputs, graph = _with_inputs(outputs, data)
        graph = stabilised(graph)
        graph.insert(1, gradient_of(graph[0], arguments[-1]))
        # The gradient has its own copy of each part, and copies that became inputs could never be merged.
        graph = cast(list[Tensor], rewrite_graph(graph, include=("merge",)))
        fixed = _fixed_parts(graph, inputs, arguments)
        given, graph = _with_inputs(graph, fixed)
        compiled = pytensor.function([*given, *arguments], graph, mode="NUMBA", on_unused_input="ignore")
        return _interpreted(inputs, fixed), machine_code(compiled)

    prepare, function = _cached((structure, "compiled"), build)
    # One memory layout, since numba would compile again for another.
    parts = [np.array(part, order="C") for part in prepare(*(v.get_value(borrow=True) for v in data))]
    return partial(function, *parts)


def _cached[T](key: Hashable, build: Callable[[], T]) -> T:
    _cache[key] = _cache.pop(key) if key in _cache else build()
    if len(_cache) > MOST_CACHED:
        del _cache[next(iter(_cache))]
    return _cache[key]


@compiler_flags()
def _interpreted(inputs: list[Tensor], outputs: list[Tensor]) -> Any:
    return pytensor.function(inputs, outputs, mode=INTERPRETED, on_unused_input="ignore")


def _structure(outputs: Sequence[Tensor]) -> tuple[Hashable, list[Tensor]]:
    """All that there is to a graph apart from its data, and the variables that hold the data."""
    numbers: dict[Tensor, int] = {}
    parts: list[Any] = []

    def numbered(variable: Tensor) -> int:
        if variable not in numbers:
            numbers[variable] = len(numbers)
            is_constant = isinstance(variable, Constant)
            parts.append((variable.type, variable.signature() if is_constant else type(variable)))
        return numbers[variable]

    for node in toposort(outputs):
        parts.append((node.op, *map(numbered, node.inputs), *map(numbered, node.outputs)))
    parts.append(tuple(map(numbered, outputs)))
    return tuple(parts), [variable for variable in numbers if isinstance(variable, SharedVariable)]


def _with_inputs(outputs: Sequence[Tensor], parts: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """The same graph with a fresh input in place of each of `parts`."""
    fresh = {part: part.type() for part in parts}
    return list(fresh.values()), list(graph_replace(list(outputs), fresh, strict=False))


def _fixed_parts(outputs: list[Tensor], data: Sequence[Tensor], arguments: Sequence[Tensor]) -> list[Tensor]:
    """The largest subgraphs that depend on data and on no argument, such as the log factorials of counts.

    Those of literals alone stay for PyTensor to fold: the slope of a square would otherwise call `pow`.
    """
    varying, from_data, fixed = set(arguments), set(data), {}
    for node in toposort(outputs):
        is_tensor = all(isinstance(output.type, pt.TensorType) for output in node.outputs)
        if not is_tensor or not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
            fixed.update(dict.fromkeys(node.inputs))
        elif not from_data.isdisjoint(node.inputs):
            from_data.update(node.outputs)
    fixed.update(dict.fromkeys(outputs))
    return [part for part in fixed if part in from_data]
