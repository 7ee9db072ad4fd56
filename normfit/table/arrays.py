"""What a Python caller passes in place of a path."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from normfit import limits
from normfit.errors import InputError, UsageError
from normfit.numerics.matrix import Sparse, csr

TARGET_WITHOUT_HEADER = "y"


@dataclass(frozen=True)
class Arrays:
    frame: pd.DataFrame
    has_names: bool
    sparse: Sparse | None = None  # features as LIBSVM text has them, from index 1; `frame` is then the target


def is_numbered(frame: pd.DataFrame) -> bool:
    """Whether its columns are 0, 1, 2..., as pandas labels them when given no names."""
    return frame.columns.equals(pd.RangeIndex(frame.shape[1]))


def _numbered_from_one(matrix: Any) -> Sparse:
    rows = csr(matrix, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    if not np.isfinite(rows.data).all() or rows.shape[1] > limits.DESIGN_COLUMNS:
        raise InputError(f"A sparse matrix needs finite numbers, in at most {limits.DESIGN_COLUMNS:,} columns.")
    return csr((rows.data, rows.indices + 1, rows.indptr), shape=(rows.shape[0], rows.shape[1] + 1))


def _joined(features: Any, target: Any) -> Arrays:
    if hasattr(features, "tocsr"):
        sparse = _numbered_from_one(features)
        labels = np.full(sparse.shape[0], np.nan) if target is None else np.asarray(target).reshape(sparse.shape[0])
        return Arrays(pd.DataFrame(labels), False, sparse)
    frame = pd.DataFrame(features)
    has_names = isinstance(features, pd.DataFrame | dict) or not is_numbered(frame)
    if target is None:
        return Arrays(frame, has_names)
    both_indexed = all(isinstance(part, pd.DataFrame | pd.Series) for part in (features, target))
    if both_indexed and not frame.index.equals(target.index) and frame.index.isin(target.index).all():
        raise ValueError("their indexes are in different orders. Sort them alike, or pass arrays.")
    name = (getattr(target, "name", None) or TARGET_WITHOUT_HEADER) if has_names else frame.shape[1]
    frame = frame.copy(deep=False)
    frame.insert(frame.shape[1], name, np.asarray(target).reshape(len(frame)))
    return Arrays(frame, has_names)


def arrays_of(data: Any) -> Arrays:
    try:
        return _joined(*data) if isinstance(data, tuple) and len(data) == 2 else _joined(data, None)
    except (ValueError, TypeError) as error:
        raise UsageError(
            f"The data must be a path, a DataFrame, a 2-D array, or (features, target) with the same rows: {error}"
        ) from None
