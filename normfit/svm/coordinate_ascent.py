"""Dual coordinate ascent (Hsieh et al., as in LIBLINEAR), with an augmented Lagrangian for the intercept.

One alpha at a time is stepped to its maximum and clipped to [0, C], while w is kept current. The constraint
s = sum(alpha y) = 0 is met by the method of multipliers: the ascent maximises dual - b s - stiffness s^2 / 2, and after
each sweep b moves by stiffness * s. At the optimum s = 0 and b is the unpenalised intercept.
"""

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.svm.compiled import HotLoop
from normfit.svm.problem import Point, Problem

_WORTH_PACKING = 0.5  # so few of the rows are copied together, since the sweep waits mostly for memory
_STIFFNESS = 0.01  # as a share of a row's mean squared length
_PYTHON_SECONDS_PER_ROW, _PYTHON_SECONDS_PER_SPARSE_CELL = 2.5e-6, 4e-7
_SWEEPS_AHEAD = 10
_ROW_OVERHEAD, _SWEEP_OVERHEAD = 100, 20_000  # in cells visited


def sweep(
    active: Ints,
    dense: Floats,
    sparse: tuple[Floats, Ints, Ints],
    rows: tuple[Floats, Floats, Floats],
    state: tuple[Floats, Floats, Floats],
    multiplier: tuple[float, float, float],
    settled: float,
) -> tuple[int, float, float]:
    """Step each active row once. Rows further than `settled` on the right side of a bound leave `active`.

    Updates `active` and `state` in place. Returns how many stay, the largest violation met, and the new sum(alpha y).
    """
    values, columns, bounds = sparse
    signs, upper_bounds, squares = rows
    alpha, dense_weights, sparse_weights = state
    intercept, stiffness, imbalance = multiplier
    staying, worst, has_dense = 0, 0.0, dense.shape[1] > 0
    for row in active:
        score = np.dot(dense[row], dense_weights) if has_dense else 0.0
        for cell in range(bounds[row], bounds[row + 1]):
            score += values[cell] * sparse_weights[columns[cell]]
        slope = 1.0 - signs[row] * (score + intercept + stiffness * imbalance)
        old = alpha[row]
        blocked = (old == 0.0 and slope < 0.0) or (old == upper_bounds[row] and slope > 0.0)
        if not (blocked and abs(slope) > settled):
            active[staying] = row
            staying += 1
        if blocked:
            continue
        worst = max(worst, abs(slope))
        alpha[row] = min(max(old + slope / (squares[row] + stiffness), 0.0), upper_bounds[row])
        step = (alpha[row] - old) * signs[row]
        imbalance += step
        if has_dense:
            dense_weights += step * dense[row]
        for cell in range(bounds[row], bounds[row + 1]):
            sparse_weights[columns[cell]] += step * values[cell]
    return staying, worst, imbalance


def _sparse_arrays(rows: Matrix) -> tuple[Floats, Ints, Ints]:
    """Unsigned, so that the compiled sweep need not check for negative indices."""
    if rows.sparse is None:
        return np.zeros(0), np.zeros(0, np.uint32), np.zeros(len(rows) + 1, np.uint64)
    return rows.sparse.data, rows.sparse.indices.astype(np.uint32), rows.sparse.indptr.astype(np.uint64)


def sweep_work(problem: Problem, share: float = 1.0) -> float:
    """Of one sweep over this share of the rows, in cells visited."""
    return share * (problem.rows.stored + len(problem) * _ROW_OVERHEAD) + _SWEEP_OVERHEAD


class Ascent:
    def __init__(self, problem: Problem, similar_fits: int) -> None:
        self.problem, self.sweeps, self.work = problem, 0, 0.0
        sparse_cells = problem.rows.stored / len(problem) - problem.rows.dense.shape[1]
        self._python_seconds = _PYTHON_SECONDS_PER_ROW + _PYTHON_SECONDS_PER_SPARSE_CELL * sparse_cells
        self._sweep = HotLoop(sweep, similar_fits)
        self._random = np.random.default_rng(0)

    def run(self, start: Point, active: Ints, aim: float, max_sweeps: int, most_work: float) -> Point:
        """Sweep over `active`, shrinking it, until no row in it is further than `aim` from its condition."""
        problem, alpha = self.problem, start.alpha.copy()
        held: Ints = np.arange(len(problem))
        squares, intercept, imbalance = problem.row_squares, start.intercept, float(problem.signs @ alpha)
        stiffness = _STIFFNESS * float(squares.mean()) or 1 / float(problem.upper_bounds.max())
        if len(active) < _WORTH_PACKING * len(problem):
            problem, held, active = problem.take(active), active, np.arange(len(active))
        rows, constants = problem.rows, (problem.signs, problem.upper_bounds, squares[held])
        dense, sparse = np.ascontiguousarray(rows.dense), _sparse_arrays(rows)
        state = alpha[held], start.weights[rows.dense_columns], start.weights[rows.sparse_columns]
        worst, last_sweep, work_limit = np.inf, self.sweeps + max_sweeps, self.work + most_work
        while len(active) and self.sweeps < last_sweep and self.work < work_limit:
            seconds = len(active) * self._python_seconds
            sweeps_ahead = min(_SWEEPS_AHEAD, last_sweep - self.sweeps - 1)
            step = self._sweep.quicker_form(seconds=seconds, seconds_ahead=sweeps_ahead * seconds)
            self.sweeps += 1
            self.work += sweep_work(self.problem, len(active) / len(self.problem))
            active, multiplier = self._random.permutation(active), (intercept, stiffness, imbalance)
            staying, worst, imbalance = step(active, dense, sparse, constants, state, multiplier, worst)
            active, intercept = active[:staying], intercept + stiffness * imbalance
            if (worst := max(float(worst), abs(stiffness * imbalance))) <= aim:
                break
        weights = np.empty(rows.width)
        alpha[held], weights[rows.dense_columns], weights[rows.sparse_columns] = state
        return Point(alpha, weights, float(intercept))
