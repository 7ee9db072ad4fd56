"""fit_svm: prepare, solve, and summarise into a plain result."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from normfit import limits
from normfit.design.dataset import Dataset
from normfit.design.plan import Choices, Plan
from normfit.errors import Notice, require_usage
from normfit.fit.folds import Folds
from normfit.fit.labels import Classes, ClassWeight, check_labels, parse_class_weight
from normfit.fit.machines import MachineResult, summarise_machine
from normfit.fit.results import NOT_IN_JSON, Result
from normfit.fit.svm_folds import held_out_metrics
from normfit.model.metrics import ClassCounts, Metrics
from normfit.model.models import SvmModel
from normfit.numerics.arrays import Floats, Ints, finite_or_none
from normfit.numerics.matrix import row_batches
from normfit.options import Names, Progress, ReadOptions, as_list, as_numbers, as_whole, no_progress
from normfit.parallel import serial_blas
from normfit.svm.multiclass import Hyperparameters, TrainingSet
from normfit.svm.solver import SolverSettings
from normfit.table.table import Data, Table

LINEAR_TOLERANCE, KERNEL_TOLERANCE = 1e-9, 1e-6
_LOOSEST_TOLERANCE = 1e-4  # the edge is 1000 times this, and the categories 0 and 1 must stay apart
_SMALLEST_C, _LARGEST_C = 1e-30, 1e30
_MOST_SHOWN_COLUMNS = 12


@dataclass(frozen=True, kw_only=True, repr=False)
class SvmResult(Result):
    """With two classes, the one machine's fields (`objective`, `support_vectors`, ...) are the result's own too."""

    command: ClassVar[str] = "svm"
    C: float | None
    kernel: dict[str, Any]
    standardize: bool
    tolerance: float
    labels: list[str]
    metrics: Metrics | None
    machines: list[MachineResult] = field(metadata=NOT_IN_JSON)
    model: SvmModel = field(metadata=NOT_IN_JSON)
    points: Floats | None = field(metadata=NOT_IN_JSON)  # the fitted rows, if narrow enough for a table or a plot
    row_classes: Ints = field(metadata=NOT_IN_JSON)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "machines" or len(self.machines) > 1:
            raise AttributeError(f"The result has no field {name!r}; with three or more classes, see its machines.")
        return getattr(self.machines[0], name)

    def to_dict(self) -> dict[str, Any]:
        own = Result.to_dict(self)
        if len(self.machines) > 1:
            return own | {"machines": [machine.to_dict() for machine in self.machines]}
        return own | self.machines[0].to_dict() | {"converged": self.converged}


def fit_svm(
    data: Data,
    *,
    target: str | int | None = None,
    features: Names | None = None,
    ignore: Names | None = None,
    categorical: Names | None = None,
    C: float | Sequence[float] = 1.0,
    positive: str | int | None = None,
    class_weight: ClassWeight = None,
    standardize: bool = False,
    kernel: Literal["linear", "rbf", "poly"] = "linear",
    gamma: float | Sequence[float] | None = None,
    degree: int | None = None,
    coef0: float | None = None,
    tol: float | None = None,
    max_sweeps: int | None = None,
    warm_start: bool = True,
    cv: int | None = None,
    metric: str | None = None,
    seed: int = 0,
    read: ReadOptions | None = None,
    progress: Progress = no_progress,
) -> SvmResult:
    """A soft-margin SVM. `data` is a path, a list of paths, a DataFrame, an array, or a pair (features, labels).

    The options are those of `normfit svm`. Raises UsageError or InputError, with a message that gives the fix.
    """
    penalties, wanted_weights = as_numbers(C, "--C"), parse_class_weight(class_weight)
    gammas: Sequence[float | None] = [None] if gamma is None else as_numbers(gamma, "--gamma")
    tolerance = tol if tol is not None else LINEAR_TOLERANCE if kernel == "linear" else KERNEL_TOLERANCE
    known_metrics = ["accuracy", "balanced_accuracy"][:: -1 if wanted_weights else 1]
    folds = Folds.of(cv, seed, metric, [*known_metrics, "auc"])
    require_usage(
        all(_SMALLEST_C <= value <= _LARGEST_C or value == math.inf for value in penalties),
        f"--C takes numbers above 0 (from {_SMALLEST_C:g} to {_LARGEST_C:g}), or inf for the hard margin.",
    )
    require_usage(kernel in ("linear", "rbf", "poly"), "--kernel takes linear, rbf or poly.")
    require_usage(gamma is None or kernel != "linear", "--gamma belongs to --kernel rbf or poly.")
    require_usage(
        kernel == "poly" or (degree is None and coef0 is None), "--degree and --coef0 belong to --kernel poly."
    )
    require_usage(all(value is None or 0 < value < math.inf for value in gammas), "--gamma takes numbers above 0.")
    degree = as_whole(3 if degree is None else degree, "--degree", 1, limits.POWER)
    require_usage(0 <= (coef0 or 0) < math.inf, "--coef0 must be 0 or more: below that, no optimum can be proved.")
    require_usage(0 < tolerance <= _LOOSEST_TOLERANCE, f"--tol takes a number above 0, up to {_LOOSEST_TOLERANCE:g}.")
    require_usage(max_sweeps is None or max_sweeps > 0, "--max-sweeps takes a number from 1 up.")
    require_usage(
        len(penalties) * len(gammas) == 1 or folds, "Several values of --C or --gamma need --cv to choose among them."
    )

    plan = Plan(Table(data, read), Choices(True, target, features, ignore, categorical))
    name = plan.encoding.target.column
    are_numbers, many_allowed = plan.encoding.columns[name].role == "numbered label", positive is not None
    dataset = Dataset(
        plan, progress, lambda _, survey: check_labels(name, are_numbers, many_allowed, survey.levels[name])
    )
    parts, encoding = dataset.load(), dataset.encoding
    classes = Classes.of(dataset.survey.levels[name], name, positive)
    require_usage(metric != "auc" or len(classes.names) == 2, "--metric auc needs two classes. Add --positive.")
    labels = np.concatenate([rows.block.levels[name].recoded(classes.of_label) for rows in parts])
    row_numbers, design = np.concatenate([rows.numbers for rows in parts]), dataset.stack(parts)

    effort = SolverSettings(max_sweeps or SolverSettings.max_sweeps, warm_start, progress)
    shape = kernel, degree, float(coef0 or 0), standardize, classes.weights(wanted_weights)
    recipes = [Hyperparameters(value, width, tolerance, *shape) for width in gammas for value in penalties]
    recipe, validation, notices = recipes[0], None, list(dataset.notices)
    if folds:
        outcomes, folds_converged = held_out_metrics(design, labels, classes.names, recipes, folds, effort)
        tried = [{"C": finite_or_none(each.C)} | ({"gamma": each.gamma} if each.gamma else {}) for each in recipes]
        best, validation = folds.choose(tried, outcomes)
        recipe = recipes[best]
        if not folds_converged:
            notices.append(Notice("not_converged", "A fit in a fold of --cv did not converge, so its score is rough."))

    points = design.toarray().copy() if design.width <= _MOST_SHOWN_COLUMNS else None
    with nullcontext() if kernel == "linear" else serial_blas():  # a kernel's tiles fill the cores themselves
        training = TrainingSet.prepare(design, labels, len(classes.names), recipe)
        classifier, fitted = training.fit(recipe, effort)
        table = dataset.plan.table
        missing = tuple(as_list(table.options.missing))
        model = SvmModel(encoding, missing, classes.names, classes.of_label, classifier, inputs=tuple(table.paths))
        machines = [
            summarise_machine(model, at, one, row_numbers, recipe.C, tolerance) for at, one in enumerate(fitted)
        ]
        metrics = machines[0].metrics if len(machines) == 1 else _training_metrics(model, training)
    if unfinished := [machine for machine in machines if not machine.converged]:
        notices.append(_not_converged(unfinished, len(machines), tolerance, effort, standardize))
    return SvmResult(
        target=name,
        rows=dataset.row_counts,
        input=dataset.reading,
        intercept=machines[0].intercept if len(machines) == 1 else None,
        weights=machines[0].weights if len(machines) == 1 else None,
        converged=all(notice.code != "not_converged" for notice in notices),
        cross_validation=validation,
        warnings=notices,
        C=finite_or_none(recipe.C),
        kernel=asdict(classifier.kernel) if classifier.kernel else {"name": "linear"},
        standardize=standardize,
        tolerance=tolerance,
        labels=list(classes.names),
        metrics=metrics,
        machines=machines,
        model=model,
        points=points,
        row_classes=labels,
    )


def _training_metrics(model: SvmModel, training: TrainingSet) -> Metrics | None:
    tally, labels = ClassCounts(model.classes), training.labels
    for rows in row_batches(len(labels), len(model.classifier.pairs) // 16):
        scores = model.classifier.scores_of_scaled(training.rows.take(rows))
        tally.add(labels[rows], model.classifier.decide(scores), scores)
    return tally.metrics()


def _not_converged(
    unfinished: list[MachineResult], total: int, tol: float, effort: SolverSettings, standardize: bool
) -> Notice:
    worst = max(unfinished, key=lambda machine: abs(machine.duality_gap))
    subject = "The fit" if total == 1 else f"{len(unfinished):,} of {total:,} machines"
    fixes = ["drop --no-warm-start"] * (not effort.warm_start) + ["add --standardize"] * (not standardize)
    fixes += ["raise --max-sweeps"] * (worst.solver["sweeps"] >= effort.max_sweeps)
    return Notice(
        "not_converged",
        f"{subject} did not converge: the duality gap is {worst.duality_gap:.2g} against --tol {tol:g}, and a margin "
        f"is {worst.violation:.2g} from its condition. To get there, {' or '.join([*fixes, 'lower --C'])}.",
    )
