"""Measures and tests that follow from sums of squares, for one fit or an array of them. NaN means undefined."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from normfit.numerics.arrays import Floats, Ints
from normfit.regression.distributions import t_two_tails


def _ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    return np.asarray(numerator / np.where(np.greater(denominator, 0), denominator, np.nan))


@dataclass(frozen=True, kw_only=True)
class SumsOfSquares:
    rss: float | Floats
    explained: float | Floats
    rows: int | Ints
    rank: int
    has_intercept: bool
    log_weights: float | Floats  # their sum
    absorbed: int = 0  # the rank of fixed effects that were eliminated first

    @property
    def model_df(self) -> int:
        return self.rank - int(self.has_intercept)

    @cached_property
    def residual_df(self) -> Ints:
        return np.asarray(self.rows - self.rank - self.absorbed)

    @cached_property
    def _residual_variance(self) -> Floats:
        return _ratio(self.rss, self.residual_df)

    @cached_property
    def residual_sd(self) -> Floats:
        return np.sqrt(self._residual_variance)

    @cached_property
    def f_statistic(self) -> Floats:
        return _ratio(_ratio(self.explained, self.model_df), self._residual_variance)

    def measures(self) -> dict[str, Floats]:
        total_variance = _ratio(self.rss + self.explained, self.rows - int(self.has_intercept))
        likeliest_variance = np.where(np.greater(self.rss, 0), self.rss / self.rows, np.nan)
        deviance = self.rows * (np.log(2 * np.pi * likeliest_variance) + 1) - self.log_weights  # -2 log-likelihood
        parameters = self.rank + self.absorbed + 1  # the residual variance is one
        return {
            "residual_sd": self.residual_sd,
            "adjusted_r_squared": 1 - _ratio(self._residual_variance, total_variance),
            "aic": deviance + 2 * parameters,
            "bic": deviance + np.log(self.rows) * parameters,
        }


def t_tests(weights: Floats, std_error: Floats, df: ArrayLike, quantile: float | Floats) -> dict[str, Floats]:
    """`quantile` is the interval's half-width in standard errors."""
    t = _ratio(weights, std_error)
    half_width = std_error * quantile
    return {"t": t, "p_value": t_two_tails(t, df), "ci_low": weights - half_width, "ci_high": weights + half_width}
