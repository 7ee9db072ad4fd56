"""A generalised linear model by iteratively reweighted least squares, which for a canonical link is Newton's method.

    minimise deviance(b) + b'P b,   by steps   (X'WX + P) step = X'(y - mean) - P b

W holds each row's variance times its weight. A step is one pass over the rows, and is halved if the objective rose.

There is no minimum if the rows are separated: along some direction, no row fits worse and some fit better without end.
The steps then turn into that direction. Separation is reported only once a pass has checked it on every row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol, TypeVar

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints, row_sums_of_squares
from normfit.numerics.double_double import DoubleDoubleMatrix, Number, add_in_place, in_precision_of, rounded
from normfit.numerics.matrix import Matrix
from normfit.regression.basis import Basis
from normfit.regression.families import Family
from normfit.regression.moments import Moments
from normfit.regression.solve import Solution, solve

MAX_PASSES = 200  # a sound fit takes about 6; a wild cell, or a tiny ridge on separated rows, can take 100
_USUAL_PASSES = 8  # after so many, each step is tested as a direction of separation
# A move is the largest change that a step made in a row's linear predictor, relative to 1 plus its size.
_FINAL_MOVE = 1e-6  # the error that is left is about its square
_SETTLED_MOVE = 1e-3  # separated rows move by 1 or more in each pass, so never by as little as this
_FINAL_STEP = 1e-9  # once settled: the RMS of the next step, and so the relative error of X'WX
_SAFE_CHANGE = 0.5  # a step that changes no linear predictor by more than this lowers the objective
_LONGEST_RETRY = 20.0  # a step that failed is cut at once to this change, where halving would take many passes
_OBJECTIVE_ROUNDING = 1e-12
_MAX_CONDITION = 1e6  # up to here, X'WX in doubles leaves the standard errors 10 digits
_NEGLIGIBLE_PART = 1e-7  # of a direction; it is what remains of the weights that do converge
_TIE = 1e-10  # a row this near the separating plane, relative to its own terms, lies on it

Value = TypeVar("Value")


@dataclass(frozen=True)
class Batch:
    design: Matrix
    outcomes: Floats
    offsets: Floats
    weights: Floats

    def take(self, rows: Ints | slice) -> "Batch":
        return Batch(self.design.take(rows), self.outcomes[rows], self.offsets[rows], self.weights[rows])

    def sum(self, task: Callable[["Batch"], Value]) -> Value:
        return task(self)


class Batches(Protocol):
    def sum(self, task: Callable[[Batch], Value]) -> Value:
        """One pass."""


class Separated(Exception):
    def __init__(self, direction: Floats) -> None:
        self.direction = direction


def weighted_moments(design: Matrix, weights: Floats, *, exact: bool) -> Moments:
    """Of the design alone."""
    gram: Number
    if exact:
        precise = DoubleDoubleMatrix(design, design.scale_rows(np.zeros(len(design))))
        gram = precise.cross(precise.scale_rows(weights))
    else:
        gram = design.gram(weights)
    return Moments(list(range(design.width)), gram, len(design), float(weights.sum()), log_weights=0.0)


def factorised(moments: Moments, basis: Basis, columns: Bools, penalties: Floats) -> Solution:
    """The factors of these columns' moments. Right sides go through its root, so its target is a mere placeholder."""
    width = len(columns)
    gram = in_precision_of(moments.gram, np.zeros((width + 1, width + 1)))
    gram[width, width] = 1
    add_in_place(gram, (slice(width), slice(width)), moments.gram)
    rows = moments.rows
    if penalties.any():
        gram = basis.penalised(gram, np.append(penalties, 0.0))
        rows += width  # a ridge is one more row for each column
    is_used = np.append(columns, True)
    gram = gram * np.outer(is_used, is_used).astype(np.float64)
    basis = replace(basis, has_intercept=basis.has_intercept and bool(columns[0]))
    solution = solve(replace(moments, keys=range(width + 1), gram=gram, rows=rows), basis)
    return replace(solution, is_penalised=bool(penalties.any()))


def is_imprecise(solution: Solution) -> bool:
    """Whether moments in doubles leave its rank or its inverse in doubt."""
    if not isinstance(solution.moments.gram, np.ndarray):
        return False
    diagonal = solution.diagonal[:-1]
    condition = (row_sums_of_squares(solution.root) * diagonal).max()
    return bool((~solution.kept & (diagonal > 0)).any() or condition > _MAX_CONDITION)


@dataclass(frozen=True)
class _Sums:
    """What a pass finds at some coefficients."""

    deviance: float
    moments: Moments
    score: Floats  # X'(y - mean)
    change: float  # the largest in a linear predictor, by the step that led here
    move: float

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            deviance=self.deviance + other.deviance,
            moments=self.moments + other.moments,
            score=self.score + other.score,
            change=max(self.change, other.change),
            move=max(self.move, other.move),
        )


