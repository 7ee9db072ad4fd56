"""The result of a support vector regression."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from normfit.fit.results import NOT_IN_JSON, Result
from normfit.model.metrics import Metrics
from normfit.model.svr import SvrModel
from normfit.numerics.arrays import Floats, Ints
from normfit.svm.slack import OUTSIDE_TUBE, TUBE_CATEGORIES


@dataclass(frozen=True, kw_only=True, repr=False)
class SvrResult(Result):
    command: str = "svm"
    epsilon: float
    C: float | None
    kernel: dict[str, Any]
    standardize: bool
    tolerance: float
    objective: float | None
    duality_gap: float
    violation: float
    solver: dict[str, Any]
    slack_counts: dict[str, int]
    support_counts: dict[str, int]
    metrics: Metrics
    path: list[dict[str, Any]] | None
    model: SvrModel = field(metadata=NOT_IN_JSON)
    points: Floats | None = field(metadata=NOT_IN_JSON)  # the fitted rows, if narrow enough for a table or a plot
    column_sds: Floats = field(metadata=NOT_IN_JSON)
    weighted_by: str | None = field(metadata=NOT_IN_JSON)
    # For each fitted row, on the scale of the fit:
    row_numbers: Ints = field(metadata=NOT_IN_JSON)
    targets: Floats = field(metadata=NOT_IN_JSON)
    residuals: Floats = field(metadata=NOT_IN_JSON)
    signed_alpha: Floats = field(metadata=NOT_IN_JSON)
    categories: Ints = field(metadata=NOT_IN_JSON)

    def first_support_vectors(self, most: int | None) -> list[dict[str, Any]]:
        rows = np.flatnonzero(self.signed_alpha)[:most]
        columns = (self.row_numbers, self.signed_alpha, self.residuals, self.categories)
        return [
            {
                "row": row,
                "side": "above" if alpha > 0 else "below",
                "alpha": abs(alpha),
                "residual": residual,
                "slack": abs(residual) - self.epsilon if category == OUTSIDE_TUBE else 0.0,
                "category": TUBE_CATEGORIES[category],
            }
            for row, alpha, residual, category in zip(*(column[rows].tolist() for column in columns), strict=True)
        ]

    @property
    def support_vectors(self) -> list[dict[str, Any]]:
        return self.first_support_vectors(None)

    def to_dict(self) -> dict[str, Any]:
        return Result.to_dict(self) | {"support_vectors": self.support_vectors}
