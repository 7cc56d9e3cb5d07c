"""Bind `x[k]`: a selection by label, a twin dim, or a lag."""

import ast
from typing import TYPE_CHECKING, cast

import numpy as np

from bayescheck.building.rounding import Tolerant
from bayescheck.errors import listing
from bayescheck.frontends.spec.binding.labels import Value, as_key
from bayescheck.frontends.spec.misreadings.lags import refuse_misread_lag
from bayescheck.graph import Constant, Dim, Dims, Expression, Select, expand
from bayescheck.graph.steps import lag_of
from bayescheck.numeric.evaluate import constant_value

if TYPE_CHECKING:
    from bayescheck.frontends.spec.binding.expressions import Binder


def bind_subscript(binder: "Binder", node: ast.expr, indices: list[ast.expr]) -> Value:
    source = binder.value(node)
    name, dims = ast.unparse(node)[:60], source.expression.dims
    if not 0 < len(indices) <= len(dims):
        has = f"only the dims {listing(dim.name for dim in dims)}" if dims else "no dims"
        raise binder.refuse(f"`{name}` has {has}, so it cannot take {len(indices)} in brackets.")
    own = [_own_dim(binder, index, dims) for index in indices]
    shifted = [_own_dim(binder, _unshifted(index), dims) for index in indices]
    if all(own) or (all(shifted) and len(set(shifted)) == len(shifted)):
        dims = _by_name(cast(list[Dim], shifted), dims)
    chosen = [
        (dim, Constant(named.values, (named,)))
        if named is not None and named.original is dim.original
        else (dim, _key(binder, index, dim, name))
        for dim, index, named in zip(dims, indices, own, strict=False)
        if named is not dim
    ]
    if len(dict(chosen)) < len(chosen):
        raise binder.refuse(f"`{name}` is given two twins of one dim.", "Name each of its dims in order.")
    if not chosen:
        return source
    along, keys = zip(*chosen, strict=True)
    selected: Expression = Select(source.expression, along, keys)
    # A lag is a node of its own, by which the steps of a series are known.
    for dim, key in chosen if len(chosen) > 1 else ():
        if lag_of(earlier := Select(source.expression, (dim,), [key])):
            others, their_keys = zip(*(pair for pair in chosen if pair[0] is not dim), strict=True)
            selected = expand(Select(earlier, others, their_keys), selected.dims)
    return Value(selected, source.over, is_provisional=source.is_provisional)


def _key(binder: "Binder", index: ast.expr, dim: Dim, source: str) -> Expression:
    if (name := _unshifted(index)) is not index:
        refuse_misread_lag(ast.unparse(index), ast.unparse(name), dim, binder.namespace, binder.place)
    key = as_key(binder.value(index), dim, source, binder.place)
    if key.varies or not any(own.original is dim.original for own in key.dims):
        return key
    # A lag or a lead runs off the dim, and has no value there. The first label stands in, as in `steps.lag`.
    tolerant = Tolerant(set())
    labels = constant_value(tolerant.label(tolerant(key), dim))
    if (is_label := dim.positions(labels)[1]).all():
        return key
    filled = Constant(np.where(is_label, labels, dim.values[0]), key.dims)
    return binder.gaps.marked(filled, ~is_label | binder.gaps.cells(key, key.dims))


def _own_dim(binder: "Binder", index: ast.expr, dims: Dims) -> Dim | None:
    """The dim, or twin of one, that `index` merely names, as in `rate[arm]` where `arm` is no column."""
    if not isinstance(index, ast.Name):
        return None
    twins = (twin for twin in binder.namespace.twins if any(twin.original is dim.original for dim in dims))
    kin = (*dims, *(dim.original for dim in dims), *twins)
    dim = next((dim for dim in kin if dim.name == index.id), None)
    return dim if dim is not None and binder.column(dim.name) is None else None


def _unshifted(index: ast.expr) -> ast.expr:
    """The `t` of `t - 1` or `t + 1`; any other index as it is."""
    match index:
        case ast.BinOp(ast.Name() as name, ast.Sub() | ast.Add(), ast.Constant()):
            return name
    return index


def _by_name(named: list[Dim], dims: Dims) -> Dims:
    """The dim that each of `named` stands for: the one in its place, or else its own or its twin."""
    return tuple(
        next(dim for dim in (placed, *(x for x in dims if x is own), *dims) if dim.original is own.original)
        for own, placed in zip(named, dims, strict=False)
    )
