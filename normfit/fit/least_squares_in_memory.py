"""A regression for --method gradient. Its rows are held in memory, sparse where they are sparse."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from normfit.design.centring import centres_of
from normfit.design.encoding import Encoding
from normfit.design.screen import require_room_for_rows
from normfit.fit.dataset import Dataset, Rows, Source
from normfit.fit.folds import Folds
from normfit.fit.standard_errors import weighted
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.options import RegressionOptions
from normfit.regression.conjugate_gradients import IterativeSolution, solve_iteratively


def _target_and_weights(encoding: Encoding, rows: Rows) -> tuple[Floats, Floats | None]:
    return encoding.values(rows.block, encoding.target), None if rows.weights is None else rows.weights.copy()


@dataclass(frozen=True)
class HeldRows:
    dataset: Dataset
    standardize: bool
    encoding: Encoding  # with its centres
    design: Matrix
    target: Floats
    row_weights: Floats | None

    @classmethod
    def read(cls, source: Source, options: RegressionOptions) -> "HeldRows":
        plan = source.plan
        centres = centres_of(plan.encoding, source.first_block(), lone_only=options.has_ridge)
        dataset, _ = source.scan(check=partial(require_room_for_rows, plan), keep_blocks=True)
        encoding = replace(dataset.encoding, centres=centres)
        targets, weights = zip(*dataset.map(partial(_target_and_weights, encoding), "Loading"), strict=True)
        row_weights = np.concatenate(weights) if plan.weights else None
        return cls(
            dataset, options.standardize, encoding, dataset.design(encoding), np.concatenate(targets), row_weights
        )

    def solve(self, ridge: float, rows: Ints | slice = slice(None)) -> IterativeSolution:
        row_weights = None if self.row_weights is None else self.row_weights[rows]
        design, target = weighted(self.design.take(rows), self.target[rows], row_weights)
        total_weight = len(target) if row_weights is None else float(row_weights.sum())
        penalty = ridge, total_weight if self.standardize else None
        return solve_iteratively(design, target, self.encoding.has_intercept, penalty, self.dataset.engine.progress)

    def solve_folds(self, folds: Folds, ridges: list[float]) -> list[list[IterativeSolution]]:
        """For each fold and ridge, the fit without that fold."""
        assigned = np.concatenate(list(self.dataset.map(folds.assign, "Validating")))
        trainings = (folds.split(assigned, fold).training for fold in range(folds.count))
        return [[self.solve(ridge, rows) for ridge in ridges] for rows in trainings]
