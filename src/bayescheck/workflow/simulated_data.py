"""Drawn observations as the data that a spec reads, which is not always the variables themselves."""

import ast
from collections.abc import Mapping

from bayescheck.errors import BadInput
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.frontends.spec.syntax.statements import Statement, names_in
from bayescheck.graph import Array
from bayescheck.model import Model, Random
from bayescheck.numeric.evaluate import constant_value
from bayescheck.tables.cells import as_text
from bayescheck.workflow.plain_data import spec_of, with_other_cells

type Entries = dict[str, tuple[Random, Array]]
"""By name, values with a first axis for the data sets, and the variable whose dims and labels they have."""


def entries_of(model: Model, observations: Mapping[str, Array]) -> Entries:
    """The observations, and the counts that are bound to change with them."""
    document, entries = spec_of(model).document, dict[str, tuple[Random, Array]]()
    for line in (line for line in document.statements if line.name in observations):
        variable = model.random[line.name]
        values = with_other_cells(variable, observations[line.name])
        entries[line.name] = variable, values
        if failures := _failures(line, document, model):
            trials = constant_value(variable.distribution.base.parameters["n"], variable.dims)
            entries[failures] = variable, trials - values
    return {name: entries[name] for name in (*observations, *entries)}


def _failures(line: Statement, document: Document, model: Model) -> str | None:
    """`FN` in `TP ~ Binomial(TP + FN, se)`, which must make up the same number of trials."""
    if line.trials is None or line.trials not in document.circular_parts(line):
        return None
    match document.formulas.get(ast.unparse(line.trials), line.trials):
        case ast.Call(ast.Name("sum"), [ast.Name(line.name), ast.Name(dim)]) if (dim,) == line.dims[-1:]:
            return None
        case ast.BinOp(ast.Name(line.name), ast.Add(), ast.Name(other)) | ast.BinOp(
            ast.Name(other), ast.Add(), ast.Name(line.name)
        ):
            if other not in {*model.random, *model.derived}:
                return other
    problem = f"the number of trials of `{line.name}` would not stay the same with other data."
    raise BadInput(problem, line.place, "Give it as data of its own, or as the sum of two counts.")


def spread(model: Model, name: str) -> list[str]:
    """The headers of the columns that a variable is read from, if its formula is just `columns(k)`."""
    line = next((line for line in spec_of(model).document.statements if line.name == name), None)
    if line is None or line.formula is None or len(line.dims) != 2:
        return []
    is_plain = ast.unparse(line.formula.body) == f"columns({line.dims[1]})"
    return [as_text(label) for label in model.random[name].dims[1].labels] if is_plain else []


def outdated(model: Model) -> set[str]:
    """The data that only the formulas of observations read, and that drawn observations replace."""
    document = spec_of(model).document
    others = [
        part
        for part in document.bodies
        if all(s.formula is None or part is not s.formula.body for s in document.statements)
    ]
    sources = {name for line in document.statements for name in document.sources_of(line)}
    return sources - {*names_in(*others), *document.headers_in(*others)}


def refuse_shadowed(model: Model, name: str) -> None:
    """A file in which a formula still finds its data would be read as if nothing had been drawn."""
    document = spec_of(model).document
    for line in document.statements:
        if (
            line.name == name
            and line.formula is not None
            and outdated(model).isdisjoint(document.sources_of(line))
        ):
            problem = f"a table cannot hold a drawn `{name}`, since its formula's data has other uses."
            raise BadInput(
                problem, line.formula.place, "Print it with `--json`, or use `to_model()` in Python."
            )
