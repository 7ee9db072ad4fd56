"""The report of `normfit svm`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from normfit.errors import counted
from normfit.fit.machines import MachineResult, total_slack_counts
from normfit.fit.svm import SvmResult
from normfit.fit.svr_result import SvrResult
from normfit.numerics.arrays import Ints
from normfit.report.common import print_metrics
from normfit.report.penalties import print_svm_search
from normfit.report.text import Column, Printer, number, percent, weights_to_list
from normfit.svm.slack import CATEGORIES

_Fit = MachineResult | SvrResult
SHOWN_VECTORS = 20
_MOST_MACHINES = 15  # six classes
_ROUNDING_GAP = 1e-14  # the primal and the dual are long sums, each good to some tens of units in the last place
_KERNEL_TITLES = {"linear": "Linear", "rbf": "RBF", "poly": "Polynomial"}
_KERNEL_SETTINGS = {"linear": (), "rbf": ("gamma",), "poly": ("gamma", "degree", "coef0")}
# These three are in the order of CATEGORIES.
_SLACKS = ("ξ = 0", "ξ = 0", "0 < ξ < 1", "ξ = 1", "ξ > 1")
_SHORT_CATEGORIES = ("outside", "on margin", "inside", "on plane", "wrong")
_MEANINGS = (
    "right, with room to spare",
    "right, just on the margin",
    "right, but too close",
    "on the dividing line",
    "on the wrong side",
)


def category_name(category: str) -> str:
    return category.replace("_", " ")


def print_svm(out: Printer, result: SvmResult, show: int | None, show_is_given: bool) -> None:
    """`show` is how many support vectors to list, or None for all."""
    if result.path:
        _print_path(out, result, result.path)
    machines = result.machines
    if len(machines) == 1:
        out.heading(f"{describe_svm(result)}: {_versus(machines[0])}")
        _print_machine(out, result, machines[0], show)
    else:
        out.heading(f"{describe_svm(result)}: {len(result.labels)} classes, a machine for each pair")
        _print_summary(out, result)
        if show_is_given:
            for machine in machines:
                out.heading(_versus(machine))
                _print_machine(out, result, machine, show)
    if result.metrics:
        print_metrics(out, "Training rows", result.metrics)
    print_svm_search(out, result.cross_validation)


def _versus(machine: MachineResult) -> str:
    return f"{machine.classes['positive']} (+) against {machine.classes['negative']} (-)"


def describe_C(C: float | None) -> str:
    return "hard margin" if C is None else f"C = {number(C)}"


def describe_svm(result: SvmResult | SvrResult, *, with_C: bool = True) -> str:
    kernel = result.kernel
    is_regression = isinstance(result, SvrResult)
    parts = [f"{_KERNEL_TITLES[kernel['name']]} {'SVR' if is_regression else 'SVM'}"]
    if with_C:
        parts.append("hard tube" if is_regression and result.C is None else describe_C(result.C))
    for setting in _KERNEL_SETTINGS[kernel["name"]]:
        parts.append(f"{setting} = {number(kernel[setting])}")
    if result.standardize:
        parts.append("standardised")
    if result.weighted_by:
        parts.append(f"rows weighted by {result.weighted_by}")
    return ", ".join(parts)


def _print_path(out: Printer, result: SvmResult, path: list[dict[str, Any]]) -> None:
    out.heading("Each value of C, on the training rows")
    columns = [
        Column("C", ["inf" if step["C"] is None else number(step["C"]) for step in path]),
        Column("objective", [number(step["objective"]) for step in path], drop_priority=2),
        Column("margin", [number(step["margin_width"], digits=4) for step in path]),
    ]
    for name, title in zip(CATEGORIES, _SHORT_CATEGORIES, strict=True):
        counts = [step["slack_counts"][name] for step in path]
        columns.append(Column(title, [f"{count:,}" for count in counts], drop_priority=1 if any(counts) else 3))
    columns.append(Column("accuracy", [percent(step["accuracy"]) for step in path]))
    if not all(step["converged"] for step in path):
        columns.append(Column("", ["" if step["converged"] else "NOT CONVERGED" for step in path], is_text=True))
    out.table(columns)
    if len(result.machines) > 1:
        out.line("Objectives and rows are summed over the pairs, and the margin is the narrowest.", style="dim")
    out.line("The rest is for the last value. To choose one by held-out rows, add --cv 5.", style="dim")


def _is_rounding(machine: _Fit) -> bool:
    """By weak duality, only rounding can make a gap negative."""
    return abs(machine.duality_gap) < _ROUNDING_GAP or (machine.duality_gap < 0 and machine.converged)


def describe_duality_gap(machines: Sequence[_Fit], tolerance: float) -> str:
    """The largest."""
    gaps = [abs(machine.duality_gap) for machine in machines if not _is_rounding(machine)]
    size = f"{max(gaps):.1e}" if gaps else "at rounding level"
    if all(machine.converged for machine in machines):
        return f"{size}: optimal to within {tolerance:g}"
    return f"{size}: NOT CONVERGED"


def describe_solver(solver: dict[str, Any]) -> str:
    ascent = counted(solver["sweeps"], "sweep") + " of coordinate ascent"
    if solver["method"] != "coordinate_ascent":
        return f"{solver['method'].replace('_', ' ')}, not the ascent ({counted(solver['sweeps'], 'sweep')})"
    return f"{ascent}, with a warm start" if solver["warm_start"] else ascent


def _describe_solvers(machines: list[MachineResult]) -> str:
    methods = Counter(machine.solver["method"] for machine in machines)
    return ", ".join(f"{name.replace('_', ' ')} for {counted(count, 'pair')}" for name, count in methods.most_common())


def _print_machine(out: Printer, result: SvmResult, machine: MachineResult, show: int | None) -> None:
    out.line()
    print_weights(out, result, machine, show_all=show is None)
    out.line()
    out.facts(_facts(result, machine))
    _print_categories(out, [machine], "Rows by slack (ξ)")
    _print_vectors(out, result, machine, show)


def effects_per_sd(result: SvmResult | SvrResult, machine: _Fit) -> dict[str, float]:
    """How far one standard deviation of each column moves the score. Unlike weights, these do not depend on units."""
    if machine.weights is None:
        return {}
    sds = result.column_sds.tolist()
    return {name: (weight or 0) * sd + 0.0 for (name, weight), sd in zip(machine.weights.items(), sds, strict=True)}


def print_weights(out: Printer, result: SvmResult | SvrResult, machine: _Fit, *, show_all: bool) -> None:
    weights = machine.weights or {}
    effects = effects_per_sd(result, machine)
    listed = weights_to_list(list(weights), size=lambda name: abs(effects[name]), show_all=show_all)
    values = [machine.intercept, *(weights[name] for name in listed)]
    columns = [
        Column("term", ["(intercept)", *listed], is_text=True),
        Column("weight", [number(value) for value in values]),
    ]
    if len(listed) == len(weights):
        out.table(columns)
        return
    out.table([*columns, Column("per SD", ["", *(number(effects[name], digits=4) for name in listed)])])
    note = f"The {len(listed)} largest of {len(weights):,} weights, by effect per standard deviation"
    out.line(f"{note}; --show all lists them all.", style="dim")


def _facts(result: SvmResult, machine: MachineResult) -> list[tuple[str, str]]:
    units = " (standardised units)" if result.standardize else ""
    margin_width = "unbounded: w = 0" if machine.margin_width is None else number(machine.margin_width)
    return [
        ("Margin width", margin_width + units),
        ("Objective", number(machine.objective, digits=9) + units),
        ("Duality gap", describe_duality_gap([machine], result.tolerance)),
        ("Solver", describe_solver(machine.solver)),
    ]


def _print_categories(out: Printer, machines: list[MachineResult], title: str) -> None:
    rows = total_slack_counts(machines).values()
    support_vectors = [sum(machine.support_counts[name] for machine in machines) for name in CATEGORIES]
    out.heading(out.symbols(title))
    out.table(
        [
            Column("category", [category_name(name) for name in CATEGORIES], is_text=True),
            Column("slack", [out.symbols(slack) for slack in _SLACKS], is_text=True),
            Column("rows", [f"{count:,}" for count in rows]),
            Column("support vectors", [f"{count:,}" for count in support_vectors]),
            Column("meaning", _MEANINGS, is_text=True, drop_priority=1),
        ]
    )


def _support_vector_count(machine: MachineResult) -> int:
    return machine.support_counts["below_C"] + machine.support_counts["at_C"]


def _feature_value(value: float) -> str:
    is_whole = value % 1 == 0
    return number(value, digits=10 if is_whole else 6)


def _print_vectors(out: Printer, result: SvmResult, machine: MachineResult, show: int | None) -> None:
    vectors = machine.first_support_vectors(show)
    columns = [
        Column("row", [str(vector["row"]) for vector in vectors]),
        Column("label", [vector["label"] for vector in vectors], is_text=True),
        Column(out.symbols("α"), [number(vector["alpha"]) for vector in vectors]),
        Column(out.symbols("slack ξ"), [number(vector["slack"]) for vector in vectors]),
        Column("category", [category_name(vector["category"]) for vector in vectors], is_text=True),
        *feature_columns(result, machine.members[np.flatnonzero(machine.alpha)[:show]]),
    ]
    print_support_vectors(out, machine.support_counts, columns, listed=len(vectors))


def feature_columns(result: SvmResult | SvrResult, rows: Ints) -> list[Column]:
    if result.points is None:
        return []
    features = zip(result.model.encoding.names, result.points[rows].T.tolist(), strict=True)
    return [Column(name, [_feature_value(value) for value in values], drop_priority=1) for name, values in features]


def print_support_vectors(out: Printer, counts: dict[str, int], columns: list[Column], *, listed: int) -> None:
    total = counts["below_C"] + counts["at_C"]
    by_alpha = out.symbols(f"{counts['below_C']:,} with α < C, {counts['at_C']:,} with α = C")
    out.heading(f"{counted(total, 'support vector')}: {by_alpha}")
    if listed:
        out.table(columns)
    if listed < total:
        out.line(f"... and {total - listed:,} more; --show all lists them.", style="dim")


def _print_summary(out: Printer, result: SvmResult) -> None:
    machines = result.machines
    shown = machines
    note = "--show N adds each pair's weights and support vectors."
    if len(machines) > _MOST_MACHINES:
        hardest_first = sorted(machines, key=lambda machine: (machine.accuracy, machine.margin_width or 0))
        shown = hardest_first[:_MOST_MACHINES]
        note = f"The {len(shown)} hardest of {len(machines):,} pairs. {note}"
    gaps = ["rounding" if _is_rounding(machine) else f"{abs(machine.duality_gap):.0e}" for machine in shown]
    out.line()
    out.table(
        [
            Column("negative", [machine.classes["negative"] for machine in shown], is_text=True),
            Column("positive", [machine.classes["positive"] for machine in shown], is_text=True),
            Column("accuracy", [percent(machine.accuracy) for machine in shown]),
            Column("vectors", [f"{_support_vector_count(machine):,}" for machine in shown]),
            Column("margin", [number(machine.margin_width, digits=4) for machine in shown], drop_priority=2),
            Column("objective", [number(machine.objective) for machine in shown], drop_priority=3),
            Column("gap", gaps, drop_priority=1),
        ]
    )
    out.line(note, style="dim")
    out.line()
    largest_gap = describe_duality_gap(machines, result.tolerance)
    out.facts([("Largest duality gap", largest_gap), ("Solver", _describe_solvers(machines))])
    _print_categories(out, machines, "Rows by slack (ξ), summed over the pairs")
