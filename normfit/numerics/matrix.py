"""A matrix whose columns are each stored dense or sparse, so that memory follows the non-zeros."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from normfit.limits import require_memory
from normfit.numerics import products
from normfit.numerics.arrays import Bools, Floats, Ints, row_sums_of_squares
from normfit.numerics.arrays import Sparse as Sparse
from normfit.parallel import ordered_map

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_BATCH_CELLS = 1 << 18  # temporaries of this size stay in the cache
_MIN_BATCH_ROWS = 512  # with fewer, the overhead of each call shows
_WIDE = 1024  # from here on, X'X has enough tiles to share among threads
_WIDE_BATCH_ROWS = 4096  # so many, that adding a batch's X'X to the total costs little beside computing it
_MIN_THREADED_CELLS = 1 << 22  # weighting fewer cells does not repay starting the threads
# Where the square of the share of non-zeros exceeds 1 in this many, BLAS is quicker than a sparse product.
_BLAS_ADVANTAGE = 300


def csr(*arguments: Any, **keywords: Any) -> Sparse:
    """scipy.sparse.csr_array, imported only once some data needs it."""
    from scipy.sparse import csr_array

    matrix: Sparse = csr_array(*arguments, **keywords)
    return matrix


def with_values(pattern: Sparse, values: Floats) -> Sparse:
    """A matrix with these values where `pattern` has its non-zeros."""
    return csr((values, pattern.indices, pattern.indptr), shape=pattern.shape)


def densified(matrix: Floats | Sparse) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def dense_product(left: "Floats | Sparse | csc_array[np.float64]", right: Floats | Sparse) -> Floats:
    """left @ right as an array, however each is stored."""
    return densified(cast("Floats | Sparse", left @ right))


def row_batches(rows: int, width: int) -> Iterator[slice]:
    """Ranges of rows that each fit in the cache."""
    step = max(_BATCH_CELLS // max(width, 1), _MIN_BATCH_ROWS)
    return (slice(start, start + step) for start in range(0, rows, step))


@dataclass(frozen=True)
class Matrix:
    """`dense_columns` and `sparse_columns` give each stored column's index in the whole, which all methods use."""

    dense: Floats
    dense_columns: Ints
    sparse: Sparse | None
    sparse_columns: Ints

    @classmethod
    def of(cls, dense: Floats) -> "Matrix":
        return cls(dense, np.arange(dense.shape[1]), None, np.arange(0))

    @classmethod
    def stack(cls, parts: Iterable["Matrix"], rows: int) -> "Matrix":
        """One part below another, `rows` in all. Each is copied as it comes, so that no two need be held."""
        whole = None
        sparse_parts = []
        start = 0
        for part in parts:
            if whole is None:
                whole = replace(part, dense=np.empty((rows, part.dense.shape[1])))
            whole.dense[start : start + len(part)] = part.dense
            start += len(part)
            if part.sparse is not None:
                sparse_parts.append(part.sparse)
        assert whole is not None
        if not sparse_parts:
            return whole
        from scipy.sparse import vstack

        return replace(whole, sparse=vstack(sparse_parts, format="csr"))

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return len(self.dense_columns) + len(self.sparse_columns)

    @property
    def stored(self) -> int:
        """The number of cells held in memory."""
        return self.dense.size + (0 if self.sparse is None else int(self.sparse.nnz))

    @property
    def parts(self) -> list[tuple[Floats | Sparse, Ints]]:
        """The dense part and any sparse one, each with the indices of its columns."""
        if self.sparse is None:
            return [(self.dense, self.dense_columns)]
        return [(self.dense, self.dense_columns), (self.sparse, self.sparse_columns)]

    def take(self, rows: Ints | slice) -> "Matrix":
        return replace(self, dense=self.dense[rows], sparse=None if self.sparse is None else self.sparse[rows])

    def __matmul__(self, coefficients: Floats) -> Floats:
        product = products.product(self.dense, coefficients[self.dense_columns])
        if self.sparse is not None:
            product += dense_product(self.sparse, coefficients[self.sparse_columns])
        return product

    def rmatvec(self, coefficients: Floats) -> Floats:
        """X'v: the sum of the rows, each times its coefficient."""
        total = np.empty(self.width)
        for part, columns in self.parts:
            total[columns] = dense_product(part.T, coefficients)
        return total

    def toarray(self) -> Floats:
        if self.sparse is None:
            return self.dense
        whole = np.empty((len(self), self.width))
        for part, columns in self.parts:
            whole[:, columns] = densified(part)
        return whole

    def absolute(self) -> "Matrix":
        return replace(self, dense=np.abs(self.dense), sparse=None if self.sparse is None else abs(self.sparse))

    def scale_rows(self, factors: Floats) -> "Matrix":
        sparse = self.sparse
        if sparse is not None:
            sparse = with_values(sparse, sparse.data * np.repeat(factors, np.diff(sparse.indptr)))
        return replace(self, dense=self.dense * factors[:, None], sparse=sparse)

    def rescaled(self, centre: Floats, factors: Floats, *, overwrite: bool = False) -> "Matrix":
        """(x - centre) * factor. Sparse columns would fill in, so their centre must be 0.

        With `overwrite`, the result reuses this matrix's dense part.
        """
        dense = np.subtract(self.dense, centre[self.dense_columns], out=self.dense if overwrite else None)
        if (factors == 1).all():
            return replace(self, dense=dense)
        dense *= factors[self.dense_columns]
        sparse = self.sparse
        if sparse is not None:
            sparse = with_values(sparse, sparse.data * factors[self.sparse_columns][sparse.indices])
        return replace(self, dense=dense, sparse=sparse)

    def sparse_densities(self) -> Floats:
        """For each sparse column, the fraction of its cells that are stored."""
        if self.sparse is None:
            return np.zeros(0)
        return np.bincount(self.sparse.indices, minlength=len(self.sparse_columns)) / len(self)

    def densify(self, chosen: Bools) -> "Matrix":
        """With these of the sparse columns stored dense."""
        if self.sparse is None or not chosen.any():
            return self
        columns = np.r_[self.dense_columns, self.sparse_columns[chosen]]
        two_copies = 2 * 8 * len(self) * len(columns)
        require_memory(two_copies, "Centring the sparse columns", "Leave out --standardize.")
        order = np.argsort(columns)
        return Matrix(
            dense=np.hstack([self.dense, self.sparse[:, chosen].toarray()]).take(order, axis=1),
            dense_columns=columns[order],
            sparse=None if chosen.all() else self.sparse[:, ~chosen],
            sparse_columns=self.sparse_columns[~chosen],
        )

    def stored_like(self, other: "Matrix") -> "Matrix":
        """The same values, with the columns split into dense and sparse as `other` has them."""
        if self.sparse is None and other.sparse is not None:
            sparse = csr(self.dense[:, other.sparse_columns])
            return replace(other, dense=self.dense[:, other.dense_columns], sparse=sparse)
        return self.densify(~np.isin(self.sparse_columns, other.sparse_columns))

    def row_squares(self) -> Floats:
        """The sum of squares of each row."""
        squares = row_sums_of_squares(self.dense)
        if self.sparse is not None:
            squares += self.sparse.power(2).sum(axis=1)
        return squares

    def column_squares(self) -> Floats:
        """The sum of squares of each column."""
        squares = np.empty(self.width)
        squares[self.dense_columns] = np.einsum("ij,ij->j", self.dense, self.dense)
        if self.sparse is not None:
            squares[self.sparse_columns] = np.bincount(
                self.sparse.indices, weights=self.sparse.data**2, minlength=len(self.sparse_columns)
            )
        return squares

    def column_max_abs(self) -> Floats:
        """The largest magnitude in each column."""
        dense_largest = np.zeros(len(self.dense_columns))
        for rows in row_batches(len(self), len(self.dense_columns)):
            dense_largest = np.maximum(dense_largest, np.abs(self.dense[rows]).max(axis=0))
        largest = np.zeros(self.width)
        largest[self.dense_columns] = dense_largest
        if self.sparse is not None:
            np.maximum.at(largest, self.sparse_columns[self.sparse.indices], np.abs(self.sparse.data))
        return largest

    def gram(self, weights: Floats | None = None) -> Floats:
        """X'X, or X'WX for these row weights."""
        if weights is not None:
            return self._weighted_gram(weights)
        if self.sparse is None:
            return products.gram(self.dense)
        sparse_cells = len(self) * len(self.sparse_columns)
        if sparse_cells**2 < _BLAS_ADVANTAGE * self.sparse.nnz**2:
            return products.gram(self.toarray())
        gram = np.empty((self.width, self.width))
        mixed = dense_product(self.sparse.T, self.dense)
        gram[np.ix_(self.dense_columns, self.dense_columns)] = products.gram(self.dense)
        gram[np.ix_(self.sparse_columns, self.dense_columns)] = mixed
        gram[np.ix_(self.dense_columns, self.sparse_columns)] = mixed.T
        gram[np.ix_(self.sparse_columns, self.sparse_columns)] = (self.sparse.T @ self.sparse).toarray()
        return gram

    def _weighted_gram(self, weights: Floats) -> Floats:
        """A batch of rows at a time, so that there is never a weighted copy of them all."""
        roots = np.sqrt(weights)

        def batch_gram(rows: slice) -> Floats:
            return self.take(rows).scale_rows(roots[rows]).gram()

        batches = row_batches(len(self), self.stored // max(len(self), 1))
        if len(self.dense_columns) >= _WIDE:
            batches = (slice(start, start + _WIDE_BATCH_ROWS) for start in range(0, len(self), _WIDE_BATCH_ROWS))
        # Each thread holds an X'X of its own, so a wide matrix is shared out by tiles instead.
        is_threaded = self.stored >= _MIN_THREADED_CELLS and self.width < _WIDE
        total = np.zeros((self.width, self.width))
        for gram in ordered_map(batch_gram, batches) if is_threaded else map(batch_gram, batches):
            total += gram
        return total

    def inner(self, other: "Matrix") -> Floats:
        """The dot product of each row with each row of `other`, which stores its columns the same way."""
        inner = products.gram(self.dense.T) if other is self else products.product(self.dense, other.dense.T)
        if self.sparse is not None and other.sparse is not None:
            inner += (self.sparse @ other.sparse.T).toarray()
        return inner

    def with_columns(self, columns: Sequence[Floats]) -> "Matrix":
        """With these dense columns after the last."""
        indices = np.r_[self.dense_columns, self.width + np.arange(len(columns))]
        return replace(self, dense=np.column_stack([self.dense, *columns]), dense_columns=indices)
