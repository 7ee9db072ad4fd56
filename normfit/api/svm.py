"""fit_svm"""

from dataclasses import replace

from normfit.api.groups import GroupedResult
from normfit.api.model import ResultMethods
from normfit.api.running import engine_for, with_keywords
from normfit.fit import svm, svr, svr_result
from normfit.options import SvmOptions
from normfit.options.given import given_options
from normfit.table.formats import Data


class SvmResult(svm.SvmResult, ResultMethods):
    """Its attributes are the fields of `normfit svm --json`."""


class SvrResult(svr_result.SvrResult, ResultMethods):
    """Its attributes are the fields of `normfit svm --epsilon E --json`."""


def run_svm(data: Data, options: SvmOptions) -> SvmResult | SvrResult | GroupedResult:
    """A soft-margin SVM. `data` is a path, a list of paths, a DataFrame, an array, or a pair (features, labels).

    With `epsilon`, it is a regression, and the labels are numbers.
    The options are those of `normfit svm`. Raises UsageError or InputError, with a message that gives the fix.
    """
    with engine_for(options) as engine:
        fit = (svm.fit_classifier if options.epsilon is None else svr.fit_svr)(data, options, engine)
    fit = replace(fit, given_options=given_options(options))
    if isinstance(fit, svr_result.SvrResult):
        return SvrResult(**vars(fit))
    return (SvmResult if isinstance(fit, svm.SvmResult) else GroupedResult)(**vars(fit))


fit_svm = with_keywords(SvmOptions, run_svm, "fit_svm")
