"""The result of either fit under `by`."""

import pandas as pd

from normfit.api.model import ResultMethods
from normfit.api.residuals import residuals_of
from normfit.errors import require_usage
from normfit.fit import groups


class GroupedResult(groups.GroupedResult, ResultMethods):
    """Its attributes are the fields of `--by --json`. Each of `groups` has its `key`, and a result's fields."""

    def residuals(self) -> pd.DataFrame:
        """The columns of `--residuals`, for each row of every group. It reads the data again."""
        require_usage(self.command == "regress", "residuals() is for fit_regression. Use predict for an SVM.")
        return residuals_of(self, self.row_index)
