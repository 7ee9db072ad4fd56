"""Standard errors, tests and measures of fit, as R's summary of a linear model gives them. NaN means undefined."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from normfit.numerics.arrays import Floats, row_sums_of_squares
from normfit.regression.distributions import f_tail, t_quantile
from normfit.regression.sandwich import Meat
from normfit.regression.solve import Solution, centred_gram
from normfit.regression.statistics import SumsOfSquares, t_tests

_NEGLIGIBLE_VARIANCE = 1e-10  # rounding explains this fraction of a variance
_SINGULAR_EIGENVALUE = 1e-13  # beside the largest, an eigenvalue this small is a rounded zero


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
    test_df: float  # of the t distribution; infinite for z tests
    covariance_root: Floats | None  # of the centred coefficients
    uncentred_root: Floats | None  # likewise, of the coefficients in the file's terms
    was_indefinite: bool = False  # a two-way covariance, whose negative eigenvalues were set to 0

    @classmethod
    def undefined(cls, width: int) -> "Inference":
        per_weight = dict.fromkeys(cls.PER_WEIGHT, np.full(width, np.nan))
        overall = dict.fromkeys(cls.OVERALL, math.nan)
        statistics: dict[str, Any] = {**per_weight, **overall}
        return cls(**statistics, test_df=0, covariance_root=None, uncentred_root=None)


@dataclass(frozen=True)
class _Errors:
    """What depends on the choice between classical and sandwich errors."""

    std_error: Floats
    f_statistic: float
    test_df: int
    covariance_root: Floats | None


def infer(solution: Solution, weights: Floats, confidence: float, meat: Meat | None, *, absorbed: int = 0) -> Inference:
    """`weights` are the coefficients in the file's terms. With `meat`, the errors are sandwich estimates.

    `absorbed` is the rank of fixed effects that were eliminated before the solution was found.
    """
    basis = solution.basis
    rss, explained = solution.sums_of_squares
    sums = SumsOfSquares(
        rss=rss,
        explained=explained,
        rows=solution.moments.rows,
        rank=solution.rank,
        has_intercept=basis.has_intercept,
        log_weights=solution.moments.log_weights,
        absorbed=absorbed,
    )
    residual_df = int(sums.residual_df)

    uncentred_root = basis.uncentre_rows(solution.root)
    inverse_diagonal = np.where(solution.kept, row_sums_of_squares(uncentred_root), np.nan)  # of X'X
    vif = inverse_diagonal * basis.plain_squares(centred_gram(solution.moments, basis.has_intercept))[:-1]
    if basis.has_intercept:
        vif[0] = np.nan

    if meat is None:
        errors = _Errors(
            std_error=sums.residual_sd * np.sqrt(inverse_diagonal),
            f_statistic=float(sums.f_statistic),
            test_df=residual_df,
            covariance_root=solution.root * sums.residual_sd,
        )
    else:
        errors = _sandwich_errors(solution, meat, uncentred_root, inverse_diagonal, residual_df)

    tests = t_tests(weights, errors.std_error, errors.test_df, t_quantile(confidence, errors.test_df))
    statistics: dict[str, Any] = tests | {name: float(value) for name, value in sums.measures().items()}
    covariance_root = errors.covariance_root if residual_df else None
    return Inference(
        std_error=errors.std_error,
        vif=vif,
        **statistics,
        f_statistic=errors.f_statistic,
        f_p_value=f_tail(errors.f_statistic, sums.model_df, errors.test_df),
        test_df=errors.test_df,
        covariance_root=covariance_root,
        uncentred_root=None if covariance_root is None else basis.uncentre_rows(covariance_root),
        was_indefinite=meat is not None and meat.was_indefinite,
    )


def row_norms(matrix: Floats) -> Floats:
    """Even where their squares are beyond a double, as a variance can be."""
    scales = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=1, initial=0))[1])
    norms: Floats = scales * np.sqrt(row_sums_of_squares(matrix / scales[:, None]))
    return norms


def _sandwich_errors(
    solution: Solution, meat: Meat, uncentred_root: Floats, inverse_diagonal: Floats, residual_df: int
) -> _Errors:
    eigenvalues, eigenvectors = np.linalg.eigh(meat.sums)
    meat_root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    std_error = np.where(solution.kept, row_norms(uncentred_root @ meat_root), np.nan)
    test_df = meat.cluster_count - 1 if meat.cluster_count else residual_df
    if meat.full_leverage_gram is None:
        return _Errors(std_error, _wald_f(solution, meat), test_df, covariance_root=solution.root @ meat_root)
    # A coefficient that depends on a row of full leverage has no estimable error.
    from_full_leverage = np.einsum("ij,ij->i", uncentred_root @ meat.full_leverage_gram, uncentred_root)
    std_error[from_full_leverage > _NEGLIGIBLE_VARIANCE * inverse_diagonal] = np.nan
    return _Errors(std_error, math.nan, test_df, covariance_root=None)


def _wald_f(solution: Solution, meat: Meat) -> float:
    """Wald's statistic for all coefficients but the intercept, divided by their number."""
    first = int(solution.basis.has_intercept)
    if solution.rank == first:
        return math.nan
    eigenvalues, eigenvectors = np.linalg.eigh(meat.sums[first:, first:])
    if eigenvalues[0] <= _SINGULAR_EIGENVALUE * eigenvalues[-1]:  # as with fewer clusters than coefficients
        return math.nan
    return float(np.mean((eigenvectors.T @ solution.effects[first:]) ** 2 / eigenvalues))
