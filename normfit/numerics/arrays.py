"""Names for the array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy's own annotations widen float64 to floating[Any] at nearly every operation.
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)


def finite_or_none(value: Any) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
