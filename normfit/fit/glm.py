"""Logistic and Poisson regression: read, validate, fit and summarise."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from normfit.design.plan import Plan
from normfit.design.survey import Survey
from normfit.errors import InputError, Notice, counted, listing, require_usage
from normfit.fit.dataset import Dataset, Rows, Source
from normfit.fit.fold_cutting import cut_folds
from normfit.fit.fold_fits import with_validation
from normfit.fit.folds import Folds
from normfit.fit.glm_design import GlmDesign
from normfit.fit.glm_folds import Validation
from normfit.fit.glm_inference import likelihood_ratios, z_tests
from normfit.fit.glm_rows import Training
from normfit.fit.labels import Classes, check_labels
from normfit.fit.least_squares import full_leverage_notices, in_file_terms
from normfit.fit.normal_equation import check_width
from normfit.fit.penalty_search import choose_ridge
from normfit.fit.regression_fit import Fit
from normfit.model.glm import GlmModel
from normfit.numerics.arrays import Bools, finite_or_none
from normfit.options import RegressionOptions
from normfit.regression.diagnosis import Diagnosis
from normfit.regression.families import FAMILIES
from normfit.regression.inference import Inference
from normfit.regression.irls import MAX_PASSES
from normfit.table.cells import sorted_levels


def by_family(source: Source, options: RegressionOptions) -> Fit:
    target = source.plan.encoding.target
    require_usage(
        target.kind != "log",
        f"--family {options.family} applies its own link, so --target takes the plain column, not {target.name}.",
    )
    first_block = source.first_block()
    dataset, _ = source.scan(check=partial(_check, source.plan, options.family), keep_blocks=True)
    training = Training(dataset, _blank_model(dataset, options))

    def design_of(rows: Training, is_penalised: bool) -> GlmDesign:
        return GlmDesign.of(rows, first_block, is_penalised=is_penalised, options=options)

    def fit_with(ridge: float) -> Fit:
        return _fit(design_of(training, ridge > 0), ridge, options)

    if (folds := Folds.of(options)) is None:
        return fit_with(options.ridges[0])
    # With one ridge, a fault of the whole is reported before a fold's.
    fit = fit_with(options.ridges[0]) if len(options.ridges) == 1 else None
    validation = Validation(training, design_of, cut_folds(folds, dataset))
    ridge, report = choose_ridge(validation.score, dataset, validation.folds, options)
    return with_validation(fit or fit_with(ridge), report, validation.fits[ridge], validation.notices(ridge))


def _check(plan: Plan, family: str, width: int, survey: Survey) -> None:
    check_width(width, folds=0, fix="Use fewer features.")
    if family == "binomial":
        target = plan.encoding.target.column
        are_numbers = plan.encoding.columns[target].role == "numbered label"
        for_quantity = "leave out --family binomial"
        check_labels(
            target, survey.levels[target], are_numbers=are_numbers, many_allowed=True, for_quantity=for_quantity
        )


def _blank_model(dataset: Dataset, options: RegressionOptions) -> GlmModel:
    """With the classes of a binomial target, once the target is known to suit its family."""
    encoding = dataset.encoding
    model = GlmModel(
        encoding,
        np.zeros(encoding.width),
        weights_column=dataset.plan.weights,
        inputs=dataset.table.paths,
        family=FAMILIES[options.family],
    )
    target = encoding.target.name
    if options.family == "poisson":
        _check_counts(dataset, model)
        return model
    labels = dataset.survey.levels[encoding.target.column]
    classes = Classes.of(labels, target, options.positive)
    if len(classes.names) > 2:
        raise InputError(
            f"--family binomial needs two outcomes, and {target} has {len(labels):,}: "
            f"{listing(sorted_levels(labels))}. Name one with --positive, to fit it against the rest."
        )
    return replace(model, classes=classes.names, class_of_label=classes.of_label)


def _outcome_range(model: GlmModel, rows: Rows) -> tuple[float, float]:
    outcomes = model.outcomes(rows.block)
    return float(outcomes.min()), float(outcomes.max())


def _check_counts(dataset: Dataset, model: GlmModel) -> None:
    target = model.encoding.target.name
    if target in dataset.survey.numeric:
        lowest, highest = dataset.survey.ranges()[target]
    else:
        lows, highs = zip(*dataset.map(partial(_outcome_range, model), "Checking"), strict=True)
        lowest, highest = min(lows), max(highs)
    if lowest < 0:
        raise InputError(f"--family poisson needs counts of 0 or more, and {target} goes down to {lowest:g}.")
    if highest == 0:
        raise InputError(f"The target {target} is 0 in every row, so there is no rate to fit.")


def _fit(design: GlmDesign, ridge: float, options: RegressionOptions) -> Fit:
    estimate = design.estimate(ridge)
    model = design.fitted_model(estimate, ridge)
    factors = design.factors(ridge)
    full = model.encoding.with_target

    is_pure = model.pure_columns
    is_constant = factors.constant[:-1] & ~factors.kept & options.standardize  # which makes it 0, and is no fault
    coefficients = in_file_terms(estimate.coefficients, design.basis)
    coefficients[is_pure | (~factors.kept & ~is_constant)] = np.nan
    diagnosis = Diagnosis(factors, full.names, full.sources, frozenset(np.flatnonzero(is_pure | is_constant).tolist()))
    notices = [*_pure_level_notices(design, is_pure)]
    notices += [notice for notice in diagnosis.notices() if notice.code != "perfect_fit"]  # its target is a placeholder

    inference = Inference.undefined(len(coefficients))
    extras: dict[str, Any] = {
        "positive": model.classes[1] if model.classes else None,
        "deviance": estimate.deviance,
        "null_deviance": finite_or_none(_null_deviance(design)),
    }
    if not estimate.converged:
        message = f"The weights had not settled after {MAX_PASSES} passes, so they are not final."
        fix = "The rows may be all but separated, or hold a wild value. Add or raise --ridge."
        notices.append(Notice("not_converged", f"{message} {fix}"))
    elif not ridge:
        inference = z_tests(design, model, estimate, coefficients, options)
        notices += full_leverage_notices(model.encoding, np.isnan(inference.std_error) & factors.kept)
        if options.anova and options.errors == "classical":
            extras["anova"] = likelihood_ratios(design, estimate)
    return Fit(
        dataset=design.training.dataset,
        model=model,
        coefficients=coefficients,
        rss=None,
        explained=None,
        inference=inference,
        notices=notices,
        ridge=ridge,
        rank=factors.rank,
        residual_df=None if ridge else design.overview.moments.rows - factors.rank,
        column_sds=np.sqrt(design.variances) if options.standardize else None,
        extras=extras,
    )


def _pure_level_notices(design: GlmDesign, is_pure: Bools) -> Iterator[Notice]:
    model, dataset = design.model, design.training.dataset
    if not model.pure_levels:
        return
    outcomes = model.classes or ("0",)
    levels = listing(f"{pure.column}={pure.level} (always {outcomes[pure.outcome]})" for pure in model.pure_levels)
    rows = counted(dataset.survey.used - design.overview.moments.rows, "row")
    message = (
        f"A level with one outcome has no finite weight: {levels}. The fit sets aside {rows} of such levels, "
        "and predicts that outcome for them."
    )
    for name, baseline in model.encoding.baselines.items():
        if baseline != dataset.encoding.baselines[name]:
            message += f" The baseline of {name} is now {baseline}."
    names = tuple(model.encoding.names[column] for column in np.flatnonzero(is_pure))
    yield Notice("separation", f"{message} --ridge gives every level a weight.", names)


def _null_deviance(design: GlmDesign) -> float:
    """Of the fitted rows, with the offset and any intercept alone."""
    model, overview = design.model, design.overview
    if model.classes and model.encoding.has_intercept and not overview.has_offsets:
        total = overview.moments.total_weight
        class_totals = (overview.total_outcome, total - overview.total_outcome)
        return -2 * sum(part * math.log(part / total) for part in class_totals if part > 0)
    try:
        null = design.intercept_only().estimate(0.0, columns=np.array([model.encoding.has_intercept]))
    except InputError:  # its means can overflow, where only the features balance a large offset
        return math.nan
    return null.deviance if null.converged else math.nan
