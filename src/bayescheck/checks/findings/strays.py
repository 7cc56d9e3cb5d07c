"""Whether the draws of a sampler that was set aside point to mass that the other engines missed.

Such draws say nothing of how mass is shared, but they do show places. A stray is a draw in a place where the
others have none. It is dismissed only if the density is too low for even a wide mode there to matter.
"""

from collections.abc import Sequence

import numpy as np

from bayescheck.checks.findings.health import outside_support
from bayescheck.checks.findings.modes import SMALLEST_MODE
from bayescheck.checks.outcome import Finding
from bayescheck.graph import Array, cell_count, slices, widest
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit

_MOST_DRAWS, _FEWEST_DRAWS, _MOST_CELLS = 20_000, 400, 4_000_000
_MOST_EVALUATIONS = 100_000_000
_DIRECTIONS = 16
_CROWDED = 20
"""Strays number this many times the draws that chance puts between two neighbours among the others'."""
_NEGLIGIBLE = np.log(SMALLEST_MODE / 100)


def missed_mass(failed: Fit, others: Sequence[Fit]) -> Finding | None:
    model = failed.prepared
    if not model.unknowns:
        return None
    cells = sum(cell_count(variable.dims) for variable in model.unknowns)
    most = int(np.clip(_MOST_CELLS // cells, _FEWEST_DRAWS, _MOST_DRAWS))
    found, known = _pooled([failed], most), _pooled(others, most)
    with np.errstate(all="ignore"):
        place = _impossible_place(model, found, known) or _stray_place(failed, found, known)
    if place is None:
        return None
    where, variable = place
    names = "the other engines" if len(others) > 1 else others[0].engine
    text = f"The draws of {failed.engine} point to mass that {names} may have missed: {where}."
    advice = "Look for a second mode there. If it is not meant, rule it out by a prior or a `require` line."
    return Finding("inconclusive", "missed mass", text, advice, variable=variable)


def _pooled(fits: Sequence[Fit], most: int) -> dict[str, Array]:
    """Evenly spaced draws of the unknowns from each fit."""
    draws = [fit.posterior.draws for fit in fits]
    picks = [(each, _spaced(each.count, most // len(fits))) for each in draws]
    return {
        v.name: np.concatenate([each.values[v.name][..., at] for each, at in picks], axis=-1, dtype=float)
        for v in fits[0].prepared.unknowns
    }


def _spaced(count: int, most: int) -> Array:
    return np.arange(min(count, most)) * count // min(count, most)


def _log_densities(model: Model, values: dict[str, Array], among: Array | None = None) -> tuple[Array, Array]:
    """The places of as many draws as there is time for, and the log density of each."""
    among = np.arange(next(iter(values.values())).shape[-1]) if among is None else among
    width = widest(part for variable in model.random.values() for part in variable.inputs)
    at = among[_spaced(len(among), int(np.clip(_MOST_EVALUATIONS // width, 50, 2000)))]
    log_joint, densities = LogJoint.of(model), np.empty(len(at))
    for part in slices(len(at), width):
        densities[part] = log_joint({name: x[..., at[part]] for name, x in values.items()})
    return at, densities


def _impossible_place(
    model: Model, found: dict[str, Array], known: dict[str, Array]
) -> tuple[str, None] | None:
    """Our density cannot dismiss a place that it rules out, since the fault may lie in our support."""
    share, usual = (_impossible_share(model, values) for values in (found, known))
    if share < 2 * usual + SMALLEST_MODE:
        return None
    return f"{share:.1%} of them lie where the NumPy density is zero", None


def _impossible_share(model: Model, values: dict[str, Array]) -> float:
    at, densities = _log_densities(model, values)
    is_impossible = np.isneginf(densities)
    for variable in model.unknowns:  # The density takes an unknown's span on trust.
        is_impossible |= outside_support(variable, values[variable.name][..., at]).reshape(-1, len(at)).any(0)
    return float(is_impossible.mean())


def _stray_place(
    failed: Fit, found: dict[str, Array], known: dict[str, Array]
) -> tuple[str, str | None] | None:
    model = failed.prepared
    (points, jacobians), (usual, usual_jacobians) = (_unconstrained(model, x) for x in (found, known))
    cells = [(v, cell) for v in model.unknowns for cell in range(cell_count(v.dims))]
    # Draws that underflowed all tie, and say nothing of a continuous cell's width.
    widths = np.array(
        [
            _width(x, 0.5) if v.discrete else _width(np.unique(x), 1e-12)
            for (v, _), x in zip(cells, usual, strict=True)
        ]
    )
    centres = np.median(usual, axis=1, keepdims=True)
    points, usual = ((x - centres) / widths[:, None] for x in (points, usual))
    # Each cell alone, and mixtures of them, which show a new combination of familiar values.
    directions = failed.settings.rng("strays").normal(size=(_DIRECTIONS, len(cells))) / np.sqrt(len(cells))
    mixed, usual_mixed = directions @ points, directions @ usual
    reaches = [*np.ones(len(cells)), *(_width(x, 0.1) for x in usual_mixed)]
    is_stray = np.array(list(map(_is_stray, [*points, *mixed], [*usual, *usual_mixed], reaches)))
    if not is_stray.any():
        return None
    at, densities = _log_densities(model, known)
    densities += usual_jacobians[at]
    typical = np.median(densities[np.isfinite(densities)]) if np.isfinite(densities).any() else -np.inf
    at, densities = _log_densities(model, found, np.flatnonzero(is_stray.any(axis=0)))
    # A mode is given the benefit of the doubt: in each cell, it may be as wide as it is far.
    masses = densities + jacobians[at] + np.log1p(2 * np.abs(points[:, at])).sum(axis=0) - typical
    masses[np.isnan(masses)] = np.inf
    if masses.max() < _NEGLIGIBLE:
        return None
    draw = at[masses.argmax()]
    row = int(is_stray[:, draw].argmax())
    share = f"{is_stray[row].mean():.1%} of them"
    if row >= len(cells):
        return f"{share} combine values of the unknowns as no other draws do", None
    variable, cell = cells[row]
    value = found[variable.name][..., draw].ravel()[cell]
    shown = f"{value:.4g}" if variable.over is None else f'"{variable.over.labels[int(value)]}"'
    key = cell_keys(variable.name, variable.dims)[cell]
    return f"{share} lie apart from all other draws, as where `{key}` is {shown}", variable.name


def _unconstrained(model: Model, values: dict[str, Array]) -> tuple[Array, Array]:
    """Every cell on a scale with no edges, (cells, draws), and the log Jacobian of each draw."""
    scaled = [_without_edges(v, values[v.name].reshape(cell_count(v.dims), -1)) for v in model.unknowns]
    return np.concatenate([x for x, _ in scaled]), np.sum([jacobian for _, jacobian in scaled], axis=0)


def _without_edges(variable: Random, values: Array) -> tuple[Array, Array]:
    lower, upper = variable.node.span
    if variable.discrete or not np.isfinite([lower, upper]).any():
        return np.clip(values, -1e150, 1e150), np.zeros(values.shape[1])
    above, below = (
        np.log(np.clip(side * (values - edge), 1e-300, 1e300)) if np.isfinite(edge) else 0
        for edge, side in ((lower, 1), (upper, -1))
    )
    return np.subtract(above, below), np.add(above, below).sum(axis=0)


def _width(values: Array, least: float) -> float:
    """The shortest stretch that holds a fifth of the values: half an sd of one mode, even among several."""
    ordered, fifth = np.sort(values), len(values) // 5
    return max(least, float((ordered[fifth:] - ordered[: len(values) - fifth]).min()))


def _is_stray(found: Array, known: Array, reach: float) -> Array:
    """Which of `found` crowd between two neighbours in `known`, or past its ends, and out of their reach."""
    edges = np.concatenate([[-np.inf], np.sort(known[~np.isnan(known)]), [np.inf]])
    slots = np.minimum(np.searchsorted(edges, found), len(edges) - 1)
    is_far = np.minimum(found - edges[slots - 1], edges[slots] - found) > reach
    shares = np.bincount(slots, is_far) / len(found)
    return is_far & (shares[slots] >= max(SMALLEST_MODE, _CROWDED / len(known)))
