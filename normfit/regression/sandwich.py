"""Sandwich estimators of the coefficients' covariance, which assume neither equal variance nor independent rows.

HC3 is MacKinnon and White's. The clustered estimator is Liang and Zeger's, with the small-sample correction CR1.
Two-way clustering is Cameron, Gelbach and Miller's, and HAC is Newey and West's.
All sums are over the rows of X R, whose columns are orthonormal, so the covariance is R (meat) R'.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from normfit.numerics.arrays import Floats, Ints, row_sums_of_squares
from normfit.numerics.matrix import Matrix, csr, dense_product, row_batches

FULL_LEVERAGE = 1 - 1e-9  # such a row is fitted exactly whatever its error, so its residual says nothing
_ROUNDED_EIGENVALUE = 1e-10  # of the sums that cancel in a two-way meat; one that is less negative is a rounded zero


@dataclass(frozen=True)
class Meat:
    sums: Floats  # the sum of the scores' outer products
    # The Gram matrix of any rows of full leverage. The variance in the directions that they span is unknown.
    full_leverage_gram: Floats | None = None
    cluster_count: int | None = None  # the smaller, of two
    was_indefinite: bool = False  # negative eigenvalues were set to 0

    def __add__(self, other: "Meat") -> "Meat":
        full_leverage = [part for part in (self.full_leverage_gram, other.full_leverage_gram) if part is not None]
        return Meat(self.sums + other.sums, np.sum(full_leverage, axis=0) if full_leverage else None)


def hc3_meat(design: Matrix, residuals: Floats, root: Floats) -> Meat:
    """The design and the residuals already carry the roots of the row weights."""
    rank = root.shape[1]
    meat = Meat(np.zeros((rank, rank)))
    for rows in row_batches(len(design), rank):
        orthonormal = design.take(rows) @ root
        leverage = row_sums_of_squares(orthonormal)
        is_full = leverage > FULL_LEVERAGE
        full_leverage = orthonormal[is_full].T @ orthonormal[is_full] if is_full.any() else None
        leave_one_out_residuals = residuals[rows] / np.where(is_full, np.inf, 1 - leverage)
        scores = np.multiply(orthonormal, leave_one_out_residuals[:, None], out=orthonormal)
        meat += Meat(scores.T @ scores, full_leverage)
    return meat


@dataclass(frozen=True)
class LaggedScores:
    """Over a run of rows, the sum of the scores' outer products with Bartlett's weights, 1 - lag / (lags + 1)."""

    lags: int
    sums: Floats
    first: Floats  # the scores of up to `lags` rows at each end, which pair with those of the neighbouring runs
    last: Floats

    @classmethod
    def of(cls, design: Matrix, residuals: Floats, root: Floats, lags: int) -> "LaggedScores":
        batches = row_batches(len(design), root.shape[1])
        runs = (cls._of_scores((design.take(rows) @ root) * residuals[rows, None], lags) for rows in batches)
        return sum(runs, start=next(runs))

    @classmethod
    def _of_scores(cls, scores: Floats, lags: int) -> "LaggedScores":
        # Two rows share lags + 1 - lag of the windows of lags + 1 rows, so one product serves for every lag.
        window = lags + 1
        totals = np.cumsum(np.pad(scores, ((window, lags), (0, 0))), axis=0)
        window_sums = totals[window:] - totals[:-window]
        return cls(lags, window_sums.T @ window_sums / window, scores[:lags].copy(), _last_rows(scores, lags))

    def __add__(self, later: "LaggedScores") -> "LaggedScores":
        distances = np.add.outer(np.arange(len(self.last), 0, -1), np.arange(len(later.first)))
        bartlett = np.maximum(1 - distances / (self.lags + 1), 0)
        across = self.last.T @ (bartlett @ later.first)
        return LaggedScores(
            lags=self.lags,
            sums=self.sums + later.sums + (across + across.T),
            first=np.vstack([self.first, later.first])[: self.lags],
            last=_last_rows(np.vstack([self.last, later.last]), self.lags),
        )

    def meat(self, rows: int, rank: int) -> Meat:
        return Meat(rows / (rows - rank) * self.sums)


def _last_rows(scores: Floats, most: int) -> Floats:
    return scores[max(len(scores) - most, 0) :].copy()


def _scores_by_code(design: Matrix, residuals: Floats, codes: Ints, code_count: int) -> Floats:
    residuals_by_code = csr((residuals, (codes, np.arange(len(design)))), shape=(code_count, len(design)))
    scores = np.empty((code_count, design.width))
    for part, columns in design.parts:
        scores[:, columns] = dense_product(residuals_by_code, part)
    return scores


def _cluster_correction(clusters: int, rows: int, rank: int) -> float:
    return clusters / (clusters - 1) * (rows - 1) / (rows - rank)


@dataclass(frozen=True)
class ClusterScores:
    """For each cluster, the sum of its rows times their residuals."""

    clusters: list[str]
    scores: Floats

    @classmethod
    def of(cls, design: Matrix, residuals: Floats, codes: Ints, clusters: list[str]) -> "ClusterScores":
        return cls(clusters, _scores_by_code(design, residuals, codes, len(clusters)))

    def __add__(self, other: "ClusterScores") -> "ClusterScores":
        index_of = dict(zip(self.clusters, count()))
        indices = [index_of.setdefault(cluster, len(index_of)) for cluster in other.clusters]
        scores = np.zeros((len(index_of), self.scores.shape[1]))
        scores[: len(self.scores)] = self.scores
        scores[indices] += other.scores
        return ClusterScores(list(index_of), scores)

    def meat(self, root: Floats, rows: int, rank: int) -> Meat:
        scores = self.scores @ root
        correction = _cluster_correction(len(self.clusters), rows, rank)
        return Meat(correction * (scores.T @ scores), cluster_count=len(self.clusters))


@dataclass(frozen=True)
class CellScores:
    """Likewise for the cells of two clusterings. Clusters i and j make the cell i * (the count of the second) + j."""

    cells: Ints
    scores: Floats

    @classmethod
    def of(cls, design: Matrix, residuals: Floats, cells: Ints) -> "CellScores":
        distinct, codes = np.unique(cells, return_inverse=True)
        return cls(distinct, _scores_by_code(design, residuals, codes, len(distinct)))

    @classmethod
    def total(cls, parts: Iterable["CellScores"]) -> "CellScores":
        """Parts wait until they are as large as the total so far, so that no cell is sorted often."""
        waiting: list[CellScores] = []
        waiting_cells = 0
        for part in parts:
            waiting.append(part)
            waiting_cells += len(part.cells)
            if waiting_cells > 2 * len(waiting[0].cells):
                waiting = [cls._merged(waiting)]
                waiting_cells = len(waiting[0].cells)
        return cls._merged(waiting)

    @classmethod
    def _merged(cls, parts: list["CellScores"]) -> "CellScores":
        cells = np.concatenate([part.cells for part in parts])
        return cls.of(Matrix.of(np.vstack([part.scores for part in parts])), np.ones(len(cells)), cells)


def two_way_meat(parts: Iterable[CellScores], counts: tuple[int, int], root: Floats, *, rows: int, rank: int) -> Meat:
    """The meat of each clustering, less that of their cells. All of a cell is in one of the parts."""
    size = root.shape[1]
    by_cluster = [np.zeros((count, size)) for count in counts]
    cell_sums = np.zeros((size, size))
    for part in parts:
        scores = part.scores @ root
        cell_sums += scores.T @ scores
        for totals, codes in zip(by_cluster, np.divmod(part.cells, counts[1]), strict=True):
            totals += _scores_by_code(Matrix.of(scores), np.ones(len(scores)), codes, len(totals))
    first, second = by_cluster
    sums = first.T @ first + second.T @ second - cell_sums

    # A difference of covariances need not be one. In these coordinates its repair does not depend on units.
    eigenvalues, eigenvectors = np.linalg.eigh(sums)
    is_indefinite = bool((eigenvalues < -_ROUNDED_EIGENVALUE * np.trace(sums + cell_sums)).any())
    if is_indefinite:
        sums = (eigenvectors * np.maximum(eigenvalues, 0)) @ eigenvectors.T
    correction = _cluster_correction(min(counts), rows, rank)
    return Meat(correction * sums, cluster_count=min(counts), was_indefinite=is_indefinite)
