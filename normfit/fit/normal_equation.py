"""The passes of a regression over its rows. Each is a map over blocks and a merge."""

from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from normfit import limits
from normfit.design.centring import basis_of, centred, whole_columns
from normfit.design.dataset import Dataset, Rows
from normfit.design.encoding import Encoding
from normfit.errors import InputError
from normfit.fit.folds import Folds, members_by_fold
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import DoubleDouble, Number, rounded
from normfit.numerics.matrix import Matrix
from normfit.regression.basis import Basis
from normfit.regression.moments import Moments
from normfit.regression.sandwich import Meat, cluster_meat, cluster_scores, hc3_meat
from normfit.regression.solve import Solution, solve

_CHEAP_TO_BE_EXACT = 2e7  # rows * columns^2 for which double-double moments take a few milliseconds
_SQUARE_COPIES, _DOUBLE_DOUBLE_COPIES = (
    10,
    4,
)  # of X'X that a fit holds at its peak, and the factor in double-double precision
_HARMLESS_CANCELLATION = 1e3  # between the terms of a prediction


def check_normal_width(width: int, folds: int, *, exact: bool = False) -> None:
    fix = "Use --method gradient, or fewer features."
    if width > limits.NORMAL_EQUATION_COLUMNS:
        raise InputError(
            f"The model has {width:,} columns, and the normal equation's limit is "
            f"{limits.NORMAL_EQUATION_COLUMNS:,}. {fix}"
        )
    copies = (_SQUARE_COPIES + 3 * folds) * (_DOUBLE_DOUBLE_COPIES if exact else 1)
    limits.require_memory(8 * width**2 * copies, f"The normal equation in {width:,} columns", fix)


def weighted(design: Matrix, values: Floats, row_weights: Floats | None) -> tuple[Matrix, Floats]:
    if row_weights is None:
        return design, values
    roots = np.sqrt(row_weights)
    return design.scale_rows(roots), values * roots


def _moments(encoding: Encoding, rows: Rows, exact: bool) -> Moments:
    block, weights, local = rows.block, rows.weights, encoding.for_block(rows.block)
    if exact:
        design = local.exact_design(block)
        gram: Number = design.cross(design if weights is None else local.exact_design(block, weights))
    else:
        gram = local.design(block).gram(weights)
    if weights is None:
        return Moments(local.keys, gram, len(block), len(block), 0.0)
    return Moments(local.keys, gram, len(block), float(weights.sum()), float(np.log(weights).sum()))


