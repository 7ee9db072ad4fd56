"""Write commands.md from the definitions that --help shows."""

from itertools import groupby
from pathlib import Path

from typer.main import get_command

from normfit.cli.main import app

INTRODUCTION = """# Commands

Written by `docs/make_reference.py` from the text of `--help`. `normfit --version` prints the version, and
`normfit --install-completion` sets up shell completion."""


def row(parameter):
    flags = [*parameter.opts, *parameter.secondary_opts] if parameter.param_type_name == "option" else []
    typed = f"{', '.join(flags)} {parameter.metavar or ''}".strip()
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{typed}`", parameter.help)) + " |"


def section(name, command):
    arguments = " ".join(one.metavar for one in command.params if one.param_type_name == "argument")
    examples = "\n".join(command.epilog.split("\n\n")[1:])
    yield f"## normfit {name} {arguments}...\n\n{command.help}\n\n```sh\n{examples}\n```"
    for panel, parameters in groupby(command.params, lambda one: one.rich_help_panel or "Arguments"):
        yield "\n".join([f"| {panel} | |", "|---|---|", *map(row, parameters)])


def reference():
    sections = (part for name, command in get_command(app).commands.items() for part in section(name, command))
    return "\n\n".join([INTRODUCTION, *sections]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")
