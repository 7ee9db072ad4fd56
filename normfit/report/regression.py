"""The report of `normfit regress`."""

from collections.abc import Callable
from typing import Any

from normfit.errors import counted
from normfit.fit.regression import RegressionResult
from normfit.report.common import print_reading, print_validation
from normfit.report.text import Column, Printer, largest, number, p_value

_EQUATION_TERMS, _EQUATION_DIGITS = 8, 7


def equation(result: RegressionResult, most: int = _EQUATION_TERMS) -> str:
    terms = [("", result.intercept)] + [(f" * {name}", weight) for name, weight in result.weights.items()]
    parts = [f"{'-' if w < 0 else '+'} {number(abs(w), _EQUATION_DIGITS)}{name}" for name, w in terms if w is not None]
    more = f" ... ({counted(len(parts) - most, 'more term')})" if len(parts) > most else ""
    right = " ".join(parts[:most]) or "+ 0"
    return f"{result.target} = {'-' * (right[0] == '-')}{right[2:]}{more}"


def print_regression(out: Printer, result: RegressionResult) -> None:
    print_reading(out, result)
    out.heading(equation(result))
    out.line()
    _print_weights(out, result)
    out.line()
    out.facts(_facts(result))
    print_validation(out, result.cross_validation)


def _print_weights(out: Printer, result: RegressionResult) -> None:
    table, has_errors = result.inference, any(row["std_error"] is not None for row in result.inference)
    ranking = "t" if any(row["t"] for row in table) else "weight"
    rows = [table[at] for at in largest(len(table), lambda at: abs(table[at][ranking] or 0))]

    def column(title: str, key: str, show: Callable[[Any], str], spare: int = 0) -> Column:
        return Column(title, [show(row[key]) for row in rows], spare=spare)

    columns = [
        Column("term", [row["name"] for row in rows], True),
        column("weight", "weight", lambda weight: "dependent" if weight is None else number(weight)),
    ]
    if has_errors:
        level = f"{100 * result.confidence:g}%"
        columns += [
            column("std error", "std_error", lambda value: number(value, 4)),
            column(
                "t",
                "t",
                lambda value: "-" if value is None else f"{value:.2f}" if abs(value) < 1e4 else f"{value:.3g}",
                1,
            ),
            column("p", "p_value", p_value),
            column(f"{level} low", "ci_low", lambda value: number(value, 5), 2),
            column(f"{level} high", "ci_high", lambda value: number(value, 5), 2),
        ]
        if len(result.weights) > 1:
            columns.append(column("VIF", "vif", lambda value: number(value, 3), 3))
    out.table(columns)
    if len(rows) < len(table):
        out.line(f"The {len(rows)} largest by |{ranking}| of {len(table):,} terms; --json has them all.", "dim")


def _facts(result: RegressionResult) -> list[tuple[str, str]]:
    adjusted = "" if result.adjusted_r_squared is None else f" (adjusted {number(result.adjusted_r_squared)})"
    facts = [("R²" if result.r_squared_centred else "R² (uncentred)", number(result.r_squared) + adjusted)]
    if result.residual_df is not None:
        freedom = counted(result.residual_df, "degree") + " of freedom"
        facts.append(("Residual SD", f"{number(result.residual_sd)} on {freedom}"))
    facts.append(("RSS", number(result.rss)))
    if result.f_statistic is not None:
        name = "F" if result.errors == "classical" else "F (Wald)"
        facts.append((name, f"{number(result.f_statistic)} (p {p_value(result.f_p_value)})"))
    elif result.clusters and result.rank and result.clusters < result.rank:
        facts.append(("F (Wald)", "undefined: it needs more groups than weights"))
    if result.aic is not None:
        facts.append(("AIC, BIC", f"{number(result.aic)}, {number(result.bic)}"))
    if result.errors in ("hc3", "cluster"):
        facts.append(("Errors", "robust (HC3)" if result.errors == "hc3" else f"clustered, {result.clusters:,} groups"))
    if result.singular:
        facts.append(("Rank", f"{result.rank:,} of {len(result.inference):,} (singular)"))
    if result.ridge:
        units = " on standardised columns" if result.standardize else ""
        facts.append(("Ridge", f"{number(result.ridge)}{units}; it gives no standard errors"))
    if result.solver:
        state = f"{counted(int(result.solver['steps']), 'step')}, gradient {result.solver['gradient']:.1e}"
        facts.append(("Gradient method", f"{state}; it cannot judge rank, and gives no standard errors"))
    return facts
