"""A check as terminal text: the solutions side by side, then the verdict and its reasons."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from rich.console import Group
from rich.text import Text
from scipy.special import ndtri

from bayescheck.checks.findings.conflict import CONFLICT
from bayescheck.checks.outcome import SET_ASIDE, THEIRS, Finding, Outcome, named
from bayescheck.errors import listing
from bayescheck.report.order import shown_cells
from bayescheck.report.tables import TextTable, more_rows
from bayescheck.report.terminal import heading, likeliest, lines, paragraphs, too_few_draws, withheld
from bayescheck.report.text import answer_text, figure_texts, number, plain, with_error
from bayescheck.results.figures import label_event
from bayescheck.results.posterior import Answer

VERDICT_STYLES = {"agree": "bold green", "disagree": "bold red", "inconclusive": "bold yellow"}

_CELLS_SHOWN = 3
_VARIABLES_SHOWN = 16
_LABELS_SHOWN = 8
_STRENGTHS = {
    "exact": "a closed form, with no simulation in it",
    "quadrature": "numerical integration, whose own error is allowed for",
    "sampler": "only a sampler, so a mode that no search found would go unnoticed",
    "none": "which is itself unreliable here",
}


def show_outcome(outcome: Outcome, show: Sequence[str] = ()) -> Group:
    verdict = Text.assemble("Verdict: ", plain(outcome.verdict, VERDICT_STYLES[outcome.verdict]))
    top, closing = heading(outcome.fits[outcome.reference]), lines(verdict, *reasons(outcome))
    tables = *answer_tables(outcome, show), engine_table(outcome)
    return paragraphs(
        lines(*notices(outcome)), top, *tables, lines(*remarks(outcome)), closing, lines(*conflicts(outcome))
    )


def notices(outcome: Outcome) -> list[str]:
    """What a reader must know before anything else."""
    return [str(finding) for finding in outcome.findings if finding.cause == SET_ASIDE]


def conflicts(outcome: Outcome) -> list[str]:
    """What agreement does not cover."""
    return [str(finding) for finding in outcome.findings if finding.cause == CONFLICT]


def reasons(outcome: Outcome) -> list[str]:
    if outcome.verdict != "agree":
        said = [str(finding) for finding in outcome.findings if finding.verdict is not None]
        if outcome.bound is not None:
            shift = 2 * ndtri(0.5 + outcome.bound / 2)
            meaning = (
                f"A gap is in probability: shifting a normal posterior by {shift:.2g} sd makes one that wide."
            )
            said.insert(0, f"{outcome.summary} {meaning}")
        sound = [outcome.reference, *(name for name in outcome.fits if _result(outcome, name) == "matches")]
        if 1 < len(sound) < len(outcome.all_fits) + len(outcome.crashed) and outcome.strength != "none":
            said.append(f"{', '.join(sound[:-1])} and {sound[-1]} match each other.")
        return said
    said = [
        f"Of {outcome.comparisons:,} probabilities compared with {outcome.reference}, none differs by more "
        f"than chance explains, and every gap is shown to be below {outcome.bound:g} "
        f"(tolerance {outcome.tolerance:g})."
    ]
    for engine in outcome.set_aside:
        said.append(f"That is without {engine}, whose draws point to no mass that the others missed.")
    if "pymc" in outcome.set_aside and THEIRS not in outcome.fits:
        said.append("The engines that are left share their densities and transforms.")
    return said


def remarks(outcome: Outcome) -> list[str]:
    """What a reader should know beside the verdict."""
    said = [f"The reference is {outcome.reference}: {_STRENGTHS[outcome.strength]}."]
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
        for note in (*fit.posterior.notes, *([too_few_draws(fit)] if too_few_draws(fit) else withheld(fit))):
            note = note.replace("a larger `ess`", "a longer run") if engine == THEIRS else note
            notes.setdefault(note, []).append(named(engine))
    said += [f"In {listing(engines)}: {note}" for note, engines in notes.items()]
    return said + [
        str(finding)
        for finding in outcome.findings
        if finding.verdict is None and finding.cause not in (SET_ASIDE, CONFLICT)
    ]


def answer_tables(outcome: Outcome, show: Sequence[str] = ()) -> list[TextTable]:
    """Each engine's figures for the numeric variables, and then for labels and questions.

    The variables in `show` are given whole. Otherwise those that are off lead, with a few cells of each.
    """
    reference = outcome.fits[outcome.reference]
    if too_few_draws(reference):
        return []
    outcome = replace(
        outcome, fits={name: fit for name, fit in outcome.fits.items() if not too_few_draws(fit)}
    )
    engines = list(outcome.fits)
    mass = f"{reference.settings.interval * 100:g}% interval"
    numeric: list[list[str]] = []
    chances: list[list[str]] = []
    names = [
        name
        for name in dict.fromkeys(show) or outcome.checked or outcome.unchecked
        if name in reference.figures
    ]
    off = {gaps.variable for gaps in outcome.gaps if gaps.is_off.any()}
    ranked = sorted(names, key=lambda name: (name not in off, name in reference.prepared.derived))
    for name in (name for name in names if show or name in ranked[:_VARIABLES_SHOWN]):
        cells, hidden = _cell_entries(outcome, name, whole=bool(show))
        is_labelled = reference.prepared.reported[name].over is not None
        rows = chances if is_labelled else numeric
        for key, entries in cells.items():
            rows += (
                _label_rows(key, entries, engines, bool(show))
                if is_labelled
                else _numeric_rows(key, entries, engines)
            )
        rows += more_rows(hidden, f"more: --show {name}")
    others = [] if show else ranked[_VARIABLES_SHOWN:]
    (numeric or chances).extend(more_rows(len(others), "more variables: --show NAME"))
    listed = {row[0] for row in chances}
    for text in reference.posterior.answers:
        answers = [fit.posterior.answers.get(text) for fit in outcome.fits.values()]
        if text not in listed:
            chances.append([text, *map(_answer_cell, answers)])
    header = ["variable", "engine", "mean", "sd", "median", mass]
    return [TextTable(header, numeric, (0, 1)), TextTable(["question", *engines], chances)]


def _answer_cell(answer: Answer | None) -> str:
    if answer is None:
        return ""
    text = answer_text(answer.value, answer.at_most)
    return text if np.isnan(answer.value) else with_error(text, answer.mcse)


def _cell_entries(
    outcome: Outcome, name: str, *, whole: bool
) -> tuple[dict[str, dict[str, dict[str, Any]]], int]:
    """Each engine's figures for a few cells, those that are off first, and how many others there are."""
    reference = outcome.fits[outcome.reference]
    keys = reference.figures[name].keys
    worst = np.zeros(len(keys))
    for gaps in (gaps for gaps in outcome.gaps if gaps.variable == name and gaps.keys == keys):
        worst = np.maximum(worst, (np.abs(gaps.gap) * gaps.is_off).max(axis=1))
    needed = np.union1d(shown_cells(reference, name), np.flatnonzero(worst))
    shown = len(needed) if whole or len(needed) <= _CELLS_SHOWN + 1 else _CELLS_SHOWN
    cells: dict[str, dict[str, dict[str, Any]]] = {
        keys[cell]: {} for cell in np.sort(needed[np.argsort(-worst[needed], kind="stable")[:shown]])
    }
    for engine, fit in outcome.fits.items():
        for key, entry in fit.figures[name].entries() if name in fit.figures else ():
            if key in cells:
                cells[key][engine] = entry
    return cells, len(needed) - shown


