"""Tests for a logistic or Poisson regression: z tests of its weights, and likelihood ratios of its terms."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from normfit.design.encoding import Encoding
from normfit.design.terms import ALL_SPARSE_FEATURES
from normfit.errors import InputError
from normfit.fit.dataset import Rows
from normfit.fit.glm_design import GlmDesign
from normfit.fit.standard_errors import require_clusters, sandwich_meat
from normfit.model.glm import GlmModel
from normfit.numerics.arrays import Floats, row_sums_of_squares
from normfit.numerics.matrix import Matrix
from normfit.options import RegressionOptions
from normfit.regression.distributions import t_quantile, t_two_tails
from normfit.regression.inference import Inference, infer
from normfit.regression.irls import Estimate

_SMALLEST_VARIANCE = 1e-300  # it only keeps 0 / 0 away; a row's score does not depend on it


def _working_design_and_residuals(model: GlmModel, rows: Rows) -> tuple[Matrix, Floats]:
    """Those of the last weighted least squares. The rows of a pure level have a score of 0."""
    block = rows.block
    errors, variances = model.family.errors_and_variances(model.outcomes(block), model.linear(block))
    weights = 1.0 if rows.weights is None else rows.weights
    deviations = np.sqrt(np.maximum(variances, _SMALLEST_VARIANCE))
    return model.encoding.design(block).scale_rows(np.sqrt(weights) * deviations), np.sqrt(
        weights
    ) * errors / deviations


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

    z = weights / np.where(errors.std_error > 0, errors.std_error, np.nan)
    half_width = errors.std_error * t_quantile(options.confidence, math.inf)
    misfit = estimate.deviance - 2 * design.overview.saturated_log_likelihood  # -2 times the log-likelihood
    return replace(
        errors,
        t=z,
        p_value=t_two_tails(z, math.inf),
        ci_low=weights - half_width,
        ci_high=weights + half_width,
        residual_sd=math.nan,
        adjusted_r_squared=math.nan,
        f_statistic=math.nan,
        f_p_value=math.nan,
        aic=misfit + 2 * rank,
        bic=misfit + math.log(rows) * rank,
        test_df=math.inf,
    )


def _terms(encoding: Encoding) -> Iterator[tuple[str, list[int], list[int]]]:
    """Each term's name, its columns, and those of the interactions that contain it."""
    terms = [encoding.terms[place] for place, _ in encoding.keys]
    for term in dict.fromkeys(filter(None, terms)):
        own = [column for column, other in enumerate(terms) if other == term]
        if term == ALL_SPARSE_FEATURES:
            yield from ((encoding.names[column], [column], []) for column in own)
        else:
            higher = [column for column, other in enumerate(terms) if set(term) < set(other)]
            yield ":".join(factor.name for factor in term), own, higher


def likelihood_ratios(design: GlmDesign, estimate: Estimate) -> list[dict[str, Any]]:
    """Type II: each term is added to the model of all the terms that do not contain it."""
    encoding = design.model.encoding

    def fit_without(left_out: list[int]) -> Estimate:
        return design.estimate(0.0, ~np.isin(np.arange(encoding.width), left_out)) if left_out else estimate

    table = []
    for name, own, higher in _terms(encoding):
        smaller, larger = fit_without(own + higher), fit_without(higher)
        df = larger.information.rank - smaller.information.rank
        chi_square = p_value = None
        if df and smaller.converged and larger.converged:
            chi_square = max(smaller.deviance - larger.deviance, 0.0)
            p_value = float(special.chdtrc(df, chi_square))
        table.append({"term": name, "df": df, "chi_square": chi_square, "p_value": p_value})
    return table
