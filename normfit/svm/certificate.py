"""The proof of a fit, by weak duality. It alone decides whether a point has converged.

Any feasible alphas give a lower bound on the optimum and any w and b an upper one, so their gap bounds the error.
"""

import math
from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import EPSILON, Floats
from normfit.svm.problem import Point, Problem

_BALANCE_TOLERANCE = 1e-12  # of |sum(alpha y)| beside sum(alpha): what rounding leaves in a long sum
_TIE_TOLERANCE = 1e-12  # sums of C that agree this closely are equal
_NEGLIGIBLE_SCORE = 1e-11  # a weight that adds less to any score moves no margin by more than the solver's rounding
_MARGIN_ROUNDING = 4 * EPSILON  # beside the sum of the magnitudes of a margin's terms
# The gap feels the distance from w to sum(alpha y x) only squared, yet a reader will put the printed w into the dual.
_WEIGHT_MISMATCH = 10  # times the tolerance, in that dual
_NEGLIGIBLE_LOSS = 1e-2  # of the tolerance: so small a loss cannot decide convergence
_MAX_OVERSHOOT = 1 / 8  # of the tolerance: scaling w by this much more uses a quarter of the allowed gap


@dataclass(frozen=True)
class Certificate:
    point: Point
    margins: Floats
    squared_norm: float  # of w
    objective: float  # the primal
    gap: float  # the duality gap, relative to the primal
    violation: float  # the largest KKT violation
    converged: bool
    scores: Floats  # as computed, before any scaling of w; a kernel's next round and certificate build on them

    @property
    def distance(self) -> tuple[bool, float, float]:
        """Sorts the better of two certificates first."""
        return not self.converged, abs(self.gap), self.violation


@dataclass(frozen=True)
class _Primal:
    weights: Floats
    intercept: float
    margins: Floats
    squared_norm: float
    loss: float  # sum(C xi)


def best_intercept(problem: Problem, scores: Floats) -> float:
    """The b that minimises the primal for these scores; where a whole interval does, its midpoint.

    The primal is piecewise linear in b. Row i adds a breakpoint at y_i p_i - score_i, where the slope rises by C_i.
    """
    breakpoints = problem.signs * problem.required_margins - scores
    is_positive = problem.signs > 0
    if problem.is_hard or problem.has_one_bound:  # the slope is 0 after one breakpoint per positive row
        count = int(np.count_nonzero(is_positive))
        partitioned = np.partition(breakpoints, count)
        return float(partitioned[:count].max() + partitioned[count]) / 2
    order = np.argsort(breakpoints)
    bounds, is_positive = problem.upper_bounds[order], is_positive[order]
    rising_slope = np.cumsum(bounds * ~is_positive)
    falling_slope = np.append(np.cumsum((bounds * is_positive)[:0:-1])[::-1], 0.0)
    first = np.argmax(rising_slope >= falling_slope * (1 - _TIE_TOLERANCE))
    last = np.argmax(rising_slope > falling_slope * (1 + _TIE_TOLERANCE))
    return float(breakpoints[order[first]] + breakpoints[order[last]]) / 2


def balanced(problem: Problem, alpha: Floats) -> Floats:
    """With sum(alpha y) = 0: the free alphas take the remainder if they can, else the heavier class shrinks."""
    imbalance = float(problem.signs @ alpha)
    if abs(imbalance) <= EPSILON * alpha.sum():
        return alpha
    to_bound = np.minimum(alpha, problem.upper_bounds - alpha)
    if abs(imbalance) < to_bound.sum():
        return np.asarray(alpha - problem.signs * to_bound * (imbalance / to_bound.sum()))
    if abs(imbalance) <= _BALANCE_TOLERANCE * alpha.sum():
        return alpha
    is_heavier = problem.signs * imbalance > 0
    shrinkage = alpha[~is_heavier].sum() / alpha[is_heavier].sum()
    return np.where(is_heavier, alpha * shrinkage, alpha)


def _kernel_scores(problem: Problem, signed_alpha: Floats, earlier: Certificate | None) -> Floats:
    """From the alphas that changed since an earlier certificate, if that is cheaper and nothing cancels."""
    assert problem.kernel
    scores = np.zeros(len(problem))
    coefficients = signed_alpha
    if earlier is not None:
        change = signed_alpha - problem.signs * earlier.point.alpha
        is_cheaper = np.count_nonzero(change) < np.count_nonzero(signed_alpha)
        if is_cheaper and np.abs(change).sum() <= np.abs(signed_alpha).sum():
            scores, coefficients = earlier.scores, change
    rows = problem.distinct_rows
    coefficients = coefficients.reshape(problem.copies, len(rows)).sum(axis=0)
    nonzero = np.flatnonzero(coefficients)
    return scores + problem.for_each_copy(problem.kernel.scores(rows, rows.take(nonzero), coefficients[nonzero]))


