"""Where the header and the data are in delimited text, worked out from its first records."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from normfit import limits
from normfit.errors import InputError, counted, quoted
from normfit.options import SPACES
from normfit.table.cells import is_date, is_gap, numeral, trimmed
from normfit.table.records import Record, split_line

_SAMPLE_CELLS = 3_000  # enough to tell which columns hold numbers
_METADATA_ROWS = 30
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°$€£¥/²³µ℃].*|[kmcnd]?(?:m|g|l|s|Pa|Hz|W|Wh|J|N|V)[23]?|hPa|ft2?|in|lbs?|h|min|K|C|F|USD|EUR"
    r"|years?|yrs?|days?|hours?|ppm|mph|units?|count"
)
_MISTYPED_NUMBER = re.compile(r"[-+.]?\d.*|[-+]?inf(?:inity)?", re.IGNORECASE)
_YEAR = re.compile(r"(?:18|19|20)\d\d")
_HEDGE = re.compile(r"^\D*?[ ~≈<>≤≥=](?=[-+.]?\d)")  # before a number, as in "about 5" or "<0.1"
_TEXT, _DATE = "text", "date"


@dataclass(frozen=True)
class Expected:
    """What a saved model says about the file: its column names, and the levels that data rows hold."""

    names: frozenset[str] = frozenset()
    levels: frozenset[str] = frozenset()
    decimal_commas: bool = False


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # empty strings where a column has none
    header: list[str] | None  # as typed, to recognise it when it comes again
    data_line: int
    value_columns: frozenset[int]  # those that start with numbers or dates
    sample: list[Record]
    notes: list[str]


def _shape(cell: str) -> str | None:
    """None for a gap; numbers differ by their unit."""
    if found := numeral(cell):
        return f"number {found.unit}"
    return None if is_gap(cell) else _DATE if is_date(cell) else _TEXT


class _Sample:
    """The first records of a file, and what most of them look like."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.rows = [record for record in records if record.filled and not record.is_comment]
        bulk = self.rows[len(self.rows) // 2 :]
        self.width = max(Counter(len(row.cells) for row in bulk).items(), key=lambda item: item[::-1])[0]
        self.reach = min(max(row.reach for row in bulk), self.width)
        bulk = [row for row in bulk if self.is_wide(row)][: max(_SAMPLE_CELLS // self.width, 5)]
        self.shapes: dict[int, str] = {}
        for column in range(self.width):
            shapes = Counter(_shape(row.cells[column]) for row in bulk if column < len(row.cells))
            del shapes[None]
            words = shapes.pop(_TEXT, 0)
            if shapes.total() >= max(words, 1):
                self.shapes[column] = str(shapes.most_common(1)[0][0])

    def is_wide(self, row: Record) -> bool:
        """Titles and notes fill only the first cell or two."""
        return row.reach > self.reach / 2

    def strays(self, row: Record) -> list[str]:
        """Its cells that stand in a column of values and are not such a value."""
        return [cell for cell, shape in self._value_cells(row) if _shape(cell) not in (None, shape)]

    def values(self, row: Record) -> list[str]:
        return [cell for cell, shape in self._value_cells(row) if _shape(cell) == shape]

    def _value_cells(self, row: Record) -> list[tuple[str, str]]:
        return [(row.cells[column], shape) for column, shape in self.shapes.items() if column < len(row.cells)]

    def is_data(self, row: Record) -> bool:
        full = self.is_wide(row) or len(row.cells) >= self.width
        return full and bool(self.values(row)) and not self.strays(row)

    def after_metadata(self) -> list[Record]:
        """Pass over rows such as `Version,2`, which look like data but come before the header."""
        for index, row in enumerate(self.rows[:_METADATA_ROWS]):
            if row.reach >= self.reach and not self.values(row) and self.strays(row):
                lookalikes = [above for above in self.rows[:index] if self.is_data(above)]
                set_apart = index > 0 and self.rows[index - 1].last_line + 1 < row.line
                if all(
                    above.reach < self.reach or (set_apart and above.reach == 2 and 0 not in self.shapes)
                    for above in lookalikes
                ):
                    return self.rows[self.rows.index(lookalikes[-1]) + 1 :] if lookalikes else self.rows
                break
        return self.rows

    def is_units(self, row: Record, above: Record) -> bool:
        """Whether `row` gives units for the names in the row above it."""
        if self.values(row) or above.reach < self.reach or len(set(above.filled)) < len(above.filled):
            return False
        if any(_MISTYPED_NUMBER.fullmatch(cell.strip()) and "/" not in cell for cell in self.strays(row)):
            return False
        units = sum(bool(_UNIT.fullmatch(cell.strip())) for cell in row.filled)
        sparser = len(set(row.filled)) < len(above.filled) and not self.recurs(row)
        return sparser or (units > len(row.filled) / 2 and len(row.filled) <= len(above.filled))

    def recurs(self, row: Record) -> bool:
        """Whether a word of `row` comes again further down its column."""
        below = [other.cells for other in self.rows if other.line > row.line and other.cells != row.cells]
        words = [(column, cell) for column, cell in enumerate(row.cells) if _shape(cell) == _TEXT]
        return any(column < len(cells) and cells[column] == word for column, word in words for cells in below)


def _head_rows(sample: _Sample) -> list[Record]:
    """The row that is the header if there is one, and after it any row of units."""
    rows = sample.after_metadata() if sample.shapes else sample.rows
    start = next((index for index, row in enumerate(rows) if sample.is_data(row)), None)
    wide = [row for row in rows[:start] if sample.is_wide(row) and not all(set(c) <= set("-=:+ ") for c in row.cells)]
    if start is None or not wide:
        return wide[:1] or [rows[start or 0]]
    run = [wide.pop()]
    while wide and wide[-1].last_line + 1 == run[0].line:
        run.insert(0, wide.pop())
    # Rows at the foot of the run that hold values, known words or gaps are data with a fault, not names.
    while len(run) > 1:
        last, above = run[-1], run[-2]
        if sample.strays(last) and sample.is_units(last, above):
            return [above, last]
        mistyped = any(_MISTYPED_NUMBER.fullmatch(cell.strip()) for cell in sample.strays(last))
        is_faulty = sample.values(last) or mistyped or sample.recurs(last) or not sample.strays(last)
        if not is_faulty or above.reach < last.reach:
            break
        run.pop()
    return run[-1:]


def _is_header(row: Record, sample: _Sample, expected: Expected, where: str) -> bool:
    words = {trimmed(cell) for cell in row.filled}
    if expected.names and expected.names <= {word.casefold() for word in words}:
        return True
    if not sample.shapes:
        return not (sample.recurs(row) or words <= expected.levels)
    strays = sample.strays(row)
    mistyped = sample.values(row) and all(_MISTYPED_NUMBER.fullmatch(_HEDGE.sub("", c.strip())) for c in strays)
    if _counts_columns(row, sample) or (strays and mistyped and not expected.names):
        raise InputError(
            f"{where}: the first row ({quoted(', '.join(row.filled))}) is ambiguous: it could be column names or data. "
            "Add --header or --no-header."
        )
    return bool(strays)


def _counts_columns(row: Record, sample: _Sample) -> bool:
    """Whether it reads 0,1,2... or 1,2,3... or a run of years, as the names that programs make up do."""
    cells = [cell.strip() for cell in sample.values(row)] if not sample.strays(row) else []
    if len(cells) < 2 or not all(re.fullmatch(r"[0-9]{1,6}", cell) for cell in cells):
        return False
    numbers, rows_below = [int(cell) for cell in cells], [other for other in sample.rows if other.line > row.line]
    is_run = all(right == left + 1 for left, right in pairwise(numbers))
    if all(_YEAR.fullmatch(cell) for cell in cells):
        alike_below = any(re.fullmatch(r"[12]\d{3}", cell.strip()) for other in rows_below[:20] for cell in other.cells)
        return (is_run and len(cells) > 2) or (numbers == sorted(set(numbers)) and not alike_below)
    if not is_run or len(cells) < len(row.filled) or numbers[0] not in (0, 1):
        return False
    # 1,2 is an everyday first row, unless it has a blank for row names or the rows below are not whole numbers.
    whole_below = any(other.cells[0].strip().lstrip("-").isdigit() for other in rows_below)
    return len(cells) > 2 or (0 in sample.shapes and not row.cells[0].strip()) or (bool(rows_below) and not whole_below)


def _commented_header(records: Sequence[Record], first: Record, lines: dict[int, str], separator: str) -> Record | None:
    above = next((record for record in records if record.last_line + 1 == first.line and record.is_comment), None)
    if above is None:
        return None
    header = Record(above.line, above.last_line, split_line(lines[above.line].lstrip().lstrip("#"), separator))
    fits = header.reach == first.reach or len(header.cells) == len(first.cells)
    # Words above numbers only: a row of data that was commented out is no header.
    return header if fits and header.filled and not all(_shape(cell) != _TEXT for cell in header.cells) else None


def _has_row_names(header: Record, body: list[Record], lines: dict[int, str], separator: str) -> bool:
    """R and pandas write one name fewer than they have fields. The row names are words, quoted, or a count."""
    firsts = [row.cells[0] for row in body]
    named = all(_shape(row.cells[0]) == _TEXT or lines[row.line].startswith('"') for row in body)
    # Under commas, a count and one more field could also be a decimal comma.
    named |= separator != "," and any(firsts == [str(n + start) for n in range(len(body))] for start in (0, 1))
    one_more = all(len(row.cells) == len(header.cells) + 1 for row in body) and any(row.cells[-1] for row in body)
    return named and one_more and len(set(firsts)) == len(firsts)


def find_layout(
    records: Sequence[Record],
    lines: dict[int, str],
    separator: str,
    has_header: bool | None,
    expected: Expected,
    label: str,
) -> Layout:
    if not any(record.filled and not record.is_comment for record in records):
        raise InputError(f"{label} has no rows of data.")
    sample = _Sample(records)
    if sample.width > limits.COLUMNS:
        raise InputError(f"{label} has {sample.width:,} columns, and the limit is {limits.COLUMNS:,}.")
    first, *units = _head_rows(sample)
    where = f"{label}, line {first.line}"
    header = None
    if has_header is not False:
        if not sample.strays(first) and sample.shapes:
            header = _commented_header(records, first, lines, separator)
        if header is None and (has_header or _is_header(first, sample, expected, where)):
            header = first
    top = header or first
    data_line = (units[0] if units and header else top).last_line + 1 if header else first.line
    body = [row for row in sample.rows if row.line >= data_line]
    notes = ["a row of units passed over"] if units and header else []
    if header and body and (set("".join(body[0].cells)) <= set("-=:+ ") or _is_narrow_units(body[0], sample)):
        data_line, body = body[0].last_line + 1, body[1:]
    if titles := sum(bool(record.filled) for record in records if record.line < top.line):
        notes.insert(0, f"{counted(titles, 'line')} above the table passed over")
    names = [""] * sample.width
    if header:
        names = [trimmed(cell) for cell in header.cells[: header.reach]]
        if body and _has_row_names(header, body, lines, separator):
            names.insert(0, "")
        if separator == SPACES and body and len(names) > max(len(row.cells) for row in body):
            raise InputError(f"{where}: there are more names than columns. Put names that hold a space in quotes.")
    return Layout(separator, names, header.cells if header else None, data_line, frozenset(sample.shapes), body, notes)


def _is_narrow_units(row: Record, sample: _Sample) -> bool:
    """A row of units that fills too few cells to be taken for a header, such as `kg,,,`."""
    return not sample.values(row) and all(_UNIT.fullmatch(cell.strip()) and cell != "N/A" for cell in row.filled)
