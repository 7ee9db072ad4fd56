"""Cross-validation of a regression: each row is predicted by a fit that never saw it, and the errors are pooled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from normfit.design.encoding import Encoding
from normfit.errors import Notice, counted
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.folds import Folds, members_by_fold
from normfit.model.metrics import ErrorSums, Metrics
from normfit.model.models import RegressionModel
from normfit.numerics.double_double import Number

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


def _lone_levels(dataset: Dataset, folds: Folds) -> dict[str, dict[str, int]]:
    """For each category that has them, the levels that lie in a single fold, which that fold's fit cannot know."""
    lone: dict[str, dict[str, int]] = {}
    if categories := dataset.encoding.categories:
        for (name, level), fold in dataset.sum(partial(_FoldOfLevel.of, categories, folds), "Validating").folds.items():
            if fold != _SEVERAL:
                lone.setdefault(name, {})[level] = fold
    return lone


def _held_out_errors(
    models: list[list[RegressionModel]], lone_levels: dict[str, dict[str, int]], folds: Folds, rows: Rows
) -> _CandidateErrors:
    block = rows.block
    is_known = np.ones(len(block), bool)
    for name, levels in lone_levels.items():
        is_known &= block.levels[name].recoded(levels) < 0
    predicted = np.empty((len(models[0]), len(block)))
    for fold, members in members_by_fold(folds.of_rows(rows.used_before, len(block))):
        held_out = block.take(members)
        predicted[:, members] = [model.in_file_units(model.fitted(held_out)) for model in models[fold]]
    actual = block.column(models[0][0].encoding.target.column)[is_known]
    return _CandidateErrors([ErrorSums.of(actual, candidate[is_known]) for candidate in predicted])


def held_out_errors(
    dataset: Dataset, encoding: Encoding, folds: Folds, coefficients: Sequence[Sequence[Number]]
) -> tuple[list[Metrics | None], list[Notice]]:
    """`coefficients` has, for each fold, those of each candidate."""
    models = [[RegressionModel(encoding, candidate) for candidate in fold] for fold in coefficients]
    lone_levels = _lone_levels(dataset, folds)
    errors = dataset.sum(partial(_held_out_errors, models, lone_levels, folds), "Validating").sums
    notices = []
    if unscored := dataset.survey.used - errors[0].count:
        message = f"--cv left {counted(unscored, 'row')} unscored: each has a level that no other fold holds."
        notices.append(Notice("unseen_category", message, tuple(lone_levels)))
    return [sums.metrics() for sums in errors], notices
