"""Fits folds to a dataset: deals its groups to them, or cuts its times into parts."""

from dataclasses import replace
from functools import partial

import numpy as np

from normfit import limits
from normfit.errors import InputError, counted
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.folds import Folds
from normfit.numerics.arrays import Floats, Ints

_BYTES_PER_TIME = 32  # at the peak of sorting them


def cut_folds(folds: Folds, dataset: Dataset) -> Folds:
    plan = dataset.plan
    if plan.fold_time:
        return _by_time(folds, dataset, plan.fold_time)
    if plan.fold_group:
        return _by_group(folds, dataset, plan.fold_group)
    folds.require_rows(dataset.survey.used)
    return folds


def _by_group(folds: Folds, dataset: Dataset, column: str) -> Folds:
    """The groups are dealt from the largest down, so that the folds are of much the same size."""
    sizes = dataset.survey.levels[column]
    if len(sizes) < folds.count:
        fix = f"Use --cv {len(sizes)}, or name" if len(sizes) > 1 else "Name"
        raise InputError(
            f"--cv {folds.count} keeps each group of {column} in one fold, and there "
            f"{'is' if len(sizes) == 1 else 'are'} only {counted(len(sizes), 'group')}. "
            f"{fix} a column of more groups in --cv-group."
        )
    groups = sorted(sizes)
    dealt = folds.stratified(-np.array([sizes[group] for group in groups]))
    return replace(folds, group=column, fold_of_group=dict(zip(groups, dealt.tolist(), strict=True)))


def _times(column: str, rows: Rows) -> Floats:
    return rows.block.column(column).copy()  # a view would keep the whole block


def _by_time(folds: Folds, dataset: Dataset, column: str) -> Folds:
    rows = dataset.survey.used
    limits.require_memory(_BYTES_PER_TIME * rows, f"Sorting {rows:,} rows by {column}", "Fit fewer rows.")
    every_time = np.concatenate(list(dataset.map(partial(_times, column), "Sorting")))
    times, counts = np.unique(every_time, return_counts=True)
    if len(times) <= folds.count:
        raise InputError(
            f"--cv {folds.count} with --cv-time needs {folds.count + 1:,} different values of {column}, and it has "
            f"{len(times):,}. Use fewer folds, or a finer time."
        )
    rows_before = np.cumsum(counts) - counts
    firsts = _first_times(rows_before, rows, folds.count)
    return replace(folds, time=column, starts=times[firsts], never_held_out=int(rows_before[firsts[0]]))


def _first_times(rows_before: Ints, rows: int, count: int) -> Ints:
    """For each fold, the place of its first time: the nearest to an equal cut that leaves no part empty."""
    order = np.arange(1, count + 1)
    ideal = order * rows / (count + 1)
    later = np.minimum(np.searchsorted(rows_before, ideal), len(rows_before) - 1)
    nearest = np.where(ideal - rows_before[later - 1] < rows_before[later] - ideal, later - 1, later)
    # Each part has a time of its own if the count of times beyond one a part never falls.
    spare = np.clip(np.maximum.accumulate(nearest - order), 0, len(rows_before) - 1 - count)
    firsts: Ints = order + spare
    return firsts
