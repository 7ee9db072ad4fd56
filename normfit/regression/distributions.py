"""Tail probabilities. Each is NaN where its statistic or degrees of freedom are undefined."""

import math

import numpy as np
from scipy import special

from normfit.numerics.arrays import Floats


def t_two_tails(t: Floats, df: float) -> Floats:
    return 2 * np.asarray(special.stdtr(df or np.nan, -np.abs(t)), np.float64)


def t_quantile(confidence: float, df: float) -> float:
    """The half-width, in standard errors, of an interval of this confidence."""
    return -float(special.stdtrit(df or np.nan, (1 - confidence) / 2))


def chi_squared_tail(statistic: float, df: float) -> float:
    return float(special.chdtrc(df or np.nan, statistic))


def f_tail(statistic: float, model_df: float, residual_df: float) -> float:
    if math.isinf(residual_df):
        return chi_squared_tail(statistic * model_df, model_df)
    return float(special.fdtrc(model_df or np.nan, residual_df or np.nan, statistic))
