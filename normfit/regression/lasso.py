"""The lasso and the elastic net, from the moments of [X, y].

    minimise |y - X b|^2 + lasso * sum(u_j |b_j|) + ridge * sum(u_j^2 b_j^2)

u_j is 1, or column j's SD under `standardize`. The intercept is spared, and so is eliminated by centring. The ridge
counts as more rows of X with a target of 0, which leaves a plain lasso. The duality gap alone decides convergence.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import EPSILON, Floats
from normfit.numerics.double_double import DoubleDouble, Number, add_in_place, in_precision_of, rounded
from normfit.regression.active_set import ActiveSet
from normfit.regression.basis import Basis
from normfit.regression.moments import Moments
from normfit.regression.solve import variation_and_constants

GAP_TOLERANCE = 1e-9  # of the objective. A right support leaves only rounding, which is far less
_MAX_CONDITION = 1e6  # doubles lose about this factor in the weights; up to here, 10 digits remain
_MAX_POLISHED_SUPPORT = 200  # for more weights, double-double takes too long to spend on digits that no gap asks for


@dataclass(frozen=True)
class LassoSolution:
    coefficients: Number  # of the moments' columns, the intercept too
    rss: float
    explained: float
    gap: float  # the objective is within this share of its minimum
    is_in_doubt: bool  # it needs moments in double-double

    @property
    def converged(self) -> bool:
        return self.gap <= GAP_TOLERANCE


class LassoPath:
    """Fits for one ridge and any values of the lasso. Each starts from the last, so give them from the largest down.

    The basis may move only the intercept, since any other change of basis would change the penalty.
    `sds` stand in for the columns' own, where those have been demeaned.
    """

    def __init__(
        self, moments: Moments, basis: Basis, ridge: float = 0.0, standardize: bool = False, sds: Floats | None = None
    ) -> None:
        self._moments, self._has_intercept = moments, basis.has_intercept
        gram = moments.gram
        variation, constant = variation_and_constants(moments, basis)
        self.target_is_constant = bool(constant[-1])
        self._norms = np.sqrt(np.diag(rounded(gram)))
        self._may_hide_variation = bool((constant & (self._norms > 0))[int(basis.has_intercept) :].any())
        self.sds: Floats = (
            np.sqrt(np.where(constant, 0.0, variation) / moments.total_weight)[:-1] if sds is None else sds
        )

        self._columns = np.flatnonzero(~constant[:-1] & ~constant[-1])  # any other weight is 0
        units = self.sds[self._columns] if standardize else np.ones(len(self._columns))
        ridges = ridge * units**2
        exponents = np.frexp(variation[self._columns] + ridges)[1]
        self._scale = np.ldexp(1.0, -(exponents // 2))  # brings the diagonal near 1 by powers of two, so exactly
        self._units = (units * self._scale)[:, None]
        self._ridges = (ridges * self._scale**2)[:, None]

        kept = np.append(self._columns, len(gram) - 1)
        centred = gram[np.ix_(kept, kept)]
        if basis.has_intercept:
            centred = centred - gram[kept, :1] * (gram[:1, kept] / gram[0, 0])
        scale = np.append(self._scale, 1.0)
        self._gram = centred * np.outer(scale, scale)
        diagonal = np.arange(len(self._columns))
        add_in_place(self._gram, (diagonal, diagonal), self._ridges[:, 0])
        self._is_precise = False

    @property
    def emptying_lasso(self) -> float:
        """The smallest lasso at which every weight is 0."""
        return float((2 * np.abs(rounded(self._gram)[:-1, -1:]) / self._units).max(initial=0.0))

    @property
    def penalty_spread(self) -> float:
        """How many times harder the penalty bears on the narrowest column than on the widest."""
        return float(self._units.max() / self._units.min()) if len(self._columns) else 1.0

    @cached_property
    def _in_doubles(self) -> ActiveSet:
        gram = rounded(self._gram)
        return ActiveSet(gram[:-1, :-1], gram[:-1, -1:])

    @cached_property
    def _in_double_double(self) -> ActiveSet:
        return ActiveSet(self._gram[:-1, :-1], self._gram[:-1, -1:])

    def solve(self, lasso: float, *, polish: bool = True) -> LassoSolution:
        """For a lasso above 0. Without `polish`, a closed gap is enough, however few digits the weights have."""
        if not len(self._columns):
            total = 0.0 if self.target_is_constant else float(rounded(self._gram)[-1, -1])
            coefficients = self._coefficients(np.zeros((0, 1)))
            return LassoSolution(coefficients, total, 0.0, 0.0, self._lacks_precision(self._may_hide_variation))
        if not self._is_precise:
            solution, is_doubtful = self._solved_by(self._in_doubles, lasso)
            if polish and np.count_nonzero(rounded(solution.coefficients)) <= _MAX_POLISHED_SUPPORT:
                is_doubtful |= self._in_doubles.condition > _MAX_CONDITION
            if not is_doubtful or not isinstance(self._gram, DoubleDouble):
                return replace(solution, is_in_doubt=self._lacks_precision(is_doubtful or self._may_hide_variation))
            self._is_precise = True
        return self._solved_by(self._in_double_double, lasso)[0]

    def _lacks_precision(self, is_doubtful: bool) -> bool:
        return is_doubtful and not isinstance(self._gram, DoubleDouble)

    def _solved_by(self, method: ActiveSet, lasso: float) -> tuple[LassoSolution, bool]:
        """Also whether doubles are too coarse for it."""
        thresholds = lasso / 2 * self._units
        method.solve(thresholds)
        weights, products = method.weights, method.residual_products()
        explained = (weights.T @ (self._gram[:-1, -1:] + products))[0, 0]
        squares = max(float(rounded(self._gram[-1, -1] - explained)), 0.0)  # the RSS and the ridge's penalty
        objective = squares + 2 * float((thresholds * np.abs(rounded(weights))).sum())
        gap = _duality_gap(rounded(weights), rounded(products), thresholds, squares) / objective
        shrinkage = float((self._ridges * rounded(weights) ** 2).sum())
        solution = LassoSolution(
            self._coefficients(weights),
            max(squares - shrinkage, 0.0),
            float(rounded(explained)) + shrinkage,
            gap,
            False,
        )
        # The gap is that of the moments as rounded, so their rounding must be as small as the gap is asked to be.
        term_sizes = np.abs(rounded(solution.coefficients)) @ self._norms[:-1]
        if not isinstance(self._gram, DoubleDouble):
            term_sizes += self._norms[-1]
        return solution, not solution.converged or bool(EPSILON * term_sizes**2 > GAP_TOLERANCE * objective)

    def _coefficients(self, weights: Number) -> Number:
        gram = self._moments.gram
        coefficients = in_precision_of(gram, np.zeros((len(gram) - 1, 1)))
        add_in_place(coefficients, self._columns, weights * self._scale[:, None])
        if self._has_intercept:
            add_in_place(coefficients, 0, (gram[0, -1] - (gram[:1, :-1] @ coefficients)[0]) / gram[0, 0])
        return coefficients[:, 0]


def _duality_gap(weights: Floats, products: Floats, thresholds: Floats, squares: float) -> float:
    """The dual point is the residual, shrunk until no column's product with it exceeds that column's threshold.

    The difference of the two objectives is arranged as a sum of terms that cannot be negative, so nothing cancels.
    """
    shrink = float((thresholds / np.maximum(np.abs(products), thresholds)).min())
    slack = np.maximum(thresholds * np.abs(weights) - shrink * products * weights, 0.0)
    return (1 - shrink) ** 2 * squares + 2 * float(slack.sum())
