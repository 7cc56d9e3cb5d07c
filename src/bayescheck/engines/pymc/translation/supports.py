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

from bayescheck.distributions import Distribution
from bayescheck.engines.pymc.internals import PositiveContinuous, SimplexContinuous, UnitContinuous
from bayescheck.engines.pymc.translation.potential import Potential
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
    name = distribution.family.name
    if name == "Potential":
        return Potential
    if name == "MissingCells":
        return pm.MvNormal
    if name in ("ZeroInflated", "Hurdle"):
        return getattr(pm, name + distribution.inner[0].family.name)
    if name in ("Component", "Ordered"):
        return pymc_class(distribution.inner[0])
    if distribution.inner and name not in ("Truncated", "Censored", "Mixture"):
        raise NotApplicable(f"the PyMC engine has no translation of {name}.")
    return getattr(pm, name)


def _kind(distribution: Distribution) -> Any:
    family = pymc_class(distribution)
    return _KINDS.get(family, family)


def is_discrete(variable: Random) -> bool:
    return issubclass(_kind(next(variable.distribution.layers)), pm.Discrete)


def is_finite(variable: Random) -> bool:
    return is_discrete(variable) and all(map(math.isfinite, variable.node.span))


def is_gaps(variable: Random) -> bool:
    """Whether it is the missing steps of an observed series."""
    return variable.whole is not None and variable.whole.dims != variable.dims


def has_loose_bounds(variable: Random) -> bool:
    """Whether its bounds may follow the past, though its cells are no series that could be placed in turn."""
    return is_gaps(variable) and any(
        x.varies for side in bounding_arguments(variable.distribution) for x in side
    )


def bounding_arguments(distribution: Distribution) -> tuple[list[Expression], list[Expression]]:
    """The arguments, of all layers, that bound a value from below, and those that bound it from above."""
    sides = [_own_bounds(layer) for layer in distribution.layers]
    return [x for lowers, _ in sides for x in lowers], [x for _, uppers in sides for x in uppers]


def _own_bounds(layer: Distribution) -> tuple[list[Expression], list[Expression]]:
    below = {pm.Pareto: "m", pm.Wald: "alpha"}.get(pymc_class(layer), "lower")
    above = ("upper", "n") if pymc_class(layer) in _OUT_OF_N else ("upper",)
    lowers = [x for name, x in layer.arguments.items() if name == below]
    return lowers, [x for name, x in layer.arguments.items() if name in above]


def with_own_supports(model: Model) -> Model:
    """The model with the span of every variable found anew. A span may be wider than the support."""
    # A series is read before its span is found: at first as if it had none.
    once = _with_spans(model, {name: Variable(name, model.random[name].dims) for name in model.looped})
    return (
        _with_spans(once, {name: once.random[name].node for name in model.looped}) if model.looped else once
    )


def _with_spans(model: Model, nodes: dict[str, Expression]) -> Model:
    moved, ranges, random = partial(substitute, by_name=nodes, memo={}), dict[Expression, Range](), {}
    for name, variable in model.random.items():
        variable = replace(variable, distribution=variable.distribution.mapped(moved))
        lower, upper, integer = _range(variable, ranges)
        nodes[name] = node = Variable(name, variable.dims, (lower, upper), integer)
        random[name] = replace(variable, node=node)
    return replace(replace(model, random={}).mapped(moved), random=random)


def _range(variable: Random, ranges: dict[Expression, Range]) -> Range:
    innermost = next(variable.distribution.layers)
    if _kind(innermost) is pm.Categorical and (dim := innermost.over or innermost.dim) is not None:
        return range_of_values(dim.values)
    lower, upper = _span(variable.distribution, ranges)
    if not is_discrete(variable):
        return Range(lower, upper)
    # A bound such as 0.3 * 10 may have been rounded to just inside a whole number.
    return Range(float(np.ceil(lower - 1e-9)), float(np.floor(upper + 1e-9)), integer=True)


def _span(distribution: Distribution, ranges: dict[Expression, Range]) -> tuple[float, float]:
    family = _kind(distribution)
    lowers, uppers = ([range_of(bound, ranges) for bound in side] for side in _own_bounds(distribution))
    if distribution.inner:
        leasts, mosts = zip(*(_span(held, ranges) for held in distribution.inner), strict=True)
        least, most = min(leasts), max(mosts)
    elif family is pm.LKJCorr:
        least, most = -1, 1
    elif family is pm.VonMises:
        least, most = -math.pi, math.pi
    else:
        is_proportion = issubclass(family, UnitContinuous | SimplexContinuous | pm.Bernoulli)
        is_count = issubclass(family, pm.Discrete) and family is not pm.DiscreteUniform
        least = 0 if is_proportion or is_count or issubclass(family, PositiveContinuous) else -math.inf
        most = 1 if is_proportion else math.inf
    if distribution.family.name == "Censored":  # A bound beyond all values takes them all.
        least, most = min([least, *(x.lower for x in uppers)]), max([most, *(x.upper for x in lowers)])
    return max([least, *(x.lower for x in lowers)]), min([most, *(x.upper for x in uppers)])
