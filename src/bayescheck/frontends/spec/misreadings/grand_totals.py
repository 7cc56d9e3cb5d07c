"""Catch `average[group] = mean(p, row)`, which reads as a mean for each group and is the grand mean."""

import ast
from collections.abc import Iterator, Mapping
from typing import TypeGuard

from bayescheck.errors import BadInput
from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.frontends.spec.binding.labels import Value
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.syntax.statements import Statement, names_in
from bayescheck.graph import Dim, Expression, variables_in
from bayescheck.graph.ops.functions import REDUCTIONS
from bayescheck.model import Model
from bayescheck.model.gaps import Gaps


def refuse_ungrouped_reductions(model: Model, namespace: Namespace, defined: Mapping[str, Value]) -> None:
    for name, statement in namespace.statements.items():
        calls = [node for node in ast.walk(statement.body) if _is_reduction(node, namespace)]
        if not calls or not statement.dims:
            continue
        binder = Binder(namespace, defined, {}, Gaps(), statement.place, defined[name].expression.dims, True)
        grouped = names_in(*(word.value for call in calls for word in call.keywords))
        for group in binder.along:
            # Whoever writes `by=` on one reduction means its absence from another.
            if group.name not in grouped:
                for call in _suspects(statement.body, group, binder):
                    _refuse_if_ungrouped(call, group, statement, model, binder)


def _is_reduction(node: ast.AST, namespace: Namespace) -> TypeGuard[ast.Call]:
    match node:
        case ast.Call(ast.Name(name), [_, ast.Name(dim)]):
            return name in REDUCTIONS and namespace.is_dim(dim)
    return False


def _suspects(node: ast.AST, group: Dim, binder: Binder) -> Iterator[ast.Call]:
    """The reductions, but for those that a figure of each group is set against, as in `m - mean(y, row)`."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Call() if _is_reduction(node, binder.namespace):
            yield node
            binder = binder.inside(binder.dim(node.args[1]))
        case ast.BinOp(left, ast.Sub() | ast.Div(), right) if _holds_reduction(right, binder):
            # Over a sum, it may as well be a group's events over its own exposure.
            is_rate = isinstance(node.op, ast.Div) and ast.unparse(right).startswith("sum(")
            if _varies(left, group, binder) and not is_rate:
                children = [left]
        case ast.Compare(left, _, rights) if _holds_reduction(node, binder):
            children = [side for side in (left, *rights) if _varies(side, group, binder)] or children
    for child in children:
        yield from _suspects(child, group, binder)


def _holds_reduction(node: ast.expr, binder: Binder) -> bool:
    return any(_is_reduction(part, binder.namespace) for part in ast.walk(node))


def _bound(node: ast.expr, binder: Binder) -> Expression | None:
    try:
        return binder.value(node).expression
    except BadInput:  # A list along a Categorical's outcomes binds only in its place.
        return None


def _varies(node: ast.expr, group: Dim, binder: Binder) -> bool:
    return (expression := _bound(node, binder)) is None or group in expression.dims


def _refuse_if_ungrouped(
    call: ast.Call, group: Dim, statement: Statement, model: Model, binder: Binder
) -> None:
    namespace, dim, reduced = binder.namespace, binder.dim(call.args[1]), _bound(call, binder)
    if reduced is None or group in reduced.dims:
        return
    has_column = dim not in binder.along and namespace.leads_to(dim.name, group.name)
    if statement.kind == "derived":
        whole = binder.defined[statement.name].expression
        is_flat = whole.op == "expand" and group not in whole.children[0].dims
        is_rows = group.name in namespace.tables or (dim is group and not namespace.data_named(group.name))
        is_slip = has_column or (is_flat and not is_rows)
    else:
        # An exchangeable prior is often centred on the mean of all the data.
        is_data = all(model.random[name].observed is not None for name in variables_in(reduced))
        is_slip = has_column and not (is_data and model.random[statement.name] in model.unknowns)
    if is_slip:
        text, op, operand = ast.unparse(call), ast.unparse(call.func), ast.unparse(call.args[0])
        rows = "row" if dim is group else dim.name
        raise binder.refuse(
            f"`{text[:80]}` runs over every `{dim.name}`, so it is the same for each `{group.name}`.",
            f"For each group's own, write `{op}({operand[:60]}, {rows}, by={group.name})`. "
            f"If the overall {op} is meant, give it a line of its own, with no dims.",
        )
