"""How an option is declared, and the checks that several options share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, cast, get_args, get_origin, get_type_hints

from normfit.errors import UsageError, listing, require_usage

# Called with the name of the stage and the share of it that is done, where that is known.
Progress = Callable[[str, float | None], None]
# One name, a comma-separated list, or a sequence of either.
Names = str | int | Sequence[str | int]
# One number, a comma-separated list, or a sequence of either.
Numbers = float | str | Sequence[float | str]


@dataclass(frozen=True)
class Flag:
    """How a field appears on the command line."""

    spellings: str  # separated by spaces
    metavar: str  # empty for a switch
    panel: str
    help: str
    is_list: bool = False  # it may be given more than once
    is_number: bool = False

    @property
    def name(self) -> str:
        return self.spellings.split()[0]


def flags_of(options: type) -> dict[str, Flag]:
    hints = get_type_hints(options, include_extras=True)
    return {name: get_args(hint)[1] for name, hint in hints.items() if get_origin(hint) is Annotated}


def no_progress(stage: str, share: float | None) -> None:
    """The default Progress."""


def as_list(names: Names | Numbers | None) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [str(name) for name in names]


def as_numbers(given: Numbers, flag: str) -> list[float]:
    entries = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    try:
        numbers = [float(part) for entry in entries for part in str(entry).split(",")]
    except ValueError:
        numbers = []
    require_usage(numbers, f"{flag} takes a number, or a list such as 0.1,1,10.")
    return list(dict.fromkeys(numbers))


def as_number(given: object, flag: str) -> float:
    if not isinstance(given, Real):
        raise UsageError(f"{flag} takes a number, not {given!r}.")
    return float(given)


def as_whole(given: object, flag: str, lowest: int, highest: int) -> int:
    if not isinstance(given, Real) or given % 1 != 0 or given < lowest or not given <= highest:
        raise UsageError(f"{flag} takes a whole number from {lowest} to {highest:,}.")
    return int(cast("float", given))


def require_choice(given: object, flag: str, choices: Sequence[str]) -> None:
    require_usage(given in choices, f"{flag} takes one of {listing(choices)}.")


def store(options: object, name: str, value: object) -> None:
    """Replace a frozen field by its checked value, while the options are being built."""
    object.__setattr__(options, name, value)
