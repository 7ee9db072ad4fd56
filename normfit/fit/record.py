"""What a saved model records of its fit: the result's JSON, less all that quotes rows or paths."""

from dataclasses import MISSING, fields, replace
from pathlib import PurePath
from typing import Any

import orjson

from normfit.errors import Notice
from normfit.fit.groups import Group, GroupedResult
from normfit.fit.results import RegressionResult, Result
from normfit.model.grouped import GroupedModel
from normfit.model.models import Model
from normfit.table.reading import Reading

Record = dict[str, Any]
_ROW_FIELDS = ("support_vectors", "steps")
_NESTED_RESULTS = ("groups", "machines")


def with_record(result: Result) -> Model:
    """The result's model, ready to be saved."""
    record = _without_rows(result.to_dict()) | {"options": result.given_options}
    notes = [note for note in result.input.notes if "/" not in note and "\\" not in note]  # some name a file
    record["input"] |= {"source": PurePath(result.input.source).name, "notes": notes, "skipped": []}
    return replace(result.model, record=orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY))


def _without_rows(result: Record) -> Record:
    kept = {name: value for name, value in result.items() if name not in _ROW_FIELDS}
    if kept.get("diagnostics"):
        kept["diagnostics"] = kept["diagnostics"] | {"influential": []}
    # A message may quote a cell or a path.
    if "warnings" in kept:
        kept["warnings"] = [{"code": one["code"], "columns": one["columns"]} for one in kept["warnings"]]
    if "error" in kept:
        kept["error"] = "Not fitted."
    for name in _NESTED_RESULTS:
        if name in kept:
            kept[name] = [_without_rows(part) for part in kept[name]]
    return kept


def recorded_result(record: Record, model: Model) -> RegressionResult | GroupedResult:
    """The result again, for its report. A single SVM's cannot be rebuilt, since it holds the rows."""
    kind = GroupedResult if isinstance(model, GroupedModel) else RegressionResult
    values: Record = {}
    for part in fields(kind):
        if part.metadata.get("json", True):
            if part.name in record:
                values[part.name] = record[part.name]
        elif part.default is MISSING and part.default_factory is MISSING:
            values[part.name] = None  # such as the rows
    values["model"] = model
    values["input"] = Reading(**record["input"])
    values["warnings"] = [Notice(one["code"], "", tuple(one["columns"])) for one in record["warnings"]]
    if kind is GroupedResult:
        values["groups"] = [Group(group["key"], group) for group in record["groups"]]
    return kind(**values)
