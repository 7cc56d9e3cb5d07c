"""A spec as it was written, and the names that its parts use."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bayescheck import limits
from bayescheck.errors import Place
from bayescheck.frontends.spec.syntax.statements import (
    CONSTANTS,
    Ask,
    Statement,
    lags_in,
    names_in,
)
from bayescheck.graph import Dim
from bayescheck.tables.cells import as_text
from bayescheck.tables.data import Datum
from bayescheck.tables.request import TableSource


@dataclass(frozen=True)
class Document:
    """Its names are not yet resolved, nor its tables read."""

    text: str
    file: str
    about: Mapping[str, str]
    dims: Mapping[str, Dim]
    twins: Mapping[str, tuple[str, Place]]
    """For each twin, the dim whose labels it repeats, and where that is said."""
    data: Mapping[str, Datum]
    tables: Mapping[str, TableSource]
    filters: Mapping[str, Statement]
    """The `where:` of each table that has one."""
    statements: tuple[Statement, ...]
    asks: tuple[Ask, ...]

    @property
    def bodies(self) -> list[ast.expr]:
        """The right sides and the questions."""
        asked = (body for ask in self.asks for body in (ask.body, ask.given) if body is not None)
        return [*(part for statement in self.statements for part in statement.parts), *asked]

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for body in self.bodies for node in ast.walk(body)]

    @cached_property
    def mentioned(self) -> frozenset[str]:
        return frozenset(names_in(*self.bodies))

    @cached_property
    def possible_columns(self) -> frozenset[str]:
        """All the names that the spec uses and does not derive."""
        defined = {name for statement in self.statements for name in (statement.name, *statement.dims)}
        dims = {dim for datum in self.data.values() for dim in datum.dims or ()}
        dims |= {original for original, _ in self.twins.values()}
        derived = {statement.name for statement in self.statements if statement.kind != "random"}
        return ((self.mentioned | defined | dims) - derived).union(self.headers_in(*self.bodies))

    @cached_property
    def formulas(self) -> dict[str, ast.expr]:
        """The right side of each derived variable."""
        return {line.name: line.body for line in self.statements if line.kind == "derived"}

    def headers_in(self, *bodies: ast.expr) -> list[str]:
        """The columns that `columns(k)` stands for, where the labels of `k` are listed."""
        calls = (node for body in bodies for node in ast.walk(body) if isinstance(node, ast.Call))
        names = names_in(
            *(x for call in calls if getattr(call.func, "id", "") == "columns" for x in call.args)
        )
        dims = (self.dims.get(self.twins[name][0] if name in self.twins else name) for name in names)
        return [
            as_text(label) for dim in dims if dim is not None for label in dim.labels[: limits.TABLE_COLUMNS]
        ]

    def inputs_of(self, *bodies: ast.expr, with_lags: bool = True) -> list[str]:
        """The names that expressions use, directly or through derived variables."""
        found, pending = dict[str, None](), list(bodies)
        for body in pending:
            names = names_in(body, skip=() if with_lags else lags_in(body))
            new = [name for name in (*names, *self.headers_in(body)) if name not in found]
            found |= dict.fromkeys(new)
            pending += [self.formulas[name] for name in new if name in self.formulas]
        return list(found)

    def sources_of(self, statement: Statement) -> list[str]:
        """The data that the formula of an observation names."""
        if statement.formula is None:
            return []
        others = {*self.formulas, *self.dims, *self.twins, *self.tables, *statement.dims, *CONSTANTS}
        body = statement.formula.body
        return [name for name in names_in(body) if name not in others] + self.headers_in(body)

    def circular_parts(self, statement: Statement) -> list[ast.expr]:
        """Its number of trials and its `where`, if they use the observation itself. They are then data."""
        parts = (part for part in (statement.trials, statement.where) if part is not None)
        return [x for x in parts if statement.name in self.inputs_of(x, with_lags=x is statement.where)]
