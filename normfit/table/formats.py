"""Choosing the reader for an input, by its content."""

from dataclasses import replace

from normfit.errors import InputError
from normfit.options import ReadOptions
from normfit.table.arrays import Arrays
from normfit.table.delimited import DelimitedReader
from normfit.table.frames import arrays_reader, parquet_reader
from normfit.table.layout import Expected
from normfit.table.libsvm import LibsvmReader, is_libsvm
from normfit.table.reader import Reader
from normfit.table.source import Source
from normfit.table.text import Text

_SAMPLE_SIZES = (128 << 10, 2 << 20, 16 << 20)  # the first that gives enough lines is used
_ENOUGH_LINES = 12


def open_reader(source: Source | Arrays, options: ReadOptions, expected: Expected) -> Reader:
    if isinstance(source, Arrays):
        return arrays_reader(source, expected)
    if source.format == "parquet":
        return parquet_reader(source)
    if source.format == "workbook":
        from normfit.table.workbook import sheet_as_text

        data, sheet = sheet_as_text(source, options.sheet)
        text, options = Text(data, source.label, "utf-8"), replace(options, sep="\t")
        reader = DelimitedReader(text, _first_lines(text, options.skip_rows), options, expected)
        reader.notes[0] = f"sheet {sheet}"
        return reader
    text = Text(source, source.label, options.encoding)
    lines = _first_lines(text, options.skip_rows)
    if options.sep is None and is_libsvm(lines):
        return LibsvmReader(text, options.skip_rows)
    return DelimitedReader(text, lines, options, expected)


def _first_lines(text: Text, skip_rows: int) -> list[str]:
    for size in _SAMPLE_SIZES:
        if (first := next(text.chunks(size, skip_rows), None)) is None:
            raise InputError(f"{text.label} has no rows" + (f" after --skip-rows {skip_rows}." if skip_rows else "."))
        chunk, lines = first, text.lines(first, lenient=True)
        if chunk.is_last or sum(bool(line.strip()) and line[0] != "#" for line in lines) >= _ENOUGH_LINES:
            break
    if not chunk.data.isascii():
        text.lines(chunk)  # a wrong encoding must not reach the column names
    return lines
