"""Measures of predictions against the truth. Each block gives a value, and values add up in bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from normfit.numerics.arrays import Floats, Ints, finite_or_none

Metrics = dict[str, Any]
LOWER_IS_BETTER = ("rmse", "mae", "log_loss", "mean_deviance")
_MAX_SCORES = 1 << 21  # 50 MB; up to here the AUC is exact
_POOLED_SCORES = 1 << 18  # past that, neighbouring scores are pooled into this many groups, which count as ties


@dataclass(frozen=True)
class ErrorSums:
    count: int = 0
    squared_errors: float = 0.0
    absolute_errors: float = 0.0
    mean: float = 0.0  # of the actual values
    variation: float = 0.0  # their sum of squares about that mean

    @classmethod
    def of(cls, actual: Floats, predicted: Floats) -> "ErrorSums":
        if not len(actual):
            return cls()
        errors = actual - predicted
        mean = float(actual[0] + (actual - actual[0]).mean())  # exact for a constant, whose variation must be 0
        return cls(
            count=len(actual),
            squared_errors=float(np.square(errors).sum()),
            absolute_errors=float(np.abs(errors).sum()),
            mean=mean,
            variation=float(np.square(actual - mean).sum()),
        )

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        """Means and variations merge by Chan, Golub and LeVeque's formula."""
        if not self.count or not other.count:
            return replace(self if self.count else other)
        count = self.count + other.count
        shift = other.mean - self.mean
        between = shift * shift * self.count * other.count / count
        return ErrorSums(
            count=count,
            squared_errors=self.squared_errors + other.squared_errors,
            absolute_errors=self.absolute_errors + other.absolute_errors,
            mean=self.mean + shift * (other.count / count),
            variation=self.variation + (other.variation + between),
        )

    def metrics(self) -> Metrics | None:
        if not self.count:
            return None
        return {
            "rmse": finite_or_none(math.sqrt(self.squared_errors / self.count)),
            "mae": finite_or_none(self.absolute_errors / self.count),
            "r_squared": finite_or_none(1 - self.squared_errors / self.variation) if self.variation else None,
        }


@dataclass(frozen=True, eq=False)
class ClassCounts:
    classes: Sequence[str]
    confusion: Ints
    # For the AUC of two classes. Each array has three rows: scores, and the negatives and positives that have them.
    score_counts: tuple[Floats, ...] = ()
    summed_log_loss: float | None = None  # of an SVM with probabilities

    @classmethod
    def empty(cls, classes: Sequence[str]) -> "ClassCounts":
        return cls(tuple(classes), np.zeros((len(classes), len(classes)), np.int64))

    @classmethod
    def of(cls, classes: Sequence[str], actual: Ints, predicted: Ints, scores: Floats) -> "ClassCounts":
        """`actual` and `predicted` index `classes`, and `scores` has a column for each machine."""
        size = len(classes)
        cells = actual.astype(np.intp, copy=False) * size + predicted
        confusion = np.bincount(cells, minlength=size**2).reshape(size, size)
        if size != 2 or not len(actual):
            return cls(tuple(classes), confusion)
        return cls(tuple(classes), confusion, (np.stack([scores[:, 0], actual == 0, actual == 1]),))

    def among(self, classes: Sequence[str]) -> "ClassCounts":
        """The same counts, in a table of these classes, which include its own."""
        if tuple(classes) == tuple(self.classes):
            return self
        wider = ClassCounts.empty(classes)
        places = [classes.index(label) for label in self.classes]
        wider.confusion[np.ix_(places, places)] = self.confusion
        return replace(wider, summed_log_loss=self.summed_log_loss)

    def __add__(self, other: "ClassCounts") -> "ClassCounts":
        score_counts = _bounded(self.score_counts) + _bounded(other.score_counts)
        losses = [loss for loss in (self.summed_log_loss, other.summed_log_loss) if loss is not None]
        return ClassCounts(
            self.classes, self.confusion + other.confusion, score_counts, sum(losses) if losses else None
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassCounts):
            return NotImplemented
        return (
            tuple(self.classes) == tuple(other.classes)
            and np.array_equal(self.confusion, other.confusion)
            and self.summed_log_loss == other.summed_log_loss
            and len(self.score_counts) == len(other.score_counts)
            and all(map(np.array_equal, self.score_counts, other.score_counts))
        )

    def roc_curve(self) -> tuple[Floats, Floats]:
        """The rates of false and of true positives, as the threshold falls past each score. Needs both classes."""
        _, negatives, positives = _pooled(self.score_counts)[:, ::-1]
        return np.r_[0, np.cumsum(negatives)] / negatives.sum(), np.r_[0, np.cumsum(positives)] / positives.sum()

    def _ranking_metrics(self) -> Metrics:
        if not self.score_counts:
            return {"auc": None, "average_precision": None}
        _, negatives, positives = _pooled(self.score_counts)
        return {"auc": _auc(negatives, positives), "average_precision": _average_precision(negatives, positives)}

    def _f1(self) -> float | None:
        """Of the positive class; with many, the mean over those that occur or are predicted."""
        hits, sizes = np.diag(self.confusion), self.confusion.sum(axis=0) + self.confusion.sum(axis=1)
        if len(self.classes) == 2:
            hits, sizes = hits[1:], sizes[1:]
        return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0])) if sizes.any() else None

    def metrics(self) -> Metrics | None:
        actual = self.confusion.sum(axis=1)
        predicted = self.confusion.sum(axis=0)
        correct = np.diag(self.confusion)
        if not actual.sum():
            return None

        def fraction_correct(totals: Ints) -> dict[str, float | None]:
            by_class = zip(self.classes, correct.tolist(), totals.tolist(), strict=True)
            return {label: hits / total if total else None for label, hits, total in by_class}

        loss = self.summed_log_loss
        return {
            **({} if loss is None else {"log_loss": finite_or_none(loss / int(actual.sum()))}),
            "accuracy": float(correct.sum() / actual.sum()),
            "balanced_accuracy": float(np.mean(correct[actual > 0] / actual[actual > 0])),
            "majority_share": float(actual.max() / actual.sum()),
            **self._ranking_metrics(),
            "f1": self._f1(),
            "precision": fraction_correct(predicted),
            "recall": fraction_correct(actual),
            "confusion": {"labels": list(self.classes), "counts": self.confusion.tolist()},
        }


