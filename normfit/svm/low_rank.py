"""A kernel problem as a linear one, by Fine and Scheinberg's incomplete Cholesky factorisation with pivoting.

If K = LL', the rows of L have the kernel's inner products, so a linear SVM on them has the same dual and the same
alphas. Each column of L comes from one column of K: that of the row which the earlier columns explain worst. A smooth
kernel on a few columns, or a polynomial of low degree, is explained to rounding by a few hundred.
"""

import math
from dataclasses import replace

import numpy as np

from normfit.numerics.arrays import EPSILON, Floats
from normfit.numerics.matrix import Matrix
from normfit.svm.kernels import Kernel
from normfit.svm.problem import Problem

_ROUNDING = 8 * EPSILON  # of K(x, x): a smaller residual is noise, and no use as a pivot
_SAMPLE_ROWS_PER_RANK = 2  # a sample this much larger than the rank allowed shows most factors that would exceed it


def pivoted_cholesky(kernel: Kernel, rows: Matrix, *, max_residual: float, max_rank: int) -> Floats | None:
    """L, with no entry of K - LL' above `max_residual` or rounding; None if that takes over `max_rank` columns."""
    matrix = kernel.between(rows, rows)
    residuals = kernel.diagonal(rows)  # the diagonal of K - LL', which bounds its other entries
    negligible = np.maximum(_ROUNDING * residuals, max_residual)
    columns = np.empty((min(max_rank, len(rows)), len(rows)))
    rank = 0
    while (is_unexplained := residuals > negligible).any():
        if rank == len(columns):
            return None
        pivot = int(np.argmax(residuals * is_unexplained))
        remainder = matrix.row(pivot) - columns[:rank, pivot] @ columns[:rank]
        columns[rank] = remainder / math.sqrt(residuals[pivot])
        residuals -= columns[rank] ** 2
        residuals[pivot] = 0.0
        rank += 1
    return np.ascontiguousarray(columns[:rank].T)


def as_linear(problem: Problem, max_rank: int) -> Problem | None:
    """The linear problem with the same alphas, if it has at most `max_rank` columns."""
    assert problem.kernel
    # A score is out by a sum of residuals, each times an alpha of up to C and with either sign.
    max_residual = problem.tolerance / float(np.linalg.norm(problem.upper_bounds))
    distinct = problem.distinct_rows
    stride = len(distinct) // (_SAMPLE_ROWS_PER_RANK * max_rank)
    if stride > 1:
        sample = distinct.take(np.arange(0, len(distinct), stride))
        if pivoted_cholesky(problem.kernel, sample, max_residual=max_residual, max_rank=max_rank) is None:
            return None
    factor = pivoted_cholesky(problem.kernel, distinct, max_residual=max_residual, max_rank=max_rank)
    if factor is None or factor.size == 0:
        return None
    factor -= factor.mean(axis=0)  # which moves only the intercept
    rows = Matrix.of(problem.for_each_copy(factor))
    return replace(problem, rows=rows, kernel=None, column_max_abs=rows.column_max_abs(), offsets=np.zeros(rows.width))
