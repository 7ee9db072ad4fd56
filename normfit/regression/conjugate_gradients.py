"""Least squares from products with X and X' alone, for more columns than X'X can hold.

    minimise |y - X b|^2 + sum(penalty_j b_j^2)

The method is Paige and Saunders's LSQR, a stable form of conjugate gradients on the normal equation. The columns are
centred and scaled to unit norm (Jacobi's preconditioner) inside the products, so that sparse ones stay sparse.
"""

from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix
from normfit.options import Progress

TOLERANCE = 1e-12  # of the gradient, relative to the target's norm, with columns of unit norm
_LSQR_TOLERANCE = 1e-16  # iteration goes on to rounding level, since an ill-conditioned fit gains digits from it
# In exact arithmetic one step for each column would do; rounding delays that.
_STEPS_PER_COLUMN = 20
_MIN_STEP_LIMIT = 1_000
_MAX_STEP_LIMIT = 50_000
_NEGLIGIBLE_VARIANCE = 1e-14  # beside a column's mean square, this much is left of a constant by rounding


@dataclass(frozen=True)
class IterativeSolution:
    coefficients: Floats
    rss: float
    total: float  # the target's sum of squares, about its mean if there is an intercept
    steps: int
    gradient: float  # its largest element, in the terms of TOLERANCE

    @property
    def converged(self) -> bool:
        return self.gradient <= TOLERANCE


@dataclass(frozen=True)
class _Preconditioned:
    """The matrix [X - means; diag(root_penalties)] diag(scale). Its lower rows turn the ridge into least squares."""

    design: Matrix
    means: Floats  # all 0 without an intercept; with one, it is the first column
    root_penalties: Floats
    scale: Floats

    def coefficients(self, scaled: Floats) -> Floats:
        """Of the design's own columns."""
        coefficients = self.scale * scaled
        coefficients[0] -= self.means @ coefficients
        return coefficients

    def matvec(self, scaled: Floats) -> Floats:
        return np.concatenate([self.design @ self.coefficients(scaled), self.root_penalties * self.scale * scaled])

    def rmatvec(self, residuals: Floats) -> Floats:
        rows = len(self.design)
        products = self.design.rmatvec(residuals[:rows])
        centred: Floats = products - self.means * products[0]
        return self.scale * (centred + self.root_penalties * residuals[rows:])


def solve_iteratively(
    design: Matrix,
    target: Floats,
    has_intercept: bool,
    penalty: tuple[float, float | None],
    progress: Progress,
) -> IterativeSolution:
    """The design and the target already carry the roots of the row weights.

    `penalty` is the ridge, and the total row weight if it applies to standardised columns.
    """
    ridge, total_weight = penalty
    squares = design.column_squares()
    means = np.zeros(design.width)
    target_mean = 0.0
    if has_intercept:
        intercept_column = design @ np.eye(1, design.width)[0]
        means = design.rmatvec(intercept_column) / squares[0]
        target_mean = float(intercept_column @ target / squares[0])
        target = target - target_mean * intercept_column

    variation = squares - means**2 * squares[0]
    varies = variation > _NEGLIGIBLE_VARIANCE * squares
    penalties = np.where(varies, ridge, 0.0)
    if total_weight:
        penalties = penalties * np.abs(variation) / total_weight
    scale = np.zeros(design.width)  # a constant column gets no coefficient
    scale[varies] = 1 / np.sqrt((variation + penalties)[varies])

    matrix = _Preconditioned(design, means, np.sqrt(penalties), scale)
    padded_target = np.concatenate([target, np.zeros(design.width)])
    scaled, steps = _lsqr(matrix, padded_target, progress)

    residuals = padded_target - matrix.matvec(scaled)
    target_norm = float(np.linalg.norm(target)) or 1.0
    coefficients = matrix.coefficients(scaled)
    coefficients[0] += target_mean
    return IterativeSolution(
        coefficients=coefficients,
        rss=float(residuals[: len(target)] @ residuals[: len(target)]),
        total=float(target @ target),
        steps=steps,
        gradient=float(np.abs(matrix.rmatvec(residuals)).max()) / target_norm,
    )


def _lsqr(matrix: _Preconditioned, target: Floats, progress: Progress) -> tuple[Floats, int]:
    """The solution and the number of steps."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    def matvec(scaled: Floats) -> Floats:
        progress("Descending", None)
        return matrix.matvec(scaled)

    width = matrix.design.width
    operator = LinearOperator((len(target), width), matvec=matvec, rmatvec=matrix.rmatvec, dtype=np.float64)
    step_limit = min(max(_STEPS_PER_COLUMN * width, _MIN_STEP_LIMIT), _MAX_STEP_LIMIT)
    # One of LSQR's stopping tests is not invariant to the target's units. A power of two rescales it exactly.
    unit = np.ldexp(1.0, np.frexp(np.linalg.norm(target))[1])
    solution, _, steps, *_ = lsqr(
        operator, target / unit, atol=_LSQR_TOLERANCE, btol=_LSQR_TOLERANCE, conlim=0, iter_lim=step_limit
    )
    return unit * solution, steps
