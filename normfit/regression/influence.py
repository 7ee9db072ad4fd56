"""Each row's influence on a least-squares fit, and checks of the residuals. NaN means undefined.

What leaving a row out would change follows from its residual and its leverage, with no refit.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from normfit.numerics.arrays import Floats, row_sums_of_squares
from normfit.numerics.matrix import Matrix, row_batches
from normfit.regression.distributions import chi_squared_tail
from normfit.regression.sandwich import FULL_LEVERAGE
from normfit.regression.solve import Solution

_ROUNDED_SHARE = 1e-12  # of a sum of squares; if no more is left after a subtraction, that is rounding


@dataclass(frozen=True)
class Influence:
    MEASURES: ClassVar = ("studentized", "leverage", "cooks_distance")

    root: Floats  # R, with R R' the inverse of X'WX
    rss: float
    residual_df: int

    @classmethod
    def of(cls, solution: Solution) -> "Influence":
        rss, _ = solution.sums_of_squares
        return cls(solution.root, rss, solution.moments.rows - solution.rank)

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    def shares(self, residuals: Floats) -> Floats:
        """The residuals in units of the root of the RSS, so that even their fourth powers fit in a double."""
        return residuals / (math.sqrt(self.rss) or math.nan)

    def measures(self, design: Matrix, residuals: Floats) -> dict[str, Floats]:
        """The design and the residuals already carry the roots of the row weights."""
        leverage = np.empty(len(design))
        for rows in row_batches(len(design), self.rank):
            leverage[rows] = row_sums_of_squares(design.take(rows) @ self.root)
        leverage[leverage > FULL_LEVERAGE] = 1
        remainder = np.where(leverage < 1, 1 - leverage, np.nan)
        scaled = self.shares(residuals) / np.sqrt(remainder)
        rss_share_without = 1 - scaled**2
        rss_share_without[(rss_share_without < _ROUNDED_SHARE) | (self.residual_df < 2)] = np.nan
        return {
            "studentized": scaled * np.sqrt((self.residual_df - 1) / rss_share_without),
            "leverage": leverage,
            "cooks_distance": self.residual_df * scaled**2 * leverage / remainder / (self.rank or math.nan),
        }


@dataclass(frozen=True)
class SuccessiveDifferences:
    """Their sum of squares over a run of rows. For `Influence.shares` it is the Durbin-Watson statistic."""

    squares: float
    first: float
    last: float

    @classmethod
    def of(cls, values: Floats) -> "SuccessiveDifferences":
        return cls(float(np.square(np.diff(values)).sum()), float(values[0]), float(values[-1]))

    def __add__(self, later: "SuccessiveDifferences") -> "SuccessiveDifferences":
        across = (later.first - self.last) ** 2
        return SuccessiveDifferences(self.squares + across + later.squares, self.first, later.last)


def variance_moments(design: Matrix, root: Floats, squares: Floats) -> Floats:
    """The inner products of [1, X R, squares]. X R spans what X does, and is well conditioned."""
    size = root.shape[1] + 2
    gram = np.zeros((size, size))
    for rows in row_batches(len(design), size):
        columns = np.column_stack([np.ones(len(squares[rows])), design.take(rows) @ root, squares[rows]])
        gram += columns.T @ columns
    return gram


def breusch_pagan(moments: Floats) -> tuple[float, int, float]:
    """Koenker's statistic, n R² for the squared residuals on the design; its degrees of freedom; and its p-value."""
    rows = moments[0, 0]
    norms = np.sqrt(np.diag(moments))
    if not (norms > 0).all():
        return math.nan, 0, math.nan
    cosines = moments / np.outer(norms, norms)
    centred = cosines[1:, 1:] - np.outer(cosines[0, 1:], cosines[0, 1:])
    eigenvalues, eigenvectors = np.linalg.eigh(centred[:-1, :-1])
    varies = eigenvalues > _ROUNDED_SHARE * len(moments)  # the constant drops out, wherever the design holds it
    df = int(varies.sum())
    if not df or centred[-1, -1] < _ROUNDED_SHARE:
        return math.nan, df, math.nan
    explained = np.sum((centred[-1, :-1] @ eigenvectors[:, varies]) ** 2 / eigenvalues[varies])
    statistic = float(rows * explained / centred[-1, -1])
    return statistic, df, chi_squared_tail(statistic, df)
