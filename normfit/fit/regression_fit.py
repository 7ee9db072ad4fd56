"""What any kind of regression found, before it is set out as a result."""

from dataclasses import dataclass, field
from typing import Any

from normfit.errors import Notice
from normfit.fit.dataset import Dataset
from normfit.model.metrics import Metrics
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats
from normfit.regression.inference import Inference
from normfit.regression.solve import Solution


@dataclass(frozen=True, kw_only=True)
class Fit:
    dataset: Dataset
    model: RegressionModel
    coefficients: Floats  # in the file's terms, one for each name of the model's encoding; NaN for a dependent column
    rss: float | None  # None for a family
    explained: float | None
    inference: Inference
    notices: list[Notice]
    ridge: float = 0.0
    validation: Metrics | None = None
    rank: int | None = None
    residual_df: int | None = None
    solver: dict[str, float] | None = None
    solution: Solution | None = None  # where the normal equation of the model's own design gave the fit
    column_sds: Floats | None = None  # of the design in the file's terms, under --standardize
    extras: dict[str, Any] = field(default_factory=dict)  # the result's fields that only some options fill
