"""The results of update, sweep, compare, simulate and calibrate, for the terminal and for Jupyter."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import batched

import numpy as np
from rich.console import Group

from bayescheck.checks.calibration.outcome import Calibration
from bayescheck.errors import listing
from bayescheck.report.tables import TextTable
from bayescheck.report.terminal import ROWS_PER_VARIABLE, as_text, paragraphs, reason_lines
from bayescheck.report.text import answer_text, figure_texts, number, plain, source_of, with_error
from bayescheck.workflow.comparing import ModelComparison
from bayescheck.workflow.cross_validation import CrossValidation
from bayescheck.workflow.series import Series, Stage
from bayescheck.workflow.simulation import Simulation
from bayescheck.workflow.sweeping import Sweep
from bayescheck.workflow.tidy import Entry
from bayescheck.workflow.updating import Update

_MOST_IN_DETAIL = 2
_MOST_COLUMNS = 20
_COLUMNS_PER_TABLE = 4


@dataclass(frozen=True)
class Display:
    """A title, then paragraphs and tables of plain text."""

    title: str
    parts: Sequence[str | TextTable]

    def __rich__(self) -> Group:
        return paragraphs(plain(self.title, "bold"), *self.parts)

    def __str__(self) -> str:
        return as_text(self)

    def html(self) -> str:
        body = "".join(_html(part) for part in self.parts if part)
        # The classes stop Jupyter from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(self.title)}</strong>{body}</div>'


def _html(part: str | TextTable) -> str:
    if isinstance(part, str):
        return f"<p>{'<br>'.join(map(escape, part.splitlines()))}</p>"

    def row(tag: str, cells: Sequence[object]) -> str:
        sides = ((cell, "left" if index in part.left else "right") for index, cell in enumerate(cells))
        tags = (f'<{tag} style="text-align: {side}">{escape(str(cell))}</{tag}>' for cell, side in sides)
        return f"<tr>{''.join(tags)}</tr>"

    body = "".join(row("td", cells) for cells in part.rows)
    return f"<table><thead>{row('th', part.header)}</thead><tbody>{body}</tbody></table>"


def show_update(update: Update) -> Display:
    leads = [[str(step), stage.label] for step, stage in zip(update.steps, update.stages, strict=True)]
    return _show_series(update, ["step", "after"], leads, (1,))


def show_sweep(sweep: Sweep) -> Display:
    leads = [[stage.label.removeprefix(f"{sweep.name}=")] for stage in sweep.stages]
    return _show_series(sweep, [sweep.name], leads, ())


def _show_series(series: Series, lead: list[str], leads: list[list[str]], left: tuple[int, ...]) -> Display:
    stages, mass = series.stages, f"{series.settings.interval * 100:g}% interval"

    def across(header: list[str], cells: Callable[[Stage], list[str]], *more_left: int) -> TextTable:
        rows = [[*at, *cells(stage)] for at, stage in zip(leads, stages, strict=True)]
        return TextTable([*lead, *header], rows, (*left, *(len(lead) + index for index in more_left)))

    def in_detail(key: str) -> TextTable:
        return across([f"mean of {key}", "sd", mass, "from"], lambda s: _figures(s.variables.get(key)), 3)

    def in_brief(keys: Sequence[str]) -> TextTable:
        header = [f"{key}: mean (sd)" for key in keys]
        return across(header, lambda stage: [_brief(stage.variables.get(key)) for key in keys])

    def answered(keys: Sequence[str]) -> TextTable:
        header = [key if key in answers else f"P({key})" for key in keys]
        return across(header, lambda s: [_answer(s.answers.get(key) or s.variables.get(key)) for key in keys])

    answers = list(dict.fromkeys(key for stage in stages for key in stage.answers))
    cells = list(dict.fromkeys(key for stage in stages for key in stage.variables))
    binary = [key for key in cells if is_binary(series, key)]
    chances = answers + [key for key in binary if not {f"P({key})", f"P({key} == 1)"} & set(answers)]
    cells = [key for key in cells if key not in binary]
    is_few = len(cells) <= _MOST_IN_DETAIL
    tables = map(in_detail, cells) if is_few else map(in_brief, _in_tables(cells))
    closing = f"Engine: {listing(dict.fromkeys(s.fit.engine for s in stages))}; seed {series.settings.seed}."
    if doubted := listing(stage.label for stage in stages if not stage.fit.posterior.reliable):
        closing += f" UNRELIABLE at {doubted}."
    if hidden := listing(cells[_MOST_COLUMNS:] + chances[_MOST_COLUMNS:], 3):
        closing += f"\nNot shown: {hidden}. The saved table has them all."
    reasons = "\n".join(reason_lines(series.reasons()))
    parts = [*tables, *map(answered, _in_tables(chances))]
    return Display(series.model.title, [*parts, reasons, "\n".join([closing, *series.notes])])


def _in_tables(keys: list[str]) -> Iterator[tuple[str, ...]]:
    return batched(keys[:_MOST_COLUMNS], _COLUMNS_PER_TABLE)


def _brief(entry: Entry | None) -> str:
    if entry is None:
        return ""
    return f"{number(entry['mean'], entry['sd'])} ({'none' if entry['sd'] is None else f'{entry["sd"]:.2g}'})"


def is_binary(series: Series, key: str) -> bool:
    """Whether a cell is 0 or 1 at every stage, so that its mean is a probability and says all there is."""
    entries = (stage.variables.get(key, {}) for stage in series.stages)
    return all("probs" in entry and entry["probs"].keys() <= {"0", "1"} for entry in entries)


def _figures(entry: Entry | None) -> list[str]:
    if entry is None:
        return [""] * 4
    mean, sd, _, interval = figure_texts(entry, entry["sd"])
    return [mean, sd, interval, source_of(entry)]


def _answer(entry: Entry | None) -> str:
    if entry is None:
        return ""
    return with_error(answer_text(entry["mean"], entry.get("at_most")), entry.get("mcse"))


def show_comparison(comparison: ModelComparison) -> Display:
    records = sorted(comparison.records(), key=lambda record: -record["log_evidence"])
    rows = [
        [
            record["model"],
            with_error(f"{record['log_evidence']:.4f}", record["log_evidence_error"], 5e-5),
            f"1 / {_factor(-record['log_bayes_factor'])}".removesuffix(" / 1"),
            number(record["prior"]),
            with_error(
                number(record["probability"]), record["probability_error"], record["probability"] / 1e4
            ),
            record["engine"] + ("" if record["reliable"] else ", UNRELIABLE"),
        ]
        for record in records
    ]
    header = ["model", "log evidence", "Bayes factor", "prior", "posterior", "engine"]
    best, second = (record["model"] for record in records[:2])
    log_factor, error = comparison.log_bayes_factor(best, second)
    if log_factor == math.inf:
        sentence = f"The data is possible only under {best}."
    elif log_factor <= 2 * error + 1e-9:
        sentence = f"The data is as probable under {best} as under {second}, to within the error."
    else:
        margin = f" (± {error * 100:.2g}%)" if error >= 1e-4 else ""
        sentence = (
            f"The data is {_factor(log_factor)}{margin} times as probable under {best} as under {second}."
        )
    is_simulated = any(record["engine"] not in ("exact", "grid") for record in records)
    sentence += f" Seed {comparison.seed}." * is_simulated
    return Display("", [TextTable(header, rows, (0, 5)), "\n".join([sentence, *comparison.notes])])


def show_loo(validation: CrossValidation) -> Display:
    rows = [
        [
            name,
            *(f"{score[key]:.1f}" for key in ("elpd", "se", "elpd_diff", "dse", "p_loo")),
            f"{score['largest_k']:.2f}",
            f"{score['high_k']:,} of {score['observations']:,}",
            score["engine"] + ("" if score["reliable"] else ", UNRELIABLE"),
        ]
        for name, score in validation.scores.items()
    ]
    header = [
        "model",
        "elpd",
        "se",
        "difference",
        "its se",
        "p_loo",
        "largest Pareto k",
        "k too high",
        "engine",
    ]
    sentence = ""
    for name, score in list(validation.scores.items())[1:2] if validation.reliable else ():
        # Below 4, the standard error of a difference is not to be trusted (Sivula et al. 2020).
        is_clear = -score["elpd_diff"] > max(4, 2 * score["dse"])
        sentence = f"{validation.best} predicts {'better than' if is_clear else 'about as well as'} {name}. "
    return Display("", [TextTable(header, rows, (0, 8)), f"{sentence}Seed {validation.seed}."])


def _factor(log: float) -> str:
    if log == math.inf:
        return "infinity"
    return f"{math.exp(log):.6g}" if log < 700 else f"10^{log / math.log(10):.1f}"


def show_simulation(simulation: Simulation) -> Display:
    first = simulation[0]
    rows = [[name, "fixed" if name in first.fixed else "drawn", _cells(x)] for name, x in first.truth.items()]
    rows += [[name, "data", _cells(values)] for name, values in first.data.items()]
    which = f"The first of {len(simulation):,} data sets; seed" if len(simulation) > 1 else "Seed"
    table = TextTable(["variable", "role", "value"], rows, (0, 1, 2))
    closing = "\n".join([f"{which} {simulation.seed}.", *simulation.model.notes])
    return Display(simulation.model.title, [table, closing])


def _cells(values: object) -> str:
    flat = np.ravel(np.asarray(values))
    texts = [number(x) if isinstance(x, float) else str(x) for x in flat[:ROWS_PER_VARIABLE].tolist()]
    return ", ".join(texts) + (f" and {len(flat) - len(texts):,} more" if len(flat) > len(texts) else "")


def show_calibration(calibration: Calibration) -> Display:
    records = list(calibration.records())
    is_long = len(records) > ROWS_PER_VARIABLE
    shown = [records[index] for index in calibration.worst_first[:ROWS_PER_VARIABLE]] if is_long else records
    rows = [[r["quantity"], f"{r['largest_gap']:.3f}", _p_value(r["p_value"]), r["fault"]] for r in shown]
    rows += [[f"({len(records) - len(shown):,} more)", "", "", ""]] * is_long
    table = TextTable(["quantity", "largest gap", "p-value", "posterior"], rows, (0, 3))
    facts = "\n".join([*_calibration_facts(calibration), *calibration.model.notes])
    verdict = "\n".join([_calibration_verdict(calibration), *calibration.doubts])
    return Display(calibration.model.title, [table, facts, verdict])


def _p_value(p: float) -> str:
    return f"{p:.2g}" if p >= 1e-9 else "< 1e-09"


def _calibration_facts(calibration: Calibration) -> Iterator[str]:
    if calibration.size:
        yield (
            f"Sampler: {calibration.sampler}; {calibration.size:,} data sets, the truth ranked among "
            f"{np.median(calibration.draws):.0f} draws; seed {calibration.seed}."
        )
    if calibration.left_out:
        yield f"{len(calibration.left_out):,} data sets are left out, as their fit failed or was unreliable:"
        for reason, times in Counter(calibration.left_out.values()).most_common(3):
            yield f"  {reason}" + f" ({times} times)" * (times > 1)


def _calibration_verdict(calibration: Calibration) -> str:
    rate = f"{calibration.alpha * 100:g}%"
    if calibration.verdict == "disagree":
        off = listing(calibration.quantities[i] for i in calibration.worst_first if calibration.is_off[i])
        return f"DISAGREE: the ranks of {off} are not uniform. Chance does this in {rate} of runs at most."
    if calibration.verdict == "agree":
        return f"AGREE: the ranks are uniform, to within gaps of {calibration.resolution:.3f}."
    return "INCONCLUSIVE."
