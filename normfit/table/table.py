"""One or more inputs as a single table: named columns, and blocks of rows that can be replayed."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from normfit import limits
from normfit.errors import InputError, UsageError, counted, listing
from normfit.options import Progress, ReadOptions
from normfit.parallel import Outcome, ordered_map
from normfit.table.arrays import Arrays, arrays_of
from normfit.table.block import Block, Use
from normfit.table.columns import Census
from normfit.table.converter import Converter
from normfit.table.formats import open_reader
from normfit.table.head import Head
from normfit.table.layout import Expected
from normfit.table.reader import Cells, Piece
from normfit.table.source import Source

Data = Any  # a path, a list of paths, a DataFrame, an array, or a pair of arrays (features, target)
SPARSE_FEATURE = re.compile(r"x(0|[1-9][0-9]{0,6})")
_MADE_UP_NAME = re.compile(r"|Unnamed: \d+")


def paths_of(data: Data) -> list[str]:
    items = list(data) if isinstance(data, list | tuple) else [data]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []


class Table:
    def __init__(self, data: Data, options: ReadOptions | None = None, expected: Expected | None = None) -> None:
        self.options, self._expected = options or ReadOptions(), expected or Expected()
        self.paths = paths_of(data)
        if self.paths.count("-") > 1:
            raise UsageError("Standard input (-) can be named only once.")
        self._sources: list[Source | Arrays] = [Source(path) for path in self.paths] or [arrays_of(data)]
        self._heads = [self._open(0)]
        while len(self._heads) < len(self._sources) and self.head_rows < limits.HEAD_ROWS:
            self._heads.append(self._open(len(self._heads)))
        reader = self._heads[0].reader
        self.label = reader.label if len(self._sources) == 1 else counted(len(self._sources), "file")
        self.has_header, self.is_sparse = reader.has_header, reader.is_sparse
        if not self.head_rows:
            raise InputError(f"{self.label} has no rows of data.")
        self.names = _column_names(self._heads[0])
        self._key_names = list(self.names)  # by which other files are matched, whatever is renamed
        places = [self._places(head) for head in self._heads]
        self._census = [
            Census.merged([head.census[at[column]] for head, at in zip(self._heads, places, strict=True)])
            for column in range(len(self.names))
        ]
        self.rename(self.names)

    def _open(self, index: int) -> Head:
        return Head(open_reader(self._sources[index], self.options, self._expected), self.options)

    @property
    def head_rows(self) -> int:
        return sum(head.rows for head in self._heads)

    @property
    def is_small(self) -> bool:
        """Whether the head is the whole table."""
        return len(self._heads) == len(self._sources) and all(head.is_whole for head in self._heads)

    @property
    def notes(self) -> list[str]:
        reader = self._heads[0].reader
        headless = not self.has_header and not self.is_sparse
        return reader.notes + ["decimal commas"] * self.has_decimal_commas + ["no header"] * headless

    @property
    def has_decimal_commas(self) -> bool:
        in_text = any(census.kind == "number" and census.decimal_marks[","] for census in self._census)
        return in_text or self._heads[0].reader.decimal == ","

    def rename(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._position = {name: at for at, name in enumerate(self.names)}

    def __contains__(self, name: str) -> bool:
        return name in self._position or (self.is_sparse and bool(SPARSE_FEATURE.fullmatch(name)))

    def census(self, name: str) -> Census:
        return self._census[self._position[name]] if name in self._position else Census(self._heads[0].gaps, numbers=1)

    def is_unnamed(self, name: str) -> bool:
        return self.has_header and bool(_MADE_UP_NAME.fullmatch(self._heads[0].reader.names[self._position[name]]))

    def _places(self, head: Head) -> list[int]:
        """Where each of the table's columns is in this file."""
        first, reader = self._heads[0].reader, head.reader
        names = _column_names(head)
        if reader.is_sparse == first.is_sparse and reader.has_header == first.has_header:
            for key in (str, str.casefold):
                places = {key(name): at for at, name in enumerate(names)}
                if len(places) == len(names) and places.keys() == set(map(key, self._key_names)):
                    return [places[key(name)] for name in self._key_names]
        raise InputError(
            f"{reader.label} has the columns {listing(names)}, but {first.label} has {listing(self._key_names)}. "
            "Files that make one table need the same columns."
        )

    def _converter(self, head: Head, uses: Sequence[Use]) -> Converter:
        units = {name: self.census(name).unit for name, role in uses if role == "number"}
        return Converter(head, dict(zip(self.names, self._places(head), strict=True)), uses, units)

    def first_block(self, uses: Sequence[Use]) -> Block:
        head = next(head for head in self._heads if head.rows)
        return self._converter(head, uses).block(*head.first_piece())

    def map(
        self, uses: Sequence[Use], work: Callable[[Block], Outcome], progress: Progress, stage: str
    ) -> Iterator[Outcome]:
        """One pass: `work` runs on every core, and its outcomes come in file order."""

        def jobs() -> Iterator[tuple[Converter, Piece, Cells | None]]:
            for index, source in enumerate(self._sources):
                head = self._heads[index] if index < len(self._heads) else self._open(index)
                converter = self._converter(head, uses)
                for piece, cells in head.pieces():
                    share = source.share_read() if isinstance(source, Source) else None
                    progress(stage, None if share is None else (index + share) / len(self._sources))
                    yield converter, piece, cells

        return ordered_map(lambda job: work(job[0].block(job[1], job[2])), jobs())


def _column_names(head: Head) -> list[str]:
    reader = head.reader
    names = [name or f"x{place}" for place, name in enumerate(reader.names, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            places = listing(place for place, other in enumerate(names, 1) if other == name)
            raise InputError(
                f"{reader.label}: columns {places} are all called '{name}'. Give each a name of its own; "
                "if that row is data, add --no-header."
            )
    return names
