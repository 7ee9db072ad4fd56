"""Predictions as CSV or JSON, written as they come."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
import orjson

from normfit.fit.predict import Prediction
from normfit.model.predictor import Columns
from normfit.numerics.arrays import Floats, Ints
from normfit.report.text import escaped
from normfit.table.block import Levels

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"\s*[-+](?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?%?\s*")
_NEEDS_QUOTES = re.compile(r'[",\r\n;\t]')


class Tabular(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    def blocks(self) -> Iterator[Columns]: ...


def csv_cell(text: str) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) and text.strip() not in ("-", "+"):
        text = "'" + text
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")


def _number_cells(values: Floats | Ints, *, missing: bytes) -> list[bytes]:
    """The shortest spelling that reads back exactly; orjson writes it ten times as fast as repr."""
    array = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return array[1:-1].replace(b"null", missing).split(b",")


def _cells_by_column(block: Columns, *, encode_text: Callable[[str], bytes], missing: bytes) -> list[list[bytes]]:
    return [
        column.spelt(encode_text, missing) if isinstance(column, Levels) else _number_cells(column, missing=missing)
        for column in block.values()
    ]


def _join_rows(columns: list[list[bytes]], *, prefixes: list[bytes], row_end: bytes) -> bytes:
    """Each row as prefix, cell, prefix, cell, ..., row_end. Filling by slices avoids a Python loop over the rows."""
    template = []
    for prefix in prefixes:
        template += [prefix, b""]
    template.append(row_end)
    parts = template * len(columns[0])
    for index, cells in enumerate(columns):
        first_slot = 2 * index + 1
        parts[first_slot :: len(template)] = cells
    return b"".join(parts)


def csv_chunks(prediction: Tabular, *, for_terminal: bool) -> Iterator[bytes]:
    def encode_text(text: str) -> bytes:
        return csv_cell(escaped(text) if for_terminal else text)

    header = b",".join(map(encode_text, prediction.names)) + b"\n"
    prefixes = [b"," for _ in prediction.names]
    prefixes[0] = b""
    for block in prediction.blocks():
        columns = _cells_by_column(block, encode_text=encode_text, missing=b"")
        yield header + _join_rows(columns, prefixes=prefixes, row_end=b"\n")
        header = b""


def json_chunks(prediction: Prediction) -> Iterator[bytes]:
    """One object: the predictions, a line for each, and then the summary."""
    first_key, *other_keys = [orjson.dumps(name) + b":" for name in prediction.names]
    prefixes = [b",\n{" + first_key, *(b"," + key for key in other_keys)]
    opening = b'{"command":"predict","predictions":['
    for block in prediction.blocks():
        columns = _cells_by_column(block, encode_text=orjson.dumps, missing=b"null")
        records = _join_rows(columns, prefixes=prefixes, row_end=b"}")
        if opening:
            records = opening + records.removeprefix(b",")
            opening = b""
        yield records
    summary = orjson.dumps(prediction.summary()).removeprefix(b"{")
    yield opening + b"\n]," + summary + b"\n"
