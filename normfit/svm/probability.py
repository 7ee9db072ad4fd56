"""Probabilities from scores: Platt's sigmoid for each pair of classes, coupled by Wu, Lin and Weng's second method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints

_MOST_STEPS = 100  # a safeguard: the targets keep the optimum finite, and Newton's method needs about ten
_MOST_HALVINGS = 40
_COUPLED_CELLS = 1 << 17  # 1 MB of matrices at a time, as each row has its own
_SETTLED = 1e-14  # Newton's estimate of the mean loss still to be gained; any less is lost in rounding
_CONSTANT_SCORES = 1e-6  # margins are 1 apart, so scores with less spread than this differ by the solver's error alone
_SUREST_PAIR = 1e-7  # no pair is taken as surer than this, so that every class keeps some probability
_LEAST_PROBABILITY = 1e-15  # the coupled solution is positive, but below this rounding could take its sign


def _sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def fit_sigmoid(scores: Floats, is_positive: Bools, weights: Floats | None = None) -> tuple[float, float]:
    """The slope and intercept of the log odds. Platt's targets stop short of 0 and 1, so the slope is finite."""
    positives = int(is_positive.sum())
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (len(scores) - positives + 2))
    shares = np.full(len(scores), 1 / len(scores)) if weights is None else weights / weights.sum()
    rate, centre = float((shares * targets).sum()), float((shares * scores).sum())
    prior = math.log(rate / (1 - rate))
    spread = math.sqrt((shares * (scores - centre) ** 2).sum())
    # The loss is convex, so this covariance has the sign of the best slope. A falling one would reverse the machine.
    if spread < _CONSTANT_SCORES or (shares * (scores - centre) * (targets - rate)).sum() <= 0:
        return 0.0, prior
    slope, intercept = _newton((scores - centre) / spread, targets, shares, start=np.array([0.0, prior])).tolist()
    return slope / spread, intercept - slope * centre / spread


def _newton(scores: Floats, targets: Floats, shares: Floats, start: Floats) -> Floats:
    design = np.stack([scores, np.ones(len(scores))])

    def loss(point: Floats) -> float:
        log_odds = point[0] * scores + point[1]
        return float((shares * (np.logaddexp(0, log_odds) - targets * log_odds)).sum())

    point = start
    for _ in range(_MOST_STEPS):
        fitted = _sigmoid(point[0] * scores + point[1])
        gradient = (design * (shares * (fitted - targets))).sum(axis=1)
        hessian = np.einsum("in,jn,n->ij", design, design, shares * fitted * (1 - fitted))
        step = np.linalg.lstsq(hessian, gradient, rcond=None)[0]
        if gradient @ step < _SETTLED:
            break
        before = loss(point)
        for _ in range(_MOST_HALVINGS):
            if loss(point - step) <= before:
                break
            step /= 2
        point = point - step
    return point


def couple(pairwise: Floats, pairs: Sequence[tuple[int, int]], class_count: int) -> Floats:
    """Column m of `pairwise` is the probability of pair m's second class, given that a row is in one of the two.

    With r_ij for i's probability against j, p minimises the sum of (r_ji p_i - r_ij p_j)^2 = p'Qp, and sums to 1. Then
    Qp is a multiple of the vector of ones, e, and so is (Q + ee')p, whose matrix is positive definite.
    """
    negatives, positives = np.array(pairs).T
    diagonal = np.arange(class_count)
    coupled = np.empty((len(pairwise), class_count))
    step = max(_COUPLED_CELLS // class_count**2, 1)
    for start in range(0, len(pairwise), step):
        rows = slice(start, start + step)
        batch = np.clip(pairwise[rows], _SUREST_PAIR, 1 - _SUREST_PAIR)
        wins = np.zeros((len(batch), class_count, class_count))
        wins[:, positives, negatives] = batch
        wins[:, negatives, positives] = 1 - batch
        quadratic = -wins * wins.transpose(0, 2, 1)
        quadratic[:, diagonal, diagonal] = np.square(wins).sum(axis=1)
        coupled[rows] = np.linalg.solve(quadratic + 1, np.ones((len(batch), class_count, 1)))[:, :, 0]
    coupled = np.maximum(coupled, _LEAST_PROBABILITY)
    return np.asarray(coupled / coupled.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Sigmoids:
    """One for each machine, in the order of `pairs`."""

    class_count: int
    pairs: list[tuple[int, int]]
    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, scores: Floats, labels: Ints, class_count: int, weights: Floats | None) -> "Sigmoids":
        """`scores` has a column for each pair of classes, and each pair learns from the rows of its own two."""
        pairs = list(combinations(range(class_count), 2))
        members = [np.flatnonzero(labels == label) for label in range(class_count)]
        fits = []
        for machine, (negative, positive) in enumerate(pairs):
            rows = np.append(members[negative], members[positive])
            own_weights = None if weights is None else weights[rows]
            fits.append(fit_sigmoid(scores[rows, machine], labels[rows] == positive, own_weights))
        slopes, intercepts = np.array(fits).T
        return cls(class_count, pairs, slopes, intercepts)

    def log_odds(self, scores: Floats) -> Floats:
        # A row whose score overflowed gets no prediction, but must not spoil the solve of its batch.
        return np.where(np.isfinite(scores), scores, 0) * self.slopes + self.intercepts

    def log_probabilities(self, scores: Floats) -> Floats:
        """A column for each class. Logs keep the loss of a confident mistake finite."""
        log_odds = self.log_odds(scores)
        if self.class_count == 2:
            return np.asarray(-np.logaddexp(0, np.hstack([log_odds, -log_odds])))
        return np.log(couple(_sigmoid(log_odds), self.pairs, self.class_count))


def summed_log_loss(log_probabilities: Floats, actual: Ints) -> float:
    return 0.0 - float(log_probabilities[np.arange(len(actual)), actual].sum())
