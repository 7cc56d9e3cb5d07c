"""A fit as ArviZ InferenceData, which is an xarray DataTree."""

import itertools
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescheck.errors import BadInput
from bayescheck.graph import Array, Dim, Dims, shape_of
from bayescheck.model import Derived, Random
from bayescheck.model.imported import Imported
from bayescheck.results.figures import label_event
from bayescheck.results.fit import Fit
from bayescheck.version import VERSION

FORMAT_VERSION = 1
_DIMS_OF_ARVIZ = ("sample", "label", "model", "column")
COLUMNS = (
    "mean",
    "sd",
    "median",
    "lower",
    "upper",
    "shortest_lower",
    "shortest_upper",
    "mode",
    "mcse",
    "ess",
    "error",
    "at_most",
)


def to_tree(fit: Fit, extra_groups: Mapping[str, xr.Dataset] | None = None) -> xr.DataTree:
    draws, model = fit.posterior.draws, fit.model
    variables = [fit.prepared.reported[name] for name in draws.values]
    stats = {name: (("chain", "draw"), stat.reshape(draws.chains, -1)) for name, stat in draws.stats.items()}
    posterior = sample_dataset(variables, draws.values, draws.chains, draws.count)
    groups = {
        "/": xr.Dataset(attrs=_attributes(fit)),
        "posterior": posterior,
        "sample_stats": xr.Dataset(stats, {name: posterior.coords[name] for name in ("chain", "draw")}),
        "observed_data": _dataset((v.name, v.dims, _stored(v, v.observed), v.over) for v in model.measured),
        "constant_data": _dataset((name, c.dims, c.value, None) for name, c in model.constants.items()),
        "figures": _figures(fit),
        **(extra_groups or {}),
    }
    if draws.burn_in:
        unknowns, count = fit.prepared.unknowns, next(iter(draws.burn_in.values())).shape[-1]
        groups["warmup_posterior"] = sample_dataset(unknowns, draws.burn_in, draws.chains, count)
    if fit.is_prior:
        predicted = [variable.name for variable in model.measured if variable.name in posterior]
        groups |= {"prior": posterior.drop_vars(predicted), "prior_predictive": posterior[predicted]}
        groups["sample_stats_prior"] = groups.pop("sample_stats")
        del groups["posterior"]
    if isinstance(model, Imported):
        groups = {name: _with_own_dims(group, model.own_dims) for name, group in groups.items()}
    return xr.DataTree.from_dict(_clear_of_arviz(groups))


