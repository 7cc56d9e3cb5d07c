"""The loops along time that NumPy cannot vectorise. Numba compiles each once, and keeps it on disk.

Arrays are (steps, ..., series), so that the inner loop runs along independent series.
"""

import math

import numba
import numpy as np

from bayescheck.graph import Array

_compiled = numba.njit(cache=True, error_model="numpy")


@_compiled
def accumulate(series: Array, coefficients: Array, lags: Array) -> None:
    """Add to each step, in place, earlier ones times `coefficients`, (steps, lags, series)."""
    length = len(series)
    for at in range(length) if lags[0] > 0 else range(length - 1, -1, -1):
        for which, steps in enumerate(lags):
            if 0 <= at - steps < length:
                for cell in range(series.shape[1]):
                    if coefficients[at, which, cell] != 0:
                        series[at, cell] += coefficients[at, which, cell] * series[at - steps, cell]


@_compiled
def forward(logs: Array) -> Array:
    """The forward algorithm, on log weights (steps, state before, state, series).

    It gives the log weight of all paths that reach each state at each step, (1 + steps, state, series).
    """
    length, states, _, width = logs.shape
    reached = np.zeros((length + 1, states, width))
    for at in range(length):
        for state in range(states):
            for cell in range(width):
                best, top = 0, -np.inf
                for before in range(states):
                    weight = reached[at, before, cell] + logs[at, before, state, cell]
                    if weight > top:
                        best, top = before, weight
                others = 0.0
                for before in range(states if top > -np.inf else 0):
                    if before != best:
                        others += math.exp(reached[at, before, cell] + logs[at, before, state, cell] - top)
                reached[at + 1, state, cell] = top + math.log(1 + others)
    return reached


@_compiled
def draw_backward(logs: Array, reached: Array, levels: Array) -> Array:
    """A path of states, (steps, series), from the last step to the first, by uniform `levels`."""
    length, states, _, width = logs.shape
    path, weights = np.empty((length, width), np.intp), np.empty(states)
    for at in range(length - 1, -1, -1):
        for cell in range(width):
            for state in range(states):
                onward = logs[at + 1, state, path[at + 1, cell], cell] if at + 1 < length else 0.0
                weights[state] = reached[at + 1, state, cell] + onward
            top, total = weights.max(), 0.0
            for state in range(states):
                total = weights[state] = total + math.exp(weights[state] - top)
            path[at, cell] = np.searchsorted(weights[:-1], levels[at, cell] * total, side="right")
    return path
