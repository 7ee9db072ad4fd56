"""Dates as days since 1970-01-01."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from normfit.errors import InputError, quoted
from normfit.numerics.arrays import Floats
from normfit.table.cells import DAY_AND_MONTH, is_date

_CENTURY_PIVOT = 69  # as in POSIX: 68 is 2068, and 69 is 1969
_CHINESE_MARKS = str.maketrans({"年": "-", "月": "-", "日": None})


def is_day_first(cells: Iterable[str], column: str) -> bool:
    dates = [parts for cell in cells if (parts := DAY_AND_MONTH.fullmatch(cell.strip()))]
    for parts in dates:
        if max(int(parts[1]), int(parts[3])) > 12:
            return int(parts[1]) > 12
    for parts in dates:
        if parts[2] != "." and int(parts[1]) != int(parts[3]):  # nobody writes month.day.year
            raise InputError(
                f"{column}: {quoted(parts[0])} is ambiguous: either number could be the day. "
                "Add --dayfirst or --monthfirst."
            )
    return True


def days_of(moments: "pd.Series[Any]") -> Floats:
    days: Floats = (pd.to_datetime(moments, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")).to_numpy()
    return np.asarray(days / np.timedelta64(1, "D"))


def parse_days(cells: Sequence[str], day_first: bool) -> Floats:
    """NaN where a cell is no date."""

    def year_first(cell: str) -> str | None:
        if not is_date(cell):
            return None
        if not (parts := DAY_AND_MONTH.fullmatch(cell.strip())):
            return cell.strip().translate(_CHINESE_MARKS)
        day, month = (parts[1], parts[3]) if day_first else (parts[3], parts[1])
        century = "" if len(parts[4]) == 4 else "20" if int(parts[4]) < _CENTURY_PIVOT else "19"
        return f"{century}{parts[4]}-{month}-{day}{parts[5]}" if int(month) <= 12 else None

    texts = pd.Series([year_first(cell) for cell in cells], dtype=object)
    return days_of(pd.to_datetime(texts, format="mixed", errors="coerce", utc=True))
