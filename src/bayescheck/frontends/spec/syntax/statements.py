"""Split a model's text into statements, and parse each with Python's grammar. Nothing is executed."""

import ast
import keyword
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from bayescheck import limits
from bayescheck.distributions import FAMILIES
from bayescheck.distributions.calls import keys_of
from bayescheck.errors import BadInput, Place
from bayescheck.frontends.spec.syntax.commas import Item, refuse_split_numbers

CONSTANTS = {"inf": math.inf, "pi": math.pi, "true": 1, "false": 0}
_OUT_OF_N = {"ZeroInflatedBinomial", *(name for name, family in FAMILIES.items() if family.out_of_n)}
_NAME = r"[^\W\d]\w*"
_TARGET = re.compile(rf"({_NAME})\s*(?:\[\s*({_NAME}(?:\s*,\s*{_NAME})*)\s*\])?")
_DEFINITION = re.compile(r"([^~=<>!()]+)(~|=(?!=))(.*)", re.DOTALL)
_STRING = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_OPERATOR_WORDS = {"and", "or", "not", "if", "else", "True", "False"}
# Python reserves words, such as lambda, that are good names here. A suffix hides them from its parser.
_RESERVED = re.compile(rf"{_STRING}|\b({'|'.join(sorted(set(keyword.kwlist) - _OPERATOR_WORDS))})\b")
_HIDDEN = "\N{LATIN LETTER DENTAL CLICK}"
_LOOKALIKES = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{DIVISION SIGN}": "/",
        "\N{ZERO WIDTH SPACE}": "",
        "\N{SMALL TILDE}": "~",
        "\N{SUPERSCRIPT TWO}": "**2",
        "\N{NO-BREAK SPACE}": " ",
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{TILDE OPERATOR}": "~",
        "\N{LESS-THAN OR EQUAL TO}": "<=",
        "\N{GREATER-THAN OR EQUAL TO}": ">=",
        "\N{NOT EQUAL TO}": "!=",
    }
)
_CURLY_STRING = re.compile(
    rf"{_STRING}|[\u201c-\u201e]([^\"\n\u201c-\u201e]*)[\u201c\u201d]|[\u2018\u2019]([^\"\n\u2018\u2019]*)\u2019"
)
_SYNTAX_HINTS = {
    r"^\s*$": "Write an expression here.",
    r"[\w)\]]\s+where\s+[\w(]": "`where` goes after a distribution, once. Elsewhere, use `if` and `else`.",
    r"\d,0\d": "Write a number with no commas, as 1234.5.",
    r";": "Give each statement its own line.",
    r"&&|\|\||!(?!=)": "Write `and`, `or` and `not`.",
    r"\d\s?%\s?(?:[,)\]]|$)": "Write a percentage as a share, such as 0.05 for 5%.",
    r"=>|=<": "Write >= or <=.",
    r"[-+*/]\s*$": "To continue on the next line, leave a bracket open.",
    r"\b\d+ ?(?:[a-df-z(]|e\D)(?<! [aeio])(?<! el)": "Write * to multiply.",
    r"^(?!.*\belse\b).*\bif\b": "Write `a if condition else b`.",
    r"[^=<>!]=[^=]": "Write == to compare.",
}


@dataclass(frozen=True)
class Statement:
    kind: Literal["random", "derived", "require", "potential"]
    name: str
    dims: tuple[str, ...]
    body: ast.expr
    text: str
    place: Place
    where: ast.expr | None = None
    formula: "Statement | None" = None
    """The line that derives a random variable's observations from other data."""

    @property
    def parts(self) -> list[ast.expr]:
        """Its expressions."""
        return [part for part in (self.body, self.where, self.formula and self.formula.body) if part]

    @cached_property
    def trials(self) -> ast.expr | None:
        """The `n` that a count is out of."""
        for node in ast.walk(self.body) if self.kind == "random" else ():
            match node:
                case ast.Call(ast.Name(name), arguments, words) if name in _OUT_OF_N:
                    given = dict(zip(keys_of(name), arguments, strict=False))
                    return next((word.value for word in words if word.arg == "n"), given.get("n"))
        return None


