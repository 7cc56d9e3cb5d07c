"""Visit each node of a graph once, without recursion: a long model is a deep graph."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from bayescheck.expressions.nodes import Expression, Variable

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


def substitute(
    root: Expression, by_name: Mapping[str, Expression], memo: dict[Expression, Expression] | None = None
) -> Expression:
    """Replace variables, keeping the very same node wherever nothing below it changes."""

    def replaced(node: Expression, children: list[Expression]) -> Expression:
        if isinstance(node, Variable):
            return by_name.get(node.name, node)
        return node if tuple(children) == node.children else node.with_children(children)

    return fold(root, replaced, memo)
