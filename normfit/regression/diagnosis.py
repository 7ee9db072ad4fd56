"""The warnings of a regression: singular, nearly singular, and too good to be true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from normfit.errors import Notice, counted, listing
from normfit.numerics.arrays import row_sums_of_squares
from normfit.regression.solve import Solution, centred_gram

NEAR_SINGULAR_VIF = 1000  # the other columns then explain 99.9% of a column's variance
_MIN_CONTRIBUTION = 0.1  # a near relation names the columns that contribute this fraction of the largest term
_MAX_RELATIONS_SHOWN = 5
_MAX_TERMS_SHOWN = 12


@dataclass(frozen=True)
class Diagnosis:
    solution: Solution
    names: Sequence[str]  # of the columns and then the target
    sources: Sequence[frozenset[str]]  # the file's columns that each is made from; none for the intercept
    excused: frozenset[int]  # constant columns under --standardize, which get a coefficient of 0

    def notices(self) -> Iterator[Notice]:
        yield from self._singular()
        if not self.solution.is_penalised:
            yield from self._near_singular()
        if self.solution.is_perfect:
            yield self._perfect()

    def relation(self, column: int) -> dict[int, float]:
        """A dependent column's coefficients on earlier ones, without those that rounding could explain."""
        solution = self.solution
        coefficients = -solution.basis.uncentre(solution.factors.combinations[:, column])[:column]
        earlier_rank = int(solution.kept[:column].sum())
        root = solution.basis.uncentre_rows(solution.root[:column, :earlier_rank])
        uncertainty = solution.factors.noise[column] * np.linalg.norm(root, axis=1)
        significant = np.flatnonzero(np.abs(coefficients) > uncertainty)
        return {earlier: float(coefficients[earlier]) for earlier in significant.tolist()}

    def _is_intercept(self, column: int) -> bool:
        return not self.sources[column]

    def _term(self, column: int, magnitude: float) -> str:
        if self._is_intercept(column):
            return f"{magnitude:.12g}"  # an offset, such as a date's, needs more digits than a slope
        factor = f"{magnitude:.6g}"
        return self.names[column] if factor == "1" else f"{factor} * {self.names[column]}"

    def _equation(self, column: int, relation: dict[int, float]) -> str:
        """Such as `total = 2 * a - b + 10`."""
        terms = sorted(relation, key=self._is_intercept)
        right = ""
        for earlier in terms[:_MAX_TERMS_SHOWN]:
            is_negative = relation[earlier] < 0
            if right:
                right += " - " if is_negative else " + "
            elif is_negative:
                right = "-"
            right += self._term(earlier, abs(relation[earlier]))
        if len(terms) > _MAX_TERMS_SHOWN:
            right += f" ... ({len(terms) - _MAX_TERMS_SHOWN:,} more terms)"
        return f"{self.names[column]} = {right or '0'}"

    def _singular(self) -> Iterator[Notice]:
        solution = self.solution
        dropped = [column for column in np.flatnonzero(~solution.kept).tolist() if column not in self.excused]
        if not dropped:
            return
        rows = solution.moments.rows
        is_out_of_rows = np.cumsum(solution.kept) == rows
        dependent = [column for column in dropped if not is_out_of_rows[column]]
        causes = [self._equation(column, self.relation(column)) for column in dependent[:_MAX_RELATIONS_SHOWN]]
        if len(dependent) > _MAX_RELATIONS_SHOWN:
            causes.append(counted(len(dependent) - _MAX_RELATIONS_SHOWN, "more such relation"))
        has_too_few_rows = len(dependent) < len(dropped)
        if has_too_few_rows:
            causes.append(f"there are too few rows ({rows:,}) for {len(solution.kept):,} weights")

        if solution.is_penalised:
            fix = "Raise --ridge, add --standardize, or choose fewer terms."
        elif has_too_few_rows:
            fix = "Add rows, choose fewer --features, or use --ridge."
        else:
            fix = "Leave out one column of each relation with --ignore or --features, or use --ridge."
        names = tuple(self.names[column] for column in dropped)
        outcome = f"{listing(names)} {'gets' if len(names) == 1 else 'get'} no weight, and the rest are fitted."
        yield Notice("singular_matrix", f"X'X is singular: {'; '.join(causes)}. So {outcome} {fix}", names)

    def _near_singular(self) -> Iterator[Notice]:
        """Columns from one source, such as x and x^2, are a family: collinearity within it is no fault."""
        solution = self.solution
        root = solution.root
        variation = np.diag(centred_gram(solution.moments, solution.basis.has_intercept))[:-1]
        inflated = np.flatnonzero(row_sums_of_squares(root) * variation > NEAR_SINGULAR_VIF)
        kept = np.flatnonzero(solution.kept).tolist()
        involved: set[int] = set()
        worst_vif = 0.0
        for source in dict.fromkeys(self.sources[column] for column in inflated.tolist()):
            family = [column for column in kept if self.sources[column] & source]
            if not family:
                continue
            # The family's block of the inverse, inverted, is its residuals' Gram matrix on all other columns.
            orthonormal, triangle = np.linalg.qr(root[family].T)
            residual_root = np.asarray(np.linalg.inv(triangle), np.float64)
            vifs = variation[family] / row_sums_of_squares(residual_root)
            for member in np.flatnonzero(vifs > NEAR_SINGULAR_VIF):
                coefficients = root @ (orthonormal @ residual_root[member])
                contributions = np.abs(coefficients) * np.sqrt(np.abs(variation))
                involved.add(family[member])
                involved.update(np.flatnonzero(contributions > _MIN_CONTRIBUTION * contributions.max()).tolist())
                worst_vif = max(worst_vif, vifs[member])
        if involved:
            names = tuple(self.names[column] for column in sorted(involved))
            yield Notice(
                "near_singular",
                f"X'X is nearly singular: {listing(names)} almost determine one another (variance inflation "
                f"{worst_vif:.3g}). The fit holds, but their separate weights are unstable. "
                "Leave one out, or use --ridge.",
                names,
            )

    def _perfect(self) -> Notice:
        solution = self.solution
        target = len(self.names) - 1
        relation = self.relation(target)
        equation = self._equation(target, relation)
        if solution.constant[-1]:
            message = f"The target is constant: {equation}. There is nothing to explain; check --target."
        elif solution.rank == solution.moments.rows:
            message = (
                f"With as many weights as rows, any target is met exactly: {equation}. Errors cannot be estimated."
            )
        else:
            message = f"The features determine the target exactly: {equation}. If that is a leak, --ignore its cause."
        causes = tuple(self.names[column] for column in relation if not self._is_intercept(column))
        return Notice("perfect_fit", message, causes)
