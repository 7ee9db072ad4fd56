"""One two-class fit, linear or with a kernel. A hard margin is a soft one whose C no alpha reaches."""

from dataclasses import replace

import numpy as np

from normfit.errors import InputError
from normfit.svm.kernel_solver import solve_kernel
from normfit.svm.linear_solver import solve_linear
from normfit.svm.problem import Point, Problem
from normfit.svm.solution import Solution, SolverSettings

_SEPARATING_C = 1e14  # on unit columns, this finds any margin wider than about 1e-7
_SEPARATING_TOLERANCE = 1e-4  # any separating plane will do
_KERNEL_SAMPLE_ROWS = 100


def solve(problem: Problem, settings: SolverSettings, start: Point | None = None) -> Solution:
    """`start` is the solution for another C on the same rows."""
    if problem.is_hard:
        problem = replace(problem, upper_bounds=np.full(len(problem), _bound_for_hard_margin(problem, settings)))
    return solve_kernel(problem, settings, start) if problem.kernel else solve_linear(problem, settings, start)


def _bound_for_hard_margin(problem: Problem, settings: SolverSettings) -> float:
    """Any separating w with margins of 1 bounds the optimum's alphas: they sum to its own |w|^2, which is least."""
    factors = np.ones(problem.rows.width)
    kernel_size = 1.0
    if problem.kernel:
        kernel_size = float(np.abs(problem.kernel.gram(problem.rows.take(slice(_KERNEL_SAMPLE_ROWS)))).max()) or 1.0
    else:
        squares = problem.rows.column_squares() / len(problem)
        factors = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    probe = replace(
        problem,
        rows=problem.rows.rescaled(np.zeros_like(factors), factors),
        upper_bounds=np.full(len(problem), _SEPARATING_C / kernel_size),
        tolerance=_SEPARATING_TOLERANCE,
        column_max_abs=problem.column_max_abs * factors,
        offsets=np.zeros_like(factors),
        is_hard=False,
    )
    found = solve(probe, SolverSettings(progress=settings.progress, similar_fits=settings.similar_fits)).certificate
    if (lowest := float(found.margins.min())) <= 0:
        raise InputError(
            f"No {'surface' if problem.kernel else 'plane'} was found that separates the classes, "
            "and --C inf (the hard margin) needs one. Give a finite --C."
        )
    squared_norm = found.squared_norm if problem.kernel else float(((found.point.weights * factors) ** 2).sum())
    return 2 * squared_norm / lowest**2
