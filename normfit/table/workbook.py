"""A sheet of a workbook as delimited text, so that one set of layout rules serves both."""

import csv
import io
import re
import zipfile
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from normfit import limits
from normfit.errors import InputError, listing
from normfit.table.cells import numeral
from normfit.table.source import Source

_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_BYTES_PER_CELL = 60  # of a sheet's XML, generously


def sheet_as_text(source: Source, wanted: str | int | None) -> tuple[bytes, str]:
    """Tab-separated, a line per row of the sheet, and the sheet's name."""
    with source.open() as stream:
        _refuse_oversized(stream, source.label)
        stream.seek(0)
        try:
            workbook = CalamineWorkbook.from_filelike(stream)
            names = workbook.sheet_names
            visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            fallback: tuple[list[list[Any]], str] | None = None
            for name in visible if wanted is None else [_find_sheet(names, str(wanted), source.label)]:
                rows = _rows_of(workbook, name)
                if _holds_data(rows):
                    return _as_text(rows), name + f" (one of {len(visible)})" * (wanted is None and len(visible) > 1)
                fallback = fallback or ((rows, name) if rows else None)
        except CalamineError as error:
            raise InputError(f"{source.label} is a damaged or protected workbook ({error}). Save it again.") from None
    if fallback is None:
        raise InputError(f"{source.label} is empty: it has no rows" + (f" in sheet {wanted}." if wanted else "."))
    return _as_text(fallback[0]), fallback[1]


def _rows_of(workbook: CalamineWorkbook, name: str) -> list[list[Any]]:
    """A cell that is merged down a column counts in each of its rows."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in OpenDocument files
        sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merged:
        for row in rows[top + 1 : bottom + 1] if left == right and rows and left < len(rows[0]) else []:
            row[left] = rows[top][left]
    return rows


def _refuse_oversized(stream: IO[bytes], label: str) -> None:
    if not zipfile.is_zipfile(stream):
        return
    archive = zipfile.ZipFile(stream)
    for member in archive.infolist():
        cells = member.file_size // _BYTES_PER_CELL
        if member.filename.startswith("xl/worksheets/") and not member.flag_bits & 1:
            with archive.open(member) as sheet:
                if corner := _DIMENSION.search(sheet.read(4096)):
                    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                    cells = max(cells, width * int(corner[2]))
        if cells > limits.SHEET_CELLS:
            raise InputError(f"{label} has a sheet of over {limits.SHEET_CELLS:,} cells. Save the table as CSV.")


def _find_sheet(names: list[str], wanted: str, label: str) -> str:
    matches = [name for name in names if name == wanted]
    matches += [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    matches += [name for place, name in enumerate(names, 1) if str(place) == wanted]
    if not matches:
        raise InputError(f"{label} has no sheet '{wanted}'. Its sheets are {listing(names, 20)}.")
    return matches[0]


def _holds_data(rows: list[list[Any]]) -> bool:
    """A sheet of notes has a number here and there; a table has them in most rows."""
    filled = [row for row in ([cell for cell in row if cell != ""] for row in rows[:200]) if row]
    with_numbers = sum(len(row) > 1 and any(numeral(str(cell)) for cell in row) for row in filled)
    return with_numbers >= 2 and with_numbers >= len(filled) / 2


def _cell_text(cell: Any) -> str:
    if type(cell) is not float:
        return " ".join(str(cell).splitlines())
    text = repr(cell).removesuffix(".0")
    # A stored 1.234 is certainly not a thousand and more, and a fourth decimal says so.
    return text + "0" if text[-4:-3] == "." else text


def _as_text(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell_text, row) for row in rows)
    return text.getvalue().encode()
