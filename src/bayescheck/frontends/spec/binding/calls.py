"""Bind a call of a function, such as `log(x)` or `mean(x, row, by=group)`."""

import ast
from typing import TYPE_CHECKING

from bayescheck.distributions import FAMILIES
from bayescheck.distributions.calls import WRAPPER_NAMES
from bayescheck.errors import did_you_mean, listing
from bayescheck.frontends.spec.binding.labels import Value
from bayescheck.frontends.spec.binding.namespace import refuse_huge
from bayescheck.frontends.spec.binding.reductions import Groups
from bayescheck.graph import Array, Dim
from bayescheck.graph.declarations import ALONG_A_DIM
from bayescheck.graph.ops.functions import ALONG, OF_ONE, OF_TWO, WITHIN_GROUPS, Pool

if TYPE_CHECKING:
    from bayescheck.frontends.spec.binding.expressions import Binder

_FUNCTIONS = OF_ONE | OF_TWO | ALONG


def bind_call(binder: "Binder", name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Value:
    if name not in _FUNCTIONS:
        if name in FAMILIES or name in WRAPPER_NAMES:
            raise binder.refuse(f"{name} is a distribution, not a function.", f"Write `name ~ {name}(...)`.")
        known = list(_FUNCTIONS)
        hint = did_you_mean(name, known, f"The functions are {listing(known, 40)}.")
        raise binder.refuse(f"`{name}` is not a function.", hint)
    by = keywords[0].value if name in WITHIN_GROUPS and [word.arg for word in keywords] == ["by"] else None
    if (keywords and by is None) or len(arguments) != (1 if name in OF_ONE else 2):
        usages = {"x": OF_ONE, "x, dim": ALONG, "a, b": OF_TWO, "x, dim, by=column": WITHIN_GROUPS}
        calls = (f"`{name}({usage})`" for usage, names in usages.items() if name in names)
        raise binder.refuse(f"`{name}` is called wrongly.", f"Write {' or '.join(calls)}.")
    if name not in ALONG or (name in OF_TWO and by is None and not _names_dim(binder, arguments[1])):
        return Value((OF_ONE | OF_TWO)[name](*map(binder.number, arguments)))
    dim = binder.dim(arguments[1])
    operand = binder.inside(dim).number(arguments[0])
    if dim not in operand.dims:
        raise binder.refuse(
            f"`{ast.unparse(arguments[0])[:60]}` has no dim `{dim.name}` to take the {name} along."
        )
    gives_label = name in ALONG_A_DIM and ALONG_A_DIM[name].gives_label
    pool = Pool(dim) if by is None else Groups(dim, _grouping(binder, dim, by), binder.place)
    return Value(ALONG[name](pool, operand), dim if gives_label and dim.is_text else None)


def _grouping(binder: "Binder", dim: Dim, by: ast.expr) -> dict[Dim, Array]:
    """For each column that `by` names, the group that each label of `dim` is in."""
    grouping = {}
    for node in (by.elts if isinstance(by, ast.List | ast.Tuple) else []) or [by]:
        positions = binder.namespace.membership(dim, node.id) if isinstance(node, ast.Name) else None
        if positions is None:
            problem = f"`by={ast.unparse(node)[:60]}` is not a column of labels along `{dim.name}`."
            hint = f"Name one, without quotes; for other groups, write `sum(x * (z == k), {dim.name})`."
            raise binder.refuse(problem, hint)
        grouping[binder.dim(node)] = positions
    refuse_huge(tuple(grouping), binder.place)
    return grouping


def _names_dim(binder: "Binder", node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and binder.namespace.is_dim(node.id)
