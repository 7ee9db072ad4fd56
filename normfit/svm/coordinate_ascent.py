"""Projected coordinate ascent on the linear dual (Hsieh et al.), in the proximal method of multipliers (Rockafellar).

A step takes one alpha to its maximum, clips it to [0, C], and keeps w current. On raw columns such steps crawl, and
sum(alpha y) = 0 forbids them altogether. So a round adds (z - c)' M (z - c) / 2 to the primal, where z = (w, b), and c
is a centre. That is again an SVM, on rows whitened by M, and its dual is well conditioned and has no equality
constraint. Every few sweeps the centre moves to z. Once it stops moving the term is 0, and z is the true optimum.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.svm.cholesky import Cholesky
from normfit.svm.compiled import HotLoop
from normfit.svm.problem import Point, Problem

# M is rho times a sum over rows, so rho is an alpha per unit of margin. The best is about the alphas' remaining change
# over the margins': with more, w is held back, and with less, the alphas crawl. This factor suited most data.
_RHO_FACTOR = 0.05
_SMALLEST_CHANGE = 1e-9  # in the margins; below this, rho would magnify their rounding
_SHARE_OF_ALL_ROWS = 0.01  # of one row's weight in M, so that it also holds w where the unsettled rows do not
_OVERSHOOT_SHRINKAGE = 10
_NEAR = 3  # rows within this many typical violations of their margin take part in a round
_INTERCEPT_RESPONSE = 0.01  # without whitening, as a share of a row's squared length
_WHITENED_CENTRES = 4
_WHITENED_SWEEPS = 2  # for each centre
_FIRST_PLAIN_SWEEPS = 10  # each with its own centre; rounds then grow, as plain steps gain less and less
_PLAIN_GROWTH = 1.3
_MAX_PLAIN_SWEEPS = 200
_SWEEPS_AHEAD = 8
_SECONDS_PER_ROW = 3e-6  # of an interpreted sweep
_SECONDS_PER_SPARSE_CELL = 4e-7


def sweep(
    active: Ints,
    dense: Floats,
    sparse: tuple[Floats, Ints, Ints],
    rows: tuple[Floats, Floats, Floats, Floats],
    state: tuple[Floats, Floats, Floats],
    intercept: tuple[float, float],
    settled: float,
) -> tuple[int, float, float]:
    """Step each active row once. Rows that their bound holds by more than `settled` leave `active`: shrinking.

    Updates `active` and `state` in place. Returns how many stay, the largest violation met, and the new b.
    """
    values, columns, row_starts = sparse
    signs, required_margins, upper_bounds, curvatures = rows
    alpha, dense_weights, sparse_weights = state
    b, b_per_alpha = intercept
    has_dense = dense.shape[1] > 0
    staying = 0
    worst = 0.0
    for row in active:
        score = np.dot(dense[row], dense_weights) if has_dense else 0.0
        for cell in range(row_starts[row], row_starts[row + 1]):
            score += values[cell] * sparse_weights[columns[cell]]
        gradient = required_margins[row] - signs[row] * (score + b)
        old = alpha[row]
        is_held = (old == 0.0 and gradient < 0.0) or (old == upper_bounds[row] and gradient > 0.0)
        if not is_held or abs(gradient) <= settled:
            active[staying] = row
            staying += 1
        if is_held:
            continue
        worst = max(worst, abs(gradient))
        alpha[row] = min(max(old + gradient / curvatures[row], 0.0), upper_bounds[row])
        step = (alpha[row] - old) * signs[row]
        b += step * b_per_alpha
        if has_dense:
            dense_weights += step * dense[row]
        for cell in range(row_starts[row], row_starts[row + 1]):
            sparse_weights[columns[cell]] += step * values[cell]
    return staying, worst, b


@dataclass(frozen=True)
class _Metric:
    """M, as the change of variables that it calls for: w = W u, on rows (x - mean) W."""

    b_per_alpha: float  # 1 over M's entry for the intercept
    mean: Floats  # of the rows under M, which frees b from w
    whitening: Floats | None  # W, where W' (I + M) W = I; None if M is for the intercept alone

    @classmethod
    def of_intercept(cls, problem: Problem) -> "_Metric":
        b_per_alpha = _INTERCEPT_RESPONSE * float(problem.row_squares.mean()) or 1 / float(problem.upper_bounds.max())
        return cls(b_per_alpha, np.zeros(problem.rows.width), None)

    @classmethod
    def of_rows(cls, problem: Problem, unsettled: Ints, rho: float) -> "_Metric":
        """rho times the sum of (x, 1)(x, 1)' over the unsettled rows, and a little of its mean over all rows."""
        rows = problem.rows.take(unsettled).toarray()
        weight = len(rows) + _SHARE_OF_ALL_ROWS
        mean = (rows.sum(axis=0) + _SHARE_OF_ALL_ROWS * problem.column_means) / weight
        offset = problem.column_means - mean
        matrix = Matrix.of(rows - mean).gram() + _SHARE_OF_ALL_ROWS * (problem.covariance + np.outer(offset, offset))
        matrix *= rho
        matrix[np.diag_indices(len(mean))] += 1
        return cls(1 / (rho * weight), mean, Cholesky(matrix).inverse_factor())

    def rows(self, rows: Matrix) -> Matrix:
        return rows if self.whitening is None else Matrix.of(Matrix.of(rows.toarray() - self.mean) @ self.whitening)

    def weights(self, u: Floats) -> Floats:
        return u if self.whitening is None else self.whitening @ u

    def response(self, force: Floats) -> Floats:
        """The change in u for this change in sum(alpha y (x - mean))."""
        return force if self.whitening is None else force @ self.whitening

    def moved_centre(self, step: Floats) -> Floats:
        """The change in u when the centre moves by this."""
        return np.zeros_like(step) if self.whitening is None else step - self.response(self.weights(step))


