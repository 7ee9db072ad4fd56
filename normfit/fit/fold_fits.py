"""A regression's fit without each fold, and the held-out rows that each can predict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from normfit.errors import Notice, counted
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.folds import NO_FOLD, Folds
from normfit.fit.regression_fit import Fit
from normfit.model.metrics import ErrorSums, Metrics
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Bools, Ints, members_by_value

# By column and level, the fold that holds that level and whose training rows do not.
UnseenLevels = Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class _Spans:
    """By column and level, the first and the last fold that hold it."""

    ends: Mapping[tuple[str, str], tuple[int, int]]

    @classmethod
    def of(cls, columns: Sequence[str], folds: Folds, rows: Rows) -> "_Spans":
        assigned = folds.assign(rows)
        ends = {}
        for name in columns:
            codes, levels = rows.block.levels[name]
            firsts, lasts = np.full(len(levels), folds.count), np.full(len(levels), NO_FOLD)
            np.minimum.at(firsts, codes, assigned)
            np.maximum.at(lasts, codes, assigned)
            for level, first, last in zip(levels, firsts.tolist(), lasts.tolist(), strict=True):
                ends[name, level] = first, last
        return cls(ends)

    def __add__(self, other: "_Spans") -> "_Spans":
        ends = dict(self.ends)
        for key, (first, last) in other.ends.items():
            own_first, own_last = ends.get(key, (first, last))
            ends[key] = min(first, own_first), max(last, own_last)
        return _Spans(ends)


def unseen_levels(dataset: Dataset, folds: Folds) -> UnseenLevels:
    """Only the columns that have such levels are listed."""
    unseen: dict[str, dict[str, int]] = {}
    # At random, few absorbed levels are unseen, and the model itself knows which.
    absorbed = dataset.encoding.absorbed if folds.group or folds.time else ()
    if columns := [*dataset.encoding.categories, *absorbed]:
        for (name, level), (first, last) in dataset.sum(partial(_Spans.of, columns, folds), "Validating").ends.items():
            if first != NO_FOLD and (folds.time or first == last):
                unseen.setdefault(name, {})[level] = first
    return unseen


def is_predictable(unseen: UnseenLevels, assigned: Ints, rows: Rows) -> Bools:
    """Whether each row is held out by a fold whose training rows have all its levels."""
    is_known: Bools = assigned != NO_FOLD
    for name, levels in unseen.items():
        is_known &= rows.block.levels[name].recoded(levels) != assigned
    return is_known


def predictable_members(unseen: UnseenLevels, folds: Folds, rows: Rows) -> list[tuple[int, Ints]]:
    assigned = folds.assign(rows)
    is_known = is_predictable(unseen, assigned, rows)
    return [(fold, own[is_known[own]]) for fold, own in members_by_value(assigned) if is_known[own].any()]


def unscored_notices(dataset: Dataset, folds: Folds, scored: int, why: str, columns: Sequence[str]) -> list[Notice]:
    """In `why`, {others} stands for the folds that a fit learns from."""
    unscored = dataset.survey.used - folds.never_held_out - scored
    reason = why.format(others="earlier part" if folds.time else "other fold")
    message = f"--cv left {counted(unscored, 'row')} unscored: {reason}."
    return [Notice("unseen_category", message, tuple(dict.fromkeys(columns)))] if unscored else []


@dataclass(frozen=True)
class FoldFits:
    folds: Folds
    unseen: UnseenLevels
    models: Sequence[RegressionModel]  # without each fold

    def held_out(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        """Each fold, with those of its rows that its model determines."""
        for fold, members in predictable_members(self.unseen, self.folds, rows):
            own = rows.take(members)
            is_estimable = self.models[fold].is_estimable(own.block)
            if is_estimable.any():
                yield fold, own if is_estimable.all() else own.take(np.flatnonzero(is_estimable))

    def errors_as_fitted(self, rows: Rows) -> ErrorSums:
        """On the scale of the fit, and like its R², of the target less any offset."""
        errors = ErrorSums()
        for fold, own in self.held_out(rows):
            model = self.models[fold]
            actual = model.encoding.values(own.block, model.encoding.target) + model.target_centre
            errors += ErrorSums.of(actual, actual - model.residuals(own.block))
        return errors


def with_validation(fit: Fit, validation: Metrics, fits: FoldFits, notices: Sequence[Notice]) -> Fit:
    if fit.model.encoding.target.kind == "log":
        in_logs = fit.dataset.sum(fits.errors_as_fitted, "Validating").metrics() or {}
        validation = validation | {"log_r_squared": in_logs.get("r_squared")}
    extras = fit.extras | {"fold_fits": fits}
    return replace(fit, validation=validation, notices=[*fit.notices, *notices], extras=extras)
