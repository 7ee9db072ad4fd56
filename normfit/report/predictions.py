"""Predictions as CSV or JSON, written as they come."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from normfit.fit.predict import Columns, Prediction
from normfit.numerics.arrays import Floats
from normfit.report.text import escaped
from normfit.table.block import Levels

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"\s*[-+](?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?%?\s*")
_NEEDS_QUOTES = re.compile(r'[",\r\n;\t]')


def csv_cell(text: str) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")


def _numbers(values: Floats, gap: bytes) -> list[bytes]:
    """The shortest spelling that reads back exactly; orjson writes it ten times as fast as repr."""
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].replace(b"null", gap).split(b",")


def _interleaved(cells: list[list[bytes]], leads: list[bytes], end: bytes) -> bytes:
    rows, step = len(cells[0]), 2 * len(cells) + 1
    parts = [part for lead in leads for part in (lead, b"")] + [end]
    parts *= rows
    for place, column in enumerate(cells):
        parts[2 * place + 1 :: step] = column
    return b"".join(parts)


def _cells(block: Columns, spell: Any, gap: bytes) -> list[list[bytes]]:
    return [
        column.spelt(spell, gap) if isinstance(column, Levels) else _numbers(column, gap) for column in block.values()
    ]


def csv_chunks(prediction: Prediction, *, for_terminal: bool) -> Iterator[bytes]:
    def spell(text: str) -> bytes:
        return csv_cell(escaped(text) if for_terminal else text)

    header, leads = b",".join(map(spell, prediction.names)) + b"\n", [b""] + [b","] * (len(prediction.names) - 1)
    for block in prediction.blocks():
        yield header + _interleaved(_cells(block, spell, b""), leads, b"\n")
        header = b""


def json_chunks(prediction: Prediction) -> Iterator[bytes]:
    leads = [b"," + orjson.dumps(name) + b":" for name in prediction.names]
    leads[0], opening = b",\n{" + leads[0][1:], b'{"command":"predict","predictions":['
    for block in prediction.blocks():
        records = _interleaved(_cells(block, orjson.dumps, b"null"), leads, b"}")
        yield opening + records[1:] if opening else records
        opening = b""
    yield opening + b"\n]," + orjson.dumps(prediction.summary())[1:] + b"\n"
