"""The values that each variable can take, worked out from PyMC's classes and not from our families.

The engine sums over these values and trusts these bounds. Were they ours, one wrong support would mislead
every engine alike.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.distributions import Distribution, Truncated
from bayescheck.engines.pymc.internals import PositiveContinuous, SimplexContinuous, UnitContinuous
from bayescheck.errors import NotApplicable
from bayescheck.graph import Expression, Range, Variable, range_of, substitute
from bayescheck.graph.ranges import range_of_values
from bayescheck.model import Model, Random

_OUT_OF_N = (pm.Binomial, pm.BetaBinomial, pm.Multinomial, pm.DirichletMultinomial, pm.HyperGeometric)
_KINDS = {
    pm.ChiSquared: pm.Gamma,
    pm.LogitNormal: UnitContinuous,
    pm.OrderedLogistic: pm.Categorical,
    pm.OrderedProbit: pm.Categorical,
}
"""These only build another distribution, so their own classes say nothing of their values."""


def pymc_class(distribution: Distribution) -> Any:
    if distribution.inner and not isinstance(distribution, Truncated):
        raise NotApplicable(f"the PyMC engine has no translation of {distribution.family.name}.")
    return getattr(pm, distribution.family.name)


def _kind(variable: Random) -> Any:
    family = pymc_class(variable.distribution.base)
    return _KINDS.get(family, family)


def is_discrete(variable: Random) -> bool:
    return issubclass(_kind(variable), pm.Discrete)


def is_finite(variable: Random) -> bool:
    return is_discrete(variable) and all(map(math.isfinite, variable.node.span))


def bounding_arguments(distribution: Distribution) -> tuple[list[Expression], list[Expression]]:
    """The arguments, of all layers, that bound a value from below, and those that bound it from above."""
    lowers, uppers = [], []
    for layer in distribution.layers:
        above = ("upper", "n") if pymc_class(layer) in _OUT_OF_N else ("upper",)
        lowers += [x for name, x in layer.arguments.items() if name in ("lower", "m")]
        uppers += [x for name, x in layer.arguments.items() if name in above]
    return lowers, uppers


def with_own_supports(model: Model) -> Model:
    """The model with the span of every variable found anew. A span may be wider than the support."""
    nodes: dict[str, Expression] = {}
    moved, ranges, random = partial(substitute, by_name=nodes, memo={}), dict[Expression, Range](), {}
    for name, variable in model.random.items():
        variable = replace(variable, distribution=variable.distribution.mapped(moved))
        lower, upper, integer = _range(variable, ranges)
        nodes[name] = node = Variable(name, variable.dims, (lower, upper), integer)
        random[name] = replace(variable, node=node)
    return replace(replace(model, random={}).mapped(moved), random=random)


def _range(variable: Random, ranges: dict[Expression, Range]) -> Range:
    family, dim = _kind(variable), variable.distribution.over or variable.distribution.dim
    if family is pm.VonMises:
        return Range(-math.pi, math.pi)
    if family is pm.Categorical and dim is not None:
        return range_of_values(dim.values)
    is_proportion = issubclass(family, UnitContinuous | SimplexContinuous | pm.Bernoulli)
    is_count = is_discrete(variable) and family is not pm.DiscreteUniform
    least = 0 if is_proportion or is_count or issubclass(family, PositiveContinuous) else -math.inf
    lowers, uppers = bounding_arguments(variable.distribution)
    lower = max([least, *(range_of(bound, ranges).lower for bound in lowers)])
    upper = min([1 if is_proportion else math.inf, *(range_of(bound, ranges).upper for bound in uppers)])
    if not is_discrete(variable):
        return Range(lower, upper)
    # A bound such as 0.3 * 10 may have been rounded to just inside a whole number.
    return Range(float(np.ceil(lower - 1e-9)), float(np.floor(upper + 1e-9)), integer=True)
