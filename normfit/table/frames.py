"""Tables whose columns already have types: arrays in memory, or a Parquet file."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from normfit import limits
from normfit.errors import InputError
from normfit.numerics.matrix import Sparse
from normfit.table.arrays import Arrays, is_numbered
from normfit.table.cells import trimmed
from normfit.table.layout import Expected
from normfit.table.reader import Cells, Columns, Piece, Request
from normfit.table.source import Source

_PIECE_CELLS = 1 << 19


def _piece_rows(width: int) -> int:
    return max(_PIECE_CELLS // max(width, 1), 1000)


def _durations_in_days(frame: pd.DataFrame) -> pd.DataFrame:
    if not any(dtype.kind == "m" for dtype in frame.dtypes):
        return frame
    columns = [
        column.dt.total_seconds() / 86_400 if column.dtype.kind == "m" else column for _, column in frame.items()
    ]
    converted: pd.DataFrame = pd.concat(columns, axis=1)
    return converted


class FrameReader:
    decimal, decimal_in_doubt = ".", False

    def __init__(
        self,
        label: str,
        names: list[str] | int,
        frames: Callable[[], Iterator[pd.DataFrame]],
        sparse: Sparse | None = None,
    ) -> None:
        """`names` is the number of columns where they have none."""
        self.label, self._frames, self._sparse, self.is_sparse = label, frames, sparse, sparse is not None
        self.has_header = not isinstance(names, int)
        self.names = [""] * names if isinstance(names, int) else [trimmed(name) for name in names]
        self.notes: list[str] = []
        if len(self.names) > limits.COLUMNS:
            raise InputError(f"{label} has {len(self.names):,} columns, and the limit is {limits.COLUMNS:,}.")

    def pieces(self) -> Iterator[Piece]:
        start = 0
        for frame in self._frames():
            yield Piece(partial(self._parse, frame, start), len(frame), 8 * frame.size)
            start += len(frame)

    def _parse(self, frame: pd.DataFrame, start: int, request: Request) -> Cells:
        sparse = None if self._sparse is None else self._sparse[start : start + len(frame)]
        return Cells(
            Columns.of(_durations_in_days(frame)), lambda row: f"{self.label}, row {start + row + 1}", sparse=sparse
        )


def arrays_reader(arrays: Arrays, expected: Expected) -> FrameReader:
    frame, sparse = arrays.frame, arrays.sparse
    step = _piece_rows(frame.shape[1] if sparse is None else sparse.nnz // max(len(frame), 1))
    names = [str(name) for name in frame.columns]
    # Columns that pandas numbered can stand for a model's by position.
    by_position = is_numbered(frame) and not expected.names <= set(names)

    def frames() -> Iterator[pd.DataFrame]:
        return (frame.iloc[start : start + step] for start in range(0, len(frame), step))

    return FrameReader("the data", names if arrays.has_names and not by_position else len(names), frames, sparse)


def parquet_reader(source: Source) -> FrameReader:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError(f"{source.label} is a Parquet file, which needs pyarrow: pip install pyarrow") from None

    def frames() -> Iterator[pd.DataFrame]:
        with source.open() as stream:
            try:
                file = ParquetFile(stream)
                names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
                yield pd.DataFrame(columns=names)
                for batch in file.iter_batches(_piece_rows(len(names)), columns=names):
                    yield batch.to_pandas(ignore_metadata=True, date_as_object=False)
            except (pyarrow.ArrowException, OSError, ValueError):
                raise InputError(f"{source.label} is a truncated or damaged Parquet file. Export it again.") from None

    return FrameReader(source.label, list(next(frames()).columns), lambda: (frame for frame in frames() if len(frame)))
