"""A rough w for a problem with many rows, by Newton's method on the Huber-smoothed hinge loss (Chapelle).

Within a band about margin 1, alpha falls from C to 0 in a straight line. The band is narrowed as w settles.
"""

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.svm.newton import newton_system
from normfit.svm.problem import Point, Problem

_FIRST_BAND, _BAND_FROM_A_START, _NARROWEST_BAND = 4.0, 0.5, 1e-3
_NARROWING = 3
_MOST_STEPS, _MOST_TRIALS = 40, 30
_FLAT_ENOUGH = 0.1  # of the slope at the start of a line search


def _stride(problem: Problem, shares: Floats, rates: Floats, linear: float, curvature: float) -> float:
    """Where the slope along a line crosses zero. `shares - t * rates` is alpha / C before clipping."""
    pull = problem.upper_bounds * rates

    def slope(stride: float) -> float:
        return linear + stride * curvature - float(pull @ np.clip(shares - stride * rates, 0, 1))

    low, high, at_low, stride = 0.0, np.inf, slope(0.0), 1.0
    enough, at_high = -_FLAT_ENOUGH * at_low, 0.0
    for _ in range(_MOST_TRIALS):
        if abs(found := slope(stride)) <= enough or enough <= 0:
            break
        if found < 0:
            low, at_low = stride, found
        else:
            high, at_high = stride, found
        crossing = min(max(at_low / (at_low - at_high), 0.1), 0.9)
        stride = 2 * stride if high == np.inf else low + crossing * (high - low)
    return stride


def rough_weights(problem: Problem, start: Point | None, few_rows: int) -> Floats:
    """Stops once the band holds no more than `few_rows`."""
    rows, signs = problem.rows, problem.signs
    weights, intercept = (start.weights, start.intercept) if start else (np.zeros(rows.width), 0.0)
    band, margins = _BAND_FROM_A_START if start else _FIRST_BAND, signs * (rows @ weights + intercept)
    for _ in range(_MOST_STEPS):
        shares = (1 - margins) / band + 0.5
        signed = signs * problem.upper_bounds * np.clip(shares, 0, 1)
        inside = np.flatnonzero(np.abs(shares - 0.5) < 0.5)
        if not len(inside):
            break
        # A sample gives the curvature well enough, and the line search mends the rest.
        sample = inside[:: max(len(inside) // (4 * few_rows), 1)]
        stiffness = problem.upper_bounds[sample] / band * (len(inside) / len(sample))
        system = newton_system(rows.take(sample), signs[sample], stiffness)
        _, move, shift = system.solve(np.zeros(len(sample)), weights - rows.rmatvec(signed), float(signed.sum()))
        changes = signs * (rows @ move + shift)
        stride = _stride(problem, shares, changes / band, float(weights @ move) / band, float(move @ move) / band)
        weights, margins = weights + stride * move, margins + stride * changes
        if np.sqrt(np.mean(changes[sample] ** 2)) * min(stride, 1) < band / 4:
            if len(inside) <= few_rows or band < _NARROWEST_BAND:
                break
            band /= _NARROWING
    return weights
