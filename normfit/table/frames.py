"""Tables whose columns already have types: a DataFrame or a Parquet file."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from normfit import limits
from normfit.errors import InputError
from normfit.table.cells import trimmed
from normfit.table.reader import Cells, Columns, Piece, Request
from normfit.table.source import Source

_PIECE_CELLS = 1 << 19


def _piece_rows(width: int) -> int:
    return max(_PIECE_CELLS // max(width, 1), 1000)


class FrameReader:
    is_sparse, decimal, decimal_in_doubt = False, ".", False

    def __init__(self, label: str, names: list[str] | int, frames: Callable[[], Iterator[pd.DataFrame]]) -> None:
        """`names` is the number of columns where they have none."""
        self.label, self._frames = label, frames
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
        return Cells(Columns.of(frame), lambda row: f"{self.label}, row {start + row + 1}")


def has_names(frame: pd.DataFrame) -> bool:
    return not frame.columns.equals(pd.RangeIndex(frame.shape[1]))


def dataframe_reader(frame: pd.DataFrame) -> FrameReader:
    step = _piece_rows(frame.shape[1])
    names = [str(name) for name in frame.columns] if has_names(frame) else frame.shape[1]
    return FrameReader("the data", names, lambda: (frame.iloc[at : at + step] for at in range(0, len(frame), step)))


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
