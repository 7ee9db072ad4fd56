"""Pictures of a regression."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from normfit.fit.plot_data import Residuals, fitted_curve, sample_residuals
from normfit.fit.regression import RegressionResult
from normfit.numerics.arrays import Floats
from normfit.report.plot_style import BLUE, GREY, VERMILION, dots, label, sample_note
from normfit.report.regression import equation
from normfit.report.text import escaped, number

_TITLE_LENGTH = 80


def draw_regression(figure: Figure, result: RegressionResult) -> None:
    encoding, sample = result.model.encoding, sample_residuals(result)
    note = f"{'R²' if result.r_squared_centred else 'uncentred R²'} = {number(result.r_squared, 4)}"
    note += sample_note(len(sample.standardised), result.rows["used"])
    if len(encoding.features) == 1 and not encoding.categories:
        _draw_curve(figure, result, sample)
        titles = (escaped(equation(result, terms)) for terms in (4, 3, 2))
        title = next((title for title in titles if len(title) <= _TITLE_LENGTH), label(result.target))
        figure.suptitle(f"{title}\n{note}", fontsize=11)
    else:
        _draw_checks(figure, label(result.target), sample)
        figure.suptitle(f"{label(result.target)}: {note}")


def _draw_curve(figure: Figure, result: RegressionResult, sample: Residuals) -> None:
    figure.set_size_inches(7.5, 5)
    axes, model, (name,) = figure.subplots(), result.model, result.model.encoding.features

    def across(values: Floats) -> Floats:
        is_date = model.encoding.columns[name].role == "date"
        return (values * 86_400).astype("datetime64[s]") if is_date else values

    actual = model.in_file_units(sample.fitted + sample.residuals)
    axes.scatter(across(sample.feature), actual, color=BLUE, label="rows", **dots(len(actual)))
    values, curve, band = fitted_curve(result)
    axes.plot(across(values), model.in_file_units(curve), color=VERMILION, linewidth=2, label="fit")
    if band is not None:
        low, high = model.in_file_units(curve - band), model.in_file_units(curve + band)
        title = f"{100 * result.confidence:g}% band of the {'geometric ' * (model.encoding.target.kind == 'log')}mean"
        axes.fill_between(across(values), low, high, color=VERMILION, alpha=0.2, linewidth=0, label=title)
    axes.set(xlabel=label(name), ylabel=label(model.encoding.target.column))
    figure.legend(loc="outside lower center", ncols=3)


def _draw_checks(figure: Figure, target: str, sample: Residuals) -> None:
    figure.set_size_inches(12, 4.2)
    fit, residuals, quantiles = figure.subplots(1, 3)
    style, middle = dots(len(sample.fitted)), float(sample.fitted.mean())
    fit.scatter(sample.fitted + sample.residuals, sample.fitted, color=BLUE, **style)
    fit.axline((middle, middle), slope=1, color=GREY, linewidth=1)
    fit.set(title="Fitted against actual", xlabel=f"actual {target}", ylabel="fitted")
    residuals.scatter(sample.fitted, sample.residuals, color=BLUE, **style)
    residuals.axhline(0, color=GREY, linewidth=1)
    residuals.set(title="Residuals", xlabel="fitted", ylabel="actual - fitted")
    count = len(sample.standardised)
    quantiles.scatter(ndtri((np.arange(count) + 0.5) / count), sample.standardised, color=BLUE, **style)
    quantiles.axline((0, 0), slope=1, color=GREY, linewidth=1)
    quantiles.set(title="Normal quantile plot", xlabel="normal quantile", ylabel="residual / its SD")
    for axes in (fit, residuals):
        axes.locator_params(axis="x", nbins=5)
