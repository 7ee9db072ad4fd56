"""The report of `normfit svm --epsilon`."""

from typing import Any

import numpy as np

from normfit.fit.svr_result import SvrResult
from normfit.report.common import print_metrics
from normfit.report.penalties import print_svm_search
from normfit.report.svm import (
    category_name,
    describe_duality_gap,
    describe_solver,
    describe_svm,
    feature_columns,
    print_support_vectors,
    print_weights,
)
from normfit.report.text import Column, Printer, number
from normfit.svm.slack import TUBE_CATEGORIES

_ERRORS = ("below epsilon", "epsilon", "above epsilon")  # in the order of TUBE_CATEGORIES


def describe_svr(result: SvrResult) -> str:
    return f"{describe_svm(result)}: {result.target} to within {number(result.epsilon)}"


def print_svr(out: Printer, result: SvrResult, show: int | None) -> None:
    """`show` is how many support vectors to list, or None for all."""
    if result.path:
        _print_path(out, result.path)
    out.heading(describe_svr(result))
    out.line()
    print_weights(out, result, result, show_all=show is None)
    out.line()
    units = " (standardised units)" if result.standardize else ""
    out.facts(
        [
            ("Objective", number(result.objective, digits=9) + units),
            ("Duality gap", describe_duality_gap([result], result.tolerance)),
            ("Solver", describe_solver(result.solver)),
        ]
    )
    _print_categories(out, result)
    _print_vectors(out, result, show)
    target = result.model.encoding.target
    scale = f", on the scale of {target.column}" if target.kind == "log" else ""
    print_metrics(out, f"Training rows{scale}", result.metrics)
    print_svm_search(out, result.cross_validation)


def _print_path(out: Printer, path: list[dict[str, Any]]) -> None:
    out.heading("Each value of C, on the training rows")
    columns = [
        Column("C", ["inf" if step["C"] is None else number(step["C"]) for step in path]),
        Column("objective", [number(step["objective"]) for step in path], drop_priority=2),
    ]
    for name in TUBE_CATEGORIES:
        counts = [f"{step['slack_counts'][name]:,}" for step in path]
        columns.append(Column(category_name(name), counts, drop_priority=1))
    columns.append(Column("RMSE", [number(step["rmse"]) for step in path]))
    if not all(step["converged"] for step in path):
        columns.append(Column("", ["" if step["converged"] else "NOT CONVERGED" for step in path], is_text=True))
    out.table(columns)
    out.line("The rest is for the last value. To choose one by held-out rows, add --cv 5.", style="dim")


def _print_categories(out: Printer, result: SvrResult) -> None:
    out.heading("Rows by their place in the tube")
    out.table(
        [
            Column("category", [category_name(name) for name in TUBE_CATEGORIES], is_text=True),
            Column("size of error", _ERRORS, is_text=True),
            Column("rows", [f"{result.slack_counts[name]:,}" for name in TUBE_CATEGORIES]),
            Column("support vectors", [f"{result.support_counts[name]:,}" for name in TUBE_CATEGORIES]),
        ]
    )


def _print_vectors(out: Printer, result: SvrResult, show: int | None) -> None:
    vectors = result.first_support_vectors(show)
    columns = [
        Column("row", [str(vector["row"]) for vector in vectors]),
        Column(out.symbols("α"), [number(vector["alpha"]) for vector in vectors]),
        Column("residual", [number(vector["residual"]) for vector in vectors]),
        Column(out.symbols("slack ξ"), [number(vector["slack"]) for vector in vectors]),
        Column("category", [category_name(vector["category"]) for vector in vectors], is_text=True),
        *feature_columns(result, np.flatnonzero(result.signed_alpha)[:show]),
    ]
    print_support_vectors(out, result.support_counts, columns, listed=len(vectors))
