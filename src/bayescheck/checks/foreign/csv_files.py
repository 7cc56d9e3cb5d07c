"""Draws in CSV files: CmdStan's, or a plain table with a row for each draw."""

import csv
import re
import warnings
from collections.abc import Collection
from io import StringIO
from itertools import accumulate

import pandas as pd

from bayescheck.checks.foreign.cells import columns_to_read
from bayescheck.checks.foreign.stan import STAN_METHOD, refuse_method
from bayescheck.errors import BadInput, Place
from bayescheck.tables.cells import BLANKS
from bayescheck.tables.request import Request, TableSource

LINE = "line"
"""The name of an index that holds the line of each row in its file."""

_WORD = re.compile(r"[^\W\d][\w.]*(?:\[[^\]\n]*\])?")
_UNQUOTED_CELL = re.compile(r'(?<![\w."])([^\W\d][\w.]*\[[^\]\n"]*,[^\]\n"]*\])')
_NOT_A_NUMBER = [spelling for blank in BLANKS - {""} for spelling in (blank, blank.upper())] + ["NaN", "-nan"]
_METHOD_COMMENT = re.compile(r"# method = (\w+)")
_HEAD_LINES, _HEAD_CHARACTERS = 30, 100_000
_SEPARATORS = "\t;|,"  # The comma loses a tie, as in a single column of decimal commas.


def read_chains(text: str, expected: Collection[str], place: Place) -> list[pd.DataFrame]:
    """A table for each header in the file, indexed by line. `expected` names help to find the header."""
    lines = text.splitlines()
    method = next((comment[1] for comment in map(_METHOD_COMMENT.match, lines) if comment), None)
    refuse_method(method, place)
    numbers = [number for number, line in enumerate(lines) if line.strip(",;| \t") and line[0] != "#"]
    if not numbers:
        raise BadInput("this file holds no draws.", place)
    starts = accumulate((len(lines[number]) for number in numbers[:_HEAD_LINES]), initial=0)
    head = [
        _UNQUOTED_CELL.sub(r'"\1"', lines[number])
        for number, start in zip(numbers[:_HEAD_LINES], starts, strict=False)
        if start < _HEAD_CHARACTERS
    ]
    separator, at, headers = _layout(head, expected, place)
    # CmdStan writes any warm-up draws above this comment, and joined files repeat their header.
    ends_of_warm_up = {
        number for number, line in enumerate(lines) if line.startswith("# Adaptation terminated")
    }
    chains: list[list[int]] = []
    for number in sorted([*numbers[at:], *ends_of_warm_up]):
        if lines[number] == lines[numbers[at]]:
            chains.append([])
        elif chains and number in ends_of_warm_up:
            chains[-1].clear()
        elif chains:
            chains[-1].append(number)
    tables = [
        _table([lines[n] for n in chain], [n + 1 for n in chain], separator, headers, expected, place)
        for chain in chains
    ]
    for table in tables:
        table.attrs[STAN_METHOD] = method
    return tables


def _layout(head: list[str], expected: Collection[str], place: Place) -> tuple[str, int, list[str]]:
    """The separator, which line is the header, and its cells."""
    words = set(_WORD.findall("\n".join(head)))
    known = {word for word in words if word in expected or re.split(r"[.\[]", word)[0] in expected}
    # With no name in common, any word will do to find the header, so that the error can list its columns.
    names = known or set(_WORD.findall(head[0]))
    if not names:
        raise BadInput("the first row does not name the columns.", place, "Add a header row.")
    request = Request("draw", TableSource(place.file, place), frozenset(names))
    layouts = []
    for separator in _SEPARATORS:
        try:
            records = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in head)
            rows = [[cell.strip() for cell in record] for record in records]
        except csv.Error:  # With the wrong separator, a wide row is one cell, and too long.
            continue
        found, at = request.find_header(rows)
        layouts.append(((found, len(rows[at])), separator, at, rows[at]))
    if not layouts:
        raise BadInput("the first rows hold a cell that is far too long.", place)
    return max(layouts, key=lambda layout: layout[0])[1:]


def _table(
    lines: list[str],
    numbers: list[int],
    separator: str,
    headers: list[str],
    expected: Collection[str],
    place: Place,
) -> pd.DataFrame:
    if not lines:
        raise BadInput("there are no draws under the header.", place)
    positions, unused = columns_to_read(headers, expected)
    widths = [line.count(separator) + 1 for line in lines]
    # Where rows have just the header's cells, and no quotes, unused ones can be cut away unparsed.
    if unused and set(widths) == {len(headers)} and not any('"' in line for line in lines):
        rows = (line.split(separator, positions[-1] + 1) for line in lines)
        lines = [separator.join([row[at] for at in positions] + [""] * len(unused)) for row in rows]
        headers = [*(headers[position] for position in positions), *unused]
    text = "\n".join(lines).replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")
    has_decimal_commas = re.search(r'"-?\d+,\d' if separator == "," else r"\d,\d", text[:100_000])
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                StringIO(text),
                sep=separator,
                decimal="," if has_decimal_commas else ".",
                names=range(len(headers)),
                index_col=False,
                keep_default_na=False,
                na_values=_NOT_A_NUMBER,
                skipinitialspace=True,
                low_memory=False,
            )
        frame.index = pd.Index(numbers, name=LINE)
    except (ValueError, pd.errors.ParserWarning):
        raise BadInput(
            f"this row has an open quote, or more cells than the header's {len(headers)}.",
            Place(place.file, numbers[widths.index(max(widths))]),
        ) from None
    frame.columns = pd.Index(headers)
    return frame.loc[:, frame.columns != ""]
