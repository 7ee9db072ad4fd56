"""Running a command: errors as one message, progress on a terminal, and a prompt stop on Ctrl-C."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from normfit.errors import InputError, NormfitError, UsageError
from normfit.options import Progress
from normfit.output import check_destination, check_picture

if TYPE_CHECKING:
    from normfit.fit.results import Result
    from normfit.report.text import Printer

Outcome = TypeVar("Outcome")
EXIT_INPUT, EXIT_USAGE, EXIT_NOT_CONVERGED, EXIT_INTERRUPTED = 1, 2, 3, 130
_QUIET_SECONDS, _REFRESH_SECONDS = 1.0, 0.1


def printer(stream: Any) -> "Printer":
    from normfit.report.text import Printer

    return Printer(stream)


@contextmanager
def clean_exits() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except NormfitError as error:
        printer(sys.stderr).line(str(error), lead=("Error: ", "bold red"))
        raise typer.Exit(EXIT_USAGE if isinstance(error, UsageError) else EXIT_INPUT) from None
    except MemoryError:
        printer(sys.stderr).line("Out of memory. Fit fewer rows or features.", lead=("Error: ", "bold red"))
        raise typer.Exit(EXIT_INPUT) from None
    except BrokenPipeError:  # the reader has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit from None
    except OSError as error:
        printer(sys.stderr).line(f"{error.strerror or error}.", lead=("Error: ", "bold red"))
        raise typer.Exit(EXIT_INPUT) from None
    except KeyboardInterrupt:
        raise typer.Exit(EXIT_INTERRUPTED) from None


def watched(work: Callable[[Progress], Outcome], *, show_progress: bool = True) -> Outcome:
    """Run `work` in a thread, so that this one is free to draw progress and to hear Ctrl-C during a long BLAS call."""
    state: list[tuple[str, float | None]] = [("Reading", None)]
    outcomes: list[Outcome] = []
    faults: list[BaseException] = []
    done = threading.Event()

    def run() -> None:
        try:
            outcomes.append(work(lambda stage, share: state.__setitem__(0, (stage, share))))
        except BaseException as fault:
            faults.append(fault)
        done.set()

    threading.Thread(target=run, daemon=True).start()
    if not done.wait(_QUIET_SECONDS) and show_progress and sys.stderr.isatty():
        _draw_progress(done, state)
    while not done.wait(_QUIET_SECONDS / 2):
        pass
    if faults:
        raise faults[0]
    return outcomes[0]


def _draw_progress(done: threading.Event, state: list[tuple[str, float | None]]) -> None:
    from rich import progress

    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn()
    console = printer(sys.stderr).console
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("")
        while not done.wait(_REFRESH_SECONDS):
            stage, share = state[0]
            bar.tasks[0].total = None if share is None else 1
            bar.update(task, description=stage, completed=share or 0)


def refuse_warnings(warnings: Iterable[Mapping[str, Any]]) -> None:
    if faults := [f"{warning['message']} [{warning['code']}]" for warning in warnings]:
        raise InputError(f"--strict: {' '.join(faults)}")


def print_warnings(warnings: Iterable[Mapping[str, Any]]) -> None:
    for warning in warnings:
        printer(sys.stderr).line(f"{warning['message']} [{warning['code']}]", lead=("Warning: ", "bold yellow"))


def check_outputs(files: list[str], save: str | None, plot: str | None) -> None:
    if save is not None:
        check_destination(save, files)
    if plot is not None:
        check_picture(plot, files)
    if save and plot and os.path.realpath(save) == os.path.realpath(plot):
        raise UsageError("--save and --plot name the same file.")


def deliver(
    result: "Result", report: Callable[["Printer"], None] | None, strict: bool, save: str | None, plot: str | None
) -> None:
    """Files first, so that a failure leaves standard output empty. Without a `report`, it gets JSON."""
    warnings = [notice.to_dict() for notice in result.warnings]
    if strict:
        refuse_warnings(warnings)
    if save is not None:
        result.save(save)
    if plot is not None:
        result.plot(plot)
    if report:
        report(printer(sys.stdout))
    else:
        import orjson

        sys.stdout.buffer.write(orjson.dumps(result.to_dict(), option=orjson.OPT_APPEND_NEWLINE))
    sys.stdout.flush()
    print_warnings(warnings)
    if not result.converged:
        raise typer.Exit(EXIT_NOT_CONVERGED)
