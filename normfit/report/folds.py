"""What a report says of the folds of a cross-validation."""

from normfit.model.metrics import Metrics
from normfit.report.text import number


def describe_folds(validation: Metrics) -> str:
    count, seed = validation["folds"], validation["seed"]
    if validation.get("time"):
        return f"{count} folds in order of {validation['time']}, each predicted from earlier rows"
    if validation.get("group"):
        return f"{count} folds of whole groups of {validation['group']}, seed {seed}"
    return f"{count} folds, seed {seed}"


def fold_facts(validation: Metrics) -> list[tuple[str, str]]:
    if validation.get("score_sd") is None:
        return []
    scores = [score for score in validation["fold_scores"] if score is not None]
    ends = f"{number(min(scores), 4)} to {number(max(scores), 4)}"
    return [("By fold", f"{validation['metric']} {ends}, SD {number(validation['score_sd'], 3)}")]


def with_scales(facts: list[tuple[str, str]], validation: Metrics) -> list[tuple[str, str]]:
    """After a log target, the metrics are not on the scale of the fit's own R²."""
    if "log_r_squared" not in validation:
        return facts
    labelled = [(name, f"{value} in the file's units") for name, value in facts]
    return [*labelled, ("R² of the log", number(validation["log_r_squared"]))]
