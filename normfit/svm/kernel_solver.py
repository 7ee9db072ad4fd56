"""One two-class fit with a kernel: rounds of SMO, each followed by the certificate.

SMO crawls where C is large and the kernel matrix nearly singular. Just then the matrix has a narrow factor, on which
the linear solver gives SMO a head start. Only the true kernel's certificate decides whether a point has converged.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import EPSILON, Floats
from normfit.svm.certificate import Certificate, balanced, certify
from normfit.svm.held_smo import HeldGram, HeldSmo
from normfit.svm.linear_solver import solve_linear
from normfit.svm.low_rank import as_linear
from normfit.svm.problem import Point, Problem
from normfit.svm.smo import Smo, peak_bytes
from normfit.svm.solution import Method, Solution, SolverSettings

_RANK_LIMITS = (512, 1536, 4096)  # each costs about ten times the last, so the tries that fail add little
_MAX_FACTOR_CELLS = 40_000_000  # 320 MB, of which the linear solver makes a few copies
_BYTES_PER_FACTOR_CELL = 32  # with those copies
_MAX_BYTES = 1_600_000_000  # for all the fits that run side by side
_LARGE_C = 100  # times 1 / K(x, x); from here on, SMO takes hundreds of steps for each row where the rank is low
_MIN_ROWS_TO_FACTOR_FIRST = 2_000  # on fewer, a factor that fails costs more than SMO usually does
_FIRST_AIM = 10  # times the tolerance of the gap: most rows are at a bound, and add nothing to the gap
_AIM_STEP = 0.2  # the violation aimed at falls by this factor when meeting it was not enough
# Work is counted as in SMO, in units of about a nanosecond.
_LINEAR_WORK = 0.5  # for each row and squared column of a factor, to find it and solve on it
_MIN_LINEAR_WORK = 2e7  # the overhead of that on the smallest problem
_ROUND_WORK = 5e9  # between certificates, which report progress and notice a stall
_PATIENCE = 1e10  # work without the gap halving, after which a fit has stalled
_PATIENCE_AFTER_FACTOR = 1e9  # where the linear solver has failed too, rounding is the cause


def solve_kernel(
    problem: Problem, settings: SolverSettings, start: Point | None = None, gram: HeldGram | None = None
) -> Solution:
    """`start` is the solution for another C or gamma on the same rows."""
    search = _Search(problem, settings, start, gram)
    for max_rank in _rank_limits(problem) if settings.warm_start else []:
        if max_rank > _RANK_LIMITS[0] or not _is_likely_to_stall(problem):
            search.climb(max_work=_MIN_LINEAR_WORK + _LINEAR_WORK * len(problem) * max_rank**2)
        if search.is_over:
            break
        if linear := as_linear(problem, max_rank):
            search.jump(linear)
            break
    search.climb(max_work=math.inf)
    return Solution(search.best, search.sweeps, search.warm_started, search.method)


def max_fits_at_once(rows: int) -> int:
    """How many fits of this size may run side by side, for their memory."""
    factor_bytes = _BYTES_PER_FACTOR_CELL * min(rows**2, _MAX_FACTOR_CELLS)
    return max(_MAX_BYTES // max(peak_bytes(rows), factor_bytes), 1)


def _rank_limits(problem: Problem) -> list[int]:
    """The widths of factor to try. Before each, SMO has as much work as that factor would take."""
    widest = min(len(problem), _MAX_FACTOR_CELLS // len(problem))
    return sorted({min(limit, widest) for limit in _RANK_LIMITS})


def _is_likely_to_stall(problem: Problem) -> bool:
    assert problem.kernel
    if len(problem) < _MIN_ROWS_TO_FACTOR_FIRST:
        return False
    return bool(np.mean(problem.upper_bounds * problem.kernel.diagonal(problem.rows)) >= _LARGE_C)


class _Search:
    """The best certificate so far, and the two ways to a better one."""

    def __init__(self, problem: Problem, settings: SolverSettings, start: Point | None, gram: HeldGram | None) -> None:
        self._problem = problem
        self._settings = settings
        self._gram = gram
        self._smo = HeldSmo(problem, gram) if gram else Smo(problem, settings.similar_fits)
        self._linear_sweeps = 0
        self._aim = _FIRST_AIM * problem.tolerance  # the KKT violation at which SMO stops for a certificate
        alpha = np.zeros(len(problem)) if start is None else np.minimum(start.alpha, problem.upper_bounds)
        # Where SMO goes on from: its dual rises, but its gap may not fall.
        self._latest = self._certify(alpha, earlier=None)
        self.best = self._latest
        self.method: Method = "coordinate_ascent"
        self.warm_started = False

    @property
    def sweeps(self) -> int:
        return self._smo.sweeps + self._linear_sweeps

    @property
    def is_over(self) -> bool:
        return self.best.converged or self.sweeps >= self._settings.max_sweeps

    def climb(self, max_work: float) -> None:
        """Rounds of SMO, until the fit is over, has stalled, or has taken `max_work` in all."""
        smo = self._smo
        patience = _PATIENCE_AFTER_FACTOR if self.warm_started else _PATIENCE
        record_gap, record_work = math.inf, smo.work
        while not self.is_over and smo.work < max_work and self._aim > EPSILON:
            self._settings.progress(f"Ascending (gap {self.best.gap:.0e})", None)
            round_end = min(max_work, smo.work + min(_ROUND_WORK, patience))
            alpha = smo.run(
                self._latest.point.alpha,
                self._latest.scores,
                tolerance=self._aim,
                max_sweeps=self._settings.max_sweeps - self._linear_sweeps,
                max_work=round_end,
            )
            last_violation = self._latest.violation
            self._latest = self._offer(alpha, "coordinate_ascent", earlier=self._latest)
            # A violation above the aim is on rows that SMO had shrunk away. While it falls, the same aim may yet do.
            same_aim_may_do = self._aim < self._latest.violation < last_violation / 2
            if smo.work < round_end and not same_aim_may_do:
                self._aim *= _AIM_STEP
            if abs(self.best.gap) < record_gap / 2:
                record_gap, record_work = abs(self.best.gap), smo.work
            elif smo.work - record_work > patience + 2 * record_work:
                break

    def jump(self, linear: Problem) -> None:
        """To the solution of the same problem on a factor of the kernel matrix, if that is better."""
        solution = solve_linear(linear, replace(self._settings, max_sweeps=self._settings.max_sweeps - self.sweeps))
        self._linear_sweeps = solution.sweeps
        self.warm_started = True
        found = self._offer(solution.certificate.point.alpha, solution.method, earlier=None)
        if found is self.best:
            self._latest = found
            self._aim = _FIRST_AIM * self._problem.tolerance

    def _certify(self, alpha: Floats, earlier: Certificate | None) -> Certificate:
        problem = self._problem
        if self._gram is not None:
            # A certificate computes kernel values only for the alphas that differ from an earlier one's.
            alpha = balanced(problem, alpha)
            scores = self._gram.scores(problem.signs * alpha)
            earlier = replace(self._at_zero, point=replace(self._at_zero.point, alpha=alpha), scores=scores)
        return certify(problem, alpha, alpha, earlier)

    @cached_property
    def _at_zero(self) -> Certificate:
        zeros = np.zeros(len(self._problem))
        return certify(self._problem, zeros, zeros)

    def _offer(self, alpha: Floats, method: Method, earlier: Certificate | None) -> Certificate:
        found = self._certify(alpha, earlier)
        if found.distance < self.best.distance:
            self.best, self.method = found, method
        return found
