"""The normal equation of the columns that are left when the fixed effects are taken out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from normfit.design.centring import basis_of, centres_of, whole_columns
from normfit.design.encoding import Encoding
from normfit.fit.dataset import Dataset
from normfit.fit.demeaning import AbsorbedDesign, Demeaning, Selection
from normfit.fit.lasso_search import Penalties
from normfit.model.absorbed import AbsorbedModel, Effect
from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import Number, rounded
from normfit.regression.basis import Basis
from normfit.regression.estimability import NullSpace
from normfit.regression.lasso import LassoPath, LassoSolution
from normfit.regression.moments import Moments
from normfit.regression.solve import Solution, centred_gram, solve
from normfit.table.block import Block

_ONE_EFFECT_RESOLUTION = 1e-11  # the rounding of a long sum
_SEVERAL_EFFECTS_RESOLUTION = 1e-9  # that, times the root of the condition number of weakly linked levels


@dataclass(frozen=True)
class _WithinBasis(Basis):
    """Demeaned columns keep the rounding of the whole ones, and are standardised by the whole ones' spread."""

    whole_noise: Floats
    penalty_scales: Floats

    def noise(self, norms: Floats, total_weight: float) -> Floats:
        return self.whole_noise

    def penalised(self, gram: Number, penalties: Floats) -> Number:
        return super().penalised(gram, penalties * self.penalty_scales)


@dataclass(frozen=True)
class WithinEquation:
    dataset: Dataset
    sample: Block
    select: Selection
    standardize: bool
    demeaning: Demeaning

    @classmethod
    def of(
        cls, dataset: Dataset, sample: Block, select: Selection, *, standardize: bool, lone_centres: bool
    ) -> "WithinEquation":
        encoding = dataset.encoding
        levels = {name: tuple(dataset.survey.levels[name]) for name in encoding.absorbed} | dict(encoding.levels)
        encoding = replace(encoding, levels=levels, centres=centres_of(encoding, sample, lone_only=lone_centres))
        return cls(dataset, sample, select, standardize, Demeaning.of(dataset, AbsorbedDesign(encoding), select))

    @cached_property
    def encoding(self) -> Encoding:
        """Without the intercept."""
        whole = self.demeaning.design.encoding
        return replace(whole, terms=whole.terms[1:], contrasts=whole.contrasts[1:])

    @cached_property
    def _whole_basis(self) -> Basis:
        return basis_of(self.demeaning.design.encoding, whole_columns(self.sample))

    @cached_property
    def variances(self) -> Floats:
        """Of the file's own columns and the target, before demeaning."""
        moments = self.demeaning.moments
        squares = self._whole_basis.plain_squares(centred_gram(moments, has_intercept=True))[1:]
        return np.where(squares > self._noise**2, squares, 0.0) / moments.total_weight

    @property
    def total(self) -> float:
        """The target's sum of squares about its mean."""
        return float(self.variances[-1] * self.demeaning.moments.total_weight)

    @cached_property
    def _noise(self) -> Floats:
        moments = self.demeaning.moments
        norms = np.sqrt(np.diag(rounded(moments.gram)))
        resolution = _ONE_EFFECT_RESOLUTION if len(self.encoding.absorbed) == 1 else _SEVERAL_EFFECTS_RESOLUTION
        return (self._whole_basis.noise(norms, moments.total_weight) + resolution * norms)[1:]

    @cached_property
    def _basis(self) -> Basis:
        whole = self._whole_basis
        links = [link._replace(lower=link.lower - 1, upper=link.upper - 1) for link in whole.links if link.lower]
        scales = self.variances if self.standardize else np.ones(len(self._noise))
        return _WithinBasis(links, whole.has_log[1:], False, self._noise, scales)

    def moments(self, *, exact: bool) -> Moments:
        gram = self.dataset.sum(partial(self.demeaning.gram, self.select, exact=exact), "Demeaning")
        varies = (np.diag(rounded(gram)) > self._noise**2).astype(float)  # the others hold only rounding
        return replace(self.demeaning.moments, keys=range(len(gram)), gram=gram * np.outer(varies, varies))

    def solve(self, ridges: Sequence[float]) -> tuple["WithinEquation", list[Solution]]:
        """The solutions are those of the equation that comes with them."""
        for exact in (False, True):
            moments = self.moments(exact=exact)
            solutions = [solve(moments, self._basis, ridge) for ridge in ridges]
            if not any(solution.is_in_doubt or solution.needs_correction for solution in solutions):
                break
        # A centre may reach a column that the effects determine, since that is 0 here.
        if any(self._basis.needs_dropped_column(one.kept | one.constant[:-1]) for one in solutions):
            lone = self.of(self.dataset, self.sample, self.select, standardize=self.standardize, lone_centres=True)
            return lone.solve(ridges)
        return self, solutions

    def lasso_path(self, moments: Moments, ridge: float) -> LassoPath:
        return LassoPath(moments, self._basis, ridge, self.standardize, np.sqrt(self.variances[:-1]))

    def solve_lassos(self, candidates: Sequence[Penalties]) -> dict[Penalties, LassoSolution]:
        """The equation must have lone centres, since any others would change the penalty."""
        solutions: dict[Penalties, LassoSolution] = {}
        for exact in (False, True) if candidates else ():
            moments = self.moments(exact=exact)
            for ridge in {candidate.ridge for candidate in candidates}:
                path = self.lasso_path(moments, ridge)
                own = sorted((candidate for candidate in candidates if candidate.ridge == ridge), reverse=True)
                solutions |= {candidate: path.solve(candidate.lasso) for candidate in own}
            if not any(solution.is_in_doubt for solution in solutions.values()):
                break
        return solutions

    def model(self, solution: Solution | LassoSolution, null_space: NullSpace | None = None) -> AbsorbedModel:
        coefficients = rounded(solution.coefficients).copy()
        directions = null_space.directions if null_space else np.zeros((len(coefficients), 0))
        projection = self.demeaning.projection
        parts = zip(self.demeaning.design.numberings, projection.coefficients, projection.null_vector, strict=True)
        effects = {
            name: Effect(own[:, -1] - own[:, :-1] @ coefficients, np.column_stack([null, -own[:, :-1] @ directions]))
            for name, own, null in parts
        }
        return AbsorbedModel(
            self.encoding,
            coefficients,
            weights_column=self.dataset.plan.weights,
            null_space=null_space,
            inputs=self.dataset.table.paths,
            effects=effects,
        )
