"""Bind a call of a distribution that holds others."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.distributions import FAMILIES, Distribution, Family, Truncated
from bayescheck.distributions.calls import WRAPPER_NAMES
from bayescheck.distributions.censored import CENSORED, Censored, has_flags
from bayescheck.distributions.constraints import Interval
from bayescheck.distributions.mixture import MOST_COMPONENTS, Mixture
from bayescheck.distributions.ordered import MOST_UNLIKE_CELLS, Ordered
from bayescheck.distributions.wrappers import is_truncated_family
from bayescheck.distributions.zeros import Hurdle, ZeroInflated
from bayescheck.errors import BadInput
from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.frontends.spec.binding.namespace import list_shape
from bayescheck.graph import Constant, Dim, Expression, cell_count, merged_dims, range_of, variables_in

type Given = dict[str, ast.expr]
type Bound = tuple[Distribution, str]
"""A distribution, and its resolved form if it was stated as a belief."""

_EXAMPLES = {
    "Truncated": "Write `Truncated(Normal(0, 1), lower=0)`.",
    "Censored": "Write `Censored(Weibull(k, scale), upper=10)`, or `right=not died` in place of the bound.",
    "Mixture": "Write `Mixture(w, Normal(mu, 1))`, or `Mixture([0.3, 0.7], [Normal(0, 1), Cauchy(0, 1)])`.",
    "Ordered": "Write `x[k] ~ Ordered(Normal(0, 1))`, where `k` has two labels or more.",
}


@dataclass(frozen=True)
class WrapperCall:
    """The call of `called` in the statement of `name`, with the ways to bind what it holds."""

    name: str
    called: str
    binder: Binder
    bind: Callable[[str, ast.expr, Binder], Bound]
    bind_family: Callable[[str, Family, Given, Binder], Bound]
    bind_number: Callable[[str, ast.expr, Binder], Expression]

    def bound(self, given: Given) -> Bound:
        given = {key: node for key, node in given.items() if ast.unparse(node) != "None"}
        match self.called:
            case "Truncated" | "Censored":
                return self._cut(given)
            case "Mixture":
                return self._mixture(given), ""
            case "Ordered":
                return self._ordered(given)
            case "TruncatedNormal":
                bounds = self._numbers({key: given.pop(key) for key in ("lower", "upper") if key in given})
                normal, _ = self.bind_family(self.name, FAMILIES["Normal"], given, self.binder)
                return Truncated.of(normal, **bounds) if bounds else normal, ""
        if "psi" not in given:
            raise self._refuse(
                f"must give {self.called} `psi`.", "It is the chance of the part that is not zero."
            )
        wrapper = Hurdle if self.called.startswith("Hurdle") else ZeroInflated
        psi = self.bind_number(self.name, given.pop("psi"), self.binder)
        family = FAMILIES[self.called.removeprefix(wrapper.declaration.name)]
        return wrapper.of(self.bind_family(self.name, family, given, self.binder)[0], psi), ""

    def _refuse(self, problem: str, hint: str = "") -> BadInput:
        return self.binder.refuse(f"`{self.name}` {problem}", hint or _EXAMPLES[self.called])

    def _numbers(self, given: Given) -> dict[str, Expression]:
        return {key: self.bind_number(self.name, node, self.binder) for key, node in given.items()}

    def _held(self, node: ast.expr, binder: Binder) -> Bound:
        if not isinstance(node, ast.Call):
            raise self._refuse(
                f"gives {self.called} `{ast.unparse(node)[:60]}` where a distribution belongs."
            )
        held, note = self.bind(self.name, node, binder)
        if has_flags(held):
            hint = f"Write `Censored({self.called}(...), right=...)`."
            raise self._refuse(f"has `left=` or `right=` inside {self.called}.", hint)
        return held, note

    def _cut(self, given: Given) -> Bound:
        if "dist" not in given or len(given) < 2:
            raise self._refuse(f"must give {self.called} a distribution and a bound.")
        inner, note = self._held(given.pop("dist"), self.binder)
        arguments, kind = self._numbers(given), inner.family.name
        if self.called == "Truncated":
            if inner.log_mass(*inner.bounds) is None:
                hint = "Put Censored outside." if isinstance(inner, Censored) else "Use a `require` line."
                raise self._refuse(f"truncates {kind}, which cannot be truncated.", hint)
            return Truncated.of(inner, **arguments), note
        if inner.support.dim is not None or inner.log_tail("log_sf", Constant(0)) is None:
            hint = "Censor a proper distribution of one number, once."
            raise self._refuse(f"censors {kind}, which cannot be censored.", hint)
        if CENSORED.form_for(arguments) is None:
            hint = "Give `lower` and `upper`, or `left` and `right`."
            raise self._refuse("gives Censored both a bound and a condition.", hint)
        for key in sorted(arguments.keys() & {"left", "right"}):
            if not (span := range_of(arguments[key])).integer or span.lower < 0 or span.upper > 1:
                hint = f"Write a comparison, as in `{key}=status == 1`; a limit is `lower=` or `upper=`."
                raise self._refuse(f"needs a condition for `{key}`, which is true or false.", hint)
        return Censored.of(inner, **arguments), note

    def _mixture(self, given: Given) -> Mixture:
        if not given.keys() >= {"w", "comp_dists"}:
            raise self._refuse("must give Mixture weights and components.")
        node, over = given["comp_dists"], self._components(given)
        if len(over) > MOST_COMPONENTS:
            hint = "Choose among so many with a Categorical unknown."
            raise self._refuse(f"mixes {len(over):,} components; the limit is {MOST_COMPONENTS}.", hint)
        w = self.bind_number(self.name, given["w"], self.binder.inside(over))
        # A list lies along the components, unless they are vectors, which take the last dim.
        is_vector = any(getattr(FAMILIES.get(x.id), "event_rank", 0) for x in _names(node))
        along = self.binder.inside(over).along
        within = replace(self.binder, along=(over, *self.binder.along) if is_vector else along)
        if isinstance(node, ast.List):
            if len(node.elts) != len(over):
                raise self._refuse(f"gives Mixture {len(over)} weights, but {len(node.elts)} components.")
            mixture = Mixture.of(w, over, [self._held(item, self.binder)[0] for item in node.elts])
        else:
            held, _ = self._held(node, within)
            if held.dim is over:
                raise self._refuse(
                    f"uses `{over.name}` for its components and within each.", "Name each dim with `over=`."
                )
            mixture = Mixture.of(w, over, held)
        self._refuse_unlike(mixture.held)
        return mixture

    def _components(self, given: Given) -> Dim:
        if "over" in given:
            return self.binder.dim(given["over"])
        shapes = [list_shape(part) for part in ast.walk(given["w"]) if isinstance(part, ast.List)]
        unnamed = Dim(f"{self.name}_component", np.arange(shapes[0][-1] if shapes else 0))
        dims = self.binder.inside(unnamed).number(given["w"]).dims
        if not (free := [dim for dim in dims if dim not in self.binder.along]) or not len(free[-1]):
            hint = "For two components write `[p, 1 - p]`; otherwise name their dim with `over=`."
            raise self._refuse("needs a weight for each component of its Mixture.", hint)
        if unnamed not in free or isinstance(given["comp_dists"], ast.List):
            return free[-1]
        # Listed weights go with the dim that the components' parameters lie along, if they name one.
        has_list = any(isinstance(part, ast.List) for part in ast.walk(given["comp_dists"]))
        plain = [x for x in _parameters(given["comp_dists"]) if isinstance(x, ast.Name) or not has_list]
        named = merged_dims(*(self.binder.value(x).expression.dims for x in plain))
        taken = {dim.original for dim in self.binder.along}  # A twin holds the columns of a matrix.
        return next((d for d in named if d.original not in taken and len(d) == len(unnamed)), unnamed)

    def _refuse_unlike(self, held: list[Distribution]) -> None:
        """Only like can be added to like: masses, or densities on the same space."""
        first = held[0]
        for each in held:
            if not each.is_proper:
                raise self._refuse(
                    "mixes an improper distribution, whose weight means nothing.", "Give it a proper one."
                )
            if each.family.event_rank == 2:
                raise self._refuse("mixes correlation matrices.", "Choose `eta` by a Categorical unknown.")
            if each.support.mixed and not isinstance(each, Hurdle):
                raise self._refuse(f"mixes a {each.family.name}.", "Write `Censored(Mixture(...), ...)`.")
            if (type(each.support), each.dim, each.over) != (type(first.support), first.dim, first.over):
                hint = "All must be counts, or all continuous. For exact zeros, see HurdleGamma."
                if each.support.labels and first.support.labels:
                    hint = "Give both the same labels, with `over=`."
                raise self._refuse(f"mixes {first.family.name} with {each.family.name}.", hint)
            if each.dim is not None and any(map(_differ, each.bounds, first.bounds)):
                raise self._refuse("mixes vectors whose bounds differ.", "Give them all the same.")

    def _ordered(self, given: Given) -> Bound:
        if "dist" not in given or not self.binder.along or len(self.binder.along[-1]) < 2:
            raise self._refuse("must give Ordered a distribution, and have a dim to increase along.")
        inner, note = self._held(given["dist"], self.binder)
        if not isinstance(inner.support, Interval):
            raise self._refuse(
                f"orders {inner.family.name}, which is not continuous.", "Use a `require` line."
            )
        ordered = Ordered.of(inner, self.binder.along[-1])
        if ordered.is_exchangeable:
            return ordered, note
        hint = "Make them alike; or leave out Ordered, and restrict the joint prior with a `require` line."
        if parents := variables_in(*inner.expressions):
            raise self._refuse(f"orders components that differ and depend on `{parents[0]}`.", hint)
        if not (inner.family.has_cdf or is_truncated_family(inner)):
            raise self._refuse(f"orders {inner.family.name} components that differ.", hint)
        if cell_count(merged_dims(*(x.dims for x in inner.expressions))) > MOST_UNLIKE_CELLS:
            raise self._refuse(f"orders more than {MOST_UNLIKE_CELLS} components that differ.", hint)
        return ordered, note


def _parameters(node: ast.expr) -> Iterator[ast.expr]:
    """The expressions that a distribution is given, through any that it holds."""
    match node:
        case ast.Call(ast.Name(called), arguments, words) if called in FAMILIES or called in WRAPPER_NAMES:
            for part in (*arguments, *(word.value for word in words if word.arg != "over")):
                yield from _parameters(part)
        case _ if ast.unparse(node) != "None":
            yield node


def _names(node: ast.expr) -> list[ast.Name]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Name)]


def _differ(a: Expression, b: Expression) -> bool:
    span = range_of(a)
    return a is not b and not (span.lower == span.upper and span == range_of(b))
