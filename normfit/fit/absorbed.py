"""Least squares with fixed effects: validate, solve and summarise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from normfit import limits
from normfit.design.survey import Survey
from normfit.errors import InputError, Notice, counted, listing, require_usage
from normfit.fit.absorbed_errors import absorbed_meat
from normfit.fit.dataset import Dataset, Rows, Source
from normfit.fit.demeaning import Selection, every_row
from normfit.fit.fold_cutting import cut_folds
from normfit.fit.fold_fits import (
    FoldFits,
    UnseenLevels,
    is_predictable,
    unscored_notices,
    unseen_levels,
    with_validation,
)
from normfit.fit.folds import Folds, Scores
from normfit.fit.lasso import unproven_weights
from normfit.fit.lasso_search import Penalties, first_steps, search_lassos, settings_of, unproven_folds
from normfit.fit.least_squares import full_leverage_notices, in_file_terms
from normfit.fit.penalty_search import choose_ridge
from normfit.fit.regression_fit import Fit
from normfit.fit.standard_errors import require_clusters
from normfit.fit.within_equation import WithinEquation
from normfit.model.absorbed import AbsorbedModel
from normfit.model.metrics import ErrorSums, Metrics
from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import rounded
from normfit.options import RegressionOptions
from normfit.regression.diagnosis import Diagnosis
from normfit.regression.estimability import NullSpace
from normfit.regression.inference import Inference, infer
from normfit.regression.lasso import LassoSolution
from normfit.regression.solve import Solution

# Of a column's norm, demeaning may leave this much of a column that the effects determine.
_MOST_UNSEEN_SHARE = 0.5  # of the held-out rows; beyond it, a score would speak for only a few of them
_COPIES_OF_MOMENTS = 40  # at the peak, in double-double
_COPIES_PER_LEVEL = 6  # of each level's sums


@dataclass(frozen=True)
class _WithinDiagnosis(Diagnosis):
    effects: str

    def _equation(self, column: int, relation: dict[int, float]) -> str:
        if not relation:
            return f"{self.names[column]} is determined by {self.effects}"
        return f"{super()._equation(column, relation)} + {self.effects}"

    def _perfect(self) -> Notice:
        if not self.solution.constant[-1]:
            return super()._perfect()
        message = f"The target is determined by {self.effects}. There is nothing left to explain; check --absorb."
        return Notice("perfect_fit", message)


def with_fixed_effects(source: Source, options: RegressionOptions) -> Fit:
    sample = source.first_block()
    dataset, _ = source.scan(check=partial(_check_size, source.plan.encoding.absorbed), keep_blocks=True)
    if dataset.encoding.width == 1:
        raise InputError("--absorb needs a feature beside the effects, and none is left. Name one in --features.")
    require_clusters(dataset)
    # Standardising needs the spread of the file's own powers and products, and the lasso needs their weights.
    lone_centres = options.has_lasso or (options.has_ridge and options.standardize)
    equation_of = partial(
        WithinEquation.of, dataset, sample, standardize=options.standardize, lone_centres=lone_centres
    )

    equation = equation_of(every_row)
    if (folds := Folds.of(options)) is None:
        return _fit(equation, Penalties((options.lassos or [0.0])[0], options.ridges[0]), options)
    validation = _Validation(dataset, cut_folds(folds, dataset), equation_of)
    if options.has_lasso:
        chosen, report = _choose_lasso(equation, validation, options)
    else:
        ridge, report = choose_ridge(validation.score_ridges, dataset, validation.folds, options)
        chosen = Penalties(0.0, ridge)
    fits = validation.fits(chosen)
    return with_validation(_fit(equation, chosen, options), report, fits, validation.notices())


def _fit(equation: WithinEquation, chosen: Penalties, options: RegressionOptions) -> Fit:
    if chosen.lasso:
        fit = _summarise_lasso(equation, equation.solve_lassos([chosen])[chosen], chosen.lasso)
    else:
        equation, (solution,) = equation.solve([chosen.ridge])
        fit = _summarise(equation, solution, options)
    return replace(fit, ridge=chosen.ridge)


def _choose_lasso(
    equation: WithinEquation, validation: "_Validation", options: RegressionOptions
) -> tuple[Penalties, Metrics]:
    folds = validation.folds
    tried: dict[Penalties, Scores] = {}

    def score(lassos: list[float]) -> list[Metrics | None]:
        new = [Penalties(lasso, ridge) for ridge in options.ridges for lasso in lassos]
        tried.update(zip(new, validation.score(new), strict=True))
        by_lasso = [[tried[Penalties(lasso, ridge)].pooled for ridge in options.ridges] for lasso in lassos]
        return [own[folds.best(own)] for own in by_lasso]

    if options.searches_lasso:
        moments = equation.moments(exact=False)
        is_wide = moments.rows <= equation.encoding.width + equation.demeaning.projection.rank
        search_lassos(score, folds, first_steps(equation.lasso_path(moments, 0.0), is_wide=is_wide))
    else:
        score(options.lassos)
    candidates = list(tried)
    best, report = folds.choose_by(settings_of(candidates), list(tried.values()))
    return candidates[best], report


def _check_size(absorbed: Sequence[str], width: int, survey: Survey) -> None:
    fix = "Choose fewer --features, or move a category of many levels to --absorb."
    if width > limits.NORMAL_EQUATION_COLUMNS:
        limit = limits.NORMAL_EQUATION_COLUMNS
        raise InputError(f"The model has {width:,} columns beside its effects, and the limit is {limit:,}. {fix}")
    levels = sum(len(survey.levels[name]) for name in absorbed)
    cells = _COPIES_OF_MOMENTS * width**2 + _COPIES_PER_LEVEL * levels * width
    limits.require_memory(8 * cells, f"Absorbing {levels:,} levels from {width:,} columns", fix)


def _training_rows(folds: Folds, fold: int, rows: Rows) -> Rows:
    return rows.take(np.flatnonzero(folds.is_training(folds.assign(rows), fold)))


def _fold_errors(
    models: Sequence[AbsorbedModel], unseen: UnseenLevels, folds: Folds, fold: int, rows: Rows
) -> list[ErrorSums]:
    assigned = folds.assign(rows)
    block = rows.block.keep((assigned == fold) & is_predictable(unseen, assigned, rows))
    block = block.keep(models[0].has_linked_levels(block))
    actual = block.column(models[0].encoding.target.column)
    return [ErrorSums.of(actual, model.in_file_units(model.fitted(block))) for model in models]


def _count_predictable(unseen: UnseenLevels, folds: Folds, rows: Rows) -> int:
    return int(is_predictable(unseen, folds.assign(rows), rows).sum())


def _require_shared_levels(dataset: Dataset, folds: Folds, unseen: UnseenLevels) -> None:
    column = folds.group or folds.time
    held_out = dataset.survey.used - folds.never_held_out
    for name in dataset.encoding.absorbed:
        if column and name in unseen:
            lost = held_out - dataset.sum(partial(_count_predictable, {name: unseen[name]}, folds), "Validating")
            origin = " (as --cluster implies)" if folds.group in dataset.plan.clusters[:1] else ""
            require_usage(
                lost <= _MOST_UNSEEN_SHARE * held_out,
                f"Folds by {column}{origin} hold out whole levels of {name}, whose absorbed effects are then unknown "
                f"for {lost:,} of {counted(held_out, 'held-out row')}. Give --cv-group or --cv-time a column that "
                f"varies within {name}, or take {name} out of --absorb.",
            )


class _Validation:
    """The effects are fitted again for each fold."""

    def __init__(self, dataset: Dataset, folds: Folds, equation_of: Callable[[Selection], WithinEquation]) -> None:
        self._dataset, self.folds, self._equation_of = dataset, folds, equation_of
        self._unseen = unseen_levels(dataset, folds)
        _require_shared_levels(dataset, folds, self._unseen)
        self._kept: dict[Penalties, list[AbsorbedModel]] = {}
        self._scored_rows = 0
        self._worst_gap = 0.0
        self._converged = True

    def _models(self, fold: int, candidates: list[Penalties]) -> list[AbsorbedModel]:
        unsolved = self._equation_of(partial(_training_rows, self.folds, fold))
        plain = [candidate for candidate in candidates if not candidate.lasso]
        equation, solved = unsolved.solve([candidate.ridge for candidate in plain]) if plain else (unsolved, [])
        lassos = equation.solve_lassos([candidate for candidate in candidates if candidate.lasso])
        self._worst_gap = max([self._worst_gap, *(solution.gap for solution in lassos.values())])
        self._converged &= equation.demeaning.projection.converged
        solutions: dict[Penalties, Solution | LassoSolution] = {**dict(zip(plain, solved, strict=True)), **lassos}
        return [equation.model(solutions[candidate]) for candidate in candidates]

    def score_ridges(self, ridges: list[float]) -> list[Scores]:
        return self.score([Penalties(0.0, ridge) for ridge in ridges])

    def score(self, candidates: list[Penalties]) -> list[Scores]:
        by_fold = []
        for fold in range(self.folds.count):
            models = self._models(fold, candidates)
            if len(candidates) == 1:  # the effects of every fold and candidate would take too much memory
                self._kept.setdefault(candidates[0], []).append(models[0])
            totals = [ErrorSums() for _ in candidates]
            task = partial(_fold_errors, models, self._unseen, self.folds, fold)
            for errors in self._dataset.map(task, "Validating"):
                totals = [total + more for total, more in zip(totals, errors, strict=True)]
            by_fold.append(totals)
        self._scored_rows = sum(totals[0].count for totals in by_fold)
        return [Scores.of(errors) for errors in zip(*by_fold, strict=True)]

    def fits(self, chosen: Penalties) -> FoldFits:
        models = self._kept.get(chosen) or [self._models(fold, [chosen])[0] for fold in range(self.folds.count)]
        return FoldFits(self.folds, self._unseen, models)

    def notices(self) -> list[Notice]:
        why = "each has a level that no {others} holds, or levels that no {others} links"
        columns = [*self._dataset.encoding.absorbed, *self._unseen]
        unscored = unscored_notices(self._dataset, self.folds, self._scored_rows, why, columns)
        unsettled = [] if self._converged else [_not_converged(" in a fold")]
        return [*unsettled, *unscored, *unproven_folds(self._worst_gap)]


def _not_converged(where: str = "") -> Notice:
    message = f"The fixed effects did not converge{where}, so the weights are not final."
    return Notice("not_converged", f"{message} Their levels are too weakly linked, or --weights span too wide a range.")


def _within_fit(
    equation: WithinEquation,
    model: AbsorbedModel,
    coefficients: Floats,
    notices: list[Notice],
    rss: float,
    explained_within: float,
) -> Fit:
    encoding = equation.encoding
    return Fit(
        dataset=equation.dataset,
        model=model,
        coefficients=coefficients,
        rss=rss,
        explained=max(equation.total - rss, 0.0),
        inference=Inference.undefined(len(coefficients)),
        notices=notices,
        column_sds=np.sqrt(equation.variances[:-1]) if equation.standardize else None,
        extras={
            "absorbed": {name: len(encoding.levels[name]) for name in encoding.absorbed},
            "within_r_squared": explained_within / (explained_within + rss) if explained_within + rss else None,
        },
    )


def _summarise_lasso(equation: WithinEquation, solution: LassoSolution, lasso: float) -> Fit:
    """Lone centres move only the effects, so the weights are in the file's terms already."""
    notices = unproven_weights(solution)
    if not equation.demeaning.projection.converged:
        notices.append(_not_converged())
    model = equation.model(solution)
    fit = _within_fit(equation, model, rounded(solution.coefficients), notices, solution.rss, solution.explained)
    return replace(fit, extras=fit.extras | {"lasso": lasso, "duality_gap": solution.gap})


