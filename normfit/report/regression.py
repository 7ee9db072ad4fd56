"""The report of `normfit regress`."""

from normfit.errors import counted, listing
from normfit.fit.results import RegressionResult
from normfit.report.analysis import describe_errors, print_analysis
from normfit.report.common import print_reading, print_validation
from normfit.report.text import Column, Printer, number, p_value, weights_to_list

_EQUATION_TERMS = 8
_EQUATION_DIGITS = 7


def equation(result: RegressionResult, most_terms: int = _EQUATION_TERMS) -> str:
    weights = [("", result.intercept)]
    weights += [(f" * {name}", weight) for name, weight in result.weights.items()]
    terms: list[str] = []
    for suffix, weight in weights:
        if weight is None:
            continue
        sign = "-" if weight < 0 else "+"
        term = number(abs(weight), _EQUATION_DIGITS) + suffix
        if terms:
            terms.append(f"{sign} {term}")
        else:
            terms.append(f"{sign}{term}".removeprefix("+"))
    right_side = " ".join(terms[:most_terms]) or "0"
    if len(terms) > most_terms:
        right_side += f" ... ({counted(len(terms) - most_terms, 'more term')})"
    if offset := result.model.encoding.offset:
        right_side += f" + {offset.name}"
    return f"{result.target} = {right_side}"


def print_regression(out: Printer, result: RegressionResult) -> None:
    print_reading(out, result)
    out.heading(equation(result))
    out.line()
    _print_weights(out, result)
    out.line()
    out.facts(_facts(result))
    print_analysis(out, result)
    print_validation(out, result.cross_validation)


def _weight(value: float | None) -> str:
    return "dependent" if value is None else number(value)


def _t_statistic(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if abs(value) < 1e4 else f"{value:.3g}"


def _print_weights(out: Printer, result: RegressionResult) -> None:
    all_rows = result.inference
    ranked_by = "t" if any(row["t"] for row in all_rows) else "weight"
    rows = weights_to_list(all_rows, size=lambda row: abs(row[ranked_by] or 0))

    def numbers(key: str, *, digits: int) -> list[str]:
        return [number(row[key], digits) for row in rows]

    columns = [
        Column("term", [row["name"] for row in rows], is_text=True),
        Column("weight", [_weight(row["weight"]) for row in rows]),
    ]
    if any(row["std_error"] is not None for row in all_rows):
        level = f"{100 * result.confidence:g}%"
        columns += [
            Column("std error", numbers("std_error", digits=4)),
            Column("t", [_t_statistic(row["t"]) for row in rows], drop_priority=1),
            Column("p", [p_value(row["p_value"]) for row in rows]),
            Column(f"{level} low", numbers("ci_low", digits=5), drop_priority=2),
            Column(f"{level} high", numbers("ci_high", digits=5), drop_priority=2),
        ]
        if len(result.weights) > 1:
            columns.append(Column("VIF", numbers("vif", digits=3), drop_priority=3))
    out.table(columns)
    if len(rows) < len(all_rows):
        note = f"The {len(rows)} largest by |{ranked_by}| of {len(all_rows):,} terms; --json has them all."
        out.line(note, style="dim")


def _facts(result: RegressionResult) -> list[tuple[str, str]]:
    r_squared = number(result.r_squared)
    if result.adjusted_r_squared is not None:
        r_squared += f" (adjusted {number(result.adjusted_r_squared)})"
    facts = [("R²" if result.r_squared_centred else "R² (uncentred)", r_squared)]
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
    if errors := describe_errors(result):
        facts.append(("Errors", errors))
    if result.baselines:
        facts.append(("Baselines", listing(f"{name}={level}" for name, level in result.baselines.items())))
    if result.singular:
        facts.append(("Rank", f"{result.rank:,} of {len(result.inference):,} (singular)"))
    if result.ridge:
        units = " on standardised columns" if result.standardize else ""
        facts.append(("Ridge", f"{number(result.ridge)}{units}; it gives no standard errors"))
    if result.solver:
        state = f"{counted(int(result.solver['steps']), 'step')}, gradient {result.solver['gradient']:.1e}"
        facts.append(("Gradient method", f"{state}; it cannot judge rank, and gives no standard errors"))
    return facts
