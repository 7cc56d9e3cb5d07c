"""Gather draws from netCDF, CSV, xarray, pandas or NumPy into arrays that know their own labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescheck.checks.foreign.csv_files import read_chains
from bayescheck.errors import BadInput, Place
from bayescheck.expressions import Array

type File = str | PathLike[str]
type ForeignDraws = (
    File | Sequence[File] | xr.DataTree | xr.Dataset | xr.DataArray | pd.DataFrame | Mapping[str, Any]
)

_NETCDF_SIGNATURES = (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")
_CHAIN_COLUMNS = ("chain", ".chain", "chain__")
_DRAW_COLUMNS = ("draw", ".draw", "draw__", "iteration", ".iteration", "iter", "iter__")
_DIVERGENCE_COLUMNS = ("divergent__", "diverging")


@dataclass(frozen=True)
class Drawn:
    """One variable's draws."""

    values: Array
    axes: tuple[tuple[str, Array | None], ...] | None = None
    """The name and labels of each axis after chain and draw. None for a bare array, whose shape must tell."""


@dataclass(frozen=True)
class Source:
    variables: dict[str, Drawn]
    place: Place | None = None
    diverging: Array | None = None
    is_stan: bool = False
    """Stan counts positions from 1."""
    notes: list[str] = field(default_factory=list)
    lines: Array | None = None
    """Of each (chain, draw) in its file."""


def read_source(draws: ForeignDraws, expected: Collection[str]) -> Source:
    """`expected` holds the names that the draws may go by."""
    match draws:
        case str() | PathLike():
            return _from_files([Path(draws)], expected)
        case xr.DataTree():
            return _from_tree(draws)
        case xr.Dataset():
            return _from_tree(xr.DataTree(draws))
        case xr.DataArray(name=name):
            return read_source({str(name): draws}, expected)
        case pd.DataFrame():
            return _from_frames([draws.reset_index(drop=not any(draws.index.names))])
        case Mapping():
            return Source({str(name): _from_array(str(name), values) for name, values in draws.items()})
        case [_, *_] if all(isinstance(path, str | PathLike) for path in draws):
            return _from_files([Path(path) for path in draws], expected)
    raise BadInput(
        f"cannot read draws from this {type(draws).__name__}.",
        mend='Give a path, a DataTree, a DataFrame, or arrays by name: {"theta": draws}.',
    )


def _from_array(name: str, values: Any) -> Drawn:
    if isinstance(values, xr.DataArray) and "draw" in values.dims:
        values = (
            values
            if "chain" in values.dims
            else values.drop_vars("chain", errors="ignore").expand_dims("chain")
        )
        values = values.transpose("chain", "draw", ...)
        axes = [(str(dim), values[dim].values if dim in values.coords else None) for dim in values.dims[2:]]
        return Drawn(values.values, tuple(axes))
    if isinstance(values, xr.DataArray) and "sample" in values.dims:
        return _from_array(
            name, values.drop_vars(["sample", "chain", "draw"], errors="ignore").rename(sample="draw")
        )
    try:
        return Drawn(np.asarray(values))
    except ValueError:
        raise BadInput(f"the chains of `{name}` differ in length.", mend="Cut them to one length.") from None


def _from_tree(tree: xr.DataTree, place: Place | None = None) -> Source:
    if "posterior" not in tree.children and not tree.data_vars:
        raise BadInput("there is no `posterior` group.", place)
    posterior = (tree["posterior"] if "posterior" in tree.children else tree).to_dataset()
    variables = {}
    for name, values in posterior.data_vars.items():
        if (over := values.attrs.get("over")) in posterior.coords:
            labels = posterior[over].values
            if np.isin(values, np.arange(len(labels))).all():
                values = values.copy(data=labels[values.values.astype(int)])
        variables[str(name)] = _from_array(str(name), values)
    stats = tree["sample_stats"].to_dataset() if "sample_stats" in tree.children else {}
    diverging = _from_array("diverging", stats["diverging"]).values if "diverging" in stats else None
    is_stan = "stan" in str(posterior.attrs.get("inference_library", "")).casefold()
    return Source(variables, place, diverging, is_stan)


def _from_files(paths: list[Path], expected: Collection[str]) -> Source:
    place = Place(", ".join(map(str, paths)))
    if not any(map(_is_netcdf, paths)):
        return _from_frames([chain for path in paths for chain in read_chains(path, expected)], place)
    if len(paths) > 1:
        raise BadInput("only CSV files can be given together, one for each chain.", place)
    try:
        with xr.open_datatree(paths[0]) as tree:
            return _from_tree(tree, place)
    except BadInput:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise BadInput(f"cannot read this netCDF file: {error}.", place) from None


def _is_netcdf(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) in _NETCDF_SIGNATURES
    except OSError:
        return False  # Reading it as text will say what is wrong.


def _from_frames(frames: list[pd.DataFrame], place: Place | None = None) -> Source:
    """Each frame is a chain, unless it has a column that tells chains apart."""
    chains = [chain for frame in frames for chain in _split(frame.rename(columns=str), place)]
    columns = list(chains[0].columns) if chains else []
    if any(set(chain.columns) != set(columns) for chain in chains):
        raise BadInput("these files do not have the same columns.", place)
    lengths = [len(chain) for chain in chains] or [0]
    notes = [f"The chains differ in length, so the last {min(lengths):,} draws of each were used."]
    chains = [chain.iloc[len(chain) - min(lengths) :] for chain in chains]
    stacked = {
        name: np.stack([chain[name].to_numpy() for chain in chains])
        for name in columns
        if name.casefold() not in (*_CHAIN_COLUMNS, *_DRAW_COLUMNS)
    }
    diverging = next((stacked.pop(name) for name in _DIVERGENCE_COLUMNS if name in stacked), None)
    variables = {name: Drawn(values, ()) for name, values in stacked.items() if not name.endswith("__")}
    lines = None if place is None else np.array([chain.index for chain in chains])
    return Source(variables, place, diverging, "lp__" in columns, notes * (len(set(lengths)) > 1), lines)


def _split(frame: pd.DataFrame, place: Place | None) -> list[pd.DataFrame]:
    if frame.columns.has_duplicates:
        raise BadInput(f"two columns are named `{frame.columns[frame.columns.duplicated()][0]}`.", place)
    chain, draw = (
        next((name for name in frame.columns if name.casefold() in names), None)
        for names in (_CHAIN_COLUMNS, _DRAW_COLUMNS)
    )
    if chain is None:
        return [frame]
    sizes = frame.groupby(chain, dropna=False)[chain].transform("size")
    if 2 * sizes.min() < sizes.max():
        row = int(sizes.argmin())
        raise BadInput(
            f"chain `{frame[chain].iloc[row]}` has {sizes.min():,} rows, and another has {sizes.max():,}.",
            place and Place(place.file, int(frame.index[row])),
            "Delete the rows of an unfinished chain, and any that are not draws.",
        )
    if draw is not None:
        if frame.duplicated([chain, draw]).any():
            raise BadInput(
                f"several rows have the same `{chain}` and `{draw}`.",
                place,
                "Give each draw one row, and each cell a column such as `rate[A]`.",
            )
        frame = frame.sort_values(draw, kind="stable")
    return [rows for _, rows in frame.groupby(chain, dropna=False)]
