"""Sum out an unbounded count too, over a window of values so wide that no draw comes near its end."""

from collections.abc import Mapping

import numpy as np

from bayescheck.engines.pymc.prediction.forward import prior_draws
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.supports import is_discrete, is_finite
from bayescheck.graph import Array, cell_count
from bayescheck.model import Model

MARGIN, WIDENING = 3, 4
_CELLS_DRAWN = 100_000
_TRIAL_CELLS, _TRIAL_POSITIONS = 200_000, 4


def first_ceilings(model: Model, rng: np.random.Generator) -> dict[str, float]:
    """For each unknown that is bounded only below, a value well above its prior draws and the data on it."""
    counts = [v for v in model.unknowns if is_discrete(v) and not is_finite(v) and v.node.span[0] > -np.inf]
    if not counts:
        return {}
    draws = prior_draws(model, _draw_count(model), rng)
    ceilings = {}
    for count in counts:
        seen = [v.observed for v in model.observed if count.name in v.parents and v.observed is not None]
        largest = np.max([values.max(initial=10) for values in (draws[count.name], *seen)])
        if np.isfinite(largest):
            ceilings[count.name] = float(np.ceil(MARGIN * largest))
    return ceilings


def wider_ceilings(target: Target, values: Mapping[str, Array], rng: np.random.Generator) -> dict[str, float]:
    """A new ceiling for each count that has a draw in the upper half of its window, or mass beyond it."""
    ceilings = {one.variable.name: one.upper for one in target.summed if not is_finite(one.variable)}
    if crowded := {name: WIDENING * top for name, top in ceilings.items() if values[name].max() > top / 2}:
        return crowded
    # Data far from the prior can put a mode beyond a valley, to which no draw leads.
    if not ceilings or (wide := _widest(target)) is target:
        return {}
    picks = rng.integers(values[next(iter(ceilings))].shape[-1], size=_TRIAL_POSITIONS if target.size else 1)
    positions = wide.positions_of({name: x[..., picks] for name, x in values.items()}, len(picks))
    trials = [draws for x in positions.T if (draws := wide.draws_given(x, _draw_count(wide.model), rng))]
    largest = {name: max((draws[name].max() for draws in trials), default=0) for name in ceilings}
    return {name: float(MARGIN * largest[name]) for name, top in ceilings.items() if largest[name] > top}


def _draw_count(model: Model) -> int:
    cells = sum(cell_count(variable.dims) for variable in model.unknowns)
    return int(np.clip(_CELLS_DRAWN // cells, 10, 4_000))


def _widest(target: Target) -> Target:
    """The same target, with windows as wide as are cheap to sum over a few times."""
    while True:
        wider = Target(target.model, {name: WIDENING * top for name, top in target.ceilings.items()})
        if wider.sampled != target.sampled or wider.cost > _TRIAL_CELLS:
            return target
        target = wider
