"""The rows of a logistic or Poisson regression: which of them a fit uses, and the passes before its first step."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Generic, TypeVar

import numpy as np

from normfit.engine.passes import merge_in_tree
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.folds import Folds
from normfit.model.glm import GlmModel, PureLevel, pure_limits
from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix
from normfit.regression.families import Family
from normfit.regression.irls import Batch, weighted_moments
from normfit.regression.moments import Moments

_SAMPLE_CELLS = 1 << 20  # rows times terms: enough for a good start, and few enough to hold

Value = TypeVar("Value")


@dataclass(frozen=True)
class _OnTraining(Generic[Value]):
    task: Callable[[Rows], Value]
    pure_levels: tuple[PureLevel, ...]
    held_out: tuple[Folds, int] | None

    def __call__(self, rows: Rows) -> Value | None:
        is_used = pure_limits(self.pure_levels, rows.block) == 0
        if self.held_out:
            folds, fold = self.held_out
            is_used &= folds.is_training(folds.assign(rows), fold)
        if not is_used.any():
            return None
        return self.task(rows if is_used.all() else rows.take(np.flatnonzero(is_used)))


def _on_batch(model: GlmModel, task: Callable[[Batch], Value], rows: Rows) -> Value:
    block, encoding = rows.block, model.encoding
    weights = np.ones(len(block)) if rows.weights is None else rows.weights
    offsets = np.zeros(len(block)) + encoding.offsets(block)
    return task(Batch(encoding.design(block), model.outcomes(block), offsets, weights))


@dataclass(frozen=True)
class Training:
    """A dataset's rows, less those of the model's pure levels and of one fold."""

    dataset: Dataset
    model: GlmModel  # its coefficients play no part
    held_out: tuple[Folds, int] | None = None

    def sum(self, task: Callable[[Batch], Value]) -> Value:
        return merge_in_tree(add, self._map(partial(_on_batch, self.model, task)))

    def _map(self, task: Callable[[Rows], Value]) -> Iterator[Value]:
        stage = "Validating" if self.held_out else "Fitting"
        outcomes = self.dataset.map(_OnTraining(task, self.model.pure_levels, self.held_out), stage)
        return (outcome for outcome in outcomes if outcome is not None)

    def level_counts(self) -> "LevelCounts":
        """Empty if no row is left."""
        counts: LevelCounts = Counter()
        if self.model.encoding.categories:
            for more in self._map(partial(_level_counts, self.model)):
                counts.update(more)
        return counts

    def overview(self, *, exact: bool) -> "Overview":
        survey = self.dataset.survey
        stride = math.ceil((survey.used * len(self.model.encoding.terms) + survey.stored_cells) / _SAMPLE_CELLS)
        return self.sum(partial(_overview, self.model.family, stride, exact=exact))


# Rows by column, level, and whether their outcome is above 0.
LevelCounts = Counter[tuple[str, str, bool]]


def _level_counts(model: GlmModel, rows: Rows) -> LevelCounts:
    is_positive = model.outcomes(rows.block) > 0
    counts: LevelCounts = Counter()
    for name in model.encoding.categories:
        codes, levels = rows.block.levels[name]
        cells = np.bincount(2 * codes.astype(np.intp) + is_positive)
        for cell in np.flatnonzero(cells).tolist():
            counts[name, levels[cell // 2], bool(cell % 2)] = int(cells[cell])
    return counts


def find_pure_levels(model: GlmModel, counts: LevelCounts, stage: int) -> tuple[PureLevel, ...]:
    """Only a category that is a term by itself has a weight that can take one level's rows to their outcome."""
    lone = {term[0].column for term in model.encoding.terms if len(term) == 1 and term[0].kind == "level"}
    return tuple(
        PureLevel(name, level, int(is_positive), stage)
        for name, level, is_positive in sorted(counts)
        if name in lone and (name, level, not is_positive) not in counts and (model.classes or not is_positive)
    )


def with_present_baselines(model: GlmModel, counts: LevelCounts) -> GlmModel:
    """A baseline that has no rows left gives way to the first level that has."""
    encoding = model.encoding
    present = {(name, level) for name, level, _ in counts}
    baselines = {
        name: next(level for level in (baseline, *encoding.levels[name]) if (name, level) in present)
        for name, baseline in encoding.baselines.items()
    }
    return replace(model, encoding=replace(encoding, baselines=baselines))


@dataclass(frozen=True)
class Overview:
    """What does not depend on the coefficients. All sums carry the rows' weights."""

    moments: Moments  # of the design
    rough_products: Floats  # X'z, for the rough linear predictor z less the offsets
    total_outcome: float
    saturated_log_likelihood: float
    has_offsets: bool
    sampled: tuple[Batch, ...]

    def __add__(self, other: "Overview") -> "Overview":
        return Overview(
            moments=self.moments + other.moments,
            rough_products=self.rough_products + other.rough_products,
            total_outcome=self.total_outcome + other.total_outcome,
            saturated_log_likelihood=self.saturated_log_likelihood + other.saturated_log_likelihood,
            has_offsets=self.has_offsets or other.has_offsets,
            sampled=self.sampled + other.sampled,
        )

    @cached_property
    def sample(self) -> Batch:
        """Evenly spaced rows, or all if they are few."""
        outcomes = np.concatenate([part.outcomes for part in self.sampled])
        return Batch(
            design=Matrix.stack((part.design for part in self.sampled), len(outcomes)),
            outcomes=outcomes,
            offsets=np.concatenate([part.offsets for part in self.sampled]),
            weights=np.concatenate([part.weights for part in self.sampled]),
        )


def _overview(family: Family, stride: int, batch: Batch, *, exact: bool) -> Overview:
    return Overview(
        moments=weighted_moments(batch.design, batch.weights, exact=exact),
        rough_products=batch.design.rmatvec(batch.weights * (family.rough_linear(batch.outcomes) - batch.offsets)),
        total_outcome=float(batch.weights @ batch.outcomes),
        saturated_log_likelihood=float(batch.weights @ family.saturated_log_likelihoods(batch.outcomes)),
        has_offsets=bool(batch.offsets.any()),
        sampled=(batch.take(np.arange(0, len(batch.outcomes), stride)),),
    )
