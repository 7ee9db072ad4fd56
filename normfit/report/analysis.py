"""The parts of a regression's report that options add: the working, tests and diagnostics."""

import math
from collections.abc import Sequence
from typing import Any

from normfit.errors import counted
from normfit.fit.results import RegressionResult
from normfit.report.text import Column, Printer, number, p_value

_SIGNIFICANT = 0.05
_SIGNIFICANT_Z = 1.645  # one-sided, as Durbin and Watson's tables are
_SLIGHT_CORRELATION = 0.1  # however many rows prove it, so little hardly changes a standard error
_FEWEST_SERIAL_ROWS = 15  # where those tables start
_LARGE_COOKS_DISTANCE = 1.0  # leaving the row out moves the weights to about the edge of their 50% region

Record = dict[str, Any]


def describe_errors(result: RegressionResult) -> str | None:
    """None for classical errors."""
    if result.errors == "hc3":
        return "robust (HC3)"
    if result.errors == "hac":
        return f"Newey-West, {counted(result.lags or 0, 'lag')}"
    if result.errors != "cluster":
        return None
    groups = f"{result.clusters:,} groups" + (" in the smaller" if len(result.cluster_columns) > 1 else "")
    return f"clustered by {' and '.join(result.cluster_columns)}, {groups}"


def print_analysis(out: Printer, result: RegressionResult) -> None:
    if result.steps:
        _print_steps(out, result, result.steps)
    if result.anova:
        _print_anova(out, result, result.anova)
    if result.hypotheses:
        _print_hypotheses(out, result.hypotheses)
    if result.diagnostics:
        _print_diagnostics(out, result, result.diagnostics)


def _numbers(title: str, values: Sequence[float | None]) -> Column:
    return Column(title, [number(value) for value in values])


def _print_matrix(out: Printer, title: str, labels: Sequence[str], columns: Sequence[Column]) -> None:
    """In panels, each with as many columns as fit."""
    out.heading(title)
    panel = [Column("", labels, is_text=True)]
    for column in columns:
        if len(panel) > 1 and not out.fits([*panel, column]):
            out.table(panel)
            out.line()
            panel = panel[:1]
        panel.append(column)
    out.table(panel)


def _print_steps(out: Printer, result: RegressionResult, steps: Record) -> None:
    names = steps["columns"]

    def columns_of(matrix: list[list[float]]) -> list[Column]:
        return [_numbers(name, values) for name, values in zip(names, zip(*matrix, strict=True), strict=True)]

    data = [*columns_of(steps["x"]), _numbers(f"y: {result.target}", steps["y"])]
    left, right, title = "X'X", "X'y", "X and y"
    if steps["row_weights"]:
        data.append(_numbers("W", steps["row_weights"]))
        left, right, title = "X'WX", "X'Wy", "X, y and the row weights W"
    shown = len(steps["y"])
    if shown < result.rows["used"]:
        title += f", the first {shown} of {result.rows['used']:,} rows"
    _print_matrix(out, f"Step 1: {title}", [str(row + 1) for row in range(shown)], data)

    sums, title = [*columns_of(steps["xtx"]), _numbers(right, steps["xty"])], f"{left} and {right}"
    if steps["penalty"]:
        sums.append(_numbers("P", steps["penalty"]))
        title += ", and the ridge's diagonal P"
        left += " + P"
    _print_matrix(out, f"Step 2: {title}", names, sums)

    if steps["inverse"]:
        _print_matrix(out, f"Step 3: the inverse of {left}", names, columns_of(steps["inverse"]))
        title = f"w = inverse({left}) {right}"
    else:
        out.heading(f"Step 3: {left} has no inverse")
        out.line(f"Its rank is {result.rank} of {len(names)}: some columns of X are combinations of earlier ones.")
        title = "w, from the equations of the other columns"
    _print_matrix(out, f"Step 4: {title}", names, [_numbers("w", [row["weight"] for row in result.inference])])


