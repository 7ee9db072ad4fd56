"""The parts of a report that the commands share."""

from collections.abc import Sequence
from typing import Any

from normfit.errors import counted
from normfit.fit.results import Result
from normfit.model.metrics import Metrics
from normfit.report.folds import describe_folds, fold_facts, with_scales
from normfit.report.text import Column, Printer, number, percent

_LISTED_MISTAKES = 3


def print_reading(out: Printer, result: Result) -> None:
    reading = result.input
    rows = counted(result.rows["used"], "row")
    if result.rows["dropped"]:
        rows += f" ({result.rows['dropped']:,} more dropped)"
    target = f"target {result.target}"
    if reading.target_is_guessed:
        target += " (the last column)"
    size = f"{reading.source}: {rows}, {counted(reading.columns, 'column')}"
    out.line("; ".join([size, target, *reading.notes]), style="dim")


def print_prediction_summary(out: Printer, summary: dict[str, Any]) -> None:
    reading = summary["input"]
    if reading["skipped_count"]:
        out.line(
            "; ".join([f"{reading['source']}: {counted(sum(summary['rows'].values()), 'row')}", *reading["notes"]]),
            style="dim",
        )
    if metrics := summary["metrics"]:
        scope = f"{metrics['rows']:,} of {counted(sum(summary['rows'].values()), 'row')}"
        if "threshold" in metrics:
            scope += f", threshold {number(metrics['threshold'])}"
        print_metrics(out, f"Against the file's target ({scope})", metrics, _probability_facts(metrics))


def _probability_facts(metrics: Metrics) -> list[tuple[str, str]]:
    """What a threshold is chosen by. Other reports leave these to the JSON."""
    if "log_loss" not in metrics:
        return []
    titles = {"average_precision": "Average precision", "f1": "F1"}
    return [(title, number(metrics[key], digits=4)) for key, title in titles.items() if metrics[key] is not None]


def metric_facts(metrics: Metrics) -> list[tuple[str, str]]:
    losses = (("log_loss", "Log loss"), ("mean_deviance", "Mean deviance"))
    facts = [(title, number(metrics[key])) for key, title in losses if key in metrics]
    if "rmse" in metrics:
        return [
            *facts,
            ("RMSE", number(metrics["rmse"])),
            ("MAE", number(metrics["mae"])),
            ("R²", number(metrics["r_squared"])),
        ]
    accuracy = f"{percent(metrics['accuracy'])} (the largest class alone: {percent(metrics['majority_share'])})"
    facts += [("Accuracy", accuracy), ("Balanced accuracy", percent(metrics["balanced_accuracy"]))]
    if metrics["auc"] is not None:
        facts.append(("AUC", number(metrics["auc"], digits=4)))
    return facts


def print_metrics(out: Printer, title: str, metrics: Metrics, more_facts: Sequence[tuple[str, str]] = ()) -> None:
    out.heading(title)
    out.facts([*with_scales(metric_facts(metrics), metrics), *fold_facts(metrics), *more_facts])
    if "confusion" in metrics:
        out.line()
        _print_classes(out, metrics)


def _print_classes(out: Printer, metrics: Metrics) -> None:
    """The confusion matrix, or where it is too wide, each class's commonest mistakes."""
    labels = metrics["confusion"]["labels"]
    counts = metrics["confusion"]["counts"]
    actual = Column("actual", labels, is_text=True)
    rates = [Column(key, [percent(metrics[key][label]) for label in labels]) for key in ("recall", "precision")]
    for prefix in ("as ", ""):  # the clearer titles, if there is room
        predicted = [
            Column(prefix + label, [f"{row[index]:,}" for row in counts]) for index, label in enumerate(labels)
        ]
        matrix = [actual, *predicted, *rates]
        if out.fits(matrix):
            out.table(matrix)
            return
    sizes = Column("rows", [f"{sum(row):,}" for row in counts])
    mistakes = [
        _commonest_mistakes(label, dict(zip(labels, row, strict=True)))
        for label, row in zip(labels, counts, strict=True)
    ]
    out.table([actual, sizes, *rates, Column("mistaken for", mistakes, is_text=True)])


def _commonest_mistakes(actual: str, predicted: dict[str, int]) -> str:
    wrong = [label for label, count in predicted.items() if count and label != actual]
    wrong.sort(key=lambda label: predicted[label], reverse=True)
    parts = [f"{label} ({predicted[label]:,})" for label in wrong[:_LISTED_MISTAKES]]
    if len(wrong) > _LISTED_MISTAKES:
        parts.append("...")
    return ", ".join(parts)


def print_validation(out: Printer, validation: dict[str, Any] | None) -> None:
    if validation is None:
        return
    if len(validation["candidates"]) > 1:
        _print_candidates(out, validation["candidates"], validation["metric"])
    print_metrics(out, f"Held-out rows ({describe_folds(validation)})", validation)


def _print_candidates(out: Printer, candidates: list[dict[str, Any]], metric: str) -> None:
    out.heading(f"Values tried, by {metric} on held-out rows")
    settings = [key for key in candidates[0] if key not in ("score", "score_sd", "chosen")]
    columns = []
    for setting in settings:
        values = [candidate[setting] for candidate in candidates]
        # JSON has no infinity, so a result holds None for it.
        columns.append(Column(setting, ["inf" if value is None else number(value) for value in values]))
    columns.append(Column(metric, [number(candidate["score"]) for candidate in candidates]))
    if any(candidate["score_sd"] is not None for candidate in candidates):
        columns.append(Column("SD by fold", [number(candidate["score_sd"], 3) for candidate in candidates]))
    columns.append(Column("", ["chosen" if candidate["chosen"] else "" for candidate in candidates], is_text=True))
    out.table(columns)
