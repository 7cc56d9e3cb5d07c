"""Read a spec's YAML, keeping each value as it was typed and the line it was on."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from bayescheck import limits
from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.frontends.spec.syntax.commas import Item, refuse_split_numbers, split_number
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.frontends.spec.syntax.statements import (
    Ask,
    Statement,
    parse_asks,
    parse_filter,
    parse_statements,
    split_target,
)
from bayescheck.graph import Array, Dim
from bayescheck.tables.cells import reads_back
from bayescheck.tables.data import Datum
from bayescheck.tables.request import TableSource

KEYS = ("title", "description", "source", "dims", "data", "tables", "model", "ask")
_RANGE = re.compile(r"(-?\d{1,15})\s*\.\.\s*(-?\d{1,15})")
_CURLY = re.compile(r"[\u201c\u201e]([^\u201c\u201d]*)[\u201c\u201d]|\u2018([^\u2018]*)\u2019")
_ODD_INDENT = re.compile(r"^ *([\u2000-\u200b\u202f\u3000])", re.MULTILINE)
_YAML_HINTS = {
    r"^```": "Remove the ``` lines around the spec.",
    r"\t": "Use spaces, not tabs.",
    r"[{,]\s*\w+\[[\w, ]*\]:": "Inside { }, a name with dims needs quotes; or give each name its own line.",
    r"^\s*where:": "Put a condition that starts with a quote in single quotes.",
    r"^\s*(title|description|source):": "Put text that holds a colon in quotes.",
    r"": "Check indentation, brackets and quotes.",
}


def read_document(text: str, file: str) -> Document:
    if len(text) > limits.SPEC_BYTES:
        problem = f"the spec is longer than {limits.SPEC_BYTES:,} characters."
        raise BadInput(problem, Place(file), "Move its data to a table.")
    if odd := _ODD_INDENT.search(text):
        problem = f"this line is indented with a {unicodedata.name(odd[1])} (U+{ord(odd[1]):04X})."
        raise BadInput(problem, Place(file, text.count("\n", 0, odd.start()) + 1), "Use plain spaces.")
    reader = _Reader(file)
    root = _compose(text, file)
    if isinstance(root, ScalarNode) and root.value and ":" not in root.value:
        hint = "A spec is YAML, with its statements under `model: |`."
        raise BadInput("this is not a spec.", Place(file), hint)
    sections = reader.entries(root, "a spec", KEYS)
    if "model" not in sections:
        raise BadInput(
            "the spec has no `model`.", Place(file), "Add `model: |` and, under it, a statement a line."
        )

    def section(key: str) -> Iterable[tuple[str, Node]]:
        return reader.entries(sections.get(key), f"`{key}`").items()

    data: dict[str, Datum] = {}
    for key, node in section("data"):
        datum = reader.datum(key, node)
        if data.setdefault(datum.name, datum) is not datum:
            raise BadInput(f"`{datum.name}` is given twice under `data`.", datum.place, "Keep one.")
    tables = {dim: reader.table(dim, node) for dim, node in section("tables")}
    twins = {name: twin for name, node in section("dims") if (twin := reader.twin(name, node))}
    return Document(
        text=text,
        file=file,
        about={key: reader.text(sections[key], f"`{key}`").strip() for key in KEYS[:3] if key in sections},
        dims={name: reader.dim(name, node) for name, node in section("dims") if name not in twins},
        twins=twins,
        data=data,
        tables={dim: source for dim, (source, _) in tables.items()},
        filters={dim: line for dim, (_, line) in tables.items() if line is not None},
        statements=reader.statements(sections["model"]),
        asks=reader.asks(sections.get("ask")),
    )


def read_cells(text: str, name: str, place: Place) -> Array:
    """A value typed as it would be under `data`, such as 1/3 or [1, 2]."""
    return _Reader(place.file).cells(_compose(text or "null", place.file), name)


def _compose(text: str, file: str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = limits.YAML_DEPTH
    try:
        with warnings.catch_warnings(action="ignore"):
            # Text copied from a web page has no-break spaces, which YAML would take as part of a word.
            return yaml.compose(text.replace("\N{NO-BREAK SPACE}", " "))
    except MaxDepthExceededError:
        raise BadInput(f"the YAML nests more than {limits.YAML_DEPTH} deep.", Place(file)) from None
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        written = "".join(text.split("\n")[line - 1 : line])
        hint = next(hint for sign, hint in _YAML_HINTS.items() if re.search(sign, written))
        raise BadInput(f"this is not valid YAML: {problem}.", Place(file, line), hint) from None


class _Reader:
    def __init__(self, file: str) -> None:
        self.file, self.cells_left, self.labels_left = file, limits.INLINE_CELLS, limits.RANGE_LABELS
        self.characters_left = 2 * limits.SPEC_BYTES

    def place(self, node: Node) -> Place:
        return Place(self.file, node.start_mark.line + 1)

    def text(self, node: Node, what: str) -> str:
        if not isinstance(node, ScalarNode):
            raise BadInput(f"{what} must be plain text.", self.place(node), "Put it in quotes.")
        self.characters_left -= len(node.value)
        if self.characters_left < 0:
            problem = f"aliases take the spec past {2 * limits.SPEC_BYTES:,} characters."
            raise BadInput(problem, self.place(node))
        quoted = None if node.style else _CURLY.fullmatch(node.value)
        return (quoted[1] or quoted[2] or "") if quoted else str(node.value)

    def entries(self, node: Node | None, what: str, allowed: tuple[str, ...] = ()) -> dict[str, Node]:
        if node is None or _is_empty(node):
            return {}
        if not isinstance(node, MappingNode):
            raise BadInput(
                f"{what} must hold `name: value` lines.", self.place(node), "Put a space after each colon."
            )
        entries: dict[str, Node] = {}
        for key_node, value in node.value:
            key = unicodedata.normalize("NFKC", self.text(key_node, f"a key of {what}")).strip()
            if node.flow_style and not value.value and re.match(r"\d|.*[:=]", key):
                hint = "Put a space after each colon, and write numbers with no commas, as 1234.5."
                raise BadInput(f"`{key}` stands alone in {what}.", self.place(key_node), hint)
            if allowed and key not in allowed:
                hint = did_you_mean(key, allowed, f"Its keys are {listing(allowed)}.")
                raise BadInput(f"`{key}` is not a key of {what}.", self.place(key_node), hint)
            if key in entries:
                raise BadInput(f"`{key}` is given twice in {what}.", self.place(key_node), "Keep one.")
            entries[key] = value
        return entries

    def cells(self, node: Node, name: str) -> Array:
        """Nested lists as an array of text. Aliases count each time that they are used."""
        shape, level = [], [node]
        while any(isinstance(item, SequenceNode) for item in level):
            lengths = {len(item.value) if isinstance(item, SequenceNode) else None for item in level}
            if len(lengths) > 1:
                raise BadInput(
                    f"the lists in `{name}` differ in length.", self.place(node), "Write NA for a gap."
                )
            shape.append(len(level[0].value))
            self.cells_left -= len(level) * shape[-1]
            if self.cells_left < 0 or len(shape) > limits.DIMS_PER_ARRAY:
                problem = f"`{name}` takes the spec past {limits.INLINE_CELLS:,} values, or nests too deep."
                raise BadInput(problem, self.place(node), "Move the data to a table.")
            for item in level:
                if isinstance(item, SequenceNode) and item.flow_style:
                    refuse_split_numbers(map(_as_item, item.value), self.place(item))
            level = [child for item in level for child in item.value]
        texts = [self.text(item, f"a value of `{name}`") for item in level]
        return np.array(texts, dtype=object).reshape(shape)

    def datum(self, key: str, node: Node) -> Datum:
        name, dims = split_target(key, self.place(node))
        if not isinstance(node, MappingNode):
            return Datum.of(name, dims or None, self.cells(node, name), self.place(node))
        for (_, before), (label, value) in pairwise(node.value):
            # YAML reads {a: 1,200} as a: 1, and a label 200 with no value.
            is_joined = label.start_mark.index == before.end_mark.index + 1
            if node.flow_style and is_joined and not value.value and _as_item(label).text[:1].isdigit():
                raise split_number(f"{_as_item(before).text},{label.value}", self.place(label))
        labels = np.array([self.text(label, f"a label of `{name}`") for label, _ in node.value], dtype=object)
        values = SequenceNode(None, [value for _, value in node.value], node.start_mark)
        datum = Datum.of(name, dims or None, self.cells(values, name), self.place(node))
        return replace(datum, keys=(Datum.of(name, None, labels, datum.place),))

    def twin(self, name: str, node: Node) -> tuple[str, Place] | None:
        if not isinstance(node, ScalarNode) or _is_empty(node) or not node.value.isidentifier():
            return None
        _refuse_unless_name(name, self.place(node))
        return unicodedata.normalize("NFKC", node.value), self.place(node)

    def dim(self, name: str, node: Node) -> Dim:
        place = self.place(node)
        _refuse_unless_name(name, place)
        if isinstance(node, ScalarNode) and (ends := _RANGE.fullmatch(node.value)):
            first, last = int(ends[1]), int(ends[2])
            self.labels_left -= last - first + 1
            if last < first or self.labels_left < 0:
                problem = f"the range of `{name}` must rise, and all ranges together may hold"
                raise BadInput(f"{problem} {limits.RANGE_LABELS:,} labels.", place)
            return Dim(name, np.arange(first, last + 1))
        cells = self.cells(node, name)
        if cells.ndim != 1 or not cells.size or (cells.size == 1 and _RANGE.fullmatch(cells[0])):
            raise BadInput(
                f"the dim `{name}` needs labels.", place, "Write a list, [A, B], or a range, 1..10."
            )
        datum = Datum.of(name, None, cells, place)
        if len(datum.distinct) < len(cells) or "" in datum.distinct:
            raise BadInput(f"the dim `{name}` has a blank or repeated label.", place, "List each label once.")
        # Listed by hand, NA is a label like any other, and so are both a and A, or 1.1 and 1.10.
        numbers = datum.parsed.tolist()
        is_numeric = all(map(reads_back, datum.distinct, numbers)) and len(set(numbers)) == len(cells)
        return Dim(name, datum.labels() if is_numeric else datum.distinct)

    def table(self, dim: str, node: Node) -> tuple[TableSource, Statement | None]:
        place = self.place(node)
        _refuse_unless_name(dim, place)
        keys = ("file", "sheet", "columns", "decimal", "encoding", "where", "missing")
        entries = {"file": node} if isinstance(node, ScalarNode) else self.entries(node, "a table", keys)
        headers = self.entries(entries.pop("columns", None), "`columns`")
        where, markers = entries.pop("where", None), entries.pop("missing", None)
        line = None if where is None else parse_filter(self.text(where, "`where`"), self.first_line(where))
        missing = frozenset(() if markers is None else self.cells(markers, "missing").flat)
        given = {key: self.text(value, f"`{key}`") for key, value in entries.items()}
        if not given.get("file"):
            raise BadInput(f"the table for `{dim}` names no file.", place, f"Write `{dim}: name.csv`.")
        if given.get("decimal") not in (None, ".", ","):
            raise BadInput("`decimal` is the mark before a number's fraction.", place, 'Write "." or ",".')
        if "encoding" in given:
            _refuse_unless_encoding(given["encoding"], place)
        ignored = frozenset(name for name, header in headers.items() if _is_null(header))
        renamed = {
            n: self.text(header, "a header").strip() for n, header in headers.items() if n not in ignored
        }
        return TableSource(place=place, headers=renamed, ignored=ignored, missing=missing, **given), line

    def statements(self, node: Node) -> tuple[Statement, ...]:
        hint = "Write `model: |` and, indented under it, a statement a line."
        if not isinstance(node, ScalarNode) or ((node.style == ">" or not node.style) and _spans_lines(node)):
            raise BadInput("`model` must be a block of text that keeps its lines.", self.place(node), hint)
        statements = parse_statements(self.text(node, "`model`"), self.first_line(node))
        if not statements:
            raise BadInput("the model has no statements.", self.place(node), hint)
        return statements

    def asks(self, node: Node | None) -> tuple[Ask, ...]:
        if node is None or _is_empty(node):
            return ()
        items = node.value if isinstance(node, SequenceNode) else [node]
        return tuple(
            ask for item in items for ask in parse_asks(self.text(item, "a question"), self.first_line(item))
        )

    def first_line(self, node: Node) -> Place:
        return Place(self.file, node.start_mark.line + 1 + (getattr(node, "style", None) in ("|", ">")))


def _is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.value in ("", "~", "null")


def _is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.value in ("", "~", "null", "None")


def _as_item(node: Node) -> Item:
    text = node.value if isinstance(node, ScalarNode) and not node.style else "..."
    return Item(text, node.start_mark.index, node.end_mark.index, node.start_mark.line)


def _refuse_unless_encoding(name: str, place: Place) -> None:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        hint = "Write one of Python's names, such as utf-8, cp1252, cp1251 or shift_jis."
        raise BadInput(f"`{name[:60]}` is not an encoding.", place, hint) from None


def _refuse_unless_name(dim: str, place: Place) -> None:
    if split_target(dim, place)[1]:
        raise BadInput(f"`{dim}` is not the name of a dim.", place, "Leave out the brackets.")


def _spans_lines(node: ScalarNode) -> bool:
    return bool(node.end_mark.line - node.start_mark.line > (2 if node.style == ">" else 0))
