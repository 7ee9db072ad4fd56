"""What each column holds, judged from the head of a file."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from normfit.errors import InputError, quoted
from normfit.numerics.arrays import Floats, Ints
from normfit.table.cells import Gaps, Numeral, is_date, numeral, trimmed

Kind = Literal["number", "date", "text", "empty"]
FEW_WORDS = 10  # up to this many distinct words among numbers are typos; more make the column text
_FEW_CELLS = 50  # quicker one by one
_DIGITS_TO_ONE, _COMMA_TO_POINT = bytes.maketrans(b"23456789", b"1" * 8), bytes.maketrans(b",", b".")


def distinct_cells(column: "pd.Series[Any]") -> tuple[Ints, list[str]]:
    """Each row's place in the list of distinct cells, which ends with the empty one."""
    try:
        codes, cells = pd.factorize(column)
    except TypeError:  # cells that are lists or the like
        codes, cells = pd.factorize(column.map(str))
    return np.where(codes < 0, len(cells), codes), [*map(str, cells.tolist()), ""]


def holds_numbers(dtype: Any) -> bool:
    return bool(dtype.kind in "fiu")


@dataclass
class Census:
    """The head of one column: how many values arrived typed, and a count of each cell that arrived as text."""

    gaps: Gaps
    numbers: int = 0
    dates: int = 0
    cells: Counter[str] = field(default_factory=Counter)
    is_categorical: bool = False

    def add(self, column: "pd.Series[Any]") -> None:
        self.is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if column.dtype.kind == "M":
            self.dates += int(column.count())
        else:
            codes, cells = distinct_cells(column)
            for cell, count in zip(cells, np.bincount(codes, minlength=len(cells)).tolist(), strict=True):
                if count:
                    self.cells[trimmed(cell)] += count

    @classmethod
    def merged(cls, parts: list["Census"]) -> "Census":
        if len(parts) == 1:
            return parts[0]
        cells = sum((part.cells for part in parts), Counter[str]())
        numbers, dates = sum(part.numbers for part in parts), sum(part.dates for part in parts)
        return cls(parts[0].gaps, numbers, dates, cells, parts[0].is_categorical)

    @cached_property
    def gap_words(self) -> list[str]:
        return [cell for cell in self.cells if cell and self.gaps.among_numbers(cell)]

    @cached_property
    def _values(self) -> dict[str, int]:
        gaps = {"", *self.gap_words}
        return {cell: count for cell, count in self.cells.items() if cell not in gaps}

    @cached_property
    def numerals(self) -> dict[str, Numeral]:
        return {cell: found for cell in self._values if (found := numeral(cell))}

    @cached_property
    def unit(self) -> str:
        units = Counter({"": self.numbers})
        for cell, found in self.numerals.items():
            units[found.unit] += self._values[cell]
        return units.most_common(1)[0][0]

    @cached_property
    def kind(self) -> Kind:
        total = self.numbers + self.dates + sum(self._values.values())
        if not total:
            return "text" if len(self.gap_words) > 1 and "" not in self.cells else "empty"
        others = [cell for cell in self._values if cell not in self.numerals or self.numerals[cell].unit != self.unit]
        mostly_numbers = sum(self._values[cell] for cell in others) + self.dates < total / 2
        # 1A, 2A and 1B are codes, not amounts of A with a typo.
        codes = self.unit.isalpha() and others and len(self._values) <= FEW_WORDS and set(others) <= set(self.numerals)
        if mostly_numbers and len(others) <= FEW_WORDS and not codes:
            return "number"
        dates = self.dates + sum(self._values[cell] for cell in others if is_date(cell))
        return "date" if dates > total / 2 else "text"

    @property
    def levels(self) -> int:
        return len(self.cells)

    @property
    def is_identifier(self) -> bool:
        """Over ten levels, and over half of the cells that hold something are distinct."""
        distinct = self.levels - ("" in self.cells)
        return distinct > FEW_WORDS and distinct > (self.cells.total() - self.cells[""] + self.numbers) / 2

    @cached_property
    def decimal_marks(self) -> Counter[str]:
        marks: Counter[str] = Counter()
        for cell, found in self.numerals.items():
            if found.proves:
                marks[found.proves] += self._values[cell]
        return marks


def decimal_mark(census: Census, file_marks: Iterable[str], usual: str | None, where: str) -> str:
    """The column's own numbers decide, then the other columns', then what is usual for such a file."""
    if census.decimal_marks:
        return census.decimal_marks.most_common(1)[0][0]
    marks = set(file_marks)
    if len(marks) == 1:
        return marks.pop()
    for cell, found in census.numerals.items():
        if found.is_ambiguous and ("," in cell or usual is None):
            mark = "," if "," in cell else "."
            raise InputError(
                f"{where}: {quoted(cell)} is ambiguous: its '{mark}' could mark thousands or decimals. "
                f"Add --thousands '{mark}' or --decimal '{mark}'."
            )
    return usual or "."


def _plain_numbers(cells: list[str]) -> Floats:
    return np.array(pd.to_numeric(np.array(cells, dtype=object), errors="coerce"), np.float64)


def _number(cell: str, decimal: str, unit: str) -> float:
    found = numeral(cell)
    spelling = found.spelling(decimal) if found and found.unit == unit else None
    return float(spelling or "nan")


def _by_shape(cells: list[str], decimal: str, unit: str) -> Floats:
    """Cells such as -$1,250.75 come in few shapes, here -$1,110.11, and each shape is judged once."""
    lines = "\n".join(cells).encode(errors="replace")
    if lines.count(b"\n") != len(cells) - 1:
        return np.full(len(cells), np.nan)
    others = bytes(set(range(256)) - set(f"0123456789\n{decimal}".encode()))

    def digits_alone(lines: bytes) -> Floats:
        return _plain_numbers(lines.translate(_COMMA_TO_POINT, others).decode().split("\n"))

    codes, shapes = pd.factorize(np.array(lines.translate(_DIGITS_TO_ONE).decode().split("\n"), dtype=object))
    meant = np.array([_number(shape, decimal, unit) for shape in shapes])
    signs = np.where(np.abs(meant) == digits_alone("\n".join(shapes).encode()), np.copysign(1, meant), np.nan)
    return np.asarray(signs[codes] * digits_alone(lines))


def parse_numbers(cells: list[str], decimal: str, unit: str) -> Floats:
    """NaN where a cell is not a number in this style."""
    values = _plain_numbers(cells) if decimal == "." and not unit else np.full(len(cells), np.nan)
    if len(left := np.flatnonzero(np.isnan(values))) > _FEW_CELLS:
        values[left] = _by_shape([cells[place] for place in left.tolist()], decimal, unit)
    for place in np.flatnonzero(np.isnan(values)).tolist():
        values[place] = _number(cells[place], decimal, unit)
    return values
