"""The groups of --by: a number for each combination of levels, in sorted order."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from normfit.errors import InputError, listing
from normfit.numerics.arrays import Bools, Ints
from normfit.table.block import Block, Levels

Key = tuple[str, ...]  # a level of each column


@dataclass(frozen=True)
class Grouping:
    levels: Mapping[str, Sequence[str]]  # of each column, sorted

    def __post_init__(self) -> None:
        if math.prod(self._shape) > np.iinfo(np.intp).max:
            raise InputError(f"--by: {listing(self.levels)} have too many combinations of levels. Name fewer columns.")

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels.values()))

    @cached_property
    def _numberings(self) -> dict[str, dict[str, int]]:
        return {name: {level: code for code, level in enumerate(levels)} for name, levels in self.levels.items()}

    def numbers(self, columns: Mapping[str, Levels]) -> Ints:
        """For each row; -1 where a level is missing or unknown."""
        codes = [columns[name].recoded(numbering) for name, numbering in self._numberings.items()]
        is_known = np.min(codes, axis=0) >= 0
        return np.where(is_known, np.ravel_multi_index(codes, self._shape, mode="clip"), -1)

    def number(self, key: Key) -> int:
        number = 0
        for level, numbering in zip(key, self._numberings.values(), strict=True):
            number = number * len(numbering) + numbering[level]
        return number

    def keys(self, numbers: Ints) -> list[Key]:
        columns = zip(self.levels.values(), np.unravel_index(numbers, self._shape), strict=True)
        return list(zip(*([levels[code] for code in codes.tolist()] for levels, codes in columns), strict=True))


def rows_by_key(block: Block, by: Sequence[str], chosen: Bools) -> Counter[Key]:
    """A count of the chosen rows in each group. One that lacks a level is in none."""
    if not by or not chosen.any():
        return Counter()
    columns = (block.levels[name].take(np.flatnonzero(chosen)).spelt(str, None) for name in by)
    return Counter(key for key in zip(*columns, strict=True) if None not in key)


def describe_key(key: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={level}" for name, level in key.items())
