"""fit_regression"""

from normfit.api.model import ResultMethods
from normfit.api.running import engine_for, with_keywords
from normfit.fit import results
from normfit.fit.regression import fit_least_squares
from normfit.options import RegressionOptions
from normfit.table.formats import Data


class RegressionResult(results.RegressionResult, ResultMethods):
    """Its attributes are the fields of `normfit regress --json`."""


def run_regression(data: Data, options: RegressionOptions) -> RegressionResult:
    """Least squares. `data` is a path, a list of paths, a DataFrame, an array, or a pair (features, target).

    The options are those of `normfit regress`. Raises UsageError or InputError, with a message that gives the fix.
    """
    with engine_for(options) as engine:
        return RegressionResult(**vars(fit_least_squares(data, options, engine)))


fit_regression = with_keywords(RegressionOptions, run_regression, "fit_regression")
