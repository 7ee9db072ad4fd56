"""The options that several commands share, each defined once."""

from typing import Annotated, Any

import typer

COLUMNS, MODEL, CHECKING, OUTPUT = "Columns", "Model", "Validation", "Output"


def option(*flags: str, panel: str, help: str, metavar: str = "") -> Any:
    return typer.Option(*flags, rich_help_panel=panel, help=help, metavar=metavar, show_default=False)


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        show_default=False,
        help="Delimited text (also compressed), xlsx, Parquet or LIBSVM text. Several make one table; - is stdin.",
    ),
]

Target = Annotated[
    str | None,
    option("--target", "-y", panel=COLUMNS, metavar="COL", help="Name or position. Default: the last column."),
]
Features = Annotated[
    list[str] | None,
    option(
        "--features", "-x", panel=COLUMNS, metavar="TERMS", help="Such as a,log(b),c^2,a:b. Default: all other columns."
    ),
]
Ignore = Annotated[list[str] | None, option("--ignore", panel=COLUMNS, metavar="COLS", help="Columns to leave out.")]
Categorical = Annotated[
    list[str] | None, option("--categorical", panel=COLUMNS, metavar="COLS", help="Read these columns as categories.")
]
Standardize = Annotated[
    bool,
    option("--standardize", panel=MODEL, help="Fit on columns of mean 0 and SD 1. Weights stay in the file's units."),
]

Cv = Annotated[int | None, option("--cv", panel=CHECKING, metavar="K", help="Score held-out rows in K folds.")]
Seed = Annotated[int, option("--seed", panel=CHECKING, metavar="N", help="Seed of the folds. Default: 0.")]

Json = Annotated[bool, option("--json", panel=OUTPUT, help="Write one JSON object, at full precision.")]
Strict = Annotated[bool, option("--strict", panel=OUTPUT, help="Turn any warning into an error.")]
Save = Annotated[str | None, option("--save", panel=OUTPUT, metavar="MODEL.json", help="Save the model for predict.")]
Plot = Annotated[
    str | None, option("--plot", panel=OUTPUT, metavar="PICTURE", help="Draw the fit: .png, .svg or .pdf.")
]
