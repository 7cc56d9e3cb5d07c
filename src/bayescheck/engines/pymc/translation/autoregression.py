"""Recognise the hidden series that PyMC has a class for: a Gaussian random walk, or an AR(1)."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.tensors import Tensor, Translator
from bayescheck.graph import Constant, Dim, Expression, Variable, variables_in
from bayescheck.graph.steps import lag_of
from bayescheck.model import Random

_ZERO, _ONE = Constant(0), Constant(1)


def autoregression(variable: Random, translate: Translator) -> Callable[..., Tensor] | None:
    """PyMC's class with its parameters, if one fits."""
    arguments = variable.distribution.arguments
    is_plain = variable.family.name == "Normal" and arguments.keys() == {"mu", "sigma"}
    if not is_plain or variable.observed is not None or variable.whole or len(variable.dims) != 1:
        return None
    (first_mu, mu), (first_sigma, sigma) = (_split(arguments[x], *variable.dims) for x in ("mu", "sigma"))
    if (line := _line(mu, variable.name)) is None:
        return None
    parts = [first_mu, first_sigma, sigma, *line]
    if any(part.dims for part in parts) or not translate.values.keys() >= {*variables_in(*parts)}:
        return None
    *first, spread, intercept, slope = (translate(part).tensor for part in parts)
    shared = {"sigma": spread, "init_dist": pm.Normal.dist(*first)}
    if line[1] is _ONE:
        return partial(pm.GaussianRandomWalk, mu=intercept, **shared)
    return partial(pm.AR, rho=pt.stack([intercept, slope]), constant=True, **shared)


def _split(parameter: Expression, time: Dim) -> tuple[Expression, Expression]:
    """What it is at the first step, and at the others."""
    if parameter.op == "where" and not variables_in(condition := parameter.children[0]):
        translate = Translator()
        (holds,) = evaluate([translate.full(translate(condition), (time,))])
        if np.all((holds[1:] != 0) != (holds[0] != 0)):
            _, then, otherwise = parameter.children
            return (then, otherwise) if holds[0] else (otherwise, then)
    return parameter, parameter


def _line(node: Expression, name: str) -> tuple[Expression, Expression] | None:
    """The intercept, and the slope by the last step of the series `name`, if it is linear in that."""
    if name not in variables_in(node):
        return node, _ZERO
    if lag_of(node) == 1 and isinstance(node.children[0], Variable):
        return _ZERO, _ONE
    if node.op not in ("add", "subtract", "multiply"):
        return None
    first, second = (_line(child, name) for child in node.children)
    if first is None or second is None:
        return None
    (a, b), (c, d) = first, second
    if node.op == "multiply":
        return (a * c, a * d + b * c) if b is _ZERO or d is _ZERO else None
    if node.op == "subtract":
        return a - c, b if d is _ZERO else b - d
    return a + c, b if d is _ZERO else d if b is _ZERO else b + d
