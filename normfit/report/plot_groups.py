"""Pictures of --by: a panel for each group where the model can be drawn, or else each weight across the groups."""

import math
from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from normfit.errors import counted
from normfit.fit.group_plot_data import (
    GroupPoints,
    curve_over,
    fitted_rows,
    has_planes,
    sample_planes,
    sample_points,
    shared_layout,
)
from normfit.fit.groups import Group, GroupedResult
from normfit.fit.plot_data import Layout, score_grid, winner_grid
from normfit.model.models import RegressionModel, SvmModel
from normfit.numerics.arrays import Floats
from normfit.report.groups import describe_groups, weight_lines
from normfit.report.plot_regression import as_dates, label_worst
from normfit.report.plot_style import BLUE, COLOURS, GREY, VERMILION, label, sample_note, scatter_style
from normfit.report.plot_svm import CLASS_MARKERS, REGION_OPACITY, class_colour, draw_boundary
from normfit.report.text import percent

_WIDTH = 11  # inches, as are the heights
_PANEL_HEIGHT = 2.3
_ONE_ROW_HEIGHT = 3.4
_RESIDUALS_HEIGHT = 2.8
_NAME_HEIGHT = 0.22
_PANELS_IN_ROW = 4
_MARK_SHRINKAGE = 0.5  # in a small panel, marks of the usual area would bury the curve
_MOST_WEIGHTS = 8
_MOST_NAMED_GROUPS = 40
_MOST_RANKS = 200  # more intervals would merge into one patch
_OUT_OF_VIEW = 0.01  # of ranked groups at each end: one wild small group would flatten the rest
_SMALLEST_SHARE = 0.1  # of a shared axis: if most groups take less, their panels would show only specks
_NAME_LENGTH = 26
_MOST_CLASSES_IN_LEGEND = 16
_LEGEND_COLUMNS = 8


def draw_groups(figure: Figure, result: GroupedResult) -> None:
    groups = [group for group in result.groups if group.model]
    notes = []
    if unfitted := len(result.groups) - len(groups):
        notes.append(f"{counted(unfitted, 'group')} not fitted")
    if isinstance(groups[0].model, RegressionModel):
        _draw_regressions(figure, result, groups)
    elif has_planes(result.model):
        figure.set_size_inches(_WIDTH, _draw_planes(figure, result, groups) + 1)
    else:
        figure.set_size_inches(_WIDTH, _draw_estimates(figure, groups) + 0.6)
    figure.suptitle("; ".join([label(describe_groups(result), 90), *notes]))


def _name(group: Group) -> str:
    """A level that is a bare number says nothing without its column."""
    parts = (f"{name}={level}" if level.replace(".", "").isdecimal() else level for name, level in group.key.items())
    return label(", ".join(parts), _NAME_LENGTH)


def _shape(count: int) -> tuple[int, int]:
    rows = math.ceil(count / _PANELS_IN_ROW)
    return rows, math.ceil(count / rows)


def _panels(figure: Figure | SubFigure, count: int, *, share_x: bool, share_y: bool) -> list[Axes]:
    rows, columns = _shape(count)
    panels = list(figure.subplots(rows, columns, sharex=share_x, sharey=share_y, squeeze=False).flat)
    for place in range(count, len(panels)):
        panels[place].remove()
        panels[place - columns].tick_params(labelbottom=True)
    for axes in panels[:count]:
        axes.tick_params(labelsize=9)
        axes.locator_params(axis="x", nbins=4)
    return panels[:count]


def _panels_height(count: int) -> float:
    return max(_shape(count)[0] * _PANEL_HEIGHT, _ONE_ROW_HEIGHT)


def _name_axes(panels: list[Axes], across: str, up: str) -> None:
    _, columns = _shape(len(panels))
    for axes in panels[-columns:]:
        axes.set_xlabel(label(across, _NAME_LENGTH))
    for axes in panels[::columns]:
        axes.set_ylabel(label(up, _NAME_LENGTH))


def _add_legend(figure: Figure | SubFigure, legend: dict[str, Any], title: str | None = None) -> None:
    names = [label(name, _NAME_LENGTH) for name in legend]
    figure.legend(list(legend.values()), names, title=title, loc="outside lower center", ncols=_LEGEND_COLUMNS)


def _draw_regressions(figure: Figure, result: GroupedResult, groups: list[Group]) -> None:
    layout = shared_layout(result.model)
    points = sample_points(result, layout)
    grid = figure.add_gridspec(2, 1)
    upper, lower = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    height = _draw_curves(upper, result, groups, layout, points) if layout else _draw_estimates(upper, groups)
    _draw_residuals(lower.subplots(), result, groups, points)
    grid.set_height_ratios((height, _RESIDUALS_HEIGHT))
    figure.set_size_inches(_WIDTH, height + _RESIDUALS_HEIGHT + 0.6)


def _mean_name(result: GroupedResult, group: Group) -> str:
    return f"P({result.target}={group.positive})" if _family(group) == "binomial" else result.target


