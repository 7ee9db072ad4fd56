"""normfit predict"""

import sys
from contextlib import nullcontext
from typing import Annotated, Any, BinaryIO

import typer

from normfit.cli import options as shared
from normfit.cli.options import OUTPUT, option
from normfit.cli.reading import reading_command
from normfit.cli.running import print_warnings, printer, refuse_warnings, watched
from normfit.options import Progress, ReadOptions
from normfit.output import atomic_file, check_destination

EXAMPLES = """Examples:

normfit predict model.json new.csv

normfit predict model.json new.csv --keep id --interval --output out.csv"""
_HELD_BACK_BYTES = 1 << 20  # up to this much output waits for the end, so that a failure leaves none


@reading_command
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", show_default=False, help="A file written by --save.")],
    files: shared.Files,
    *,
    keep: Annotated[
        list[str] | None,
        option("--keep", panel=OUTPUT, metavar="COLS|all", help="Input columns to copy to the output."),
    ] = None,
    interval: Annotated[
        bool, option("--interval", panel=OUTPUT, help="Add a prediction interval, at the fit's confidence.")
    ] = False,
    output: Annotated[
        str | None, option("--output", "-o", panel=OUTPUT, metavar="PATH", help="Write here, once all is done.")
    ] = None,
    json: shared.Json = False,
    strict: shared.Strict = False,
    read: ReadOptions,
) -> None:
    """Apply a saved model, a line of CSV for each row; with metrics, if the file has the target."""
    output = None if output == "-" else output
    if output is not None:
        check_destination(output, [model, *files])
    from normfit.fit.predict import Prediction
    from normfit.model.saved import load_model
    from normfit.report.predictions import csv_chunks, json_chunks

    to_terminal = output is None and sys.stdout.isatty()

    def write(stream: BinaryIO, progress: Progress) -> dict[str, Any]:
        prediction = Prediction(load_model(model), files, keep=keep, interval=interval, read=read, progress=progress)
        held = bytearray()
        for chunk in json_chunks(prediction) if json else csv_chunks(prediction, for_terminal=to_terminal):
            held += chunk
            if len(held) > _HELD_BACK_BYTES:
                stream.write(held)
                held.clear()
        summary = prediction.summary()
        if strict:
            refuse_warnings(summary["warnings"])
        stream.write(held)
        stream.flush()
        return summary

    with nullcontext(sys.stdout.buffer) if output is None else atomic_file(output) as stream:
        summary = watched(lambda progress: write(stream, progress), show_progress=not to_terminal)
    if summary["metrics"] and not json:
        from normfit.report.common import print_metrics

        print_metrics(printer(sys.stderr), "Against the file's target", summary["metrics"])
    print_warnings(summary["warnings"])
