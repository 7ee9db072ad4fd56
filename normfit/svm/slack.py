"""The slack categories. They depend on the margin alone, so their counts are unique even where the alphas are not."""

import numpy as np

from normfit.numerics.arrays import Floats, Ints

CATEGORIES = ("outside_margin", "on_margin", "inside_margin", "on_hyperplane", "misclassified")
_ROUNDING = 1e-13


def categories(margins: Floats, edge: float) -> Ints:
    """Places in CATEGORIES."""
    return np.select([margins > 1 + edge, margins >= 1 - edge, margins > edge, margins >= -edge], [0, 1, 2, 3], 4)


def slacks(margins: Floats) -> Floats:
    return np.where(margins < 1 - _ROUNDING, 1 - margins, 0.0)
