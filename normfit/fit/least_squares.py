"""Least squares, with or without a ridge: read, validate, solve and summarise."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from normfit.design.centring import basis_of
from normfit.design.encoding import Encoding
from normfit.errors import Notice, listing
from normfit.fit.dataset import Dataset, Source
from normfit.fit.fold_cutting import cut_folds
from normfit.fit.fold_fits import FoldFits, unseen_levels, with_validation
from normfit.fit.folds import Folds, Scores
from normfit.fit.least_squares_in_memory import HeldRows
from normfit.fit.normal_equation import NormalEquation, prediction_coefficients
from normfit.fit.penalty_search import choose_ridge
from normfit.fit.regression_fit import Fit
from normfit.fit.regression_folds import held_out_errors, models_by_candidate
from normfit.fit.standard_errors import design_and_residuals, require_clusters, sandwich_meat
from normfit.model.metrics import Metrics
from normfit.model.models import RegressionModel, Uncertainty
from normfit.numerics.arrays import EPSILON, Bools, Floats
from normfit.numerics.double_double import Number, double_double, rounded
from normfit.options import RegressionOptions
from normfit.regression.basis import Basis
from normfit.regression.conjugate_gradients import TOLERANCE
from normfit.regression.diagnosis import Diagnosis
from normfit.regression.distributions import t_quantile
from normfit.regression.estimability import NullSpace
from normfit.regression.inference import Inference, infer
from normfit.regression.solve import Solution


@dataclass(frozen=True)
class _Choice:
    """The ridge to fit, and the cross-validation that chose it."""

    ridge: float
    validation: Metrics | None = None
    fits: FoldFits | None = None
    notices: list[Notice] = field(default_factory=list)

    def recorded_in(self, fit: Fit) -> Fit:
        fit = replace(fit, ridge=self.ridge)
        return with_validation(fit, self.validation, self.fits, self.notices) if self.validation and self.fits else fit


def _choose(
    dataset: Dataset,
    folds: Folds | None,
    options: RegressionOptions,
    fit_folds: Callable[[list[float]], list[list[RegressionModel]]],
) -> _Choice:
    """`fit_folds` gives, for each ridge, the model without each fold."""
    if folds is None:
        return _Choice(options.ridges[0])
    unseen = unseen_levels(dataset, folds)
    models: dict[float, list[RegressionModel]] = {}
    notices: list[Notice] = []

    def score(ridges: list[float]) -> list[Scores]:
        nonlocal notices
        candidates = fit_folds(ridges)
        models.update(zip(ridges, candidates, strict=True))
        scores, notices = held_out_errors(dataset, folds, unseen, candidates)
        return scores

    ridge, validation = choose_ridge(score, dataset, folds, options)
    return _Choice(ridge, validation, FoldFits(folds, unseen, models[ridge]), notices)


def by_normal_equation(source: Source, options: RegressionOptions) -> Fit:
    equation = NormalEquation.read(source, options)

    def fit_folds(ridges: list[float]) -> list[list[RegressionModel]]:
        nonlocal equation
        equation, coefficients = equation.solve_folds(ridges)
        return models_by_candidate(equation.encoding, coefficients)

    choice = _choose(equation.dataset, equation.folds, options, fit_folds)
    encoding, solution = equation.solve(choice.ridge)
    return choice.recorded_in(_summarise(equation.dataset, encoding, solution, options))


def by_gradients(source: Source, options: RegressionOptions) -> Fit:
    rows = HeldRows.read(source, options)
    if folds := Folds.of(options):
        folds = cut_folds(folds, rows.dataset)
    folds_converged = True

    def fit_folds(ridges: list[float]) -> list[list[RegressionModel]]:
        nonlocal folds_converged
        assert folds
        by_fold = rows.solve_folds(folds, ridges)
        folds_converged &= all(solution.converged for fold in by_fold for solution in fold)
        return models_by_candidate(rows.encoding, [[solution.coefficients for solution in fold] for fold in by_fold])

    choice = _choose(rows.dataset, folds, options, fit_folds)
    solution = rows.solve(choice.ridge)

    notices = []
    if not (solution.converged and folds_converged):
        where = "fell short in a fold" if solution.converged else f"stopped at a gradient of {solution.gradient:.1e}"
        message = f"Conjugate gradients {where}, above {TOLERANCE:g}, so the weights are not final."
        notices.append(Notice("not_converged", f"{message} Use --method normal, or add --ridge."))
    if solution.rss <= TOLERANCE**2 * solution.total:
        message = "The target is constant, or the features determine it exactly. --method normal states the relation."
        notices.append(Notice("perfect_fit", message))
    fit = Fit(
        dataset=rows.dataset,
        model=RegressionModel(
            rows.encoding, solution.coefficients, weights_column=source.plan.weights, inputs=source.table.paths
        ),
        coefficients=in_file_terms(solution.coefficients, basis_of(rows.encoding, set())),
        rss=solution.rss,
        explained=max(solution.total - solution.rss, 0.0),
        inference=Inference.undefined(rows.encoding.width),
        notices=notices,
        solver={"steps": solution.steps, "gradient": solution.gradient},
    )
    return choice.recorded_in(fit)


def in_file_terms(centred: Number, basis: Basis) -> Floats:
    residual = double_double(np.ones(len(centred) + 1))  # as a combination of the columns and the target
    residual[:-1] = -centred
    return 0.0 - basis.uncentre(residual)[:-1]


def _summarise(dataset: Dataset, encoding: Encoding, solution: Solution, options: RegressionOptions) -> Fit:
    coefficients = in_file_terms(solution.coefficients, solution.basis)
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
    fit = Fit(
        dataset=dataset,
        model=model,
        solution=solution,
        coefficients=coefficients,
        rss=rss,
        explained=explained,
        inference=Inference.undefined(len(coefficients)),
        notices=notices,
        rank=solution.rank,
    )
    return fit if solution.is_penalised else _with_inference(fit, dataset, solution, options)


def full_leverage_notices(encoding: Encoding, has_no_error: Bools) -> list[Notice]:
    if not has_no_error.any():
        return []
    names = [encoding.names[at] for at in np.flatnonzero(has_no_error)]
    message = f"No robust error for {listing(names)}: a single row decides it, and that row's residual is always 0."
    return [Notice("full_leverage", message, tuple(names))]


def _with_inference(fit: Fit, dataset: Dataset, solution: Solution, options: RegressionOptions) -> Fit:
    require_clusters(dataset)
    model, notices, meat = fit.model, list(fit.notices), None
    if options.errors != "classical" and not solution.is_perfect:
        meat = sandwich_meat(dataset, options, partial(design_and_residuals, model), solution.root, rank=solution.rank)
    inference = infer(solution, fit.coefficients, options.confidence, meat)
    if meat:
        notices += full_leverage_notices(model.encoding, np.isnan(inference.std_error) & solution.kept)
    if inference.covariance_root is not None:
        quantile = t_quantile(options.confidence, inference.test_df)
        uncertainty = Uncertainty(inference.covariance_root, inference.residual_sd, quantile, options.confidence)
        model = replace(model, uncertainty=uncertainty)
    residual_df = solution.moments.rows - solution.rank
    return replace(fit, model=model, inference=inference, notices=notices, residual_df=residual_df)
