#!/usr/bin/env python3
"""Write docs/reference/api.md from the docstrings. `make docs` runs this.

The page is kept in the repository as plain Markdown, so that it can be read without building the site.
"""

import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

import bayescheck as bc
from bayescheck.api import results
from bayescheck.model.imported import Imported

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "api.md"
_TOP = """<!-- scripts/write_api.py writes this page. Edit the docstrings, then run `make docs`. -->

# Python API

The examples assume `import bayescheck as bc`, and read specs from the repository's folder `models`.
[Python](python.md) shows how the parts fit together."""
_COLUMNS = {"Parameters": "Parameter | Meaning", "Attributes": "Attribute | Holds", "Raises": "Raises | When"}


def _functions(names: str) -> dict[str, Any]:
    return {f"bc.{name}": getattr(bc, name) for name in names.split()}


def _by_name(*things: Any) -> dict[str, Any]:
    return {thing.__qualname__: thing for thing in things}


SECTIONS = {
    "Models": _functions("load parse from_pymc to_pymc")
    | _by_name(bc.Model, bc.Model.with_data, Imported, Imported.to_yaml),
    "Fitting": _functions("fit summary table save fit_by"),
    "Checking": _functions("check")
    | _by_name(bc.CheckResult, bc.CheckResult.to_html)
    | {"bc.testing.assert_agrees": bc.testing.assert_agrees}
    | _functions("simulate calibrate")
    | _by_name(results.SimulationResult, results.CalibrationResult),
    "Analysis": _functions("update sweep compare")
    | _by_name(results.UpdateResult, results.SweepResult, results.CompareResult, results.LooResult),
    "Plots": {f"bc.plots.{name}": getattr(bc.plots, name) for name in bc.plots.__all__},
    "Errors": _functions("BayescheckError BadInput ImpossibleData NotApplicable UnreliableWarning"),
}


def _call(name: str, function: Any) -> str:
    """The signature without its types, which the docstring gives in words."""
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    call = f"{name}{inspect.Signature(parameters)}".replace("self, /, ", "").replace("(self)", "()")
    return f"```text\n{textwrap.fill(call, 76, subsequent_indent='    ')}\n```"


def _section(title: str, body: str) -> str:
    if title == "Examples":
        return f"```pycon\n{body.removesuffix('<BLANKLINE>').strip()}\n```"
    rows = [f"| {_COLUMNS[title]} |", "|---|---|"]
    for names, meaning in re.findall(r"^(\S.*)((?:\n +.*)+)", body, flags=re.MULTILINE):
        rows.append(f"| `{names.replace(', ', '`, `')}` | {' '.join(meaning.split())} |")
    return "\n".join(rows)


def _entry(name: str, thing: Any) -> list[str]:
    prose, *sections = re.split(r"\n+(\w+)\n-{3,}\n", inspect.cleandoc(thing.__doc__))
    call = [_call(name, thing)] if inspect.isfunction(thing) else []
    return [f"### {name}", *call, prose, *map(_section, sections[::2], sections[1::2])]


def page() -> str:
    blocks = [_TOP]
    for title, things in SECTIONS.items():
        links = (f"[`{name}`](#{name.replace('.', '').lower()})" for name in things)
        blocks += [f"## {title}", ", ".join(links)]
        blocks += [block for name, thing in things.items() for block in _entry(name, thing)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
