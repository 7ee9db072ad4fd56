"""Where the header and the rows are, and which columns hold numbers, as the first records of a file suggest."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from normfit import limits
from normfit.errors import InputError, quoted
from normfit.options import SPACES, ReadOptions
from normfit.table.cells import is_date, is_missing_number, is_value, numeral, trimmed
from normfit.table.lines import Dialect, is_row_count, is_rule, reason_to_skip
from normfit.table.missing import rules_of
from normfit.table.reader import Expected, Skipped
from normfit.table.records import Record, split_line

SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 3_000  # enough to tell which columns hold numbers
_CELLS_TO_TELL_A_ROW = 50
_METADATA_ROWS = 30
_MISTYPED_NUMBER = re.compile(r"[-+.]?\d[^/^]*|[-+]?inf(?:inity)?", re.IGNORECASE)
_HEDGE = re.compile(r"^\D*?[ ~≈<>≤≥=](?=[-+.]?\d)")  # before a number, as in "about 5" or "<0.1"
_UNIT_SYMBOL = re.compile(r"[%‰°$€£¥]|[(\[]-[)\]]")
_CAPTION = re.compile(r"[^:]+:(?: .*)?")
_YEAR = re.compile(r"(?:18|19|20)\d\d")
_TEXT = "text"
_DATE = "date"


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str]  # empty strings where a column has none
    first_line: int  # of the rows
    skipped: tuple[Skipped, ...]  # above that
    rows: list[Record]  # the first few


class _Sample:
    """The first records of a file, and what most of them look like."""

    def __init__(self, rows: list[Record], missing_words: frozenset[str]) -> None:
        self.rows = rows
        self._missing_words = missing_words
        table = _without_foot(rows)
        bulk = table[len(table) // 2 :]
        field_counts = Counter(len(row.cells) for row in bulk)
        self.fields = max(field_counts, key=lambda fields: (field_counts[fields], fields))
        self.width = min(max(row.width for row in bulk), self.fields)
        bulk = [row for row in bulk if self.is_wide(row)][: max(_SAMPLE_CELLS // self.fields, 5)]
        self.shapes: dict[int, str] = {}  # of the columns that hold values
        for column in range(min(self.fields, limits.COLUMNS)):
            shapes = Counter(self.shape(row.cells[column]) for row in bulk if column < len(row.cells))
            del shapes[None]
            words = shapes.pop(_TEXT, 0)
            if shapes.total() >= max(words, 1):
                self.shapes[column] = str(shapes.most_common(1)[0][0])

    def shape(self, cell: str) -> str | None:
        """None for a missing value; numbers differ by their unit."""
        if found := numeral(cell):
            return f"number {found.unit}"
        if is_missing_number(cell) or cell.strip() in self._missing_words:
            return None
        return _DATE if is_date(cell) else _TEXT

    def is_wide(self, row: Record) -> bool:
        """Titles and notes fill only the first cell or two."""
        return row.width > self.width / 2

    def strays(self, row: Record) -> list[str]:
        """Its cells that stand in a column of values and are not such a value."""
        return [cell for cell, shape in self._value_cells(row) if self.shape(cell) not in (None, shape)]

    def values(self, row: Record) -> list[str]:
        return [cell for cell, shape in self._value_cells(row) if self.shape(cell) == shape]

    def _value_cells(self, row: Record) -> list[tuple[str, str]]:
        return [(row.cells[column], shape) for column, shape in self.shapes.items() if column < len(row.cells)]

    def is_data(self, row: Record) -> bool:
        is_full = self.is_wide(row) or len(row.cells) >= self.fields
        return is_full and bool(self.values(row)) and not self.strays(row) and not _numbers_the_columns(row)

    def is_heading(self, row: Record) -> bool:
        """Text where the columns hold numbers, and no number of its own: not even a mistyped one."""
        if _numbers_the_columns(row):
            return True
        strays = self.strays(row) or [cell for cell, _ in self._value_cells(row) if _UNIT_SYMBOL.search(cell)]
        # Among many questions, one such as "Rate 1-5" is no number.
        has_number = self.values(row) or sum(map(_is_mistyped_number, strays)) >= len(strays) / 2
        return bool(strays) and not has_number and not self.recurs(row)

    def recurs(self, row: Record) -> bool:
        """Whether a word of `row` comes again further down its column, in a row of data."""
        below = [other for other in self.rows if other.line > row.line and other.cells != row.cells]
        below = [other for other in below if not self.shapes or self.values(other)]
        words = [(column, cell) for column, cell in enumerate(row.cells) if self.shape(cell) == _TEXT]
        return any(other.cells[column : column + 1] == [word] for column, word in words for other in below)

    def after_metadata(self) -> list[Record]:
        """Pass over rows such as `Version,2`, which look like data but come before the header."""
        for index, row in enumerate(self.rows[:_METADATA_ROWS]):
            if row.width >= self.width and not self.values(row) and self.strays(row):
                lookalikes = [above for above in self.rows[:index] if self.is_data(above)]
                is_set_apart = index > 0 and self.rows[index - 1].last_line + 1 < row.line
                are_settings = is_set_apart and self.width == 2 and 0 not in self.shapes
                if lookalikes and (are_settings or all(above.width < self.width for above in lookalikes)):
                    return self.rows[self.rows.index(lookalikes[-1]) + 1 :]
                break
        return self.rows


def _without_foot(rows: list[Record]) -> list[Record]:
    """Under a short table, paragraphs of notes could outnumber its rows."""
    has_values = [any(map(is_value, row.cells[:_CELLS_TO_TELL_A_ROW])) for row in rows]
    end = len(rows)
    for start in range(len(rows) - 1, 0, -1):
        if rows[start - 1].last_line + 1 < rows[start].line:
            if sum(has_values[start:end]) > (end - start) / 2 or sum(has_values[:start]) < 2:
                break
            end = start
    return rows[:end]


def _numbers_the_columns(row: Record) -> bool:
    """As (1), (2), (3) do under the names of a printed table. They are no losses in accounting format."""
    cells = [cell.strip() for cell in row.filled]
    return len(cells) > 1 and cells == [f"({number})" for number in range(1, len(cells) + 1)]


def _is_mistyped_number(cell: str) -> bool:
    text = cell.strip()
    return bool(_MISTYPED_NUMBER.fullmatch(_HEDGE.sub("", text) if len(text.split()) <= 2 else text))


def _folded(row: Record) -> set[str]:
    return {trimmed(cell).casefold() for cell in row.filled}


def _first_full_row(sample: _Sample, expected: Expected) -> Record:
    """The row that is the header, if there is one."""
    for row in sample.rows[:_METADATA_ROWS] if expected.names else []:
        if expected.names <= _folded(row) and (sample.is_wide(row) or not sample.shapes):
            return row
    rows = sample.after_metadata()
    start = next((index for index, row in enumerate(rows) if sample.is_data(row)), None)
    above = [row for row in rows[:start] if sample.is_wide(row) and not is_rule(row)]
    if start is None or not above:
        return above[0] if above else rows[start or 0]

    def merit(row: Record) -> tuple[int, int, bool]:
        # A row of group titles has blanks or repeats. Of equals, max takes the first.
        return len(expected.hints & _folded(row)), len(set(row.filled)), not _CAPTION.fullmatch(row.filled[0])

    return max(_header_run(above, sample), key=merit)


def _header_run(above: list[Record], sample: _Sample) -> list[Record]:
    """Of the rows above the first faultless one, those that may give the names. No line stands between them."""
    above = list(above)
    while _is_faulty_data(above[-1], sample) and any(_is_full_heading(row, sample) for row in above[:-1]):
        above.pop()
    runs = [[above[0]]]
    for upper, lower in pairwise(above):
        if upper.last_line + 1 < lower.line:
            runs.append([])
        runs[-1].append(lower)
    full_runs = [run for run in runs if any(row.width >= sample.width for row in run)]
    run = (full_runs or runs)[-1]
    while len(run) > 1 and not sample.is_heading(run[-1]) and run[-2].width >= run[-1].width:
        run.pop()  # it is data with a fault
    return run


def _is_faulty_data(row: Record, sample: _Sample) -> bool:
    return not _numbers_the_columns(row) and len(sample.values(row)) >= max(len(sample.strays(row)), 1)


def _is_full_heading(row: Record, sample: _Sample) -> bool:
    return row.width >= sample.width and sample.is_heading(row)


def _is_header(row: Record, sample: _Sample, expected: Expected, where: str) -> bool:
    if expected.names and expected.names <= _folded(row):
        return True
    if not sample.shapes:
        return not (sample.recurs(row) or {trimmed(cell) for cell in row.filled} <= expected.levels)
    strays = sample.strays(row)
    is_mistyped = strays and sample.values(row) and all(map(_is_mistyped_number, strays))
    if _counts_columns(row, sample) or (is_mistyped and not expected.names):
        raise InputError(
            f"{where}: the first row ({quoted(', '.join(row.filled))}) is ambiguous: it could be column names or data. "
            "Add --header or --no-header."
        )
    return any(sample.shape(cell) == _TEXT for cell in strays) or (
        bool(strays) and not sample.values(row) and _are_years(strays)
    )


def _are_years(cells: list[str]) -> bool:
    return all(_YEAR.fullmatch(cell.strip()) or is_date(cell) for cell in cells)


def _counts_columns(row: Record, sample: _Sample) -> bool:
    """Whether it reads 0,1,2... or 1,2,3... or a run of years, as the names that programs make up do."""
    cells = [cell.strip() for cell in sample.values(row)] if not sample.strays(row) else []
    if len(cells) < 2 or not all(re.fullmatch(r"[0-9]{1,6}", cell) for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    rows_below = [other for other in sample.rows if other.line > row.line]
    is_run = all(right == left + 1 for left, right in pairwise(numbers))
    if all(_YEAR.fullmatch(cell) for cell in cells):
        alike_below = any(re.fullmatch(r"[12]\d{3}", cell.strip()) for other in rows_below[:20] for cell in other.cells)
        return (is_run and len(cells) > 2) or (numbers == sorted(set(numbers)) and not alike_below)
    if not is_run or len(cells) < len(row.filled) or numbers[0] not in (0, 1):
        return False
    # 1,2 is an everyday first row, unless it has a blank for row names or the rows below are not whole numbers.
    has_row_names = 0 in sample.shapes and not row.cells[0].strip()
    whole_below = any(other.cells[0].strip().lstrip("-").isdigit() for other in rows_below)
    return len(cells) > 2 or has_row_names or (bool(rows_below) and not whole_below)


def _commented_header(
    records: Sequence[Record], first: Record, sample: _Sample, lines: Sequence[str], separator: str
) -> Record | None:
    above = next((one for one in records if one.last_line + 1 == first.line and one.starts_with_hash), None)
    if above is None:
        return None
    header = above._replace(cells=split_line(lines[above.line - records[0].line].lstrip().lstrip("#"), separator))
    fits = header.width == first.width or len(header.cells) == len(first.cells)
    return header if fits and sample.strays(header) and not sample.is_data(header) else None


def _has_row_names(header: Record, rows: list[Record], lines: list[str], separator: str) -> bool:
    """R and pandas write one name fewer than they have fields. The row names are words, quoted, or a count."""
    firsts = [row.cells[0] for row in rows]
    are_named = all(not numeral(first) or line.startswith('"') for first, line in zip(firsts, lines, strict=True))
    # Under commas, a count and one more field could also be a decimal comma.
    are_counted = separator != "," and any(firsts == [str(n + start) for n in range(len(rows))] for start in (0, 1))
    has_one_more = all(len(row.cells) == len(header.cells) + 1 for row in rows) and any(row.cells[-1] for row in rows)
    return (are_named or are_counted) and has_one_more and len(set(firsts)) == len(firsts)


def _sampled(records: Sequence[Record], literal: bool) -> list[Record]:
    """Those that may be the header or rows. Below the first of them, #12,5 is as good a row as any."""
    rows: list[Record] = []
    for record in records:
        is_comment = record.starts_with_hash and not literal and not (rows and any(map(numeral, record.cells[1:])))
        if record.filled and not is_comment and (literal or not is_row_count(record)):
            rows.append(record)
    return rows or [record for record in records if any(map(numeral, record.cells[1:]))]


