"""Delimited text. pandas parses each chunk; one that may hold anything but plain rows is tidied first."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np
import pandas as pd

from normfit.errors import InputError, quoted
from normfit.numerics.arrays import Ints
from normfit.options import SPACES, ReadOptions
from normfit.table import text as texts
from normfit.table.aligned import Spans, cells_by_place, column_spans
from normfit.table.cells import is_missing_number, is_value, numeral
from normfit.table.dialect import SAMPLE_RECORDS, Layout, find_layout
from normfit.table.formats.frames import frame_cells
from normfit.table.lines import Dialect, holds_row, reason_to_skip, separate
from normfit.table.reader import Cells, Doubt, Expected, Partition, Reader, Request, Skipped
from normfit.table.records import NEVER_CLOSED, WIDE_SPACES, Record, records, split_line
from normfit.table.separator import NAMES, guess_separator
from normfit.table.text import Chunk, Text, TextPartition

_SAMPLE_CELLS = 2_000
_COLUMNS_PER_CHUNK = 300  # pandas pays per column and chunk, so wider files get larger chunks
_LARGEST_CHUNK = 16 << 20
_COMMENT = re.compile(rb"(?:\A|\n)[ \t]*#")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_NO_MARK = "\x02"  # as pandas' decimal mark, it leaves all but whole numbers as text
_NOT_A_NUMBER = "\x01"  # one such cell keeps pandas from finding numbers or booleans among categories
_UNUSED_TEXT = "S48"  # enough to tell a total by


def delimited_reader(text: Text, lines: list[str], options: ReadOptions, expected: Expected) -> Reader:
    label = text.source.label
    first_line = options.line_range[0]
    separator = options.separator
    declaration: tuple[Skipped, ...] = ()
    if declared := _SEPARATOR_LINE.fullmatch(lines[0]):
        declaration = (Skipped(first_line, "the separator's declaration"),)
        separator = separator or declared[1]
        lines = lines[1:]
        first_line += 1
    sample_size = SAMPLE_RECORDS + sum(line.startswith("#") for line in lines)
    separator = separator or guess_separator(lines[:sample_size], options.decimal, expected.names)
    field_counts = Counter(len(split_line(line, separator)) for line in lines[:20] if line.strip() and '"' not in line)
    likely_width = max(field_counts, key=field_counts.__getitem__, default=0)
    sample = list(islice(records(lines, first_line, separator, likely_width), sample_size))
    layout = find_layout(sample, lines, separator, options, expected, label)

    spans: Spans = []
    if separator in (SPACES, WIDE_SPACES):
        spans = column_spans([lines[row.line - first_line] for row in layout.rows], len(layout.names))
    # One spare field, so that a stray separator at the end of a row is no fault.
    fields = max([len(layout.names), *(len(row.cells) for row in layout.rows)]) + 1
    parser = _Parser(layout.dialect, fields, _text_columns(layout), spans)
    has_line_breaks = any(row.last_line > row.line for row in layout.rows)

    def partitions(by_quotes: bool) -> Iterator[Partition]:
        size = min(texts.CHUNK_BYTES * max(1, fields // _COLUMNS_PER_CHUNK), _LARGEST_CHUNK)
        quoted_by = layout.dialect.separator[0] if by_quotes or has_line_breaks else None
        parse = replace(parser, is_cut_by_quotes=quoted_by is not None)
        return (TextPartition(span, parse) for span in text.spans(size, layout.first_line, quoted_by))

    notes = []
    if separator != "," and len(layout.names) > 1:
        notes.append(f"separated by {NAMES.get(separator, quoted(separator))}")
    if not text.encoding.startswith("utf-8"):
        notes.append(f"in {text.encoding}")
    points: Literal["decimal", "decimal unless beside hundreds", "ambiguous"] = "decimal unless beside hundreds"
    if separator == ";" or expected.decimal_commas:
        points = "ambiguous"
    elif separator == ",":
        points = "decimal"
    return Reader(
        label=label,
        names=layout.names,
        has_header=bool(layout.dialect.header_rows),
        partitions=partitions,
        notes=tuple(notes),
        unused_options=("sheet",),
        is_laid_out=True,
        skipped=declaration + layout.skipped,
        top_line=layout.dialect.top_line,
        first_line=layout.first_line,
        decimal=options.decimal_mark or _proven_decimal(layout),
        points=points,
    )


def _proven_decimal(layout: Layout) -> str | None:
    columns = layout.dialect.value_columns
    cells = islice((row.cells[at] for row in layout.rows for at in columns if at < len(row.cells)), _SAMPLE_CELLS)
    marks = {found.proves for found in map(numeral, cells) if found and found.proves}
    return marks.pop() if len(marks) == 1 else None


def _text_columns(layout: Layout) -> frozenset[int]:
    others = set(range(len(layout.names))) - set(layout.dialect.value_columns)
    cells = ((at, row.cells[at]) for row in layout.rows[:20] for at in others if at < len(row.cells))
    return frozenset(at for at, cell in cells if not is_missing_number(cell) and not is_value(cell))


def read_cells(data: bytes, separator: str, fields: int, request: Request) -> Cells:
    """Each line is a row. The cells' `lines` just count them."""
    text = request.text | request.other_decimal
    # A first row of empty fields fixes the width, and makes every column of numbers one of floats.
    first_row = separator.join(_NOT_A_NUMBER if at in request.few_values else '""' for at in range(fields))
    types: dict[Any, Any] = dict.fromkeys(request.unused, _UNUSED_TEXT) | dict.fromkeys(text, object)
    missing: Any = [""]
    if request.missing_words:
        missing = {at: ["", *request.missing_words.get(at, ())] for at in range(fields)}
    frame: pd.DataFrame = pd.read_csv(
        io.BytesIO(first_row.encode() + b"\n" + data),
        sep=r"\s+" if separator == SPACES else separator,
        header=None,
        decimal=request.decimal or _NO_MARK,
        dtype=(types | dict.fromkeys(request.few_values, "category")) or None,
        na_values=missing,
        keep_default_na=False,
        skipinitialspace=b" " in data,  # it slows the parser by a fifth
        low_memory=False,
    )
    # pandas has made booleans of TRUE and false, or integers of very long codes.
    respelt = {at for at, dtype in enumerate(frame.dtypes) if dtype == np.dtype(object) and at not in types}
    if respelt:
        return read_cells(data, separator, fields, replace(request, text=request.text | respelt))
    return replace(frame_cells(frame, first_row=1, all_objects_are_text=True), decimal=request.decimal)


