"""JSON Lines: an object for each row."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson
import pandas as pd

from normfit.errors import InputError, quoted
from normfit.table import text as texts
from normfit.table.cells import trimmed
from normfit.table.formats.frames import frame_cells
from normfit.table.reader import Cells, Reader, Request
from normfit.table.text import Chunk, Text, TextPartition

_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:')


def is_json(lines: list[str]) -> bool:
    return bool(_JSON_START.match("".join(lines[:5])))


def json_lines_reader(text: Text, lines: list[str], first_line: int) -> Reader:
    sample = Chunk(b"", text.source.label, text.encoding, first_line)
    rows = [_parsed(line, sample, number) for number, line in enumerate(lines) if line.strip()]
    # The fullest row gives the order, so that the last column is the same wherever a key is left out.
    keys = tuple(dict.fromkeys(key for row in [max(rows, key=len), *rows] for key in row))
    parser = _Parser(keys)
    return Reader(
        label=text.source.label,
        names=[trimmed(key) for key in keys],
        has_header=True,
        partitions=lambda _: (TextPartition(span, parser) for span in text.spans(texts.CHUNK_BYTES, first_line)),
        notes=("JSON Lines",),
        unused_options=("header", "sheet", "literal"),
    )


def _parsed(line: str, chunk: Chunk, number: int) -> dict[str, Any]:
    try:
        # Python writes NaN, which is not JSON and which only its own parser reads.
        row = json.loads(line) if "NaN" in line or "Infinity" in line else orjson.loads(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise InputError(f"{chunk.where(number)}: this is not one JSON object. JSON is read with one on each line.")
    return row


def _cell(value: object) -> object:
    return orjson.dumps(value).decode() if isinstance(value, bool | list | dict) else value


@dataclass(frozen=True)
class _Parser:
    keys: tuple[str, ...]

    def __call__(self, chunk: Chunk, request: Request) -> Cells:
        lines = chunk.lines()
        numbers = [number for number, line in enumerate(lines) if line.strip()]
        rows = [_parsed(lines[number], chunk, number) for number in numbers]
        known = frozenset(self.keys)
        for number, row in zip(numbers, rows, strict=True):
            if not known.issuperset(row):
                raise InputError(
                    f"{chunk.where(number)}: the key {quoted(min(row.keys() - known))} is in none of the first lines. "
                    "Give it there too, with null for no value."
                )
        columns = {}
        for at, key in enumerate(self.keys):
            values = [row.get(key) for row in rows]
            if at not in request.text and set(map(type, values)) <= {float, type(None)}:
                columns[at] = np.array(values, np.float64)
            else:
                columns[at] = np.array([_cell(value) for value in values], object)
        cells = frame_cells(pd.DataFrame(columns), request.text)
        return replace(cells, lines=np.array(numbers, np.intp), line_count=len(lines) - 1)
