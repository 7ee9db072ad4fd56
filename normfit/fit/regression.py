"""A regression: read, validate, solve, and summarise into a plain result."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from normfit.design.centring import basis_of
from normfit.design.encoding import Encoding
from normfit.design.plan import Plan
from normfit.engine.passes import Engine
from normfit.errors import Notice, listing
from normfit.fit.dataset import Dataset, with_plan
from normfit.fit.folds import Folds
from normfit.fit.least_squares_in_memory import HeldRows
from normfit.fit.normal_equation import NormalEquation, prediction_coefficients
from normfit.fit.regression_folds import held_out_errors
from normfit.fit.results import RegressionResult
from normfit.fit.standard_errors import require_clusters, sandwich_meat
from normfit.model.metrics import Metrics
from normfit.model.models import RegressionModel, Uncertainty
from normfit.numerics.arrays import EPSILON, Floats, finite_or_none
from normfit.numerics.double_double import Number, double_double, rounded
from normfit.options import RegressionOptions
from normfit.regression.basis import Basis
from normfit.regression.conjugate_gradients import TOLERANCE
from normfit.regression.diagnosis import Diagnosis
from normfit.regression.distributions import t_quantile
from normfit.regression.estimability import NullSpace
from normfit.regression.inference import Inference, infer
from normfit.regression.solve import Solution
from normfit.table.formats import Data
from normfit.table.table import Table


@dataclass(frozen=True)
class _Choice:
    """The ridge to fit, and the cross-validation that chose it."""

    ridge: float
    validation: Metrics | None = None
    notices: list[Notice] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _Fit:
    """What either method found."""

    model: RegressionModel
    coefficients: Floats  # in the file's terms; NaN for a dependent column
    rss: float
    explained: float
    inference: Inference
    notices: list[Notice]
    rank: int | None = None
    residual_df: int | None = None
    solver: dict[str, float] | None = None


def fit_least_squares(data: Data, options: RegressionOptions, engine: Engine) -> RegressionResult:
    method = _by_normal_equation if options.method == "normal" else _by_gradients
    return with_plan(data, options, engine, partial(method, options=options, engine=engine))


def _choose(
    dataset: Dataset, encoding: Encoding, folds: Folds, ridges: list[float], coefficients: list[list[Number]]
) -> _Choice:
    outcomes, notices = held_out_errors(dataset, encoding, folds, coefficients)
    best, validation = folds.choose([{"ridge": ridge} for ridge in ridges], outcomes)
    return _Choice(ridges[best], validation, notices)


def _by_normal_equation(table: Table, plan: Plan, options: RegressionOptions, engine: Engine) -> RegressionResult:
    equation = NormalEquation.read(table, plan, options, engine)
    choice = _Choice(options.ridges[0])
    if folds := equation.folds:
        equation, coefficients = equation.solve_folds(options.ridges)
        choice = _choose(equation.dataset, equation.encoding, folds, options.ridges, coefficients)
    encoding, solution = equation.solve(choice.ridge)
    return _result(equation.dataset, _summarise(equation.dataset, encoding, solution, options), choice, options)


def _by_gradients(table: Table, plan: Plan, options: RegressionOptions, engine: Engine) -> RegressionResult:
    rows = HeldRows.read(table, plan, options, engine)
    choice = _Choice(options.ridges[0])
    folds_converged = True
    if folds := Folds.of(options):
        by_fold = rows.solve_folds(folds, options.ridges)
        folds_converged = all(solution.converged for fold in by_fold for solution in fold)
        coefficients: list[list[Number]] = [[solution.coefficients for solution in fold] for fold in by_fold]
        choice = _choose(rows.dataset, rows.encoding, folds, options.ridges, coefficients)
    solution = rows.solve(choice.ridge)

    notices = []
    if not (solution.converged and folds_converged):
        where = "fell short in a fold" if solution.converged else f"stopped at a gradient of {solution.gradient:.1e}"
        message = f"Conjugate gradients {where}, above {TOLERANCE:g}, so the weights are not final."
        notices.append(Notice("not_converged", f"{message} Use --method normal, or add --ridge."))
    if solution.rss <= TOLERANCE**2 * solution.total:
        message = "The target is constant, or the features determine it exactly. --method normal states the relation."
        notices.append(Notice("perfect_fit", message))
    fit = _Fit(
        model=RegressionModel(rows.encoding, solution.coefficients, weights_column=plan.weights, inputs=table.paths),
        coefficients=_in_file_terms(solution.coefficients, basis_of(rows.encoding, set())),
        rss=solution.rss,
        explained=max(solution.total - solution.rss, 0.0),
        inference=Inference.undefined(rows.encoding.width),
        notices=notices,
        solver={"steps": solution.steps, "gradient": solution.gradient},
    )
    return _result(rows.dataset, fit, choice, options)


def _in_file_terms(centred: Number, basis: Basis) -> Floats:
    residual = double_double(np.ones(len(centred) + 1))  # as a combination of the columns and the target
    residual[:-1] = -centred
    return 0.0 - basis.uncentre(residual)[:-1]


def _summarise(dataset: Dataset, encoding: Encoding, solution: Solution, options: RegressionOptions) -> _Fit:
    coefficients = _in_file_terms(solution.coefficients, solution.basis)
    if solution.is_perfect:  # a coefficient that moves no fitted value by a rounding error is 0, not noise
        gram = rounded(solution.moments.gram)
        norms = np.sqrt(np.abs(solution.basis.plain_squares(gram)))
        coefficients[np.abs(coefficients) * norms[:-1] < EPSILON * np.sqrt(gram[-1, -1])] = 0
    # Standardising makes a constant column 0, which is no fault.
    is_excused = solution.constant[:-1] & ~solution.kept & options.standardize
    is_dependent = ~solution.kept & ~is_excused
    coefficients[is_dependent] = np.nan
    full = encoding.with_target
    excused = frozenset(np.flatnonzero(is_excused).tolist())
    notices = list(Diagnosis(solution, full.names, full.sources, excused).notices())
    model = RegressionModel(
        encoding,
        prediction_coefficients(solution),
        weights_column=dataset.plan.weights,
        null_space=None if solution.is_penalised else NullSpace.of(solution, is_dependent),
        inputs=dataset.table.paths,
    )
    rss, explained = solution.sums_of_squares
    fit = _Fit(
        model=model,
        coefficients=coefficients,
        rss=rss,
        explained=explained,
        inference=Inference.undefined(len(coefficients)),
        notices=notices,
        rank=solution.rank,
    )
    return fit if solution.is_penalised else _with_inference(fit, dataset, solution, options)


def _with_inference(fit: _Fit, dataset: Dataset, solution: Solution, options: RegressionOptions) -> _Fit:
    require_clusters(dataset)
    model, notices, meat = fit.model, list(fit.notices), None
    if options.errors != "classical" and not solution.is_perfect:
        meat = sandwich_meat(dataset, model, solution.root)
    inference = infer(solution, fit.coefficients, options.confidence, meat)
    if meat and meat.blind is not None:
        names = [model.encoding.names[at] for at in np.flatnonzero(np.isnan(inference.std_error) & solution.kept)]
        message = f"No robust error for {listing(names)}: a single row decides it, and that row's residual is always 0."
        notices.append(Notice("full_leverage", message, tuple(names)))
    if inference.covariance_root is not None:
        quantile = t_quantile(options.confidence, inference.test_df)
        uncertainty = Uncertainty(inference.covariance_root, inference.residual_sd, quantile, options.confidence)
        model = replace(model, uncertainty=uncertainty)
    residual_df = solution.moments.rows - solution.rank
    return replace(fit, model=model, inference=inference, notices=notices, residual_df=residual_df)


def _result(dataset: Dataset, fit: _Fit, choice: _Choice, options: RegressionOptions) -> RegressionResult:
    encoding, cluster = dataset.encoding, dataset.plan.cluster
    columns = {"weight": fit.coefficients, **{name: getattr(fit.inference, name) for name in Inference.PER_WEIGHT}}
    cells = {key: list(map(finite_or_none, values.tolist())) for key, values in columns.items()}
    table: list[dict[str, Any]] = [
        {"name": name} | {key: cells[key][at] for key in cells} for at, name in enumerate(encoding.names)
    ]
    notices = [*dataset.notices, *fit.notices, *choice.notices]
    total = fit.explained + fit.rss
    return RegressionResult(
        target=encoding.target.name,
        rows=dataset.row_counts,
        input=dataset.reading,
        intercept=float(fit.coefficients[0]) if options.intercept else None,
        weights={row["name"]: row["weight"] for row in (table[1:] if options.intercept else table)},
        baselines=dict(encoding.baselines),
        converged=all(notice.code != "not_converged" for notice in notices),
        cross_validation=choice.validation,
        warnings=notices,
        method=options.method,
        ridge=choice.ridge,
        standardize=options.standardize,
        errors=options.errors if options.method == "normal" and not choice.ridge else None,
        clusters=len(dataset.survey.levels[cluster]) if cluster else None,
        confidence=options.confidence,
        singular=None if fit.rank is None else bool(np.isnan(fit.coefficients).any()),
        rank=fit.rank,
        rss=fit.rss,
        residual_df=fit.residual_df,
        r_squared=fit.explained / total if total else None,
        r_squared_centred=options.intercept,
        **{name: finite_or_none(getattr(fit.inference, name)) for name in Inference.OVERALL},
        inference=table,
        solver=fit.solver,
        model=fit.model,
        dataset=dataset.without_blocks(),
    )
