"""Cross-validation of a regression: each row is predicted by a fit that never saw it, and the errors are pooled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from normfit.design.encoding import Encoding
from normfit.design.terms import INTERCEPT
from normfit.errors import Notice, counted
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.folds import Folds, members_by_fold
from normfit.model.metrics import ErrorSums, Metrics
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.double_double import DoubleDouble, Number, double_double, rounded
from normfit.regression.moments import Moments
from normfit.regression.solve import centred_gram
from normfit.table.block import Block

_SEVERAL = -1


@dataclass(frozen=True)
class _FoldOfLevel:
    """By column and level, the one fold that holds it, or _SEVERAL."""

    folds: Mapping[tuple[str, str], int]

    @classmethod
    def of(cls, categories: Sequence[str], folds: Folds, rows: Rows) -> "_FoldOfLevel":
        assigned = folds.of_rows(rows.used_before, len(rows.block))
        found: dict[tuple[str, str], int] = {}
        for name in categories:
            codes, levels = rows.block.levels[name]
            for pair in np.unique(codes * folds.count + assigned).tolist():
                code, fold = divmod(pair, folds.count)
                found[name, levels[code]] = _SEVERAL if (name, levels[code]) in found else fold
        return cls(found)

    def __add__(self, other: "_FoldOfLevel") -> "_FoldOfLevel":
        merged = {key: fold if self.folds.get(key, fold) == fold else _SEVERAL for key, fold in other.folds.items()}
        return _FoldOfLevel({**self.folds, **merged})


@dataclass(frozen=True)
class _CandidateErrors:
    sums: list[ErrorSums]

    def __add__(self, other: "_CandidateErrors") -> "_CandidateErrors":
        return _CandidateErrors([own + more for own, more in zip(self.sums, other.sums, strict=True)])


def lone_levels(dataset: Dataset, folds: Folds) -> dict[str, dict[str, int]]:
    """For each category that has them, the levels that lie in a single fold, which that fold's fit cannot know."""
    lone: dict[str, dict[str, int]] = {}
    if categories := dataset.encoding.categories:
        for (name, level), fold in dataset.sum(partial(_FoldOfLevel.of, categories, folds), "Validating").folds.items():
            if fold != _SEVERAL:
                lone.setdefault(name, {})[level] = fold
    return lone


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
    models: list[list[RegressionModel]], lone_levels: dict[str, dict[str, int]], folds: Folds, rows: Rows
) -> _CandidateErrors:
    block = rows.block
    is_known = np.ones(len(block), bool)
    for name, levels in lone_levels.items():
        is_known &= block.levels[name].recoded(levels) < 0
    actual = block.column(models[0][0].encoding.target.column)
    errors = _CandidateErrors([ErrorSums()] * len(models[0]))
    assigned = members_by_fold(folds.of_rows(rows.used_before, len(block)))
    members = [(fold, own[is_known[own]]) for fold, own in assigned if is_known[own].any()]
    in_file_units = models[0][0].in_file_units
    for (_, own), fits in zip(members, _fits_by_fold(models, block, members), strict=True):
        errors += _CandidateErrors([ErrorSums.of(actual[own], in_file_units(fitted)) for fitted in fits])
    return errors


def held_out_errors(
    dataset: Dataset, encoding: Encoding, folds: Folds, coefficients: Sequence[Sequence[Number]]
) -> tuple[list[Metrics | None], list[Notice]]:
    """`coefficients` has, for each fold, those of each candidate."""
    models = [[RegressionModel(encoding, candidate) for candidate in fold] for fold in coefficients]
    lone = lone_levels(dataset, folds)
    errors = dataset.sum(partial(_held_out_errors, models, lone, folds), "Validating").sums
    notices = []
    if unscored := dataset.survey.used - errors[0].count:
        message = f"--cv left {counted(unscored, 'row')} unscored: each has a level that no other fold holds."
        notices.append(Notice("unseen_category", message, tuple(lone)))
    return [sums.metrics() for sums in errors], notices


def moments_can_score(dataset: Dataset, encoding: Encoding, folds: Folds) -> bool:
    """The RMSE is unweighted, in the file's units and only of known levels; and R² needs the intercept's sums."""
    if folds.metric != "rmse" or dataset.plan.weights or encoding.target.kind == "log" or not encoding.has_intercept:
        return False
    return not lone_levels(dataset, folds)


def errors_from_moments(by_fold: Sequence[Moments], coefficients: Sequence[Sequence[Number]]) -> list[Metrics | None]:
    """As `held_out_errors`, without a pass and without the MAE. Only where `moments_can_score`."""
    squared_errors = np.zeros(len(coefficients[0]))
    for moments, candidates in zip(by_fold, coefficients, strict=True):
        residuals = double_double(np.ones((len(moments.gram), len(candidates))))  # as combinations of [X, y]
        for place, candidate in enumerate(candidates):
            residuals[:-1, place] = -candidate
        combinations = residuals if isinstance(moments.gram, DoubleDouble) else rounded(residuals)
        terms = combinations * (moments.gram @ combinations)
        squared_errors += np.maximum(rounded(np.ones((1, len(terms))) @ terms)[0], 0.0)
    whole = reduce(add, by_fold)
    variation = max(float(centred_gram(whole, has_intercept=True)[-1, -1]), 0.0)
    sums = [ErrorSums(whole.rows, squares, np.nan, variation=variation) for squares in squared_errors.tolist()]
    return [candidate.metrics() for candidate in sums]
