"""Data as it was typed, read as numbers or as labels only once the model says which it is."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.expressions import Array, Dim

BLANKS = frozenset({"", "na", "n/a", "nan", "null", "~", ".nan", "#n/a"})
OUTCOMES = {
    **dict.fromkeys(["yes", "y", "true", "positive", "pos", "heads"], 1.0),
    **dict.fromkeys(["no", "n", "false", "negative", "neg", "tails"], 0.0),
}
_DECIMAL = r"[+-]?(?:\d+(?:_\d{3})*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_NUMBER = re.compile(rf"({_DECIMAL})(?:\s*/\s*({_DECIMAL}))?")


def parse_number(text: str) -> float:
    """A decimal or a fraction such as 1/3; NaN for anything else."""
    match = _NUMBER.fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    if not match:
        return math.nan
    denominator = float(match[2] or 1)
    return float(match[1]) / denominator if denominator else math.nan


def label_key(label: object) -> str:
    """What two spellings of a label share: letter case and spacing do not matter."""
    return " ".join(str(label).split()).casefold()


def format_number(number: float) -> str:
    return str(int(number)) if number % 1 == 0 and abs(number) < 1e16 else f"{number:.12g}"


@dataclass(frozen=True, eq=False)
class Datum:
    """An array of cells, stored as codes into the distinct ones so that each is read once."""

    name: str
    dims: tuple[str, ...] | None
    """None where the model's own statement should supply them."""
    codes: Array
    distinct: Array
    """Text (as objects) or floats, in order of first appearance."""
    parsed: Array
    """Each distinct cell as a number, or NaN."""
    locate: Callable[[int], Place]
    """Where the cell with this flat index was written."""
    is_column: bool = False

    @classmethod
    def of(cls, name: str, dims: tuple[str, ...] | None, cells: Array, place: Place) -> "Datum":
        """From an array of numbers, or of objects that are text, numbers or None."""
        if cells.dtype.kind in "biuf":
            distinct, first, codes = np.unique(cells.astype(float), return_index=True, return_inverse=True)
            order = np.argsort(first)
            codes, distinct = np.argsort(order)[codes], distinct[order]
            return cls(name, dims, codes.reshape(cells.shape), distinct, distinct, _Here(place))
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(_as_text(cell), len(seen)) for cell in cells.flat], dtype=np.intp)
        parsed = np.array([parse_number(text) for text in seen], dtype=float)
        return cls(
            name, dims, codes.reshape(cells.shape), np.array(list(seen), dtype=object), parsed, _Here(place)
        )

    @property
    def place(self) -> Place:
        return self.locate(0)

    @cached_property
    def _is_blank(self) -> Array:
        is_blank = np.isnan(self.parsed)
        if self.distinct.dtype == object:
            is_blank[is_blank] = [text.casefold() in BLANKS for text in self.distinct[is_blank]]
        return is_blank

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers, so that the others are mistakes, not labels."""
        is_text = np.isnan(self.parsed) & ~self._is_blank
        return bool(is_text[self.codes].sum() <= np.isfinite(self.parsed)[self.codes].sum())

    @cached_property
    def is_truth(self) -> bool:
        return self.distinct.dtype == object and {text.casefold() for text in self.distinct} <= {
            "true",
            "false",
        }

    def numbers(self, *, may_be_blank: bool = False, outcomes: bool = False) -> Array:
        """The cells as floats. With `outcomes`, words such as yes and no are 1 and 0."""
        parsed = self.parsed.copy()
        words = np.flatnonzero(np.isnan(parsed) & ~self._is_blank)
        if outcomes or self.is_truth:
            parsed[words] = [OUTCOMES.get(self.distinct[code].casefold(), math.nan) for code in words]
        wanted = (
            "0 or 1, yes or no, true or false, positive or negative, heads or tails"
            if outcomes
            else "a number"
        )
        self._refuse(~np.isfinite(parsed) & ~self._is_blank, "is not a number", lambda _: f"Write {wanted}.")
        if not may_be_blank:
            self._refuse_blanks(self._is_blank)
        return parsed[self.codes]

    def labels(self) -> Array:
        """The distinct cells as a dim's labels: numbers only if they read back as typed, unlike 01."""
        filled = ~self._is_blank
        numbers = self.parsed[filled]
        if self.distinct.dtype == object:
            pairs = zip(self.distinct[filled], numbers, strict=True)
            if not all(_is_plain_number(text, number) for text, number in pairs):
                spellings = {label_key(text): text for text in reversed(self.distinct) if text}
                keys = dict.fromkeys(label_key(text) for text in self.distinct[filled])
                return np.array([spellings[key] for key in keys], dtype=object)
            numbers = np.array(list(dict.fromkeys(numbers)))
        return numbers.astype(np.int64) if np.all((numbers % 1 == 0) & (abs(numbers) < 2**53)) else numbers

    def values_in(self, dim: Dim, *, may_be_blank: bool = False) -> Array:
        """The cells as values of `dim`'s labels."""
        if dim.is_text:
            exact = {label: position for position, label in enumerate(dim.labels)}
            loose = {label_key(label): position for label, position in exact.items()}
            texts = [cell if isinstance(cell, str) else format_number(cell) for cell in self.distinct]
            values = np.array(
                [exact.get(text, loose.get(label_key(text), math.nan)) for text in texts], float
            )
        else:
            values = np.where(dim.positions(self.parsed)[1], self.parsed, math.nan)
        self._refuse(
            np.isnan(values) & ~self._is_blank,
            f"is not a label of `{dim.name}`",
            lambda cell: did_you_mean(
                cell, map(str, dim.labels[:1000]), f"Its labels are {listing(dim.labels)}."
            ),
        )
        if not may_be_blank:
            self._refuse_blanks(np.isnan(values))
        return values[self.codes]

    def _refuse_blanks(self, is_blank: Array) -> None:
        if is_blank[self.codes].any():
            raise BadInput(
                f"`{self.name}` has a blank cell, and only an observation may be missing.",
                self.locate(int(np.argmax(is_blank[self.codes]))),
                "Fill it in, or leave the row out.",
            )

    def _refuse(self, is_bad: Array, problem: str, mend: Callable[[str], str]) -> None:
        if is_bad[self.codes].any():
            index = int(np.argmax(is_bad[self.codes]))
            cell = self.distinct[self.codes.flat[index]]
            text = cell if isinstance(cell, str) else format_number(cell)
            raise BadInput(f"`{self.name}` holds `{text}`, which {problem}.", self.locate(index), mend(text))


@dataclass(frozen=True)
class _Here:
    place: Place

    def __call__(self, index: int) -> Place:
        return self.place


def _as_text(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def _is_plain_number(text: str, number: float) -> bool:
    return math.isfinite(number) and ("/" in text or not re.match(r"[+-]?0\d|\+|.*[eE_]", text))
