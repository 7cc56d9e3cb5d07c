"""Labels that are spelt in several ways, which differ only in case or spacing."""

import logging
import re
from collections.abc import Collection, Iterable

import numpy as np

from bayescheck.errors import BadInput, listing
from bayescheck.graph import Dim
from bayescheck.tables.cells import OUTCOMES, label_key
from bayescheck.tables.data import Datum

_log = logging.getLogger("bayescheck")


def report_merged(data: Iterable[Datum], listed: Iterable[Dim]) -> None:
    """Log the spellings that count as one label. Unless logging is configured, that is to standard error."""
    labels = {label for dim in listed if dim.is_text for label in dim.labels}
    by_name: dict[str, list[Datum]] = {}
    for datum in data:
        by_name.setdefault(datum.name, []).append(datum)
    for name, columns in by_name.items():
        merged = [
            " = ".join(repr(text[:60]) for text in texts[:6])
            for key, texts in _spellings(columns).items()
            if key not in OUTCOMES and not labels.issuperset(texts)
        ]
        if merged:
            _log.warning("note: in `%s`, spellings were merged into one label: %s.", name, listing(merged, 5))


def report_guessed_code_page(columns: Iterable[Datum], file: str) -> None:
    """A few letters of another code page pass for Windows-1252, so show what they became."""
    texts = (text for column in columns for text in column.distinct[np.isnan(column.parsed)])
    if example := next((text for text in texts if re.search(r"[^\x00-\x7f\s]", text)), None):
        message = (
            "note: %r was read as Windows-1252, as in %r. If that is garbled, give the table `encoding:`."
        )
        _log.warning(message, file, example[:60])


def refuse_garbled_twins(column: Datum, listed: Collection[str]) -> None:
    """In a file whose code page was guessed, what reads as é and É may be two unrelated letters."""
    for key, (first, *others) in _spellings([column]).items():
        for text in others:
            if key not in listed and _beyond_ascii(text) != _beyond_ascii(first):
                raise BadInput(
                    f"the column `{column.name}` holds `{first[:80]}` and `{text[:80]}`, "
                    "which may be one label or two, since the file is not Unicode.",
                    column.locate(int(np.argmax((column.texts == text)[column.codes]))),
                    "Save it as UTF-8, or give the table its `encoding:`, such as cp1252.",
                )


def _spellings(columns: list[Datum]) -> dict[str, list[str]]:
    """The spellings of each label that has more than one."""
    found: dict[str, dict[str, None]] = {}
    for column in columns:
        for text in column.distinct[np.isnan(column.parsed) & ~column.is_blank]:
            found.setdefault(label_key(text), {})[text] = None
    return {key: list(texts) for key, texts in found.items() if len(texts) > 1}


def _beyond_ascii(text: str) -> list[str]:
    """Each character outside ASCII with the next, which in Shift-JIS is its second byte."""
    return re.findall(r"[^\x00-\x7f\s]+\S?", text)
