"""The reading options, which every command takes as one ReadOptions."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from normfit.cli.options import option
from normfit.cli.running import clean_exits
from normfit.options import ReadOptions


def _reading(kind: Any, flag: str, metavar: str, help: str) -> Any:
    return Annotated[
        kind | None, option(flag, panel="Reading (each is guessed if left out)", metavar=metavar, help=help)
    ]


_OPTIONS = {
    "sep": _reading(str, "--sep", "CHAR", "Field separator; also tab or space."),
    "decimal": _reading(str, "--decimal", "CHAR", "Decimal mark: a point or a comma."),
    "thousands": _reading(str, "--thousands", "CHAR", "Thousands mark."),
    "header": _reading(bool, "--header/--no-header", "", "Whether the first row holds names."),
    "skip_rows": _reading(int, "--skip-rows", "N", "Lines to pass over at the top."),
    "missing": _reading(list[str], "--missing", "VALUES", "More cells that mean no value, such as -999."),
    "dayfirst": _reading(bool, "--dayfirst/--monthfirst", "", "How to read 03/04/2020."),
    "encoding": _reading(str, "--encoding", "NAME", "Such as cp1251 or shift_jis."),
    "sheet": _reading(str, "--sheet", "NAME", "Sheet of a workbook, or its position."),
}


def reading_command(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the reading options in place of the command's `read`, and turn its errors into messages."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        with clean_exits():
            command(read=ReadOptions(**given), **arguments)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "read"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    vars(run)["__signature__"] = inspect.Signature(own + added)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run
