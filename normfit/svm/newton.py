"""Newton's system for the KKT conditions, shared by the head start, the exact finish and the fallback.

For rows X with signs y, and a positive weight D for each:

    dw - X'(y dalpha)          = -weight_residual     which is w - sum(alpha y x)
    y . dalpha                 = -imbalance           which is sum(alpha y)
    y (X dw + db) + dalpha / D = margin_residual

It is reduced to one unknown for each column or for each row, whichever are fewer, and solved by Cholesky.
"""

from typing import NamedTuple

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix
from normfit.svm.cholesky import Cholesky

MAX_UNKNOWNS = 7_000  # the system and its factor then take 800 MB
_ALWAYS_BY_COLUMN = 200  # that form copes better with columns of very different sizes
_MAX_QR_MULTIPLICATIONS = 2e8  # some tens of milliseconds
_SPARSE_COST = 100  # of a multiplication in a sparse product, beside one in BLAS


class Step(NamedTuple):
    alpha: Floats
    weights: Floats
    intercept: float


def unknowns(rows: int, columns: int) -> int:
    """The size of the reduced system."""
    return columns + 1 if columns < max(rows, _ALWAYS_BY_COLUMN) else rows


def system_cost(rows: int, matrix: Matrix) -> float:
    """Multiplications to build and factorise the system for this many of the matrix's rows."""
    size = unknowns(rows, matrix.width)
    stored_per_row = matrix.stored / len(matrix)
    dense_cost = rows * matrix.width
    sparse_cost = _SPARSE_COST * (rows * stored_per_row**2 / matrix.width + size)
    return size**3 / 3 + min(dense_cost, sparse_cost) * size / 2


class _ByColumn:
    """With dalpha eliminated: (I + X'DX) dw = ..., bordered by the intercept's row and column."""

    def __init__(self, rows: Matrix, signs: Floats, row_weights: Floats) -> None:
        width = rows.width
        # A column that is constant among the heaviest rows would otherwise be confused with the intercept.
        self._centre = np.zeros(width)
        self._centre[rows.dense_columns] = row_weights @ rows.dense / row_weights.sum()
        self._rows = rows.rescaled(self._centre, np.ones(width))
        self._signs = signs
        self._row_weights = row_weights

        matrix = np.empty((width + 1, width + 1))
        matrix[:-1, :-1] = self._rows.gram(row_weights)
        matrix[-1, :-1] = matrix[:-1, -1] = self._rows.rmatvec(row_weights)
        matrix[-1, -1] = row_weights.sum()
        matrix[np.diag_indices(width)] += 1
        can_afford_qr = (len(rows) + width) * width**2 < _MAX_QR_MULTIPLICATIONS
        self._factor = Cholesky(matrix, self._root if can_afford_qr else None)

    def _root(self) -> Floats:
        rows = self._rows.with_columns([np.ones(len(self._rows))]).scale_rows(np.sqrt(self._row_weights))
        return np.vstack([rows.toarray(), np.eye(rows.width - 1, rows.width)])

    def solve(self, margin_residual: Floats, weight_residual: Floats, imbalance: float) -> Step:
        weighted = self._signs * self._row_weights * margin_residual
        centred_residual = weight_residual + imbalance * self._centre
        right = np.append(self._rows.rmatvec(weighted) - centred_residual, weighted.sum() + imbalance)
        solution = self._factor.solve(right)
        weights, intercept = solution[:-1], float(solution[-1])
        alpha = self._row_weights * (margin_residual - self._signs * (self._rows @ weights + intercept))
        return Step(alpha, weights, intercept - float(self._centre @ weights))


class _ByRow:
    """With dw eliminated: (XX' + 1/D) (y dalpha) + db = ..., where db is then chosen to meet the second equation."""

    def __init__(self, rows: Matrix, signs: Floats, row_weights: Floats, inner: Floats | None) -> None:
        self._rows = rows
        self._signs = signs
        matrix = rows.inner(rows) if inner is None else inner.copy()
        # Adding a multiple of the second equation keeps centred rows, which sum to zero, from being singular.
        self._multiple = float(np.median(np.diag(matrix)))
        matrix += self._multiple
        matrix[np.diag_indices(len(rows))] += 1 / row_weights
        self._factor = Cholesky(matrix)
        self._per_intercept = self._factor.solve(np.ones(len(rows)))

    def solve(self, margin_residual: Floats, weight_residual: Floats, imbalance: float) -> Step:
        right = self._signs * margin_residual + self._rows @ weight_residual - self._multiple * imbalance
        signed_alpha = self._factor.solve(right)
        intercept = float((signed_alpha.sum() + imbalance) / self._per_intercept.sum())
        signed_alpha -= intercept * self._per_intercept
        return Step(self._signs * signed_alpha, self._rows.rmatvec(signed_alpha) - weight_residual, intercept)


NewtonSystem = _ByColumn | _ByRow


def newton_system(rows: Matrix, signs: Floats, row_weights: Floats, inner: Floats | None = None) -> NewtonSystem:
    """The system, factorised. `row_weights` is D, and `inner` is XX' if the caller has it."""
    if inner is None and unknowns(len(rows), rows.width) > rows.width:
        return _ByColumn(rows, signs, row_weights)
    return _ByRow(rows, signs, row_weights, inner)
