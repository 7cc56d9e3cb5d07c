"""The answers on a page: one row for each quantity, with the cells of a plate on one axis."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from bayescheck.report.order import MOST_NAMED_CELLS, asked_first, is_yes_no, shown_figures, written_dims
from bayescheck.report.text import answer_text, figure_texts, number, shortest_texts, source_of, with_dims
from bayescheck.results.fit import Fit, answer_json
from bayescheck.workflow.tidy import Entry, cell_entries

_MOST_ROWS = 2_000
_MOST_IN_OWN_ORDER = 12


@dataclass(frozen=True)
class Row:
    texts: Sequence[str]
    marks: Sequence[float] = ()
    """Percentages along the axis: a probability, or the two ends of an interval and then its median."""


@dataclass(frozen=True)
class Block:
    """One table, whose axis comes after the first `lead` columns."""

    header: Sequence[str]
    rows: Sequence[Row]
    lead: int
    ends: Sequence[str] = ()
    """Those of the axis. Single numbers share a table but no axis."""
    zero: float | None = None
    is_folded: bool = False
    hidden: int = 0
    name: str = ""


def answer_blocks(fit: Fit, show: Sequence[str]) -> list[Block]:
    blocks = [_questions(fit)] if fit.posterior.answers else []
    for name in asked_first(fit, show):
        figures = shown_figures(fit, name)
        entries = (entry for cell in figures.entries() for entry in _likeliest_first(cell_entries(*cell)))
        kept = list(entries if show else islice(entries, _MOST_ROWS))
        over = fit.prepared.reported[name].over
        title = with_dims(name, written_dims(fit, name))
        if over is not None:
            block = _chances(title, kept)
        elif is_yes_no(fit, name):
            block = _chances(title, [x | {"variable": f"P({x['variable']})"} for x in kept])
        else:
            block = _intervals(title, kept, fit)
        hidden = len(figures.keys) * (1 if over is None else len(over)) - len(kept)
        block = replace(block, name=name, hidden=hidden, is_folded=not show and len(kept) > MOST_NAMED_CELLS)
        if blocks and not block.ends and not blocks[-1].ends and block.header == blocks[-1].header:
            block = replace(block, rows=[*blocks.pop().rows, *block.rows])
        blocks.append(block)
    return blocks


def _likeliest_first(entries: Iterable[Entry]) -> list[Entry]:
    """Among many labels, the one that wins must not lie below the first screen."""
    rows = list(entries)
    return sorted(rows, key=lambda row: -row["mean"]) if len(rows) > _MOST_IN_OWN_ORDER else rows


def _questions(fit: Fit) -> Block:
    rows = [
        Row(
            [text, answer_text(answer.value, answer.at_most), source_of(answer_json(answer))],
            [100 * answer.value] if text.startswith("P") and 0 <= answer.value <= 1 else [],
        )
        for text, answer in fit.posterior.answers.items()
    ]
    return Block(["question", "answer", "from"], rows, 2, ("0", "1") if any(x.marks for x in rows) else ())


def _chances(title: str, entries: Sequence[Entry]) -> Block:
    def row(entry: Entry) -> Row:
        source = source_of({key: x for key, x in entry.items() if x is not None and key != "form"})
        marks = [] if entry["mean"] is None else [100 * entry["mean"]]
        return Row([entry["variable"], number(entry["mean"]), source], marks)

    return Block([title, "probability", "from"], list(map(row, entries)), 2, ("0", "1"))


def _intervals(title: str, entries: Sequence[Entry], fit: Fit) -> Block:
    mass = f"{fit.settings.interval * 100:g}% interval"
    header = ["mean", mass, *["shortest"] * fit.settings.shortest, "sd", "median", "from"]
    texts = [list(_texts(entry)) for entry in entries]
    marks = np.array([[entry[key] for key in ("lower", "upper", "median")] for entry in entries], float)
    is_drawn = np.isfinite(marks).all(axis=1)
    low, high = marks[is_drawn].min(initial=np.inf), marks[is_drawn].max(initial=-np.inf)
    if len(entries) == 1 or not low < high:
        return Block(["variable" if len(entries) == 1 else title, *header], list(map(Row, texts)), 3)
    places = 100 * (marks - low) / (high - low)
    rows = [
        Row(x, at.tolist() if drawn else ()) for x, at, drawn in zip(texts, places, is_drawn, strict=True)
    ]
    ends = [number(end, high - low) for end in (low, high)]
    return Block([title, *header], rows, 3, ends, -100 * low / (high - low) if low <= 0 <= high else None)


def _texts(entry: Entry) -> Iterator[str]:
    mean, sd, median, interval = figure_texts(entry, entry["sd"])
    yield from (entry["variable"], mean, interval)
    yield from shortest_texts(entry)
    yield from (sd, median, source_of(entry))
