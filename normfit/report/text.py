"""Numbers, names and tables for a terminal. A number is never cut short, and a name is never markup."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

MOST_WEIGHTS = 100  # a table of more shows the largest SHOWN_WEIGHTS
SHOWN_WEIGHTS = 30
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII_SYMBOLS = str.maketrans({"ξ": "xi", "α": "alpha", "²": "^2"})
_PIPED_WIDTH = 120
_NARROWEST_NAME = 12
_GAP = 2
_RICH_ROWS = 300  # rich lays out about a thousand rows a second, so longer tables are padded by hand


def escaped(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def number(value: float | None, digits: int = 6) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e11 else f"{value:.{digits}g}"


def p_value(value: float | None) -> str:
    return "<1e-300" if value is not None and value < 1e-300 else number(value, 3)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{min(share, 0.9999) if share < 1 else 1:.2%}"


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[str]
    is_text: bool = False  # left-aligned, and may wrap
    spare: int = 0  # columns with the highest value are the first to go where the table is too wide


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with a failure


class Printer:
    def __init__(self, stream: IO[str]) -> None:
        self.console = _Console(file=stream, highlight=False, markup=False, emoji=False)
        self._is_terminal = stream.isatty()
        if not self._is_terminal and self.console.width == 80:
            self.console.width = _PIPED_WIDTH

    def symbols(self, text: str) -> str:
        """Our own wording, with its Greek spelt out where the terminal has none."""
        return text if self.console.encoding.startswith("utf") else text.translate(_ASCII_SYMBOLS)

    def _shown(self, text: str) -> str:
        encoding = self.console.encoding
        return escaped(text).encode(encoding, "backslashreplace").decode(encoding)

    def line(self, text: str = "", style: str = "", lead: tuple[str, str] = ("", "")) -> None:
        """A pipe gets the line whole, so that it can be searched."""
        self.console.print(Text.assemble(lead, (self._shown(text), style)), soft_wrap=not self._is_terminal)

    def heading(self, text: str) -> None:
        self.line()
        self.line(text, "bold")

    def facts(self, pairs: Iterable[tuple[str, str]]) -> None:
        names, values = zip(*pairs, strict=True)
        self.table([Column("", [self.symbols(name) for name in names], True), Column("", values, True)], header=False)

    def fits(self, columns: Sequence[Column]) -> bool:
        return sum(map(self._width, columns)) + _GAP * (len(columns) - 1) <= self.console.width

    def _width(self, column: Column) -> int:
        return max(cell_len(self._shown(cell)) for cell in [column.title, *column.cells])

    def table(self, columns: Sequence[Column], *, header: bool = True) -> None:
        sized = [(column, self._width(column)) for column in columns]

        def excess() -> int:
            return sum(width for _, width in sized) + _GAP * (len(sized) - 1) - self.console.width

        while excess() > 0 and (rank := max(column.spare for column, _ in sized)):
            sized = [(column, width) for column, width in sized if column.spare != rank]
        rows = [[self._shown(cell) for cell in row] for row in zip(*(column.cells for column, _ in sized), strict=True)]
        if len(rows) > _RICH_ROWS:
            self._plain_table(sized, rows)
            return
        widest = max(range(len(sized)), key=lambda at: sized[at][0].is_text * sized[at][1])
        if (column := sized[widest][0]).is_text and excess() > 0:
            sized[widest] = column, max(sized[widest][1] - excess(), min(sized[widest][1], _NARROWEST_NAME))
        table = Table(
            box=box.SIMPLE_HEAD,
            show_header=header,
            show_edge=False,
            padding=(0, 1, 0, 0),
            pad_edge=False,
            safe_box=True,
        )
        table.width = self.console.width + excess()
        for column, width in sized:
            justify: Any = "left" if column.is_text else "right"
            table.add_column(Text(self._shown(column.title)), justify=justify, width=width, overflow="fold")
        for row in rows:
            table.add_row(*map(Text, row))
        for segments in self.console.render_lines(table, self.console.options.update_width(table.width), pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self.console.print(line, soft_wrap=True)

    def _plain_table(self, sized: list[tuple[Column, int]], rows: list[list[str]]) -> None:
        def padded(cell: str, column: Column, width: int) -> str:
            padding = " " * (width - cell_len(cell))
            return cell + padding if column.is_text else padding + cell

        for row in [[self._shown(column.title) for column, _ in sized], *rows]:
            cells = (padded(cell, *size) for cell, size in zip(row, sized, strict=True))
            self.console.file.write((" " * _GAP).join(cells).rstrip() + "\n")


def largest(count: int, size: Callable[[int], float], show_all: bool = False) -> list[int]:
    """The places to list: all of them in order, or if there are too many, the largest first."""
    if count <= MOST_WEIGHTS or show_all:
        return list(range(count))
    return sorted(range(count), key=size, reverse=True)[:SHOWN_WEIGHTS]
