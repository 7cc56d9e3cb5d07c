"""Dispersed points for the proof: near PyMC's initial point, far from it, and drawn from our priors.

Those that PyMC's transforms give show any value that our supports lack, and our own draws show the reverse.
"""

from collections.abc import Iterator

import numpy as np

from bayescheck.frontends.pymc.interpreter import Interpreter
from bayescheck.frontends.pymc.source import Point, Term
from bayescheck.frontends.pymc.statements import Statements
from bayescheck.graph import Array, shape_of
from bayescheck.model import Model, Random
from bayescheck.numeric.series import Loop
from bayescheck.numeric.simulate import draw_variable

_SPREADS = (1e-4, 1e-2, 0.1, 0.3, 1, 1, 2, 4)
_PRIOR_DRAWS = 6
_FARTHEST = 12
"""Beyond this on a log or logit scale, a value has too few digits left to fix its density."""


def dispersed(reading: Statements, model: Model, rng: np.random.Generator) -> Iterator[Point]:
    for spread in _SPREADS:
        yield _point(reading, model, rng, spread, is_drawn=False)
    for _ in range(_PRIOR_DRAWS):
        yield _point(reading, model, rng, 1, is_drawn=True)


def our_values(reading: Statements, point: Point, names: tuple[str, ...]) -> dict[str, Array]:
    """A batch of one."""
    trace = Interpreter(point)
    return {name: np.asarray(trace(reading.values[name]), float)[..., None] for name in names}


def is_reached(term: Term, point: Point) -> bool:
    """Whether the term's transform can give its value."""
    if (transformed := term.transformed) is None:
        return True
    return bool(
        np.allclose(Interpreter(point)(transformed.tensors["backward"]), point[term.value], 1e-5, 1e-9)
    )


def _point(
    reading: Statements, model: Model, rng: np.random.Generator, spread: float, *, is_drawn: bool
) -> Point:
    point = dict(reading.source.start)
    for term in reading.source.free:
        variable, transformed = model.random.get(term.name), term.transformed
        if variable is None and transformed is None:
            continue
        is_whole = variable is not None and variable.discrete
        # Whole numbers are shifted only at the widest spread, as that takes most out of their support.
        can_draw = variable is not None and (term.name not in model.looped or [variable] in model.loops)
        if variable is not None and can_draw and (is_drawn or (is_whole and spread < _SPREADS[-1])):
            drawn = point | {term.value: _draw(variable, our_values(reading, point, variable.parents), rng)}
            if transformed is not None:
                drawn[transformed.raw] = Interpreter(drawn)(transformed.tensors["forward"])
            is_far = transformed is not None and (np.abs(drawn[transformed.raw]) > _FARTHEST).any()
            if (np.abs(drawn[term.value]) < 1e9).all() and not is_far:
                point = drawn
                continue
        moved = term.value if transformed is None else transformed.raw
        noise = spread * rng.standard_normal(np.shape(point[moved]))
        point[moved] = point[moved] + (np.round(noise / 2) if is_whole else noise)
        if transformed is not None:
            point[term.value] = Interpreter(point)(transformed.tensors["backward"])
    return point


def _draw(variable: Random, parents: dict[str, Array], rng: np.random.Generator) -> Array:
    if variable.name in parents:
        return Loop([variable]).draw(parents, rng, 1)[variable.name][..., 0]
    if variable.is_proper:
        return draw_variable(variable, parents, rng, 1)[..., 0]
    wide = 3 * rng.standard_normal(shape_of(variable.dims))
    return np.abs(wide) if variable.node.span[0] == 0 else wide
