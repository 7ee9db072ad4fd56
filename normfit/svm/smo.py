"""Sequential minimal optimisation (SMO) of a kernel problem's dual, in the coefficients c = alpha y:

    maximise y.c - c'Kc / 2   with  sum(c) = 0  and each c between 0 and y C

The gradient is y - Kc. Raising c on a row of high gradient and lowering it as much on a row of low gradient climbs
the dual and keeps the sum. The KKT conditions hold once no such pair is left. Pairs are chosen by Fan, Chen and Lin's
second-order rule, from a working set whose kernel matrix is held; the other rows' gradients follow in one product.
"""

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.svm.compiled import HotLoop
from normfit.svm.problem import Point, Problem

_WORKING_SET_ROWS = 1024  # its kernel matrix takes 8 MB
_MAX_WHOLE_ROWS = 3072  # up to here, one working set takes all rows
_MIN_CURVATURE = 1e-12  # stands in for a curvature of zero, as between equal rows
_WORKING_SET_REDUCTION = 0.1  # a set is left once its violation falls to this fraction, as the other rows are stale
_GRADIENT_ERROR = 1e-3  # of the violation, allowed in the gradients that steer a round; the certificate renews them
_MAX_STEPS_PER_ROW = 20  # in one working set
_STEPS_PER_CALL = 2_000  # between calls, the loop can change to its compiled form
_PYTHON_SECONDS_PER_STEP = 2e-5
_EXPECTED_STEPS_PER_ROW = 2  # over a whole fit
# Work is counted in the time that a linear sweep spends on one cell.
_WORK_PER_KERNEL_VALUE = 2
_STEP_WORK_PER_ROW = 4
_STEP_OVERHEAD = 1000


def step_pairs(
    gram: Floats,
    diagonal: Floats,
    coefficients: Floats,
    bounds: tuple[Floats, Floats],
    gradient: Floats,
    tolerance: float,
) -> int:
    """Step until no pair violates the KKT conditions by more than `tolerance`, and return the number of steps.

    Updates `coefficients` and `gradient` in place.
    """
    lower, upper = bounds
    # Masks that are added and multiplied, which is quicker than selecting.
    cannot_rise = np.where(coefficients < upper, 0.0, -np.inf)
    can_fall = np.where(coefficients > lower, 1.0, 0.0)
    for steps in range(_STEPS_PER_CALL):
        up = np.argmax(gradient + cannot_rise)
        violations = np.maximum(gradient[up] - gradient, 0.0) * can_fall
        curvatures = np.maximum(diagonal[up] + diagonal - 2 * gram[up], _MIN_CURVATURE)
        down = np.argmax(violations * violations / curvatures)
        if cannot_rise[up] < 0 or (violations[down] <= tolerance and violations.max() <= tolerance):
            return steps
        max_rise = upper[up] - coefficients[up]
        max_fall = coefficients[down] - lower[down]
        step = min(violations[down] / curvatures[down], max_rise, max_fall)
        # A bound is assigned, since adding the distance to it might miss by rounding.
        coefficients[up] = upper[up] if step == max_rise else coefficients[up] + step
        coefficients[down] = lower[down] if step == max_fall else coefficients[down] - step
        gradient -= step * (gram[up] - gram[down])
        for row in (up, down):
            cannot_rise[row] = 0.0 if coefficients[row] < upper[row] else -np.inf
            can_fall[row] = 1.0 if coefficients[row] > lower[row] else 0.0
    return _STEPS_PER_CALL


def _select_working_set(rising: Floats, falling: Floats, retained: Ints) -> Ints:
    """The worst violators in each direction, with free rows of the last set so that it does not zigzag."""
    if len(rising) <= _MAX_WHOLE_ROWS:
        return np.arange(len(rising))
    each = (_WORKING_SET_ROWS - len(retained)) // 2
    highest = np.argpartition(-rising, each)[:each]
    lowest = np.argpartition(falling, each)[:each]
    return np.unique(np.concatenate([highest, lowest, retained]))


