"""The rows of a fit. A first pass learns what they hold; later passes may rely on that, and on each row's place."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, Generic, TypeVar

from normfit.design.encoding import Encoding
from normfit.design.gaps import Totals, describe_filling, learnt
from normfit.design.plan import Plan, column_names, make_plan
from normfit.design.screen import Aliases, design_width, first_sample, settled_encoding, usable_rows, with_merged_levels
from normfit.design.survey import LeftOut, Survey
from normfit.engine.passes import Engine, merge_in_tree
from normfit.engine.store import Store
from normfit.errors import Notice, counted, listing
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.options import FitOptions, as_list
from normfit.table.block import Block
from normfit.table.formats import Data
from normfit.table.opening import open_table, settle
from normfit.table.reader import Expected
from normfit.table.reading import Reading, describe_reading
from normfit.table.scan import BlockReader, Evidence, confirm, unproven_totals
from normfit.table.table import Part, Table

Value = TypeVar("Value")
# Given the design's width and the survey so far, it may refuse the job early.
Check = Callable[[int, Survey], None]


@dataclass(frozen=True)
class Rows:
    """Rows that the fit uses."""

    block: Block
    weights: Floats | None
    used_before: int = 0  # not known in the first pass
    read_before: int = 0
    unfilled: Block | None = None  # the block before --impute filled its gaps, if it had any

    @property
    def numbers(self) -> Ints:
        """Counted from 1 over the table's rows, dropped ones included."""
        return self.read_before + 1 + self.block.positions

    def take(self, rows: Ints) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        unfilled = None if self.unfilled is None else self.unfilled.take(rows)
        return replace(self, block=self.block.take(rows), weights=weights, unfilled=unfilled)

    def with_gaps(self) -> "Rows":
        return self if self.unfilled is None else replace(self, block=self.unfilled, unfilled=None)


@dataclass(frozen=True)
class Dataset:
    table: Table
    plan: Plan
    engine: Engine
    encoding: Encoding  # with its levels
    survey: Survey
    aliases: Aliases
    reading: Reading
    notices: Sequence[Notice]
    counts: Sequence[tuple[int, int]]  # for each partition, the rows read and used
    store: Store[Block] | None

    @property
    def row_counts(self) -> dict[str, int]:
        left_out = self.survey.left_out
        counts = {"used": self.survey.used, "dropped": left_out.dropped}
        return counts | {"filtered": left_out.filtered} if self.plan.where else counts

    def map(self, task: Callable[[Rows], Value], stage: str) -> Iterator[Value]:
        """In the table's order."""
        reader = None if self.store and self.store.is_whole else BlockReader.of(self.table, self.plan.uses)
        return self.engine.map(
            _OnRows(task, reader, self.plan, self.aliases, self.encoding if self.encoding.imputation else None),
            self._placed(),
            stage,
        )

    def sum(self, task: Callable[[Rows], Value], stage: str) -> Value:
        return merge_in_tree(add, self.map(task, stage))

    def design(self, encoding: Encoding) -> Matrix:
        """Every row, in memory."""
        return Matrix.stack(self.map(partial(_design, encoding), "Loading"), self.survey.used)

    def with_gaps(self) -> "Dataset":
        """Its passes leave missing numbers as they are."""
        return replace(self, encoding=replace(self.encoding, imputation=self.plan.encoding.imputation))

    def without_blocks(self) -> "Dataset":
        """For keeping in a result, which should hold neither the rows nor a temporary file."""
        return replace(self, store=None, engine=Engine(self.engine.threads))

    def _placed(self) -> Iterator["_Placed"]:
        sources: Iterable[Part | Block] = self.store if self.store and self.store.is_whole else self.table.parts()
        read_before = used_before = 0
        for source, (read, used) in zip(sources, self.counts, strict=True):
            if used:
                yield _Placed(source, used_before, read_before, source.size, (used_before + used) / self.survey.used)
            read_before += read
            used_before += used


