"""The loops along a band, which NumPy cannot vectorise. Numba compiles each once, and keeps it on disk.

They slide a window along the first `length` unknowns. Its columns are `band` of those, and then the shared
unknowns, which follow them. In a table the same unknown always has one column, its position modulo `band`.
Rows come in `order`, and those from `firsts[at]` to `firsts[at + 1]` have their window at `at`.
"""

import numba
import numpy as np

from bayescheck.graph import Array

_compiled = numba.njit(cache=True, error_model="numpy")


@numba.njit(inline="always")
def _absorb(row: Array, weight: float, diagonal: Array, triangle: Array) -> float:
    """Rotate a row into weighted rows of a unit triangle, without square roots (Gentleman 1973).

    It gives the weight that is left to the row's further columns.
    """
    for j in range(len(diagonal)):
        x = row[j]
        if weight * x * x != 0:
            total = diagonal[j] + weight * x * x
            kept, taken = diagonal[j] / total, weight * x / total
            diagonal[j] = total
            weight *= kept
            for k in range(j + 1, len(row)):
                triangle[j, k], row[k] = kept * triangle[j, k] + taken * row[k], row[k] - x * triangle[j, k]
    return weight


@_compiled
def factorise(
    table: Array, weights: Array, order: Array, firsts: Array, band: int, shared: int
) -> tuple[Array, Array, Array]:
    """The precisions and slopes of a `BandChain`, and the sum of squares left of the last column."""
    length, width, batch = len(firsts) - 2, band + shared, weights.shape[1]
    precisions, slopes = np.empty((length + shared, batch)), np.empty((length + shared, width + 1, batch))
    squares, row = np.zeros(batch), np.empty(width + 1)
    for state in range(batch):
        diagonal, triangle, own = np.zeros(width), np.zeros((width, width + 1)), state % table.shape[2]
        for at in range(length + 1):
            for rank in range(firsts[at], firsts[at + 1]):
                for k in range(width + 1):
                    row[k] = table[(at + k) % band if k < band else k, order[rank], own]
                left = _absorb(row, weights[order[rank], state], diagonal, triangle)
                squares[state] += left * row[width] ** 2
            for j in range(1) if at < length else range(band, width):
                position = at + max(j - band, 0)
                precisions[position, state] = diagonal[j]
                for k in range(width + 1):
                    slopes[position, k, state] = triangle[j, k]
            for j in range(band):
                diagonal[j] = diagonal[j + 1] if j + 1 < band else 0
                for k in range(j + 1, width + 1):
                    is_new = band - 1 in (j, k)
                    triangle[j, k] = 0 if is_new else triangle[j + 1, k + (k < band)]
    return precisions, slopes, squares


@_compiled
def substitute_back(values: Array, slopes: Array, picks: Array, band: int) -> None:
    """Add to each of `values`, in place, its mean given the later ones in the states `picks`."""
    width = slopes.shape[1] - 1
    for at in range(len(values) - 1, -1, -1):
        own = at % len(picks)
        for draw in range(values.shape[1]):
            state = picks[own, draw]
            total = values[at, draw] + slopes[at, width, state]
            for k in range(1, width):
                if slopes[at, k, state] != 0:
                    total -= (
                        slopes[at, k, state] * values[at + k if k < band else len(values) - width + k, draw]
                    )
            values[at, draw] = total


@_compiled
def variances(design: Array, order: Array, firsts: Array, noise: Array, slopes: Array, band: int) -> Array:
    """The variance of each row of `design`, where `noise` is that of each unknown given the later ones.

    The window's covariance is carried back as a triangular factor, so that a small variance keeps its digits.
    """
    length, width = len(firsts) - 2, len(design)
    found, row = np.zeros(design.shape[1:]), np.empty(width)
    for state in range(design.shape[2]):
        diagonal, triangle, fitted = np.zeros(width), np.eye(width), state % noise.shape[1]
        for at in range(len(noise) - 1, -1, -1):
            later, weights, is_local = triangle, diagonal, at < length
            diagonal, triangle, own = np.zeros(width), np.eye(width), 0 if is_local else band + at - length
            for j in range(width + 1):
                explained = 0.0
                for k in range(width):
                    row[k] = 0 if j == width or k == own else later[j, k - (is_local and k < band)]
                    explained -= slopes[at, k, fitted] * row[k]
                row[own] = explained if j < width else 1
                _absorb(row, weights[j] if j < width else noise[at, fitted], diagonal, triangle)
            for rank in range(firsts[at], firsts[at + 1]) if at <= length else range(0):
                for j in range(width):
                    loading = 0.0
                    for k in range(j, width):
                        loading += (
                            triangle[j, k] * design[(at + k) % band if k < band else k, order[rank], state]
                        )
                    found[order[rank], state] += diagonal[j] * loading**2
    return found
