"""The inner products of [X, y] with itself. They add up over blocks, threads and folds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from normfit.numerics.double_double import Number, in_precision_of


@dataclass(frozen=True)
class Moments:
    keys: Sequence[Hashable]  # what each column stands for
    gram: Number
    rows: int
    total_weight: float
    log_weights: float  # their sum, for the likelihood

    def arranged(self, keys: Sequence[Hashable]) -> "Moments":
        """With just these columns. One that these rows never met, such as a later level, was zero in all of them."""
        if keys is self.keys or keys == self.keys:
            return self
        own = {key: place for place, key in enumerate(self.keys)}
        places = [place for place, key in enumerate(keys) if key in own]
        taken = [own[keys[place]] for place in places]
        gram = in_precision_of(self.gram, np.zeros((len(keys), len(keys))))
        gram[np.ix_(places, places)] = self.gram[np.ix_(taken, taken)]
        return Moments(keys, gram, self.rows, self.total_weight, self.log_weights)

    def __add__(self, other: "Moments") -> "Moments":
        keys = self.keys if other.keys is self.keys else list(dict.fromkeys([*self.keys, *other.keys]))
        return Moments(
            keys,
            self.arranged(keys).gram + other.arranged(keys).gram,
            self.rows + other.rows,
            self.total_weight + other.total_weight,
            self.log_weights + other.log_weights,
        )
