"""--steps: the normal equation as a textbook writes it, in the file's own terms."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from normfit.design.encoding import Encoding
from normfit.errors import InputError
from normfit.fit.dataset import Rows
from normfit.fit.regression_fit import Fit
from normfit.numerics.arrays import EPSILON, Floats
from normfit.numerics.double_double import DoubleDouble, rounded
from normfit.regression.inference import row_norms
from normfit.regression.solve import Solution, centred_gram

MOST_COLUMNS = 20
_SHOWN_ROWS = 5
_ROUNDED_CORRELATION = 16 * EPSILON  # between two weights; such an entry of the inverse is 0


@dataclass(frozen=True)
class _Working:
    gram: DoubleDouble  # of [X, y]
    first_rows: Floats  # of [X, y, the row's weight]

    def __add__(self, later: "_Working") -> "_Working":
        return _Working(self.gram + later.gram, np.vstack([self.first_rows, later.first_rows])[:_SHOWN_ROWS])


def _working(encoding: Encoding, rows: Rows) -> _Working:
    design = encoding.exact_design(rows.block)
    gram = design.cross(design if rows.weights is None else design.scale_rows(rows.weights))
    first = design.high.take(slice(_SHOWN_ROWS)).toarray()
    weights = np.ones(len(first)) if rows.weights is None else rows.weights[:_SHOWN_ROWS]
    return _Working(gram, np.column_stack([first, weights]))


def steps(fit: Fit, *, standardize: bool) -> dict[str, Any]:
    """The sums take a pass of their own, since those of the fit are about centres."""
    encoding, solution = fit.model.encoding, fit.solution
    assert solution
    if encoding.width > MOST_COLUMNS:
        raise InputError(
            f"--steps shows up to {MOST_COLUMNS} columns, and X has {encoding.width:,}. Choose fewer with --features."
        )
    working = fit.dataset.sum(partial(_working, replace(encoding, centres={}).with_target), "Summing")
    gram = rounded(working.gram)
    return {
        "columns": list(encoding.names),
        "x": working.first_rows[:, :-2].tolist(),
        "y": working.first_rows[:, -2].tolist(),
        "row_weights": working.first_rows[:, -1].tolist() if fit.dataset.plan.weights else None,
        "xtx": gram[:-1, :-1].tolist(),
        "xty": gram[:-1, -1].tolist(),
        "penalty": _penalty(solution, fit.ridge, standardize=standardize).tolist() if fit.ridge else None,
        "inverse": _inverse(solution).tolist() if solution.kept.all() else None,
    }


def _penalty(solution: Solution, ridge: float, *, standardize: bool) -> Floats:
    """What the ridge adds to the diagonal."""
    basis, moments = solution.basis, solution.moments
    penalty = np.full(len(solution.kept), float(ridge))
    if standardize:
        variances = basis.plain_squares(centred_gram(moments, basis.has_intercept)) / moments.total_weight
        penalty *= np.where(solution.constant, 0.0, variances)[:-1]
    if basis.has_intercept:
        penalty[0] = 0
    return penalty


def _inverse(solution: Solution) -> Floats:
    root = solution.basis.uncentre_rows(solution.root)
    inverse, norms = root @ root.T, row_norms(root)
    return np.where(np.abs(inverse) < _ROUNDED_CORRELATION * np.outer(norms, norms), 0.0, inverse)
