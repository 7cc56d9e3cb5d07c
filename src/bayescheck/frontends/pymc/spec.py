"""Write a whole spec with its data, and read it back to be sure that it is the same model."""

import keyword
import re
import textwrap
from collections.abc import Iterable

import numpy as np

from bayescheck.errors import BadInput, NotApplicable
from bayescheck.frontends.pymc.writing import Writer, listed, unexpanded
from bayescheck.frontends.spec import parse
from bayescheck.graph import Array, cell_count
from bayescheck.model import Model
from bayescheck.model.loops import time_of
from bayescheck.numeric.densities import LogJoint, cell_log_densities
from bayescheck.numeric.evaluate import evaluate

_LONGEST_WRITTEN, _WIDTH = 100_000, 110
_UNDERFLOW = -700
_RESERVED = {*keyword.kwlist, "pi", "inf", "chain", "draw"} - {"lambda"}


class _Names:
    """Names as a spec can hold them, each different from the others."""

    def __init__(self, names: Iterable[str]) -> None:
        self._spelt = {name: name for name in names if name.isidentifier() and name not in _RESERVED}
        self._taken = {*self._spelt, *_RESERVED}

    def claim(self, name: str) -> str:
        plain = re.sub(r"\W+", "_", name).strip("_")
        plain = found = plain if plain.isidentifier() else f"v_{plain}"
        for number in range(2, len(self._taken) + 3):
            found = f"{plain}_{number}" if found in self._taken else found
        self._taken.add(found)
        self._spelt[found] = found
        return found

    def spell(self, name: str) -> str:
        if name not in self._spelt:
            self._spelt[name] = self.claim(name)
        return self._spelt[name]


def as_spec(draft: Model, points: dict[str, Array]) -> str:
    """The spec's text, once that has been read back and has matched `draft` at `points`."""
    names = _Names([*draft.random, *draft.derived, *draft.data])
    writer = Writer(names.claim, names.spell, _LONGEST_WRITTEN)
    writer.numbered = {time_of(loop) for loop in draft.loops}
    lines = {name: writer.derived(name, variable.expression) for name, variable in draft.derived.items()}
    random, potentials = [], []
    for name, variable in draft.random.items():
        if variable.is_potential:
            term = variable.distribution.arguments["term"]
            repeats = cell_count(variable.dims) // cell_count(unexpanded(term).dims)
            potentials.append(
                f"potential {writer.expression(term if repeats == 1 else repeats * term, name)}"
            )
            continue
        random.append(
            (variable.observed is not None, writer.random(name, variable.dims, variable.distribution))
        )
        if variable.observed is not None:
            writer.data[name] = variable.dims, variable.observed
    requirements = [f"require {writer.expression(x.condition, 'require')}" for x in draft.requirements]
    statements = [
        *(text for is_observed, text in random if not is_observed),
        *lines.values(),
        *writer.series,
        *(text for is_observed, text in random if is_observed),
        *potentials,
        *requirements,
    ]
    data = [
        _entry(writer.left_side(name, dims), listed(values)) for name, (dims, values) in writer.data.items()
    ]
    dims = [_entry(names.spell(dim.name), writer.labels(dim)) for dim in writer.dims]
    sections = {"model: |": [f"  {line}" for line in statements], "dims:": dims, "data:": data}
    text = "".join(f"{key}\n" + "".join(f"{line}\n" for line in own) for key, own in sections.items() if own)
    _confirm(text, draft, points, names)
    return text


@np.errstate(all="ignore")
def _confirm(text: str, draft: Model, points: dict[str, Array], names: _Names) -> None:
    try:
        again = parse(text)
    except BadInput as error:
        raise NotApplicable(f"this model cannot be written as a spec: {error.problem}") from None
    renamed = {names.spell(name): values for name, values in points.items()}
    ours, theirs = (
        LogJoint([*model.random.values(), *model.requirements])(values)
        for model, values in ((draft, points), (again, renamed))
    )
    # A chance may underflow to zero in one way of writing it, and keep its log in another.
    for variable in (variable for variable in draft.random.values() if variable.discrete):
        logs = cell_log_densities(variable, points)
        is_faint = (logs < _UNDERFLOW).reshape(-1, logs.shape[-1]).any(axis=0)
        theirs = np.where(is_faint & np.isneginf(theirs), ours, theirs)
    pairs = [(ours, theirs)] + [
        (evaluate(v.expression, points), evaluate(again.derived[names.spell(name)].expression, renamed))
        for name, v in draft.derived.items()
    ]
    if not all(np.allclose(*pair, 1e-7, 1e-9, equal_nan=True) for pair in pairs):
        raise NotApplicable("this model cannot be written as a spec: the text would mean something else.")


def _entry(key: str, value: str) -> str:
    """Lines break only after a comma, since a label may hold spaces."""
    guarded = re.sub(r'"(?:[^"\\]|\\.)*"', lambda label: label[0].replace(" ", "\0"), value)
    options = {"subsequent_indent": "    ", "break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(guarded, _WIDTH, initial_indent=f"  {key}: ", **options).replace("\0", " ")  # type: ignore[arg-type]
