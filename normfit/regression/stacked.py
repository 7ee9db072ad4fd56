"""Many small normal equations, solved together. This is for plain cases: one in any doubt is left to `solve`."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.regression.diagnosis import NEAR_SINGULAR_VIF

_SMALLEST_EIGENVALUE = 1e-8  # of X'X with a unit diagonal; far below any that a VIF of 1,000 allows
_LARGEST_OFFSET = 1e5  # a column's mean over its spread: beyond it, predictions in the file's terms would cancel
_SMALLEST_RSS = 1e-12  # beside the sum of squared targets: below it, the residuals' rounding would show


@dataclass(frozen=True)
class StackedSolutions:
    """Each array has an entry for each group, which means nothing unless the group `is_sound`."""

    is_sound: Bools
    coefficients: Floats
    roots: Floats  # R, where R R' is the inverse of X'X
    vif: Floats
    rss: Floats
    explained: Floats
    log_weights: Floats


def solve_stacked(
    columns: Floats, row_weights: Floats | None, bounds: Ints, *, has_intercept: bool
) -> StackedSolutions:
    """`columns` has a row for each column of X and then for y. Group g is from bounds[g] up to bounds[g + 1]."""
    starts, sizes = bounds[:-1], np.diff(bounds)
    weights = np.ones(columns.shape[1]) if row_weights is None else row_weights
    total_weights = np.add.reduceat(weights, starts)
    means = np.zeros((len(columns), len(starts)))
    if has_intercept:
        means[1:] = np.add.reduceat(columns[1:] * weights, starts, axis=1) / total_weights
    centred = (columns - np.repeat(means, sizes, axis=1)) * np.sqrt(weights)
    design, target = centred[:-1], centred[-1]
    grams = np.array([centred[:, start:end] @ centred[:, start:end].T for start, end in pairwise(bounds.tolist())])
    squares = np.einsum("gii->gi", grams)
    roots, has_full_rank = _inverse_roots(grams[:, :-1, :-1])

    def solved(products: Floats) -> Floats:
        return np.asarray(np.einsum("gij,gj->gi", roots, np.einsum("gij,gi->gj", roots, products)))

    coefficients = solved(grams[:, :-1, -1])
    fitted = np.einsum("ij,ij->j", design, np.repeat(coefficients.T, sizes, axis=1))
    residuals = target - fitted
    coefficients += solved(np.add.reduceat(design * residuals, starts, axis=1).T)  # one step of refinement
    rss = np.add.reduceat(residuals**2, starts)
    vif = np.einsum("gij,gij->gi", roots, roots) * squares[:, :-1]

    mean_squares = means.T**2 * total_weights[:, None]
    is_sound = has_full_rank & (sizes > len(design)) & (vif < NEAR_SINGULAR_VIF / 2).all(axis=1)
    is_sound &= (mean_squares <= _LARGEST_OFFSET**2 * squares).all(axis=1)
    is_sound &= rss > _SMALLEST_RSS * (squares + mean_squares)[:, -1]
    if has_intercept:
        vif[:, 0] = np.nan
        coefficients[:, 0] += means[-1] - np.einsum("ig,gi->g", means[:-1], coefficients)
        roots[:, 0] -= np.einsum("ig,gij->gj", means[:-1], roots)
    return StackedSolutions(
        is_sound=is_sound,
        coefficients=coefficients,
        roots=roots,
        vif=vif,
        rss=rss,
        explained=np.add.reduceat(fitted**2, starts) * (len(design) > has_intercept),
        log_weights=np.add.reduceat(np.log(weights), starts),
    )


def _inverse_roots(grams: Floats) -> tuple[Floats, Bools]:
    """By eigenvalues, since one singular matrix would stop a Cholesky factorisation of them all."""
    norms = np.sqrt(np.einsum("gii->gi", grams))
    norms = np.where(norms > 0, norms, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(grams / norms[:, :, None] / norms[:, None, :])
    has_full_rank = eigenvalues[:, 0] > _SMALLEST_EIGENVALUE
    eigenvalues[~has_full_rank] = 1
    return eigenvectors / norms[:, :, None] / np.sqrt(eigenvalues)[:, None, :], has_full_rank
