"""Cross-validation of a classifier over several values of C and gamma."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TypeVar

import numpy as np

from normfit.errors import InputError
from normfit.fit.folds import Split
from normfit.fit.imputed_designs import FoldDesign
from normfit.model.metrics import ClassCounts, Metrics
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.options import no_progress
from normfit.parallel import ordered_map
from normfit.svm.kernel_solver import max_fits_at_once
from normfit.svm.multiclass import Classifier, Hyperparameters, Machine, TrainingSet
from normfit.svm.solution import SolverSettings

Summary = TypeVar("Summary")

_MOST_CELLS_SIDE_BY_SIDE = 1 << 22  # larger folds go one at a time, as each holds a copy of its rows
_ROWS_OF_HELD_GRAM = range(300, 9_001)  # fewer do not repay loading numba; the matrix of the most takes 650 MB
_MOST_ALPHAS_KEPT = 1 << 19  # for each gamma; with what a machine holds beside them, 30 MB


@dataclass(frozen=True)
class HeldOut:
    """How one candidate did."""

    metrics: Metrics | None  # pooled over the folds; held-out rows count alike
    fold_metrics: list[Metrics | None]
    converged: bool


def fold_matrices(rows: Matrix, split: Split) -> tuple[Matrix, Matrix]:
    """Copies of a fold's training rows and of its held-out ones."""
    return rows.take(split.training), rows.take(split.held_out)


@dataclass(frozen=True)
class _FoldFit:
    split: Split
    classifier: Classifier
    scores: Floats  # of the held-out rows
    converged: bool


@dataclass
class Validator:
    """Fits candidates in every fold. A later call starts from the alphas of an earlier one."""

    rows: Matrix
    labels: Ints
    class_count: int
    splits: list[Split]
    settings: SolverSettings
    row_weights: Floats | None
    design_of: FoldDesign | None = None  # where each fold has a design of its own
    # By fold and gamma. A copy made by `replace` starts afresh, as its splits may differ.
    _starts: dict[tuple[int, float | None], list[Machine]] = field(default_factory=dict, init=False)
    _fit_count: int = field(default=0, init=False)

    def score(self, classes: tuple[str, ...], candidates: list[Hyperparameters]) -> list[HeldOut]:
        def count(fit: _FoldFit) -> tuple[ClassCounts, bool]:
            actual = self.labels[fit.split.held_out]
            return ClassCounts.of(classes, actual, fit.classifier.decide(fit.scores), fit.scores), fit.converged

        totals = [ClassCounts.empty(classes) for _ in candidates]
        fold_metrics: list[list[Metrics | None]] = [[] for _ in candidates]
        converged = [True for _ in candidates]
        for fold in self.fit_folds(candidates, count):
            for at, (counts, fit_converged) in enumerate(fold):
                totals[at] += counts
                fold_metrics[at].append(counts.metrics())
                converged[at] &= fit_converged
        return [HeldOut(total.metrics(), fold_metrics[at], converged[at]) for at, total in enumerate(totals)]

    def fit_folds(
        self, candidates: list[Hyperparameters], summarise: Callable[[_FoldFit], Summary]
    ) -> Iterator[list[Summary]]:
        """For each fold, a summary of each candidate's fit."""
        self._fit_count += len(self.splits) * len(candidates)
        quiet = replace(self.settings, progress=no_progress, similar_fits=self._fit_count)
        is_search = self._fit_count > len(self.splits)
        # Rising C within each gamma, so that each fit starts from the last one's alphas.
        order = sorted(range(len(candidates)), key=lambda at: (candidates[at].gamma or 0, candidates[at].C))
        keeps_starts = len(self.rows) * len(self.splits) * (self.class_count - 1) <= _MOST_ALPHAS_KEPT

        def fit_fold(fold: int) -> list[Summary]:
            split = self.splits[fold]
            training, test = self._prepare(split, candidates[0])
            holds_gram = is_search and len(split.training) in _ROWS_OF_HELD_GRAM
            summaries = {}
            for gamma, places in groupby(order, key=lambda at: candidates[at].gamma):
                gram = None  # frees the last one first
                machines = self._starts.get((fold, gamma))
                for at in places:
                    if holds_gram and gram is None:
                        gram = training.gram(candidates[at])
                    classifier, machines = training.fit(candidates[at], quiet, machines, gram)
                    converged = all(machine.solution.certificate.converged for machine in machines)
                    summaries[at] = summarise(_FoldFit(split, classifier, classifier.scores(test), converged))
                if keeps_starts and machines:
                    self._starts[fold, gamma] = machines
            return [summaries[at] for at in range(len(candidates))]

        folds = ordered_map(fit_fold, range(len(self.splits)), max_threads=self._at_once(candidates[0]))
        self.settings.progress("Validating", 0)
        for done, fold in enumerate(folds, 1):
            self.settings.progress("Validating", done / len(self.splits))
            yield fold

    def _prepare(self, split: Split, recipe: Hyperparameters) -> tuple[TrainingSet, Matrix]:
        labels = self.labels[split.training]
        if len(np.unique(labels)) < 2:
            raise InputError("--cv needs at least two rows of each class, or a fold is left with one class to learn.")
        weights = None if self.row_weights is None else self.row_weights[split.training]
        rows = self.design_of(split.training) if self.design_of else self.rows
        inside, test = fold_matrices(rows, split)
        return TrainingSet.prepare(inside, labels, self.class_count, recipe, row_weights=weights), test

    def _at_once(self, recipe: Hyperparameters) -> int | None:
        """How many folds have room to run side by side."""
        if self.rows.stored >= _MOST_CELLS_SIDE_BY_SIDE:
            return 1
        return None if recipe.kernel == "linear" else max_fits_at_once(max(len(one.training) for one in self.splits))
