"""The two-class problem.

Primal:  minimise |w|^2 / 2 + sum(C_i xi_i)      with  y_i (w.x_i + b) >= p_i - xi_i  and  xi_i >= 0.
Dual:    maximise sum(p alpha) - |sum(alpha_i y_i x_i)|^2 / 2   with  0 <= alpha_i <= C_i  and  sum(alpha y) = 0.

A row's score is w.x, without b, and its margin is y (w.x + b). The linear term p is the margin that each row is asked
for, which is 1 in classification. A row is free if 0 < alpha < C. The KKT conditions say that at the optimum the margin
is at least p where alpha = 0, exactly p on a free row, and at most p where alpha = C.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import EPSILON, Bools, Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.svm.kernels import Kernel, KernelMatrix
from normfit.svm.repeated import RepeatedKernelMatrix

# The duality gap sums over all rows, so one margin can be much further out than the gap suggests.
_KKT_PER_GAP_TOLERANCE = 1000
_MIN_KKT_TOLERANCE = 1e-6  # on columns of very different sizes, rounding allows little better


def kkt_tolerance_of(tolerance: float) -> float:
    """How far a margin may be from its KKT condition, given the tolerance of the duality gap."""
    return max(_KKT_PER_GAP_TOLERANCE * tolerance, _MIN_KKT_TOLERANCE)


@dataclass(frozen=True)
class Problem:
    rows: Matrix
    signs: Floats  # y
    upper_bounds: Floats  # C for each row; for a hard margin, a bound that no optimal alpha reaches
    required_margins: Floats  # p
    tolerance: float  # of the relative duality gap
    column_max_abs: Floats  # the largest magnitude in each column
    offsets: Floats  # the size of what centring took from each column
    kernel: Kernel | None = None
    is_hard: bool = False
    copies: int = 1  # `rows` is so many copies of the same rows, end to end; 2 in regression

    def __len__(self) -> int:
        return len(self.signs)

    @property
    def kkt_tolerance(self) -> float:
        return kkt_tolerance_of(self.tolerance)

    @cached_property
    def row_squares(self) -> Floats:
        return self.rows.row_squares()

    @cached_property
    def column_means(self) -> Floats:
        return self.rows.rmatvec(np.full(len(self), 1 / len(self)))

    @cached_property
    def covariance(self) -> Floats:
        """Only roughly, where a mean is large: but the columns come centred."""
        return self.rows.gram() / len(self) - np.outer(self.column_means, self.column_means)

    @cached_property
    def has_one_bound(self) -> bool:
        return bool(self.upper_bounds.min() == self.upper_bounds.max())

    @cached_property
    def has_unit_margins(self) -> bool:
        return bool((self.required_margins == 1).all())

    @property
    def distinct_rows(self) -> Matrix:
        return self.rows if self.copies == 1 else self.rows.take(slice(len(self) // self.copies))

    def for_each_copy(self, values: Floats) -> Floats:
        """Values of the distinct rows, as values of all."""
        return values if self.copies == 1 else np.concatenate([values] * self.copies)

    def kernel_matrix(self) -> KernelMatrix | RepeatedKernelMatrix:
        assert self.kernel
        rows = self.distinct_rows
        matrix = self.kernel.between(rows, rows)
        return matrix if self.copies == 1 else RepeatedKernelMatrix(matrix, np.arange(len(self)) % len(rows))

    def take(self, rows: Ints) -> "Problem":
        return replace(
            self,
            rows=self.rows.take(rows),
            signs=self.signs[rows],
            upper_bounds=self.upper_bounds[rows],
            required_margins=self.required_margins[rows],
            copies=1,
        )

    def is_free(self, alpha: Floats) -> Bools:
        return (alpha > 0) & (alpha < self.upper_bounds)

    def margins(self, weights: Floats, intercept: float) -> Floats:
        """Of a linear problem."""
        return self.signs * (self.rows @ weights + intercept)

    def violations(self, alpha: Floats, margins: Floats) -> Floats:
        """How far each row is from its KKT condition."""
        excess = margins - self.required_margins
        too_far = np.where(alpha > 0, excess, 0.0)
        too_near = np.where(alpha < self.upper_bounds, -excess, 0.0)
        return np.maximum(too_far, too_near)

    def rounding_in_weights(self, alpha_sum: float) -> Floats:
        """How exactly sum(alpha y x) can be known."""
        return 2 * EPSILON * alpha_sum * self.column_max_abs

    def weight_residual(self, point: "Point", dual_weights: Floats | None = None) -> Floats:
        """w - sum(alpha y x), without the part that is only rounding, which would disturb the margins."""
        residual = point.weights - (
            self.rows.rmatvec(self.signs * point.alpha) if dual_weights is None else dual_weights
        )
        return np.where(np.abs(residual) > self.rounding_in_weights(float(np.abs(point.alpha).sum())), residual, 0.0)


@dataclass(frozen=True)
class Point:
    """w is carried beside the alphas: on a column of size 1e7, rebuilding it would lose the margins to cancellation."""

    alpha: Floats
    weights: Floats  # with a kernel, each row's coefficient in w
    intercept: float

    def for_bounds(self, old: Floats, new: Floats) -> "Point":
        """A start for another C: alphas at the old go to the new. If none was at it, a larger C changes nothing."""
        was_hard = np.isinf(old[0])
        if was_hard or (self.alpha < np.minimum(old, new)).all():
            return self
        return replace(self, alpha=self.alpha / old * new)
