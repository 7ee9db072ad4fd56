"""The fallback: Mehrotra's predictor-corrector interior-point method, a few dozen Newton steps at any scale.

Beside w, b and alpha it keeps, all above zero: room = C - alpha, the slack xi, and surplus = margin - p + xi.
The products alpha * surplus and room * xi are driven to zero together.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.svm.exact import solve_exactly
from normfit.svm.newton import newton_system, unknowns
from normfit.svm.problem import Point, Problem

_MAX_STEPS = 150
_MAX_PIVOTS = 10
_TO_BOUNDARY = 0.995  # of the longest step that keeps everything above zero
_NEAR = 1e-7  # from this relative gap on, it shows which alphas are heading for a bound
_EXHAUSTED = 1e-17  # a relative gap below rounding


def _longest_step(values: Floats, changes: Floats) -> float:
    return 1 / max(float(-(changes / values).min()), 1e-300)


def _snapped(duals: Floats, upper_bounds: Floats, to_bound: Bools) -> Floats:
    at_zero, at_upper_bound = to_bound & (duals < duals[::-1])
    return np.where(at_zero, 0.0, np.where(at_upper_bound, upper_bounds, np.minimum(duals[0], upper_bounds)))


def interior_points(problem: Problem) -> Iterator[Point]:
    """Ever better points, with their alphas moved onto the bounds that they are heading for."""
    rows, upper_bounds = problem.rows, problem.upper_bounds
    inner = rows.inner(rows) if unknowns(len(rows), rows.width) <= rows.width else None
    # duals = (alpha, room) and slacks = (surplus, xi), so that their product holds both conditions.
    duals = np.stack([upper_bounds / 2, upper_bounds / 2])
    slacks = np.full((2, len(problem)), 2.0)
    point = Point(duals[0], np.zeros(rows.width), 0.0)
    for _ in range(_MAX_STEPS):
        ratios = slacks / duals
        system = newton_system(rows, problem.signs, 1 / (ratios[0] + ratios[1]), inner)
        weight_residual = problem.weight_residual(point)
        shortfalls = problem.required_margins - problem.margins(point.weights, point.intercept) + slacks[0] - slacks[1]
        gap = float(np.vdot(duals, slacks))
        wanted = -slacks
        for is_corrector in (False, True):
            step = system.solve(shortfalls + wanted[0] - wanted[1], weight_residual, float(problem.signs @ point.alpha))
            dual_changes = np.stack([step.alpha, -step.alpha])
            slack_changes = wanted - ratios * dual_changes
            longest = min(_longest_step(duals, dual_changes), _longest_step(slacks, slack_changes))
            length = min(1.0, longest * (_TO_BOUNDARY if is_corrector else 1))
            new_duals, new_slacks = duals + length * dual_changes, slacks + length * slack_changes
            new_gap = float(np.vdot(new_duals, new_slacks))
            if not is_corrector:
                centre = (new_gap / gap) ** 3 * gap / duals.size
                wanted = (centre - dual_changes * slack_changes) / duals - slacks
        if not np.isfinite(new_gap) or new_gap <= 0:
            return
        is_vanishing = new_duals / duals < new_slacks / slacks
        duals, slacks = new_duals, new_slacks
        point = Point(duals[0], point.weights + length * step.weights, point.intercept + length * step.intercept)
        if new_gap < _NEAR * point.alpha.sum():
            if exact := solve_exactly(
                problem, replace(point, alpha=_snapped(duals, upper_bounds, is_vanishing)), _MAX_PIVOTS
            ):
                yield exact
            # Where many rows are almost on the margin, move only the alphas that the certificate would not accept.
            yield replace(point, alpha=_snapped(duals, upper_bounds, slacks > problem.kkt_tolerance / 4))
        if new_gap < _EXHAUSTED * point.alpha.sum():
            return
