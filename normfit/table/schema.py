"""Every decision about a column, from the census. The same rules judge the first rows and the whole table."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from normfit import limits
from normfit.table.cells import is_missing_word, split_scale
from normfit.table.census import ColumnCensus
from normfit.table.dates import is_day_first

Kind = Literal["number", "date", "text", "empty"]
_FEW_LEVELS = 10
_SHARE_OF_CODES = 0.1
_NAME_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_ID_NAMES = {"index", "idx", "#", "№", "n°", "row", "rownames", "rowid", "userid", "编号", "序号", "番号"}
_ID_ENDINGS = {"id", "ID", "Id", "no", "No", "nr", "Nr", "uid", "UID"}  # NO is a gas
_THOUSAND, _BILLION = 3, 9


@dataclass(frozen=True)
class ColumnType:
    kind: Kind
    unit: str = ""
    scaled: bool = False  # by K, M and B
    day_first: bool | None = None
    mixes_day_orders: bool = False
    straddles_century: bool = False  # its two-digit years run through 49 and 50
    is_identifier: bool = False
    has_many_levels: bool = False
    na_is_level: bool = False


def is_named_as_id(name: str) -> bool:
    if name.casefold() in _ID_NAMES:
        return True
    words = _NAME_WORDS.findall(name)
    return bool(words) and (words[-1] in _ID_ENDINGS or words[0].lower() == "id")


def column_type(census: ColumnCensus) -> ColumnType:
    unit, scaled, count = _unit(census.units)
    kind = _kind(census, unit, count)
    na_is_level = census.only_two_capitals and census.words > 0
    if kind == "number":
        return ColumnType(kind, unit, scaled, is_identifier=_are_distinct_whole_numbers(census) and not unit)
    if kind == "date":
        straddles = {"forties", "fifties"} <= census.date_signs
        mixes = {"day first", "month first"} <= census.date_signs
        day_first = is_day_first(census.date_signs)
        return ColumnType(kind, day_first=day_first, mixes_day_orders=mixes, straddles_century=straddles)
    has_many_levels = len(census.levels) > limits.UNNAMED_LEVELS
    is_identifier = _mostly_differ(census)
    return ColumnType(kind, is_identifier=is_identifier, has_many_levels=has_many_levels, na_is_level=na_is_level)


def _mostly_differ(census: ColumnCensus) -> bool:
    return len(census.levels) > min(max(_FEW_LEVELS, census.values / 2), limits.UNNAMED_LEVELS)


def _unit(units: Counter[str]) -> tuple[str, bool, int]:
    """The commonest unit, whether K, M and B scale it, and how many numbers have it."""
    bases: Counter[str] = Counter()
    for unit, count in units.items():
        bases[split_scale(unit)[0]] += count
    if not bases:
        return "", False, 0
    base = _commonest(bases)
    powers = {power for own_base, power in map(split_scale, units) if own_base == base}
    # Without a currency, one letter may be a unit such as kelvins, and B beside K may be bytes.
    is_scale = len(powers) > 1 if base else len(powers - {0}) > 1 and not {_THOUSAND, _BILLION} <= powers
    if is_scale:
        return base, True, bases[base]
    unit = _commonest(units)
    return unit, False, bases[base] if split_scale(unit)[0] == base else units[unit]


def _commonest(counts: Counter[str]) -> str:
    """Of equals the first in alphabetical order, so that the order of the rows cannot decide."""
    return max(sorted(counts), key=counts.__getitem__)


def _kind(census: ColumnCensus, unit: str, with_unit: int) -> Kind:
    if not census.values:
        symbols = [word for word in census.missing_words if not is_missing_word(word)]
        return "text" if len(symbols) > 1 else "empty"  # such as + and -
    # 1A, 2A and 1B are codes, not amounts of A with a typo.
    all_numerals = census.units.total() == census.values
    are_codes: bool = (
        unit.isalpha() and all_numerals and with_unit < census.values and len(census.levels) <= _FEW_LEVELS
    )
    # So are tickets such as 113803 and PC 17599: nearly all differ, and none has decimals.
    are_codes |= census.codes > _SHARE_OF_CODES * census.values and _mostly_differ(census) and not census.marks
    if with_unit > census.values / 2 and not are_codes:
        return "number"
    return "date" if census.dates > census.values / 2 else "text"


def _are_distinct_whole_numbers(census: ColumnCensus) -> bool:
    numbers = census.smallest
    return numbers is not None and not np.isnan(numbers).any() and len(np.unique(numbers)) == len(numbers)


def decimal_mark(own_marks: Counter[str], table_marks: frozenset[str]) -> str | None:
    """The column's own numbers decide, and then the other columns'."""
    if own_marks:
        return _commonest(own_marks)
    return next(iter(table_marks)) if len(table_marks) == 1 else None
