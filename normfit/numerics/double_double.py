"""Double-double arithmetic: arrays of numbers held as the sum of two doubles, about 106 bits on every platform.

Sums use Knuth's TwoSum and products Dekker's TwoProduct. Matrix products use the Ozaki scheme: each factor is cut into
slices of so few bits that BLAS multiplies them without rounding.
"""

from dataclasses import dataclass, replace
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints, Sparse
from normfit.numerics.matrix import Matrix, dense_product, with_values

_PRECISION = 53  # bits in a double
_SPLITTER = 2.0**27 + 1  # Veltkamp's constant: cuts a double into two halves whose products are exact
_SLICES = 3
_MAX_BATCH_ROWS = 1 << 17  # a sum over this many rows leaves 18 bits to a slice, and three still cover a double
_NARROW_WIDTH = 100
_NARROW_BATCH_ROWS = 2048  # a narrow matrix's slices then stay in the cache

_Axis: TypeAlias = int | np.integer | slice | Ints | Bools | EllipsisType | None
Index: TypeAlias = _Axis | tuple[_Axis, ...]


@dataclass(slots=True)
class DoubleDouble:
    """`high` is the nearest double, and `low` what remains. It is indexed and broadcast like an ndarray."""

    high: Floats
    low: Floats

    __array_ufunc__ = None  # an ndarray on the left must defer to our operators

    @property
    def T(self) -> "DoubleDouble":
        return DoubleDouble(self.high.T, self.low.T)

    def __len__(self) -> int:
        return len(self.high)

    def copy(self) -> "DoubleDouble":
        return DoubleDouble(self.high.copy(), self.low.copy())

    def __getitem__(self, index: Index) -> "DoubleDouble":
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: Index, value: "Number | float") -> None:
        value = double_double(value)
        self.high[index] = value.high
        self.low[index] = value.low

    def __neg__(self) -> "DoubleDouble":
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: "Number | float") -> "DoubleDouble":
        other = double_double(other)
        total = _two_sum(self.high, other.high)
        return _two_sum(total.high, total.low + (self.low + other.low))

    def __sub__(self, other: "Number | float") -> "DoubleDouble":
        return self + -double_double(other)

    def __mul__(self, other: "Number | float") -> "DoubleDouble":
        other = double_double(other)
        product = _two_product(self.high, other.high)
        return _two_sum(product.high, product.low + (self.high * other.low + self.low * other.high))

    def __truediv__(self, other: "Number | float") -> "DoubleDouble":
        other = double_double(other)
        quotient = self.high / other.high
        remainder = self - other * quotient
        return _two_sum(quotient, remainder.high / other.high)

    def __matmul__(self, other: "Number") -> "DoubleDouble":
        """For two matrices."""
        other = double_double(other)
        if len(other) == 1:  # an outer product, which has no sums
            return self * other
        return _cross(_Slices(self.high.T, self.low.T), _Slices(other.high, other.low))

    def __radd__(self, other: Floats | float) -> "DoubleDouble":
        return self + other

    def __rsub__(self, other: Floats | float) -> "DoubleDouble":
        return double_double(other) - self

    def __rmul__(self, other: Floats | float) -> "DoubleDouble":
        return self * other

    def __rtruediv__(self, other: Floats | float) -> "DoubleDouble":
        return double_double(other) / self

    def __rmatmul__(self, other: Floats) -> "DoubleDouble":
        return double_double(other) @ self


# Code that takes a Number runs unchanged in either precision.
Number: TypeAlias = Floats | DoubleDouble


def double_double(value: Number | float) -> DoubleDouble:
    if isinstance(value, DoubleDouble):
        return value
    high = np.asarray(value, dtype=np.float64)
    return DoubleDouble(high, np.zeros_like(high))


def rounded(value: Number) -> Floats:
    """The nearest doubles."""
    return value.high if isinstance(value, DoubleDouble) else value


def in_precision_of(model: Number, value: Floats) -> Number:
    """`value` in the precision of `model`."""
    return double_double(value) if isinstance(model, DoubleDouble) else value


def add_in_place(target: Number, index: Index, values: Number) -> None:
    """target[index] += values, in the target's precision."""
    if isinstance(target, DoubleDouble):
        target[index] += values
    else:
        target[index] += rounded(values)


def _two_sum(left: Floats, right: Floats) -> DoubleDouble:
    """The exact sum."""
    total = left + right
    right_part = total - left
    left_part = total - right_part
    return DoubleDouble(total, (left - left_part) + (right - right_part))


def _split(value: Floats) -> tuple[Floats, Floats]:
    scaled = _SPLITTER * value
    high = scaled - (scaled - value)
    return high, value - high


