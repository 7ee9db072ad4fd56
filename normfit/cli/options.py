"""Turning the declared options into a Typer command."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, get_type_hints

import typer

from normfit.cli.running import clean_exits
from normfit.errors import UsageError
from normfit.options import ReadOptions
from normfit.options.declare import Flag, flags_of
from normfit.options.fitting import ANALYSIS, COLUMNS, ERRORS, KERNEL, MODEL, OUTPUT, RUNNING, SOLVER, VALIDATION

_PANEL_ORDER = [COLUMNS, MODEL, ERRORS, ANALYSIS, KERNEL, SOLVER, VALIDATION, OUTPUT]

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        show_default=False,
        help="CSV or other text (also compressed), xlsx, Parquet or Stata. Several make one table; - is stdin.",
    ),
]
Json = Annotated[bool, Flag("--json", "", OUTPUT, "Write one JSON object, at full precision.")]
Format = Annotated[str | None, Flag("--format", "NAME", OUTPUT, "text (default), markdown, latex or csv.")]
Strict = Annotated[bool, Flag("--strict", "", OUTPUT, "Turn any warning into an error.")]
Save = Annotated[str | None, Flag("--save", "MODEL.json", OUTPUT, "Save the model for predict.")]
Plot = Annotated[str | None, Flag("--plot", "PICTURE", OUTPUT, "Draw the fit: .png, .svg or .pdf.")]


def with_declared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer every field of the command's `options` class, if any, and turn its errors into messages.

    The command's positional parameters are its arguments. Its other keywords are options of the command line alone.
    """
    hints = get_type_hints(command, include_extras=True)
    options_class = hints.get("options")
    parameters = inspect.signature(command).parameters
    arguments = [one for one in parameters.values() if one.kind is not one.KEYWORD_ONLY]
    own = {name: hints[name].__metadata__[0] for name in list(parameters)[len(arguments) :] if name != "options"}
    declared = flags_of(options_class) if options_class else {}
    reading = flags_of(ReadOptions) if options_class else {}
    defaults = {field.name: field.default for field in fields(options_class)} if options_class else {}

    def run(**typed: Any) -> None:
        def given(flags: dict[str, Flag]) -> dict[str, Any]:
            used = {name: flag for name, flag in flags.items() if typed[name]}
            return {name: _value(flag, typed[name], defaults.get(name)) for name, flag in used.items()}

        with clean_exits():
            keywords = given(own)
            if options_class:
                keywords["options"] = options_class(read=ReadOptions(**given(reading)), **given(declared))
            command(*(typed[one.name] for one in arguments), **keywords)

    in_order = sorted((declared | own | reading).items(), key=lambda item: _panel_rank(item[1].panel))
    shown = arguments + [_parameter(name, flag) for name, flag in in_order]
    vars(run)["__signature__"] = inspect.Signature(shown)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    run.__name__ = command.__name__
    run.__doc__ = command.__doc__
    return run


def _panel_rank(panel: str) -> tuple[bool, int]:
    return panel == RUNNING, _PANEL_ORDER.index(panel) if panel in _PANEL_ORDER else len(_PANEL_ORDER)


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    """Values come as lists of text, so that an option given twice shows."""
    kind: Any = list[str] | None
    if not flag.metavar:
        kind = list[bool] | None if "/" in flag.spellings else bool | None
    option = typer.Option(
        *flag.spellings.split(), rich_help_panel=flag.panel, help=flag.help, metavar=flag.metavar, show_default=False
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


def _value(flag: Flag, typed: bool | list[Any], default: object) -> object:
    if isinstance(typed, bool):
        return default is not True  # a switch such as --no-intercept turns its field off
    if flag.is_list:
        return typed
    if len(typed) > 1:
        raise UsageError(f"{flag.name} takes one value, and was given {len(typed)} times. Give it once.")
    if not flag.is_number:
        return typed[0]
    try:
        return int(typed[0]) if typed[0].strip().isdecimal() else float(typed[0])
    except ValueError:
        raise UsageError(f"{flag.name} takes a number, not '{typed[0]}'.") from None
