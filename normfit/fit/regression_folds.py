"""Cross-validation: each row is predicted by a fit that never saw it, and the errors are pooled."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from normfit.design.dataset import Dataset, Rows
from normfit.errors import Notice, counted
from normfit.fit.folds import Folds, members_by_fold
from normfit.model.metrics import ErrorSums, Metrics
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import Number

_SEVERAL = -1


def _lone_levels(dataset: Dataset, folds: Folds) -> dict[str, dict[str, int]]:
    """For each category, the levels that lie in a single fold, which that fold's fit cannot know."""
    homes: dict[str, dict[str, int]] = {name: {} for name in dataset.encoding.categories}

    def pairs(rows: Rows) -> Iterator[tuple[str, str, int]]:
        assigned = folds.of_rows(rows.used_before, len(rows.block))
        for name in homes:
            codes, levels = rows.block.levels[name]
            for pair in np.unique(codes * folds.count + assigned).tolist():
                yield name, levels[pair // folds.count], pair % folds.count

    for found in dataset.map(lambda rows: list(pairs(rows)), "Validating") if homes else ():
        for name, level, fold in found:
            homes[name][level] = fold if homes[name].get(level, fold) == fold else _SEVERAL
    return {name: {level: 0 for level, fold in levels.items() if fold != _SEVERAL} for name, levels in homes.items()}


def held_out_errors(
    dataset: Dataset, folds: Folds, fold_weights: list[list[Number]]
) -> tuple[list[Metrics | None], list[Notice]]:
    """`fold_weights` has, for each fold, the weights of each candidate."""
    model, lone = RegressionModel(dataset.encoding, (), None), _lone_levels(dataset, folds)

    def predict(rows: Rows) -> tuple[Floats, Floats]:
        block, known = rows.block, np.ones(len(rows.block), bool)
        for name, levels in lone.items():
            known &= block.levels[name].recoded(levels) < 0
        fits = np.empty((len(fold_weights[0]), len(block)))
        for fold, places in members_by_fold(folds.of_rows(rows.used_before, len(block))):
            held_out = block.take(places)
            fits[:, places] = [replace(model, coefficients=weights).fitted(held_out) for weights in fold_weights[fold]]
        return block.column(model.encoding.target.column)[known], model.in_file_units(fits[:, known])

    tallies = [ErrorSums() for _ in fold_weights[0]]
    for actual, predictions in dataset.map(predict, "Validating"):
        for tally, predicted in zip(tallies, predictions, strict=True):
            tally.add(actual, predicted)
    notices = []
    if unknown := dataset.survey.used - tallies[0].count:
        message = f"--cv left {counted(unknown, 'row')} unscored: each has a level that no other fold holds."
        notices.append(Notice("unseen_category", message, tuple(name for name, levels in lone.items() if levels)))
    return [tally.metrics() for tally in tallies], notices
