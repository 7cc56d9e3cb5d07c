"""A fit or a check as HTML: a page that stands alone, or a fragment for a notebook. All text is escaped."""

import platform
import shlex
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bayescheck.checks.findings.conflict import FAR_APART
from bayescheck.checks.outcome import Outcome
from bayescheck.graph import Array, Dim
from bayescheck.model import Model
from bayescheck.report import verdict
from bayescheck.report.order import reference_of
from bayescheck.report.page.answers import answer_blocks
from bayescheck.report.page.thinning import thin_in_place
from bayescheck.report.tables import TextTable
from bayescheck.report.terminal import engine_line, roles_of, too_few_draws, withheld
from bayescheck.report.text import escaped, number, with_dims
from bayescheck.results.fit import Fit

_MOST_VALUES_LISTED = 12
_MEANINGS = {
    "agree": "Independent methods found the same posterior. That vouches for the computation, not the model.",
    "disagree": "The methods found different posteriors, so at least one of them is wrong.",
    "inconclusive": "The methods were shown neither to agree nor to differ.",
}


def check_fragment(outcome: Outcome) -> str:
    """The verdict and the tables, which take no time to make."""
    fit = outcome.fits[outcome.reference]
    template = _environment().get_template("fragment.html")
    return template.render(model=fit.model, roles=roles_of(fit), **_of_check(outcome, ()))


def make_page(
    result: Fit | Outcome,
    command: Sequence[str] = (),
    show: Sequence[str] = (),
    along: Sequence[str] = (),
    *,
    is_last_use: bool = False,
) -> str:
    """The whole report, with its plots inside it. `command` is the one that gave the result, if one did.

    With `is_last_use`, a large check loses most of its draws once the tables are made.
    """
    words = _words(result, command, show)
    is_thinned = is_last_use and isinstance(result, Outcome) and thin_in_place(result)

    from bayescheck.report.page.pictures import page_pictures
    from bayescheck.results.tree import library_versions

    versions = {"Python": platform.python_version(), **library_versions()}
    template = _environment().get_template("page.html")
    return template.render(
        **words, **page_pictures(result, show, along), is_thinned=is_thinned, versions=versions
    )


def _words(result: Fit | Outcome, command: Sequence[str], show: Sequence[str]) -> dict[str, Any]:
    """All but the pictures. None of it holds on to a fit."""
    fit = reference_of(result)
    if isinstance(result, Outcome):
        own, fits, seed = _of_check(result, show), list(result.all_fits.values()), result.seed
    else:
        conflicts = [note for note in fit.posterior.notes if note.startswith(FAR_APART)]
        remarks = [engine_line(fit), *(note for note in fit.posterior.notes if note not in conflicts)]
        own, fits, seed = (
            {"outcome": None, "conflicts": conflicts, "remarks": remarks},
            [fit],
            fit.settings.seed,
        )
    has_seed = any(word.partition("=")[0] == "--seed" for word in command)
    has_figures = not too_few_draws(fit)
    return own | {
        "model": fit.model,
        "problems": fit.posterior.problems,
        "is_prior": fit.is_prior,
        "roles": roles_of(fit),
        "blocks": answer_blocks(fit, show) if has_figures else [],
        "absent": withheld(fit) if has_figures else [too_few_draws(fit)],
        "data": _data_table(fit.model),
        "diagnostics": _diagnostic_table(fits),
        "command": shlex.join(command if has_seed or not command else [*command, "--seed", str(seed)]),
        "seed": seed,
    }


def _of_check(outcome: Outcome, show: Sequence[str]) -> dict[str, Any]:
    return {
        "outcome": outcome,
        "meaning": _MEANINGS[outcome.verdict],
        "notices": verdict.notices(outcome),
        "reasons": verdict.reasons(outcome),
        "remarks": verdict.remarks(outcome),
        "answers": verdict.answer_tables(outcome, show),
        "engines": verdict.engine_table(outcome),
        "conflicts": verdict.conflicts(outcome),
    }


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
        [with_dims(v.name, v.dims), "observed", _values(np.asarray(v.observed)[v.holds], v.over)]
        for v in model.measured
    ]
    rows += [[with_dims(name, x.dims), "given", _values(x.value)] for name, x in model.data.items()]
    return TextTable(["data", "role", "values"], rows, (0, 1, 2))


def _values(values: Array, over: Dim | None = None) -> str:
    def shown(value: float) -> str:
        return "missing" if np.isnan(value) else f"{value:.12g}" if over is None else over.labels[int(value)]

    present = values[~np.isnan(values)]
    if values.size <= _MOST_VALUES_LISTED:
        return ", ".join(map(shown, values.ravel()))
    extent = ""
    if present.size and not over:
        low, high = (number(end, np.ptp(present) / 100) for end in (present.min(), present.max()))
        extent = f", all {low}" if low == high else f" from {low} to {high}"
    missing = f", and {values.size - present.size:,} missing" if present.size < values.size else ""
    return f"{present.size:,} values{extent}{missing}"


def _diagnostic_table(fits: Sequence[Fit]) -> TextTable:
    rows = [
        [
            "" if place else fit.engine,
            name.replace("_", " "),
            value if isinstance(value, str) else f"{value:,.0f}" if 1e3 <= value < 1e15 else number(value),
        ]
        for fit in fits
        for place, (name, value) in enumerate(fit.posterior.diagnostics.items())
    ]
    return TextTable(["engine", "diagnostic", "value"], rows, (0, 1, 2))
