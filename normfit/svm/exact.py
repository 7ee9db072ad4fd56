"""The exact solve, an active-set method: once it is known which alphas are free, the KKT conditions are linear.

    y_i (w.x_i + b) = p_i on each free row,   w = sum(alpha y x),   sum(alpha y) = 0

They are solved by iterative refinement on a slightly regularised system, since they may be singular.
"""

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.svm.newton import MAX_UNKNOWNS, newton_system, unknowns
from normfit.svm.problem import Point, Problem

# D, beside a typical alpha. It is finite so that more rows on the margin than columns share the change evenly.
_ROW_WEIGHT = 1e8
_REFINEMENTS = 4  # each gains up to that factor in accuracy
_MAX_ROUNDS = 8  # from a point near the optimum, the free set settles in fewer
_NEGLIGIBLE_VIOLATION = 1e-11  # rounding in a margin
_BOUND_TOLERANCE = 1e-12  # of the free alphas' mean: an alpha this near a bound is on it but for rounding


def weight_residual(problem: Problem, weights: Floats, dual_weights: Floats, alpha_sum: float) -> Floats:
    """w - sum(alpha y x), without the part that is only rounding, which would disturb the margins."""
    residual = weights - dual_weights
    return np.where(np.abs(residual) > problem.rounding_in_weights(alpha_sum), residual, 0.0)


def _solve_free(problem: Problem, point: Point, is_free: Bools) -> Point:
    rows = np.flatnonzero(is_free)
    free = problem.take(rows)
    alpha = point.alpha.copy()
    weights, intercept = point.weights, point.intercept
    fixed_signed_alpha = np.where(is_free, 0.0, problem.signs * alpha)
    fixed_weights = problem.rows.rmatvec(fixed_signed_alpha)
    fixed_imbalance = float(fixed_signed_alpha.sum())
    typical_alpha = float(alpha[rows].mean() or alpha.max() or problem.upper_bounds.min())
    system = newton_system(free.rows, free.signs, np.full(len(rows), _ROW_WEIGHT * typical_alpha))
    for _ in range(_REFINEMENTS):
        signed_alpha = free.signs * alpha[rows]
        dual_weights = fixed_weights + free.rows.rmatvec(signed_alpha)
        step = system.solve(
            margin_residual=free.required_margins - free.margins(weights, intercept),
            weight_residual=weight_residual(problem, weights, dual_weights, float(np.abs(alpha).sum())),
            imbalance=fixed_imbalance + float(signed_alpha.sum()),
        )
        alpha[rows] += step.alpha
        weights = weights + step.weights
        intercept += step.intercept
    return Point(alpha, weights, intercept)


def realigned(problem: Problem, point: Point) -> Point:
    """The same w, with the free alphas nudged until they add up to it again, each by its distance to a bound."""
    rows = np.flatnonzero(problem.is_free(point.alpha))
    if not len(rows):
        return point
    free = problem.take(rows)
    alpha = point.alpha.copy()
    to_bound = np.minimum(alpha[rows], free.upper_bounds - alpha[rows])
    system = newton_system(free.rows, free.signs, _ROW_WEIGHT * to_bound)
    for _ in range(_REFINEMENTS):
        signed_alpha = problem.signs * alpha
        step = system.solve(
            margin_residual=np.zeros(len(rows)),
            weight_residual=point.weights - problem.rows.rmatvec(signed_alpha),
            imbalance=float(signed_alpha.sum()),
        )
        alpha[rows] = np.clip(alpha[rows] + step.alpha, 0, free.upper_bounds)
    return Point(alpha, point.weights, point.intercept)


def solve_exactly(problem: Problem, point: Point) -> Point:
    """Alphas that overshoot are fixed at their bound and violators are freed, for as long as that settles down."""
    is_free = problem.is_free(point.alpha)
    last_changes = len(problem) + 1
    for _ in range(_MAX_ROUNDS):
        if not is_free.any():
            return Point(point.alpha, problem.rows.rmatvec(problem.signs * point.alpha), point.intercept)
        if unknowns(int(is_free.sum()), problem.rows.width) > MAX_UNKNOWNS:
            break
        point = _solve_free(problem, point, is_free)

        mean_alpha = float(np.minimum(np.abs(point.alpha), problem.upper_bounds)[is_free].mean())
        at_zero = is_free & (point.alpha <= _BOUND_TOLERANCE * mean_alpha)
        at_upper_bound = is_free & (point.alpha >= problem.upper_bounds - _BOUND_TOLERANCE * mean_alpha)
        alpha = np.select([at_zero, at_upper_bound], [0.0, problem.upper_bounds], default=point.alpha)
        point = Point(alpha, point.weights, point.intercept)

        violations = problem.violations(alpha, problem.margins(point.weights, point.intercept))
        freed = ~is_free & (violations > _NEGLIGIBLE_VIOLATION)
        fixed = at_zero | at_upper_bound
        changes = int((fixed | freed).sum())
        is_diverging = changes > 2 * last_changes
        if not changes or is_diverging:
            break
        is_free = (is_free & ~fixed) | freed
        last_changes = changes
    return point
