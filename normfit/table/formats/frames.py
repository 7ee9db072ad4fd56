"""DataFrames, whose columns have types already. Several formats arrive as these."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Sparse
from normfit.table.block import Levels
from normfit.table.dates import SECONDS_PER_DAY, days_of
from normfit.table.reader import Cells, Partition, Request

PARTITION_CELLS = 1 << 19
FEWEST_ROWS = 1_000
NO_TEXT_OPTIONS = ("sep", "header", "skip_rows", "lines", "encoding", "sheet", "literal")
_DOUBLE = np.dtype(np.float64)
_NUMBER_TYPES = {float, int, Decimal, np.float64, np.float32, np.int64, np.int32}


def partition_rows(width: int) -> int:
    return max(PARTITION_CELLS // max(width, 1), FEWEST_ROWS)


def _levels(column: "pd.Series[Any]") -> Levels:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, cells = column.cat.codes.to_numpy(np.intp), column.cat.categories
    else:
        try:
            codes, cells = pd.factorize(column)
        except TypeError:  # cells that are lists or the like
            codes, cells = pd.factorize(column.map(str, na_action="ignore"))
    spellings = cells.to_numpy() if cells.dtype == np.float32 else cells.tolist()
    return Levels(codes, list(map(str, spellings))).take(slice(None))


def _split_objects(column: "pd.Series[Any]") -> tuple[Floats, Levels]:
    """The cells that are numbers, and the others."""
    is_number = column.map(type).isin(_NUMBER_TYPES).to_numpy()
    numbers = np.full(len(column), np.nan)
    numbers[is_number] = pd.to_numeric(column[is_number].map(_within_double)).to_numpy(np.float64)
    return numbers, _levels(column.mask(is_number))


def _within_double(number: Any) -> float:
    return float(Decimal(number) if isinstance(number, int) else number)


def frame_cells(
    frame: pd.DataFrame,
    as_text: frozenset[int] = frozenset(),
    *,
    first_row: int = 0,
    all_objects_are_text: bool = False,
) -> Cells:
    """The frame is taken apart once, since pandas pays for each column in every later operation."""
    dtypes = frame.dtypes.tolist()
    lines = np.arange(len(frame) - first_row)
    if not as_text and all(dtype == _DOUBLE for dtype in dtypes):
        return Cells(frame.to_numpy().T[:, first_row:], lines, line_count=len(lines))
    are_numbers = np.array([dtype.kind in "fiu" and at not in as_text for at, dtype in enumerate(dtypes)], bool)
    numbers = np.full((len(dtypes), len(frame)), np.nan)
    numbers[are_numbers] = frame.iloc[:, are_numbers].to_numpy(np.float64, na_value=np.nan).T
    numbers = numbers[:, first_row:]
    text, unused, dates = {}, {}, set()
    for at in np.flatnonzero(~are_numbers).tolist():
        column, kind = frame.iloc[first_row:, at], dtypes[at].kind
        if kind == "S" and all_objects_are_text:
            unused[at] = column.to_numpy()
        elif at in as_text or all_objects_are_text:
            text[at] = _levels(column)
        elif kind == "M":
            numbers[at] = days_of(column)
            dates.add(at)
        elif kind == "m":
            numbers[at] = column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan) / SECONDS_PER_DAY
        elif dtypes[at] == np.dtype(object) and pd.api.types.infer_dtype(column) != "string":
            numbers[at], text[at] = _split_objects(column)
        else:
            text[at] = _levels(column)
    return Cells(
        numbers,
        lines,
        text={at: levels for at, levels in text.items() if levels.names},
        unused=unused,
        dates=frozenset(dates),
        single_precision=frozenset(at for at, dtype in enumerate(dtypes) if dtype.kind == "f" and dtype.itemsize == 4),
        line_count=len(lines),
    )


@dataclass(frozen=True)
class FramePartition:
    frame: pd.DataFrame
    label: str
    rows_before: int
    share: float | None
    sparse: Sparse | None = None

    @property
    def size(self) -> int:
        return 8 * self.frame.size

    def read(self, request: Request) -> Cells:
        return replace(frame_cells(self.frame, request.text), sparse=self.sparse)

    def where(self, line: int) -> str:
        return f"{self.label}, row {self.rows_before + line + 1}"


def frame_partitions(frame: pd.DataFrame, label: str, sparse: Sparse | None = None) -> Iterator[Partition]:
    step = partition_rows(frame.shape[1] if sparse is None else sparse.nnz // max(len(frame), 1))
    for start in range(0, len(frame), step):
        rows = slice(start, start + step)
        part = frame if len(frame) <= step else frame.iloc[rows]
        share = min((start + step) / len(frame), 1)
        yield FramePartition(part, label, start, share, None if sparse is None else sparse[rows])


def categorical_columns(frame: pd.DataFrame) -> frozenset[int]:
    return frozenset(at for at, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype))
