"""Parsed cells to a block of typed columns. A cell that does not fit its column is an error here."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from normfit import limits
from normfit.errors import InputError, quoted
from normfit.numerics.arrays import Floats, Ints
from normfit.table.block import Block, Levels, Locator, Use, are_digits
from normfit.table.cells import BLANK_LEVEL, is_date, is_missing_word, numeral, plain_label, split_scale, trimmed
from normfit.table.dates import is_ambiguous_date, parse_days
from normfit.table.missing import Missing
from normfit.table.numbers import NumberFormat, parse_numbers
from normfit.table.reader import Cells, Request
from normfit.table.table import Table

_EXACT_WHOLE = 2.0**53  # from here on, different codes can round to the same double
_FEW_LEVELS = 50  # up to here, a column of numbers may well be a category


class CellError(InputError):
    """A cell contradicts its column, as the rows counted so far have it."""


@dataclass(frozen=True)
class _Column:
    use: Use
    at: int | None  # None for a feature of LIBSVM text
    format: NumberFormat
    day_first: bool | None
    missing: Missing
    has_few_values: bool


@dataclass(frozen=True)
class Converter:
    """For the partitions of one file."""

    request: Request
    slots: Mapping[str, int]
    positions: Ints  # of each slot's column; -1 for a feature of LIBSVM text
    numeric: Sequence[_Column]  # by slot
    others: Sequence[_Column]
    with_missing_values: Sequence[int]  # the slots that --missing gives numbers for

    @classmethod
    def of(cls, table: Table, file: int, uses: Sequence[Use], counted: frozenset[int] = frozenset()) -> "Converter":
        """The `counted` columns are wanted for a census, whether or not they are used."""
        columns = [_column(table, file, use) for use in uses]
        numeric = [column for column in columns if column.use.role in ("number", "date")]
        return cls(
            request=_request(table, columns, counted),
            slots={column.use.column: slot for slot, column in enumerate(numeric)},
            positions=np.array([-1 if column.at is None else column.at for column in numeric], np.intp),
            numeric=numeric,
            others=[column for column in columns if column.use.role not in ("number", "date")],
            with_missing_values=[slot for slot, column in enumerate(numeric) if column.missing.values],
        )

    def block(self, cells: Cells, locate: Locator) -> Block:
        words: dict[str, list[str]] = {}
        numbers = self._numbers(cells, locate, words)
        levels, as_typed = {}, {}
        for column in self.others:
            name, role = column.use.column, column.use.role
            if role == "as typed":
                as_typed[name] = _as_text(cells, column).filled("")
            else:
                levels[name], words[name] = _levels(cells, column, locate)
        return Block(numbers, self.slots, np.arange(len(cells)), levels, as_typed, cells.sparse, words)

    def _numbers(self, cells: Cells, locate: Locator, words: dict[str, list[str]]) -> Floats:
        numbers = cells.numbers[self.positions]
        for slot in np.flatnonzero(np.isin(self.positions, [-1, *cells.text, *self.request.missing_words])).tolist():
            column = self.numeric[slot]
            if column.at is None:
                numbers[slot] = _sparse_feature(cells, column)
            elif column.at in cells.text:
                values, words[column.use.column] = _from_text(cells.text[column.at], column, locate)
                numbers[slot] = np.where(np.isnan(values), numbers[slot], values)
            else:
                words[column.use.column] = list(self.request.missing_words[column.at])
        for slot in self.with_missing_values:
            column = self.numeric[slot]
            for value in column.missing.values:
                stored = float(np.float32(value)) if column.at in cells.single_precision else value
                if (hits := numbers[slot] == stored).any():
                    numbers[slot, hits] = np.nan
                    words.setdefault(column.use.column, []).append(f"{value:.15g}")
        if np.isinf(numbers).any():
            row, slot = np.argwhere(np.isinf(numbers.T))[0]
            raise InputError(
                f"{locate(row)}, column {self.numeric[slot].use.column}: the number is infinite (inf). "
                "Correct it, or leave the cell empty to drop the row."
            )
        return numbers


def _column(table: Table, file: int, use: Use) -> _Column:
    type, at = table.type(use.column), table.position.get(use.column)
    format = table.number_format(use.column, file)
    if use.scaled:
        format = NumberFormat(format.decimal, format.takes_points, split_scale(format.unit)[0], scaled=True)
    day_first = type.day_first if table.options.dayfirst is None else table.options.dayfirst
    if use.role == "date" and type.mixes_day_orders and table.options.dayfirst is None:
        raise InputError(
            f"{table.label}, column {use.column}: some of its dates have the day first, and some the month. "
            "Add --dayfirst or --monthfirst to find those that differ, and correct them."
        )
    if use.role == "date" and type.straddles_century and not use.posix_years:
        raise InputError(
            f"{table.label}, column {use.column}: its years have two digits, and run through both 49 and 50, so their "
            "century is unclear. Write them with four digits."
        )
    census = table.census.others.get(at) if at is not None else None
    has_few_values = census is not None and 0 < len(census.levels) <= _FEW_LEVELS
    return _Column(use, at, format, day_first, table.missing(use.column), has_few_values)


def _request(table: Table, columns: list[_Column], counted: frozenset[int]) -> Request:
    parsed = {}
    text = {at for at in counted if table.type(table.names[at]).kind == "text"}
    for column in columns:
        if column.at is None:
            continue
        if column.use.role in ("number", "numbered label") and not column.format.unit:
            parsed[column.at] = column
        elif column.use.role != "date" or not table.census.column(column.at).dates:
            text.add(column.at)
    marks = Counter(column.format.parsed_mark for column in parsed.values())
    decimal = max(marks, key=marks.__getitem__, default=None)
    used = counted | {column.at for column in columns}
    with_text = table.census.others
    return Request(
        text=frozenset(text),
        few_values=frozenset(at for at in text & with_text.keys() if _repeats_a_lot(table, at)),
        unused=frozenset(at for at, census in with_text.items() if at not in used and census.levels),
        decimal=decimal,
        other_decimal=frozenset(at for at, column in parsed.items() if column.format.parsed_mark != decimal),
        missing_words={
            at: tuple(sorted(with_text[at].missing_words))
            for at in parsed.keys() & with_text.keys() - text
            if with_text[at].missing_words
        },
    )


def _repeats_a_lot(table: Table, at: int) -> bool:
    return 0 < len(table.census.others[at].levels) <= limits.UNNAMED_LEVELS


def _sparse_feature(cells: Cells, column: _Column) -> Floats:
    assert cells.sparse is not None
    index = int(column.use.column[1:])
    return cells.sparse[:, [index]].toarray()[:, 0] if index < cells.sparse.shape[1] else np.zeros(len(cells))


def _values_of(texts: list[str], format: NumberFormat, missing: Missing) -> Floats:
    values = parse_numbers(texts, format)
    if missing.added:
        values[[trimmed(text) in missing.added for text in texts]] = np.nan
    return values


def lenient_numbers(cells: Cells, formats: Mapping[int, NumberFormat], missing: Mapping[int, Missing]) -> Floats:
    """A row for each of these columns, with NaN for whatever is not a number in its format."""
    numbers = cells.numbers[list(formats)]
    for values, (at, format) in zip(numbers, formats.items(), strict=True):
        if at in cells.text:
            codes, texts = cells.text[at]
            np.copyto(values, np.append(_values_of(texts, format, missing[at]), np.nan)[codes], where=codes >= 0)
        if missing[at].values:
            values[np.isin(values, missing[at].values)] = np.nan
    return numbers


def _from_text(text: Levels, column: _Column, locate: Locator) -> tuple[Floats, list[str]]:
    """Each row's number, and the words that stood for none."""
    if column.use.role == "date":
        texts = ["" if trimmed(cell) in column.missing.added else cell for cell in text.names]
        values = parse_days(texts, column.day_first, posix_years=column.use.posix_years)
    else:
        values = _values_of(text.names, column.format, column.missing)
    words = []
    for code in np.flatnonzero(~np.isfinite(values)).tolist():
        cell = trimmed(text.names[code])
        if not column.missing.among_numbers(cell):
            faulty = [
                not np.isfinite(value) and not column.missing.among_numbers(trimmed(name))
                for name, value in zip(text.names, values, strict=True)
            ]
            row = int(np.argmax(np.append(faulty, False)[text.codes]))
            _refuse(locate(row), column, trimmed(text.names[text.codes[row]]))
        values[code] = np.nan
        words.append(cell)
    return np.append(values, np.nan)[text.codes], words


