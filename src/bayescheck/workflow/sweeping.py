"""The answers, as one data value or one setting of a prior varies."""

import ast
import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayescheck.distributions.calls import keys_of
from bayescheck.engines import check_engine
from bayescheck.errors import BadInput, Place, did_you_mean, format_number, listing, quoted
from bayescheck.frontends.spec.given import GIVEN
from bayescheck.frontends.spec.loading import Spec
from bayescheck.frontends.spec.syntax.commas import Item, refuse_split_numbers
from bayescheck.frontends.spec.syntax.statements import Statement, names_in
from bayescheck.graph import Array, Dims
from bayescheck.model import Model
from bayescheck.model.preparation import prepare
from bayescheck.numeric.evaluate import constant_value
from bayescheck.results.figures import cell_keys
from bayescheck.results.posterior import Settings
from bayescheck.tables.cells import parse_number
from bayescheck.workflow.plain_data import names_of, spec_of
from bayescheck.workflow.series import Series, choose_variables, located, refuse_long_series, solve_stage
from bayescheck.workflow.tidy import Entry

type Value = float | str


@dataclass(frozen=True, repr=False)
class Sweep(Series):
    name: str
    values: tuple[Value, ...]
    """The value at each stage: all numbers, or all labels."""
    log: bool
    """Whether the values are best shown on a log scale."""

    def positions(self) -> list[Entry]:
        return [{"value": value} for value in self.values]

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name} | super().to_json()


@dataclass(frozen=True)
class SweptInput:
    """Something in a spec that can be given another value."""

    current: float
    """Its value in the spec, or NaN if that is not a plain number."""
    set_to: Callable[[Value], Model]


def run_sweep(
    model: Model,
    name: str,
    values: Sequence[Value],
    engine: str,
    settings: Settings,
    show: Collection[str] | None = None,
) -> Sweep:
    check_engine(engine)
    if not len(values):
        raise BadInput(f"there are no values for `{name}`.")
    refuse_long_series(len(values), "Give fewer values.")
    swept = _find_input(model, name)
    for value in values:  # A bad value is refused before any fit; the models are too large to keep.
        first = _model_at(swept, name, value)
    followed, notes = choose_variables(prepare(first) if show else first, show)
    stages = []
    for done, value in enumerate(values):
        settings.progress("sweeping", done / len(values))
        text = value if isinstance(value, str) else f"{value:.6g}"
        varied = _model_at(swept, name, value)
        stages.append(solve_stage(f"{name}={text}", varied, engine, settings, followed, len(values)))
    notes = [*model.notes, *notes]
    return Sweep(model, tuple(stages), settings, tuple(notes), name, tuple(values), _is_geometric(values))


def values_of(model: Model, name: str, given: Iterable[Any] | str, steps: int, log: bool) -> list[Value]:
    if isinstance(given, str):
        return _read_values(given, _find_input(model, name).current, steps, log)
    if not isinstance(given, Iterable):
        raise BadInput(f'the values of `{name}` must be a list, or a range such as "0.01..0.5".')
    return _as_values(list(given))


def _read_values(text: str, current: float, steps: int, log: bool) -> list[Value]:
    """A list such as `1,2,5`, or `steps` values over a range such as `0.01..0.5`.

    A range is kept to whole numbers if its ends are typed so, and the `current` value is one too.
    """
    if ".." not in text:
        if log:
            raise BadInput(f"`{text}` is a list, and only a range has a scale.", hint="Write LOW..HIGH.")
        if math.isfinite(current) and (typed := re.fullmatch(r"([\d.]+) *(?:[-:]|to) *([\d.]+)", text)):
            raise BadInput(f"`{text}` is not a range.", hint=f"Write `{typed[1]}..{typed[2]}`.")
        items = (Item(found[0], *found.span()) for found in re.finditer(r"[^\s,\[\]]+", text))
        refuse_split_numbers(items, Place("the values"))
        return _as_values([item.strip() for item in text.strip().strip("[]").split(",") if item.strip()])
    ends = [end.strip() for end in text.split("..", 1)]
    low, high = map(parse_number, ends)
    if not math.isfinite(high - low) or low == high or "..." in text:
        raise BadInput(f"`{text}` is not a range.", hint="Write two different numbers, as in 0.01..0.5.")
    if log and min(low, high) <= 0:
        raise BadInput(f"`{text}` is not all above zero, so it has no log scale.")
    if steps < 2:
        raise BadInput(f"`steps` is {steps}, but a range needs 2 or more.")
    refuse_long_series(steps, "Ask for fewer steps.")
    values = (np.geomspace if log else np.linspace)(low, high, steps)
    if current % 1 == 0 and all(re.fullmatch(r"[+-]?[\d_]+", end) for end in ends):
        values = np.round(values)
    elif log:
        digits = 2 - math.floor(math.log10(min(abs(values[1] / values[0] - 1), 0.1)))
        values[1:-1] = [float(f"{value:.{digits}g}") for value in values[1:-1]]
    return list(dict.fromkeys(float(f"{value:.15g}") + 0.0 for value in values))


def _as_values(items: Sequence[Any]) -> list[Value]:
    """The items as numbers if they all are numbers, and otherwise as labels."""
    numbers = [parse_number(str(int(item) if isinstance(item, bool) else item)) for item in items]
    return [*numbers] if all(map(math.isfinite, numbers)) else [str(item) for item in items]


