"""Tail probabilities. Each is NaN where its statistic or degrees of freedom are undefined."""

import math

import numpy as np
import scipy  # it loads scipy.special on first use, which spares other commands a tenth of a second
from numpy.typing import ArrayLike

from normfit.numerics.arrays import Floats


def _defined(df: ArrayLike) -> Floats:
    return np.where(np.greater(df, 0), df, np.nan)


def t_two_tails(t: Floats, df: ArrayLike) -> Floats:
    return 2 * np.asarray(scipy.special.stdtr(_defined(df), -np.abs(t)), np.float64)


def t_quantiles(confidence: float, df: ArrayLike) -> Floats:
    """The half-width, in standard errors, of an interval of this confidence."""
    return -np.asarray(scipy.special.stdtrit(_defined(df), (1 - confidence) / 2), np.float64)


def t_quantile(confidence: float, df: float) -> float:
    return float(t_quantiles(confidence, df))


def chi_squared_tail(statistic: float, df: float) -> float:
    return float(scipy.special.chdtrc(_defined(df), statistic))


def f_tails(statistics: float | Floats, model_df: float, residual_df: ArrayLike) -> Floats:
    return np.asarray(scipy.special.fdtrc(_defined(model_df), _defined(residual_df), statistics), np.float64)


def f_tail(statistic: float, model_df: float, residual_df: float) -> float:
    if math.isinf(residual_df):
        return chi_squared_tail(statistic * model_df, model_df)
    return float(f_tails(statistic, model_df, residual_df))