def _refuse(where: str, column: _Column, cell: str) -> NoReturn:
    name, format, found = column.use.column, column.format, numeral(cell)
    fix = "Correct it."
    if "," not in cell and len(cell) <= 30:
        fix = f"Correct it, or add --missing {shlex.quote(f'{name}={cell}')} if it stands for no value."
    if column.use.role == "date":
        fault = "is not a date like the column's others"
        if is_date(cell):
            fix = "Correct the order of its day and month."
        if column.day_first is None and is_ambiguous_date(cell):
            fault, fix = "is ambiguous: either number could be the day", "Add --dayfirst or --monthfirst."
    elif found and found.unit != format.unit and (format.unit or split_scale(found.unit)[1]):
        fault = f"is not in {format.unit}, as the column's other numbers are" if format.unit else "is not a number"
        fix = "Write them all in full, or in one unit."
    elif found and found.unit == format.unit and format.decimal is None:
        mark = "," if "," in cell else "."
        fault = f"is ambiguous: its '{mark}' could mark thousands or decimals"
        fix = f"Add --thousands '{mark}' or --decimal '{mark}'."
    elif found and found.unit == format.unit and not format.spelling(found, cell):
        fault = f"does not have '{format.decimal}' as its decimal mark, as the other numbers do"
        fix = "Correct it, or set the marks with --decimal and --thousands."
    else:
        fault = "is not a number"
        if column.has_few_values:
            fix += f" A fit takes --categorical {shlex.quote(name)} if the column holds categories."
    raise CellError(f"{where}, column {name}: {quoted(cell)} {fault}. {fix}")


