"""Lay someone's draws end to end, so that draws which depend on one another are neighbours.

Monte Carlo error comes from batch means, which then allow for autocorrelation, weights and resampling alike.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayescheck.checks.foreign.sources import Source
from bayescheck.errors import BadInput
from bayescheck.graph import Array, slices
from bayescheck.results.draws import Draws

_FEWEST_DRAWS = 4
_MOVES_TO_TELL = 30
_FEWEST_STEPS = 50
_CELLS_TO_TELL = 8
_FEWEST_WEIGHTED = 100


def as_draws(values: Mapping[str, Array], source: Source, rng: np.random.Generator) -> Draws:
    """Lay (chain, draw, *dims) arrays end to end. What was done to them is added to the source's notes."""
    chains, length = _common_shape(values, source)
    layout = np.arange(chains * length).reshape(chains, length)
    flat = {name: array.reshape(layout.size, *array.shape[2:]) for name, array in values.items()}
    first_cells = np.stack([_first_varying(x.reshape(layout.size, -1)) for x in flat.values()], axis=-1)
    is_bare = all(drawn.axes is None for drawn in source.variables.values())
    if _is_transposed(first_cells[:, :_CELLS_TO_TELL].reshape(chains, length, -1), is_bare):
        layout = layout.T
        source.notes.append(
            f"The arrays were read as (draw, chain), emcee's order: {length:,} chains of {chains:,} draws."
        )
    kept = layout[_distinct_chains(first_cells[layout])]
    if len(kept) < len(layout):
        source.notes.append(
            f"Left out {len(layout) - len(kept)} of {len(layout)} chains as copies. "
            "Give each chain its own seed."
        )
    if source.log_weights is not None:
        kept = _resampled(kept.ravel(), source, layout.size, rng)[None]
    elif source.method is not None:
        kept = _copies_together(kept.ravel(), first_cells, rng)[None]
    stats = {}
    if source.diverging is not None and source.diverging.size == layout.size:
        stats["diverging"] = source.diverging.ravel()[kept.ravel()] == 1
    arrays = {name: _draws_last(x, kept.ravel()) for name, x in flat.items()}
    return Draws(arrays, kept.size, "chains", len(kept) if kept.shape[1] >= _FEWEST_DRAWS else 1, stats)


def _draws_last(values: Array, kept: Array) -> Array:
    """Some rows of (draws, *dims) as (*dims, draws), with no copy of the whole in between."""
    result = np.empty((*values.shape[1:], len(kept)))
    for part in slices(len(kept), values[0].size):
        result[..., part] = np.moveaxis(values[kept[part]], 0, -1)
    return result


def _first_varying(cells: Array) -> Array:
    """A column of (draws, cells). The very first is constant in a correlation matrix, for one."""
    return next((column for column in cells.T if np.any(column != column[0])), cells[:, 0])


def _common_shape(values: Mapping[str, Array], source: Source) -> tuple[int, int]:
    shapes = {array.shape[:2]: name for name, array in values.items()}
    if len(shapes) > 1:
        sizes = " and ".join(f"`{name}` has {shape[0]} of {shape[1]:,}" for shape, name in shapes.items())
        raise BadInput(f"the variables differ in their chains and draws: {sizes}.", source.place)
    ((chains, length),) = shapes
    if chains * length < _FEWEST_DRAWS:
        raise BadInput(f"there are only {chains * length} draws.", source.place)
    return chains, length


def _is_transposed(cells: Array, is_bare: bool) -> bool:
    """Whether (many, few, cells) is a few long chains and not many short ones.

    Time runs along the axis with the autocorrelation. Where neither has any, the choice changes no error, and
    axes without names are taken for long chains, whose starts can be checked.
    """
    many, few = cells.shape[:2]
    if many <= few or many < _FEWEST_STEPS:
        return False
    ranks = pd.DataFrame(np.nan_to_num(cells).reshape(many * few, -1)).rank().to_numpy().reshape(cells.shape)
    scores = (ranks - ranks.mean(axis=(0, 1))) / np.maximum(ranks.std(axis=(0, 1)), 1e-9)
    down, across = (
        np.abs(products.sum(axis=(0, 1))).max() / max(products[..., 0].size, 1)
        for products in (scores[1:] * scores[:-1], scores[:, 1:] * scores[:, :-1])
    )
    by_chance = 4 / np.sqrt(many * max(few - 1, 1))
    return bool(down - across > (-by_chance if is_bare else by_chance))


def _distinct_chains(cells: Array) -> Array:
    """Copies would count as independent evidence. But chains that seldom move may be alike by chance."""
    moves = np.any(cells[:, 1:] != cells[:, :-1], axis=2).sum(axis=1)
    firsts = {chain.tobytes(): index for index, chain in reversed(list(enumerate(cells)))}
    return np.union1d(list(firsts.values()), np.flatnonzero(moves < _MOVES_TO_TELL))


def _resampled(draws: Array, source: Source, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling, which keeps the order of the draws and repeats each in step with its weight."""
    assert source.log_weights is not None
    if source.log_weights.size != count or not np.isfinite(source.log_weights.max()):
        raise BadInput("the log weights must be one number for each draw, and none NaN or inf.", source.place)
    log_weights = source.log_weights.ravel()[draws]
    weights = np.exp(log_weights - log_weights.max())
    effective = weights.sum() ** 2 / np.sum(weights**2)
    worth = f"the {len(draws):,} draws are worth at most {effective:,.0f} unweighted ones"
    if effective < min(_FEWEST_WEIGHTED, len(draws) / 10):
        hint = "Draw more, or from a proposal that is closer to the posterior."
        raise BadInput(f"the weights are too uneven to judge by: {worth}.", source.place, hint)
    source.notes.append(f"The draws were resampled by their weights, with which {worth}.")
    points = (np.arange(len(draws)) + rng.random()) / len(draws)
    return draws[np.searchsorted(np.cumsum(weights)[:-1] / weights.sum(), points, side="right")]


def _copies_together(draws: Array, cells: Array, rng: np.random.Generator) -> Array:
    """An approximation's draws have no order, but Pathfinder resamples them, and a copy is no new draw."""
    is_continuous = np.any(cells != np.round(cells), axis=0)
    if not is_continuous.any():
        return draws
    distinct, which = np.unique(cells[draws, is_continuous.argmax()], return_inverse=True)
    return draws[np.argsort(rng.permutation(len(distinct))[which], kind="stable")]
