"""Which new rows a singular fit determines: those that obey the relations among its columns."""

from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import rounded
from normfit.numerics.matrix import Matrix
from normfit.regression.solve import Solution

_MOST_DIRECTIONS = 8  # more relations are mixed at random into this many; breaking any one still shows
_TOLERANCE = 1e-6  # of the size of a relation's terms, as in R


@dataclass(frozen=True)
class NullSpace:
    directions: Floats  # a column for each; an estimable row's product with it is 0
    tolerances: Floats

    @classmethod
    def of(cls, solution: Solution, is_dependent: Bools) -> "NullSpace | None":
        if not is_dependent.any():
            return None
        columns = np.flatnonzero(is_dependent)
        relations = rounded(solution.factors.combinations)[:-1, columns]
        typical = np.sqrt(np.diag(rounded(solution.moments.gram))[:-1] / solution.moments.total_weight)
        sizes = typical @ np.abs(relations)
        mean_weight = solution.moments.total_weight / solution.moments.rows
        tolerances = _TOLERANCE * sizes + solution.factors.noise[columns] / np.sqrt(mean_weight)
        if len(columns) <= _MOST_DIRECTIONS:
            return cls(relations, tolerances)
        mixture = np.random.default_rng(0).normal(size=(len(columns), _MOST_DIRECTIONS))
        mixture /= np.where(sizes > 0, sizes, 1)[:, None]
        return cls(relations @ mixture, np.linalg.norm(tolerances[:, None] * mixture, axis=0))

    def is_estimable(self, design: Matrix, effects: Floats | float = 0.0) -> Bools:
        """`effects` is the part that fixed effects have in each row's relations."""
        sizes = design.absolute() @ np.abs(self.directions)
        breaches = np.abs(design @ self.directions + effects)
        return np.asarray((breaches <= self.tolerances + _TOLERANCE * sizes).all(axis=1))
