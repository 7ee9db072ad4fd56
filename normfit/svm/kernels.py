"""LIBSVM's kernels, computed a tile at a time through BLAS.

rbf:   exp(-gamma |x - z|^2)
poly:  (gamma x.z + coef0)^degree
"""

from dataclasses import dataclass, replace
from functools import cached_property
from types import EllipsisType
from typing import Literal, NamedTuple, cast

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.parallel import ordered_map

# A tile takes 512 kB, which stays in the cache between the product and the exponential.
_TILE_ROWS = 128
_TILE_COLUMNS = 512
_ROWS_PER_JOB = 2048  # enough that handing them to a thread costs little
_MAX_EXPONENT = 700.0  # exp(-x) underflows soon after, and is then very slow
_MAX_SINGLE_EXPONENT = 80  # likewise in single precision
_SINGLE_EPSILON = 1e-7  # the relative rounding of single precision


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

    def between(self, rows: Matrix, vectors: Matrix) -> "KernelMatrix":
        largest_square = max(float(side.row_squares().max(initial=0)) for side in (rows, vectors))
        return KernelMatrix(self, *self._augmented(rows, vectors), max_exponent=4 * self.gamma * largest_square)

    def diagonal(self, rows: Matrix) -> Floats:
        """K(x, x) for each row."""
        if self.name == "rbf":
            return np.ones(len(rows))
        return (self.gamma * rows.row_squares() + self.coef0) ** self.degree

    def gram(self, rows: Matrix) -> Floats:
        return self.between(rows, rows).block(np.arange(len(rows)), slice(None))

    def scores(self, rows: Matrix, vectors: Matrix, coefficients: Floats) -> Floats:
        """K(rows, vectors) @ coefficients, without ever holding K."""
        return self.between(rows, vectors).product(slice(None), coefficients)


@dataclass(frozen=True)
class KernelMatrix:
    """The kernel between two sets of rows. Its values are computed when they are asked for, and not kept."""

    kernel: Kernel
    left: Matrix  # both are augmented
    right: Matrix
    max_exponent: float  # a bound on gamma |x - z|^2

    def __len__(self) -> int:
        return len(self.left)

    def principal(self, rows: Ints) -> "KernelMatrix":
        """These rows, and the same columns."""
        return replace(self, left=self.left.take(rows), right=self.right.take(rows))

    def block(self, rows: Ints, columns: Ints | slice) -> Floats:
        right = self.right.take(columns)
        block = np.empty((len(rows), len(right)))
        for start in range(0, len(rows), _TILE_ROWS):
            batch = slice(start, start + _TILE_ROWS)
            block[batch] = self._values(self.left.take(rows[batch]), right)
        return block

    def product(self, columns: Ints | slice, coefficients: Floats, allowed_error: float = 0.0) -> Floats:
        """K[:, columns] @ coefficients, in single precision if its error is allowed."""
        left, right = self.left, self.right.take(columns)
        if self._single_error(coefficients) < allowed_error:
            left, right, coefficients = self._single_left, Matrix.of(_single(right.dense)), _single(coefficients)
        tiles = _tiles(right, coefficients)
        batch_rows = _ROWS_PER_JOB  # a sparse product has more overhead
        if left.sparse is None:
            batch_rows = _TILE_ROWS * (_TILE_COLUMNS // min(max(len(right), _TILE_ROWS), _TILE_COLUMNS))
        product = np.zeros((len(left), *coefficients.shape[1:]))

        def fill(first: int) -> None:
            end = min(first + _ROWS_PER_JOB, len(left))
            for start in range(first, end, batch_rows):
                batch = slice(start, min(start + batch_rows, end))
                batch_left = left.take(batch)
                for tile in tiles:
                    product[batch, tile.machines] += self._values(batch_left, tile.vectors) @ tile.coefficients

        list(ordered_map(fill, range(0, len(left), _ROWS_PER_JOB)))
        return product

    @cached_property
    def _single_left(self) -> Matrix:
        return Matrix.of(_single(self.left.dense))

    def _single_error(self, coefficients: Floats) -> float:
        """About what single precision would add to a product; infinite where it cannot be used."""
        if self.kernel.name != "rbf" or self.left.sparse is not None or self.max_exponent >= _MAX_SINGLE_EXPONENT:
            return np.inf
        return _SINGLE_EPSILON * (1 + self.max_exponent) * float(np.linalg.norm(coefficients))

    def _values(self, left: Matrix, right: Matrix) -> Floats:
        values = left.inner(right)
        if self.kernel.name == "rbf":
            if self.max_exponent > _MAX_EXPONENT:
                np.clip(values, -_MAX_EXPONENT, 0, out=values)
            np.exp(values, out=values)
            return values
        base = values.copy()
        for _ in range(self.kernel.degree - 1):  # much quicker than np.power
            values *= base
        return values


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
