"""Methods of a regression's result, or of its groups', that go back to the fitted rows."""

from typing import Any

import pandas as pd

from normfit.api.frames import as_frame, with_index
from normfit.api.running import engine_for
from normfit.fit.groups import GroupedResult
from normfit.fit.results import RegressionResult
from normfit.options import PredictOptions


def residuals_of(result: RegressionResult | GroupedResult, index: "pd.Index[Any] | None") -> pd.DataFrame:
    from normfit.fit.residuals import ResidualTable

    threads = result.dataset.engine.threads if result.dataset else None
    with engine_for(PredictOptions(threads=threads)) as engine:
        return with_index(as_frame(ResidualTable.of(result, engine).blocks()), index)
