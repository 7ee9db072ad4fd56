"""An active-set method for the lasso, on inner products.

    minimise b'G b - 2 c'b + 2 sum(t_j |b_j|),   where G has a diagonal near 1

While the signs of b are fixed this is a linear system on the support. So the method solves that system, drops a weight
that reaches 0 on the way, and lets in the column whose product with the residual most exceeds its threshold t_j. A
weight outside the support is exactly 0. The same code runs in doubles and in double-double.
"""

import numpy as np

from normfit.numerics.arrays import EPSILON, Floats, Ints, row_sums_of_squares
from normfit.numerics.double_double import DoubleDouble, Index, Number, add_in_place, in_precision_of, rounded

_ROUNDINGS = 16  # a sum is taken to be uncertain by this many roundings of its terms
_DOUBLE_DOUBLE_EPSILON = 1e-30  # its matrix products keep a few bits fewer than its 106
_ENTRIES_PER_COLUMN = 20  # a column seldom enters more than twice; the limit only stops a cycle of rounding errors
_REFINEMENTS = 2  # Newton steps on the final support: the second removes the rounding of the first


class ActiveSet:
    """Each solution is the start of the next. Vectors are held as matrices of one column, as double-double needs."""

    def __init__(self, gram: Number, products: Number) -> None:
        size = len(gram)
        self._gram, self._products = gram, products
        self._rounding = _ROUNDINGS * (_DOUBLE_DOUBLE_EPSILON if isinstance(gram, DoubleDouble) else EPSILON)
        self.weights = in_precision_of(gram, np.zeros((size, 1)))
        self._signs = np.zeros((size, 1))
        self._support: Ints = np.zeros(0, np.intp)
        # Both grow in place, in the order of the support.
        self._root_space = in_precision_of(gram, np.zeros((size, size)))
        self._row_space = in_precision_of(gram, np.zeros((size, size)))

    @property
    def _root(self) -> Number:
        """R, with R R' the inverse of G on the support."""
        return self._root_space[: len(self._support), : len(self._support)]

    @property
    def condition(self) -> float:
        """The largest variance inflation factor on the support."""
        return float(row_sums_of_squares(rounded(self._root)).max(initial=1.0))

    def residual_products(self) -> Number:
        """c - G b: each column's product with the residual."""
        if not len(self._support):
            return self._products
        return self._products - self._row_space[: len(self._support)].T @ self.weights[self._support]

    def solve(self, thresholds: Floats) -> None:
        """`thresholds` is a column. The caller judges the outcome, by the duality gap."""
        is_refused = np.zeros(len(thresholds), bool)
        self._settle(thresholds)
        for _ in range(_ENTRIES_PER_COLUMN * len(thresholds)):
            products = self.residual_products()
            signs = np.sign(rounded(products))
            excess = products * signs - thresholds
            candidates = np.where(is_refused | (self._signs[:, 0] != 0), 0.0, rounded(excess)[:, 0])
            column = int(np.argmax(candidates))
            term_sizes = np.abs(rounded(self.weights)).sum() + abs(rounded(self._products)[column, 0])
            if candidates[column] <= self._rounding * term_sizes:
                break
            is_refused[column] = not self._enter(column, signs[column, 0], excess[column, 0])
        self._settle(thresholds)

    def _settle(self, thresholds: Floats) -> None:
        """To the minimum over the support, less the weights that reach 0 on the way."""
        full_steps = 0
        while len(self._support) and full_steps < _REFINEMENTS:
            slopes = (self.residual_products() - thresholds * self._signs)[self._support]
            direction = self._root @ (self._root.T @ slopes)
            place, distance = self._first_zero(direction)
            if distance > 1:
                add_in_place(self.weights, self._support, direction)
                full_steps += 1
            else:
                add_in_place(self.weights, self._support, direction * self._distance_to_zero(place, direction))
                self._drop(place)
                full_steps = 0

    def _enter(self, column: int, sign: float, excess: Number) -> bool:
        """Grow this weight while the others stay at their minimum. False if rounding hides how far it should go.

        A column that depends on the support lowers only the penalty, so it grows until it has replaced another.
        """
        while True:
            relation, pivot = self._regressed_on_support(column)
            is_independent = rounded(pivot) > self._rounding * (1 + np.abs(rounded(relation)).sum()) ** 2
            direction = relation * -sign
            place, distance = self._first_zero(direction)
            if is_independent and rounded(excess / pivot) < distance:
                self._move(column, sign, direction, excess / pivot)
                self._add(column, sign, relation, pivot)
                return True
            if distance == np.inf:
                _assign(self.weights, column, np.zeros(1))
                return False
            step = self._distance_to_zero(place, direction)
            self._move(column, sign, direction, step)
            if is_independent:
                excess = excess - step * pivot
            self._drop(place)

    def _regressed_on_support(self, column: int) -> tuple[Number, Number]:
        """The column's coefficients on those of the support, and its residual sum of squares."""
        products = self._row_space[: len(self._support), column : column + 1]
        if not len(self._support):
            return products, self._gram[column, column]
        coordinates = self._root.T @ products
        return self._root @ coordinates, self._gram[column, column] - (coordinates.T @ coordinates)[0, 0]

    def _first_zero(self, direction: Number) -> tuple[int, float]:
        """The place in the support of the first weight to reach 0 along this direction, and how far away that is."""
        signs = self._signs[self._support, 0]
        speeds = -signs * rounded(direction)[:, 0]
        shrinking = np.flatnonzero(speeds > 0)
        if not len(shrinking):
            return -1, np.inf
        with np.errstate(over="ignore"):
            distances = (signs * rounded(self.weights)[self._support, 0])[shrinking] / speeds[shrinking]
        return int(shrinking[np.argmin(distances)]), float(distances.min())

    def _distance_to_zero(self, place: int, direction: Number) -> Number:
        distance: Number = -self.weights[self._support[place], 0] / direction[place, 0]
        return distance

    def _move(self, column: int, sign: float, direction: Number, step: Number) -> None:
        add_in_place(self.weights, self._support, direction * step)
        add_in_place(self.weights, column, step * sign)

    def _add(self, column: int, sign: float, relation: Number, pivot: Number) -> None:
        size = len(self._support)
        scale = 1 / _square_root(pivot)
        _assign(self._root_space, (size, slice(size)), np.zeros(size))
        _assign(self._root_space, (slice(size), size), -relation[:, 0] * scale)
        _assign(self._root_space, (size, size), scale)
        _assign(self._row_space, size, self._gram[column])
        self._support = np.append(self._support, column)
        self._signs[column] = sign

    def _drop(self, place: int) -> None:
        """A Householder reflection moves this weight's row of R into the last column, and both are then cut off."""
        last = len(self._support) - 1
        normal = self._root[place : place + 1].copy()
        length = _square_root((normal @ normal.T)[0, 0])
        add_in_place(normal, (0, last), length * np.copysign(1.0, rounded(normal)[0, last]))
        reflected = self._root - (self._root @ normal.T) * (normal * (2 / (normal @ normal.T)[0, 0]))
        _assign(reflected, place, reflected[last])
        _assign(self._root_space, (slice(last), slice(last)), reflected[:last, :last])
        _assign(self._row_space, place, self._row_space[last])
        column = int(self._support[place])
        _assign(self.weights, column, np.zeros(1))
        self._signs[column] = 0
        self._support[place] = self._support[last]
        self._support = self._support[:last]


def _assign(target: Number, index: Index, values: Number) -> None:
    if isinstance(target, DoubleDouble):
        target[index] = values
    else:
        target[index] = rounded(values)


def _square_root(square: Number) -> Number:
    """One step of Newton's method doubles the digits."""
    estimate = np.sqrt(rounded(square))
    return (square / estimate + estimate) * 0.5
