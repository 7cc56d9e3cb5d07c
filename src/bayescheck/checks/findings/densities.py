"""Compare the NumPy and the PyMC log density of each statement at the same points.

Sampling finds a difference only where it moves enough mass. This finds one in the sixth digit, and names the
line of the model that the two translate differently.
"""

import numpy as np

from bayescheck.checks.outcome import Finding
from bayescheck.engines.pymc import log_density
from bayescheck.graph import Array, cell_count
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.fit import Fit

_POINTS_A_FIT = 16
_MOST_CELLS = 5_000_000
_ABSOLUTE, _RELATIVE = 1e-6, 1e-7
_ROUNDING_OF_COUNTS = 1e-13
_NEAR_AN_EDGE = 1e-8


def compare_densities(model: Model, points: dict[str, Array]) -> tuple[float | None, list[Finding]]:
    """The largest difference, and a finding for each statement that differs."""
    theirs, gaps, findings = log_density(model, points), [], []
    is_inner = np.all([_is_inner(variable, points[variable.name]) for variable in model.unknowns], axis=0)
    if not is_inner.any():
        return None, []
    for statement in (*model.unknowns, *model.observed):
        ours, other = (
            np.broadcast_to(densities, is_inner.shape)[is_inner]
            for densities in (LogJoint([statement])(points), theirs[statement.name])
        )
        gap = np.abs(np.subtract(ours, other, where=ours != other, out=np.zeros(ours.shape)))
        allowed = _ABSOLUTE + _RELATIVE * np.minimum(np.abs(ours), np.abs(other)) + _lost_to_counts(statement)
        gaps.append(float(gap.max()))
        if not np.all(gap <= allowed):
            worst = gap.argmax()
            text = (
                f"NumPy and PyMC give `{statement.text}` different log densities at the same point: "
                f"{ours[worst]:.9g} and {other[worst]:.9g}."
            )
            advice = "One of the two translates this line wrongly, or loses digits in it."
            findings.append(Finding("disagree", "different densities", text, advice, variable=statement.name))
    return max(gaps), findings


def points_from(model: Model, fits: list[Fit]) -> dict[str, Array]:
    """A few of each fit's draws of the unknowns."""
    widest = max(cell_count(variable.dims) for variable in model.random.values())
    each = int(np.clip(_MOST_CELLS // (widest * len(fits)), 1, _POINTS_A_FIT))
    draws = [fit.posterior.draws for fit in fits]
    return {
        v.name: np.concatenate(
            [d.values[v.name][..., np.arange(each) * d.count // each] for d in draws], axis=-1, dtype=float
        )
        for v in model.unknowns
    }


def _is_inner(variable: Random, values: Array) -> Array:
    """Next to the edge of its support, a value has too few digits left to fix its density."""
    if variable.discrete:
        return np.ones(values.shape[-1], dtype=bool)
    is_inner = np.isfinite(values)
    for edge in filter(np.isfinite, variable.node.span):
        is_inner &= np.abs(values - edge) > _NEAR_AN_EDGE * abs(edge) + 1e-100
    return is_inner.reshape(-1, values.shape[-1]).all(axis=0)


def _lost_to_counts(statement: Random) -> float:
    """The log factorials of large counts nearly cancel, and their rounding is what is left."""
    if statement.observed is None or not statement.discrete:
        return 0.0
    repeats = 1 if statement.counts is None else statement.counts.max()
    return _ROUNDING_OF_COUNTS * float(np.abs(statement.observed).sum() * repeats)
