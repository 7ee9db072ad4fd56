"""Measures of predictions against the truth, gathered a block at a time in bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from normfit.numerics.arrays import Floats, Ints, finite_or_none

Metrics = dict[str, Any]
LOWER_IS_BETTER = ("rmse", "mae")
_MOST_SCORES, _POOLED_SCORES = 1 << 21, 1 << 18  # past the first, neighbouring scores are pooled into the second


@dataclass
class ErrorSums:
    count: int = 0
    squares: float = 0.0
    sizes: float = 0.0
    mean: float = 0.0
    variation: float = 0.0

    def add(self, actual: Floats, predicted: Floats) -> None:
        if not len(actual):
            return
        errors, total = actual - predicted, self.count + len(actual)
        mean = float(actual[0] + (actual - actual[0]).mean())
        self.squares += float(np.square(errors).sum())
        self.sizes += float(np.abs(errors).sum())
        self.variation += (
            float(np.square(actual - mean).sum()) + (mean - self.mean) ** 2 * self.count * len(actual) / total
        )
        self.mean += (mean - self.mean) * (len(actual) / total)
        self.count = total

    def metrics(self) -> Metrics | None:
        if not self.count:
            return None
        return {
            "rmse": finite_or_none(math.sqrt(self.squares / self.count)),
            "mae": finite_or_none(self.sizes / self.count),
            "r_squared": finite_or_none(1 - self.squares / self.variation) if self.variation else None,
        }


@dataclass
class ClassCounts:
    classes: Sequence[str]
    confusion: Ints = field(init=False)
    _ranked: list[Floats] = field(default_factory=list)  # rows of scores, negatives and positives

    def __post_init__(self) -> None:
        self.confusion = np.zeros((len(self.classes), len(self.classes)), np.int64)

    def add(self, actual: Ints, predicted: Ints, scores: Floats) -> None:
        """`scores` has a column for each machine."""
        size = len(self.classes)
        self.confusion += np.bincount(actual * size + predicted, minlength=size**2).reshape(size, size)
        if size == 2:
            if sum(part.shape[1] for part in self._ranked) > _MOST_SCORES:
                self._ranked = [self._pooled(_POOLED_SCORES)]
            self._ranked.append(np.stack([scores[:, 0], actual == 0, actual == 1]))

    def _pooled(self, most: int | None) -> Floats:
        """The distinct scores in order, or at most that many groups of them, with the rows of each class."""
        ranked = np.hstack(self._ranked)
        ranked = ranked.take(np.argsort(ranked[0]), axis=1)
        starts = np.flatnonzero(np.r_[True, ranked[0, 1:] != ranked[0, :-1]])
        if most:
            rows_before = np.r_[0, np.cumsum(ranked[1] + ranked[2])]
            starts = starts[np.unique(rows_before[starts] * most // rows_before[-1], return_index=True)[1]]
        return np.vstack([ranked[0, starts], np.add.reduceat(ranked[1:], starts, axis=1)])

    def _auc(self) -> float | None:
        _, negatives, positives = self._pooled(None)
        pairs = negatives.sum() * positives.sum()
        return float((positives * (np.cumsum(negatives) - negatives / 2)).sum() / pairs) if pairs else None

    def metrics(self) -> Metrics | None:
        actual, predicted, right = self.confusion.sum(axis=1), self.confusion.sum(axis=0), np.diag(self.confusion)
        if not actual.sum():
            return None

        def shares(totals: Ints) -> dict[str, float | None]:
            triples = zip(self.classes, right.tolist(), totals.tolist(), strict=True)
            return {label: hits / total if total else None for label, hits, total in triples}

        return {
            "accuracy": float(right.sum() / actual.sum()),
            "balanced_accuracy": float(np.mean(right[actual > 0] / actual[actual > 0])),
            "majority_share": float(actual.max() / actual.sum()),
            "auc": self._auc() if len(self.classes) == 2 else None,
            "precision": shares(predicted),
            "recall": shares(actual),
            "confusion": {"labels": list(self.classes), "counts": self.confusion.tolist()},
        }
