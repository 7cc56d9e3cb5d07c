"""What a model cannot do with a value that is censored, or has point masses beside a density."""

from dataclasses import replace

from bayescheck.distributions.censored import Censored, has_flags
from bayescheck.errors import BadInput
from bayescheck.graph import variables_in
from bayescheck.model import Model, Random
from bayescheck.model.gaps import decide
from bayescheck.model.preparation import forecast_series


def refuse_point_masses(model: Model) -> None:
    """No sampler or grid lands on a point mass, so such a value may be observed or predicted only."""
    informed = model.restricted | model.ancestors(p for v in model.observed if v.has_data for p in v.parents)
    for variable in model.random.values():
        name, distribution = variable.name, variable.distribution
        is_open = variable.observed is None or variable.missing_count
        if has_flags(distribution) and variable.observed is None:
            problem = f"`{name}` has no data, so there is no recorded value for it to be above or below."
            hint = f"Give data called `{name}`; to predict a true value, leave out Censored."
            raise BadInput(problem, variable.place, hint)
        if variable.support.mixed and is_open and name in informed and name not in forecast_series(model):
            problem = f"`{name}` has point masses beside a density, so it cannot be an unknown."
            hint = (
                "Build it from a continuous unknown, as in `x = min(true_x, 10)` "
                "or `x = size if present else 0`."
            )
            raise BadInput(problem, variable.place, hint)
        if isinstance(distribution, Censored) and not variable.discrete and variable.has_data:
            _refuse_unknown_bounds(variable, distribution, model)


def _refuse_unknown_bounds(variable: Random, distribution: Censored, model: Model) -> None:
    """A mass and a density do not compare, so no unknown may decide which an observation is."""
    known = {other.name: other.value for other in model.observed}
    for key, argument in distribution.arguments.items():
        parents = map(model.random.__getitem__, variables_in(argument))
        if not (unknown := [v.name for v in parents if v.observed is None or v.missing_count]):
            continue
        if distribution.has_flags and known.keys() >= set(unknown):
            is_open = decide(argument, known, variable.dims)[1]
            if not (is_open & variable.holds & ~variable.is_missing).any():
                continue
        problem = f"`{key}` of the censored `{variable.name}` depends on the unknown `{unknown[0]}`."
        hint = "Whether a recorded value is censored must be known: give that as data, or leave it out."
        raise BadInput(problem, variable.place, hint)


def refuse_flags(model: Model) -> None:
    """Simulated values beside the old flags would be data that the model did not make."""
    for variable in model.random.values():
        if has_flags(variable.distribution):
            raise BadInput(
                f"`{variable.name}` cannot be simulated: `left=` and `right=` say which cells were censored, "
                "but not how new ones would be.",
                variable.place,
                "Give the limit of each cell instead, as in `Censored(..., upper=follow_up)`.",
            )


def with_flags_as_bounds(model: Model) -> Model:
    """A model with the same likelihood that can also make data: each censored cell keeps its limit."""
    random = dict(model.random)
    for name, variable in model.random.items():
        if isinstance(censored := variable.distribution, Censored) and censored.has_flags:
            distribution = censored.bounded_at(variable.value)
            random[name] = replace(variable, distribution=distribution)
    return replace(model, random=random)
