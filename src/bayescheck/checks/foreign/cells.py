"""The names of cells: `rate[2,1]` as R and JAGS spell them, and `rate.2.1` as CmdStan does."""

import re
from collections.abc import Collection, Sequence

CELL = re.compile(r"(?P<name>.+?)(?:\[(?P<bracketed>.+)\]|(?P<dotted>(?:\.\d+)+)\.?)")


def stem_of(name: str) -> str:
    return match["name"] if (match := CELL.fullmatch(name)) else name


def indices_of(name: str, most: int = 0) -> tuple[str, ...]:
    """The same in either spelling. With `most`, further commas belong to the last label."""
    if (match := CELL.fullmatch(name)) is None:
        return ()
    if match["dotted"]:
        return tuple(match["dotted"][1:].split("."))
    return tuple(index.strip(" '\"") for index in match["bracketed"].split(",", most - 1))


def columns_to_read(headers: Sequence[str], expected: Collection[str]) -> tuple[list[int], list[str]]:
    """The positions of the columns that may matter, and one header for each array that does not.

    Such arrays, `log_lik` and `y_rep` above all, are often nearly the whole of a file.
    """
    positions: list[int] = []
    unused: dict[str, str] = {}
    for position, header in enumerate(headers):
        if (stem := stem_of(header)) == header or stem in expected or header in expected:
            positions.append(position)
        else:
            unused.setdefault(stem, header)
    return positions or [0], [header for header in unused.values() if positions or header != headers[0]]
