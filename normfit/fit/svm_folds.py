"""Cross-validation of a classifier over several values of C and gamma."""

from dataclasses import replace

import numpy as np

from normfit.errors import InputError
from normfit.fit.folds import Split
from normfit.model.metrics import ClassCounts, Metrics
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.options import no_progress
from normfit.parallel import ordered_map
from normfit.svm.multiclass import Hyperparameters, TrainingSet
from normfit.svm.solution import SolverSettings

_MOST_CELLS_SIDE_BY_SIDE = 1 << 22  # larger folds go one at a time, as each holds a copy of its rows


def held_out_metrics(
    rows: Matrix,
    labels: Ints,
    classes: tuple[str, ...],
    candidates: list[Hyperparameters],
    splits: list[Split],
    settings: SolverSettings,
    *,
    row_weights: Floats | None,
) -> tuple[list[Metrics | None], bool]:
    """The pooled metrics of each candidate, and whether every fit converged. Held-out rows count alike."""
    quiet = replace(settings, progress=no_progress, similar_fits=len(splits) * len(candidates))
    # Rising C within each gamma, so that each fit starts from the last one's alphas.
    order = sorted(range(len(candidates)), key=lambda at: (candidates[at].gamma or 0, candidates[at].C))

    def validate(split: Split) -> tuple[dict[int, ClassCounts], bool]:
        inside, held_out = split
        if len(np.unique(labels[inside])) < 2:
            raise InputError("--cv needs at least two rows of each class, or a fold is left with one class to learn.")
        weights = None if row_weights is None else row_weights[inside]
        training = TrainingSet.prepare(
            rows.take(inside), labels[inside], len(classes), candidates[0], row_weights=weights
        )
        test = rows.take(held_out)
        counts = {}
        machines, last_gamma, converged = None, None, True
        for at in order:
            candidate = candidates[at]
            classifier, machines = training.fit(candidate, quiet, machines if last_gamma == candidate.gamma else None)
            last_gamma = candidate.gamma
            scores = classifier.scores(test)
            counts[at] = ClassCounts.of(classes, labels[held_out], classifier.decide(scores), scores)
            converged &= all(machine.solution.certificate.converged for machine in machines)
        return counts, converged

    is_side_by_side = candidates[0].kernel == "linear" and rows.stored < _MOST_CELLS_SIDE_BY_SIDE
    outcomes = ordered_map(validate, splits) if is_side_by_side else map(validate, splits)
    totals = [ClassCounts.empty(classes) for _ in candidates]
    all_converged = True
    settings.progress("Validating", 0)
    for done, (counts, converged) in enumerate(outcomes, 1):
        settings.progress("Validating", done / len(splits))
        totals = [total + counts[at] for at, total in enumerate(totals)]
        all_converged &= converged
    return [total.metrics() for total in totals], all_converged