def rewritten(rows: Iterable[list[str]], width: int, request: Request) -> Cells:
    """Rows that were split by other means, parsed as any others are."""
    tidy = io.StringIO()
    csv.writer(tidy, delimiter="\t", quoting=csv.QUOTE_ALL).writerows(cells[:width] for cells in rows)
    return _first_columns(read_cells(tidy.getvalue().encode(), "\t", width + 1, request), width)


def _first_columns(cells: Cells, width: int) -> Cells:
    text = {at: levels for at, levels in cells.text.items() if at < width}
    return replace(cells, numbers=cells.numbers[:width], text=text)


@dataclass(frozen=True)
class _Parser:
    dialect: Dialect
    fields: int
    text_columns: frozenset[int]  # as the first rows suggest, which spares parsing them twice
    spans: Spans
    is_cut_by_quotes: bool = False

    def __call__(self, chunk: Chunk, request: Request) -> Cells:
        text_columns = self.text_columns - request.unused - request.missing_words.keys()
        request = replace(request, text=request.text | text_columns)
        plain = self._plain(chunk, request)
        return self._tidied(chunk, request) if plain is None else plain

    def _plain(self, chunk: Chunk, request: Request) -> Cells | None:
        """None if the chunk may hold a line that is not a plain row."""
        data, separator, width = chunk.data, self.dialect.separator, self.dialect.width
        if separator in (WIDE_SPACES, request.decimal) or (b"#" in data and _COMMENT.search(data)):
            return None
        if b'"' in data and f'{separator}"{separator}"'.encode() in data and self._has_two_dittos(data):
            return None
        if chunk.is_last and not self._ends_with_row(data):
            return None
        try:
            cells = read_cells(data, separator, self.fields, request)
        except (pd.errors.ParserError, UnicodeDecodeError):
            return None
        line_count = texts.count_of(data, "\n")
        lines = cells.lines
        if len(cells) != line_count + (not data.endswith(b"\n")):
            lines = _filled_lines(data)
            has_words = any(cells.has_text(at) for at in self.dialect.value_columns)
            if len(lines) != len(cells) or has_words:  # a line break in a cell, a stray quote or a second table
                return None
        if not all(cells.is_empty(at).all() for at in range(width, self.fields)):
            return None
        if separator == SPACES and b"  " in data and cells.is_empty(width - 1).any():
            return None  # a blank cell may have moved the others
        if self._may_have_other_lines(cells, data):
            return None
        return replace(_first_columns(cells, width), lines=lines, line_count=line_count)

    def _has_two_dittos(self, data: bytes) -> bool:
        separator = re.escape(self.dialect.separator.encode())
        return bool(re.search(rb'%b"%b"(?:%b|\r|\n|\Z)' % (separator, separator, separator), data))

    def _ends_with_row(self, data: bytes) -> bool:
        end = len(data.rstrip(b"\r\n"))
        line = data[data.rfind(b"\n", 0, end) + 1 : end].decode(errors="replace")
        record = Record(0, 0, split_line(line, self.dialect.separator) if "\r" not in line else [])
        return bool(record.width) and not line.endswith(("\0", "\x1a")) and holds_row(record, self.dialect)

    def _may_have_other_lines(self, cells: Cells, data: bytes) -> bool:
        """Such a line has no number; and either its last cell is empty, or it is a header."""
        dialect = self.dialect
        suspects = np.ones(len(cells), bool)
        for at in dialect.value_columns:
            if not cells.has_text(at) and not (suspects := suspects & cells.is_empty(at)).any():
                return False
        for header in dialect.header_rows:
            if max(header, key=len).replace('"', '""').encode() in data:
                return True
        for row in np.flatnonzero(suspects & cells.is_empty(dialect.width - 1)).tolist():
            record = _as_record(cells, row, dialect.width)
            if not record.width or reason_to_skip(record._replace(cells=record.cells[: record.width]), dialect):
                return True
        return False

    def _tidied(self, chunk: Chunk, request: Request) -> Cells:
        dialect = self.dialect
        lines = chunk.lines()
        found = list(records(lines, 0, dialect.separator, dialect.width))
        above = chunk.before.decode(errors="replace").rstrip(f"\r\n {dialect.separator}").rpartition("\n")[2]
        before = next((one for one in records(above.split("\r"), 0, dialect.separator) if one.width), None)
        rows, skipped = separate(
            found, dialect, label=chunk.label, line_number=chunk.line_number, before=before, is_last=chunk.is_last
        )
        is_cut_blindly = not self.is_cut_by_quotes and not chunk.is_last
        if is_cut_blindly and texts.ends_in_quotes(chunk.data, dialect.separator[0]):
            raise Doubt("cut by quotes")
        if dialect.separator in (SPACES, WIDE_SPACES):
            rows = [self._placed(row, lines[row.line], chunk) for row in rows]
        for row in rows:
            if row.quote_fault:
                raise (
                    Doubt("cut by quotes")
                    if is_cut_blindly and row.quote_fault == NEVER_CLOSED
                    else InputError(
                        f'{chunk.where(row.line)}: {row.quote_fault}. Close it, or double it ("") inside quotes.'
                    )
                )
            if len(row.cells) > dialect.width and row.width > dialect.width:
                raise InputError(
                    f"{chunk.where(row.line)}: an extra field, {quoted(row.cells[row.width - 1])}, after the "
                    f"table's {dialect.width} columns. Give it a name in the header, put a cell that holds the "
                    "separator in quotes, or name the separator with --sep."
                )
        return replace(
            rewritten((row.cells for row in rows), dialect.width, request),
            lines=np.array([row.line for row in rows], np.intp),
            skipped=tuple(skipped),
            line_count=len(lines) - 1,
        )

    def _placed(self, row: Record, line: str, chunk: Chunk) -> Record:
        if len(row.cells) == self.dialect.width or '"' in line:
            return row
        cells = cells_by_place(line, self.spans, self.dialect.width)
        if cells is None and self.spans and len(row.cells) < self.dialect.width:
            raise InputError(f"{chunk.where(row.line)}: a cell is missing, and it is unclear which. Type NA there.")
        return row._replace(cells=cells or row.cells)


def _filled_lines(data: bytes) -> Ints:
    ends = np.append(texts.line_ends(data), len(data))
    starts = np.append(0, ends[:-1] + 1)
    first_bytes = np.frombuffer(data + b"\n", np.uint8)[starts]
    return np.flatnonzero((first_bytes != ord("\n")) & (first_bytes != ord("\r")))


def _as_record(cells: Cells, row: int, width: int) -> Record:
    def cell(at: int) -> str:
        if at in cells.unused:
            return bytes(cells.unused[at][row]).decode(errors="replace")
        if at in cells.text and (code := cells.text[at].codes[row]) >= 0:
            return str(cells.text[at].names[code])
        return "" if np.isnan(cells.numbers[at, row]) else "0"

    return Record(0, 0, [cell(at) for at in range(width)])
