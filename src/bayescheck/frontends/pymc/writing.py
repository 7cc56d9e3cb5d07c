"""Write what was read as the statements of a spec, and as a whole spec with its data."""

import json
import keyword
import re
import textwrap
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from bayescheck.building.notation import written
from bayescheck.distributions import Distribution
from bayescheck.errors import BadInput, NotApplicable, format_number
from bayescheck.frontends.spec import parse
from bayescheck.graph import Along, Array, Constant, Dim, Dims, Expression, Select, Stack, Variable, walk
from bayescheck.graph.matrices import Cholesky
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.steps import lag_of
from bayescheck.model import Model
from bayescheck.numeric.densities import LogJoint
from bayescheck.numeric.evaluate import evaluate

_LONGEST_SHOWN, _LONGEST_WRITTEN, _LONGEST_LIST, _WIDTH = 300, 100_000, 8, 110
_RESERVED = {*keyword.kwlist, "pi", "inf", "chain", "draw"} - {"lambda"}


class Writer:
    """Gives the text of statements, and a name to each array that has none."""

    def __init__(
        self, claim: Callable[[str], str], spell: Callable[[str], str] = str, longest: int = _LONGEST_SHOWN
    ) -> None:
        """`claim` makes a name unique, and `spell` gives the form in which a name is written."""
        self.claim, self.spell, self._longest = claim, spell, longest
        self.data: dict[str, tuple[Dims, Array]] = {}
        self.dims: dict[Dim, None] = {}
        self._derived: dict[Expression, str] = {}
        self._arrays: dict[Hashable, str] = {}
        self._positions: dict[Dim, Dim] = {}

    def random(self, name: str, dims: Dims, distribution: Distribution) -> str:
        along = distribution.dim if distribution.dim is not None else dims[-1] if dims else None
        text = distribution.written(lambda x: self.expression(x, name, None if distribution.inner else along))
        if (labels := distribution.support.labels) is not None:
            text = f"{text[:-1]}, over={self._dim(labels)})"
        return f"{self.left_side(name, dims)} ~ {text}"

    def derived(self, name: str, expression: Expression) -> str:
        dims, inner = expression.dims, _unexpanded(expression)
        if isinstance(inner, Recursion):
            self._derived[inner] = self.spell(name)
            return f"{self.left_side(name, dims)} = {self.expression(inner.equation, name)}"
        text = (
            f"{self.left_side(name, dims)} = {self.expression(expression, name, dims[-1] if dims else None)}"
        )
        if expression.children:
            self._derived.setdefault(expression, self.spell(name))
        return text

    def left_side(self, name: str, dims: Dims) -> str:
        return self.spell(name) + (f"[{', '.join(map(self._dim, dims))}]" if dims else "")

    def expression(self, root: Expression, owner: str, along: Dim | None = None) -> str:
        """A list at the top may lie `along` a dim. Arrays are named after their `owner`."""
        if (
            isinstance(root, Constant)
            and root.dims == (along,)
            and not root.name
            and root.value.size <= _LONGEST_LIST
        ):
            return _listed(root.value)

        keys = {key for node in walk([root], self._derived) if isinstance(node, Select) for key in node.keys}

        def own(node: Expression, texts: list[str], bracketed: list[str]) -> str | None:
            match node:
                case Variable():
                    return self.spell(node.name)
                case Constant() if node in keys and not node.name:
                    return "key"  # Its selection writes it, as labels.
                case Constant() if _is_labels(node) and not node.name:
                    return self._dim(node.dims[0])
                case Constant() if node.name or node.dims:
                    return self._array(node.name, f"{owner}_data", node.dims, node.value)
                case Constant() if float(f"{node.value:.12g}") != node.value:
                    return _number(node.value) if node.value > 0 else f"({_number(node.value)})"
                case Along():
                    return f"{node.op}({texts[0]}, {self._dim(node.dim)})"
                case Stack() if node is root and node.dim is along:
                    return f"[{', '.join(texts)}]"
                case Stack():
                    tests = [f"{self._dim(node.dim)} == {_label(node.dim, at)}" for at in node.dim.values]
                    items = (f"{x} if {test} else " for x, test in zip(bracketed, tests[:-1], strict=False))
                    return f"({''.join(items)}{bracketed[-1]})"
                case Select() if (steps := lag_of(node)) and not node.along[0].is_text:
                    own = [self._dim(dim) + f" - {steps}" * (dim in node.along) for dim in node.source.dims]
                    return f"{bracketed[0]}[{', '.join(own)}]"
                case Cholesky():
                    return f"cholesky({texts[0]}, {self._dim(node.rows)})"
                case Select():
                    given = dict(
                        zip(node.along, map(self._key, node.along, node.keys, texts[1:]), strict=True)
                    )
                    dims = node.source.dims[: max(map(node.source.dims.index, given)) + 1]
                    return f"{bracketed[0]}[{', '.join(given.get(dim) or self._dim(dim) for dim in dims)}]"
            return None

        return written(root, self._derived, own, self._longest)

    def _key(self, dim: Dim, key: Expression, text: str) -> str:
        if not isinstance(key, Constant) or key.name:
            if not dim.is_text:
                return text
            if dim not in self._positions:
                self._positions[dim] = Dim(self.claim(f"{dim.name}_position"), np.arange(len(dim)))
            return f"{self._array(None, f'{dim.name}_label', (self._positions[dim],), dim.labels)}[{text}]"
        if not key.dims:
            return _label(dim, float(key.value))
        if [own.original for own in key.dims] == [dim.original] and np.array_equal(key.value, dim.values):
            return self._dim(key.dims[0])
        labels = dim.labels[key.value.astype(int)] if dim.is_text else key.value
        return self._array(None, f"{dim.name.partition('_dim_')[0]}_index", key.dims, labels)

    def _array(self, name: str | None, otherwise: str, dims: Dims, values: Array) -> str:
        key = name, dims, tuple(values.flat) if values.dtype == object else values.tobytes()
        if key not in self._arrays:
            is_own = name is not None and name not in self.data
            self._arrays[key] = found = name if name and is_own else self.claim(name or otherwise)
            self.data[found] = dims, values
            self.dims |= dict.fromkeys(dims)
        return self.spell(self._arrays[key])

    def _dim(self, dim: Dim) -> str:
        self.dims |= dict.fromkeys([dim.original, dim])
        return self.spell(dim.name)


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
    lines = {name: writer.derived(name, variable.expression) for name, variable in draft.derived.items()}
    random, potentials = [], []
    for name, variable in draft.random.items():
        if variable.is_potential:
            term = variable.distribution.arguments["term"]
            repeats = variable.observed.size // np.prod([len(d) for d in _unexpanded(term).dims], dtype=int)  # type: ignore[union-attr]
            potentials.append(
                f"potential {writer.expression(term if repeats == 1 else repeats * term, name)}"
            )
            continue
        random.append(
            (variable.observed is not None, writer.random(name, variable.dims, variable.distribution))
        )
        if variable.observed is not None:
            writer.data[name] = variable.dims, variable.observed
    statements = [
        *(text for is_observed, text in random if not is_observed),
        *lines.values(),
        *(text for is_observed, text in random if is_observed),
        *potentials,
        *(f"require {writer.expression(line.condition, 'require')}" for line in draft.requirements),
    ]
    data = [
        _entry(writer.left_side(name, dims), _listed(values)) for name, (dims, values) in writer.data.items()
    ]
    dims = [_entry(names.spell(dim.name), _labels(dim, names)) for dim in writer.dims]
    sections = {"model: |": [f"  {line}" for line in statements], "dims:": dims, "data:": data}
    text = "".join(f"{key}\n" + "".join(f"{line}\n" for line in own) for key, own in sections.items() if own)
    _confirm(text, draft, points, names)
    return text


