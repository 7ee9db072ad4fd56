"""Pictures of an SVM."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from normfit.fit.machines import MachineResult
from normfit.fit.plot_data import MOST_POINTS, score_grid, thinned, view_around, winner_grid
from normfit.fit.svm import SvmResult
from normfit.fit.svm_path import FitAtC
from normfit.fit.vote_regions import vote_regions
from normfit.numerics.arrays import Floats, Ints
from normfit.report.plot_style import COLOURS, GREY, label, sample_note, scatter_style
from normfit.report.svm import category_name, describe_C, describe_svm, effects_per_sd
from normfit.report.text import escaped, number, percent
from normfit.svm.multiclass import Classifier
from normfit.svm.slack import CATEGORIES

LegendEntry = tuple[Artist, str]
_CATEGORY_MARKERS = {"on_margin": "o", "inside_margin": "s", "on_hyperplane": "D", "misclassified": "X"}
CLASS_MARKERS = "o^sDvP*"
_MOST_MARKED_VECTORS = 300
_MARKED_PER_CATEGORY = 100  # where there are more vectors than that
_MOST_BARS = 15
_MOST_CLASSES_IN_LEGEND = 30
_LEGEND_ROWS = 22
_MOST_CLASSES_WITH_COUNTS = 12  # with more, a cell of the confusion matrix is too small for its number
_CLASS_NAME_LENGTH = 24
_MOST_PANELS = 12
_PANELS_IN_ROW = 3
_MOST_CLASSES_WITH_POLYGONS = 30  # with more, the pieces are too many to cut in good time, and a grid stands in
REGION_OPACITY = 0.15


def draw_svm(figure: Figure, result: SvmResult) -> None:
    title = escaped(describe_svm(result, with_C=result.path is None))
    if result.path:
        title += _draw_path(figure, result)
    elif result.calibration and result.calibration.roc_curve:
        title += _draw_with_roc(figure, result)
    elif (points := _plane_points(result)) is not None:
        figure.set_size_inches(8.5, 5.2)
        legend, shown = _draw_plane(figure.subplots(), result, result.fits[-1], points)
        _add_legend(figure, legend)
        title += sample_note(shown, total=len(result.row_classes))
    elif len(result.machines) > 1:
        figure.set_size_inches(11.5, 4.8)
        left, right = figure.subplots(1, 2)
        _draw_lowest_margins(left, result, result.machines)
        _draw_confusion(right, result)
    elif result.weights is not None:
        figure.set_size_inches(11.5, 4.8)
        left, right = figure.subplots(1, 2)
        left.legend(*zip(*_draw_scores(left, result.machines[0]), strict=True))
        _draw_weights(right, result)
    else:
        figure.set_size_inches(7, 4.8)
        axes = figure.subplots()
        axes.legend(*zip(*_draw_scores(axes, result.machines[0]), strict=True))
    figure.suptitle(title, fontsize=11)


def _draw_with_roc(figure: Figure, result: SvmResult) -> str:
    """The usual panels of two classes, and the ROC curve. Returns a note for the title, on what was left out."""
    points = _plane_points(result)
    has_weights = points is None and result.weights is not None
    figure.set_size_inches(15 if has_weights else 12.5, 4.8)
    panels = figure.subplots(1, 3 if has_weights else 2)
    _draw_roc(panels[-1], result)
    if points is not None:
        legend, shown = _draw_plane(panels[0], result, result.fits[-1], points)
        _add_legend(figure, legend)
        return sample_note(shown, total=len(result.row_classes))
    panels[0].legend(*zip(*_draw_scores(panels[0], result.machines[0]), strict=True))
    if has_weights:
        _draw_weights(panels[1], result)
    return ""


def _draw_roc(axes: Axes, result: SvmResult) -> None:
    calibration = result.calibration
    assert calibration
    assert calibration.roc_curve
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=0.9)
    axes.plot(*calibration.roc_curve, color=class_colour(1))
    negative, positive = (label(name, _CLASS_NAME_LENGTH) for name in result.labels)
    axes.set(
        title=f"ROC curve of held-out rows, AUC {number(calibration.auc, digits=4)}",
        xlabel=f"false positive rate (share of {negative})",
        ylabel=f"true positive rate (share of {positive})",
    )


def class_colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _plane_points(result: SvmResult) -> Floats | None:
    return result.points if result.points is not None and result.points.shape[1] == 2 else None


def _add_legend(figure: Figure, legend: list[LegendEntry]) -> None:
    handles, titles = zip(*legend, strict=True)
    figure.legend(handles, titles, loc="outside right center", fontsize=9, ncols=1 + len(legend) // _LEGEND_ROWS)


def _draw_path(figure: Figure, result: SvmResult) -> str:
    """A panel for each value of C. Returns a note for the title, on what was left out."""
    count = min(len(result.fits), _MOST_PANELS)
    fits = [result.fits[round(place)] for place in np.linspace(0, len(result.fits) - 1, count)]
    has_roc = bool(result.calibration and result.calibration.roc_curve)
    rows = math.ceil((count + has_roc) / _PANELS_IN_ROW)
    columns = math.ceil((count + has_roc) / rows)
    figure.set_size_inches(4 * columns + 2, 3.6 * rows + 0.5)
    points = _plane_points(result)
    shown = len(result.row_classes)
    legends: list[LegendEntry] = []
    for place, fit in enumerate(fits):
        axes = figure.add_subplot(rows, columns, place + 1)
        legend: list[LegendEntry] = []
        if points is not None:
            legend, shown = _draw_plane(axes, result, fit, points)
        elif len(fit.machines) == 1:
            legend = _draw_scores(axes, fit.machines[0])
        else:
            _draw_lowest_margins(axes, result, fit.machines)
        # The panels share one legend. Classes are told apart by their place, since two long names may be cut alike.
        classes = min(len(result.labels), _MOST_CLASSES_IN_LEGEND)
        known = {title for _, title in legends[classes:]}
        legends += [entry for entry in legend[classes:] if entry[1] not in known] if legends else legend
        axes.set_title(_panel_title(fit))
    if has_roc:
        axes = figure.add_subplot(rows, columns, count + 1)
        _draw_roc(axes, result)
        axes.set_title(f"{describe_C(result.C)}\n{axes.get_title()}")
    if legends:
        _add_legend(figure, legends)
    note = f" ({count} of the {len(result.fits):,} values of C)" if count < len(result.fits) else ""
    return note + sample_note(shown, total=len(result.row_classes))


def _panel_title(fit: FitAtC) -> str:
    if not fit.converged:
        return f"{describe_C(fit.C)}\nnot converged"
    step = fit.path_entry()
    margin = "margin" if len(fit.machines) == 1 else "narrowest margin"
    width = "unbounded" if step["margin_width"] is None else number(step["margin_width"], digits=3)
    return f"{describe_C(fit.C)}\n{margin} {width}, accuracy {percent(step['accuracy'])}"


def _draw_plane(axes: Axes, result: SvmResult, fit: FitAtC, points: Floats) -> tuple[list[LegendEntry], int]:
    """Returns the legend, and how many rows were drawn."""
    legend, shown = _draw_rows(axes, result, points)
    classifier = fit.model.classifier
    if len(fit.machines) == 1:
        legend += draw_boundary(axes, *score_grid(classifier, points))
    elif classifier.kernel is None and classifier.class_count <= _MOST_CLASSES_WITH_POLYGONS:
        legend += _draw_straight_regions(axes, classifier, points)
    else:
        grid_x, grid_y, winners = winner_grid(classifier, points)
        for index in np.unique(winners):
            colours = [class_colour(index)]
            axes.contourf(grid_x, grid_y, winners == index, levels=[0.5, 1.5], colors=colours, alpha=REGION_OPACITY)
    legend += _mark_support_vectors(axes, points, fit.machines, is_panel=result.path is not None)
    x_name, y_name = result.model.encoding.names
    axes.set(xlabel=label(x_name), ylabel=label(y_name))
    return legend, shown


def _draw_straight_regions(axes: Axes, classifier: Classifier, points: Floats) -> list[LegendEntry]:
    low, high = view_around(points)
    regions = vote_regions(classifier, low, high)
    for index in np.unique(regions.winners):
        cells = [regions.cells[place] for place in np.flatnonzero(regions.winners == index)]
        # As one path, the cells of a class show no seams.
        outline = Path.make_compound_path(*(Path(np.vstack([cell, cell[:1]]), closed=True) for cell in cells))
        axes.add_patch(PathPatch(outline, facecolor=class_colour(index), alpha=REGION_OPACITY, linewidth=0))
    axes.add_collection(
        LineCollection(list(regions.boundaries), colors="black", linewidths=1.2, capstyle="round", zorder=4)
    )
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    return [(Line2D([], [], color="black"), "boundary")] if len(regions.boundaries) else []


def _draw_rows(axes: Axes, result: SvmResult, points: Floats) -> tuple[list[LegendEntry], int]:
    """Returns the classes' legend, and how many rows were drawn."""
    style = scatter_style(len(result.row_classes))
    most_per_class = MOST_POINTS / len(result.labels)  # so that a rare class stays whole
    legend: list[LegendEntry] = []
    shown = 0
    for index, name in enumerate(result.labels):
        rows = np.flatnonzero(result.row_classes == index)
        rows = rows[thinned(len(rows), most_per_class / len(rows))]
        colour = class_colour(index)
        marker = CLASS_MARKERS[index % len(CLASS_MARKERS)]
        axes.scatter(points[rows, 0], points[rows, 1], color=colour, marker=marker, zorder=2, **style)
        legend.append((Line2D([], [], linestyle="", color=colour, marker=marker), label(name, _CLASS_NAME_LENGTH)))
        shown += len(rows)
    return legend[:_MOST_CLASSES_IN_LEGEND], shown


