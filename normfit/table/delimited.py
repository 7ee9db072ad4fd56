"""Delimited text. pandas parses each chunk; one that holds anything but plain rows is tidied first."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from normfit.errors import InputError, quoted
from normfit.options import SPACES, ReadOptions
from normfit.table import text as texts
from normfit.table.aligned import cells_by_place, column_spans
from normfit.table.body import data_records, without_footer
from normfit.table.cells import numeral
from normfit.table.layout import Expected, find_layout
from normfit.table.reader import Cells, Columns, Piece, Request
from normfit.table.records import WIDE_SPACES, Record, records
from normfit.table.separator import NAMES, guess_separator
from normfit.table.text import Chunk, Text

_SAMPLE_RECORDS, _SAMPLE_CELLS = 200, 2_000
_COLUMNS_PER_CHUNK = 300  # pandas pays per column and chunk, so wider files get larger chunks
_LARGEST_CHUNK = 16 << 20
_COMMENT = re.compile(rb"(?:\A|\n)[ \t]*#")
_PADDED_THOUSAND, _BARE_HUNDREDS = re.compile(r"\d\.\d\d0\b"), re.compile(r"(?<![\d.])\d{3}(?![\d.])")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)


def _has_point_for_thousands(rows: list[Record]) -> bool:
    """As in 1.200 above 400: whatever pads one number with zeros would have padded the other."""
    columns = ("\n".join(cells) for cells in zip(*(row.cells[:_SAMPLE_RECORDS] for row in rows), strict=False))
    return any(_PADDED_THOUSAND.search(column) and _BARE_HUNDREDS.search(column) for column in columns)


class DelimitedReader:
    is_sparse = False

    def __init__(self, text: Text, lines: list[str], options: ReadOptions, expected: Expected) -> None:
        self._text, self.label, self._levels = text, text.label, expected.levels
        first_line, separator = options.skip_rows + 1, options.separator
        if declared := _SEPARATOR_LINE.fullmatch(lines[0]):
            lines, first_line, separator = lines[1:], first_line + 1, separator or declared[1]
        comments = sum(line.startswith("#") for line in lines)
        separator = separator or guess_separator(lines[: comments + _SAMPLE_RECORDS], options.decimal, expected.names)
        sample = list(islice(records(lines, first_line, separator, None), comments + _SAMPLE_RECORDS))
        by_number = dict(enumerate(lines[: sample[-1].last_line] if sample else [], first_line))
        self._layout = layout = find_layout(sample, by_number, separator, options.header, expected, self.label)
        self.names, self.has_header = layout.names, layout.header is not None
        # One spare field, so that a stray separator at the end of a row is no fault.
        self._fields = max([len(self.names), *(len(row.cells) for row in layout.sample)]) + 1

        sample_lines = [by_number[row.line] for row in layout.sample] if separator in (SPACES, WIDE_SPACES) else []
        self._spans = column_spans(sample_lines, len(self.names))

        cells = islice((cell for row in layout.sample for cell in row.cells), _SAMPLE_CELLS)
        marks = Counter(found.proves for found in map(numeral, cells) if found and found.proves)
        self.decimal = options.decimal_mark or ("," if marks[","] > marks["."] else ".")
        may_be_grouped = not marks and (
            separator == ";"
            or expected.decimal_commas
            or (separator != "," and _has_point_for_thousands(layout.sample))
        )
        self.decimal_in_doubt = not options.decimal_mark and (len(marks) > 1 or may_be_grouped)
        self.notes = [f"separated by {NAMES.get(separator, quoted(separator))}"] * (separator != ",") + layout.notes
        if not text.encoding.startswith("utf-8"):
            self.notes.append(f"in {text.encoding}")
        self._bare_row = re.compile(rb'\n[ \t"%b]+\r*(?:\n|\Z)' % re.escape(separator.encode()))

    def pieces(self) -> Iterator[Piece]:
        size = min(texts.CHUNK_BYTES * max(1, self._fields // _COLUMNS_PER_CHUNK), _LARGEST_CHUNK)
        for chunk in self._text.chunks(size, self._layout.data_line - 1, self._layout.separator[0]):
            yield Piece(partial(self._parse, chunk), chunk.line_count, len(chunk.data))

    def _parse(self, chunk: Chunk, request: Request) -> Cells:
        passed_over: list[str] = []
        if chunk.is_last:
            chunk, passed_over = without_footer(chunk, self._layout, self._levels)
        columns = self._parse_plain(chunk, request)
        if columns is None:
            lines = self._text.lines(chunk)
            rows, notes = data_records(
                records(lines, chunk.first_line, self._layout.separator, self.label), self._layout
            )
            if self._layout.separator in (SPACES, WIDE_SPACES):
                rows = [self._placed(row, lines[row.line - chunk.first_line]) for row in rows]
            for row in rows:
                if len(row.cells) > len(self.names) and row.reach > len(self.names):
                    raise InputError(
                        f"{self.label}, line {row.line}: an extra field, {quoted(row.cells[row.reach - 1])}, after the "
                        f"table's {len(self.names)} columns. Give it a name in the header, put a cell that holds the "
                        "separator in quotes, or name the separator with --sep."
                    )
            tidy = io.StringIO()
            csv.writer(tidy, delimiter="\t", quoting=csv.QUOTE_ALL).writerows(r.cells[: len(self.names)] for r in rows)
            columns, passed_over = self._read(tidy.getvalue().encode(), "\t", request), passed_over + [""] * notes
        return Cells(columns, partial(self._locate, chunk), Counter(passed_over))

    def _placed(self, row: Record, line: str) -> Record:
        if len(row.cells) == len(self.names) or '"' in line:
            return row
        cells = cells_by_place(line, self._spans, len(self.names))
        if cells is None and self._spans and len(row.cells) < len(self.names):
            raise InputError(
                f"{self.label}, line {row.line}: a cell is missing, and it is unclear which. Type NA there."
            )
        return row._replace(cells=cells or row.cells)

    def _parse_plain(self, chunk: Chunk, request: Request) -> Columns | None:
        """None if the chunk may hold a line that is not a plain row of data."""
        data, separator = chunk.data, self._layout.separator
        if separator in (WIDE_SPACES, self.decimal) or (b"#" in data and _COMMENT.search(data)):
            return None
        try:
            columns = self._read(data, separator, request)
        except (pd.errors.ParserError, UnicodeDecodeError):
            return None
        if len(columns) < chunk.line_count and b'"' in data:  # a line break in a cell, or a stray quote
            return None
        if not all(columns.is_empty(at).all() for at in range(len(self.names), self._fields)):
            return None
        if separator == SPACES and columns.is_empty(len(self.names) - 1).any() and b"  " in data:
            return None  # a blank cell may have moved the others
        return None if self._has_odd_rows(columns, data) else columns

    def _has_odd_rows(self, columns: Columns, data: bytes) -> bool:
        """Whether there may be a row of bare separators, a note, or the header once more."""
        bare = np.ones(len(columns), bool)
        for at in range(len(self.names) - 1, 0, -1):
            if not (bare := bare & columns.is_empty(at)).any():
                break
        else:
            if (bare & columns.is_empty(0)).any() and self._bare_row.search(b"\n" + data):
                return True
            if len(self.names) > 1 and 0 in self._layout.value_columns and not columns.typed[0]:
                return True
        header = self._layout.header or []
        at = min(self._layout.value_columns, default=len(header))
        return at < len(header) and bool(header[at]) and not columns.typed[at] and header[at].encode() in data

    def _read(self, data: bytes, separator: str, request: Request) -> Columns:
        # A first row of empty fields fixes the width, and makes every column of numbers one of floats.
        empty_row = separator.join(['""'] * self._fields).encode() + b"\n"
        types: dict[Any, Any] = dict.fromkeys(request.text, object) | dict.fromkeys(request.few_values, "category")
        gaps: Any = [""]
        if request.gap_words:
            gaps = {column: ["", *request.gap_words.get(column, ())] for column in range(self._fields)}
        frame: pd.DataFrame = pd.read_csv(
            io.BytesIO(empty_row + data),
            sep=r"\s+" if separator == SPACES else separator,
            header=None,
            decimal=self.decimal,
            dtype=(dict.fromkeys(request.unused, "S1") | types) or None,
            na_values=gaps,
            keep_default_na=False,
            skipinitialspace=b" " in data,  # it slows the parser by a fifth
            low_memory=False,
        )
        return Columns.of(frame, first_row=1)

    def _locate(self, chunk: Chunk, row: int) -> str:
        found = records(self._text.lines(chunk, lenient=True), chunk.first_line, self._layout.separator, None)
        rows, _ = data_records(found, self._layout)
        return f"{self.label}, line {rows[min(row, len(rows) - 1)].line if rows else chunk.first_line}"
