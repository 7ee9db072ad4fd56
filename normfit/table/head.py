"""The first rows of one file: parsed once, counted by column, and kept for the first pass."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

import numpy as np

from normfit import limits
from normfit.options import ReadOptions
from normfit.parallel import ordered_map
from normfit.table.cells import Gaps
from normfit.table.columns import Census, decimal_mark
from normfit.table.reader import Cells, Columns, Piece, Reader, Request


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
        self._parsed: list[tuple[Piece, Cells]] = []
        self.rows, self.is_whole, self._size, self._has_fractions = 0, False, 0, False
        pieces = self.reader.pieces()
        while self.rows < limits.HEAD_ROWS and self._size < limits.HEAD_BYTES and not self.is_whole:
            for piece, cells in ordered_map(lambda piece: (piece, piece.parse(request)), self._enough(pieces)):
                self._parsed.append((piece, cells))
                self._add(cells.columns)
        following = list(islice(pieces, 1))
        self.is_whole, self._rest = not following, chain(following, pieces)
        # Where a word turned up in a later piece, an earlier one may have read 007 as 7.
        mixed = frozenset(at for at, census in enumerate(self.census) if census.numbers and census.kind == "text")
        if mixed:
            for at in mixed:
                self.census[at] = Census(self.gaps)
            left = limits.HEAD_ROWS
            for piece, _ in self._parsed:
                columns = piece.parse(Request(text=mixed)).columns
                for at in mixed:
                    self.census[at].add(columns[at].iloc[:left])
                left = max(left - len(columns), 0)

    def _enough(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        rows = self.rows
        for piece in pieces:
            yield piece
            rows, self._size = rows + piece.rows, self._size + piece.size
            if rows >= limits.HEAD_ROWS or self._size >= limits.HEAD_BYTES:
                return
        self.is_whole = True

    def _add(self, columns: Columns) -> None:
        values = columns.numbers[: len(self.census), : limits.HEAD_ROWS - self.rows]
        rows = values.shape[1]
        self.rows += rows
        for census, gaps in zip(self.census, np.count_nonzero(np.isnan(values), axis=1).tolist(), strict=True):
            census.numbers += rows - gaps
        self._has_fractions = self._has_fractions or any((np.floor(column) < column).any() for column in values)
        for at in np.flatnonzero(~columns.typed[: len(self.census)]).tolist():
            self.census[at].add(columns[at].iloc[:rows])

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

    def first_piece(self) -> tuple[Piece, Cells | None]:
        return self._parsed[0] if self._parsed else (next(self.reader.pieces()), None)

    def pieces(self) -> Iterator[tuple[Piece, Cells | None]]:
        """Each piece. The first pass takes over the head's cells; a file of one piece keeps them for every pass."""
        if self.is_whole and len(self._parsed) == 1:
            yield self._parsed[0]
            return
        rest = self._rest if self._parsed else self.reader.pieces()
        while self._parsed:
            yield self._parsed.pop(0)
        yield from ((piece, None) for piece in rest)
