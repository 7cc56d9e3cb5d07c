"""Visit each node of a graph once, without recursion: a long model is a deep graph."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from bayescheck.graph.dims import Array, cell_count
from bayescheck.graph.nodes import Expression, Variable
from bayescheck.graph.ranges import Range

type Descend = Callable[[Expression], bool]


def walk(
    roots: Iterable[Expression], skip: Container[Expression] = (), descend: Descend | None = None
) -> Iterator[Expression]:
    """Yield the nodes under `roots`, children first, going below a node only if `descend` says so."""
    seen: set[Expression] = set()
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node
        elif node not in seen and node not in skip:
            seen.add(node)
            pending.append((node, True))
            if descend is None or descend(node):
                pending.extend((child, False) for child in reversed(node.children))


def fold[T](
    root: Expression,
    visit: Callable[[Expression, list[T]], T],
    memo: dict[Expression, T] | None = None,
    descend: Descend | None = None,
) -> T:
    """Compute `visit(node, results for its children)` bottom-up. Share `memo` to share the work."""
    results = {} if memo is None else memo
    if root not in results:
        for node in walk([root], results, descend):
            children = node.children if descend is None or descend(node) else ()
            results[node] = visit(node, [results[child] for child in children])
    return results[root]


def variables_in(*roots: Expression) -> tuple[str, ...]:
    return tuple(dict.fromkeys(node.name for node in walk(roots) if isinstance(node, Variable)))


def dependence_on(names: Iterable[str]) -> Callable[[Expression], bool]:
    """A test of whether an expression depends on any of these variables."""
    wanted, memo = set(names), dict[Expression, bool]()

    def depends(node: Expression, parts: list[bool]) -> bool:
        return node.name in wanted if isinstance(node, Variable) else any(parts)

    return lambda expression: fold(expression, depends, memo)


def widest(expressions: Iterable[Expression]) -> int:
    """The most cells that evaluating the expressions holds in one array, for each state."""
    return max((cell_count(node.dims) for node in walk(expressions)), default=1)


def rebuilt(node: Expression, children: Sequence[Expression]) -> Expression:
    """`node` on these children; the very same node if they are its own."""
    return node if tuple(children) == node.children else node.with_children(children)


def substitute(
    root: Expression, by_name: Mapping[str, Expression], memo: dict[Expression, Expression] | None = None
) -> Expression:
    """Replace variables, keeping the very same node wherever nothing below it changes."""

    def replaced(node: Expression, children: list[Expression]) -> Expression:
        if isinstance(node, Variable):
            return by_name.get(node.name, node)
        return rebuilt(node, children)

    return fold(root, replaced, memo)


@np.errstate(all="ignore")
def fixed_value(expression: Expression) -> Array:
    """The array, batch axis included, of an expression that does not vary."""
    return fold(expression, lambda node, parts: node.kernel()(*parts))


def range_of(expression: Expression, memo: dict[Expression, Range] | None = None) -> Range:
    known = {} if memo is None else memo

    def visit(node: Expression, parts: list[Range]) -> Range:
        found = node.range(parts)
        may_be_share = node.op == "divide" and parts[0].lower >= 0 and found.upper > 1
        return found._replace(upper=1) if may_be_share and _is_share(node, known) else found

    with np.errstate(all="ignore"):
        return fold(expression, visit, known)


def _is_share(ratio: Expression, known: dict[Expression, Range]) -> bool:
    """Whether the denominator adds up terms that are never negative, and the numerator is one of them."""

    def is_sum(node: Expression) -> bool:
        return node.op in ("add", "sum") and all(known[child].lower >= 0 for child in node.children)

    def identity(node: Expression) -> Hashable:
        # Each mention of `rate["A"]` is a node of its own.
        keys = tuple(key.identity for key in node.children[1:])
        return (node.children[0], node.along, keys) if node.op == "select" else node

    part, whole = ratio.children
    return identity(part) in map(identity, walk([whole], descend=is_sum))
