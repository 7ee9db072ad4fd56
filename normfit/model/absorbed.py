"""A regression with fixed effects: each level of an absorbed column adds its own constant."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from normfit.design.levels import numbered
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import Number
from normfit.regression.fixed_effects import NULL_TOLERANCE
from normfit.table.block import Block


@dataclass(frozen=True)
class Effect:
    """For each level of one column, in the encoding's order. Only a row's sum over the columns has a meaning."""

    values: Floats
    # A column for each relation that held in the fit: first those among the effects, then the model's `null_space`.
    relations: Floats


@dataclass(frozen=True, kw_only=True)
class AbsorbedModel(RegressionModel):
    """Its encoding has no intercept, since the effects hold it."""

    effects: Mapping[str, Effect]

    @cached_property
    def _numberings(self) -> dict[str, dict[str, int]]:
        return {name: numbered(self.encoding.levels[name]) for name in self.effects}

    def _row_sums(self, block: Block, by_level: Mapping[str, Floats]) -> Floats:
        if imputation := self.encoding.imputation:  # a missing level has the code -1, and gets the mean effect
            by_level = {
                name: np.concatenate([values, [imputation.shares_of(name, self.encoding.levels[name]) @ values]])
                for name, values in by_level.items()
            }
        parts = [values[block.levels[name].recoded(self._numberings[name])] for name, values in by_level.items()]
        return sum(parts[1:], parts[0])

    def centred_fit(self, block: Block) -> Number:
        effects = self._row_sums(block, {name: effect.values for name, effect in self.effects.items()})
        return super().centred_fit(block) + effects

    def _relations(self, block: Block) -> Floats:
        return self._row_sums(block, {name: effect.relations for name, effect in self.effects.items()})

    def has_linked_levels(self, block: Block) -> Bools:
        """Whether the fit determines the sum of each row's effects."""
        return np.asarray(np.abs(self._relations(block)[:, 0]) <= NULL_TOLERANCE)

    def is_estimable(self, block: Block) -> Bools:
        is_estimable = self.has_linked_levels(block)
        if self.null_space:
            is_estimable &= self.null_space.is_estimable(self.encoding.design(block), self._relations(block)[:, 1:])
        return is_estimable
