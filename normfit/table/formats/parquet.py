"""Parquet: one file, or a folder of them whose sub-folders, such as year=2020, are columns too."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from normfit.errors import InputError, listing
from normfit.table.cells import trimmed
from normfit.table.formats.frames import NO_TEXT_OPTIONS, FramePartition, frame_cells, partition_rows
from normfit.table.reader import Cells, Partition, Reader, Request
from normfit.table.source import Source

_BUFFER_BYTES = 256 << 10  # of each column, so that a large row group is not held whole
_LARGEST_GROUP = 2  # in partitions; one reader cuts a larger row group into batches
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _File:
    source: Source
    columns: list[str]
    keys: dict[str, str | None]  # the columns that its folders give

    @contextmanager
    def open(self) -> Iterator[Any]:
        try:
            import pyarrow
            from pyarrow.parquet import ParquetFile
        except ImportError:
            raise InputError(
                f"{self.source.label} is a Parquet file, which needs pyarrow: pip install pyarrow"
            ) from None
        with self.source.open() as stream:
            try:
                yield ParquetFile(stream, pre_buffer=False, buffer_size=_BUFFER_BYTES)
            except (pyarrow.ArrowException, OSError, ValueError):
                raise InputError(
                    f"{self.source.label} is a truncated or damaged Parquet file. Export it again."
                ) from None

    def frame(self, batch: Any) -> pd.DataFrame:
        import pyarrow

        # Beside a missing value, long whole numbers would be rounded to doubles.
        exact = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
        frame: pd.DataFrame = batch.to_pandas(
            ignore_metadata=True, date_as_object=False, types_mapper=exact.get, use_threads=False
        )
        for position, (name, value) in enumerate(self.keys.items()):
            frame.insert(position, name, pd.Series(value, index=frame.index, dtype="str"))
        return frame


@dataclass(frozen=True)
class _RowGroup:
    file: _File
    index: int
    rows_before: int
    size: int
    share: float

    def read(self, request: Request) -> Cells:
        with self.file.open() as parquet:
            frame = self.file.frame(parquet.read_row_group(self.index, self.file.columns, use_threads=False))
        return frame_cells(frame, request.text)

    def where(self, line: int) -> str:
        return f"{self.file.source.label}, row {self.rows_before + line + 1}"


def _partitions(files: list[_File]) -> Iterator[Partition]:
    for done, file in enumerate(files):
        step = partition_rows(len(file.columns))
        with file.open() as parquet:
            if sorted(set(parquet.schema_arrow.names) - file.keys.keys()) != sorted(file.columns):
                raise InputError(
                    f"{file.source.label} has the columns {listing(parquet.schema_arrow.names)}, but "
                    f"{files[0].source.label} has {listing(file.columns)}. Files in one folder need the same columns."
                )
            rows_before, total = 0, parquet.metadata.num_rows
            for index in range(parquet.num_row_groups):
                rows = parquet.metadata.row_group(index).num_rows
                if 0 < rows <= _LARGEST_GROUP * step and file.source.is_plain_file:
                    share = (done + (rows_before + rows) / total) / len(files)
                    yield _RowGroup(file, index, rows_before, 8 * rows * len(file.columns), share)
                    rows_before += rows
                    continue
                for batch in parquet.iter_batches(step, [index], file.columns, use_threads=False):
                    share = (done + (rows_before + len(batch)) / total) / len(files)
                    yield FramePartition(file.frame(batch), file.source.label, rows_before, share)
                    rows_before += len(batch)


def _reader(label: str, sources: list[Source], keys: list[dict[str, str | None]]) -> Reader:
    with _File(sources[0], [], {}).open() as parquet:
        schema = parquet.schema_arrow
        index = [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if name in schema.names]
    columns = [name for name in schema.names if name not in keys[0]]
    files = [_File(source, columns, own) for source, own in zip(sources, keys, strict=True)]
    names = [*keys[0], *columns]
    categorical = [name for name in columns if str(schema.field(schema.names.index(name)).type).startswith("dict")]
    return Reader(
        label=label,
        names=[trimmed(name) for name in names],
        has_header=True,
        partitions=lambda _: _partitions(files),
        unused_options=NO_TEXT_OPTIONS,
        categorical=frozenset(map(names.index, categorical)),
        row_names=frozenset(names.index(name) for name in index),
    )


def parquet_reader(source: Source) -> Reader:
    return _reader(source.label, [source], [{}])


def parquet_folder_reader(folder: str) -> Reader:
    """Names that start with a dot or an underscore are the writer's own records, such as _SUCCESS."""
    inside = sorted(path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    paths = [path for path in inside if not any(part.startswith((".", "_")) for part in path.parts)]
    sources = []
    for path in paths:
        sources.append(Source.of(Path(folder, path)))
        if sources[-1].format != "parquet":
            raise InputError(f"{folder} is a folder, and {path} in it is not Parquet. Name the files to read.")
    if not sources:
        raise InputError(f"{folder} is a folder without Parquet files. Name the files to read.")
    keys = [_partition_keys(path) for path in paths]
    for path, own in zip(paths, keys, strict=True):
        if list(own) != list(keys[0]):
            raise InputError(f"{folder}: {paths[0]} and {path} are partitioned by different columns.")
    return _reader(folder, sources, keys)


def _partition_keys(path: Path) -> dict[str, str | None]:
    pairs = [part.split("=", 1) for part in path.parent.parts if "=" in part]
    return {unquote(name): None if value == _MISSING_KEY else unquote(value) for name, value in pairs}
