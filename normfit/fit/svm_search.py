"""The search for C and gamma, of a classifier or a regression.

`auto` starts on a grid of whole decades about values that suit the data. It tries the neighbours of the best point
until none of them is better, and then those half a decade away.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Generic, TypeVar

import numpy as np

from normfit.errors import InputError, Notice
from normfit.fit.folds import Folds
from normfit.fit.svm_folds import HeldOut
from normfit.model.metrics import LOWER_IS_BETTER, Metrics
from normfit.numerics.arrays import finite_or_none
from normfit.numerics.matrix import Matrix
from normfit.options.svm import LARGEST_C, SMALLEST_C, SvmOptions
from normfit.svm.multiclass import Hyperparameters, TrainingSet

Outcome = TypeVar("Outcome")
_Place = tuple[int, int]  # of C and of gamma on their axes

# Places on an `auto` axis count half decades from the value that suits the data.
_DECADE = 2
_FIRST_C = (0, 2, 4)
_FIRST_GAMMA = (-2, 0, 2)
_C_PLACES = range(-8, 11)  # below, every alpha is at its bound; above, fits are slow and the margin as good as hard
_GAMMA_PLACES = range(-8, 9)  # below, the kernel is as good as linear; above, each row sees only itself


@dataclass(frozen=True)
class Scales:
    """The sizes in the data from which `auto` starts."""

    gamma: float
    row_square: float  # the mean of |x|^2, as the solver sees the rows
    target: float = 1.0  # a regression's C is in the units of its target

    @classmethod
    def of(cls, rows: Matrix, recipe: Hyperparameters, target: float = 1.0) -> "Scales":
        copy = rows.take(np.arange(len(rows)))  # as preparing overwrites it
        training = TrainingSet.prepare(copy, np.zeros(len(rows), np.intp), 1, recipe)
        return cls(training.default_gamma(recipe.standardize), float(training.rows.row_squares().mean()), target)

    def log_C(self, recipe: Hyperparameters) -> float:
        """The log10 of the C at which one row's alpha can move its own score by a whole margin: 1 / K(x, x)."""
        log_diagonal = 0.0
        if recipe.kernel == "linear":
            log_diagonal = math.log10(self.row_square or 1)
        elif recipe.kernel == "poly":
            base = (recipe.gamma or self.gamma) * self.row_square + recipe.coef0
            log_diagonal = recipe.degree * math.log10(base or 1)
        return math.log10(self.target or 1) - log_diagonal


def merit(metrics: Metrics | None, metric: str) -> float:
    """The score, signed so that higher is better; lowest where it is undefined."""
    if metrics is None or metrics[metric] is None:
        return -math.inf
    return float(-metrics[metric] if metric in LOWER_IS_BETTER else metrics[metric])


def search(
    first: Hyperparameters,
    options: SvmOptions,
    scales: Callable[[], Scales],
    score: Callable[[list[Hyperparameters]], list[Outcome]],
    merit_of: Callable[[Outcome], float],
) -> tuple[list[Hyperparameters], list[Outcome]]:
    """Every candidate tried, which is `first` with another C and gamma, and what `score` said of each.

    The simplest come first, by C and then by gamma, so the first of several that tie is the one to choose.
    `scales` is called only for `auto`.
    """
    grid = _Grid(first, options, scales() if options.searches else None, score, merit_of)
    grid.add(product(grid.C.first, grid.gamma.first))
    # Following ties would slide down to a C so small that only the intercept decides.
    while True:
        record = grid.best_merit
        grid.add(grid.around_best(_DECADE))
        if grid.best_merit <= record:
            break
    grid.add(grid.around_best(1))
    places = grid.simplest_first()
    return [grid.candidate(place) for place in places], [grid.outcomes[place] for place in places]


def chosen_recipe(
    first: Hyperparameters,
    options: SvmOptions,
    folds: Folds,
    scales: Callable[[], Scales],
    score: Callable[[list[Hyperparameters]], list[HeldOut]],
) -> tuple[Hyperparameters, Metrics, list[Notice]]:
    """The best candidate of the search, and the report on them all."""
    candidates, held_out = search(first, options, scales, score, lambda one: merit(one.metrics, folds.metric))
    tried = [{"C": finite_or_none(one.C)} | ({"gamma": one.gamma} if one.gamma else {}) for one in candidates]
    best, validation = folds.choose(tried, [one.metrics for one in held_out], [one.fold_metrics for one in held_out])
    notices = []
    if not all(one.converged for one in held_out):
        notices.append(Notice("not_converged", "A fit in a fold of --cv did not converge, so its score is rough."))
    return candidates[best], _in_typed_order(validation, options), notices


