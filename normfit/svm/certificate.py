"""The proof of a fit. It alone decides whether a point has converged.

Any feasible alphas give a lower bound on the optimum and any w and b an upper one, so their gap bounds the error.
"""

import math
from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import EPSILON, Floats
from normfit.svm.problem import Point, Problem

_BALANCE = 1e-12  # |sum(alpha y)| beside sum(alpha)
_TIE = 1e-12  # sums of C that agree this closely are equal
_IDLE_WEIGHT = 1e-13  # moves no margin by more than rounding does
_HARMLESS_SHARE = 1e-2  # of the tolerance


@dataclass(frozen=True)
class Certificate:
    point: Point
    margins: Floats
    squared_norm: float  # of w
    objective: float
    gap: float
    violation: float
    converged: bool
    scores: Floats  # as computed, before any growth of w; a kernel's next round and certificate build on them

    @property
    def distance(self) -> tuple[bool, float, float]:
        """Sorts the better of two certificates first."""
        return not self.converged, abs(self.gap), self.violation


def best_intercept(problem: Problem, scores: Floats) -> float:
    """The b that minimises the primal for these scores; where a whole interval does, its midpoint.

    Row i is on its margin at b = y_i - score_i, and each such b raises the primal's slope by C_i.
    """
    kinks, positive = problem.signs - scores, problem.signs > 0
    if problem.is_hard or np.ptp(problem.upper_bounds) == 0:
        count = int(positive.sum())
        parted = np.partition(kinks, count)
        return float(parted[:count].max() + parted[count]) / 2
    order = np.argsort(kinks)
    passed_positive = np.cumsum(positive[order])
    to_pass = (passed_positive[-1] - passed_positive) * problem.upper_bounds[positive][0]
    passed_negative = (np.arange(1, len(order) + 1) - passed_positive) * problem.upper_bounds[~positive][0]
    first = np.argmax(passed_negative >= to_pass * (1 - _TIE))
    last = np.argmax(passed_negative > to_pass * (1 + _TIE))
    return float(kinks[order[first]] + kinks[order[last]]) / 2


def balanced(problem: Problem, alpha: Floats) -> Floats:
    """With sum(alpha y) = 0: the free alphas take the remainder if they can, else the heavier class shrinks."""
    excess = float(problem.signs @ alpha)
    room = np.minimum(alpha, problem.upper_bounds - alpha)
    if abs(excess) <= EPSILON * alpha.sum():
        return alpha
    if abs(excess) < room.sum():
        return np.asarray(alpha - problem.signs * room * (excess / room.sum()))
    if abs(excess) <= _BALANCE * alpha.sum():
        return alpha
    heavier = problem.signs * excess > 0
    return np.where(heavier, alpha * (alpha[~heavier].sum() / alpha[heavier].sum()), alpha)


def _kernel_scores(problem: Problem, signed: Floats, earlier: Certificate | None) -> Floats:
    """From the alphas that changed since an earlier certificate, if that is cheaper and nothing cancels."""
    assert problem.kernel
    known, scores = (problem.signs * earlier.point.alpha, earlier.scores) if earlier else (0 * signed, 0 * signed)
    change = signed - known
    if np.count_nonzero(change) >= np.count_nonzero(signed) or np.abs(change).sum() > np.abs(signed).sum():
        change, scores = signed, 0 * signed
    moved = np.flatnonzero(change)
    return scores + problem.kernel.scores(problem.rows, problem.rows.take(moved), change[moved])


def certify(problem: Problem, alpha: Floats, weights: Floats, earlier: Certificate | None = None) -> Certificate:
    """The primal comes from `weights`, and the dual from the alphas alone."""
    alpha = balanced(problem, alpha)
    signed = problem.signs * alpha
    if problem.kernel:
        weights, scores = signed, _kernel_scores(problem, signed, earlier)
        squared_norm = dual_norm = float(signed @ scores)
        magnitude = float(np.abs(scores).max() + alpha.sum())
    else:
        sizes = np.abs(weights)
        idle = (sizes * problem.reach < _IDLE_WEIGHT) & (sizes < problem.rounding_in_weights(alpha.sum()))
        weights = np.where(idle, 0.0, weights)
        scores, rebuilt = problem.rows @ weights, problem.rows.rmatvec(signed)
        squared_norm, dual_norm = float(weights @ weights), float(rebuilt @ rebuilt)
        magnitude = float(sizes @ (problem.reach + 2 * problem.offsets))
    intercept = best_intercept(problem, scores)
    margins = problem.signs * (scores + intercept)
    lowest = float(margins.min())
    loss = 0.0 if problem.is_hard else float(problem.upper_bounds @ np.maximum(1 - margins, 0))

    # Where the classes are apart, C magnifies rounding in the margins. Growing w and b until all reach 1 removes it.
    rounding = 4 * EPSILON * (magnitude + abs(intercept))
    at_risk = math.inf if problem.is_hard else rounding * float(problem.upper_bounds[margins < 1 + rounding].sum())
    matters = loss + at_risk > _HARMLESS_SHARE * problem.tolerance * squared_norm
    if 0 < lowest < 1 + rounding and matters:
        spare = 0.0 if problem.is_hard and lowest >= 1 else min(rounding, problem.tolerance / 8)
        growth = (1 + spare) / min(lowest, 1.0)
        if problem.is_hard or (growth**2 - 1) * squared_norm / 2 < loss + at_risk:
            weights, intercept, margins = growth * weights, growth * intercept, np.maximum(growth * margins, 1)
            squared_norm, loss = growth**2 * squared_norm, 0.0

    primal = math.inf if problem.is_hard and lowest <= 0 else squared_norm / 2 + loss
    dual = float(alpha.sum()) - dual_norm / 2
    gap = (primal - dual) / primal if 0 < primal < math.inf else 1.0
    violation = float(problem.violations(alpha, margins).max())
    is_balanced = abs(signed.sum()) <= _BALANCE * alpha.sum()
    converged = bool(abs(gap) <= problem.tolerance and is_balanced and violation <= problem.kkt_tolerance)
    point, gap = Point(alpha, weights, intercept), gap if math.isfinite(gap) else 1.0
    return Certificate(point, margins, squared_norm, primal, gap, violation, converged, scores)
