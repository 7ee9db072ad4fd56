"""A regression by conjugate gradients. Its rows are held in memory, sparse where they are sparse."""

import numpy as np

from normfit.design.centring import basis_of, centred
from normfit.design.dataset import Dataset
from normfit.fit.folds import Folds
from normfit.fit.normal_equation import weighted
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.double_double import Number
from normfit.options import Progress
from normfit.regression.conjugate_gradients import IterativeSolution, solve_iteratively


class ConjugateGradients:
    def __init__(
        self, dataset: Dataset, folds: Folds | None, progress: Progress, *, penalised: bool, standardize: bool
    ) -> None:
        self._folds, self._progress, self._standardize = folds, progress, standardize
        dataset.encoding = centred(dataset.encoding, dataset.plan.table.first_block(dataset.uses), lone_only=penalised)
        parts, encoding = dataset.load(), dataset.encoding
        self._target = np.concatenate([encoding.values(rows.block, encoding.target) for rows in parts])
        self._row_weights = np.concatenate([rows.weights for rows in parts if rows.weights is not None] or [np.ones(0)])
        self._design, self._has_intercept = dataset.stack(parts), encoding.has_intercept
        self.basis, self.unconverged = basis_of(encoding, set()), False
        if folds:
            folds.require_rows(len(self._target))

    def solve(self, ridge: float, rows: Ints | slice = slice(None)) -> IterativeSolution:
        row_weights: Floats | None = self._row_weights[rows] if len(self._row_weights) else None
        design, target = weighted(self._design.take(rows), self._target[rows], row_weights)
        total_weight = len(target) if row_weights is None else float(row_weights.sum())
        penalty = ridge, total_weight if self._standardize else None
        descent = solve_iteratively(design, target, self._has_intercept, penalty, self._progress)
        self.unconverged |= not descent.converged
        return descent

    def fold_weights(self, ridges: list[float]) -> list[list[Number]]:
        assert self._folds
        folds = self._folds.of_rows(0, len(self._target))
        trainings = (np.flatnonzero(folds != fold) for fold in range(self._folds.count))
        return [[self.solve(ridge, rows).coefficients for ridge in ridges] for rows in trainings]
