"""The report of `normfit svm`."""

import numpy as np

from normfit.errors import counted
from normfit.fit.machines import MachineResult
from normfit.fit.svm import SvmResult
from normfit.report.common import print_metrics, print_reading, print_validation
from normfit.report.text import Column, Printer, number, percent, weights_to_list
from normfit.svm.slack import CATEGORIES

SHOWN_VECTORS = 20
_MOST_MACHINES = 15  # six classes
_KERNEL_TITLES = {"linear": "Linear", "rbf": "RBF", "poly": "Polynomial"}
_KERNEL_SETTINGS = {"linear": (), "rbf": ("gamma",), "poly": ("gamma", "degree", "coef0")}
# These two are in the order of CATEGORIES.
_SLACKS = ("ξ = 0", "ξ = 0", "0 < ξ < 1", "ξ = 1", "ξ > 1")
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
    print_reading(out, result)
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
    print_validation(out, result.cross_validation)


def _versus(machine: MachineResult) -> str:
    return f"{machine.classes['positive']} (+) against {machine.classes['negative']} (-)"


def describe_svm(result: SvmResult) -> str:
    kernel = result.kernel
    parts = [f"{_KERNEL_TITLES[kernel['name']]} SVM"]
    parts.append("hard margin" if result.C is None else f"C = {number(result.C)}")
    for setting in _KERNEL_SETTINGS[kernel["name"]]:
        parts.append(f"{setting} = {number(kernel[setting])}")
    if result.standardize:
        parts.append("standardised")
    return ", ".join(parts)


def _describe_duality_gap(duality_gap: float, *, tolerance: float, converged: bool) -> str:
    verdict = f"optimal to within {tolerance:g}" if converged else "NOT CONVERGED"
    return f"{duality_gap:.1e}: {verdict}"


def _print_machine(out: Printer, result: SvmResult, machine: MachineResult, show: int | None) -> None:
    out.line()
    _print_weights(out, machine, show_all=show is None)
    out.line()
    out.facts(_facts(result, machine))
    _print_categories(out, [machine], "Rows by slack (ξ)")
    _print_support_vectors(out, result, machine, show)


def _print_weights(out: Printer, machine: MachineResult, *, show_all: bool) -> None:
    weights = machine.weights or {}
    listed = weights_to_list(list(weights), size=lambda name: abs(weights[name] or 0), show_all=show_all)
    values = [machine.intercept, *(weights[name] for name in listed)]
    out.table(
        [
            Column("term", ["(intercept)", *listed], is_text=True),
            Column("weight", [number(value) for value in values]),
        ]
    )
    if len(listed) < len(weights):
        out.line(f"The {len(listed)} largest of {len(weights):,} weights; --show all lists them all.", style="dim")


def _facts(result: SvmResult, machine: MachineResult) -> list[tuple[str, str]]:
    units = " (standardised units)" if result.standardize else ""
    margin_width = "unbounded: w = 0" if machine.margin_width is None else number(machine.margin_width)
    duality_gap = _describe_duality_gap(machine.duality_gap, tolerance=result.tolerance, converged=machine.converged)
    solver = counted(machine.solver["sweeps"], "sweep") + " of coordinate ascent"
    if machine.solver["warm_start"]:
        solver += ", with a warm start"
    return [
        ("Margin width", margin_width + units),
        ("Objective", number(machine.objective, digits=9) + units),
        ("Duality gap", duality_gap),
        ("Solver", solver),
    ]


def _print_categories(out: Printer, machines: list[MachineResult], title: str) -> None:
    rows = [sum(machine.slack_counts[name] for machine in machines) for name in CATEGORIES]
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


def _print_support_vectors(out: Printer, result: SvmResult, machine: MachineResult, show: int | None) -> None:
    total = _support_vector_count(machine)
    counts = machine.support_counts
    by_alpha = out.symbols(f"{counts['below_C']:,} with α < C, {counts['at_C']:,} with α = C")
    out.heading(f"{counted(total, 'support vector')}: {by_alpha}")

    vectors = machine.first_support_vectors(show)
    columns = [
        Column("row", [str(vector["row"]) for vector in vectors]),
        Column("label", [vector["label"] for vector in vectors], is_text=True),
        Column(out.symbols("α"), [number(vector["alpha"]) for vector in vectors]),
        Column(out.symbols("slack ξ"), [number(vector["slack"]) for vector in vectors]),
        Column("category", [category_name(vector["category"]) for vector in vectors], is_text=True),
    ]
    if result.points is not None:
        listed_rows = machine.members[np.flatnonzero(machine.alpha)[:show]]
        values_by_feature = result.points[listed_rows].T.tolist()
        for name, values in zip(result.model.encoding.names, values_by_feature, strict=True):
            columns.append(Column(name, [_feature_value(value) for value in values], drop_priority=1))
    if vectors:
        out.table(columns)
    if len(vectors) < total:
        out.line(f"... and {total - len(vectors):,} more; --show all lists them.", style="dim")


def _accuracy(machine: MachineResult) -> float:
    assert machine.metrics is not None
    return float(machine.metrics["accuracy"])


def _print_summary(out: Printer, result: SvmResult) -> None:
    machines = result.machines
    shown = machines
    note = "--show N adds each pair's weights and support vectors."
    if len(machines) > _MOST_MACHINES:
        hardest_first = sorted(machines, key=lambda machine: (_accuracy(machine), machine.margin_width or 0))
        shown = hardest_first[:_MOST_MACHINES]
        note = f"The {len(shown)} hardest of {len(machines):,} pairs. {note}"
    out.line()
    out.table(
        [
            Column("negative", [machine.classes["negative"] for machine in shown], is_text=True),
            Column("positive", [machine.classes["positive"] for machine in shown], is_text=True),
            Column("accuracy", [percent(_accuracy(machine)) for machine in shown]),
            Column("vectors", [f"{_support_vector_count(machine):,}" for machine in shown]),
            Column("margin", [number(machine.margin_width, digits=4) for machine in shown], drop_priority=2),
            Column("objective", [number(machine.objective) for machine in shown], drop_priority=3),
            Column("gap", [f"{machine.duality_gap:.0e}" for machine in shown], drop_priority=1),
        ]
    )
    out.line(note, style="dim")
    out.line()
    largest_duality_gap = _describe_duality_gap(
        max(abs(machine.duality_gap) for machine in machines),
        tolerance=result.tolerance,
        converged=all(machine.converged for machine in machines),
    )
    out.facts([("Largest duality gap", largest_duality_gap)])
    _print_categories(out, machines, "Rows by slack (ξ), summed over the pairs")
