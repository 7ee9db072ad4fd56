"""Sequential minimal optimisation (Platt's SMO) of a kernel problem's dual, in the coefficients c = alpha y:

    maximise sum(y p c) - c'Kc / 2   with  sum(c) = 0  and each c between 0 and y C

The gradient is y p - Kc. Raising c on a row of high gradient and lowering it as much on a row of low gradient climbs
the dual and keeps the sum. The KKT conditions hold once no such pair is left. Pairs are chosen by Fan, Chen and Lin's
second-order rule, from a working set whose kernel matrix is held; the other rows' gradients follow in one product.
That decomposition, and the shrinking of rows that have settled at a bound, are Joachims's.
"""

from dataclasses import dataclass, replace

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.svm.compiled import HotLoop
from normfit.svm.kernels import KernelMatrix
from normfit.svm.problem import Problem
from normfit.svm.repeated import RepeatedKernelMatrix

_WORKING_SET_ROWS = 384  # a step takes time in proportion, while smaller sets need more sweeps
_MAX_HELD_ROWS = 9_000  # the kernel matrix of so many takes 650 MB
_MIN_SHRINKAGE = 0.1  # dropping a smaller share of the rows does not repay copying the others
_MIN_CURVATURE = 1e-12  # stands in for a curvature of zero, as between equal rows
_WORKING_SET_REDUCTION = 0.2  # a set is left once its violation falls to this fraction, as the other rows are stale
_GRADIENT_ERROR = 1e-3  # of the violation, allowed in the gradients that steer a round; the certificate renews them
_MAX_STEPS_PER_ROW = 20  # in one working set, so that a sweep is a bounded amount of work
_STEPS_PER_CALL = 2_000  # between calls, the loop can change to its compiled form
_PYTHON_SECONDS_PER_STEP = 1e-5  # beyond the time of a compiled step
_ROWS_OF_EQUAL_SPEED = 4_000  # that excess falls to nothing on a working set of this size, where NumPy's loops tell
# Work is counted in units of about a nanosecond.
_COLUMNS_PER_WORK = 25  # a kernel value takes one unit, and another for so many columns
_WORK_PER_HELD_VALUE = 10  # for its memory, and for the longer steps of a larger working set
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
        # Twice what each partner would add to the dual. In one expression, numba makes one pass of it.
        gains = (
            np.square(np.maximum(gradient[up] - gradient, 0.0))
            * can_fall
            / np.maximum(diagonal[up] + diagonal - 2 * gram[up], _MIN_CURVATURE)
        )
        down = np.argmax(gains)
        if cannot_rise[up] < 0 or gains[down] == 0:
            return steps
        violation = gradient[up] - gradient[down]
        if violation <= tolerance and ((gradient[up] - gradient) * can_fall).max() <= tolerance:
            return steps
        curvature = max(diagonal[up] + diagonal[down] - 2 * gram[up, down], _MIN_CURVATURE)
        max_rise = upper[up] - coefficients[up]
        max_fall = coefficients[down] - lower[down]
        step = min(violation / curvature, max_rise, max_fall)
        # A bound is assigned, since adding the distance to it might miss by rounding.
        coefficients[up] = upper[up] if step == max_rise else coefficients[up] + step
        coefficients[down] = lower[down] if step == max_fall else coefficients[down] - step
        gradient -= step * (gram[up] - gram[down])
        for row in (up, down):
            cannot_rise[row] = 0.0 if coefficients[row] < upper[row] else -np.inf
            can_fall[row] = 1.0 if coefficients[row] > lower[row] else 0.0
    return _STEPS_PER_CALL


def peak_bytes(rows: int) -> int:
    """What SMO may hold for a problem of this size: a kernel matrix, and its copy while it shrinks."""
    return 2 * 8 * min(rows, _MAX_HELD_ROWS) ** 2


def _select_working_set(rising: Floats, falling: Floats, retained: Ints) -> Ints:
    """The worst violators in each direction, with free rows of the last set so that it does not zigzag."""
    each = (_WORKING_SET_ROWS - len(retained)) // 2
    highest = np.argpartition(-rising, each)[:each]
    lowest = np.argpartition(falling, each)[:each]
    return np.unique(np.concatenate([highest, lowest, retained]))


@dataclass(frozen=True)
class _Active:
    """The rows that have not been shrunk away."""

    rows: Ints  # their indices in the problem
    lower: Floats  # the bounds of their coefficients
    upper: Floats
    kernel: KernelMatrix | RepeatedKernelMatrix
    gram: Floats | None = None  # its values, once they are held; all the rows are then one working set

    def take(self, kept: Ints) -> "_Active":
        gram = None if self.gram is None else self.gram[np.ix_(kept, kept)]
        return _Active(self.rows[kept], self.lower[kept], self.upper[kept], self.kernel.principal(kept), gram)


