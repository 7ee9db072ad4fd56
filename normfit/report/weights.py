"""A regression's table of weights, and how a long one is shortened."""

from typing import Any

from normfit.errors import counted
from normfit.fit.results import RegressionResult
from normfit.report.text import MOST_WEIGHTS, Column, Printer, number, p_value, weights_to_list

Row = dict[str, Any]
_MOST_UNFOLDED_LEVELS = 12  # months still show
_MOST_FOLD_NOTES = 5


def print_weights(out: Printer, result: RegressionResult) -> None:
    rows, notes = _shortened(result)
    if rows:
        out.table(_columns(result, rows))
    for note in notes:
        out.line(note, style="dim")


def _statistic_name(result: RegressionResult) -> str:
    return "t" if result.family == "gaussian" else "z"


def _weight(result: RegressionResult, row: Row) -> str:
    if row["weight"] is not None:
        return number(row["weight"])
    is_separated = any(notice.code == "separation" and row["name"] in notice.columns for notice in result.warnings)
    return "separated" if is_separated else "dependent"


def _statistic(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if abs(value) < 1e4 else f"{value:.3g}"


def _columns(result: RegressionResult, rows: list[Row]) -> list[Column]:
    def numbers(key: str, *, digits: int) -> list[str]:
        return [number(row.get(key), digits) for row in rows]

    columns = [
        Column("term", [row["name"] for row in rows], is_text=True),
        Column("weight", [_weight(result, row) for row in rows]),
    ]
    if any("weight_per_sd" in row for row in rows):
        columns.append(Column("per SD", numbers("weight_per_sd", digits=4)))
    if any("ratio" in row for row in rows):
        columns.append(
            Column("odds ratio" if result.family == "binomial" else "rate ratio", numbers("ratio", digits=4))
        )
    if any(row["std_error"] is not None for row in result.inference):
        level = f"{100 * result.confidence:g}%"
        columns += [
            Column("std error", numbers("std_error", digits=4)),
            Column(_statistic_name(result), [_statistic(row["t"]) for row in rows], drop_priority=1),
            Column("p", [p_value(row["p_value"]) for row in rows]),
            Column(f"{level} low", numbers("ci_low", digits=5), drop_priority=2),
            Column(f"{level} high", numbers("ci_high", digits=5), drop_priority=2),
        ]
        if len(result.weights) > 1 and any(row["vif"] is not None for row in result.inference):
            columns.append(Column("VIF", numbers("vif", digits=3), drop_priority=3))
    return columns


def _shortened(result: RegressionResult) -> tuple[list[Row], list[str]]:
    """The rows to list, and notes on the rest. A lasso's zeros go first, then levels, and numeric terms last."""
    rows, notes = result.inference, []
    if len(rows) <= MOST_WEIGHTS:
        return rows, []
    if result.lasso and (zeros := sum(row["weight"] == 0 for row in rows)):
        rows = [row for row in rows if row["weight"] != 0]
        notes.append(f"Not listed: {counted(zeros, 'weight')} of exactly 0.")

    categories = _rows_by_category(result, rows)
    folded: dict[str, list[Row]] = {}
    for most_levels in (_MOST_UNFOLDED_LEVELS, 1):
        if len(rows) - sum(map(len, folded.values())) > MOST_WEIGHTS:
            folded = {term: levels for term, levels in categories.items() if len(levels) > most_levels}
    hidden = {id(row) for levels in folded.values() for row in levels}
    rows = [row for row in rows if id(row) not in hidden]
    notes += [_fold_note(term, levels) for term, levels in list(folded.items())[:_MOST_FOLD_NOTES]]
    if len(folded) > _MOST_FOLD_NOTES:
        notes.append(f"Not listed: the levels of {counted(len(folded) - _MOST_FOLD_NOTES, 'more term')}.")

    key, title = _ranking(result)
    largest = weights_to_list(rows, size=lambda row: abs(row[key] or 0))
    if len(largest) < len(rows):
        return largest, [
            *notes,
            f"The {len(largest)} largest by |{title}| of {len(rows):,} terms; --json has them all.",
        ]
    return rows, [*notes, f"--json has all {len(result.inference):,} terms."]


def _ranking(result: RegressionResult) -> tuple[str, str]:
    """The key that best compares terms, and its title."""
    if any(row["t"] for row in result.inference):
        return "t", _statistic_name(result)
    if "weight_per_sd" in result.inference[0]:
        return "weight_per_sd", "weight per SD"
    return "weight", "weight"


def _rows_by_category(result: RegressionResult, rows: list[Row]) -> dict[str, list[Row]]:
    """Those of each term that holds a category, by the term's name."""
    encoding = result.model.encoding
    terms = {name: encoding.terms[place] for name, (place, _) in zip(encoding.names, encoding.keys, strict=True)}
    categories: dict[str, list[Row]] = {}
    for row in rows:
        term = terms[row["name"]]
        if any(factor.kind == "level" for factor in term):
            categories.setdefault(":".join(factor.name for factor in term), []).append(row)
    return categories


def _fold_note(term: str, levels: list[Row]) -> str:
    weights = [row["weight"] for row in levels if row["weight"] is not None]
    note = f"Not listed: {counted(len(levels), 'level')} of {term}"
    if weights:
        note += f", with weights from {number(min(weights), 4)} to {number(max(weights), 4)}"
    if len(weights) < len(levels):
        note += f"; {len(levels) - len(weights):,} without a weight"
    return f"{note}."
