"""A logistic or Poisson regression: a linear predictor, and the levels that it leaves to their one outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from normfit.model.metrics import ClassCounts, ErrorSums, FamilySums
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.numerics.double_double import rounded
from normfit.regression.families import Family
from normfit.table.block import Block


class PureLevel(NamedTuple):
    """A level whose rows all had one outcome, so that its weight is infinite."""

    column: str
    level: str
    outcome: int  # 0 or 1
    stage: int  # from 0; a level may turn pure only once the rows of earlier stages are set aside


def pure_limits(pure_levels: Sequence[PureLevel], block: Block) -> Floats:
    """What those levels add to each row's linear predictor: 0, an infinity, or NaN where two of a stage disagree."""
    stages: dict[int, dict[str, dict[str, int]]] = {}
    for pure in pure_levels:
        stages.setdefault(pure.stage, {}).setdefault(pure.column, {})[pure.level] = pure.outcome
    limits = np.zeros(len(block))
    by_outcome = np.array([-np.inf, np.inf, 0.0])  # the last is for any other level
    for stage in sorted(stages):
        with np.errstate(invalid="ignore"):
            added = sum(by_outcome[block.levels[name].recoded(outcomes)] for name, outcomes in stages[stage].items())
        limits = np.where(limits == 0, added, limits)
    return limits


@dataclass(frozen=True, kw_only=True)
class GlmModel(RegressionModel):
    family: Family
    classes: tuple[str, ...] = ()  # of a binomial: the negative and then the positive
    class_of_label: Mapping[str, int] = field(default_factory=dict)
    pure_levels: tuple[PureLevel, ...] = ()

    @property
    def pure_columns(self) -> Bools:
        """Those of the design that belong to a pure level, alone or in a product."""
        pure = {(one.column, one.level) for one in self.pure_levels}
        is_pure = []
        for place, levels in self.encoding.keys:
            categories = [factor.column for factor in self.encoding.terms[place] if not factor.is_numeric]
            is_pure.append(not pure.isdisjoint(zip(categories, levels, strict=True)))
        return np.array(is_pure)

    def outcomes(self, block: Block) -> Floats:
        """Counts, or 0 and 1; NaN for a missing value or an unknown label."""
        if not self.classes:
            return self.encoding.values(block, self.encoding.target)
        classes = block.levels[self.encoding.target.column].recoded(self.class_of_label)
        return np.where(classes < 0, np.nan, classes)

    def linear(self, block: Block) -> Floats:
        linear = rounded(self.centred_fit(block)) + self.encoding.offsets(block)
        return linear + pure_limits(self.pure_levels, block) if self.pure_levels else linear

    def fitted(self, block: Block) -> Floats:
        """The mean: a probability, or an expected count."""
        return self.family.mean(self.linear(block))

    def residuals(self, block: Block) -> Floats:
        """Deviance residuals, without the rows' weights."""
        outcomes, linear = self.outcomes(block), self.linear(block)
        errors, _ = self.family.errors_and_variances(outcomes, linear)
        return np.copysign(np.sqrt(np.maximum(self.family.deviances(outcomes, linear), 0)), errors)

    def is_estimable(self, block: Block) -> Bools:
        limits = pure_limits(self.pure_levels, block)
        is_estimable = ~np.isnan(limits)
        if self.null_space:
            is_estimable &= np.isinf(limits) | self.null_space.is_estimable(self.encoding.design(block))
        return is_estimable

    def decide(self, linear: Floats, threshold: float | None = None) -> Ints:
        """The positive class from that probability up. Without one, the likelier; at even odds, the negative."""
        return (linear > 0 if threshold is None else self.family.mean(linear) >= threshold).astype(np.intp)

    def scored(self, outcomes: Floats, linear: Floats, threshold: float | None = None) -> FamilySums:
        """Of the rows whose outcome is known and possible."""
        is_known = outcomes >= 0
        outcomes, linear = outcomes[is_known], linear[is_known]
        deviance = float(self.family.deviances(outcomes, linear).sum())
        if not self.classes:
            return FamilySums(len(outcomes), deviance, errors=ErrorSums.of(outcomes, self.family.mean(linear)))
        counts = ClassCounts.of(self.classes, outcomes.astype(np.intp), self.decide(linear, threshold), linear[:, None])
        return FamilySums(len(outcomes), deviance, classes=counts)
