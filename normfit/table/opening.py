"""Opening a table on the evidence of its first rows, and revising it when later ones raise a doubt."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import TypeVar

import numpy as np

from normfit import limits
from normfit.engine.passes import Engine
from normfit.errors import InputError, UsageError, listing
from normfit.options import ReadOptions
from normfit.table.census import Census
from normfit.table.formats import Data, arrays_reader, file_reader
from normfit.table.missing import Missing, Rule, rules_of
from normfit.table.reader import Cells, Doubt, Expected, Reader, Request
from normfit.table.summaries import find_summaries
from normfit.table.table import Part, Summaries, Table

HEAD_ROWS = 10_000  # the rows that suggest what each column holds
_HEAD_BYTES = 8 << 20  # ... or as many as fit here
_MOST_DOUBTS = 10  # each remedy works once, unless a new target keeps changing what --missing means
_ROW_OPTIONS = ("skip_rows", "lines", "sheet")  # to pass over one of these would fit other rows than were meant

Outcome = TypeVar("Outcome")


def open_table(
    data: Data, options: ReadOptions, expected: Expected, engine: Engine, model_rules: Sequence[Rule] = ()
) -> Table:
    paths = paths_of(data)
    if paths.count("-") > 1:
        raise UsageError("Standard input (-) can be named only once.")
    readers = [file_reader(paths[0], options, expected) if paths else arrays_reader(data, expected)]
    names = _column_names(readers[0])
    if readers[0].has_header:
        expected = replace(expected, names=frozenset(name.casefold() for name in readers[0].names if name))
    readers += [file_reader(path, options, expected) for path in paths[1:]]
    for name in unused_options(readers, options):
        if name in _ROW_OPTIONS:
            raise InputError(f"--{name.replace('_', '-')} has no meaning for {readers[0].label}. Leave it out.")
    table = Table(
        paths=paths,
        readers=tuple(readers),
        positions=tuple(_positions(reader, readers[0]) for reader in readers),
        options=options,
        expected=expected,
        rules=(*model_rules, *rules_of(options)),
        file_names=names,
        names=names,
        census=Census(0, np.zeros(len(names), np.intp), {}),
    )
    return _with_head(table, engine)


def unused_options(readers: Sequence[Reader], options: ReadOptions) -> list[str]:
    """Those that were given, and that none of these formats has."""
    unused = [name for name in readers[0].unused_options if all(name in one.unused_options for one in readers)]
    return [name for name in unused if getattr(options, name) != getattr(ReadOptions, name)]


def renamed(table: Table, names: Sequence[str], engine: Engine) -> Table:
    """Raises an error if --missing names a column that the table has under neither its old names nor these."""
    if tuple(names) != table.names:
        before = _missing_by_position(table)
        table = replace(table, names=tuple(names))
        if _missing_by_position(table) != before:
            table = _with_head(table, engine)
    for rule in rules_of(table.options):
        if rule.column is not None and table.rule_column(rule) is None:
            raise table.finder.unknown(rule.column, "--missing" if rule.is_missing else "--not-missing")
    return table


def settle(
    table: Table, engine: Engine, name_columns: Callable[[Table], Sequence[str]], job: Callable[[Table], Outcome]
) -> Outcome:
    """Run a job that reads the table, and run it again after each doubt."""
    for _ in range(_MOST_DOUBTS):
        try:
            table = renamed(table, name_columns(table), engine)
            return job(table)
        except Doubt as doubt:
            remedy = doubt.remedy
        table = revised(table, Doubt(remedy), engine)
    raise InputError(f"{table.label}: which column is the target depends on what is missing. Name it with --target.")


def revised(table: Table, doubt: Doubt, engine: Engine) -> Table:
    try:
        if doubt.remedy == "cut by quotes":
            return _with_head(replace(table, is_cut_by_quotes=True), engine)
        if doubt.remedy == "count all rows":
            table = _counted(table, engine, Table.parts, None)
            if not table.summaries.is_complete:
                return table
        return replace(table, summaries=find_summaries(table, table.parts(), engine, is_complete=True))
    except Doubt as earlier:
        return revised(revised(table, earlier, engine), doubt, engine)


def paths_of(data: Data) -> tuple[str, ...]:
    items = list(data) if isinstance(data, list | tuple) else [data]
    paths = tuple(os.fspath(item) for item in items if isinstance(item, str | os.PathLike))
    return paths if len(paths) == len(items) else ()


def _column_names(reader: Reader) -> tuple[str, ...]:
    if len(reader.names) > limits.COLUMNS:
        raise InputError(f"{reader.label} has {len(reader.names):,} columns, and the limit is {limits.COLUMNS:,}.")
    names = tuple(name or f"x{position}" for position, name in enumerate(reader.names, 1))
    for name, count in Counter(names).items():
        if count > 1:
            positions = listing(position for position, other in enumerate(names, 1) if other == name)
            raise InputError(
                f"{reader.label}: columns {positions} are all called '{name}'. Give each a name of its own; "
                "if that row is data, add --no-header."
            )
    return names


def _positions(reader: Reader, first: Reader) -> tuple[int, ...] | None:
    """Where each of the first file's columns is in this one, unless they are in the same places."""
    if reader is first:
        return None
    names, wanted = _column_names(reader), _column_names(first)
    if reader.is_sparse == first.is_sparse and reader.has_header == first.has_header:
        for key in (str, str.casefold):
            found = {key(name): at for at, name in enumerate(names)}
            if len(found) == len(names) == len(wanted) and found.keys() == set(map(key, wanted)):
                positions = tuple(found[key(name)] for name in wanted)
                return None if positions == tuple(range(len(names))) else positions
    raise InputError(
        f"{reader.label} has the columns {listing(names)}, but {first.label} has {listing(wanted)}. "
        "Files that make one table need the same columns."
    )


