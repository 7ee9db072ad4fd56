"""A lasso or an elastic net: read the moments, choose the penalties, solve and summarise."""

from dataclasses import replace

import numpy as np

from normfit.errors import Notice
from normfit.fit.dataset import Source
from normfit.fit.fold_fits import with_validation
from normfit.fit.lasso_search import choose_penalties
from normfit.fit.least_squares import by_normal_equation, in_file_terms
from normfit.fit.normal_equation import NormalEquation, in_needed_precision
from normfit.fit.regression_fit import Fit
from normfit.model.models import RegressionModel
from normfit.options import RegressionOptions
from normfit.regression.inference import Inference
from normfit.regression.lasso import GAP_TOLERANCE, LassoPath, LassoSolution


def by_lasso(source: Source, options: RegressionOptions) -> Fit:
    equation = NormalEquation.read(source, options)
    if equation.folds is None:
        return _fit(equation, options.lassos[0], options.ridges[0])
    choice = choose_penalties(equation, equation.folds, options)
    if choice.lasso:
        fit = _fit(choice.equation, choice.lasso, choice.ridge)
    else:  # the 0 of a list won, and that fit has a rank and perhaps standard errors
        plain = replace(options, lasso=None, ridge=choice.ridge, cv=None, cv_group=None, cv_time=None, metric=None)
        fit = by_normal_equation(source, plain)
    return with_validation(fit, choice.validation, choice.fits, choice.notices)


def unproven_weights(solution: LassoSolution) -> list[Notice]:
    notices = []
    if not solution.converged:
        message = (
            f"The lasso stopped at a duality gap of {solution.gap:.1e}, above {GAP_TOLERANCE:g}, so the weights are "
            "not proven. Raise --lasso, add --standardize, or choose fewer terms."
        )
        notices.append(Notice("not_converged", message))
    return notices


def _fit(equation: NormalEquation, lasso: float, ridge: float) -> Fit:
    dataset, encoding, moments = equation.dataset, equation.encoding, equation.moments
    dataset.engine.progress("Solving", None)
    path = LassoPath(moments, equation.basis, ridge, equation.standardize)
    solution = path.solve(lasso)
    if solution.is_in_doubt:
        return _fit(equation.in_double_double(), lasso, ridge)

    notices = unproven_weights(solution)
    if path.target_is_constant:
        notices.append(Notice("perfect_fit", "The target is constant. There is nothing to explain; check --target."))
    return Fit(
        dataset=dataset,
        model=RegressionModel(
            encoding,
            in_needed_precision(solution.coefficients, moments),
            weights_column=dataset.plan.weights,
            inputs=dataset.table.paths,
        ),
        coefficients=in_file_terms(solution.coefficients, equation.basis),
        rss=solution.rss,
        explained=solution.explained,
        inference=Inference.undefined(encoding.width),
        notices=notices,
        ridge=ridge,
        column_sds=np.append(np.nan, path.sds[1:]) if equation.standardize else None,
        extras={"lasso": lasso, "duality_gap": solution.gap},
    )
