"""Words and numbers as they are shown. The user's words never act as markup or control codes."""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rich.text import Text

if TYPE_CHECKING:
    from bayescheck.graph import Dims

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escaped(text: object) -> str:
    """The text with its control codes spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def plain(text: object, style: str = "") -> Text:
    """Text that rich prints as it is. What is already a `Text` keeps its style."""
    return text if isinstance(text, Text) else Text(escaped(text), style)


def number(value: float | None, scale: float | None = None) -> str:
    """Four significant digits, or as many more as it takes to resolve `scale`."""
    if value is None or not math.isfinite(value):
        return "none"
    digits = 4
    if scale and value and math.isfinite(scale):
        digits = min(15, max(4, math.floor(math.log10(abs(value))) - math.floor(math.log10(scale)) + 2))
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def with_error(text: str, error: float | None, least: float = 0) -> str:
    return f"{text} ± {error:.1g}" if error and least <= error < math.inf else text


def answer_text(value: float | None, at_most: float | None) -> str:
    return number(value) if at_most is None else f"< {at_most:.2g}"


def figure_texts(entry: Mapping[str, Any], scale: float | None) -> list[str]:
    """A cell's mean, sd, median and central interval."""
    *figures, lower, upper = (number(entry[x], scale) for x in ("mean", "sd", "median", "lower", "upper"))
    return [*figures, f"{lower} to {upper}"]


def shortest_texts(entry: Mapping[str, Any]) -> list[str]:
    """A cell's shortest interval, if that was asked for."""
    ends = [number(entry[x], entry["sd"]) for x in ("shortest_lower", "shortest_upper") if x in entry]
    return [" to ".join(ends)] if ends else []


def with_dims(name: str, dims: "Dims") -> str:
    return f"{name}[{', '.join(dim.name for dim in dims)}]" if dims else name


def source_of(entry: Mapping[str, Any]) -> str:
    """How a figure was found."""
    if "mcse" in entry:
        return f"draws ± {entry['mcse']:.1g}" if entry["mcse"] else "draws"
    return str(entry.get("form") or "exact") if entry["exact"] else "quadrature"
