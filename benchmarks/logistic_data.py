"""The input of the logistic job."""

import numpy as np
from datasets import _frame, _write


def yes_or_no(path, random, rows, columns):
    weights = 2 * random.normal(size=columns) / np.sqrt(columns)

    def make(count):
        features = random.normal(size=(count, columns))
        return _frame(features, (features @ weights + random.logistic(size=count) > 0.5).astype(int))

    _write(path, rows, make)
