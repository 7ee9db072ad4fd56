"""Which lines below the header are rows. A line that can be a row is one: it takes evidence to skip it.

Totals need arithmetic on the rest of the table, and are left to summaries.py.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from normfit.errors import InputError
from normfit.options import SPACES
from normfit.table.cells import is_missing_number, is_value, trimmed
from normfit.table.reader import Skipped
from normfit.table.records import Record

_RULE_CELL = re.compile(r"[-=_+|: ─│┌┐└┘├┤┬┴┼═]*")
_LONG_STROKE = re.compile(r"[-=_─═]{3}|:-+:?|-+:|-\+-")
_ROW_COUNT = re.compile(r"\(\d+ rows?[a-z ]*\)|\d+ rows? (?:in set|selected).*|\[\d+ rows x \d+ columns\]|```")
_WORD = re.compile(r"[^\W\d_]{2,}")
_DIGIT = re.compile(r"\d")
HEADER_AGAIN = "the header again"


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    value_columns: tuple[int, ...]  # those that hold numbers or dates
    header_rows: tuple[tuple[str, ...], ...] = ()  # the names, and any rows of units below them
    top_line: int = 1  # of the header, or else of the first row
    margin: int = 0  # the empty columns to its left
    missing_words: frozenset[str] = frozenset()
    is_literal: bool = False
    keeps_empty_rows: bool = False

    def values_in(self, record: Record) -> bool:
        return any(is_value(record.cells[at]) for at in self.value_columns if at < len(record.cells))

    def stands_alone(self, record: Record) -> bool:
        """Whether it fills only the table's first column. A spreadsheet pads such a line with separators."""
        return record.width <= self.margin + 1 < self.width and len(record.filled) == 1

    def words_in(self, record: Record) -> list[str]:
        """Its text where the columns hold numbers."""
        cells = (record.cells[at].strip() for at in self.value_columns if at < len(record.cells))
        return [cell for cell in cells if not (is_value(cell) or is_missing_number(cell) or cell in self.missing_words)]


def is_rule(record: Record) -> bool:
    return all(_RULE_CELL.fullmatch(cell) for cell in record.cells) and any(map(_LONG_STROKE.search, record.cells))


def is_row_count(record: Record) -> bool:
    """What a program prints under its table."""
    return bool(_ROW_COUNT.fullmatch(" ".join(record.filled).strip()))


def reason_to_skip(record: Record, dialect: Dialect) -> str | None:
    """From the line alone."""
    if dialect.is_literal:
        return None
    for header in dialect.header_rows:
        if trimmed(record.cells[0]) == header[0] and tuple(map(trimmed, record.cells[: record.width])) == header:
            return HEADER_AGAIN
    is_narrow = len(record.cells) < dialect.width
    is_too_wide = record.width > dialect.width
    if (is_narrow or is_too_wide or dialect.separator == SPACES) and is_row_count(record):
        return "a note"
    has_values = dialect.values_in(record)
    if has_values and not record.starts_with_hash:
        return None
    words = dialect.words_in(record)
    if record.starts_with_hash:
        cannot_be_row = is_too_wide or (words and is_narrow if has_values else words or is_narrow)
        return "a comment" if cannot_be_row else None
    if is_narrow and is_rule(record):
        return "a rule"
    if (is_narrow or is_too_wide or dialect.stands_alone(record)) and any(map(_WORD.search, words)):
        return "a note"
    return None


def holds_row(record: Record, dialect: Dialect) -> bool:
    """Whether a line after a blank one shows that the table goes on."""
    if reason_to_skip(record, dialect):
        return False
    if 1 < len(record.cells) <= dialect.width / 2 and 0 not in dialect.value_columns:  # such as Elapsed,12.5
        return False
    if record.width > dialect.width:
        return dialect.values_in(record) and not dialect.words_in(record)
    words = dialect.words_in(record)
    if dialect.values_in(record):
        is_full = len(record.cells) >= dialect.width
        return not words or (is_full and all(map(_DIGIT.search, words))) or len(words) < len(dialect.value_columns) / 2
    if dialect.value_columns:
        return record.width == dialect.width and not words
    return record.width > dialect.width / 2 or (
        len(record.cells) >= dialect.width and len(record.filled[0].split()) < 3
    )