def _as_text(cells: Cells, column: _Column) -> Levels:
    """Numbers that arrived as such are spelt."""
    numbers = _sparse_feature(cells, column) if column.at is None else cells.numbers[column.at]
    text = cells.text.get(-1 if column.at is None else column.at, Levels(np.full(len(cells), -1), []))
    is_number = ~np.isnan(numbers)
    if not is_number.any():
        return text
    values, value_codes = np.unique(numbers[is_number], return_inverse=True)
    codes = text.codes.copy()
    codes[is_number] = len(text.names) + value_codes
    spellings = [repr(value).removesuffix(".0") for value in values.tolist()]
    return Levels(codes, text.names + spellings)


def _are_plain_levels(cells: list[str]) -> bool:
    """Whether each is a level as it stands. A column of identifiers has about as many as it has rows."""
    if are_digits(cells):
        return True
    return list(map(trimmed, cells)) == cells and not any(map(is_missing_word, cells))


def _levels(cells: Cells, column: _Column, locate: Locator) -> tuple[Levels, list[str]]:
    """And the words that stood for no value."""
    text, role, missing = _as_text(cells, column), column.use.role, column.missing
    if (
        role != "numbered label"
        and not missing.added
        and _are_plain_levels(text.names)
        and text.codes.min(initial=0) >= 0
    ):
        return text, []
    typed_from = len(cells.text[column.at].names) if column.at in cells.text and column.at is not None else 0
    typed = frozenset(text.names[typed_from:])
    words = []

    def level_of(cell: str) -> str | None:
        level = trimmed(cell)
        if role == "category with blank":
            return BLANK_LEVEL if not level or (level not in missing.kept and missing.is_added(level)) else level
        if missing.among_levels(level) or (role == "numbered label" and missing.among_numbers(level)):
            words.append(level)
            return None
        if role != "numbered label":
            return level or BLANK_LEVEL
        value = float(cell) if cell in typed else column.format.value(level)
        if not np.isfinite(value) or (cell in typed and abs(value) >= _EXACT_WHOLE):
            _refuse(locate(int(np.argmax(text.codes == text.names.index(cell)))), column, level)
        return plain_label(level, "." if cell in typed else column.format.decimal or ".")

    return text.filled("").renamed(level_of), words
