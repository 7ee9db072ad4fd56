"""The rows of a table, sorted into the groups of --by in fixed memory: a bucket sort, through a temporary file.

A bucket holds several whole groups and fits in memory, or else it holds one group of any size.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from normfit import limits
from normfit.design.groups import Grouping, Key
from normfit.engine.store import Store
from normfit.errors import InputError, listing
from normfit.fit.dataset import Dataset, Rows
from normfit.numerics.arrays import Floats, Ints, members_by_value, stable_order
from normfit.numerics.matrix import Sparse, csr
from normfit.table.block import Block, Levels
from normfit.table.cells import sorted_levels

BUCKET_CELLS = 1 << 20  # 8 MB


@dataclass(frozen=True)
class Piece:
    """Rows with their groups. Levels are numbered as in the whole table, so that pieces join without their names."""

    groups: Ints
    numbers: Floats
    positions: Ints  # in the whole table
    codes: Mapping[str, Ints]
    sparse: Sparse | None

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def size(self) -> int:
        sparse_cells = 0 if self.sparse is None else self.sparse.nnz
        return self.numbers.nbytes + 8 * len(self) * (2 + len(self.codes)) + 12 * sparse_cells

    def take(self, rows: Ints) -> "Piece":
        return Piece(
            groups=self.groups[rows],
            numbers=self.numbers.take(rows, axis=1),
            positions=self.positions[rows],
            codes={name: codes[rows] for name, codes in self.codes.items()},
            sparse=None if self.sparse is None else self.sparse[rows],
        )

    @classmethod
    def joined(cls, pieces: Sequence["Piece"]) -> "Piece":
        """Sorted by group, and within it in the table's order."""
        sparse = [piece.sparse for piece in pieces if piece.sparse is not None]
        whole = cls(
            groups=np.concatenate([piece.groups for piece in pieces]),
            numbers=np.hstack([piece.numbers for piece in pieces]),
            positions=np.concatenate([piece.positions for piece in pieces]),
            codes={name: np.concatenate([piece.codes[name] for piece in pieces]) for name in pieces[0].codes},
            sparse=_stacked(sparse) if sparse else None,
        )
        return whole.take(stable_order(whole.groups))


def _stacked(parts: Sequence[Sparse]) -> Sparse:
    from scipy.sparse import vstack

    width = max(part.shape[1] for part in parts)
    widened = [csr((part.data, part.indices, part.indptr), shape=(part.shape[0], width)) for part in parts]
    return csr(vstack(widened))


@dataclass(frozen=True)
class _Census:
    numbers: Ints  # of the groups that occur, sorted
    sizes: Ints

    @classmethod
    def of(cls, grouping: Grouping, rows: Rows) -> "_Census":
        return cls(*np.unique(grouping.numbers(rows.block.levels), return_counts=True))

    def __add__(self, other: "_Census") -> "_Census":
        numbers, places = np.unique(np.append(self.numbers, other.numbers), return_inverse=True)
        return _Census(numbers, np.bincount(places, np.append(self.sizes, other.sizes)).astype(np.intp))


def require_few_groups(count: int, columns: Sequence[str]) -> None:
    if count > limits.GROUPS:
        raise InputError(f"--by {listing(columns)} makes more than the limit of {limits.GROUPS:,} groups.")


def _census(dataset: Dataset, grouping: Grouping) -> _Census:
    if len(grouping.levels) > 1:
        return dataset.sum(partial(_Census.of, grouping), "Finding groups")
    ((name, levels),) = grouping.levels.items()
    counts = dataset.survey.levels[name]
    return _Census(np.arange(len(levels)), np.array([counts[level] for level in levels]))


@dataclass(frozen=True)
class _Deal:
    """Cuts some rows into a piece for each bucket."""

    grouping: Grouping
    group_numbers: Ints
    bucket_of_group: Ints
    numberings: Mapping[str, Mapping[str, int]]  # of the other columns

    def __call__(self, rows: Rows) -> list[tuple[int, Piece]]:
        block = rows.block
        groups = self.grouping.numbers(block.levels)
        if self.group_numbers[-1] >= len(self.group_numbers):  # some combinations do not occur
            groups = np.searchsorted(self.group_numbers, groups)
        codes = {name: block.levels[name].recoded(numbering) for name, numbering in self.numberings.items()}
        whole = Piece(groups, block.numbers, rows.numbers - 1, codes, block.sparse)
        return [(bucket, whole.take(members)) for bucket, members in members_by_value(self.bucket_of_group[groups])]


@dataclass(frozen=True)
class Buckets:
    keys: list[Key]  # of the groups, sorted
    sizes: Ints
    groups: list[range]  # of each bucket
    slots: Mapping[str, int]
    level_names: Mapping[str, Sequence[str]]
    most_rows: int  # that are held at once
    store: Store[Piece]
    places: list[list[int]]  # in the store, of each bucket's pieces

    @classmethod
    def of(cls, dataset: Dataset, cells_per_row: int) -> "Buckets":
        survey, plan = dataset.survey, dataset.plan
        grouping = Grouping({name: sorted_levels(survey.levels[name]) for name in plan.by})
        census = _census(dataset, grouping)
        require_few_groups(len(census.numbers), plan.by)
        most_rows = max(BUCKET_CELLS // cells_per_row, 1)
        groups = _fill_buckets(census.sizes.tolist(), most_rows)
        only_grouping = set(plan.by) - {*plan.encoding.text_features, *plan.encoding.absorbed, *plan.clusters}
        level_names = {name: list(counts) for name, counts in survey.levels.items() if name not in only_grouping}
        deal = _Deal(
            grouping=grouping,
            group_numbers=census.numbers,
            bucket_of_group=np.repeat(np.arange(len(groups)), [len(members) for members in groups]),
            numberings={name: {level: code for code, level in enumerate(names)} for name, names in level_names.items()},
        )
        store = Store[Piece]()
        places: list[list[int]] = [[] for _ in groups]
        for pieces in dataset.map(deal, "Sorting into groups"):
            for bucket, piece in pieces:
                places[bucket].append(store.count)
                store.append(piece, piece.size)
            if not store.is_whole:
                raise InputError("--by sorts the rows in a temporary file, and the disk has no room. Set TMPDIR.")
        slots = {name: slot for slot, name in enumerate(survey.numeric)}
        return cls(grouping.keys(census.numbers), census.sizes, groups, slots, level_names, most_rows, store, places)

    def pieces(self, bucket: int) -> Iterator[Piece]:
        """Just one, unless the bucket is a single large group."""
        held: list[Piece] = []
        rows = 0
        for place in self.places[bucket]:
            held.append(self.store[place])
            rows += len(held[-1])
            if rows > self.most_rows:
                yield Piece.joined(held)
                held, rows = [], 0
        if held:
            yield Piece.joined(held)

    def block(self, piece: Piece) -> Block:
        levels = {}
        for name, codes in piece.codes.items():
            present, own_codes = np.unique(codes, return_inverse=True)
            levels[name] = Levels(own_codes, [self.level_names[name][code] for code in present.tolist()])
        return Block(piece.numbers, self.slots, piece.positions, levels, sparse=piece.sparse)


def _fill_buckets(sizes: Sequence[int], most_rows: int) -> list[range]:
    firsts, rows = [0], 0
    for group, size in enumerate(sizes):
        if rows and rows + size > most_rows:
            firsts.append(group)
            rows = 0
        rows += size
    return [range(first, end) for first, end in pairwise([*firsts, len(sizes)])]
