"""A check as terminal text: the solutions side by side, then the verdict and its reasons."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from rich.console import Group
from rich.text import Text

from bayescheck.checks.outcome import THEIRS, Finding, Outcome, named
from bayescheck.errors import listing
from bayescheck.report.terminal import (
    Sheet,
    answer_text,
    heading,
    lines,
    number,
    paragraphs,
    plain,
    table,
    with_error,
    withheld,
)
from bayescheck.results.posterior import Answer

VERDICT_STYLES = {"agree": "bold green", "disagree": "bold red", "inconclusive": "bold yellow"}

CELLS_SHOWN = 3
VARIABLES_SHOWN = 16
_LABELS_SHOWN = 8
_STRENGTHS = {
    "exact": "a closed form, with no simulation in it",
    "quadrature": "numerical integration, whose own error is allowed for",
    "sampler": "only a sampler, so a mode that no search found would go unnoticed",
    "none": "which is itself unreliable here",
}


def show_outcome(outcome: Outcome) -> Group:
    verdict = Text.assemble("Verdict: ", plain(outcome.verdict, VERDICT_STYLES[outcome.verdict]))
    return paragraphs(
        [
            heading(outcome.fits[outcome.reference]),
            *sheets(outcome),
            lines(map(plain, remarks(outcome))),
            lines([verdict, *map(plain, reasons(outcome))]),
        ]
    )


def headline(outcome: Outcome) -> str:
    """The verdict and its first reason."""
    return f"{outcome.verdict}: {reasons(outcome)[0]}"


def reasons(outcome: Outcome) -> list[str]:
    if outcome.verdict != "agree":
        said = [str(finding) for finding in outcome.findings if finding.verdict is not None]
        sound = [outcome.reference, *(name for name in outcome.fits if _result(outcome, name) == "matches")]
        if 1 < len(sound) < len(outcome.fits) + len(outcome.crashed) and outcome.strength != "none":
            said.append(f"{', '.join(sound[:-1])} and {sound[-1]} match each other.")
        return said
    bound = np.ceil(1000 * (outcome.largest("bound") or 0)) / 1000
    return [
        f"Of {outcome.comparisons:,} probabilities compared with {outcome.reference}, none differs by more "
        f"than chance explains, and every gap is shown to be below {min(bound, outcome.tolerance):g} "
        f"(tolerance {outcome.tolerance:g})."
    ]


def reference_line(outcome: Outcome) -> str:
    return f"The reference is {outcome.reference}: {_STRENGTHS[outcome.strength]}."


def remarks(outcome: Outcome) -> list[str]:
    """What a reader should know beside the verdict."""
    said = [reference_line(outcome)]
    said += [f"{engine} does not apply: {reason}" for engine, reason in outcome.declined.items()]
    if THEIRS in outcome.fits or outcome.unchecked:
        said.append(f"Checked: {listing(outcome.checked, 12) or 'nothing'}.")
    if outcome.unchecked:
        said[-1] += f" Not checked: {listing(outcome.unchecked, 12)}."
    if outcome.density_gap == 0:
        said.append("The NumPy and PyMC log densities are equal to the last digit.")
    elif outcome.density_gap is not None:
        said.append(f"The NumPy and PyMC log densities differ by at most {outcome.density_gap:.1g}.")
    more = " The first draws did not settle the matter, so more were drawn." * (outcome.looks > 1)
    said.append(f"The seed is {outcome.seed}.{more}")
    notes: dict[str, list[str]] = {}
    for engine, fit in outcome.fits.items():
        for note in (*fit.posterior.notes, *withheld(fit)):
            note = note.replace("a larger `ess`", "a longer run") if engine == THEIRS else note
            notes.setdefault(note, []).append(named(engine))
    said += [f"In {' and '.join(engines)}: {note}" for note, engines in notes.items()]
    return said + [str(finding) for finding in outcome.findings if finding.verdict is None]


def sheets(outcome: Outcome) -> list[Sheet]:
    """The variables, the probabilities and answers, and the engines."""
    engines, fits = list(outcome.fits), outcome.fits.values()
    mass = f"{outcome.fits[outcome.reference].settings.interval * 100:g}% interval"
    numeric: list[list[str]] = []
    chances: list[list[str]] = []
    reference = outcome.fits[outcome.reference]
    names = [name for name in outcome.checked or outcome.unchecked if name in reference.figures]
    off = {gaps.variable for gaps in outcome.gaps if gaps.is_off.any()}
    shown = sorted(names, key=lambda name: (name not in off, name in reference.prepared.derived))[
        :VARIABLES_SHOWN
    ]
    for name in (name for name in names if name in shown):
        cells, hidden = _shown_cells(outcome, name)
        is_labelled = reference.prepared.reported[name].over is not None
        rows, make_rows = (chances, _label_rows) if is_labelled else (numeric, _numeric_rows)
        for key, entries in cells.items():
            rows += make_rows(key, entries, engines)
        rows += [[f"({hidden:,} more)"]] if hidden else []
    if len(names) > len(shown):
        (numeric or chances).append([f"({len(names) - len(shown):,} more variables)"])
    listed = {row[0] for row in chances}
    for text in reference.posterior.answers:
        answers = [fit.posterior.answers.get(text) for fit in fits]
        if text not in listed:
            chances.append([text, *map(_answer_cell, answers)])
    all_sheets = [
        Sheet(["variable", "engine", "mean", "sd", "median", mass], numeric, (0, 1)),
        Sheet(["question", *engines], chances),
        Sheet(
            ["engine", "draws", "log evidence", "widest gap", "result"], list(_engine_rows(outcome)), (0, 4)
        ),
    ]
    return [sheet for sheet in all_sheets if sheet.rows]


def _answer_cell(answer: Answer | None) -> str:
    if answer is None:
        return ""
    text = answer_text(answer.value, answer.at_most)
    return text if np.isnan(answer.value) else with_error(text, answer.mcse)


def _shown_cells(outcome: Outcome, name: str) -> tuple[dict[str, dict[str, dict[str, Any]]], int]:
    """Each engine's figures for a few cells, those that are off first, and how many others there are."""
    keys = outcome.fits[outcome.reference].figures[name].keys
    worst = np.zeros(len(keys))
    for gaps in (gaps for gaps in outcome.gaps if gaps.variable == name and gaps.keys == keys):
        worst = np.maximum(worst, (np.abs(gaps.gap) * gaps.is_off).max(axis=1))
    shown = len(keys) if len(keys) <= CELLS_SHOWN + 1 else CELLS_SHOWN
    cells: dict[str, dict[str, dict[str, Any]]] = {
        keys[cell]: {} for cell in np.sort(np.argsort(-worst, kind="stable")[:shown])
    }
    for engine, fit in outcome.fits.items():
        for key, entry in fit.figures[name].entries() if name in fit.figures else ():
            if key in cells:
                cells[key][engine] = entry
    return cells, len(keys) - shown


