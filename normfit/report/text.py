"""Numbers, names and tables for a terminal. A number is never cut short, and a name is never markup."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import IO, NamedTuple, TypeVar

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

Item = TypeVar("Item")
MOST_WEIGHTS = 100  # a table of more shows the largest SHOWN_WEIGHTS
SHOWN_WEIGHTS = 30
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII_SYMBOLS = str.maketrans({"ξ": "xi", "α": "alpha", "²": "^2"})
_PIPED_WIDTH = 120
_NARROWEST_NAME = 12
_DEFAULT_WIDTH = 80  # what rich assumes where nothing gives a width
_COLUMN_SPACING = 2
_LARGEST_WHOLE_NUMBER = 1e11  # beyond this an exponent is easier to read
_SMALLEST_P_VALUE = 1e-300
_RICH_ROWS = 300  # rich lays out about a thousand rows a second, so longer tables are padded by hand


def escaped(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def number(value: float | None, digits: int = 6) -> str:
    if value is None:
        return "-"
    if 10**digits <= abs(value) < _LARGEST_WHOLE_NUMBER:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def p_value(value: float | None) -> str:
    if value is not None and value < _SMALLEST_P_VALUE:
        return f"<{_SMALLEST_P_VALUE}"
    return number(value, digits=3)


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    if share >= 1:
        return "100.00%"
    return f"{min(share, 0.9999):.2%}"  # nearly all must not round up to all


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[str]
    _: KW_ONLY
    is_text: bool = False  # left-aligned, and may wrap
    drop_priority: int = 0  # where the table is too wide, the highest goes first; 0 always stays


class _SizedColumn(NamedTuple):
    column: Column
    width: int


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with a failure


class Printer:
    def __init__(self, stream: IO[str], *, plain: bool = False) -> None:
        """`plain` leaves out styles even where the environment forces them, as a notebook's does."""
        self.console = _Console(
            file=stream,
            highlight=False,
            markup=False,
            emoji=False,
            color_system=None if plain else "auto",
            force_jupyter=False,  # or rich would display the text, and write none
        )
        self._is_terminal = stream.isatty()
        if not self._is_terminal and self.console.width == _DEFAULT_WIDTH:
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
        """A list of names and values."""
        names, values = zip(*pairs, strict=True)
        name_column = Column("", [self.symbols(name) for name in names], is_text=True)
        self.table([name_column, Column("", values, is_text=True)], header=False)

    def fits(self, columns: Sequence[Column]) -> bool:
        return self._overflow(self._measured(columns)) <= 0

    def table(self, columns: Sequence[Column], *, header: bool = True) -> None:
        sized = self._drop_to_fit(self._measured(columns))
        cells_by_column = [[self._shown(cell) for cell in column.cells] for column, _ in sized]
        rows = list(zip(*cells_by_column, strict=True))
        if len(rows) > _RICH_ROWS:
            self._plain_table(sized, rows)
        else:
            self._rich_table(self._wrap_to_fit(sized), rows, header=header)

    def _measured(self, columns: Sequence[Column]) -> list[_SizedColumn]:
        return [
            _SizedColumn(column, max(cell_len(self._shown(cell)) for cell in [column.title, *column.cells]))
            for column in columns
        ]

    def _overflow(self, sized: list[_SizedColumn]) -> int:
        return _table_width(sized) - self.console.width

    def _drop_to_fit(self, sized: list[_SizedColumn]) -> list[_SizedColumn]:
        while self._overflow(sized) > 0:
            highest = max(column.drop_priority for column, _ in sized)
            if highest == 0:
                break
            sized = [entry for entry in sized if entry.column.drop_priority != highest]
        return sized

    def _wrap_to_fit(self, sized: list[_SizedColumn]) -> list[_SizedColumn]:
        """Narrow the widest column of text. Numbers keep their width, even if the table then overflows."""
        overflow = self._overflow(sized)
        text_columns = [entry for entry in sized if entry.column.is_text]
        if overflow <= 0 or not text_columns:
            return sized
        widest = max(text_columns, key=lambda entry: entry.width)
        narrowest = min(widest.width, _NARROWEST_NAME)
        narrowed = _SizedColumn(widest.column, max(widest.width - overflow, narrowest))
        return [narrowed if entry is widest else entry for entry in sized]

    def _rich_table(self, sized: list[_SizedColumn], rows: list[tuple[str, ...]], *, header: bool) -> None:
        table_width = _table_width(sized)
        table = Table(
            box=box.SIMPLE_HEAD,
            width=table_width,
            show_header=header,
            show_edge=False,
            padding=(0, 1, 0, 0),
            pad_edge=False,
            safe_box=True,
        )
        for column, width in sized:
            title = Text(self._shown(column.title))
            table.add_column(title, justify="left" if column.is_text else "right", width=width, overflow="fold")
        for row in rows:
            table.add_row(*map(Text, row))
        # A line at a time, because rich would crop a wide table and leave spaces at the ends of lines.
        for segments in self.console.render_lines(table, self.console.options.update_width(table_width), pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self.console.print(line, soft_wrap=True)

    def _plain_table(self, sized: list[_SizedColumn], rows: list[tuple[str, ...]]) -> None:
        titles = tuple(self._shown(column.title) for column, _ in sized)
        separator = " " * _COLUMN_SPACING
        for row in [titles, *rows]:
            cells = []
            for cell, (column, width) in zip(row, sized, strict=True):
                padding = " " * (width - cell_len(cell))
                cells.append(cell + padding if column.is_text else padding + cell)
            self.console.file.write(separator.join(cells).rstrip() + "\n")


def _table_width(sized: list[_SizedColumn]) -> int:
    return sum(entry.width for entry in sized) + _COLUMN_SPACING * (len(sized) - 1)


def weights_to_list(items: list[Item], *, size: Callable[[Item], float], show_all: bool = False) -> list[Item]:
    """All of them in order or, if there are too many, the largest first."""
    if show_all or len(items) <= MOST_WEIGHTS:
        return items
    return sorted(items, key=size, reverse=True)[:SHOWN_WEIGHTS]
