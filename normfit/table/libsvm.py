"""LIBSVM's sparse text: a label, then index:value for each feature that is not zero."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from normfit import limits
from normfit.errors import InputError, quoted
from normfit.numerics.matrix import csr
from normfit.table import text as texts
from normfit.table.reader import Cells, Columns, Piece, Request
from normfit.table.text import Chunk, Text

_VALUE = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ROW = re.compile(rf"\s*(?:{_VALUE}|[A-Za-z_]\w*)(?:\s+qid:\d+)?(?:\s+\d+:{_VALUE})+\s*(?:#.*)?")
_PAIR = re.compile(rf"(\d+):({_VALUE})")
_CLOCK = re.compile(r"\s*\S+\s+\d\d?:[0-5]\d\s*")
_COMMENT_OR_QUERY = re.compile(rb"#[^\n]*|qid:\d+")
_LABEL = re.compile(rb"\n[ \t]*(\S+)")
_TOKEN_PER_LINE = bytes.maketrans(b" \t\r", b"\n\n\n")


def is_libsvm(lines: list[str]) -> bool:
    rows = [line for line in lines[:100] if len(line.split("#", 1)[0].split(maxsplit=1)) > 1][:20]
    matching = [row for row in rows if _ROW.fullmatch(row)]
    return len(matching) > len(rows) / 2 and not all(map(_CLOCK.fullmatch, matching))


class LibsvmReader:
    """The label is its one ordinary column; the features come as `Cells.sparse`."""

    is_sparse, has_header, decimal, decimal_in_doubt = True, False, ".", False

    def __init__(self, text: Text, skip_rows: int) -> None:
        self._text, self._skip_rows, self.label = text, skip_rows, text.label
        self.names, self.notes = [""], ["LIBSVM text"]

    def pieces(self) -> Iterator[Piece]:
        for chunk in self._text.chunks(texts.CHUNK_BYTES, self._skip_rows):
            yield Piece(partial(self._parse, chunk), chunk.line_count, len(chunk.data))

    def _parse(self, chunk: Chunk, request: Request) -> Cells:
        data = _COMMENT_OR_QUERY.sub(b"", chunk.data) if b"#" in chunk.data or b"q" in chunk.data else chunk.data
        # With its label replaced by -1:0 and each token on a line of its own, a chunk is a table of two columns.
        parts = _LABEL.split(b"\n" + data)
        labels = parts[1::2]
        try:
            with np.errstate(invalid="ignore"):  # pandas warns before it refuses an index such as 1e99
                tokens = pd.read_csv(
                    io.BytesIO(b" -1:0 ".join([b"", *parts[::2]]).translate(_TOKEN_PER_LINE)),
                    sep=":",
                    header=None,
                    dtype={0: np.int64, 1: np.float64},
                    quoting=csv.QUOTE_NONE,
                    na_filter=False,
                    low_memory=False,
                )
            names = pd.Series(b"\n".join(labels).decode().split(), dtype=object)
        except (ValueError, OverflowError):
            self._explain(chunk)
        indices, values = tokens[0].to_numpy()[1:], tokens[1].to_numpy()[1:]
        is_pair = indices >= 0
        starts = np.flatnonzero(~is_pair)
        sound = len(starts) == len(labels) == len(names) and np.isfinite(values).all()
        if not sound or indices.max(initial=0) > limits.DESIGN_COLUMNS or b":" in b"".join(labels):
            self._explain(chunk)
        bounds = np.append(starts, len(indices)) - np.arange(len(starts) + 1)
        shape = (len(labels), indices.max(initial=0) + 1)
        sparse = csr((values[is_pair], indices[is_pair].astype(np.int32), bounds.astype(np.int32)), shape=shape)
        sparse.sort_indices()
        if not sparse.has_canonical_format:
            self._explain(chunk)
        return Cells(Columns.of(names.to_frame()), partial(self._locate, chunk), sparse=sparse)

    def _rows(self, chunk: Chunk) -> list[tuple[str, Any]]:
        numbered = enumerate(self._text.lines(chunk), chunk.first_line)
        rows = [(f"{self.label}, line {number}", line.split("#", 1)[0].split()) for number, line in numbered]
        return [(where, tokens) for where, tokens in rows if tokens]

    def _locate(self, chunk: Chunk, row: int) -> str:
        return self._rows(chunk)[row][0]

    def _explain(self, chunk: Chunk) -> NoReturn:
        for where, (label, *tokens) in self._rows(chunk):
            if ":" in label:
                raise InputError(f"{where}: the label is missing before {quoted(label)}.")
            seen = set()
            for token in (token for token in tokens if not token.startswith("qid:")):
                if not (pair := _PAIR.fullmatch(token)) or not np.isfinite(float(pair[2])):
                    raise InputError(f"{where}: {quoted(token)} is not index:number, as LIBSVM text needs.")
                if (index := float(pair[1])) > limits.DESIGN_COLUMNS:
                    raise InputError(f"{where}: index {pair[1]} is past the limit of {limits.DESIGN_COLUMNS:,}.")
                if index in seen:
                    raise InputError(f"{where}: index {pair[1]} comes twice.")
                seen.add(index)
        raise InputError(f"{self.label}, from line {chunk.first_line}: this is not LIBSVM text.")
