"""A logistic or Poisson regression on some rows: set aside pure levels, find the rank, and minimise the deviance."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from normfit.design.centring import basis_of, centres_of, whole_columns
from normfit.design.terms import INTERCEPT
from normfit.errors import InputError, listing
from normfit.fit.glm_rows import LevelCounts, Overview, Training, find_pure_levels, with_present_baselines
from normfit.model.glm import GlmModel
from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import rounded
from normfit.options import RegressionOptions
from normfit.regression.basis import Basis
from normfit.regression.estimability import NullSpace
from normfit.regression.irls import Estimate, Problem, Separated, factorised, is_imprecise
from normfit.regression.solve import Solution, centred_gram
from normfit.table.block import Block

_FEW_COLUMNS = 3  # so many are tried alone as the cause of a separation, the likeliest first
_SAMPLE_ROWS_PER_COLUMN = 20  # with fewer, a sample's fit is a poor start


class SeparationError(InputError):
    """The likelihood has no maximum."""


def _separation(model: GlmModel, causes: list[str]) -> SeparationError:
    target = model.encoding.target.name
    if not causes:
        return SeparationError(f"The rows to fit all have the same {target}, so there is nothing to separate or fit.")
    what = f"the outcomes of {target}" if model.classes else f"rows where {target} is 0 from the others"
    return SeparationError(
        f"{listing(causes)} {'separates' if len(causes) == 1 else 'together separate'} {what}: the fit improves "
        "without end as the weights grow, so there is no best one. Add --ridge 1, or leave out the cause."
    )


def _without_pure_levels(training: Training, counts: LevelCounts) -> tuple[Training, LevelCounts]:
    stage = 0
    while found := find_pure_levels(training.model, counts, stage):
        model = replace(training.model, pure_levels=training.model.pure_levels + found)
        training = replace(training, model=model)
        counts = training.level_counts()
        if not counts:
            raise _separation(model, list(dict.fromkeys(pure.column for pure in model.pure_levels)))
        stage += 1
    return replace(training, model=with_present_baselines(training.model, counts)), counts


@dataclass(frozen=True)
class GlmDesign:
    training: Training
    overview: Overview
    basis: Basis
    standardize: bool

    @classmethod
    def of(
        cls, training: Training, first_block: Block, *, is_penalised: bool, options: RegressionOptions
    ) -> "GlmDesign":
        counts = training.level_counts()
        if not is_penalised:
            training, counts = _without_pure_levels(training, counts)

        def measured(*, lone_only: bool, exact: bool) -> GlmDesign:
            centres = centres_of(training.model.encoding, first_block, lone_only=lone_only, with_target=False)
            encoding = replace(training.model.encoding, centres=centres)
            centred = replace(training, model=replace(training.model, encoding=encoding))
            basis = basis_of(encoding, whole_columns(first_block))
            return cls(centred, centred.overview(exact=exact), basis, options.standardize)

        # Standardising needs the spread of the file's own powers and products, and --anova fits without some terms.
        lone_only = (is_penalised and options.standardize) or options.anova
        design = measured(lone_only=lone_only, exact=False)
        solution = design.factors(0.0)
        if is_imprecise(solution):
            design = measured(lone_only=lone_only, exact=True)
            solution = design.factors(0.0)
        if not is_penalised and design.basis.needs_dropped_column(solution.kept):
            design = measured(lone_only=True, exact=True)
        return design

    @property
    def model(self) -> GlmModel:
        return self.training.model

    @property
    def variances(self) -> Floats:
        """Of the columns in the file's terms; 0 for a constant one."""
        unpenalised = self.factors(0.0)
        variation = self.basis.plain_squares(centred_gram(unpenalised.moments, self.basis.has_intercept))
        return np.where(unpenalised.constant, 0.0, variation)[:-1] / self.overview.moments.total_weight

    @property
    def _norms(self) -> Floats:
        return np.sqrt(np.diag(rounded(self.overview.moments.gram)))

    def _penalties(self, ridge: float) -> Floats:
        penalties = np.full(self.model.encoding.width, float(ridge))
        if ridge and self.standardize:
            penalties *= self.variances
        if self.basis.has_intercept:
            penalties[0] = 0
        return penalties

    def factors(self, ridge: float, columns: Bools | None = None) -> Solution:
        """Of X'X under the rows' own weights, which decides the rank as it does in least squares."""
        if columns is None:
            columns = np.ones(self.model.encoding.width, bool)
        return factorised(self.overview.moments, self.basis, columns, self._penalties(ridge))

    def intercept_only(self) -> "GlmDesign":
        """On the same rows."""
        encoding = replace(self.model.encoding, terms=(INTERCEPT,), contrasts=(frozenset(),), centres={})
        training = replace(self.training, model=replace(self.model, encoding=encoding))
        return replace(
            self, training=training, overview=training.overview(exact=False), basis=basis_of(encoding, set())
        )

    def estimate(self, ridge: float, columns: Bools | None = None) -> Estimate:
        try:
            return self._minimise(ridge, columns)
        except Separated as separated:
            raise _separation(self.model, self._causes(separated.direction)) from None
        except OverflowError:
            raise InputError("The means overflow at any weights. --offset is on the log scale: try log(COL).") from None

    def _minimise(self, ridge: float, columns: Bools | None) -> Estimate:
        factors = self.factors(ridge, columns)
        overview, sample = self.overview, self.overview.sample
        problem = Problem(self.model.family, sample, self.basis, factors.kept, self._penalties(ridge), self._norms)
        start = factors.root @ (overview.rough_products @ factors.root)
        if len(sample.outcomes) == overview.moments.rows:
            return problem.minimise(start)
        if len(sample.outcomes) >= _SAMPLE_ROWS_PER_COLUMN * factors.rank:
            share = sample.weights.sum() / overview.moments.total_weight
            with suppress(Separated, OverflowError):  # a sample can be separated where the whole is not
                on_sample = replace(problem, penalties=problem.penalties * share).minimise(start, is_rough=True)
                if on_sample.converged:
                    start = on_sample.coefficients
        return replace(problem, rows=self.training).minimise(start)

    def _causes(self, direction: Floats) -> list[str]:
        """A direction of separation carries idle columns along, so look for a few that separate without them."""
        encoding = self.model.encoding
        parts = np.abs(direction) * self._norms
        intercept = np.array([not source for source in encoding.sources])
        involved = [column for column in np.argsort(-parts).tolist() if parts[column] and not intercept[column]]
        for count in range(1, min(len(involved), _FEW_COLUMNS + 1)):
            columns = intercept.copy()
            columns[involved[:count]] = True
            try:
                self._minimise(0.0, columns)
            except Separated:
                involved = involved[:count]
                break
        return [encoding.names[column] for column in sorted(involved)]

    def fitted_model(self, estimate: Estimate, ridge: float) -> GlmModel:
        factors = self.factors(ridge)
        null_space = None if ridge else NullSpace.of(factors, ~factors.kept & ~self.model.pure_columns)
        encoding = self.model.encoding
        if encoding.imputation:  # any share of an infinite weight would decide the outcome
            pure = {(one.column, one.level) for one in self.model.pure_levels}
            encoding = replace(encoding, imputation=encoding.imputation.without(pure))
        return replace(self.model, encoding=encoding, coefficients=estimate.coefficients, null_space=null_space)
