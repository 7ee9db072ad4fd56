"""Weka's ARFF, dense or sparse, and KEEL's form of it."""

import re
from dataclasses import dataclass, replace

import numpy as np

from normfit.errors import InputError
from normfit.table import text as texts
from normfit.table.formats.delimited import rewritten
from normfit.table.reader import Cells, Reader, Request, Skipped
from normfit.table.text import Chunk, Text, TextPartition

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_OUTPUT = re.compile(r"\s*@outputs?\s+([^,]+?)\s*", re.IGNORECASE)
_CELL = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,%]*)\s*(,?)")
_ESCAPE = re.compile(r"\\(.)")
_SPECIAL = re.compile(r"""['"%{]""")


def is_arff(lines: list[str]) -> bool:
    first = next((line.strip() for line in lines if line.strip() and not line.lstrip().startswith("%")), "")
    return first.lower().startswith("@relation")


def arff_reader(text: Text, first_line: int) -> Reader:
    header, data_line = _header_lines(text, first_line)
    attributes = [found for line in header if (found := _ATTRIBUTE.fullmatch(line))]
    if not attributes:
        raise InputError(f"{text.source.label} has no @attribute lines above its @data.")
    names = [_unquoted(found[1]) for found in attributes]
    first_levels = {
        at: _unquoted(_split(found[2][1:].rpartition("}")[0])[0])
        for at, found in enumerate(attributes)
        if found[2].startswith("{")
    }
    outputs = [found[1] for line in header if (found := _OUTPUT.fullmatch(line)) and found[1] in names]
    parser = _Parser(tuple(first_levels.get(at, "0") for at in range(len(names))))
    comments = [number for number, line in enumerate(header, first_line) if line.lstrip().startswith("%")]
    return Reader(
        label=text.source.label,
        names=names,
        has_header=True,
        partitions=lambda _: (TextPartition(span, parser) for span in text.spans(texts.CHUNK_BYTES, data_line)),
        notes=("ARFF",),
        unused_options=("header", "sheet", "literal"),
        skipped=tuple(Skipped(number, "a comment") for number in comments),
        top_line=data_line - 1,
        first_line=data_line,
        decimal=".",
        categorical=frozenset(first_levels),
        target=names.index(outputs[0]) if outputs else None,
    )


def _header_lines(text: Text, first_line: int) -> tuple[list[str], int]:
    """Those above @data, and the number of the line below it."""
    header: list[str] = []
    for chunk in text.chunks(texts.CHUNK_BYTES, first_line):
        for line in chunk.lines()[: None if chunk.is_last else -1]:
            if line.strip().lower().startswith("@data"):
                return header, first_line + len(header) + 1
            header.append(line)
    raise InputError(f"{text.source.label} starts as ARFF does, but has no @data line.")


def _split(line: str) -> list[str]:
    cells = []
    for found in _CELL.finditer(line):
        cells.append(found[1].strip())
        if not found[2]:
            break
    return cells


def _unquoted(cell: str) -> str:
    return _ESCAPE.sub(r"\1", cell[1:-1]) if re.fullmatch(_QUOTED, cell) else cell


@dataclass(frozen=True)
class _Parser:
    zeros: tuple[str, ...]  # what a sparse row means by leaving each column out

    def __call__(self, chunk: Chunk, request: Request) -> Cells:
        lines = [line.strip() for line in chunk.lines()]
        numbers = [number for number, line in enumerate(lines) if line and line[0] != "%"]
        rows = (self._cells(lines[number], chunk, number) for number in numbers)
        return replace(
            rewritten(rows, len(self.zeros), request),
            lines=np.array(numbers, np.intp),
            skipped=tuple(Skipped(number, "a comment") for number, line in enumerate(lines) if line.startswith("%")),
            line_count=len(lines) - 1,
        )

    def _cells(self, line: str, chunk: Chunk, number: int) -> list[str]:
        if line.startswith("{") and line.endswith("}"):
            cells = list(self.zeros)
            for pair in filter(None, _split(line[1:-1])):
                index, *value = pair.split(maxsplit=1)
                if not value or not index.isdecimal() or int(index) >= len(cells):
                    raise InputError(f"{chunk.where(number)}: '{pair}' is not an attribute's index and its value.")
                cells[int(index)] = _unquoted(value[0])
        elif _SPECIAL.search(line):
            cells = [_unquoted(cell) for cell in _split(line)]
        else:
            cells = [cell.strip() for cell in line.rstrip(",").split(",")]
        if len(cells) != len(self.zeros):
            raise InputError(f"{chunk.where(number)}: {len(cells)} values, for {len(self.zeros)} attributes.")
        return ["?" if cell == "<null>" else cell for cell in cells]
