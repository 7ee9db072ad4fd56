"""The arithmetic of summaries: statistics of runs of rows, and whether a row's numbers are those statistics.

Statistics are arrays of shape (groups, 5, columns): the count, the sum, the sum of squares, the least and the greatest.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import EPSILON, Bools, Floats, Ints

_SUMS = slice(0, 3)
_LEAST = 3
_GREATEST = 4
_ROUNDING = 1e-9  # relative; a spreadsheet adds in another order, and shows up to 15 digits
_FEWEST_ROWS = 2
_FEWEST_ROWS_WITHOUT_A_WORD = 5  # fewer add up by chance
_MOST_NESTED_GROUPS = 60
_TELLING_DIGIT = 0.01  # numbers with two decimals do not add up by chance


def statistics_of_runs(numbers: Floats, starts: list[int]) -> Floats:
    """`numbers` has a row for each column, with NaN for a missing value."""
    if not starts:
        return np.zeros((0, 5, len(numbers)))
    present = np.isfinite(numbers)
    values = np.where(present, numbers, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = [np.add.reduceat(part, starts, axis=1, dtype=np.float64) for part in (present, values, values**2)]
    extremes = [extreme.reduceat(numbers, starts, axis=1) for extreme in (np.fmin, np.fmax)]
    return np.stack([*sums, *extremes]).transpose(2, 0, 1)


def _nothing(groups: int, columns: int) -> Floats:
    statistics = np.zeros((groups, 5, columns))
    statistics[:, [_LEAST, _GREATEST]] = np.nan
    return statistics


def _combined(left: Floats, right: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        both = left + right
    both[:, _LEAST] = np.fmin(left[:, _LEAST], right[:, _LEAST])
    both[:, _GREATEST] = np.fmax(left[:, _GREATEST], right[:, _GREATEST])
    return both


def _before_each(runs: Floats) -> Floats:
    running = _nothing(len(runs), runs.shape[2])
    with np.errstate(over="ignore", invalid="ignore"):
        running[1:, _SUMS] = np.cumsum(runs[:-1, _SUMS], axis=0)
    running[1:, _LEAST] = np.fmin.accumulate(runs[:-1, _LEAST])
    running[1:, _GREATEST] = np.fmax.accumulate(runs[:-1, _GREATEST])
    return running


def _without_each(runs: Floats) -> Floats:
    return _combined(_before_each(runs), _before_each(runs[::-1])[::-1])


@dataclass(frozen=True)
class Groups:
    """The groups of rows that each candidate may summarise."""

    runs: Floats  # statistics, in the table's order
    files: Ints  # of each run
    candidates: Ints  # the runs that are a single row, which may be a summary

    @property
    def candidate_values(self) -> Floats:
        return np.asarray(self.runs[self.candidates, _LEAST])

    def _rows(self, summaries: Bools) -> Floats:
        runs = self.runs.copy()
        runs[self.candidates[summaries]] = _nothing(1, runs.shape[2])
        return runs

    def all_others(self, summaries: Bools) -> Iterator[Floats]:
        """For each candidate, the other rows of the table, and then those of its file."""
        runs = self._rows(summaries)
        yield _without_each(runs)[self.candidates]
        if len(file_starts := np.flatnonzero(np.diff(self.files)) + 1):
            yield np.concatenate([_without_each(file) for file in np.split(runs, file_starts)])[self.candidates]

    def neighbours(self, summaries: Bools, *, nested: bool) -> Iterator[Floats]:
        """For each candidate, the rows above it up to another summary, and those below. If nested, more of them."""
        runs = self._rows(summaries)
        is_summary = np.zeros(len(runs), bool)
        is_summary[self.candidates[summaries]] = True
        follows_a_break = np.append(True, is_summary[:-1] | (np.diff(self.files) > 0))
        starts = np.flatnonzero(follows_a_break & ~is_summary)
        if not len(starts):
            return
        groups = np.add.reduceat(runs, starts)
        groups[:, _LEAST] = np.fmin.reduceat(runs[:, _LEAST], starts)
        groups[:, _GREATEST] = np.fmax.reduceat(runs[:, _GREATEST], starts)
        groups = np.concatenate([groups, _nothing(1, runs.shape[2])])
        below = np.searchsorted(starts, self.candidates)
        for nearest, step in ((below - 1, -1), (below, 1)):
            gathered = _nothing(len(self.candidates), runs.shape[2])
            for depth in range(min(_MOST_NESTED_GROUPS, len(starts)) if nested else 1):
                gathered = _combined(gathered, groups[np.clip(nearest + step * depth, -1, len(starts))])
                yield gathered


@dataclass(frozen=True)
class Shown:
    """The candidates' numbers, a row for each."""

    values: Floats
    last_digits: Floats

    @property
    def is_given(self) -> Bools:
        return np.isfinite(self.values)

    def equal(self, statistic: Floats, spread: Floats | float = 1.0, noise: Floats | float = 0.0) -> Bools:
        """To the digits shown."""
        allowed = self.last_digits * spread / 2 + _ROUNDING * np.abs(self.values) + noise
        return np.asarray(np.abs(self.values - statistic) <= allowed)


