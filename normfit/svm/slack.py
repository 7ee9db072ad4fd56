"""The slack categories. They depend on the margin alone, so their counts are unique even where the alphas are not."""

import numpy as np

from normfit.numerics.arrays import Floats, Ints

CATEGORIES = ("outside_margin", "on_margin", "inside_margin", "on_hyperplane", "misclassified")
TUBE_CATEGORIES = ("inside_tube", "on_tube", "outside_tube")  # of regression
INSIDE_TUBE, ON_TUBE, OUTSIDE_TUBE = range(len(TUBE_CATEGORIES))
_NEGLIGIBLE_SLACK = 1e-13  # rounding leaves this much on a row that lies on its margin


def categories(margins: Floats, kkt_tolerance: float) -> Ints:
    """Each row's index in CATEGORIES."""
    conditions = [
        margins > 1 + kkt_tolerance,
        margins >= 1 - kkt_tolerance,
        margins > kkt_tolerance,
        margins >= -kkt_tolerance,
    ]
    return np.select(conditions, [0, 1, 2, 3], default=4)


def tube_categories(residuals: Floats, epsilon: float, tolerance: float) -> Ints:
    """Each row's index in TUBE_CATEGORIES."""
    excess = np.abs(residuals) - epsilon
    return np.select([excess < -tolerance, excess <= tolerance], [INSIDE_TUBE, ON_TUBE], default=OUTSIDE_TUBE)


def slacks(margins: Floats) -> Floats:
    return np.where(margins < 1 - _NEGLIGIBLE_SLACK, 1 - margins, 0.0)
