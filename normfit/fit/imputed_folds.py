"""--impute in the folds of any regression: each fold is a whole fit, which fills in its own held-out rows.

A fold's means reach into every product and expression, so the sums that folds usually share cannot serve.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from normfit.design.levels import numbered
from normfit.design.survey import LeftOut, Survey
from normfit.engine.passes import Engine
from normfit.errors import InputError, Notice, counted
from normfit.fit.dataset import Dataset, Rows, Source, totals_of
from normfit.fit.fold_fits import FoldFits, unscored_notices, with_validation
from normfit.fit.folds import NO_FOLD, Folds, Scores
from normfit.fit.glm_design import SeparationError
from normfit.fit.groups import GroupSource
from normfit.fit.regression_fit import Fit
from normfit.model.glm import GlmModel
from normfit.model.metrics import ErrorSums, FamilySums
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import members_by_value
from normfit.options import RegressionOptions
from normfit.table.block import Block

FitOne = Callable[[Source, RegressionOptions], Fit]


@dataclass(frozen=True)
class _ImputedFits(FoldFits):
    def held_out(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        for fold, members in members_by_value(self.folds.assign(rows)):
            if fold == NO_FOLD:
                continue
            own, encoding = rows.with_gaps().take(members), self.models[fold].encoding
            assert encoding.imputation
            known = {name: numbered(levels) for name, levels in encoding.levels.items()}
            own = replace(own, block=encoding.imputation.with_known_levels(encoding.filled(own.block), known))
            if (is_estimable := self.models[fold].is_estimable(own.block)).any():
                yield fold, own.take(np.flatnonzero(is_estimable))


@dataclass
class _Candidate:
    penalties: dict[str, float]
    models: list[RegressionModel] = field(default_factory=list)  # without each fold
    converged: bool = True
    failure: str = ""

    def applied_to(self, options: RegressionOptions) -> RegressionOptions:
        return replace(options, ridge=self.penalties.get("ridge", 0.0), lasso=self.penalties.get("lasso"))


def validated_with_imputation(source: Source, options: RegressionOptions, fit_one: FitOne) -> Fit:
    """The usual validation gives the values to try. Its scores stand only if no fold has anything to fill in."""
    usual = fit_one(source, options)
    usual_fits: FoldFits = usual.extras["fold_fits"]
    dataset, folds = usual.dataset.with_gaps(), usual_fits.folds
    present = dataset.sum(partial(totals_of, dataset.encoding), "Validating").counts
    if (present == dataset.survey.used).all() and not usual_fits.unseen:
        return usual

    assert usual.validation
    tried = [{key: one[key] for key in ("lasso", "ridge") if key in one} for one in usual.validation["candidates"]]
    single = replace(options, cv=None, cv_group=None, cv_time=None, metric=None, lasso=None, ridge=0.0)
    candidates = _fit_folds(dataset, folds, single, tried, fit_one)
    sums = [[] if one.failure else _held_out_sums(dataset, _ImputedFits(folds, {}, one.models)) for one in candidates]
    best, validation = folds.choose_by(tried, [_scores(own, folds, options) for own in sums])
    fit = fit_one(source, candidates[best].applied_to(single))
    notices = list(_notices(dataset, folds, candidates, sums[best]))
    return with_validation(fit, validation, _ImputedFits(folds, {}, candidates[best].models), notices)


def _fit_folds(
    dataset: Dataset, folds: Folds, options: RegressionOptions, tried: list[dict[str, float]], fit_one: FitOne
) -> list[_Candidate]:
    plain = replace(options, robust=False, cluster=None, hac=None, anova=False, hypothesis=None, steps=False)
    candidates = [_Candidate(penalties) for penalties in tried]
    for fold in range(folds.count):
        dataset.engine.progress("Validating", fold / folds.count)
        training = _training_source(dataset, partial(_training_rows, folds, fold))
        where = f"--cv, {'before' if folds.time else 'without'} fold {fold + 1}"
        for candidate in (one for one in candidates if not one.failure):
            try:
                fit = fit_one(training, candidate.applied_to(plain))
            except SeparationError as error:
                candidate.failure = f"{where}: {error}"
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            else:
                candidate.models.append(replace(fit.model, uncertainty=None))
                candidate.converged &= all(notice.code != "not_converged" for notice in fit.notices)
    if all(candidate.failure for candidate in candidates):
        raise InputError(candidates[0].failure)
    return candidates


def _training_rows(folds: Folds, fold: int, rows: Rows) -> Block:
    return rows.block.keep(folds.is_training(folds.assign(rows), fold))


def _survey(training: Callable[[Rows], Block], rows: Rows) -> Survey:
    return Survey.of(training(rows), LeftOut(), with_sparse=False)


def _training_source(dataset: Dataset, training: Callable[[Rows], Block]) -> Source:
    survey = dataset.sum(partial(_survey, training), "Validating")
    baselines = {name: level for name, level in dataset.encoding.baselines.items() if level in survey.levels[name]}
    plan = replace(dataset.plan, baselines=baselines, clusters=())

    def blocks() -> Iterator[Block]:
        return (block for block in dataset.map(training, "Validating") if len(block))

    return GroupSource(dataset.table, plan, Engine(dataset.engine.threads), dataset, {}, survey.used, blocks)


@dataclass(frozen=True)
class _FoldSums:
    """Least squares fills only the `errors` of its sums."""

    sums: Mapping[int, FamilySums]

    @classmethod
    def of(cls, fits: FoldFits, rows: Rows) -> "_FoldSums":
        return cls({fold: _scored(fits.models[fold], own.block) for fold, own in fits.held_out(rows)})

    def at(self, fold: int) -> FamilySums:
        return self.sums.get(fold, FamilySums())

    def __add__(self, other: "_FoldSums") -> "_FoldSums":
        return _FoldSums({fold: self.at(fold) + other.at(fold) for fold in {*self.sums, *other.sums}})


def _scored(model: RegressionModel, block: Block) -> FamilySums:
    if isinstance(model, GlmModel):
        return model.scored(model.outcomes(block), model.linear(block))
    actual = block.column(model.encoding.target.column)
    return FamilySums(len(block), errors=ErrorSums.of(actual, model.in_file_units(model.fitted(block))))


def _held_out_sums(dataset: Dataset, fits: FoldFits) -> list[FamilySums]:
    total = dataset.sum(partial(_FoldSums.of, fits), "Validating")
    return [total.at(fold) for fold in range(fits.folds.count)]


def _scores(by_fold: list[FamilySums], folds: Folds, options: RegressionOptions) -> Scores:
    if not by_fold:
        return Scores({folds.metric: None}, [])
    return Scores.of([sums.errors for sums in by_fold]) if options.family == "gaussian" else Scores.of(by_fold)


def _notices(
    dataset: Dataset, folds: Folds, candidates: list[_Candidate], chosen: list[FamilySums]
) -> Iterator[Notice]:
    if failures := [candidate.failure for candidate in candidates if candidate.failure]:
        yield Notice("separation", f"No score for {counted(len(failures), 'value')} of --ridge. {failures[0]}")
    scored = sum(sums.count for sums in chosen)
    yield from unscored_notices(dataset, folds, scored, "no {others} determines their predictions", ())
    if any(math.isinf(sums.deviance) for sums in chosen):
        message = "A level has one outcome in the other folds, and another in a held-out row, whose loss is infinite."
        yield Notice("separation", f"--cv: {message} Add --ridge 1.")
    if not all(candidate.converged for candidate in candidates):
        yield Notice("not_converged", "A fit in a fold of --cv did not converge, so its score is rough.")
