"""Cross-validation of a logistic or Poisson regression. Each fold is a whole fit, with pure levels of its own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from normfit.errors import InputError, Notice, counted
from normfit.fit.dataset import Rows
from normfit.fit.folds import Folds, members_by_fold
from normfit.fit.glm_design import GlmDesign, SeparationError
from normfit.fit.glm_rows import Training
from normfit.model.glm import GlmModel
from normfit.model.metrics import FamilySums, Metrics


@dataclass(frozen=True)
class _FoldFit:
    model: GlmModel
    levels_met: frozenset[tuple[str, str]]
    converged: bool


def _held_out_sums(fits: Sequence[_FoldFit], folds: Folds, rows: Rows) -> FamilySums:
    sums = FamilySums()
    for fold, members in members_by_fold(folds.of_rows(rows.used_before, len(rows.block))):
        model, block = fits[fold].model, rows.block.take(members)
        is_scored = model.is_estimable(block)
        for name in model.encoding.categories:
            codes, levels = block.levels[name]
            is_scored &= np.array([(name, level) in fits[fold].levels_met for level in levels])[codes]
        sums += model.scored(model.outcomes(block)[is_scored], model.linear(block)[is_scored])
    return sums


def choose_ridge(
    training: Training, design_of: Callable[[Training, bool], GlmDesign], folds: Folds, ridges: list[float]
) -> tuple[float, Metrics, list[Notice]]:
    """`design_of` is also told whether the fit is penalised."""
    dataset = training.dataset
    folds.require_rows(dataset.survey.used)
    fits: list[list[_FoldFit]] = [[] for _ in ridges]
    failures: dict[int, str] = {}
    for fold in range(folds.count):
        designs: dict[bool, GlmDesign] = {}
        for index, ridge in enumerate(ridges):
            if index in failures:
                continue
            try:
                if (ridge > 0) not in designs:
                    designs[ridge > 0] = design_of(replace(training, held_out=(folds, fold)), ridge > 0)
                design = designs[ridge > 0]
                estimate = design.estimate(ridge)
                fits[index].append(
                    _FoldFit(design.fitted_model(estimate, ridge), design.levels_met, estimate.converged)
                )
            except SeparationError as error:
                failures[index] = f"--cv, without fold {fold + 1}: {error}"
    if len(failures) == len(ridges):
        raise InputError(failures[0])

    sums = {
        index: dataset.sum(partial(_held_out_sums, fits[index], folds), "Validating")
        for index in range(len(ridges))
        if index not in failures
    }
    outcomes = [sums[index].metrics() if index in sums else {folds.metric: None} for index in range(len(ridges))]
    best, validation = folds.choose([{"ridge": ridge} for ridge in ridges], outcomes)

    notices = [
        Notice("separation", f"--ridge {ridges[index]:g} has no score. {why}") for index, why in failures.items()
    ]
    if unscored := dataset.survey.used - sums[best].count:
        message = f"--cv left {counted(unscored, 'row')} unscored: the other folds do not determine their predictions."
        notices.append(Notice("unseen_category", message))
    if math.isinf(sums[best].deviance):
        message = "A level has one outcome in the other folds, and another in a held-out row, whose loss is infinite."
        notices.append(Notice("separation", f"--cv: {message} Add --ridge 1."))
    if not all(fit.converged for candidate in fits for fit in candidate):
        notices.append(Notice("not_converged", "--cv: the weights did not settle in a fold. Add or raise --ridge."))
    return ridges[best], validation, notices
