"""LIBSVM's kernels, computed a tile at a time through BLAS."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix
from normfit.parallel import ordered_map

_TILE_ROWS, _TILE_COLUMNS = 128, 512  # 512 kB, which stays in the cache between the product and the exponential
_ROWS_PER_JOB = 2048
_VANISHING = -700.0  # exp is very slow where it underflows
_SINGLE_EPSILON, _SINGLE_REACH = 1e-7, 80  # the same two limits in single precision


@dataclass(frozen=True)
class Kernel:
    name: Literal["rbf", "poly"]
    gamma: float
    degree: int = 3
    coef0: float = 0.0

    def _sides(self, left: Matrix, right: Matrix) -> tuple[Matrix, Matrix]:
        """Both with more columns, so that their inner product is the argument of the exponential or the power."""
        ones = np.ones(len(left)), np.ones(len(right))
        if self.name == "poly":
            extra, factor = ([ones[0]], [self.coef0 * ones[1]]), self.gamma
        else:
            squares = -self.gamma * left.row_squares(), -self.gamma * right.row_squares()
            extra, factor = ([squares[0], ones[0]], [ones[1], squares[1]]), 2 * self.gamma
        return left.with_columns(extra[0]), right.scale_rows(factor * ones[1]).with_columns(extra[1])

    def _finish(self, products: Floats, may_vanish: bool) -> Floats:
        if self.name == "rbf":
            np.exp(np.clip(products, _VANISHING, 0, out=products) if may_vanish else products, out=products)
            return products
        base = products.copy()
        for _ in range(self.degree - 1):
            products *= base
        return products

    def _reach(self, *sides: Matrix) -> float:
        """A bound on gamma |x - z|^2."""
        return 4 * self.gamma * max(float(side.row_squares().max(initial=0)) for side in sides)

    def gram(self, rows: Matrix) -> Floats:
        left, right = self._sides(rows, rows)
        gram, may_vanish = np.empty((len(rows), len(rows))), self._reach(rows) > -_VANISHING

        def fill(start: int) -> None:
            part = slice(start, start + _TILE_ROWS)
            gram[part] = self._finish(left.take(part).inner(right), may_vanish)

        list(ordered_map(fill, range(0, len(rows), _TILE_ROWS)))
        return gram

    def scores(self, rows: Matrix, vectors: Matrix, coefficients: Floats, allowed_error: float = 0.0) -> Floats:
        """K(rows, vectors) @ coefficients, without ever holding K. Single precision is used where it is allowed."""
        (left, right), reach = self._sides(rows, vectors), self._reach(rows, vectors)
        single_error = _SINGLE_EPSILON * (1 + reach) * float(np.linalg.norm(coefficients))
        if self.name == "rbf" and rows.sparse is None and reach < _SINGLE_REACH and single_error < allowed_error:
            left, right = (Matrix.of(side.dense.astype(np.float32)) for side in (left, right))
            coefficients = coefficients.astype(np.float32)
        tile_rows = _TILE_ROWS if rows.sparse is None else _ROWS_PER_JOB
        tiles = []
        for start in range(0, len(vectors), _TILE_COLUMNS):
            shares = coefficients[start : start + _TILE_COLUMNS]
            # With many classes, a tile's vectors belong to few of the machines.
            used = np.flatnonzero(shares.any(axis=0)) if shares.ndim > 1 else ...
            tiles.append((right.take(slice(start, start + _TILE_COLUMNS)), shares[:, used], used))
        scores = np.zeros((len(rows), *coefficients.shape[1:]))

        def fill(first: int) -> None:
            for start in range(first, min(first + _ROWS_PER_JOB, len(rows)), tile_rows):
                part = left.take(slice(start, start + tile_rows))
                for tile, shares, used in tiles:
                    scores[start : start + tile_rows, used] += (
                        self._finish(part.inner(tile), reach > -_VANISHING) @ shares
                    )

        list(ordered_map(fill, range(0, len(rows), _ROWS_PER_JOB)))
        return scores
