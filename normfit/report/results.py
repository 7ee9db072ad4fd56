"""Which report a result gets, for the commands and for Python alike."""

from normfit.fit.groups import GroupedResult
from normfit.fit.results import RegressionResult, Result
from normfit.fit.svm import SvmResult
from normfit.fit.svr_result import SvrResult
from normfit.report.common import print_reading
from normfit.report.groups import print_groups
from normfit.report.regression import print_regression
from normfit.report.svm import SHOWN_VECTORS, print_svm
from normfit.report.svr import print_svr
from normfit.report.text import Printer


def print_result(out: Printer, result: Result, show: str | None = None) -> None:
    """`show` is the value of --show: how many support vectors to list, or all."""
    vectors = None if show == "all" else int(show or SHOWN_VECTORS)
    if isinstance(result, GroupedResult):
        print_groups(out, result, vectors=vectors, show_is_given=show is not None)
    elif isinstance(result, RegressionResult):
        print_regression(out, result)
    elif isinstance(result, SvmResult):
        print_reading(out, result)
        print_svm(out, result, vectors, show is not None)
    elif isinstance(result, SvrResult):
        print_reading(out, result)
        print_svr(out, result, vectors)
    else:
        raise TypeError(f"There is no report for a {type(result).__name__}.")
