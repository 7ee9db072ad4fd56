"""Pictures of a regression."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from normfit.fit.plot_data import Residuals, fitted_curve, sample_residuals
from normfit.fit.results import RegressionResult
from normfit.numerics.arrays import Floats
from normfit.report.plot_style import BLUE, GREY, VERMILION, label, sample_note, scatter_style
from normfit.report.regression import equation
from normfit.report.text import escaped, number

_TITLE_LENGTH = 80
_SECONDS_PER_DAY = 86_400


def draw_regression(figure: Figure, result: RegressionResult) -> None:
    encoding = result.model.encoding
    sample = sample_residuals(result)
    measure = "R²" if result.r_squared_centred else "uncentred R²"
    note = f"{measure} = {number(result.r_squared, digits=4)}"
    note += sample_note(shown=len(sample.standardised), total=result.rows["used"])
    if len(encoding.features) == 1 and encoding.columns[encoding.features[0]].role in ("number", "date"):
        _draw_curve(figure, result, sample)
        figure.suptitle(f"{_curve_title(result)}\n{note}", fontsize=11)
    else:
        _draw_diagnostics(figure, label(result.target), sample)
        figure.suptitle(f"{label(result.target)}: {note}")


def _curve_title(result: RegressionResult) -> str:
    """As much of the equation as fits."""
    for most_terms in (4, 3, 2):
        title = escaped(equation(result, most_terms))
        if len(title) <= _TITLE_LENGTH:
            return title
    return label(result.target)


def _draw_curve(figure: Figure, result: RegressionResult, sample: Residuals) -> None:
    figure.set_size_inches(7.5, 5)
    axes = figure.subplots()
    model = result.model
    (feature,) = model.encoding.features

    def on_x_axis(values: Floats) -> Floats:
        if model.encoding.columns[feature].role == "date":
            return (values * _SECONDS_PER_DAY).astype("datetime64[s]")
        return values

    actual = model.in_file_units(sample.fitted + sample.residuals)
    axes.scatter(on_x_axis(sample.feature), actual, color=BLUE, label="rows", **scatter_style(len(actual)))
    grid, curve, half_width = fitted_curve(result)
    axes.plot(on_x_axis(grid), model.in_file_units(curve), color=VERMILION, linewidth=2, label="fit")
    if half_width is not None:
        low = model.in_file_units(curve - half_width)
        high = model.in_file_units(curve + half_width)
        mean = "geometric mean" if model.encoding.target.kind == "log" else "mean"
        title = f"{100 * result.confidence:g}% band of the {mean}"
        axes.fill_between(on_x_axis(grid), low, high, color=VERMILION, alpha=0.2, linewidth=0, label=title)
    axes.set(xlabel=label(feature), ylabel=label(model.encoding.target.column))
    figure.legend(loc="outside lower center", ncols=3)


def _draw_diagnostics(figure: Figure, target: str, sample: Residuals) -> None:
    figure.set_size_inches(12, 4.2)
    fit_axes, residual_axes, quantile_axes = figure.subplots(1, 3)
    style = scatter_style(len(sample.fitted))

    middle = float(sample.fitted.mean())
    fit_axes.scatter(sample.fitted + sample.residuals, sample.fitted, color=BLUE, **style)
    fit_axes.axline((middle, middle), slope=1, color=GREY, linewidth=1)
    fit_axes.set(title="Fitted against actual", xlabel=f"actual {target}", ylabel="fitted")
    fit_axes.locator_params(axis="x", nbins=5)

    residual_axes.scatter(sample.fitted, sample.residuals, color=BLUE, **style)
    residual_axes.axhline(0, color=GREY, linewidth=1)
    residual_axes.set(title="Residuals", xlabel="fitted", ylabel="actual - fitted")
    residual_axes.locator_params(axis="x", nbins=5)

    count = len(sample.standardised)
    normal_quantiles = ndtri((np.arange(count) + 0.5) / count)
    quantile_axes.scatter(normal_quantiles, sample.standardised, color=BLUE, **style)
    quantile_axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
    quantile_axes.set(title="Normal quantile plot", xlabel="normal quantile", ylabel="residual / its SD")
