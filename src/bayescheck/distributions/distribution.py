"""A family with expressions for its parameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from bayescheck.distributions.constraints import Condition, Domain, Support, matrix_conditions
from bayescheck.distributions.family import Family, Side
from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Range,
    as_expression,
    expand,
    merged_dims,
    range_of,
)
from bayescheck.graph.nodes import Renaming
from bayescheck.graph.ranges import range_of_values


@dataclass(frozen=True, eq=False)
class Distribution:
    """One member of a family. A wrapper, which holds other distributions, is a subclass: see `wrappers`."""

    family: Family
    arguments: Mapping[str, Expression]
    """The parameters in the form that the user chose, defaults filled in."""
    dim: Dim | None = None
    """The dim that the vector parameters lie along: a Categorical's `over`, or a Dirichlet's last."""
    inner: tuple["Distribution", ...] = ()
    over: Dim | None = None
    """The labels of an ordinal family, whose cutpoints lie along `dim`; or the columns of a matrix."""

    @property
    def own_dims(self) -> Dims:
        """`dim`, and then the columns if it is the rows of a matrix."""
        innermost = next(self.layers)
        has_matrix = innermost.family.matrix_parameters or innermost.family.event_rank == 2
        return tuple(dim for dim in (self.dim, innermost.over if has_matrix else None) if dim is not None)

    @cached_property
    def keywords(self) -> dict[str, Dim]:
        """The extra keywords that the family's formulas take when it has vector parameters."""
        return {key: dim for key, dim in (("dim", self.dim), ("over", self.over)) if dim is not None}

    @cached_property
    def parameters(self) -> dict[str, Expression]:
        """The canonical parameters."""
        form = self.family.form_for(self.arguments)
        assert form is not None
        return dict(self.family.forms[form](**self.arguments, **self.keywords))

    @property
    def layers(self) -> Iterator["Distribution"]:
        """All the distributions that it holds, innermost first, and then itself."""
        for held in self.inner:
            yield from held.layers
        yield self

    @property
    def base(self) -> "Distribution":
        """The distribution whose traits it has: the innermost, unless that is only one part of it."""
        return self

    @property
    def all_arguments(self) -> list[tuple[str, Expression, Domain]]:
        """The arguments of every layer, each with its name and its domain."""
        return [
            (name, x, each.family.domains[name]) for each in self.layers for name, x in each.arguments.items()
        ]

    @property
    def expressions(self) -> list[Expression]:
        return [argument for layer in self.layers for argument in layer.arguments.values()]

    @cached_property
    def bounds(self) -> tuple[Expression, Expression]:
        """The least and the greatest value."""
        return as_expression(self.support.lower), as_expression(self.support.upper)

    def range(self, memo: dict[Expression, Range] | None = None) -> Range:
        if (labels := self.support.labels) is not None:
            return range_of_values(labels.values)
        lower, upper = (range_of(bound, memo) for bound in self.bounds)
        return Range(lower.lower, upper.upper, self.support.discrete)

    def mapped(self, change: Callable[[Expression], Expression], rename: Renaming | None = None) -> Self:
        """The same distribution with `change` applied to each of its expressions."""
        arguments = {name: change(argument) for name, argument in self.arguments.items()}
        dim, over = (rename(own) if rename and own is not None else own for own in (self.dim, self.over))
        if dim is not None:
            for name in self.family.vector_parameters & arguments.keys():
                arguments[name] = expand(arguments[name], merged_dims(arguments[name].dims, [dim]))
        if dim is not None and over is not None:
            for name in self.family.matrix_parameters & arguments.keys():
                arguments[name] = expand(arguments[name], merged_dims(arguments[name].dims, [dim, over]))
        inner = tuple(held.mapped(change, rename) for held in self.inner)
        return replace(self, arguments=arguments, dim=dim, inner=inner, over=over)

    # What a wrapper overrides.

    @cached_property
    def support(self) -> Support:
        return self.family.support(**self.parameters, **self.keywords)

    def conditions(self, *, joint: bool = True) -> list[Condition]:
        """What the parameters must meet; without `joint`, only what each must meet alone."""
        family, arguments = self.family, dict(self.arguments)
        conditions = [
            (condition, f"`{name}` must be {family.domains[name].description}")
            for name, value in (arguments | self.parameters).items()
            for condition in family.domains[name].conditions(value)
        ]
        for name in family.matrix_parameters & arguments.keys():
            conditions += matrix_conditions(name, arguments[name], *self.own_dims)
        # A vector that was made from weights has been normalised already.
        if joint and (self.dim is None or arguments.keys() >= self.parameters.keys()):
            conditions += family.rules(**self.parameters, **self.keywords)
        return conditions

    def support_conditions(self, x: Expression) -> list[Condition]:
        """What a value must meet for `logp` to hold."""
        return self.support.conditions(x)

    def logp(self, x: Expression) -> Expression:
        """The log density, for valid parameters and a value within the support."""
        return as_expression(self.family.logp(x, **self.parameters, **self.keywords))

    def log_mass(self, lower: Expression, upper: Expression) -> Expression | None:
        """The log probability of an interval within the support; None if there is no formula for it."""
        return self.family.log_mass(lower, upper, *self.operands) if self.family.has_cdf else None

    def log_tail(self, side: Side, x: Expression) -> Expression | None:
        """A tail's log probability at any number; None if there is no formula for it."""
        return self.family.log_tail(side, x, *self.operands) if self.family.has_cdf else None

    def uses_base(self, x: Expression) -> Expression:
        """Where the density at `x` has that of the family of `base` as a factor."""
        return Constant(1)

    @property
    def unrecorded(self) -> "Distribution":
        """The distribution of a cell for which no value was recorded."""
        return self

    def written(self, write: Callable[[Expression], str]) -> str:
        """The right side of its statement, given the way to write an expression."""
        parts = [held.written(write) for held in self.inner]
        parts += [f"{name}={write(argument)}" for name, argument in self.arguments.items()]
        return f"{self.family.name}({', '.join(parts)})"

    @property
    def operands(self) -> list[Expression]:
        """The expressions whose arrays `draw` takes."""
        return [self.parameters[name] for name in self.family.canonical]

    def draw(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        assert self.family.draw is not None
        return self.family.draw(rng, shape, *operands, **self.keywords)

    @property
    def is_proper(self) -> bool:
        return all(layer.family.draw is not None for layer in self.layers)
