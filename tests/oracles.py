"""Answers worked out without normfit's own arithmetic."""

import math
from fractions import Fraction

import numpy as np


def exact_least_squares(rows, target, row_weights=None, penalties=None):
    """The weights, their standard errors and the RSS, by Gauss-Jordan elimination in exact fractions."""
    rows = np.array([[Fraction(cell) for cell in row] for row in rows])
    target, width = np.array([Fraction(cell) for cell in target]), rows.shape[1]
    shares = np.array([Fraction(cell) for cell in ([1] * len(rows) if row_weights is None else row_weights)])
    gram = (rows.T * shares) @ rows + np.diag([Fraction(value) for value in penalties or [0] * width])
    work = np.column_stack([gram, (rows.T * shares) @ target, np.eye(width, dtype=int).astype(object)])
    for pivot in range(width):
        work[pivot] /= work[pivot, pivot]
        for other in set(range(width)) - {pivot}:
            work[other] -= work[other, pivot] * work[pivot]
    weights = work[:, width]
    rss = shares @ (target - rows @ weights) ** 2
    errors = [math.sqrt(rss / (len(rows) - width) * value) for value in np.diag(work[:, width + 1 :])]
    return [float(weight) for weight in weights], errors, float(rss)


def duality_gap(rows, signs, penalty, weights, intercept, alpha):
    """(primal - dual) / primal in exact fractions, after checking that the alphas are feasible."""
    assert (alpha >= 0).all()
    assert (alpha <= penalty).all()
    assert abs(math.fsum(alpha * signs)) <= 1e-12 * alpha.sum()
    exact = np.vectorize(Fraction, otypes=[object])
    rows, weights, alpha, signs = exact(rows), exact(weights), exact(alpha), exact(signs)
    slack = np.maximum(1 - signs * (rows @ weights + Fraction(intercept)), 0)
    primal = weights @ weights / 2 + (exact(penalty + np.zeros(len(rows))) * slack).sum()
    rebuilt = (alpha * signs) @ (rows - rows.sum(axis=0) / len(rows))
    return float((primal - alpha.sum() + rebuilt @ rebuilt / 2) / primal)


def assert_matches(got, want, rel=1e-9, zero=1e-9):
    """`want` may leave fields out, and NaN in it stands for null."""
    if isinstance(want, dict):
        for key, value in want.items():
            assert key != "weights" or got[key].keys() == value.keys()
            assert_matches(got[key], value, rel, zero)
    elif isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_matches(*pair, rel, zero)
    elif isinstance(want, float) and math.isnan(want):
        assert got is None
    elif isinstance(want, float):
        assert abs(got - want) <= (rel * abs(want) or zero), (got, want)
    else:
        assert got == want
