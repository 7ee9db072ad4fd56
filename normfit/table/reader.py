"""What every format offers: named columns, and pieces that can be parsed side by side."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.matrix import Sparse
from normfit.table.columns import holds_numbers

_DOUBLE = np.dtype(np.float64)


@dataclass(frozen=True)
class Request:
    """How columns, by position, will be used. A reader may take it as advice, except for `text`."""

    text: frozenset[int] = frozenset()  # wanted as typed, even where they look like numbers
    few_values: frozenset[int] = frozenset()  # those of `text` that repeat a lot
    unused: frozenset[int] = frozenset()
    gap_words: Mapping[int, list[str]] = field(default_factory=dict)  # may come back as NaN


@dataclass(frozen=True)
class Columns:
    """A frame taken apart once, since pandas pays for each column in every later operation."""

    numbers: Floats  # a row for each column, by position; NaN for an empty cell, and in a column that is not `typed`
    typed: Bools  # the columns that arrived as numbers
    others: Mapping[int, "pd.Series[Any]"]  # those that did not arrive as doubles

    @classmethod
    def of(cls, frame: pd.DataFrame, first_row: int = 0) -> "Columns":
        dtypes = frame.dtypes.tolist()
        typed = np.array([holds_numbers(dtype) for dtype in dtypes], bool)
        others = {at: frame.iloc[first_row:, at] for at, dtype in enumerate(dtypes) if dtype != _DOUBLE}
        if not others:
            return cls(frame.to_numpy().T[:, first_row:], typed, others)
        numbers = np.full((len(dtypes), len(frame)), np.nan)
        numbers[typed] = frame.iloc[:, typed].to_numpy(np.float64, na_value=np.nan).T
        return cls(numbers[:, first_row:], typed, others)

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def __getitem__(self, at: int) -> "pd.Series[Any]":
        return self.others[at] if at in self.others else pd.Series(self.numbers[at], copy=False)

    def is_empty(self, at: int) -> Bools:
        if self.typed[at]:
            return np.asarray(np.isnan(self.numbers[at]))
        column = self.others[at]
        return np.asarray(column.to_numpy() == b"" if column.dtype.kind == "S" else column.isna())


@dataclass(frozen=True)
class Cells:
    columns: Columns
    locate: Callable[[int], str]  # where a row is in the file, for a message
    passed_over: Counter[str] = field(default_factory=Counter)  # totals by their label; notes and comments as ""
    sparse: Sparse | None = None  # LIBSVM's features, by their index


@dataclass(frozen=True)
class Piece:
    parse: Callable[[Request], Cells]
    rows: int  # at most
    size: int  # in bytes


class Reader(Protocol):
    label: str
    names: list[str]  # empty strings where a column has none
    has_header: bool
    is_sparse: bool
    notes: list[str]
    decimal: str  # the mark with which `parse` reads numbers
    decimal_in_doubt: bool  # so numbers such as 1.234 must be judged as text

    def pieces(self) -> Iterator[Piece]: ...
