"""A matrix whose columns are each stored dense or sparse, so that memory follows the non-zeros."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from normfit.limits import require_memory
from normfit.numerics.arrays import Bools, Floats, Ints

Sparse = Any  # scipy.sparse.csr_array, which is imported only for data that needs it
SLAB_CELLS = 1 << 18  # temporaries of this size stay in the cache
# BLAS does about this many multiplications in the time that a sparse product does one.
BLAS_ADVANTAGE = 100


def csr(*arguments: Any, **keywords: Any) -> Sparse:
    from scipy.sparse import csr_array

    return csr_array(*arguments, **keywords)


def with_values(pattern: Sparse, values: Floats) -> Sparse:
    return csr((values, pattern.indices, pattern.indptr), shape=pattern.shape)


def densified(product: Any) -> Floats:
    result: Floats = product if isinstance(product, np.ndarray) else product.toarray()
    return result


def row_batches(rows: int, width: int) -> Iterator[slice]:
    step = max(SLAB_CELLS // max(width, 1), 512)
    return (slice(start, start + step) for start in range(0, rows, step))


@dataclass(frozen=True)
class Matrix:
    """`dense_columns` and `sparse_columns` give the place of each stored column; all methods speak in those places."""

    dense: Floats
    dense_columns: Ints
    sparse: Sparse | None
    sparse_columns: Ints

    @classmethod
    def of(cls, dense: Floats) -> "Matrix":
        return cls(dense, np.arange(dense.shape[1]), None, np.arange(0))

    @classmethod
    def stack(cls, parts: Iterable["Matrix"], rows: int) -> "Matrix":
        """Each part is copied as it comes, so that no two need be held."""
        whole, start, pieces = None, 0, list[Sparse]()
        for part in parts:
            whole = whole or replace(part, dense=np.empty((rows, part.dense.shape[1])))
            whole.dense[start : start + len(part)] = part.dense
            start += len(part)
            pieces.append(part.sparse)
        assert whole
        if whole.sparse is None:
            return whole
        from scipy.sparse import vstack

        return replace(whole, sparse=vstack(pieces, format="csr"))

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return len(self.dense_columns) + len(self.sparse_columns)

    @property
    def stored(self) -> int:
        return int(self.dense.size + (0 if self.sparse is None else self.sparse.nnz))

    @property
    def parts(self) -> list[tuple[Any, Ints]]:
        return [(self.dense, self.dense_columns)] + (
            [] if self.sparse is None else [(self.sparse, self.sparse_columns)]
        )

    def take(self, rows: Ints | slice) -> "Matrix":
        return replace(self, dense=self.dense[rows], sparse=None if self.sparse is None else self.sparse[rows])

    def __matmul__(self, weights: Floats) -> Floats:
        product: Floats = self.dense @ weights[self.dense_columns]
        return product if self.sparse is None else product + self.sparse @ weights[self.sparse_columns]

    def rmatvec(self, coefficients: Floats) -> Floats:
        """The sum of the rows, each times its coefficient."""
        total = np.empty(self.width)
        for part, places in self.parts:
            total[places] = part.T @ coefficients
        return total

    def toarray(self) -> Floats:
        if self.sparse is None:
            return self.dense
        whole = np.empty((len(self), self.width))
        for part, places in self.parts:
            whole[:, places] = densified(part)
        return whole

    def scale_rows(self, factors: Floats) -> "Matrix":
        sparse = self.sparse
        if sparse is not None:
            sparse = with_values(sparse, sparse.data * np.repeat(factors, np.diff(sparse.indptr)))
        return replace(self, dense=self.dense * factors[:, None], sparse=sparse)

    def rescaled(self, centre: Floats, factors: Floats, *, overwrite: bool = False) -> "Matrix":
        """(x - centre) * factor. Sparse columns would fill in, so their centre must be 0."""
        dense = np.subtract(self.dense, centre[self.dense_columns], out=self.dense if overwrite else None)
        if (factors == 1).all():
            return replace(self, dense=dense)
        dense *= factors[self.dense_columns]
        sparse = self.sparse
        if sparse is not None:
            sparse = with_values(sparse, sparse.data * factors[self.sparse_columns][sparse.indices])
        return replace(self, dense=dense, sparse=sparse)

    def fill_shares(self) -> Floats:
        """For each sparse column, the share of its cells that are stored."""
        indices = np.zeros(0, np.intp) if self.sparse is None else self.sparse.indices
        return np.bincount(indices, minlength=len(self.sparse_columns)) / len(self)

    def densify(self, chosen: Bools) -> "Matrix":
        """With these of the sparse columns stored dense."""
        if self.sparse is None or not chosen.any():
            return self
        places = np.r_[self.dense_columns, self.sparse_columns[chosen]]
        require_memory(16 * len(self) * len(places), "Centring the sparse columns", "Leave out --standardize.")
        order = np.argsort(places)
        dense = np.hstack([self.dense, self.sparse[:, chosen].toarray()]).take(order, axis=1)
        return Matrix(
            dense, places[order], None if chosen.all() else self.sparse[:, ~chosen], self.sparse_columns[~chosen]
        )

    def stored_like(self, other: "Matrix") -> "Matrix":
        if self.sparse is None and other.sparse is not None:
            return replace(
                other, dense=self.dense[:, other.dense_columns], sparse=csr(self.dense[:, other.sparse_columns])
            )
        return self.densify(~np.isin(self.sparse_columns, other.sparse_columns))

    def row_squares(self) -> Floats:
        squares: Floats = np.einsum("ij,ij->i", self.dense, self.dense)
        return squares if self.sparse is None else squares + self.sparse.power(2).sum(axis=1)

    def column_squares(self) -> Floats:
        squares = np.empty(self.width)
        squares[self.dense_columns] = np.einsum("ij,ij->j", self.dense, self.dense)
        if self.sparse is not None:
            squares[self.sparse_columns] = np.bincount(
                self.sparse.indices, self.sparse.data**2, len(self.sparse_columns)
            )
        return squares

    def column_max_abs(self) -> Floats:
        """The largest magnitude in each column."""
        reach = np.zeros(self.width)
        peaks = (np.abs(self.dense[rows]).max(axis=0) for rows in row_batches(*self.dense.shape))
        reach[self.dense_columns] = reduce(np.maximum, peaks, 0.0)
        if self.sparse is not None:
            np.maximum.at(reach, self.sparse_columns[self.sparse.indices], np.abs(self.sparse.data))
        return reach

    def gram(self, weights: Floats | None = None) -> Floats:
        """X'WX."""
        if weights is not None:
            roots = np.sqrt(weights)
            pieces = row_batches(len(self), self.stored // max(len(self), 1))
            grams = (self.take(rows).scale_rows(roots[rows]).gram() for rows in pieces)
            return sum(grams, np.zeros((self.width, self.width)))
        if self.sparse is None:
            return self.dense.T @ self.dense
        if (len(self) * len(self.sparse_columns)) ** 2 < 3 * BLAS_ADVANTAGE * self.sparse.nnz**2:
            return Matrix.of(self.toarray()).gram()
        gram = np.empty((self.width, self.width))
        across = self.sparse.T @ self.dense
        gram[np.ix_(self.dense_columns, self.dense_columns)] = self.dense.T @ self.dense
        gram[np.ix_(self.sparse_columns, self.dense_columns)] = across
        gram[np.ix_(self.dense_columns, self.sparse_columns)] = across.T
        gram[np.ix_(self.sparse_columns, self.sparse_columns)] = (self.sparse.T @ self.sparse).toarray()
        return gram

    def inner(self, other: "Matrix") -> Floats:
        """The dot product of each row with each row of `other`, which stores its columns the same way."""
        products: Floats = self.dense @ other.dense.T
        if self.sparse is not None and other.sparse is not None:
            products += (self.sparse @ other.sparse.T).toarray()
        return products

    def with_columns(self, columns: Sequence[Floats]) -> "Matrix":
        places = np.r_[self.dense_columns, self.width + np.arange(len(columns))]
        return replace(self, dense=np.column_stack([self.dense, *columns]), dense_columns=places)