def _sums(family: Family, coefficients: Floats, step: Floats, batch: Batch, *, exact: bool) -> _Sums:
    linear = batch.design @ coefficients + batch.offsets
    changes = np.abs(batch.design @ step)
    with np.errstate(over="ignore", invalid="ignore"):  # a step that overflows is halved
        errors, variances = family.errors_and_variances(batch.outcomes, linear)
        return _Sums(
            deviance=float(batch.weights @ family.deviances(batch.outcomes, linear)),
            moments=weighted_moments(batch.design, batch.weights * variances, exact=exact),
            score=batch.design.rmatvec(batch.weights * errors),
            change=float(changes.max()),
            move=float((changes / (1 + np.abs(linear))).max()),
        )


def _better_and_worse(family: Family, directions: Floats, batch: Batch) -> Ints:
    """For each direction, a column: how many rows fit ever better along it, and how many in the end fit worse."""
    changes = batch.design @ directions
    is_moved = np.abs(changes) > _TIE * (batch.design.absolute() @ np.abs(directions))
    is_better = family.open_sides(batch.outcomes)[:, None] * changes > 0
    return np.stack([(is_moved & is_better).sum(axis=0), (is_moved & ~is_better).sum(axis=0)])


@dataclass(frozen=True)
class Estimate:
    coefficients: Floats  # of the centred design
    deviance: float
    information: Solution  # the factors of X'WX, with any penalty
    converged: bool


@dataclass(frozen=True)
class Problem:
    family: Family
    rows: Batches
    basis: Basis
    columns: Bools  # those to fit, which are independent; the others keep a coefficient of 0
    penalties: Floats  # on the squares of the coefficients in the file's terms
    norms: Floats  # of the design's columns

    @cached_property
    def _ridge(self) -> Floats:
        """P."""
        size = len(self.columns) + 1
        return rounded(self.basis.penalised(np.zeros((size, size)), np.append(self.penalties, 0.0)))[:-1, :-1]

    def minimise(self, start: Floats, *, is_rough: bool = False) -> Estimate:
        """Raises Separated if there is no minimum, and OverflowError if no coefficients give a finite deviance.

        A rough fit, which is only a start for another, ends sooner and gives up sooner.
        """
        coefficients, step = np.zeros(len(start)), start
        objective = math.inf
        estimate = None
        is_newton_step = exact = False
        for passes in range(1, (2 * _USUAL_PASSES if is_rough else MAX_PASSES) + 1):
            trial = coefficients + step
            sums = self.rows.sum(partial(_sums, self.family, trial, step, exact=exact))
            shrinkage = self._ridge @ trial if self.penalties.any() else np.zeros(len(trial))
            trial_objective = sums.deviance + float(trial @ shrinkage)
            has_risen = sums.change > _SAFE_CHANGE and trial_objective > objective * (1 + _OBJECTIVE_ROUNDING)
            if has_risen or not (math.isfinite(trial_objective) and np.isfinite(rounded(sums.moments.gram)).all()):
                step = step * (_LONGEST_RETRY / max(sums.change, 2 * _LONGEST_RETRY))
                is_newton_step = False
                continue
            information = factorised(sums.moments, self.basis, self.columns, self.penalties)
            if is_imprecise(information):
                exact = True
                continue

            coefficients, objective = trial, trial_objective
            effects = (sums.score - shrinkage) @ information.root
            step = information.root @ effects
            is_step_final = effects @ effects <= _FINAL_STEP**2 * sums.moments.total_weight
            has_settled = sums.move <= _FINAL_MOVE or (sums.move <= _SETTLED_MOVE and (is_step_final or is_rough))
            if is_newton_step and has_settled and (information.kept == self.columns).all():
                return Estimate(coefficients + step, sums.deviance, information, converged=True)
            if passes >= _USUAL_PASSES and not self.penalties.any():
                self._check_overlap([step, coefficients])
            estimate = Estimate(coefficients, sums.deviance, information, converged=False)
            is_newton_step = True
        if estimate is None:
            raise OverflowError
        return estimate

    def _check_overlap(self, candidates: list[Floats]) -> None:
        directions = np.column_stack(candidates)
        parts = np.abs(directions) * self.norms[:, None]
        directions[parts < _NEGLIGIBLE_PART * parts.max(axis=0)] = 0
        better, worse = self.rows.sum(partial(_better_and_worse, self.family, directions))
        for index in np.flatnonzero((better > 0) & (worse == 0)):
            raise Separated(directions[:, index])
