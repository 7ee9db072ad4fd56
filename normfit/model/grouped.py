"""A model for each group of --by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normfit.design.encoding import Column, Encoding
from normfit.design.groups import Grouping, Key
from normfit.design.terms import Factor
from normfit.model.models import Model
from normfit.numerics.arrays import Ints
from normfit.table.block import Levels


@dataclass(frozen=True)
class GroupedModel(Model):
    """Its own encoding says only how a table is read: every group's columns, and those of the keys."""

    by: tuple[str, ...]
    keys: Sequence[Key]
    models: Sequence[Model]

    @cached_property
    def _grouping(self) -> Grouping:
        return Grouping({name: self.encoding.levels[name] for name in self.by})

    @cached_property
    def _sorted_numbers(self) -> tuple[Ints, Ints]:
        numbers = np.array([self._grouping.number(key) for key in self.keys])
        order = np.argsort(numbers)
        return numbers[order], order

    def group_of_rows(self, levels: Mapping[str, Levels]) -> Ints:
        """An index into `models`; -1 where there is none."""
        known, order = self._sorted_numbers
        numbers = self._grouping.numbers(levels)
        places = np.minimum(np.searchsorted(known, numbers), len(known) - 1)
        return np.where(known[places] == numbers, order[places], -1)


def with_key_columns(
    encoding: Encoding, columns: Mapping[str, Column], levels: Mapping[str, Sequence[str]]
) -> Encoding:
    """The keys and any fixed effects as further categories, so that a new table is matched and read for them too."""
    added = [name for name in {**columns, **dict.fromkeys(encoding.absorbed)} if name not in encoding.categories]
    return replace(
        encoding,
        columns={**columns, **encoding.columns},
        terms=(*encoding.terms, *((Factor(name, "level"),) for name in added)),
        contrasts=(*encoding.contrasts, *(frozenset[str]() for _ in added)),
        levels={**encoding.levels, **{name: tuple(levels.get(name, ())) for name in added}},
        absorbed=(),
    )
