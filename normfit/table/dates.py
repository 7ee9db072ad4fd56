"""Dates as days since 1970-01-01."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from normfit.numerics.arrays import Floats
from normfit.table.cells import DAY_AND_MONTH, NAMED_MONTH_SHORT_YEAR, is_date

SECONDS_PER_DAY = 86_400
_FIRST_SHORT_YEAR = 50  # 50 is 1950, and 49 is 2049
_FIRST_POSIX_YEAR = 69
_CHINESE_MARKS = str.maketrans({"年": "-", "月": "-", "日": None})

Sign = Literal["day first", "month first", "dotted", "forties", "fifties"]
_DECADES: dict[str, Sign] = {"4": "forties", "5": "fifties"}


def signs_in(dates: Iterable[str]) -> frozenset[Sign]:
    """What these dates show about the order of day and month, and about years of two digits."""
    signs: set[Sign] = set()
    for date in dates:
        year = ""
        if parts := DAY_AND_MONTH.fullmatch(date):
            year = parts[4]
            if int(parts[1]) > 12:
                signs.add("day first")
            elif int(parts[3]) > 12:
                signs.add("month first")
            elif parts[2] == ".":
                signs.add("dotted")
        elif parts := NAMED_MONTH_SHORT_YEAR.fullmatch(date):
            year = parts[2]
        if len(year) == 2 and year[0] in _DECADES:
            signs.add(_DECADES[year[0]])
    return frozenset(signs)


def is_day_first(signs: frozenset[Sign]) -> bool | None:
    """None where nothing shows it. Hardly anyone writes month.day.year."""
    if "day first" in signs or "month first" in signs:
        return "day first" in signs
    return True if "dotted" in signs else None


def is_ambiguous_date(cell: str) -> bool:
    parts = DAY_AND_MONTH.fullmatch(cell.strip())
    return parts is not None and is_date(cell) and int(parts[1]) != int(parts[3])


def days_of(moments: "pd.Series[Any]") -> Floats:
    since_1970 = (pd.to_datetime(moments, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")).to_numpy()
    return np.asarray(since_1970 / np.timedelta64(1, "D"), np.float64)


def parse_days(cells: Sequence[str], day_first: bool | None, *, posix_years: bool = False) -> Floats:
    """NaN where a cell is no date, or needs an order of day and month that is not known."""

    def full_year(year: str) -> str:
        if len(year) == 4:
            return year
        return ("19" if int(year) >= (_FIRST_POSIX_YEAR if posix_years else _FIRST_SHORT_YEAR) else "20") + year

    def unambiguous(cell: str) -> str | None:
        if not is_date(cell) or (day_first is None and is_ambiguous_date(cell)):
            return None
        if parts := DAY_AND_MONTH.fullmatch(cell):
            day, month = (parts[1], parts[3]) if day_first else (parts[3], parts[1])
            return f"{full_year(parts[4])}-{month}-{day}{parts[5]}" if int(month) <= 12 else None
        if not posix_years and (parts := NAMED_MONTH_SHORT_YEAR.fullmatch(cell)):
            return parts[1] + full_year(parts[2]) + parts[3]
        return cell.translate(_CHINESE_MARKS)

    texts = pd.Series([unambiguous(cell.strip()) for cell in cells], dtype=object)
    return days_of(pd.to_datetime(texts, format="mixed", errors="coerce", utc=True))
