"""Cross-validation of a classifier over several values of C and gamma."""

from dataclasses import replace

import numpy as np

from normfit.errors import InputError
from normfit.fit.folds import Folds
from normfit.model.metrics import ClassCounts, Metrics
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.options import no_progress
from normfit.parallel import ordered_map, serial_blas
from normfit.svm.multiclass import Hyperparameters, TrainingSet
from normfit.svm.solver import SolverSettings

_MOST_CELLS_SIDE_BY_SIDE = 1 << 22  # larger folds go one at a time, as each holds a copy of its rows


def held_out_metrics(
    rows: Matrix,
    labels: Ints,
    classes: tuple[str, ...],
    recipes: list[Hyperparameters],
    folds: Folds,
    effort: SolverSettings,
) -> tuple[list[Metrics | None], bool]:
    """The pooled metrics of each recipe, and whether every fit converged."""
    folds.require_rows(len(labels))
    assigned, quiet = folds.stratified(labels), replace(effort, progress=no_progress)
    # Rising C within each gamma, so that each fit starts from the last one's alphas.
    order = sorted(range(len(recipes)), key=lambda place: (recipes[place].gamma or 0, recipes[place].C))

    def validate(fold: int) -> tuple[Ints, dict[int, tuple[Ints, Floats]], bool]:
        inside, held_out = np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold)
        if len(np.unique(labels[inside])) < 2:
            raise InputError("--cv needs at least two rows of each class, or a fold is left with one class to learn.")
        training, test = (
            TrainingSet.prepare(rows.take(inside), labels[inside], len(classes), recipes[0]),
            rows.take(held_out),
        )
        found, machines, gamma, converged = {}, None, None, True
        for place in order:
            recipe = recipes[place]
            classifier, machines = training.fit(recipe, quiet, machines if gamma == recipe.gamma else None)
            scores, gamma = classifier.scores(test), recipe.gamma
            found[place] = classifier.decide(scores), scores[:, :1]
            converged &= all(machine.solution.certificate.converged for machine in machines)
        return labels[held_out], found, converged

    side_by_side = recipes[0].kernel == "linear" and rows.stored < _MOST_CELLS_SIDE_BY_SIDE
    tallies, all_converged = [ClassCounts(classes) for _ in recipes], True
    effort.progress("Validating", 0)
    with serial_blas():
        outcomes = ordered_map(validate, range(folds.count)) if side_by_side else map(validate, range(folds.count))
        for fold, (actual, found, converged) in enumerate(outcomes, 1):
            effort.progress("Validating", fold / folds.count)
            all_converged &= converged
            for place, predicted in found.items():
                tallies[place].add(actual, *predicted)
    return [tally.metrics() for tally in tallies], all_converged
