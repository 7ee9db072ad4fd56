"""Sequential minimal optimisation (Platt's SMO) of a kernel problem's dual, in the coefficients c = alpha y:

    maximise sum(y p c) - c'Kc / 2   with  sum(c) = 0  and each c between 0 and y C

The gradient is y p - Kc. Raising c on a row of high gradient and lowering it as much on a row of low gradient climbs
the dual and keeps the sum. The KKT conditions hold once no such pair is left. Pairs are chosen by Fan, Chen and Lin's
second-order rule, from a working set whose kernel matrix is held; the other rows' gradients follow in one product.
That decomposition, the shrinking of settled rows and the cache of kernel rows are Joachims's, from SVMlight.
"""

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.svm.compiled import HotLoop
from normfit.svm.kernels import KernelMatrix
from normfit.svm.problem import Problem

_WORKING_SET_ROWS = 256  # a step takes time in proportion, and its kernel matrix stays in the processor's cache
_MAX_WHOLE_ROWS = 512  # up to here, one working set takes all rows
_MAX_CACHED_ROWS = 3072  # the kernel matrix of so many takes 75 MB
_MIN_SHRINKAGE = 0.1  # dropping a smaller share of the rows does not repay copying the others
_MIN_CURVATURE = 1e-12  # stands in for a curvature of zero, as between equal rows
_WORKING_SET_REDUCTION = 0.1  # a set is left once its violation falls to this fraction, as the other rows are stale
_GRADIENT_ERROR = 1e-3  # of the violation, allowed in the gradients that steer a round; the certificate renews them
_MAX_STEPS_PER_ROW = 20  # in one working set, so that a sweep is a bounded amount of work
_STEPS_PER_CALL = 2_000  # between calls, the loop can change to its compiled form
_PYTHON_SECONDS_PER_STEP = 1.2e-5
_EXPECTED_STEPS_PER_ROW = 1  # over a whole fit
# Work is counted in units of about a nanosecond.
_WORK_PER_KERNEL_VALUE = 1
_STEP_WORK_PER_ROW = 4
_STEP_OVERHEAD = 1000
_SWEEP_OVERHEAD = 200_000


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


class _ActiveKernel:
    """The kernel matrix of the rows not shrunk away. If they are few, each of its rows is kept once computed."""

    def __init__(self, matrix: KernelMatrix) -> None:
        self.matrix = matrix
        self.is_cached = len(matrix) <= _MAX_CACHED_ROWS
        self._cache = np.empty((len(matrix) if self.is_cached else 0, len(matrix)))
        self._slots = np.full(len(matrix), -1)  # where each row is in the cache
        self._used = 0

    def gram(self, working_set: Ints) -> Floats:
        if not self.is_cached:
            return self.matrix.block(working_set, working_set)
        missing = working_set[self._slots[working_set] < 0]
        slots = self._used + np.arange(len(missing))
        self._cache[self._used : self._used + len(missing)] = self.matrix.block(missing, slice(None))
        self._slots[missing] = slots
        self._used += len(missing)
        return self._cache.take(self._slots[working_set, None] * len(self.matrix) + working_set)

    def product(self, moved: Ints, changes: Floats, allowed_error: float) -> Floats:
        """The change in every score. `moved` are rows of the last working set."""
        if self.is_cached:
            return changes @ self._cache[self._slots[moved]]
        return self.matrix.product(moved, changes, allowed_error)


class Smo:
    def __init__(self, problem: Problem, similar_fits: int) -> None:
        assert problem.kernel
        self.problem = problem
        self.sweeps = 0  # one for each working set
        self.steps = 0
        self.work = 0.0
        self._last_steps = 0  # in the last call of the loop
        self._whole_kernel = _ActiveKernel(problem.kernel.between(problem.rows, problem.rows))
        self._step_pairs = HotLoop(step_pairs, similar_fits)

    def run(self, alpha: Floats, scores: Floats, *, tolerance: float, max_sweeps: int, max_work: float) -> Floats:
        """Better alphas than these, whose scores are given. The limits are on `sweeps` and `work`, over all runs."""
        signs = self.problem.signs
        coefficients = signs * alpha
        kernel = self._whole_kernel
        active: Ints = np.arange(len(signs))
        # These three, and the indices below, are of the active rows.
        gradient = signs * self.problem.required_margins - scores
        lower = np.minimum(signs * self.problem.upper_bounds, 0)
        upper = np.maximum(signs * self.problem.upper_bounds, 0)
        retained: Ints = np.zeros(0, np.intp)
        while self.sweeps < max_sweeps and self.work < max_work:
            current = coefficients[active]
            rising = np.where(current < upper, gradient, -np.inf)
            falling = np.where(current > lower, gradient, np.inf)
            highest, lowest = float(rising.max()), float(falling.min())
            violation = highest - lowest
            if not violation > tolerance:
                break
            if not kernel.is_cached:
                may_move = np.flatnonzero((rising >= lowest) | (falling <= highest))
                if len(may_move) < (1 - _MIN_SHRINKAGE) * len(active):
                    active, gradient, lower, upper = (part[may_move] for part in (active, gradient, lower, upper))
                    kernel = _ActiveKernel(kernel.matrix.principal(may_move))
                    retained = np.flatnonzero(np.isin(may_move, retained))
                    continue

            chosen = _select_working_set(rising, falling, retained)
            is_whole = len(chosen) == len(active)
            new = self._optimise(
                kernel.gram(chosen),
                coefficients=current[chosen],
                bounds=(lower[chosen], upper[chosen]),
                gradient=gradient[chosen],
                tolerance=tolerance if is_whole else max(tolerance, _WORKING_SET_REDUCTION * violation),
            )
            changes = new - current[chosen]
            moved = np.flatnonzero(changes)
            gradient -= kernel.product(chosen[moved], changes[moved], allowed_error=_GRADIENT_ERROR * violation)
            coefficients[active[chosen]] = new
            retained = chosen[(new > lower[chosen]) & (new < upper[chosen])][: _WORKING_SET_ROWS // 2]
            self.sweeps += 1
            self.work += _SWEEP_OVERHEAD + _WORK_PER_KERNEL_VALUE * len(active) * len(moved)
            if len(moved) == 0:  # the steps are lost in rounding
                break
        return np.abs(coefficients)

    def _optimise(
        self, gram: Floats, *, coefficients: Floats, bounds: tuple[Floats, Floats], gradient: Floats, tolerance: float
    ) -> Floats:
        """A working set's new coefficients."""
        coefficients, gradient = coefficients.copy(), gradient.copy()
        size = len(gram)
        diagonal = np.diag(gram).copy()
        for _ in range(_MAX_STEPS_PER_ROW * size // _STEPS_PER_CALL + 1):
            step = self._step_pairs.quicker_form(
                seconds=_PYTHON_SECONDS_PER_STEP * self._last_steps,
                seconds_ahead=_PYTHON_SECONDS_PER_STEP * max(_EXPECTED_STEPS_PER_ROW * len(self.problem) - self.steps, 0),
            )
            steps = self._last_steps = step(gram, diagonal, coefficients, bounds, gradient, tolerance)
            self.steps += steps
            self.work += steps * (_STEP_WORK_PER_ROW * size + _STEP_OVERHEAD)
            if steps < _STEPS_PER_CALL:
                break
        return coefficients
