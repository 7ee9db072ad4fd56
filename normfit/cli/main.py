"""The entry point."""

import gc
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from normfit import __version__
from normfit.cli import predict, regress, svm

app = typer.Typer(
    name="normfit",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Examples:\n\nnormfit regress data.csv\n\nnormfit svm data.csv --C 1.0",
)
app.command(epilog=regress.EXAMPLES)(regress.regress)
app.command(epilog=svm.EXAMPLES)(svm.svm)
app.command(epilog=predict.EXAMPLES)(predict.predict)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"normfit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Least squares and support vector machines, from the file as it was saved to a proven fit."""


def main() -> None:
    # Imports make objects that live to the end, and collecting among them is a tenth of a small fit's time.
    gc.set_threshold(200_000, 2, 2)
    status = 0
    try:
        app()
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    # Every file is closed by now. A normal exit would wait for worker threads and take pandas apart object by object.
    os._exit(status)
