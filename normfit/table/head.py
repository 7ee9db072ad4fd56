"""The first rows of one file: parsed once, counted by column, and kept for the first pass."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from normfit import limits
from normfit.parallel import ordered_map
from normfit.settings import ReadOptions
from normfit.table.cells import Gaps
from normfit.table.columns import Census, decimal_mark, holds_numbers
from normfit.table.reader import Cells, Piece, Reader, Request


class Head:
    def __init__(self, reader: Reader, options: ReadOptions) -> None:
        self.reader, self.options, self.gaps = reader, options, Gaps.of(options)
        self._doubtful = reader.decimal_in_doubt
        self._count()
        other_mark = "," if reader.decimal == "." else "."
        if not self._doubtful and not options.decimal_mark and other_mark in self._text_marks:
            self._doubtful = True
            self._count()

    def _count(self) -> None:
        width = len(self.reader.names)
        request = Request(text=frozenset(range(width)) if self._doubtful else frozenset())
        self.census = [Census(self.gaps) for _ in range(width)]
        self.parsed: list[Cells] = []
        self.rows, self.is_whole, self._size, self._has_fractions = 0, False, 0, False
        pieces = self.reader.pieces()
        while self.rows < limits.HEAD_ROWS and self._size < limits.HEAD_BYTES and not self.is_whole:
            for cells in ordered_map(lambda piece: piece.parse(request), self._enough(pieces)):
                self.parsed.append(cells)
                self._add(cells)
        self.is_whole = self.is_whole or next(pieces, None) is None
        # Where a word turned up in a later piece, an earlier one may have read 007 as 7.
        mixed = frozenset(at for at, census in enumerate(self.census) if census.numbers and census.kind == "text")
        if mixed:
            for at in mixed:
                self.census[at] = Census(self.gaps)
            left = limits.HEAD_ROWS
            for piece, _ in zip(self.reader.pieces(), self.parsed, strict=False):
                frame = piece.parse(Request(text=mixed)).frame.iloc[:left]
                left -= len(frame)
                for at in mixed:
                    self.census[at].add(frame[at])

    def _enough(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        rows = self.rows
        for piece in pieces:
            yield piece
            rows, self._size = rows + piece.rows, self._size + piece.size
            if rows >= limits.HEAD_ROWS or self._size >= limits.HEAD_BYTES:
                return
        self.is_whole = True

    def _add(self, cells: Cells) -> None:
        frame = cells.frame.iloc[: limits.HEAD_ROWS - self.rows, : len(self.census)]
        self.rows += len(frame)
        typed = [holds_numbers(dtype) for dtype in frame.dtypes]
        values = frame.loc[:, typed].to_numpy(np.float64, na_value=np.nan)
        for at, count in zip(np.flatnonzero(typed), (~np.isnan(values)).sum(axis=0).tolist(), strict=True):
            self.census[at].numbers += count
        self._has_fractions = self._has_fractions or bool((np.floor(values) < values).any())
        for at in np.flatnonzero(np.logical_not(typed)):
            self.census[at].add(frame[at])

    @cached_property
    def _file_marks(self) -> set[str]:
        return self._text_marks | ({self.reader.decimal} if self._has_fractions else set())

    @property
    def _text_marks(self) -> set[str]:
        return {mark for census in self.census if census.kind == "number" for mark in census.decimal_marks}

    def decimal(self, position: int, name: str) -> str:
        census = self.census[position]
        if self.options.decimal_mark or census.numbers:
            return self.options.decimal_mark or self.reader.decimal
        if self.options.thousands and not census.decimal_marks:  # thousands are marked otherwise, so this is decimal
            return "," if any("," in cell for cell in census.numerals) else self.reader.decimal
        usual = None if self._doubtful else self.reader.decimal
        return decimal_mark(census, self._file_marks, usual, f"{self.reader.label}, column {name}")

    def pieces(self, *, release: bool) -> Iterator[tuple[Piece, Cells | None]]:
        """Each piece, with its cells where the head still has them."""
        parsed = self.parsed[::-1]
        if release and len(parsed) > 1:
            self.parsed = []
        for piece in self.reader.pieces():
            yield piece, parsed.pop() if parsed else None
