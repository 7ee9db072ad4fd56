"""Pictures of an SVM."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from normfit.fit.machines import MachineResult
from normfit.fit.plot_data import MOST_POINTS, score_grid, thinned
from normfit.fit.svm import SvmResult
from normfit.numerics.arrays import Floats, Ints
from normfit.report.plot_style import COLOURS, GREY, dots, label, sample_note
from normfit.report.svm import category_name, describe_svm
from normfit.svm.slack import CATEGORIES

_CATEGORY_MARKS = {"on_margin": "o", "inside_margin": "s", "on_hyperplane": "D", "misclassified": "X"}
_CLASS_MARKS = "o^sDvP*"
_MOST_MARKED, _MOST_BARS, _MOST_IN_LEGEND = 300, 15, 30


def draw_svm(figure: Figure, result: SvmResult) -> None:
    note = ""
    if result.points is not None and result.points.shape[1] == 2:
        figure.set_size_inches(8.5, 5.2)
        note = _draw_plane(figure, result, result.points)
    else:
        has_panel = result.weights is not None or len(result.machines) > 1
        figure.set_size_inches(11.5 if has_panel else 7, 4.8)
        panels = figure.subplots(1, 1 + has_panel, squeeze=False)[0]
        if len(result.machines) > 1:
            _draw_lowest_margins(panels[0], result)
            _draw_confusion(panels[1], result)
        else:
            _draw_scores(panels[0], result.machines[0])
        if result.weights is not None:
            _draw_weights(panels[1], result)
    figure.suptitle(describe_svm(result) + note, fontsize=11)


def _colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def _draw_plane(figure: Figure, result: SvmResult, points: Floats) -> str:
    axes, classes, total = figure.subplots(), result.row_classes, len(result.row_classes)
    handles, shown = list[Any](), 0
    for place in range(len(result.labels)):
        rows = np.flatnonzero(classes == place)
        rows = rows[thinned(len(rows), MOST_POINTS / len(result.labels) / len(rows))]  # a rare class stays whole
        mark: dict[str, Any] = {"color": _colour(place), "marker": _CLASS_MARKS[place % len(_CLASS_MARKS)]}
        axes.scatter(points[rows, 0], points[rows, 1], **mark, **dots(total), zorder=2)
        handles.append(Line2D([], [], linestyle="", color=mark["color"], marker=mark["marker"]))
        shown += len(rows)
    titles = [label(name, 24) for name in result.labels][:_MOST_IN_LEGEND]
    del handles[_MOST_IN_LEGEND:]
    across, up, scores = score_grid(result, points)
    if len(result.machines) == 1:
        surface = scores.reshape(across.shape)
        axes.contour(
            across,
            up,
            surface,
            [-1, 0, 1],
            colors="black",
            linestyles=["--", "-", "--"],
            linewidths=[0.9, 1.6, 0.9],
            zorder=4,
        )
        handles += [Line2D([], [], color="black"), Line2D([], [], color="black", linestyle="--", linewidth=0.9)]
        titles += ["boundary" if surface.min() < 0 < surface.max() else "no boundary here:\none class wins", "margins"]
    else:
        winners = result.model.classifier.decide(scores).reshape(across.shape)
        for place in np.unique(winners):
            axes.contourf(across, up, winners == place, [0.5, 1.5], colors=[_colour(place)], alpha=0.15)
    for title, handle in _mark_support_vectors(axes, points, result.machines).items():
        titles.append(title)
        handles.append(handle)
    axes.set(xlabel=label(result.model.encoding.names[0]), ylabel=label(result.model.encoding.names[1]))
    figure.legend(handles, titles, loc="outside right center", fontsize=9, ncols=1 + len(titles) // 22)
    return sample_note(shown, total)


def _mark_support_vectors(axes: Axes, points: Floats, machines: list[MachineResult]) -> dict[str, Any]:
    worst: Ints = np.zeros(len(points), np.intp)
    for machine in machines:
        np.maximum.at(worst, machine.members, machine.categories * (machine.alpha > 0))
    handles, crowded = {}, np.count_nonzero(worst) > _MOST_MARKED
    for category, mark in _CATEGORY_MARKS.items():
        if len(rows := np.flatnonzero(worst == CATEGORIES.index(category))):
            some = points[rows[thinned(len(rows), _MOST_MARKED / 3 / len(rows) if crowded else 1)]]
            style: dict[str, Any] = {"facecolors": "none", "edgecolors": "black", "linewidths": 0.5 if crowded else 0.9}
            title = f"support vector,\n{category_name(category)} ({len(rows):,})"
            handles[title] = axes.scatter(
                some[:, 0], some[:, 1], s=35 if crowded else 110, marker=mark, zorder=3, **style
            )
    return handles


def _draw_scores(axes: Axes, machine: MachineResult) -> None:
    scores = machine.signs * machine.margins
    low, high = np.quantile(scores, [0.005, 0.995])
    edges = np.linspace(min(low, -1.5), max(high, 1.5), 51)
    bars = []
    for place, sign in enumerate((-1, 1)):
        counts, _ = np.histogram(np.clip(scores[machine.signs == sign], edges[0], edges[-1]), edges)
        bars.append(axes.stairs(100 * counts / counts.sum(), edges, fill=True, alpha=0.6, color=_colour(place)))
    lines = [axes.axvline(at, color="black", linestyle="--" if at else "-", linewidth=0.9) for at in (0, -1, 1)]
    axes.legend([*bars, *lines[:2]], [*(label(name, 24) for name in machine.classes.values()), "boundary", "margins"])
    axes.set(title="Margins by class", xlabel="score (the furthest 1% are drawn at the ends)", ylabel="% of the class")


def _draw_weights(axes: Axes, result: SvmResult) -> None:
    weights = zip(result.model.classifier.coefficients[:, 0].tolist(), result.model.encoding.names, strict=True)
    ranked = sorted(weights, key=lambda pair: abs(pair[0]))
    values, names = zip(*ranked[-_MOST_BARS:], strict=True)
    axes.barh(range(len(values)), values, color=[_colour(value > 0) for value in values])
    axes.set_yticks(range(len(names)), [label(name, 30) for name in names])
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set(title="Largest weights", xlabel="weight, " + ("per SD" if result.standardize else "in the file's units"))


def _draw_lowest_margins(axes: Axes, result: SvmResult) -> None:
    lowest = np.full(len(result.row_classes), np.inf)
    for machine in result.machines:
        np.minimum.at(lowest, machine.members, machine.margins)
    places = range(len(result.labels))
    axes.boxplot(
        [lowest[result.row_classes == place] for place in places], whis=(0, 100), medianprops={"color": COLOURS[0]}
    )
    axes.axhline(0, color="black", linewidth=0.9)
    axes.axhline(1, color="black", linewidth=0.9, linestyle="--")
    axes.set_xticks([place + 1 for place in places], **_class_ticks(result.labels))
    axes.set(title="Margins by class", ylabel="a row's lowest margin against another class")


def _class_ticks(labels: list[str]) -> dict[str, Any]:
    names = [label(name, 16) for name in labels]
    return {
        "labels": names,
        "rotation": 90 if sum(map(len, names)) > 50 else 0,
        "fontsize": 10 if len(names) < 15 else 7,
    }


def _draw_confusion(axes: Axes, result: SvmResult) -> None:
    counts = np.array((result.metrics or {})["confusion"]["counts"])
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts) if len(counts) <= 12 else []:
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(counts)), **_class_ticks(result.labels))
    axes.set_yticks(range(len(counts)), **_class_ticks(result.labels))
    axes.tick_params(axis="y", labelrotation=0)
    axes.set(title="Training rows", xlabel="predicted", ylabel="actual")
