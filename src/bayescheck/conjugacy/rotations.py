"""The loops along a band, which NumPy cannot vectorise. Numba compiles each once, and keeps it on disk.

They slide a window along the first `length` unknowns. Its columns are `band` of those, and then the shared
unknowns, which follow them. In a table the same unknown always has one column, its position modulo `band`.
Rows come in `order`, and those from `firsts[at]` to `firsts[at + 1]` have their window at `at`.
The last axis of each array is the batch of states.
"""

import numba
import numpy as np

from bayescheck.graph import Array

_compiled = numba.njit(cache=True, error_model="numpy")


@numba.njit(inline="always")
def _absorb(row: Array, weight: Array, diagonal: Array, triangle: Array, shares: Array) -> None:
    """Rotate a row into weighted rows of a unit triangle, without square roots (Gentleman 1973).

    What is left of the row and its weight stays in them. `shares` is room to work in.
    """
    batch = len(weight)
    for j in range(len(diagonal)):
        is_read = False
        for state in range(batch):
            is_read |= row[j, state] * weight[state] != 0
        if not is_read:
            continue
        for state in range(batch):
            total = diagonal[j, state] + weight[state] * row[j, state] ** 2
            shares[0, state] = diagonal[j, state] / total if total > 0 else 1
            shares[1, state] = weight[state] * row[j, state] / total if total > 0 else 0
            diagonal[j, state] = total
            weight[state] *= shares[0, state]
        for k in range(j + 1, len(row)):
            for state in range(batch):
                slope = triangle[j, k, state]
                triangle[j, k, state] = shares[0, state] * slope + shares[1, state] * row[k, state]
                row[k, state] -= row[j, state] * slope


@_compiled
def factorise(
    table: Array, weights: Array, order: Array, firsts: Array, band: int, shared: int
) -> tuple[Array, Array, Array]:
    """The precisions and slopes of a `BandChain`, and the sum of squares left of the last column."""
    length, width, batch = len(firsts) - 2, band + shared, weights.shape[1]
    precisions, slopes = np.empty((length + shared, batch)), np.empty((length + shared, width + 1, batch))
    diagonal, triangle = np.zeros((width, batch)), np.zeros((width, width + 1, batch))
    row, weight, shares = np.empty((width + 1, batch)), np.empty(batch), np.empty((2, batch))
    squares, varies = np.zeros(batch), table.shape[2] > 1
    for at in range(length + 1):
        for own in order[firsts[at] : firsts[at + 1]]:
            for k in range(width + 1):
                column = (at + k) % band if k < band else k
                for state in range(batch):
                    row[k, state] = table[column, own, state] if varies else table[column, own, 0]
            for state in range(batch):
                weight[state] = weights[own, state]
            _absorb(row, weight, diagonal, triangle, shares)
            for state in range(batch):
                squares[state] += weight[state] * row[width, state] ** 2
        for j in range(1) if at < length else range(band, width):
            position = at + max(j - band, 0)
            for state in range(batch):
                precisions[position, state] = diagonal[j, state]
            for k in range(width + 1):
                for state in range(batch):
                    slopes[position, k, state] = triangle[j, k, state]
        for j in range(band):
            for state in range(batch):
                diagonal[j, state] = diagonal[j + 1, state] if j + 1 < band else 0
            for k in range(j + 1, width + 1):
                is_new, before = band - 1 in (j, k), k + (k < band)
                for state in range(batch):
                    triangle[j, k, state] = 0 if is_new else triangle[j + 1, before, state]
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
    length, width, batch = len(firsts) - 2, len(design), noise.shape[1]
    diagonal, triangle = np.zeros((width, batch)), np.zeros((width, width, batch))
    found, row, shares = np.zeros(design.shape[1:]), np.empty((width, batch)), np.empty((2, batch))
    for at in range(len(noise) - 1, -1, -1):
        later, weights, is_local = triangle, diagonal, at < length
        diagonal, triangle = np.zeros((width, batch)), np.zeros((width, width, batch))
        own = 0 if is_local else band + at - length
        row[:] = 0
        diagonal[own] += noise[at]
        for j in range(width):
            triangle[j, j] = 1
            row[own] = 0
            for k in range(own + 1, width):
                for state in range(batch):
                    row[k, state] = later[j, k - (is_local and k < band), state]
                    row[own, state] -= slopes[at, k, state] * row[k, state]
            _absorb(row, weights[j], diagonal, triangle, shares)
        for asked in order[firsts[at] : firsts[at + 1]] if at <= length else order[:0]:
            for state in range(design.shape[2]):
                for j in range(width):
                    loading = 0.0
                    for k in range(j, width):
                        column = (at + k) % band if k < band else k
                        loading += triangle[j, k, state % batch] * design[column, asked, state]
                    found[asked, state] += diagonal[j, state % batch] * loading**2
    return found