def _sparse_arrays(rows: Matrix) -> tuple[Floats, Ints, Ints]:
    """Unsigned, so that the compiled sweep need not check for negative indices."""
    if rows.sparse is None:
        return np.zeros(0), np.zeros(0, np.uint32), np.zeros(len(rows) + 1, np.uint64)
    return rows.sparse.data, rows.sparse.indices.astype(np.uint32), rows.sparse.indptr.astype(np.uint64)


class Ascent:
    """Counts the sweeps of one fit, which may climb on several sets of rows."""

    def __init__(self, max_sweeps: int, similar_fits: int) -> None:
        self.sweeps = 0
        self.cells_visited = 0.0
        self._max_sweeps = max_sweeps
        self._sweep = HotLoop(sweep, similar_fits)

    def rounds(self, problem: Problem, point: Point, whitening_pays: Callable[[], bool]) -> Iterator[Point]:
        """The point after each round, for as long as sweeps are left."""
        random = np.random.default_rng(0)
        plain_sweeps = float(_FIRST_PLAIN_SWEEPS)
        typical_bound = float(np.median(problem.upper_bounds))  # a row that stands for many must not count as they do
        typical_alpha = typical_bound
        margins = earlier_margins = problem.margins(point.weights, point.intercept)
        while self.sweeps < self._max_sweeps:
            violations = problem.violations(point.alpha, margins)
            is_unsettled = problem.is_free(point.alpha) | (violations > 0)
            violation = math.sqrt(float(violations @ violations) / max(int(np.count_nonzero(is_unsettled)), 1))
            shortfalls = problem.required_margins - margins
            near = np.flatnonzero(is_unsettled | (np.abs(shortfalls) <= _NEAR * violation))
            if whitening_pays():
                if len(positive := point.alpha[point.alpha > 0]):
                    typical_alpha = float(np.minimum(positive, typical_bound).sum()) / len(positive)
                elif margins is not earlier_margins:  # the last round overshot every margin
                    typical_alpha /= _OVERSHOOT_SHRINKAGE
                # The violations can all be 0 while w is still on its way, so its last move counts too.
                moves = (margins - earlier_margins) / (1 + np.abs(earlier_margins))
                change = max(violation, math.sqrt(moves @ moves / len(moves)), _SMALLEST_CHANGE)
                metric = _Metric.of_rows(problem, np.flatnonzero(is_unsettled), _RHO_FACTOR * typical_alpha / change)
                sweeps_by_centre = [_WHITENED_SWEEPS] * _WHITENED_CENTRES
            else:
                metric = _Metric.of_intercept(problem)
                sweeps_by_centre = [1] * int(plain_sweeps)
                plain_sweeps = min(plain_sweeps * _PLAIN_GROWTH, _MAX_PLAIN_SWEEPS)
            point = self._round(problem, point, near, shortfalls[near], metric, sweeps_by_centre, random)
            earlier_margins, margins = margins, problem.margins(point.weights, point.intercept)
            yield point

    def _round(
        self,
        problem: Problem,
        point: Point,
        near: Ints,
        shortfalls: Floats,
        metric: _Metric,
        sweeps_by_centre: list[int],
        random: np.random.Generator,
    ) -> Point:
        rows = metric.rows(problem.rows if len(near) == len(problem) else problem.rows.take(near))
        curvatures = rows.row_squares() + metric.b_per_alpha
        constants = problem.signs[near], shortfalls, problem.upper_bounds[near], curvatures
        dense, sparse = np.ascontiguousarray(rows.dense), _sparse_arrays(rows)
        cells_per_row = rows.stored / max(len(near), 1)
        seconds_per_row = _SECONDS_PER_ROW + _SECONDS_PER_SPARSE_CELL * (cells_per_row - dense.shape[1])

        # u and b count from the point, so that rounding in large columns cannot swamp them.
        imbalance = float(problem.signs @ point.alpha)
        u = metric.response(-problem.weight_residual(point) - imbalance * metric.mean)
        b = metric.b_per_alpha * imbalance
        centre_u, centre_b = np.zeros_like(u), 0.0
        near_alpha = point.alpha[near]
        active = np.arange(len(near))
        settled = math.inf
        for centre, sweeps in enumerate(sweeps_by_centre):
            if self.sweeps == self._max_sweeps:
                break
            if centre:  # it moves to z, which then feels less of the term's pull
                u, centre_u = u + metric.moved_centre(u - centre_u), u
                b, centre_b = b + (b - centre_b), b
            state = near_alpha, u[rows.dense_columns], u[rows.sparse_columns]
            for _ in range(min(sweeps, self._max_sweeps - self.sweeps)):
                seconds = len(active) * seconds_per_row
                run = self._sweep.quicker_form(seconds=seconds, seconds_ahead=_SWEEPS_AHEAD * seconds)
                self.sweeps += 1
                self.cells_visited += len(active) * cells_per_row
                random.shuffle(active)
                staying, worst, b = run(active, dense, sparse, constants, state, (b, metric.b_per_alpha), settled)
                active, settled, b = active[:staying], float(worst), float(b)
            u = np.empty_like(u)
            _, u[rows.dense_columns], u[rows.sparse_columns] = state

        alpha = point.alpha.copy()
        alpha[near] = near_alpha
        step = metric.weights(u)
        return Point(alpha, point.weights + step, point.intercept + b - float(metric.mean @ step))
