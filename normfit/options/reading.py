"""The options that say how a file is read."""

import codecs
import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from normfit.errors import UsageError, require_usage
from normfit.options.declare import Flag, Names, as_whole, store

SPACES = " "
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";", "bar": "|"}
_LINE_RANGE = re.compile(r"\s*([0-9]{0,15})\s*[-–]\s*([0-9]{0,15})\s*")
_flag = partial(Flag, panel="Reading (each is guessed if left out)")


@dataclass(frozen=True)
class ReadOptions:
    """Each field overrides one guess about a file; None leaves it to be guessed."""

    sep: Annotated[str | None, _flag("--sep", "CHAR", help="Field separator; also tab or space.")] = None
    decimal: Annotated[str | None, _flag("--decimal", "CHAR", help="Decimal mark: a point or a comma.")] = None
    thousands: Annotated[str | None, _flag("--thousands", "CHAR", help="Thousands mark.")] = None
    header: Annotated[bool | None, _flag("--header/--no-header", "", help="Whether the first row holds names.")] = None
    skip_rows: Annotated[int, _flag("--skip-rows", "N", help="Lines to pass over at the top.", is_number=True)] = 0
    missing: Annotated[
        Names, _flag("--missing", "[COL=]VALUES", help="More cells that mean no value, such as -999.", is_list=True)
    ] = ()
    dayfirst: Annotated[bool | None, _flag("--dayfirst/--monthfirst", "", help="How to read 03/04/2020.")] = None
    encoding: Annotated[str | None, _flag("--encoding", "NAME", help="Such as cp1251 or shift_jis.")] = None
    sheet: Annotated[str | int | None, _flag("--sheet", "NAME", help="Sheet of a workbook, or its position.")] = None
    not_missing: Annotated[
        Names, _flag("--not-missing", "[COL=]VALUES", help="Words that are levels, such as NA.", is_list=True)
    ] = ()
    lines: Annotated[str | None, _flag("--lines", "A-B", help="Read only these lines; either end may be left out.")] = (
        None
    )
    literal: Annotated[bool, _flag("--literal", "", help="Skip no titles, notes or totals: only blank lines.")] = False

    def __post_init__(self) -> None:
        separator = self.separator
        require_usage(
            separator is None or (len(separator) == 1 and separator.isascii() and separator not in '"\r\n\0'),
            "--sep takes one ASCII character, or tab, space, comma, semicolon or bar.",
        )
        require_usage(self.decimal in (None, ".", ","), "--decimal takes '.' or ','.")
        require_usage(self.thousands in (None, ".", ",", " ", "'"), "--thousands takes ',', '.', ' ' or \"'\".")
        require_usage(not self.decimal or self.decimal != self.thousands, "--decimal and --thousands must differ.")
        store(self, "skip_rows", as_whole(self.skip_rows, "--skip-rows", 0, 10**15))
        require_usage(self.lines is None or not self.skip_rows, "--lines and --skip-rows do one job. Choose one.")
        first, last = self.line_range
        require_usage(first >= 1 and (last is None or first <= last), "--lines A-B needs 1 <= A <= B.")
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

    @property
    def line_range(self) -> tuple[int, int | None]:
        """The first and the last line to read, counted from 1."""
        if self.lines is None:
            return self.skip_rows + 1, None
        ends = _LINE_RANGE.fullmatch(str(self.lines))
        if not ends or not any(ends.groups()):
            raise UsageError("--lines takes a range of line numbers, such as 3-40, 3- or -40.")
        return int(ends[1] or 1), int(ends[2]) if ends[2] else None
