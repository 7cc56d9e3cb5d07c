"""Find the two dims of an ordinal family."""

import ast

import numpy as np

from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.frontends.spec.binding.namespace import list_shape
from bayescheck.graph import Dim


def ordinal_dims(name: str, cutpoints: ast.expr, over: ast.expr | None, binder: Binder) -> tuple[Dim, Dim]:
    """The dim of the cutpoints, and that of the outcomes: without `over`, 0, 1 and so on, as in PyMC."""
    shapes = [list_shape(part) for part in ast.walk(cutpoints) if isinstance(part, ast.List)]
    unnamed = Dim(f"{name}_cutpoint", np.arange(shapes[0][-1] if shapes else 0))
    free = [dim for dim in binder.inside(unnamed).number(cutpoints).dims if dim not in binder.along]
    if not free or not len(free[-1]):
        hint = "Give a list, as `[-1, 1]`, or a variable along a dim that is not on the left."
        raise binder.refuse(f"the cutpoints of `{name}` lie along no dim of their own.", hint)
    cuts = free[-1]
    if over is None:
        return cuts, Dim(f"{name}_category", np.arange(len(cuts) + 1))
    levels = binder.dim(over)
    if not binder.namespace.is_listed(levels):
        hint = f"List them under `dims` from lowest to highest, as `{levels.name}: [low, middle, high]`."
        raise binder.refuse(f"`{name}` needs the order of the labels of `{levels.name}`.", hint)
    if len(cuts) != len(levels) - 1:
        problem = f"`{name}` has {len(cuts):,} cutpoints for the {len(levels):,} labels of `{levels.name}`."
        raise binder.refuse(problem, f"Give {len(levels) - 1:,}: one between each label and the next.")
    return cuts, levels
