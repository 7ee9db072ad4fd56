"""SMO on a kernel matrix that is held whole, and shared by the fits of a search: every C, and every pair of classes.

The steps are those of smo.py. As a kernel value costs only a look-up, there are no working sets, and shrinking
shortens a list of indices instead of copying the matrix.
"""

import math
from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.svm.compiled import HotLoop
from normfit.svm.problem import Problem

_STEPS_PER_SWEEP = 300  # between shrinkings, each of which costs about as much as ten steps
_MIN_CURVATURE = 1e-12  # as in smo.py; numba's cache would miss a change in another file
# Work is counted as in smo.py.
_STEP_WORK_PER_ROW = 2
_SWEEP_OVERHEAD = 100_000


@dataclass(frozen=True)
class HeldGram:
    values: Floats  # the kernel matrix of a whole training set
    members: Ints  # the problem's rows in it

    def scores(self, coefficients: Floats) -> Floats:
        product = HotLoop(_product, 1).quicker_form(seconds=0, seconds_ahead=math.inf)
        return product(self.values, _unsigned(self.members), coefficients)


def _unsigned(indices: Ints) -> Ints:
    """numba tests a signed index for being negative at every use."""
    return indices.astype(np.uint32)


def _product(gram: Floats, members: Ints, coefficients: Floats) -> Floats:
    scores = np.zeros(len(members))
    for vector in np.flatnonzero(coefficients):
        values, coefficient = gram[members[vector]], coefficients[vector]
        for row in range(len(members)):
            scores[row] += coefficient * values[members[row]]
    return scores


def _step_pairs(
    gram: Floats,
    members: Ints,
    diagonal: Floats,
    coefficients: Floats,
    bounds: tuple[Floats, Floats],
    gradient: Floats,
    tolerance: float,
) -> int:
    """As smo.step_pairs, on the rows and columns `members` of `gram`. Only ever run compiled."""
    lower, upper = bounds
    cannot_rise = np.where(coefficients < upper, 0.0, -np.inf)
    can_fall = np.where(coefficients > lower, 1.0, 0.0)
    up_values, gains = np.empty(len(members)), np.empty(len(members))
    up = np.argmax(gradient + cannot_rise)
    for steps in range(_STEPS_PER_SWEEP):
        values, highest, up_diagonal = gram[members[up]], gradient[up], diagonal[up]
        for row in range(len(members)):
            up_values[row] = values[members[row]]
        violators = 0
        for row in range(len(members)):  # free of branches, so that it is vectorised
            excess = max(highest - gradient[row], 0.0) * can_fall[row]
            violators += excess > tolerance
            gains[row] = excess * excess / max(up_diagonal + diagonal[row] - 2 * up_values[row], _MIN_CURVATURE)
        if cannot_rise[up] < 0 or violators == 0:
            return steps
        # Doubles that are not negative sort as their bits do, and a maximum of integers is vectorised.
        bits = gains.view(np.int64)
        most = 0
        for row in range(len(members)):
            most = max(most, bits[row])
        down = 0
        while bits[down] != most:
            down += 1
        curvature = max(up_diagonal + diagonal[down] - 2 * up_values[down], _MIN_CURVATURE)
        max_rise = upper[up] - coefficients[up]
        max_fall = coefficients[down] - lower[down]
        step = min(max(highest - gradient[down], 0.0) / curvature, max_rise, max_fall)
        coefficients[up] = upper[up] if step == max_rise else coefficients[up] + step
        coefficients[down] = lower[down] if step == max_fall else coefficients[down] - step
        for moved in (up, down):
            cannot_rise[moved] = 0.0 if coefficients[moved] < upper[moved] else -np.inf
            can_fall[moved] = 1.0 if coefficients[moved] > lower[moved] else 0.0
        values, highest = gram[members[down]], -np.inf
        for row in range(len(members)):
            gradient[row] -= step * (up_values[row] - values[members[row]])
            if gradient[row] + cannot_rise[row] > highest:
                up, highest = np.intp(row), gradient[row]
    return _STEPS_PER_SWEEP


class HeldSmo:
    """Used as smo.Smo is."""

    def __init__(self, problem: Problem, gram: HeldGram) -> None:
        self._problem = problem
        self._gram = gram
        self._step_pairs = HotLoop(_step_pairs, 1).quicker_form(seconds=0, seconds_ahead=math.inf)
        self.sweeps = 0
        self.work = 0.0

    def run(self, alpha: Floats, scores: Floats, *, tolerance: float, max_sweeps: int, max_work: float) -> Floats:
        problem, gram = self._problem, self._gram.values
        coefficients = problem.signs * alpha
        signed_bounds = problem.signs * problem.upper_bounds
        lower, upper = np.minimum(signed_bounds, 0), np.maximum(signed_bounds, 0)
        gradient = problem.signs * problem.required_margins - scores
        members = _unsigned(self._gram.members)
        diagonal = gram.diagonal()[members]
        active = np.arange(len(problem))
        while self.sweeps < max_sweeps and self.work < max_work:
            old = coefficients[active]
            rising = np.where(old < upper[active], gradient, -np.inf)
            falling = np.where(old > lower[active], gradient, np.inf)
            if not rising.max() - falling.min() > tolerance:
                break
            may_move = (rising >= falling.min()) | (falling <= rising.max())
            active, gradient, old = active[may_move], gradient[may_move], old[may_move]
            new = old.copy()
            bounds = lower[active], upper[active]
            steps = self._step_pairs(gram, members[active], diagonal[active], new, bounds, gradient, tolerance)
            coefficients[active] = new
            self.sweeps += 1
            self.work += _SWEEP_OVERHEAD + _STEP_WORK_PER_ROW * steps * len(active)
            if np.array_equal(new, old):  # the steps are lost in rounding
                break
        return np.abs(coefficients)
