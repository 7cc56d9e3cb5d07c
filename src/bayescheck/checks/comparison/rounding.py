"""How finely draws were stored. CmdStan writes six or eight digits, and spreadsheets often fewer."""

import numpy as np

from bayescheck.graph import Array

_MOST_DIGITS = 12


def rounding_unit(sample: Array, points: Array) -> Array:
    """The step between the values that could have been stored near each point; 0 at full precision."""
    values = np.unique(sample[:: max(1, len(sample) // 20)].astype(float))
    values = values[(np.abs(values) > 1e-30) & (np.abs(values) < 1e30)]
    unit = np.zeros(points.shape)
    if not len(values):
        return unit
    points = np.clip(np.abs(points), 1e-30, 1e30)
    if np.array_equal(values.astype(np.float32), values):
        unit = np.spacing(points.astype(np.float32)).astype(float)
    unit = np.maximum(unit, _coarsest_step(values))
    return np.maximum(unit, _coarsest_step(values / _decade(values)) * _decade(points))


def _decade(values: Array) -> Array:
    return 10.0 ** np.floor(np.log10(np.abs(values)))


def _coarsest_step(values: Array) -> float:
    """The largest of 1, 0.1, 0.01, ... of which every value is a multiple, or 0."""
    for decimals in range(_MOST_DIGITS):
        if np.all(np.abs(np.round(values, decimals) - values) <= 1e-15 * np.abs(values)):
            return 10.0**-decimals
    return 0.0