@dataclass(frozen=True)
class FamilySums:
    """For a logistic regression, which has `classes`, or a Poisson one, which has `errors`."""

    count: int = 0
    deviance: float = 0.0
    errors: ErrorSums = field(default_factory=ErrorSums)
    classes: ClassCounts | None = None

    def __add__(self, other: "FamilySums") -> "FamilySums":
        classes = self.classes + other.classes if self.classes and other.classes else self.classes or other.classes
        return FamilySums(self.count + other.count, self.deviance + other.deviance, self.errors + other.errors, classes)

    def metrics(self) -> Metrics | None:
        if not self.count:
            return None
        mean_deviance = self.deviance / self.count  # infinite if an outcome came that was predicted never to
        if self.classes:
            return {"log_loss": finite_or_none(mean_deviance / 2), **(self.classes.metrics() or {})}
        return {"mean_deviance": finite_or_none(mean_deviance), **(self.errors.metrics() or {})}


def _auc(negatives: Floats, positives: Floats) -> float | None:
    """The Mann-Whitney statistic: how often a positive row outscores a negative one, with a tie as half."""
    pairs = negatives.sum() * positives.sum()
    if not pairs:
        return None
    negatives_below = np.cumsum(negatives) - negatives / 2
    return float((positives * negatives_below).sum() / pairs)


def _average_precision(negatives: Floats, positives: Floats) -> float | None:
    """The mean, over the positive rows, of the precision among the rows that score at least as high."""
    if not positives.any():
        return None
    negatives, positives = negatives[::-1], positives[::-1]
    precisions = np.cumsum(positives) / np.cumsum(positives + negatives)
    return float((positives * precisions).sum() / positives.sum())


def _bounded(score_counts: tuple[Floats, ...]) -> tuple[Floats, ...]:
    if sum(part.shape[1] for part in score_counts) <= _MAX_SCORES:
        return score_counts
    return (_pooled(score_counts, max_groups=_POOLED_SCORES),)


def _pooled(score_counts: tuple[Floats, ...], max_groups: int | None = None) -> Floats:
    """The distinct scores in order, or groups of them with about equally many rows, and the count of each class."""
    table = np.hstack(score_counts)
    table = table.take(np.argsort(table[0]), axis=1)
    scores, counts = table[0], table[1:]
    starts = np.flatnonzero(np.r_[True, scores[1:] != scores[:-1]])
    if max_groups:
        rows_before = np.r_[0, np.cumsum(counts.sum(axis=0))]
        groups = rows_before[starts] * max_groups // rows_before[-1]
        _, first_in_group = np.unique(groups, return_index=True)
        starts = starts[first_in_group]
    return np.vstack([scores[starts], np.add.reduceat(counts, starts, axis=1)])
