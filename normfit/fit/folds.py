"""The folds of a cross-validation, at random, by group or in time; and the choice among the values tried."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np

from normfit.errors import InputError
from normfit.fit.dataset import Rows
from normfit.model.metrics import LOWER_IS_BETTER, ClassCounts, ErrorSums, FamilySums, Metrics
from normfit.numerics.arrays import Bools, Floats, Ints, finite_or_none
from normfit.options import FitOptions

NO_FOLD = -1  # of the earliest rows, which are only ever fitted

Sums = TypeVar("Sums", ErrorSums, FamilySums, ClassCounts)


class Split(NamedTuple):
    training: Ints
    held_out: Ints


class Scores(NamedTuple):
    """Of one candidate. None stands for no scored row."""

    pooled: Metrics | None
    by_fold: Sequence[Metrics | None]

    @classmethod
    def of(cls, by_fold: Sequence[Sums]) -> "Scores":
        return cls(reduce(add, by_fold).metrics(), [sums.metrics() for sums in by_fold])


@dataclass(frozen=True)
class Folds:
    """Those by group or in time can place rows only once `fold_cutting.cut_folds` has fitted them to a dataset."""

    count: int
    seed: int
    metric: str
    group: str | None = None
    time: str | None = None
    fold_of_group: Mapping[str, int] = field(default_factory=dict)
    starts: Floats | None = None  # the first time of each fold
    never_held_out: int = 0  # the rows before the first fold

    @classmethod
    def of(cls, options: FitOptions) -> "Folds | None":
        if options.cv is None:
            return None
        group, time = (None if column is None else str(column) for column in (options.cv_group, options.cv_time))
        return cls(options.cv, options.seed, options.metric or options.known_metrics[0], group, time)

    def assign(self, rows: Rows) -> Ints:
        """The fold that holds out each row, or NO_FOLD."""
        if self.time:
            assert self.starts is not None
            return np.searchsorted(self.starts, rows.block.column(self.time), side="right") - 1
        if self.group:
            assert self.fold_of_group
            return rows.block.levels[self.group].recoded(self.fold_of_group)
        return self.of_rows(rows.used_before, len(rows.block))

    def is_training(self, assigned: Ints, fold: int) -> Bools:
        return np.asarray(assigned < fold if self.time else assigned != fold)

    def of_rows(self, first: int, rows: int) -> Ints:
        """Each run of K rows is dealt to the K folds from a random start, so a stream needs no count of its rows."""
        runs, places = np.divmod(np.arange(first, first + rows), self.count)
        generator = np.random.PCG64(self.seed)
        generator.advance(first // self.count)
        starts = generator.random_raw(int(runs[-1] - runs[0]) + 1) % np.uint64(self.count)
        folds: Ints = (places + starts.astype(np.intp)[runs - runs[0]]) % self.count
        return folds

    def stratified(self, labels: Ints) -> Ints:
        shuffled = np.random.default_rng(self.seed).permutation(len(labels))
        folds = np.empty(len(labels), np.intp)
        folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % self.count
        return folds

    def splits(self, assigned: Ints) -> list[Split]:
        """For rows that are held in memory, given the fold of each."""
        return [self.split(assigned, fold) for fold in range(self.count)]

    def split(self, assigned: Ints, fold: int) -> Split:
        return Split(np.flatnonzero(self.is_training(assigned, fold)), np.flatnonzero(assigned == fold))

    def require_rows(self, rows: int) -> None:
        if self.count > rows:
            raise InputError(f"--cv {self.count} needs at least as many rows, and there are {rows:,}. Use fewer folds.")

    def best(self, outcomes: Sequence[Metrics | None]) -> int:
        """Its place; the first, if several tie."""
        sign = 1 if self.metric in LOWER_IS_BETTER else -1
        losses = [math.inf if score is None else sign * score for score in self._scores(outcomes)]
        return losses.index(min(losses))

    def _scores(self, outcomes: Sequence[Metrics | None]) -> list[float | None]:
        return [None if outcome is None else outcome[self.metric] for outcome in outcomes]

    def choose(
        self,
        candidates: list[dict[str, Any]],
        outcomes: Sequence[Metrics | None],
        by_fold: Sequence[Sequence[Metrics | None]] | None = None,
    ) -> tuple[int, Metrics]:
        """The place of the best candidate, and the report on them all. `by_fold` has each candidate's folds."""
        scores = self._scores(outcomes)
        if None in outcomes:
            raise InputError(f"--cv: no held-out row could be predicted, as {self._why_none_is_scored}")
        if len(scores) > 1 and set(scores) == {None}:
            raise InputError(
                f"--cv: {self.metric} is undefined on these rows, so it cannot choose. Try another --metric."
            )
        best = self.best(outcomes)
        fold_scores = [self._scores(own) for own in by_fold or [()] * len(candidates)]
        tried = [
            {**candidate, "score": score, "score_sd": _sd(own), "chosen": place == best}
            for place, (candidate, score, own) in enumerate(zip(candidates, scores, fold_scores, strict=True))
        ]
        return best, {
            "folds": self.count,
            "seed": self.seed,
            "group": self.group,
            "time": self.time,
            "metric": self.metric,
            **(outcomes[best] or {}),
            "fold_scores": fold_scores[best] or None,
            "score_sd": tried[best]["score_sd"],
            "candidates": tried,
        }

    def choose_by(self, candidates: list[dict[str, Any]], scores: Sequence[Scores]) -> tuple[int, Metrics]:
        return self.choose(candidates, [own.pooled for own in scores], [own.by_fold for own in scores])

    @property
    def _why_none_is_scored(self) -> str:
        if column := self.group or self.time:
            return f"each has a level that its fit never saw. Leave out the categories that follow {column}."
        return "each has a level of its own."


def _sd(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    with np.errstate(over="ignore"):
        return finite_or_none(float(np.std(known, ddof=1))) if len(known) > 1 else None