def find_layout(
    records: Sequence[Record],
    lines: Sequence[str],
    separator: str,
    options: ReadOptions,
    expected: Expected,
    label: str,
) -> Layout:
    """`lines` has the text of the records, from the first one's line on."""
    if not (rows := _sampled(records, options.literal)):
        raise InputError(f"{label} has no rows of data.")
    missing_words = frozenset(rule.word for rule in rules_of(options) if rule.is_missing)
    sample = _Sample(rows, missing_words)
    if sample.fields > limits.COLUMNS:
        raise InputError(f"{label} has {sample.fields:,} columns, and the limit is {limits.COLUMNS:,}.")
    first = rows[0] if options.literal else _first_full_row(sample, expected)
    where = f"{label}, line {first.line}"
    header = None
    if options.header is not False:
        if sample.shapes and not sample.strays(first) and not options.literal:
            header = _commented_header(records, first, sample, lines, separator)
        if header is None and (options.header or _is_header(first, sample, expected, where)):
            header = first

    header_rows = [header] if header else []
    body = [row for row in rows if row.line > header.last_line] if header else rows[rows.index(first) :]
    while header and body and not options.literal and (is_rule(body[0]) or sample.is_heading(body[0])):
        header_rows.append(body.pop(0))
    names = [""] * sample.fields
    if header:
        names = [trimmed(cell) for cell in header.cells[: header.width]]
        data = [row for row in body if sample.is_wide(row) and (sample.values(row) or not sample.shapes)]
        if data and _has_row_names(header, data, [lines[row.line - records[0].line] for row in data], separator):
            names.insert(0, "")
        if separator == SPACES and body and len(names) > max(len(row.cells) for row in body):
            raise InputError(f"{where}: there are more names than columns. Put names that hold a space in quotes.")

    dialect = Dialect(
        separator=separator,
        width=len(names),
        value_columns=tuple(column for column in sample.shapes if column < len(names)),
        header_rows=tuple(tuple(map(trimmed, row.cells[: row.width])) for row in header_rows),
        top_line=(header or first).line,
        margin=min(row.cells.index(row.filled[0]) for row in [header or first, *body] if row.filled),
        missing_words=missing_words,
        is_literal=options.literal,
        keeps_empty_rows=expected.keeps_empty_rows,
    )
    first_line = header_rows[-1].last_line + 1 if header else _first_row_line(records, first, dialect)
    skipped = [
        Skipped(record.line, _reason_above_rows(record, dialect))
        for record in records
        if record.line < first_line and record.filled and not (header and record.line == header.line)
    ]
    return Layout(dialect, names, first_line, tuple(skipped), body)


def _first_row_line(records: Sequence[Record], first: Record, dialect: Dialect) -> int:
    """Without a header, a line above the first sure row is a row too if it has a row's fields."""
    line = first.line
    for record in reversed([record for record in records if record.line < first.line]):
        is_row = len(record.cells) == len(first.cells) and record.filled and not reason_to_skip(record, dialect)
        if not is_row or not (
            (record.starts_with_hash and record.width == first.width) or is_missing_number(record.filled[0])
        ):
            break
        line = record.line
    return line


def _reason_above_rows(record: Record, dialect: Dialect) -> str:
    if record.starts_with_hash:
        return "a comment"
    if is_rule(record):
        return "a rule"
    return "a title" if record.line < dialect.top_line else "units, a note or a further header row"