@dataclass(frozen=True)
class Ask:
    text: str
    is_probability: bool
    body: ast.expr
    given: ast.expr | None
    place: Place


def names_in(*bodies: ast.expr, skip: Iterable[ast.expr] = ()) -> list[str]:
    """The variables and dims that expressions mention; a function's name is neither."""
    nodes = [node for body in bodies for node in ast.walk(body)]
    others: set[ast.AST] = {node.func for node in nodes if isinstance(node, ast.Call)}
    others.update(node for part in skip for node in ast.walk(part))
    return list(dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name) and node not in others))


def items_of(node: ast.expr) -> list[ast.expr]:
    """What stands between the commas of `x[a, b]`, or the one index of `x[a]`."""
    return node.elts if isinstance(node, ast.Tuple) else [node]


def split_target(text: str, place: Place) -> tuple[str, tuple[str, ...]]:
    """`counts[site, outcome]` as its name and its dims."""
    text = text.strip()
    match = _TARGET.fullmatch(unicodedata.normalize("NFKC", text))
    if not match or match[1] in _OPERATOR_WORDS or not match[1].isidentifier():
        hint = "Use letters, digits and _, with any dims in brackets: `rate[arm]`."
        raise BadInput(f"`{text[:200]}` is not a name.", place, hint)
    dims = tuple(re.split(r"\s*,\s*", match[2])) if match[2] else ()
    if len(set(dims)) < len(dims):
        hint = f"Give it a twin under `dims`, as in `{dims[-1]}2: {dims[-1]}`."
        raise BadInput(f"`{text}` has the same dim twice.", place, hint)
    return match[1], dims


def parse_statements(text: str, start: Place) -> tuple[Statement, ...]:
    lines = list(_logical_lines(text, start))
    if len(lines) > limits.STATEMENTS:
        raise BadInput(f"the model has more than {limits.STATEMENTS:,} statements.", start, "Use dims.")
    return _with_formulas([_parse_statement(line, place) for line, place in lines])


def parse_filter(text: str, place: Place) -> Statement:
    """A table's `where:`."""
    text = " ".join(_plain(line).strip() for line in text.strip().split("\n"))
    return Statement("require", "", (), _parse_expression(text, place), f"where: {text}", place)


def _with_formulas(statements: list[Statement]) -> tuple[Statement, ...]:
    """Join `log_y = log(y)` to `log_y ~ ...`."""
    formulas = {s.name: s for s in statements if s.kind == "derived" and names_in(s.body)}
    joined = {s: formulas[s.name] for s in statements if s.kind == "random" and s.name in formulas}
    for statement, formula in joined.items():
        if set(statement.dims) != set(formula.dims):
            problem = f"`{statement.name}` has other dims here than on line {formula.place.line}."
            raise BadInput(problem, statement.place, "Give both lines the same left side.")
    taken = set(joined.values())
    return tuple(replace(s, formula=joined.get(s)) for s in statements if s not in taken)


def parse_asks(text: str, start: Place) -> Iterator[Ask]:
    """The questions in `text`, one a line."""
    if text.count("(") > text.count(")") and "\n" not in text:
        hint = "Close it; a question with a comma needs its own `- ` line, not a place in [ ]."
        raise BadInput(f"a bracket in `{text[:200]}` is never closed.", start, hint)
    for line, place in _logical_lines(text, start):
        match _parse_expression(line, place):
            case ast.Call(ast.Name("P" | "E" as kind), [body], [] | [ast.keyword("given")] as keywords):
                yield Ask(line, kind == "P", body, keywords[0].value if keywords else None, place)
            case _:
                hint = "Write `P(condition)` or `E(expression)`, optionally with `, given=condition`."
                equality = " Compare with ==." if re.match(r"P\(\w+\s*=[^=]", line) else ""
                raise BadInput(f"`{line[:200]}` is not a question.", place, hint + equality)


def _plain(line: str) -> str:
    """Drop a comment, and undo what a word processor does to quotes and operators."""
    line = _CURLY_STRING.sub(lambda m: f'"{m[m.lastindex]}"' if m.lastindex else m[0], line)
    return re.sub(rf"({_STRING})|#.*|([^ -~])", lambda m: m[1] or (m[2] or "").translate(_LOOKALIKES), line)


