"""The statements of a model, with every name, dim and label resolved."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayescheck.distributions import Family
from bayescheck.errors import Place
from bayescheck.expressions import (
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Variable,
    apply,
    as_expression,
    expand,
    merged_dims,
    variables_in,
)
from bayescheck.expressions.ranges import Range, range_of, range_of_values


@dataclass(frozen=True, eq=False)
class Distribution:
    """A family with expressions for its parameters."""

    family: Family
    arguments: Mapping[str, Expression]
    """The parameters in the form that the user chose, defaults filled in."""
    event_dim: Dim | None = None
    """A Categorical's `over`, or the last dim of a Dirichlet or Multinomial."""
    lower: Expression | None = None
    upper: Expression | None = None
    """The bounds of `Truncated`."""

    @cached_property
    def event(self) -> dict[str, Dim]:
        """The extra keyword that the family's callables take when it has an event dim."""
        return {} if self.event_dim is None else {"dim": self.event_dim}

    @cached_property
    def parameters(self) -> dict[str, Expression]:
        """The canonical parameters."""
        form = self.family.form_for(self.arguments)
        assert form is not None
        return dict(self.family.forms[form](**self.arguments, **self.event))

    @property
    def is_truncated(self) -> bool:
        return self.lower is not None or self.upper is not None

    @cached_property
    def support(self) -> tuple[Expression, Expression]:
        """The least and the greatest value, truncation included."""
        lower, upper = map(as_expression, self.family.support(**self.parameters, **self.event))
        if self.lower is not None:
            lower = apply(np.maximum, lower, np.ceil(self.lower) if self.family.discrete else self.lower)
        if self.upper is not None:
            upper = apply(np.minimum, upper, np.floor(self.upper) if self.family.discrete else self.upper)
        return lower, upper

    @property
    def expressions(self) -> list[Expression]:
        return [*self.arguments.values(), *(bound for bound in (self.lower, self.upper) if bound is not None)]

    def range(self, memo: dict[Expression, Range] | None = None) -> Range:
        if self.event_dim is not None and not self.family.vector_valued:
            return range_of_values(self.event_dim.values)
        lower, upper = (range_of(bound, memo) for bound in self.support)
        return Range(lower.lower, upper.upper, self.family.discrete)

    def mapped(self, change: Callable[[Expression], Expression]) -> "Distribution":
        """The same distribution with `change` applied to each of its expressions."""
        arguments = {name: change(argument) for name, argument in self.arguments.items()}
        if self.event_dim is not None:
            for name in self.family.vector_parameters & arguments.keys():
                arguments[name] = expand(arguments[name], merged_dims(arguments[name].dims, [self.event_dim]))
        lower, upper = (None if bound is None else change(bound) for bound in (self.lower, self.upper))
        return replace(self, arguments=arguments, lower=lower, upper=upper)


@dataclass(frozen=True, eq=False)
class Random:
    """`name[dims] ~ distribution`."""

    node: Variable
    distribution: Distribution
    text: str
    place: Place
    observed: Array | None = field(default=None, repr=False)
    """The data, shaped by `dims`. NaN marks a missing cell; engines never meet one."""
    counts: Array | None = field(default=None, repr=False)
    """How often each observation occurred, along `plate`, where identical ones have been collapsed."""
    note: str = ""
    """The resolved form of a prior that was stated as a belief."""

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def dims(self) -> Dims:
        return self.node.dims

    @property
    def family(self) -> Family:
        return self.distribution.family

    @property
    def plate(self) -> Dims:
        """The dims along which cells are independent given the parameters."""
        return self.dims[:-1] if self.family.vector_valued else self.dims

    @property
    def over(self) -> Dim | None:
        """The dim of text labels whose positions are this variable's values."""
        dim = self.distribution.event_dim
        return dim if dim is not None and dim.is_text and not self.family.vector_valued else None

    @property
    def integer(self) -> bool:
        return self.node.integer

    @property
    def value(self) -> Expression:
        """The data if observed, otherwise the variable."""
        return self.node if self.observed is None else Constant(self.observed, self.dims, self.name)

    @cached_property
    def parents(self) -> tuple[str, ...]:
        return variables_in(*self.distribution.expressions)

    @property
    def missing_count(self) -> int:
        return 0 if self.observed is None else int(np.isnan(self.observed).sum())

    @property
    def has_data(self) -> bool:
        return self.observed is not None and self.missing_count < self.observed.size

    @property
    def is_finite(self) -> bool:
        return self.family.discrete and all(map(math.isfinite, self.node.span))


@dataclass(frozen=True, eq=False)
class Derived:
    """`name[dims] = expression`. Statements that use it hold the same node, not its name."""

    name: str
    expression: Expression
    text: str
    place: Place
    over: Dim | None = None
    integer: bool = False

    @property
    def dims(self) -> Dims:
        return self.expression.dims


@dataclass(frozen=True, eq=False)
class Requirement:
    """`require condition`: it must hold in every cell."""

    condition: Expression
    text: str
    place: Place
    needed_by: str = ""
    """Where nobody wrote the line: the variable whose parameters are valid only if it holds."""
    share_removed: float | None = None
    """An estimate for such a line, out of the prior that the lines before it leave."""

    @property
    def note(self) -> str:
        """What a user is told of a line that nobody wrote."""
        if not self.needed_by:
            return ""
        added = f"`{self.text}` is implied, since `{self.needed_by}` has no valid parameters otherwise."
        if (share := self.share_removed) is None:
            return added
        amount = "under 0.1%" if share < 1e-3 else "over 99%" if share > 0.99 else f"about {100 * share:.2g}%"
        return f"{added} It removes {amount} of the prior."


@dataclass(frozen=True, eq=False)
class Question:
    """The mean of a single number, given a condition. A probability is the mean of a 0 or 1."""

    text: str
    expression: Expression
    given: Expression | None
    place: Place

    @property
    def expressions(self) -> list[Expression]:
        return [self.expression] if self.given is None else [self.expression, self.given]
