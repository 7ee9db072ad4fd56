"""Centring, which changes only the intercept, and standardising, which is done only when asked."""

from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import EPSILON, Floats
from normfit.numerics.matrix import Matrix, row_batches

_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class Scaling:
    """The solver sees (x - centre) * factor."""

    centre: Floats
    factors: Floats

    @classmethod
    def learn(cls, rows: Matrix, *, centre: bool, standardize: bool) -> "Scaling":
        """Sparse columns are not centred: for the planes and distances of an SVM, a shift changes nothing."""
        count, means, ones = len(rows), np.zeros(rows.width), np.ones(rows.width)
        if centre:
            # About the first row, so that a constant column becomes exactly 0.
            first = rows.dense[0]
            sums = sum((rows.dense[part] - first).sum(axis=0) for part in row_batches(count, len(first)))
            means[rows.dense_columns] = first + sums / count
        if centre and not standardize:
            # Any centre will do, and a mean that one wild value has carried off would round the others away.
            sample = np.sort(rows.dense[:: max(count // _SAMPLE_ROWS, 1)], axis=0)
            tail = len(sample) // 10 + (len(sample) > 2)
            means[rows.dense_columns] = np.clip(means[rows.dense_columns], sample[tail], sample[-1 - tail])
        if not standardize:
            return cls(means, ones)
        variances = column_moments(rows.rescaled(means, ones))[1]
        varies = variances > (4 * EPSILON * means) ** 2
        return cls(means, varies / np.sqrt(np.where(varies, variances, 1)))

    def apply(self, rows: Matrix, *, overwrite: bool = False) -> Matrix:
        return rows.densify(self.centre[rows.sparse_columns] != 0).rescaled(
            self.centre, self.factors, overwrite=overwrite
        )

    def in_file_units(self, weights: Floats, intercept: float) -> tuple[Floats, float]:
        plain = weights * self.factors
        return plain + 0.0, float(intercept - plain @ self.centre) + 0.0


def column_moments(rows: Matrix) -> tuple[Floats, Floats]:
    """The mean and the population variance of each column."""
    count = len(rows)
    means = rows.rmatvec(np.ones(count)) / count
    squares = rows.column_squares() / count - means**2
    if rows.sparse is not None:  # a second pass about the mean, with the zeros counted apart
        centres, filled = (
            means[rows.sparse_columns],
            np.bincount(rows.sparse.indices, minlength=len(rows.sparse_columns)),
        )
        deviations = rows.sparse.data - centres[rows.sparse.indices]
        sums = np.bincount(rows.sparse.indices, deviations**2, len(centres))
        squares[rows.sparse_columns] = (sums + (count - filled) * centres**2) / count
    return means, np.maximum(squares, 0)
