"""Solve the independent parts of a model one at a time, within a budget for all of them."""

from dataclasses import replace

import numpy as np

from bayescheck.engines.exact import solve as solve_exactly
from bayescheck.engines.grid.layout import layouts
from bayescheck.engines.grid.parts.independence import parts_of_statements
from bayescheck.engines.grid.parts.joining import join
from bayescheck.engines.grid.parts.splitting import Part, split
from bayescheck.engines.grid.solution import posterior_in_turn
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.model import Model
from bayescheck.model.pruning import predicted_series
from bayescheck.numeric.careful.extended import Numbers
from bayescheck.numeric.simulate import draw_carefully
from bayescheck.results.draws import Draws
from bayescheck.results.evaluation import draws_with_logs
from bayescheck.results.figures import cell_keys
from bayescheck.results.posterior import Posterior, Settings

_MOST_PARTS = 64
# In the units of `BatchedProgram`. A sampler takes all the parts at once, so it soon becomes the quicker.
_WORK_OF_ALL_PARTS = 2e10


def independent_parts(model: Model) -> list[Part]:
    """The parts, with those that have no continuous unknown put together; empty if there is only one."""
    if not model.unknowns:
        return []
    parts = parts_of_statements(model)
    is_continuous = np.zeros(1 + max(cells.max() for cells in parts.values()), bool)
    for variable in model.unknowns:
        is_continuous[parts[variable]] |= not variable.discrete
    count = int(is_continuous.sum())
    if count > _MOST_PARTS:
        limit = f"grid solves {_MOST_PARTS} at most"
        raise NotApplicable(f"the model has {count:,} independent parts, and {limit}.")
    if not count or len(is_continuous) == 1:
        return []
    numbers = np.where(is_continuous, np.cumsum(is_continuous) - 1, count)
    found = split(model, {statement: np.asarray(numbers[cells]) for statement, cells in parts.items()})
    # A series without data would have to be drawn forward, and a part no longer knows its steps.
    return [] if any(predicted_series(part.model) for part in found) else found


def posterior_of_parts(model: Model, parts: list[Part], settings: Settings) -> Posterior:
    for part in parts:
        _refuse_flat_without_data(part.model)
    # Every part is laid out before any is integrated, so that a refusal comes quickly.
    laid_out = [layouts(part.model) if _has_axes(model, part) else [] for part in parts]
    count, rng = settings.independent_draws(model), settings.rng("grid")
    solved, work = [], 0.0
    for part, options in zip(parts, laid_out, strict=True):
        own = replace(settings, ess=count, seed=int(rng.integers(2**63)))
        posterior = posterior_in_turn(options, own) if options else solve_exactly(part.model, own)
        draws = _with_every_unknown(model, part, posterior.draws, rng)
        solved.append((part, replace(posterior, draws=draws)))
        work += float(posterior.diagnostics.get("work", 0))
        # The next few parts are taken to cost what those so far did.
        if len(solved) < len(parts) and work * min(len(parts) / len(solved), 8) > _WORK_OF_ALL_PARTS:
            raise NotApplicable(f"a grid for each of {len(parts)} independent parts would take too long.")
    return join(model, solved)


def _with_every_unknown(model: Model, part: Part, draws: Draws, rng: np.random.Generator) -> Draws:
    """A cell that no data bears on is a mere prediction in its own part, and may not have been drawn."""
    numbers: dict[str, Numbers] = dict(draws.values)
    for name in (v.name for v in model.unknowns if v.name in part.cells and v.name not in draws.values):
        numbers[name] = draw_carefully(part.model.random[name], numbers, rng, draws.count)
    every = draws_with_logs(part.model, numbers, draws.count)
    return replace(every, logs={**every.logs, **draws.logs}, logits={**every.logits, **draws.logits})


def _refuse_flat_without_data(model: Model) -> None:
    for variable in model.predicted:
        if not variable.is_proper:
            key = cell_keys(variable.name, variable.dims)[0]
            raise BadInput(
                f"the posterior is improper: no data bears on `{key}`.",
                variable.place,
                f"Give `{variable.name}` a proper prior in place of {variable.family_name}.",
            )


def _has_axes(model: Model, part: Part) -> bool:
    return any(v.name in part.cells and not v.discrete for v in model.unknowns)
