"""The report of `normfit regress`."""

import shlex

from normfit.errors import counted, listing
from normfit.fit.results import RegressionResult
from normfit.report.analysis import describe_errors, print_analysis
from normfit.report.common import print_reading
from normfit.report.glm import family_advice, family_facts, linked_target
from normfit.report.penalties import lasso_facts, print_search
from normfit.report.text import Printer, number, p_value
from normfit.report.weights import print_weights

_EQUATION_TERMS = 8
_EQUATION_DIGITS = 7
_LEVELS_TO_ABSORB = 1_000  # from here on, dummies take seconds


def equation(result: RegressionResult, most_terms: int = _EQUATION_TERMS) -> str:
    weights = [("", result.intercept)]
    weights += [(f" * {name}", weight) for name, weight in result.weights.items() if weight or not result.lasso]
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
    if result.absorbed:
        right_side = f"{right_side} + effects" if terms else "effects"
    if offset := result.model.encoding.offset:
        right_side += f" + {offset.name}"
    return f"{linked_target(result)} = {right_side}"


def print_regression(out: Printer, result: RegressionResult) -> None:
    print_reading(out, result)
    out.heading(equation(result))
    out.line()
    print_weights(out, result)
    out.line()
    out.facts(_facts(result))
    print_analysis(out, result)
    print_search(out, result)


def _facts(result: RegressionResult) -> list[tuple[str, str]]:
    r_squared = number(result.r_squared)
    if result.adjusted_r_squared is not None:
        r_squared += f" (adjusted {number(result.adjusted_r_squared)})"
    measure = "R² of the log" if result.model.encoding.target.kind == "log" else "R²"
    facts = [(measure if result.r_squared_centred else f"{measure} (uncentred)", r_squared)]
    if result.absorbed:
        facts.append(("Within R²", number(result.within_r_squared)))
        sizes = (f"{name} ({counted(levels, 'level')})" for name, levels in result.absorbed.items())
        facts.append(("Absorbed", listing(sizes)))
    if result.residual_df is not None:
        freedom = counted(result.residual_df, "degree") + " of freedom"
        facts.append(("Residual SD", f"{number(result.residual_sd)} on {freedom}"))
    facts.append(("RSS", number(result.rss)))
    if result.family != "gaussian":
        facts = family_facts(result)
    elif result.f_statistic is not None:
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
    can_absorb = result.family == "gaussian" and not result.lasso
    for name, levels in result.model.encoding.levels.items():
        if can_absorb and len(levels) >= _LEVELS_TO_ABSORB and name not in (result.absorbed or ()):
            facts.append(("Tip", f"--absorb {shlex.quote(name)} fits its {len(levels):,} levels faster, unlisted"))
    if result.singular:
        facts.append(("Rank", f"{result.rank:,} of {len(result.inference):,} (singular)"))
    facts += lasso_facts(result)
    if result.ridge:
        units = " on standardised columns" if result.standardize else ""
        facts.append(("Ridge", f"{number(result.ridge)}{units}; it gives no standard errors"))
    if result.solver:
        state = f"{counted(int(result.solver['steps']), 'step')}, gradient {result.solver['gradient']:.1e}"
        facts.append(("Gradient method", f"{state}; it cannot judge rank, and gives no standard errors"))
    return facts + family_advice(result) if result.family == "gaussian" else facts
