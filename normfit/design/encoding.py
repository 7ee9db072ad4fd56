"""The column encoding: learnt at the fit, saved with the model, and used for every block after that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from normfit.design.terms import ALL_SPARSE_FEATURES, INTERCEPT, Factor, Term
from normfit.errors import InputError
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.double_double import DoubleDouble, DoubleDoubleMatrix, Number, double_double, rounded
from normfit.numerics.matrix import Matrix, Sparse, csr
from normfit.table.block import Block, Role, Use

INTERCEPT_NAME = "(intercept)"
_MOST_DENSE_LEVELS = 16  # a term with more columns than this is stored sparse

# A column of the design: its term's place, and the levels (or the LIBSVM index) that it stands for.
Key = tuple[int, tuple[Any, ...]]


class Column(NamedTuple):
    role: Role
    unit: str = ""


@dataclass(frozen=True)
class Encoding:
    file_columns: tuple[str, ...]  # in the order of the fitted file, to match files without a header
    has_header: bool
    columns: Mapping[str, Column]  # the features and the target
    target: Factor
    terms: tuple[Term, ...]
    contrasts: tuple[frozenset[str], ...]  # for each term, the columns whose baseline it leaves out
    # Taken from a variable before powers and products are formed, which keeps them well conditioned.
    centres: Mapping[str, float] = field(default_factory=dict)
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    baselines: Mapping[str, str] = field(default_factory=dict)
    sparse_indices: tuple[int, ...] = ()
    decimal_commas: bool = False  # in the fitted file, so that 1.500 in a new one is in doubt

    @property
    def has_intercept(self) -> bool:
        return self.terms[0] == INTERCEPT

    @property
    def is_sparse(self) -> bool:
        return ALL_SPARSE_FEATURES in self.terms

    @cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term if factor.kind != "sparse"))

    @cached_property
    def features(self) -> list[str]:
        return list(dict.fromkeys(factor.column for factor in self.factors))

    @cached_property
    def categories(self) -> list[str]:
        return [factor.column for factor in self.factors if factor.kind == "level"]

    def uses(self, *, with_target: bool = True) -> list[Use]:
        return [Use(name, self.columns[name].role) for name in self.features + [self.target.column] * with_target]

    def _choices(self, place: int) -> list[tuple[Any, ...]]:
        """For each factor of a term that is not a number, the levels that get a column."""
        choices: list[tuple[Any, ...]] = []
        for factor in self.terms[place]:
            if factor.kind == "sparse":
                choices.append(self.sparse_indices)
            elif factor.kind == "level":
                left_out = self.baselines.get(factor.column) if factor.column in self.contrasts[place] else None
                choices.append(tuple(level for level in self.levels[factor.column] if level != left_out))
        return choices

    @cached_property
    def _widths(self) -> list[int]:
        return [math.prod(map(len, self._choices(place))) for place in range(len(self.terms))]

    @property
    def width(self) -> int:
        return sum(self._widths)

    @cached_property
    def keys(self) -> list[Key]:
        return [(place, levels) for place in range(len(self.terms)) for levels in product(*self._choices(place))]

    @cached_property
    def names(self) -> list[str]:
        def name(term: Term, levels: list[Any]) -> str:
            if term == ALL_SPARSE_FEATURES:
                return f"x{levels[0]}"
            parts = [factor.name if factor.is_numeric else f"{factor.column}={levels.pop(0)}" for factor in term]
            return ":".join(parts) or INTERCEPT_NAME

        return [name(self.terms[place], list(levels)) for place, levels in self.keys]

    @cached_property
    def sources(self) -> list[frozenset[str]]:
        """For each column of the design, the file's columns that it is made from."""
        pairs = zip(self.keys, self.names, strict=True)
        return [frozenset(factor.column or name for factor in self.terms[place]) for (place, _), name in pairs]

    @cached_property
    def with_target(self) -> "Encoding":
        """The target as one more term, the last."""
        return replace(self, terms=(*self.terms, (self.target,)), contrasts=(*self.contrasts, frozenset()))

    def for_block(self, block: Block) -> "Encoding":
        """A column for each level that this block holds, while the table's levels are not yet known."""
        if not self.categories and not self.is_sparse:
            return self
        levels = {name: tuple(block.levels[name].names) for name in self.categories}
        indices = () if block.sparse is None else tuple(np.unique(block.sparse.indices).tolist())
        return replace(self, levels=levels, baselines={}, sparse_indices=indices)

    def check_logs(self, block: Block, *, with_target: bool = True) -> None:
        for factor in self.factors + [self.target] * with_target:
            if factor.kind == "log" and (bad := block.column(factor.column) <= 0).any():
                row = int(np.argmax(bad))
                value = block.column(factor.column)[row]
                raise InputError(
                    f"{block.locate(row)}: {factor.variable} needs a number above 0, and this is {value:g}. "
                    f"Leave out the log, or drop such rows with --missing={value:g}."
                )

    def values(self, block: Block, factor: Factor, *, exact: bool = False) -> Number:
        column = block.column(factor.column)
        base = np.log(column) if factor.kind == "log" else column
        centred = (double_double(base) if exact else base) - self.centres.get(factor.variable, 0.0)
        return math.prod([centred] * (factor.power - 1), start=centred)

    def design(self, block: Block) -> Matrix:
        """The block's rows must have no gaps and no unknown levels."""
        return self._assemble(block, exact=False)[0]

    def exact_design(self, block: Block, row_weights: Floats | None = None) -> DoubleDoubleMatrix:
        return DoubleDoubleMatrix(*self._assemble(block, exact=True, row_weights=row_weights))

    def _assemble(self, block: Block, *, exact: bool, row_weights: Floats | None = None) -> list[Matrix]:
        size = len(block)
        pairs = zip(self.terms, self._widths, strict=True)
        stored_sparse = [term == ALL_SPARSE_FEATURES or width > _MOST_DENSE_LEVELS for term, width in pairs]
        is_sparse = np.repeat(stored_sparse, self._widths)
        dense = np.zeros((1 + exact, int((~is_sparse).sum()), size))
        sparse: list[list[Sparse]] = [[] for _ in dense]
        at = 0
        for place, (term, width) in enumerate(zip(self.terms, self._widths, strict=True)):
            numbers = [self.values(block, factor, exact=exact) for factor in term if factor.is_numeric]
            numbers += [] if row_weights is None else [row_weights]
            value = math.prod(numbers[1:], start=numbers[0]) if numbers else np.ones(size)
            if all(factor.is_numeric for factor in term):
                dense[:, at] = _layers(value, exact)
                at += 1
                continue
            rows, columns, cells = self._entries(block, place, double_double(value) if exact else value)
            if stored_sparse[place]:
                bounds = np.append(0, np.cumsum(np.bincount(rows, minlength=size))).astype(np.int32)
                for parts, layer in zip(sparse, _layers(cells, exact), strict=True):
                    parts.append(csr((layer, columns.astype(np.int32), bounds), shape=(size, width)))
            else:
                dense[:, at + columns, rows] = _layers(cells, exact)
                at += width
        dense_columns, sparse_columns = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)
        return [
            Matrix(layer.T, dense_columns, _side_by_side(parts), sparse_columns)
            for layer, parts in zip(dense, sparse, strict=True)
        ]

    def _entries(self, block: Block, place: int, value: Number) -> tuple[Ints, Ints, Number]:
        """The non-zero cells of a term that has several columns, by row."""
        if self.terms[place] == ALL_SPARSE_FEATURES:
            assert block.sparse is not None
            columns = self._sparse_places[np.minimum(block.sparse.indices, len(self._sparse_places) - 1)]
            known = columns >= 0
            rows = np.repeat(np.arange(len(block)), np.diff(block.sparse.indptr))[known]
            return rows, columns[known], value[rows] * block.sparse.data[known]
        columns, known = np.zeros(len(block), np.intp), np.ones(len(block), bool)
        categories = [factor.column for factor in self.terms[place] if factor.kind == "level"]
        for name, levels in zip(categories, self._choices(place), strict=True):
            codes = block.levels[name].recoded({level: code for code, level in enumerate(levels)})
            columns, known = columns * len(levels) + codes, known & (codes >= 0)
        rows = np.flatnonzero(known)
        return rows, columns[rows], value[rows]

    @cached_property
    def _sparse_places(self) -> Ints:
        places = np.full(max(self.sparse_indices, default=0) + 2, -1, np.int32)
        places[list(self.sparse_indices)] = np.arange(len(self.sparse_indices))
        return places


def _layers(value: Number, exact: bool) -> Any:
    if not exact:
        return value[None]
    both: DoubleDouble = double_double(value)
    return rounded(both), both.low


def _side_by_side(parts: list[Sparse]) -> Sparse | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    from scipy.sparse import hstack

    return hstack(parts, format="csr")
