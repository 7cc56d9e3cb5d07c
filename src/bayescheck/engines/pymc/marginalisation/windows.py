"""Sum out an unbounded count too, over a window of values so wide that no draw comes near its end."""

from collections.abc import Mapping

import numpy as np

from bayescheck.engines.pymc.marginalisation.planning import Summed
from bayescheck.engines.pymc.prediction.forward import prior_draws
from bayescheck.engines.pymc.translation.supports import is_discrete, is_finite
from bayescheck.graph import Array, cell_count
from bayescheck.model import Model

PRIOR_CELLS = 100_000
MARGIN = 3


def first_ceilings(model: Model, rng: np.random.Generator) -> dict[str, float]:
    """For each unknown that is bounded only below, a value well above its prior draws and the data on it."""
    counts = [v for v in model.unknowns if is_discrete(v) and not is_finite(v) and v.node.span[0] > -np.inf]
    if not counts:
        return {}
    cells = sum(cell_count(variable.dims) for variable in model.unknowns)
    draws = prior_draws(model, int(np.clip(PRIOR_CELLS // cells, 10, 4_000)), rng)
    ceilings = {}
    for count in counts:
        seen = [v.observed for v in model.observed if count.name in v.parents and v.observed is not None]
        largest = np.max([values.max(initial=10) for values in (draws[count.name], *seen)])
        if np.isfinite(largest):
            ceilings[count.name] = float(np.ceil(MARGIN * largest))
    return ceilings


def crowded(summed: list[Summed], values: Mapping[str, Array]) -> list[str]:
    """The counts that have a draw in the upper half of their window."""
    windowed = [one for one in summed if not is_finite(one.variable)]
    return [one.variable.name for one in windowed if values[one.variable.name].max() > one.upper / 2]
