"""Learning an SVM's sigmoids from held-out scores, and measuring their log loss."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from normfit.errors import InputError, Notice, listing
from normfit.fit.folds import Split
from normfit.fit.svm_folds import Validator
from normfit.model.metrics import ClassCounts
from normfit.numerics.arrays import Floats, Ints, finite_or_none
from normfit.numerics.matrix import row_batches
from normfit.svm.multiclass import Classifier, Hyperparameters, TrainingSet
from normfit.svm.probability import Sigmoids, summed_log_loss

SIGMOID_FOLDS = 5  # unless --cv gives its own


@dataclass(frozen=True)
class Calibration:
    sigmoids: Sigmoids
    held_out_log_loss: float | None
    roc_curve: tuple[Floats, Floats] | None  # of the held-out scores of two classes
    auc: float | None  # under that curve
    notices: list[Notice]


@dataclass(frozen=True)
class _Scores:
    splits: list[Split]
    by_split: list[Floats]
    converged: bool

    @property
    def rows(self) -> Ints:
        return np.concatenate([split.held_out for split in self.splits])


def calibrate(
    validator: Validator, recipe: Hyperparameters, classes: tuple[str, ...], *, with_log_loss: bool
) -> Calibration:
    """A machine's scores of its own rows crowd at the margins, so a sigmoid fitted to them would be too sure."""
    splits = _with_every_class(validator, validator.splits)
    if absent := _never_held_out(validator, splits):
        folds_with = sum(np.isin(absent, validator.labels[split.held_out]) for split in validator.splits)
        scarce = np.array(absent)[np.asarray(folds_with) < 2].tolist() or absent
        raise InputError(
            "--probability needs rows of each class in at least two folds, one to learn from and one to score. "
            f"Too few have {listing(classes[index] for index in scarce)}: add rows, or leave it out with --where."
        )
    held_out = _score(validator, recipe, splits)
    sigmoids = _fit(validator, held_out)
    notices = []
    if not held_out.converged:
        notices.append(Notice("not_converged", "A fit in a fold of --probability did not converge."))
    is_whole = len(splits) == len(validator.splits)
    log_loss = _nested_log_loss(validator, recipe, held_out) if with_log_loss and is_whole else None
    if len(classes) > 2:
        return Calibration(sigmoids, log_loss, None, None, notices)
    actual = validator.labels[held_out.rows]
    scores = np.vstack(held_out.by_split)
    counts = ClassCounts.of(classes, actual, (scores[:, 0] >= 0).astype(np.intp), scores)
    return Calibration(sigmoids, log_loss, counts.roc_curve(), (counts.metrics() or {})["auc"], notices)


def training_log_loss(training: TrainingSet, classifier: Classifier, sigmoids: Sigmoids) -> float | None:
    total = 0.0
    for rows in row_batches(len(training.labels), len(classifier.pairs)):
        scores = classifier.scores_of_scaled(training.rows.take(rows))
        total += summed_log_loss(sigmoids.log_probabilities(scores), training.labels[rows])
    return finite_or_none(total / len(training.labels))


def _with_every_class(validator: Validator, splits: list[Split]) -> list[Split]:
    """Those that train every machine, and have rows to score."""
    return [
        split
        for split in splits
        if len(split.held_out) and len(np.unique(validator.labels[split.training])) == validator.class_count
    ]


def _never_held_out(validator: Validator, splits: list[Split]) -> list[int]:
    met = {label for split in splits for label in np.unique(validator.labels[split.held_out]).tolist()}
    return [label for label in range(validator.class_count) if label not in met]


def _score(validator: Validator, recipe: Hyperparameters, splits: list[Split]) -> _Scores:
    folds = replace(validator, splits=splits).fit_folds([recipe], lambda fit: (fit.scores, fit.converged))
    scores, converged = zip(*(only for (only,) in folds), strict=True)
    return _Scores(splits, list(scores), all(converged))


def _fit(validator: Validator, held_out: _Scores) -> Sigmoids:
    rows = held_out.rows
    weights = None if validator.row_weights is None else validator.row_weights[rows]
    return Sigmoids.fit(np.vstack(held_out.by_split), validator.labels[rows], validator.class_count, weights)


def _nested_log_loss(validator: Validator, recipe: Hyperparameters, outer: _Scores) -> float | None:
    """Each fold's sigmoids come from its training rows alone. None if some fold has too few to learn them."""
    inner = [_with_every_class(validator, _splits_within(split.training, outer.splits)) for split in outer.splits]
    if any(_never_held_out(validator, splits) for splits in inner):
        return None
    total = 0.0
    for split, scores, splits in zip(outer.splits, outer.by_split, inner, strict=True):
        held_out = _score(validator, recipe, splits)
        if not held_out.converged:
            return None
        total += summed_log_loss(_fit(validator, held_out).log_probabilities(scores), validator.labels[split.held_out])
    return finite_or_none(total / len(outer.rows))


def _splits_within(rows: Ints, splits: list[Split]) -> list[Split]:
    """The same folds among these rows, so groups stay whole. Neighbours are joined, to bound the number of fits."""
    inside = [split for split in splits if np.isin(split.held_out, rows).any()]
    joined = []
    for places in np.array_split(np.arange(len(inside)), SIGMOID_FOLDS):
        if len(places):
            training = reduce(np.intersect1d, (inside[place].training for place in places), rows)
            held_out = np.concatenate([inside[place].held_out for place in places])
            joined.append(Split(training, np.intersect1d(held_out, rows)))
    return joined
