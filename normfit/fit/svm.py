"""An SVM: read, validate, solve, and summarise into a plain result."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from normfit.design.plan import Plan
from normfit.design.screen import require_room_for_rows
from normfit.design.survey import Survey
from normfit.engine.passes import Engine
from normfit.errors import InputError, Notice, require_usage
from normfit.fit.dataset import Dataset, Rows, Source, with_plan
from normfit.fit.folds import Folds
from normfit.fit.groups import GroupedResult, fit_groups
from normfit.fit.imputed_designs import fold_design
from normfit.fit.labels import Classes, check_labels
from normfit.fit.machines import MachineResult
from normfit.fit.results import NOT_IN_JSON, Result
from normfit.fit.svm_folds import Validator
from normfit.fit.svm_path import FitAtC, fit_path
from normfit.fit.svm_probability import SIGMOID_FOLDS, Calibration, calibrate, training_log_loss
from normfit.fit.svm_search import Scales, chosen_recipe
from normfit.fit.svm_splits import svm_splits
from normfit.fit.svm_warnings import leaked_labels, not_converged, one_class_predicted
from normfit.model.metrics import Metrics
from normfit.model.models import SvmModel
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.options import SvmOptions, as_list
from normfit.options.svm import LARGEST_C, SMALLEST_C
from normfit.svm.multiclass import Hyperparameters, TrainingSet
from normfit.svm.scaling import column_moments
from normfit.svm.solution import SolverSettings
from normfit.table.formats import Data

Fitted = TypeVar("Fitted", bound=Result)
MOST_SHOWN_COLUMNS = 12


@dataclass(frozen=True, kw_only=True, repr=False)
class SvmResult(Result):
    """With two classes, the one machine's fields (`objective`, `support_vectors`, ...) are the result's own too."""

    command: str = "svm"
    C: float | None
    kernel: dict[str, Any]
    standardize: bool
    tolerance: float
    labels: list[str]
    metrics: Metrics | None
    path: list[dict[str, Any]] | None
    fits: list[FitAtC] = field(metadata=NOT_IN_JSON)  # one for each entry of the path, or else only the result's own
    machines: list[MachineResult] = field(metadata=NOT_IN_JSON)
    model: SvmModel = field(metadata=NOT_IN_JSON)
    points: Floats | None = field(metadata=NOT_IN_JSON)  # the fitted rows, if narrow enough for a table or a plot
    row_classes: Ints = field(metadata=NOT_IN_JSON)
    column_sds: Floats = field(metadata=NOT_IN_JSON)  # of the design, in the file's units
    weighted_by: str | None = field(metadata=NOT_IN_JSON)
    calibration: Calibration | None = field(metadata=NOT_IN_JSON)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "machines" or len(self.machines) > 1:
            raise AttributeError(f"The result has no field {name!r}; with three or more classes, see its machines.")
        return getattr(self.machines[0], name)

    def to_dict(self) -> dict[str, Any]:
        own = Result.to_dict(self)
        if len(self.machines) > 1:
            return own | {"machines": [machine.to_dict() for machine in self.machines]}
        return own | self.machines[0].to_dict() | {"converged": self.converged, "metrics": self.metrics}


@dataclass(frozen=True)
class _Examples:
    dataset: Dataset
    classes: Classes
    design: Matrix
    labels: Ints  # each row's class
    row_numbers: Ints
    row_weights: Floats | None
    notices: list[Notice]


def fit_classifier(data: Data, options: SvmOptions, engine: Engine) -> SvmResult | GroupedResult:
    return whole_or_by_group(data, options, engine, partial(classify, options=options))


def whole_or_by_group(
    data: Data, options: SvmOptions, engine: Engine, fit_one: Callable[[Source], Fitted]
) -> Fitted | GroupedResult:
    if not as_list(options.by):
        return with_plan(data, options, engine, fit_one)
    return with_plan(data, options, engine, partial(fit_groups, command="svm", fit_one=fit_one))


def solver_settings(options: SvmOptions, engine: Engine) -> SolverSettings:
    return SolverSettings(options.max_sweeps or SolverSettings.max_sweeps, options.warm_start, engine.progress)


def classify(source: Source, options: SvmOptions) -> SvmResult:
    examples = _read(source, options)
    dataset, classes = examples.dataset, examples.classes
    settings = solver_settings(options, source.engine)
    chosen, validation, notices = _choose(examples, options, settings)
    calibration = None
    if options.probability:  # before the rows are scaled in place
        recipe = chosen if validation else replace(chosen, C=options.penalties[-1])
        calibration = _calibrate(examples, options, recipe, settings)
        notices += calibration.notices
        validation = validation and validation | {"log_loss": calibration.held_out_log_loss}

    points = examples.design.toarray().copy() if examples.design.width <= MOST_SHOWN_COLUMNS else None
    training = TrainingSet.prepare(
        examples.design, examples.labels, len(classes.names), chosen, row_weights=examples.row_weights
    )
    penalties = [chosen.C] if validation else options.penalties
    model_of = partial(SvmModel, dataset.encoding, classes.names, classes.of_label, inputs=dataset.table.paths)
    fits = fit_path(training, chosen, penalties, settings, model_of=model_of, row_numbers=examples.row_numbers)
    has_path = len(fits) > 1
    last = fits[-1]
    if calibration:
        metrics = {"log_loss": training_log_loss(training, last.model.classifier, calibration.sigmoids), **last.metrics}
        last = fits[-1] = replace(last, model=replace(last.model, sigmoids=calibration.sigmoids), metrics=metrics)
    machines, kernel = last.machines, last.model.classifier.kernel

    column_sds = column_sds_of(training)
    for fit in fits:
        notices += not_converged(fit, options, settings, name_C=has_path)
    notices += one_class_predicted(
        last, options, column_sds, np.bincount(examples.labels, examples.row_weights).astype(float)
    )
    only = machines[0] if len(machines) == 1 else None
    return SvmResult(
        target=dataset.encoding.target.column,
        rows=dataset.row_counts,
        input=dataset.reading,
        intercept=only.intercept if only else None,
        weights=only.weights if only else None,
        converged=all(notice.code != "not_converged" for notice in notices),
        cross_validation=validation,
        warnings=[*dataset.notices, *examples.notices, *notices],
        C=last.C,
        kernel=asdict(kernel) if kernel else {"name": "linear"},
        standardize=options.standardize,
        tolerance=options.tolerance,
        labels=list(classes.names),
        metrics=last.metrics,
        path=[fit.path_entry() for fit in fits] if has_path else None,
        fits=fits,
        machines=machines,
        model=last.model,
        points=points,
        row_classes=examples.labels,
        column_sds=column_sds,
        weighted_by=dataset.plan.weights,
        calibration=calibration,
    )


def _check(plan: Plan, many_allowed: bool, width: int, survey: Survey) -> None:
    target = plan.encoding.target.column
    are_numbers = plan.encoding.columns[target].role == "numbered label"
    check_labels(target, survey.levels[target], are_numbers=are_numbers, many_allowed=many_allowed)
    require_room_for_rows(plan, width, survey)


def _labels_and_numbers(target: str, class_of_label: Mapping[str, int], rows: Rows) -> tuple[Ints, Ints]:
    return rows.block.levels[target].recoded(class_of_label), rows.numbers


def checked_row_weights(rows: Rows) -> Floats:
    assert rows.weights is not None
    for weight in (rows.weights.min(), rows.weights.max()):
        if not SMALLEST_C <= weight <= LARGEST_C:
            raise InputError(
                f"--weights takes 0, or numbers from {SMALLEST_C:g} to {LARGEST_C:g} as --C does, "
                f"and one is {weight:g}. Rescale the column."
            )
    return rows.weights


def _read(source: Source, options: SvmOptions) -> _Examples:
    plan = source.plan
    dataset, _ = source.scan(check=partial(_check, plan, options.positive is not None), keep_blocks=True)
    target = plan.encoding.target.column
    classes = Classes.of(dataset.survey.levels[target], target, options.positive)
    require_usage(options.metric != "auc" or len(classes.names) == 2, "--metric auc needs two classes. Add --positive.")
    parts = dataset.map(partial(_labels_and_numbers, target, classes.of_label), "Loading")
    labels, row_numbers = map(np.concatenate, zip(*parts, strict=True))
    row_weights = np.concatenate(list(dataset.map(checked_row_weights, "Loading"))) if plan.weights else None
    notices = leaked_labels(dataset, classes)
    design = dataset.design(dataset.encoding)
    return _Examples(dataset, classes, design, labels, row_numbers, row_weights, notices)


def first_recipe(options: SvmOptions) -> Hyperparameters:
    return Hyperparameters(
        C=options.penalties[0],
        gamma=options.gammas[0],
        tolerance=options.tolerance,
        kernel=options.kernel,
        degree=options.poly_degree,
        coef0=float(options.coef0 or 0),
        standardize=options.standardize,
    )


def _choose(
    examples: _Examples, options: SvmOptions, settings: SolverSettings
) -> tuple[Hyperparameters, Metrics | None, list[Notice]]:
    """The values to fit, and the cross-validation that chose them."""
    first = replace(first_recipe(options), class_weights=examples.classes.weights(options.class_weights))
    if (folds := Folds.of(options)) is None:
        return first, None, []
    score = partial(_validator(examples, folds, settings).score, examples.classes.names)
    return chosen_recipe(first, options, folds, partial(Scales.of, examples.design, first), score)


def _validator(examples: _Examples, folds: Folds, settings: SolverSettings) -> Validator:
    splits = svm_splits(examples.dataset, folds, examples.labels)
    class_count = len(examples.classes.names)
    return Validator(
        examples.design,
        examples.labels,
        class_count,
        splits,
        settings,
        examples.row_weights,
        design_of=fold_design(examples.dataset),
    )


def _calibrate(
    examples: _Examples, options: SvmOptions, recipe: Hyperparameters, settings: SolverSettings
) -> Calibration:
    folds = Folds.of(replace(options, cv=options.cv or min(SIGMOID_FOLDS, len(examples.labels))))
    assert folds
    validator = _validator(examples, folds, settings)
    return calibrate(validator, recipe, examples.classes.names, with_log_loss=options.cv is not None)


def column_sds_of(training: TrainingSet) -> Floats:
    _, variances = column_moments(training.rows)
    factors = training.scaling.factors  # 0 for a constant column, if standardised
    return np.asarray(np.sqrt(variances) / np.where(factors > 0, factors, 1))
