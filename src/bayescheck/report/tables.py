"""Tables that fit the terminal without breaking a number across lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from bayescheck.report.text import plain

_GUTTER = 2


@dataclass(frozen=True)
class TextColumn:
    title: Text
    cells: Sequence[Text]
    is_left: bool

    def widest(self, separator: str | None) -> int:
        """The width of its longest line, or with None, of its longest word."""
        texts = (cell.plain for cell in (self.title, *self.cells))
        return max((cell_len(part) for text in texts for part in text.split(separator)), default=0)


@dataclass(frozen=True)
class TextTable:
    """A table whose columns are right-aligned, except those in `left`. A short row ends in blanks.

    Too wide a table wraps at spaces. If that is not enough, it goes on below, with its labels repeated.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str | Text]]
    left: Sequence[int] = (0,)

    def __bool__(self) -> bool:
        return bool(self.rows)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        texts = zip_longest(*(map(plain, row) for row in (self.header, *self.rows)), fillvalue=Text())
        columns = [TextColumn(title, cells, i in self.left) for i, (title, *cells) in enumerate(texts)]
        count = 2 if len(columns) > 2 and columns[1].is_left else 1
        labels, block = columns[:count], list[TextColumn]()
        for column in columns[count:]:
            if block and _total([c.widest(None) for c in (*labels, *block, column)]) > options.max_width:
                yield from (_drawn([*labels, *block], options.max_width), Text())
                block = []
            block.append(column)
        yield _drawn([*labels, *block], options.max_width)


def more_rows(hidden: int, what: str = "more") -> list[list[str]]:
    """A row that says how many were left out, if any were."""
    return [[f"({hidden:,} {what})"]] if hidden > 0 else []


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + _GUTTER * (len(widths) - 1)


def _drawn(columns: Sequence[TextColumn], room: int) -> Table:
    widths, words = ([column.widest(separator) for column in columns] for separator in ("\n", None))
    for index in sorted(range(len(columns)), key=lambda index: words[index] - widths[index]):
        widths[index] = max(words[index], widths[index] - max(0, _total(widths) - room))
    widths[widths.index(max(widths))] -= min(max(0, _total(widths) - room), max(widths) - 1)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, width in zip(columns, widths, strict=True):
        grid.add_column(
            column.title, justify="left" if column.is_left else "right", overflow="fold", max_width=width
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        grid.add_row(*row)
    return grid
