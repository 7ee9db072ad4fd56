"""Seeded folds for cross-validation, and the choice among the values tried."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from normfit.errors import InputError
from normfit.model.metrics import LOWER_IS_BETTER, Metrics
from normfit.numerics.arrays import Ints
from normfit.options import FitOptions


class Split(NamedTuple):
    training: Ints
    held_out: Ints


@dataclass(frozen=True)
class Folds:
    count: int
    seed: int
    metric: str

    @classmethod
    def of(cls, options: FitOptions) -> "Folds | None":
        if options.cv is None:
            return None
        return cls(options.cv, options.seed, options.metric or options.known_metrics[0])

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
        return [Split(np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold)) for fold in range(self.count)]

    def require_rows(self, rows: int) -> None:
        if self.count > rows:
            raise InputError(f"--cv {self.count} needs at least as many rows, and there are {rows:,}. Use fewer folds.")

    def choose(self, candidates: list[dict[str, Any]], outcomes: list[Metrics | None]) -> tuple[int, Metrics]:
        """The place of the best candidate, the first if several tie, and the report on them all."""
        scores = [None if outcome is None else outcome[self.metric] for outcome in outcomes]
        if None in outcomes:
            raise InputError("--cv: no held-out row could be predicted, as each has a level of its own.")
        if len(scores) > 1 and set(scores) == {None}:
            raise InputError(
                f"--cv: {self.metric} is undefined on these rows, so it cannot choose. Try another --metric."
            )
        sign = 1 if self.metric in LOWER_IS_BETTER else -1
        best = min(range(len(scores)), key=lambda at: math.inf if (score := scores[at]) is None else sign * score)
        tried = [
            {**candidate, "score": score, "chosen": place == best}
            for place, (candidate, score) in enumerate(zip(candidates, scores, strict=True))
        ]
        return best, {
            "folds": self.count,
            "seed": self.seed,
            "metric": self.metric,
            **(outcomes[best] or {}),
            "candidates": tried,
        }


def members_by_fold(folds: Ints) -> list[tuple[int, Ints]]:
    order = np.argsort(folds, kind="stable")
    present, starts = np.unique(folds[order], return_index=True)
    return list(zip(present.tolist(), np.split(order, starts[1:]), strict=True))
