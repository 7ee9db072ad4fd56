"""What both fits return."""

from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

from normfit.design.dataset import Reading
from normfit.errors import Notice
from normfit.model.metrics import Metrics
from normfit.model.models import Model
from normfit.options import Names, ReadOptions
from normfit.output import FilePath
from normfit.table.table import Data

if TYPE_CHECKING:
    import pandas as pd

NOT_IN_JSON = {"json": False}


def json_fields(record: Any) -> dict[str, Any]:
    return {part.name: getattr(record, part.name) for part in fields(record) if part.metadata.get("json", True)}


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Its fields are those of `--json`, which docs/json.md describes."""

    command: ClassVar[str]
    target: str
    rows: dict[str, int]
    input: Reading
    intercept: float | None
    weights: dict[str, float | None] | None
    converged: bool
    cross_validation: Metrics | None
    warnings: list[Notice]
    model: Model = field(metadata=NOT_IN_JSON)

    def __repr__(self) -> str:
        codes = [notice.code for notice in self.warnings]
        return f"<{type(self).__name__} of {self.target} on {self.rows['used']:,} rows, warnings {codes}>"

    def to_dict(self) -> dict[str, Any]:
        warnings = [notice.to_dict() for notice in self.warnings]
        return {"command": self.command, **json_fields(self), "input": asdict(self.input), "warnings": warnings}

    def predict(
        self, data: Data, *, keep: Names | None = None, interval: bool = False, read: ReadOptions | None = None
    ) -> "pd.DataFrame":
        """See Model.predict."""
        return self.model.predict(data, keep=keep, interval=interval, read=read)

    def save(self, path: FilePath) -> None:
        self.model.save(path)

    def plot(self, path: FilePath) -> None:
        """Draw the fit as a PNG, SVG or PDF picture."""
        from normfit.report.plot import write_plot

        write_plot(self, path)
