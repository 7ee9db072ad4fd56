"""Stata's .dta, which is held whole."""

import io
import struct
import warnings

import pandas as pd

from normfit import limits
from normfit.errors import InputError
from normfit.table.formats.frames import NO_TEXT_OPTIONS, categorical_columns, frame_partitions
from normfit.table.reader import Reader
from normfit.table.source import Source

_BYTES_PER_STORED_BYTE = 10  # most of its columns are single bytes, which become doubles where a value is missing


def stata_reader(source: Source) -> Reader:
    limits.require_memory(_BYTES_PER_STORED_BYTE * (source.size or 0), source.label, "Export it as CSV or Parquet.")
    with source.open() as stream:
        content = stream.read()
    try:
        frame = _read(content, with_labels=False)
    except (ValueError, struct.error, LookupError, OverflowError, MemoryError, StopIteration, TypeError):
        raise InputError(f"{source.label} is a truncated or damaged Stata file. Save it again.") from None
    frame = _with_value_labels(frame, content, source.label)
    return Reader(
        label=source.label,
        names=list(frame.columns),
        has_header=True,
        partitions=lambda _: frame_partitions(frame, source.label),
        unused_options=NO_TEXT_OPTIONS,
        categorical=categorical_columns(frame),
    )


def _read(content: bytes, *, with_labels: bool) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):
        return pd.read_stata(io.BytesIO(content), convert_categoricals=with_labels)


def _with_value_labels(frame: pd.DataFrame, content: bytes, label: str) -> pd.DataFrame:
    """A column is a category if each of its values has a label. With 99 alone labelled, age is still a number."""
    try:
        labelled = _read(content, with_labels=True)
    except (ValueError, struct.error, LookupError):
        raise InputError(f"{label} gives two values one label, or is damaged. Export it as CSV.") from None
    names = [labelled.columns[at] for at in categorical_columns(labelled)]
    whole = [name for name in names if all(isinstance(label, str) for label in labelled[name].cat.categories)]
    return frame.assign(**{name: labelled[name] for name in whole})