def _foot_start(records: Sequence[Record], dialect: Dialect) -> int:
    """The foot is what follows a blank line, and holds no row of the table."""
    start = len(records)
    for index in range(len(records) - 1, -1, -1):
        record = records[index]
        if not record.filled:
            if not _is_quoted_empty_cell(record, dialect):
                start = index
        elif dialect.is_literal or holds_row(record, dialect):
            break
    return start


def _is_quoted_empty_cell(record: Record, dialect: Dialect) -> bool:
    """In a table of one column, programs write a missing value as "" to tell it from a blank line."""
    return dialect.width == 1 and len(record.cells) == 1


def separate(
    records: Sequence[Record],
    dialect: Dialect,
    *,
    label: str,
    line_number: Callable[[int], int],
    before: Record | None,
    is_last: bool,
) -> tuple[list[Record], list[Skipped]]:
    """The rows, and the other lines that hold anything. `before` is the last such line above these."""
    foot = _foot_start(records, dialect) if is_last else len(records)
    rows: list[Record] = []
    skipped: list[Skipped] = []
    for index, record in enumerate(records[:foot]):
        if not record.width:
            is_bare_row = dialect.keeps_empty_rows and len(record.cells) >= dialect.width
            if is_bare_row or _is_quoted_empty_cell(record, dialect):
                rows.append(record)
            continue
        reason = reason_to_skip(record, dialect)
        is_titled_header = reason == HEADER_AGAIN and before is not None and _is_title(before, dialect)
        if is_titled_header or _is_header_rearranged(record, dialect) or _is_new_header(records, index, dialect):
            last_row = next((row for row in reversed(rows) if not _is_title(row, dialect)), None)
            end = line_number(last_row.last_line if last_row else record.line - 1)
            start = line_number(record.line)
            raise InputError(
                f"{label}, line {start}: a second table starts here. "
                f"Read one at a time, with --lines {dialect.top_line}-{end} or --lines {start}-."
            )
        if reason:
            skipped.append(Skipped(record.line, reason))
        else:
            rows.append(record)
        before = record
    skipped += [Skipped(record.line, "the foot") for record in records[foot:] if record.filled]
    return rows, skipped


def _is_title(record: Record, dialect: Dialect) -> bool:
    reason = reason_to_skip(record, dialect)
    if reason:
        return reason == "a note"
    return dialect.stands_alone(record) and bool(_WORD.search(record.filled[0])) and not dialect.values_in(record)


def _is_header_rearranged(record: Record, dialect: Dialect) -> bool:
    """The same names in another order: the rows below it would land in the wrong columns."""
    if dialect.is_literal or not dialect.header_rows or dialect.values_in(record):
        return False
    names, cells = dialect.header_rows[0], tuple(map(trimmed, record.cells[: record.width]))
    return cells != names and sorted(cells) == sorted(names)


def _is_new_header(records: Sequence[Record], index: int, dialect: Dialect) -> bool:
    """Other names, set apart from the rows above, over a row with as many cells."""
    record = records[index]
    if dialect.is_literal or not 0 < index < len(records) - 1 or record.starts_with_hash:
        return False
    above, below = records[index - 1], records[index + 1]
    if above.width > dialect.margin + 1 or len(record.filled) < 2 or record.width != below.width:
        return False
    is_set_apart = not above.width or _is_title(above, dialect)
    is_heading = not dialect.values_in(record) and len(dialect.words_in(record)) >= min(len(record.filled) - 1, 2)
    is_new = reason_to_skip(record, dialect) != HEADER_AGAIN
    return is_set_apart and is_heading and is_new and dialect.values_in(below)
