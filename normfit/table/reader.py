"""What every format offers: named columns, and partitions that can be parsed anywhere, in any order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.numerics.matrix import Sparse
from normfit.table.block import Levels


class Doubt(Exception):
    """Later rows may overturn what the first ones suggested. `opening.settle` applies the remedy and reads again."""

    def __init__(self, remedy: Literal["count all rows", "find summaries", "cut by quotes"]) -> None:
        super().__init__(remedy)
        self.remedy = remedy


@dataclass(frozen=True)
class Expected:
    """What a saved model, an earlier file or the options say about a file."""

    names: frozenset[str] = frozenset()  # casefolded; a line that has them all is the header
    hints: frozenset[str] = frozenset()  # casefolded; of several header rows, the one with most of these is meant
    levels: frozenset[str] = frozenset()
    decimal_commas: bool = False
    keeps_empty_rows: bool = False  # a line of bare separators is a row, since its prediction must keep its place


@dataclass(frozen=True)
class Request:
    """How columns, by position, will be used. All but `text` is advice."""

    text: frozenset[int] = frozenset()  # wanted as typed, even where they look like numbers
    few_values: frozenset[int] = frozenset()  # those of `text` that repeat a lot
    unused: frozenset[int] = frozenset()
    decimal: str | None = None  # text with this mark may be parsed; with None, only whole numbers may
    other_decimal: frozenset[int] = frozenset()  # columns for which that mark is wrong
    missing_words: Mapping[int, tuple[str, ...]] = field(default_factory=dict)  # may come back as NaN

    def moved(self, positions: Sequence[int]) -> "Request":
        """For a file that has each column at another position."""

        def move(columns: frozenset[int]) -> frozenset[int]:
            return frozenset(positions[at] for at in columns)

        words = {positions[at]: words for at, words in self.missing_words.items()}
        return Request(
            move(self.text), move(self.few_values), move(self.unused), self.decimal, move(self.other_decimal), words
        )


class Skipped(NamedTuple):
    line: int
    reason: str


@dataclass(frozen=True)
class Cells:
    """A parsed partition. A cell is a number, or text, or empty. Lines count from the partition's first, which is 0."""

    numbers: Floats  # a row for each column; NaN where a cell is no number
    lines: Ints  # of each row
    text: Mapping[int, Levels] = field(default_factory=dict)  # only for columns that have some
    unused: Mapping[int, "np.ndarray[Any, np.dtype[np.bytes_]]"] = field(default_factory=dict)  # the start of each cell
    dates: frozenset[int] = frozenset()  # columns whose numbers are days since 1970
    single_precision: frozenset[int] = frozenset()
    sparse: Sparse | None = None  # LIBSVM's features, by their index
    decimal: str | None = None  # the mark by which text became numbers
    skipped: tuple[Skipped, ...] = ()
    line_count: int = 0
    is_last: bool = False  # in its file

    def __len__(self) -> int:
        return len(self.lines)

    def has_text(self, at: int) -> bool:
        return at in self.text or at in self.unused

    def has_numbers(self, at: int) -> bool:
        return not np.isnan(self.numbers[at]).all()

    def is_empty(self, at: int) -> Bools:
        if at in self.unused:
            return np.asarray(self.unused[at] == b"")
        no_number: Bools = np.isnan(self.numbers[at])
        return no_number & (self.text[at].codes < 0) if at in self.text else no_number

    def take(self, rows: Ints | slice) -> "Cells":
        return replace(
            self,
            numbers=self.numbers[:, rows],
            lines=self.lines[rows],
            text={at: levels.take(rows) for at, levels in self.text.items()},
            unused={at: cells[rows] for at, cells in self.unused.items()},
            sparse=None if self.sparse is None else self.sparse[rows],
        )

    def without(self, reasons: Mapping[int, str]) -> "Cells":
        """With these rows skipped, each for its reason."""
        if not reasons:
            return self
        more = (Skipped(int(self.lines[row]), reason) for row, reason in reasons.items())
        rest = self.take(np.delete(np.arange(len(self)), list(reasons)))
        return replace(rest, skipped=tuple(sorted([*self.skipped, *more])))

    def reordered(self, positions: Sequence[int]) -> "Cells":
        """Column i of the result is column positions[i] of these."""
        new = {old: at for at, old in enumerate(positions)}
        return replace(
            self,
            numbers=self.numbers[list(positions)],
            text={new[at]: levels for at, levels in self.text.items()},
            unused={new[at]: cells for at, cells in self.unused.items()},
            dates=frozenset(new[at] for at in self.dates),
            single_precision=frozenset(new[at] for at in self.single_precision),
        )


class Partition(Protocol):
    """Picklable. It opens its own file, or else carries its data."""

    @property
    def size(self) -> int: ...

    @property
    def share(self) -> float | None: ...

    def read(self, request: Request) -> Cells: ...

    def where(self, line: int) -> str:
        """The file and the line, for a message."""


@dataclass(frozen=True)
class Reader:
    """One file, as its first lines describe it."""

    label: str
    names: Sequence[str]  # empty strings where a column has none
    has_header: bool
    partitions: Callable[[bool], Iterator[Partition]]  # given whether text must be cut by following its quotes
    notes: tuple[str, ...] = ()
    unused_options: tuple[str, ...] = ()
    is_sparse: bool = False
    is_laid_out: bool = False  # for people to read, and so perhaps with totals
    skipped: tuple[Skipped, ...] = ()  # above the first row
    top_line: int = 0  # of the header, or else of the first row
    first_line: int = 1  # of the first partition
    decimal: str | None = None  # as the first lines prove it
    # What a number such as 1.250 is, where nothing proves the decimal mark.
    points: Literal["decimal", "decimal unless beside hundreds", "ambiguous"] = "decimal"
    categorical: frozenset[int] = frozenset()  # as the format declares them
    strings: frozenset[int] = frozenset()  # the columns that a Python caller holds as text, whatever they spell
    row_names: frozenset[int] = frozenset()
    target: int | None = None
