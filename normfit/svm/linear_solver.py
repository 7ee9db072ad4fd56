"""One two-class fit: rounds of dual coordinate ascent or SMO, each followed by the certificate.

Where they would stall, an interior-point method gives a warm start.
"""

import math
from dataclasses import replace

import numpy as np

from normfit.numerics.arrays import EPSILON, Ints
from normfit.numerics.matrix import Matrix
from normfit.svm.certificate import Certificate, certify
from normfit.svm.coordinate_ascent import Ascent, sweep_work
from normfit.svm.exact import solve_exactly
from normfit.svm.newton import MAX_UNKNOWNS, system_cost, unknowns
from normfit.svm.problem import Point, Problem
from normfit.svm.smo import Smo
from normfit.svm.solution import Solution, SolverSettings
from normfit.svm.warm_start import warm_start

# Work is counted in cells visited by the ascent, about 1e9 a second.
_BLAS_PER_CELL = 40  # multiplications that BLAS does in that time
_WARM_STEPS = 20
_FEW_COLUMNS = 400  # up to here, the warm start costs less than a few dozen sweeps
_FEW_ROWS, _TRIAL_SWEEPS = 200, 40  # ... but so few rows are first given to the ascent alone
_FIRST_AIM, _AIM_STEP = 0.1, 0.2
_NEAR_ENOUGH_TO_SOLVE = 0.3
_PATIENCE = 1e10  # work without the gap halving, after which a fit has stalled
_SWEEPS_AFTER_WARM_START = 2_000  # where that has failed, rounding is the cause, and patience is not rewarded
_MOST_KERNEL_ROWS_TO_FACTOR = 4_000
_SEPARATION_CEILING = 1e14  # on unit columns, C this large finds any margin wider than about 1e-7


