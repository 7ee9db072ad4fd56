"""The normal equation X'X w = X'y, solved from the moments of [X, y]."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import DoubleDouble, Number, rounded
from normfit.regression.basis import Basis
from normfit.regression.cholesky import Factors, factorise
from normfit.regression.moments import Moments

# Doubles lose about this factor in the weights; up to here, 13 digits remain.
_MOST_AMPLIFICATION = 1e3
# Up to here the standard errors keep 10 digits, and one correction from the residuals restores the weights.
_MOST_CORRECTABLE = 3e5
_FEW_COLUMNS = 40  # for so few, double-double precision costs little more than that correction
# The RSS is a difference of sums this much larger; up to here, the standard errors keep 10 digits.
_MOST_CANCELLATION = 1e5
_DOUBLE_NOISE = 1e-7  # moments in doubles resolve a column's length to about the root of their rounding
_DOUBLE_DOUBLE_NOISE = 1e-13  # what is left of a column must be this large for its square to keep six digits
_PERFECT_SHARE = 1e-6  # of the target's variation; a larger RSS is real, however much the terms cancel


@dataclass(frozen=True)
class Solution:
    moments: Moments
    basis: Basis
    factors: Factors
    is_penalised: bool
    constant: Bools  # for each column and then the target
    squares: Floats  # the diagonal that was factored, with any penalty
    correction: Floats | None = None  # to the weights that the factors give

    @property
    def kept(self) -> Bools:
        return self.factors.kept[:-1]

    @property
    def rank(self) -> int:
        return int(self.kept.sum())

    @property
    def is_perfect(self) -> bool:
        return not self.factors.kept[-1] and (not self.is_penalised or bool(self.constant[-1]))

    @property
    def coefficients(self) -> Number:
        """Of the centred columns, for the centred target."""
        weights = -self.factors.combinations[:-1, -1]
        return weights if self.correction is None else weights + self.correction

    @property
    def root(self) -> Floats:
        """R, with R R' the inverse of X'X over the kept columns. The columns of X R are orthonormal."""
        return self.factors.root

    @property
    def effects(self) -> Floats:
        """The target's coordinates along the columns of X R."""
        columns = np.flatnonzero(self.kept)
        along = self.factors.combinations[:-1, columns].T @ self.moments.gram[:-1, -1:]
        effects: Floats = rounded(along)[:, 0] / np.sqrt(rounded(self.factors.pivots)[columns])
        return effects

    @cached_property
    def sums_of_squares(self) -> tuple[float, float]:
        """The residual and the explained one."""
        gram, residual = self.moments.gram, self.factors.pivots[-1]
        if self.is_penalised:
            combination = self.factors.combinations[:, -1:]
            residual = (combination.T @ (gram @ combination))[0, 0]
        total = gram[-1, -1] - gram[0, -1] * gram[0, -1] / gram[0, 0] if self.basis.has_intercept else gram[-1, -1]
        if self.constant[-1]:
            return 0.0, 0.0
        if self.is_perfect:
            return 0.0, float(rounded(total))
        return max(float(rounded(residual)), 0.0), max(float(rounded(total - residual)), 0.0)

    @cached_property
    def _amplification(self) -> float:
        return float((np.einsum("ij,ij->i", self.root, self.root) * self.squares[:-1]).max())

    @property
    def needs_correction(self) -> bool:
        """As with a category of many levels, whose baseline is a small difference of large sums."""
        return not isinstance(self.moments.gram, DoubleDouble) and self._amplification > _MOST_AMPLIFICATION

    def corrected(self, products: Floats) -> "Solution":
        """Given X'r for the residuals r of these weights."""
        return replace(self, correction=self.root @ (products @ self.root))

    @property
    def is_in_doubt(self) -> bool:
        """Whether the digits, the rank or the RSS need moments in double-double precision."""
        if isinstance(self.moments.gram, DoubleDouble):
            return False
        squares = self.squares
        if (~self.kept & (squares[:-1] > 0)).any():
            return True
        most = _MOST_AMPLIFICATION if self.is_penalised or len(squares) <= _FEW_COLUMNS else _MOST_CORRECTABLE
        cancelled = (self.factors.combinations[:, -1] ** 2) @ squares
        return bool(self._amplification > most or cancelled > _MOST_CANCELLATION * self.sums_of_squares[0])


def spread(moments: Moments, has_intercept: bool) -> Number:
    """The inner products about the means, or about 0 without an intercept."""
    gram = moments.gram
    return gram - gram[:, :1] * (gram[:1, :] / gram[0, 0]) if has_intercept else gram


def solve(moments: Moments, basis: Basis, ridge: float = 0.0, standardize: bool = False) -> Solution:
    gram, diagonal = moments.gram, np.arange(len(moments.gram))
    squares = gram[diagonal, diagonal]
    norms = np.sqrt(rounded(squares))
    is_exact, noise = isinstance(gram, DoubleDouble), basis.noise(norms, moments.total_weight)
    variation = rounded(squares - gram[0] * gram[0] / gram[0, 0] if basis.has_intercept else squares)
    constant = variation <= (noise + (0 if is_exact else _DOUBLE_NOISE * norms)) ** 2
    if ridge:
        penalties = ridge * (variation / moments.total_weight * ~constant if standardize else np.ones(len(gram)))
        penalties[[0, -1] if basis.has_intercept else -1] = 0
        gram = basis.penalised(gram, penalties)
    factored = np.diag(rounded(gram)).copy()
    blur = (_DOUBLE_DOUBLE_NOISE if is_exact else _DOUBLE_NOISE) * np.sqrt(factored)
    factors = factorise(gram, noise + blur, len(gram) if ridge else moments.rows)
    if is_exact and not constant[-1] and (ridge or factors.kept[:-1].sum() < moments.rows):
        # The target needs no weight of its own, so only the rounding of the cells can make a fit perfect.
        factors.noise[-1] = np.abs(rounded(factors.combinations)[:, -1]) @ noise
        factors.kept[-1] = rounded(factors.pivots)[-1] > min(factors.noise[-1] ** 2, _PERFECT_SHARE * variation[-1])
    return Solution(moments, basis, factors, ridge > 0, constant, factored)
