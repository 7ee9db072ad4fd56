"""fit_regression"""

from normfit.api.groups import GroupedResult
from normfit.api.model import ResultMethods
from normfit.api.running import engine_for, with_keywords
from normfit.fit import results
from normfit.fit.regression import fit_least_squares
from normfit.options import RegressionOptions
from normfit.output import check_destination
from normfit.table.formats import Data
from normfit.table.opening import paths_of


class RegressionResult(results.RegressionResult, ResultMethods):
    """Its attributes are the fields of `normfit regress --json`."""


def run_regression(data: Data, options: RegressionOptions) -> RegressionResult | GroupedResult:
    """Least squares. `data` is a path, a list of paths, a DataFrame, an array, or a pair (features, target).

    The options are those of `normfit regress`. Raises UsageError or InputError, with a message that gives the fix.
    """
    if options.residuals is not None:
        check_destination(options.residuals, paths_of(data))
    with engine_for(options) as engine:
        fit = fit_least_squares(data, options, engine)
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