def _family(group: Group) -> str:
    """Support vector regression has none, and is drawn as least squares is."""
    return str(group.fields.get("family", "gaussian"))


def _draw_curves(
    figure: SubFigure, result: GroupedResult, groups: list[Group], layout: Layout, points: GroupPoints
) -> float:
    """Returns the height that they need."""
    encoding = result.model.encoding
    is_date = encoding.columns[layout.feature].role == "date"
    on_x_axis = as_dates if is_date else np.asarray
    is_shared = _can_share(points.feature, points.groups) and _can_share(points.actual, points.groups)
    panels = _panels(figure, len(groups), share_x=is_shared, share_y=is_shared)
    marks = scatter_style(np.bincount(points.groups.astype(int)).max())
    marks["s"] *= _MARK_SHRINKAGE
    legend: dict[str, Any] = {}
    for place, (axes, group) in enumerate(zip(panels, groups, strict=True)):
        model = group.model
        assert isinstance(model, RegressionModel)
        axes.set_title(_name(group), fontsize=10)
        for level in np.unique(points.levels[points.groups == place]).astype(int).tolist():
            own = (points.groups == place) & (points.levels == level)
            style: dict[str, Any] = marks | {"marker": CLASS_MARKERS[level], "color": COLOURS[level]}
            dots = axes.scatter(on_x_axis(points.feature[own]), points.actual[own], **style)
            curve = curve_over(model, layout, level, points.feature[own])
            across, colour = on_x_axis(curve.feature), COLOURS[level] if layout.category else VERMILION
            (line,) = axes.plot(across, model.in_file_units(curve.fitted), color=colour, linewidth=1.6)
            legend |= {layout.levels[level]: (dots, line)} if layout.category else {"rows": dots, "fit": line}
            if curve.half_widths is not None and not layout.category:
                low, high = (model.in_file_units(curve.fitted + sign * curve.half_widths) for sign in (-1, 1))
                band = axes.fill_between(across, low, high, color=colour, alpha=0.2, linewidth=0)
                legend[f"{100 * group.confidence:g}% band of the fit"] = band
    if is_shared:
        _keep_in_view(panels[0], points.actual)
    else:
        figure.suptitle("Each panel has its own scales", fontsize=10, color=GREY)
    for axes in panels if is_date else ():
        locator = AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    is_binomial = _family(groups[0]) == "binomial"
    _name_axes(panels, layout.feature, _mean_name(result, groups[0]) if is_binomial else encoding.target.column)
    _add_legend(figure, legend, label(layout.category) if layout.category else None)
    return _panels_height(len(groups)) + 0.5


def _can_share(values: Floats, groups: Floats) -> bool:
    spans = [np.ptp(values[groups == group]) for group in np.unique(groups)]
    return bool(np.median(spans) >= _SMALLEST_SHARE * np.ptp(values))


def _keep_in_view(axes: Axes, values: Floats) -> None:
    """The wide band of a tiny group must not flatten every panel."""
    if reach := 0.5 * np.ptp(values):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, values.min() - reach), min(high, values.max() + reach))


def _draw_residuals(axes: Axes, result: GroupedResult, groups: list[Group], points: GroupPoints) -> None:
    axes.axhline(0, color=GREY, linewidth=1)
    axes.scatter(points.fitted, points.residuals, color=BLUE, **scatter_style(len(points.fitted)))
    if any(group.fields.get("rss") != 0 for group in groups):  # the residuals of perfect fits are only rounding
        rows = zip(points.numbers, points.groups, strict=True)
        names = (f"row {row:.0f} ({_name(groups[int(place)])})" for row, place in rows)
        label_worst(axes, points.fitted, points.residuals, names)
    axes.set(
        title="Residuals of all groups" + sample_note(shown=len(points.fitted), total=fitted_rows(result)),
        xlabel=f"fitted {label(_mean_name(result, groups[0]))}",
        ylabel="actual - fitted" if _family(groups[0]) == "gaussian" else "deviance residual",
    )


def _estimates(groups: list[Group]) -> tuple[dict[str, Floats], int]:
    """For each panel, every group's value with its low and high end, or NaN; and how many weights have no panel."""
    by_group = [weight_lines(group) for group in groups]
    counts = Counter(name for lines in by_group for name, line in lines.items() if line["weight"] is not None)
    # Those that most groups have. The intercept is the first to give way, since it seldom answers a question.
    chosen = sorted(counts, key=lambda name: (name == "(intercept)", -counts[name]))
    tables = {}
    if isinstance(groups[0].model, SvmModel):
        scores = [[100 * group.metrics["accuracy"], None, None] for group in groups]
        tables["training accuracy, %"] = np.array(scores, float)
    chosen = chosen[: _MOST_WEIGHTS - len(tables)]
    for name in counts:
        if name in chosen:
            cells = [[lines.get(name, {}).get(key) for key in ("weight", "ci_low", "ci_high")] for lines in by_group]
            tables[name] = np.array(cells, float)
    return tables, len(counts) - len(chosen)


