"""What the text of one cell can mean: a blank, a number, an outcome or a label."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from bayescheck.graph import Array

BLANKS = frozenset({"", "na", "n/a", "nan", "null", "~", ".nan", "#n/a", "<na>"})
OUTCOME_PAIRS = (
    ("yes", "no"),
    ("y", "n"),
    ("true", "false"),
    ("positive", "negative"),
    ("pos", "neg"),
    ("heads", "tails"),
)
OUTCOMES = {word: value for pair in OUTCOME_PAIRS for word, value in zip(pair, (1.0, 0.0), strict=True)}
_SIGNS = {f"{sign}{end}": float(sign == "+") for sign in "+-\N{MINUS SIGN}\N{EN DASH}" for end in ("", "ve")}
TWO_READINGS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
"""A number, such as 1,234, whose one mark may be decimal or stand between thousands."""
_FRACTION = re.compile(r"([-+]?[\d.]+(?:[eE][-+]?\d+)?) ?/ ?([\d.]+(?:[eE][-+]?\d+)?)")
_UNDERSCORED = re.compile(r"[-+]?\d{1,3}(?:_\d{3})+(?:\.\d*)?")
# Labels that look like numbers, but would not read back as typed: 01, +1, 1_000, 2E5, a 20-digit key.
_CODE = re.compile(r"-?0\d|\+|\d+[eE]\d|.*_|\d{16}")


def outcomes_among(texts: Iterable[str]) -> dict[str, float]:
    """What 1 and 0 are called. `+` and `-` count only among themselves, since a dash often marks a blank."""
    others = {text.casefold() for text in texts}
    has_plus = any(_SIGNS.get(text) for text in others)
    others -= _SIGNS.keys()
    # Beside a plus, it is the other word that an error should point to.
    is_signs = not others or (has_plus and all(math.isnan(parse_number(text)) for text in others))
    return _SIGNS if is_signs else OUTCOMES


def parse_number(text: str) -> float:
    """A decimal or a fraction such as 1/3; NaN for anything else."""
    try:
        number = float(text)
    except ValueError:
        if "\N{MINUS SIGN}" in text:
            return parse_number(text.replace("\N{MINUS SIGN}", "-"))
        if fraction := _FRACTION.fullmatch(text):
            return parse_number(fraction[1]) / (parse_number(fraction[2]) or math.nan)
        return math.nan
    return number if "_" not in text or _UNDERSCORED.fullmatch(text) else math.nan


def parse_numbers(texts: Array) -> Array:
    return np.fromiter(map(parse_number, texts), float, len(texts))


def reads_back(text: str, number: float) -> bool:
    """Whether a label loses nothing by being taken as its number."""
    return math.isfinite(number) and not _CODE.match(text)


def without_rounding_error(numbers: Array) -> Array:
    """Whole numbers, if that is what all were before arithmetic left some as 7.000000000000001."""
    whole = np.round(numbers)
    is_off = abs(numbers - whole) > np.minimum(1e-14 * abs(whole), 1e-6)
    # A probability just short of 1 is meant.
    return whole if not is_off.any() and (whole > 1).any() else numbers


def as_text(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def label_key(label: object) -> str:
    """What two spellings of a label share: letter case and spacing do not matter."""
    return " ".join(unicodedata.normalize("NFC", str(label)).split()).casefold()


def positions_among(texts: Iterable[str], labels: Array) -> Array:
    """Where each text lies among `labels`, as typed or else in another spelling; -1 if nowhere."""
    exact = {label: position for position, label in enumerate(labels)}
    positions = [exact.get(text, -1) for text in texts]
    if -1 in positions:
        keys = [label_key(label) for label in labels]
        counts = Counter(keys)
        loose = {key: position for position, key in enumerate(keys) if counts[key] == 1}
        pairs = zip(texts, positions, strict=True)
        positions = [loose.get(label_key(text), -1) if found < 0 else found for text, found in pairs]
    return np.array(positions, dtype=np.intp)


def by_first_appearance(values: Array) -> tuple[Array, Array]:
    """Codes into the distinct values, and those values in the order that they first appear."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[codes].reshape(values.shape), distinct[order]


def coded(texts: Iterable[str]) -> tuple[Array, Array]:
    """Codes into the distinct texts, and those texts in the order that they first appear."""
    seen: dict[str, int] = {}
    codes = np.array([seen.setdefault(text, len(seen)) for text in texts], dtype=np.intp)
    return codes, np.array(list(seen), dtype=object)
