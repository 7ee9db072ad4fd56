"""The exact finish, a parametric active-set method. Given which alphas are free, the KKT conditions are linear:

    y_i (w.x_i + b) = p_i on each free row,   w = sum(alpha y x),   sum(alpha y) = 0

The point moves straight towards their solution. Where a free alpha meets its bound on the way, or another row its
margin, that row changes sides: a pivot. The equations may be singular, so they are slightly regularised, and refined.
"""

import math

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.svm.newton import NewtonSystem, Step, newton_system
from normfit.svm.problem import Point, Problem

# D, beside a row's distance to its bounds. It is finite, so that more free rows than columns share a change.
_ROW_WEIGHT = 1e10
_LEAST_ROOM = 1e-3  # of a typical alpha, so that a row that was just freed is held to its margin too
_REFINEMENTS = 3  # each gains up to the row weight in accuracy
_NEGLIGIBLE_VIOLATION = 1e-11  # rounding in a margin
_BOUND_TOLERANCE = 1e-12  # of a typical alpha: one this near a bound is on it but for rounding


def solve_exactly(problem: Problem, point: Point, max_pivots: int, *, all_at_once: bool = False) -> Point | None:
    """None if it takes more pivots.

    With `all_at_once`, a pivot takes the whole step and changes every row that it passes. That needs fewer of them, but
    may go astray.
    """
    path = _Path(problem, point)
    for _ in range(max_pivots + 1):
        rows, system = path.equations()
        for _ in range(_REFINEMENTS):
            if path.advance(rows, system, all_at_once=all_at_once):
                break
        else:
            return path.end()
    return None


class _Path:
    def __init__(self, problem: Problem, point: Point) -> None:
        self._problem = problem
        self._point = Point(point.alpha.copy(), point.weights, point.intercept)
        self._is_free = problem.is_free(point.alpha)
        # How far each row at a bound is from wanting to leave it. One that wants to already is eased in on the way.
        self._clearance = np.abs(self._excess())
        free_alpha = point.alpha[self._is_free]
        self._typical_alpha = float(free_alpha.mean() if len(free_alpha) else problem.upper_bounds.min())

    def _excess(self) -> Floats:
        return self._problem.margins(self._point.weights, self._point.intercept) - self._problem.required_margins

    def _sides(self) -> Floats:
        """1 for a row at a bound whose margin must be at least p, and -1 if at most."""
        return np.where(self._point.alpha == 0, 1.0, -1.0)

    def equations(self) -> tuple[Ints, NewtonSystem]:
        problem = self._problem
        if not self._is_free.any():
            self._free_one_row()
        rows = np.flatnonzero(self._is_free)
        alpha = self._point.alpha[rows]
        room = np.minimum(np.minimum(alpha, problem.upper_bounds[rows] - alpha), self._typical_alpha)
        row_weights = _ROW_WEIGHT * (room + _LEAST_ROOM * self._typical_alpha)
        return rows, newton_system(problem.rows.take(rows), problem.signs[rows], row_weights)

    def _free_one_row(self) -> None:
        """b moves until it meets a row that can take up sum(alpha y)."""
        point, signs = self._point, self._problem.signs
        direction = math.copysign(1, signs @ point.alpha)
        approach = -self._sides() * signs * direction
        row = int(np.argmin(np.where(approach > 0, self._clearance, np.inf)))
        distance = float(self._clearance[row])
        self._point = Point(point.alpha, point.weights, point.intercept + direction * distance)
        self._clearance -= approach * distance
        self._is_free[row] = True

    def advance(self, rows: Ints, system: NewtonSystem, *, all_at_once: bool) -> bool:
        """Whether the step ended in a pivot."""
        problem, point, excess = self._problem, self._point, self._excess()
        step = system.solve(-excess[rows], problem.weight_residual(point), float(problem.signs @ point.alpha))
        final_clearance = self._sides() * (excess + problem.margins(step.weights, step.intercept))
        limits = self._limits(rows, step, final_clearance)
        length = 1.0 if all_at_once else min(float(limits.min()), 1.0)
        pivots = np.flatnonzero(limits < np.inf) if all_at_once else np.flatnonzero(limits <= length)[:1]

        alpha = point.alpha
        alpha[rows] = np.clip(alpha[rows] + length * step.alpha, 0, problem.upper_bounds[rows])
        self._point = Point(alpha, point.weights + length * step.weights, point.intercept + length * step.intercept)
        self._clearance = np.maximum(self._clearance + length * (final_clearance - self._clearance), 0)
        if len(pivots):
            stopped = pivots[self._is_free[pivots]]
            alpha[stopped] = problem.upper_bounds[stopped] * (step.alpha[np.searchsorted(rows, stopped)] > 0)
            self._clearance[stopped] = 0
            self._is_free[pivots] ^= True
        return len(pivots) > 0

    def _limits(self, rows: Ints, step: Step, final_clearance: Floats) -> Floats:
        """The share of the step at which each row would change sides; infinite if it never would."""
        limits = np.full(len(final_clearance), np.inf)
        crosses = ~self._is_free & (final_clearance < -_NEGLIGIBLE_VIOLATION)
        limits[crosses] = self._clearance[crosses] / (self._clearance[crosses] - final_clearance[crosses])
        alpha = self._point.alpha[rows]
        room = np.where(step.alpha > 0, self._problem.upper_bounds[rows] - alpha, alpha)
        overshoots = np.abs(step.alpha) > room + _BOUND_TOLERANCE * self._typical_alpha
        limits[rows[overshoots]] = room[overshoots] / np.abs(step.alpha[overshoots])
        return limits

    def end(self) -> Point:
        alpha, bounds = self._point.alpha, self._problem.upper_bounds
        tolerance = _BOUND_TOLERANCE * np.minimum(self._typical_alpha, bounds)
        alpha = np.where(alpha <= tolerance, 0.0, np.where(alpha >= bounds - tolerance, bounds, alpha))
        return Point(alpha, self._point.weights, self._point.intercept)
