"""A sheet of a workbook. Its layout is judged as a text file's is, but its cells keep their types."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from normfit.errors import InputError, listing
from normfit.options import ReadOptions
from normfit.table.cells import numeral
from normfit.table.dialect import SAMPLE_RECORDS, find_layout
from normfit.table.formats.frames import frame_cells
from normfit.table.formats.sheet_xml import SheetFacts, sheet_facts
from normfit.table.lines import separate
from normfit.table.reader import Cells, Expected, Reader, Request, Skipped
from normfit.table.records import Record
from normfit.table.source import Source

Rows = list[list[Any]]
Range = tuple[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True)
class _Sheet:
    name: str
    rows: Rows
    merged: list[Range]
    facts: SheetFacts


@dataclass(frozen=True)
class _SheetPartition:
    frame: pd.DataFrame
    label: str
    first_line: int
    lines: list[int]
    skipped: tuple[Skipped, ...]
    share: float = 1.0

    @property
    def size(self) -> int:
        return 8 * self.frame.size

    def read(self, request: Request) -> Cells:
        frame = self.frame.copy(deep=False)
        for at in request.text:
            frame[at] = frame[at].map(_cell_text, na_action="ignore")
        cells = frame_cells(frame, request.text)
        return replace(cells, lines=np.array(self.lines, np.intp), skipped=self.skipped, is_last=True)

    def where(self, line: int) -> str:
        return f"{self.label}, line {self.first_line + line}"


def workbook_reader(source: Source, options: ReadOptions, expected: Expected) -> Reader:
    label = source.label
    sheet, note = _chosen_sheet(source, options.sheet)
    first_line, last_line = options.line_range
    # Cells that are merged across are filled last: a title would look like a header, and a note like a row.
    # Text that is alone in its row, as a section's heading is, is no value for the columns that it spans.
    _fill(sheet.rows, [((top, left), (bottom, left)) for (top, left), (bottom, _) in sheet.merged])
    records = [_record(row, number) for number, row in enumerate(sheet.rows[first_line - 1 : last_line], first_line)]
    headings = {record.line - 1 for record in records if len(record.filled) == 1 and not numeral(record.filled[0])}
    _fill(sheet.rows, [(start, end) for start, end in sheet.merged if start[0] not in headings])
    sample = records[:SAMPLE_RECORDS]
    layout = find_layout(sample, ["\t".join(one.cells) for one in sample], "\t", options, expected, label)
    width = len(layout.names)
    for row, column in sheet.facts.formulas_without_results:
        if layout.first_line <= row + 1 <= (last_line or row + 1) and column < width:
            raise InputError(
                f"{label}, line {row + 1}, column {layout.names[column] or column + 1}: a formula has no stored "
                "result. Open the workbook in a spreadsheet program, and save it again."
            )
    body = records[layout.first_line - first_line :]
    rows, skipped = separate(body, layout.dialect, label=label, line_number=int, before=None, is_last=True)
    for record in rows:
        if record.width > width:
            raise InputError(
                f"{label}, line {record.line}: an extra field, '{record.cells[record.width - 1]}', after the "
                f"table's {width} columns. Give it a name in the header."
            )
    columns = {at: _column([sheet.rows[record.line - 1][at] for record in rows]) for at in range(width)}
    partition = _SheetPartition(
        frame=pd.DataFrame(columns),
        label=label,
        first_line=layout.first_line,
        lines=[record.line - layout.first_line for record in rows],
        skipped=tuple(Skipped(line - layout.first_line, reason) for line, reason in skipped),
    )
    return Reader(
        label=label,
        names=layout.names,
        has_header=bool(layout.dialect.header_rows),
        partitions=lambda _: iter([partition]),
        notes=(note,),
        unused_options=("sep", "encoding"),
        is_laid_out=True,
        skipped=layout.skipped,
        top_line=layout.dialect.top_line,
        first_line=layout.first_line,
    )


def _chosen_sheet(source: Source, wanted: str | int | None) -> tuple[_Sheet, str]:
    """And a note that names it."""
    with source.open() as stream:
        try:
            workbook = CalamineWorkbook.from_filelike(stream)
            names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            if wanted is not None:
                names = [_find_sheet(workbook.sheet_names, str(wanted), source.label)]
            chosen = None
            for name in names:
                sheet = _load(workbook, name, sheet_facts(stream, name, source.label))
                if _holds_data(sheet.rows):
                    chosen = sheet
                    break
                if chosen is None and sheet.rows:
                    chosen = sheet
        except CalamineError as error:
            raise InputError(f"{source.label} is a damaged or protected workbook ({error}). Save it again.") from None
    if chosen is None:
        raise InputError(f"{source.label} is empty: it has no rows" + (f" in sheet {wanted}." if wanted else "."))
    return chosen, f"sheet {chosen.name}" + (f" (one of {len(names)})" if len(names) > 1 else "")


def _load(workbook: CalamineWorkbook, name: str, facts: SheetFacts) -> _Sheet:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=facts.may_have_merged_cells)
    except MergedCellsNotSupported:  # in OpenDocument files
        return _load(workbook, name, replace(facts, may_have_merged_cells=False))
    merged = sheet.merged_cell_ranges if facts.may_have_merged_cells else []
    return _Sheet(name, sheet.to_python(skip_empty_area=False), list(merged or []), facts)


def _fill(rows: Rows, ranges: list[Range]) -> None:
    for (top, left), (bottom, right) in ranges:
        for row in rows[top : bottom + 1]:
            for column in range(left, min(right + 1, len(row))):
                row[column] = rows[top][left]


def _find_sheet(names: list[str], wanted: str, label: str) -> str:
    matches = [name for name in names if name == wanted]
    matches += [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    matches += [name for position, name in enumerate(names, 1) if str(position) == wanted]
    if not matches:
        raise InputError(f"{label} has no sheet '{wanted}'. Its sheets are {listing(names, 20)}.")
    return matches[0]


def _holds_data(rows: Rows) -> bool:
    """A sheet of notes has a number here and there; a table has them in most rows."""
    filled = [[cell for cell in row if cell != ""] for row in rows[:SAMPLE_RECORDS]]
    filled = [row for row in filled if row]
    with_numbers = sum(len(row) > 1 and any(numeral(str(cell)) for cell in row) for row in filled)
    return with_numbers >= 2 and with_numbers >= len(filled) / 2


def _value(cell: Any) -> Any:
    """A number, text or None."""
    if type(cell) is float or type(cell) is int:
        return cell
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1)
    return " ".join(str(cell).splitlines()) or None


def _cell_text(cell: Any) -> str:
    value = _value(cell)
    return repr(value).removesuffix(".0") if type(value) is float else str(value or "")


def _record(row: list[Any], number: int) -> Record:
    cells = [repr(cell).removesuffix(".0") if type(cell) is float else _cell_text(cell) for cell in row]
    if not any(cells):
        return Record(number, number, [])
    return Record(number, number, cells, starts_with_hash=cells[0].startswith("# "))


def _column(cells: list[Any]) -> "pd.Series[Any]":
    values = [_value(cell) for cell in cells]
    return pd.Series(values, dtype=np.float64 if set(map(type, values)) <= {float, type(None)} else object)
