"""The results of many fits, as one table with a row for each figure of each group."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bayescheck.results.figures import json_number, label_event
from bayescheck.results.posterior import Settings
from bayescheck.runner import Failure

type Entry = dict[str, Any]
"""A variable's cell or a question, with the figures that `fit --json` gives it."""

_FIGURES = ("mean", "sd", "median", "lower", "upper", "shortest_lower", "shortest_upper", "mcse")


@dataclass(frozen=True)
class GroupFit:
    label: Any
    rows: int
    missing: int | None = None
    engine: str | None = None
    entries: tuple[Entry, ...] = ()
    unreliable: str | None = None
    failure: Failure | None = None

    @property
    def problem(self) -> str | None:
        return self.unreliable if self.failure is None else str(self.failure)


@dataclass(frozen=True)
class GroupFits:
    by: str
    groups: list[GroupFit]
    observed: list[str]
    settings: Settings

    @property
    def figures(self) -> list[str]:
        return [name for name in _FIGURES if self.settings.shortest or "shortest" not in name]

    @property
    def _keys(self) -> list[str]:
        return ["variable", *self.figures, "exact", "form"]

    @property
    def _reason(self) -> list[str]:
        """The last column, if any figure is withheld."""
        return ["reason"] * any("reason" in entry for group in self.groups for entry in group.entries)

    @property
    def header(self) -> list[str]:
        others = [*self._keys, "engine", "rows", "missing", "problem", *self._reason]
        return [f"{self.by}_group" if self.by in others else self.by, *others]

    def rows(self) -> Iterator[list[Any]]:
        """A group that failed has one row, which says why."""
        keys, reason = self._keys, self._reason
        for group in self.groups:
            about = [group.engine, group.rows, group.missing, group.problem]
            for entry in group.entries or ({},):
                yield [group.label, *map(entry.get, keys), *about, *map(entry.get, reason)]

    def to_json(self) -> dict[str, Any]:
        header = self.header
        return {
            "by": header[0],
            "seed": self.settings.seed,
            "interval": self.settings.interval,
            "observed": self.observed,
            "table": [dict(zip(header, row, strict=True)) for row in self.rows()],
        }


def as_json(entry: Mapping[str, Any]) -> Entry:
    return {key: json_number(x) if isinstance(x, float) else x for key, x in entry.items()}


def cell_entries(key: str, figures: Entry) -> Iterator[Entry]:
    """A variable with text labels has no mean, so each label's probability gets a row."""
    if "mean" in figures:
        kept = {name: value for name, value in figures.items() if not name.startswith("probs")}
        yield kept | {"variable": key}
        return
    for label, chance in figures["probs"].items():
        shared = {"exact": figures["exact"], "mcse": figures.get("probs_mcse", {}).get(label)}
        yield {"variable": label_event(key, label), "mean": chance, **shared}
