"""Least squares, with or without a ridge, by the normal equation.

    minimise |y - X b|^2 + sum(penalty_j b_j^2),   that is,   (X'X + diag(penalty)) b = X'y

It is solved from the moments of [X, y] by a Cholesky factorisation. Forming X'X squares the condition number, so a
solution in doubles says whether it needs a step of iterative refinement, or moments in double-double.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import Bools, Floats, row_sums_of_squares
from normfit.numerics.double_double import DoubleDouble, Number, rounded
from normfit.regression.basis import Basis
from normfit.regression.cholesky import Factors, PerfectFitTest, factorise
from normfit.regression.moments import Moments

# Doubles lose about the condition number in the coefficients; up to here, 13 digits remain.
_MAX_CONDITION = 1e3
# Up to here the standard errors keep 10 digits, and one step of refinement restores the coefficients.
_MAX_REFINABLE_CONDITION = 3e5
_FEW_COLUMNS = 40  # for so few, double-double costs little more than that step
# The RSS is a difference of sums this much larger; up to here, the standard errors keep 10 digits.
_MAX_CANCELLATION = 1e5
_DOUBLE_RESOLUTION = 1e-7  # moments in doubles resolve a column's norm to about the root of their rounding
_DOUBLE_DOUBLE_RESOLUTION = 1e-13  # a column's residual must be this large for its square to keep six digits
_MAX_PERFECT_RSS = 1e-6  # of the target's variation; a larger RSS is real, however much the terms cancel


@dataclass(frozen=True)
class Solution:
    moments: Moments
    basis: Basis
    factors: Factors
    is_penalised: bool
    constant: Bools  # for each column and then the target
    diagonal: Floats  # of the matrix that was factorised, with any penalty
    correction: Floats | None = None  # to the coefficients that the factors give

    @property
    def kept(self) -> Bools:
        """The columns that do not depend on earlier ones."""
        return self.factors.kept[:-1]

    @property
    def rank(self) -> int:
        return int(self.kept.sum())

    @property
    def is_perfect(self) -> bool:
        if self.factors.kept[-1]:
            return False
        return not self.is_penalised or bool(self.constant[-1])  # a ridge leaves a residual in any other target

    @property
    def coefficients(self) -> Number:
        """Of the centred columns, for the centred target."""
        coefficients = -self.factors.combinations[:-1, -1]
        return coefficients if self.correction is None else coefficients + self.correction

    @property
    def root(self) -> Floats:
        """R, with R R' the inverse of X'X over the kept columns. The columns of X R are orthonormal."""
        return self.factors.root

    @property
    def effects(self) -> Floats:
        """The target's coordinates along the columns of X R: Q'y, in the terms of a QR factorisation."""
        columns = np.flatnonzero(self.kept)
        projections = self.factors.combinations[:-1, columns].T @ self.moments.gram[:-1, -1:]
        return rounded(projections)[:, 0] / np.sqrt(rounded(self.factors.pivots)[columns])

    @cached_property
    def sums_of_squares(self) -> tuple[float, float]:
        """The residual and the explained one."""
        if self.constant[-1]:
            return 0.0, 0.0
        gram = self.moments.gram
        total = gram[-1, -1]
        if self.basis.has_intercept:
            total = total - gram[0, -1] * gram[0, -1] / gram[0, 0]
        if self.is_perfect:
            return 0.0, float(rounded(total))
        if self.is_penalised:  # the last pivot includes the penalty
            combination = self.factors.combinations[:, -1:]
            residual = (combination.T @ (gram @ combination))[0, 0]
        else:
            residual = self.factors.pivots[-1]
        return max(float(rounded(residual)), 0.0), max(float(rounded(total - residual)), 0.0)

    @cached_property
    def _condition(self) -> float:
        """The largest uncentred variance inflation factor: an estimate of the scaled X'X's condition number."""
        return float((row_sums_of_squares(self.root) * self.diagonal[:-1]).max())

    @property
    def needs_correction(self) -> bool:
        """As with a category of many levels, whose baseline is a small difference of large sums."""
        return not isinstance(self.moments.gram, DoubleDouble) and self._condition > _MAX_CONDITION

    def corrected(self, products: Floats) -> "Solution":
        """After one step of iterative refinement. `products` is X'r, for the residuals r of these coefficients."""
        return replace(self, correction=self.root @ (products @ self.root))

    @property
    def is_in_doubt(self) -> bool:
        """Whether the rank, the coefficients or the RSS need moments in double-double."""
        if isinstance(self.moments.gram, DoubleDouble):
            return False
        dropped_nonzero = ~self.kept & (self.diagonal[:-1] > 0)
        if dropped_nonzero.any():
            return True
        is_refinable = not self.is_penalised and len(self.diagonal) > _FEW_COLUMNS
        if self._condition > (_MAX_REFINABLE_CONDITION if is_refinable else _MAX_CONDITION):
            return True
        rss, _ = self.sums_of_squares
        squared_terms = rounded(self.factors.combinations)[:, -1] ** 2 @ self.diagonal
        return bool(squared_terms > _MAX_CANCELLATION * rss)


def centred_gram(moments: Moments, has_intercept: bool) -> Floats:
    """The inner products about the means, or about 0 without an intercept."""
    gram = moments.gram
    if not has_intercept:
        return rounded(gram)
    means = gram[:1, :] / gram[0, 0]
    return rounded(gram - gram[:, :1] * means)


def variation_and_constants(moments: Moments, basis: Basis) -> tuple[Floats, Bools]:
    """Each column's sum of squares, about its mean if there is an intercept; and whether rounding could explain it."""
    gram = moments.gram
    squares = gram[np.arange(len(gram)), np.arange(len(gram))]
    norms = np.sqrt(rounded(squares))
    variation = rounded(squares - gram[0] * gram[0] / gram[0, 0] if basis.has_intercept else squares)
    noise = basis.noise(norms, moments.total_weight)
    if not isinstance(gram, DoubleDouble):
        noise = noise + _DOUBLE_RESOLUTION * norms
    return variation, variation <= noise**2


def solve(moments: Moments, basis: Basis, ridge: float = 0.0, standardize: bool = False) -> Solution:
    """With `standardize`, the ridge is on the coefficients of columns scaled to unit variance."""
    gram = moments.gram
    size = len(gram)
    is_double_double = isinstance(gram, DoubleDouble)

    variation, constant = variation_and_constants(moments, basis)
    data_noise = basis.noise(np.sqrt(np.diag(rounded(gram))), moments.total_weight)

    if ridge:
        penalties = np.full(size, float(ridge))
        if standardize:
            penalties *= np.where(constant, 0.0, variation / moments.total_weight)
        penalties[-1] = 0  # the target
        if basis.has_intercept:
            penalties[0] = 0
        gram = basis.penalised(gram, penalties)

    diagonal = np.diag(rounded(gram)).copy()
    resolution = _DOUBLE_DOUBLE_RESOLUTION if is_double_double else _DOUBLE_RESOLUTION
    perfect_fit = None
    if is_double_double and not constant[-1]:
        perfect_fit = PerfectFitTest(data_noise, max_rss=_MAX_PERFECT_RSS * variation[-1])
    factors = factorise(
        gram,
        noise=data_noise + resolution * np.sqrt(diagonal),
        max_rank=size if ridge else moments.rows,
        perfect_fit=perfect_fit,
    )
    return Solution(moments, basis, factors, is_penalised=ridge > 0, constant=constant, diagonal=diagonal)
