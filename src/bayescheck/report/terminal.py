"""A fit as terminal text."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import islice

from rich.console import Console, Group, RenderableType
from rich.text import Text

from bayescheck.errors import listing
from bayescheck.report.order import shown_figures, shown_names
from bayescheck.report.tables import TextTable, more_rows
from bayescheck.report.text import answer_text, figure_texts, number, plain, shortest_texts, source_of
from bayescheck.results.figures import Figures
from bayescheck.results.fit import Fit, answer_json
from bayescheck.results.posterior import Step

ROWS_PER_VARIABLE = 12
_FEWEST_DRAWS = 100


def as_text(renderable: RenderableType) -> str:
    """What the terminal would show, as a string for the Python prompt."""
    file = StringIO()
    Console(file=file, width=110, force_jupyter=False, color_system=None).print(renderable)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def paragraphs(*parts: RenderableType | None) -> Group:
    """The parts that are not empty, with a blank line between each two. A string is never read as markup."""
    shown = (plain(part) if isinstance(part, str) else part for part in parts if part)
    return Group(*[piece for part in shown for piece in (part, Text())][:-1])


def lines(*texts: str | Text) -> Text:
    return Text("\n").join(map(plain, texts))


def roles_of(fit: Fit) -> dict[str, str]:
    """What each variable is to the model. A misspelt observation shows here, under the wrong role."""
    model = fit.model
    missing = {v.name: f"{v.name} ({v.missing_count:,} missing)" for v in model.observed if v.missing_count}
    roles = fit.roles | {
        "observed": [missing.get(name, name) for name in fit.roles["observed"]] or ["nothing"],
        "prior": [f"{v.name} ~ {v.note}" for v in model.random.values() if v.note],
    }
    return {role: listing(names, 12) for role, names in roles.items() if names}


def heading(fit: Fit) -> Text:
    title = [plain(fit.model.title, "bold")] if fit.model.title else []
    return lines(*title, *(f"{role:<10} {names}" for role, names in roles_of(fit).items()))


def fit_tables(fit: Fit, show: Sequence[str]) -> list[TextTable]:
    intervals = [f"{fit.settings.interval * 100:g}% interval", *(["shortest"] * fit.settings.shortest)]
    chosen = [shown_figures(fit, name) for name in shown_names(fit, show)]
    most = sys.maxsize if show else ROWS_PER_VARIABLE
    numeric = [row for f in chosen if "mean" in f.columns for row in _numeric_rows(f, most)]
    chances = [row for f in chosen if "mean" not in f.columns for row in _label_rows(f, most)]
    asked = fit.posterior.answers.items()
    answers = [[text, answer_text(a.value, a.at_most), source_of(answer_json(a))] for text, a in asked]
    return [
        TextTable(["variable", "mean", "sd", "median", *intervals, "from"], numeric, (0, 4 + len(intervals))),
        TextTable(["variable", "label", "probability", "from"], chances, (0, 1, 3)),
        TextTable(["question", "answer", "from"], answers, (0, 2)),
    ]


def reason_lines(reasons: Iterable[tuple[str, str]]) -> list[str]:
    """One line for each reason why figures are absent, after the names that it applies to."""
    names: dict[str, dict[str, None]] = {}
    for name, reason in reasons:
        names.setdefault(reason, {})[name] = None
    return [f"{listing(keys, 4)}: {reason}" for reason, keys in names.items()]


def withheld(fit: Fit) -> list[str]:
    """The reasons why some of a fit's figures and answers are absent."""
    reasons: list[tuple[str, str]] = []
    for name in fit.figures:
        if (figures := shown_figures(fit, name)).reasons is not None:
            reasons += zip(figures.keys, figures.reasons, strict=True)
    reasons += [(text, answer.reason) for text, answer in fit.posterior.answers.items()]
    return reason_lines((name, reason) for name, reason in reasons if reason)


def too_few_draws(fit: Fit) -> str:
    """Why none of the fit's figures are shown, if they would come from a handful of draws."""
    count = fit.posterior.draws.count
    return f"No figures are shown from only {count} draws." if count < _FEWEST_DRAWS else ""


def show_fit(fit: Fit, show: Sequence[str] = ()) -> Group:
    """The variables in `show` whole, or else the first cells of each."""
    footer = lines(engine_line(fit), *fit.posterior.notes)
    if reason := too_few_draws(fit):
        return paragraphs(heading(fit), reason, footer)
    cut = [n for n in fit.figures if not show and _longest_side(shown_figures(fit, n)) > ROWS_PER_VARIABLE]
    hint = [f"To see all of {listing(cut, 4)}, add `--show {cut[0]}` or `--out FILE.csv`."] if cut else []
    return paragraphs(heading(fit), *fit_tables(fit, show), lines(*withheld(fit), *hint), footer)


def _longest_side(figures: Figures) -> int:
    return max(len(figures.keys), 0 if "mean" in figures.columns else len(figures.labels or ()))


def show_step(step: Step) -> Group:
    return Group(plain(step.text), *([TextTable(step.table[0], step.table[1:])] if step.table else []))


def engine_line(fit: Fit) -> str:
    posterior = fit.posterior
    facts = [f"Engine: {fit.engine}", f"{posterior.draws.count:,} draws, seed {fit.settings.seed}"]
    if posterior.log_evidence is not None:
        error = f" ± {posterior.evidence_error:.1g}" if posterior.evidence_error else ""
        facts.append(f"log evidence {posterior.log_evidence:.4f}{error}")
    return "; ".join(facts) + ("." if posterior.reliable else ". UNRELIABLE.")


def likeliest(chances: dict[str, float], most: int) -> dict[str, float]:
    """The `most` labels of highest probability, in their own order."""
    chosen = set(sorted(chances, key=chances.__getitem__, reverse=True)[:most])
    return {label: chance for label, chance in chances.items() if label in chosen}


def _numeric_rows(figures: Figures, most: int) -> Iterator[list[str]]:
    for key, entry in islice(figures.entries(), most):
        yield [key, *figure_texts(entry, entry["sd"]), *shortest_texts(entry), source_of(entry)]
    yield from more_rows(len(figures.keys) - most)


def _label_rows(figures: Figures, most: int) -> Iterator[list[str]]:
    for key, entry in islice(figures.entries(), most):
        chances = entry["probs"]
        shown = likeliest(chances, most)
        for index, label in enumerate(shown):
            if "probs_mcse" in entry:
                source = source_of({"mcse": entry["probs_mcse"][label]})
            else:
                source = "" if index else source_of(entry)
            yield ["" if index else key, label, number(chances[label]), source]
        if rest := [chance for label, chance in chances.items() if label not in shown]:
            yield ["", f"({len(rest):,} more)", number(sum(rest))]
    yield from more_rows(len(figures.keys) - most)
