"""The passes that take fixed effects out of a design, and sum the moments of what is left."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from normfit.design.encoding import Encoding
from normfit.design.levels import numbered
from normfit.fit.dataset import Dataset, Rows
from normfit.numerics.arrays import Floats, Ints, Sparse
from normfit.numerics.double_double import DoubleDoubleMatrix, Number, double_double, rounded
from normfit.numerics.matrix import Matrix, csr, dense_product, row_batches
from normfit.parallel import ordered_map
from normfit.regression.fixed_effects import Crossings, Projection, project
from normfit.regression.moments import Moments
from normfit.table.block import Block

_MIN_WAITING_PAIRS = 1 << 22  # fewer are not worth merging before the pass ends

Selection = Callable[[Rows], Rows]  # the rows to fit, of those in a block
_Pairs = tuple[Floats, Ints, Ints]  # the weights of pairs of levels, and the two levels of each


def every_row(rows: Rows) -> Rows:
    return rows


@dataclass(frozen=True)
class AbsorbedDesign:
    """The columns of a fit, and the levels of its effects."""

    encoding: Encoding  # with the intercept, the centres, and the levels of the absorbed columns

    @cached_property
    def numberings(self) -> Mapping[str, Mapping[str, int]]:
        """For each effect, the largest first."""
        levels = self.encoding.levels
        names = sorted(self.encoding.absorbed, key=lambda name: -len(levels[name]))
        return {name: numbered(levels[name]) for name in names}

    def codes(self, block: Block) -> list[Ints]:
        return [block.levels[name].recoded(numbering) for name, numbering in self.numberings.items()]


@dataclass(frozen=True)
class _BlockSums:
    moments: Moments
    levels: list[Ints]  # for each effect, those that the block holds
    sums: list[Floats]  # for each of those levels, of the intercept, the columns and the target
    pairs: Mapping[tuple[int, int], _Pairs]


def _block_sums(design: AbsorbedDesign, select: Selection, rows: Rows) -> _BlockSums | None:
    rows = select(rows)
    block, count = rows.block, len(rows.block)
    if not count:
        return None
    columns = design.encoding.with_target.design(block)
    weights = np.ones(count) if rows.weights is None else rows.weights
    moments = Moments(
        range(columns.width), columns.gram(rows.weights), count, float(weights.sum()), float(np.log(weights).sum())
    )
    local = [block.levels[name] for name in design.numberings]
    levels = [own.numbers(numbering) for own, numbering in zip(local, design.numberings.values(), strict=True)]
    sums = []
    for codes, names in local:
        dummies = csr((weights, codes, np.arange(count + 1)), shape=(count, len(names))).T
        sums.append(np.empty((len(names), columns.width)))
        for part, places in columns.parts:
            sums[-1][:, places] = dense_product(dummies, part)
    # With indices of 32 bits, sparse products read less.
    row_levels = [numbers.astype(np.int32)[own.codes] for numbers, own in zip(levels, local, strict=True)]
    pairs = {(a, b): (weights, row_levels[a], row_levels[b]) for a, b in combinations(range(len(local)), 2)}
    return _BlockSums(moments, levels, sums, pairs)


class _PairTotals:
    """Sums the weights of pairs of levels, in memory that follows the distinct pairs."""

    def __init__(self, height: int, width: int) -> None:
        self._total: Sparse = csr((height, width))
        self._waiting: list[_Pairs] = []
        self._count = 0

    def add(self, pairs: _Pairs) -> None:
        self._waiting.append(pairs)
        self._count += len(pairs[0])
        if self._count > max(self._total.nnz, _MIN_WAITING_PAIRS):
            self.total()

    def total(self) -> Sparse:
        if self._waiting:
            weights, first, second = map(np.concatenate, zip(*self._waiting, strict=True))
            more = csr((weights, (first, second)), shape=self._total.shape)
            self._total = self._total + more if self._total.nnz else more
            self._waiting, self._count = [], 0
        return self._total


@dataclass(frozen=True)
class Demeaning:
    """The residuals of the columns and the target on the effects. By the Frisch-Waugh-Lovell theorem, least squares
    on these gives the weights and the residuals that it would give with dummies."""

    design: AbsorbedDesign
    moments: Moments  # before the effects are taken out, and with the intercept
    crossings: Crossings
    projection: Projection

    @classmethod
    def of(cls, dataset: Dataset, design: AbsorbedDesign, select: Selection) -> "Demeaning":
        sizes = [len(numbering) for numbering in design.numberings.values()]
        sums = [np.zeros((size, design.encoding.width + 1)) for size in sizes]
        pairs = {(a, b): _PairTotals(sizes[a], sizes[b]) for a, b in combinations(range(len(sizes)), 2)}
        moments = None
        # Added in the table's order, and in place: a tree of merges would copy every level for each block.
        for block in filter(None, dataset.map(partial(_block_sums, design, select), "Summing levels")):
            moments = moments + block.moments if moments else block.moments
            for total, levels, more in zip(sums, block.levels, block.sums, strict=True):
                total[levels] += more
            for key, block_pairs in block.pairs.items():
                pairs[key].add(block_pairs)
        assert moments
        dataset.engine.progress("Absorbing", None)
        totals = ordered_map(_PairTotals.total, pairs.values())
        crossings = Crossings([total[:, 0].copy() for total in sums], dict(zip(pairs, totals, strict=True)))
        projection = project(crossings, [total[:, 1:] for total in sums], np.sqrt(np.diag(rounded(moments.gram)))[1:])
        return cls(design, moments, crossings, projection)

    def batches(self, rows: Rows, codes: Sequence[Ints]) -> Iterator[Floats]:
        """The demeaned columns and target, times the roots of the rows' weights."""
        columns = self.design.encoding.with_target.design(rows.block)
        for batch in row_batches(len(columns), columns.width):
            within = np.array(columns.take(batch).toarray()[:, 1:], order="C")
            for coefficients, own in zip(self.projection.coefficients, codes, strict=True):
                within -= coefficients.take(own[batch], axis=0)
            yield within if rows.weights is None else within * np.sqrt(rows.weights[batch])[:, None]

    def gram(self, select: Selection, rows: Rows, *, exact: bool) -> Number:
        rows = select(rows)
        size = self.design.encoding.width
        gram: Number = double_double(np.zeros((size, size))) if exact else np.zeros((size, size))
        for within in map(Matrix.of, self.batches(rows, self.design.codes(rows.block))):
            if exact:
                precise = DoubleDoubleMatrix(within, Matrix.of(np.zeros_like(within.dense)))
                gram = gram + precise.cross(precise)
            else:
                gram = gram + within.gram()
        return gram
