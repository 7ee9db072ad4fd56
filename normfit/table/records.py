"""Lines to records of cells, each with its line number. The careful path; pandas is the quick one."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from normfit import limits
from normfit.errors import InputError
from normfit.options import SPACES
from normfit.table.cells import is_gap

WIDE_SPACES = "  "  # columns aligned with spaces, where a single space belongs to the cell
_WIDE_GAP = re.compile(r" {2,}|\t")
csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))


class Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]
    is_comment: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip(" \t\0\x1a")]

    @property
    def reach(self) -> int:
        """The number of fields up to the last one that holds something."""
        return next((place for place in range(len(self.cells), 0, -1) if self.cells[place - 1].strip()), 0)


def _prepared(line: str, separator: str) -> str:
    if separator == SPACES:
        return line.replace("\t", " ").strip()
    return _WIDE_GAP.sub("\t", line.strip()) if separator == WIDE_SPACES else line


def _reader(lines: Iterator[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    delimiter = "\t" if separator == WIDE_SPACES else separator
    prepared = (_prepared(line, separator) + "\n" for line in lines)
    return csv.reader(prepared, delimiter=delimiter, skipinitialspace=True, strict=strict)


def split_line(line: str, separator: str) -> list[str]:
    return [cell.rstrip("\n") for cell in next(_reader(iter([line]), separator), [])]


def starts_with_hash(line: str, separator: str) -> bool:
    """A first cell such as #N/A does not count."""
    if not line.lstrip().startswith("#"):
        return False
    first = split_line(line, separator)[0].strip()
    return not (is_gap(first) and first.strip("#").isupper())


def records(lines: Sequence[str], first_line: int, separator: str, label: str | None) -> Iterator[Record]:
    """With a label, an unclosed quote is an error; without one, its line stands alone."""
    position = 0

    def feed() -> Iterator[str]:
        nonlocal position
        while position < len(lines):
            position += 1
            yield lines[position - 1]

    reader = _reader(feed(), separator)
    while (start := position) < len(lines):
        number = first_line + start
        if "#" in lines[start] and starts_with_hash(lines[start], separator):
            position += 1
            yield Record(number, number, split_line(lines[start], separator), is_comment=True)
            continue
        try:
            cells = next(reader)
            if position > start + 1:  # a stray quote would swallow rows; a real line break passes a strict reading
                next(_reader(iter(lines[start:position]), separator, strict=True))
        except csv.Error:
            if label:
                raise InputError(f'{label}, line {number}: a quote (") opens here and is never closed.') from None
            position, cells, reader = start + 1, split_line(lines[start], separator), _reader(feed(), separator)
        yield Record(number, first_line + position - 1, cells)
