"""Applying a model to a table, as a stream."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from normfit.engine.passes import Engine
from normfit.errors import InputError, Notice, UsageError, listing
from normfit.fit.matching import check_units, expected_by, has_target, matched_names, missing_rules
from normfit.model.glm import GlmModel
from normfit.model.grouped import GroupedModel
from normfit.model.grouped_predictor import GroupedPredictor, share_a_positive_class
from normfit.model.metrics import Metrics
from normfit.model.models import Model, RegressionModel, SvmModel
from normfit.model.predictor import Columns, Predictor, Tally
from normfit.model.svr import SvrModel
from normfit.options import Names, PredictOptions, as_list
from normfit.table.block import Levels, Use
from normfit.table.formats import Data
from normfit.table.opening import open_table, renamed, revised
from normfit.table.reader import Doubt
from normfit.table.reading import describe_reading
from normfit.table.scan import BlockReader, Evidence, confirm, confirm_totals, unproven_totals
from normfit.table.table import Part, Table


@dataclass(frozen=True)
class _Predict:
    reader: BlockReader
    predictor: Predictor | GroupedPredictor
    kept: Mapping[str, str]

    def __call__(self, part: Part) -> tuple[Columns, Tally, Evidence]:
        block, locate, evidence = self.reader.read(part)
        columns, tally = self.predictor(block, locate)
        return {name: block.as_typed[column] for name, column in self.kept.items()} | columns, tally, evidence


class Prediction:
    """Read `blocks` to the end; then `summary` is whole."""

    def __init__(self, model: Model, data: Data, options: PredictOptions, engine: Engine) -> None:
        encoding = model.encoding
        self._model = model
        self._interval = options.interval
        self._threshold = options.threshold
        if options.threshold is not None:
            _require_one_probability(model)
        self._engine = engine
        self._precision = _precision_column(model) if options.interval else None
        table = open_table(data, options.reading, expected_by(encoding), engine, list(missing_rules(encoding)))
        optional = [name for name in (*encoding.target_columns, self._precision) if name is not None]
        self._table = table = renamed(table, matched_names(encoding, optional, table), engine)
        if self._precision and self._precision not in table.finder:
            raise InputError(
                f"--interval needs each row's weight, and {table.label} has no column '{self._precision}'."
            )
        outputs = self._predictor().outputs
        self._kept = _kept_columns(table, options.keep, taken=["row", *outputs])
        self.names = ["row", *self._kept, *outputs]
        self._summary: dict[str, Any] = {}

    def _predictor(self) -> Predictor | GroupedPredictor:
        model, table = self._model, self._table
        decimal = "," if table.has_decimal_commas else "."
        settings = self._interval, has_target(model.encoding, table), decimal, self._threshold
        return GroupedPredictor(model, *settings) if isinstance(model, GroupedModel) else Predictor(model, *settings)

    def blocks(self) -> Iterator[Columns]:
        """After a doubt, the table is read again, and the rows that are out already are passed over."""
        rows_out = parts_out = 0
        while True:
            try:
                rows_seen = 0
                for part, (count, columns) in enumerate(self._pass(), 1):
                    first_new = max(rows_out - rows_seen, 0)
                    rows_seen += count
                    if rows_seen > rows_out:
                        new = {name: _from_row(column, first_new) for name, column in columns.items()}
                        yield {"row": np.arange(rows_out + 1, rows_seen + 1), **new}
                        rows_out, parts_out = rows_seen, part
                return
            except Doubt as doubt:
                remedy = doubt.remedy
            earlier = self._table
            self._table = revised(earlier, Doubt(remedy), self._engine)
            if rows_out:
                _require_same_rows(earlier, self._table, parts_out)
                _require_same_reading(earlier, self._table, self._model, rows_out)

    def _pass(self) -> Iterator[tuple[int, Columns]]:
        table, encoding, predictor = self._table, self._model.encoding, self._predictor()
        check_units(encoding, table)
        uses = encoding.uses(with_target=predictor.has_target) + [Use(name, "as typed") for name in self._kept.values()]
        if self._precision and self._precision not in (use.column for use in uses if use.role == "number"):
            uses.append(Use(self._precision, "number"))
        dates = [use.column for use in uses if use.role == "date"]
        task = _Predict(BlockReader.of(table, list(dict.fromkeys(uses)), dates), predictor, self._kept)
        total, all_evidence = Tally(), None
        for columns, tally, evidence in self._engine.map(task, table.parts(), "Predicting"):
            total += tally
            all_evidence = all_evidence + evidence if all_evidence else evidence
            if any(file.last_row is not None for file in evidence.files.values()):
                confirm_totals(all_evidence)
            yield tally.rows, columns
        assert all_evidence
        confirm(table, all_evidence, dates)
        reading = describe_reading(table, all_evidence)
        notices = [*predictor.notices(total), *_skipped_summaries(table), *unproven_totals(table)]
        self._summary = {
            "rows": {"used": total.predicted, "dropped": total.rows - total.predicted},
            "input": asdict(reading),
            "metrics": self._with_scope(predictor.metrics(total), total),
            "warnings": [notice.to_dict() for notice in notices],
        }

    def _with_scope(self, metrics: Metrics | None, total: Tally) -> Metrics | None:
        """Metrics of the few rows that could be scored must not pass for those of the file."""
        if metrics is None:
            return None
        threshold = {} if self._threshold is None else {"threshold": self._threshold}
        return {"rows": total.scored, **threshold, **metrics}

    def summary(self) -> dict[str, Any]:
        return self._summary


def _from_row(column: Any, first: int) -> Any:
    return column._replace(codes=column.codes[first:]) if isinstance(column, Levels) else column[first:]


def _require_same_rows(earlier: Table, later: Table, parts_out: int) -> None:
    for part, rows in later.summaries.rows.items():
        if part < parts_out and rows != earlier.summaries.rows.get(part):
            raise InputError(
                f"{later.label}: a row that has had its prediction turns out to be {next(iter(rows.values()))}. "
                "Delete that row, or add --literal to predict every line."
            )


def _require_same_reading(earlier: Table, later: Table, model: Model, rows_out: int) -> None:
    """Rows that are out cannot be taken back, so their cells must mean what they were taken to."""
    for name in (name for name in model.encoding.features if name in earlier.position):
        before, after = earlier.number_format(name, 0), later.number_format(name, 0)
        marks_agree = before.parsed_mark in (None, after.parsed_mark)
        units_agree = model.encoding.columns[name].scaled or (before.unit, before.scaled) == (after.unit, after.scaled)
        orders_agree = earlier.type(name).day_first in (None, later.type(name).day_first)
        is_numeric = model.encoding.columns[name].role in ("number", "date") and earlier.type(name).kind != "empty"
        if is_numeric and not (marks_agree and units_agree and orders_agree):
            raise InputError(
                f"{later.label}, column {name}: rows after the first {rows_out:,} are written in another way, so those "
                "may have been misread. Settle it with --decimal, --dayfirst or --monthfirst, or use one unit."
            )


def _skipped_summaries(table: Table) -> Iterator[Notice]:
    """A caller who joins predictions to the file by position must know of these."""
    if reasons := [reason for rows in table.summaries.rows.values() for reason in rows.values()]:
        yield Notice("rows_dropped", f"No line for {listing(dict.fromkeys(reasons))}. --literal keeps every line.")


def _kept_columns(table: Table, keep: Names | None, taken: list[str]) -> dict[str, str]:
    """From the name in the output, which is the file's own unless the output uses that, to the table's."""
    own_names = dict(zip(table.names, table.file_names if table.has_header else table.names, strict=True))
    if as_list(keep) == ["all"] and "all" not in table.finder:
        is_padding = {name for name in table.names if table.is_unnamed(name)} - set(table.filled_names)
        columns = [name for name in table.names if name not in is_padding or not table.is_counted]
    else:
        by_own_name = {own: name for name, own in own_names.items()}
        columns = table.finder.many([by_own_name.get(entry, entry) for entry in as_list(keep)], "--keep")
    kept: dict[str, str] = {}
    for column in columns:
        name = own_names.get(column, column)
        while name in taken or name in kept:
            name += "_input"
        kept[name] = column
    return kept


def _require_one_probability(model: Model) -> None:
    models = model.models if isinstance(model, GroupedModel) else [model]
    if not getattr(models[0], "classes", ()):
        raise UsageError(
            "--threshold needs a probability, and this model predicts a number. "
            "For two classes, fit with regress --family binomial or svm --probability."
        )
    if not share_a_positive_class(models):
        raise UsageError(
            "--threshold needs one positive class, and this model has more than two classes. "
            "Fit it again with --positive LABEL (and for an SVM, --probability)."
        )
    if any(isinstance(one, SvmModel) and one.sigmoids is None for one in models):
        raise UsageError("--threshold needs a probability, and this SVM has none. Fit it again with --probability.")


def _precision_column(model: Model) -> str | None:
    if isinstance(model, GroupedModel):  # a group without errors gets empty intervals, unless all are such
        model = next(
            (one for one in model.models if isinstance(one, RegressionModel) and one.uncertainty), model.models[0]
        )
    if not isinstance(model, RegressionModel):
        raise UsageError("--interval is for regression models. An SVM gives a score instead.")
    if isinstance(model, SvrModel):
        raise UsageError("--interval is for least squares. A support vector regression has no standard errors.")
    if isinstance(model, GlmModel):
        raise UsageError(
            f"--interval is for least squares, where a new row's error is normal. This model is {model.family.name}."
        )
    if model.encoding.absorbed:
        raise UsageError("--interval needs the errors of the fixed effects, which --absorb does not estimate.")
    if model.uncertainty is None:
        raise InputError(
            "--interval needs standard errors, and this model has none: it was fitted with --ridge, --lasso or "
            "--method gradient, or with too few rows."
        )
    return model.weights_column
