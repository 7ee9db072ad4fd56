"""Between a caller's pandas objects and normfit's rows: indexes, labels and blocks of output."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from normfit.model.grouped import GroupedModel
from normfit.model.models import Model
from normfit.model.predictor import Columns
from normfit.table.block import Levels
from normfit.table.formats import Data

_TRUTHS = {"true": True, "false": False}


def as_rows(data: Data) -> Data:
    """A dict of single values is one row."""
    if isinstance(data, Mapping) and data and all(np.ndim(value) == 0 for value in data.values()):
        return pd.DataFrame([data])
    return data


def index_of(data: Data) -> "pd.Index[Any] | None":
    features = data[0] if isinstance(data, tuple) and len(data) == 2 else data
    return features.index if isinstance(features, pd.DataFrame | pd.Series) else None


def _as_number(label: str) -> object:
    """The class `rest` stays text."""
    for convert in (int, float):
        try:
            return convert(label)
        except ValueError:
            continue
    return label


def label_reader(model: Model) -> Callable[[str], object]:
    """From a class's name to its label, in the type that the target had."""
    models = model.models if isinstance(model, GroupedModel) else [model]
    classes = {label for one in models for label in getattr(one, "classes", ())}
    target = model.encoding.target.column
    is_condition = target in model.encoding.derived
    if is_condition:
        return lambda label: label == "1"
    if model.encoding.columns[target].role == "numbered label":
        return _as_number
    if not model.encoding.columns[target].held_as_text and sorted(map(str.casefold, classes)) == sorted(_TRUTHS):
        return lambda label: _TRUTHS[label.casefold()]
    return str


def as_frame(blocks: Iterable[Columns], read_label: Callable[[str], object] = str) -> pd.DataFrame:
    def cells(name: str, column: Any) -> Any:
        if not isinstance(column, Levels):
            return column
        return np.array(column.spelt(read_label if name == "prediction" else str, None), dtype=object)

    parts = [pd.DataFrame({name: cells(name, column) for name, column in block.items()}) for block in blocks]
    return pd.concat(parts, ignore_index=True).infer_objects()


def with_index(frame: pd.DataFrame, index: "pd.Index[Any] | None") -> pd.DataFrame:
    """`frame` has the column `row`, which counts the caller's rows from 1."""
    return frame if index is None else frame.set_axis(index[frame["row"].to_numpy() - 1])


def weights_table(fields: Mapping[str, Any]) -> pd.DataFrame:
    """From a result's JSON fields: a row for each weight, of each group or machine."""
    if groups := fields.get("groups"):
        fitted = [group for group in groups if "error" not in group]
        keys = [tuple(group["key"].values()) for group in fitted]
        return pd.concat(map(weights_table, fitted), keys=keys, names=fields["by"])
    if machines := fields.get("machines"):
        pairs = [(machine["classes"]["negative"], machine["classes"]["positive"]) for machine in machines]
        return pd.concat(map(weights_table, machines), keys=pairs, names=["negative", "positive"])
    lines = fields.get("inference")
    if lines is None:
        weights = {"(intercept)": fields["intercept"], **(fields["weights"] or {})}
        lines = [{"name": name, "weight": weight} for name, weight in weights.items()]
    return pd.DataFrame(lines).set_index("name").rename_axis("term").astype(float)
