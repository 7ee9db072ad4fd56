"""The passes that the normal equation needs: its moments, and again more precisely if a solution is in doubt."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from operator import add

import numpy as np

from normfit import limits
from normfit.design.centring import basis_of, centres_of, whole_columns
from normfit.design.encoding import Encoding
from normfit.design.survey import Survey
from normfit.errors import InputError
from normfit.fit.dataset import Dataset, Rows, Source
from normfit.fit.fold_cutting import cut_folds
from normfit.fit.folds import Folds
from normfit.numerics.arrays import Floats, members_by_value
from normfit.numerics.double_double import DoubleDouble, Number, rounded
from normfit.options import RegressionOptions
from normfit.regression.basis import Basis
from normfit.regression.moments import Moments
from normfit.regression.solve import Solution, solve
from normfit.table.block import Block

_CHEAP_TO_BE_EXACT = 2e7  # rows * columns^2 for which double-double moments take a few milliseconds
_COPIES = 10  # of X'X, that a fit holds at its peak
_COPIES_PER_FOLD = 3
_DOUBLE_DOUBLE_FACTOR = 4
_NARROWER = "Use --method gradient, or fewer features."
_HARMLESS_CANCELLATION = 1e3  # between the terms of a prediction


@dataclass(frozen=True)
class _ByFold:
    moments: Mapping[int, Moments]

    def __add__(self, other: "_ByFold") -> "_ByFold":
        moments = dict(self.moments)
        for fold, more in other.moments.items():
            moments[fold] = moments[fold] + more if fold in moments else more
        return _ByFold(moments)


def check_width(
    width: int, survey: Survey | None = None, *, folds: int, exact: bool = False, fix: str = _NARROWER
) -> None:
    if fix == _NARROWER and survey and any(len(levels) > limits.UNNAMED_LEVELS for levels in survey.levels.values()):
        fix = "Give a category of many levels to --absorb, or use --method gradient or fewer features."
    if width > limits.NORMAL_EQUATION_COLUMNS:
        raise InputError(
            f"The model has {width:,} columns, and the normal equation's limit is "
            f"{limits.NORMAL_EQUATION_COLUMNS:,}. {fix}"
        )
    copies = (_COPIES + _COPIES_PER_FOLD * folds) * (_DOUBLE_DOUBLE_FACTOR if exact else 1)
    limits.require_memory(8 * width**2 * copies, f"The normal equation in {width:,} columns", fix)


def moments_of(encoding: Encoding, rows: Rows, *, exact: bool) -> Moments:
    """With a column for each level that these rows hold."""
    block, weights = rows.block, rows.weights
    local = encoding.for_block(block)
    gram: Number
    if exact:
        design = local.exact_design(block)
        gram = design.cross(design if weights is None else design.scale_rows(weights))
    else:
        gram = local.design(block).gram(weights)
    return _with_totals(local, gram, len(block), weights)


def _with_totals(encoding: Encoding, gram: Number, rows: int, weights: Floats | None) -> Moments:
    if weights is None:
        return Moments(encoding.keys, gram, rows, total_weight=rows, log_weights=0.0)
    return Moments(encoding.keys, gram, rows, float(weights.sum()), float(np.log(weights).sum()))


def _moments_by_fold(encoding: Encoding, folds: Folds | None, rows: Rows, *, exact: bool) -> _ByFold:
    if folds is None:
        return _ByFold({0: moments_of(encoding, rows, exact=exact)})
    members = members_by_value(folds.assign(rows))
    if exact:
        return _ByFold({fold: moments_of(encoding, rows.take(own), exact=True) for fold, own in members})
    local = encoding.for_block(rows.block)
    design = local.design(rows.block)  # once, since for many columns that costs more than their products
    moments = {}
    for fold, own in members:
        weights = None if rows.weights is None else rows.weights[own]
        moments[fold] = _with_totals(local, design.take(own).gram(weights), len(own), weights)
    return _ByFold(moments)


@dataclass(frozen=True)
class NormalEquation:
    dataset: Dataset
    folds: Folds | None
    standardize: bool
    sample: Block  # from which the centres come
    encoding: Encoding  # with those centres
    basis: Basis
    by_fold: list[Moments]  # in time, the rows before the first fold come first

    @classmethod
    def read(cls, source: Source, options: RegressionOptions) -> "NormalEquation":
        folds = Folds.of(options)
        plan, sample = source.plan, source.first_block()
        # Standardising needs the spread of the file's own powers and products.
        centres = centres_of(
            plan.encoding, sample, lone_only=options.has_lasso or (options.has_ridge and options.standardize)
        )
        draft = replace(plan.encoding, centres=centres)
        width = draft.for_block(sample).width
        rows = source.known_rows
        exact = rows is not None and max(rows, 10 * width) * width**2 < _CHEAP_TO_BE_EXACT
        dataset, moments = source.scan(
            check=partial(check_width, folds=options.cv or 0),
            keep_blocks=options.needs_later_passes,
            # A row's fold depends on the count of rows before it, which the first pass has yet to find.
            task=None if folds else partial(_moments_by_fold, draft.with_target, None, exact=exact),
        )
        if folds:
            folds = cut_folds(folds, dataset)
        encoding = replace(dataset.encoding, centres=centres)
        equation = cls(
            dataset, folds, options.standardize, sample, encoding, basis_of(encoding, whole_columns(sample)), []
        )
        if moments is None:
            return equation._measured(exact=exact, stage="Summing")
        return equation._with_moments(moments, draft)

    def _with_moments(self, moments: _ByFold, measured: Encoding) -> "NormalEquation":
        """The encoding that they were measured under may have terms that the fit has since dropped."""
        index_of = {term: index for index, term in enumerate(measured.with_target.terms)}
        final = self.encoding.with_target
        keys = [(index_of[final.terms[index]], levels) for index, levels in final.keys]
        return replace(self, by_fold=[moments.moments[fold].arranged(keys) for fold in sorted(moments.moments)])

    def _measured(self, *, exact: bool, stage: str) -> "NormalEquation":
        check_width(self.encoding.width + 1, folds=self.folds.count if self.folds else 0, exact=exact)
        task = partial(_moments_by_fold, self.encoding.with_target, self.folds, exact=exact)
        return self._with_moments(self.dataset.sum(task, stage), self.encoding)

    @property
    def moments(self) -> Moments:
        """Of all the rows."""
        return reduce(add, self.by_fold)

    def in_double_double(self) -> "NormalEquation":
        return self._measured(exact=True, stage="Refining")

    def _is_sound(self, solution: Solution) -> bool:
        return not solution.is_in_doubt and not self.basis.needs_dropped_column(solution.kept)

    def _refined(self, unsound: Solution) -> "NormalEquation":
        """In double-double; and if that was not the trouble, without centres that reach a dependent column."""
        equation = self
        if not unsound.is_in_doubt:
            encoding = replace(self.encoding, centres=centres_of(self.encoding, self.sample, lone_only=True))
            equation = replace(self, encoding=encoding, basis=basis_of(encoding, whole_columns(self.sample)))
        return equation.in_double_double()

    def solve(self, ridge: float) -> tuple[Encoding, Solution]:
        """The solution's coefficients are those of the encoding that comes with it."""
        solution = solve(self.moments, self.basis, ridge, self.standardize)
        if not self._is_sound(solution):
            refined = self._refined(solution)
            del solution
            return refined.solve(ridge)
        if solution.needs_correction:
            task = partial(_residual_products, self.encoding, rounded(solution.coefficients))
            solution = solution.corrected(self.dataset.sum(task, "Refining"))
        return self.encoding, solution

    def solve_folds(self, ridges: list[float]) -> tuple["NormalEquation", list[list[Number]]]:
        """For each fold and ridge, the coefficients fitted without that fold; and the equation that gave them."""
        coefficients = []
        for moments in self.training_moments():
            solutions = [solve(moments, self.basis, ridge, self.standardize) for ridge in ridges]
            if unsound := [solution for solution in solutions if not self._is_sound(solution)]:
                return self._refined(unsound[0]).solve_folds(ridges)
            coefficients.append([prediction_coefficients(solution) for solution in solutions])
        return self, coefficients

    def training_moments(self) -> Iterator[Moments]:
        """Sums of the other folds. Taking a fold away from the total instead would cancel."""
        if self.folds and self.folds.time:
            yield from accumulate(self.by_fold[:-1])
            return
        later: list[Moments | None] = [None]
        for moments in reversed(self.by_fold[1:]):
            later.append(moments + later[-1] if later[-1] else moments)
        earlier = None
        for moments in self.by_fold:
            yield reduce(add, filter(None, [earlier, later.pop()]))
            earlier = earlier + moments if earlier else moments


def _residual_products(encoding: Encoding, coefficients: Floats, rows: Rows) -> Floats:
    design = encoding.design(rows.block)
    residuals = encoding.values(rows.block, encoding.target) - design @ coefficients
    return design.rmatvec(residuals if rows.weights is None else residuals * rows.weights)


def prediction_coefficients(solution: Solution) -> Number:
    return in_needed_precision(solution.coefficients, solution.moments)


def in_needed_precision(coefficients: Number, moments: Moments) -> Number:
    """Doubles, unless the terms of a prediction cancel so far that it needs double-double too."""
    norms = np.sqrt(np.diag(rounded(moments.gram)))
    cancels = np.abs(rounded(coefficients)) @ norms[:-1] > _HARMLESS_CANCELLATION * norms[-1]
    return coefficients if isinstance(coefficients, DoubleDouble) and cancels else rounded(coefficients).copy()
