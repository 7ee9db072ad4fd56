"""Tests for a logistic or Poisson regression: z tests of its weights, and likelihood ratios of its terms."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from normfit.errors import InputError
from normfit.fit.dataset import Rows
from normfit.fit.glm_design import GlmDesign
from normfit.fit.standard_errors import require_clusters, sandwich_meat
from normfit.fit.term_tests import terms_with_columns
from normfit.model.glm import GlmModel
from normfit.numerics.arrays import Floats, row_sums_of_squares
from normfit.numerics.matrix import Matrix
from normfit.options import RegressionOptions
from normfit.regression.distributions import chi_squared_tail, t_quantile
from normfit.regression.inference import Inference, infer
from normfit.regression.irls import Estimate
from normfit.regression.statistics import t_tests

_SMALLEST_VARIANCE = 1e-300  # it only keeps 0 / 0 away; a row's score does not depend on it


def _working_design_and_residuals(model: GlmModel, rows: Rows) -> tuple[Matrix, Floats]:
    """Those of the last weighted least squares. The rows of a pure level have a score of 0."""
    block = rows.block
    errors, variances = model.family.errors_and_variances(model.outcomes(block), model.linear(block))
    weights = 1.0 if rows.weights is None else rows.weights
    deviations = np.sqrt(np.maximum(variances, _SMALLEST_VARIANCE))
    roots = np.sqrt(weights)
    return model.encoding.design(block).scale_rows(roots * deviations), roots * errors / deviations


def z_tests(
    design: GlmDesign, model: GlmModel, estimate: Estimate, weights: Floats, options: RegressionOptions
) -> Inference:
    """`weights` are the coefficients in the file's terms."""
    dataset, information = design.training.dataset, estimate.information
    require_clusters(dataset)
    rows, rank = design.overview.moments.rows, information.rank
    if options.errors == "classical":  # the variance is the family's, so none is estimated from the residuals
        uncentred_root = design.basis.uncentre_rows(information.root)
        errors = replace(
            infer(information, weights, options.confidence, None),
            std_error=np.where(information.kept, np.sqrt(row_sums_of_squares(uncentred_root)), np.nan),
            covariance_root=information.root,
            uncentred_root=uncentred_root,
        )
    elif rows == rank:
        raise InputError("With as many weights as rows, no residual is left to estimate such errors from.")
    else:
        scorer = partial(_working_design_and_residuals, model)
        meat = sandwich_meat(dataset, options, scorer, information.root, rank=rank)
        errors = infer(information, weights, options.confidence, meat)

    tests: dict[str, Any] = t_tests(weights, errors.std_error, math.inf, t_quantile(options.confidence, math.inf))
    misfit = estimate.deviance - 2 * design.overview.saturated_log_likelihood  # -2 times the log-likelihood
    return replace(
        errors,
        **tests,
        residual_sd=math.nan,
        adjusted_r_squared=math.nan,
        f_statistic=math.nan,
        f_p_value=math.nan,
        aic=misfit + 2 * rank,
        bic=misfit + math.log(rows) * rank,
        test_df=math.inf,
    )


def likelihood_ratios(design: GlmDesign, estimate: Estimate) -> list[dict[str, Any]]:
    """Type II: each term is added to the model of all the terms that do not contain it."""
    encoding = design.model.encoding

    def fit_without(left_out: list[int]) -> Estimate:
        return design.estimate(0.0, ~np.isin(np.arange(encoding.width), left_out)) if left_out else estimate

    table = []
    for name, own, higher in terms_with_columns(encoding):
        smaller, larger = fit_without(own + higher), fit_without(higher)
        df = larger.information.rank - smaller.information.rank
        chi_square = p_value = None
        if df and smaller.converged and larger.converged:
            chi_square = max(smaller.deviance - larger.deviance, 0.0)
            p_value = chi_squared_tail(chi_square, df)
        table.append({"term": name, "df": df, "chi_square": chi_square, "p_value": p_value})
    return table
