"""Arrays of numbers held as the sum of two doubles: about 106 bits, on every platform."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix, densified, with_values

_SPLITTER = 2.0**27 + 1  # cuts a double into two halves whose products are exact
_MOST_ROWS = 1 << 17  # three slices of 18 bits still cover a whole double


def _exact_sum(left: Any, right: Any) -> "DoubleDouble":
    total = left + right
    taken = total - left
    return DoubleDouble(total, (left - (total - taken)) + (right - taken))


def _halves(value: Any) -> tuple[Any, Any]:
    spread = _SPLITTER * value
    upper = spread - (spread - value)
    return upper, value - upper


def _exact_product(left: Any, right: Any) -> "DoubleDouble":
    product = left * right
    (a, b), (c, d) = _halves(left), _halves(right)
    return DoubleDouble(product, ((a * c - product) + a * d + b * c) + b * d)


@dataclass(slots=True)
class DoubleDouble:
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

    def __getitem__(self, index: Any) -> "DoubleDouble":
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        value = double_double(value)
        self.high[index], self.low[index] = value.high, value.low

    def __neg__(self) -> "DoubleDouble":
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: Any) -> "DoubleDouble":
        other = double_double(other)
        total = _exact_sum(self.high, other.high)
        return _exact_sum(total.high, total.low + (self.low + other.low))

    def __sub__(self, other: Any) -> "DoubleDouble":
        return self + -double_double(other)

    def __mul__(self, other: Any) -> "DoubleDouble":
        other = double_double(other)
        product = _exact_product(self.high, other.high)
        return _exact_sum(product.high, product.low + (self.high * other.low + self.low * other.high))

    def __truediv__(self, other: Any) -> "DoubleDouble":
        other = double_double(other)
        quotient = self.high / other.high
        return _exact_sum(quotient, (self - other * quotient).high / other.high)

    def __matmul__(self, other: Any) -> "DoubleDouble":
        right = double_double(other)
        if len(right) == 1:
            return self * right
        return _cross(_Slices(self.high.T, self.low.T), _Slices(right.high, right.low))

    __radd__ = __add__
    __rmul__ = __mul__


# Code that takes a Number runs unchanged in either precision.
Number = Any


def double_double(value: Any) -> DoubleDouble:
    if isinstance(value, DoubleDouble):
        return value
    high = np.asarray(value, dtype=np.float64)
    return DoubleDouble(high, np.zeros_like(high))


def rounded(value: Number) -> Floats:
    plain: Floats = value.high if isinstance(value, DoubleDouble) else value
    return plain


def in_precision_of(model: Number, value: Floats) -> Number:
    """`value` in the precision of `model`."""
    return double_double(value) if isinstance(model, DoubleDouble) else value


class _Slices:
    """A dense or sparse matrix cut into three slices so short that BLAS multiplies them without rounding."""

    def __init__(self, high: Any, low: Any) -> None:
        bits = (53 - max(high.shape[0] - 1, 1).bit_length()) // 2
        dense = isinstance(high, np.ndarray)
        if dense:
            rest, extra, reach = high, low, np.abs(high).max(axis=0, initial=0)
        else:
            rest, extra, reach = high.data, low.data, abs(high).max(axis=0).toarray()[high.indices]
        # Adding and taking away this number rounds a value to the slice's last bit.
        rounder = np.ldexp(1.5, np.frexp(reach)[1] + 52 - bits)
        slices, rests = [], []
        for _ in range(3):
            top = (rest + rounder) - rounder
            rest = rest - top
            slices.append(top)
            rests.append(_exact_sum(rest, extra))
            rest, extra = rests[-1].high, rests[-1].low
            rounder = rounder * 2.0**-bits

        def shaped(values: Floats) -> Any:
            if not values.any():
                return None
            return values if dense else with_values(high, values)

        self.width: int = high.shape[1]
        self.whole = high
        self.slices = [shaped(top) for top in slices]
        self.rests = [shaped(remainder.high) for remainder in rests]


def _cross(left: _Slices, right: _Slices) -> DoubleDouble:
    """left' right: the six leading products of slices are exact, and the others are below 2^-53 of the whole."""

    def products(pairs: list[tuple[Any, Any]]) -> list[Floats]:
        return [densified(a.T @ b) for a, b in pairs if a is not None and b is not None]

    small = [*zip(left.slices, reversed(right.rests), strict=True), (left.rests[2], right.whole)]
    exact = [(left.slices[i], right.slices[order - i]) for order in (2, 1, 0) for i in range(order + 1)]
    total = double_double(sum(products(small), np.zeros((left.width, right.width))))
    for product in products(exact):
        total = total + product
    return total


@dataclass(frozen=True)
class DoubleDoubleMatrix:
    """Two matrices with the same pattern of non-zeros, whose sum is meant."""

    high: Matrix
    low: Matrix

    def _slices(self, rows: slice) -> list[tuple[_Slices, Any]]:
        pairs = zip(self.high.take(rows).parts, self.low.take(rows).parts, strict=True)
        return [(_Slices(high, low), places) for (high, places), (low, _) in pairs]

    def cross(self, other: "DoubleDoubleMatrix") -> DoubleDouble:
        """self' other."""
        total = double_double(np.zeros((self.high.width, other.high.width)))
        step = _MOST_ROWS if self.high.sparse is not None or self.high.width > 100 else 2048
        for start in range(0, len(self.high), step):
            rows = slice(start, start + step)
            lefts = self._slices(rows)
            rights = lefts if other is self else other._slices(rows)
            for left, left_at in lefts:
                for right, right_at in rights:
                    total[np.ix_(left_at, right_at)] += _cross(left, right)
        return total

    def __matmul__(self, weights: DoubleDouble) -> DoubleDouble:
        total = double_double(np.zeros(len(self.high)))
        high, low = self.high.toarray(), self.low.toarray()
        for column in np.flatnonzero(weights.high):
            total = total + DoubleDouble(high[:, column], low[:, column]) * weights[column]
        return total
