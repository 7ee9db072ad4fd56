"""normfit show"""

import sys
from typing import Annotated

import typer

from normfit.cli.options import Format, Json, with_declared_options
from normfit.cli.running import check_format, print_json, printer

EXAMPLES = """Examples:

normfit show model.json

normfit show small.json large.json --format latex"""


@with_declared_options
def show(
    files: Annotated[list[str], typer.Argument(metavar="MODEL", show_default=False, help="Files written by --save.")],
    *,
    format: Format = None,
    json: Json = False,
) -> None:
    """Print a saved model's fit again, or set several side by side."""
    check_format(format, json)
    from normfit.report.saved import ShownModel, print_models

    models = [ShownModel.read(path) for path in files]
    if json:
        print_json({"command": "show", "models": [shown.record | {"file": shown.path} for shown in models]})
    else:
        print_models(printer(sys.stdout, format), models)
