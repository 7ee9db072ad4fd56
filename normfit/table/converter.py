"""One file's parsed cells to a block of typed columns. A cell that does not fit its column is an error here."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from normfit import limits
from normfit.errors import InputError, quoted
from normfit.numerics.arrays import Floats
from normfit.table.block import Block, Levels, Use
from normfit.table.cells import BLANK_LEVEL, numeral, plain_label, plain_level, trimmed
from normfit.table.columns import distinct_cells, holds_numbers, parse_numbers
from normfit.table.dates import days_of, is_day_first, parse_days
from normfit.table.head import Head
from normfit.table.reader import Cells, Piece, Request

_EXACT_WHOLE = 2.0**53  # from here on, different identifiers can round to the same double


class Converter:
    def __init__(self, head: Head, positions: Mapping[str, int], uses: Sequence[Use], units: Mapping[str, str]) -> None:
        """Columns that `positions` lacks are features of LIBSVM text."""
        self._head, self._positions, self._uses, self._gaps = head, positions, uses, head.gaps
        self._slots = {name: slot for slot, name in enumerate(c for c, role in uses if role in ("number", "date"))}
        self._places = np.array([positions.get(name, -1) for name in self._slots], np.intp)
        self._decimals: dict[str, str] = {}
        self._day_first: dict[str, bool] = {}
        self._units = units
        text, few_values, gap_words = set(), set(), {}
        for name, role in (use for use in uses if use.column in positions):
            at = positions[name]
            census = head.census[at]
            if role == "date":
                stated = head.options.dayfirst
                where = f"{head.reader.label}, column {name}"
                self._day_first[name] = is_day_first(census.cells, where) if stated is None else stated
            elif role == "number" or role.startswith("numbered"):
                self._decimals[name] = head.decimal(at, name)
            if self._is_parsed_by_pandas(Use(name, role)):
                if role == "number" and census.gap_words:
                    gap_words[at] = census.gap_words
            elif role != "empty":
                text.add(at)
                if census.kind == "text" and census.levels <= limits.UNNAMED_LEVELS:
                    few_values.add(at)
        used = {positions.get(name) for name, _ in uses}
        unused = frozenset(at for at, census in enumerate(head.census) if at not in used and census.cells)
        gap_words = {at: words for at, words in gap_words.items() if at not in text}
        self._request = Request(frozenset(text), frozenset(few_values), unused, gap_words)

    def _is_parsed_by_pandas(self, use: Use) -> bool:
        same_mark = self._decimals.get(use.column) == self._head.reader.decimal
        return use.role in ("number", "numbered label") and same_mark and not self._units.get(use.column)

    def block(self, piece: Piece, cells: Cells | None) -> Block:
        if cells is None or any(cells.columns.typed[at] for at in self._request.text):
            cells = piece.parse(self._request)
        gap_words: dict[str, list[str]] = {}
        numbers = self._numbers(cells, gap_words)
        levels, as_typed = {}, {}
        for name, role in self._uses:
            if role == "as typed":
                as_typed[name] = Levels(*distinct_cells(self._column(cells, name)))
            elif role == "empty":
                self._require_empty(cells, name)
            elif name not in self._slots:
                column = self._column(cells, name)
                if holds_numbers(column.dtype) and name in self._positions and column.abs().max() >= _EXACT_WHOLE:
                    at = self._positions[name]
                    column = piece.parse(Request(text=frozenset({at}))).columns[at]
                levels[name] = self._levels(cells, column, Use(name, role), gap_words)
        positions = np.arange(len(cells.columns))
        return Block(
            numbers, self._slots, levels, as_typed, cells.sparse, positions, cells.locate, gap_words, cells.passed_over
        )

    def _column(self, cells: Cells, name: str) -> "pd.Series[Any]":
        if name in self._positions:
            return cells.columns[self._positions[name]]
        assert cells.sparse is not None
        index = int(name[1:])
        inside = index < cells.sparse.shape[1]
        return pd.Series(cells.sparse[:, [index]].toarray()[:, 0] if inside else np.zeros(len(cells.columns)))

    def _numbers(self, cells: Cells, gap_words: dict[str, list[str]]) -> Floats:
        names, numbers = list(self._slots), cells.columns.numbers[self._places]
        ready = cells.columns.typed[self._places] & (self._places >= 0)
        for slot in np.flatnonzero(~ready).tolist():
            numbers[slot] = self._from_text(cells, names[slot], gap_words)
        if np.isinf(numbers).any():
            row, slot = np.argwhere(np.isinf(numbers.T))[0]
            raise InputError(
                f"{cells.locate(row)}, column {names[slot]}: the number is infinite (inf). "
                "Correct it, or leave the cell empty to drop the row."
            )
        for slot in np.flatnonzero(ready).tolist() if self._request.gap_words else []:
            gap_words[names[slot]] = list(self._request.gap_words.get(self._places[slot], []))
        for value in self._gaps.values:
            hits = numbers == value
            numbers[hits] = np.nan
            for name in np.array(names, dtype=object)[hits.any(axis=1)]:
                gap_words.setdefault(name, []).append(f"{value:.15g}")
        return numbers

    def _from_text(self, cells: Cells, name: str, gap_words: dict[str, list[str]]) -> Floats:
        column = self._column(cells, name)
        if holds_numbers(column.dtype):
            return column.to_numpy(np.float64)
        if column.dtype.kind == "M":
            return days_of(column)
        codes, texts = distinct_cells(column)
        if name in self._day_first:
            values = parse_days(texts, self._day_first[name])
        else:
            values = parse_numbers(texts, self._decimals[name], self._units.get(name, ""))
        if self._gaps.words:
            values[[trimmed(text) in self._gaps.words for text in texts]] = np.nan
        for place in np.flatnonzero(~np.isfinite(values)).tolist():
            if self._gaps.among_numbers(texts[place]):
                values[place] = np.nan
                if (codes == place).any():
                    gap_words.setdefault(name, []).append(trimmed(texts[place]))
            else:
                self._refuse(cells.locate(int(np.argmax(codes == place))), name, texts[place].strip())
        by_row: Floats = values[codes]
        return by_row

    def _refuse(self, where: str, name: str, cell: str) -> NoReturn:
        found, unit = numeral(cell), self._units.get(name, "")
        fix = "Correct it, or add it to --missing if it stands for no value."
        if name in self._day_first:
            fault = "is not a date like the column's others"
            fix += " --dayfirst or --monthfirst sets the order."
        elif found and unit and found.unit != unit:
            fault, fix = f"is not in {unit}, as the column's other numbers are", "Give them all one unit."
        elif found and not found.unit and not found.spelling(self._decimals[name]):
            fault = f"does not have '{self._decimals[name]}' as its decimal mark, as the numbers above it do"
            fix = "Correct it, or set the marks with --decimal and --thousands."
        else:
            fault = "is not a number"
            fix += " In a fit, --categorical reads the column as categories."
        raise InputError(f"{where}, column {name}: {quoted(cell)} {fault}. {fix}")

    def _levels(self, cells: Cells, column: "pd.Series[Any]", use: Use, gap_words: dict[str, list[str]]) -> Levels:
        codes, texts = distinct_cells(column)
        present = np.bincount(codes, minlength=len(texts)) > 0
        numbered = use.role.startswith("numbered")
        decimal = "." if holds_numbers(column.dtype) else self._decimals.get(use.column, ".")
        is_gap = self._gaps.among_numbers if numbered else self._gaps.among_labels
        places: dict[str, int] = {}
        recoding = np.full(len(texts), -1)
        for at in np.flatnonzero(present).tolist():
            level = trimmed(texts[at])
            if numbered:
                level = plain_level(level, decimal) if use.role == "numbered level" else plain_label(level, decimal)
            if use.role.endswith("label") and (is_gap(level) or self._gaps.among_labels(level)):
                gap_words.setdefault(use.column, []).append(level)
            elif use.role == "numbered label" and not ((found := numeral(level)) and not found.unit):
                self._refuse(cells.locate(int(np.argmax(codes == at))), use.column, level)
            else:
                recoding[at] = places.setdefault(level or BLANK_LEVEL, len(places))
        return Levels(recoding[codes], list(places))

    def _require_empty(self, cells: Cells, name: str) -> None:
        codes, texts = distinct_cells(self._column(cells, name))
        for place, text in enumerate(texts):
            if not self._gaps.among_numbers(text):
                raise InputError(
                    f"{cells.locate(int(np.argmax(codes == place)))}, column {name}: {quoted(text)} stands in a column "
                    f"that is empty in the first {limits.HEAD_ROWS:,} rows. Name it in --features or --ignore."
                )