class Smo:
    def __init__(self, problem: Problem, similar_fits: int) -> None:
        assert problem.kernel
        self.problem = problem
        self.sweeps = 0  # one for each working set
        self.work = 0.0
        self._kernel = problem.kernel
        self._lower = np.minimum(problem.signs * problem.upper_bounds, 0)
        self._upper = np.maximum(problem.signs * problem.upper_bounds, 0)
        self._step_pairs = HotLoop(step_pairs, similar_fits)
        self._cached_rows: Ints = np.zeros(0, np.intp)
        self._cached_gram: Floats = np.zeros((0, 0))

    def run(self, start: Point, scores: Floats, tolerance: float, max_sweeps: int, max_work: float) -> Point:
        """`scores` are those of `start`. Rows that settle at a bound are shrunk away, as in LIBSVM."""
        rows = self.problem.rows
        coefficients = self.problem.signs * start.alpha
        active: Ints = np.arange(len(rows))
        gradient = self.problem.signs - scores  # of the active rows
        last_free: Ints = np.zeros(0, np.intp)
        last_sweep = self.sweeps + max_sweeps
        work_limit = self.work + max_work
        while self.sweeps < last_sweep and self.work < work_limit:
            rising = np.where(coefficients[active] < self._upper[active], gradient, -np.inf)
            falling = np.where(coefficients[active] > self._lower[active], gradient, np.inf)
            violation = float(rising.max() - falling.min())
            if violation <= tolerance:
                break
            if len(active) > _MAX_WHOLE_ROWS:
                may_move = (rising >= falling.min()) | (falling <= rising.max())
                active, gradient, rising, falling = (part[may_move] for part in (active, gradient, rising, falling))

            chosen = _select_working_set(rising, falling, retained=np.flatnonzero(np.isin(active, last_free)))
            working_set = active[chosen]
            old = coefficients[working_set]
            if len(working_set) == len(active):
                new, gradient = self._optimise(working_set, old, gradient, tolerance)
            else:
                rough_tolerance = max(tolerance, _WORKING_SET_REDUCTION * violation)
                new, _ = self._optimise(working_set, old, gradient[chosen], rough_tolerance)
                moved = np.flatnonzero(new != old)
                gradient -= self._kernel.scores(
                    rows.take(active),
                    vectors=rows.take(working_set[moved]),
                    coefficients=(new - old)[moved],
                    allowed_error=_GRADIENT_ERROR * violation,
                )
                self.work += _WORK_PER_KERNEL_VALUE * len(active) * len(moved)
            coefficients[working_set] = new
            is_free = (new > self._lower[working_set]) & (new < self._upper[working_set])
            last_free = working_set[is_free][: _WORKING_SET_ROWS // 2]
            self.sweeps += 1
        return Point(np.abs(coefficients), coefficients, start.intercept)

    def _gram(self, working_set: Ints) -> Floats:
        if not np.array_equal(working_set, self._cached_rows):
            self._cached_gram = self._kernel.gram(self.problem.rows.take(working_set))
            self._cached_rows = working_set
        return self._cached_gram

    def _optimise(
        self, working_set: Ints, coefficients: Floats, gradient: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The working set's new coefficients and gradient."""
        coefficients, gradient = coefficients.copy(), gradient.copy()
        size = len(working_set)
        gram = self._gram(working_set)
        diagonal = np.diag(gram).copy()
        bounds = self._lower[working_set], self._upper[working_set]
        for _ in range(_MAX_STEPS_PER_ROW * size // _STEPS_PER_CALL + 1):
            step = self._step_pairs.quicker_form(
                seconds=_PYTHON_SECONDS_PER_STEP * min(_STEPS_PER_CALL, size),
                seconds_ahead=_PYTHON_SECONDS_PER_STEP * _EXPECTED_STEPS_PER_ROW * len(self.problem),
            )
            steps = step(gram, diagonal, coefficients, bounds, gradient, tolerance)
            self.work += (steps + 1) * (_STEP_WORK_PER_ROW * size + _STEP_OVERHEAD)
            if steps < _STEPS_PER_CALL:
                break
        return coefficients, gradient
