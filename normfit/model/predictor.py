"""A model applied to one block. Every row keeps its place, with or without a prediction."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from normfit.design.levels import LevelFinder
from normfit.design.survey import MissingValues
from normfit.errors import Notice, counted, listing
from normfit.model.filling import Filled, filled_in
from normfit.model.glm import GlmModel
from normfit.model.metrics import ClassCounts, ErrorSums, FamilySums, Metrics
from normfit.model.models import Model, RegressionModel, SvmModel
from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.svm.probability import summed_log_loss
from normfit.table.block import Block, Levels, Locator
from normfit.table.cells import sorted_levels

Columns = dict[str, Floats | Ints | Levels]
_MOST_NAMED = 1_000  # levels remembered for a warning


@dataclass(frozen=True)
class Tally:
    """What became of the rows."""

    rows: int = 0
    predicted: int = 0
    missing: MissingValues = field(default_factory=MissingValues)
    refused: Counter[str] = field(default_factory=Counter)  # rows, by the code of their warning
    unseen_levels: frozenset[tuple[str, str]] = frozenset()
    unseen_groups: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()
    errors: ErrorSums = field(default_factory=ErrorSums)
    classes: ClassCounts | None = None
    family: FamilySums = field(default_factory=FamilySums)
    filled: Filled = field(default_factory=Filled)

    def __add__(self, other: "Tally") -> "Tally":
        has_room = len(self.unseen_levels) + len(self.unseen_groups) + len(self.labels) < _MOST_NAMED
        return Tally(
            rows=self.rows + other.rows,
            predicted=self.predicted + other.predicted,
            missing=self.missing + other.missing,
            refused=self.refused + other.refused,
            unseen_levels=self.unseen_levels | other.unseen_levels if has_room else self.unseen_levels,
            unseen_groups=self.unseen_groups | other.unseen_groups if has_room else self.unseen_groups,
            labels=self.labels | other.labels if has_room or len(self.labels) < _MOST_NAMED else self.labels,
            errors=self.errors + other.errors,
            classes=self.classes + other.classes if self.classes and other.classes else self.classes or other.classes,
            family=self.family + other.family,
            filled=self.filled + other.filled,
        )

    @property
    def scored(self) -> int:
        """The rows behind the metrics: those with both a prediction and a target."""
        return self.errors.count + self.family.count + (int(self.classes.confusion.sum()) if self.classes else 0)

    def among_classes(self, classes: Sequence[str]) -> "Tally":
        family = replace(self.family, classes=self.family.classes and self.family.classes.among(classes))
        return replace(self, classes=self.classes and self.classes.among(classes), family=family)


@dataclass(frozen=True)
class Predictor:
    model: Model
    interval: bool
    has_target: bool
    decimal: str  # of the new file
    threshold: float | None = None
    shared_classes: Sequence[str] = ()  # where groups differ in their classes, all that get a column of probabilities

    @property
    def outputs(self) -> list[str]:
        if isinstance(self.model, SvmModel):
            score = ["score"] if len(self.model.classes) == 2 else []
            return ["prediction", *score, *self._probability_columns]
        if self._class_of_label:
            return ["prediction", "probability"]
        return ["prediction", "low", "high"] if self.interval else ["prediction"]

    @property
    def _probability_columns(self) -> dict[str, str]:
        """Of an SVM: from each column's name to its class."""
        if not isinstance(self.model, SvmModel) or self.model.sigmoids is None:
            return {}
        classes = self.shared_classes or self.model.classes
        return {"probability": classes[1]} if len(classes) == 2 else {f"p_{label}": label for label in classes}

    @property
    def _class_of_label(self) -> Mapping[str, int]:
        """Empty if the target is a number."""
        return self.model.class_of_label if isinstance(self.model, SvmModel | GlmModel) else {}

    @cached_property
    def _finders(self) -> Mapping[str, LevelFinder]:
        encoding = self.model.encoding
        levels = {name: frozenset(encoding.levels[name]) for name in (*encoding.categories, *encoding.absorbed)}
        if self._class_of_label and self.has_target:
            levels[encoding.target.column] = frozenset(self._class_of_label)
        return {name: LevelFinder(levels[name], encoding.columns[name].matching, self.decimal) for name in levels}

    def __call__(self, whole: Block, locate: Locator) -> tuple[Columns, Tally]:
        model, encoding = self.model, self.model.encoding
        filled = Filled()
        if encoding.imputation:
            whole, filled = filled_in(encoding, self._finders, whole, with_target=self.has_target)
        else:
            whole = encoding.with_derived(whole, with_target=self.has_target)
            found = {name: whole.levels[name].renamed(find) for name, find in self._finders.items()}
            whole = replace(whole, levels={**whole.levels, **found})
        missing, is_incomplete = MissingValues.find(whole, set(() if encoding.imputation else encoding.required))
        has_unseen = np.zeros(len(whole), bool)
        unseen_levels = set()
        for name in (*encoding.categories, *encoding.absorbed):
            levels = whole.levels[name]
            unknown = {level: 0 for level in levels.names if level not in self._finders[name].levels}
            if unknown and (is_unseen := (levels.recoded(unknown) >= 0) & ~is_incomplete).any():
                unseen_levels |= {(name, level) for level in levels.take(np.flatnonzero(is_unseen)).names}
                has_unseen |= is_unseen
        refused = Counter(unseen_category=int(has_unseen.sum()))
        block = replace(whole, as_typed={}).keep(~is_incomplete & ~has_unseen)
        encoding.check_logs(block, locate, with_target=False)
        encoding.check_derived(block, locate)

        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(model, GlmModel):
                columns, is_predicted, tally = self._apply_family(model, block)
            elif isinstance(model, RegressionModel):
                columns, is_predicted, tally = self._regress(model, block)
            else:
                assert isinstance(model, SvmModel)
                columns, is_predicted, tally = self._classify(model, block)
        rows = block.positions[is_predicted]
        spread: Columns = {
            name: _spread(column, is_predicted, rows, len(whole))
            for name, column in zip(self.outputs, columns, strict=True)
        }
        return spread, tally + Tally(len(whole), len(rows), missing, refused, frozenset(unseen_levels), filled=filled)

    def _regress(self, model: RegressionModel, block: Block) -> tuple[list[Floats | Levels], Bools, Tally]:
        fits = [model.fitted(block)]
        if self.interval:
            precisions = block.column(model.weights_column) if model.weights_column else np.ones(len(block))
            widths = model.half_widths(block, np.where(precisions > 0, precisions, np.nan))
            fits += [fits[0] - widths, fits[0] + widths]
        columns = [model.in_file_units(fit) for fit in fits]
        is_finite = np.isfinite(columns[0]) & ~np.isinf(columns[-1])
        is_predicted = is_finite & model.is_estimable(block)
        refused = Counter(overflow=int((~is_finite).sum()), not_estimable=int((is_finite & ~is_predicted).sum()))
        errors = ErrorSums()
        if self.has_target:
            actual = block.column(model.encoding.target.column)
            is_scored = is_predicted & ~np.isnan(actual)
            errors = ErrorSums.of(actual[is_scored], columns[0][is_scored])
        return list(columns), is_predicted, Tally(refused=refused, errors=errors)

    def _apply_family(self, model: GlmModel, block: Block) -> tuple[list[Floats | Levels], Bools, Tally]:
        linear = model.linear(block)
        means = model.family.mean(linear)
        is_estimable = model.is_estimable(block)
        is_predicted = is_estimable & np.isfinite(means)
        refused = Counter(overflow=int((is_estimable & ~is_predicted).sum()), not_estimable=int((~is_estimable).sum()))
        tally = Tally(refused=refused)
        if self.has_target:
            sums = model.scored(model.outcomes(block)[is_predicted], linear[is_predicted], self.threshold)
            tally = replace(tally, family=sums)
        if not model.classes:
            return [means], is_predicted, tally
        if self.has_target:
            tally = replace(tally, labels=frozenset(block.levels[model.encoding.target.column].names))
        return [Levels(model.decide(linear, self.threshold), list(model.classes)), means], is_predicted, tally

    def _classify(self, model: SvmModel, block: Block) -> tuple[list[Floats | Levels], Bools, Tally]:
        scores = model.classifier.scores(model.encoding.design(block))
        predicted = model.classifier.decide(scores)
        is_predicted = np.asarray(np.isfinite(scores).all(axis=1))
        tally = Tally(refused=Counter(overflow=int((~is_predicted).sum())))
        columns: list[Floats | Levels] = [scores[:, 0]] if len(model.classes) == 2 else []
        if model.sigmoids:
            log_probabilities = model.sigmoids.log_probabilities(scores)
            of_class = dict(zip(model.classes, np.exp(log_probabilities).T, strict=True))
            columns += [of_class.get(label, np.zeros(len(block))) for label in self._probability_columns.values()]
            if self.threshold is not None:
                predicted = (of_class[model.classes[1]] >= self.threshold).astype(np.intp)
            scores = model.sigmoids.log_odds(scores)  # these rank the rows of different groups on one scale
        if self.has_target:
            labels = block.levels[model.encoding.target.column]
            actual = labels.recoded(model.class_of_label)
            is_scored = is_predicted & (actual >= 0)
            counts = ClassCounts.of(model.classes, actual[is_scored], predicted[is_scored], scores[is_scored, :1])
            if model.sigmoids:
                loss = summed_log_loss(log_probabilities[is_scored], actual[is_scored])
                counts = replace(counts, summed_log_loss=loss)
            tally = replace(tally, labels=frozenset(labels.names), classes=counts)
        return [Levels(predicted, list(model.classes)), *columns], is_predicted, tally

    def has_unseen_labels(self, tally: Tally) -> bool:
        return not tally.labels <= self._class_of_label.keys()

    def metrics(self, tally: Tally) -> Metrics | None:
        if self.has_unseen_labels(tally):
            return None
        if isinstance(self.model, GlmModel):
            return tally.family.metrics()
        return tally.classes.metrics() if tally.classes else tally.errors.metrics()

    def notices(self, tally: Tally) -> Iterator[Notice]:
        def no_prediction(rows: int, why: str) -> str:
            return f"No prediction for {counted(rows, 'row')} {why}."

        encoding = self.model.encoding
        if (target := encoding.target.column) in encoding.derived and encoding.columns[target].role == "number":
            message = f"Predictions and metrics are on the scale of {target}. Only a target of log(col) is undone."
            yield Notice("transformed_target", message, tuple(encoding.target_columns))
        yield from tally.filled.notices()
        if tally.missing.rows:
            message = no_prediction(tally.missing.rows, f"with missing values ({tally.missing.describe()})")
            yield Notice("rows_dropped", message, tuple(tally.missing.by_column))
        if rows := tally.refused["unseen_category"]:
            levels = listing(f"{name}={level}" for name, level in sorted(tally.unseen_levels))
            columns = tuple(sorted({name for name, _ in tally.unseen_levels}))
            yield Notice(
                "unseen_category", no_prediction(rows, f"with a level that the fit never saw: {levels}"), columns
            )
        if rows := tally.refused["not_estimable"]:
            why = "that the fit does not determine: it was singular, and such a row breaks a relation that held in it"
            if isinstance(self.model, GlmModel) and self.model.pure_levels:
                why += ", or has levels that were set aside with opposite outcomes"
            if self.model.encoding.absorbed:
                why = "that the fit does not determine: no rows linked its levels, or it breaks a relation that held"
            yield Notice("not_estimable", no_prediction(rows, why))
        if rows := tally.refused["overflow"]:
            yield Notice("overflow", no_prediction(rows, "whose result is too large for a double"))
        if self.has_unseen_labels(tally):
            theirs, ours = (listing(sorted_levels(labels), 30) for labels in (tally.labels, self._class_of_label))
            message = f"No metrics: the file has the labels {theirs}, but the model knows {ours}."
            yield Notice("unseen_label", message, (self.model.encoding.target.column,))


def _spread(column: Floats | Levels, is_predicted: Bools, rows: Ints, row_count: int) -> Floats | Levels:
    """With a missing value for each row that got no prediction."""
    if isinstance(column, Levels):
        codes = np.full(row_count, -1)
        codes[rows] = column.codes[is_predicted]
        return Levels(codes, column.names)
    values = np.full(row_count, np.nan)
    values[rows] = column[is_predicted]
    return values
