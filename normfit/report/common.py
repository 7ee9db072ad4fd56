"""The parts of a report that the commands share."""

from typing import Any

from normfit.errors import counted
from normfit.fit.results import Result
from normfit.model.metrics import Metrics
from normfit.report.text import Column, Printer, number, percent


def print_reading(out: Printer, result: Result) -> None:
    reading, rows = result.input, result.rows
    dropped = f" ({rows['dropped']:,} more dropped)" if rows["dropped"] else ""
    guessed = " (the last column)" if reading.target_is_guessed else ""
    facts = f"{counted(rows['used'], 'row')}{dropped}, {counted(reading.columns, 'column')}"
    out.line("; ".join([f"{reading.source}: {facts}", f"target {result.target}{guessed}", *reading.notes]), "dim")


def metric_facts(metrics: Metrics) -> list[tuple[str, str]]:
    if "rmse" in metrics:
        return [
            ("RMSE", number(metrics["rmse"])),
            ("MAE", number(metrics["mae"])),
            ("R²", number(metrics["r_squared"])),
        ]
    accuracy = f"{percent(metrics['accuracy'])} (the largest class alone: {percent(metrics['majority_share'])})"
    facts = [("Accuracy", accuracy), ("Balanced accuracy", percent(metrics["balanced_accuracy"]))]
    return facts + ([("AUC", number(metrics["auc"], 4))] if metrics["auc"] is not None else [])


def print_metrics(out: Printer, title: str, metrics: Metrics) -> None:
    out.heading(title)
    out.facts(metric_facts(metrics))
    if "confusion" in metrics:
        out.line()
        _print_classes(out, metrics)


def _print_classes(out: Printer, metrics: Metrics) -> None:
    """The confusion matrix, or where it is too wide, each class's commonest mistakes."""
    labels, counts = metrics["confusion"]["labels"], metrics["confusion"]["counts"]
    names = Column("actual", labels, True)
    shares = [Column(key, [percent(metrics[key][label]) for label in labels]) for key in ("recall", "precision")]
    for prefix in ("as ", ""):
        matrix = [Column(prefix + label, [f"{row[at]:,}" for row in counts]) for at, label in enumerate(labels)]
        if out.fits([names, *matrix, *shares]):
            out.table([names, *matrix, *shares])
            return

    def mistakes(actual: int) -> str:
        wrong = sorted(((-count, at) for at, count in enumerate(counts[actual]) if count and at != actual))
        return ", ".join([f"{labels[at]} ({-count:,})" for count, at in wrong[:3]] + ["..."] * (len(wrong) > 3))

    sizes = Column("rows", [f"{sum(row):,}" for row in counts])
    out.table([names, sizes, *shares, Column("mistaken for", [mistakes(at) for at in range(len(labels))], True)])


def print_validation(out: Printer, validation: dict[str, Any] | None) -> None:
    if validation is None:
        return
    candidates = validation["candidates"]
    if len(candidates) > 1:
        out.heading(f"Values tried, by {validation['metric']} on held-out rows")
        settings = [key for key in candidates[0] if key not in ("score", "chosen")]
        columns = [
            Column(key, ["inf" if one[key] is None else number(one[key]) for one in candidates]) for key in settings
        ]
        columns.append(Column(validation["metric"], [number(one["score"]) for one in candidates]))
        out.table([*columns, Column("", ["chosen" * one["chosen"] for one in candidates], True)])
    print_metrics(out, f"Held-out rows ({validation['folds']} folds, seed {validation['seed']})", validation)
