"""LIBSVM's sparse text: a label, then index:value for each feature that is not zero."""

import csv
import io
import re
from dataclasses import replace
from typing import NoReturn

import numpy as np
import pandas as pd

from normfit import limits
from normfit.errors import InputError, quoted
from normfit.numerics.matrix import csr
from normfit.table import text as texts
from normfit.table.formats.frames import frame_cells
from normfit.table.reader import Cells, Reader, Request, Skipped
from normfit.table.text import Chunk, Text, TextPartition

_VALUE = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ROW = re.compile(rf"\s*(?:{_VALUE}(?:,\d+)*|[A-Za-z_]\w*)(?:\s+qid:\d+)?(?:\s+\d+:{_VALUE})+\s*(?:#.*)?")
_PAIR = re.compile(rf"(\d+):({_VALUE})")
_CLOCK = re.compile(r"\s*\S+\s+\d\d?:[0-5]\d\s*")
_COMMENT_OR_QUERY = re.compile(rb"#[^\n]*|qid:\d+")
_LABEL = re.compile(rb"\n[ \t]*(\S+)")
_TOKEN_PER_LINE = bytes.maketrans(b" \t\r", b"\n\n\n")


def is_libsvm(lines: list[str]) -> bool:
    rows = [line for line in lines[:100] if len(line.split("#", 1)[0].split(maxsplit=1)) > 1][:20]
    matching = [row for row in rows if _ROW.fullmatch(row)]
    return len(matching) > len(rows) / 2 and not all(map(_CLOCK.fullmatch, matching))


def libsvm_reader(text: Text, first_line: int) -> Reader:
    """The label is its one ordinary column; the features come as `Cells.sparse`."""
    return Reader(
        label=text.source.label,
        names=[""],
        has_header=False,
        partitions=lambda _: (TextPartition(span, _parse) for span in text.spans(texts.CHUNK_BYTES, first_line)),
        notes=("LIBSVM text",),
        unused_options=("sheet", "literal"),
        is_sparse=True,
        first_line=first_line,
        decimal=".",
    )


def _parse(chunk: Chunk, request: Request) -> Cells:
    data = _COMMENT_OR_QUERY.sub(b"", chunk.data) if b"#" in chunk.data or b"q" in chunk.data else chunk.data
    # With its label replaced by -1:0 and each token on a line of its own, a chunk is a table of two columns.
    parts = _LABEL.split(b"\n" + data)
    labels = b"\n".join(parts[1::2])
    row_count = len(parts) // 2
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
        names = pd.Series(labels.decode().split(), dtype=object)
    except (ValueError, OverflowError):
        _explain(chunk)
    indices = tokens[0].to_numpy()[1:]
    values = tokens[1].to_numpy()[1:]
    is_pair = indices >= 0
    starts = np.flatnonzero(~is_pair)
    is_sound = len(starts) == row_count == len(names) and np.isfinite(values).all()
    if not is_sound or indices.max(initial=0) > limits.DESIGN_COLUMNS or b":" in labels or b"," in labels:
        _explain(chunk)
    bounds = np.append(starts, len(indices)) - np.arange(len(starts) + 1)
    shape = (row_count, indices.max(initial=0) + 1)
    sparse = csr((values[is_pair], indices[is_pair].astype(np.int32), bounds.astype(np.int32)), shape=shape)
    sparse.sort_indices()
    if not sparse.has_canonical_format:
        _explain(chunk)
    line_count = texts.count_of(data, "\n")
    cells = replace(frame_cells(names.to_frame(), frozenset({0})), sparse=sparse, line_count=line_count)
    if row_count == line_count + (not chunk.data.endswith(b"\n")):
        return cells
    lines = [line.strip() for line in chunk.data.split(b"\n")]
    return replace(
        cells,
        lines=np.array([number for number, line in enumerate(lines) if line and not line.startswith(b"#")], np.intp),
        skipped=tuple(Skipped(number, "a comment") for number, line in enumerate(lines) if line.startswith(b"#")),
    )


def _explain(chunk: Chunk) -> NoReturn:
    for number, line in enumerate(chunk.lines()):
        if fault := _fault(line.split("#", 1)[0].split()):
            raise InputError(f"{chunk.where(number)}: {fault}.")
    raise InputError(f"{chunk.where(0)}, or below it: this is not LIBSVM text.")


def _fault(tokens: list[str]) -> str | None:
    if tokens and ":" in tokens[0]:
        return f"the label is missing before {quoted(tokens[0])}"
    if tokens and "," in tokens[0]:
        return f"the row has several labels ({tokens[0][:40]}), and a fit takes one. Write a file for each label"
    seen = set()
    for token in (token for token in tokens[1:] if not token.startswith("qid:")):
        if not (pair := _PAIR.fullmatch(token)) or not np.isfinite(float(pair[2])):
            return f"{quoted(token)} is not index:number, as LIBSVM text needs"
        if (index := float(pair[1])) > limits.DESIGN_COLUMNS:
            return f"index {pair[1]} is past the limit of {limits.DESIGN_COLUMNS:,}"
        if index in seen:
            return f"index {pair[1]} comes twice"
        seen.add(index)
    return None
