"""One two-class linear fit.

1. With many rows, a head start finds those near the margin, and the next steps work on these alone.
2. Rounds of coordinate ascent sort the alphas into those at 0, those at C and the free ones.
3. Once a round changes few of them, the exact finish solves for the free ones.
4. If the ascent stalls, the interior-point method takes over.

After each step, the certificate alone says whether the fit is done.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.svm.certificate import Certificate, certify
from normfit.svm.coordinate_ascent import Ascent
from normfit.svm.exact import solve_exactly
from normfit.svm.head_start import head_start
from normfit.svm.interior import interior_points
from normfit.svm.newton import MAX_UNKNOWNS, system_cost, unknowns
from normfit.svm.problem import Point, Problem
from normfit.svm.solution import Solution, SolverSettings
from normfit.svm.working_set import WorkingSet

_BLAS_SPEED = 30  # multiplications in a matrix product, in the time that a sweep takes for one cell
_FEW_COLUMNS = 400  # up to here, whitening and pivots cost no more than sweeps
_MAX_WHITENED_COLUMNS = 4_000  # M and its factors then take 500 MB
_MAX_PIVOTS = 12  # beyond that, another round is quicker
_MAX_COSTLY_PIVOTS = 4
_SETTLED_SHARE = 0.05  # of many free alphas: with fewer changing, pivots all at once find the rest
_PATIENCE = 50  # rounds without the gap halving, after which the ascent has stalled
_FALLBACK_STEPS = 100  # a few times what it usually takes: after so much work, plain sweeps have stalled too
_WORTH_A_HEAD_START = 3  # times the rows near the margin
_WORTH_A_WORKING_SET = 12


def solve_linear(problem: Problem, settings: SolverSettings, start: Point | None = None) -> Solution:
    ascent = Ascent(settings.max_sweeps, settings.similar_fits)
    near_rows = max(10 * (problem.rows.width + 1), int(6 * math.sqrt(len(problem))), 500)  # enough to fix w
    is_tall = len(problem) > _WORTH_A_HEAD_START * near_rows and problem.rows.width <= _MAX_WHITENED_COLUMNS
    if not (settings.warm_start and is_tall):
        return _solve(problem, start, ascent, settings)
    settings.progress("Head start", None)
    point = head_start(problem, start, near_rows)
    if len(problem) > _WORTH_A_WORKING_SET * near_rows:
        return replace(_solve_near_margin(problem, point, near_rows, ascent, settings), warm_started=True)
    return replace(_solve(problem, point, ascent, settings), warm_started=True)


def _solve(problem: Problem, start: Point | None, ascent: Ascent, settings: SolverSettings) -> Solution:
    has_fallback = settings.warm_start and unknowns(len(problem), problem.rows.width) <= MAX_UNKNOWNS
    best = _ascend(problem, start, ascent, settings, has_fallback=has_fallback)
    if not best.converged and has_fallback and ascent.sweeps < settings.max_sweeps:
        settings.progress("Interior-point steps", None)
        with suppress(np.linalg.LinAlgError):
            for point in interior_points(problem):
                if (found := certify(problem, point.alpha, point.weights)).converged:
                    return Solution(found, ascent.sweeps, warm_started=True, method="interior_point")
    return Solution(best, ascent.sweeps, warm_started=False, method="coordinate_ascent")


def _ascend(
    problem: Problem, start: Point | None, ascent: Ascent, settings: SolverSettings, *, has_fallback: bool
) -> Certificate:
    """The best certificate before the sweeps or the patience ran out."""
    width = problem.rows.width
    point = start or Point(np.zeros(len(problem)), np.zeros(width), 0.0)
    best = certify(problem, point.alpha, point.weights) if start else None
    if best and best.converged:
        return best

    def sweeps_have_cost(multiplications: float) -> bool:
        return ascent.cells_visited * _BLAS_SPEED > multiplications

    def whitening_pays() -> bool:
        """On many columns, only once plain sweeps have cost as much as several whitened rounds would."""
        round_cost = 2 * len(problem) * width**2 + 2 * width**3
        return width <= _FEW_COLUMNS or (width <= _MAX_WHITENED_COLUMNS and sweeps_have_cost(3 * round_cost))

    record_gap, rounds_since_record = math.inf, 0
    for later in ascent.rounds(problem, point, whitening_pays):
        found = _finished(problem, point, later, sweeps_have_cost(_finish_cost(problem, later)))
        if found is None or not found.converged:
            found = _better(certify(problem, later.alpha, later.weights), found)
        point, best = later, _better(found, best)
        settings.progress(f"Ascending (gap {best.gap:.0e})", None)
        rounds_since_record += 1
        if abs(best.gap) < record_gap / 2:
            record_gap, rounds_since_record = abs(best.gap), 0
        fallback_is_cheaper = has_fallback and width > _FEW_COLUMNS and sweeps_have_cost(_fallback_cost(problem))
        if best.converged or rounds_since_record > _PATIENCE or fallback_is_cheaper:
            break
    return best or certify(problem, point.alpha, point.weights)


def _better(one: Certificate, other: Certificate | None) -> Certificate:
    return other if other and other.distance < one.distance else one


def _finish_cost(problem: Problem, point: Point) -> float:
    free = int(np.count_nonzero(problem.is_free(point.alpha)))
    size = unknowns(free, problem.rows.width)
    if size <= _FEW_COLUMNS:
        return -1.0
    return system_cost(free, problem.rows) if size <= MAX_UNKNOWNS else math.inf


def _fallback_cost(problem: Problem) -> float:
    return _FALLBACK_STEPS * system_cost(len(problem), problem.rows)


def _finished(problem: Problem, before: Point, after: Point, is_affordable: bool) -> Certificate | None:
    """The exact finish, if the last round left little for it to do."""
    changes = np.count_nonzero((before.alpha > 0) != (after.alpha > 0))
    changes += np.count_nonzero((before.alpha < problem.upper_bounds) != (after.alpha < problem.upper_bounds))
    free = int(np.count_nonzero(problem.is_free(after.alpha)))
    is_costly = unknowns(free, problem.rows.width) > _FEW_COLUMNS
    if not is_affordable or changes > (_SETTLED_SHARE * free if is_costly else 2 * _MAX_PIVOTS):
        return None
    try:
        exact = solve_exactly(problem, after, _MAX_COSTLY_PIVOTS if is_costly else _MAX_PIVOTS, all_at_once=is_costly)
    except np.linalg.LinAlgError:
        return None
    return certify(problem, exact.alpha, exact.weights) if exact else None


def _smallest(values: Floats, count: int) -> Ints:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))


def _solve_near_margin(
    problem: Problem, point: Point, near_rows: int, ascent: Ascent, settings: SolverSettings
) -> Solution:
    """Rows that turn out to be on the wrong side of their margin join the working set, which at most doubles."""
    shortfalls = problem.required_margins - problem.margins(point.weights, point.intercept)
    is_at_bound = shortfalls > 0
    is_working = problem.is_free(point.alpha)
    for members in (np.flatnonzero(problem.signs > 0), np.flatnonzero(problem.signs < 0)):
        is_working[members[_smallest(np.abs(shortfalls[members]), near_rows // 2)]] = True
    while True:
        working = WorkingSet.of(problem, is_working, is_at_bound)
        solution = _solve(working.problem, working.narrowed(point), ascent, settings)
        found = working.widened(solution.certificate.point, problem)
        certificate = certify(problem, found.alpha, found.weights)
        if certificate.converged or is_working.all() or ascent.sweeps >= settings.max_sweeps:
            return replace(solution, certificate=certificate)
        violations = problem.violations(problem.upper_bounds * is_at_bound, certificate.margins) * ~is_working
        misplaced = np.flatnonzero(violations)
        size = int(is_working.sum())
        is_working[misplaced[_smallest(-violations[misplaced], size)]] = True
        if len(misplaced) <= size:
            point = found
        if not 0 < len(misplaced) <= size:  # too few rows were taken to tell anything from them
            is_working[_smallest(np.abs(shortfalls), 2 * size)] = True
