"""A check as HTML: a page that stands alone, or a fragment for a notebook. All text is escaped."""

import platform
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bayescheck.checks.outcome import Outcome
from bayescheck.graph import Array, Dim, Dims
from bayescheck.model import Model
from bayescheck.report import verdict
from bayescheck.report.tables import TextTable
from bayescheck.report.terminal import roles_of, too_few_draws
from bayescheck.report.text import escaped, number
from bayescheck.results.fit import Fit
from bayescheck.results.tree import library_versions

_MOST_VALUES_LISTED = 12
_MOST_CELLS_LISTED = 2_000
_MEANINGS = {
    "agree": "Independent methods found the same posterior. That vouches for the computation, not the model.",
    "disagree": "The methods found different posteriors, so at least one of them is wrong.",
    "inconclusive": "The methods were shown neither to agree nor to differ.",
}


def check_fragment(outcome: Outcome) -> str:
    """The verdict and the tables, which take no time to make."""
    return _render("fragment.html", outcome)


def check_page(outcome: Outcome, command: Sequence[str] = ()) -> str:
    """The whole report, with its plots inside it. `command` is the one that ran the check, if one did."""
    from bayescheck.report.page.pictures import diagnostic_pictures, result_pictures

    reference = outcome.fits[outcome.reference]
    has_seed = any(word.partition("=")[0] == "--seed" for word in command)
    seeded = command if has_seed or not command else [*command, "--seed", str(outcome.seed)]
    return _render(
        "page.html",
        outcome,
        meaning=_MEANINGS[outcome.verdict],
        data=_data_table(reference.model),
        diagnostics=_diagnostic_table(outcome),
        plates={} if too_few_draws(reference) else dict(_plate_tables(reference)),
        result_pictures=[] if too_few_draws(reference) else result_pictures(outcome),
        diagnostic_pictures=diagnostic_pictures(outcome),
        command=shlex.join(seeded),
        versions={"Python": platform.python_version(), **library_versions()},
    )


def _render(name: str, outcome: Outcome, **more: Any) -> str:
    reference = outcome.fits[outcome.reference]
    template = _environment().get_template(name)
    return template.render(
        outcome=outcome,
        model=reference.model,
        roles=roles_of(reference),
        notices=verdict.notices(outcome),
        reasons=verdict.reasons(outcome),
        remarks=verdict.remarks(outcome),
        answers=verdict.answer_tables(outcome),
        engines=verdict.engine_table(outcome),
        **more,
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plain": escaped, "sentence": _sentence}
    return environment


def _sentence(text: str) -> Markup:
    """One of our own messages, in which backticks mark code."""
    parts = escaped(text).split("`")
    if len(parts) % 2 == 0:
        return escape(escaped(text))
    return Markup().join(Markup("<code>{}</code>").format(x) if i % 2 else x for i, x in enumerate(parts))


def _data_table(model: Model) -> TextTable:
    """The data in force, which may have replaced that of the spec."""
    rows = [
        [_with_dims(variable.name, variable.dims), "observed", _values(variable.observed, variable.over)]
        for variable in model.random.values()
        if variable.observed is not None
    ]
    rows += [[_with_dims(name, x.dims), "given", _values(x.value)] for name, x in model.data.items()]
    return TextTable(["data", "role", "values"], rows, (0, 1, 2))


def _with_dims(name: str, dims: Dims) -> str:
    return f"{name}[{', '.join(dim.name for dim in dims)}]" if dims else name


def _values(values: Array, over: Dim | None = None) -> str:
    def shown(value: float) -> str:
        return "missing" if np.isnan(value) else f"{value:.12g}" if over is None else over.labels[int(value)]

    present = values[~np.isnan(values)]
    if values.size <= _MOST_VALUES_LISTED:
        return ", ".join(map(shown, values.ravel()))
    extent = ""
    if present.size and not over:
        low, high = shown(present.min()), shown(present.max())
        extent = f", all {low}" if low == high else f" from {low} to {high}"
    missing = f", and {values.size - present.size:,} missing" if present.size < values.size else ""
    return f"{present.size:,} values{extent}{missing}"


def _plate_tables(fit: Fit) -> Iterator[tuple[str, TextTable]]:
    """Every cell of the variables that the table of answers may cut short or leave out."""
    fewest = 1 if len(fit.figures) > verdict.VARIABLES_SHOWN else verdict.CELLS_SHOWN + 2
    for name, figures in fit.figures.items():
        if "mean" in figures.columns and fewest <= len(figures.keys) <= _MOST_CELLS_LISTED:
            columns = ["mean", "sd", "median", "lower", "upper"]
            rows = [[key, *(number(cell[x], cell["sd"]) for x in columns)] for key, cell in figures.entries()]
            tail = (1 - fit.settings.interval) * 50
            yield name, TextTable(["cell", *columns[:3], f"{tail:.4g}%", f"{100 - tail:.6g}%"], rows)


def _diagnostic_table(outcome: Outcome) -> TextTable:
    rows = [
        ["" if place else engine, name.replace("_", " "), value if isinstance(value, str) else number(value)]
        for engine, fit in outcome.all_fits.items()
        for place, (name, value) in enumerate(fit.posterior.diagnostics.items())
    ]
    return TextTable(["engine", "diagnostic", "value"], rows, (0, 1, 2))
