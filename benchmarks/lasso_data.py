"""The input of the lasso's benchmark."""

import numpy as np
from datasets import _frame, _write


def few_effects(path, random, rows, columns):
    """A tenth of the columns matter, and every pair has a correlation of 0.2."""
    weights = np.where(np.arange(columns) % 10 == 0, random.normal(size=columns), 0)

    def make(count):
        features = random.normal(size=(count, columns)) + 0.5 * random.normal(size=(count, 1))
        return _frame(features, 3 + features @ weights + 3 * random.normal(size=count))

    _write(path, rows, make)
