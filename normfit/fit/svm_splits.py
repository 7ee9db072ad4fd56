"""The folds of an SVM, whose rows are held in memory."""

from normfit.fit.dataset import Dataset
from normfit.fit.folds import Folds, Split
from normfit.numerics.arrays import Ints


def svm_splits(dataset: Dataset, folds: Folds, labels: Ints | None) -> list[Split]:
    """With `labels`, each fold gets its share of each class."""
    rows = dataset.survey.used
    folds.require_rows(rows)
    return folds.splits(folds.of_rows(0, rows) if labels is None else folds.stratified(labels))
