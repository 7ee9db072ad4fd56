"""normfit regress"""

from typing import TYPE_CHECKING, Annotated, Literal

from normfit.cli import options as shared
from normfit.cli.options import CHECKING, COLUMNS, MODEL, option
from normfit.cli.reading import reading_command
from normfit.cli.running import check_outputs, deliver, watched
from normfit.options import ReadOptions, as_numbers

if TYPE_CHECKING:
    from normfit.report.text import Printer

EXAMPLES = """Examples:

normfit regress data.csv

normfit regress houses.csv -y 'log(price)' -x 'log(area),district' --robust

normfit regress data.csv --degree 3 --ridge 0.1,1,10 --cv 5 --save model.json"""
_ERRORS = "Standard errors"


@reading_command
def regress(
    files: shared.Files,
    *,
    target: shared.Target = None,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    categorical: shared.Categorical = None,
    baseline: Annotated[
        list[str] | None,
        option("--baseline", panel=COLUMNS, metavar="COL=LEVEL", help="The level that the others are compared with."),
    ] = None,
    weights: Annotated[
        str | None, option("--weights", panel=COLUMNS, metavar="COL", help="Precision weights; rows of 0 are not used.")
    ] = None,
    no_intercept: Annotated[bool, option("--no-intercept", panel=MODEL, help="Fit through the origin.")] = False,
    degree: Annotated[
        int, option("--degree", panel=MODEL, metavar="N", help="Add powers of each numeric feature, up to N.")
    ] = 1,
    ridge: Annotated[
        list[str] | None,
        option("--ridge", panel=MODEL, metavar="L", help="Add L times the squared weights; with --cv, a list."),
    ] = None,
    standardize: shared.Standardize = False,
    method: Annotated[
        Literal["normal", "gradient"],
        option("--method", panel=MODEL, metavar="NAME", help="normal (default), or gradient for very many columns."),
    ] = "normal",
    robust: Annotated[bool, option("--robust", panel=_ERRORS, help="Allow unequal variances (HC3).")] = False,
    cluster: Annotated[
        str | None, option("--cluster", panel=_ERRORS, metavar="COL", help="Allow dependence within these groups.")
    ] = None,
    confidence: Annotated[
        float, option("--confidence", panel=_ERRORS, metavar="SHARE", help="Of the intervals. Default: 0.95.")
    ] = 0.95,
    cv: shared.Cv = None,
    metric: Annotated[
        str | None, option("--metric", panel=CHECKING, metavar="NAME", help="rmse (default), mae or r_squared.")
    ] = None,
    seed: shared.Seed = 0,
    json: shared.Json = False,
    strict: shared.Strict = False,
    save: shared.Save = None,
    plot: shared.Plot = None,
    read: ReadOptions,
) -> None:
    """Fit least squares by the normal equation, and warn if the matrix is singular."""
    check_outputs(files, save, plot)
    from normfit.fit.regression import fit_regression

    result = watched(
        lambda progress: fit_regression(
            files,
            target=target,
            features=features,
            ignore=ignore,
            categorical=categorical,
            baseline=baseline,
            intercept=not no_intercept,
            degree=degree,
            weights=weights,
            ridge=as_numbers(ridge or 0, "--ridge"),
            standardize=standardize,
            robust=robust,
            cluster=cluster,
            confidence=confidence,
            method=method,
            cv=cv,
            metric=metric,
            seed=seed,
            read=read,
            progress=progress,
        )
    )

    def report(out: "Printer") -> None:
        from normfit.report.regression import print_regression

        print_regression(out, result)

    deliver(result, None if json else report, strict, save, plot)
