"""What can go wrong, in the kinds that the exit statuses tell apart."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Place:
    """Where something was written: a line of a spec, or a row of a table."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class BayescheckError(Exception):
    """The base of every error that bayescheck raises on purpose."""


class BadInput(BayescheckError, ValueError):
    """A spec, table, option or file cannot be used as it is. This is also a `ValueError`."""

    def __init__(self, problem: str, place: Place | None = None, hint: str = "") -> None:
        super().__init__(problem, place, hint)
        self.problem, self.place, self.hint = problem, place, hint

    def __str__(self) -> str:
        where = f"{self.place}: " if self.place else ""
        return f"{where}{self.problem} {self.hint}".rstrip()


class ImpossibleData(BadInput):
    """The model gives the observations probability zero. This is a kind of `BadInput`."""


class NotApplicable(BayescheckError):
    """An engine cannot solve this model; the message names the variable and the reason."""


class Slower(NotApplicable):
    """An engine might solve this model, but gives way to a quicker one."""


class UnreliableWarning(UserWarning):
    """An engine returned a result that it does not vouch for."""


def did_you_mean(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Suggest the choice that `word` most likely misspells."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.65)
    return f"Did you mean `{by_folded[close[0]]}`?" if close else otherwise


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def format_number(number: float) -> str:
    if abs(number) < 1e16 and number % 1 == 0:
        return str(int(number))
    short = f"{number:.12g}"
    return repr(float(number)) if short.lstrip("-").isdigit() else short


def quoted(named: Iterable[object], most: int = 8) -> str:
    """List names, or things that have one, for a message: each in backticks."""
    return listing((f"`{getattr(item, 'name', item)}`" for item in named), most)
