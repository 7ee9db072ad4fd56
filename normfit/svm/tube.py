"""Support vector regression, as a two-class problem in which each row comes twice.

    minimise |w|^2 / 2 + sum(C_i max(0, |t_i - f(x_i)| - epsilon))   where  f(x) = w.x + b

A row's first copy asks for f >= t - epsilon, and its second for -f >= -t - epsilon. The solvers' tolerances are made
for margins of about 1, so they see the target centred and divided by a unit. Dividing epsilon and C by it too leaves
the same problem, with w and the alphas in that unit and the objective in its square.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from normfit.errors import InputError
from normfit.numerics.arrays import EPSILON, Bools, Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.svm.certificate import Certificate
from normfit.svm.kernels import Kernel
from normfit.svm.multiclass import Hyperparameters, TrainingSet
from normfit.svm.problem import Point, Problem
from normfit.svm.scaling import Scaling
from normfit.svm.slack import tube_categories
from normfit.svm.solution import Solution, SolverSettings
from normfit.svm.solver import solve

# Times 1 / K(x, x). The steps are small enough that the last C does not magnify rounding beyond the tolerance.
_HARD_TUBE_COSTS = tuple(10.0**power for power in range(0, 13, 2))
_EDGE_PER_VIOLATION = 10  # a row this near the tube's edge, beside the largest KKT violation, may truly be on it
_NARROWEST_EDGE = 1e-10  # in the target's unit: rounding in a residual


@dataclass(frozen=True)
class Regressor:
    """All that prediction needs."""

    scaling: Scaling
    intercept: float
    coefficients: Floats  # one for each column of the design; with a kernel, for each of `vectors`
    kernel: Kernel | None = None
    vectors: Matrix | None = None

    def predict(self, rows: Matrix) -> Floats:
        scaled = self.scaling.apply(rows)
        if self.kernel is None or self.vectors is None:
            return scaled @ self.coefficients + self.intercept
        if not len(self.vectors):
            return np.full(len(rows), self.intercept)
        return self.kernel.scores(scaled.stored_like(self.vectors), self.vectors, self.coefficients) + self.intercept


@dataclass(frozen=True)
class Tube:
    """One fit, in the target's own units but for `solution`."""

    regressor: Regressor
    objective: float
    violation: float
    # For each row:
    signed_alpha: Floats  # positive where the row pulls the fit up
    is_at_bound: Bools
    residuals: Floats
    categories: Ints
    problem: Problem
    solution: Solution


