"""Express each unknown through coordinates that may take any real value.

A whole number is the floor of a real one, whose density is flat within each unit step. Bounds may depend
on other unknowns. Under `Simplifier`, densities of these expressions keep their digits at the edges.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
from scipy.special import expit, logit

from bayescheck.distributions.constraints import (
    Correlations,
    Counts,
    Increasing,
    Integers,
    Interval,
    Labels,
    Simplex,
    Support,
    Vectors,
    ZeroSum,
    cell_of,
    total,
)
from bayescheck.errors import NotApplicable
from bayescheck.graph import (
    Along,
    Constant,
    Dim,
    Dims,
    Expression,
    Select,
    Stack,
    Variable,
    apply,
    as_expression,
    barrier,
    expand,
    range_of,
    substitute,
    where,
)
from bayescheck.graph.matrices import (
    Correlation,
    cholesky,
    identity,
    lower_triangle,
)
from bayescheck.model import Random
from bayescheck.numeric.evaluate import constant_value

# Finite, so that range analysis knows that zero times such a coordinate is zero.
_COORDINATE_SPAN = (-1e150, 1e150)


@dataclass(frozen=True)
class Transform:
    """`value` and `log_jacobian` (for each cell of the plate) are expressions of `coordinate`.

    `inverse` gives the coordinate as an expression of the natural value. For a discrete one it also reads
    `fraction_of(variable)`, which is to be uniform. Bounds mention other unknowns by their own names.
    """

    coordinate: Variable
    value: Expression
    log_jacobian: Expression
    inverse: Expression


def coordinate_for(variable: Random, dims: Dims) -> Variable:
    return Variable(f"{variable.name}'", dims, _COORDINATE_SPAN)


def fraction_of(variable: Random) -> Variable:
    return Variable(f"{variable.name}~", variable.dims)


def transform_for(variable: Random, support: Support | None = None) -> Transform:
    """The transform for the variable's support, or for another that holds it."""
    support = variable.support if support is None or variable.support.mixed else support
    u, bounds = coordinate_for(variable, variable.dims), map(as_expression, (support.lower, support.upper))
    match support:
        case Simplex():
            return _simplex(variable)
        case Counts():
            return _counts(variable)
        case Increasing():
            return _increasing(variable, u)
        case ZeroSum():
            return _zero_sum(variable)
        case Vectors() if type(support) is Vectors:
            return Transform(u, u, Constant(0), variable.node)
        case Correlations():
            return _correlations(variable)
        case Labels():
            ranks = rank_transform(variable)
            rank, log_jacobian, inverse = _whole(u, Constant(0), Constant(ranks.coordinate.span[1]))
            value = substitute(ranks.value, {u.name: rank})
            return Transform(u, value, log_jacobian, inverse(ranks.inverse + fraction_of(variable)))
        case Integers():
            (value, log_jacobian, inverse), given = _whole(u, *bounds), variable.node + fraction_of(variable)
        case Interval():
            (value, log_jacobian, inverse), given = _between(u, *bounds), variable.node
        case _:
            raise NotApplicable(f"`{variable.name}` has a support with no transform to the real line.")
    return Transform(u, expand(value, variable.dims), log_jacobian, expand(inverse(given), variable.dims))


def rank_transform(variable: Random) -> Transform:
    """A finite unknown as the rank of its value among those that it can take, counted from 0."""
    lower, upper = variable.node.span
    dim = variable.labels
    if dim is None or dim.is_consecutive:
        rank = Variable(f"{variable.name}'", variable.dims, (0, upper - lower), integer=True)
        return Transform(rank, rank + lower, Constant(0), variable.node - lower)
    rank = Variable(f"{variable.name}'", variable.dims, (0, len(dim) - 1), integer=True)
    ranks, order = Dim("rank", np.arange(len(dim))), np.argsort(dim.values)
    value = Select(Constant(dim.values[order], (ranks,)), (ranks,), [rank])
    inverse = Select(Constant(np.argsort(order), (dim,)), (dim,), [variable.node])
    return Transform(rank, value, Constant(0), inverse)


type _Mapping = tuple[Expression, Expression, Callable[[Expression], Expression]]


def _between(u: Expression, lower: Expression, upper: Expression) -> _Mapping:
    lower, upper = (end if end.varies else Constant(constant_value(end), end.dims) for end in (lower, upper))
    for bound, infinity in ((lower, -math.inf), (upper, math.inf)):
        if isinstance(bound, Constant) and 0 < np.mean(is_open := bound.value == infinity) < 1:
            # Only some cells have this bound. In the others, a finite stand-in keeps slopes finite.
            ends = Constant(np.where(is_open, 0, bound.value), bound.dims), Constant(infinity)
            either = (_between(u, end, upper) if bound is lower else _between(u, lower, end) for end in ends)
            return _chosen(Constant(~is_open, bound.dims), *either)
    has_lower, has_upper = range_of(lower).upper > -math.inf, range_of(upper).lower < math.inf
    if has_lower and has_upper:
        width = upper - lower
        log_jacobian = np.log(width) + np.log(expit(u)) + np.log(expit(-u))
        return lower + width * expit(u), log_jacobian, lambda x: logit((x - lower) / width)
    if has_lower:
        return lower + np.exp(u), u, lambda x: np.log(x - lower)
    if has_upper:
        return upper - np.exp(u), u, lambda x: np.log(upper - x)
    return u, Constant(0), lambda x: x


def _chosen(condition: Expression, then: _Mapping, otherwise: _Mapping) -> _Mapping:
    value, log_jacobian = (where(condition, then[at], otherwise[at]) for at in (0, 1))
    return value, log_jacobian, lambda x: where(condition, then[2](x), otherwise[2](x))


