"""Pictures of a logistic or Poisson regression: the fit, and its deviance residuals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from normfit.fit.glm_plot_data import Points, sample_points
from normfit.fit.plot_data import dataset_of, fitted_curve
from normfit.fit.results import RegressionResult
from normfit.report.plot_regression import rows_note
from normfit.report.plot_style import BLUE, GREY, VERMILION, label, scatter_style
from normfit.report.text import number

_MOST_BINS = 10
_LABEL_SPACING = 11  # in points, so that the labels of rows at one spot do not overlap


def draw_glm(figure: Figure, result: RegressionResult) -> None:
    encoding = result.model.encoding
    points, worst = sample_points(result)
    figure.set_size_inches(11, 4.6)
    fit_axes, residual_axes = figure.subplots(1, 2)
    is_binomial = result.family == "binomial"
    mean = label(f"P({result.target}={result.positive})" if is_binomial else result.target)

    roles = [encoding.columns[name].role for name in encoding.features]
    if roles == ["number"] and not encoding.is_sparse:
        _draw_curve(fit_axes, result, points, mean)
    elif is_binomial:
        _draw_calibration(fit_axes, points, mean)
    else:
        fit_axes.scatter(points.means, points.outcomes, color=BLUE, **scatter_style(len(points.means)))
        fit_axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
        fit_axes.set(title="Actual against fitted", xlabel=f"fitted {mean}", ylabel=f"actual {mean}")
    _draw_residuals(residual_axes, points, worst, mean)

    kind = "Logistic" if is_binomial else "Poisson"
    deviances = f"deviance {number(result.deviance, digits=4)} (null {number(result.null_deviance, digits=4)})"
    note = rows_note(result, len(points.means))
    figure.suptitle(f"{kind} regression of {label(result.target)}: {deviances}{note}")


def _draw_curve(axes: Axes, result: RegressionResult, points: Points, mean: str) -> None:
    (feature,) = result.model.encoding.features
    curve = fitted_curve(result.model, feature, dataset_of(result).survey.ranges()[feature], {})
    axes.scatter(points.feature, points.outcomes, color=BLUE, **scatter_style(len(points.means)))
    axes.plot(curve.feature, curve.fitted, color=VERMILION, linewidth=2)
    axes.set(title="Rows and fitted curve", xlabel=label(feature), ylabel=mean)


def _draw_calibration(axes: Axes, points: Points, mean: str) -> None:
    """Rows of equal probability share a bin, or the file's order would split their outcomes."""
    bin_count = min(_MOST_BINS, max(round(np.sqrt(len(points.means)) / 2), 2))
    edges = np.quantile(points.means, np.linspace(0, 1, bin_count + 1)[1:-1])
    _, bins = np.unique(np.searchsorted(edges, points.means), return_inverse=True)
    totals = np.bincount(bins, points.weights)
    fitted, observed = (np.bincount(bins, points.weights * part) / totals for part in (points.means, points.outcomes))
    axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
    axes.plot(fitted, observed, color=BLUE, marker="o")
    axes.set(title="Calibration, in bins of rows", xlabel=f"fitted {mean}", ylabel="observed share")


def _draw_residuals(axes: Axes, points: Points, worst: Points, mean: str) -> None:
    axes.axhline(0, color=GREY, linewidth=1)
    axes.scatter(points.means, points.residuals, color=BLUE, **scatter_style(len(points.means)))
    axes.scatter(worst.means, worst.residuals, color=VERMILION, s=26, linewidths=0)
    middle = np.mean(axes.get_xlim())
    for rank, (row, fitted, residual) in enumerate(zip(worst.row_numbers, worst.means, worst.residuals, strict=True)):
        is_left = fitted < middle
        axes.annotate(
            f"row {row:,.0f}",
            (fitted, residual),
            xytext=(40 if is_left else -40, -np.sign(residual) * _LABEL_SPACING * rank),
            textcoords="offset points",
            ha="left" if is_left else "right",
            va="center",
            fontsize=9,
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.5},
        )
    axes.set(title="Residuals", xlabel=f"fitted {mean}", ylabel="deviance residual")
