"""Tables: the columns that a model names, from a file or a DataFrame."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from bayescheck.errors import Place
from bayescheck.spec.data import Datum, label_key
from bayescheck.spec.document import TableSource
from bayescheck.spec.text import read_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Table:
    file: str
    headers: tuple[str, ...]
    length: int
    columns: Mapping[str, Datum]
    """Those that the model names, under the model's names."""


def read_table(dim: str, source: TableSource, path: Path, wanted: Collection[str]) -> Table:
    import pandas as pd

    frame = pd.read_csv(StringIO(read_text(path)), dtype=str, keep_default_na=False)
    return table_from_frame(dim, frame, str(path), wanted, source.headers)


def table_from_frame(
    dim: str, frame: "pd.DataFrame", file: str, wanted: Collection[str], headers: Mapping[str, str]
) -> Table:
    found = {label_key(header): header for header in frame.columns}
    columns = {
        name: Datum.of(name, (dim,), frame[found[key]].to_numpy(), Place(file))
        for name in wanted
        if (key := label_key(headers.get(name, name))) in found
    }
    return Table(file, tuple(map(str, frame.columns)), len(frame), columns)
