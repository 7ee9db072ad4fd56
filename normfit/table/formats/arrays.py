"""What a Python caller passes in place of a path."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from normfit import limits
from normfit.errors import InputError, UsageError
from normfit.numerics.matrix import Sparse, csr
from normfit.output import FilePath
from normfit.table.cells import trimmed
from normfit.table.formats.frames import NO_TEXT_OPTIONS, categorical_columns, frame_partitions
from normfit.table.reader import Expected, Reader

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

Features: TypeAlias = "pd.DataFrame | ArrayLike | Mapping[str, ArrayLike] | sparray[Any, Any] | spmatrix[Any]"
# A path, several paths, a table in memory, or a pair (features, target).
Data: TypeAlias = "FilePath | Sequence[FilePath] | Features | tuple[Features, ArrayLike]"

TARGET_WITHOUT_HEADER = "y"
_LABEL = "the data"


def arrays_reader(data: Data, expected: Expected) -> Reader:
    features, target = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    sparse = None
    try:
        if hasattr(features, "tocsr"):
            sparse = _numbered_from_one(features)
            rows = sparse.shape[0]
            frame = pd.DataFrame(np.full(rows, np.nan) if target is None else np.asarray(target).reshape(rows))
            has_names = False
        else:
            frame, has_names = _joined(features, target)
    except (ValueError, TypeError) as error:
        raise UsageError(
            f"The data must be a path, a DataFrame, a 2-D array, or (features, target) with the same rows: {error}"
        ) from None
    names = [trimmed(str(name)) for name in frame.columns]
    # Columns that pandas numbered can stand for a model's by position.
    has_header = has_names and not (_is_numbered(frame) and not expected.names <= set(names))
    return Reader(
        label=_LABEL,
        names=names if has_header else [""] * len(names),
        has_header=has_header,
        partitions=lambda _: frame_partitions(frame, _LABEL, sparse),
        unused_options=NO_TEXT_OPTIONS,
        is_sparse=sparse is not None,
        categorical=categorical_columns(frame),
        strings=_string_columns(frame),
    )


def _string_columns(frame: pd.DataFrame) -> frozenset[int]:
    def holds_strings(column: "pd.Series[Any]") -> bool:
        values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        return pd.api.types.infer_dtype(values) == "string"

    return frozenset(
        at for at, dtype in enumerate(frame.dtypes) if dtype.kind == "O" and holds_strings(frame.iloc[:, at])
    )


def _is_numbered(frame: pd.DataFrame) -> bool:
    """Whether its columns are 0, 1, 2..., as pandas labels them when given no names."""
    return frame.columns.equals(pd.RangeIndex(frame.shape[1]))


def _numbered_from_one(matrix: Any) -> Sparse:
    """As LIBSVM text numbers its features."""
    rows = csr(matrix, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    if not np.isfinite(rows.data).all() or rows.shape[1] > limits.DESIGN_COLUMNS:
        raise InputError(f"A sparse matrix needs finite numbers, in at most {limits.DESIGN_COLUMNS:,} columns.")
    return csr((rows.data, rows.indices + 1, rows.indptr), shape=(rows.shape[0], rows.shape[1] + 1))


def _joined(features: Any, target: Any) -> tuple[pd.DataFrame, bool]:
    """One frame, and whether its columns have names."""
    frame = pd.DataFrame(features)
    has_names = isinstance(features, pd.DataFrame | dict) or not _is_numbered(frame)
    if target is None:
        return frame, has_names
    both_indexed = all(isinstance(part, pd.DataFrame | pd.Series) for part in (features, target))
    if both_indexed and not frame.index.equals(target.index) and frame.index.isin(target.index).all():
        raise ValueError("their indexes are in different orders. Sort them alike, or pass arrays.")
    name = (getattr(target, "name", None) or TARGET_WITHOUT_HEADER) if has_names else frame.shape[1]
    frame = frame.copy(deep=False)
    frame.insert(frame.shape[1], name, np.asarray(target).reshape(len(frame)))
    return frame, has_names