def _find_input(model: Model, name: str) -> SweptInput:
    """A data value, one cell of an array of data, a constant of the model, or `variable.parameter`."""
    spec = spec_of(model)
    stem = re.split(r"[\[.]", name)[0].strip()
    statement = next((s for s in spec.document.statements if s.name == stem), None)
    if statement is not None and statement.kind == "random" and name.startswith(f"{stem}."):
        return _parameter(spec, statement, name.removeprefix(f"{stem}."))
    if name in model.derived and statement is not None:
        expression = model.derived[name].expression
        if expression.varies:
            raise BadInput(f"`{name}` depends on random variables, so it cannot be set.", statement.place)
        current = math.nan if expression.dims else float(constant_value(expression))
        return SweptInput(current, lambda value: _rewritten(spec, statement, ast.Constant(value)))
    if stem in model.random and model.random[stem].observed is None:
        parameters = quoted(f"{stem}.{key}" for key in (_parameters(statement.body) if statement else ()))
        hint = f"Vary a data value, or a parameter of its prior: {parameters}."
        raise BadInput(f"`{stem}` is not observed, so it has no value to vary.", hint=hint)
    if name in spec.data and spec.data[name].codes.ndim == 0:
        return SweptInput(float(spec.data[name].parsed[0]), lambda value: model.with_data(**{name: value}))
    if stem in model.random or names_of(spec).data_named(stem):
        return _cell(model, name, stem)
    known = [*spec.data, *model.data, *(n for n in model.derived if n not in model.reported)]
    choices = f"Vary data ({listing(dict.fromkeys(known)) or 'there is none'}), or `variable.parameter`."
    raise BadInput(f"there is nothing called `{name}` to vary.", hint=did_you_mean(name, known, choices))


def _cell(model: Model, name: str, stem: str) -> SweptInput:
    cells, dims = _numbers(model, stem)
    keys = cell_keys(stem, dims)
    key = re.sub(r"\s*([\[,\]])\s*", r"\1", re.sub("[\"']", "", name))
    if key not in keys or (stem in model.random and model.random[stem].over is not None):
        raise BadInput(f"`{name}` is not a single number.", hint=f"Name one cell, such as `{keys[0]}`.")
    cell, target = keys.index(key), f"{stem}[{','.join(dim.name for dim in dims)}]" if dims else stem

    def set_to(value: Value) -> Model:
        if isinstance(value, str):
            raise BadInput(f"`{name}` takes numbers only.")
        changed = cells.copy()
        changed.flat[cell] = value
        return model.with_data(**{target: changed})

    return SweptInput(float(cells.flat[cell]), set_to)


def _numbers(model: Model, name: str) -> tuple[Array, Dims]:
    """All the cells of some data, those outside a `where` included."""
    if (variable := model.random.get(name)) is not None:
        assert variable.observed is not None
        outside = np.nan if variable.where is None else variable.where.elsewhere
        return np.where(np.isnan(variable.observed), outside, variable.observed), variable.dims
    namespace = names_of(spec_of(model))
    datum = namespace.datum(name, (), GIVEN)
    assert datum is not None
    return datum.numbers(may_be_blank=True, outcomes=True), namespace.dims_of(datum)


def _parameter(spec: Spec, statement: Statement, key: str) -> SweptInput:
    """The spec is rewritten and built again, so that beliefs, ranges and checks all see the new value."""
    outer, written = statement.body, _parameters(statement.body)
    if key not in written:
        hint = did_you_mean(key, written, f"It gives {listing(written) or 'none'}.")
        raise BadInput(f"`{statement.text}` gives no parameter `{key}`.", statement.place, hint)

    def with_value(node: ast.expr, value: Value) -> ast.expr:
        if node is written[key]:
            return ast.Constant(value)
        if not isinstance(node, ast.Call):
            return node
        keywords = [ast.keyword(word.arg, with_value(word.value, value)) for word in node.keywords]
        return ast.Call(node.func, [with_value(argument, value) for argument in node.args], keywords)

    current = parse_number(ast.unparse(written[key]))
    return SweptInput(current, lambda value: _rewritten(spec, statement, with_value(outer, value)))


def _parameters(call: ast.expr) -> dict[str, ast.expr]:
    """The arguments that a distribution is given, with those of the one that it holds."""
    if not isinstance(call, ast.Call):
        return {}
    given = dict(zip(keys_of(ast.unparse(call.func)), call.args, strict=False))
    given |= {str(word.arg): word.value for word in call.keywords}
    held = [given.pop(key) for key in ("dist", "comp_dists") if key in given]
    return {key: node for each in held for key, node in _parameters(each).items()} | given


def _rewritten(spec: Spec, statement: Statement, body: ast.expr) -> Model:
    statements = tuple(replace(s, body=body) if s is statement else s for s in spec.document.statements)
    document = replace(spec.document, statements=statements)
    # Data that only the replaced text used would now be refused as misspelt.
    dropped = set(names_in(statement.body)) - document.possible_columns
    data = {name: datum for name, datum in spec.data.items() if name not in dropped}
    return replace(spec, document=document, data=data).build()


def _model_at(swept: SweptInput, name: str, value: Value) -> Model:
    with located(f"at {name}={value if isinstance(value, str) else format_number(value)}"):
        return swept.set_to(value)


def _is_geometric(values: Sequence[Value]) -> bool:
    """Whether the values are more evenly spaced on the log scale than on their own."""
    if len(values) < 3 or any(isinstance(value, str) or value <= 0 for value in values):
        return False
    ordered = np.sort(np.array(values, dtype=float))
    linear, log = (np.diff(x) / (np.ptp(x) or 1) for x in (ordered, np.log(ordered)))
    return bool(log.std() < linear.std() / 2)
