"""The binomial and Poisson families, with their canonical links. `linear` is the linear predictor, offset included.

An infinite linear predictor is allowed: it stands for a mean of exactly 0, or a probability of exactly 1.
"""

from abc import ABC, abstractmethod

import numpy as np
import scipy  # it loads scipy.special on first use, which spares other commands a tenth of a second

from normfit.numerics.arrays import Floats

_LARGE_COUNT = 1e4  # from here, one term of Stirling's series is exact to rounding


class Family(ABC):
    name: str

    @abstractmethod
    def mean(self, linear: Floats) -> Floats: ...

    @abstractmethod
    def errors_and_variances(self, outcomes: Floats, linear: Floats) -> tuple[Floats, Floats]:
        """Each outcome less its mean, and the variance at that mean."""

    @abstractmethod
    def deviances(self, outcomes: Floats, linear: Floats) -> Floats: ...

    @abstractmethod
    def rough_linear(self, outcomes: Floats) -> Floats:
        """A finite stand-in for the link of each outcome. Least squares on it gives a start."""

    @abstractmethod
    def open_sides(self, outcomes: Floats) -> Floats:
        """The sign of the way in which a row's linear predictor can run for ever at no loss; 0 if there is none."""

    @abstractmethod
    def saturated_log_likelihoods(self, outcomes: Floats) -> Floats: ...


class Binomial(Family):
    """Outcomes are 0 or 1. Nothing here takes a probability from 1, which would lose the digits of a small rest."""

    name = "binomial"

    def mean(self, linear: Floats) -> Floats:
        return np.asarray(scipy.special.expit(linear), np.float64)

    def errors_and_variances(self, outcomes: Floats, linear: Floats) -> tuple[Floats, Floats]:
        signs = self.open_sides(outcomes)
        odds = np.exp(-np.abs(linear))  # of the less likely outcome
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        return signs * np.where(signs * linear > 0, rarer, likelier), rarer * likelier

    def deviances(self, outcomes: Floats, linear: Floats) -> Floats:
        margins = self.open_sides(outcomes) * linear
        deviances: Floats = 2 * (np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0))
        return deviances

    def rough_linear(self, outcomes: Floats) -> Floats:
        return 2 * self.open_sides(outcomes)  # the working response at a probability of one half

    def open_sides(self, outcomes: Floats) -> Floats:
        return 2 * outcomes - 1

    def saturated_log_likelihoods(self, outcomes: Floats) -> Floats:
        return np.zeros(len(outcomes))


class Poisson(Family):
    name = "poisson"

    def mean(self, linear: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(linear)

    def errors_and_variances(self, outcomes: Floats, linear: Floats) -> tuple[Floats, Floats]:
        means = self.mean(linear)
        return outcomes - means, means

    def deviances(self, outcomes: Floats, linear: Floats) -> Floats:
        """2 (y log(y / mean) - y + mean), in a form that does not cancel for large counts."""
        is_zero = outcomes == 0
        excess = linear - np.log(np.where(is_zero, 1, outcomes))
        with np.errstate(over="ignore", invalid="ignore"):
            return 2 * np.where(is_zero, np.exp(linear), outcomes * (np.expm1(excess) - excess))

    def rough_linear(self, outcomes: Floats) -> Floats:
        return np.log(outcomes + 0.5)

    def open_sides(self, outcomes: Floats) -> Floats:
        return np.where(outcomes == 0, -1.0, 0.0)

    def saturated_log_likelihoods(self, outcomes: Floats) -> Floats:
        large = np.maximum(outcomes, _LARGE_COUNT)
        by_stirling = -np.log(2 * np.pi * large) / 2 - 1 / (12 * large)
        direct = scipy.special.xlogy(outcomes, outcomes) - outcomes - scipy.special.gammaln(outcomes + 1)
        return np.where(outcomes < _LARGE_COUNT, direct, by_stirling)


FAMILIES: dict[str, Family] = {family.name: family for family in (Binomial(), Poisson())}
