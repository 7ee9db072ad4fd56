"""A head start for many rows: Newton's method on the Huber-smoothed hinge loss (Chapelle).

Within a band about the required margin, alpha falls from C to 0 in a straight line. The band is narrowed as w settles.
"""

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.svm.newton import newton_system
from normfit.svm.problem import Point, Problem

_FIRST_BAND = 4.0  # at w = 0, it holds every row
_BAND_FROM_A_START = 0.5
_WIDEST_LAST_BAND = 0.5  # a wider one bends w, however few rows it holds
_NARROWEST_BAND = 1e-3  # rows still in it are on the margin
_NARROWING = 3  # more, and Newton's step no longer predicts which rows leave the band
_MAX_STEPS = 40
_MAX_TRIALS = 30
_FLAT_ENOUGH = 0.1  # of the slope at the start of a line search
_SAMPLE_FACTOR = 4  # rows that give the curvature, beside those wanted in the band


def _step_length(problem: Problem, shares: Floats, rates: Floats, linear: float, curvature: float) -> float:
    """Where the slope along a line crosses zero, by false position. `shares - t * rates` is alpha / C, unclipped."""
    weighted_rates = problem.upper_bounds * rates

    def slope(length: float) -> float:
        return linear + length * curvature - float(weighted_rates @ np.clip(shares - length * rates, 0, 1))

    low, slope_at_low = 0.0, slope(0.0)
    high, slope_at_high = np.inf, 0.0
    flat = -_FLAT_ENOUGH * slope_at_low
    length = 1.0
    for _ in range(_MAX_TRIALS):
        if abs(found := slope(length)) <= flat or flat <= 0:
            break
        if found < 0:
            low, slope_at_low = length, found
        else:
            high, slope_at_high = length, found
        crossing = min(max(slope_at_low / (slope_at_low - slope_at_high), 0.1), 0.9)
        length = 2 * length if high == np.inf else low + crossing * (high - low)
    return length


def head_start(problem: Problem, start: Point | None, few_rows: int) -> Point:
    """Stops once the band holds no more than `few_rows`."""
    rows, signs = problem.rows, problem.signs
    weights, intercept = (start.weights, start.intercept) if start else (np.zeros(rows.width), 0.0)
    shortfalls = problem.required_margins - problem.margins(weights, intercept)
    band = (_BAND_FROM_A_START if start else _FIRST_BAND) * float(np.abs(problem.required_margins).max())
    for _ in range(_MAX_STEPS):
        shares = shortfalls / band + 0.5
        signed_alpha = signs * problem.upper_bounds * np.clip(shares, 0, 1)
        inside = np.flatnonzero(np.abs(shortfalls) < band / 2)
        if not len(inside):
            break
        # A sample gives the curvature well enough, and the line search mends the rest.
        sample = inside[:: max(len(inside) // (_SAMPLE_FACTOR * few_rows), 1)]
        row_weights = problem.upper_bounds[sample] / band * (len(inside) / len(sample))
        step = newton_system(rows.take(sample), signs[sample], row_weights).solve(
            margin_residual=np.zeros(len(sample)),
            weight_residual=weights - rows.rmatvec(signed_alpha),
            imbalance=float(signed_alpha.sum()),
        )
        changes = problem.margins(step.weights, step.intercept)
        linear, curvature = float(weights @ step.weights), float(step.weights @ step.weights)
        length = _step_length(problem, shares, changes / band, linear / band, curvature / band)
        weights = weights + length * step.weights
        intercept += length * step.intercept
        shortfalls -= length * changes
        if np.sqrt(np.mean(changes[sample] ** 2)) * min(length, 1) < band / 4:
            if (len(inside) <= few_rows and band < _WIDEST_LAST_BAND) or band < _NARROWEST_BAND:
                break
            band /= _NARROWING
    return Point(problem.upper_bounds * np.clip(shortfalls / band + 0.5, 0, 1), weights, intercept)