def _missing_by_position(table: Table) -> dict[int | None, Missing]:
    by_name = table.missing_by_name.items()
    return {
        table.position.get(name or ""): missing for name, missing in by_name if name is None or name in table.position
    }


def _with_head(table: Table, engine: Engine) -> Table:
    """With its first partitions parsed and counted. A small table is then settled."""
    table = replace(table, head=(), head_is_whole=False, is_counted=False, summaries=Summaries())
    head: list[Part] = []
    rows = size = 0
    try:
        for part in table.parts():
            if rows and (rows >= HEAD_ROWS or size >= _HEAD_BYTES):
                break
            cells = part.read(table.census_request(part.file, ()))
            head.append(replace(part, parsed=cells))
            rows += len(cells)
            size += part.size
        else:
            table = replace(table, head_is_whole=True)
    except Doubt as doubt:
        return revised(table, doubt, engine)
    if not rows:
        raise InputError(f"{table.label} has no rows of data.")
    is_small = table.head_is_whole and rows <= HEAD_ROWS
    table = _counted(
        replace(table, head=tuple(head)), engine, lambda table: iter(table.head), None if is_small else HEAD_ROWS
    )
    if not table.may_have_summaries:
        return table
    summaries = find_summaries(table, iter(table.head), engine, is_complete=table.head_is_whole)
    table = replace(table, summaries=summaries)
    # In a short table, the labels of totals can outnumber a column's numbers.
    return _counted(table, engine, Table.parts, None) if is_small and summaries.rows else table


@dataclass(frozen=True)
class _Count:
    requests: Sequence[Request]  # for each file
    missing: Mapping[int | None, Missing]
    named_as_ids: frozenset[int]
    summaries: Mapping[int, Mapping[int, str]]
    most_rows: int | None

    def __call__(self, part: Part) -> Census:
        cells: Cells = part.read(self.requests[part.file]).without(self.summaries.get(part.index, {}))
        if self.most_rows and len(cells) > self.most_rows:
            cells = cells.take(slice(self.most_rows))
        return Census.of(cells, lambda at: self.missing.get(at, self.missing[None]), self.named_as_ids, only=None)


def _counted(table: Table, engine: Engine, parts: Callable[[Table], Iterator[Part]], most_rows: int | None) -> Table:
    """What one count finds can call for another: numbers in a text column, or under two marks, are needed as typed."""
    text_columns: set[int] = set()
    while True:
        requests = [table.census_request(file, sorted(text_columns)) for file in range(len(table.readers))]
        count = _Count(requests, _missing_by_position(table), table.named_as_ids, table.summaries.rows, most_rows)
        if most_rows or table.head_is_whole:
            census = reduce(add, map(count, parts(table)))
        else:
            census = engine.reduce(count, add, parts(table), "Checking every row")
        table = replace(table, census=census, is_counted=most_rows is None)
        is_text = {at for at in census.others if table.type(table.names[at]).kind == "text"}
        with_numbers = {at for at in is_text if census.column(at).units} - text_columns
        parsed_marks = {request.decimal for request in requests} - {None}
        marks_differ = (
            len(parsed_marks) == 1 and not table.text_marks <= parsed_marks and not table.options.decimal_mark
        )
        if not with_numbers and not marks_differ:
            return table
        text_columns |= is_text
        table = replace(table, has_mixed_marks=table.has_mixed_marks or marks_differ)
