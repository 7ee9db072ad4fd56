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


def stable_order(values: Ints) -> Ints:
    """NumPy sorts 16-bit numbers by radix, several times as fast."""
    offsets = values - values.min()
    return np.argsort(offsets.astype(np.min_scalar_type(offsets.max())), kind="stable")


def members_by_value(values: Ints) -> list[tuple[int, Ints]]:
    """Each value that occurs, in rising order, with the rows that have it."""
    if not len(values):
        return []
    order = stable_order(values)
    cuts = np.flatnonzero(np.diff(values[order])) + 1
    return [(int(values[members[0]]), members) for members in np.split(order, cuts)]
