"""What the first pass learns about the rows: gaps, levels and extreme values, with the warnings that follow."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from normfit.errors import Notice, counted, listing, quoted
from normfit.numerics.arrays import Bools, Floats
from normfit.table.block import Block

_FAR = 2  # a suspect value is further from the others than this many times their whole range
_SMALLEST_CODE_GAP = 8  # codes for no value are the likes of -9, 99 or 0 among years
_GLANCE = 64
_FEWEST_SUMMED, _TYPED_SUM = 4, 1e-4  # fewer rows add up by chance; a sum may be shown rounded


@dataclass
class Ends:
    """For each column, its lowest value, how often it comes, and the next lowest. Negate values for the highest."""

    value: Floats
    count: Floats
    following: Floats

    @classmethod
    def of(cls, numbers: Floats, lowest: Floats, highest: Floats, sign: int) -> "Ends":
        end, other = (lowest, highest) if sign > 0 else (-highest, -lowest)
        glance = sign * numbers[:, :_GLANCE]
        following = np.where(glance > end[:, None], glance, np.inf).min(axis=1)
        count = np.ones(len(end))
        # A value near the end, in the first few rows, already clears it of suspicion.
        for column in np.flatnonzero(following >= end / (1 + _FAR) + other * (_FAR / (1 + _FAR))):
            values = sign * numbers[column]
            at_end = values == end[column]
            count[column], following[column] = at_end.sum(), np.where(at_end, np.inf, values).min()
        return cls(end, count, following)

    def __add__(self, other: "Ends") -> "Ends":
        value = np.minimum(self.value, other.value)
        count = self.count * (self.value == value) + other.count * (other.value == value)
        nexts = [np.where(ends.value == value, ends.following, ends.value) for ends in (self, other)]
        return Ends(value, count, np.minimum(*nexts))


@dataclass
class Survey:
    used: int = 0
    dropped: int = 0
    unusable: int = 0  # without a gap, but of weight 0 or with an unknown level
    passed_over: Counter[str] = field(default_factory=Counter)
    gaps: Counter[str] = field(default_factory=Counter)
    gap_words: dict[str, None] = field(default_factory=dict)
    levels: dict[str, set[str]] = field(default_factory=dict)
    sparse_indices: set[int] = field(default_factory=set)
    numeric: list[str] = field(default_factory=list)
    ends: tuple[Ends, Ends] | None = None
    sums: Floats | float = 0.0
    last_row: Floats | None = None

    def find_gaps(self, block: Block, columns: Iterable[str] | None = None) -> Bools:
        """The rows that have a gap in any of these columns; they are counted as dropped."""
        wanted = None if columns is None else set(columns)
        missing = np.isnan(block.numbers)
        names = list(block.slots)
        masks = {names[slot]: missing[slot] for slot in np.flatnonzero(missing.any(axis=1)).tolist()}
        masks |= {name: levels.codes < 0 for name, levels in block.levels.items()}
        has_gap = np.zeros(len(block), bool)
        for name, mask in masks.items():
            if (wanted is None or name in wanted) and (count := int(mask.sum())):
                has_gap |= mask
                self.gaps[name] += count
                self.gap_words |= dict.fromkeys(block.gap_words.get(name) or [""])
        self.dropped += int(has_gap.sum())
        self.passed_over.update(block.passed_over)
        return has_gap

    def observe(self, block: Block, *, sparse: bool) -> None:
        self.used, self.numeric = len(block), list(block.slots)
        if len(block):
            self.levels = {name: set(levels.names) for name, levels in block.levels.items()}
            if sparse and block.sparse is not None:
                self.sparse_indices = set(np.flatnonzero(np.bincount(block.sparse.indices)).tolist())
            self.sums, self.last_row = block.numbers.sum(axis=1), block.numbers[:, -1].copy()
            span = block.numbers.min(axis=1), block.numbers.max(axis=1)
            self.ends = Ends.of(block.numbers, *span, 1), Ends.of(block.numbers, *span, -1)

    def merge(self, other: "Survey") -> None:
        self.used += other.used
        self.dropped += other.dropped
        self.unusable += other.unusable
        self.passed_over += other.passed_over
        self.gaps += other.gaps
        self.gap_words |= other.gap_words
        self.sparse_indices |= other.sparse_indices
        self.numeric = other.numeric
        for name, levels in other.levels.items():
            self.levels.setdefault(name, set()).update(levels)
        if self.ends and other.ends:
            self.ends = self.ends[0] + other.ends[0], self.ends[1] + other.ends[1]
        self.ends = self.ends or other.ends
        if other.last_row is not None:
            self.sums, self.last_row = self.sums + other.sums, other.last_row

    def ranges(self) -> dict[str, tuple[float, float]]:
        assert self.ends
        spans = zip(self.ends[0].value.tolist(), (-self.ends[1].value).tolist(), strict=True)
        return dict(zip(self.numeric, spans, strict=True))

    def reach(self) -> Floats:
        """The largest magnitude in each numeric column."""
        assert self.ends
        return np.asarray(-np.minimum(self.ends[0].value, self.ends[1].value))

    def two_valued(self) -> set[str]:
        """The numeric columns with no more than two values."""
        assert self.ends
        low, high = self.ends
        few = (low.following >= -high.value) & (high.following >= -low.value)
        return {name for name, is_few in zip(self.numeric, few, strict=True) if is_few}

    @property
    def totals(self) -> str:
        """The labels of the rows of totals that were passed over."""
        return listing(quoted(label) for label in self.passed_over if label)

    def describe_gaps(self) -> str:
        by_column = listing(f"{name} {count:,}" for name, count in self.gaps.most_common())
        return f"{by_column}; met as {listing(word or 'an empty cell' for word in self.gap_words)}"

    def notices(self) -> Iterator[Notice]:
        if self.dropped:
            total = self.used + self.dropped + self.unusable
            message = (
                f"Dropped {self.dropped:,} of {counted(total, 'row')} for gaps (by column: {self.describe_gaps()})."
            )
            yield Notice("rows_dropped", message, tuple(self.gaps))
        yield from self._suspects()
        last = self.last_row
        is_sum = last is not None and len(last) > 1 and last.all() and np.allclose(2 * last, self.sums, _TYPED_SUM, 0)
        if is_sum and self.used > _FEWEST_SUMMED:
            message = "The last row is the sum of the others, and was fitted. If it is a total, delete it."
            yield Notice("suspect_value", message, tuple(self.numeric))
        for name in self.levels:
            groups: dict[str, list[str]] = {}
            for level in sorted(self.levels[name]):
                groups.setdefault(_loose(level), []).append(level)
            if alike := [" / ".join(group) for group in groups.values() if len(group) > 1]:
                message = f"Column {name} has levels that look alike and were kept apart: {listing(alike)}."
                yield Notice("similar_levels", f"{message} If they mean the same, spell them alike.", (name,))

    def _suspects(self) -> Iterator[Notice]:
        assert self.ends
        found: dict[float, dict[str, int]] = {}
        for sign, (near, far) in zip((1, -1), (self.ends, self.ends[::-1]), strict=True):
            for column in np.flatnonzero((near.count > 1) & (near.following < -far.value)):
                distance, others = (
                    near.following[column] - near.value[column],
                    -far.value[column] - near.following[column],
                )
                if distance > _FAR * others and distance >= _SMALLEST_CODE_GAP:
                    found.setdefault(sign * near.value[column] + 0, {})[self.numeric[column]] = int(near.count[column])
        for value, counts in found.items():
            where = listing(f"{name} ({count:,} times)" for name, count in counts.items())
            message = f"{value:.15g} repeats and lies far from all other values in {where}."
            yield Notice("suspect_value", f"{message} If it means no value, add --missing={value:.15g}.", tuple(counts))


def _loose(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
