"""Cross-validation of the lasso: a path in each fold, over the values typed or over a range that suits the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from normfit.errors import Notice
from normfit.fit.fold_fits import FoldFits, unseen_levels
from normfit.fit.folds import Folds, Scores
from normfit.fit.normal_equation import NormalEquation, in_needed_precision
from normfit.fit.penalty_search import search_range
from normfit.fit.regression_folds import errors_from_moments, held_out_errors, moments_can_score
from normfit.model.metrics import Metrics
from normfit.model.models import RegressionModel
from normfit.numerics.double_double import Number
from normfit.options import RegressionOptions
from normfit.regression.lasso import GAP_TOLERANCE, LassoPath

_VALUES_PER_DECADE = 10
_MOST_FIRST_VALUES = 100  # a range of more decades takes longer strides
_DECADES = 4  # below the lasso that leaves no weight; by then the fit is close to least squares
_DECADES_IF_WIDE = 2  # with more columns than rows, a smaller lasso soon meets every row


class Penalties(NamedTuple):
    lasso: float
    ridge: float


@dataclass(frozen=True)
class Choice:
    equation: NormalEquation  # in double-double, if a fold needed that
    lasso: float
    ridge: float
    validation: Metrics
    fits: FoldFits
    notices: list[Notice]


class _Search:
    """The penalties tried so far, with their fits and their held-out errors."""

    def __init__(self, equation: NormalEquation, folds: Folds, ridges: list[float]) -> None:
        self.equation, self._folds, self._ridges = equation, folds, ridges
        self._unseen = unseen_levels(equation.dataset, folds)
        self._by_moments = moments_can_score(equation.dataset, equation.encoding, folds, self._unseen)
        self._tried: list[Penalties] = []
        self._coefficients: dict[Penalties, list[Number]] = {}  # for each fold
        self._outcomes: dict[Penalties, Scores] = {}
        self._notices: list[Notice] = []
        self._worst_gap = 0.0

    def add(self, lassos: list[float]) -> list[Metrics | None]:
        """For each lasso, its metrics with the ridge that suits it best."""
        new = list(dict.fromkeys(Penalties(lasso, ridge) for ridge in self._ridges for lasso in lassos))
        for ridge in dict.fromkeys(self._ridges):
            while not self._fit_paths(sorted(set(lassos) - {0}, reverse=True), ridge):
                self.equation = self.equation.in_double_double()
            if 0 in lassos:
                self.equation, plain = self.equation.solve_folds([ridge])
                self._coefficients[Penalties(0.0, ridge)] = [fold[0] for fold in plain]
        if self._by_moments:
            outcomes = errors_from_moments(self.equation.by_fold[-self._folds.count :], self._by_fold(new))
        else:
            outcomes = self._errors_from_rows(new)
        self._outcomes |= zip(new, outcomes, strict=True)
        self._tried += new
        by_lasso = [[self._outcomes[Penalties(lasso, ridge)].pooled for ridge in self._ridges] for lasso in lassos]
        return [own[self._folds.best(own)] for own in by_lasso]

    def _fit_paths(self, lassos: list[float], ridge: float) -> bool:
        """False if the moments are too coarse."""
        equation = self.equation
        found: dict[Penalties, list[Number]] = {Penalties(lasso, ridge): [] for lasso in lassos}
        worst_gap = self._worst_gap
        for fold, moments in enumerate(equation.training_moments()):
            path = LassoPath(moments, equation.basis, ridge, equation.standardize)
            for penalties, by_fold in found.items():
                equation.dataset.engine.progress("Validating", fold / self._folds.count)
                solution = path.solve(penalties.lasso, polish=False)
                if solution.is_in_doubt:
                    return False
                by_fold.append(in_needed_precision(solution.coefficients, moments))
                worst_gap = max(worst_gap, solution.gap)
        self._coefficients |= found
        self._worst_gap = worst_gap
        return True

    def _by_fold(self, candidates: list[Penalties]) -> list[list[Number]]:
        return [[self._coefficients[candidate][fold] for candidate in candidates] for fold in range(self._folds.count)]

    def _models(self, candidate: Penalties) -> list[RegressionModel]:
        return [RegressionModel(self.equation.encoding, fold) for fold in self._coefficients[candidate]]

    def _errors_from_rows(self, candidates: list[Penalties]) -> list[Scores]:
        models = [self._models(candidate) for candidate in candidates]
        outcomes, self._notices = held_out_errors(self.equation.dataset, self._folds, self._unseen, models)
        return outcomes

    def _best(self) -> tuple[Penalties, Metrics]:
        settings = settings_of(self._tried)
        best, validation = self._folds.choose_by(settings, [self._outcomes[tried] for tried in self._tried])
        return self._tried[best], validation

    def choice(self) -> Choice:
        best, validation = self._best()
        if self._by_moments:  # which cannot give the MAE
            (outcome,) = self._errors_from_rows([best])
            validation = {**validation, **(outcome.pooled or {})}
            validation["candidates"][self._tried.index(best)]["score"] = validation[self._folds.metric]
        notices = [*self._notices, *unproven_folds(self._worst_gap)]
        fits = FoldFits(self._folds, self._unseen, self._models(best))
        return Choice(self.equation, best.lasso, best.ridge, validation, fits, notices)


def settings_of(candidates: list[Penalties]) -> list[dict[str, float]]:
    """As the result lists them."""
    has_ridge = any(candidate.ridge for candidate in candidates)
    return [candidate._asdict() if has_ridge else {"lasso": candidate.lasso} for candidate in candidates]


def unproven_folds(worst_gap: float) -> list[Notice]:
    if worst_gap <= GAP_TOLERANCE:
        return []
    message = (
        f"In a fold, the lasso stopped at a duality gap of {worst_gap:.1e}, above {GAP_TOLERANCE:g}, so "
        "the scores are not proven. Try larger values of --lasso, or add --standardize."
    )
    return [Notice("not_converged", message)]


def choose_penalties(equation: NormalEquation, folds: Folds, options: RegressionOptions) -> Choice:
    search = _Search(equation, folds, options.ridges)
    if not options.searches_lasso:
        search.add(options.lassos)
        return search.choice()
    path = LassoPath(equation.moments, equation.basis, 0.0, equation.standardize)
    search_lassos(search.add, folds, first_steps(path, is_wide=equation.moments.rows <= equation.encoding.width))
    return search.choice()


def search_lassos(score: Callable[[list[float]], list[Metrics | None]], folds: Folds, steps: range) -> None:
    """The range never grows upwards, since its top already leaves no weight."""
    search_range(score, folds, steps, per_decade=_VALUES_PER_DECADE, grows_upwards=False)


def first_steps(path: LassoPath, *, is_wide: bool) -> range:
    """Down from the lasso that leaves no weight, far enough for the narrowest column to have its turn."""
    # Rounding a value to three digits must not take it below the top.
    top = math.ceil(_VALUES_PER_DECADE * math.log10(1.005 * path.emptying_lasso or 1.0))
    decades = (_DECADES_IF_WIDE if is_wide else _DECADES) + np.log10(path.penalty_spread)
    count = round(_VALUES_PER_DECADE * float(decades))
    return range(top, top - count - 1, -math.ceil(count / _MOST_FIRST_VALUES))
