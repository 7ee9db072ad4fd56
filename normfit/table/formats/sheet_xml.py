"""What calamine does not tell of an xlsx sheet, read from its XML before it is loaded."""

import posixpath
import re
import zipfile
from dataclasses import dataclass
from typing import IO
from xml.etree import ElementTree

from normfit import limits
from normfit.errors import InputError

_BYTES_PER_CELL = 60  # of a sheet's XML, generously
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_CELL_START = rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*?(?<!/)>'
_FILLED_CELL = re.compile(_CELL_START + rb"\s*<(?:\w+:)?(?:v|f|is)\b")
_FORMULA_START = re.compile(rb"<(?:\w+:)?f[ >]")
_FORMULA_CELL = re.compile(rb"(%b)\s*<(?:\w+:)?f\b(.*?)</(?:\w+:)?c>" % _CELL_START, re.DOTALL)
_RESULT = re.compile(rb"<(?:\w+:)?(?:v|is)(?: [^>]*)?(?<!/)>(?!</)")  # neither <v /> nor <v></v>


@dataclass(frozen=True)
class SheetFacts:
    may_have_merged_cells: bool = True
    formulas_without_results: tuple[tuple[int, int], ...] = ()  # row and column, from 0


def sheet_facts(stream: IO[bytes], name: str, label: str) -> SheetFacts:
    """Refuses a sheet that is too large to hold."""
    if not zipfile.is_zipfile(stream):
        return SheetFacts()
    archive = zipfile.ZipFile(stream)
    too_large = InputError(f"{label} has a sheet of over {limits.SHEET_CELLS:,} cells. Save the table as CSV.")
    if any(member.file_size > _BYTES_PER_CELL * limits.SHEET_CELLS for member in archive.infolist()):
        raise too_large
    try:
        xml = archive.read(_member_of(archive, name))
    except (LookupError, StopIteration, RuntimeError, ElementTree.ParseError):  # another kind of workbook
        return SheetFacts()
    # The stated corner counts empty cells that only have a format, and calamine does not load those.
    corner = _DIMENSION.search(xml, 0, 4096)
    may_be_large = not corner or _extent([corner.groups()]) > limits.SHEET_CELLS
    if may_be_large and _extent(_FILLED_CELL.findall(xml)) > limits.SHEET_CELLS:
        raise too_large
    formulas = _FORMULA_CELL.findall(xml) if _FORMULA_START.search(xml) else []
    # A formula whose result is empty text has been calculated.
    without_results = [
        (int(row) - 1, _column_number(letters) - 1)
        for tag, letters, row, content in formulas
        if b't="str"' not in tag and not _RESULT.search(content)
    ]
    return SheetFacts(b"mergeCell" in xml, tuple(without_results))


def _member_of(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == name)
    link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
    return posixpath.normpath(posixpath.join("xl", target)).lstrip("/")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _extent(cells: list[tuple[bytes, ...]]) -> int:
    width = max(map(_column_number, {letters for letters, _ in cells}), default=0)
    return width * max((int(row) for _, row in cells), default=0)
