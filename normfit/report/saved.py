"""The report of `normfit show`."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import PurePath

import orjson

from normfit.errors import listing, require_usage
from normfit.fit.record import Record, recorded_result
from normfit.model.description import describe_model
from normfit.model.grouped import GroupedModel
from normfit.model.models import Model, RegressionModel
from normfit.model.saved import DAMAGE, damaged_model, read_model
from normfit.model.svr import SvrModel
from normfit.report.common import print_metrics
from normfit.report.comparison import print_comparison
from normfit.report.formats import MarkdownPrinter
from normfit.report.penalties import print_svm_search
from normfit.report.results import print_result
from normfit.report.text import Printer


@dataclass(frozen=True)
class ShownModel:
    path: str
    model: Model
    record: Record

    @classmethod
    def read(cls, path: str) -> "ShownModel":
        model = read_model(path)
        label = path.encode(errors="replace").decode()
        try:
            shown = cls(label, model, describe_model(model) if model.record is None else orjson.loads(model.record))
            # A record's fields vary with the kind of fit, so the test of a sound one is that it can be printed.
            trial = MarkdownPrinter(StringIO())
            _print_one(trial, shown)
            print_comparison(trial, {label: shown.record})
        except DAMAGE:
            raise damaged_model(label) from None
        return shown


def print_models(out: Printer, models: Sequence[ShownModel]) -> None:
    if len(models) == 1:
        _print_one(out, models[0])
        return
    for shown in models:
        require_usage(
            not isinstance(shown.model, GroupedModel),
            f"{shown.path} holds a model for each group, so it has no one column. Show it by itself.",
        )
    by_title = dict(zip(_titles([shown.path for shown in models]), models, strict=True))
    print_comparison(out, {title: shown.record for title, shown in by_title.items()})
    for title, shown in by_title.items():
        if remarks := _remarks(shown):
            out.line(f"{title}: {' '.join(remarks)}", style="dim")


def _titles(paths: list[str]) -> list[str]:
    """The shortest that tell the models apart."""
    for titles in ([PurePath(path).stem for path in paths], paths):
        if len(set(titles)) == len(paths):
            return titles
    return [f"({place}) {path}" for place, path in enumerate(paths, 1)]


def _print_one(out: Printer, shown: ShownModel) -> None:
    record = shown.record
    has_report = isinstance(shown.model, RegressionModel | GroupedModel) and not isinstance(shown.model, SvrModel)
    if shown.model.record is not None and has_report:
        print_result(out, recorded_result(record, shown.model))
    else:
        print_comparison(out, {PurePath(shown.path).stem: record})
        if record.get("metrics"):
            print_metrics(out, "Training rows", record["metrics"])
        print_svm_search(out, record.get("cross_validation"))
    out.line()
    if shown.model.record is not None:
        out.line(f"Fitted by: {_command(record)}")
    for remark in _remarks(shown):
        out.line(remark)


def _command(record: Record) -> str:
    words = ["normfit", record["command"], record["input"]["source"]]
    for flag, values in record["options"].items():
        words += [word for value in values for word in (flag, value)] if values else [flag]
    return shlex.join(words)


def _remarks(shown: ShownModel) -> list[str]:
    if shown.model.record is None:
        return ["Saved without its options, fit quality or p values."]
    codes = dict.fromkeys(warning["code"] for warning in shown.record["warnings"])
    return [f"The fit warned of {listing(codes)}."] if codes else []
