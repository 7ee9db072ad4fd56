"""The entry point."""

import gc
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from normfit.cli import predict, process, regress, show, svm
from normfit.cli.running import clean_exits
from normfit.errors import InputError, UsageError
from normfit.output import is_an_input
from normfit.version import __version__

# A file's name may hold any bytes. Every other parameter is text.
_PATH_PARAMETERS = {"files", "model", "output", "save", "plot", "residuals"}


class _CheckedCommand(TyperCommand):
    """Makes the checks that hold for every command, once its arguments are parsed."""

    def invoke(self, ctx: Any) -> Any:
        with clean_exits():
            for parameter in self.params:
                if parameter.name not in _PATH_PARAMETERS:
                    _check_text(parameter.opts[0], ctx.params.get(parameter.name))
            _check_standard_output(ctx.params)
        return super().invoke(ctx)


def _check_text(flag: str, given: object) -> None:
    values = given if isinstance(given, list | tuple) else [given]
    for value in values:
        try:
            str(value).encode()
        except UnicodeEncodeError:
            raise UsageError(f"The value of {flag} is not valid UTF-8. Check the terminal's encoding.") from None


def _check_standard_output(arguments: dict[str, Any]) -> None:
    """Refuse `normfit predict model.json rows.csv >> rows.csv`, which would read its own output."""
    inputs = list(arguments.get("files", ()))
    if "model" in arguments:
        inputs.append(arguments["model"])
    with suppress(OSError):  # a closed or captured stream has no descriptor
        if is_an_input(sys.stdout.fileno(), inputs):
            raise InputError("Standard output is an input of this job. Redirect it to another file.")


app = typer.Typer(
    name="normfit",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Examples:\n\nnormfit regress data.csv\n\nnormfit svm data.csv --C 1.0",
)
app.command(cls=_CheckedCommand, epilog=regress.EXAMPLES)(regress.regress)
app.command(cls=_CheckedCommand, epilog=svm.EXAMPLES)(svm.svm)
app.command(cls=_CheckedCommand, epilog=predict.EXAMPLES)(predict.predict)
app.command(cls=_CheckedCommand, epilog=show.EXAMPLES)(show.show)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"normfit {__version__}", flush=True)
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
    gc.set_threshold(1_000_000, 2, 2)
    process.limit_blas_threads()
    process.prepare_streams()
    process.handle_stop_signals()
    try:
        with clean_exits():  # --help and --version can fail to write too
            app()
    except SystemExit as stop:
        process.exit_now(int(stop.code or 0))
    except typer.Exit as stop:
        process.exit_now(stop.exit_code)
