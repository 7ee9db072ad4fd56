"""Lines to records of cells, each with its line number. The careful path; pandas is the quick one."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from normfit import limits
from normfit.options import SPACES
from normfit.table.cells import is_missing_number

WIDE_SPACES = "  "  # columns aligned with spaces, where a single space belongs to the cell
_WIDE_GAP = re.compile(r" {2,}|\t")
_BLANK = " \t\0\x1a"
# The csv module has only this one limit, for the whole process. It is raised, and never lowered.
csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))


class Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]  # none for a blank line
    starts_with_hash: bool = False
    quote_fault: str = ""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip(_BLANK)]

    @property
    def width(self) -> int:
        """The number of fields up to the last one that holds something."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1].strip(_BLANK)), 0)


NEVER_CLOSED = 'a quote (") opens here and is never closed'
_SWALLOWS_ROWS = 'a quote (") opens here and would swallow the rows below it'


def _prepared(line: str, separator: str) -> str:
    if separator == SPACES:
        return line.replace("\t", " ").strip()
    return _WIDE_GAP.sub("\t", line.strip()) if separator == WIDE_SPACES else line


def _reader(
    lines: Iterator[str], separator: str, *, strict: bool = False, obey_quotes: bool = True
) -> Iterator[list[str]]:
    return csv.reader(
        (_prepared(line, separator) + "\n" for line in lines),
        delimiter="\t" if separator == WIDE_SPACES else separator,
        skipinitialspace=True,
        strict=strict,
        quotechar='"' if obey_quotes else None,
        quoting=csv.QUOTE_MINIMAL if obey_quotes else csv.QUOTE_NONE,
    )


def split_line(line: str, separator: str, *, obey_quotes: bool = True) -> list[str]:
    return [cell.rstrip("\n") for cell in next(_reader(iter([line]), separator, obey_quotes=obey_quotes), [])]


def _starts_with_hash(line: str, separator: str) -> bool:
    """A first cell such as #N/A does not count."""
    if not line.lstrip().startswith("#"):
        return False
    first = split_line(line, separator)[0].strip()
    return not (is_missing_number(first) and first.strip("#").isupper())


def _with_ditto_marks(line: str, separator: str, width: int) -> list[str] | None:
    """The cells of a whole row in which each quote stands alone, or encloses a cell."""
    cells = split_line(line, separator, obey_quotes=False)
    is_ditto = [cell.strip() == '"' for cell in cells]
    others_closed = all(ditto or cell.count('"') % 2 == 0 for cell, ditto in zip(cells, is_ditto, strict=True))
    if len(cells) != width or not any(is_ditto) or not others_closed:
        return None
    return [cell if ditto else "".join(split_line(cell, "\0")) for cell, ditto in zip(cells, is_ditto, strict=True)]


def _are_whole_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    def is_whole(line: str) -> bool:
        return width in (len(split_line(line, separator)), len(split_line(line, separator, obey_quotes=False)))

    return width > 1 and all(is_whole(line) for line in lines if line.strip())


def records(lines: Sequence[str], first_line: int, separator: str, width: int = 0) -> Iterator[Record]:
    """Given the table's width, a quote that would swallow whole rows is a ditto mark or a fault."""
    position = 0

    def feed() -> Iterator[str]:
        nonlocal position
        while position < len(lines):
            position += 1
            yield lines[position - 1]

    reader = _reader(feed(), separator)
    while (start := position) < len(lines):
        line = lines[start]
        number = first_line + start
        if not line.strip(_BLANK.replace(separator, "")):
            position += 1
            yield Record(number, number, [])
        elif "#" in line and _starts_with_hash(line, separator):
            position += 1
            yield Record(number, number, split_line(line, separator), starts_with_hash=True)
        elif '"' not in line:
            yield Record(number, number, next(reader))
        else:
            cells = next(reader, [])
            taken = lines[start:position]
            fault = _quote_fault(taken, separator, width) if len(taken) > 1 or cells[-1].endswith("\n") else ""
            with_dittos = _with_ditto_marks(line, separator, width) if fault or len(cells) < width else None
            if fault or with_dittos:
                position = start + 1
                reader = _reader(feed(), separator)
                yield Record(
                    number, number, with_dittos or split_line(line, separator), False, "" if with_dittos else fault
                )
            else:
                yield Record(number, first_line + position - 1, cells)


def _quote_fault(lines: Sequence[str], separator: str, width: int) -> str:
    """Of the lines that one record took. A real line break in a cell passes a strict reading."""
    try:
        next(_reader(iter(lines), separator, strict=True))
    except csv.Error:
        return NEVER_CLOSED
    return _SWALLOWS_ROWS if _are_whole_rows(lines, separator, width) else ""