def _clear_of_arviz(groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """Add `_` to each dim that is named like one which ArviZ makes. It makes `group` only beside a prior."""
    taken = {name for group in groups.values() for name in group.variables}
    names = {}
    for dim in (*_DIMS_OF_ARVIZ, *["group"] * ("prior" in groups and "posterior" in groups)):
        names[dim] = next(name for count in itertools.count(1) if (name := dim + "_" * count) not in taken)
    groups = {key: x.rename({dim: names[dim] for dim in names if dim in x.dims}) for key, x in groups.items()}
    for variable in (v for group in groups.values() for v in group.variables.values() if "over" in v.attrs):
        variable.attrs["over"] = names.get(variable.attrs["over"], variable.attrs["over"])
    return groups


def _with_own_dims(group: xr.Dataset, own_dims: Mapping[str, Dims]) -> xr.Dataset:
    """Variables with the dims that PyMC gives them, so that ArviZ can set them beside its trace."""
    variables = {}
    for name, array in group.data_vars.items():
        dims = own_dims.get(str(name), ())
        lead = [dim for dim in array.dims if dim in ("chain", "draw")]
        if dims and array.shape[len(lead) :] == shape_of(dims):
            coords = {dim: array[dim] for dim in lead} | {dim.name: dim.labels for dim in dims}
            array = xr.DataArray(array.values, coords, list(coords), attrs=array.attrs)
        variables[name] = array
    return xr.Dataset(variables, attrs=group.attrs) if own_dims.keys() & variables.keys() else group


def sample_dataset(
    variables: Iterable[Random | Derived], values: Mapping[str, Array], chains: int, count: int
) -> xr.Dataset:
    """Draws, which have their sample axis last, as a dataset that starts with `chain` and `draw`."""
    samples = (Dim("chain", np.arange(chains)), Dim("draw", np.arange(count // chains)))

    def by_chain(array: Array) -> Array:
        return np.moveaxis(array.reshape(*array.shape[:-1], chains, -1), (-2, -1), (0, 1))

    arrays = ((v.name, (*samples, *v.dims), by_chain(_stored(v, values[v.name])), v.over) for v in variables)
    return _dataset(arrays, samples)


def summary(idata: xr.DataTree) -> pd.DataFrame:
    """A DataFrame with a row for each cell of each variable, each label's probability and each question.

    An answer stands under `mean`. `form` is the posterior's name, if it has one. A figure that does not
    exist, or that the draws cannot give, is NaN, and `reason` says why.

    Parameters
    ----------
    idata
        The result of `fit`, whose figures these are: exact where `exact` says so, and with its `interval`.

    Examples
    --------
    >>> bc.summary(bc.fit("models/coin.yaml")).loc["theta", "form"]
    'Beta(8, 4)'
    """
    if "figures" not in getattr(idata, "children", ()):
        raise BadInput(
            "this is not a result of `bayescheck.fit`.", hint="Use `arviz.summary` for other draws."
        )
    frame = idata["figures"].to_dataset().to_dataframe().rename_axis(None)
    return frame[[name for name in (*COLUMNS, "exact", "form", "reason") if name in frame]]


def _stored(variable: Random | Derived, values: Array | None) -> Array:
    assert values is not None
    is_whole = variable.integer and bool(values.min() > -(2.0**62) and values.max() < 2.0**62)
    return values.astype(np.int64) if is_whole and values.dtype.kind == "f" else values


def _dataset(arrays: Iterable[tuple[str, Dims, Array, Dim | None]], always: Dims = ()) -> xr.Dataset:
    coords: dict[str, Any] = {dim.name: _coordinate(dim) for dim in always}
    variables = {}
    for name, dims, values, over in arrays:
        coords |= {dim.name: _coordinate(dim) for dim in dims if dim.name not in coords}
        attrs = {}
        if over is not None:
            is_free = over.name.isidentifier() and over.name != name
            attrs["over"] = over.name if is_free else f"{name}_label"
            coords[attrs["over"]] = _coordinate(over)
        variables[name] = xr.Variable([dim.name for dim in dims], values, attrs)
    # A column that also names a dim, such as the group of each row, cannot share that name here.
    return xr.Dataset(
        {f"{name}_value" if name in coords else name: v for name, v in variables.items()}, coords
    )


def _coordinate(dim: Dim) -> Any:
    return pd.RangeIndex(len(dim)) if dim.name in ("chain", "draw") else dim.labels


def _figures(fit: Fit) -> xr.Dataset:
    blocks: list[tuple[list[str], dict[str, Any]]] = []
    for name, figures in fit.figures.items():
        shared: dict[str, Any] = {"exact": figures.exact, "form": figures.forms or ""}
        if figures.reasons is not None and any(figures.reasons):
            shared["reason"] = figures.reasons.astype(str)
        if fit.prepared.reported[name].over is None:
            blocks.append((figures.keys, figures.columns | shared))
        elif figures.labels is not None and figures.probabilities is not None:
            keys = [label_event(key, label) for key in figures.keys for label in figures.labels]
            errors = {column: np.repeat(x, len(figures.labels)) for column, x in figures.columns.items()}
            if figures.probability_errors is not None:
                errors["mcse"] = figures.probability_errors.ravel()
            blocks.append((keys, {"mean": figures.probabilities.ravel(), "exact": figures.exact, **errors}))
    listed = {key for keys, _ in blocks for key in keys}
    for text, answer in fit.posterior.answers.items():
        if text not in listed:
            errors = {name: x for name, x in vars(answer).items() if name != "value" and x not in (None, "")}
            blocks.append(([text], {"mean": answer.value, "exact": answer.exact, **errors}))
    blank = {name: np.nan for name in COLUMNS if any(name in columns for _, columns in blocks)}
    words = {"form": ""} | ({"reason": ""} if any("reason" in columns for _, columns in blocks) else {})
    table = {}
    for name, default in (blank | {"exact": False} | words).items():
        parts = [np.broadcast_to(columns.get(name, default), len(keys)) for keys, columns in blocks]
        table[name] = ("figure", np.concatenate(parts or [np.full(0, default)]))
    rows = np.array([key for keys, _ in blocks for key in keys], dtype=str)
    return xr.Dataset(table, {"figure": rows}, {"interval": fit.settings.interval})


@cache
def library_versions() -> dict[str, str]:
    return {"bayescheck": VERSION} | {
        name: version(name) for name in ("numpy", "scipy", "xarray", "pymc", "nutpie")
    }


def _attributes(fit: Fit) -> dict[str, Any]:
    posterior, settings = fit.posterior, fit.settings
    attributes = {
        "format_version": FORMAT_VERSION,
        "inference_library": "bayescheck",
        "title": fit.model.title,
        "spec": fit.model.origin.text,
        "engine": posterior.engine,
        "reliable": int(posterior.reliable),
        "problems": "\n".join(posterior.problems),
        "notes": "\n".join(posterior.notes),
        "log_evidence": posterior.log_evidence,
        "log_evidence_error": posterior.evidence_error,
        **{name: getattr(settings, name) for name in ("seed", "ess", "interval", "points", "jump", "start")},
        **{f"diagnostic_{name}": value for name, value in posterior.diagnostics.items()},
        **{f"{name}_version": number for name, number in library_versions().items()},
    }
    return {name: value for name, value in attributes.items() if value is not None}