def _scaled_to_margin(problem: Problem, primal: _Primal, score_magnitude: float) -> _Primal:
    """Where the classes are apart, C magnifies rounding in the margins. Scaling up w and b until all are 1 ends it."""
    lowest = float(primal.margins.min())
    rounding = _MARGIN_ROUNDING * (score_magnitude + abs(primal.intercept))
    if not 0 < lowest < 1 + rounding or not problem.has_unit_margins:
        return primal
    if problem.is_hard:
        possible_loss = math.inf
    else:
        possible_loss = primal.loss + rounding * float(problem.upper_bounds[primal.margins < 1 + rounding].sum())
    if possible_loss <= _NEGLIGIBLE_LOSS * problem.tolerance * primal.squared_norm:
        return primal
    overshoot = 0.0 if problem.is_hard and lowest >= 1 else min(rounding, _MAX_OVERSHOOT * problem.tolerance)
    factor = (1 + overshoot) / min(lowest, 1.0)
    cost = (factor**2 - 1) * primal.squared_norm / 2
    if not (problem.is_hard or cost < possible_loss):
        return primal
    return _Primal(
        weights=factor * primal.weights,
        intercept=factor * primal.intercept,
        margins=np.maximum(factor * primal.margins, 1),
        squared_norm=factor**2 * primal.squared_norm,
        loss=0.0,
    )


def _without_noise(problem: Problem, weights: Floats, alpha_sum: float) -> Floats:
    """A weight that is only rounding, and changes no score, is 0."""
    magnitudes = np.abs(weights)
    changes_no_score = magnitudes * problem.column_max_abs < _NEGLIGIBLE_SCORE
    return np.where(changes_no_score & (magnitudes < problem.rounding_in_weights(alpha_sum)), 0.0, weights)


def certify(problem: Problem, alpha: Floats, weights: Floats, earlier: Certificate | None = None) -> Certificate:
    """The primal comes from `weights`, and the dual from the alphas alone."""
    alpha = balanced(problem, alpha)
    alpha_sum = float(alpha.sum())
    signed_alpha = problem.signs * alpha
    if problem.kernel:
        weights = signed_alpha
        scores = _kernel_scores(problem, signed_alpha, earlier)
        squared_norm = dual_squared_norm = float(signed_alpha @ scores)
        score_magnitude = float(np.abs(scores).max()) + alpha_sum
        mismatch = 0.0
    else:
        weights = _without_noise(problem, weights, alpha_sum)
        scores = problem.rows @ weights
        dual_weights = problem.rows.rmatvec(signed_alpha)
        squared_norm = float(weights @ weights)
        dual_squared_norm = float(dual_weights @ dual_weights)
        score_magnitude = float(np.abs(weights) @ (problem.column_max_abs + 2 * problem.offsets))
        rounding = float(np.abs(weights) @ problem.rounding_in_weights(alpha_sum))
        mismatch = abs(float(weights @ (weights - dual_weights))) - rounding

    intercept = best_intercept(problem, scores)
    margins = problem.signs * (scores + intercept)
    loss = 0.0 if problem.is_hard else float(problem.upper_bounds @ np.maximum(problem.required_margins - margins, 0))
    primal = _scaled_to_margin(problem, _Primal(weights, intercept, margins, squared_norm, loss), score_magnitude)

    is_infeasible = problem.is_hard and margins.min() <= 0
    objective = math.inf if is_infeasible else primal.squared_norm / 2 + primal.loss
    dual_objective = float(problem.required_margins @ alpha) - dual_squared_norm / 2
    gap = (objective - dual_objective) / objective if 0 < objective < math.inf else 1.0
    violation = float(problem.violations(alpha, primal.margins).max())
    is_balanced = abs(signed_alpha.sum()) <= _BALANCE_TOLERANCE * alpha_sum
    weights_match = mismatch <= _WEIGHT_MISMATCH * problem.tolerance * objective
    is_feasible = is_balanced and weights_match and violation <= problem.kkt_tolerance
    return Certificate(
        point=Point(alpha, primal.weights, primal.intercept),
        margins=primal.margins,
        squared_norm=primal.squared_norm,
        objective=objective,
        gap=gap if math.isfinite(gap) else 1.0,
        violation=violation,
        converged=bool(abs(gap) <= problem.tolerance and is_feasible),
        scores=scores,
    )