class NormalEquation:
    """Reads the moments, for each fold if there are folds, and again more precisely if a solution is in doubt."""

    def __init__(self, dataset: Dataset, folds: Folds | None, *, penalised: bool, standardize: bool) -> None:
        self.dataset, self._folds, self._standardize = dataset, folds, standardize
        table = dataset.plan.table
        self._first = table.first_block(dataset.uses)
        # Standardising needs the spread of the file's own powers and products.
        dataset.encoding = centred(dataset.encoding, self._first, lone_only=penalised and standardize)
        width = dataset.encoding.for_block(self._first).width
        self._read(
            exact=table.is_small and max(len(self._first), table.head_rows, 10 * width) * width**2 < _CHEAP_TO_BE_EXACT
        )

    def _read(self, *, exact: bool) -> None:
        dataset, folds = self.dataset, self._folds
        encoding, totals = dataset.encoding.with_target, dict[int, Moments]()
        if exact and dataset.survey.used:
            check_normal_width(encoding.width, folds.count if folds else 0, exact=True)

        def measure(rows: Rows) -> list[tuple[int, Moments]]:
            if folds is None:
                return [(0, _moments(encoding, rows, exact))]
            members = members_by_fold(folds.of_rows(rows.used_before, len(rows.block)))
            return [(fold, _moments(encoding, rows.take(places), exact)) for fold, places in members]

        for parts in dataset.map(measure, "Refining" if exact and dataset.survey.used else "Reading"):
            for fold, moments in parts:
                totals[fold] = totals[fold] + moments if fold in totals else moments
        if folds:
            folds.require_rows(dataset.survey.used)
        places = {term: place for place, term in enumerate(encoding.terms)}
        final = dataset.encoding.with_target
        keys = [(places[final.terms[place]], levels) for place, levels in final.keys]
        self._by_fold = [totals.pop(fold).arranged(keys) for fold in sorted(totals)]
        self.basis: Basis = basis_of(dataset.encoding, whole_columns(self._first))

    def _is_sound(self, solutions: list[Solution]) -> bool:
        """If not, the moments have been read again, and the solving must start over."""
        if any(solution.is_in_doubt for solution in solutions):
            self._read(exact=True)
        elif any(self.basis.needs_dropped_column(solution.kept) for solution in solutions):
            self.dataset.encoding = centred(self.dataset.encoding, self._first, lone_only=True)
            self._read(exact=True)
        else:
            return True
        return False

    def solve(self, ridge: float) -> Solution:
        solution = solve(reduce(add, self._by_fold), self.basis, ridge, self._standardize)
        if not self._is_sound([solution]):
            return self.solve(ridge)
        return solution.corrected(self._residual_products(solution)) if solution.needs_correction else solution

    def _residual_products(self, solution: Solution) -> Floats:
        encoding = self.dataset.encoding

        def products(rows: Rows) -> Floats:
            design = encoding.design(rows.block)
            residuals = encoding.values(rows.block, encoding.target) - design @ solution.coefficients
            return design.rmatvec(residuals if rows.weights is None else residuals * rows.weights)

        return reduce(add, self.dataset.map(products, "Refining"))

    def _training_moments(self) -> Iterator[Moments]:
        """Sums of the other folds. Taking a fold away from the total instead would cancel."""
        later: list[Moments | None] = [None]
        for moments in self._by_fold[:0:-1]:
            later.append(moments + later[-1] if later[-1] else moments)
        earlier = None
        for moments in self._by_fold:
            yield reduce(add, filter(None, [earlier, later.pop()]))
            earlier = earlier + moments if earlier else moments

    def fold_weights(self, ridges: list[float]) -> list[list[Number]]:
        """For each fold and ridge, the weights fitted without that fold."""
        weights = []
        for moments in self._training_moments():
            solutions = [solve(moments, self.basis, ridge, self._standardize) for ridge in ridges]
            if not self._is_sound(solutions):
                return self.fold_weights(ridges)
            weights.append([prediction_weights(solution) for solution in solutions])
        return weights


def prediction_weights(solution: Solution) -> Number:
    """Doubles, unless the terms of a prediction cancel so far that it needs double-double precision too."""
    weights, norms = solution.coefficients, np.sqrt(np.diag(rounded(solution.moments.gram)))
    cancels = np.abs(rounded(weights)) @ norms[:-1] > _HARMLESS_CANCELLATION * norms[-1]
    return weights if isinstance(weights, DoubleDouble) and cancels else rounded(weights).copy()


def sandwich_meat(dataset: Dataset, model: RegressionModel, solution: Solution) -> Meat:
    """One more pass, for --robust or --cluster."""
    cluster, root = dataset.plan.cluster, solution.root

    def weighted_rows(rows: Rows) -> tuple[Matrix, Floats]:
        return weighted(model.encoding.design(rows.block), model.residuals(rows.block), rows.weights)

    if cluster is None:
        return reduce(add, dataset.map(lambda rows: hc3_meat(*weighted_rows(rows), root), "Robust errors"))

    def scores(rows: Rows) -> tuple[list[str], Floats]:
        codes, names = rows.block.levels[cluster]
        return names, cluster_scores(*weighted_rows(rows), codes, len(names))

    return cluster_meat(
        dataset.map(scores, "Clustered errors"), dataset.survey.levels[cluster], root, solution.moments.rows
    )
