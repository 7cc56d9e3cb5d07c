"""Interval arithmetic: what is known of values without evaluating them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayescheck.graph.dims import Array


class Range(NamedTuple):
    """Bounds that hold in every cell, NaN aside. They may be wider than the truth."""

    lower: float = -math.inf
    upper: float = math.inf
    integer: bool = False


TRUTH_VALUES = Range(0, 1, integer=True)


def range_of_values(values: Array) -> Range:
    known = values[~np.isnan(values)]
    if not known.size:
        return Range()
    return Range(float(known.min()), float(known.max()), bool(np.all(known == np.floor(known))))


def hull(*parts: Range) -> Range:
    lowers, uppers, integers = zip(*parts, strict=True)
    return Range(min(lowers), max(uppers), all(integers))


def at_corners(function: Callable[..., Array], *parts: Range, integer: bool = False) -> Range:
    """The range of a function that is monotone in each operand while the others are held."""
    # Adding zero turns -0.0 into 0.0, whose reciprocal has the right sign.
    corners = function(*np.ix_(*(np.array(part[:2], dtype=float) + 0.0 for part in parts)))
    if function in (np.multiply, np.divide):
        corners = np.where(np.isnan(corners), 0, corners)
    if np.isnan(corners).any():
        return Range(integer=integer)
    return Range(float(corners.min()), float(corners.max()), integer)
