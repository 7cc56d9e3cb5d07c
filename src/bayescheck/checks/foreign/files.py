"""Tell what kind of file holds some draws, by its content, and read it."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import xarray as xr

from bayescheck import limits
from bayescheck.checks.foreign import archives, coda
from bayescheck.checks.foreign.csv_files import read_chains
from bayescheck.errors import BadInput, Place, listing
from bayescheck.tables.text import decode, read_bytes

type Contents = list[pd.DataFrame] | xr.DataTree | dict[str, Any]
"""Tables, each of one chain or more, or else all the draws by name."""

FROM_ONE, NOTE = "counts_from_one", "note"
"""Keys in a table's `attrs`: whether its program counts positions from 1, and what to tell the user."""

_FORMATS = "Draws are read from netCDF, zarr, CSV, Parquet, JSON, .npz and CODA files."
_NETCDF = (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")
_ZIP = b"PK\x03\x04"
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[-\d\[\]{])')
_UNREAD = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, and unpickling can run any code",
    (b"X\n\0", b"RDX2\n", b"RDX3\n"): "in R's own format",
    (b"\x93NUMPY",): "a single array, which does not name its variable",
    (_ZIP, b"\x1f\x8b"): "an archive within an archive",
}


def read_files(paths: Sequence[Path], expected: Collection[str], place: Place) -> Contents:
    """`expected` holds the names that matter. Other arrays may be left as one empty column each."""
    if len(paths) == 1 and any((paths[0] / name).exists() for name in archives.ZARR_METADATA):
        return archives.read_zarr(paths[0], place)
    if len(paths) == 1 and _is_netcdf(paths[0]):
        with archives.reading("netCDF file", place):
            return xr.open_datatree(paths[0])
    first = _content(paths[0])
    if len(paths) == 1 and first.startswith(_ZIP):
        return _read_zip(archives.members_of(first, place), expected, place)
    if len(paths) == 1 and coda.INDEX.match(first):
        paths = [*paths, *coda.chains_beside(paths[0])]
    others = ((str(path), _content(path)) for path in paths[1:])
    return _read_together(chain([(str(paths[0]), first)], others), expected, place)


def _is_netcdf(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) in _NETCDF
    except OSError:
        return False  # Reading the whole will say what is wrong.


def _content(path: Path) -> bytes:
    if path.is_dir():
        raise BadInput("this folder is not a zarr store.", Place(str(path)), "Give the files in it.")
    return archives.decompressed(read_bytes(path, limits.TABLE_BYTES), Place(str(path)))


def _read_zip(members: dict[str, bytes], expected: Collection[str], place: Place) -> Contents:
    if not members or "[Content_Types].xml" in members or "mimetype" in members:
        raise BadInput(f"this is {'a workbook' if members else 'an empty archive'}.", place, _FORMATS)
    if any(PurePosixPath(name).name in archives.ZARR_METADATA for name in members):
        return archives.read_zarr(members, place)
    if all(name.endswith(".npy") for name in members):
        return archives.read_npz(members, place)
    files = ((f"{place.file}/{name}", members[name]) for name in sorted(members))
    return _read_together(files, expected, place)


def _read_together(files: Iterable[tuple[str, bytes]], expected: Collection[str], place: Place) -> Contents:
    parts: list[Contents] = []
    of_coda = {}
    for file, content in files:
        if coda.INDEX.match(content) or coda.CHAIN.match(content):
            of_coda[file] = content
        else:
            parts.append(_read_one(content, expected, Place(file)))
    if of_coda:
        parts.append(_read_coda(of_coda, expected, place))
    if len(parts) == 1:
        return parts[0]
    if not all(isinstance(part, list) for part in parts):
        raise BadInput("only tables can be given together, one for each chain.", place)
    return [table for part in parts if isinstance(part, list) for table in part]


def _read_one(content: bytes, expected: Collection[str], place: Place) -> Contents:
    for signatures, kind in _UNREAD.items():
        if content.startswith(signatures):
            raise BadInput(f"this file is {kind}.", place, _FORMATS)
    if content.startswith(_NETCDF):
        with archives.reading("netCDF file", place):
            return xr.open_datatree(BytesIO(content))
    if content.startswith(b"PAR1"):
        return [archives.read_parquet(content, expected, place)]
    if _JSON.match(content):
        return _read_json(content, place)
    try:
        text = decode(content, place.file)
    except BadInput as error:
        raise BadInput(error.problem, error.place, f"{_FORMATS} Save text as UTF-8.") from None
    return read_chains(text, expected, place)


def _read_coda(files: dict[str, bytes], expected: Collection[str], place: Place) -> list[pd.DataFrame]:
    if (index := next((file for file, content in files.items() if coda.INDEX.match(content)), None)) is None:
        hint = "If it is a CODA chain, give its index file, such as CODAindex.txt. If not, add a header row."
        raise BadInput("the first row does not name the columns.", place, hint)
    rows = coda.read_index(decode(files[index], index), Place(index))
    if not (chains := [file for file in files if file != index]):
        hint = "Put CODAchain1.txt and the rest beside CODAindex.txt, or give them together with the index."
        raise BadInput("this is a CODA index, but its chains were not found.", Place(index), hint)
    tables = [coda.read_chain(files[file], rows, expected, Place(file)) for file in chains]
    note = f"Read the chains {listing(Path(file).name for file in chains)}."
    if len(tables[0]) < max(part.stop - part.start for part in rows.values()):
        note += f" Their monitors differ, so the {len(tables[0]):,} iterations that all have were used."
    tables[0].attrs = {FROM_ONE: True, NOTE: note}
    return tables


def _is_by_row_number(column: Any) -> bool:
    """So pandas writes a column to JSON by default."""
    return isinstance(column, dict) and all(map(str.isdecimal, column))


def _read_json(content: bytes, place: Place) -> Contents:
    """Arrays by name, a list of draws, or posteriordb's list of chains, each with a list for each cell."""
    with archives.reading("JSON file", place):
        match json.loads(content):
            case dict() as columns if all(map(_is_by_row_number, columns.values())):
                return [pd.DataFrame(columns)]
            case dict() as arrays:
                return arrays
            case [_, *_] as items if all(isinstance(item, dict) for item in items):
                if not all(isinstance(values, list) for values in items[0].values()):
                    return [pd.DataFrame(items)]
                chains = list(map(pd.DataFrame, items))
                chains[0].attrs[FROM_ONE] = True
                return chains
    hint = 'Give arrays by name, or a list of chains such as [{"mu": [...], "theta[1]": [...]}, ...].'
    raise BadInput("this JSON does not name its variables.", place, hint)
