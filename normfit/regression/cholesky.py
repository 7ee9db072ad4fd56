"""A square-root-free Cholesky factorisation of G = [X, y]'[X, y] that drops linearly dependent columns.

It finds a unit upper triangular T for which T' G T is diagonal: in G = L D L', T is the inverse of L'. That is
Gram-Schmidt on the columns, done on their inner products. Column j of T combines the data into column j's residual on
the earlier ones, so the last column holds the regression's coefficients, and a dependent one holds its relation.

There is no pivoting, so that of two dependent columns the later is dropped, as in R. The elimination is recursive, to
do its work in matrix products, and the same code runs in doubles and in double-double.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import Number, add_in_place, in_precision_of, rounded

_MAX_UNBLOCKED = 24  # so few columns are eliminated one at a time, as they are not worth a matrix product


@dataclass(frozen=True)
class Factors:
    combinations: Number  # T
    pivots: Number  # D: each column's residual sum of squares on the earlier ones
    kept: Bools  # False for a dependent column; for the target, that is a perfect fit
    noise: Floats  # the norm that rounding alone could give each column's residual

    @cached_property
    def root(self) -> Floats:
        """R, with R R' the inverse of G over the kept columns before the last."""
        columns = np.flatnonzero(self.kept[:-1])
        return rounded(self.combinations)[:-1, columns] / np.sqrt(rounded(self.pivots)[columns])


@dataclass(frozen=True)
class PerfectFitTest:
    """A stricter test for the last column. Nothing is divided by its pivot, which therefore needs no spare digits."""

    noise: Floats  # how far the rounding of the data alone could move each column
    max_rss: float  # a larger residual sum of squares is real, whatever the noise


def factorise(gram: Number, noise: Floats, *, max_rank: int, perfect_fit: PerfectFitTest | None = None) -> Factors:
    """A column is dropped if its residual is within what `noise`, each column's uncertainty, could explain."""
    size = len(gram)
    exponents = np.frexp(np.diag(rounded(gram)))[1]
    scale = np.ldexp(1.0, -(exponents // 2))  # brings the diagonal near 1 by powers of two, so exactly
    schur = gram * np.outer(scale, scale)  # becomes the Schur complement of the columns eliminated so far
    combinations = in_precision_of(gram, np.eye(size))
    scaled_noise = noise * scale
    residual_noise = np.zeros(size)
    kept = np.zeros(size, bool)

    def judge(column: int) -> None:
        involved = slice(column + 1)
        residual_noise[column] = np.abs(rounded(combinations)[involved, column]) @ scaled_noise[involved]
        is_independent = rounded(schur)[column, column] > residual_noise[column] ** 2
        kept[column] = is_independent and kept.sum() < max_rank

    def eliminate(start: int, stop: int) -> None:
        if stop - start == 1:
            judge(start)
            return
        middle = start + 1 if stop - start <= _MAX_UNBLOCKED else (start + stop) // 2
        eliminate(start, middle)
        earlier = start + np.flatnonzero(kept[start:middle])
        later = slice(middle, stop)
        if len(earlier):
            cross_products = schur[earlier, later]
            if len(earlier) > 1:  # make them products with the earlier columns' residuals, which are orthogonal
                cross_products = combinations[np.ix_(earlier, earlier)].T @ cross_products
            multipliers = -cross_products / schur[earlier, earlier][:, None]
            add_in_place(schur, (later, later), cross_products.T @ multipliers)
            add_in_place(combinations, (slice(middle), later), combinations[:middle, earlier] @ multipliers)
        eliminate(middle, stop)

    eliminate(0, size)
    diagonal = np.arange(size)
    factors = Factors(
        combinations=combinations * np.outer(scale, 1 / scale),
        pivots=schur[diagonal, diagonal] / scale**2,
        kept=kept,
        noise=residual_noise / scale,
    )
    is_saturated = kept[:-1].sum() >= max_rank  # any target is then met exactly
    if perfect_fit is None or is_saturated:
        return factors
    return _with_target_judged(factors, perfect_fit)


def _with_target_judged(factors: Factors, test: PerfectFitTest) -> Factors:
    noise = np.abs(rounded(factors.combinations)[:, -1]) @ test.noise
    has_residual = rounded(factors.pivots)[-1] > min(noise**2, test.max_rss)
    return replace(factors, kept=np.append(factors.kept[:-1], has_residual), noise=np.append(factors.noise[:-1], noise))
