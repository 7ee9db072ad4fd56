"""svm --epsilon: read, validate, solve, and summarise a support vector regression."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from normfit.design.encoding import Encoding
from normfit.design.screen import require_room_for_rows
from normfit.engine.passes import Engine
from normfit.errors import Notice
from normfit.fit.dataset import Dataset, Rows, Source
from normfit.fit.folds import Folds, Scores, Split
from normfit.fit.groups import GroupedResult
from normfit.fit.imputed_designs import fold_design
from normfit.fit.svm import (
    MOST_SHOWN_COLUMNS,
    checked_row_weights,
    column_sds_of,
    first_recipe,
    solver_settings,
    whole_or_by_group,
)
from normfit.fit.svm_folds import HeldOut
from normfit.fit.svm_search import Scales, chosen_recipe
from normfit.fit.svm_splits import svm_splits
from normfit.fit.svm_warnings import unfinished_fit
from normfit.fit.svr_result import SvrResult
from normfit.model.metrics import ErrorSums, Metrics
from normfit.model.svr import SvrModel
from normfit.numerics.arrays import Floats, Ints, finite_or_none
from normfit.numerics.matrix import Matrix
from normfit.options import SvmOptions, no_progress
from normfit.svm.multiclass import Hyperparameters
from normfit.svm.slack import TUBE_CATEGORIES
from normfit.svm.solution import SolverSettings
from normfit.svm.tube import Tube, TubeTrainer
from normfit.table.formats import Data


@dataclass(frozen=True)
class _Examples:
    dataset: Dataset
    design: Matrix
    targets: Floats  # on the scale of the fit
    actual: Floats  # in the file's units, which differ for a log target
    row_numbers: Ints
    row_weights: Floats | None
    epsilon: float

    def errors(self, rows: Ints | slice, fitted: Floats) -> ErrorSums:
        """In the file's units, as predict gives them. Rows count alike, whatever their weights."""
        with np.errstate(over="ignore", invalid="ignore"):
            is_log = self.dataset.encoding.target.kind == "log"
            return ErrorSums.of(self.actual[rows], np.exp(fitted) if is_log else fitted)


def fit_svr(data: Data, options: SvmOptions, engine: Engine) -> SvrResult | GroupedResult:
    return whole_or_by_group(data, options, engine, partial(regress_in_tube, options=options))


def regress_in_tube(source: Source, options: SvmOptions) -> SvrResult:
    examples = _read(source, options)
    dataset, epsilon = examples.dataset, examples.epsilon
    settings = solver_settings(options, source.engine)
    chosen, validation, notices = _choose(examples, options, settings)

    points = examples.design.toarray().copy() if examples.design.width <= MOST_SHOWN_COLUMNS else None
    trainer = TubeTrainer(examples.design, examples.targets, epsilon, chosen, examples.row_weights)
    penalties = [chosen.C] if validation else options.penalties
    recipes = [replace(chosen, C=C) for C in penalties]
    tubes = _fit_each(trainer, recipes, replace(settings, similar_fits=len(recipes)))
    has_path = len(tubes) > 1
    for C, tube in zip(penalties, tubes, strict=True):
        if not (found := tube.solution.certificate).converged:
            subject = f"The fit at C = {C:g}" if has_path else "The fit"
            notices.append(unfinished_fit(subject, found.gap, tube.violation, tube.solution.sweeps, options, settings))
    if trainer.is_flat:
        message = (
            f"One number is within {epsilon:g} of every value of {dataset.encoding.target.name}, "
            "so the fit is that constant. Unless the target is constant too, lower --epsilon."
        )
        notices.append(Notice("constant_fit", message))

    last = tubes[-1]
    regressor, solution = last.regressor, last.solution
    weights, intercept = None, regressor.intercept
    if regressor.kernel is None:
        plain, _ = regressor.scaling.in_file_units(regressor.coefficients, intercept)
        intercept -= float(plain @ regressor.scaling.centre)  # not rounded to 0 when small, as the target may be too
        weights = dict(zip(dataset.encoding.names, plain.tolist(), strict=True))
    return SvrResult(
        target=dataset.encoding.target.name,
        rows=dataset.row_counts,
        input=dataset.reading,
        intercept=intercept,
        weights=weights,
        converged=all(notice.code != "not_converged" for notice in notices),
        cross_validation=validation,
        warnings=[*dataset.notices, *notices],
        epsilon=epsilon,
        C=finite_or_none(penalties[-1]),
        kernel=asdict(regressor.kernel) if regressor.kernel else {"name": "linear"},
        standardize=options.standardize,
        tolerance=options.tolerance,
        objective=finite_or_none(last.objective),
        duality_gap=solution.certificate.gap,
        violation=last.violation,
        solver={"method": solution.method, "sweeps": solution.sweeps, "warm_start": solution.warm_started},
        slack_counts=_counts(last.categories),
        support_counts=_support_counts(last),
        metrics=_training_metrics(examples, last),
        path=list(map(partial(_path_entry, examples), penalties, tubes)) if has_path else None,
        model=SvrModel.of(dataset.encoding, regressor, epsilon, dataset.table.paths),
        points=points,
        column_sds=column_sds_of(trainer.training),
        weighted_by=dataset.plan.weights,
        row_numbers=examples.row_numbers,
        targets=examples.targets,
        residuals=last.residuals,
        signed_alpha=last.signed_alpha,
        categories=last.categories,
    )


