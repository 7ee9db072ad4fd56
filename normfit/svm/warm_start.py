"""A start for the ascent, where ascent alone would stall: the interior-point method on the rows near the margin."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.options import Progress
from normfit.svm.certificate import Certificate, best_intercept, certify
from normfit.svm.exact import realigned, solve_exactly
from normfit.svm.interior import interior_points
from normfit.svm.problem import Point, Problem
from normfit.svm.smoothing import rough_weights

_MOST_ROUNDS = 12
_WORTH_NARROWING = 3  # times the working rows


def _smallest(values: Floats, count: int) -> Ints:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))


def _first_guess(problem: Problem, start: Point | None, count: int) -> tuple[Floats, Bools]:
    """Alphas of 0 or C from a rough w, and the rows whose alphas are in doubt.

    With the best b for that w, the rows in doubt can always make up sum(alpha y) = 0.
    """
    scores = problem.rows @ rough_weights(problem, start, count)
    margins = problem.signs * (scores + best_intercept(problem, scores))
    distances, working = np.abs(margins - 1), np.zeros(len(problem), bool)
    working[_smallest(distances, count)] = True
    for members in (np.flatnonzero(problem.signs > 0), np.flatnonzero(problem.signs < 0)):
        working[members[_smallest(distances[members], problem.rows.width + 1)]] = True
    # Rows tied at the margin take C in turn, for as long as the classes are out of balance.
    order = np.argsort(problem.signs - scores, kind="stable")
    below = np.empty(len(problem), bool)
    below[order] = np.cumsum(problem.upper_bounds[order]) <= problem.upper_bounds[problem.signs > 0].sum()
    pivot = int(below.sum())
    working[order[max(pivot - count // 4, 0) : pivot + count // 4]] = True
    return problem.upper_bounds * (below == (problem.signs < 0)), working


def _candidates(problem: Problem, point: Point, rows: Ints, cautious: Floats) -> Iterator[Point]:
    yield solve_exactly(problem, point)
    alpha = point.alpha.copy()
    alpha[rows] = cautious
    yield replace(point, alpha=alpha)
    yield realigned(problem, replace(point, alpha=alpha))


def warm_start(problem: Problem, start: Point | None, progress: Progress) -> Certificate | None:
    """The best point found. `start` is the solution of a similar problem, if there is one."""
    count = max(10 * (problem.rows.width + 1), int(6 * math.sqrt(len(problem))), 500)
    alpha, working = np.zeros(len(problem)), np.ones(len(problem), bool)
    if len(problem) > _WORTH_NARROWING * count:
        alpha, working = _first_guess(problem, start, count)
    best = None
    for round_number in range(_MOST_ROUNDS):
        progress("Warm start", None)
        rows, fixed = np.flatnonzero(working), problem.signs * alpha * ~working
        part = problem if working.all() else problem.take(rows)
        misplaced = np.zeros(0, np.intp)
        for point, cautious in interior_points(part, problem.rows.rmatvec(fixed), fixed):
            alpha[rows] = point.alpha
            margins = problem.signs * (problem.rows @ point.weights + point.intercept)
            violations = problem.violations(alpha, margins) * ~working
            misplaced = np.flatnonzero(violations > problem.kkt_tolerance)
            if len(misplaced) and not working.all():
                working[misplaced[_smallest(-violations[misplaced], int(working.sum()))]] = True
                working[_smallest(np.abs(margins - 1), count)] = True
                break
            for candidate in _candidates(problem, replace(point, alpha=alpha.copy()), rows, cautious):
                found = certify(problem, candidate.alpha, candidate.weights)
                best = found if best is None or found.distance < best.distance else best
                if found.converged:
                    return found
        if part is problem:
            break
        if not len(misplaced) or round_number == _MOST_ROUNDS - 2:
            working[:] = True
    return best
