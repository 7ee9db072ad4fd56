"""Wald tests of linear equations in the coefficients.

Equations in the file's terms can be nearly parallel, as those of x and x^2 are for years. So they are rewritten in the
centred coefficients and brought to echelon form, in exact fractions, before any covariance is inverted.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import DoubleDouble
from normfit.regression.basis import Link
from normfit.regression.inference import row_norms

CONSTANT = -1
# The sum of these multiples of the coefficients, and of 1 under the key CONSTANT, is 0.
Equation = Mapping[int, Fraction]

_TYPED_ROUNDING = 1e-12  # typed multiples that cancel this far, as 0.1 * 3 and 0.3 do, are equal
RELATION_ROUNDING = 1e-9  # likewise the terms of a relation among columns, which has the errors of a solve


def equations_of(multiples: Floats, values: Floats) -> list[Equation]:
    """From R b = r, without those that follow from earlier ones. A contradiction is left as a lone constant."""
    equations = []
    for row, value in zip(multiples, values, strict=True):
        terms = {column: Fraction(row[column]) for column in np.flatnonzero(row).tolist()}
        equations.append(terms | {CONSTANT: -Fraction(value)} if value else terms)
    reduced = _echelon(equations, np.ones(multiples.shape[1]), tolerance=_TYPED_ROUNDING)
    return [equation for equation in reduced if equation]


def _echelon(equations: Iterable[Equation], scales: Floats, *, tolerance: float = 0.0) -> list[Equation]:
    """Gaussian elimination, in order. Each equation's pivot is its largest term, given the coefficients' scales."""
    reduced: list[Equation] = []
    pivots: list[tuple[int, Equation]] = []
    for original in equations:
        equation = dict(original)
        for pivot, earlier in pivots:
            if pivot not in equation:
                continue
            ratio = equation[pivot] / earlier[pivot]
            for column, multiple in earlier.items():
                before = equation.pop(column, Fraction(0))
                after = before - ratio * multiple
                if abs(after) > Fraction(tolerance) * abs(before):
                    equation[column] = after
        reduced.append(equation)
        sizes = {column: abs(equation[column]) * Fraction(scales[column]) for column in equation if column != CONSTANT}
        if sizes:
            pivots.append((max(sizes, key=sizes.__getitem__), equation))
    return reduced


class Wald(NamedTuple):
    df: int  # the number of equations that the data can test
    statistic: float = math.nan  # chi-squared; NaN if those have no covariance of full rank
    estimate: float = math.nan  # of the left side, where there is one equation
    std_error: float = math.nan


@dataclass(frozen=True)
class Estimates:
    coefficients: DoubleDouble  # 0 for a dependent column
    root: Floats | None  # R, with R R' their covariance
    links: Sequence[Link]  # from these coefficients to the file's
    relations: Floats  # a column for each direction in which the data leave the coefficients free
    has_all_relations: bool  # or else random mixtures of them
    resolution: float  # a standard error is a rounded zero if others explain all but this share of it

    @cached_property
    def _links_by_lower(self) -> Mapping[int, list[Link]]:
        links = defaultdict(list)
        for link in self.links:
            links[link.lower].append(link)
        return links

    @cached_property
    def _std_errors(self) -> Floats:
        return np.ones(len(self.coefficients)) if self.root is None else row_norms(self.root)

    def test(self, equations: Sequence[Equation], given: Sequence[Equation] = ()) -> Wald:
        """Of what the data determine of the equations, where those `given` hold. All must be independent."""
        reduced = _echelon(map(self._centred, [*given, *equations]), self._std_errors)
        discrepancies = np.array([self._value(equation) for equation in reduced])
        root = np.zeros((len(self.coefficients), 0)) if self.root is None else self.root
        # For each equation: how the relations move it, its discrepancy, and its root of the covariance.
        rows = np.column_stack([self._moves(reduced), discrepancies, _products(reduced, root)])
        relation_count = self.relations.shape[1]
        estimable = _eliminate_relations(rows, relation_count)
        df = sum(index >= len(given) for index in estimable)
        if not df or (not self.has_all_relations and len(rows) - len(estimable) == relation_count):
            return Wald(df=0)
        discrepancies, roots = rows[estimable, relation_count], rows[estimable, relation_count + 1 :]
        std_errors = row_norms(roots)
        statistic = math.nan
        if len(estimable) <= roots.shape[1] and (std_errors > 0).all():
            triangle = np.asarray(np.linalg.qr((roots / std_errors[:, None]).T, mode="r"))
            if np.abs(np.diag(triangle)).min() > self.resolution:
                independent_scores = np.linalg.solve(triangle.T, discrepancies / std_errors)
                statistic = float(np.square(independent_scores[-df:]).sum())
        if len(reduced) > 1:
            return Wald(df, statistic)
        return Wald(df, statistic, float(discrepancies[0]), math.nan if self.root is None else float(std_errors[0]))

    def _centred(self, equation: Equation) -> Equation:
        centred = defaultdict(Fraction, equation)
        for column, multiple in equation.items():
            for link in self._links_by_lower.get(column, ()):
                if link.upper < len(self.coefficients):
                    centred[link.upper] += multiple * link.share
                else:  # the target's centre
                    centred[CONSTANT] -= multiple * link.share
        return {column: multiple for column, multiple in centred.items() if multiple}

    def _value(self, equation: Equation) -> float:
        total = equation.get(CONSTANT, Fraction(0))
        for column in equation.keys() - {CONSTANT}:
            coefficient = Fraction(self.coefficients.high[column]) + Fraction(self.coefficients.low[column])
            total += equation[column] * coefficient
        return float(total)

    def _moves(self, equations: Sequence[Equation]) -> Floats:
        moves = _products(equations, self.relations)
        magnitudes = [{column: abs(multiple) for column, multiple in equation.items()} for equation in equations]
        moves[np.abs(moves) <= RELATION_ROUNDING * _products(magnitudes, np.abs(self.relations))] = 0
        return moves


def _products(equations: Sequence[Equation], matrix: Floats) -> Floats:
    products = np.zeros((len(equations), matrix.shape[1]))
    for product, equation in zip(products, equations, strict=True):
        for column, multiple in equation.items():
            if column != CONSTANT:
                product += float(multiple) * matrix[column]
    return products


def _eliminate_relations(rows: Floats, relation_count: int) -> list[int]:
    """The rows that no relation moves, once earlier rows have been taken from them, in place."""
    estimable = []
    for index, row in enumerate(rows):
        if not row[:relation_count].any():
            estimable.append(index)
            continue
        pivot = int(np.argmax(np.abs(row[:relation_count])))
        later = index + 1 + np.flatnonzero(rows[index + 1 :, pivot])
        reduced = rows[later] - np.outer(rows[later, pivot] / row[pivot], row)
        moves = reduced[:, :relation_count]
        moves[np.abs(moves) <= RELATION_ROUNDING * np.abs(rows[later, :relation_count])] = 0
        rows[later] = reduced
    return estimable