def draw_boundary(axes: Axes, grid_x: Floats, grid_y: Floats, scores: Floats) -> list[LegendEntry]:
    axes.contour(
        grid_x,
        grid_y,
        scores,
        levels=[-1, 0, 1],
        colors="black",
        linestyles=["--", "-", "--"],
        linewidths=[0.9, 1.6, 0.9],
        zorder=4,
    )
    is_in_view = scores.min() < 0 < scores.max()
    return [
        (Line2D([], [], color="black"), "boundary" if is_in_view else "no boundary here:\none class wins"),
        (Line2D([], [], color="black", linestyle="--", linewidth=0.9), "margins"),
    ]


def _mark_support_vectors(
    axes: Axes, points: Floats, machines: list[MachineResult], *, is_panel: bool
) -> list[LegendEntry]:
    # A row is marked by its worst category in any machine that it supports; 0 is no mark.
    worst: Ints = np.zeros(len(points), np.intp)
    for machine in machines:
        is_support = machine.alpha > 0
        np.maximum.at(worst, machine.members[is_support], machine.categories[is_support])
    crowded = np.count_nonzero(worst) > _MOST_MARKED_VECTORS
    size = 60 if is_panel else 110
    if crowded:
        size = 35
    legend: list[LegendEntry] = []
    for category, marker in _CATEGORY_MARKERS.items():
        rows = np.flatnonzero(worst == CATEGORIES.index(category))
        if not len(rows):
            continue
        title = f"support vector,\n{category_name(category)}"
        if not is_panel:  # panels share a legend
            title += f" ({len(rows):,})"
        if crowded:
            rows = rows[thinned(len(rows), _MARKED_PER_CATEGORY / len(rows))]
        handle = axes.scatter(
            points[rows, 0],
            points[rows, 1],
            s=size,
            marker=marker,
            facecolors="none",
            edgecolors="black",
            linewidths=0.5 if crowded or is_panel else 0.9,
            zorder=3,
        )
        legend.append((handle, title))
    return legend


