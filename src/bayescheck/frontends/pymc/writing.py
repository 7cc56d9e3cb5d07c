"""Write what was read as the statements of a spec."""

import json
from collections.abc import Callable, Container, Hashable

import numpy as np

from bayescheck.building.notation import written
from bayescheck.distributions import Distribution
from bayescheck.errors import format_number
from bayescheck.graph import Along, Array, Constant, Dim, Dims, Expression, Select, Stack, Variable, walk
from bayescheck.graph.matrices import Cholesky
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.steps import lag_of

_LONGEST_SHOWN, _LONGEST_LIST = 300, 8


class Writer:
    """Gives the text of statements, and a name to each array that has none."""

    def __init__(
        self, claim: Callable[[str], str], spell: Callable[[str], str] = str, longest: int = _LONGEST_SHOWN
    ) -> None:
        """`claim` makes a name unique, and `spell` gives the form in which a name is written."""
        self.claim, self.spell, self._longest = claim, spell, longest
        self.data: dict[str, tuple[Dims, Array]] = {}
        self.dims: dict[Dim, None] = {}
        self.series: list[str] = []
        """The statements of the recursions, which a spec can state only by name."""
        self.numbered: set[Dim] = set()
        """The dims of text that are written as numbers, since a series steps along them."""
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
        dims = expression.dims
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
            return listed(root.value)

        for node in walk([root], self._derived):
            if isinstance(node, Recursion):
                self._derived[node] = self.spell(name := self.claim(f"{owner}_series"))
                self.series.append(
                    f"{self.left_side(name, node.dims)} = {self.expression(node.equation, name)}"
                )
        keys = {key for node in walk([root], self._derived) if isinstance(node, Select) for key in node.keys}

        def own(node: Expression, texts: list[str], bracketed: list[str]) -> str | None:
            match node:
                case Variable():
                    return self.spell(node.name)
                case Constant() if node in keys and not node.name:
                    return "key"  # Its selection writes it, as labels.
                case Constant() if _is_labels(node) and not node.name and not self._is_text(node.dims[0]):
                    return self._dim(node.dims[0])
                case Constant() if node.dims and np.isinf(node.value).any():  # A spec's data is finite.
                    signs = self._array(
                        None, f"{owner}_infinite", node.dims, np.sign(node.value) * np.isinf(node.value)
                    )
                    finite = self._array(
                        None, f"{owner}_data", node.dims, np.nan_to_num(node.value, posinf=0, neginf=0)
                    )
                    return f"({finite} if {signs} == 0 else inf if {signs} > 0 else -inf)"
                case Constant() if node.name or node.dims:
                    return self._array(node.name, f"{owner}_data", node.dims, node.value)
                case Constant() if float(f"{node.value:.12g}") != node.value:
                    return _number(node.value) if node.value > 0 else f"({_number(node.value)})"
                case _ if node.op == "expit" and node.children[0].op == "probit_to_logit":
                    return texts[0].removeprefix("logit(").removesuffix(")")
                case Along():
                    return f"{node.op}({texts[0]}, {self._dim(node.dim)})"
                case Stack() if node is root and node.dim is along:
                    return f"[{', '.join(texts)}]"
                case Stack():
                    tests = [
                        f"{self._dim(node.dim)} == {self._label(node.dim, at)}" for at in node.dim.values
                    ]
                    items = (f"{x} if {test} else " for x, test in zip(bracketed, tests[:-1], strict=False))
                    return f"({''.join(items)}{bracketed[-1]})"
                case Select() if (steps := lag_of(node)) and not self._is_text(node.along[0]):
                    own = [
                        self._dim(dim) + f" - {steps}" * (dim in node.along)
                        for dim in unexpanded(node.source, self._derived).dims
                    ]
                    return f"{bracketed[0]}[{', '.join(own)}]"
                case Cholesky():
                    return f"cholesky({texts[0]}, {self._dim(node.rows)})"
                case Select():
                    given = dict(
                        zip(node.along, map(self._key, node.along, node.keys, texts[1:]), strict=True)
                    )
                    dims = unexpanded(node.source, self._derived).dims
                    dims = dims[: max((at + 1 for at, dim in enumerate(dims) if dim in given), default=0)]
                    if not dims:
                        return bracketed[0]
                    return f"{bracketed[0]}[{', '.join(given.get(dim) or self._dim(dim) for dim in dims)}]"
            return None

        return written(root, self._derived, own, self._longest)

    def _key(self, dim: Dim, key: Expression, text: str) -> str:
        if not isinstance(key, Constant) or key.name:
            if not self._is_text(dim):
                return text
            if dim not in self._positions:
                self._positions[dim] = Dim(self.claim(f"{dim.name}_position"), np.arange(len(dim)))
            return f"{self._array(None, f'{dim.name}_label', (self._positions[dim],), dim.labels)}[{text}]"
        if not key.dims:
            return self._label(dim, float(key.value))
        if [own.original for own in key.dims] == [dim.original] and np.array_equal(key.value, dim.values):
            return self._dim(key.dims[0])
        labels = dim.labels[key.value.astype(int)] if self._is_text(dim) else key.value
        return self._array(None, f"{dim.name.partition('_dim_')[0]}_index", key.dims, labels)

    def _array(self, name: str | None, otherwise: str, dims: Dims, values: Array) -> str:
        key = name, dims, tuple(values.flat) if values.dtype == object else values.tobytes()
        if key not in self._arrays:
            is_own = name is not None and name not in self.data
            self._arrays[key] = found = name if name and is_own else self.claim(name or otherwise)
            self.data[found] = dims, values
            self.dims |= dict.fromkeys(dims)
        return self.spell(self._arrays[key])

    def _is_text(self, dim: Dim) -> bool:
        return dim.is_text and dim not in self.numbered

    def _label(self, dim: Dim, value: float) -> str:
        return listed(dim.labels[int(value)] if self._is_text(dim) else value)

    def labels(self, dim: Dim) -> str:
        """Its entry under `dims`."""
        if dim.twin_of is not None:
            return self.spell(dim.twin_of.name)
        is_range = not self._is_text(dim) and dim.is_consecutive and len(dim) > 1
        return f"{dim.values[0]:.0f}..{dim.values[-1]:.0f}" if is_range else listed(dim.labels)

    def _dim(self, dim: Dim) -> str:
        self.dims |= dict.fromkeys([dim.original, dim])
        return self.spell(dim.name)


def unexpanded(x: Expression, named: Container[Expression] = ()) -> Expression:
    """What is written of `x`, since a spec repeats and reorders by itself."""
    return unexpanded(x.children[0], named) if x.op == "expand" and x not in named else x


def _is_labels(x: Constant) -> bool:
    return len(x.dims) == 1 and np.array_equal(x.value, x.dims[0].values)


def _number(number: Array | float) -> str:
    return (
        format_number(float(number)) if abs(float(number)) < 1e16 and number % 1 == 0 else repr(float(number))
    )


def listed(values: Array | str | float) -> str:
    if np.ndim(values):
        return f"[{', '.join(map(listed, values))}]"  # type: ignore[arg-type]
    value = values.item() if isinstance(values, np.ndarray) else values
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else _number(value)