def _numeric_rows(key: str, entries: dict[str, dict[str, Any]], engines: list[str]) -> Iterator[list[str]]:
    scale = entries[engines[0]]["sd"]
    for engine, entry in entries.items():
        mean, sd, median, lower, upper = (
            number(entry[x], scale) for x in ("mean", "sd", "median", "lower", "upper")
        )
        source = f"{engine}: {entry['form']}" if "form" in entry else engine
        yield [key if engine == engines[0] else "", source, mean, sd, median, f"{lower} to {upper}"]


def _label_rows(key: str, entries: dict[str, dict[str, Any]], engines: list[str]) -> Iterator[list[str]]:
    chances = entries[engines[0]]["probs"]
    likeliest = set(sorted(chances, key=chances.get, reverse=True)[:_LABELS_SHOWN])
    for label in (label for label in chances if label in likeliest):
        figures = (number(entries[engine]["probs"][label]) if engine in entries else "" for engine in engines)
        yield [f'P({key} == "{label}")', *figures]
    if len(chances) > len(likeliest):
        yield [f"({len(chances) - len(likeliest):,} more labels)"]


def _result(outcome: Outcome, engine: str) -> str:
    if causes := [
        finding.cause for finding in outcome.findings if finding.engine == engine and finding.verdict
    ]:
        return ", ".join(dict.fromkeys(causes))
    if engine == outcome.reference:
        return "reference"
    if any(gaps.is_off.any() for gaps in outcome.gaps if gaps.engine == engine):
        return "differs"
    is_close = (outcome.largest("bound", engine) or 1) < outcome.tolerance
    return "matches" if is_close and (engine != THEIRS or outcome.verdict == "agree") else "not settled"


def _engine_rows(outcome: Outcome) -> Iterator[list[str]]:
    for engine, fit in outcome.fits.items():
        posterior, gap = fit.posterior, outcome.largest("gap", engine)
        evidence = posterior.log_evidence
        yield [
            engine,
            f"{posterior.draws.count:,}",
            "" if evidence is None else f"{evidence:.4f}",
            "" if gap is None else f"{gap:.4f}",
            _result(outcome, engine),
        ]
    yield from ([engine, "", "", "", "crashed"] for engine in outcome.crashed if engine not in outcome.fits)


def show_summaries(summaries: Mapping[str, Mapping[str, Any]], seed: int) -> Group:
    """Many checks, each as in its JSON, or with an `error` in place of its results."""
    rows, details = [], []
    for spec, summary in summaries.items():
        gaps = [each["gap"] for each in summary.get("gaps", {}).values() if each["gap"] is not None]
        verdict = plain(summary["verdict"], VERDICT_STYLES.get(summary["verdict"], "bold red"))
        rows.append(
            [spec, verdict, ", ".join(summary.get("engines", ())), f"{max(gaps):.4f}" if gaps else ""]
        )
        details += [f"{spec}: {Finding(**finding)}" for finding in summary.get("findings", ())]
    tally = Counter(summary["verdict"] for summary in summaries.values())
    return paragraphs(
        [
            table(["spec", "verdict", "engines", "widest gap"], rows, left=(0, 1, 2)),
            lines(map(plain, details)),
            plain(f"{', '.join(f'{count} {verdict}' for verdict, count in tally.items())}; seed {seed}."),
        ]
    )
