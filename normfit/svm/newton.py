"""The linear system behind the warm start and the exact solve. For rows X with signs y and a stiffness D for each:

    dw - X'(y dalpha) = -drift          where drift = w - sum(alpha y x)
    y . dalpha        = -imbalance      where imbalance = sum(alpha y)
    y (X dw + db) + dalpha / D = shortfall

It is reduced to one unknown for each column or for each row, whichever are fewer.
"""

from collections.abc import Callable

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix

MOST_UNKNOWNS = 7_000  # the system and its factor then take 800 MB
_PANEL = 128  # substituting by panels of this many rows is quicker than importing SciPy's triangular solver
_ALWAYS_BY_COLUMN = 200  # that form copes better with columns of very different sizes
_JITTERS = (0.0, 1e-15, 1e-13, 1e-11, 1e-8, 1e-4)
_FAINT_PIVOT = 1e-6  # its square has only four digits left
_MOST_QR_WORK = 2e8  # multiplications


def unknowns(rows: int, columns: int) -> int:
    return columns + 1 if columns < max(rows, _ALWAYS_BY_COLUMN) else rows


def system_cost(rows: int, matrix: Matrix) -> float:
    """Multiplications to build and factor the system for this many of the matrix's rows."""
    size, per_row = unknowns(rows, matrix.width), matrix.stored / len(matrix)
    return size**3 / 3 + min(rows * matrix.width, 100 * rows * per_row**2 / matrix.width + size * 100) * size / 2


class _Cholesky:
    def __init__(self, matrix: Floats, root: Callable[[], Floats] | None = None) -> None:
        """`root` gives a B with B'B = matrix, whose QR keeps directions that rounding has swamped in the matrix."""
        diagonal = np.diag(matrix)
        self._scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        matrix *= self._scale[:, None]
        matrix *= self._scale
        for jitter in _JITTERS:  # without a root, such directions are damped
            np.fill_diagonal(matrix, 1 + jitter)
            try:
                self._lower = np.linalg.cholesky(matrix)
                break
            except np.linalg.LinAlgError:
                if jitter == _JITTERS[-1]:
                    raise
        if root and (jitter or np.diag(self._lower).min() < _FAINT_PIVOT):
            self._lower = np.transpose(np.linalg.qr(root() * self._scale, mode="r"))
        panels = (slice(start, start + _PANEL) for start in range(0, len(matrix), _PANEL))
        self._panels = [(panel, np.linalg.inv(self._lower[panel, panel])) for panel in panels]

    def solve(self, right: Floats) -> Floats:
        values, lower = self._scale * right, self._lower
        for panel, inverse in self._panels:
            values[panel] = inverse @ (values[panel] - lower[panel, : panel.start] @ values[: panel.start])
        for panel, inverse in reversed(self._panels):
            values[panel] = values[panel] @ inverse
            values[: panel.start] -= values[panel] @ lower[panel, : panel.start]
        return np.asarray(self._scale * values)


class NewtonSystem:
    def __init__(self, rows: Matrix, signs: Floats, stiffness: Floats, inner: Floats | None = None) -> None:
        """`inner` is rows @ rows', if the caller has it; it is overwritten."""
        self._rows, self._signs, self._stiffness = rows, signs, stiffness
        self._by_column = inner is None and unknowns(len(rows), rows.width) > rows.width
        if self._by_column:
            # A column that is constant among the stiff rows would otherwise be confused with the intercept.
            self._centre = np.zeros(rows.width)
            self._centre[rows.dense_columns] = stiffness @ rows.dense / stiffness.sum()
            self._rows = rows = rows.rescaled(self._centre, np.ones(rows.width))
            matrix = np.empty((rows.width + 1, rows.width + 1))
            matrix[:-1, :-1] = rows.gram(stiffness)
            matrix[-1, :-1] = matrix[:-1, -1] = rows.rmatvec(stiffness)
            matrix[-1, -1] = stiffness.sum()
            matrix[np.diag_indices(rows.width)] += 1
            affordable = (len(rows) + rows.width) * rows.width**2 < _MOST_QR_WORK
            self._factor = _Cholesky(matrix, self._root if affordable else None)
        else:
            matrix = rows.inner(rows) if inner is None else inner
            # Adding a multiple of the second equation keeps centred rows, which sum to zero, from being singular.
            self._bias = float(np.median(np.diag(matrix)))
            matrix += self._bias
            matrix[np.diag_indices(len(rows))] += 1 / stiffness
            self._factor = _Cholesky(matrix)
            self._response = self._factor.solve(np.ones(len(rows)))

    def _root(self) -> Floats:
        rows = self._rows.with_columns([np.ones(len(self._rows))]).scale_rows(np.sqrt(self._stiffness))
        return np.vstack([rows.toarray(), np.eye(rows.width - 1, rows.width)])

    def solve(self, shortfall: Floats, drift: Floats, imbalance: float) -> tuple[Floats, Floats, float]:
        """dalpha, dw and db."""
        rows, signs = self._rows, self._signs
        if self._by_column:
            pull, drift = signs * self._stiffness * shortfall, drift + imbalance * self._centre
            step = self._factor.solve(np.append(rows.rmatvec(pull) - drift, pull.sum() + imbalance))
            move, shift = step[:-1], float(step[-1])
            change = self._stiffness * (shortfall - signs * (rows @ move + shift))
            return change, move, shift - float(self._centre @ move)
        signed = self._factor.solve(signs * shortfall + rows @ drift - self._bias * imbalance)
        shift = float((signed.sum() + imbalance) / self._response.sum())
        signed -= shift * self._response
        return signs * signed, rows.rmatvec(signed) - drift, shift
