"""What the fits return: plain values, whose fields are those of `--json`. docs/json.md describes them."""

from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from normfit.errors import Notice
from normfit.fit.dataset import Dataset
from normfit.model.metrics import Metrics
from normfit.model.models import Model, RegressionModel
from normfit.numerics.arrays import Floats
from normfit.regression.influence import Influence
from normfit.table.reading import Reading

if TYPE_CHECKING:
    from normfit.fit.fold_fits import FoldFits

NOT_IN_JSON = {"json": False}


def json_fields(record: Any) -> dict[str, Any]:
    return {part.name: getattr(record, part.name) for part in fields(record) if part.metadata.get("json", True)}


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    command: str
    target: str
    rows: dict[str, int]
    input: Reading
    intercept: float | None
    weights: dict[str, float | None] | None
    converged: bool
    cross_validation: Metrics | None
    warnings: list[Notice]
    model: Model = field(metadata=NOT_IN_JSON)
    given_options: dict[str, list[str]] = field(default_factory=dict, metadata=NOT_IN_JSON)
    row_index: Any = field(default=None, metadata=NOT_IN_JSON)  # of a fitted DataFrame

    def __repr__(self) -> str:
        codes = [notice.code for notice in self.warnings]
        return f"<{type(self).__name__} of {self.target} on {self.rows['used']:,} rows, warnings {codes}>"

    def to_dict(self) -> dict[str, Any]:
        warnings = [notice.to_dict() for notice in self.warnings]
        return {**json_fields(self), "input": asdict(self.input), "warnings": warnings}


@dataclass(frozen=True, kw_only=True, repr=False)
class RegressionResult(Result):
    command: str = "regress"
    weights: dict[str, float | None]
    baselines: dict[str, str]
    method: str
    ridge: float
    standardize: bool
    errors: str | None
    clusters: int | None  # the smaller count, for two-way errors
    cluster_columns: list[str]
    lags: int | None
    family: str
    confidence: float
    singular: bool | None
    rank: int | None
    rss: float | None
    residual_sd: float | None
    residual_df: int | None
    r_squared: float | None
    r_squared_centred: bool
    adjusted_r_squared: float | None
    f_statistic: float | None
    f_p_value: float | None
    aic: float | None
    bic: float | None
    inference: list[dict[str, Any]]
    solver: dict[str, float] | None
    steps: dict[str, Any] | None = None
    diagnostics: dict[str, Any] | None = None
    anova: list[dict[str, Any]] | None = None
    hypotheses: list[dict[str, Any]] | None = None
    absorbed: dict[str, int] | None = None
    within_r_squared: float | None = None
    lasso: float = 0.0
    duality_gap: float | None = None
    positive: str | None = None
    deviance: float | None = None
    null_deviance: float | None = None
    covariance_root: Floats | None = field(metadata=NOT_IN_JSON)  # R, where R R' is the weights' covariance
    influence: Influence | None = field(default=None, metadata=NOT_IN_JSON)  # of plain least squares
    fold_fits: "FoldFits | None" = field(default=None, metadata=NOT_IN_JSON)  # under --cv, for a plot
    model: RegressionModel = field(metadata=NOT_IN_JSON)
    dataset: Dataset | None = field(metadata=NOT_IN_JSON)  # a plot reads the rows again

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "dataset": None,
            "row_index": None,
        }  # a pipe cannot go to another process, and the rows should not
