"""Applying a model to a table, a block at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from normfit.design.survey import Survey
from normfit.errors import InputError, Notice, UsageError, counted, listing
from normfit.fit.matching import expected_by, match_columns
from normfit.model.metrics import ClassCounts, ErrorSums
from normfit.model.models import Model, RegressionModel, SvmModel
from normfit.numerics.arrays import Bools, Floats
from normfit.options import Names, Progress, ReadOptions, as_list, no_progress
from normfit.parallel import serial_blas
from normfit.table.block import Block, Levels, Use
from normfit.table.cells import sorted_levels
from normfit.table.names import Finder
from normfit.table.table import Data, Table

Columns = dict[str, Floats | Levels]
_MOST_UNSEEN = 1_000  # levels remembered for the warning


@dataclass
class _Outcome:
    columns: Columns = field(default_factory=dict)
    survey: Survey = field(default_factory=Survey)
    unseen_rows: Counter[str] = field(default_factory=Counter)
    unseen_levels: set[str] = field(default_factory=set)
    labels_met: set[str] = field(default_factory=set)
    scored: tuple[Any, ...] = ()


class Prediction:
    """Read `blocks` to the end; then `summary` is whole."""

    def __init__(
        self,
        model: Model,
        data: Data,
        *,
        keep: Names | None = None,
        interval: bool = False,
        read: ReadOptions | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self._model, self._interval, self._progress = model, interval, progress
        encoding, read = model.encoding, read or ReadOptions()
        precision = _precision_column(model) if interval else None
        table = Table(data, replace(read, missing=[*as_list(read.missing), *model.missing]), expected_by(encoding))
        own_names = list(table.names)
        match_columns(table, encoding, [encoding.target.column, *filter(None, [precision])])
        if precision and precision not in table:
            raise InputError(f"--interval needs each row's weight, and {table.label} has no column '{precision}'.")
        self._table, self._precision, self._has_target = table, precision, encoding.target.column in table
        if self._has_target and isinstance(model, RegressionModel):  # it may hold only placeholders, such as tbd
            self._has_target = table.census(encoding.target.column).kind != "text"
        self._outputs = ["prediction", *(["low", "high"] if interval else [])]
        if isinstance(model, SvmModel) and len(model.classes) == 2:
            self._outputs.append("score")
        self._kept = self._kept_columns(
            keep, dict(zip(table.names, own_names, strict=True)) if table.has_header else {}
        )
        self.names = ["row", *self._kept, *self._outputs]
        self._uses = encoding.uses(with_target=self._has_target) + [
            Use(name, "as typed") for name in self._kept.values()
        ]
        self._uses = list(dict.fromkeys(self._uses + ([Use(precision, "number")] if precision else [])))
        self._tally = ClassCounts(model.classes) if isinstance(model, SvmModel) else ErrorSums()
        self._total, self._rows = _Outcome(), 0

    def _kept_columns(self, keep: Names | None, own_names: dict[str, str]) -> dict[str, str]:
        """From the name in the output, which is the file's own unless the output uses that, to the table's."""
        table, kept = self._table, dict[str, str]()
        if as_list(keep) == ["all"] and "all" not in table:
            columns = [n for n in table.names if not table.is_unnamed(n) or table.census(n).kind != "empty"]
        else:
            finder = Finder(table)
            renamed = {own: name for name, own in own_names.items()}
            columns = finder.many([renamed.get(entry, entry) for entry in as_list(keep)], "--keep")
        for column in columns:
            name = own_names.get(column, column)
            while name in ("row", *self._outputs, *kept):
                name += "_input"
            kept[name] = column
        return kept

    def blocks(self) -> Iterator[Columns]:
        with serial_blas():
            for outcome in self._table.map(self._uses, self._predict, self._progress, "Predicting"):
                size, total = outcome.survey.used + outcome.survey.dropped + outcome.survey.unusable, self._total
                total.survey.merge(outcome.survey)
                total.unseen_rows += outcome.unseen_rows
                if len(total.unseen_levels) + len(total.labels_met) < _MOST_UNSEEN:
                    total.unseen_levels |= outcome.unseen_levels
                    total.labels_met |= outcome.labels_met
                if outcome.scored:
                    self._tally.add(*outcome.scored)
                self._rows += size
                if size:
                    yield {"row": np.arange(self._rows - size + 1, self._rows + 1), **outcome.columns}

    def _predict(self, whole: Block) -> _Outcome:
        model, encoding, outcome = self._model, self._model.encoding, _Outcome()
        has_gap = outcome.survey.find_gaps(whole, encoding.features)
        usable = ~has_gap
        for name in encoding.categories:
            levels, known = whole.levels[name], dict.fromkeys(encoding.levels[name], 0)
            if (unseen := (levels.recoded(known) < 0) & ~has_gap).any():
                outcome.unseen_rows[name] = int(unseen.sum())
                outcome.unseen_levels |= {f"{name}={level}" for level in levels.take(np.flatnonzero(unseen)).names}
                outcome.survey.unusable += int((usable & unseen).sum())
                usable &= ~unseen
        block = replace(whole, as_typed={}).keep(usable)
        encoding.check_logs(block, with_target=False)
        outcome.survey.used = len(block)
        outcome.columns = {name: whole.as_typed[column] for name, column in self._kept.items()}
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(model, RegressionModel):
                found = self._regress(model, block, outcome)
            elif isinstance(model, SvmModel):
                found = self._classify(model, block, outcome)
        outcome.columns |= {
            name: _spread_over(usable, column) for name, column in zip(self._outputs, found, strict=True)
        }
        return outcome

    def _regress(self, model: RegressionModel, block: Block, outcome: _Outcome) -> list[Floats | Levels]:
        fits = [model.fitted(block)]
        if self._interval:
            precisions = block.column(self._precision) if self._precision else np.ones(len(block))
            widths = model.half_widths(block, np.where(precisions > 0, precisions, np.nan))
            fits += [fits[0] - widths, fits[0] + widths]
        columns = [model.in_file_units(fit) for fit in fits]
        if self._has_target:
            actual = block.column(model.encoding.target.column)
            outcome.scored = actual[~np.isnan(actual)], columns[0][~np.isnan(actual)]
        return list(columns)

    def _classify(self, model: SvmModel, block: Block, outcome: _Outcome) -> list[Floats | Levels]:
        scores = model.classifier.scores(model.encoding.design(block))
        predicted = model.classifier.decide(scores)
        if self._has_target:
            labels = block.levels[model.encoding.target.column]
            actual = labels.recoded(model.class_of_label)
            outcome.labels_met = set(labels.names)
            outcome.scored = actual[actual >= 0], predicted[actual >= 0], scores[actual >= 0, :1]
        return [Levels(predicted, list(model.classes)), *([scores[:, 0]] if len(model.classes) == 2 else [])]

    def _notices(self) -> Iterator[Notice]:
        total, model = self._total, self._model
        if total.survey.dropped:
            rows, gaps = counted(total.survey.dropped, "row"), total.survey.describe_gaps()
            yield Notice(
                "rows_dropped", f"No prediction for {rows} with gaps (by column: {gaps}).", tuple(total.survey.gaps)
            )
        if total.survey.totals:
            yield Notice("rows_dropped", f"No line for the summary at the foot of the file: {total.survey.totals}.")
        if total.unseen_rows:
            rows, levels = counted(total.survey.unusable, "row"), listing(sorted(total.unseen_levels))
            message = f"No prediction for {rows} with a level that the fit never saw: {levels}."
            yield Notice("unseen_category", message, tuple(total.unseen_rows))
        if isinstance(model, SvmModel) and not total.labels_met <= model.class_of_label.keys():
            theirs, ours = (listing(sorted_levels(labels), 30) for labels in (total.labels_met, model.class_of_label))
            message = f"No metrics: the file has the labels {theirs}, but the model knows {ours}."
            yield Notice("unseen_label", message, (model.encoding.target.column,))

    def summary(self) -> dict[str, Any]:
        notices, used = list(self._notices()), self._total.survey.used
        unseen_label = any(notice.code == "unseen_label" for notice in notices)
        return {
            "rows": {"used": used, "dropped": self._rows - used},
            "metrics": None if unseen_label else self._tally.metrics(),
            "warnings": [notice.to_dict() for notice in notices],
        }

    def to_frame(self) -> pd.DataFrame:
        def plain(column: Floats | Levels) -> Any:
            return column.spelt(str, None) if isinstance(column, Levels) else column

        parts = [pd.DataFrame({name: plain(column) for name, column in block.items()}) for block in self.blocks()]
        frame = pd.concat(parts, ignore_index=True)
        frame.attrs.update(self.summary().items())
        return frame


def _precision_column(model: Model) -> str | None:
    if not isinstance(model, RegressionModel):
        raise UsageError("--interval is for regression models. An SVM gives a score instead.")
    if model.uncertainty is None:
        raise InputError(
            "--interval needs standard errors, and this model has none: it was fitted with --ridge or "
            "--method gradient, or with too few rows."
        )
    return model.weights_column


def _spread_over(usable: Bools, column: Floats | Levels) -> Floats | Levels:
    """With a gap for each row that got no prediction."""
    if isinstance(column, Levels):
        codes = np.full(len(usable), -1)
        codes[usable] = column.codes
        return Levels(codes, column.names)
    values = np.full(len(usable), np.nan)
    values[usable] = column
    return values