def _whole(u: Expression, lower: Expression, upper: Expression) -> _Mapping:
    real, log_jacobian, inverse = _between(u, lower, upper + 1)
    return apply(np.minimum, np.floor(real), upper), log_jacobian, inverse


def _increasing(variable: Random, u: Variable) -> Transform:
    """Each cell lies between the one before it and the least upper bound of those from it on."""
    event, (lower, upper) = variable.dims[-1], variable.distribution.bounds
    uppers = [cell_of(upper, event, position) for position in range(len(event))]
    if event in upper.dims:
        uppers = list(accumulate(reversed(uppers), partial(apply, np.minimum)))[::-1]

    def least(position: int, before: Expression | None) -> Expression:
        own = cell_of(lower, event, position)
        return own if before is None else apply(np.maximum, own, before) if event in lower.dims else before

    values: list[Expression] = []
    inverses, given = [], None
    log_jacobian: Expression = Constant(0)
    for position, most in enumerate(uppers):
        part = cell_of(u, event, position)
        value, step, _ = _between(part, least(position, values[-1] if values else None), most)
        inverse = _between(part, least(position, given), most)[2]
        given, log_jacobian = cell_of(variable.node, event, position), log_jacobian + step
        values.append(value)
        inverses.append(inverse(given))
    return Transform(
        u, expand(Stack(event, values), variable.dims), log_jacobian, expand(Stack(event, inverses), u.dims)
    )


def _free_dim(variable: Random) -> Dim:
    event = variable.dims[-1]
    return Dim(f"{event.name}'", np.arange(len(event) - 1))


def _simplex(variable: Random) -> Transform:
    """Log ratios to the last share."""
    event, free = variable.dims[-1], _free_dim(variable)
    u = coordinate_for(variable, (*variable.plate, free))
    position = Constant(np.arange(len(event)), (event,))
    ratios = where(position < len(free), Select(u, (free,), [apply(np.minimum, position, len(free) - 1)]), 0)
    shifted = ratios - Along("max", ratios, event)
    log_shares = shifted - np.log(total(np.exp(shifted), event))
    leading, last = Constant(event.values[:-1], (free,)), Constant(event.values[-1])
    logs = np.log(variable.node)
    inverse = Select(logs, (event,), [leading]) - Select(logs, (event,), [last])
    value = expand(np.exp(log_shares), variable.dims)
    return Transform(u, value, total(log_shares, event), expand(inverse, u.dims))


def _zero_sum(variable: Random) -> Transform:
    """A reflection that takes the last axis to the diagonal. It keeps lengths, and so volumes."""
    event, free = variable.dims[-1], _free_dim(variable)
    u, root = coordinate_for(variable, (*variable.plate, free)), math.sqrt(len(event))
    position = Constant(np.arange(len(event)), (event,))
    leading = Select(u, (free,), [apply(np.minimum, position, len(free) - 1)])
    value = where(position < len(free), leading - total(u, free) / (root**2 + root), -total(u, free) / root)
    given = Select(variable.node, (event,), [Constant(event.values[:-1], (free,))])
    inverse = given - cell_of(variable.node, event, len(free)) / (root + 1)
    return Transform(u, expand(value, variable.dims), Constant(0), expand(inverse, u.dims))


def _correlations(variable: Random) -> Transform:
    """The inverse tanh of each partial correlation given the earlier columns. An LKJ's are independent."""
    rows, columns = variable.event_dims
    size, (below, left) = len(rows), np.tril_indices(len(rows), -1)
    pairs = Dim(f"{rows.name}'", np.arange(len(below)))
    u, places = coordinate_for(variable, (*variable.plate, pairs)), np.zeros((size, size))
    places[below, left] = pairs.values

    def laid_out(x: Expression) -> Expression:
        return lower_triangle(rows, columns, 0) * Select(x, (pairs,), [Constant(places, (rows, columns))])

    # Each takes its share of what is left of its row's length.
    log_rest = np.log(expit(2 * u)) + np.log(expit(-2 * u)) + math.log(4)
    logs = laid_out(log_rest)
    factor = (laid_out(apply(np.tanh, u)) + identity(rows, columns)) * np.exp(
        (Along("cumsum", logs, columns) - logs) / 2
    )
    log_jacobian = total(Constant((size - left) / 2, (pairs,)) * log_rest, pairs)

    given = cholesky(variable.node, rows, columns)
    shares = given / np.sqrt(1 - Along("cumsum", np.square(given), columns) + np.square(given))
    keys = [Constant(dim.values[at], (pairs,)) for dim, at in ((rows, below), (columns, left))]
    inverse = logit((1 + Select(shares, (rows, columns), keys)) / 2) / 2
    value = expand(Correlation(factor, rows, columns), variable.dims)
    return Transform(u, value, log_jacobian, expand(inverse, u.dims))


def _counts(variable: Random) -> Transform:
    """Each count but the last is the floor of a share of their room, and the last is what is left."""
    event, shares, n = variable.dims[-1], _simplex(variable), variable.distribution.bounds[1]
    is_free, room = Constant(np.arange(len(event)) < len(event) - 1, (event,)), n + len(event) - 1
    counts = is_free * np.floor(room * shares.value)
    left = n - total(counts, event)
    log_jacobian = shares.log_jacobian + (len(event) - 1) * np.log(room) + barrier(left >= 0)
    reals = is_free * (variable.node + fraction_of(variable))
    given = where(is_free, reals, room - total(reals, event))
    inverse = substitute(shares.inverse, {variable.name: expand(given, variable.dims)})
    return Transform(
        shares.coordinate, expand(where(is_free, counts, left), variable.dims), log_jacobian, inverse
    )
