"""Catch a number that its own comma has split in two, as 1,200 is in the list [1,200, 3,400]."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from bayescheck.errors import BadInput, Place

_SIGN = r"[-+\u2212]?"
_THOUSANDS = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}(?:,\d\d)*(?:,\d{{3}})+(?:\.\d*)?")
_DECIMAL = re.compile(rf"{_SIGN}(?:\d+|[1-9]\d{{0,2}}(?:[. ']\d{{3}})+),\d+(?:[eE][-+]?\d+)?")
# Nobody writes fifty as 050, unless it follows thousands.
_PADDED = re.compile(r"(?<![\w.])[1-9]\d{0,2},0\d\d(?!\w)")


class Item(NamedTuple):
    """One of the values between commas, with the offsets of its text."""

    text: str
    start: int
    end: int
    line: int = 0


def refuse_split_numbers(items: Iterable[Item], place: Place, *, decimals: bool = True) -> None:
    """Refuse where some commas have a space after them, and all the others could lie within a number."""
    runs: list[list[Item]] = []
    for item in items:
        if runs and item.start == runs[-1][-1].end + 1:
            runs[-1].append(item)
        else:
            runs.append([item])
    joined = [",".join(item.text for item in run) for run in runs if len(run) > 1]
    suspects = [found[0] for text in joined if text[:1] != "0" and (found := _PADDED.search(text))]
    is_only_wrapped = len({run[0].line for run in runs}) == len(runs) and any(run[2:] for run in runs)
    if len(runs) > 1 and not is_only_wrapped:
        numbers = [
            text for text in joined if _THOUSANDS.fullmatch(text) or (decimals and _DECIMAL.fullmatch(text))
        ]
        suspects = numbers if len(numbers) == len(joined) else suspects
    if suspects:
        raise split_number(suspects[0], place)


def split_number(text: str, place: Place) -> BadInput:
    hint = "Write a number with no commas, as 1234.5, and put a space after each comma between values."
    return BadInput(f"`{text[:60]}` could be one number or several.", place, hint)
