"""Cholesky's elimination in column order, passing over each column that the earlier ones determine.

It finds a unit upper triangular T for which T' G T is diagonal. Column j of T is column j of the data less its least
squares fit on the earlier ones, so the last column holds the weights, and a dependent one holds its relation.
The same code runs in doubles and in double-double precision.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import Number, in_precision_of, rounded

_ONE_AT_A_TIME = 24  # narrower ranges are not worth a matrix product


@dataclass(frozen=True)
class Factors:
    combinations: Number  # T
    pivots: Number  # the squared length of each of T's columns
    kept: Bools
    noise: Floats  # the length that rounding alone could give each of T's columns

    @cached_property
    def root(self) -> Floats:
        """R, with R R' the inverse of G over the kept columns before the last."""
        columns = np.flatnonzero(self.kept[:-1])
        root: Floats = rounded(self.combinations)[:-1, columns] / np.sqrt(rounded(self.pivots)[columns])
        return root


def factorise(gram: Number, noise: Floats, most_kept: int) -> Factors:
    """`noise` is how far rounding could move each column; `most_kept` is the number of rows."""
    size = len(gram)
    scale = np.ldexp(1.0, -(np.frexp(np.diag(rounded(gram)))[1] // 2))  # powers of two, so exact
    remainder = gram * np.outer(scale, scale)
    combinations = in_precision_of(gram, np.eye(size))
    kept, scaled_noise, reach = np.zeros(size, bool), noise * scale, np.zeros(size)

    def eliminate(start: int, stop: int) -> None:
        if stop - start == 1:
            reach[start] = np.abs(rounded(combinations)[:stop, start]) @ scaled_noise[:stop]
            kept[start] = rounded(remainder)[start, start] > reach[start] ** 2 and kept.sum() < most_kept
            return
        middle = start + 1 if stop - start <= _ONE_AT_A_TIME else (start + stop) // 2
        eliminate(start, middle)
        if len(done := start + np.flatnonzero(kept[start:middle])):
            overlap = remainder[done, middle:stop]
            if len(done) > 1:
                overlap = combinations[np.ix_(done, done)].T @ overlap
            shares = overlap / remainder[done, done][:, None]
            remainder[middle:stop, middle:stop] -= overlap.T @ shares
            combinations[:middle, middle:stop] -= combinations[:middle, done] @ shares
        eliminate(middle, stop)

    eliminate(0, size)
    diagonal = np.arange(size)
    pivots = remainder[diagonal, diagonal] / scale**2
    return Factors(combinations * np.outer(scale, 1 / scale), pivots, kept, reach / scale)
