"""Data as it was typed, read as numbers or as labels only once the model says which it is."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.graph import Array, Dim
from bayescheck.tables.cells import (
    BLANKS,
    TWO_READINGS,
    as_text,
    by_first_appearance,
    coded,
    label_key,
    outcomes_among,
    parse_numbers,
    positions_among,
    reads_back,
    without_rounding_error,
)
from bayescheck.tables.decimals import read_numbers

_GENOTYPE = re.compile(r"(?:([a-z])\1)+")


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
    place: Place
    rows: Array | None = None
    """For a table's column, the row that each cell was on."""
    keys: tuple["Datum | None", ...] = ()
    """The labels that came with each axis, as a Series' index does."""
    may_be_blank: bool = False
    """Whether a blank is read as NaN, whoever asks."""
    may_be_positions: bool = False
    """For a key: whether it may be what a slice left of the numbers of a frame's rows, and so no labels."""

    @classmethod
    def of(cls, name: str, dims: tuple[str, ...] | None, cells: Array, place: Place) -> "Datum":
        """From an array of numbers, or of objects that are text, numbers or None."""
        if cells.dtype.kind in "biuf":
            codes, distinct = by_first_appearance(cells.astype(float))
            return cls(name, dims, codes, distinct, distinct, place)
        codes, distinct = coded(map(as_text, cells.flat))
        return cls(name, dims, codes.reshape(cells.shape), distinct, parse_numbers(distinct), place)

    def locate(self, index: int) -> Place:
        """Where the cell with this flat index was written."""
        return self.place if self.rows is None else replace(self.place, line=int(self.rows[index]))

    def take(self, positions: Array, axis: int = 0) -> "Datum":
        codes, kept = by_first_appearance(self.codes.take(positions, axis))
        rows = None if self.rows is None else self.rows[positions]
        return Datum(self.name, self.dims, codes, self.distinct[kept], self.parsed[kept], self.place, rows)

    def blanked(self, markers: Collection[str]) -> "Datum":
        """With a blank for each cell that is one of `markers`, as text or as a number."""
        if not markers:
            return self
        texts, distinct = np.array(sorted(markers), dtype=object), self.distinct
        numbers = [parse_numbers(texts), *read_numbers({"": texts}, "", None).values()]
        is_marked = np.isin(self.parsed, numbers)
        if distinct.dtype == object:
            keys, is_word = set(map(label_key, markers)), np.isnan(self.parsed)
            is_marked[is_word] = [label_key(text) in keys for text in distinct[is_word]]
            is_marked |= np.isin(distinct, texts)
        parsed = np.where(is_marked, np.nan, self.parsed)
        return replace(
            self,
            distinct=np.where(is_marked, "", distinct) if distinct.dtype == object else parsed,
            parsed=parsed,
        )

    @cached_property
    def texts(self) -> Array:
        if self.distinct.dtype == object:
            return self.distinct
        return np.array([as_text(number) for number in self.distinct.tolist()], dtype=object)

    @cached_property
    def is_blank(self) -> Array:
        """Whether each distinct cell is empty, or a word for that such as NA."""
        is_blank = np.isnan(self.parsed)
        if self.distinct.dtype == object:
            is_blank[is_blank] = [text.casefold() in BLANKS for text in self.distinct[is_blank]]
        return is_blank

    @property
    def is_numeric(self) -> bool:
        return bool(np.all(~np.isnan(self.parsed) | self.is_blank))

    @property
    def is_outcomes(self) -> bool:
        texts = self.texts[~self.is_blank]
        return outcomes_among(texts).keys() >= {text.casefold() for text in texts}

    @property
    def has_numbers(self) -> bool:
        return bool(np.isfinite(self.parsed).any()) or any(map(TWO_READINGS.fullmatch, self.texts))

    def numbers(self, *, may_be_blank: bool = False, outcomes: bool = False) -> Array:
        """The cells as floats. With `outcomes`, words such as yes and no are 1 and 0."""
        parsed = self.parsed.copy()
        words = np.flatnonzero(np.isnan(parsed) & ~self.is_blank)
        if outcomes and len(words):
            meanings = outcomes_among(self.texts[~self.is_blank])
            parsed[words] = [meanings.get(self.distinct[code].casefold(), math.nan) for code in words]
        for code, text in self._cells(~np.isfinite(parsed) & ~self.is_blank):
            raise self._bad_cell(code, *self._no_number(text, outcomes))
        if not may_be_blank:
            self._refuse_blanks(self.is_blank)
        parsed[~self.is_blank] = without_rounding_error(parsed[~self.is_blank])
        return parsed[self.codes]

    def labels(self) -> Array:
        """The distinct cells as a dim's labels: numbers only if they read back as typed, unlike 01."""
        numbers = self.parsed[~self.is_blank]
        if self.distinct.dtype == object:
            texts = self.distinct[~self.is_blank]
            # In a table, 2019/20 is a season.
            has_slash = self.rows is not None and any("/" in text for text in texts)
            if has_slash or not all(map(reads_back, texts, numbers.tolist())):
                return self.text_labels()
            if len(merged := by_first_appearance(numbers)[1]) < len(numbers):
                self._refuse_twins(texts, numbers.tolist(), lambda number: number % 1 != 0)
            numbers = merged
        is_whole = np.all(abs(numbers) < 2**53) and np.all(numbers % 1 == 0)
        return numbers.astype(np.int64) if is_whole else numbers

    def text_labels(self) -> Array:
        """The distinct cells as text, in the first spelling of each."""
        texts = self.texts[~self.is_blank]
        keys = [label_key(text) for text in texts]
        codes, distinct = coded(keys)
        if len(distinct) < len(texts):
            self._refuse_twins(texts, keys, _GENOTYPE.fullmatch)
        return texts[np.unique(codes, return_index=True)[1]]

    def values_in(self, dim: Dim, *, may_be_blank: bool = False) -> Array:
        """The cells as values of `dim`'s labels."""
        if dim.is_text:
            positions = positions_among(self.texts, dim.labels)
            values = np.where(positions < 0, math.nan, positions)
        else:
            values = np.where(dim.positions(self.parsed)[1], self.parsed, math.nan)
        for code, text in self._cells(np.isnan(values) & ~self.is_blank):
            hint = did_you_mean(text, map(str, dim.labels[:1000]), f"Its labels are {listing(dim.labels)}.")
            raise self._bad_cell(code, f"is not a label of `{dim.name}`", hint)
        if not may_be_blank:
            self._refuse_blanks(np.isnan(values))
        return values[self.codes]

    def _no_number(self, text: str, outcomes: bool) -> tuple[str, str]:
        if TWO_READINGS.fullmatch(text):
            whole = re.sub("[.,]", "", text)
            option = ', or give the table `decimal: "."` or `decimal: ","`' if self.rows is not None else ""
            return f"could be {whole} or {text.replace(',', '.')}", f"Write no thousands marks{option}."
        if re.fullmatch(r"-?[\d.,]+\s*%", text):
            return "is a percentage", "Write it as a share, such as 0.05 for 5%."
        if re.fullmatch(r"-?\d[\d.,' ]*[.,' ]\d+", text):
            return "is not a number here", "Write numbers one way throughout, best as 1234.5."
        words = ", or yes/no, true/false, positive/negative, heads/tails or +/-" if outcomes else ""
        listed = ", or is listed in the table's `missing:`" if self.rows is not None else ""
        return "is not a number", f"Write a number{words}; a missing observation is blank or NA{listed}."

    def _refuse_twins(self, texts: Array, keys: list, may_differ: Callable[..., object]) -> None:
        first: dict[object, str] = {}
        for text, key in zip(texts, keys, strict=True):
            if first.setdefault(key, text) != text and may_differ(key):
                problem = f"may or may not be the same label as `{first[key]}`"
                hint = "Spell them alike, or list both under `dims`."
                raise self._bad_cell(int(np.argmax(self.texts == text)), problem, hint)

    def _refuse_blanks(self, is_blank: Array) -> None:
        for code, text in self._cells(is_blank & (not self.may_be_blank)):
            as_label = f" If {text} is a label, list the labels under `dims`."
            hint = "Fill it in, or leave the row out." + (as_label if text and not self.is_numeric else "")
            raise self._bad_cell(code, "only an observation may be", hint)

    def _cells(self, chosen: Array) -> Iterator[tuple[int, str]]:
        """The code and the text of each chosen distinct cell, in order of first appearance."""
        return ((code, self.texts[code][:80]) for code in np.flatnonzero(chosen).tolist())

    def _bad_cell(self, code: int, problem: str, hint: str) -> BadInput:
        """An error that points at the first cell with this code."""
        text = self.texts[code][:80]
        found = f"is missing (`{text}`)".removesuffix(" (``)") if self.is_blank[code] else f"holds `{text}`"
        what = f"`{self.name}`" if self.rows is None else f"the column `{self.name}`"
        # A label in quotes is a datum too, named as it was written.
        start = f"`{text}`" if self.name.startswith('"') else f"{what} {found}, which"
        return BadInput(f"{start} {problem}.", self.locate(int(np.argmax(self.codes == code))), hint)
