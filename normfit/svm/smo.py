"""Ascent for a kernel problem. It cannot be centred, so each step moves a pair of alphas and keeps sum(alpha y) = 0.

With c = alpha y, a row's pull is y - score: the b that would put it on its margin. Raising c on a row of high pull
and lowering it as much on a row of low pull climbs the dual, until no such pair is left. The pairs are taken from a
block of rows whose kernel matrix is held; the other rows' scores follow in one product.
"""

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.svm.compiled import quicker_form
from normfit.svm.problem import Point, Problem

_BLOCK, _WHOLE = 1024, 3072  # rows in a block, and the most for which one block takes them all
_FLAT = 1e-12  # stands in for a curvature of zero, as between equal rows
_BLOCK_GAIN = 0.1  # a block is left once its violation has fallen to this share, as the others' scores are stale
_DRIFT = 1e-3  # of the violation, allowed in the pulls that steer a round; the certificate renews them
_STEPS_PER_ROW = 20
_PYTHON_SECONDS_PER_STEP = 2e-5
_STEPS_PER_CALL = 2_000


def step_pairs(
    gram: Floats, diagonal: Floats, coefficients: Floats, bounds: tuple[Floats, Floats], pull: Floats, aim: float
) -> int:
    """Step until no pair's pulls differ by more than `aim`. Returns the number of steps."""
    lows, highs = bounds
    cannot_rise = np.where(coefficients < highs, 0.0, -np.inf)
    can_fall = np.where(coefficients > lows, 1.0, 0.0)
    for steps in range(_STEPS_PER_CALL):
        first = np.argmax(pull + cannot_rise)
        gains = np.maximum(pull[first] - pull, 0.0) * can_fall
        curvatures = np.maximum(diagonal[first] + diagonal - 2 * gram[first], _FLAT)
        second = np.argmax(gains * gains / curvatures)
        if cannot_rise[first] < 0 or (gains[second] <= aim and gains.max() <= aim):
            return steps
        headroom, legroom = highs[first] - coefficients[first], coefficients[second] - lows[second]
        step = min(gains[second] / curvatures[second], headroom, legroom)
        coefficients[first] = highs[first] if step == headroom else coefficients[first] + step
        coefficients[second] = lows[second] if step == legroom else coefficients[second] - step
        pull -= step * (gram[first] - gram[second])
        for row in (first, second):
            cannot_rise[row] = 0.0 if coefficients[row] < highs[row] else -np.inf
            can_fall[row] = 1.0 if coefficients[row] > lows[row] else 0.0
    return _STEPS_PER_CALL


def _select_block(rising: Floats, falling: Floats, previous: Ints) -> Ints:
    """The rows that most want to rise and to fall, with free rows of the last block so that it does not zigzag."""
    if len(rising) <= _WHOLE:
        return np.arange(len(rising))
    each = (_BLOCK - len(previous)) // 2
    return np.unique(np.r_[np.argpartition(-rising, each)[:each], np.argpartition(falling, each)[:each], previous])


class PairAscent:
    def __init__(self, problem: Problem) -> None:
        assert problem.kernel
        self.problem, self._kernel, self.sweeps, self.work = problem, problem.kernel, 0, 0.0
        self._held: tuple[Ints, Floats] = np.zeros(0, np.intp), np.zeros((0, 0))

    def _gram(self, block: Ints) -> Floats:
        if not np.array_equal(block, self._held[0]):
            self._held = block, self._kernel.gram(self.problem.rows.take(block))
        return self._held[1]

    def run(self, start: Point, scores: Floats, aim: float, max_sweeps: int, most_work: float) -> Point:
        """A sweep is one block. Rows that settle at a bound are shrunk away."""
        problem, signs = self.problem, self.problem.signs
        coefficients, active, previous = signs * start.alpha, np.arange(len(problem)), np.zeros(0, np.intp)
        lows, highs = np.minimum(signs * problem.upper_bounds, 0), np.maximum(signs * problem.upper_bounds, 0)
        pull = signs - scores
        last_sweep, work_limit = self.sweeps + max_sweeps, self.work + most_work
        while self.sweeps < last_sweep and self.work < work_limit:
            rising = np.where(coefficients[active] < highs[active], pull, -np.inf)
            falling = np.where(coefficients[active] > lows[active], pull, np.inf)
            if (spread := float(rising.max() - falling.min())) <= aim:
                break
            if len(active) > _WHOLE:
                unsettled = (rising >= falling.min()) | (falling <= rising.max())
                active, pull, rising, falling = (part[unsettled] for part in (active, pull, rising, falling))
            places = _select_block(rising, falling, np.flatnonzero(np.isin(active, previous)))
            block, whole = active[places], len(places) == len(active)
            values, block_pull = coefficients[block], pull[places]
            self._climb(
                block, values, (lows[block], highs[block]), block_pull, aim if whole else max(aim, _BLOCK_GAIN * spread)
            )
            moved = np.flatnonzero(values != coefficients[block])
            if whole:
                pull = block_pull
            else:
                changes = (values - coefficients[block])[moved]
                vectors = problem.rows.take(block[moved])
                pull -= self._kernel.scores(problem.rows.take(active), vectors, changes, _DRIFT * spread)
                self.work += len(active) * len(moved) * 2
            coefficients[block] = values
            previous = block[(values > lows[block]) & (values < highs[block])][: _BLOCK // 2]
            self.sweeps += 1
        return Point(np.abs(coefficients), coefficients, start.intercept)

    def _climb(self, block: Ints, values: Floats, bounds: tuple[Floats, Floats], pull: Floats, aim: float) -> None:
        gram = self._gram(block)
        diagonal, seconds = np.diag(gram).copy(), _PYTHON_SECONDS_PER_STEP * min(_STEPS_PER_CALL, len(block))
        for _ in range(_STEPS_PER_ROW * len(block) // _STEPS_PER_CALL + 1):
            step = quicker_form(step_pairs, seconds, _PYTHON_SECONDS_PER_STEP * 2 * len(self.problem))
            steps = step(gram, diagonal, values, bounds, pull, aim)
            self.work += (steps + 1) * (4 * len(block) + 1000)
            if steps < _STEPS_PER_CALL:
                break
