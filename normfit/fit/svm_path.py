"""Fits of the same rows at one or more values of C."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from normfit.fit.machines import MachineResult, summarise_machines, total_slack_counts
from normfit.model.metrics import ClassCounts, Metrics
from normfit.model.models import SvmModel
from normfit.numerics.arrays import Ints, finite_or_none
from normfit.svm.multiclass import Classifier, Hyperparameters, Machine, TrainingSet
from normfit.svm.solution import SolverSettings


@dataclass(frozen=True, repr=False)
class FitAtC:
    C: float | None  # None is the hard margin
    model: SvmModel
    machines: list[MachineResult]
    metrics: Metrics

    @property
    def converged(self) -> bool:
        return all(machine.converged for machine in self.machines)

    def path_entry(self) -> dict[str, Any]:
        """Over several machines, objectives and counts are summed, and the margin is the narrowest."""
        objectives = [machine.objective for machine in self.machines if machine.objective is not None]
        widths = [machine.margin_width for machine in self.machines if machine.margin_width is not None]
        return {
            "C": self.C,
            "objective": sum(objectives) if len(objectives) == len(self.machines) else None,
            "margin_width": min(widths, default=None),
            "slack_counts": total_slack_counts(self.machines),
            "accuracy": self.metrics["accuracy"],
            "converged": self.converged,
        }


def fit_path(
    training: TrainingSet,
    recipe: Hyperparameters,
    penalties: Sequence[float],
    settings: SolverSettings,
    *,
    model_of: Callable[[Classifier], SvmModel],
    row_numbers: Ints,
) -> list[FitAtC]:
    """In the order given. They are solved with rising C, so that each starts from the alphas of an easier problem."""
    rising = sorted(set(penalties))
    settings = replace(settings, similar_fits=len(rising))
    fits = {}
    solved = None
    for C in rising:
        classifier, solved = training.fit(replace(recipe, C=C), settings, solved)
        model = model_of(classifier)
        machines = summarise_machines(model, solved, row_numbers, C, recipe.tolerance)
        metrics = machines[0].metrics if len(machines) == 1 else _metrics_of_vote(model, training, solved)
        assert metrics is not None
        fits[C] = FitAtC(finite_or_none(C), model, machines, metrics)
    return [fits[C] for C in penalties]


def _metrics_of_vote(model: SvmModel, training: TrainingSet, solved: list[Machine]) -> Metrics | None:
    predicted = training.predictions(model.classifier, solved)
    counts = ClassCounts.of(model.classes, training.labels, predicted, scores=np.zeros((len(predicted), 0)))
    return counts.metrics()
