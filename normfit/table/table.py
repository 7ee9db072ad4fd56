"""One or more files as a single table: named columns, what they hold, and partitions of rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from normfit.errors import counted
from normfit.options import ReadOptions
from normfit.table.census import Census
from normfit.table.missing import Missing, Rule
from normfit.table.names import Finder
from normfit.table.numbers import NumberFormat
from normfit.table.reader import Cells, Expected, Partition, Reader, Request
from normfit.table.schema import ColumnType, column_type, decimal_mark, is_named_as_id

_MADE_UP_NAME = re.compile(r"|Unnamed: \d+")
_PLAIN_NUMBERS = ColumnType("number")


@dataclass(frozen=True)
class Part:
    """A partition in its place in the table."""

    partition: Partition
    index: int
    file: int
    positions: tuple[int, ...] | None  # of the table's columns in its file, where they differ
    share: float | None
    parsed: Cells | None = None  # kept from the look at the first rows

    @property
    def size(self) -> int:
        return self.partition.size

    def read(self, request: Request) -> Cells:
        if self.parsed is not None and _satisfies(self.parsed, request):
            return self.parsed
        if self.positions is None:
            return self.partition.read(request)
        return self.partition.read(request.moved(self.positions)).reordered(self.positions)


def _satisfies(cells: Cells, request: Request) -> bool:
    if cells.decimal is not None and cells.decimal != request.decimal:
        return False
    as_text = request.text | request.other_decimal if cells.decimal else request.text
    return not any(cells.has_numbers(at) for at in as_text)


@dataclass(frozen=True)
class Summaries:
    """The outcome of the search for totals."""

    rows: dict[int, dict[int, str]] = field(default_factory=dict)  # by partition and row, the reason to skip it
    unproven: tuple[str, ...] = ()  # where a row says total and is not one
    levels: frozenset[str] = frozenset()  # words such as Average that turned out to be levels
    is_complete: bool = False


@dataclass(frozen=True)
class Table:
    """Its decisions rest on `census`, which counts the first rows until a doubt makes it count them all."""

    paths: tuple[str, ...]
    readers: tuple[Reader, ...]
    positions: tuple[tuple[int, ...] | None, ...]  # for each file, as in Part
    options: ReadOptions
    expected: Expected
    rules: tuple[Rule, ...]
    file_names: tuple[str, ...]
    names: tuple[str, ...]  # as a fit or a model calls them
    census: Census
    head: tuple[Part, ...] = ()
    head_is_whole: bool = False
    is_counted: bool = False
    summaries: Summaries = field(default_factory=Summaries)
    is_cut_by_quotes: bool = False
    has_mixed_marks: bool = False  # so no decimal mark may be taken for granted in parsing

    @property
    def label(self) -> str:
        return self.readers[0].label if len(self.readers) == 1 else counted(len(self.readers), "file")

    @property
    def has_header(self) -> bool:
        return self.readers[0].has_header

    @property
    def is_sparse(self) -> bool:
        return self.readers[0].is_sparse

    @property
    def may_have_summaries(self) -> bool:
        return not self.options.literal and any(reader.is_laid_out for reader in self.readers)

    def parts(self) -> Iterator[Part]:
        if self.head_is_whole:
            yield from self.head
            return
        index = 0
        for file, reader in enumerate(self.readers):
            for partition in reader.partitions(self.is_cut_by_quotes):
                share = None if partition.share is None else (file + partition.share) / len(self.readers)
                yield (
                    self.head[index]
                    if index < len(self.head)
                    else Part(partition, index, file, self.positions[file], share)
                )
                index += 1

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.names, self.label, self.is_sparse)

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def is_unnamed(self, name: str) -> bool:
        return self.has_header and bool(_MADE_UP_NAME.fullmatch(self.readers[0].names[self.position[name]]))

    def is_row_names(self, name: str) -> bool:
        return self.position[name] in self.readers[0].row_names

    def is_declared_categorical(self, name: str) -> bool:
        return self.position.get(name) in self.readers[0].categorical

    def is_held_as_text(self, name: str) -> bool:
        return self.position.get(name) in self.readers[0].strings

    @cached_property
    def named_as_ids(self) -> frozenset[int]:
        return frozenset(at for at, name in enumerate(self.readers[0].names) if is_named_as_id(name))

    def rule_column(self, rule: Rule) -> str | None:
        """The column that a rule of --missing names, by either of its names."""
        if rule.column is None:
            return None
        if own := self.finder.find(rule.column):
            return own
        in_file = Finder(self.file_names, self.label, self.is_sparse).find(rule.column)
        return self.names[self.file_names.index(in_file)] if in_file in self.file_names else None

    @cached_property
    def missing_by_name(self) -> dict[str | None, Missing]:
        """None stands for every column without rules of its own."""
        general = [rule for rule in self.rules if rule.column is None]
        own: dict[str, list[Rule]] = {}
        for rule in self.rules:
            if name := self.rule_column(rule):
                own.setdefault(name, []).append(rule)
        return {None: Missing.of(general), **{name: Missing.of(general, rules) for name, rules in own.items()}}

    def missing(self, name: str) -> Missing:
        """As the options have it, and with NA as a level where the column shows it to be one."""
        missing = self.missing_by_name.get(name, self.missing_by_name[None])
        if "NA" not in missing.added and self.type(name).na_is_level:
            return replace(missing, kept=missing.kept | {"NA"})
        return missing

    @cached_property
    def _types(self) -> dict[int, ColumnType]:
        return {at: column_type(self.census.column(at)) for at in self.census.others}

    def type(self, name: str) -> ColumnType:
        if (at := self.position.get(name)) is None:  # a feature of LIBSVM text
            return _PLAIN_NUMBERS
        return self._types.get(at) or (_PLAIN_NUMBERS if self.census.numbers[at] else ColumnType("empty"))

    @cached_property
    def filled_names(self) -> list[str]:
        return [name for name in self.names if self.type(name).kind != "empty"]

    @cached_property
    def text_marks(self) -> frozenset[str]:
        """The decimal marks that numbers still in text prove."""
        numeric = (self.census.others[at] for at, type in self._types.items() if type.kind == "number")
        return frozenset(mark for column in numeric for mark in column.marks)

    @cached_property
    def file_marks(self) -> frozenset[str]:
        return frozenset(reader.decimal for reader in self.readers if reader.decimal)

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        if stated := self.options.decimal_mark:
            return frozenset(stated)
        return self.text_marks | self.file_marks | self.census.parsed_marks

    @property
    def has_decimal_commas(self) -> bool:
        return "," in self.decimal_marks

    @cached_property
    def _takes_points(self) -> bool:
        """Whether 1.250 has decimals, in a table where nothing proves a mark."""
        points = {reader.points for reader in self.readers}
        if "," in self.decimal_marks or "ambiguous" in points:
            return False
        if points == {"decimal"}:
            return True
        # As in 1.200 above 400: whatever pads one number with zeros would have padded the other.
        columns = map(self.census.column, self.census.others)
        return self.is_counted and not any(one.has_padded_thousand and one.has_bare_hundreds for one in columns)

    def number_format(self, name: str, file: int) -> NumberFormat:
        type = self.type(name)
        at = self.position.get(name)
        if self.options.decimal_mark:
            decimal: str | None = self.options.decimal_mark
        elif len(self.file_marks) > 1:  # files from different countries
            decimal = self.readers[file].decimal
        else:
            own_marks = self.census.others[at].marks if at in self.census.others and at is not None else Counter()
            decimal = decimal_mark(own_marks, self.decimal_marks)
        if decimal is None and self.options.thousands:  # thousands are marked otherwise, so any mark is decimal
            is_point = at is None or at not in self.census.others or not self.census.others[at].has_commas
            decimal = "." if is_point else ","
        return NumberFormat(decimal, self._takes_points, type.unit, type.scaled)

    def census_request(self, file: int, text_columns: Sequence[int]) -> Request:
        reader = self.readers[file]
        decimal = reader.decimal or ("." if reader.points == "decimal" else None)
        return Request(text=frozenset(text_columns), decimal=None if self.has_mixed_marks else decimal)
