"""What the first pass learns about the rows: missing values, levels and extremes, with the warnings that follow."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from operator import add

import numpy as np

from normfit.design.levels import lookalikes
from normfit.errors import Notice, counted, listing
from normfit.numerics.arrays import Bools, Floats
from normfit.table.block import Block

_FAR = 2  # a suspect value is further from the others than this many times their whole range
_SMALLEST_CODE_DISTANCE = 8  # codes for no value are the likes of -9, 99 or 0 among years
_GLANCE_ROWS = 64
_MOST_WORDS = 20


@dataclass(frozen=True)
class Extremes:
    """For each column, its lowest value, how often it comes, and the next lowest. Negate values for the highest."""

    value: Floats
    count: Floats
    following: Floats

    @classmethod
    def of(cls, numbers: Floats, lowest: Floats, highest: Floats, sign: int) -> "Extremes":
        end, other_end = (lowest, highest) if sign > 0 else (-highest, -lowest)
        glance = sign * numbers[:, :_GLANCE_ROWS]
        following = np.where(glance > end[:, None], glance, np.inf).min(axis=1)
        count = np.ones(len(end))
        # A value near the end, in the first few rows, already clears it of suspicion.
        with np.errstate(invalid="ignore"):  # a column that has no value has infinite ends
            is_suspect = following >= end / (1 + _FAR) + other_end * (_FAR / (1 + _FAR))
        for column in np.flatnonzero(is_suspect):
            values = sign * numbers[column]
            at_end = values == end[column]
            count[column] = at_end.sum()
            following[column] = np.fmin.reduce(np.where(at_end, np.inf, values), initial=np.inf)
        return cls(end, count, following)

    def __add__(self, other: "Extremes") -> "Extremes":
        value = np.minimum(self.value, other.value)
        count = self.count * (self.value == value) + other.count * (other.value == value)
        own, others = (np.where(part.value == value, part.following, part.value) for part in (self, other))
        return Extremes(value, count, np.minimum(own, others))


@dataclass(frozen=True)
class MissingValues:
    rows: int = 0
    by_column: Counter[str] = field(default_factory=Counter)
    words: tuple[str, ...] = ()

    @classmethod
    def find(cls, block: Block, columns: Collection[str] | None = None) -> tuple["MissingValues", Bools]:
        """Also which rows lack a value in any of these columns."""
        is_nan = np.isnan(block.numbers)
        names = list(block.slots)
        masks = {names[slot]: is_nan[slot] for slot in np.flatnonzero(is_nan.any(axis=1)).tolist()}
        masks |= {name: levels.codes < 0 for name, levels in block.levels.items()}
        is_incomplete = np.zeros(len(block), bool)
        by_column: Counter[str] = Counter()
        words: dict[str, None] = {}
        for name, mask in masks.items():
            if (columns is None or name in columns) and (count := int(mask.sum())):
                is_incomplete |= mask
                by_column[name] = count
                words |= dict.fromkeys(block.missing_words.get(name) or [""])
        return cls(int(is_incomplete.sum()), by_column, tuple(words)), is_incomplete

    def __add__(self, other: "MissingValues") -> "MissingValues":
        words = tuple(dict.fromkeys(self.words + other.words))[:_MOST_WORDS]
        return MissingValues(self.rows + other.rows, self.by_column + other.by_column, words)

    def describe(self) -> str:
        by_column = listing(f"{name} {count:,}" for name, count in self.by_column.most_common())
        return f"by column: {by_column}; met as {listing(word or 'an empty cell' for word in self.words)}"


@dataclass(frozen=True)
class LeftOut:
    """The rows that a fit does not use."""

    missing: MissingValues = field(default_factory=MissingValues)
    weightless: int = 0
    filtered: int = 0  # by --where
    by_group: Counter[tuple[str, ...]] = field(default_factory=Counter)  # the dropped ones, under --by

    def __add__(self, other: "LeftOut") -> "LeftOut":
        by_group = self.by_group.copy()
        by_group.update(other.by_group)
        return LeftOut(
            self.missing + other.missing, self.weightless + other.weightless, self.filtered + other.filtered, by_group
        )

    @property
    def dropped(self) -> int:
        return self.missing.rows + self.weightless


@dataclass(frozen=True)
class Survey:
    used: int = 0
    left_out: LeftOut = field(default_factory=LeftOut)
    levels: Mapping[str, Counter[str]] = field(default_factory=dict)
    sparse_indices: frozenset[int] = frozenset()
    stored_cells: int = 0
    numeric: tuple[str, ...] = ()
    extremes: tuple[Extremes, Extremes] | None = None  # the low end and the high one

    @classmethod
    def of(cls, block: Block, left_out: LeftOut, *, with_sparse: bool) -> "Survey":
        """Of the rows that are used."""
        if not len(block):
            return cls(0, left_out)
        sparse = block.sparse if with_sparse else None
        lowest, highest = block.numbers.min(axis=1), block.numbers.max(axis=1)
        if np.isnan(lowest).any():  # the gaps that --impute has yet to fill
            lowest = np.fmin.reduce(block.numbers, axis=1, initial=np.inf)
            highest = np.fmax.reduce(block.numbers, axis=1, initial=-np.inf)
        return cls(
            used=len(block),
            left_out=left_out,
            levels={
                name: Counter(dict(zip(levels.names, levels.counts().tolist(), strict=True)))
                for name, levels in block.levels.items()
            },
            sparse_indices=frozenset([] if sparse is None else np.flatnonzero(np.bincount(sparse.indices)).tolist()),
            stored_cells=0 if sparse is None else sparse.nnz,
            numeric=tuple(block.slots),
            extremes=(Extremes.of(block.numbers, lowest, highest, 1), Extremes.of(block.numbers, lowest, highest, -1)),
        )

    def __add__(self, other: "Survey") -> "Survey":
        levels = dict(self.levels)
        for name, counts in other.levels.items():
            levels[name] = _added(levels[name], counts) if name in levels else counts
        extremes = self.extremes or other.extremes
        if self.extremes and other.extremes:
            extremes = self.extremes[0] + other.extremes[0], self.extremes[1] + other.extremes[1]
        return Survey(
            used=self.used + other.used,
            left_out=self.left_out + other.left_out,
            levels=levels,
            sparse_indices=self.sparse_indices | other.sparse_indices,
            stored_cells=self.stored_cells + other.stored_cells,
            numeric=self.numeric or other.numeric,
            extremes=extremes,
        )

    def ranges(self) -> dict[str, tuple[float, float]]:
        assert self.extremes
        low, high = self.extremes
        return dict(zip(self.numeric, zip(low.value.tolist(), (-high.value).tolist(), strict=True), strict=True))

    def magnitudes(self) -> Floats:
        """The largest in each numeric column."""
        assert self.extremes
        return -np.minimum(self.extremes[0].value, self.extremes[1].value)

    def two_valued(self) -> set[str]:
        """The numeric columns with no more than two values."""
        assert self.extremes
        low, high = self.extremes
        has_two = (low.following >= -high.value) & (high.following >= -low.value)
        return {name for name, two in zip(self.numeric, has_two, strict=True) if two}

    def notices(self, derived: Collection[str] = ()) -> Iterator[Notice]:
        if (missing := self.left_out.missing).rows:
            total = counted(self.used + self.left_out.dropped, "row")
            message = f"Dropped {missing.rows:,} of {total} for missing values ({missing.describe()})."
            yield Notice("rows_dropped", message, tuple(missing.by_column))
        yield from self._suspects(derived)
        for name, levels in self.levels.items():
            if alike := [" / ".join(group) for group in lookalikes(levels)]:
                message = f"Column {name} has levels that look alike and were kept apart: {listing(alike)}."
                yield Notice("similar_levels", f"{message} If they mean the same, spell them alike.", (name,))

    def _suspects(self, derived: Collection[str]) -> Iterator[Notice]:
        """--missing cannot name a derived column."""
        assert self.extremes
        low, high = self.extremes
        found: dict[float, dict[str, int]] = {}
        for sign, near, far in ((1, low, high), (-1, high, low)):
            for column in np.flatnonzero((near.count > 1) & (near.following < -far.value)):
                distance = near.following[column] - near.value[column]
                others_range = -far.value[column] - near.following[column]
                if (
                    distance > _FAR * others_range
                    and distance >= _SMALLEST_CODE_DISTANCE
                    and self.numeric[column] not in derived
                ):
                    value = sign * near.value[column] + 0  # never -0
                    found.setdefault(value, {})[self.numeric[column]] = int(near.count[column])
        for value, counts in found.items():
            where = listing(f"{name} ({count:,} times)" for name, count in counts.items())
            fix = missing_option(next(iter(counts)), value) + (", and so for the others," if len(counts) > 1 else "")
            message = f"{value:.15g} repeats and lies far from all other values in {where}."
            yield Notice("suspect_value", f"{message} Add {fix} if it means no value.", tuple(counts))


def _added(counts: Counter[str], more: Counter[str]) -> Counter[str]:
    """As Counter's own sum, which takes a step of Python for each level."""
    totals = map(add, more.values(), map(counts.get, more, repeat(0)))
    added = counts.copy()
    dict.update(added, zip(more, totals, strict=True))
    return added


def missing_option(column: str, value: float) -> str:
    """Advice names the column, since the same number may be sound in another."""
    return f"--missing {shlex.quote(f'{column}={value:.15g}')}"
