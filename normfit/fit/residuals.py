"""Each row's fitted value, residual and influence, for --residuals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from normfit.engine.passes import Engine
from normfit.fit.dataset import Rows
from normfit.fit.results import RegressionResult
from normfit.fit.standard_errors import weighted
from normfit.model.models import RegressionModel
from normfit.model.predictor import Columns
from normfit.regression.influence import Influence
from normfit.table.block import Levels


def residual_columns(model: RegressionModel, influence: Influence | None, rows: Rows) -> Columns:
    residuals = model.residuals(rows.block)
    columns: Columns = {"row": rows.numbers, "fitted": model.fitted(rows.block), "residual": residuals}
    if influence:
        columns.update(influence.measures(*weighted(model.encoding.design(rows.block), residuals, rows.weights)))
    return columns


@dataclass(frozen=True)
class ResidualTable:
    """The rows of one fit after those of another. The fits are of one kind, and have the same columns in their keys."""

    fits: Sequence[tuple[Mapping[str, str], RegressionResult]]  # each with its group's key, which may be empty
    engine: Engine

    @property
    def names(self) -> list[str]:
        key, result = self.fits[0]
        own = ["row", "fitted", "residual", *(Influence.MEASURES if result.influence else ())]
        key_names: list[str] = []
        for column in key:
            name = column
            while name in own or name in key_names:
                name = f"group_{name}"
            key_names.append(name)
        return [*key_names, *own]

    def blocks(self) -> Iterator[Columns]:
        names = self.names
        for key, result in self.fits:
            assert result.dataset
            task = partial(residual_columns, result.model, result.influence)
            for columns in replace(result.dataset, engine=self.engine).map(task, "Residuals"):
                codes = np.zeros(len(columns["row"]), np.intp)
                levels = [Levels(codes, [level]) for level in key.values()]
                yield dict(zip(names, [*levels, *columns.values()], strict=True))
