"""Gather draws from files, xarray, pandas or NumPy into arrays that know their own labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescheck.checks.foreign.archives import reading
from bayescheck.checks.foreign.csv_files import LINE
from bayescheck.checks.foreign.files import FROM_ONE, NOTE, read_files
from bayescheck.checks.foreign.stan import STAN_METHOD, approximation_in, without_mean
from bayescheck.checks.outcome import WEIGHTED
from bayescheck.errors import BadInput, Place
from bayescheck.graph import Array

type File = str | PathLike[str]
type ForeignDraws = (
    File | Sequence[File] | xr.DataTree | xr.Dataset | xr.DataArray | pd.DataFrame | Mapping[str, Any]
)

_CHAIN_COLUMNS = ("chain", ".chain", "chain__")
_DRAW_COLUMNS = ("draw", ".draw", "draw__", "iteration", ".iteration", "iter", "iter__")
_DIVERGENCES = ("divergent__", "diverging", "divergent", "numerical_error")
_LOG_WEIGHTS = (".log_weight", "log_weight", "log_weights", "logwt")
_WEIGHTS = ("weight", "weights")
# What Turing, JAGS and Stan's users record beside the variables. Stan's own names end in two underscores.
_BOOKKEEPING = frozenset({
    "acceptance_rate", "deviance", "hamiltonian_energy", "hamiltonian_energy_error", "is_accept", "is_adapt",
    "log_density", "log_lik", "log_prob", "logjoint", "loglikelihood", "logprior", "lp", "lprior",
    "max_hamiltonian_energy_error", "n_steps", "nom_step_size", "step_size", "tree_depth",
})  # fmt: skip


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
    counts_from_one: bool = False
    """Stan and JAGS count positions from 1."""
    notes: list[str] = field(default_factory=list)
    lines: Array | None = None
    """The line of the file that holds each (chain, draw)."""
    log_weights: Array | None = None
    method: str | None = None
    """What made the draws, if they are not plain chains: an approximation by name, or `WEIGHTED`."""
    is_from_bambi: bool = False


def is_bookkeeping(name: str) -> bool:
    return name.endswith("__") or name in _BOOKKEEPING


def read_source(draws: ForeignDraws, expected: Collection[str]) -> Source:
    """`expected` holds the names that the draws may go by. Others may be the sampler's own records."""
    source = _read(draws, expected)
    variables = dict(source.variables)

    def record(names: Sequence[str]) -> Array | None:
        name = next((name for name in names if name in variables and name not in expected), None)
        if name is None:
            return None
        try:
            return variables.pop(name).values.astype(float)
        except (TypeError, ValueError):
            raise BadInput(f"`{name}` must hold a number for each draw.", source.place) from None

    diverging, log_weights = record(_DIVERGENCES), record(_LOG_WEIGHTS)
    for name in (name for name in _WEIGHTS if name in variables and name not in expected):
        values = variables[name].values
        if log_weights is None and values.ndim <= 2 and values.dtype.kind in "iuf" and np.all(values >= 0):
            raise BadInput(
                f"`{name}` is not in the model, and may hold the weights of the draws.",
                source.place,
                f"If it does, give their logs as `.log_weight`. If not, leave it out with `--name {name}=`, "
                f'or `names={{"{name}": None}}` in Python.',
            )
    return replace(
        source,
        variables=variables,
        diverging=source.diverging if diverging is None else diverging,
        counts_from_one=source.counts_from_one or "lp__" in variables,
        log_weights=log_weights,
        method=source.method if log_weights is None else WEIGHTED,
    )


def _read(draws: ForeignDraws, expected: Collection[str]) -> Source:
    match draws:
        case str() | PathLike():
            return _from_files([Path(draws)], expected)
        case xr.DataTree():
            return _from_tree(draws)
        case xr.Dataset():
            return _from_tree(xr.DataTree(draws))
        case xr.DataArray(name=name):
            return _read({str(name): draws}, expected)
        case pd.DataFrame():
            return _from_frames([draws.reset_index(drop=not any(draws.index.names))])
        case Mapping():
            variables = {str(name): _from_array(str(name), values) for name, values in draws.items()}
            if _is_table(variables):
                return _from_frames([pd.DataFrame({name: x.values for name, x in variables.items()})])
            return Source(variables)
        case [_, *_] if all(isinstance(path, str | PathLike) for path in draws):
            return _from_files([Path(path) for path in draws], expected)
    raise BadInput(
        f"cannot read draws from this {type(draws).__name__}.",
        hint='Give a path, a DataTree, a DataFrame, or arrays by name: {"theta": draws}.',
    )


