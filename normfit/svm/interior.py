"""Mehrotra's predictor-corrector interior-point method: a few dozen Newton steps, whatever the columns' scales.

Beside w, b and alpha it keeps, all above zero: room = C - alpha, the slack xi, and surplus = margin - 1 + xi.
The products alpha * surplus and room * xi are driven to zero together.
"""

from collections.abc import Iterator

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.svm.exact import weight_residual
from normfit.svm.newton import newton_system, unknowns
from normfit.svm.problem import Point, Problem

_MOST_STEPS = 150
_TO_BOUNDARY = 0.995
_NEAR = 1e-7  # from this relative gap on, it shows which alphas are heading for a bound
_EXHAUSTED = 1e-17


def _longest_step(values: Floats, changes: Floats) -> float:
    return 1 / max(float(-(changes / values).min()), 1e-300)


def _snapped(duals: Floats, upper_bounds: Floats, to_bound: Bools) -> Floats:
    at_zero, at_upper_bound = to_bound & (duals < duals[::-1])
    return np.where(at_zero, 0.0, np.where(at_upper_bound, upper_bounds, np.minimum(duals[0], upper_bounds)))


def interior_points(problem: Problem, fixed_weights: Floats, fixed_signed: Floats) -> Iterator[tuple[Point, Floats]]:
    """Ever better points, with their alphas moved onto the bounds that they are heading for.

    Where many rows are almost on the margin that guess is unsafe, so each point comes with cautious alphas too:
    only those are moved that the certificate would not accept between the bounds.

    Rows outside the problem add `fixed_weights` to w, with the signed alphas `fixed_signed`.
    """
    rows, signs, upper_bounds = problem.rows, problem.signs, problem.upper_bounds
    fixed_sum, fixed_size = float(fixed_signed.sum()), float(np.abs(fixed_signed).sum())
    inner = rows.inner(rows) if unknowns(len(rows), rows.width) <= rows.width else None
    # duals = (alpha, room) and slacks = (surplus, xi), so that their product holds both conditions.
    duals, slacks = np.stack([upper_bounds / 2, upper_bounds / 2]), np.full((2, len(problem)), 2.0)
    weights, intercept = np.zeros(rows.width), 0.0
    for _ in range(_MOST_STEPS):
        alpha, ratios = duals[0], slacks / duals
        signed, size = signs * alpha, fixed_size + float(alpha.sum())
        drift = weight_residual(problem, weights, fixed_weights + rows.rmatvec(signed), size)
        imbalance = fixed_sum + float(signed.sum())
        shortfall = 1 - signs * (rows @ weights + intercept) + slacks[0] - slacks[1]
        system = newton_system(rows, signs, 1 / (ratios[0] + ratios[1]), inner)

        gap, wanted = float(np.vdot(duals, slacks)), -slacks
        for is_corrector in (False, True):
            change, move, shift = system.solve(shortfall + wanted[0] - wanted[1], drift, imbalance)
            dual_changes = np.stack([change, -change])
            slack_changes = wanted - ratios * dual_changes
            longest = min(_longest_step(duals, dual_changes), _longest_step(slacks, slack_changes))
            stride = min(1.0, longest * (_TO_BOUNDARY if is_corrector else 1))
            new_duals, new_slacks = duals + stride * dual_changes, slacks + stride * slack_changes
            new_gap = float(np.vdot(new_duals, new_slacks))
            if not is_corrector:
                centre = (new_gap / gap) ** 3 * gap / duals.size
                wanted = (centre - dual_changes * slack_changes) / duals - slacks
        if not np.isfinite(new_gap) or new_gap <= 0:
            return
        vanishing = new_duals / duals < new_slacks / slacks
        duals, slacks, weights, intercept = new_duals, new_slacks, weights + stride * move, intercept + stride * shift
        if new_gap < _NEAR * float(alpha.sum()):
            point = Point(_snapped(duals, upper_bounds, vanishing), weights, intercept)
            yield point, _snapped(duals, upper_bounds, slacks > problem.kkt_tolerance / 4)
        if new_gap < _EXHAUSTED * size:
            return
