"""Reading a partition for a pass. Each block brings its evidence, and their merge confirms the table or doubts it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from normfit import limits
from normfit.errors import Notice, listing
from normfit.numerics.arrays import Floats
from normfit.table.block import Block, Locator, Use
from normfit.table.cells import trimmed
from normfit.table.census import Census
from normfit.table.convert import CellError, Converter
from normfit.table.missing import Missing
from normfit.table.reader import Cells, Doubt, Skipped
from normfit.table.schema import column_type
from normfit.table.summary_words import sure_labels
from normfit.table.table import Part, Table

_NEAR_THE_SUM = 0.01  # only a reason to look closer


@dataclass(frozen=True)
class FileEvidence:
    line_count: int
    skipped: tuple[Skipped, ...]  # the first few; lines count from the first partition's first
    skipped_count: int
    sums: Floats | float  # of each numeric column
    last_row: Floats | None

    def __add__(self, other: "FileEvidence") -> "FileEvidence":
        later = (Skipped(self.line_count + line, reason) for line, reason in other.skipped)
        return FileEvidence(
            line_count=self.line_count + other.line_count,
            skipped=(*self.skipped, *later)[: limits.LISTED_LINES],
            skipped_count=self.skipped_count + other.skipped_count,
            sums=self.sums + other.sums,
            last_row=self.last_row if other.last_row is None else other.last_row,
        )

    def may_end_in_sums(self, sums: Floats | float) -> bool:
        last = self.last_row
        return last is not None and bool((np.abs(sums - 2 * last) < _NEAR_THE_SUM * np.abs(last)).any())


@dataclass(frozen=True)
class Evidence:
    files: Mapping[int, FileEvidence]
    census: Census | None  # of the columns whose use rests on their first rows

    def __add__(self, other: "Evidence") -> "Evidence":
        files = dict(self.files)
        for file, evidence in other.files.items():
            files[file] = files[file] + evidence if file in files else evidence
        return Evidence(files, self.census + other.census if self.census and other.census else None)


@dataclass(frozen=True)
class BlockReader:
    """All that a worker needs of the table."""

    converters: Sequence[Converter]  # for each file
    summaries: Mapping[int, Mapping[int, str]]
    known_levels: frozenset[str] | None  # None once no row can be a summary that has not been found
    is_counted: bool
    watched: Mapping[int, Missing]
    named_as_ids: frozenset[int]

    @classmethod
    def of(cls, table: Table, uses: Sequence[Use], watched: Iterable[str] = ()) -> "BlockReader":
        """The `watched` columns are counted, since other rows could give them another use."""
        missing = table.missing_by_name
        rules = {} if table.is_counted else {table.position[name]: missing.get(name, missing[None]) for name in watched}
        files = range(len(table.readers))
        if len(table.file_marks) > 1:
            converters = [Converter.of(table, file, uses, frozenset(rules)) for file in files]
        else:
            converters = [Converter.of(table, 0, uses, frozenset(rules))] * len(files)
        is_searched = table.summaries.is_complete or not table.may_have_summaries
        levels = None if is_searched else table.expected.levels | table.summaries.levels
        return cls(converters, table.summaries.rows, levels, table.is_counted, rules, table.named_as_ids)

    def read(self, part: Part) -> tuple[Block, Locator, Evidence]:
        converter = self.converters[part.file]
        cells = part.read(converter.request).without(self.summaries.get(part.index, {}))
        if self.known_levels is not None and not self.known_levels.issuperset(map(trimmed, sure_labels(cells))):
            raise Doubt("find summaries")

        def locate(row: int) -> str:
            return part.partition.where(int(cells.lines[row]))

        try:
            block = converter.block(cells, locate)
        except CellError:
            if self.known_levels is not None:  # it may be a word such as SD
                raise Doubt("find summaries") from None
            if not self.is_counted:
                raise Doubt("count all rows") from None
            raise
        census = Census.of(cells, self.watched.__getitem__, self.named_as_ids, self.watched) if self.watched else None
        return block, locate, Evidence({part.file: self._file_evidence(cells, block)}, census)

    def _file_evidence(self, cells: Cells, block: Block) -> FileEvidence:
        evidence = FileEvidence(cells.line_count, cells.skipped[: limits.LISTED_LINES], len(cells.skipped), 0.0, None)
        if self.known_levels is None or not len(block):
            return evidence
        with np.errstate(over="ignore", invalid="ignore"):
            sums = block.numbers.sum(axis=1)
            with_missing = np.isnan(sums)
            sums[with_missing] = np.nansum(block.numbers[with_missing], axis=1)
        return replace(evidence, sums=sums, last_row=block.numbers[:, -1].copy() if cells.is_last else None)


def confirm_totals(evidence: Evidence) -> None:
    """Raises Doubt if a file's last row may be a sum. It may be called on the evidence so far."""
    files = evidence.files.values()
    with np.errstate(over="ignore", invalid="ignore"):
        all_sums = sum((file.sums for file in files), 0.0)
        if any(file.may_end_in_sums(file.sums) or file.may_end_in_sums(all_sums) for file in files):
            raise Doubt("find summaries")


def confirm(table: Table, evidence: Evidence, watched: Iterable[str]) -> None:
    """Raises Doubt unless the whole table decides as its first rows did."""
    confirm_totals(evidence)
    for name in watched if evidence.census else ():
        assert evidence.census
        if column_type(evidence.census.column(table.position[name])) != table.type(name):
            raise Doubt("count all rows")


def unproven_totals(table: Table) -> list[Notice]:
    if not table.summaries.unproven:
        return []
    message = (
        f"A row says total, but is not the sum of two or more others, so it was read as data: "
        f"{listing(table.summaries.unproven, 3)}. If it is a total, delete it, or leave it out with --lines."
    )
    return [Notice("suspect_value", message)]
