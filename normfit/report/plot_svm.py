"""Pictures of an SVM."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from normfit.fit.machines import MachineResult
from normfit.fit.plot_data import MOST_POINTS, score_grid, thinned
from normfit.fit.svm import SvmResult
from normfit.numerics.arrays import Floats, Ints
from normfit.report.plot_style import COLOURS, GREY, label, sample_note, scatter_style
from normfit.report.svm import category_name, describe_svm
from normfit.svm.slack import CATEGORIES

LegendEntry = tuple[Artist, str]
_CATEGORY_MARKERS = {"on_margin": "o", "inside_margin": "s", "on_hyperplane": "D", "misclassified": "X"}
_CLASS_MARKERS = "o^sDvP*"
_MOST_MARKED_VECTORS = 300
_MARKED_PER_CATEGORY = 100  # where there are more vectors than that
_MOST_BARS = 15
_MOST_CLASSES_IN_LEGEND = 30
_LEGEND_ROWS = 22
_MOST_CLASSES_WITH_COUNTS = 12  # with more, a cell of the confusion matrix is too small for its number
_CLASS_NAME_LENGTH = 24


def draw_svm(figure: Figure, result: SvmResult) -> None:
    title = describe_svm(result)
    if result.points is not None and result.points.shape[1] == 2:
        figure.set_size_inches(8.5, 5.2)
        shown = _draw_plane(figure, result, result.points)
        title += sample_note(shown, total=len(result.row_classes))
    elif len(result.machines) > 1:
        figure.set_size_inches(11.5, 4.8)
        left, right = figure.subplots(1, 2)
        _draw_lowest_margins(left, result)
        _draw_confusion(right, result)
    elif result.weights is not None:
        figure.set_size_inches(11.5, 4.8)
        left, right = figure.subplots(1, 2)
        _draw_scores(left, result.machines[0])
        _draw_weights(right, result)
    else:
        figure.set_size_inches(7, 4.8)
        _draw_scores(figure.subplots(), result.machines[0])
    figure.suptitle(title, fontsize=11)


def _class_colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _draw_plane(figure: Figure, result: SvmResult, points: Floats) -> int:
    """Returns how many rows were drawn."""
    axes = figure.subplots()
    legend, shown = _draw_rows(axes, result, points)
    grid_x, grid_y, scores = score_grid(result, points)
    if len(result.machines) == 1:
        legend += _draw_boundary(axes, grid_x, grid_y, scores.reshape(grid_x.shape))
    else:
        winners = result.model.classifier.decide(scores).reshape(grid_x.shape)
        for index in np.unique(winners):
            axes.contourf(
                grid_x, grid_y, winners == index, levels=[0.5, 1.5], colors=[_class_colour(index)], alpha=0.15
            )
    legend += _mark_support_vectors(axes, points, result.machines)
    x_name, y_name = result.model.encoding.names
    axes.set(xlabel=label(x_name), ylabel=label(y_name))
    handles, titles = zip(*legend, strict=True)
    figure.legend(handles, titles, loc="outside right center", fontsize=9, ncols=1 + len(legend) // _LEGEND_ROWS)
    return shown


def _draw_rows(axes: Axes, result: SvmResult, points: Floats) -> tuple[list[LegendEntry], int]:
    """Returns the classes' legend, and how many rows were drawn."""
    style = scatter_style(len(result.row_classes))
    most_per_class = MOST_POINTS / len(result.labels)  # so that a rare class stays whole
    legend: list[LegendEntry] = []
    shown = 0
    for index, name in enumerate(result.labels):
        rows = np.flatnonzero(result.row_classes == index)
        rows = rows[thinned(len(rows), most_per_class / len(rows))]
        colour = _class_colour(index)
        marker = _CLASS_MARKERS[index % len(_CLASS_MARKERS)]
        axes.scatter(points[rows, 0], points[rows, 1], color=colour, marker=marker, zorder=2, **style)
        legend.append((Line2D([], [], linestyle="", color=colour, marker=marker), label(name, _CLASS_NAME_LENGTH)))
        shown += len(rows)
    return legend[:_MOST_CLASSES_IN_LEGEND], shown


def _draw_boundary(axes: Axes, grid_x: Floats, grid_y: Floats, scores: Floats) -> list[LegendEntry]:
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


def _mark_support_vectors(axes: Axes, points: Floats, machines: list[MachineResult]) -> list[LegendEntry]:
    # A row is marked by its worst category in any machine that it supports; 0 is no mark.
    worst: Ints = np.zeros(len(points), np.intp)
    for machine in machines:
        is_support = machine.alpha > 0
        np.maximum.at(worst, machine.members[is_support], machine.categories[is_support])
    crowded = np.count_nonzero(worst) > _MOST_MARKED_VECTORS
    legend: list[LegendEntry] = []
    for category, marker in _CATEGORY_MARKERS.items():
        rows = np.flatnonzero(worst == CATEGORIES.index(category))
        if not len(rows):
            continue
        title = f"support vector,\n{category_name(category)} ({len(rows):,})"
        if crowded:
            rows = rows[thinned(len(rows), _MARKED_PER_CATEGORY / len(rows))]
        handle = axes.scatter(
            points[rows, 0],
            points[rows, 1],
            s=35 if crowded else 110,
            marker=marker,
            facecolors="none",
            edgecolors="black",
            linewidths=0.5 if crowded else 0.9,
            zorder=3,
        )
        legend.append((handle, title))
    return legend


def _draw_scores(axes: Axes, machine: MachineResult) -> None:
    scores = machine.signs * machine.margins
    low, high = np.quantile(scores, [0.005, 0.995])
    edges = np.linspace(min(low, -1.5), max(high, 1.5), 51)  # both margins stay in view
    histograms = []
    for index, sign in enumerate((-1, 1)):
        clipped = np.clip(scores[machine.signs == sign], edges[0], edges[-1])
        counts, _ = np.histogram(clipped, edges)
        percentages = 100 * counts / counts.sum()
        histograms.append(axes.stairs(percentages, edges, fill=True, alpha=0.6, color=_class_colour(index)))
    boundary = axes.axvline(0, color="black", linewidth=0.9)
    margin = axes.axvline(-1, color="black", linestyle="--", linewidth=0.9)
    axes.axvline(1, color="black", linestyle="--", linewidth=0.9)
    class_names = [label(name, _CLASS_NAME_LENGTH) for name in machine.classes.values()]
    axes.legend([*histograms, boundary, margin], [*class_names, "boundary", "margins"])
    axes.set(title="Margins by class", xlabel="score (the furthest 1% are drawn at the ends)", ylabel="% of the class")


def _draw_weights(axes: Axes, result: SvmResult) -> None:
    weights = result.model.classifier.coefficients[:, 0]
    largest = np.argsort(np.abs(weights), kind="stable")[-_MOST_BARS:]
    names = [label(result.model.encoding.names[index], max_length=30) for index in largest]
    colours = [_class_colour(1 if weight > 0 else 0) for weight in weights[largest]]  # of the class that it favours
    positions = range(len(largest))
    axes.barh(positions, weights[largest], color=colours)
    axes.set_yticks(positions, names)
    axes.axvline(0, color=GREY, linewidth=1)
    units = "per SD" if result.standardize else "in the file's units"
    axes.set(title="Largest weights", xlabel=f"weight, {units}")


def _draw_lowest_margins(axes: Axes, result: SvmResult) -> None:
    lowest = np.full(len(result.row_classes), np.inf)
    for machine in result.machines:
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
