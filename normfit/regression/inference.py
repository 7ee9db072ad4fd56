"""Standard errors, tests and measures of fit, as R's summary of a linear model gives them. NaN means undefined."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import rounded
from normfit.regression.distributions import f_tail, t_quantile, t_two_tails
from normfit.regression.sandwich import Meat
from normfit.regression.solve import Solution, spread

_NEGLIGIBLE_VARIANCE = 1e-10  # a share of a variance that rounding explains


@dataclass(frozen=True)
class Inference:
    PER_WEIGHT: ClassVar = ("std_error", "t", "p_value", "ci_low", "ci_high", "vif")
    OVERALL: ClassVar = ("residual_sd", "adjusted_r_squared", "f_statistic", "f_p_value", "aic", "bic")

    std_error: Floats
    t: Floats
    p_value: Floats
    ci_low: Floats
    ci_high: Floats
    vif: Floats
    residual_sd: float
    adjusted_r_squared: float
    f_statistic: float
    f_p_value: float
    aic: float
    bic: float
    test_df: int  # of the t distribution
    covariance_root: Floats | None  # of the centred weights

    @classmethod
    def undefined(cls, width: int) -> "Inference":
        blank, nan = np.full(width, np.nan), math.nan
        return cls(blank, blank, blank, blank, blank, blank, nan, nan, nan, nan, nan, nan, 0, None)


def _row_squares(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", matrix, matrix)
    return squares


def _wald(solution: Solution, meat: Meat, tested: slice) -> float:
    sizes, axes = np.linalg.eigh(meat.sums[tested, tested])
    if meat.blind is not None or sizes[0] <= _NEGLIGIBLE_VARIANCE * 1e-3 * sizes[-1]:
        return math.nan  # fewer clusters than weights, for one
    return float(np.mean((axes.T @ solution.effects[tested]) ** 2 / sizes))


def infer(solution: Solution, weights: Floats, confidence: float, meat: Meat | None) -> Inference:
    """`weights` are in the file's terms."""
    basis, rows, rank = solution.basis, solution.moments.rows, solution.rank
    rss, explained = solution.sums_of_squares
    residual_df, model_df = rows - rank, rank - basis.has_intercept
    variance = rss / residual_df if residual_df else math.nan
    plain_root = basis.uncentre_rows(solution.root)
    unit_variances = np.where(solution.kept, _row_squares(plain_root), np.nan)
    vif = unit_variances * basis.plain_squares(rounded(spread(solution.moments, basis.has_intercept)))[:-1]
    vif[: int(basis.has_intercept)] = np.nan

    test_df, root, std_error = residual_df, solution.root * math.sqrt(variance), np.sqrt(variance * unit_variances)
    f_statistic = explained / model_df / variance if model_df and variance > 0 else math.nan
    if meat is not None:
        sizes, axes = np.linalg.eigh(meat.sums)
        half = axes * np.sqrt(np.maximum(sizes, 0))
        test_df, root = meat.groups - 1 if meat.groups else residual_df, solution.root @ half
        std_error = np.where(solution.kept, np.sqrt(_row_squares(plain_root @ half)), np.nan)
        if meat.blind is not None:
            blind_variances = np.einsum("ij,ij->i", plain_root @ meat.blind, plain_root)
            std_error[blind_variances > _NEGLIGIBLE_VARIANCE * unit_variances] = np.nan
        f_statistic = _wald(solution, meat, slice(int(basis.has_intercept), None)) if model_df else math.nan

    t = weights / np.where(std_error > 0, std_error, np.nan)
    margin = std_error * t_quantile(confidence, test_df)
    deviance = rows * (math.log(2 * math.pi * rss / rows) + 1) - solution.moments.log_weights if rss else math.nan
    total_variance = (rss + explained) / (rows - basis.has_intercept) if rss + explained else math.nan
    return Inference(
        std_error=std_error,
        t=t,
        p_value=t_two_tails(t, test_df),
        ci_low=weights - margin,
        ci_high=weights + margin,
        vif=vif,
        residual_sd=math.sqrt(variance),
        adjusted_r_squared=1 - variance / total_variance,
        f_statistic=f_statistic,
        f_p_value=f_tail(f_statistic, model_df, test_df),
        aic=deviance + 2 * (rank + 1),
        bic=deviance + math.log(rows) * (rank + 1),
        test_df=test_df,
        covariance_root=root if residual_df and (meat is None or meat.blind is None) else None,
    )
