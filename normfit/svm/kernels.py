"""LIBSVM's kernels, computed a tile at a time through BLAS.

rbf:   exp(-gamma |x - z|^2)
poly:  (gamma x.z + coef0)^degree
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from types import EllipsisType
from typing import Literal, NamedTuple, cast

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.parallel import ordered_map

_TILE_VALUES = 1 << 16  # 512 kB, which stays in the cache between the product and the exponential
_SPARSE_TILE_VALUES = 1 << 20  # a sparse product has more overhead
_TILE_COLUMNS = 512  # with the next, a shape at which BLAS runs at full speed
_MIN_TILE_ROWS = 128
_JOB_VALUES = 1 << 20  # about a millisecond, which repays handing them to a thread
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
        return self.between(rows, rows).toarray()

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

    def row(self, index: int) -> Floats:
        values: Floats = self._values(self.left.take(slice(index, index + 1)), self.right)[0]
        return values

    def toarray(self) -> Floats:
        values = np.empty((len(self.left), len(self.right)))

        def fill(batch: slice) -> None:
            values[batch] = self._values(self.left.take(batch), self.right)

        self._for_each_batch(fill, columns=len(self.right), tile_columns=len(self.right))
        return values

    def product(self, columns: Ints | slice, coefficients: Floats, allowed_error: float = 0.0) -> Floats:
        """K[:, columns] @ coefficients, in single precision if its error is allowed."""
        left, right = self.left, self.right.take(columns)
        if self._single_error(coefficients) < allowed_error:
            left, right, coefficients = self._single_left, Matrix.of(_single(right.dense)), _single(coefficients)
        tiles = _tiles(right, coefficients)
        product = np.zeros((len(left), *coefficients.shape[1:]))

        def fill(batch: slice) -> None:
            batch_left = left.take(batch)
            for tile in tiles:
                product[batch, tile.machines] += self._values(batch_left, tile.vectors) @ tile.coefficients

        self._for_each_batch(fill, columns=len(right), tile_columns=min(len(right), _TILE_COLUMNS))
        return product

    def _for_each_batch(self, fill: Callable[[slice], None], *, columns: int, tile_columns: int) -> None:
        """Over threads. How the rows are cut depends on the shape alone, so the bits do not depend on the threads."""
        tile_values = _TILE_VALUES if self.left.sparse is None else _SPARSE_TILE_VALUES
        batch_rows = max(tile_values // max(tile_columns, 1), _MIN_TILE_ROWS)
        batches = [slice(start, start + batch_rows) for start in range(0, len(self), batch_rows)]
        per_job = max(_JOB_VALUES // (batch_rows * max(columns, 1)), 1)

        def run_job(first: int) -> None:
            for batch in batches[first : first + per_job]:
                fill(batch)

        list(ordered_map(run_job, range(0, len(batches), per_job)))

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