def _draw_estimates(figure: Figure | SubFigure, groups: list[Group]) -> float:
    """Returns the height that they need."""
    tables, left_out = _estimates(groups)
    if not tables:
        return 0.1
    is_named = len(groups) <= _MOST_NAMED_GROUPS
    panels = _panels(figure, len(tables), share_x=False, share_y=is_named)
    for axes, (name, table) in zip(panels, tables.items(), strict=True):
        axes.set_title(label(name, _NAME_LENGTH), fontsize=10)
        if is_named:
            _draw_named(axes, table, [_name(group) for group in groups])
        else:
            _draw_ranked(axes, table)
    has_intervals = any(np.isfinite(table[:, 1]).any() for table in tables.values())
    notes = [f"Weights with their {100 * groups[0].confidence:g}% intervals"] if has_intervals else []
    if not is_named:
        notes.append(f"{len(groups):,} groups, sorted anew in each panel")
    if left_out:
        notes.append(f"--json has {counted(left_out, 'more weight')}")
    if notes:
        figure.supxlabel("; ".join(notes), fontsize=10, color=GREY)
    row_height = _NAME_HEIGHT * len(groups) + 0.9 if is_named else _PANEL_HEIGHT + 0.3
    return _shape(len(tables))[0] * row_height + 0.4


def _draw_named(axes: Axes, table: Floats, names: list[str]) -> None:
    values, low, high = table.T
    places = np.arange(len(names))
    axes.hlines(places, low, high, color=BLUE, linewidth=1.4)
    axes.scatter(values, places, color=BLUE, s=22, zorder=3)
    axes.set_yticks(places, names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="y", color=GREY, alpha=0.15)
    axes.set_xlim(axes.get_xlim())  # so that the line at 0 shows only where it is in reach
    axes.axvline(0, color=GREY, linewidth=1)


def _draw_ranked(axes: Axes, table: Floats) -> None:
    table = table[np.argsort(table[:, 0])[: np.isfinite(table[:, 0]).sum()]]
    ranks = np.unique(np.linspace(0, len(table) - 1, _MOST_RANKS).round().astype(int))
    shares = 100 * (ranks + 0.5) / len(table)
    values, low, high = table[ranks].T
    axes.vlines(shares, low, high, color=BLUE, linewidth=0.6, alpha=0.45)
    axes.scatter(shares, values, color=VERMILION, s=6, linewidths=0, zorder=3)
    bottom = np.quantile(np.fmin(table[:, 0], table[:, 1]), _OUT_OF_VIEW, method="lower")
    top = np.quantile(np.fmax(table[:, 0], table[:, 2]), 1 - _OUT_OF_VIEW, method="higher")
    padding = 0.05 * (top - bottom) or 1
    axes.set(ylim=(bottom - padding, top + padding), xticks=range(0, 101, 25), xlabel="% of groups")
    axes.axhline(0, color=GREY, linewidth=1)


def _draw_planes(figure: Figure, result: GroupedResult, groups: list[Group]) -> float:
    """Returns the height that they need. A class has the same colour in every panel."""
    planes = sample_planes(result)
    everywhere = np.vstack([plane.points for plane in planes])
    panels = _panels(figure, len(groups), share_x=True, share_y=True)
    classes: dict[str, int] = {}
    lines: dict[str, Any] = {}
    for axes, group, plane in zip(panels, groups, planes, strict=True):
        model = group.model
        assert isinstance(model, SvmModel)
        shades = [classes.setdefault(name, len(classes)) for name in model.classes]
        for own, shade in enumerate(shades):
            across, up = plane.points[plane.classes == own].T
            axes.scatter(across, up, **_class_style(shade), **scatter_style(len(everywhere)))
        if len(shades) == 2:
            (boundary, _), (margins, _) = draw_boundary(axes, *score_grid(model.classifier, everywhere))
            lines = {"boundary": boundary, "margins": margins}
        else:
            across, up, winners = winner_grid(model.classifier, everywhere)
            for own in np.unique(winners):
                colours = [class_colour(shades[own])]
                axes.contourf(across, up, winners == own, levels=[0.5, 1.5], colors=colours, alpha=REGION_OPACITY)
        axes.set_title(f"{_name(group)}\naccuracy {percent(group.metrics['accuracy'])}", fontsize=10)
    _name_axes(panels, *result.model.models[0].encoding.names)
    named = list(classes)[:_MOST_CLASSES_IN_LEGEND]
    _add_legend(figure, {name: Line2D([], [], linestyle="", **_class_style(classes[name])) for name in named} | lines)
    return _panels_height(len(groups)) * 1.15


def _class_style(shade: int) -> dict[str, Any]:
    return {"color": class_colour(shade), "marker": CLASS_MARKERS[shade % len(CLASS_MARKERS)]}
