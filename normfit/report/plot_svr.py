"""Pictures of a support vector regression: the fit in its tube, and the residuals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from normfit.fit.plot_data import MOST_POINTS, thinned
from normfit.fit.svr_result import SvrResult
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.report.plot_style import BLUE, COLOURS, GREY, VERMILION, label, sample_note, scatter_style
from normfit.report.svm import category_name
from normfit.report.svr import describe_svr
from normfit.report.text import number
from normfit.svm.slack import TUBE_CATEGORIES

_MARKS = ((BLUE, "o"), (COLOURS[2], "s"), (VERMILION, "^"))  # in the order of TUBE_CATEGORIES
_CURVE_POINTS = 300
_TITLE_LENGTH = 120


def draw_svr(figure: Figure, result: SvrResult) -> None:
    figure.set_size_inches(11, 5)
    fit_axes, residual_axes = figure.subplots(1, 2, width_ratios=(3, 2))
    count = len(result.targets)
    shown = thinned(count, MOST_POINTS / count)
    fitted = result.targets - result.residuals
    encoding = result.model.encoding

    is_curve = result.points is not None and encoding.width == 1 and not encoding.categories
    across = result.points[:, 0] if result.points is not None and is_curve else fitted
    name = label(encoding.names[0]) if is_curve else "fitted"
    grid = np.linspace(across.min(), across.max(), _CURVE_POINTS)
    curve = result.model.regressor.predict(Matrix.of(grid[:, None])) if is_curve else grid

    _draw_tube(fit_axes, grid, curve, result.epsilon)
    _draw_rows(fit_axes, result, shown, across, result.targets)
    fit_axes.set(title="Fit" if is_curve else "Actual against fitted", xlabel=name, ylabel=label(result.target))
    _draw_tube(residual_axes, grid, np.zeros(len(grid)), result.epsilon)
    _draw_rows(residual_axes, result, shown, across, result.residuals)
    residual_axes.set(title="Residuals", xlabel=name, ylabel="actual - fitted")

    figure.legend(*fit_axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(_MARKS) + 1)
    note = f"RMSE of {label(encoding.target.column)} = {number(result.metrics['rmse'], digits=4)}"
    note += sample_note(shown=len(shown), total=count)
    figure.suptitle(f"{label(describe_svr(result), _TITLE_LENGTH)}\n{note}", fontsize=11)


def _draw_tube(axes: Axes, across: Floats, middle: Floats, epsilon: float) -> None:
    axes.fill_between(across, middle - epsilon, middle + epsilon, color=GREY, alpha=0.2, linewidth=0, label="tube")
    axes.plot(across, middle, color=GREY, linewidth=1.5)


def _draw_rows(axes: Axes, result: SvrResult, shown: Ints, across: Floats, up: Floats) -> None:
    for place, (name, (colour, marker)) in enumerate(zip(TUBE_CATEGORIES, _MARKS, strict=True)):
        rows = shown[result.categories[shown] == place]
        title = f"{category_name(name)} ({result.slack_counts[name]:,})"
        axes.scatter(across[rows], up[rows], color=colour, marker=marker, label=title, **scatter_style(len(shown)))
