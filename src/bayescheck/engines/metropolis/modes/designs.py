"""Where the optimiser starts, and which priors it weakens or strengthens on its first climb."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from bayescheck.engines.metropolis.space import Coordinates, Space
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.graph import Array, Variable
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values

_WEAK, _STRONG = 1e-3, 1e6
_MOST_SINGLED_OUT = 5

type StartingPlace = Literal["walker", "prior draw", "prior median"] | float
"""Where coordinates start. A number stands for that quantile of the data."""


class Design(NamedTuple):
    """One start of the optimiser."""

    powers: dict[str, float]
    """The power to which each prior is raised, where that is not 1."""
    locations: StartingPlace
    others: StartingPlace
    cells_first: bool = False
    """Whether the plates take up the data before the single unknowns can."""


def is_location(variable: Random) -> bool:
    return not variable.discrete and not any(map(math.isfinite, variable.node.span))


def _power_of(variable: Random) -> Variable:
    return Variable(f"power of {variable.name}", (), (_WEAK, _STRONG))


def with_powers(space: Space) -> list[Term]:
    """The terms of the posterior, with each prior raised to a power that each start sets."""
    powers = {id(term): _power_of(variable) for variable, term in space.prior_of.items()}
    return [
        replace(term, expression=term.expression * powers[id(term)]) if id(term) in powers else term
        for term in space.terms
    ]


def is_in_hierarchy(variable: Random, model: Model) -> bool:
    return bool(variable.plate) and any(not model.random[name].discrete for name in variable.parents)


def designs_for(space: Space) -> list[Design]:
    reals = [v for v in space.unknowns if not space.coordinates[v.name].integer]
    weak = {variable.name: _WEAK for variable in reals}
    located = [variable for variable in reals if is_location(variable)]
    singles = [variable for variable in located if not variable.plate]
    singled_out = (located or reals)[:_MOST_SINGLED_OUT] if len(reals) > 2 or not located else []
    held = dict.fromkeys(map(tuple, [located, singles, *([variable] for variable in singled_out)]))
    return [
        Design({}, "walker", "walker"),
        Design({}, "prior draw", "prior draw"),
        Design(weak, "walker", "walker"),
        Design(weak, "prior draw", "prior draw"),
        Design(weak, "prior median", "prior median"),
        *(Design(weak, quantile, quantile) for quantile in (0.1, 0.5, 0.9)),
        *(Design({variable.name: _WEAK}, "prior median", "prior median") for variable in singled_out),
        *(
            Design(weak | {v.name: _STRONG for v in group}, "prior median", 0.5, True)
            for group in held
            if group
        ),
    ]


def powers_of(model: Model, designs: list[Design]) -> Coordinates:
    powers = {}
    for variable in model.unknowns:
        # Strengthened, the prior of a hierarchy's cells would pull them into the neck of its funnel.
        most = 1 if is_in_hierarchy(variable, model) else _STRONG
        wanted = [min(design.powers.get(variable.name, 1.0), most) for design in designs]
        powers[_power_of(variable).name] = np.array(wanted, float)
    return powers


def starts_of(space: Space, designs: list[Design], from_prior: Values, walkers: Walkers) -> Coordinates:
    """A state for each design, or a prior draw where that state is impossible."""
    data = np.concatenate([_on_location_scale(variable) for variable in space.model.observed])

    def start(variable: Random, index: int) -> Array:
        coordinate, is_located = space.coordinates[variable.name], is_location(variable)
        place = designs[index].locations if is_located else designs[index].others
        draws = from_prior[coordinate.name]
        if place == "walker":
            return walkers.state[coordinate.name][..., 0]
        if place == "prior draw" or coordinate.integer:
            return draws[..., index]
        if isinstance(place, str) or not (is_located or variable.node.span == (0, math.inf)):
            return np.sort(draws[..., :63])[..., 31]
        value = np.quantile(data, place)
        return np.full(draws.shape[:-1], value if is_located else np.log(abs(value) or 1))

    count = len(designs)
    state = {
        space.coordinates[variable.name].name: np.stack([start(variable, i) for i in range(count)], -1)
        for variable in space.unknowns
    }
    is_valid = np.isfinite(space.log_joint(state, count))
    return {name: np.where(is_valid, x, from_prior[name][..., :count]) for name, x in state.items()}


def _on_location_scale(variable: Random) -> Array:
    assert variable.observed is not None
    return (variable.distribution.base.family.normal_after or np.asarray)(variable.observed).ravel()
