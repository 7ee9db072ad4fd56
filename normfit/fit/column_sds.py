"""The standard deviation of each column of a design, which turns a weight into a weight per SD."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from normfit.design.encoding import Encoding
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.regression_fit import Fit
from normfit.numerics.arrays import Floats
from normfit.regression.solve import Solution, variation_and_constants


@dataclass(frozen=True)
class _Spread:
    total_weight: float
    means: Floats
    variation: Floats  # the sums of squares about those means

    @classmethod
    def of(cls, encoding: Encoding, rows: Rows) -> "_Spread":
        design = encoding.design(rows.block)
        weights = np.ones(len(design)) if rows.weights is None else rows.weights
        total = float(weights.sum())
        means = design.rmatvec(weights) / total
        # Dense columns are centred first, as they may lie far from 0. Sparse ones must stay sparse.
        variation = design.scale_rows(np.sqrt(weights)).column_squares() - total * means**2
        dense_means = design.dense[0] + weights @ (design.dense - design.dense[0]) / total  # exact for a constant
        means[design.dense_columns] = dense_means
        variation[design.dense_columns] = weights @ np.square(design.dense - dense_means)
        return cls(total, means, np.maximum(variation, 0.0))

    def __add__(self, other: "_Spread") -> "_Spread":
        total = self.total_weight + other.total_weight
        shift, share = other.means - self.means, other.total_weight / total
        between = shift**2 * self.total_weight * share
        return _Spread(total, self.means + shift * share, self.variation + other.variation + between)


def column_sds(dataset: Dataset, encoding: Encoding) -> Floats:
    spread = dataset.sum(partial(_Spread.of, replace(encoding, centres={})), "Measuring")
    return np.sqrt(spread.variation / spread.total_weight)


def with_column_sds(fit: Fit) -> Fit:
    """For any kind of fit: population SDs of the file's own terms, under the row weights. The intercept has none."""
    if fit.column_sds is not None:
        return fit
    encoding = fit.model.encoding
    if fit.solution and _holds_file_terms(fit.solution):
        variation, constant = variation_and_constants(fit.solution.moments, fit.solution.basis)
        sds = np.sqrt(np.where(constant, 0.0, variation)[:-1] / fit.solution.moments.total_weight)
    else:
        sds = column_sds(fit.dataset, encoding)
    if encoding.has_intercept:
        sds[0] = np.nan
    return replace(fit, column_sds=sds)


def _holds_file_terms(solution: Solution) -> bool:
    """Whether centring only shifted the columns, so that their moments spare a pass."""
    return solution.basis.has_intercept and all(link.lower == 0 for link in solution.basis.links)
