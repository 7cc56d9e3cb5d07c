"""Unpack compressed files and binary stores, within a limit on their size, and never by unpickling."""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from io import BytesIO
from math import prod
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import numpy as np
import pandas as pd
import xarray as xr

from bayescheck import limits
from bayescheck.checks.foreign.cells import columns_to_read
from bayescheck.errors import BadInput, Place
from bayescheck.graph import Array

ZARR_METADATA = {"zarr.json", ".zgroup"}

_DECOMPRESSORS: dict[bytes, Callable] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_GROUPS = ("posterior", "sample_stats")


@contextmanager
def reading(kind: str, place: Place) -> Iterator[None]:
    """A damaged file makes these libraries raise errors of any class."""
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"cannot read this {kind}: {str(error).rstrip('.')}.", place) from None


def _refuse_oversize(size: int, place: Place) -> None:
    if size > limits.TABLE_BYTES:
        problem = f"unpacked, this is past the limit of {limits.TABLE_BYTES:,} bytes."
        raise BadInput(problem, place, "Save fewer variables or draws.")


def decompressed(content: bytes, place: Place) -> bytes:
    for signature, opened in _DECOMPRESSORS.items():
        if content.startswith(signature):
            with reading("compressed file", place), opened(BytesIO(content)) as file:
                unpacked = file.read(limits.TABLE_BYTES + 1)
            _refuse_oversize(len(unpacked), place)
            return unpacked
    return content


def members_of(content: bytes, place: Place) -> dict[str, bytes]:
    """The files in a zip archive, without those that macOS adds."""
    with reading("zip file", place), ZipFile(BytesIO(content)) as archive:
        files = [
            file
            for file in archive.infolist()
            if not (file.is_dir() or PurePosixPath(file.filename).name.startswith(("._", ".DS_Store")))
        ]
        _refuse_oversize(sum(file.file_size for file in files), place)
        # An unbounded read would unpack all that a member holds, whatever size it states.
        return {file.filename: archive.open(file).read(file.file_size + 1) for file in files}


def read_npz(members: dict[str, bytes], place: Place) -> dict[str, Array]:
    arrays = {}
    for member, content in members.items():
        name = member.removesuffix(".npy")
        if b"'|O'" in content.partition(b"\n")[0]:
            hint = "Save arrays of numbers or text, one for each variable: `np.savez(file, **draws)`."
            raise BadInput(f"`{name}` is pickled, and unpickling can run any code.", place, hint)
        with reading(".npz file", place):
            arrays[name] = np.load(BytesIO(content), allow_pickle=False)
    return arrays


def read_parquet(content: bytes, expected: Collection[str], place: Place) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with reading("Parquet file", place):
        file = ParquetFile(BytesIO(content))
        names, metadata = file.schema_arrow.names, file.metadata
        positions, unused = columns_to_read(names, expected)
        stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        _refuse_oversize(max(stored, 8 * metadata.num_rows * len(positions)), place)
        table = file.read([names[position] for position in positions]).to_pandas()
        table = table.reset_index(drop=not any(table.index.names))
        return table.reindex(columns=[*table.columns, *unused])


def read_zarr(source: Path | dict[str, bytes], place: Place) -> xr.DataTree:
    """A folder, or the files of a zipped one. Only the groups that hold draws are opened."""
    import zarr
    from zarr.core.buffer.cpu import Buffer

    store: Path | zarr.storage.MemoryStore
    if isinstance(source, Path):
        store = source
    else:
        top = min((name for name in source if PurePosixPath(name).name in ZARR_METADATA), key=len)
        folder = top.removesuffix(PurePosixPath(top).name)
        files = {name.removeprefix(folder): Buffer.from_bytes(content) for name, content in source.items()}
        store = zarr.storage.MemoryStore(dict(files), read_only=True)
    # zarr warns of stray files and of types that its standard lacks, neither of which bears on the draws.
    with reading("zarr store", place), warnings.catch_warnings(action="ignore"):
        # Consolidated metadata is a copy, which need not match what is checked here.
        root = zarr.open_group(store, mode="r", use_consolidated=False)
        groups = [name for name in _GROUPS if name in root] if "posterior" in root else [""]
        arrays = [
            array
            for group in groups
            for _, array in zarr.open_group(store, path=group, mode="r", use_consolidated=False).arrays()
        ]
        for array in arrays:
            if any(
                getattr(codec, "codec_id", "") == "pickle" for codec in (*array.filters, *array.compressors)
            ):
                raise BadInput(f"`{array.basename}` is pickled, and unpickling can run any code.", place)
        _refuse_oversize(sum(max(a.size, prod(a.chunks)) * a.dtype.itemsize for a in arrays), place)
        return xr.DataTree.from_dict(
            {f"/{g}": xr.open_zarr(store, group=g, consolidated=False, chunks=None).load() for g in groups}
        )
