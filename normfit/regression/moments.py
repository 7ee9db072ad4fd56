"""The inner products of [X, y] with itself. They add up over blocks, threads and folds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import DoubleDouble, Number


@dataclass(frozen=True)
class Moments:
    keys: Sequence[Hashable]  # what each column stands for
    gram: Number
    rows: int
    total_weight: float
    log_weights: float  # the sum of the row weights' logarithms, for the likelihood

    def arranged(self, keys: Sequence[Hashable]) -> "Moments":
        """With just these columns. One that these rows never met, such as a later level, was zero in all of them."""
        if keys is self.keys or keys == self.keys:
            return self
        index_of = {key: index for index, key in enumerate(self.keys)}
        new_indices = [index for index, key in enumerate(keys) if key in index_of]
        old_indices = [index_of[key] for key in keys if key in index_of]

        def rearrange(old: Floats) -> Floats:
            new = np.zeros((len(keys), len(keys)))
            new[np.ix_(new_indices, new_indices)] = old[np.ix_(old_indices, old_indices)]
            return new

        if isinstance(self.gram, DoubleDouble):
            return replace(self, keys=keys, gram=DoubleDouble(rearrange(self.gram.high), rearrange(self.gram.low)))
        return replace(self, keys=keys, gram=rearrange(self.gram))

    def __add__(self, other: "Moments") -> "Moments":
        keys = self.keys if other.keys is self.keys else list(dict.fromkeys([*self.keys, *other.keys]))
        return Moments(
            keys=keys,
            gram=self.arranged(keys).gram + other.arranged(keys).gram,
            rows=self.rows + other.rows,
            total_weight=self.total_weight + other.total_weight,
            log_weights=self.log_weights + other.log_weights,
        )
