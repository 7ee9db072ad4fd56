"""A regression: choose its kind, fit it, analyse it, and set out a plain result."""

from functools import partial
from typing import Any

import numpy as np

from normfit.engine.passes import Engine
from normfit.fit.analysis import analysed
from normfit.fit.column_sds import with_column_sds
from normfit.fit.dataset import Source, with_plan
from normfit.fit.groups import GroupedResult, fit_groups
from normfit.fit.least_squares import by_gradients, by_normal_equation
from normfit.fit.regression_fit import Fit
from normfit.fit.results import RegressionResult
from normfit.numerics.arrays import finite_or_none
from normfit.options import RegressionOptions, as_list
from normfit.regression.inference import Inference
from normfit.table.formats import Data


def fit_least_squares(data: Data, options: RegressionOptions, engine: Engine) -> RegressionResult | GroupedResult:
    fit_one = partial(regress, options=options)
    if not as_list(options.by):
        return with_plan(data, options, engine, fit_one)
    from normfit.fit.stacked_groups import can_stack, fit_stacked

    fit_many = partial(fit_stacked, options) if can_stack(options) else None
    return with_plan(data, options, engine, partial(fit_groups, command="regress", fit_one=fit_one, fit_many=fit_many))


def regress(source: Source, options: RegressionOptions) -> RegressionResult:
    fit = analysed(_validated_fit(source, options), options)
    return _result(with_column_sds(fit) if options.standardize else fit, options)


def _validated_fit(source: Source, options: RegressionOptions) -> Fit:
    if options.impute and options.cv:
        from normfit.fit.imputed_folds import validated_with_imputation

        return validated_with_imputation(source, options, _fit)
    return _fit(source, options)


def _fit(source: Source, options: RegressionOptions) -> Fit:
    if options.has_lasso and not source.plan.encoding.absorbed:
        from normfit.fit.lasso import by_lasso

        return by_lasso(source, options)
    if options.family != "gaussian":
        from normfit.fit.glm import by_family

        return by_family(source, options)
    if source.plan.encoding.absorbed:
        from normfit.fit.absorbed import with_fixed_effects

        return with_fixed_effects(source, options)
    if options.method == "gradient":
        return by_gradients(source, options)
    return by_normal_equation(source, options)


def _result(fit: Fit, options: RegressionOptions) -> RegressionResult:
    dataset, encoding = fit.dataset, fit.model.encoding
    clusters = dataset.plan.clusters
    columns = {"weight": fit.coefficients, **{name: getattr(fit.inference, name) for name in Inference.PER_WEIGHT}}
    if fit.column_sds is not None:
        columns["weight_per_sd"] = fit.coefficients * fit.column_sds
    if options.family != "gaussian":
        with np.errstate(over="ignore"):
            columns["ratio"] = np.exp(fit.coefficients)
    cells = {key: list(map(finite_or_none, values.tolist())) for key, values in columns.items()}
    table: list[dict[str, Any]] = [
        {"name": name} | {key: cells[key][at] for key in cells} for at, name in enumerate(encoding.names)
    ]
    notices = [*dataset.notices, *fit.notices]
    overall: dict[str, Any] = {name: finite_or_none(getattr(fit.inference, name)) for name in Inference.OVERALL}
    r_squared = None
    if fit.rss is not None and fit.explained is not None and fit.explained + fit.rss:
        r_squared = fit.explained / (fit.explained + fit.rss)
    return RegressionResult(
        target=encoding.target.name,
        rows=dataset.row_counts,
        input=dataset.reading,
        intercept=float(fit.coefficients[0]) if encoding.has_intercept else None,
        weights={row["name"]: row["weight"] for row in (table[1:] if encoding.has_intercept else table)},
        baselines=dict(encoding.baselines),
        converged=all(notice.code != "not_converged" for notice in notices),
        cross_validation=fit.validation,
        warnings=notices,
        method=options.method,
        ridge=fit.ridge,
        standardize=options.standardize,
        errors=options.errors if options.method == "normal" and not fit.ridge and not fit.extras.get("lasso") else None,
        clusters=min((len(dataset.survey.levels[name]) for name in clusters), default=None),
        cluster_columns=list(clusters),
        lags=options.hac,
        family=options.family,
        confidence=options.confidence,
        singular=None if fit.rank is None else any(notice.code == "singular_matrix" for notice in notices),
        rank=fit.rank,
        rss=fit.rss,
        residual_df=fit.residual_df,
        r_squared=r_squared,
        r_squared_centred=options.intercept,
        inference=table,
        solver=fit.solver,
        **(overall | fit.extras),
        covariance_root=fit.inference.uncentred_root,
        model=fit.model,
        dataset=dataset.without_blocks(),
    )
