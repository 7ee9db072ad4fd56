"""Cross-validation of a regression: each row is predicted by a fit that never saw it, and the errors are pooled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from normfit.design.encoding import Encoding
from normfit.design.terms import INTERCEPT
from normfit.errors import Notice
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.fold_fits import UnseenLevels, predictable_members, unscored_notices
from normfit.fit.folds import Folds, Scores
from normfit.model.metrics import ErrorSums
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.double_double import DoubleDouble, Number, double_double, rounded
from normfit.regression.moments import Moments
from normfit.regression.solve import centred_gram
from normfit.table.block import Block


@dataclass(frozen=True)
class _FoldErrors:
    sums: Mapping[int, list[ErrorSums]]  # by fold and candidate

    def __add__(self, other: "_FoldErrors") -> "_FoldErrors":
        sums = dict(self.sums)
        for fold, more in other.sums.items():
            sums[fold] = list(map(add, sums[fold], more)) if fold in sums else more
        return _FoldErrors(sums)


def _fits_by_fold(
    models: list[list[RegressionModel]], block: Block, members: list[tuple[int, Ints]]
) -> Iterator[Iterator[Floats]]:
    """For each fold, each candidate's fit at its rows. The models differ only in coefficients, so one design serves."""
    if any(isinstance(model.coefficients, DoubleDouble) for fold in models for model in fold):
        for fold, own in members:
            held_out = block.take(own)
            yield (model.fitted(held_out) for model in models[fold])
        return
    first = models[0][0]
    design, base = first.encoding.design(block), _fit_without_weights(first, block)
    for fold, own in members:
        own_design, own_base = design.take(own), base[own]
        yield (own_design @ rounded(model.coefficients) + own_base for model in models[fold])


def _fit_without_weights(model: RegressionModel, block: Block) -> Floats:
    """What the model adds to its design's product, such as the target's centre."""
    encoding = replace(model.encoding, terms=(INTERCEPT,), contrasts=(frozenset(),))
    return replace(model, encoding=encoding, coefficients=np.zeros(1)).fitted(block)


def _held_out_errors(
    models: list[list[RegressionModel]], unseen: UnseenLevels, folds: Folds, rows: Rows
) -> _FoldErrors:
    first = models[0][0]
    actual = rows.block.column(first.encoding.target.column)
    members = predictable_members(unseen, folds, rows)
    sums = {}
    for (fold, own), fits in zip(members, _fits_by_fold(models, rows.block, members), strict=True):
        sums[fold] = [ErrorSums.of(actual[own], first.in_file_units(fitted)) for fitted in fits]
    return _FoldErrors(sums)


def held_out_errors(
    dataset: Dataset, folds: Folds, unseen: UnseenLevels, candidates: Sequence[Sequence[RegressionModel]]
) -> tuple[list[Scores], list[Notice]]:
    """Each candidate has a model for each fold, and all have one encoding."""
    models = [list(fold) for fold in zip(*candidates, strict=True)]
    sums = dataset.sum(partial(_held_out_errors, models, unseen, folds), "Validating").sums
    by_fold = [sums.get(fold, [ErrorSums()] * len(candidates)) for fold in range(folds.count)]
    scored = sum(errors[0].count for errors in by_fold)
    notices = unscored_notices(dataset, folds, scored, "each has a level that no {others} holds", list(unseen))
    return [Scores.of(errors) for errors in zip(*by_fold, strict=True)], notices


def models_by_candidate(encoding: Encoding, coefficients: Sequence[Sequence[Number]]) -> list[list[RegressionModel]]:
    """`coefficients` has, for each fold, those of each candidate."""
    return [[RegressionModel(encoding, fold) for fold in candidate] for candidate in zip(*coefficients, strict=True)]


def moments_can_score(dataset: Dataset, encoding: Encoding, folds: Folds, unseen: UnseenLevels) -> bool:
    """The RMSE is unweighted, in the file's units and only of known levels; and R² needs the intercept's sums."""
    is_plain = not dataset.plan.weights and encoding.target.kind != "log" and encoding.has_intercept
    return folds.metric == "rmse" and is_plain and not unseen


def errors_from_moments(by_fold: Sequence[Moments], coefficients: Sequence[Sequence[Number]]) -> list[Scores]:
    """As `held_out_errors`, without a pass and without the MAE. Only where `moments_can_score`."""
    squared_errors = np.zeros((len(by_fold), len(coefficients[0])))
    for fold, (moments, candidates) in enumerate(zip(by_fold, coefficients, strict=True)):
        residuals = double_double(np.ones((len(moments.gram), len(candidates))))  # as combinations of [X, y]
        for place, candidate in enumerate(candidates):
            residuals[:-1, place] = -candidate
        combinations = residuals if isinstance(moments.gram, DoubleDouble) else rounded(residuals)
        terms = combinations * (moments.gram @ combinations)
        squared_errors[fold] = np.maximum(rounded(np.ones((1, len(terms))) @ terms)[0], 0.0)
    whole = reduce(add, by_fold)
    variation = max(float(centred_gram(whole, has_intercept=True)[-1, -1]), 0.0)
    scores = []
    for squares in squared_errors.T.tolist():
        pooled = ErrorSums(whole.rows, sum(squares), np.nan, variation=variation)
        parts = [ErrorSums(moments.rows, own, np.nan) for moments, own in zip(by_fold, squares, strict=True)]
        scores.append(Scores(pooled.metrics(), [part.metrics() for part in parts]))
    return scores
