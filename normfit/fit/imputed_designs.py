"""--impute in the folds of an SVM: each has a design of its own, filled in from its training rows alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from normfit.design.encoding import Encoding
from normfit.design.gaps import Totals, learnt
from normfit.design.survey import LeftOut, Survey
from normfit.errors import InputError
from normfit.fit.dataset import Dataset, Rows
from normfit.numerics.arrays import Ints
from normfit.numerics.matrix import Matrix

# From a fold's training rows, to the design of all the rows.
FoldDesign = Callable[[Ints], Matrix]


def fold_design(dataset: Dataset) -> FoldDesign | None:
    """None if one design serves every fold."""
    if dataset.encoding.imputation is None or dataset.encoding.is_sparse:
        return None
    return _ImputedDesign(dataset.encoding, list(dataset.with_gaps().map(_as_they_are, "Loading")))


def _as_they_are(rows: Rows) -> Rows:
    return rows


@dataclass(frozen=True)
class _ImputedDesign:
    encoding: Encoding
    parts: list[Rows]  # with their gaps

    def __call__(self, training: Ints) -> Matrix:
        is_training = np.zeros(sum(len(rows.block) for rows in self.parts), bool)
        is_training[training] = True
        surveys, totals = [], []
        for rows in self.parts:
            block = rows.block.keep(is_training[rows.used_before : rows.used_before + len(rows.block)])
            surveys.append(Survey.of(block, LeftOut(), with_sparse=False))
            totals.append(Totals.of(self.encoding, block))
        survey = reduce(add, surveys)
        try:
            imputation = learnt(self.encoding, survey, reduce(add, totals))
            encoding = replace(self.encoding, imputation=imputation)
            blocks = (imputation.with_known_levels(encoding.filled(rows.block), survey.levels) for rows in self.parts)
            return Matrix.stack(map(encoding.design, blocks), len(is_training))
        except InputError as error:
            raise InputError(f"In a fold: {error}") from None
