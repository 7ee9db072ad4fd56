"""normfit svm"""

from typing import TYPE_CHECKING, Annotated, Literal

from normfit.cli import options as shared
from normfit.cli.options import CHECKING, MODEL, OUTPUT, option
from normfit.cli.reading import reading_command
from normfit.cli.running import check_outputs, deliver, watched
from normfit.errors import require_usage
from normfit.options import ReadOptions, as_numbers

if TYPE_CHECKING:
    from normfit.report.text import Printer

EXAMPLES = """Examples:

normfit svm data.csv --C 1.0

normfit svm cells.csv -y diagnosis --standardize --C 0.1,1,10 --cv 5

normfit svm data.csv --kernel rbf --save model.json --plot fit.png"""
_KERNEL, _SOLVER = "Kernel", "Solver"


@reading_command
def svm(
    files: shared.Files,
    *,
    target: shared.Target = None,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    categorical: shared.Categorical = None,
    penalty: Annotated[
        list[str] | None,
        option(
            "--C",
            "-C",
            panel=MODEL,
            metavar="C",
            help="Cost of slack; inf is the hard margin; with --cv, a list. Default: 1.",
        ),
    ] = None,
    positive: Annotated[
        str | None, option("--positive", panel=MODEL, metavar="LABEL", help="Set this label against the rest.")
    ] = None,
    class_weight: Annotated[
        list[str] | None,
        option("--class-weight", panel=MODEL, metavar="WEIGHTS", help="Multiply C by class: balanced, or LABEL=W,..."),
    ] = None,
    standardize: shared.Standardize = False,
    kernel: Annotated[
        Literal["linear", "rbf", "poly"],
        option("--kernel", panel=_KERNEL, metavar="NAME", help="linear (default), rbf or poly."),
    ] = "linear",
    gamma: Annotated[
        list[str] | None,
        option("--gamma", panel=_KERNEL, metavar="G", help="With --cv, a list. Default: 1 / (columns * variance)."),
    ] = None,
    degree: Annotated[int | None, option("--degree", panel=_KERNEL, metavar="N", help="Of poly. Default: 3.")] = None,
    coef0: Annotated[float | None, option("--coef0", panel=_KERNEL, metavar="X", help="Of poly. Default: 0.")] = None,
    tol: Annotated[
        float | None,
        option("--tol", panel=_SOLVER, metavar="GAP", help="Duality gap to reach. Default: 1e-9; with a kernel, 1e-6."),
    ] = None,
    max_sweeps: Annotated[
        int | None, option("--max-sweeps", panel=_SOLVER, metavar="N", help="Give up after this many sweeps.")
    ] = None,
    no_warm_start: Annotated[bool, option("--no-warm-start", panel=_SOLVER, help="Use the ascent alone.")] = False,
    cv: shared.Cv = None,
    metric: Annotated[
        str | None, option("--metric", panel=CHECKING, metavar="NAME", help="accuracy, balanced_accuracy or auc.")
    ] = None,
    seed: shared.Seed = 0,
    show: Annotated[
        str | None, option("--show", panel=OUTPUT, metavar="N|all", help="Support vectors to list. Default: 20.")
    ] = None,
    json: shared.Json = False,
    strict: shared.Strict = False,
    save: shared.Save = None,
    plot: shared.Plot = None,
    read: ReadOptions,
) -> None:
    """Fit a soft-margin support vector machine by coordinate ascent on its dual, and prove it optimal."""
    require_usage(
        show in (None, "all") or (str(show).isdecimal() and len(str(show)) < 18), "--show takes a count, or all."
    )
    check_outputs(files, save, plot)
    from normfit.fit.svm import fit_svm

    result = watched(
        lambda progress: fit_svm(
            files,
            target=target,
            features=features,
            ignore=ignore,
            categorical=categorical,
            C=as_numbers(penalty or 1, "--C"),
            positive=positive,
            class_weight=class_weight,
            standardize=standardize,
            kernel=kernel,
            gamma=as_numbers(gamma, "--gamma") if gamma else None,
            degree=degree,
            coef0=coef0,
            tol=tol,
            max_sweeps=max_sweeps,
            warm_start=not no_warm_start,
            cv=cv,
            metric=metric,
            seed=seed,
            read=read,
            progress=progress,
        )
    )

    def report(out: "Printer") -> None:
        from normfit.report.svm import SHOWN_VECTORS, print_svm

        print_svm(out, result, None if show == "all" else int(show or SHOWN_VECTORS), show is not None)

    deliver(result, None if json else report, strict, save, plot)
