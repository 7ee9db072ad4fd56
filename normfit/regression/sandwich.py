"""Sandwich estimators of the coefficients' covariance, which assume neither equal variance nor independent rows.

HC3 is MacKinnon and White's. The clustered estimator is Liang and Zeger's, with the small-sample correction CR1.
All sums are over the rows of X R, whose columns are orthonormal, so the covariance is R (meat) R'.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np

from normfit.numerics.arrays import Floats, Ints, row_sums_of_squares
from normfit.numerics.matrix import Matrix, csr, dense_product, row_batches

_FULL_LEVERAGE = 1 - 1e-9  # such a row is fitted exactly whatever its error, so its residual says nothing


@dataclass(frozen=True)
class Meat:
    sums: Floats  # the sum of the scores' outer products
    # The Gram matrix of any rows of full leverage. The variance in the directions that they span is unknown.
    blind: Floats | None = None
    groups: int | None = None  # the number of clusters

    def __add__(self, other: "Meat") -> "Meat":
        full_leverage = [part for part in (self.blind, other.blind) if part is not None]
        return Meat(self.sums + other.sums, np.sum(full_leverage, axis=0) if full_leverage else None)


def hc3_meat(design: Matrix, residuals: Floats, root: Floats) -> Meat:
    """The design and the residuals already carry the roots of the row weights."""
    rank = root.shape[1]
    meat = Meat(np.zeros((rank, rank)))
    for rows in row_batches(len(design), rank):
        orthonormal = design.take(rows) @ root
        leverage = row_sums_of_squares(orthonormal)
        is_full = leverage > _FULL_LEVERAGE
        full_leverage = orthonormal[is_full].T @ orthonormal[is_full] if is_full.any() else None
        leave_one_out_residuals = residuals[rows] / np.where(is_full, np.inf, 1 - leverage)
        scores = np.multiply(orthonormal, leave_one_out_residuals[:, None], out=orthonormal)
        meat += Meat(scores.T @ scores, full_leverage)
    return meat


@dataclass(frozen=True)
class ClusterScores:
    """For each cluster, the sum of its rows times their residuals."""

    clusters: list[str]
    scores: Floats

    @classmethod
    def of(cls, design: Matrix, residuals: Floats, codes: Ints, clusters: list[str]) -> "ClusterScores":
        residuals_by_cluster = csr((residuals, (codes, np.arange(len(design)))), shape=(len(clusters), len(design)))
        scores = np.empty((len(clusters), design.width))
        for part, columns in design.parts:
            scores[:, columns] = dense_product(residuals_by_cluster, part)
        return cls(clusters, scores)

    def __add__(self, other: "ClusterScores") -> "ClusterScores":
        index_of = dict(zip(self.clusters, count()))
        indices = [index_of.setdefault(cluster, len(index_of)) for cluster in other.clusters]
        scores = np.zeros((len(index_of), self.scores.shape[1]))
        scores[: len(self.scores)] = self.scores
        scores[indices] += other.scores
        return ClusterScores(list(index_of), scores)

    def meat(self, root: Floats, rows: int, rank: int) -> Meat:
        groups = len(self.clusters)
        scores = self.scores @ root
        correction = groups / (groups - 1) * (rows - 1) / (rows - rank)
        return Meat(correction * (scores.T @ scores), groups=groups)