def _sums(shown: Shown, group: Floats) -> tuple[Bools, Bools]:
    """Which numbers are their column's sum, and which lie within its range."""
    count, total, squares, least, greatest = group.transpose(1, 0, 2)
    # Parts that are shown rounded add up to a little more or less than their total.
    spread = np.where(shown.last_digits < 1, np.sqrt(np.maximum(count, 1)), 1)
    is_sum = shown.equal(total, spread, EPSILON * count * np.sqrt(squares)) & (count > 0)
    half_digit = shown.last_digits / 2
    return is_sum, (least - half_digit <= shown.values) & (shown.values <= greatest + half_digit)


def is_statistic(statistic: str, shown: Shown, group: Floats, *, with_rates: bool = True) -> Bools:
    if statistic == "sum or mean":
        return is_statistic("sum", shown, group) | is_statistic("mean", shown, group)
    count, _, _, least, greatest = group.transpose(1, 0, 2)
    has_rows: Bools = (count * shown.is_given).max(axis=1) >= _FEWEST_ROWS
    with np.errstate(all="ignore"):
        if statistic == "sum":
            return has_rows & _is_total(shown, group, with_rates)
        matches = _matches(statistic, shown, group)
    is_key = (least == greatest) & (shown.values == least)  # such as the group's year
    is_counter = (shown.values == greatest + 1) & (count == greatest - least + 1)  # it goes on counting
    is_key |= is_counter & ((matches & (shown.last_digits < 1)).sum(axis=1, keepdims=True) >= 2)
    return np.asarray(has_rows & (matches | is_key | ~shown.is_given).all(axis=1) & (matches & ~is_key).any(axis=1))


def _is_total(shown: Shown, group: Floats, with_rates: bool) -> Bools:
    """Beside one sum, the other numbers must be rates, which lie among those of the rows. Two sums are proof enough."""
    is_sum, is_within = _sums(shown, group)
    all_are_sums = (is_sum | ~shown.is_given).all(axis=1) & (is_sum & (shown.values != 0)).any(axis=1)
    others_are_rates = with_rates & (is_sum | is_within | ~shown.is_given).all(axis=1)
    telling_sums = (is_sum & ~is_within).sum(axis=1)
    return np.asarray(all_are_sums | (telling_sums >= np.where(others_are_rates, 1, 2)))


def _matches(statistic: str, shown: Shown, group: Floats) -> Bools:
    """Which numbers are this statistic of their column."""
    count, total, squares, least, greatest = group.transpose(1, 0, 2)
    if statistic == "mean":
        return shown.equal(total / count, noise=EPSILON * np.sqrt(squares))
    if statistic == "quantile":
        return _sums(shown, group)[1]
    exact = {"min": least, "max": greatest, "range": greatest - least, "count": count}
    if statistic in exact:
        return shown.equal(exact[statistic])

    variation = np.maximum(squares - total**2 / count, 0)
    noise = 4 * EPSILON * squares / count
    variances = (variation / (count - 1), variation / count)  # of a sample, and of a population
    if statistic == "variance":
        return np.asarray(np.any([shown.equal(variance, noise=noise) for variance in variances], axis=0))
    # The others are multiples of the standard deviation. A CV may be in percent.
    over_mean = count / np.abs(total)
    factors = {"sd": [np.ones_like(count)], "se": [1 / np.sqrt(count)], "cv": [over_mean, 100 * over_mean]}[statistic]
    matches = [
        shown.equal(factor * np.sqrt(variance), noise=factor * np.sqrt(noise)) & np.isfinite(factor)
        for variance in variances
        for factor in factors
    ]
    return np.asarray(np.any(matches, axis=0))


def is_plain_sum(shown: Shown, group: Floats) -> Bools:
    """For a row without a word: sums in two columns, of which small whole numbers give too little proof."""
    count, _, squares, *_ = group.transpose(1, 0, 2)
    with np.errstate(all="ignore"):
        is_sum, is_within = _sums(shown, group)
        is_sum &= (count >= _FEWEST_ROWS_WITHOUT_A_WORD) & (shown.values != 0)
        has_parts = np.abs(squares - shown.values**2) > _ROUNDING * squares
    is_telling = is_sum & (~is_within | ((shown.last_digits <= _TELLING_DIGIT) & has_parts))
    all_are_sums = (is_sum | ~shown.is_given).all(axis=1) & (is_sum.sum(axis=1) >= 2)
    return np.asarray((is_telling.sum(axis=1) >= 2) | (all_are_sums & is_telling.any(axis=1)))
