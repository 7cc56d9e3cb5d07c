"""The statements of a model, with every name, dim and label resolved."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayescheck.distributions import Distribution, Family
from bayescheck.distributions.constraints import Support
from bayescheck.distributions.potential import POTENTIAL
from bayescheck.errors import Place
from bayescheck.graph import Along, Array, Constant, Dim, Dims, Expression, Variable, shape_of, variables_in


@dataclass(frozen=True, eq=False)
class Where:
    """The cells in which the statement of an observed variable holds."""

    condition: Expression
    """On data, which may be that of observed variables."""
    holds: Array
    """For each cell of the plate, under the data now in force."""
    elsewhere: Array
    """The data in the other cells, which other statements may read. NaN where there is none."""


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
    formula: str = ""
    """The line that derives its observations from other data."""
    where: Where | None = field(default=None, repr=False)
    """Outside it, `observed` is NaN without being missing. Engines never meet one."""
    chosen_by: tuple[str, ...] = ()
    """If it is unobserved and cut to the cells of a `where`: the observed variables that chose them."""
    whole: "Random | None" = field(default=None, repr=False)
    """In a loop with missing cells: the statement with all its steps and its data, by which it is drawn."""
    own_density: Expression | None = field(default=None, repr=False)
    """For the PyMC engine alone: the log density along `plate`, as the user's own PyMC model computes it."""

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
    def family_name(self) -> str:
        """The name that messages use, which is that of the innermost distribution."""
        return self.distribution.base.family.name

    @property
    def support(self) -> Support:
        return self.distribution.support

    @property
    def discrete(self) -> bool:
        return self.support.discrete

    @property
    def is_proper(self) -> bool:
        return self.distribution.is_proper

    @property
    def event_dims(self) -> Dims:
        """The dims along which one draw lies, as a Dirichlet's shares do."""
        return self.dims[len(self.dims) - len(self.support.event_dims) :]

    @property
    def plate(self) -> Dims:
        """The dims along which cells are independent given the parameters."""
        return self.dims[: len(self.dims) - len(self.support.event_dims)]

    @property
    def labels(self) -> Dim | None:
        """The dim whose labels are its values, as for a Categorical."""
        return self.support.labels

    @property
    def over(self) -> Dim | None:
        """The dim of text labels whose positions are this variable's values."""
        return self.labels if self.labels is not None and self.labels.is_text else None

    @property
    def inputs(self) -> list[Expression]:
        """What the density of each cell of the plate reads: the value, and the parameters."""
        dim, parameters = self.distribution.dim, self.distribution.expressions
        # Along a dim that is also that of its labels, each cell reads the parameters of all.
        return [self.value, *(Along("sum", x, dim) if dim and dim in self.plate else x for x in parameters)]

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
    def is_potential(self) -> bool:
        return self.family is POTENTIAL

    @property
    def holds(self) -> Array:
        """Whether the statement holds, for each cell of the plate."""
        return np.broadcast_to(True, shape_of(self.plate)) if self.where is None else self.where.holds

    def within(self, holds: Array, values: Array, otherwise: Array | float = np.nan) -> Array:
        """`values` in the cells of the plate that `holds` marks. Both may end in a batch axis."""
        return np.where(
            np.expand_dims(holds, tuple(range(len(self.plate), len(self.dims)))), values, otherwise
        )

    @property
    def is_missing(self) -> Array:
        """For each cell of an observed variable, whether the statement holds but there is no data."""
        assert self.observed is not None
        return np.isnan(self.observed if self.where is None else self.within(self.holds, self.observed, 0))

    @property
    def is_seen(self) -> Array:
        """For each cell of the plate, whether it has any data."""
        if self.observed is None:
            return np.zeros(shape_of(self.plate), bool)
        return ~np.isnan(self.observed).reshape(*shape_of(self.plate), -1).all(axis=-1)

    @property
    def is_partly_observed(self) -> bool:
        """Whether some vector or matrix has data in only some of its cells."""
        if self.observed is None or not self.event_dims:
            return False
        is_missing = self.is_missing.reshape(*shape_of(self.plate), -1)
        return bool((is_missing.any(axis=-1) != is_missing.all(axis=-1)).any())

    @property
    def missing_count(self) -> int:
        return 0 if self.observed is None else int(self.is_missing.sum())

    @property
    def has_data(self) -> bool:
        return self.observed is not None and not np.isnan(self.observed).all()

    @property
    def value_count(self) -> int:
        """How many values one cell of a finite variable can take."""
        return int(self.node.span[1] - self.node.span[0]) + 1 if self.labels is None else len(self.labels)

    @property
    def values(self) -> Array:
        """The values that one cell of a finite variable can take, in ascending order."""
        if self.labels is not None:
            return np.sort(self.labels.values)
        return self.node.span[0] + np.arange(self.value_count, dtype=float)

    @property
    def is_finite(self) -> bool:
        return self.discrete and all(map(math.isfinite, self.node.span))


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
    needed_in: Array | None = field(default=None, repr=False)
    """For such a line, the cells of that variable's plate whose parameters it keeps valid."""

    @property
    def plate(self) -> Dims:
        return self.condition.dims

    @property
    def inputs(self) -> list[Expression]:
        return [self.condition]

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

    def mapped(self, change: Callable[[Expression], Expression]) -> "Question":
        return replace(
            self, expression=change(self.expression), given=None if self.given is None else change(self.given)
        )