@dataclass(frozen=True)
class _Placed:
    source: Part | Block
    used_before: int
    read_before: int
    size: int
    share: float


def _rows(plan: Plan, block: Block, used_before: int = 0, read_before: int = 0) -> Rows:
    return Rows(block, block.column(plan.weights) if plan.weights else None, used_before, read_before)


def _alias(aliases: Mapping[str, str], spelling: str) -> str:
    return aliases.get(spelling, spelling)


def _design(encoding: Encoding, rows: Rows) -> Matrix:
    return encoding.design(rows.block)


@dataclass(frozen=True)
class _OnRows(Generic[Value]):
    task: Callable[[Rows], Value]
    reader: BlockReader | None
    plan: Plan
    aliases: Aliases
    imputing: Encoding | None

    def __call__(self, placed: _Placed) -> Value:
        if isinstance(placed.source, Block):
            block = placed.source
        else:
            assert self.reader
            block, locate, _ = self.reader.read(placed.source)
            block, _ = usable_rows(self.plan, block, locate)
        levels = dict(block.levels)
        for name, aliases in self.aliases.items():
            levels[name] = levels[name].renamed(partial(_alias, aliases))
        rows = _rows(self.plan, replace(block, levels=levels), placed.used_before, placed.read_before)
        if self.imputing and (filled := self.imputing.filled(rows.block)) is not rows.block:
            rows = replace(rows, block=filled, unfilled=rows.block)
        return self.task(rows)


@dataclass(frozen=True)
class _Scanned:
    evidence: Evidence
    survey: Survey
    counts: tuple[tuple[int, int], ...]
    value: Any  # None if there is no task, or no row


@dataclass(frozen=True)
class _Scan:
    reader: BlockReader
    plan: Plan
    check: Check
    task: Callable[[Rows], Any] | None
    keeps_blocks: bool

    def __call__(self, part: Part) -> tuple[_Scanned, Block | None]:
        whole, locate, evidence = self.reader.read(part)
        block, left_out = usable_rows(self.plan, whole, locate)
        survey = self._checked(Survey.of(block, left_out, with_sparse=self.plan.encoding.is_sparse))
        value = self.task(_rows(self.plan, block)) if self.task and len(block) else None
        return _Scanned(evidence, survey, ((len(whole), len(block)),), value), block if self.keeps_blocks else None

    def merge(self, left: _Scanned, right: _Scanned) -> _Scanned:
        survey = self._checked(left.survey + right.survey)
        if left.value is None or right.value is None:
            value = right.value if left.value is None else left.value
        else:
            value = left.value + right.value
        return _Scanned(left.evidence + right.evidence, survey, left.counts + right.counts, value)

    def _checked(self, survey: Survey) -> Survey:
        if survey.used:
            self.check(design_width(self.plan, survey), survey)
        return survey


def with_plan(data: Data, options: FitOptions, engine: Engine, job: Callable[["Source"], Value]) -> Value:
    """The job starts with `Source.scan`. It is run again if that overturns the plan."""
    named = [*as_list(options.target), *(name for entry in as_list(options.features) for name in entry.split(","))]
    table = open_table(data, options.reading, Expected(hints=frozenset(map(str.casefold, named))), engine)
    names = partial(column_names, options=options)
    return settle(table, engine, names, lambda table: job(Source(table, make_plan(table, options), engine)))


