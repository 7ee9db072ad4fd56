"""Some rows of a table, as typed columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.numerics.matrix import Sparse

# A level is any cell; a label may be a gap. "numbered" ones are spelt one way for each value. "empty" must stay so.
Role = Literal["number", "date", "level", "label", "numbered level", "numbered label", "as typed", "empty"]


class Use(NamedTuple):
    column: str
    role: Role


class Levels(NamedTuple):
    codes: Ints  # a place in `names`, or -1 for a gap
    names: list[str]

    def take(self, rows: Ints) -> "Levels":
        """Only the names that these rows hold are kept."""
        codes = self.codes[rows]
        present = np.bincount(codes + 1, minlength=len(self.names) + 1)[1:] > 0
        renumbered = np.append(np.cumsum(present) - 1, -1)
        return Levels(renumbered[codes], [name for name, kept in zip(self.names, present, strict=True) if kept])

    def recoded(self, places: Mapping[str, int]) -> Ints:
        """Each row's place under another numbering; -1 for a gap or a name that it lacks."""
        codes: Ints = np.array([*(places.get(name, -1) for name in self.names), -1])[self.codes]
        return codes

    def spelt(self, spell: Callable[[str], object], gap: object) -> list[Any]:
        """Each row's name, passed through `spell`."""
        spellings: list[Any] = np.array([*map(spell, self.names), gap], dtype=object)[self.codes].tolist()
        return spellings


@dataclass(frozen=True)
class Block:
    numbers: Floats  # a row for each numeric column; NaN for a gap
    slots: Mapping[str, int]  # a numeric column's row in `numbers`
    levels: Mapping[str, Levels]
    as_typed: Mapping[str, Levels]
    sparse: Sparse | None
    positions: Ints  # of these rows among those parsed together
    locator: Callable[[int], str]
    gap_words: Mapping[str, list[str]] = field(default_factory=dict)
    passed_over: Mapping[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.positions)

    def column(self, name: str) -> Floats:
        values: Floats = self.numbers[self.slots[name]]
        return values

    def locate(self, row: int) -> str:
        return self.locator(int(self.positions[row]))

    def keep(self, wanted: Bools) -> "Block":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def take(self, rows: Ints) -> "Block":
        return replace(
            self,
            numbers=self.numbers.take(rows, axis=1),
            levels={name: levels.take(rows) for name, levels in self.levels.items()},
            as_typed={name: levels.take(rows) for name, levels in self.as_typed.items()},
            sparse=None if self.sparse is None else self.sparse[rows],
            positions=self.positions[rows],
        )

    def detached(self) -> "Block":
        """For keeping: without the file's text, and in the calling thread's memory, which it can later reuse."""
        return replace(self, numbers=self.numbers.copy(), locator=str)
