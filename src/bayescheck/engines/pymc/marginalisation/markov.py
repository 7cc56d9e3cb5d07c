"""Sum a hidden Markov chain out by the forward-backward algorithm (Rabiner 1989), and draw its paths.

A table is (chains, steps, pairs). A pair of states is numbered `even * states + odd`, by the state at
whichever of the step and the one before it is even, and at the other. At the first step, only `even` counts.
These are plain loops, because a scan over such small arrays spends its time allocating them.
"""

import hashlib
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from bayescheck.engines.pymc.native_internals import register_funcify_and_cache_key
from bayescheck.engines.pymc.translation.tensors import Tensor
from bayescheck.graph import Array

_compiled = numba.njit(cache=True, error_model="numpy")


class ForwardBackward(Op):
    """From a table of log weights to the log of each chain's total, and the probability of each pair."""

    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [pt.dvector(), pt.dtensor3()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = _forward_backward(np.array(inputs[0], order="C"))

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        """Of the totals. The probabilities serve only for drawing."""
        return [cotangents[0][:, None, None] * outputs[1]]


@register_funcify_and_cache_key(ForwardBackward)
def _as_machine_code(op: Op, **options: Any) -> tuple[Any, str]:
    return _forward_backward, hashlib.sha256(Path(__file__).read_bytes()).hexdigest()


@_compiled
def _pair(step: int, before: int, now: int, states: int) -> int:
    return before * states + now if step % 2 else now * states + before


@_compiled
def _forward_backward(table: Array) -> tuple[Array, Array]:
    chains, steps, pairs = table.shape
    states = round(pairs**0.5)
    totals, chances = np.empty(chains), np.zeros(table.shape)
    last, logs, terms = np.empty(states), np.empty(states), np.empty(states)
    for chain in range(chains):
        last[:], last[0] = -np.inf, 0.0
        # Forwards, in logs: a state far less likely than any float may yet win. `chances` is given `now`.
        for step in range(steps):
            for now in range(states):
                for before in range(states):
                    terms[before] = last[before] + table[chain, step, _pair(step, before, now, states)]
                logs[now] = _normalise(terms)
                for before in range(states):
                    chances[chain, step, _pair(step, before, now, states)] = terms[before]
            last, logs = logs, last
        totals[chain] = _normalise(last)
        for step in range(steps - 1, -1, -1):
            for before in range(states):
                terms[before] = 0.0
                for now in range(states):
                    pair = _pair(step, before, now, states)
                    chances[chain, step, pair] *= last[now]
                    terms[before] += chances[chain, step, pair]
            last, terms = terms, last
    return totals, chances


@_compiled
def _normalise(logs: Array) -> float:
    """Turn log weights into probabilities, in place, and give the log of their total."""
    top, total = -np.inf, 0.0
    for log in logs:
        top = max(top, log)
    for state in range(len(logs)):
        logs[state] = np.exp(logs[state] - top) if top > -np.inf else 0.0
        total += logs[state]
    for state in range(len(logs) if total else 0):
        logs[state] /= total
    return top + np.log(total)


@_compiled
def draw_pairs(chances: Array, rows: Array, uniforms: Array) -> Array:
    """Paths, as the pair at each step, (chains, steps, draws).

    `chances` is (rows, pairs), and `rows` and `uniforms` say which row each step reads and how it falls.
    """
    chains, steps, draws = rows.shape
    states = round(chances.shape[1] ** 0.5)
    pairs, weights = np.empty_like(rows), np.empty(states)
    for chain in range(chains):
        for draw in range(draws):
            before = 0
            for step in range(steps):
                total = 0.0
                for now in range(states):
                    total += chances[rows[chain, step, draw], _pair(step, before, now, states)]
                    weights[now] = total
                now = 0
                while now < states - 1 and weights[now] <= uniforms[chain, step, draw] * total:
                    now += 1
                pairs[chain, step, draw], before = _pair(step, before, now, states), now
    return pairs