class _Search:
    def __init__(self, problem: Problem, settings: SolverSettings, start: Point | None) -> None:
        self.problem, self.settings, self.start = problem, settings, start
        self.ascent = (Smo if problem.kernel else Ascent)(problem, settings.similar_fits)
        self.warm_started, self._solved_at = False, 0.0
        alpha = np.zeros(len(problem)) if start is None else np.minimum(start.alpha, problem.upper_bounds)
        weights = alpha if problem.kernel else problem.rows.rmatvec(problem.signs * alpha)
        self.best = self.latest = certify(problem, alpha, weights)
        self.point = self.latest.point if start else replace(self.latest.point, intercept=0.0)
        if start is None:
            self.latest = replace(self.latest, point=self.point, margins=np.zeros(len(problem)))

    def offer(self, point: Point) -> Certificate:
        found = certify(self.problem, point.alpha, point.weights, self.latest)
        self.best = min(found, self.best, key=lambda certificate: certificate.distance)
        return found

    def warm_cost(self) -> float:
        """Infinite where there can be no warm start."""
        problem = self.problem
        size = len(problem) if problem.kernel else unknowns(len(problem), problem.rows.width)
        if not self.settings.warm_start or size > (_MOST_KERNEL_ROWS_TO_FACTOR if problem.kernel else MAX_UNKNOWNS):
            return math.inf
        cost = size**3 + 1e8 if problem.kernel else system_cost(len(problem), problem.rows)
        return _WARM_STEPS * cost / _BLAS_PER_CELL

    def warm(self) -> None:
        problem, self.warm_started = self.problem, True
        try:
            found = warm_start(_as_linear(problem), None if problem.kernel else self.start, self.settings.progress)
        except np.linalg.LinAlgError:
            return
        if found and problem.kernel:
            found = certify(problem, found.point.alpha, found.point.alpha)
        if found and found.distance < self.best.distance:
            self.best = self.latest = found
            self.point = found.point

    def finish(self) -> None:
        """One sweep over the rows on the margin. If the ascent keeps the certificate, its point is the answer."""
        if isinstance(self.ascent, Ascent) and self.ascent.sweeps < self.settings.max_sweeps:
            free = np.flatnonzero(self.problem.is_free(self.best.point.alpha))
            swept = self.ascent.run(self.best.point, free, 0, 1, math.inf)
            found = certify(self.problem, swept.alpha, swept.weights)
            self.best = found if found.converged and abs(found.gap) <= max(abs(self.best.gap), 1e-13) else self.best

    def climb(self, max_sweeps: int, most_work: float) -> None:
        problem, ascent = self.problem, self.ascent
        last_sweep, work_limit = min(ascent.sweeps + max_sweeps, self.settings.max_sweeps), ascent.work + most_work
        aim, record, record_work, idle = _FIRST_AIM, math.inf, ascent.work, 0
        patience = min(_PATIENCE, _SWEEPS_AFTER_WARM_START * sweep_work(problem)) if self.warm_started else _PATIENCE
        while not self.best.converged and ascent.sweeps < last_sweep and ascent.work < work_limit and idle < 3:
            self.settings.progress(f"Ascending (gap {self.best.gap:.0e})", None)
            budget = min(work_limit - ascent.work, max(ascent.work, patience / 20))
            before, work_before = ascent.sweeps, ascent.work
            if isinstance(ascent, Smo):
                aim = min(aim, problem.tolerance)
                self.point = ascent.run(self.latest.point, self.latest.scores, aim, last_sweep - before, budget)
            else:
                if abs(problem.signs @ self.point.alpha) > problem.upper_bounds.min() / 2:
                    # Where C |x|^2 is small, the multiplier would take many sweeps to bring b this far.
                    self.point = replace(self.point, intercept=self.latest.point.intercept)
                self.point = ascent.run(self.point, self._unsettled_rows(), aim, last_sweep - before, budget)
            self.latest = self.offer(self.point)
            idle = idle + 1 if ascent.sweeps == before or aim < EPSILON else 0
            if isinstance(ascent, Ascent):
                self._try_exact_solve()
            met_aim = ascent.work - work_before < budget and self.latest.violation <= 10 * aim
            if met_aim or ascent.sweeps <= before + 1:
                aim *= _AIM_STEP
            if abs(self.best.gap) < record / 2:
                record, record_work = abs(self.best.gap), ascent.work
            elif ascent.work - record_work > patience + 2 * record_work:
                break

    def _unsettled_rows(self) -> Ints:
        """Near the optimum, rows at a bound and well clear of the margin sit a round out."""
        problem, latest = self.problem, self.latest
        reach = 2 * latest.violation + problem.kkt_tolerance if latest.violation < _NEAR_ENOUGH_TO_SOLVE else math.inf
        near = np.abs(latest.margins - 1) <= reach
        return np.flatnonzero(near | problem.is_free(self.point.alpha))

    def _try_exact_solve(self) -> None:
        problem, free = self.problem, int(self.problem.is_free(self.point.alpha).sum())
        cost = system_cost(free, problem.rows) / _BLAS_PER_CELL
        affordable = cost <= max(self.ascent.work - self._solved_at, 1e7)
        margins = problem.signs * (problem.rows @ self.point.weights + self.point.intercept)
        if affordable and problem.violations(self.point.alpha, margins).max() < _NEAR_ENOUGH_TO_SOLVE:
            self._solved_at = self.ascent.work
            try:
                self.offer(solve_exactly(problem, self.point))
            except np.linalg.LinAlgError:
                return


def _as_linear(problem: Problem) -> Problem:
    """For a kernel problem, rows whose plain inner products are the kernel's."""
    if not problem.kernel:
        return problem
    sizes, axes = np.linalg.eigh(problem.kernel.gram(problem.rows))
    real = sizes > EPSILON * sizes[-1]
    features = axes[:, real] * np.sqrt(sizes[real])
    rows = Matrix.of(features - features.mean(axis=0))
    return replace(problem, rows=rows, kernel=None, column_max_abs=rows.column_max_abs(), offsets=np.zeros(rows.width))


def solve_linear(problem: Problem, settings: SolverSettings, start: Point | None = None) -> Solution:
    search = _Search(problem, settings, start)
    if (cost := search.warm_cost()) < math.inf:
        if problem.kernel or unknowns(len(problem), problem.rows.width) > _FEW_COLUMNS:
            search.climb(settings.max_sweeps, cost)
        elif len(problem) <= _FEW_ROWS:
            search.climb(_TRIAL_SWEEPS, math.inf)
        if not search.best.converged and search.ascent.sweeps < settings.max_sweeps:
            search.warm()
            if search.best.converged:
                search.finish()
    search.climb(settings.max_sweeps, math.inf)
    return Solution(search.best, search.ascent.sweeps, search.warm_started, "coordinate_ascent")