def _logical_lines(text: str, start: Place) -> Iterator[tuple[str, Place]]:
    pieces: list[str] = []
    depth, place = 0, start
    for offset, raw in enumerate(text.split("\n")):
        line = _plain(raw).strip()
        if not pieces:
            place = replace(start, line=(start.line or 1) + offset)
        code = re.sub(_STRING, "", line)
        depth += sum(map(code.count, "([")) - sum(map(code.count, ")]"))
        pieces += [line] if line else []
        if pieces and depth <= 0:
            yield " ".join(pieces), place
            pieces, depth = [], 0
    if pieces:
        raise BadInput(f"a bracket in `{pieces[0][:200]}` is never closed.", place, "Close it.")


def _parse_statement(text: str, place: Place) -> Statement:
    for word in ("require", "potential"):
        if re.match(rf"{word}\b(?!\s*[~=\[])", text):
            return Statement(word, "", (), _parse_expression(text.removeprefix(word), place), text, place)
    match = _DEFINITION.fullmatch(text)
    if not match:
        hint = "Write `name ~ Distribution(...)`, `name = expression` or `require condition`."
        if re.match(r"\w+:", text):
            hint = "A `key:` line belongs outside `model`; indent it less."
        raise BadInput(f"`{text[:200]}` is not a statement.", place, hint)
    name, dims = split_target(match[1], place)
    if match[2] == "=":
        return Statement("derived", name, dims, _parse_expression(match[3], place), text, place)
    body, *where = (_parse_expression(part, place) for part in _split_at_where(match[3]))
    return Statement("random", name, dims, body, text, place, where[0] if where else None)


def _split_at_where(text: str) -> list[str]:
    """Only after a closing bracket is `where` a keyword, as no name can stand there."""
    found = next((x for x in re.finditer(rf"{_STRING}|(\))\s*where\b", text) if x[1]), None)
    return [text] if found is None else [text[: found.end(1)], text[found.end() :]]


def _parse_expression(text: str, place: Place) -> ast.expr:
    hidden = _RESERVED.sub(lambda match: match[0] + (_HIDDEN if match[1] else ""), text.strip())
    problem = f"an expression nests more than {limits.EXPRESSION_DEPTH} deep."
    too_deep = BadInput(problem, place, "Split it over several statements.")
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(hidden, mode="eval").body
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", str(error)).partition(". Perhaps")[0]
        hint = next((hint for sign, hint in _SYNTAX_HINTS.items() if re.search(sign, text)), "")
        raise BadInput(f"cannot read `{text.strip()[:200]}`: {reason}.", place, hint) from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [body]
    source = hidden.encode()  # Python's offsets count bytes.
    for _ in range(limits.EXPRESSION_DEPTH):
        for node in level:
            if isinstance(node, ast.Name):
                node.id = node.id.removesuffix(_HIDDEN)
            elif isinstance(node, ast.keyword) and node.arg:
                node.arg = node.arg.removesuffix(_HIDDEN)
            elif isinstance(node, ast.List):
                refuse_split_numbers(_items(node.elts, source), place)
            elif isinstance(node, ast.Call):
                refuse_split_numbers(_items(node.args, source), place, decimals=False)
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return body
    raise too_deep


def _items(nodes: list[ast.expr], source: bytes) -> Iterator[Item]:
    for node in nodes:
        start, end = node.col_offset, node.end_col_offset or 0
        is_number = isinstance(getattr(node, "operand", node), ast.Constant)
        yield Item(source[start:end].decode(errors="replace") if is_number else "...", start, end)


def lags_in(*bodies: ast.expr) -> dict[ast.expr, str]:
    """What expressions read at an earlier step, as the `x` of `x[t - 1]`, each with the name of its dim."""
    found = {}
    for node in (node for body in bodies for node in ast.walk(body) if isinstance(node, ast.Subscript)):
        for index in items_of(node.slice):
            match index:
                case ast.BinOp(ast.Name(dim), ast.Sub(), ast.Constant(int(steps))) if steps > 0:
                    found[node.value] = dim
    return found
