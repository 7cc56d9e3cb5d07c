"""A model's data as plain numbers and labels, in the form that `with_data` takes."""

from typing import Any

import numpy as np

from bayescheck.errors import BadInput
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.loading import Spec
from bayescheck.graph import Array
from bayescheck.model import Derived, Model, Random
from bayescheck.model.imported import Imported
from bayescheck.tables.data import Datum


def spec_of(model: Model) -> Spec:
    if not isinstance(model.origin, Spec):
        hint = "A PyMC model has no tables, and no spec at all if part of it is opaque."
        problem = "this works on the entries of a spec, and the model was not read from one."
        raise BadInput(problem, hint=hint if isinstance(model, Imported) else "")
    return model.origin


def names_of(spec: Spec) -> Namespace:
    return Namespace(spec.document, spec.data, spec.tables)


def table_columns(spec: Spec, dim: str) -> dict[str, Datum]:
    """The columns that the model reads, those that `with_data` has replaced included."""
    replaced = {n: d for n, d in spec.data.items() if d.dims == (dim,) and n not in spec.document.data}
    return {**spec.tables[dim].columns, **replaced}


def decoded(variable: Random | Derived, values: Array) -> Array:
    """Labels for positions, and integers for whole numbers. A missing cell is NaN, or None among labels."""
    if variable.over is not None:
        positions = np.nan_to_num(values, nan=-1).astype(int)
        return np.append(variable.over.labels, [None])[positions.ravel()].reshape(positions.shape)
    return _whole(values) if variable.integer else values


def with_other_cells(variable: Random, values: Array) -> Array:
    """Observations together with the data outside a fixed `where`, such as the first step of a series."""
    if variable.where is None or variable.where.condition.varies:
        return values
    return np.where(np.isnan(values), variable.where.elsewhere, values)


def as_given(model: Model, name: str, values: Array) -> Array:
    """A random variable's values, with its dims last, decoded and in the order of dims that its data has."""
    variable, datum = model.random[name], spec_of(model).data.get(name)
    own, lead = [dim.name for dim in variable.dims], values.ndim - len(variable.dims)
    order = datum.dims if datum is not None and datum.dims else own
    return decoded(variable, values).transpose([*range(lead), *(lead + own.index(dim) for dim in order)])


def cells_of(model: Model, datum: Datum) -> Array:
    """Numbers, unless the data is text labels."""
    if datum.name in model.data:
        return _whole(model.data[datum.name].value)
    if datum.is_numeric and datum.labels().dtype != object:
        return _whole(np.asarray(datum.parsed[datum.codes]))
    return np.asarray(datum.distinct[datum.codes], dtype=object)


def plain_data(model: Model) -> dict[str, Any]:
    """Every value and column that the model uses, with the observations now in force."""
    spec = spec_of(model)
    given = [
        *(column for table in spec.tables.values() for column in table.columns.values()),
        *spec.data.values(),
    ]
    data = {datum.name: cells_of(model, datum) for datum in given if datum.name not in model.random}
    data |= {
        v.name: as_given(model, v.name, with_other_cells(v, np.asarray(v.observed))) for v in model.measured
    }
    return {name: unwrapped(values) for name, values in data.items()}


def unwrapped(values: Array) -> Any:
    return values.item() if values.ndim == 0 else values.copy()


def _whole(values: Array) -> Array:
    is_whole = np.all((values == np.round(values)) & (np.abs(values) < 2**53))
    return values.astype(np.int64) if is_whole else values
