"""The column encoding: learnt at the fit, saved with the model, and used for every block after that."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import product
from operator import mul
from typing import Any, NamedTuple, TypeVar

import numpy as np

from normfit.design.binding import Holds, bind
from normfit.design.evaluation import Evaluation
from normfit.design.expressions import Node, parse
from normfit.design.imputation import Cells, Imputation, with_shares
from normfit.design.levels import Matching, numbered
from normfit.design.survey import missing_option
from normfit.design.terms import ALL_SPARSE_FEATURES, INTERCEPT, Factor, Term
from normfit.errors import InputError
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.double_double import DoubleDouble, DoubleDoubleMatrix, double_double
from normfit.numerics.matrix import Matrix, Sparse, csr
from normfit.table.block import Block, Levels, Locator, Role, Use

INTERCEPT_NAME = "(intercept)"
_MOST_DENSE_LEVELS = 16  # a term with more columns than this is stored sparse
_HOLDS: dict[Role, Holds] = {"number": "numbers", "date": "dates", "category": "text", "category with blank": "text"}

# A column of the design: its term's place, and the levels (or the LIBSVM index) that it stands for.
Key = tuple[int, tuple[Any, ...]]
Value = TypeVar("Value", Floats, DoubleDouble)


class Column(NamedTuple):
    """How the fit read a column, which holds for new rows too."""

    role: Role
    unit: str = ""
    scaled: bool = False  # by K, M and B
    missing: tuple[str, ...] = ()  # beside those of the encoding
    not_missing: tuple[str, ...] = ()
    matching: Matching = "spelling"
    posix_years: bool = False
    held_as_text: bool = False  # labels that came from Python as strings, and so go back as strings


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
    absorbed: tuple[str, ...] = ()  # categories whose effects are fitted beside the design
    # The columns that are computed from the file's, each by its canonical text. They are in `columns` too.
    derived: Mapping[str, Node] = field(default_factory=dict)
    offset: Factor | None = None  # a term whose weight is 1
    subtracts_offset: bool = False  # least squares fits the target less the offset; a family adds it to its predictor
    sparse_indices: tuple[int, ...] = ()
    missing: tuple[str, ...] = ()  # what --missing gave for every column
    decimal_commas: bool = False  # in the fitted file, so that 1.500 in a new one is in doubt
    imputation: Imputation | None = None  # under --impute

    @property
    def decimal(self) -> str:
        return "," if self.decimal_commas else "."

    @cached_property
    def highest_degree(self) -> int:
        return max(1, *(sum(factor.power for factor in term) for term in self.terms))

    @property
    def has_intercept(self) -> bool:
        return self.terms[0] == INTERCEPT

    @cached_property
    def is_sparse(self) -> bool:
        return ALL_SPARSE_FEATURES in self.terms

    @cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term if factor.kind != "sparse"))

    @cached_property
    def features(self) -> list[str]:
        """The file's columns that a prediction needs."""
        return list(dict.fromkeys(name for factor in self.inputs for name in self.columns_of(factor)))

    @cached_property
    def numeric_features(self) -> list[str]:
        return [name for name in self.features if self.columns[name].role in ("number", "date")]

    @cached_property
    def text_features(self) -> list[str]:
        """The categories, and those columns that only an expression compares."""
        return [name for name in self.features if self.columns[name].role not in ("number", "date")]

    @property
    def target_columns(self) -> list[str]:
        return self.columns_of(self.target)

    def columns_of(self, factor: Factor) -> list[str]:
        """Those of the file that it is made from."""
        return self.derived[factor.column].names if factor.column in self.derived else [factor.column]

    @cached_property
    def inputs(self) -> list[Factor]:
        """What a prediction needs."""
        return [*self.factors, self.offset] if self.offset else self.factors

    @cached_property
    def categories(self) -> list[str]:
        return [factor.column for factor in self.factors if factor.kind == "level"]

    @property
    def required(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(dict.fromkeys([*self.features, *self.absorbed]))

    def uses(self, *, with_target: bool = True) -> list[Use]:
        names = dict.fromkeys([*self.features, *self.target_columns]) if with_target else self.features
        columns = ((name, self.columns[name]) for name in names)
        uses = [Use(name, column.role, column.scaled, column.posix_years) for name, column in columns]
        return uses + [Use(name, "category") for name in self.absorbed if name not in self.categories]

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
        by_term = [[column for factor in term for column in self.columns_of(factor)] for term in self.terms]
        return [frozenset(column or name for column in by_term[place]) for (place, _), name in pairs]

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

    def _evaluation(self, block: Block) -> Evaluation:
        return Evaluation(block, self.codes, self.decimal)

    @cached_property
    def codes(self) -> frozenset[str]:
        """The text columns in which an expression tells levels apart by their case."""
        return frozenset(name for name, column in self.columns.items() if column.matching == "exact")

    def with_derived(self, block: Block, locate: Locator | None = None, *, with_target: bool = True) -> Block:
        """With `locate`, an undefined value is an error; without, it is missing."""
        if not self.derived:
            return block
        wanted = {factor.column for factor in ([*self.inputs, self.target] if with_target else self.inputs)}
        numbers, levels = {}, dict(block.levels)
        for name, node in self.derived.items():
            if name not in wanted:
                continue
            evaluation = self._evaluation(block)
            fix = "Change the expression, or leave out such rows."
            values = evaluation.checked(node, locate, fix) if locate else evaluation.values(node)
            if self.columns[name].role == "number":
                numbers[name] = values
            else:  # a condition as the class
                levels[name] = Levels(np.nan_to_num(values, nan=-1).astype(np.intp), ["0", "1"]).take(slice(None))
        slots = {**block.slots, **{name: slot for slot, name in enumerate(numbers, len(block.numbers))}}
        return replace(block, numbers=np.vstack([block.numbers, *numbers.values()]), slots=slots, levels=levels)

    def filled(self, block: Block) -> Block:
        """Training rows with the means in their gaps, and their derived columns computed again from those."""
        if self.imputation is None or not self.imputation.means:
            return block
        filled = self.imputation.with_means(block)
        if filled is block or not self.derived:
            return filled
        slots = {name: slot for name, slot in block.slots.items() if name not in self.derived}  # which come last
        plain = replace(filled, numbers=filled.numbers[: max(slots.values()) + 1], slots=slots)
        return self.with_derived(plain, lambda _: "--impute, at the mean")

    def check_derived(self, block: Block, locate: Locator) -> None:
        """For new rows that already have their derived columns."""
        if any(np.isnan(block.column(one.column)).any() for one in self.inputs if one.column in self.derived):
            self.with_derived(block, locate, with_target=False)

    def variable(self, block: Block, factor: Factor) -> Floats:
        """As it is: not centred, and without its power."""
        if factor.column not in block.slots:
            return self._evaluation(block).values(self.derived[factor.column])
        column = block.column(factor.column)
        return np.log(column) if factor.kind == "log" else column

    def check_logs(self, block: Block, locate: Locator, *, with_target: bool = True) -> None:
        for factor in [*self.inputs, self.target] if with_target else self.inputs:
            if factor.kind == "log" and (bad := block.column(factor.column) <= 0).any():
                row = int(np.argmax(bad))
                value = block.column(factor.column)[row]
                where = locate(int(block.positions[row]))
                raise InputError(
                    f"{where}: {factor.variable} needs a number above 0, and this is {value:g}. Leave out the log; "
                    f"or add {missing_option(factor.column, value)} if {value:g} stands for no value there."
                )

    def offsets(self, block: Block) -> Floats | float:
        """Never centred."""
        return 0.0 if self.offset is None else self.variable(block, self.offset)

    def values(self, block: Block, factor: Factor) -> Floats:
        """Centred; and for the target of least squares, less the offset."""
        variable = self.variable(block, factor)
        if self.subtracts_offset and factor == self.target:
            variable = variable - self.offsets(block)
        centred = variable - self.centres.get(factor.variable, 0.0)
        return reduce(mul, [centred] * factor.power)

    def exact_values(self, block: Block, factor: Factor) -> DoubleDouble:
        centred = double_double(self.variable(block, factor)) - self.centres.get(factor.variable, 0.0)
        if self.subtracts_offset and factor == self.target:
            centred = centred - self.offsets(block)
        return reduce(mul, [centred] * factor.power)

    def design(self, block: Block) -> Matrix:
        """The block's rows must have no unknown levels, and no missing values but the levels that have shares."""
        return self._assemble(block, (self._product(block, term, self.values) for term in self.terms))

    def exact_design(self, block: Block) -> DoubleDoubleMatrix:
        products = [double_double(self._product(block, term, self.exact_values)) for term in self.terms]
        high = self._assemble(block, (value.high for value in products))
        low = self._assemble(block, (value.low for value in products))
        return DoubleDoubleMatrix(high, low)

    @staticmethod
    def _product(block: Block, term: Term, values: Callable[[Block, Factor], Value]) -> Value | Floats:
        """Of the term's numeric factors."""
        numbers = [values(block, factor) for factor in term if factor.is_numeric]
        return reduce(mul, numbers) if numbers else np.ones(len(block))

    def _assemble(self, block: Block, products: Iterable[Floats]) -> Matrix:
        rows = len(block)
        is_stored_sparse = [
            term == ALL_SPARSE_FEATURES or width > _MOST_DENSE_LEVELS
            for term, width in zip(self.terms, self._widths, strict=True)
        ]
        is_sparse = np.repeat(is_stored_sparse, self._widths)
        dense = np.zeros((int((~is_sparse).sum()), rows))
        sparse: list[Sparse] = []
        column = 0
        for index, (term, width, value) in enumerate(zip(self.terms, self._widths, products, strict=True)):
            if all(factor.is_numeric for factor in term):
                dense[column] = value
                column += 1
                continue
            cell_rows, cell_columns, cells = self._entries(block, index, value)
            if is_stored_sparse[index]:
                bounds = np.append(0, np.cumsum(np.bincount(cell_rows, minlength=rows))).astype(np.int32)
                sparse.append(csr((cells, cell_columns.astype(np.int32), bounds), shape=(rows, width)))
            else:
                dense[column + cell_columns, cell_rows] = cells
                column += width
        return Matrix(dense.T, np.flatnonzero(~is_sparse), _side_by_side(sparse), np.flatnonzero(is_sparse))

    def _entries(self, block: Block, index: int, value: Floats) -> Cells:
        """The rows, columns and values of the non-zero cells of a term that has several columns, by row."""
        columns: Ints
        if self.terms[index] == ALL_SPARSE_FEATURES:
            assert block.sparse is not None
            columns = self._sparse_places[np.minimum(block.sparse.indices, len(self._sparse_places) - 1)]
            known = columns >= 0
            rows = np.repeat(np.arange(len(block)), np.diff(block.sparse.indptr))[known]
            return rows, columns[known], value[rows] * block.sparse.data[known]
        columns = np.zeros(len(block), np.intp)
        known = np.ones(len(block), bool)
        categories = [factor.column for factor in self.terms[index] if factor.kind == "level"]
        if self.imputation and any((block.levels[name].codes < 0).any() for name in categories):
            cells: Cells = np.arange(len(block)), columns, value
            for name, levels in zip(categories, self._choices(index), strict=True):
                own, at = block.levels[name], cells[0]
                shares = self.imputation.shares_of(name, levels)
                cells = with_shares(cells, own.recoded(numbered(levels))[at], own.codes[at] < 0, shares)
            return cells
        for name, levels in zip(categories, self._choices(index), strict=True):
            codes = block.levels[name].recoded({level: code for code, level in enumerate(levels)})
            columns = columns * len(levels) + codes
            known &= codes >= 0
        rows = np.flatnonzero(known)
        return rows, columns[rows], value[rows]

    @cached_property
    def _sparse_places(self) -> Ints:
        places = np.full(max(self.sparse_indices, default=0) + 2, -1, np.int32)
        places[list(self.sparse_indices)] = np.arange(len(self.sparse_indices))
        return places


def reparsed(texts: Collection[str], columns: Mapping[str, Column]) -> dict[str, Node]:
    """The derived columns of a saved model. Raises ValueError or KeyError if they do not fit its columns."""

    def holds(name: str) -> Holds:
        if name in texts:
            raise ValueError(name)
        return _HOLDS[columns[name].role]

    try:
        derived = {text: bind(parse(text, ""), holds, "") for text in texts}
    except InputError as error:
        raise ValueError(error) from None
    for text, node in derived.items():
        if not node.names or columns[text].role not in ("number", "numbered label" if node.is_condition else "number"):
            raise ValueError(text)
    return derived


def _side_by_side(parts: list[Sparse]) -> Sparse | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    from scipy.sparse import hstack

    return hstack(parts, format="csr")