@dataclass(frozen=True)
class Source:
    """Rows that a fit has yet to read: a table's, or one group's."""

    table: Table
    plan: Plan
    engine: Engine

    @property
    def known_rows(self) -> int | None:
        """An upper bound, where it is known without a pass."""
        return sum(len(part.parsed or ()) for part in self.table.head) if self.table.head_is_whole else None

    def first_block(self) -> Block:
        """A sample, which may hold missing values."""
        reader = BlockReader.of(self.table, self.plan.uses)
        parts = self.table.parts() if self.plan.where else (part for part in self.table.head if part.parsed)
        return first_sample(self.plan, (reader.read(part)[:2] for part in parts))

    def scan(
        self, *, check: Check, keep_blocks: bool, task: Callable[[Rows], Value] | None = None
    ) -> tuple[Dataset, Value | None]:
        """The first pass, and the sum of its `task`. There is no sum if levels were merged after the task saw them."""
        if self.plan.encoding.imputation is None:
            return self.scan_as_read(check=check, keep_blocks=keep_blocks, task=task)
        dataset, totals = self.scan_gaps(check=check, keep_blocks=keep_blocks or task is not None)
        encoding = replace(dataset.encoding, imputation=learnt(dataset.encoding, dataset.survey, totals))
        dataset = noting_gaps(replace(dataset, encoding=encoding), totals)
        if encoding.derived:  # an expression can leave its range at the mean
            survey = replace(dataset.survey, extremes=dataset.sum(_survey, "Filling in").extremes)
            check(design_width(self.plan, survey), survey)
            dataset = replace(dataset, survey=survey)
        return dataset, dataset.sum(task, "Summing") if task else None

    def scan_gaps(self, *, check: Check, keep_blocks: bool) -> tuple[Dataset, Totals]:
        """The first pass under --impute."""
        task = partial(totals_of, self.plan.encoding)
        dataset, totals = self.scan_as_read(check=check, keep_blocks=keep_blocks, task=task)
        return dataset, totals or dataset.sum(task, "Filling in")

    def scan_as_read(
        self, *, check: Check, keep_blocks: bool, task: Callable[[Rows], Value] | None = None
    ) -> tuple[Dataset, Value | None]:
        """As `scan`, but missing numbers are not filled in."""
        table, plan, engine = self.table, self.plan, self.engine
        store = Store[Block]() if keep_blocks or table.head_is_whole else None
        each = _Scan(BlockReader.of(table, plan.uses, plan.watched), plan, check, task, keeps_blocks=store is not None)

        def outcomes() -> Iterator[_Scanned]:
            for scanned, block in engine.map(each, table.parts(), "Reading"):
                if store and block is not None:
                    store.append(block, block.size)
                yield scanned

        scanned = merge_in_tree(each.merge, outcomes())
        confirm(table, scanned.evidence, plan.watched)
        survey, aliases = with_merged_levels(plan, scanned.survey)
        encoding, notices = settled_encoding(plan, survey, table.label)

        reading = describe_reading(table, scanned.evidence)
        notes = [*reading.notes, *(f"in {name}, {_describe(merged)}" for name, merged in aliases.items())]
        if plan.where:
            notes.append(f"{counted(survey.left_out.filtered, 'row')} left out by --where {plan.where.text}")
        if survey.left_out.weightless:
            notes.append(f"{counted(survey.left_out.weightless, 'row')} of weight 0")
        reading = replace(
            reading,
            columns=reading.columns + len(encoding.sparse_indices),
            target_is_guessed=plan.target_is_guessed,
            notes=notes,
        )
        notices = [*plan.notices, *notices, *survey.notices(encoding.derived), *unproven_totals(table)]
        dataset = Dataset(table, plan, engine, encoding, survey, aliases, reading, notices, scanned.counts, store)
        return dataset, None if aliases else scanned.value


def totals_of(encoding: Encoding, rows: Rows) -> Totals:
    return Totals.of(encoding, rows.block)


def _survey(rows: Rows) -> Survey:
    return Survey.of(rows.block, LeftOut(), with_sparse=False)


def noting_gaps(dataset: Dataset, totals: Totals) -> Dataset:
    notes = [*dataset.reading.notes, *describe_filling(dataset.encoding, dataset.survey, totals)]
    return replace(dataset, reading=replace(dataset.reading, notes=notes))


def _describe(aliases: Mapping[str, str]) -> str:
    return listing((f"{spelling} read as {level}" for spelling, level in sorted(aliases.items())), 3)
