"""Read a table's numbers, whichever marks they have for decimals and for thousands."""

import math
import re
from collections.abc import Mapping

import numpy as np

from bayescheck.graph import Array
from bayescheck.tables.cells import TWO_READINGS, parse_number, parse_numbers

_SPACERS = "'\u2019 \u00a0\u202f\u2009"


def _shape(decimal: str, thousands: str) -> re.Pattern[str]:
    mark = f"[{thousands}{_SPACERS}]"
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}}"
    return re.compile(rf"[-+\u2212]?(?:{whole})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?")


_SHAPES = {".": _shape(".", ","), ",": _shape(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", f",{_SPACERS}"), ",": str.maketrans(",", ".", f".{_SPACERS}")}


def read_numbers(columns: Mapping[str, Array], separator: str, decimal: str | None) -> dict[str, Array]:
    """Each column's texts as numbers: NaN for one that is none, or that could be either of two."""
    numbers = {name: cells for name, cells in columns.items() if cells.dtype != object}
    columns = {name: texts for name, texts in columns.items() if name not in numbers}
    plain = {name: parse_numbers(texts) for name, texts in columns.items()}
    shown = {name: decimal or _mark_shown(texts, plain[name]) for name, texts in columns.items()}
    # A text file keeps to one convention. In a workbook, stored numbers say nothing about typed ones.
    marks = {mark for mark in shown.values() if mark and (separator or mark == ",")}
    marks |= {"."} if numbers else set()
    for name, texts in columns.items():
        mark = shown[name] or (min(marks) if len(marks) == 1 else None)
        numbers[name] = _read(texts, plain[name], mark or ".")
        if mark is None:
            doubtful = ",." if marks or _may_hide_thousands(texts, separator) else ","
            is_unclear = [text[-4:-3] in doubtful and bool(TWO_READINGS.fullmatch(text)) for text in texts]
            numbers[name][is_unclear] = math.nan
    return numbers


def _may_hide_thousands(texts: Array, separator: str) -> bool:
    """Whether 1.234 is in doubt: where decimal commas are usual, or possible and it stands beside 987."""
    return separator == ";" or (separator == "\t" and any(text.isdigit() for text in texts))


def _mark_shown(texts: Array, plain: Array) -> str | None:
    """The decimal mark that the first telling cell of a column shows."""
    for text, number in zip(texts, plain, strict=True):
        if ("." in text or "," in text) and not TWO_READINGS.fullmatch(text):
            if math.isfinite(number):
                return "."
            for mark in _SHAPES:
                if math.isfinite(_number(text, mark)):
                    return mark
    return None


def _read(texts: Array, plain: Array, mark: str) -> Array:
    numbers = plain.copy()
    unsure = np.isnan(plain) if mark == "." else np.ones(len(texts), bool)
    numbers[unsure] = [_number(text, mark) for text in texts[unsure]]
    return numbers


def _number(text: str, mark: str) -> float:
    return parse_number(text.translate(_TO_PLAIN[mark])) if _SHAPES[mark].fullmatch(text) else math.nan
