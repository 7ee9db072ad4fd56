"""A reader for each format. The content decides which, not the file's name."""

import os

from normfit.errors import InputError
from normfit.options import ReadOptions
from normfit.table.formats.arff import arff_reader, is_arff
from normfit.table.formats.arrays import Data, arrays_reader
from normfit.table.formats.delimited import delimited_reader
from normfit.table.formats.json_lines import is_json, json_lines_reader
from normfit.table.formats.libsvm import is_libsvm, libsvm_reader
from normfit.table.formats.parquet import parquet_folder_reader, parquet_reader
from normfit.table.formats.stata import stata_reader
from normfit.table.reader import Expected, Reader
from normfit.table.source import Source
from normfit.table.text import Text

__all__ = ["Data", "arrays_reader", "file_reader"]

_SAMPLE_SIZES = (128 << 10, 2 << 20, 16 << 20)  # the first that gives enough lines is used
_ENOUGH_LINES = 12


def file_reader(path: str, options: ReadOptions, expected: Expected) -> Reader:
    if path != "-" and os.path.isdir(path):
        return parquet_folder_reader(path)
    source = Source.of(path)
    if source.format == "parquet":
        return parquet_reader(source)
    if source.format == "stata":
        return stata_reader(source)
    if source.format == "workbook":
        from normfit.table.formats.workbook import workbook_reader

        return workbook_reader(source, options, expected)
    first_line, last_line = options.line_range
    text = Text.of(source, options.encoding, last_line)
    lines = _first_lines(text, first_line)
    if options.sep is None:
        if is_arff(lines):
            return arff_reader(text, first_line)
        if is_json(lines):
            return json_lines_reader(text, lines, first_line)
        if is_libsvm(lines):
            return libsvm_reader(text, first_line)
    return delimited_reader(text, lines, options, expected)


def _first_lines(text: Text, first_line: int) -> list[str]:
    for size in _SAMPLE_SIZES:
        if (first := next(text.chunks(size, first_line), None)) is None:
            raise InputError(f"{text.source.label} has no rows from line {first_line} on.")
        first.require_sound()
        lines = first.lines()
        if first.is_last or sum(bool(line.strip()) and line[0] not in "#%" for line in lines) >= _ENOUGH_LINES:
            break
    return lines
