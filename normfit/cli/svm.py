"""normfit svm"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from normfit.cli.options import Files, Json, Plot, Save, Strict, with_declared_options
from normfit.cli.running import check_outputs, deliver, watched
from normfit.errors import require_usage
from normfit.options import SvmOptions
from normfit.options.declare import Flag
from normfit.options.fitting import OUTPUT

if TYPE_CHECKING:
    from normfit.report.text import Printer

EXAMPLES = """Examples:

normfit svm data.csv --C 1.0

normfit svm data.csv --C 0.01,1,100 --plot path.png

normfit svm cells.csv -y diagnosis --standardize --C 0.1,1,10 --cv 5

normfit svm cars.csv -y mpg --standardize --epsilon 1

normfit svm data.csv --kernel rbf --save model.json --plot fit.png"""
_LONGEST_COUNT = 17  # digits


@with_declared_options
def svm(
    files: Files,
    *,
    options: SvmOptions,
    show: Annotated[str | None, Flag("--show", "N|all", OUTPUT, "Support vectors to list. Default: 20.")] = None,
    json: Json = False,
    strict: Strict = False,
    save: Save = None,
    plot: Plot = None,
) -> None:
    """Fit a soft-margin support vector machine by coordinate ascent on its dual, and prove it optimal."""
    if show is not None and show != "all":
        require_usage(show.isdecimal() and len(show) <= _LONGEST_COUNT, "--show takes a count, or all.")
    check_outputs(files, save, plot)
    from normfit.api.groups import GroupedResult
    from normfit.api.svm import SvrResult, run_svm

    result = watched(lambda progress: run_svm(files, replace(options, progress=progress)))

    def report(out: "Printer") -> None:
        from normfit.report.common import print_reading
        from normfit.report.groups import print_groups
        from normfit.report.svm import SHOWN_VECTORS, print_svm
        from normfit.report.svr import print_svr

        vectors = None if show == "all" else int(show or SHOWN_VECTORS)
        if isinstance(result, GroupedResult):
            print_groups(out, result, vectors=vectors, show_is_given=show is not None)
        elif isinstance(result, SvrResult):
            print_reading(out, result)
            print_svr(out, result, vectors)
        else:
            print_reading(out, result)
            print_svm(out, result, vectors, show is not None)

    deliver(result, None if json else report, strict, save, plot)
