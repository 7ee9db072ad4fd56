"""The report of either fit under --by: a line for each group."""

from collections.abc import Callable
from typing import Any

from normfit.design.groups import describe_key
from normfit.errors import counted, listing
from normfit.fit.groups import Group, GroupedResult
from normfit.fit.results import RegressionResult
from normfit.fit.svm import SvmResult
from normfit.fit.svr_result import SvrResult
from normfit.report.analysis import describe_errors, print_analysis
from normfit.report.common import print_reading
from normfit.report.svm import print_svm
from normfit.report.svr import print_svr
from normfit.report.text import Column, Printer, number, percent

_MOST_GROUPS = 500  # a longer table shows the first _SHOWN_GROUPS
_SHOWN_GROUPS = 50
_MOST_WEIGHTS = 30  # no terminal is wide enough for more
_DIGITS = 5
_ERROR_DIGITS = 3


def print_groups(out: Printer, result: GroupedResult, *, vectors: int | None = 0, show_is_given: bool = False) -> None:
    """Below the table comes whatever else the options ask of each group, such as an SVM's `vectors`."""
    print_reading(out, result)
    groups = result.groups if len(result.groups) <= _MOST_GROUPS else result.groups[:_SHOWN_GROUPS]
    fitted = [group for group in result.groups if not group.error]
    out.heading(describe_groups(result))
    out.line()
    keys = [Column(name, [group.key[name] for group in groups], is_text=True) for name in result.by]
    sizes = Column("rows", [f"{group.rows['used']:,}" for group in groups])
    _print_table(out, [*keys, sizes], groups, _measures(groups, fitted[0].fields))
    if len(groups) < len(result.groups):
        out.line(f"The first {len(groups)} of {len(result.groups):,} groups; --json has them all.", style="dim")
    baselines = {f"{name}={level}" for group in fitted for name, level in group.fields.get("baselines", {}).items()}
    if baselines:
        out.line(f"Baselines: {listing(sorted(baselines))}.", style="dim")
    for group in groups:
        own = group.result
        if isinstance(own, RegressionResult) and (own.steps or own.anova or own.hypotheses or own.diagnostics):
            out.heading(f"Group {describe_key(group.key)}")
            print_analysis(out, own)
        elif isinstance(own, SvmResult) and (show_is_given or own.path):
            out.heading(f"Group {describe_key(group.key)}")
            print_svm(out, own, vectors, show_is_given)
        elif isinstance(own, SvrResult) and (show_is_given or own.path):
            out.heading(f"Group {describe_key(group.key)}")
            print_svr(out, own, vectors)


def describe_groups(result: GroupedResult) -> str:
    example = next(group for group in result.groups if not group.error)
    return f"{_kind(example.fields)} of {result.target}, for each {listing(result.by)}"


def _kind(fields: dict[str, Any]) -> str:
    if "kernel" in fields:
        return "Support vector regression" if "epsilon" in fields else "SVM"
    return {"binomial": "Logistic regression", "poisson": "Poisson regression"}.get(fields["family"], "Least squares")


def _print_table(out: Printer, first: list[Column], groups: list[Group], last: list[Column]) -> None:
    """With as many weights as fit, and their standard errors if those fit too."""
    estimates = [_estimates(group) for group in groups]
    names = list(dict.fromkeys(name for own in estimates for name in own))

    def table(count: int, *, with_errors: bool) -> list[Column]:
        weights = [Column(name, [_cell(own.get(name), with_errors) for own in estimates]) for name in names[:count]]
        return [*first, *weights, *last]

    count = min(len(names), _MOST_WEIGHTS)
    has_errors = any(error is not None for own in estimates for _, error in own.values())
    with_errors = has_errors and out.fits(table(count, with_errors=True))
    while count > 2 and not out.fits(table(count, with_errors=with_errors)):
        count -= 1
    out.table(table(count, with_errors=with_errors))
    if with_errors:
        example = next((group.result for group in groups if isinstance(group.result, RegressionResult)), None)
        kind = example and example.errors != "classical" and describe_errors(example)
        out.line(f"Standard errors are in brackets{': ' + kind.split(', ')[0] if kind else ''}.", style="dim")
    elif has_errors or count < len(names):
        left_out = [counted(len(names) - count, "more weight")] if count < len(names) else []
        left_out += ["the standard errors"] if has_errors else []
        out.line(f"--json has {' and '.join(left_out)}; --where shows one group in full.", style="dim")


def weight_lines(group: Group) -> dict[str, dict[str, Any]]:
    """By name, as in a regression's `inference`. An SVM's lines hold only the weight."""
    if "inference" in group.fields:
        return {line["name"]: line for line in group.inference}
    if not group.fields.get("weights"):
        return {}
    return {name: {"weight": weight} for name, weight in {"(intercept)": group.intercept, **group.weights}.items()}


def _estimates(group: Group) -> dict[str, tuple[float | None, float | None]]:
    """Each weight, with its standard error."""
    return {name: (line["weight"], line.get("std_error")) for name, line in weight_lines(group).items()}


def _cell(estimate: tuple[float | None, float | None] | None, with_error: bool) -> str:
    if estimate is None:
        return ""
    weight, error = estimate
    if with_error and error is not None:
        return f"{number(weight, _DIGITS)} ({number(error, _ERROR_DIGITS)})"
    return number(weight, _DIGITS)


def _measures(groups: list[Group], example: dict[str, Any]) -> list[Column]:
    def column(title: str, cell: Callable[[dict[str, Any]], str]) -> Column:
        return Column(title, ["" if group.error else cell(group.fields) for group in groups])

    def setting(name: str) -> Column:
        return column(name, lambda fields: "inf" if fields[name] is None else number(fields[name], _ERROR_DIGITS))

    if "epsilon" in example:
        columns = [setting("C"), column("RMSE", lambda fields: number(fields["metrics"]["rmse"], 4))]
    elif "kernel" in example:
        columns = [setting("C"), column("accuracy", lambda fields: percent(fields["metrics"]["accuracy"]))]
    elif example["family"] == "gaussian":
        columns = [column("R²", lambda fields: number(fields["r_squared"], 4))]
    else:
        columns = [column("deviance", lambda fields: number(fields["deviance"], _DIGITS))]
    columns += [setting(name) for name in ("ridge", "lasso") if any(group.fields.get(name) for group in groups)]
    if example["cross_validation"]:
        metric = example["cross_validation"]["metric"]
        columns.append(column(f"held-out {metric}", lambda fields: number(fields["cross_validation"][metric], 4)))
    if any(remarks := [_remark(group) for group in groups]):
        columns.append(Column("", remarks, is_text=True))
    return columns


def _remark(group: Group) -> str:
    if group.error:
        return "not fitted"
    codes = list(dict.fromkeys(warning["code"] for warning in group.warnings))
    return f"{codes[0]} +{len(codes) - 1}" if len(codes) > 1 else "".join(codes)  # all would crowd out the weights
