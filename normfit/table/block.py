"""Some rows of a table, as typed columns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress, repeat
from typing import Any, Literal, NamedTuple

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.numerics.matrix import Sparse

# In a "category" a missing cell has no level; "category with blank" gives it one. A "numbered label" is a class
# written as a number, with one spelling for each value.
Role = Literal["number", "date", "category", "category with blank", "numbered label", "as typed"]
# From a row's position in its block, as first parsed, to its file and line.
Locator = Callable[[int], str]


def are_digits(names: Collection[str]) -> bool:
    """Whether each is made of 0 to 9, found without a step of Python for each."""
    joined = "".join(names)
    return joined.isascii() and joined.encode().isdigit() and "" not in names


class Use(NamedTuple):
    """A column, and how a fit or a model reads it."""

    column: str
    role: Role
    scaled: bool = False  # K, M and B are powers of a thousand, even if this file has only one of them
    posix_years: bool = False  # two-digit years run from 1969 to 2068


class Levels(NamedTuple):
    codes: Ints  # an index into `names`, or -1 for a missing value
    names: list[str]

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def take(self, rows: Ints | slice) -> "Levels":
        """Only the names that these rows hold are kept."""
        taken = Levels(self.codes[rows], self.names)
        present = taken.counts() > 0
        if present.all():
            return taken
        renumbered = np.append(np.cumsum(present) - 1, -1)
        return Levels(renumbered[taken.codes], list(compress(self.names, present.tolist())))

    def numbers(self, numbering: Mapping[str, int]) -> Ints:
        """Each name's code under another numbering, or -1."""
        return np.fromiter(map(numbering.get, self.names, repeat(-1)), np.intp, len(self.names))

    def recoded(self, numbering: Mapping[str, int]) -> Ints:
        """Each row's code under another numbering; -1 for a missing value or a name that it lacks."""
        codes: Ints = np.append(self.numbers(numbering), -1)[self.codes]
        return codes

    def renamed(self, rename: Callable[[str], str | None]) -> "Levels":
        """Levels that get the same name become one, and those that get None become missing."""
        new_names = [rename(name) for name in self.names]
        if new_names == self.names:
            return self
        numbering: dict[str, int] = {}
        new_codes = [-1 if name is None else numbering.setdefault(name, len(numbering)) for name in new_names]
        return Levels(np.array([*new_codes, -1])[self.codes], list(numbering))

    def filled(self, name: str) -> "Levels":
        """With this level in place of missing values."""
        if not (missing := self.codes < 0).any():
            return self
        names = self.names if name in self.names else [*self.names, name]
        return Levels(np.where(missing, names.index(name), self.codes), names)

    def spelt(self, spell: Callable[[str], object], missing: object) -> list[Any]:
        """Each row's name, passed through `spell`."""
        spellings: list[Any] = np.array([*map(spell, self.names), missing], dtype=object)[self.codes].tolist()
        return spellings


@dataclass(frozen=True)
class Block:
    numbers: Floats  # a row for each numeric column; NaN for a missing value
    slots: Mapping[str, int]  # a numeric column's row in `numbers`
    positions: Ints  # of these rows among those parsed together
    levels: Mapping[str, Levels] = field(default_factory=dict)
    as_typed: Mapping[str, Levels] = field(default_factory=dict)
    sparse: Sparse | None = None
    missing_words: Mapping[str, list[str]] = field(default_factory=dict)  # how each column wrote no value

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        sparse_cells = 0 if self.sparse is None else self.sparse.nnz
        return self.numbers.nbytes + 8 * len(self) * (1 + len(self.levels)) + 12 * sparse_cells

    def column(self, name: str) -> Floats:
        values: Floats = self.numbers[self.slots[name]]
        return values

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