def _targets_and_numbers(encoding: Encoding, rows: Rows) -> tuple[Floats, Floats, Ints]:
    return encoding.variable(rows.block, encoding.target), rows.block.column(encoding.target.column), rows.numbers


def _read(source: Source, options: SvmOptions) -> _Examples:
    assert options.epsilon is not None
    dataset, _ = source.scan(check=partial(require_room_for_rows, source.plan), keep_blocks=True)
    parts = dataset.map(partial(_targets_and_numbers, dataset.encoding), "Loading")
    targets, actual, row_numbers = map(np.concatenate, zip(*parts, strict=True))
    row_weights = np.concatenate(list(dataset.map(checked_row_weights, "Loading"))) if source.plan.weights else None
    design = dataset.design(dataset.encoding)
    return _Examples(dataset, design, targets, actual, row_numbers, row_weights, options.epsilon)


def _fit_each(trainer: TubeTrainer, recipes: list[Hyperparameters], settings: SolverSettings) -> list[Tube]:
    """In the order given. They are solved with rising C within each gamma, each from the alphas of the last."""
    tubes: dict[int, Tube] = {}
    last, last_gamma = None, None
    for place in sorted(range(len(recipes)), key=lambda at: (recipes[at].gamma or 0, recipes[at].C)):
        recipe = recipes[place]
        tubes[place] = last = trainer.fit(recipe, settings, last if recipe.gamma == last_gamma else None)
        last_gamma = recipe.gamma
    return [tubes[place] for place in range(len(recipes))]


def _held_out(
    examples: _Examples, splits: list[Split], settings: SolverSettings, recipes: list[Hyperparameters]
) -> list[HeldOut]:
    """Each recipe's errors, pooled over the folds. Scales and the default gamma are learnt within each."""
    quiet = replace(settings, progress=no_progress, similar_fits=len(splits) * len(recipes))
    errors: list[list[ErrorSums]] = [[] for _ in recipes]
    converged = [True] * len(recipes)
    design_of = fold_design(examples.dataset)
    for done, (inside, held_out) in enumerate(splits):
        design = design_of(inside) if design_of else examples.design
        settings.progress("Validating", done / len(splits))
        weights = None if examples.row_weights is None else examples.row_weights[inside]
        trainer = TubeTrainer(design.take(inside), examples.targets[inside], examples.epsilon, recipes[0], weights)
        test = design.take(held_out)
        for place, tube in enumerate(_fit_each(trainer, recipes, quiet)):
            errors[place].append(examples.errors(held_out, tube.regressor.predict(test)))
            converged[place] &= tube.solution.certificate.converged
    scores = map(Scores.of, errors)
    return [HeldOut(one.pooled, list(one.by_fold), ended) for one, ended in zip(scores, converged, strict=True)]


def _choose(
    examples: _Examples, options: SvmOptions, settings: SolverSettings
) -> tuple[Hyperparameters, Metrics | None, list[Notice]]:
    """The values to fit, and the cross-validation that chose them."""
    first = first_recipe(options)
    if (folds := Folds.of(options)) is None:
        return first, None, []
    scales = partial(Scales.of, examples.design, first, float(examples.targets.std()))
    score = partial(_held_out, examples, svm_splits(examples.dataset, folds, None), settings)
    return chosen_recipe(first, options, folds, scales, score)


def _counts(categories: Ints) -> dict[str, int]:
    return dict(zip(TUBE_CATEGORIES, np.bincount(categories, minlength=len(TUBE_CATEGORIES)).tolist(), strict=True))


def _support_counts(tube: Tube) -> dict[str, int]:
    support = np.flatnonzero(tube.signed_alpha)
    at_C = int(tube.is_at_bound.sum())
    return _counts(tube.categories[support]) | {"below_C": len(support) - at_C, "at_C": at_C}


def _training_metrics(examples: _Examples, tube: Tube) -> Metrics:
    return examples.errors(slice(None), examples.targets - tube.residuals).metrics() or {}


def _path_entry(examples: _Examples, C: float, tube: Tube) -> dict[str, Any]:
    return {
        "C": finite_or_none(C),
        "objective": finite_or_none(tube.objective),
        "slack_counts": _counts(tube.categories),
        **_training_metrics(examples, tube),
        "converged": tube.solution.certificate.converged,
    }
