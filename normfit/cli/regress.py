"""normfit regress"""

from dataclasses import replace

from normfit.cli.options import Files, Format, Json, Plot, Save, Strict, with_declared_options
from normfit.cli.running import check_format, check_outputs, deliver, watched
from normfit.options import Progress, RegressionOptions

EXAMPLES = """Examples:

normfit regress data.csv

normfit regress houses.csv -y 'log(price)' -x 'log(area),district' --robust

normfit regress data.csv --degree 3 --ridge 0.1,1,10 --cv 5 --save model.json"""


@with_declared_options
def regress(
    files: Files,
    *,
    options: RegressionOptions,
    format: Format = None,
    json: Json = False,
    strict: Strict = False,
    save: Save = None,
    plot: Plot = None,
) -> None:
    """Fit least squares by the normal equation, and warn if the matrix is singular."""
    check_format(format, json)
    check_outputs(files, save, plot, options.residuals)
    from normfit.api.regression import run_regression, save_residuals

    # The residuals wait for --strict, like the other files.
    result = watched(lambda progress: run_regression(files, replace(options, residuals=None, progress=progress)))

    def write_rows(progress: Progress) -> None:
        save_residuals(result, replace(options, progress=progress))

    deliver(
        result,
        json=json,
        format=format,
        strict=strict,
        save=save,
        plot=plot,
        write_rows=write_rows if options.residuals is not None else None,
    )
