"""The models of --by applied to one block: each row goes to its group's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normfit.design.groups import describe_key
from normfit.design.levels import LevelFinder
from normfit.design.survey import MissingValues
from normfit.errors import Notice, counted, listing
from normfit.model.grouped import GroupedModel
from normfit.model.metrics import Metrics
from normfit.model.models import Model, RegressionModel
from normfit.model.predictor import Columns, Predictor, Tally
from normfit.numerics.arrays import Floats, Ints, members_by_value
from normfit.table.block import Block, Levels, Locator
from normfit.table.cells import sorted_levels

_NO_MODEL = -1
_STACKED = -2
_MOST_NAMED = 20  # groups of a block that a warning may name
_FEWEST_STACKED = 2


def share_a_positive_class(models: Sequence[Model]) -> bool:
    """Whether each has two classes, and the second is the same in all."""
    after_first = {tuple(getattr(model, "classes", ()))[1:] for model in models}
    return len(after_first) == 1 and len(after_first.pop()) == 1


@dataclass(frozen=True, kw_only=True)
class _Stack(RegressionModel):
    """Least squares in groups that share an encoding. `coefficients` and the other arrays have a row for each."""

    roots: Floats
    residual_sds: Floats
    t_quantiles: Floats
    row_groups: Ints  # by a row's position in its block

    def centred_fit(self, block: Block) -> Floats:
        coefficients = np.asarray(self.coefficients)[self.row_groups[block.positions]]
        return np.asarray(np.einsum("ij,ij->i", self.encoding.design(block).toarray(), coefficients))

    def half_widths(self, block: Block, precisions: Floats | float) -> Floats:
        groups, design = self.row_groups[block.positions], self.encoding.design(block).toarray()
        variances = self.residual_sds[groups] ** 2 / precisions
        for column in range(self.roots.shape[2]):
            variances += np.einsum("ij,ij->i", design, self.roots[groups, :, column]) ** 2
        return np.asarray(self.t_quantiles[groups] * np.sqrt(variances))


@dataclass(frozen=True)
class GroupedPredictor:
    model: GroupedModel
    interval: bool
    has_target: bool
    decimal: str
    threshold: float | None = None

    def _predictor(self, model: Model) -> Predictor:
        has_errors = isinstance(model, _Stack) or (isinstance(model, RegressionModel) and model.uncertainty is not None)
        interval = self.interval and has_errors
        return Predictor(model, interval, self.has_target, self.decimal, self.threshold, self._shared_classes)

    @cached_property
    def _shared_classes(self) -> list[str]:
        """One column of probabilities serves only if it means the same class in every group."""
        return [] if share_a_positive_class(self.model.models) else self._classes

    @cached_property
    def outputs(self) -> list[str]:
        """Those that any group has."""
        return max((self._predictor(model).outputs for model in self.model.models), key=len)

    @cached_property
    def _classes(self) -> list[str]:
        """Of all groups; none for a regression."""
        own = {tuple(getattr(model, "classes", ())) for model in self.model.models}
        return list(own.pop()) if len(own) == 1 else sorted_levels(set().union(*own))

    @cached_property
    def _stack(self) -> tuple[Ints, _Stack | None]:
        """Each group's row in the stack, or -1. Thousands of groups would otherwise cost a call each in every block."""
        models = self.model.models
        ((commonest, _),) = Counter(id(model.encoding) for model in models).most_common(1)
        stacked = {
            group: (model, model.uncertainty)
            for group, model in enumerate(models)
            if type(model) is RegressionModel
            and id(model.encoding) == commonest
            and isinstance(model.coefficients, np.ndarray)
            and model.uncertainty
            and model.uncertainty.covariance_root.shape[1] == model.encoding.width
        }
        places = np.full(len(models), -1)
        if len(stacked) < _FEWEST_STACKED:
            return places, None
        places[list(stacked)] = np.arange(len(stacked))
        members, uncertainties = zip(*stacked.values(), strict=True)
        return places, _Stack(
            members[0].encoding,
            np.array([member.coefficients for member in members]),
            weights_column=members[0].weights_column,
            roots=np.array([uncertainty.covariance_root for uncertainty in uncertainties]),
            residual_sds=np.array([uncertainty.residual_sd for uncertainty in uncertainties]),
            t_quantiles=np.array([uncertainty.t_quantile for uncertainty in uncertainties]),
            row_groups=np.arange(0),
        )

    @cached_property
    def _finders(self) -> Mapping[str, LevelFinder]:
        levels = self.model.encoding.levels
        return {name: LevelFinder(frozenset(levels[name]), "spelling", self.decimal) for name in self.model.by}

    def __call__(self, whole: Block, locate: Locator) -> tuple[Columns, Tally]:
        keys = {name: whole.levels[name].renamed(find) for name, find in self._finders.items()}
        groups = self.model.group_of_rows(keys)
        places, stack = self._stack
        parts = np.where((groups >= 0) & (places[groups] >= 0), _STACKED, groups)
        whole = replace(whole, as_typed={})
        values = {name: np.full(len(whole), np.nan) for name in self.outputs}
        class_codes = np.full(len(whole), -1)
        total = Tally()
        for part, rows in members_by_value(parts):
            block = replace(whole.take(rows), positions=np.arange(len(rows)))
            if part == _NO_MODEL:
                total += self._without_model(block)
                continue
            model = replace(stack, row_groups=places[groups[rows]]) if stack and part == _STACKED else None
            predictor = self._predictor(model or self.model.models[part])
            columns, tally = predictor(block, _Among(locate, rows))
            for name, column in columns.items():
                if isinstance(column, Levels):
                    class_codes[rows] = column.recoded({label: code for code, label in enumerate(self._classes)})
                else:
                    values[name][rows] = column
            total += self._comparable(tally, predictor)
        if self._classes:
            return {**values, "prediction": Levels(class_codes, self._classes)}, total
        return dict(values), total

    def _without_model(self, block: Block) -> Tally:
        missing, is_incomplete = MissingValues.find(block, self.model.by)
        named = block.take(np.flatnonzero(~is_incomplete)[:_MOST_NAMED])
        keys = zip(*(named.levels[name].spelt(str, None) for name in self.model.by), strict=True)
        return Tally(
            rows=len(block),
            missing=missing,
            refused=Counter(unseen_group=len(block) - missing.rows),
            unseen_groups=frozenset(describe_key(dict(zip(self.model.by, key, strict=True))) for key in keys),
        )

    def _comparable(self, tally: Tally, predictor: Predictor) -> Tally:
        """With the classes of all groups, so that it adds to theirs."""
        if predictor.has_unseen_labels(tally):
            tally = replace(tally, refused=tally.refused + Counter(unseen_label=1))
        return replace(tally.among_classes(self._classes), labels=frozenset())

    def metrics(self, tally: Tally) -> Metrics | None:
        return None if tally.refused["unseen_label"] else self._predictor(self.model.models[0]).metrics(tally)

    def notices(self, tally: Tally) -> Iterator[Notice]:
        yield from self._predictor(self.model.models[0]).notices(tally)
        if rows := tally.refused["unseen_group"]:
            groups = listing(sorted(tally.unseen_groups), 4) if len(self.model.by) == 1 else min(tally.unseen_groups)
            message = f"No prediction for {counted(rows, 'row')} in a group that has no fit, such as {groups}."
            yield Notice("unseen_category", message, self.model.by)
        if tally.refused["unseen_label"]:
            message = "No metrics: the file has a label that its group's model does not know."
            yield Notice("unseen_label", message, (self.model.encoding.target.column,))


@dataclass(frozen=True)
class _Among:
    """Locates some of a block's rows."""

    locate: Locator
    rows: Ints

    def __call__(self, position: int) -> str:
        return self.locate(int(self.rows[position]))
