"""What a model wants of a table, and which row and headers answer to that."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bayescheck import limits
from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.graph import Array
from bayescheck.tables.cells import OUTCOME_PAIRS, label_key, parse_number
from bayescheck.tables.data import Datum

type Rows = Sequence[Sequence[str]]

_OPPOSITES = {word: other for pair in OUTCOME_PAIRS for word, other in (pair, pair[::-1])}


def header_key(header: str) -> str:
    """What `Mom IQ`, `mom-iq` and `mom_iq` share."""
    return re.sub(r"[\s_.\-\ufeff\u200b]+", "", label_key(header))


@dataclass(frozen=True)
class TableSource:
    """Where a table is, and how to read it."""

    file: str
    place: Place
    sheet: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """The header of each column that the model calls something else."""
    decimal: str | None = None
    encoding: str | None = None
    ignored: frozenset[str] = frozenset()
    """The model's names that are no column, whatever the headers say."""
    missing: frozenset[str] = frozenset()
    """More spellings of a missing cell."""


@dataclass(frozen=True)
class Request:
    """The columns that a model may want from the table along one dim."""

    dim: str
    source: TableSource
    names: frozenset[str]
    """Every name that could be a column."""
    listed: frozenset[str] = frozenset()
    """The labels that the spec lists, as `label_key` gives them."""
    keep: Callable[[Mapping[str, Datum], Sequence[str]], Array] | None = None
    """From the columns and all headers, the positions of the rows that are wanted."""

    @cached_property
    def _headers(self) -> dict[str, str]:
        return {name: self.source.headers.get(name, name) for name in sorted(self.names)}

    @cached_property
    def _keys(self) -> frozenset[str]:
        return frozenset(map(header_key, self._headers.values())) - {""}

    def find_header(self, rows: Rows) -> tuple[int, int]:
        """How many of the names the likeliest header holds, and which row that is."""
        filled = [index for index, row in enumerate(rows[: limits.TITLE_ROWS + 1]) if any(row)]
        ranks = []
        for index in filled:
            row = rows[index]
            found = {key: at for at, cell in enumerate(row) if (key := header_key(cell)) in self._keys}
            if len(found) == 1 and index > filled[0] and _is_a_value(rows, index, *found.values()):
                continue
            is_wordy = not any(parse_number(cell) > float("-inf") for cell in row)
            # A title may be a name too, but it stands alone.
            ranks.append((len(found), is_wordy, any(row[1:]), -index))
        best = max(ranks, default=(0, False, False, 0))
        return best[0], -best[3]

    def match(self, headers: Sequence[str], place: Place) -> Mapping[str, int]:
        """The position of each column that the model names. A header spelt exactly comes first."""
        claimed = set(self._headers.values())
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position, header in enumerate(headers):
            group, key = (exact, header) if header in claimed else (loose, header_key(header))
            group.setdefault(key, []).append(position)
        positions: dict[str, int] = {}
        for name, header in self._headers.items():
            found = exact.get(header) or loose.get(header_key(header) or "_", [])
            if len(found) > 1:
                problem = f"columns {listing(at + 1 for at in found)} are all headed `{header}`."
                raise BadInput(problem, place, "Rename all but one.")
            if found:
                positions[name] = found[0]
            elif name in self.source.headers:
                raise BadInput(f"no column is headed `{header}`.", place, suggest_column(header, headers))
        if not positions:
            raise BadInput(
                f"no column has a name that the model uses ({listing(self._headers.values(), 12)}).",
                place,
                suggest_column("", headers),
            )
        return positions


def suggest_column(name: str, headers: Sequence[str]) -> str:
    shown = [header[:40] for header in headers if header]
    columns = f"The columns are {listing(shown, 20)}; `columns:` gives one another name."
    return did_you_mean(name, shown, columns if shown else "The table is empty.")


def _is_a_value(rows: Rows, index: int, position: int) -> bool:
    """Whether a word, such as positive, is one of its column's values rather than its header."""
    word = label_key(rows[index][position])
    column = [label_key(row[position]) if row[position:] else "" for row in rows]
    above, below = set(column[:index]) - {"", word}, set(column[index + 1 :])
    return bool(above and (above | below) & {word, _OPPOSITES.get(word)})
