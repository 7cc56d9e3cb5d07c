"""Find the twin dim along which the columns of a matrix lie."""

import ast

from bayescheck.errors import listing
from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.graph import Dim


def square_dims(name: str, called: str, binder: Binder) -> tuple[Dim, Dim]:
    """The last two dims on the left, for a variable that is itself a matrix."""
    dims = binder.along[-2:]
    if len(dims) < 2 or dims[0].original is not dims[1].original or len(dims[0]) < 2:
        own = binder.along[-1].original.name if binder.along else "kind"
        hint = f"Write `{name}[{own}, {own}2] ~ {called}(...)`, with `{own}2: {own}` under `dims`."
        raise binder.refuse(
            f"`{name}` is a matrix, so it needs a dim of two labels or more, and its twin.", hint
        )
    return dims[0], dims[1]


def column_dim(name: str, key: str, node: ast.expr, binder: Binder) -> Dim:
    """For the matrix parameter `key`, whose rows lie along the last dim on the left."""
    rows = binder.along[-1]
    kin = [rows.original, *(twin for twin in binder.namespace.twins if twin.original is rows.original)]
    twins = [dim for dim in kin if dim not in binder.along]
    if not twins:
        hint = f"Add `{rows.name}2: {rows.original.name}` under `dims`, and lay `{key}` along both."
        raise binder.refuse(
            f"`{key}` of `{name}` is a matrix, but `{rows.name}` has no twin for its columns.", hint
        )
    dims = binder.inside(twins[0]).number(node).dims
    columns = next((dim for dim in dims if dim in twins), None)
    if columns is None or rows not in dims:
        twin = (columns or twins[0]).name
        problem = f"`{key}` of `{name}` must be a matrix along `{rows.name}` and `{twin}`"
        has = f"it lies along {listing(dim.name for dim in dims)}" if dims else "it is one number"
        hint = f"Its rows are the last dim on the left. A diagonal one is `x * ({rows.name} == {twin})`."
        raise binder.refuse(f"{problem}, but {has}.", hint)
    return columns