def _numeric_rows(key: str, entries: dict[str, dict[str, Any]], engines: list[str]) -> Iterator[list[str]]:
    scale = entries[engines[0]]["sd"]
    for engine, entry in entries.items():
        source = f"{engine}: {entry['form']}" if "form" in entry else engine
        yield [key if engine == engines[0] else "", source, *figure_texts(entry, scale)]


def _label_rows(
    key: str, entries: dict[str, dict[str, Any]], engines: list[str], whole: bool
) -> Iterator[list[str]]:
    chances = entries[engines[0]]["probs"]
    shown = likeliest(chances, len(chances) if whole else _LABELS_SHOWN)
    for label in shown:
        figures = (number(entries[engine]["probs"][label]) if engine in entries else "" for engine in engines)
        yield [label_event(key, label), *figures]
    yield from more_rows(len(chances) - len(shown), "more labels")


def _result(outcome: Outcome, engine: str) -> str:
    if engine == THEIRS and outcome.bound is not None and outcome.verdict != "agree":
        return "no fault found"
    if causes := [f.cause for f in outcome.findings if f.engine == engine and f.verdict]:
        return ", ".join(dict.fromkeys(causes))
    if engine == outcome.reference:
        return "reference"
    if any(gaps.is_off.any() for gaps in outcome.gaps if gaps.engine == engine):
        return "differs"
    bound = outcome.largest("bound", engine)
    is_close = bound is not None and bound < outcome.tolerance
    return "matches" if is_close and (engine != THEIRS or outcome.verdict == "agree") else "not settled"


def engine_table(outcome: Outcome) -> TextTable:
    rows = []
    for engine, fit in outcome.fits.items():
        figures = fit.posterior.log_evidence, outcome.largest("gap", engine)
        texts = ("" if figure is None else f"{figure:.4f}" for figure in figures)
        rows.append([engine, f"{fit.posterior.draws.count:,}", *texts, _result(outcome, engine)])
    rows += [
        [name, f"{fit.posterior.draws.count:,}", "", "", SET_ASIDE] for name, fit in outcome.set_aside.items()
    ]
    rows += [[engine, "", "", "", "crashed"] for engine in outcome.crashed if engine not in outcome.all_fits]
    return TextTable(["engine", "draws", "log evidence", "widest gap", "result"], rows, (0, 4))


def show_summaries(summaries: Mapping[str, Mapping[str, Any]], seed: int) -> Group:
    """Many checks, each as in its JSON, or with an `error` in place of its results."""
    rows: list[list[str | Text]] = []
    details = []
    for spec, summary in summaries.items():
        gaps = [each["gap"] for each in summary.get("gaps", {}).values() if each["gap"] is not None]
        verdict = plain(summary["verdict"], VERDICT_STYLES.get(summary["verdict"], "bold red"))
        engines = ", ".join(name for name in summary.get("engines", ()) if name not in summary["set_aside"])
        rows.append([spec, verdict, engines, f"{max(gaps):.4f}" if gaps else ""])
        details += [f"{spec}: {Finding(**finding)}" for finding in summary.get("findings", ())]
    tally = Counter(summary["verdict"] for summary in summaries.values())
    table = TextTable(["spec", "verdict", "engines", "widest gap"], rows, (0, 1, 2))
    counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.items())
    return paragraphs(table, lines(*details), f"{counts}; seed {seed}.")
