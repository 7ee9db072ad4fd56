"""Pictures of a regression."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from scipy.special import ndtri

from normfit.fit.plot_data import MOST_POINTS, Layout, Residuals, fitted_curves, sample_residuals
from normfit.fit.results import RegressionResult
from normfit.numerics.arrays import Floats
from normfit.report.plot_style import BLUE, COLOURS, GREY, VERMILION, label, sample_note, scatter_style
from normfit.report.regression import equation
from normfit.report.text import escaped, number

_TITLE_LENGTH = 80
_SECONDS_PER_DAY = 86_400
_LABELLED_ROWS = 3
_LEVEL_COLOURS = COLOURS[:-1]  # a yellow line is too faint on white
_LEVEL_MARKS = (("o", "-"), ("^", "--"), ("s", ":"))  # for each round of the colours
_MOST_NAMED_LEVELS = len(_LEVEL_COLOURS) * len(_LEVEL_MARKS)
_MOST_BANDS = 4  # more would cover one another
_LEGEND_COLUMNS = 6
_LEVEL_LENGTH = 16
_CROWDED = (0.25, 0.08)  # labels closer than these shares of a panel's width and height would overlap
_LINE_POINTS = 10  # the height of a label


def draw_regression(figure: Figure, result: RegressionResult) -> None:
    layout = Layout.of(result.model)
    sample = sample_residuals(result, layout)
    measure = "R²" if result.r_squared_centred else "uncentred R²"
    note = f"{measure} = {number(result.r_squared, digits=4)}"
    if validation := result.cross_validation:
        note += f", held out {number(validation.get('log_r_squared', validation['r_squared']), digits=4)}"
    note += rows_note(result, len(sample.standardised))
    if layout:
        _draw_curves(figure, result, layout, sample)
        figure.suptitle(f"{_curve_title(result)}\n{note}", fontsize=11)
    else:
        _draw_diagnostics(figure, result, sample)
        figure.suptitle(f"{label(result.target)}: {note}")


def rows_note(result: RegressionResult, shown: int) -> str:
    if result.fold_fits is None:
        return sample_note(shown=shown, total=result.rows["used"])
    return f" ({'a sample of ' if result.rows['used'] > MOST_POINTS else ''}held-out rows drawn)"


def as_dates(days: Floats) -> Floats:
    return (days * _SECONDS_PER_DAY).astype("datetime64[s]")


def _curve_title(result: RegressionResult) -> str:
    """As much of the equation as fits."""
    for most_terms in (4, 3, 2):
        title = escaped(equation(result, most_terms))
        if len(title) <= _TITLE_LENGTH:
            return title
    return label(result.target)


def _draw_curves(figure: Figure, result: RegressionResult, layout: Layout, sample: Residuals) -> None:
    figure.set_size_inches(11, 5)
    axes, residual_axes = figure.subplots(1, 2, width_ratios=(3, 2))
    model = result.model
    is_date = model.encoding.columns[layout.feature].role == "date"

    def on_x_axis(values: Floats) -> Floats:
        return as_dates(values) if is_date else values

    across = on_x_axis(sample.feature)
    actual = model.in_file_units(sample.fitted + sample.residuals)
    curves = fitted_curves(result, layout, sample)
    is_coloured = 0 < len(layout.levels) <= _MOST_NAMED_LEVELS
    has_bands = model.uncertainty is not None and len(curves) <= _MOST_BANDS
    mean = "geometric mean" if model.encoding.target.kind == "log" else "mean"
    band = f"{100 * result.confidence:g}% band of the {mean}"
    legend: dict[str, Any] = {}
    for place, curve in enumerate(curves):
        turn, shade = divmod(place if is_coloured else 0, len(_LEVEL_COLOURS))
        marker, dashes = _LEVEL_MARKS[turn]
        colour = _LEVEL_COLOURS[shade] if is_coloured else VERMILION
        style = scatter_style(len(actual)) | {"color": colour if is_coloured else BLUE, "marker": marker}
        own = sample.levels == place
        points = axes.scatter(across[own], actual[own], **style)
        residual_axes.scatter(across[own], sample.residuals[own], **style)
        grid, width = on_x_axis(curve.feature), 2 if len(curves) <= _MOST_NAMED_LEVELS else 0.7
        (line,) = axes.plot(grid, model.in_file_units(curve.fitted), dashes, color=colour, linewidth=width)
        if is_coloured:
            legend[layout.levels[place]] = (points, line)
        else:
            legend = {"rows": points, "fit" if len(curves) == 1 else "a fit for each level": line}
        if has_bands and curve.half_widths is not None:
            low = model.in_file_units(curve.fitted - curve.half_widths)
            high = model.in_file_units(curve.fitted + curve.half_widths)
            shaded = axes.fill_between(grid, low, high, color=colour, alpha=0.2, linewidth=0)
            if not is_coloured:
                legend[band] = shaded

    axes.set(xlabel=label(layout.feature), ylabel=label(model.encoding.target.column))
    axes.set_title(f"Fit, with each {band}" if has_bands and is_coloured else "Fit")
    _finish_residuals(residual_axes, result, sample, across, label(layout.feature))
    if is_date:
        for panel in (axes, residual_axes):
            panel.xaxis.set_major_formatter(ConciseDateFormatter(panel.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    figure.legend(
        list(legend.values()),
        [label(name, _LEVEL_LENGTH) if is_coloured else name for name in legend],
        title=label(layout.category) if layout.category else None,
        loc="outside lower center",
        ncols=_LEGEND_COLUMNS,
    )


def _finish_residuals(axes: Axes, result: RegressionResult, sample: Residuals, across: Floats, name: str) -> None:
    axes.axhline(0, color=GREY, linewidth=1)
    scale = ", in logs" if result.model.encoding.target.kind == "log" else ""
    axes.set(
        title="Held-out residuals" if result.fold_fits else "Residuals", xlabel=name, ylabel=f"actual - fitted{scale}"
    )
    if across.dtype.kind == "f":
        axes.locator_params(axis="x", nbins=5)
    if result.rss != 0:  # the residuals of a perfect fit are only rounding
        label_worst(axes, across, sample.residuals, (f"row {row}" for row in sample.numbers))


def label_worst(axes: Axes, across: Floats, residuals: Floats, names: Iterable[str]) -> None:
    """Each label points into the panel, and moves towards the middle line if an earlier one is in its way."""
    shares = np.column_stack([_shares(across.astype(float)), _shares(residuals)])
    worst = slice(_LABELLED_ROWS)
    axes.scatter(across[worst], residuals[worst], s=36, facecolors="none", edgecolors="black", linewidths=0.7)
    for place, name in enumerate(islice(names, _LABELLED_ROWS)):
        crowding = int((np.abs(shares[:place] - shares[place]) < _CROWDED).all(axis=1).sum())
        is_on_right = shares[place, 0] > 0.5
        drop = crowding * _LINE_POINTS * np.sign(residuals[place])
        axes.annotate(
            name,
            (across[place], residuals[place]),
            xytext=(-9 if is_on_right else 9, -drop),
            textcoords="offset points",
            horizontalalignment="right" if is_on_right else "left",
            verticalalignment="center",
            fontsize=8,
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "shrinkA": 0},
        )


def _shares(values: Floats) -> Floats:
    """From 0 for the lowest to 1 for the highest."""
    shares: Floats = (values - values.min()) / (np.ptp(values) or 1)
    return shares


def _draw_diagnostics(figure: Figure, result: RegressionResult, sample: Residuals) -> None:
    figure.set_size_inches(12, 4.2)
    fit_axes, residual_axes, quantile_axes = figure.subplots(1, 3)
    style = scatter_style(len(sample.fitted))

    middle = float(sample.fitted.mean())
    fit_axes.scatter(sample.fitted + sample.residuals, sample.fitted, color=BLUE, **style)
    fit_axes.axline((middle, middle), slope=1, color=GREY, linewidth=1)
    title = "Held-out prediction against actual" if result.fold_fits else "Fitted against actual"
    fit_axes.set(title=title, xlabel=f"actual {label(result.target)}", ylabel="fitted")
    fit_axes.locator_params(axis="x", nbins=5)

    residual_axes.scatter(sample.fitted, sample.residuals, color=BLUE, **style)
    _finish_residuals(residual_axes, result, sample, sample.fitted, "fitted")

    count = len(sample.standardised)
    normal_quantiles = ndtri((np.arange(count) + 0.5) / count)
    quantile_axes.scatter(normal_quantiles, sample.standardised, color=BLUE, **style)
    quantile_axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
    quantile_axes.set(title="Normal quantile plot", xlabel="normal quantile", ylabel="residual / its SD")
