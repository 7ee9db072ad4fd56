"""Totals, subtotals and summaries. A row is skipped as one only for both a word and arithmetic.

Each partition reduces the rows between its labelled ones to a few statistics. In file order, these are enough to test
every labelled row against its group and against the whole table.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from normfit.engine.passes import Engine
from normfit.errors import quoted
from normfit.numerics.arrays import Bools, Floats
from normfit.table.cells import numeral, trimmed
from normfit.table.convert import lenient_numbers
from normfit.table.missing import Missing
from normfit.table.numbers import NumberFormat
from normfit.table.reader import Cells, Request
from normfit.table.row_statistics import Groups, Shown, is_plain_sum, is_statistic, statistics_of_runs
from normfit.table.summary_words import (
    Statistic,
    possible_statistic,
    says_total,
    statistic_of_group,
    sure_labels,
    sure_statistic,
)
from normfit.table.table import Part, Summaries, Table

_FEWEST_ROWS_OF_A_LEVEL = 10  # with so many rows that are no summary, a word such as Average is a level
_NEEDS_A_NEIGHBOUR = ("min", "max", "range", "count", "quantile")  # any row may equal these by chance


class _Label(NamedTuple):
    text: str
    statistic: Statistic
    is_sure: bool  # as a word for a summary, or by standing where numbers do
    needs_grand: bool = False  # a proven summary of the same statistic, over all groups


class _Candidate(NamedTuple):
    part: int
    row: int
    line: int
    label: _Label | None  # None for a file's last row


@dataclass(frozen=True)
class _Runs:
    """A partition as runs of rows. Each candidate is a run of its own."""

    statistics: Floats
    candidates: dict[int, _Candidate]  # by run
    last_digits: Floats  # of each candidate's numbers, the value of the last digit shown
    file: int
    line_count: int


@dataclass(frozen=True)
class _Reduce:
    requests: Sequence[Request]  # for each file
    formats: Sequence[dict[int, NumberFormat]]
    missing: dict[int, Missing]
    levels: frozenset[str]
    numeric: frozenset[int]
    has_seen_a_label: bool  # in another partition, perhaps

    def __call__(self, part: Part) -> _Runs:
        request, formats = self.requests[part.file], self.formats[part.file]
        cells = part.read(request)
        labels: dict[int, _Label | None] = dict(self._labels(cells))
        if cells.is_last and len(cells):
            labels.setdefault(len(cells) - 1, None)
        rows = sorted(labels)
        numbers = lenient_numbers(cells, formats, self.missing)
        starts = sorted({0, *rows, *(row + 1 for row in rows)} - {len(cells)})
        run_of = {start: run for run, start in enumerate(starts)}
        last_digits = _last_digits_of_values(numbers[:, rows].T)
        if any(labels.values()):  # 3.00 shows more than 3 does
            typed = part.read(replace(request, text=request.text | formats.keys()))
            last_digits = np.fmin(last_digits, _last_digits_as_typed(typed, rows, formats))
        candidates = {run_of[row]: _Candidate(part.index, row, int(cells.lines[row]), labels[row]) for row in rows}
        return _Runs(statistics_of_runs(numbers, starts), candidates, last_digits, part.file, cells.line_count)

    def _labels(self, cells: Cells) -> dict[int, _Label]:
        has_sure_label = self.has_seen_a_label or any(trimmed(label) not in self.levels for label in sure_labels(cells))
        labels: dict[int, _Label] = {}
        for at, text in cells.text.items():
            # Without a sure label, a summary can stand only at an end.
            codes = range(len(text.names)) if has_sure_label else {text.codes[0], text.codes[-1]} - {-1}
            found = {code: label for code in codes if (label := self._label(text.names[code], at))}
            for row in np.flatnonzero(np.isin(text.codes, list(found))).tolist() if found else []:
                if row not in labels or not labels[row].is_sure:
                    labels[row] = found[int(text.codes[row])]
        strays = _apart_from_summaries(labels, len(cells))
        levels = {labels[row].text for row in strays}
        return {row: label for row, label in labels.items() if label.text not in levels}

    def _label(self, cell: str, at: int) -> _Label | None:
        text = trimmed(cell)
        if text in self.levels:
            return None
        if statistic := sure_statistic(text):
            return _Label(text, statistic, is_sure=True)
        if statistic := possible_statistic(text):
            return None if at in self.numeric and numeral(text) else _Label(text, statistic, is_sure=at in self.numeric)
        statistic = statistic_of_group(text)
        return _Label(text, statistic, is_sure=True, needs_grand=True) if statistic else None


def _apart_from_summaries(labels: dict[int, _Label], row_count: int) -> list[int]:
    """The rows whose neighbours give a doubtful label no support."""
    rows = np.array(sorted(labels), np.intp)
    strays = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if labels else []:
        if run[0] > 0 and run[-1] < row_count - 1 and not any(labels[row].is_sure for row in run.tolist()):
            strays += run.tolist()
    return strays


def _last_digits_of_values(values: Floats) -> Floats:
    digits = np.zeros_like(values)
    for decimals in range(12, -1, -1):
        with np.errstate(over="ignore", invalid="ignore"):
            digits[np.round(values, decimals) == values] = 10.0**-decimals
    return digits


def _last_digits_as_typed(cells: Cells, rows: list[int], formats: dict[int, NumberFormat]) -> Floats:
    digits = np.full((len(rows), len(formats)), np.nan)
    for column, (at, format) in enumerate(formats.items()):
        for index, code in enumerate(cells.text[at].codes[rows].tolist() if at in cells.text else []):
            cell = cells.text[at].names[code] if code >= 0 else ""
            if (found := numeral(cell)) and (spelling := format.spelling(found, cell)) and "e0" in spelling:
                digits[index, column] = 10.0 ** -len(spelling.partition(".")[2].removesuffix("e0"))
    return digits


def find_summaries(table: Table, parts: Iterator[Part], engine: Engine, *, is_complete: bool) -> Summaries:
    """Of only some parts, the search tells just which words are levels."""
    names = [name for name in table.filled_names if _is_summed(table, name)]
    files = range(len(table.readers))
    reduce = _Reduce(
        requests=[table.census_request(file, ()) for file in files],
        formats=[{table.position[name]: table.number_format(name, file) for name in names} for file in files],
        missing={table.position[name]: table.missing(name) for name in names},
        levels=table.expected.levels | table.summaries.levels,
        numeric=frozenset(table.position[name] for name in names if table.type(name).kind == "number"),
        has_seen_a_label=is_complete and not table.head_is_whole,
    )
    if not names:
        return Summaries(is_complete=is_complete)
    runs = list(
        engine.map(reduce, parts, "Checking totals") if is_complete and not table.head_is_whole else map(reduce, parts)
    )
    candidates, groups, shown = _joined(runs, [reader.first_line for reader in table.readers])
    proven = _proven(candidates, groups, shown)

    rows: dict[int, dict[int, str]] = {}
    unproven = []
    failures: Counter[str] = Counter()
    files_of = groups.files[groups.candidates].tolist()
    for candidate, file, is_proven in zip(candidates, files_of, proven.tolist(), strict=True):
        label = candidate.label
        if is_proven:
            reason = f"a summary, {quoted(label.text)}" if label else "the sum of the rows above"
            rows.setdefault(candidate.part, {})[candidate.row] = reason
        elif label:
            failures[label.text] += 1
            if says_total(label.text) and failures[label.text] <= _FEWEST_ROWS_OF_A_LEVEL:
                unproven.append(f"{table.readers[file].label}, line {candidate.line} ({quoted(label.text)})")
    if is_complete:
        return Summaries(rows, (*table.summaries.unproven, *unproven), table.summaries.levels, is_complete)
    # A total may depend on rows still to come, so only the other words can be known as levels this early.
    levels = {text for text, count in failures.items() if count >= _FEWEST_ROWS_OF_A_LEVEL and not says_total(text)}
    # No pass looks out for a word as common as All, so on top of a long table it must be followed up from here.
    top = candidates[0] if candidates and candidates[0].part == candidates[0].row == 0 else None
    if top and top.label and top.label.statistic == "sum or mean" and failures[top.label.text] == 1:
        return find_summaries(table, table.parts(), engine, is_complete=True)
    return Summaries(levels=frozenset(levels))


def _is_summed(table: Table, name: str) -> bool:
    """Row numbers go on counting in a row of totals."""
    at = table.position[name]
    if at in table.named_as_ids or (at == 0 and table.is_unnamed(name)):
        return False
    return table.type(name).kind == "number" or (table.is_counted and table.census.column(at).units.total() > 1)


def _joined(parts: list[_Runs], first_lines: list[int]) -> tuple[list[_Candidate], Groups, Shown]:
    candidates: list[_Candidate] = []
    runs: list[int] = []
    files: list[int] = []
    next_line = dict(enumerate(first_lines))
    for part in parts:
        for run, candidate in part.candidates.items():
            candidates.append(candidate._replace(line=next_line[part.file] + candidate.line))
            runs.append(len(files) + run)
        files += [part.file] * len(part.statistics)
        next_line[part.file] += part.line_count
    groups = Groups(np.concatenate([part.statistics for part in parts]), np.array(files), np.array(runs, np.intp))
    return candidates, groups, Shown(groups.candidate_values, np.concatenate([part.last_digits for part in parts]))


def _proven(candidates: list[_Candidate], groups: Groups, shown: Shown) -> Bools:
    labels = [candidate.label for candidate in candidates]
    is_labelled = np.array([label is not None for label in labels], bool)
    proven = np.zeros(len(labels), bool)
    if is_labelled.any():
        is_sure = np.array([bool(label and label.is_sure) for label in labels])
        is_total = np.array([bool(label and says_total(label.text)) for label in labels])
        # A group leaves out other summaries, but not a row that only has such a name. Which is which takes trials.
        for supposed in (is_labelled, is_sure, is_total, proven):
            if not proven[is_labelled].all():
                proven = proven | _passing(labels, groups, shown, supposed | proven)
                grand = {label.statistic for label in compress(labels, proven) if label and not label.needs_grand}
                proven &= [not (label and label.needs_grand) or label.statistic in grand for label in labels]
        proven &= ~_lack_a_neighbour(candidates, proven, groups)
    for others in groups.all_others(proven):
        proven = proven | (~is_labelled & is_plain_sum(shown, others))
    return proven


def _passing(labels: list[_Label | None], groups: Groups, shown: Shown, supposed: Bools) -> Bools:
    """Which candidates are their statistic, if the `supposed` ones are no rows."""
    statistics = np.array([label.statistic if label else "" for label in labels])
    texts = np.array([label.text if label else "" for label in labels])
    of_all = np.zeros(len(labels), bool)
    of_group = np.zeros(len(labels), bool)
    for statistic in set(statistics.tolist()) - {""}:
        has_it = statistics == statistic
        for others in groups.all_others(supposed):
            of_all |= has_it & is_statistic(statistic, shown, others)
        for group in groups.neighbours(supposed, nested=statistic == "sum"):
            of_group |= has_it & supposed & is_statistic(statistic, shown, group)
    # A lone row may fit its neighbours by chance, as Total does with rank 3 below ranks 1 and 2. It takes a second
    # summary, or sums that need no other number to be excused as a rate.
    is_sum = statistics == "sum"
    is_telling = ~np.isin(statistics, _NEEDS_A_NEIGHBOUR) | [bool(label and label.needs_grand) for label in labels]
    if ((of_all | of_group) & is_telling).sum() < 2 and of_group.any():
        groups_nearby = groups.neighbours(supposed, nested=True)
        only_sums = [is_statistic("sum", shown, group, with_rates=False) for group in groups_nearby]
        of_group &= is_sum & np.any(only_sums, axis=0)
    passing = of_all | of_group
    # Among the many rows of a level, a few pass by chance, though not as the sum of all the others.
    _, codes = np.unique(texts, return_inverse=True)
    share = (np.bincount(codes, passing) / np.bincount(codes))[codes]
    return np.asarray(passing & np.where(is_sum, of_all | (share >= 0.5), share > 0.5))


def _lack_a_neighbour(candidates: list[_Candidate], proven: Bools, groups: Groups) -> Bools:
    """Of the candidates that follow one another, at least one must be a summary that chance cannot explain."""
    is_telling = [
        bool(label and (label.is_sure or label.statistic not in _NEEDS_A_NEIGHBOUR)) for *_, label in candidates
    ]
    stacks = np.cumsum(np.diff(groups.candidates, prepend=-2) > 1)
    return np.asarray(np.bincount(stacks, proven & np.array(is_telling))[stacks] == 0)
