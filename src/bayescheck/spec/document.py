"""Read a spec's YAML, keeping each value as it was typed and the line it was on."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.expressions import Array, Dim
from bayescheck.spec import limits
from bayescheck.spec.data import Datum
from bayescheck.spec.statements import Ask, Statement, parse_ask, parse_statements, split_target

KEYS = ("title", "description", "source", "dims", "data", "tables", "model", "ask")
_RANGE = re.compile(r"(-?\d{1,15})\s*\.\.\s*(-?\d{1,15})")


@dataclass(frozen=True)
class TableSource:
    """An entry of `tables`."""

    file: str
    place: Place
    sheet: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """The header of each column that the model calls something else."""


@dataclass(frozen=True)
class Document:
    text: str
    file: str
    about: Mapping[str, str]
    dims: Mapping[str, Dim]
    data: Mapping[str, Datum]
    tables: Mapping[str, TableSource]
    statements: tuple[Statement, ...]
    asks: tuple[Ask, ...]


def read_document(text: str, file: str) -> Document:
    if len(text) > limits.SPEC_BYTES:
        raise BadInput(
            f"the spec is longer than {limits.SPEC_BYTES:,} characters.",
            Place(file),
            "Move its data to a table.",
        )
    reader = _Reader(file)
    sections = reader.entries(_compose(text, file), "a spec", KEYS)
    if "model" not in sections:
        raise BadInput(
            "the spec has no `model`.", Place(file), "Add `model: |` and, under it, a statement a line."
        )
    data = [reader.datum(key, node) for key, node in reader.entries(sections.get("data"), "`data`").items()]
    for datum in data:
        if sum(other.name == datum.name for other in data) > 1:
            raise BadInput(f"`{datum.name}` is given twice under `data`.", datum.place, "Keep one.")
    return Document(
        text=text,
        file=file,
        about={key: reader.text(sections[key], f"`{key}`").strip() for key in KEYS[:3] if key in sections},
        dims={
            name: reader.dim(name, node)
            for name, node in reader.entries(sections.get("dims"), "`dims`").items()
        },
        data={datum.name: datum for datum in data},
        tables={
            dim: reader.table(node)
            for dim, node in reader.entries(sections.get("tables"), "`tables`").items()
        },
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
        return yaml.compose(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        mend = (
            "Indent with spaces, not tabs."
            if "'\\t'" in problem
            else "Check indentation, brackets and quotes."
        )
        raise BadInput(
            f"this is not valid YAML: {problem}.", Place(file, mark and mark.line + 1), mend
        ) from None


class _Reader:
    def __init__(self, file: str) -> None:
        self.file, self.cells_left = file, limits.INLINE_CELLS

    def place(self, node: Node) -> Place:
        return Place(self.file, node.start_mark.line + 1)

    def text(self, node: Node, what: str) -> str:
        if not isinstance(node, ScalarNode):
            raise BadInput(f"{what} must be plain text.", self.place(node), "Put it in quotes.")
        return str(node.value)

    def entries(self, node: Node | None, what: str, allowed: tuple[str, ...] = ()) -> dict[str, Node]:
        if node is None or (isinstance(node, ScalarNode) and not node.value):
            return {}
        if not isinstance(node, MappingNode):
            raise BadInput(
                f"{what} must hold `name: value` lines.", self.place(node), "Put a space after each colon."
            )
        entries: dict[str, Node] = {}
        for key_node, value in node.value:
            key = unicodedata.normalize("NFKC", self.text(key_node, f"a key of {what}")).strip()
            if allowed and key not in allowed:
                mend = did_you_mean(key, allowed, f"Its keys are {listing(allowed)}.")
                raise BadInput(f"`{key}` is not a key of {what}.", self.place(key_node), mend)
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
            if len(level) * shape[-1] > self.cells_left or len(shape) > limits.DIMS_PER_ARRAY:
                problem = f"`{name}` takes the spec past {limits.INLINE_CELLS:,} values, or nests too deep."
                raise BadInput(problem, self.place(node), "Move the data to a table.")
            level = [child for item in level for child in item.value]
        self.cells_left -= len(level)
        return np.array([self.text(item, f"a value of `{name}`") for item in level], dtype=object).reshape(
            shape
        )

    def datum(self, key: str, node: Node) -> Datum:
        name, dims = split_target(key, self.place(node))
        return Datum.of(name, dims or None, self.cells(node, name), self.place(node))

    def dim(self, name: str, node: Node) -> Dim:
        place = self.place(node)
        split_target(name, place)
        if isinstance(node, ScalarNode) and (ends := _RANGE.fullmatch(node.value)):
            first, last = int(ends[1]), int(ends[2])
            if not 0 <= last - first < limits.DIM_LENGTH:
                raise BadInput(f"the range of `{name}` must rise, by less than {limits.DIM_LENGTH:,}.", place)
            return Dim(name, np.arange(first, last + 1))
        cells = self.cells(node, name)
        if cells.ndim != 1 or not cells.size:
            raise BadInput(
                f"the dim `{name}` needs labels.", place, "Write a list, [A, B], or a range, 1..10."
            )
        datum = Datum.of(name, None, cells, place)
        labels = datum.labels()
        # Listed by hand, NA is a label like any other, and so are both a and A.
        if len(labels) < len(cells) and (labels.dtype == object or np.isnan(datum.parsed).any()):
            labels = datum.distinct[datum.distinct != ""]
        if len(labels) < len(cells):
            raise BadInput(f"the dim `{name}` has a blank or repeated label.", place, "List each label once.")
        return Dim(name, labels)

    def table(self, node: Node) -> TableSource:
        if isinstance(node, ScalarNode):
            return TableSource(node.value, self.place(node))
        entries = self.entries(node, "a table", ("file", "sheet", "columns"))
        if "file" not in entries:
            raise BadInput("this table names no `file`.", self.place(node))
        headers = self.entries(entries.get("columns"), "`columns`")
        return TableSource(
            self.text(entries["file"], "`file`"),
            self.place(node),
            self.text(entries["sheet"], "`sheet`") if "sheet" in entries else None,
            {name: self.text(header, "a header") for name, header in headers.items()},
        )

    def statements(self, node: Node) -> tuple[Statement, ...]:
        mend = "Write `model: |` and, indented under it, a statement a line."
        if not isinstance(node, ScalarNode) or ((node.style == ">" or not node.style) and _spans_lines(node)):
            raise BadInput("`model` must be a block of text that keeps its lines.", self.place(node), mend)
        first_line = node.start_mark.line + 1 + (node.style == "|")
        statements = parse_statements(node.value, Place(self.file, first_line))
        if not statements:
            raise BadInput("the model has no statements.", self.place(node), mend)
        return statements

    def asks(self, node: Node | None) -> tuple[Ask, ...]:
        items = (
            []
            if node is None
            else node.value
            if isinstance(node, SequenceNode)
            else [node]
            if node.value
            else []
        )
        return tuple(parse_ask(self.text(item, "a question"), self.place(item)) for item in items)


def _spans_lines(node: ScalarNode) -> bool:
    return bool(node.end_mark.line - node.start_mark.line > (2 if node.style == ">" else 0))
