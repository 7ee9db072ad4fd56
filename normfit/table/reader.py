"""What every format offers: named columns, and pieces that can be parsed side by side."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from normfit.numerics.matrix import Sparse


@dataclass(frozen=True)
class Request:
    """How columns, by position, will be used. A reader may take it as advice, except for `text`."""

    text: frozenset[int] = frozenset()  # wanted as typed, even where they look like numbers
    few_values: frozenset[int] = frozenset()  # those of `text` that repeat a lot
    unused: frozenset[int] = frozenset()
    gap_words: Mapping[int, list[str]] = field(default_factory=dict)  # may come back as NaN


@dataclass(frozen=True)
class Cells:
    frame: pd.DataFrame  # columns are positions; an empty cell is NaN
    locate: Callable[[int], str]  # where a row is in the file, for a message
    passed_over: int = 0  # comments, notes and totals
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