class Smo:
    def __init__(self, problem: Problem, similar_fits: int) -> None:
        assert problem.kernel
        self.problem = problem
        self.sweeps = 0  # one for each working set
        self.steps = 0
        self.kernel_values = 0  # how many were computed
        self._step_work = 0.0
        self._last_steps = 0  # in the last call of the loop
        self._step_pairs = HotLoop(step_pairs, similar_fits)
        self._work_per_kernel_value = 1 + problem.rows.stored / len(problem) / _COLUMNS_PER_WORK
        signed_bounds = problem.signs * problem.upper_bounds
        self._all_rows = _Active(
            rows=np.arange(len(problem)),
            lower=np.minimum(signed_bounds, 0),
            upper=np.maximum(signed_bounds, 0),
            kernel=problem.kernel_matrix(),
        )

    @property
    def work(self) -> float:
        return self._step_work + _SWEEP_OVERHEAD * self.sweeps + self._work_per_kernel_value * self.kernel_values

    def run(self, alpha: Floats, scores: Floats, *, tolerance: float, max_sweeps: int, max_work: float) -> Floats:
        """Better alphas than these, whose scores are given. The limits are on `sweeps` and `work`, over all runs."""
        coefficients = self.problem.signs * alpha
        active = self._all_rows
        gradient = self.problem.signs * self.problem.required_margins - scores  # of the active rows
        last_free: Ints = np.zeros(0, np.intp)  # the free rows that were new to the last working set
        values_before = self.kernel_values  # the count when the active rows became few enough to hold
        while self.sweeps < max_sweeps and self.work < max_work:
            old = coefficients[active.rows]
            rising = np.where(old < active.upper, gradient, -np.inf)
            falling = np.where(old > active.lower, gradient, np.inf)
            violation = float(rising.max() - falling.min())
            if not violation > tolerance:
                break
            may_move = np.flatnonzero((rising >= falling.min()) | (falling <= rising.max()))
            if len(old) > _WORKING_SET_ROWS and len(may_move) < (1 - _MIN_SHRINKAGE) * len(old):
                active, gradient = active.take(may_move), gradient[may_move]
                last_free = np.flatnonzero(np.isin(may_move, last_free))
                continue

            if len(old) > _MAX_HELD_ROWS:
                values_before = self.kernel_values
            elif self._is_worth_holding(len(old), values_computed=self.kernel_values - values_before):
                active = self._held(active)

            rough_tolerance = max(tolerance, _WORKING_SET_REDUCTION * violation)
            if active.gram is not None:
                new, gradient = self._optimise(active, old, gradient, rough_tolerance)
            else:
                chosen = _select_working_set(rising, falling, retained=last_free)
                new = old.copy()
                working_set = self._held(active.take(chosen))
                new[chosen], _ = self._optimise(working_set, old[chosen], gradient[chosen], rough_tolerance)
                moved = np.flatnonzero(new != old)
                gradient -= active.kernel.product(moved, (new - old)[moved], _GRADIENT_ERROR * violation)
                self.kernel_values += len(old) * len(moved)
                is_free = (new[chosen] > working_set.lower) & (new[chosen] < working_set.upper)
                last_free = chosen[is_free & ~np.isin(chosen, last_free)][: _WORKING_SET_ROWS // 2]
            coefficients[active.rows] = new
            self.sweeps += 1
            if np.array_equal(new, old):  # the steps are lost in rounding
                break
        return np.abs(coefficients)

    def _is_worth_holding(self, rows: int, values_computed: int) -> bool:
        """Whether doing without the kernel matrix of these rows has already cost as much as holding it would."""
        cost_of_holding = rows**2 * (self._work_per_kernel_value + _WORK_PER_HELD_VALUE)
        return rows <= _WORKING_SET_ROWS or values_computed * self._work_per_kernel_value >= cost_of_holding

    def _held(self, active: _Active) -> _Active:
        if active.gram is not None:
            return active
        self.kernel_values += len(active.rows) ** 2
        return replace(active, gram=active.kernel.toarray())

    def _optimise(
        self, working_set: _Active, coefficients: Floats, gradient: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The working set's new coefficients and gradient."""
        gram = working_set.gram
        assert gram is not None
        coefficients, gradient = coefficients.copy(), gradient.copy()
        diagonal = np.diag(gram).copy()
        bounds = working_set.lower, working_set.upper
        excess = _PYTHON_SECONDS_PER_STEP * max(1 - len(gram) / _ROWS_OF_EQUAL_SPEED, 0)
        for _ in range(_MAX_STEPS_PER_ROW * len(gram) // _STEPS_PER_CALL + 1):
            steps_ahead = max(len(self.problem) - self.steps, 0)  # few fits take less than a step for each row
            step = self._step_pairs.quicker_form(seconds=excess * self._last_steps, seconds_ahead=excess * steps_ahead)
            self._last_steps = step(gram, diagonal, coefficients, bounds, gradient, tolerance)
            self.steps += self._last_steps
            self._step_work += self._last_steps * (_STEP_WORK_PER_ROW * len(gram) + _STEP_OVERHEAD)
            if self._last_steps < _STEPS_PER_CALL:
                break
        return coefficients, gradient
