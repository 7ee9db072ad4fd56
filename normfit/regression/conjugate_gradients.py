"""Least squares by conjugate gradients, using only products with X and X'. There is no learning rate."""

from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix
from normfit.options import Progress

TOLERANCE = 1e-12  # of the gradient, relative to the target's length, with columns of length 1
_AIM = 1e-15  # iteration goes on towards this, since an ill-conditioned fit gains digits from it
_STEPS_PER_COLUMN, _FEWEST_STEPS, _MOST_STEPS = 20, 1_000, 50_000
_CONSTANT = 1e-14  # a column whose variance is this small beside its mean square has none


@dataclass(frozen=True)
class IterativeSolution:
    coefficients: Floats
    rss: float
    total: float  # the target's sum of squares, about its mean if there is an intercept
    steps: int
    gradient: float

    @property
    def converged(self) -> bool:
        return self.gradient <= TOLERANCE


def solve_iteratively(
    design: Matrix,
    target: Floats,
    has_intercept: bool,
    penalty: tuple[float, float | None],
    progress: Progress,
) -> IterativeSolution:
    """The design and the target already carry the roots of the row weights.

    `penalty` is the ridge, and the total row weight if it applies to standardised columns.
    """
    ridge, total_weight = penalty
    squares, means, target_mean = design.column_squares(), np.zeros(design.width), 0.0
    variation = squares
    if has_intercept:  # centred implicitly, so that sparse columns stay sparse
        ones = design @ np.eye(1, design.width)[0]
        means, target_mean = design.rmatvec(ones) / squares[0], float(ones @ target / squares[0])
        variation, target = squares - means**2 * squares[0], target - target_mean * ones
    varies = variation > _CONSTANT * squares
    penalties = ridge * (variation / total_weight if total_weight else 1.0) * varies
    scale = varies / np.sqrt(np.where(varies, variation + penalties, 1))

    def uncentred(weights: Floats) -> Floats:
        shifted = weights.copy()
        shifted[0] -= means @ weights
        return shifted

    def slope(residuals: Floats, weights: Floats) -> Floats:
        products = design.rmatvec(residuals)
        downhill: Floats = scale * (products - means * products[0] - penalties * weights)
        return downhill

    weights, residuals, length = np.zeros(design.width), target.copy(), float(np.linalg.norm(target)) or 1.0
    direction = gradient = slope(residuals, weights)
    steps, most_steps = 0, min(max(_STEPS_PER_COLUMN * design.width, _FEWEST_STEPS), _MOST_STEPS)
    while (size := gradient @ gradient) > (_AIM * length) ** 2 and steps < most_steps:
        move = scale * direction
        image = design @ uncentred(move)
        stride = (gradient @ direction) / (image @ image + penalties @ move**2)
        weights += stride * move
        residuals -= stride * image
        gradient = slope(residuals, weights)
        direction = gradient + (gradient @ gradient) / size * direction
        steps += 1
        progress("Descending", None)
        if size < (TOLERANCE * length / 100) ** 2 and gradient @ gradient > size:
            break  # only rounding is left
    residuals = target - design @ uncentred(weights)
    left = float(np.abs(slope(residuals, weights)).max()) / length
    weights = uncentred(weights)
    weights[0] += target_mean
    return IterativeSolution(weights, float(residuals @ residuals), float(target @ target), steps, left)
