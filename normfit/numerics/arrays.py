"""Names for the array types."""

import math
from typing import TYPE_CHECKING, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer]
Bools: TypeAlias = NDArray[np.bool_]

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    Sparse: TypeAlias = csr_array[np.float64, tuple[int, int]]
else:
    # Importing scipy.sparse takes longer than a small fit, so annotations get a stand-in at run time.
    Sparse = object

EPSILON = float(np.finfo(np.float64).eps)


def finite_or_none(value: SupportsFloat | None) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    return float(value)


def row_sums_of_squares(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", matrix, matrix)
    return squares