def _summarise(equation: WithinEquation, solution: Solution, options: RegressionOptions) -> Fit:
    dataset, encoding, projection = equation.dataset, equation.encoding, equation.demeaning.projection
    coefficients = in_file_terms(solution.coefficients, solution.basis)
    # Standardising makes a constant column 0, which is no fault.
    is_excused = (equation.variances[:-1] == 0) & ~solution.kept & options.standardize
    is_dependent = ~solution.kept & ~is_excused
    coefficients[is_dependent] = np.nan
    full, excused = encoding.with_target, frozenset(np.flatnonzero(is_excused).tolist())
    effects = f"the effects of {listing(encoding.absorbed)}"
    notices = list(_WithinDiagnosis(solution, full.names, full.sources, excused, effects).notices())
    if not projection.converged:
        notices.append(_not_converged())
    if not projection.rank_is_exact:
        message = f"There are too many relations among {effects} to count, so the standard errors may be too large."
        notices.append(Notice("rank_bound", f"{message} Absorb fewer columns.", encoding.absorbed))

    model = equation.model(solution, None if solution.is_penalised else NullSpace.of(solution, is_dependent))
    fit = replace(_within_fit(equation, model, coefficients, notices, *solution.sums_of_squares), rank=solution.rank)
    if solution.is_penalised:
        return fit

    rows = solution.moments.rows
    effects_rank = min(projection.rank, rows - solution.rank)  # it may be only an upper bound
    residual_df = rows - solution.rank - effects_rank
    meat = None
    if options.errors != "classical" and not solution.is_perfect and solution.rank and residual_df:
        meat = absorbed_meat(dataset, options, equation.demeaning, solution)
    inference = infer(solution, coefficients, options.confidence, meat, absorbed=effects_rank)
    if meat:
        notices += full_leverage_notices(encoding, np.isnan(inference.std_error) & solution.kept)
    adjusted = 1 - inference.residual_sd**2 * (rows - 1) / equation.total if equation.total else np.nan
    return replace(
        fit,
        inference=replace(inference, adjusted_r_squared=adjusted),
        notices=notices,
        residual_df=residual_df,
    )