def _draw_scores(axes: Axes, machine: MachineResult) -> list[LegendEntry]:
    scores = machine.signs * machine.margins
    low, high = np.quantile(scores, [0.005, 0.995])
    edges = np.linspace(min(low, -1.5), max(high, 1.5), 51)  # both margins stay in view
    histograms = []
    for index, sign in enumerate((-1, 1)):
        clipped = np.clip(scores[machine.signs == sign], edges[0], edges[-1])
        counts, _ = np.histogram(clipped, edges)
        percentages = 100 * counts / counts.sum()
        histograms.append(axes.stairs(percentages, edges, fill=True, alpha=0.6, color=class_colour(index)))
    boundary = axes.axvline(0, color="black", linewidth=0.9)
    margin = axes.axvline(-1, color="black", linestyle="--", linewidth=0.9)
    axes.axvline(1, color="black", linestyle="--", linewidth=0.9)
    class_names = [label(name, _CLASS_NAME_LENGTH) for name in machine.classes.values()]
    axes.set(title="Margins by class", xlabel="score (the furthest 1% are drawn at the ends)", ylabel="% of the class")
    return [*zip(histograms, class_names, strict=True), (boundary, "boundary"), (margin, "margins")]


def _draw_weights(axes: Axes, result: SvmResult) -> None:
    effects = effects_per_sd(result, result.machines[0])
    largest = sorted(effects, key=lambda name: abs(effects[name]))[-_MOST_BARS:]
    colours = [class_colour(1 if effects[name] > 0 else 0) for name in largest]  # of the class that it favours
    positions = range(len(largest))
    axes.barh(positions, [effects[name] for name in largest], color=colours)
    axes.set_yticks(positions, [label(name, max_length=30) for name in largest])
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set(title="Largest weights", xlabel="change in score per standard deviation")


def _draw_lowest_margins(axes: Axes, result: SvmResult, machines: list[MachineResult]) -> None:
    lowest = np.full(len(result.row_classes), np.inf)
    for machine in machines:
        np.minimum.at(lowest, machine.members, machine.margins)
    class_count = len(result.labels)
    by_class = [lowest[result.row_classes == index] for index in range(class_count)]
    axes.boxplot(by_class, whis=(0, 100), medianprops={"color": COLOURS[0]})
    axes.axhline(0, color="black", linewidth=0.9)
    axes.axhline(1, color="black", linewidth=0.9, linestyle="--")
    axes.set_xticks(range(1, class_count + 1), **_class_ticks(result.labels))
    axes.set(title="Margins by class", ylabel="a row's lowest margin against another class")


def _class_ticks(labels: list[str]) -> dict[str, Any]:
    names = [label(name, max_length=16) for name in labels]
    return {
        "labels": names,
        "rotation": 90 if sum(map(len, names)) > 50 else 0,
        "fontsize": 10 if len(names) < 15 else 7,
    }


def _draw_confusion(axes: Axes, result: SvmResult) -> None:
    assert result.metrics is not None
    counts = np.array(result.metrics["confusion"]["counts"])
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(counts) <= _MOST_CLASSES_WITH_COUNTS:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(counts)), **_class_ticks(result.labels))
    axes.set_yticks(range(len(counts)), **_class_ticks(result.labels))
    axes.tick_params(axis="y", labelrotation=0)
    axes.set(title="Training rows", xlabel="predicted", ylabel="actual")
