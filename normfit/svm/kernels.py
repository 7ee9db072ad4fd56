"""LIBSVM's kernels, computed a tile at a time through BLAS.

rbf:   exp(-gamma |x - z|^2)
poly:  (gamma x.z + coef0)^degree
"""

from dataclasses import dataclass
from types import EllipsisType
from typing import Literal, NamedTuple, cast

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.parallel import ordered_map

# A tile takes 512 kB, which stays in the cache between the product and the exponential.
_TILE_ROWS = 128
_TILE_COLUMNS = 512
_ROWS_PER_JOB = 2048
_MAX_EXPONENT = 700.0  # exp(-x) underflows soon after, and is then very slow
_MAX_SINGLE_EXPONENT = 80  # likewise in single precision
_SINGLE_EPSILON = 1e-7


class _Tile(NamedTuple):
    vectors: Matrix
    coefficients: Floats
    machines: Ints | EllipsisType  # the columns of the scores that they add to


@dataclass(frozen=True)
class Kernel:
    name: Literal["rbf", "poly"]
    gamma: float
    degree: int = 3
    coef0: float = 0.0

    def _augmented(self, left: Matrix, right: Matrix) -> tuple[Matrix, Matrix]:
        """Both with more columns, so that their inner product is the argument of the exponential or the power."""
        left_ones = np.ones(len(left))
        right_ones = np.ones(len(right))
        if self.name == "poly":
            scaled = right.scale_rows(self.gamma * right_ones)
            return left.with_columns([left_ones]), scaled.with_columns([self.coef0 * right_ones])
        scaled = right.scale_rows(2 * self.gamma * right_ones)
        return (
            left.with_columns([-self.gamma * left.row_squares(), left_ones]),
            scaled.with_columns([right_ones, -self.gamma * right.row_squares()]),
        )

    def _values(self, left: Matrix, right: Matrix, max_exponent: float) -> Floats:
        """The kernel between two augmented matrices."""
        values = left.inner(right)
        if self.name == "rbf":
            if max_exponent > _MAX_EXPONENT:
                np.clip(values, -_MAX_EXPONENT, 0, out=values)
            np.exp(values, out=values)
            return values
        base = values.copy()
        for _ in range(self.degree - 1):  # much quicker than np.power
            values *= base
        return values

    def _max_exponent(self, *sides: Matrix) -> float:
        """A bound on gamma |x - z|^2."""
        return 4 * self.gamma * max(float(side.row_squares().max(initial=0)) for side in sides)

    def gram(self, rows: Matrix) -> Floats:
        left, right = self._augmented(rows, rows)
        max_exponent = self._max_exponent(rows)
        gram = np.empty((len(rows), len(rows)))

        def fill(start: int) -> None:
            batch = slice(start, start + _TILE_ROWS)
            gram[batch] = self._values(left.take(batch), right, max_exponent)

        list(ordered_map(fill, range(0, len(rows), _TILE_ROWS)))
        return gram

    def scores(self, rows: Matrix, vectors: Matrix, coefficients: Floats, allowed_error: float = 0.0) -> Floats:
        """K(rows, vectors) @ coefficients, without ever holding K. Single precision is used where it is allowed."""
        left, right = self._augmented(rows, vectors)
        max_exponent = self._max_exponent(rows, vectors)
        single_error = _SINGLE_EPSILON * (1 + max_exponent) * float(np.linalg.norm(coefficients))
        single_suffices = max_exponent < _MAX_SINGLE_EXPONENT and single_error < allowed_error
        if self.name == "rbf" and rows.sparse is None and single_suffices:
            left = Matrix.of(_single(left.dense))
            right = Matrix.of(_single(right.dense))
            coefficients = _single(coefficients)
        tiles = _tiles(right, coefficients)
        batch_rows = _TILE_ROWS if rows.sparse is None else _ROWS_PER_JOB  # a sparse product has more overhead
        scores = np.zeros((len(rows), *coefficients.shape[1:]))

        def fill(first: int) -> None:
            for start in range(first, min(first + _ROWS_PER_JOB, len(rows)), batch_rows):
                batch = slice(start, start + batch_rows)
                batch_left = left.take(batch)
                for tile in tiles:
                    values = self._values(batch_left, tile.vectors, max_exponent)
                    scores[batch, tile.machines] += values @ tile.coefficients

        list(ordered_map(fill, range(0, len(rows), _ROWS_PER_JOB)))
        return scores


def _single(values: Floats) -> Floats:
    """In single precision. The products that it passes through work in either, so it keeps the type of a double."""
    return cast(Floats, values.astype(np.float32))


def _tiles(vectors: Matrix, coefficients: Floats) -> list[_Tile]:
    tiles = []
    for start in range(0, len(vectors), _TILE_COLUMNS):
        batch = slice(start, start + _TILE_COLUMNS)
        if coefficients.ndim == 1:
            tiles.append(_Tile(vectors.take(batch), coefficients[batch], ...))
        else:  # with many classes, a tile's vectors belong to few of the machines
            machines = np.flatnonzero(coefficients[batch].any(axis=0))
            tiles.append(_Tile(vectors.take(batch), coefficients[batch, machines], machines))
    return tiles
