"""Results as terminal text. The user's words pass through `plain`, never as markup or control codes."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import zip_longest
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.text import Text

from bayescheck.errors import listing
from bayescheck.report.tables import Column, FittingTable
from bayescheck.results.figures import Figures, json_number
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Answer, Step

ROWS_PER_VARIABLE = 12
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Sheet:
    """A table as text. The columns in `left` hold words, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int] = (0,)

    def __rich__(self) -> FittingTable:
        return table(self.header, self.rows, self.left)


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text)), style)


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


def as_text(renderable: RenderableType) -> str:
    """For the Python prompt."""
    file = StringIO()
    Console(file=file, width=110, force_jupyter=False, color_system=None).print(renderable)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], left: Collection[int] = (0,)
) -> FittingTable:
    """A table whose columns are right-aligned, except those in `left`. A short row ends in blanks."""
    texts = ([cell if isinstance(cell, Text) else plain(cell) for cell in row] for row in (header, *rows))
    columns = zip_longest(*texts, fillvalue=Text())
    return FittingTable(
        [Column(title, cells, index in left) for index, (title, *cells) in enumerate(columns)]
    )


def paragraphs(parts: Iterable[RenderableType | None]) -> Group:
    spaced = [piece for part in parts if part is not None for piece in (part, Text())]
    return Group(*spaced[:-1])


def lines(texts: Iterable[Text]) -> Text | None:
    return Text("\n").join(texts) or None


def roles_of(fit: Fit) -> dict[str, str]:
    """What each variable is to the model. A misspelt observation shows here, under the wrong role."""
    model = fit.model
    missing = {v.name: f"{v.name} ({v.missing_count:,} missing)" for v in model.observed if v.missing_count}
    roles = fit.roles | {
        "observed": [missing.get(name, name) for name in fit.roles["observed"]] or ["nothing"],
        "prior": [f"{v.name} ~ {v.note}" for v in model.random.values() if v.note],
    }
    return {role: listing(names, 12) for role, names in roles.items() if names}


def heading(fit: Fit) -> Text | None:
    title = [plain(fit.model.title, "bold")] if fit.model.title else []
    return lines([*title, *(plain(f"{role:<10} {names}") for role, names in roles_of(fit).items())])


def fit_tables(fit: Fit) -> list[Sheet]:
    intervals = [f"{fit.settings.interval * 100:g}% interval", *(["shortest"] * fit.settings.shortest)]
    numeric = [row for f in fit.figures.values() if "mean" in f.columns for row in _numeric_rows(f)]
    chances = [row for f in fit.figures.values() if "mean" not in f.columns for row in _label_rows(f)]
    answers = [
        [text, answer_text(a.value, a.at_most), answer_source(a)] for text, a in fit.posterior.answers.items()
    ]
    tables = [
        (["variable", "mean", "sd", "median", *intervals, "from"], numeric, (0, 4 + len(intervals))),
        (["variable", "label", "probability", "from"], chances, (0, 1, 3)),
        (["question", "answer", "from"], answers, (0, 2)),
    ]
    return [Sheet(header, rows, left) for header, rows, left in tables if rows]


def answer_text(value: float | None, at_most: float | None) -> str:
    return number(value) if at_most is None else f"< {at_most:.2g}"


def reason_lines(reasons: Iterable[tuple[str, str]]) -> list[str]:
    """One line for each reason why figures are absent, after the names that it applies to."""
    names: dict[str, dict[str, None]] = {}
    for name, reason in reasons:
        names.setdefault(reason, {})[name] = None
    return [f"{listing(keys, 4)}: {reason}" for reason, keys in names.items()]


def withheld(fit: Fit) -> list[str]:
    reasons = [(text, answer.reason) for text, answer in fit.posterior.answers.items()]
    cells = [
        pair
        for figures in fit.figures.values()
        if figures.reasons is not None
        for pair in zip(figures.keys, figures.reasons, strict=True)
    ]
    return reason_lines((name, reason) for name, reason in cells + reasons if reason)


def show_fit(fit: Fit) -> Group:
    footer = lines(map(plain, [engine_line(fit), *fit.posterior.notes]))
    return paragraphs([heading(fit), *fit_tables(fit), lines(map(plain, withheld(fit))), footer])


def show_steps(steps: Iterable[Step]) -> Group:
    return paragraphs(
        Group(plain(step.text), table(step.table[0], step.table[1:])) if step.table else plain(step.text)
        for step in steps
    )


def engine_line(fit: Fit) -> str:
    posterior = fit.posterior
    facts = [f"Engine: {fit.engine}", f"{posterior.draws.count:,} draws, seed {fit.settings.seed}"]
    if posterior.log_evidence is not None:
        error = f" ± {posterior.evidence_error:.1g}" if posterior.evidence_error else ""
        facts.append(f"log evidence {posterior.log_evidence:.4f}{error}")
    return "; ".join(facts) + ("." if posterior.reliable else ". UNRELIABLE.")


def answer_source(answer: Answer) -> str:
    return source_of(
        {"mcse": json_number(answer.mcse)} if answer.mcse is not None else {"exact": answer.exact}
    )


def shown_entries(figures: Figures) -> Iterator[tuple[str, dict[str, Any]]]:
    return (entry for _, entry in zip(range(ROWS_PER_VARIABLE), figures.entries(), strict=False))


def source_of(entry: dict[str, Any]) -> str:
    """How a figure was found."""
    if "mcse" in entry:
        return f"draws ± {entry['mcse']:.1g}" if entry["mcse"] else "draws"
    return str(entry.get("form") or "exact") if entry["exact"] else "quadrature"


def _more(figures: Figures) -> list[list[str]]:
    hidden = len(figures.keys) - ROWS_PER_VARIABLE
    return [[f"({hidden:,} more)"]] if hidden > 0 else []


def _numeric_rows(figures: Figures) -> Iterator[list[str]]:
    for key, entry in shown_entries(figures):
        shown = {name: number(entry[name], entry["sd"]) for name in figures.columns}
        intervals = [
            f"{shown[f'{kind}lower']} to {shown[f'{kind}upper']}"
            for kind in ("", "shortest_")
            if f"{kind}lower" in shown
        ]
        yield [key, shown["mean"], shown["sd"], shown["median"], *intervals, source_of(entry)]
    yield from _more(figures)


def _label_rows(figures: Figures) -> Iterator[list[str]]:
    for key, entry in shown_entries(figures):
        chances = entry["probs"]
        likeliest = set(sorted(chances, key=chances.get, reverse=True)[:ROWS_PER_VARIABLE])
        for index, label in enumerate(label for label in chances if label in likeliest):
            if "probs_mcse" in entry:
                source = source_of({"mcse": entry["probs_mcse"][label]})
            else:
                source = "" if index else source_of(entry)
            yield ["" if index else key, label, number(chances[label]), source]
        if len(chances) > len(likeliest):
            yield [
                "",
                f"({len(chances) - len(likeliest):,} more)",
                number(sum(chances[x] for x in chances.keys() - likeliest)),
            ]
    yield from _more(figures)
