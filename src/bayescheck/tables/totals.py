"""Catch the rows of a table that sum up other rows, and so would count them twice."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

import numpy as np

from bayescheck.errors import BadInput
from bayescheck.graph import Array
from bayescheck.tables.cells import label_key
from bayescheck.tables.data import Datum
from bayescheck.tables.sheet import Column, Sheet

_TOTALS = r"(?:sub-?)?tot(?:als?|ale|ales|aal|alt|aux)|(?:ins)?gesamt"
_SUMS = rf"{_TOTALS}|sum|summe|somme|suma|итого|всего|合計|合计|总计"
_WHOLES = r"overall|all|alle|both|combined|pooled|everyone|persons|ensemble|tous|todos"
_TOTAL = re.compile(rf"(?:grand )?(?:{_SUMS}|overall)\s*(?::|\(.*\))?")
_NEVER_A_LABEL = re.compile(r"(?:.*\W)?(?:sub[- ]?|grand )totals?(?:\s*[:(].*)?")
_TOTAL_OF = re.compile(rf"(?:{_TOTALS})\W+(?:for |of )?(.+?)\)?|(.+?)\W+(?:{_TOTALS})\)?")
_WHOLE = re.compile(rf"(?:{_SUMS}|{_WHOLES})(?: \w+)?\W*|.+\W(?:{_TOTALS})\W*")
_AVERAGE = re.compile(r"(?:average|mean|all|combined|pooled):?")
_MENTIONS_SUMMARY = re.compile(rf"(?<!at )\b(?:{_SUMS}|{_WHOLES}|average|mean)\b")
_STEMS = f"tot|sum|somme|gesamt|итого|всего|合|总|average|mean|{_WHOLES}".split("|")
_ROUNDING = 0.02
"""How far a published total may be from its parts, once they are rounded or the smallest withheld."""
_MOST_WORDS = 100
_MOST_LABEL_COLUMNS = 12


def refuse_marked_totals(sheet: Sheet, data: Mapping[str, Datum], listed: Collection[str]) -> None:
    """Refuse rows that a word such as Total, or a blank label, marks as margins of the table."""
    search = _SumSearch(sheet, data)
    for header, column in zip(sheet.headers, sheet.columns, strict=True):
        for text, rows in _summary_words(column):
            if label_key(text) not in listed and _is_summary(label_key(text), rows, column, search):
                fault = f"`{text}` in the column `{header}` marks a summary of other rows"
                hint = "Delete such rows. If they are data, list the column's labels under `dims`."
                raise BadInput(f"{fault}, which would count twice.", sheet.locate(rows[0]), hint)
    for header, column in search.label_columns:
        rows = np.flatnonzero(~column.is_filled)
        if len(rows) > 1 and search.count_sums(rows, column, 0) >= max(len(rows), 3):
            problem = f"the rows with a blank `{header}` are totals of other rows, which would count twice."
            hint = "Delete them. If they are data, fill the blanks in."
            raise BadInput(problem, sheet.locate(rows[0]), hint)


def refuse_unmarked_total(sheet: Sheet, data: Mapping[str, Datum]) -> None:
    """Refuse a first or last row that is the sum of all the others, whatever it is called."""
    numbers = _SumSearch(sheet, data).numbers
    positions = {sheet.positions[name] for name, datum in data.items() if datum.is_numeric}
    others = [column for position, column in enumerate(sheet.columns) if position not in positions]
    for which, row in (("last", -1), ("first", 0)):
        sums = sum(x[row] > 2 and np.isclose(2 * x[row], x.sum(), rtol=1e-9) for x in numbers)
        if not sums or len(sheet.rows) < 3:
            continue
        lacks_a_label = any(not c.cell(row) and np.count_nonzero(~c.is_filled) == 1 for c in others)
        is_no_accident = sums > 1 and len(sheet.rows) > 3 and max(x[row] for x in numbers) > 30
        if lacks_a_label or is_no_accident:
            problem = f"the {which} row is the total of the others, which would count twice."
            raise BadInput(problem, sheet.locate(row), "Delete it. If it is data, move it among the others.")


class _SumSearch:
    """The numeric columns that the model reads, to be asked whether some rows are sums of others."""

    def __init__(self, sheet: Sheet, data: Mapping[str, Datum]) -> None:
        self.sheet, self._data = sheet, [datum for datum in data.values() if datum.is_numeric]

    @cached_property
    def numbers(self) -> list[Array]:
        return [np.nan_to_num(datum.parsed, posinf=0, neginf=0)[datum.codes] for datum in self._data]

    @cached_property
    def labels(self) -> set[str]:
        return {
            label_key(text) for column in self.sheet.columns if column.is_text for text in column.distinct
        }

    @cached_property
    def label_columns(self) -> list[tuple[str, Column]]:
        """The text columns whose cells repeat, and so may say which rows a total covers."""
        columns = zip(self.sheet.headers, self.sheet.columns, strict=True)
        repeating = [
            (header, c) for header, c in columns if c.is_text and 1 < len(c.distinct) < len(c.codes) - 1
        ]
        return sorted(repeating, key=lambda pair: len(pair[1].distinct))[:_MOST_LABEL_COLUMNS]

    @cached_property
    def _amounts(self) -> list[tuple[Array, Array]]:
        """Each column that could be summed, with its running total."""
        return [
            (x, np.concatenate([[0], np.cumsum(x)])) for x in self.numbers if x.min() >= 0 and x.max() > 1
        ]

    @cached_property
    def _strata(self) -> list[tuple[Column, Array, list[Array]]]:
        """For the whole table and for each column of labels: the rows of each label, and their sums."""
        columns = [Column.blank(len(self.sheet.rows)), *(column for _, column in self.label_columns)]
        return [
            (column, np.bincount(column.codes), [np.bincount(column.codes, x) for x, _ in self._amounts])
            for column in columns
        ]

    def count_sums(self, rows: Array, marked: Column, tolerance: float) -> int:
        """How many numbers in `rows` are sums of other rows, under the layout that explains the most."""
        if 3 * len(rows) > 2 * len(self.sheet.rows):
            return 0
        adjacent = [sum(self._adjacent(rows, step, *amount) for amount in self._amounts) for step in (-1, 1)]
        return max(*adjacent, *self._within_strata(rows, marked, tolerance))

    @staticmethod
    def _adjacent(rows: Array, step: int, values: Array, running: Array) -> int:
        """How many of `rows` are the sum of two or more rows just above (`step` -1) or just below (1)."""
        own, edge = values[rows], running[rows + (step > 0)]
        reached = running.take(np.searchsorted(running, edge + step * own - 1e-9 * own), mode="clip")
        is_sum = np.isclose(abs(reached - edge), own, rtol=1e-9) & (own > 1)
        count = np.count_nonzero(is_sum & (own > values.take(rows + step, mode="clip")))
        # Among small counts, a run of neighbours often adds up by chance.
        is_enough = count == len(rows) or (2 * count >= len(rows) and np.all(own[is_sum] > 10))
        return int(count) if is_enough else 0

    def _within_strata(self, rows: Array, marked: Column, tolerance: float) -> Iterator[int]:
        """For each column of labels, how many numbers in `rows` sum the other rows with their label."""
        for column, sizes, sums in self._strata:
            if column is marked:
                continue
            present, within, own = np.unique(column.codes[rows], return_inverse=True, return_counts=True)
            parts, count = sizes[present] - own, 0
            for (values, _), whole in zip(self._amounts, sums, strict=True):
                total = np.bincount(within, values[rows])
                gap = abs(whole[present] - 2 * total)
                is_sum = (gap <= (tolerance + 1e-9) * total) & (2 * parts >= 3 * own) & (total > 2 * own)
                if is_sum.sum() == 1 < len(rows):  # One near miss among many rows is chance.
                    is_sum &= gap <= 1e-9 * total
                # A stratum with no breakdown says nothing either way.
                is_usual = 2 * is_sum.sum() >= np.count_nonzero(parts)
                if is_usual and (2 * own[is_sum].sum() > len(rows) or total[is_sum].sum() > 20):
                    count += int(own[is_sum].sum())
            yield count


def _summary_words(column: Column) -> Iterator[tuple[str, Array]]:
    """Each label that mentions a total, with its rows."""
    everything = column.all_text.lower()
    if any(stem in everything for stem in _STEMS):
        texts = enumerate(map(label_key, column.distinct))
        codes = [code for code, text in texts if text.count(" ") < 6 and _MENTIONS_SUMMARY.search(text)]
        for code in codes[:_MOST_WORDS]:
            yield column.distinct[code], np.flatnonzero(column.codes == code)


def _is_summary(word: str, rows: Array, column: Column, search: _SumSearch) -> bool:
    """Knees are replaced in total and grades are average, so most words need the table to bear them out."""
    if _NEVER_A_LABEL.fullmatch(word) and (len(rows) == 1 or "grand" in word or _is_spaced(rows, column)):
        return True
    if len(rows) == 1:
        is_at_an_end = rows[0] in (0, len(column.codes) - 1)
        if _TOTAL.fullmatch(word) and (is_at_an_end or "total" in word):
            return True
        if (of := _TOTAL_OF.fullmatch(word)) and (of[1] or of[2]) in search.labels:
            return True
        may_be_mean = _AVERAGE.fullmatch(word) and (is_at_an_end or word.startswith(("average", "mean")))
        if may_be_mean and any(_is_mean(values, rows[0]) for values in search.numbers):
            return True
    elif re.fullmatch(rf"{_TOTALS}|overall", word) and _is_spaced(rows, column):
        # Rates do not add up, and nor do counts whose parts are not all shown.
        for values in search.numbers:
            if np.any(values % 1) or values[rows].mean() > max(2, 1.5 * np.delete(values, rows).mean()):
                return True
    return search.count_sums(rows, column, _ROUNDING if _WHOLE.fullmatch(word) else 0) > 0


def _is_spaced(rows: Array, column: Column) -> bool:
    """Whether the rows come once in each block of the column's other labels, as margins do."""
    counts = np.bincount(column.codes)
    gaps = np.diff(rows)
    return bool(len(counts) > 2 and 2 * len(rows) >= counts.max() and np.mean(gaps > 2) >= 0.75)


def _is_mean(values: Array, row: int) -> bool:
    """Whether one row is the mean of the others, to the rounding that a report would show."""
    others = np.delete(values, row)
    return len(others) > 1 and np.ptp(others) > 0 and abs(values[row] - others.mean()) <= np.ptp(others) / 50
