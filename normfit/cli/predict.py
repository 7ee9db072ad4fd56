"""normfit predict"""

import sys
from contextlib import nullcontext
from dataclasses import replace
from typing import Annotated, Any, BinaryIO

import typer

from normfit.cli.options import Files, Json, Strict, with_declared_options
from normfit.cli.running import print_warnings, printer, refuse_warnings, watched
from normfit.options import PredictOptions, Progress
from normfit.options.declare import Flag
from normfit.options.fitting import OUTPUT
from normfit.output import atomic_file, check_destination

EXAMPLES = """Examples:

normfit predict model.json new.csv

normfit predict model.json new.csv --keep id --interval --output out.csv

normfit predict model.json new.csv --threshold 0.3"""
_HELD_BACK_BYTES = 1 << 20  # up to this much output waits for the end, so that a failure leaves none


@with_declared_options
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", show_default=False, help="A file written by --save.")],
    files: Files,
    *,
    options: PredictOptions,
    output: Annotated[str | None, Flag("--output -o", "PATH", OUTPUT, "Write here, once all is done.")] = None,
    json: Json = False,
    strict: Strict = False,
) -> None:
    """Apply a saved model, a line of CSV for each row; with metrics, if the file has the target."""
    output = None if output == "-" else output
    if output is not None:
        check_destination(output, [model, *files])
    from normfit.api.running import engine_for
    from normfit.fit.predict import Prediction
    from normfit.model.saved import read_model
    from normfit.report.predictions import csv_chunks, json_chunks

    to_terminal = output is None and sys.stdout.isatty()

    def write(stream: BinaryIO, progress: Progress) -> dict[str, Any]:
        with engine_for(replace(options, progress=progress)) as engine:
            prediction = Prediction(read_model(model), files, options, engine)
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
    if not json and (summary["metrics"] or summary["input"]["skipped_count"]):
        from normfit.report.common import print_prediction_summary

        print_prediction_summary(printer(sys.stderr), summary)
    print_warnings(summary["warnings"])
