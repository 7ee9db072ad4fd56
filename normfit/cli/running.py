"""Running a command: errors as one message, progress on a terminal, and a prompt stop on Ctrl-C."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from typing import IO, TYPE_CHECKING, Any, TypeVar

import typer

from normfit.errors import InputError, NormfitError, UsageError, require_usage
from normfit.options import Progress
from normfit.options.declare import require_choice
from normfit.output import FilePath, check_destination, check_picture

if TYPE_CHECKING:
    from normfit.api.model import ResultMethods
    from normfit.report.text import Printer

Outcome = TypeVar("Outcome")
EXIT_INPUT = 1
EXIT_USAGE = 2
EXIT_NOT_CONVERGED = 3
EXIT_INTERRUPTED = 130
_FORMATS = ("text", "markdown", "latex", "csv")
_QUIET_SECONDS = 1.0  # a shorter job shows no progress bar
_REFRESH_SECONDS = 0.1


def printer(stream: IO[str], format: str | None = None) -> "Printer":
    if format and format != "text":
        from normfit.report.formats import PRINTERS

        return PRINTERS[format](stream)
    from normfit.report.text import Printer

    return Printer(stream)


def check_format(format: str | None, json: bool) -> None:
    if format is not None:
        require_choice(format, "--format", _FORMATS)
        require_usage(not json, "--format sets out the report, and --json replaces it. Choose one.")


def print_json(fields: Mapping[str, Any]) -> None:
    import orjson

    sys.stdout.buffer.write(orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE))


def _print_error(message: str) -> None:
    printer(sys.stderr).line(message, lead=("Error: ", "bold red"))


@contextmanager
def clean_exits() -> Iterator[None]:
    """Turn each expected failure into one message and an exit status."""
    try:
        yield
        sys.stdout.flush()
    except NormfitError as error:
        _print_error(str(error))
        raise typer.Exit(EXIT_USAGE if isinstance(error, UsageError) else EXIT_INPUT) from None
    except MemoryError:
        _print_error("Out of memory. Fit fewer rows or features.")
        raise typer.Exit(EXIT_INPUT) from None
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        raise typer.Exit from None
    except OSError as error:
        _print_error(f"{error.strerror or error}.")
        raise typer.Exit(EXIT_INPUT) from None
    except KeyboardInterrupt:
        raise typer.Exit(EXIT_INTERRUPTED) from None


class _LatestProgress:
    """Written by the working thread, and read by the one that draws."""

    stage = "Reading"
    share: float | None = None

    def update(self, stage: str, share: float | None) -> None:
        self.stage = stage
        self.share = share


def watched(work: Callable[[Progress], Outcome], *, show_progress: bool = True) -> Outcome:
    """Run `work` in a thread, so that this one is free to draw progress and to hear Ctrl-C during a long BLAS call."""
    latest = _LatestProgress()
    outcomes: list[Outcome] = []
    errors: list[BaseException] = []
    done = threading.Event()

    def run() -> None:
        try:
            outcomes.append(work(latest.update))
        except BaseException as error:
            errors.append(error)
        done.set()

    threading.Thread(target=run, daemon=True).start()
    is_slow = not done.wait(_QUIET_SECONDS)
    if is_slow and show_progress and sys.stderr.isatty():
        _draw_progress(done, latest)
    while not done.wait(_REFRESH_SECONDS):  # a wait without a timeout can miss a signal
        pass
    if errors:
        raise errors[0]
    return outcomes[0]


def _draw_progress(done: threading.Event, latest: _LatestProgress) -> None:
    from rich import progress

    columns = [progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn()]
    console = printer(sys.stderr).console
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("")
        while not done.wait(_REFRESH_SECONDS):
            # Without a total the bar pulses, and update() cannot take a total away.
            bar.tasks[0].total = None if latest.share is None else 1
            bar.update(task, description=latest.stage, completed=latest.share or 0)


def _warning_text(warning: Mapping[str, Any]) -> str:
    return f"{warning['message']} [{warning['code']}]"


def refuse_warnings(warnings: Iterable[Mapping[str, Any]]) -> None:
    texts = [_warning_text(warning) for warning in warnings]
    if texts:
        raise InputError(f"--strict: {' '.join(texts)}")


def print_warnings(warnings: Iterable[Mapping[str, Any]]) -> None:
    for warning in warnings:
        printer(sys.stderr).line(_warning_text(warning), lead=("Warning: ", "bold yellow"))


def check_outputs(files: list[str], save: str | None, plot: str | None, residuals: FilePath | None = None) -> None:
    if save is not None:
        check_destination(save, files)
    if plot is not None:
        check_picture(plot, files)
    if residuals is not None:
        if residuals == "-":
            raise UsageError("--residuals takes the name of a file, since standard output holds the report.")
        check_destination(residuals, files)
    given = {"--save": save, "--plot": plot, "--residuals": residuals}
    paths = {flag: os.path.realpath(path) for flag, path in given.items() if path}
    for first, second in combinations(paths, 2):
        if paths[first] == paths[second]:
            raise UsageError(f"{first} and {second} name the same file.")


def deliver(
    result: "ResultMethods",
    *,
    json: bool,
    format: str | None,
    strict: bool,
    save: str | None,
    plot: str | None,
    write_rows: Callable[[Progress], None] | None = None,
    show: str | None = None,
) -> None:
    """Write the files, then the report or JSON. A failure leaves standard output empty."""
    warnings = [notice.to_dict() for notice in result.warnings]
    if strict:
        refuse_warnings(warnings)
    if write_rows:
        watched(write_rows)
    if save is not None and result.converged:
        result.save(save)
    if plot is not None:
        result.plot(plot)
    if json:
        print_json(result.to_dict())
    else:
        from normfit.report.results import print_result

        print_result(printer(sys.stdout, format), result, show)
    sys.stdout.flush()
    print_warnings(warnings)
    if not result.converged:
        if save is not None:
            _print_error(f"The model was not saved, as the fit did not converge. Nothing was written to {save}.")
        raise typer.Exit(EXIT_NOT_CONVERGED)
