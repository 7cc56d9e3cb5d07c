"""Draw data from a model, with its unknowns taken from the prior or held at chosen values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayescheck.building.implied import with_implied_requirements
from bayescheck.building.point_masses import refuse_flags
from bayescheck.errors import BadInput, did_you_mean, listing, quoted
from bayescheck.frontends.spec.given import given_datum
from bayescheck.frontends.spec.loading import Spec
from bayescheck.graph import Array, cell_count, shape_of, variables_in
from bayescheck.model import Model, Random
from bayescheck.model.loops import in_turns
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.prior import requirements_hold
from bayescheck.results.figures import cell_keys
from bayescheck.results.groups import draw_jointly, refuse_potentials
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Settings
from bayescheck.workflow.plain_data import (
    as_given,
    cells_of,
    decoded,
    names_of,
    spec_of,
    table_columns,
    unwrapped,
)
from bayescheck.workflow.simulated_data import entries_of, outdated, refuse_shadowed, spread

if TYPE_CHECKING:
    import pandas as pd

MOST_DERIVED_CELLS = 1_000

type Columns = dict[str, Array]


@dataclass(frozen=True, repr=False)
class Simulation:
    """One data set, or `count` of them along a first axis."""

    model: Model
    observations: Mapping[str, Array]
    unobserved: Mapping[str, Array]
    """These and the observations are encoded, with an axis for the data sets and then one for each dim."""
    fixed: tuple[str, ...]
    count: int | None
    seed: int

    def __len__(self) -> int:
        return self.count or 1

    def __getitem__(self, position: int) -> Self:
        pick = [range(len(self))[position]]
        return replace(
            self,
            observations={name: values[pick] for name, values in self.observations.items()},
            unobserved={name: values[pick] for name, values in self.unobserved.items()},
            count=None,
        )

    def __iter__(self) -> Iterator[Self]:
        return (self[position] for position in range(len(self)))

    @property
    def data(self) -> dict[str, Any]:
        """The observations, as `with_data` takes them."""
        entries = entries_of(self.model, self.observations)
        return {name: self._shown(as_given(self.model, v.name, x)) for name, (v, x) in entries.items()}

    @property
    def truth(self) -> dict[str, Any]:
        """The values of the unobserved variables that made the data."""
        return {
            name: self._shown(decoded(self.model.reported[name], x)) for name, x in self.unobserved.items()
        }

    def _shown(self, values: Array) -> Any:
        return unwrapped(values if self.count else values[0, ...])

    def to_model(self) -> Model:
        """The model with this data set as its observations."""
        if len(self) > 1:
            raise BadInput(
                f"these are {len(self):,} data sets.", hint="Pick one, as in `result[0].to_model()`."
            )
        return self.model.with_data(**self[0].data)

    def truth_table(self) -> Columns:
        """A row for each data set, and a column for each cell."""
        return self._numbered(_wide(self.model.reported, self.unobserved), 1)

    def table(self) -> Columns:
        """The data with a row for each label of its one dim, or else with a row for each data set."""
        variables = [self.model.random[name] for name in self.observations]
        dims = {v.dims[:1] if spread(self.model, v.name) else v.dims for v in variables}
        if len(dims) == 1 and len(min(dims)) == 1:
            return self.rows_along(variables[0].dims[0].name)
        if any(dim.name in spec_of(self.model).tables for each in dims for dim in each):
            names = quoted(self.observations)
            raise BadInput(f"{names} do not fit in one table.", hint="Write a whole spec, as FILE.yaml.")
        entries = entries_of(self.model, self.observations)
        variables_by_name = {name: variable for name, (variable, _) in entries.items()}
        return self._numbered(_wide(variables_by_name, {name: x for name, (_, x) in entries.items()}), 1)

    def rows_along(self, dim: str) -> Columns:
        """All the data that lies along `dim`, simulated or given, under the headers that the spec reads."""
        spec = spec_of(self.model)
        drawn: Columns = {}
        for name, (variable, values) in entries_of(self.model, self.observations).items():
            if [each.name for each in variable.dims] == [dim]:
                refuse_shadowed(self.model, name)
                drawn[name] = decoded(variable, values).ravel()
            elif (labels := spread(self.model, name)) and variable.dims[0].name == dim:
                drawn |= zip(labels, decoded(variable, values).reshape(-1, len(labels)).T, strict=True)
        if dim in spec.tables:
            given, headers = table_columns(spec, dim), spec.document.tables[dim].headers
            cells, length = {}, spec.tables[dim].length
        else:
            given, headers = {name: datum for name, datum in spec.data.items() if datum.dims == (dim,)}, {}
            own = next(each for v in self.model.observed for each in v.dims if each.name == dim)
            cells, length = {dim: own.labels}, len(own)
        cells |= {
            name: cells_of(self.model, given[name])
            for name in sorted(given.keys() - {*self.observations, *drawn} - outdated(self.model))
        }
        columns = {name: np.tile(values, len(self)) for name, values in cells.items()} | drawn
        return self._numbered({headers.get(name, name): values for name, values in columns.items()}, length)

    def _numbered(self, columns: Columns, rows: int) -> Columns:
        if self.count is None:
            return columns
        header = "dataset" if "dataset" not in columns else "simulated_dataset"
        return {header: np.repeat(np.arange(1, len(self) + 1), rows), **columns}

    def to_frame(self) -> "pd.DataFrame":
        """The data as a table, which `with_data` takes where the spec reads one."""
        import pandas as pd

        return pd.DataFrame(self.table())

    def to_json(self) -> dict[str, Any]:
        def listed(values: Any) -> Any:
            array = np.asarray(values)
            return (np.ma.masked_invalid(array) if array.dtype.kind == "f" else array).tolist()

        return {
            "seed": self.seed,
            "count": self.count,
            "fixed": list(self.fixed),
            "notes": list(self.model.notes),
            "truth": {name: listed(values) for name, values in self.truth.items()},
            "data": {name: listed(values) for name, values in self.data.items()},
        }


def _wide(variables: Mapping[str, Any], values: Mapping[str, Array]) -> Columns:
    return {
        key: column
        for name, array in values.items()
        for key, column in zip(
            cell_keys(name, variables[name].dims),
            decoded(variables[name], array).reshape(len(array), -1).T,
            strict=True,
        )
    }


def run_simulation(
    model: Model, fixed: Mapping[str, Any], count: int | None, settings: Settings
) -> Simulation:
    if count is not None and count < 1:
        raise BadInput(f"`count` is {count}, but it must be a whole number, 1 or more.")
    refuse_potentials(model, "the model cannot be simulated")
    refuse_flags(model)
    size, held = count or 1, {name: _encoded(model, name, value) for name, value in fixed.items()}
    if not model.observed:
        model = _with_leaves_observed(model, held)
    model = with_implied_requirements(model, to_simulate=True)
    if (cells := size * sum(cell_count(v.dims) for v in model.random.values())) > MOST_CELLS_DRAWN:
        raise BadInput(
            f"that makes {cells:,} values; the limit is {MOST_CELLS_DRAWN:,}.", hint="Lower `count`."
        )
    for variable in model.random.values():
        if not variable.is_proper and variable.name not in held:
            problem = (
                f"`{variable.name}` has an improper {variable.family_name} prior, so it cannot be drawn."
            )
            raise BadInput(problem, variable.place, "Fix its value, or give it a proper prior.")
    most = min(MOST_DERIVED_CELLS, MOST_CELLS_DRAWN // size)
    shown = [v for v in model.reported.values() if isinstance(v, Random) or cell_count(v.dims) <= most]
    given = {name: np.repeat(values[..., None], size, axis=-1) for name, values in held.items()}
    _refuse_impossible(model, given)
    truth, data = draw_jointly(model, shown, settings.rng("simulate"), size, given)
    if not requirements_hold(model, truth | data).all():
        raise BadInput("the fixed values break a `require` line.", model.requirements[0].place)
    observations, unobserved = ({n: np.moveaxis(x, -1, 0) for n, x in each.items()} for each in (data, truth))
    return Simulation(model, observations, unobserved, tuple(held), count, settings.seed)


def _with_leaves_observed(model: Model, held: Mapping[str, Array]) -> Model:
    """Where a spec has no data yet, the data is whatever nothing else depends on."""
    # Series that read one another are leaves together.
    turns = [{variable.name for variable in turn} for turn in in_turns(model.random.values())]
    inner = {p for turn in turns for name in turn for p in model.random[name].parents if p not in turn}
    names = {name for turn in turns if inner.isdisjoint(turn) for name in turn}
    leaves = [v for v in model.random.values() if v.name in names and v.name not in held]
    if not leaves:
        raise BadInput("no random variable is left to simulate.")
    if isinstance(spec := model.origin, Spec):
        # With no data, a statement with a `where` has only some of the cells that its data will have.
        namespace = names_of(spec)
        lines = [line for v in leaves if (line := namespace.statements[v.name]).where]
        blank = {s.name: np.full(shape_of(namespace.dims(s.dims, s.place)), np.nan) for s in lines}
        model = model.with_data(**blank) if blank else model
    return model.with_observations(
        {v.name: np.full(shape_of(model.random[v.name].dims), np.nan) for v in leaves}
    )


def _encoded(model: Model, name: str, value: Any) -> Array:
    unobserved = [variable.name for variable in model.unobserved]
    if name not in unobserved:
        hint = did_you_mean(name.partition("[")[0], unobserved, f"Those are {listing(unobserved) or 'none'}.")
        raise BadInput(f"`{name}` cannot be fixed: it is not an unobserved random variable.", hint=hint)
    variable = model.random[name]
    datum, shape = given_datum(name, tuple(dim.name for dim in variable.dims), value), shape_of(variable.dims)
    if any(datum.keys):
        datum = names_of(spec_of(model)).aligned(datum)
    if datum.codes.shape not in ((), shape):
        dims = listing(f"{len(dim):,} along `{dim.name}`" for dim in variable.dims)
        problem = f"`{name}` is fixed at {datum.codes.size:,} values, but it has {dims or 'one'}."
        raise BadInput(problem, variable.place)
    labels = variable.labels
    is_outcome = variable.distribution.base.family.binary
    return np.broadcast_to(datum.values_in(labels) if labels else datum.numbers(outcomes=is_outcome), shape)


def _refuse_impossible(model: Model, given: Mapping[str, Array]) -> None:
    for name, values in given.items():
        variable = model.random[name]
        lower, upper = variable.node.span
        faults = ["is outside the possible values"] if np.any((values < lower) | (values > upper)) else []
        for rule, fault in variable.distribution.support.conditions(variable.node):
            if given.keys() >= set(variables_in(rule)) and not evaluate(rule, given).all():
                faults.insert(0, fault)
        if faults:
            raise BadInput(f"the fixed `{name}` {faults[0]} under `{variable.text}`.", variable.place)
    for line in model.requirements:
        is_settled = given.keys() >= set(variables_in(line.condition))
        if is_settled and line.needed_by and not evaluate(line.condition, given).all():
            raise BadInput(
                f"the fixed values break `{line.text}`, which `{line.needed_by}` needs.", line.place
            )
