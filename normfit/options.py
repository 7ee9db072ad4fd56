"""How to read the input. Light enough for the command line to import before it needs pandas."""

import codecs
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from normfit.errors import UsageError, require_usage

# Called with the name of the stage and the share of it that is done, where that is known.
Progress = Callable[[str, float | None], None]
# One name, a comma-separated list, or a sequence of either.
Names = str | int | Sequence[str | int]

SPACES = " "
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";", "bar": "|"}


def no_progress(stage: str, share: float | None) -> None:
    """The default Progress."""


def as_list(names: Names | None) -> list[str]:
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]


def as_numbers(given: float | str | Iterable[float | str], option: str) -> list[float]:
    """From a number, a comma-separated list, or a sequence of either."""
    entries = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    try:
        numbers = [float(part) for entry in entries for part in str(entry).split(",")]
    except ValueError:
        numbers = []
    require_usage(numbers, f"{option} takes a number, or with --cv a list such as 0.1,1,10.")
    return list(dict.fromkeys(numbers))


def as_whole(given: Any, option: str, lowest: int, highest: int) -> int:
    is_whole = isinstance(given, Real) and given % 1 == 0
    require_usage(
        is_whole and lowest <= given <= highest, f"{option} takes a whole number from {lowest} to {highest:,}."
    )
    return int(given)


@dataclass(frozen=True)
class ReadOptions:
    """Each field overrides one guess about a file; None leaves it to be guessed."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    missing: Names = ()
    dayfirst: bool | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        separator = self.separator
        require_usage(
            separator is None or (len(separator) == 1 and separator.isascii() and separator not in '"\r\n\0'),
            "--sep takes one ASCII character, or tab, space, comma, semicolon or bar.",
        )
        require_usage(self.decimal in (None, ".", ","), "--decimal takes '.' or ','.")
        require_usage(self.thousands in (None, ".", ",", " ", "'"), "--thousands takes ',', '.', ' ' or \"'\".")
        require_usage(not self.decimal or self.decimal != self.thousands, "--decimal and --thousands must differ.")
        require_usage(self.skip_rows >= 0, "--skip-rows cannot be negative.")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                raise UsageError(f"--encoding: there is no text encoding called '{self.encoding}'.") from None

    @property
    def separator(self) -> str | None:
        return None if self.sep is None else _SEPARATOR_WORDS.get(self.sep.lower(), self.sep)

    @property
    def decimal_mark(self) -> str | None:
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")
