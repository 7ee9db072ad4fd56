"""What the cells of each column show. Counts merge, so the evidence is the same wherever blocks end."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from normfit import limits
from normfit.numerics.arrays import Floats, Ints
from normfit.table.block import Levels
from normfit.table.cells import is_date, is_missing_word, numeral, trimmed
from normfit.table.dates import Sign, signs_in
from normfit.table.missing import Missing
from normfit.table.numbers import shapes_of
from normfit.table.reader import Cells

SMALLEST_KEPT = 10_000  # of an identifier's numbers; they tell whether it repeats, in fixed memory
_MOST_MISSING_WORDS = 100
_CODE = re.compile(r"\s*[A-Z].*\d{3}\s*")
_TWO_CAPITALS = re.compile(r"[A-Z]{2}")
_PADDED_THOUSAND = re.compile(r"\d\.\d\d0\b")
_BARE_HUNDREDS = re.compile(r"(?<![\d.,])\d{3}(?![\d.,])")


@dataclass(frozen=True)
class ColumnCensus:
    units: Counter[str] = field(default_factory=Counter)  # its numbers, by their unit
    dates: int = 0
    words: int = 0
    codes: int = 0  # those of its words that start with a letter and end in a number, as PC 17599 does
    empty: int = 0
    missing_words: frozenset[str] = frozenset()  # as they would be among numbers
    levels: frozenset[str] = frozenset()  # its text, up to one more than a category may have unnamed
    marks: Counter[str] = field(default_factory=Counter)  # its numbers that only one decimal mark can explain
    has_commas: bool = False
    has_padded_thousand: bool = False  # such as 1.200
    has_bare_hundreds: bool = False  # such as 400
    date_signs: frozenset[Sign] = frozenset()
    only_two_capitals: bool = True
    smallest: Floats | None = None  # only under a name such as id; NaN stands for all that are not whole

    def __add__(self, other: "ColumnCensus") -> "ColumnCensus":
        smallest = [part for part in (self.smallest, other.smallest) if part is not None]
        return ColumnCensus(
            units=self.units + other.units,
            dates=self.dates + other.dates,
            words=self.words + other.words,
            codes=self.codes + other.codes,
            empty=self.empty + other.empty,
            missing_words=frozenset(sorted(self.missing_words | other.missing_words)[:_MOST_MISSING_WORDS]),
            levels=_capped(self.levels | other.levels),
            marks=self.marks + other.marks,
            has_commas=self.has_commas or other.has_commas,
            has_padded_thousand=self.has_padded_thousand or other.has_padded_thousand,
            has_bare_hundreds=self.has_bare_hundreds or other.has_bare_hundreds,
            date_signs=self.date_signs | other.date_signs,
            only_two_capitals=self.only_two_capitals and other.only_two_capitals,
            smallest=_smallest(np.concatenate(smallest)) if smallest else None,
        )

    @property
    def values(self) -> int:
        return self.units.total() + self.dates + self.words


@dataclass(frozen=True)
class Census:
    """Columns of plain numbers only have a count, since a file may have 100,000 of them."""

    rows: int
    numbers: Ints
    others: Mapping[int, ColumnCensus]
    parsed_marks: frozenset[str] = frozenset()  # by which text became fractions

    @classmethod
    def of(
        cls, cells: Cells, missing: Callable[[int], Missing], named_as_ids: Collection[int], only: Iterable[int] | None
    ) -> "Census":
        """With `only`, the other columns are not looked at."""
        columns = slice(None) if only is None else sorted(only)
        numbers = np.zeros(len(cells.numbers), np.intp)
        numbers[columns] = len(cells) - np.count_nonzero(np.isnan(cells.numbers[columns]), axis=1)
        detailed = {*cells.text, *cells.dates, *named_as_ids}
        if only is not None:
            detailed &= set(only)
        others = {at: _column_census(cells, at, missing(at), at in named_as_ids) for at in detailed}
        numbers[list(detailed)] = 0
        has_fractions = only is None and cells.decimal and any((np.floor(row) < row).any() for row in cells.numbers)
        return cls(len(cells), numbers, others, frozenset([cells.decimal] if cells.decimal and has_fractions else []))

    def __add__(self, other: "Census") -> "Census":
        others = dict(self.others)
        for at, column in other.others.items():
            others[at] = others[at] + column if at in others else column
        return Census(
            self.rows + other.rows, self.numbers + other.numbers, others, self.parsed_marks | other.parsed_marks
        )

    def column(self, at: int) -> ColumnCensus:
        count = int(self.numbers[at])
        if at in self.others and not count:
            return self.others[at]
        plain = ColumnCensus(Counter({"": count} if count else {}), only_two_capitals=not count)
        return self.others[at] + plain if at in self.others else plain


def _capped(levels: Iterable[str]) -> frozenset[str]:
    return frozenset(islice(levels, limits.UNNAMED_LEVELS + 1))


def _smallest(numbers: Floats) -> Floats:
    if np.isnan(numbers).any():
        return np.array([np.nan])
    return numbers if len(numbers) <= SMALLEST_KEPT else np.partition(numbers, SMALLEST_KEPT)[:SMALLEST_KEPT]


def _column_census(cells: Cells, at: int, missing: Missing, is_named_as_id: bool) -> ColumnCensus:
    typed = cells.numbers[at][~np.isnan(cells.numbers[at])]
    census = _text_census(cells.text[at], missing) if at in cells.text else ColumnCensus()
    census = replace(census, empty=census.empty + int(cells.is_empty(at).sum()))
    if at in cells.dates:
        return replace(census, dates=len(typed))
    if len(typed):
        hundreds = (np.abs(typed) >= 100) & (np.abs(typed) < 1000) & (np.floor(typed) == typed)
        census += ColumnCensus(
            Counter({"": len(typed)}), has_bare_hundreds=bool(hundreds.any()), only_two_capitals=False
        )
    if is_named_as_id and census.units:
        numbers = np.concatenate([typed, _whole_numbers(cells.text[at])]) if at in cells.text else typed
        census = replace(census, smallest=_smallest(np.where(np.floor(numbers) == numbers, numbers, np.nan)))
    return census


def _whole_numbers(text: Levels) -> Floats:
    """Of each cell that holds a number; NaN where that is not whole."""
    numerals = [numeral(cell) for cell in text.names]
    values = [float(found.with_point or found.with_comma or "nan") if found else 0.0 for found in numerals]
    return np.repeat(values, text.counts() * np.array([found is not None for found in numerals]))


def _text_census(text: Levels, missing: Missing) -> ColumnCensus:
    counts = text.counts()
    shapes = shapes_of(text.names)
    units: Counter[str] = Counter()
    marks: Counter[str] = Counter()
    numeral_shapes = []
    is_judged = np.zeros(len(shapes.names), bool)
    is_added = np.array([trimmed(cell) in missing.added for cell in text.names] if missing.added else False)
    shape_counts = np.bincount(shapes.codes, counts * ~is_added, len(shapes.names)).astype(np.intp).tolist()
    words = codes = 0
    for code, (shape, count) in enumerate(zip(shapes.names, shape_counts, strict=True)):
        if count and (found := numeral(shape)):
            units[found.unit] += count
            numeral_shapes.append(shape)
            if found.proves:
                marks[found.proves] += count
        elif missing.among_numbers(trimmed(shape)) or is_date(shape):
            continue  # its digits matter
        else:
            words += count
            codes += count if _CODE.fullmatch(shape) else 0
        is_judged[code] = True

    dates: Counter[str] = Counter()
    missing_words: Counter[str] = Counter()
    for at in np.flatnonzero(~is_judged[shapes.codes] | is_added).tolist():
        cell = trimmed(text.names[at])
        if missing.among_numbers(cell):
            missing_words[cell] += int(counts[at])
        elif is_date(cell):
            dates[cell] += int(counts[at])
        else:
            words += int(counts[at])
    levels = _capped(filter(None, map(trimmed, text.names)))
    numerals = "\n".join(numeral_shapes)
    return ColumnCensus(
        units=units,
        dates=dates.total(),
        words=words,
        codes=codes,
        empty=missing_words.pop("", 0),
        missing_words=frozenset(missing_words),
        levels=levels,
        marks=marks,
        has_commas="," in numerals,
        has_padded_thousand=bool(_PADDED_THOUSAND.search(numerals)),
        has_bare_hundreds=bool(_BARE_HUNDREDS.search(numerals)),
        date_signs=signs_in(dates),
        only_two_capitals=all(_TWO_CAPITALS.fullmatch(level) or is_missing_word(level) for level in levels),
    )
