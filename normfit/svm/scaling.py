"""Centring, which changes only the intercept, and standardising, which is done only when asked."""

from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import EPSILON, Floats
from normfit.numerics.matrix import Matrix, row_batches

_SAMPLE_ROWS = 100  # enough to find a column's first and last deciles roughly
_CONSTANT_SD = 4 * EPSILON  # beside the mean, a standard deviation this small is rounding
_NEGLIGIBLE_INTERCEPT = 1e-13  # rounding, beside margins of 1


@dataclass(frozen=True)
class Scaling:
    """The solver sees (x - centre) * factor."""

    centre: Floats
    factors: Floats

    @classmethod
    def learn(cls, rows: Matrix, *, centre: bool, standardize: bool) -> "Scaling":
        """Sparse columns are not centred: for the planes and distances of an SVM, a shift changes nothing."""
        centres = np.zeros(rows.width)
        ones = np.ones(rows.width)
        if centre:
            means = _means(rows.dense)
            centres[rows.dense_columns] = means if standardize else _clipped_to_deciles(means, rows.dense)
        if not standardize:
            return cls(centres, ones)
        _, variances = column_moments(rows.rescaled(centres, ones))
        varies = variances > (_CONSTANT_SD * centres) ** 2
        factors = np.zeros(rows.width)
        factors[varies] = 1 / np.sqrt(variances[varies])
        return cls(centres, factors)

    def apply(self, rows: Matrix, *, overwrite: bool = False) -> Matrix:
        is_centred = self.centre[rows.sparse_columns] != 0
        return rows.densify(is_centred).rescaled(self.centre, self.factors, overwrite=overwrite)

    def in_file_units(self, weights: Floats, intercept: float) -> tuple[Floats, float]:
        unscaled = weights * self.factors
        uncentred = float(intercept - unscaled @ self.centre)
        # Adding 0.0 turns -0.0 into 0.0.
        return unscaled + 0.0, 0.0 if abs(uncentred) < _NEGLIGIBLE_INTERCEPT else uncentred


def _means(columns: Floats) -> Floats:
    """Summed about the first row, so that centring makes a constant column exactly 0."""
    count, width = columns.shape
    first: Floats = columns[0]
    sums = np.zeros(width)
    for batch in row_batches(count, width):
        sums += (columns[batch] - first).sum(axis=0)
    return np.asarray(first + sums / count)


def _clipped_to_deciles(means: Floats, columns: Floats) -> Floats:
    """Any centre will do, and a mean that one outlier has carried off would round the other values away."""
    step = max(len(columns) // _SAMPLE_ROWS, 1)
    sample = np.sort(columns[::step], axis=0)
    trimmed = len(sample) // 10 + 1 if len(sample) > 2 else 0
    return np.asarray(np.clip(means, sample[trimmed], sample[-1 - trimmed]))


def column_moments(rows: Matrix) -> tuple[Floats, Floats]:
    """The mean and the population variance of each column."""
    count = len(rows)
    means = rows.rmatvec(np.ones(count)) / count
    variances = rows.column_squares() / count - means**2
    if rows.sparse is not None:  # these are not centred, so they need a second pass about the mean
        columns = rows.sparse.indices
        sparse_means = means[rows.sparse_columns]
        deviations = rows.sparse.data - sparse_means[columns]
        squares = np.bincount(columns, weights=deviations**2, minlength=len(sparse_means))
        zeros = count - np.bincount(columns, minlength=len(sparse_means))
        variances[rows.sparse_columns] = (squares + zeros * sparse_means**2) / count
    return means, np.maximum(variances, 0)
