"""The report of `normfit svm`."""

import numpy as np

from normfit.errors import counted
from normfit.fit.machines import MachineResult
from normfit.fit.svm import SvmResult
from normfit.report.common import print_metrics, print_reading, print_validation
from normfit.report.text import Column, Printer, largest, number, percent
from normfit.svm.slack import CATEGORIES

SHOWN_VECTORS = 20
_MOST_MACHINES = 15  # six classes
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
    subject = _versus(machines[0]) if len(machines) == 1 else f"{len(result.labels)} classes, a machine for each pair"
    out.heading(f"{describe_svm(result)}: {subject}")
    if len(machines) == 1:
        _print_machine(out, result, machines[0], show)
    else:
        _print_summary(out, result)
        for machine in machines if show_is_given else []:
            out.heading(_versus(machine))
            _print_machine(out, result, machine, show)
    if result.metrics:
        print_metrics(out, "Training rows", result.metrics)
    print_validation(out, result.cross_validation)


def _versus(machine: MachineResult) -> str:
    return f"{machine.classes['positive']} (+) against {machine.classes['negative']} (-)"


def describe_svm(result: SvmResult) -> str:
    kernel = result.kernel
    parts = [{"linear": "Linear", "rbf": "RBF", "poly": "Polynomial"}[kernel["name"]] + " SVM"]
    parts.append("hard margin" if result.C is None else f"C = {number(result.C)}")
    settings = {"linear": (), "rbf": ("gamma",), "poly": ("gamma", "degree", "coef0")}[kernel["name"]]
    return ", ".join(
        parts + [f"{key} = {number(kernel[key])}" for key in settings] + ["standardised"] * result.standardize
    )


def _proof(result: SvmResult, gap: float, converged: bool) -> str:
    return f"{gap:.1e}: " + (f"optimal to within {result.tolerance:g}" if converged else "NOT CONVERGED")


def _print_machine(out: Printer, result: SvmResult, machine: MachineResult, show: int | None) -> None:
    out.line()
    names, weights = list(machine.weights or {}), list((machine.weights or {}).values())
    places = largest(len(names), lambda at: abs(weights[at] or 0), show is None)
    terms = Column("term", ["(intercept)", *(names[at] for at in places)], True)
    out.table(
        [terms, Column("weight", [number(value) for value in [machine.intercept, *(weights[at] for at in places)]])]
    )
    if len(places) < len(names):
        out.line(f"The {len(places)} largest of {len(names):,} weights; --show all lists them all.", "dim")
    out.line()
    units = " (standardised units)" if result.standardize else ""
    sweeps = counted(machine.solver["sweeps"], "sweep") + " of coordinate ascent"
    out.facts(
        [
            (
                "Margin width",
                ("unbounded: w = 0" if machine.margin_width is None else number(machine.margin_width)) + units,
            ),
            ("Objective", number(machine.objective, 9) + units),
            ("Duality gap", _proof(result, machine.duality_gap, machine.converged)),
            ("Solver", sweeps + ", with a warm start" * machine.solver["warm_start"]),
        ]
    )
    _print_categories(out, [machine], "Rows by slack (ξ)")
    _print_vectors(out, result, machine, show)


def _print_categories(out: Printer, machines: list[MachineResult], title: str) -> None:
    out.heading(out.symbols(title))
    out.table(
        [
            Column("category", [category_name(name) for name in CATEGORIES], True),
            Column("slack", [out.symbols(slack) for slack in _SLACKS], True),
            Column("rows", [f"{sum(one.slack_counts[name] for one in machines):,}" for name in CATEGORIES]),
            Column(
                "support vectors", [f"{sum(one.support_counts[name] for one in machines):,}" for name in CATEGORIES]
            ),
            Column("meaning", _MEANINGS, True, spare=1),
        ]
    )


def _support(machine: MachineResult) -> int:
    return machine.support_counts["below_C"] + machine.support_counts["at_C"]


def _print_vectors(out: Printer, result: SvmResult, machine: MachineResult, show: int | None) -> None:
    counts, vectors = machine.support_counts, machine.first_support_vectors(show)
    split = out.symbols(f"{counts['below_C']:,} with α < C, {counts['at_C']:,} with α = C")
    out.heading(f"{counted(_support(machine), 'support vector')}: {split}")
    columns = [
        Column("row", [str(vector["row"]) for vector in vectors]),
        Column("label", [vector["label"] for vector in vectors], True),
        Column(out.symbols("α"), [number(vector["alpha"]) for vector in vectors]),
        Column(out.symbols("slack ξ"), [number(vector["slack"]) for vector in vectors]),
        Column("category", [category_name(vector["category"]) for vector in vectors], True),
    ]
    if result.points is not None:
        values = result.points[machine.members[np.flatnonzero(machine.alpha)[:show]]]
        features = zip(result.model.encoding.names, values.T.tolist(), strict=True)
        columns += [
            Column(name, [number(value, 10 if value % 1 == 0 else 6) for value in cells], spare=1)
            for name, cells in features
        ]
    if vectors:
        out.table(columns)
    if more := _support(machine) - len(vectors):
        out.line(f"... and {more:,} more; --show all lists them.", "dim")


def _print_summary(out: Printer, result: SvmResult) -> None:
    def accuracy(machine: MachineResult) -> float:
        return float((machine.metrics or {})["accuracy"])

    def ease(machine: MachineResult) -> tuple[float, float]:
        return accuracy(machine), machine.margin_width or 0

    machines = result.machines
    shown = machines if len(machines) <= _MOST_MACHINES else sorted(machines, key=ease)[:_MOST_MACHINES]
    out.line()
    out.table(
        [
            Column("negative", [machine.classes["negative"] for machine in shown], True),
            Column("positive", [machine.classes["positive"] for machine in shown], True),
            Column("accuracy", [percent(accuracy(machine)) for machine in shown]),
            Column("vectors", [f"{_support(machine):,}" for machine in shown]),
            Column("margin", [number(machine.margin_width, 4) for machine in shown], spare=2),
            Column("objective", [number(machine.objective) for machine in shown], spare=3),
            Column("gap", [f"{machine.duality_gap:.0e}" for machine in shown], spare=1),
        ]
    )
    hardest = f"The {len(shown)} hardest of {len(machines):,} pairs. " if len(shown) < len(machines) else ""
    out.line(f"{hardest}--show N adds each pair's weights and support vectors.", "dim")
    out.line()
    worst = max(abs(machine.duality_gap) for machine in machines)
    out.facts([("Largest duality gap", _proof(result, worst, all(machine.converged for machine in machines)))])
    _print_categories(out, machines, "Rows by slack (ξ), summed over the pairs")
