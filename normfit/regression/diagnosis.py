"""The warnings of a regression: singular, nearly singular, and too good to be true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from normfit.errors import Notice, counted, listing
from normfit.numerics.double_double import rounded
from normfit.regression.solve import Solution, spread

NEAR_SINGULAR_VIF = 1000
_MOST_RELATIONS, _MOST_TERMS = 5, 12
_INVOLVED_SHARE = 0.1  # of the largest part in a near relation


@dataclass(frozen=True)
class Diagnosis:
    solution: Solution
    names: Sequence[str]  # of the columns and then the target
    sources: Sequence[frozenset[str]]
    excused: frozenset[int]  # constant columns under --standardize, which get weight 0

    def notices(self) -> Iterator[Notice]:
        yield from self._singular()
        if not self.solution.is_penalised:
            yield from self._near_singular()
        if self.solution.is_perfect:
            yield self._perfect()

    def relation(self, column: int) -> dict[int, float]:
        """A dependent column in terms of earlier ones, without the terms that rounding could explain."""
        solution = self.solution
        shares = -solution.basis.uncentre(solution.factors.combinations[:, column])[:column]
        root = solution.basis.uncentre_rows(solution.root[:column, : int(solution.kept[:column].sum())])
        doubt = solution.factors.noise[column] * np.linalg.norm(root, axis=1)
        return {place: float(shares[place]) for place in np.flatnonzero(np.abs(shares) > doubt).tolist()}

    def _equation(self, column: int, relation: dict[int, float]) -> str:
        parts = []
        for place in sorted(relation, key=lambda place: not self.sources[place]):
            size = f"{abs(relation[place]):.6g}" if self.sources[place] else f"{abs(relation[place]):.12g}"
            term = (
                size
                if not self.sources[place]
                else self.names[place]
                if size == "1"
                else f"{size} * {self.names[place]}"
            )
            parts.append(("- " if relation[place] < 0 else "+ ") + term)
        more = f" ... ({len(parts) - _MOST_TERMS:,} more terms)" if len(parts) > _MOST_TERMS else ""
        right = " ".join(parts[:_MOST_TERMS]) or "+ 0"
        return f"{self.names[column]} = {right[2:] if right[0] == '+' else '-' + right[2:]}{more}"

    def _singular(self) -> Iterator[Notice]:
        solution, rows = self.solution, self.solution.moments.rows
        dropped = [column for column in np.flatnonzero(~solution.kept).tolist() if column not in self.excused]
        if not dropped:
            return
        for_want_of_rows = np.cumsum(solution.kept) == rows
        dependent = [column for column in dropped if not for_want_of_rows[column]]
        causes = [self._equation(column, self.relation(column)) for column in dependent[:_MOST_RELATIONS]]
        if len(dependent) > _MOST_RELATIONS:
            causes.append(f"{counted(len(dependent) - _MOST_RELATIONS, 'more such relation')}")
        fix = "Leave out one column of each relation with --ignore or --features, or use --ridge."
        if len(dependent) < len(dropped):
            causes.append(f"there are too few rows ({rows:,}) for {len(solution.kept):,} weights")
            fix = "Add rows, choose fewer --features, or use --ridge."
        if solution.is_penalised:
            fix = "Raise --ridge, add --standardize, or choose fewer terms."
        names = tuple(self.names[column] for column in dropped)
        outcome = f"{listing(names)} {'gets' if len(names) == 1 else 'get'} no weight, and the rest are fitted."
        yield Notice("singular_matrix", f"X'X is singular: {'; '.join(causes)}. So {outcome} {fix}", names)

    def _near_singular(self) -> Iterator[Notice]:
        solution = self.solution
        variation = np.diag(rounded(spread(solution.moments, solution.basis.has_intercept)))[:-1]
        root = solution.root
        inflated = np.flatnonzero(np.einsum("ij,ij->i", root, root) * variation > NEAR_SINGULAR_VIF)
        kept, worst, involved = np.flatnonzero(solution.kept).tolist(), 0.0, set[int]()
        for source in dict.fromkeys(self.sources[column] for column in inflated.tolist()):
            family = [column for column in kept if self.sources[column] & source]
            if not family:
                continue
            # The family's part of the inverse, inverted, is what is left of it after fitting all other columns.
            axes, triangle = np.linalg.qr(root[family].T)
            inverse = np.linalg.inv(triangle)
            factors = variation[family] / np.einsum("ij,ij->i", inverse, inverse)
            for member in np.flatnonzero(factors > NEAR_SINGULAR_VIF):
                parts = np.abs(root @ (axes @ inverse[member])) * np.sqrt(np.abs(variation))
                involved |= {family[member], *np.flatnonzero(parts > _INVOLVED_SHARE * parts.max()).tolist()}
                worst = max(worst, factors[member])
        if involved:
            names = tuple(self.names[column] for column in sorted(involved))
            yield Notice(
                "near_singular",
                f"X'X is nearly singular: {listing(names)} almost determine one another (variance inflation "
                f"{worst:.3g}). The fit holds, but their separate weights are unstable. Leave one out, or use --ridge.",
                names,
            )

    def _perfect(self) -> Notice:
        solution, target = self.solution, len(self.names) - 1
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
        return Notice("perfect_fit", message, tuple(self.names[place] for place in relation if self.sources[place]))
