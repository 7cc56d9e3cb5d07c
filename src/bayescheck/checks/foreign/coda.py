"""CODA, as JAGS and BUGS write it: an index of the rows that hold each cell, and a file for each chain."""

import re
from collections.abc import Collection
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from bayescheck.checks.foreign.cells import columns_to_read
from bayescheck.errors import BadInput, Place

INDEX = re.compile(rb"\s*[A-Za-z]\S*[ \t]+1[ \t]+\d+(?:\s*\Z|[ \t\r]*\n\S+[ \t]+\d+[ \t]+\d)")
CHAIN = re.compile(rb"(?:\s*\d+[ \t]+\S+[ \t\r]*\n){2}")
"""How the two kinds of file begin."""

_ENTRY = re.compile(r"\s*(\S+)\s+(\d{1,18})\s+(\d{1,18})\s*")


def chains_beside(index: Path) -> list[Path]:
    """For CODAindex.txt, these are CODAchain1.txt and so on. WinBUGS leaves out the word `chain`."""
    stem = re.fullmatch(r"(.*)index\b.*", index.name, re.IGNORECASE)
    name = re.compile(rf"{re.escape(stem[1])}(?:chain)?(\d+)\.txt(?:\.\w+)?") if stem else None
    paths = sorted(index.parent.iterdir(), reverse=True)  # Of a file and its packed copy, the first is kept.
    numbered = {int(match[1]): path for path in paths if name and (match := name.fullmatch(path.name))}
    return [numbered[number] for number in sorted(numbered)]


def read_index(text: str, place: Place) -> dict[str, slice]:
    rows = {}
    for number, line in enumerate(text.rstrip().splitlines(), 1):
        if (entry := _ENTRY.fullmatch(line)) is None or not 0 < int(entry[2]) <= int(entry[3]):
            problem = "a line of a CODA index must be a name, its first row and its last."
            raise BadInput(problem, Place(place.file, number))
        rows[entry[1]] = slice(int(entry[2]) - 1, int(entry[3]))
    return rows


def read_chain(
    content: bytes, rows: dict[str, slice], expected: Collection[str], place: Place
) -> pd.DataFrame:
    """The iterations at which every cell was monitored."""
    try:
        iterations, values = pd.read_csv(BytesIO(content), sep=r"\s+", header=None, dtype=float).to_numpy().T
    except ValueError:
        raise BadInput("each line of a CODA chain must be an iteration and a number.", place) from None
    if len(values) != (listed := max(part.stop for part in rows.values())):
        problem = f"this chain has {len(values):,} rows, but its index lists {listed:,}."
        raise BadInput(problem, place, "Is it cut short, or left from another run?")
    names = list(rows)
    positions, unused = columns_to_read(names, expected)
    parts = {names[position]: rows[names[position]] for position in positions}
    if not all(np.all(np.diff(iterations[part]) > 0) for part in parts.values()):
        raise BadInput(
            "the rows of this chain are not where its index says.", place, "Is it from another run?"
        )
    columns = {name: pd.Series(values[part], iterations[part]) for name, part in parts.items()}
    table = pd.concat(columns, axis=1, join="inner")
    return table.reindex(columns=[*table.columns, *unused])
