"""fit_regression: prepare, solve, and summarise into a plain result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np

from normfit import limits
from normfit.design.dataset import Dataset
from normfit.design.plan import Choices, Plan
from normfit.errors import InputError, Notice, listing, require_usage
from normfit.fit.conjugate_gradients import ConjugateGradients
from normfit.fit.folds import Folds
from normfit.fit.normal_equation import NormalEquation, check_normal_width, prediction_weights, sandwich_meat
from normfit.fit.regression_folds import held_out_errors
from normfit.fit.results import NOT_IN_JSON, Result
from normfit.model.models import RegressionModel, Uncertainty
from normfit.numerics.arrays import EPSILON, Floats, finite_or_none
from normfit.numerics.double_double import Number, double_double, rounded
from normfit.options import Names, Progress, ReadOptions, as_list, as_numbers, as_whole, no_progress
from normfit.parallel import serial_blas
from normfit.regression.basis import Basis
from normfit.regression.conjugate_gradients import TOLERANCE, IterativeSolution
from normfit.regression.diagnosis import Diagnosis
from normfit.regression.distributions import t_quantile
from normfit.regression.inference import Inference, infer
from normfit.regression.solve import Solution
from normfit.table.table import Data, Table

METRICS = ("rmse", "mae", "r_squared")


@dataclass(frozen=True, kw_only=True, repr=False)
class RegressionResult(Result):
    command: ClassVar[str] = "regress"
    weights: dict[str, float | None]
    method: str
    ridge: float
    standardize: bool
    errors: str | None
    clusters: int | None
    confidence: float
    singular: bool | None
    rank: int | None
    rss: float
    residual_sd: float | None
    residual_df: int | None
    r_squared: float | None
    r_squared_centred: bool
    adjusted_r_squared: float | None
    f_statistic: float | None
    f_p_value: float | None
    aic: float | None
    bic: float | None
    inference: list[dict[str, Any]]
    solver: dict[str, float] | None
    model: RegressionModel = field(metadata=NOT_IN_JSON)
    dataset: Dataset | None = field(metadata=NOT_IN_JSON)  # a plot reads the rows again

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"dataset": None}  # open files cannot go to another process


@dataclass(frozen=True)
class _Fit:
    """What either method found."""

    model: RegressionModel
    weights: Floats  # in the file's terms; NaN for a dependent column
    rss: float
    explained: float
    inference: Inference
    notices: list[Notice]
    rank: int | None = None
    residual_df: int | None = None
    solver: dict[str, float] | None = None


def fit_regression(
    data: Data,
    *,
    target: str | int | None = None,
    features: Names | None = None,
    ignore: Names | None = None,
    categorical: Names | None = None,
    baseline: Names | Mapping[str, object] | None = None,
    intercept: bool = True,
    degree: int = 1,
    weights: str | int | None = None,
    ridge: float | Sequence[float] = 0.0,
    standardize: bool = False,
    robust: bool = False,
    cluster: str | int | None = None,
    confidence: float = 0.95,
    method: Literal["normal", "gradient"] = "normal",
    cv: int | None = None,
    metric: str | None = None,
    seed: int = 0,
    read: ReadOptions | None = None,
    progress: Progress = no_progress,
) -> RegressionResult:
    """Least squares. `data` is a path, a list of paths, a DataFrame, an array, or a pair (features, target).

    The options are those of `normfit regress`. Raises UsageError or InputError, with a message that gives the fix.
    """
    ridges, folds = as_numbers(ridge, "--ridge"), Folds.of(cv, seed, metric, METRICS)
    errors = "cluster" if cluster is not None else "hc3" if robust else "classical"
    require_usage(method in ("normal", "gradient"), "--method takes normal or gradient.")
    degree = as_whole(degree, "--degree", 1, limits.POWER)
    require_usage(0 < confidence < 1, "--confidence takes a share between 0 and 1, such as 0.95.")
    require_usage(
        all(value == 0 or 1 / limits.MAGNITUDE <= value <= limits.MAGNITUDE for value in ridges),
        f"--ridge takes 0, or numbers from {1 / limits.MAGNITUDE:g} to {limits.MAGNITUDE:g}.",
    )
    require_usage(len(ridges) == 1 or folds, "Several values of --ridge need --cv to choose among them.")
    require_usage(not robust or cluster is None, "--robust and --cluster are two kinds of standard error. Choose one.")
    require_usage(
        errors == "classical" or (method == "normal" and not any(ridges)),
        "--robust and --cluster change the standard errors, and --ridge and --method gradient give none.",
    )
    require_usage(intercept or not standardize, "--standardize centres the columns, which --no-intercept forbids.")

    if isinstance(baseline, Mapping):
        baseline = [f"{name}={level}" for name, level in baseline.items()]
    choices = Choices(False, target, features, ignore, categorical, intercept, degree, baseline, weights, cluster)
    plan = Plan(Table(data, read), choices)
    with serial_blas():
        solver: NormalEquation | ConjugateGradients
        if method == "normal":
            dataset = Dataset(plan, progress, lambda width, _: check_normal_width(width, cv or 0))
            solver = NormalEquation(dataset, folds, penalised=any(ridges), standardize=standardize)
        else:
            dataset = Dataset(plan, progress)
            solver = ConjugateGradients(dataset, folds, progress, penalised=any(ridges), standardize=standardize)
        chosen, validation, notices = ridges[0], None, list[Notice]()
        if folds:
            outcomes, notices = held_out_errors(dataset, folds, solver.fold_weights(ridges))
            best, validation = folds.choose([{"ridge": value} for value in ridges], outcomes)
            chosen = ridges[best]
        if isinstance(solver, NormalEquation):
            fit = _summarise_solution(dataset, solver.solve(chosen), errors, confidence, standardize)
        else:
            fit = _summarise_descent(dataset, solver.solve(chosen), solver)

    names, inference, first = dataset.encoding.names, fit.inference, int(intercept)
    columns = {"weight": fit.weights, **{name: getattr(inference, name) for name in Inference.PER_WEIGHT}}
    table = [
        {"name": name} | {key: finite_or_none(values[at]) for key, values in columns.items()}
        for at, name in enumerate(names)
    ]
    notices = dataset.notices + fit.notices + notices
    return RegressionResult(
        target=dataset.encoding.target.name,
        rows=dataset.row_counts,
        input=dataset.reading,
        intercept=float(fit.weights[0]) if intercept else None,
        weights=dict(zip(names[first:], map(finite_or_none, fit.weights[first:]), strict=True)),
        converged=all(notice.code != "not_converged" for notice in notices),
        cross_validation=validation,
        warnings=notices,
        method=method,
        ridge=chosen,
        standardize=standardize,
        errors=errors if method == "normal" and not chosen else None,
        clusters=len(dataset.survey.levels[plan.cluster]) if plan.cluster else None,
        confidence=confidence,
        singular=None if fit.rank is None else bool(np.isnan(fit.weights).any()),
        rank=fit.rank,
        rss=fit.rss,
        residual_df=fit.residual_df,
        r_squared=fit.explained / (fit.explained + fit.rss) if fit.explained + fit.rss else None,
        r_squared_centred=intercept,
        **{name: finite_or_none(getattr(inference, name)) for name in Inference.OVERALL},
        inference=table,
        solver=fit.solver,
        model=fit.model,
        dataset=dataset,
    )


def _model(dataset: Dataset, weights: Number) -> RegressionModel:
    plan = dataset.plan
    missing = tuple(as_list(plan.table.options.missing))
    return RegressionModel(dataset.encoding, missing, weights, None, plan.weights, inputs=tuple(plan.table.paths))


def _file_weights(centred: Number, basis: Basis) -> Floats:
    combination = double_double(np.ones(len(centred) + 1))
    combination[:-1] = -centred
    return 0.0 - basis.uncentre(combination)[:-1]


def _summarise_solution(
    dataset: Dataset, solution: Solution, errors: str, confidence: float, standardize: bool
) -> _Fit:
    encoding, rows, cluster = dataset.encoding.with_target, solution.moments.rows, dataset.plan.cluster
    model, weights = _model(dataset, prediction_weights(solution)), _file_weights(solution.coefficients, solution.basis)
    if solution.is_perfect:  # a weight that moves no fitted value by a rounding error is 0, not noise
        norms = np.sqrt(np.abs(solution.basis.plain_squares(rounded(solution.moments.gram))))
        weights[np.abs(weights) * norms[:-1] < EPSILON * np.sqrt(rounded(solution.moments.gram)[-1, -1])] = 0
    excused = solution.constant[:-1] & ~solution.kept & standardize
    weights[~solution.kept & ~excused] = np.nan
    excused_places = frozenset(np.flatnonzero(excused).tolist())
    notices = list(Diagnosis(solution, encoding.names, encoding.sources, excused_places).notices())
    fit = _Fit(model, weights, *solution.sums_of_squares, Inference.undefined(len(weights)), notices, solution.rank)
    if solution.is_penalised:
        return fit
    if cluster and len(dataset.survey.levels[cluster]) < 2:
        raise InputError(f"--cluster needs at least two groups, and {cluster} has one.")
    meat = sandwich_meat(dataset, model, solution) if errors != "classical" and not solution.is_perfect else None
    inference = infer(solution, weights, confidence, meat)
    if meat and meat.blind is not None:
        blind = [encoding.names[at] for at in np.flatnonzero(np.isnan(inference.std_error) & solution.kept)]
        message = f"No robust error for {listing(blind)}: a single row decides it, and that row's residual is always 0."
        notices.append(Notice("full_leverage", message, tuple(blind)))
    if inference.covariance_root is not None:
        quantile = t_quantile(confidence, inference.test_df)
        model = replace(
            model, uncertainty=Uncertainty(inference.covariance_root, inference.residual_sd, quantile, confidence)
        )
    return replace(fit, model=model, inference=inference, residual_df=rows - solution.rank)


def _summarise_descent(dataset: Dataset, descent: IterativeSolution, solver: ConjugateGradients) -> _Fit:
    notices = []
    if solver.unconverged:
        where = f"stopped at a gradient of {descent.gradient:.1e}" if not descent.converged else "fell short in a fold"
        message = f"Conjugate gradients {where}, above {TOLERANCE:g}, so the weights are not final."
        notices.append(Notice("not_converged", f"{message} Use --method normal, or add --ridge."))
    if descent.rss <= (TOLERANCE**2 * descent.total):
        message = "The target is constant, or the features determine it exactly. --method normal states the relation."
        notices.append(Notice("perfect_fit", message))
    weights = _file_weights(descent.coefficients, solver.basis)
    solved = {"steps": descent.steps, "gradient": descent.gradient}
    explained = max(descent.total - descent.rss, 0.0)
    inference = Inference.undefined(len(weights))
    return _Fit(
        _model(dataset, descent.coefficients), weights, descent.rss, explained, inference, notices, solver=solved
    )
