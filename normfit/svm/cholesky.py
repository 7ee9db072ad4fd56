"""Cholesky's factorisation of a matrix that is positive definite, but perhaps not after rounding."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import Floats

_PANEL_ROWS = 128  # substituting by panels is quicker than SciPy's cho_solve, even before the cost of importing it
_JITTERS = (0.0, 1e-15, 1e-13, 1e-11, 1e-8, 1e-4)  # added in turn to a unit diagonal, until it can be factorised
_MIN_PIVOT = 1e-6  # its square has only four digits left


def _jittered_cholesky(matrix: Floats) -> tuple[Floats, float]:
    """The lower factor, and the jitter that it needed. Overwrites the diagonal, which is taken to be 1."""
    for jitter in _JITTERS:
        np.fill_diagonal(matrix, 1 + jitter)
        try:
            return np.asarray(np.linalg.cholesky(matrix), np.float64), jitter
        except np.linalg.LinAlgError:
            continue
    raise np.linalg.LinAlgError("The matrix is not positive definite")


class Cholesky:
    def __init__(self, matrix: Floats, root: Callable[[], Floats] | None = None) -> None:
        """Overwrites `matrix`.

        `root` gives a B with B'B = matrix, whose QR keeps directions that rounding has swamped in the matrix.
        Without it, such directions are damped.
        """
        diagonal = np.diag(matrix)
        self._scale: Floats = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        matrix *= self._scale[:, None]
        matrix *= self._scale
        self._lower, jitter = _jittered_cholesky(matrix)
        if root and (jitter or np.diag(self._lower).min() < _MIN_PIVOT):
            self._lower = np.asarray(np.linalg.qr(root() * self._scale, mode="r"), np.float64).T

    @cached_property
    def _panels(self) -> list[tuple[slice, Floats]]:
        panels = (slice(start, start + _PANEL_ROWS) for start in range(0, len(self._lower), _PANEL_ROWS))
        return [(panel, np.asarray(np.linalg.inv(self._lower[panel, panel]), np.float64)) for panel in panels]

    def inverse_factor(self) -> Floats:
        """W, for which W' matrix W is the identity."""
        return np.asarray(np.linalg.inv(self._lower).T * self._scale[:, None], np.float64)

    def solve(self, right: Floats) -> Floats:
        """Forward and then back substitution, a panel of rows at a time."""
        values = self._scale * right
        for panel, inverse in self._panels:
            before = slice(panel.start)
            values[panel] = inverse @ (values[panel] - self._lower[panel, before] @ values[before])
        for panel, inverse in reversed(self._panels):
            before = slice(panel.start)
            values[panel] = values[panel] @ inverse
            values[before] -= values[panel] @ self._lower[panel, before]
        return self._scale * values
