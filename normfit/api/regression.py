"""fit_regression"""

from dataclasses import replace

import numpy as np
import pandas as pd

from normfit.api.frames import index_of
from normfit.api.groups import GroupedResult
from normfit.api.model import ResultMethods
from normfit.api.residuals import residuals_of
from normfit.api.running import engine_for, with_keywords
from normfit.fit import results
from normfit.fit.regression import fit_least_squares
from normfit.options import RegressionOptions
from normfit.options.given import given_options
from normfit.output import check_destination
from normfit.table.formats import Data
from normfit.table.opening import paths_of


class RegressionResult(results.RegressionResult, ResultMethods):
    """Its attributes are the fields of `normfit regress --json`."""

    @property
    def covariance(self) -> pd.DataFrame | None:
        """Of the weights, by the fit's kind of errors. None if it has none; NaN for a term without an error."""
        if self.covariance_root is None:
            return None
        names = [line["name"] for line in self.inference]
        is_defined = np.array([line["std_error"] is not None for line in self.inference])
        root = np.where(is_defined[:, None], self.covariance_root, np.nan)
        return pd.DataFrame(root @ root.T, index=names, columns=names)

    def residuals(self) -> pd.DataFrame:
        """The columns of `--residuals`, for each row that was fitted. It reads the data again."""
        return residuals_of(self, self.row_index)


def run_regression(data: Data, options: RegressionOptions) -> RegressionResult | GroupedResult:
    """Least squares. `data` is a path, a list of paths, a DataFrame, an array, or a pair (features, target).

    The options are those of `normfit regress`. Raises UsageError or InputError, with a message that gives the fix.
    """
    if options.residuals is not None:
        check_destination(options.residuals, paths_of(data))
    with engine_for(options) as engine:
        fit = replace(fit_least_squares(data, options, engine), row_index=index_of(data))
    fit = replace(fit, given_options=given_options(options))
    result = (RegressionResult if isinstance(fit, results.RegressionResult) else GroupedResult)(**vars(fit))
    save_residuals(result, options)
    return result


def save_residuals(result: RegressionResult | GroupedResult, options: RegressionOptions) -> None:
    """Where the options ask for them."""
    if options.residuals is None:
        return
    from normfit.fit.residuals import ResidualTable
    from normfit.report.residuals import write_residuals

    with engine_for(options) as engine:
        write_residuals(options.residuals, ResidualTable.of(result, engine))


fit_regression = with_keywords(RegressionOptions, run_regression, "fit_regression")
