"""The folds of an SVM, whose rows are held in memory."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from normfit.design.levels import numbered
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.fold_cutting import cut_folds
from normfit.fit.folds import Folds, Split
from normfit.numerics.arrays import Ints


def svm_splits(dataset: Dataset, folds: Folds, labels: Ints | None) -> list[Split]:
    """With `labels`, each fold gets its share of each class, as far as groups allow. Time allows no choice."""
    folds = cut_folds(folds, dataset)
    if labels is None or folds.time:
        return folds.splits(np.concatenate(list(dataset.map(folds.assign, "Loading"))))
    if folds.group is None:
        return folds.splits(folds.stratified(labels))
    column, numbering = folds.group, numbered(folds.fold_of_group)
    groups = np.concatenate(list(dataset.map(partial(_groups, column, numbering), "Loading")))
    return folds.splits(folds.stratified(_strata(groups, labels))[groups])


def _groups(column: str, numbering: Mapping[str, int], rows: Rows) -> Ints:
    return rows.block.levels[column].recoded(numbering)


def _strata(groups: Ints, labels: Ints) -> Ints:
    """For each group, a key that sorts by the rarest class that it holds, and then from the largest group down."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    sizes = np.bincount(groups)
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, groups, rarity[labels])
    keys: Ints = rarest * len(labels) - sizes
    return keys
