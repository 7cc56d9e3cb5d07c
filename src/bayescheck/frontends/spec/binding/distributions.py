"""Bind the right side of `~` to a distribution."""

import ast
from dataclasses import replace

import numpy as np

from bayescheck.distributions import FAMILIES, Distribution, Family
from bayescheck.distributions.calls import WRAPPER_NAMES, keys_of
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.errors import did_you_mean, listing
from bayescheck.frontends.spec.binding.beliefs import BELIEF_KEYWORDS, beta_from_belief
from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.frontends.spec.binding.matrices import column_dim, square_dims
from bayescheck.frontends.spec.binding.namespace import list_shape
from bayescheck.frontends.spec.binding.ordinal import ordinal_dims
from bayescheck.frontends.spec.binding.wrappers import WrapperCall
from bayescheck.graph import Constant, Dim, Expression, Stack, walk

_FOREIGN_KEYWORDS = {
    "observed": "To observe it, give data called `{name}`.",
    **dict.fromkeys(["shape", "size", "dims"], "Dims go on the left, as in `{name}[group]`."),
}


def bind_distribution(name: str, node: ast.expr, binder: Binder) -> tuple[Distribution, str]:
    """The distribution of the variable `name`, and its resolved form if it was stated as a belief."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        hint = "Write a call such as `Beta(1, 1)`; for a formula, write = in place of ~."
        raise binder.refuse(f"`{name}` needs a distribution after ~.", hint)
    called = node.func.id
    if called in WRAPPER_NAMES:
        given = _arguments(name, node, keys_of(called), WRAPPER_NAMES[called][1], binder)
        return WrapperCall(name, called, binder, bind_distribution, _bind_family, _number).bound(given)
    if called not in FAMILIES:
        known = [*FAMILIES, *WRAPPER_NAMES]
        hint = did_you_mean(called, known, f"The distributions are {listing(known, 70)}.")
        raise binder.refuse(f"`{called}` is not a distribution.", hint)
    family = FAMILIES[called]
    has_outcomes = family.vector_parameters and not family.event_rank
    extra = BELIEF_KEYWORDS if family is Beta else ("over",) if has_outcomes else ()
    given = _arguments(name, node, [*family.domains, *extra], family.positional, binder)
    return _bind_family(name, family, given, binder)


def _number(name: str, node: ast.expr, binder: Binder) -> Expression:
    expression = binder.number(node)
    refuse_stray_dims(name, expression, binder)
    return expression


def _bind_family(
    name: str, family: Family, given: dict[str, ast.expr], binder: Binder
) -> tuple[Distribution, str]:
    if given.keys() & set(BELIEF_KEYWORDS):
        shapes, note = beta_from_belief(name, given, binder)
        return Distribution(family, shapes), note
    over = given.pop("over", None)
    form = family.form_for(given)
    if form is None:
        forms = " or ".join(f"({', '.join(form)})" for form in family.forms)
        problem = f"`{name}` gives {family.name} {listing(given) or 'no parameters'}."
        raise binder.refuse(problem, f"It takes {forms}.")
    own_dim: Dim | None
    if "cutpoints" in given:
        own_dim, levels = ordinal_dims(name, given["cutpoints"], over, binder)
    elif family.event_rank == 2:
        own_dim, levels = square_dims(name, family.name, binder)
    else:
        own_dim, levels = _own_dim(name, family, given, over, binder), None
    arguments: dict[str, Expression] = {}
    for key in form:
        within = binder.inside(own_dim) if own_dim and key in family.vector_parameters else binder
        if key in family.matrix_parameters:
            within = binder.inside(levels := column_dim(name, key, given[key], binder))
        elif family.event_rank and key not in family.vector_parameters:
            within = replace(binder, along=binder.along[: -family.event_rank])
        arguments[key] = within.number(given[key]) if key in given else Constant(family.defaults[key])
        refuse_stray_dims(name, arguments[key], within)
    return Distribution(family, arguments, own_dim, over=levels).mapped(lambda argument: argument), ""


def refuse_stray_dims(name: str, expression: Expression, binder: Binder) -> None:
    for dim in expression.dims:
        if dim not in binder.along:
            hint = f"Add `{dim.name}` on the left, select a label, or reduce with `sum(..., {dim.name})`."
            if binder.along and binder.namespace.data_named(dim.name):
                hint = f"Select by the column, as in `x[{dim.name}]`."
            raise binder.refuse(
                f"the right side of `{name}` varies along `{dim.name}`, but the left does not.", hint
            )


def _arguments(
    name: str, call: ast.Call, keys: list[str], positional: int, binder: Binder
) -> dict[str, ast.expr]:
    called = ast.unparse(call.func)
    if len(call.args) > positional:
        hint = f"Name them: {listing(f'{key}=' for key in keys[positional:])}." if keys[positional:] else ""
        problem = (
            f"`{name}` gives {called} {len(call.args)} parameters without keywords; it takes {positional}."
        )
        raise binder.refuse(problem, hint)
    given = dict(zip(keys, call.args, strict=False))
    for keyword in call.keywords:
        key = keyword.arg or "**"
        if key not in keys:
            hint = did_you_mean(key, keys, f"Its parameters are {listing(keys, 12) or 'none'}.")
            hint += " " + _FOREIGN_KEYWORDS.get(key, "").format(name=name)
            raise binder.refuse(f"`{name}` gives {called} `{key}`, which it does not take.", hint)
        if key in given:
            raise binder.refuse(f"`{name}` gives {called} `{key}` twice.")
        given[key] = keyword.value
    return given


def _own_dim(
    name: str, family: Family, given: dict[str, ast.expr], over: ast.expr | None, binder: Binder
) -> Dim | None:
    if not (family.vector_parameters or family.event_rank):
        return None
    if family.event_rank:
        if not binder.along or len(binder.along[-1]) < 2:
            hint = f"Write `{name}[kind] ~ {family.name}(...)`, where `kind` has two labels or more."
            raise binder.refuse(f"`{name}` is a vector, so it needs a dim.", hint)
        return binder.along[-1]
    if over is not None:
        return binder.dim(over)
    for node in given.values():
        shapes = [list_shape(part) for part in ast.walk(node) if isinstance(part, ast.List)]
        unnamed = Dim(f"{name}_category", np.arange(shapes[0][-1] if shapes else 0))
        p = binder.inside(unnamed).number(node)
        if any(isinstance(part, Stack) and part.dim is unnamed for part in walk([p])) and len(unnamed):
            return unnamed
        if free := [dim for dim in p.dims if dim not in binder.along] or list(p.dims):
            return free[-1]
    raise binder.refuse(f"`{name}` has no labels to choose from.", "Name their dim with `over=`.")
