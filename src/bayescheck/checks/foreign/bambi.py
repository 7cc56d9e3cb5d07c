"""Bambi samples a model with centred predictors, and then moves each intercept back to the raw ones.

The predictors' means are not in the PyMC model, so the move cannot be undone. An intercept may have any
alias, so it is known by its place: it is added to the product of centred predictors and their coefficients.
"""

import numpy as np

from bayescheck.graph import Dim, Expression, variables_in, walk
from bayescheck.model import Model
from bayescheck.numeric.evaluate import constant_value


def centred_intercepts(model: Model) -> list[str]:
    roots = [
        *(variable.expression for variable in model.derived.values()),
        *(part for variable in model.random.values() for part in variable.inputs),
    ]
    found: list[str] = []
    for first, effect in (node.children for node in walk(roots) if node.op == "add"):
        for rows in _centred_along(effect):
            if len(names := variables_in(first)) == 1 and _is_level(first, rows):
                found += names
    return list(dict.fromkeys(found))


def _centred_along(effect: Expression) -> list[Dim]:
    """The dims along which the data in a product with coefficients has a mean of zero."""
    product = effect
    while product.op in ("sum", "expand"):
        (product,) = product.children
    if product.op != "multiply" or not product.varies:
        return []
    dims = []
    for data in (factor for factor in product.children if not factor.varies):
        x = constant_value(data)
        for axis, dim in enumerate(data.dims):
            if dim in effect.dims and np.all(np.abs(x.mean(axis)) <= 1e-6 * np.abs(x).max(axis)):
                dims.append(dim)
    return dims


def _is_level(x: Expression, rows: Dim) -> bool:
    """Whether it is the same in every row, but for offsets."""
    if not x.varies or rows not in x.dims:
        return True
    return x.op in ("add", "expand") and all(_is_level(part, rows) for part in x.children)