def _two_product(left: Floats, right: Floats) -> DoubleDouble:
    """The exact product."""
    product = left * right
    left_high, left_low = _split(left)
    right_high, right_low = _split(right)
    error = (left_high * right_high - product) + left_high * right_low + left_low * right_high
    return DoubleDouble(product, error + left_low * right_low)


def _stored_values(matrix: Floats | Sparse) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.data


class _Slices:
    """A dense or sparse matrix, high + low, cut into slices from its leading bits down.

    `remainders[k]` is what is left after `slices[k]`. Either is None where it is all zero.
    """

    def __init__(self, high: Floats | Sparse, low: Floats | Sparse) -> None:
        self.whole = high
        self.width: int = high.shape[1]
        self.slices: list[Floats | Sparse | None] = []
        self.remainders: list[Floats | Sparse | None] = []

        # A product of two slices, summed over all rows, must fit in a double.
        bits_for_sum = max(int(high.shape[0]) - 1, 1).bit_length()
        bits = (_PRECISION - bits_for_sum) // 2
        if isinstance(high, np.ndarray):
            column_max = np.abs(high).max(axis=0, initial=0)
        else:
            column_max = abs(high).max(axis=0).toarray()[high.indices]
        # Adding and taking away this number rounds a value to the slice's last bit.
        rounder = np.ldexp(1.5, np.frexp(column_max)[1] + _PRECISION - 1 - bits)
        remainder = DoubleDouble(_stored_values(high), _stored_values(low))
        for _ in range(_SLICES):
            leading = (remainder.high + rounder) - rounder
            remainder = _two_sum(remainder.high - leading, remainder.low)
            self.slices.append(self._as_matrix(leading))
            self.remainders.append(self._as_matrix(remainder.high))
            rounder = rounder * 2.0**-bits

    def _as_matrix(self, values: Floats) -> Floats | Sparse | None:
        if not values.any():
            return None
        return values if isinstance(self.whole, np.ndarray) else with_values(self.whole, values)


def _cross(left: _Slices, right: _Slices) -> DoubleDouble:
    """left' right. The six leading products of slices are exact; the rest, below 2^-53 of the whole, need not be."""
    trailing = [*zip(left.slices, reversed(right.remainders), strict=True), (left.remainders[-1], right.whole)]
    trailing_sum = np.zeros((left.width, right.width))
    for first, second in trailing:
        if first is not None and second is not None:
            trailing_sum += dense_product(first.T, second)

    total = double_double(trailing_sum)
    for order in reversed(range(_SLICES)):  # the smallest products first
        for index in range(order + 1):
            first, second = left.slices[index], right.slices[order - index]
            if first is not None and second is not None:
                total = total + dense_product(first.T, second)
    return total


@dataclass(frozen=True)
class DoubleDoubleMatrix:
    """The sum of two matrices that have the same pattern of non-zeros."""

    high: Matrix
    low: Matrix

    def _slices(self, rows: slice) -> list[tuple[_Slices, Ints]]:
        pairs = zip(self.high.take(rows).parts, self.low.take(rows).parts, strict=True)
        return [(_Slices(high, low), columns) for (high, columns), (low, _) in pairs]

    def scale_rows(self, factors: Floats) -> "DoubleDoubleMatrix":
        dense = DoubleDouble(self.high.dense, self.low.dense) * factors[:, None]
        high, low = replace(self.high, dense=dense.high), replace(self.low, dense=dense.low)
        if high.sparse is None or low.sparse is None:
            return DoubleDoubleMatrix(high, low)
        cells = DoubleDouble(high.sparse.data, low.sparse.data) * np.repeat(factors, np.diff(high.sparse.indptr))
        return DoubleDoubleMatrix(
            replace(high, sparse=with_values(high.sparse, cells.high)),
            replace(low, sparse=with_values(low.sparse, cells.low)),
        )

    def cross(self, other: "DoubleDoubleMatrix") -> DoubleDouble:
        """self' other."""
        total = double_double(np.zeros((self.high.width, other.high.width)))
        is_narrow = self.high.sparse is None and self.high.width <= _NARROW_WIDTH
        step = _NARROW_BATCH_ROWS if is_narrow else _MAX_BATCH_ROWS
        for start in range(0, len(self.high), step):
            rows = slice(start, start + step)
            lefts = self._slices(rows)
            rights = lefts if other is self else other._slices(rows)
            for left, left_columns in lefts:
                for right, right_columns in rights:
                    total[np.ix_(left_columns, right_columns)] += _cross(left, right)
        return total

    def __matmul__(self, coefficients: DoubleDouble) -> DoubleDouble:
        total = double_double(np.zeros(len(self.high)))
        matrix = DoubleDouble(self.high.toarray(), self.low.toarray())
        for column in np.flatnonzero(coefficients.high):
            total = total + matrix[:, column] * coefficients[column]
        return total