def _is_table(variables: Mapping[str, Drawn]) -> bool:
    """Whether these are columns, one of which tells the chains apart."""
    shapes = {drawn.values.shape for drawn in variables.values()}
    has_chains = any(name.casefold() in _CHAIN_COLUMNS for name in variables)
    return has_chains and len(shapes) == 1 and len(shapes.pop()) == 1


def _from_array(name: str, values: Any) -> Drawn:
    if isinstance(values, xr.DataArray) and "draw" in values.dims:
        if "chain" not in values.dims:
            values = values.drop_vars("chain", errors="ignore").expand_dims("chain")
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
        raise BadInput(f"the chains of `{name}` differ in length.", hint="Cut them to one length.") from None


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
    variables |= {name: _from_array(name, stats[name]) for name in _LOG_WEIGHTS if name in stats}
    diverging = next((_from_array(name, stats[name]).values for name in _DIVERGENCES if name in stats), None)
    library = str(posterior.attrs.get("inference_library", "")).casefold()
    is_from_stan = "stan" in library or "stan_version" in posterior.attrs
    is_from_bambi = posterior.attrs.get("modeling_interface") == "bambi"
    return Source(variables, place, diverging, is_from_stan, is_from_bambi=is_from_bambi)


def _from_files(paths: list[Path], expected: Collection[str]) -> Source:
    place = Place(", ".join(map(str, paths)))
    contents = read_files(paths, expected, place)
    if isinstance(contents, xr.DataTree):
        with reading("netCDF file", place), contents:  # It is read only now.
            return _from_tree(contents, place)
    if isinstance(contents, list):
        return _from_frames(contents, place)
    return replace(_read(contents, expected), place=place)


def _from_frames(frames: list[pd.DataFrame], place: Place | None = None) -> Source:
    """Each frame is a chain, unless it has a column that tells chains apart."""
    named = (frame.set_axis(list(map(_column_name, frame.columns)), axis=1) for frame in frames)
    chains = [without_mean(rows) for frame in named for rows in _split(frame, place)]
    columns = list(chains[0].columns) if chains else []
    if any(set(chain.columns) != set(columns) for chain in chains):
        raise BadInput("the chains do not have the same columns.", place)
    lengths = [len(chain) for chain in chains] or [0]
    note = f"The chains differ in length, so the last {min(lengths):,} draws of each were used."
    notes = [note] if len(set(lengths)) > 1 else []
    chains = [chain.iloc[len(chain) - min(lengths) :] for chain in chains]
    variables = {
        name: Drawn(np.stack([chain[name].to_numpy() for chain in chains]), ())
        for name in columns
        if name.casefold() not in (*_CHAIN_COLUMNS, *_DRAW_COLUMNS)
    }
    lines = np.array([chain.index for chain in chains]) if frames[0].index.name == LINE else None
    if method := approximation_in(chains[0], place) if chains else None:
        notes.append(f"These are draws from Stan's {method} approximation, and not chains.")
    attrs = frames[0].attrs
    notes += filter(None, [attrs.get(NOTE)])
    from_one = bool(method or attrs.get(STAN_METHOD) or attrs.get(FROM_ONE))
    return Source(variables, place, counts_from_one=from_one, notes=notes, lines=lines, method=method)


def _column_name(header: object) -> str:
    """Where the columns have several levels, as after `unstack`, the lower ones hold a cell's labels."""
    name, *labels = map(str, header if isinstance(header, tuple) else [header])
    return f"{name}[{', '.join(filter(None, labels))}]" if any(labels) else name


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
            Place(place.file, int(frame.index[row])) if place and frame.index.name == LINE else place,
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
