"""A problem on the rows near the margin. The others' alphas are taken to be 0 or C.

Those at C act only through their sums, so each class's become one row: their mean, with their total C. The result is
an ordinary SVM, and its optimum is the whole problem's if no row outside it then breaks its KKT condition.
"""

from dataclasses import dataclass, replace

import numpy as np

from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.svm.problem import Point, Problem


@dataclass(frozen=True)
class WorkingSet:
    problem: Problem  # its own rows, and then a row for each of `pooled`
    rows: Ints
    pooled: list[Floats]  # for each class that has rows at C, the share of its total that each row has

    @classmethod
    def of(cls, whole: Problem, is_working: Bools, is_at_bound: Bools) -> "WorkingSet":
        rows = np.flatnonzero(is_working)
        own = whole.take(rows)
        pooled, signs, totals = [], [], []
        for sign in (-1.0, 1.0):
            bounds = whole.upper_bounds * (is_at_bound & ~is_working & (whole.signs == sign))
            if total := float(bounds.sum()):
                pooled.append(bounds / total)
                signs.append(sign)
                totals.append(total)
        means = np.array([whole.rows.rmatvec(shares) for shares in pooled]).reshape(len(pooled), whole.rows.width)
        problem = replace(
            own,
            rows=Matrix.stack([own.rows, Matrix.of(means).stored_like(own.rows)], len(rows) + len(pooled)),
            signs=np.append(own.signs, signs),
            upper_bounds=np.append(own.upper_bounds, totals),
            required_margins=np.append(own.required_margins, [shares @ whole.required_margins for shares in pooled]),
        )
        return cls(problem, rows, pooled)

    def narrowed(self, point: Point) -> Point:
        alpha = np.append(point.alpha[self.rows], self.problem.upper_bounds[len(self.rows) :])
        return replace(point, alpha=alpha)

    def widened(self, point: Point, whole: Problem) -> Point:
        alpha = np.zeros(len(whole))
        filled = (point.alpha / self.problem.upper_bounds)[len(self.rows) :]
        for shares, share_of_bound in zip(self.pooled, filled, strict=True):
            alpha += whole.upper_bounds * (shares > 0) * share_of_bound
        alpha[self.rows] = point.alpha[: len(self.rows)]
        return replace(point, alpha=alpha)