class TubeTrainer:
    """Rows and targets made ready for fitting with any C and gamma."""

    def __init__(
        self, rows: Matrix, targets: Floats, epsilon: float, recipe: Hyperparameters, row_weights: Floats | None
    ) -> None:
        """Overwrites `rows` with their scaled values."""
        count = len(targets)
        self.training = training = TrainingSet.prepare(rows, np.zeros(count, np.intp), 1, recipe, row_weights)
        self._centre = float(np.median(targets))
        self._unit = _unit_of(targets - self._centre)
        self._targets = (targets - self._centre) / self._unit
        # A constant within epsilon of every target costs nothing. The slack is for decimals such as 1.1 - 0.9.
        self.is_flat = bool(np.ptp(targets) <= 2 * epsilon + 2 * EPSILON * np.abs(targets).max())
        self._epsilon = epsilon / self._unit
        self._at_unit_C = Problem(
            rows=training.rows.take(np.tile(np.arange(count), 2)),
            signs=np.repeat([1.0, -1.0], count),
            upper_bounds=np.tile(np.ones(count) if row_weights is None else row_weights, 2) / self._unit,
            required_margins=np.append(self._targets, -self._targets) - self._epsilon,
            tolerance=recipe.tolerance,
            column_max_abs=training.column_max_abs,
            offsets=np.abs(training.scaling.centre * training.scaling.factors),
            copies=2,
        )

    def fit(self, recipe: Hyperparameters, settings: SolverSettings, start: Tube | None = None) -> Tube:
        """`start` is a fit of the same rows with other values."""
        kernel = self.training.kernel_for(recipe)
        if math.isinf(recipe.C):
            return self._fit_hard(kernel, settings)
        return self._fit_soft(recipe.C, kernel, settings, start)

    def _fit_soft(self, C: float, kernel: Kernel | None, settings: SolverSettings, start: Tube | None) -> Tube:
        problem = replace(self._at_unit_C, upper_bounds=C * self._at_unit_C.upper_bounds, kernel=kernel)
        if self.is_flat:
            return self._tube(problem, self._flat_solution(problem))
        point = None
        if start is not None:
            point = start.solution.certificate.point.for_bounds(start.problem.upper_bounds, problem.upper_bounds)
        return self._tube(problem, solve(problem, settings, point))

    def _fit_hard(self, kernel: Kernel | None, settings: SolverSettings) -> Tube:
        """A fit with no row outside the tube, as when no alpha reaches its C, is the fit for every larger C."""
        rows = self.training.rows
        kernel_size = float(np.mean(kernel.diagonal(rows) if kernel else rows.row_squares())) or 1.0
        first_C = 1 / (kernel_size * float(self._at_unit_C.upper_bounds.mean()))
        tube = None
        for cost in _HARD_TUBE_COSTS:
            tube = self._fit_soft(cost * first_C, kernel, settings, tube)
            if not tube.solution.certificate.converged:
                break
            bounds = self._unit * tube.problem.upper_bounds[: len(rows)]
            is_far_from_C = (np.abs(tube.signed_alpha) < bounds / 2).all()
            if is_far_from_C or np.abs(tube.residuals).max() / self._unit <= self._epsilon + _NARROWEST_EDGE:
                return tube
        raise InputError(
            "No fit was found that keeps every row within --epsilon, and --C inf (the hard tube) needs one. "
            "Give a finite --C, or a larger --epsilon."
        )

    def _flat_solution(self, problem: Problem) -> Solution:
        """An objective of 0 needs no other proof, and has no relative gap."""
        middle = float(self._targets.min() + self._targets.max()) / 2
        zeros = np.zeros(len(problem))
        certificate = Certificate(
            point=Point(zeros, zeros if problem.kernel else np.zeros(problem.rows.width), middle),
            margins=problem.signs * middle,
            squared_norm=0.0,
            objective=0.0,
            gap=0.0,
            violation=0.0,
            converged=True,
            scores=zeros,
        )
        return Solution(certificate, sweeps=0, warm_started=False, method="coordinate_ascent")

    def _tube(self, problem: Problem, solution: Solution) -> Tube:
        certificate, unit, count = solution.certificate, self._unit, len(self._targets)
        point = certificate.point
        signed_alpha = point.alpha[:count] - point.alpha[count:]
        residuals = self._targets - certificate.margins[:count]
        vectors, coefficients = None, point.weights
        if problem.kernel:
            support = np.flatnonzero(signed_alpha)
            vectors, coefficients = self.training.rows.take(support), signed_alpha[support]
        intercept = self._centre + unit * point.intercept
        edge = min(max(_EDGE_PER_VIOLATION * certificate.violation, _NARROWEST_EDGE), problem.kkt_tolerance)
        return Tube(
            regressor=Regressor(self.training.scaling, intercept, unit * coefficients, problem.kernel, vectors),
            objective=certificate.objective * unit * unit,
            violation=certificate.violation * unit,
            signed_alpha=unit * signed_alpha,
            is_at_bound=np.abs(signed_alpha) == problem.upper_bounds[:count],
            residuals=unit * residuals,
            categories=tube_categories(residuals, self._epsilon, edge),
            problem=problem,
            solution=solution,
        )


def _unit_of(deviations: Floats) -> float:
    """About a typical deviation, which an outlier does not move. A power of two divides without rounding."""
    sizes = np.abs(deviations[deviations != 0])
    return math.ldexp(1.0, math.frexp(float(np.median(sizes)))[1]) if len(sizes) else 1.0
