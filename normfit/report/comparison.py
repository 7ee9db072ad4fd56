"""Models side by side, as in a paper: a column for each, with its weights above and its fit below."""

from collections.abc import Mapping
from typing import Any

from normfit.errors import counted, listing
from normfit.fit.record import Record
from normfit.report.formats import CsvPrinter
from normfit.report.text import MOST_WEIGHTS, Column, Printer, number, p_value, percent

_DIGITS = 5
_ERROR_DIGITS = 3
_STAR_LEVELS = (0.05, 0.01, 0.001)  # a star for each that p is below
_FAMILIES = {"gaussian": "least squares", "binomial": "logistic", "poisson": "Poisson"}
_ERRORS = {"hc3": "robust (HC3)", "hac": "Newey-West", "cluster": "clustered"}
_OPTIONS = {"--where": "Where", "--weights": "Weighted by", "--offset": "Offset"}
_MEASURES = {
    "adjusted_r_squared": "Adjusted R²",
    "within_r_squared": "Within R²",
    "residual_sd": "Residual SD",
    "deviance": "Deviance",
    "aic": "AIC",
    "bic": "BIC",
    "margin_width": "Margin width",
    "objective": "Objective",
}


def print_comparison(out: Printer, records: Mapping[str, Record]) -> None:
    """`records` are by the titles of their columns."""
    estimates = {title: _estimates(record) for title, record in records.items()}
    facts = {title: _facts(record) for title, record in records.items()}
    terms = list(dict.fromkeys(term for own in estimates.values() for term in own))
    every_label = dict.fromkeys(label for own in facts.values() for label in own)
    labels = [label for label in every_label if any(own.get(label) for own in facts.values())]
    if isinstance(out, CsvPrinter):
        out.table(_spreadsheet_columns(terms, labels, estimates, facts))
        return

    names: list[str] = []
    cells: dict[str, list[str]] = {title: [] for title in records}
    has_errors = any(row.get("std_error") is not None for own in estimates.values() for row in own.values())
    for term in terms[:MOST_WEIGHTS]:
        names += [term, ""] if has_errors else [term]
        for title, own in estimates.items():
            cells[title].append(_starred_weight(own.get(term)))
            if has_errors:
                cells[title].append(_bracketed_error(own.get(term)))
    gap = [""] if terms else []
    columns = [Column("", [*names, *gap, *map(out.symbols, labels)], is_text=True)]
    for title, own_facts in facts.items():
        columns.append(Column(title, [*cells[title], *gap, *(own_facts.get(label, "") for label in labels)]))
    out.table(columns)

    if has_errors:
        has_p = any(row.get("p_value") is not None for own in estimates.values() for row in own.values())
        stars = ", ".join(f"{'*' * count} p < {level}" for count, level in enumerate(_STAR_LEVELS, 1))
        out.line("Standard errors are in brackets." + (f" {stars}." if has_p else ""), style="dim")
    if len(terms) > MOST_WEIGHTS:
        out.line(f"Not listed: {counted(len(terms) - MOST_WEIGHTS, 'more term')}; --format csv has all.", style="dim")


def _spreadsheet_columns(
    terms: list[str], labels: list[str], estimates: dict[str, dict[str, Record]], facts: dict[str, dict[str, str]]
) -> list[Column]:
    """Plain numbers, since a spreadsheet takes stars for text, and brackets for a minus sign."""
    columns = [Column("term", [*terms, *labels], is_text=True)]
    for title, own in estimates.items():
        rows = [own.get(term, {}) for term in terms]
        weights = [_optional(row.get("weight")) for row in rows]
        columns.append(Column(title, [*weights, *(facts[title].get(label, "") for label in labels)]))
        errors = [_optional(row.get("std_error")) for row in rows]
        p_values = ["" if row.get("p_value") is None else p_value(row["p_value"]) for row in rows]
        for name, cells in (("std error", errors), ("p", p_values)):
            if any(cells):
                columns.append(Column(f"{title} {name}", cells + [""] * len(labels)))
    return columns


def _optional(value: float | None) -> str:
    return "" if value is None else number(value)


def _estimates(record: Record) -> dict[str, Record]:
    if "inference" in record:
        return {row["name"]: row for row in record["inference"]}
    if not record.get("weights"):
        return {}
    weights = {"(intercept)": record["intercept"], **record["weights"]}
    return {name: {"weight": weight} for name, weight in weights.items()}


def _starred_weight(row: Record | None) -> str:
    if row is None:
        return ""
    p = row.get("p_value")
    return number(row["weight"], _DIGITS) + "*" * sum(p is not None and p < level for level in _STAR_LEVELS)


def _bracketed_error(row: Record | None) -> str:
    if row is None or row.get("std_error") is None:
        return ""
    return f"({number(row['std_error'], _ERROR_DIGITS)})"


def _facts(record: Record) -> dict[str, str]:
    """Every label, in the table's order. A blank stands for what this model does not have."""
    kernel: dict[str, Any] = record.get("kernel", {})
    metrics = record.get("metrics") or {}
    options = record["options"] or {}
    is_centred = record.get("r_squared_centred", True)
    r_squared = _optional(record.get("r_squared", metrics.get("r_squared")))
    machine = "SVR" if "epsilon" in record else "SVM"
    facts = {
        "Target": record["target"],
        "Positive class": record.get("positive") or (record.get("classes") or {}).get("positive", ""),
        "Classes": str(len(record["labels"])) if len(record.get("labels") or ()) > 2 else "",
        "Model": f"{kernel['name']} {machine}" if kernel else _FAMILIES.get(record.get("family", ""), ""),
        "C": (_optional(record["C"]) or "inf") if "C" in record else "",
        "gamma": _optional(kernel.get("gamma")),
        **{name: _optional(kernel.get(name)) if kernel.get("name") == "poly" else "" for name in ("degree", "coef0")},
        "epsilon": _optional(record.get("epsilon")),
        **{name.title(): _optional(record.get(name) or None) for name in ("ridge", "lasso")},
        **{label: listing(options.get(flag, ())) for flag, label in _OPTIONS.items()},
        "Imputed": "yes" if "--impute" in options else "",
        "Standardised": "yes" if record.get("standardize") else "",
        "Absorbed": listing(record.get("absorbed") or ()),
        "Errors": _ERRORS.get(record.get("errors", ""), record.get("errors") or ""),
        "Clustered by": listing(record.get("cluster_columns", ())),
        "Rows": f"{record['rows']['used']:,}" if "rows" in record else "",
        "R²": r_squared if is_centred else "",
        "R² (uncentred)": "" if is_centred else r_squared,
        **{label: _optional(record.get(name)) for name, label in _MEASURES.items()},
        "Training accuracy": percent(metrics["accuracy"]) if "accuracy" in metrics else "",
    }
    if validation := record.get("cross_validation"):
        facts[f"Held-out {validation['metric']}"] = number(validation[validation["metric"]])
    return facts | {f"Baseline of {name}": level for name, level in record.get("baselines", {}).items()}