def _in_typed_order(validation: Metrics, options: SvmOptions) -> Metrics:
    """With its candidates by gamma and then by C: as they were typed, or rising for `auto`."""

    def place(candidate: dict[str, Any]) -> tuple[float, float]:
        C, gamma = candidate["C"] or math.inf, candidate.get("gamma")
        return (
            (gamma or 0) if options.searches_gamma else options.gammas.index(gamma),
            C if options.searches_C else options.penalties.index(C),
        )

    return validation | {"candidates": sorted(validation["candidates"], key=place)}


@dataclass(frozen=True)
class _Axis:
    first: tuple[int, ...]
    allowed: range | None = None  # None for a typed list, whose places are its indices

    def near(self, place: int, step: int) -> list[int]:
        if self.allowed is None:
            return [place]
        return [other for other in (place - step, place, place + step) if other in self.allowed]


class _Grid(Generic[Outcome]):
    def __init__(
        self,
        first: Hyperparameters,
        options: SvmOptions,
        scales: Scales | None,
        score: Callable[[list[Hyperparameters]], list[Outcome]],
        merit_of: Callable[[Outcome], float],
    ) -> None:
        self._first = first
        self._options = options
        self._scales = scales
        self._score = score
        self._merit_of = merit_of
        self.outcomes: dict[_Place, Outcome] = {}
        self.C = _Axis(_FIRST_C, _C_PLACES) if options.searches_C else _Axis(tuple(range(len(options.penalties))))
        self.gamma = _Axis(tuple(range(len(options.gammas))))
        # Without coef0, gamma only multiplies a polynomial kernel, which is what C does.
        repeats_C = options.searches_C and first.kernel == "poly" and first.coef0 == 0
        if options.searches_gamma:
            self.gamma = _Axis((0,)) if repeats_C else _Axis(_FIRST_GAMMA, _GAMMA_PLACES)

    def candidate(self, place: _Place) -> Hyperparameters:
        options, scales = self._options, self._scales
        if scales and options.searches_gamma:
            recipe = replace(self._first, gamma=_round_value(math.log10(scales.gamma), place[1]))
        else:
            recipe = replace(self._first, gamma=options.gammas[place[1]])
        if scales and options.searches_C:
            return replace(recipe, C=_round_value(scales.log_C(recipe), place[0]))
        return replace(recipe, C=options.penalties[place[0]])

    def add(self, places: Iterable[_Place]) -> None:
        """Scores those that are new."""
        new = [place for place in places if place not in self.outcomes]
        if self._options.searches_C:
            new = [place for place in new if SMALLEST_C <= self.candidate(place).C <= LARGEST_C]
        if new:
            self.outcomes.update(zip(new, self._score([self.candidate(place) for place in new]), strict=True))
        elif not self.outcomes:
            raise InputError("The columns are too large or too small for any --C to suit them. Add --standardize.")

    def simplest_first(self) -> list[_Place]:
        candidates = {place: self.candidate(place) for place in self.outcomes}
        return sorted(candidates, key=lambda place: (candidates[place].C, candidates[place].gamma or 0))

    def around_best(self, step: int) -> list[_Place]:
        """Good values lie along a ridge on which C rises as gamma falls, so of the corners only those two count."""
        C, gamma = max(self.simplest_first(), key=lambda place: self._merit_of(self.outcomes[place]))
        around = product(self.C.near(C, step), self.gamma.near(gamma, step))
        return [place for place in around if (place[0] - C) * (place[1] - gamma) <= 0]

    @property
    def best_merit(self) -> float:
        return max(map(self._merit_of, self.outcomes.values()))


def _round_value(log_centre: float, place: int) -> float:
    """From the series 0.1, 0.3, 1, 3, 10, which can be typed again exactly."""
    exponent, is_half = divmod(round(_DECADE * log_centre) + place, _DECADE)
    return float(f"{3 if is_half else 1}e{exponent}")
