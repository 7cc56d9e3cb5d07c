"""Tables that fit the terminal without breaking a number across lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

_GUTTER = 2


@dataclass(frozen=True)
class Column:
    title: Text
    cells: Sequence[Text]
    is_left: bool

    def widest(self, separator: str | None) -> int:
        """The width of its longest line, or with None, of its longest word."""
        texts = (cell.plain for cell in (self.title, *self.cells))
        return max((cell_len(part) for text in texts for part in text.split(separator)), default=0)


@dataclass(frozen=True)
class FittingTable:
    """Too wide a table wraps at spaces. If that is not enough, it goes on below, with its labels repeated."""

    columns: Sequence[Column]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for index, columns in enumerate(self._blocks(options.max_width)):
            if index:
                yield Text()
            yield _drawn(columns, options.max_width)

    def _blocks(self, room: int) -> Iterator[Sequence[Column]]:
        count = 2 if len(self.columns) > 2 and self.columns[1].is_left else 1
        labels, block = self.columns[:count], list[Column]()
        for column in self.columns[count:]:
            if block and _total([c.widest(None) for c in (*labels, *block, column)]) > room:
                yield [*labels, *block]
                block = []
            block.append(column)
        yield [*labels, *block]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + _GUTTER * (len(widths) - 1)


def _drawn(columns: Sequence[Column], room: int) -> Table:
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
