"""The exact solve: once it is known which alphas are free, their margins of 1 are linear equations."""

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.svm.newton import MOST_UNKNOWNS, NewtonSystem, unknowns
from normfit.svm.problem import Point, Problem

# Finite, so that more rows on the margin than columns share the change evenly. Each refinement gains this factor.
_STIFFNESS = 1e8
_REFINEMENTS = 4
_ROUNDS = 8
_SLIGHT = 1e-11  # a violation this small is rounding
_AT_BOUND = 1e-12  # of the free alphas' mean


def drift_of(problem: Problem, weights: Floats, rebuilt: Floats, alpha_sum: float) -> Floats:
    """w - sum(alpha y x), without the part that is only rounding, which would shake the margins."""
    drift = weights - rebuilt
    return np.where(np.abs(drift) > problem.rounding_in_weights(alpha_sum), drift, 0.0)


def _solve_free(problem: Problem, point: Point, free: Bools) -> Point:
    rows = np.flatnonzero(free)
    part, alpha, weights, intercept = problem.take(rows), point.alpha.copy(), point.weights, point.intercept
    fixed = problem.signs * alpha * ~free
    fixed_weights, fixed_sum = problem.rows.rmatvec(fixed), float(fixed.sum())
    typical = float(alpha[rows].mean() or alpha.max() or problem.upper_bounds.min())
    system = NewtonSystem(part.rows, part.signs, np.full(len(rows), _STIFFNESS * typical))
    for _ in range(_REFINEMENTS):
        signed = part.signs * alpha[rows]
        drift = drift_of(problem, weights, fixed_weights + part.rows.rmatvec(signed), float(np.abs(alpha).sum()))
        shortfall = 1 - part.signs * (part.rows @ weights + intercept)
        change, move, shift = system.solve(shortfall, drift, fixed_sum + float(signed.sum()))
        alpha[rows] += change
        weights, intercept = weights + move, intercept + shift
    return Point(alpha, weights, intercept)


def realigned(problem: Problem, point: Point) -> Point:
    """The same w, with the free alphas nudged until they add up to it again, each in proportion to its room."""
    rows = np.flatnonzero(problem.is_free(point.alpha))
    if not len(rows):
        return point
    part, alpha = problem.take(rows), point.alpha.copy()
    system = NewtonSystem(part.rows, part.signs, _STIFFNESS * np.minimum(alpha[rows], part.upper_bounds - alpha[rows]))
    for _ in range(_REFINEMENTS):
        signed = problem.signs * alpha
        change, _, _ = system.solve(np.zeros(len(rows)), point.weights - problem.rows.rmatvec(signed), signed.sum())
        alpha[rows] = np.clip(alpha[rows] + change, 0, part.upper_bounds)
    return Point(alpha, point.weights, point.intercept)


def solve_exactly(problem: Problem, point: Point) -> Point:
    """Alphas that overshoot are fixed at their bound and violators are freed, for as long as that settles down."""
    free, changes = problem.is_free(point.alpha), len(problem) + 1
    for _ in range(_ROUNDS):
        if not free.any():
            return Point(point.alpha, problem.rows.rmatvec(problem.signs * point.alpha), point.intercept)
        if unknowns(int(free.sum()), problem.rows.width) > MOST_UNKNOWNS:
            break
        point = _solve_free(problem, point, free)
        near = _AT_BOUND * float(np.minimum(np.abs(point.alpha), problem.upper_bounds)[free].mean())
        at_zero, at_upper_bound = free & (point.alpha <= near), free & (point.alpha >= problem.upper_bounds - near)
        alpha = np.where(at_zero, 0.0, np.where(at_upper_bound, problem.upper_bounds, point.alpha))
        point = Point(alpha, point.weights, point.intercept)
        margins = problem.signs * (problem.rows @ point.weights + point.intercept)
        freed = ~free & (problem.violations(alpha, margins) > _SLIGHT)
        before, changes = changes, int((at_zero | at_upper_bound | freed).sum())
        if not changes or changes > 2 * before:
            break
        free = (free & ~at_zero & ~at_upper_bound) | freed
    return point
