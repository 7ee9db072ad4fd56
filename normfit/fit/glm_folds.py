"""Cross-validation of a logistic or Poisson regression. Each fold is a whole fit, with pure levels of its own."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from normfit.errors import InputError, Notice
from normfit.fit.dataset import Rows
from normfit.fit.fold_fits import FoldFits, unscored_notices, unseen_levels
from normfit.fit.folds import Folds, Scores
from normfit.fit.glm_design import GlmDesign, SeparationError
from normfit.fit.glm_rows import Training
from normfit.model.glm import GlmModel
from normfit.model.metrics import FamilySums


@dataclass(frozen=True)
class _FoldSums:
    sums: Mapping[int, FamilySums]

    @classmethod
    def of(cls, fits: FoldFits, rows: Rows) -> "_FoldSums":
        sums = {}
        for fold, own in fits.held_out(rows):
            model = fits.models[fold]
            assert isinstance(model, GlmModel)
            sums[fold] = model.scored(model.outcomes(own.block), model.linear(own.block))
        return cls(sums)

    def at(self, fold: int) -> FamilySums:
        return self.sums.get(fold, FamilySums())

    def __add__(self, other: "_FoldSums") -> "_FoldSums":
        return _FoldSums({fold: self.at(fold) + other.at(fold) for fold in {*self.sums, *other.sums}})


class Validation:
    """The ridges tried so far. `design_of` is also told whether the fit is penalised."""

    def __init__(self, training: Training, design_of: Callable[[Training, bool], GlmDesign], folds: Folds) -> None:
        self._training, self._design_of, self.folds = training, design_of, folds
        self._unseen = unseen_levels(training.dataset, folds)
        self.fits: dict[float, FoldFits] = {}
        self._totals: dict[float, FamilySums] = {}
        self._failures: dict[float, str] = {}
        self._converged = True

    def score(self, ridges: list[float]) -> list[Scores]:
        self._fit_folds(ridges)
        if not self.fits:
            raise InputError(self._failures[ridges[0]])
        unscored = Scores({self.folds.metric: None}, [])
        return [self._scores(ridge) if ridge in self.fits else unscored for ridge in ridges]

    def _fit_folds(self, ridges: list[float]) -> None:
        models: dict[float, list[GlmModel]] = {ridge: [] for ridge in ridges}
        for fold in range(self.folds.count):
            training = replace(self._training, held_out=(self.folds, fold))
            designs: dict[bool, GlmDesign] = {}
            for ridge in list(models):
                try:
                    if (ridge > 0) not in designs:
                        designs[ridge > 0] = self._design_of(training, ridge > 0)
                    design = designs[ridge > 0]
                    estimate = design.estimate(ridge)
                    models[ridge].append(design.fitted_model(estimate, ridge))
                    self._converged &= estimate.converged
                except SeparationError as error:
                    self._failures[ridge] = (
                        f"--cv, {'before' if self.folds.time else 'without'} fold {fold + 1}: {error}"
                    )
                    del models[ridge]
        self.fits |= {ridge: FoldFits(self.folds, self._unseen, own) for ridge, own in models.items()}

    def _scores(self, ridge: float) -> Scores:
        sums = self._training.dataset.sum(partial(_FoldSums.of, self.fits[ridge]), "Validating")
        by_fold = [sums.at(fold) for fold in range(self.folds.count)]
        self._totals[ridge] = replace(sum(by_fold, FamilySums()), classes=None)  # without the scores of every row
        return Scores.of(by_fold)

    def notices(self, chosen: float) -> list[Notice]:
        total = self._totals[chosen]
        notices = [
            Notice("separation", f"--ridge {ridge:g} has no score. {why}") for ridge, why in self._failures.items()
        ]
        why = "no {others} determines their predictions"
        notices += unscored_notices(self._training.dataset, self.folds, total.count, why, list(self._unseen))
        if math.isinf(total.deviance):
            message = (
                "A level has one outcome in the other folds, and another in a held-out row, whose loss is infinite."
            )
            notices.append(Notice("separation", f"--cv: {message} Add --ridge 1."))
        if not self._converged:
            notices.append(Notice("not_converged", "--cv: the weights did not settle in a fold. Add or raise --ridge."))
        return notices