def _test_columns(table: list[Record], titles: dict[str, str]) -> list[Column]:
    """Of these keys, those that some row has a value for; then the test."""
    statistic = {"chi_square": "chi-square"} if "chi_square" in table[0] else {"f": "F"}
    columns = [Column("df", [f"{row['df']:,}" for row in table])]
    for key, title in (titles | statistic).items():
        values = [row.get(key) for row in table]
        if any(value is not None for value in values):
            columns.append(_numbers(title, values))
    return [*columns, Column("p", [p_value(row["p_value"]) for row in table])]


def _print_anova(out: Printer, result: RegressionResult, table: list[Record]) -> None:
    kind = "Wald tests"
    if result.errors == "classical":
        kind = "F tests" if result.family == "gaussian" else "likelihood ratios"
    out.heading(f"Each term after the others (type II, {kind})")
    terms = Column("term", [row["term"] for row in table], is_text=True)
    out.table([terms, *_test_columns(table, {"sum_squares": "sum of squares"})])


def _print_hypotheses(out: Printer, table: list[Record]) -> None:
    out.heading("Hypotheses (a small p speaks against one)")
    texts = Column("hypothesis", [row["text"] for row in table], is_text=True)
    out.table([texts, *_test_columns(table, {"estimate": "left - right", "std_error": "std error"})])


def _read_durbin_watson(statistic: float, result: RegressionResult) -> str:
    if result.rows["used"] < _FEWEST_SERIAL_ROWS:
        return "too few rows to judge"
    correlation = 1 - statistic / 2  # of each residual with the next, roughly
    if abs(correlation) < max(_SIGNIFICANT_Z / math.sqrt(result.rows["used"]), _SLIGHT_CORRELATION):
        return "little sign that neighbouring rows err together"
    pattern = "err together" if correlation > 0 else "err in turn"
    advice = "; for a series, try --hac" if result.errors in ("classical", "hc3") else ""
    return f"neighbouring rows {pattern}{advice}"


def _read_breusch_pagan(test: Record, errors: str | None) -> str:
    if test["p_value"] is None:
        return "undefined: the design or the size of the residuals never varies"
    verdict = "little sign of unequal variances"
    if test["p_value"] < _SIGNIFICANT:
        verdict = "variances differ" + ("; try --robust" if errors == "classical" else ", as these errors allow")
    return f"{number(test['statistic'], 4)} (p {p_value(test['p_value'])}): {verdict}"


def _read_leave_one_out(diagnostics: Record) -> str:
    if rows := diagnostics["full_leverage_rows"]:
        return f"undefined: the others cannot predict {counted(rows, 'row')} of leverage 1"
    left_out, fitted = (number(diagnostics[key], 4) for key in ("leave_one_out_rmse", "rmse"))
    return f"{left_out} on a row left out, against {fitted} on those fitted"


def _print_diagnostics(out: Printer, result: RegressionResult, diagnostics: Record) -> None:
    out.heading("Diagnostics")
    durbin_watson = diagnostics["durbin_watson"]
    if durbin_watson is None:
        out.line("The fit is perfect, so there are no residuals to check.")
        return
    out.facts(
        [
            ("Durbin-Watson", f"{durbin_watson:.2f}: {_read_durbin_watson(durbin_watson, result)}"),
            ("Breusch-Pagan", _read_breusch_pagan(diagnostics["breusch_pagan"], result.errors)),
            ("Leave-one-out RMSE", _read_leave_one_out(diagnostics)),
        ]
    )
    if rows := diagnostics["influential"]:
        _print_influential(out, rows)


def _print_influential(out: Printer, rows: list[Record]) -> None:
    out.heading("Most influential rows")
    titles = {key: key for key in ("residual", "studentized", "leverage")} | {"cooks_distance": "Cook's distance"}
    measures = [Column(title, [number(row[key], 4) for row in rows]) for key, title in titles.items()]
    out.table([Column("row", [str(row["row"]) for row in rows]), *measures])
    if rows[0]["cooks_distance"] > _LARGE_COOKS_DISTANCE:
        out.line(f"Row {rows[0]['row']} alone moves the fit far (a distance above 1). Check its values.")
    else:
        out.line("No row listed moves the fit far by itself (a distance above 1).")