def _is_labels(x: Constant) -> bool:
    return len(x.dims) == 1 and not x.dims[0].is_text and np.array_equal(x.value, x.dims[0].values)


def _unexpanded(x: Expression) -> Expression:
    return x.children[0] if x.op == "expand" else x


@np.errstate(all="ignore")
def _confirm(text: str, draft: Model, points: dict[str, Array], names: _Names) -> None:
    try:
        again = parse(text)
    except BadInput as error:
        raise NotApplicable(f"this model cannot be written as a spec: {error.problem}") from None
    renamed = {names.spell(name): values for name, values in points.items()}
    pairs = [
        (
            LogJoint([*model.random.values(), *model.requirements])(values)
            for model, values in ((draft, points), (again, renamed))
        ),
        *(
            (evaluate(v.expression, points), evaluate(again.derived[names.spell(name)].expression, renamed))
            for name, v in draft.derived.items()
        ),
    ]
    if not all(np.allclose(ours, theirs, 1e-7, 1e-9, equal_nan=True) for ours, theirs in pairs):
        raise NotApplicable("this model cannot be written as a spec: the text would mean something else.")


def _number(number: Array | float) -> str:
    return format_number(float(number)) if number % 1 == 0 and abs(number) < 1e16 else repr(float(number))


def _label(dim: Dim, value: float) -> str:
    return json.dumps(dim.labels[int(value)], ensure_ascii=False) if dim.is_text else _number(value)


def _listed(values: Array | str | float) -> str:
    if np.ndim(values):
        return f"[{', '.join(map(_listed, values))}]"  # type: ignore[arg-type]
    value = values.item() if isinstance(values, np.ndarray) else values
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else _number(value)


def _labels(dim: Dim, names: _Names) -> str:
    if dim.twin_of is not None:
        return names.spell(dim.twin_of.name)
    is_range = not dim.is_text and dim.is_consecutive and len(dim) > 1
    return f"{dim.values[0]:.0f}..{dim.values[-1]:.0f}" if is_range else _listed(dim.labels)


def _entry(key: str, value: str) -> str:
    """Lines break only after a comma, since a label may hold spaces."""
    guarded = re.sub(r'"(?:[^"\\]|\\.)*"', lambda label: label[0].replace(" ", "\0"), value)
    options = {"subsequent_indent": "    ", "break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(guarded, _WIDTH, initial_indent=f"  {key}: ", **options).replace("\0", " ")  # type: ignore[arg-type]
