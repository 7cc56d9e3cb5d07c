"""Write an expression back in the notation of a model's statements."""

from collections.abc import Callable, Mapping

from bayescheck.building.roundoff import Snapped
from bayescheck.graph import Along, Apply, Constant, Expression, Select, Stack, Variable, fold
from bayescheck.graph.matrices import Cholesky, Margin
from bayescheck.graph.nodes import Expand
from bayescheck.graph.opaque import Opaque
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.steps import lag_of
from bayescheck.model import Model

_LONGEST = 200
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(1, 10)
_OPERATORS = {
    "logical_or": ("or", _OR),
    "logical_and": ("and", _AND),
    "less": ("<", _COMPARISON),
    "less_equal": ("<=", _COMPARISON),
    "greater": (">", _COMPARISON),
    "greater_equal": (">=", _COMPARISON),
    "equal": ("==", _COMPARISON),
    "not_equal": ("!=", _COMPARISON),
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "floor_divide": ("//", _PRODUCT),
    "remainder": ("%", _PRODUCT),
    "power": ("**", _POWER),
}

type _Text = tuple[str, int]
"""An expression's text, with the precedence of its outermost operator."""


def written(
    expression: Expression,
    names: Mapping[Expression, str],
    own: Callable[[Expression, list[str], list[str]], str | None] = lambda node, texts, bracketed: None,
    longest: int = _LONGEST,
) -> str:
    """The expression as text, with the nodes in `names` (derived variables) called by their names.

    `own` may write a node in another way, which needs no brackets, from the texts of its children.
    """
    names = {node.children[-1] if isinstance(node, Snapped) else node: name for node, name in names.items()}

    def visit(node: Expression, parts: list[_Text]) -> _Text:
        atom = names.get(node) or own(node, [x for x, _ in parts], [_bracketed(x, _ATOM) for x in parts])
        text, precedence = (atom, _ATOM) if atom else _written(node, parts)
        return (text, precedence) if len(text) <= longest else ("...", _ATOM)

    return fold(expression, visit, descend=lambda node: node not in names)[0]


def written_in(model: Model, expression: Expression) -> str:
    """The expression in the names of a model's statements."""
    partial = {variable.name for variable in model.observed if variable.where}

    def own(node: Expression, texts: list[str], bracketed: list[str]) -> str | None:
        match node.children:
            case (_, Variable(name=name), Constant(name=None, dims=[_, *_])) if name in partial:
                return name if node.op == "where" else None  # As `only_where` has others read it.
        return f"{bracketed[0]}[{node.along[0].name} - {steps}]" if (steps := lag_of(node)) else None

    return written(expression, {variable.expression: name for name, variable in model.derived.items()}, own)


def _written(node: Expression, parts: list[_Text]) -> _Text:
    texts = [text for text, _ in parts]
    match node:
        case Variable():
            return node.name, _ATOM
        case Constant() if node.name or node.dims:
            return node.name or node.dims[0].name, _ATOM
        case Constant():
            return f"{float(node.value):.12g}", _ATOM if node.value >= 0 else _SIGN
        case Stack():
            return f"[{', '.join(texts)}]", _ATOM
        case Select():
            for position, (dim, key) in enumerate(zip(node.along, node.keys, strict=True), 1):
                if dim.is_text and isinstance(key, Constant) and not key.dims:
                    texts[position] = f'"{dim.labels[int(key.value)]}"'
            return f"{_bracketed(parts[0], _ATOM)}[{', '.join(texts[1:])}]", _ATOM
        case Along():
            return f"{node.op}({texts[0]}, {node.dim.name})", _ATOM
        case Snapped():
            return parts[-1]
        case Apply():
            return _applied(node.op, node.declaration.spelling or node.op, parts)
        case Expand():
            return parts[0]
        case Cholesky():
            return f"cholesky({texts[0]}, {node.rows.name})", _ATOM
        case Margin():
            return f"{node.op}({texts[0]})", _ATOM
        case Recursion():
            return f"scan({', '.join(texts)})", _ATOM
        case Opaque():
            return f"{node.function.name}({', '.join(texts)})", _ATOM
    raise NotImplementedError(f"`{node.op}` has no notation")


def _applied(op: str, spelling: str, parts: list[_Text]) -> _Text:
    if op in _OPERATORS:
        sign, level = _OPERATORS[op]
        left = _bracketed(parts[0], level + (level in (_POWER, _COMPARISON)))
        return f"{left} {sign} {_bracketed(parts[1], level + 1)}", level
    match op:
        case "minimum" | "maximum" if parts[0][0] == ("inf" if op == "minimum" else "-inf"):
            return parts[1]
        case "negative":
            return f"-{_bracketed(parts[0], _SIGN)}", _SIGN
        case "logical_not":
            return f"not {_bracketed(parts[0], _NOT)}", _NOT
        case "square":
            return f"{_bracketed(parts[0], _ATOM)} ** 2", _POWER
        case "probit_to_logit":
            return f"logit(invprobit({parts[0][0]}))", _ATOM
        case "floor":
            return f"{_bracketed(parts[0], _PRODUCT)} // 1", _PRODUCT
        case "ceil":
            return f"-(-{_bracketed(parts[0], _SIGN)} // 1)", _SIGN
        case "where":
            condition, then, otherwise = (_bracketed(part, _OR) for part in parts)
            return f"{then} if {condition} else {otherwise}", 0
    return f"{spelling}({', '.join(text for text, _ in parts)})", _ATOM


def _bracketed(part: _Text, least: int) -> str:
    text, precedence = part
    return text if precedence >= least else f"({text})"
