"""The result of one two-class machine."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from normfit.fit.results import NOT_IN_JSON, json_fields
from normfit.model.metrics import ClassCounts, Metrics
from normfit.model.models import SvmModel
from normfit.numerics.arrays import Floats, Ints, finite_or_none
from normfit.svm.multiclass import Machine
from normfit.svm.problem import kkt_tolerance_of
from normfit.svm.slack import CATEGORIES, categories, slacks


@dataclass(frozen=True, kw_only=True, repr=False)
class MachineResult:
    C: float | None
    classes: dict[str, str]
    intercept: float
    weights: dict[str, float | None] | None
    margin_width: float | None
    objective: float | None
    duality_gap: float
    violation: float
    converged: bool
    solver: dict[str, int | bool]
    metrics: Metrics | None
    slack_counts: dict[str, int]
    support_counts: dict[str, int]
    # For each of its rows: the place among those fitted, the number in the file, and so on.
    members: Ints = field(metadata=NOT_IN_JSON)
    row_numbers: Ints = field(metadata=NOT_IN_JSON)
    signs: Floats = field(metadata=NOT_IN_JSON)
    alpha: Floats = field(metadata=NOT_IN_JSON)
    margins: Floats = field(metadata=NOT_IN_JSON)
    categories: Ints = field(metadata=NOT_IN_JSON)

    def first_support_vectors(self, most: int | None) -> list[dict[str, Any]]:
        rows = np.flatnonzero(self.alpha)[:most]
        labels = {-1.0: self.classes["negative"], 1.0: self.classes["positive"]}
        columns = (
            self.row_numbers[rows],
            self.signs[rows],
            self.alpha[rows],
            slacks(self.margins[rows]),
            self.categories[rows],
        )
        return [
            {"row": row, "label": labels[sign], "alpha": alpha, "slack": slack, "category": CATEGORIES[category]}
            for row, sign, alpha, slack, category in zip(*(column.tolist() for column in columns), strict=True)
        ]

    @property
    def support_vectors(self) -> list[dict[str, Any]]:
        return self.first_support_vectors(None)

    def to_dict(self) -> dict[str, Any]:
        return {**json_fields(self), "support_vectors": self.support_vectors}


def summarise_machine(
    model: SvmModel, index: int, machine: Machine, row_numbers: Ints, C: float, tol: float
) -> MachineResult:
    classifier, certificate = model.classifier, machine.solution.certificate
    point, margins = certificate.point, certificate.margins
    negative, positive = (model.classes[place] for place in classifier.pairs[index])
    weights, intercept = None, point.intercept
    if classifier.kernel is None:
        plain, intercept = classifier.scaling.in_file_units(point.weights, point.intercept)
        weights = dict(zip(model.encoding.names, plain.tolist(), strict=True))
    scores = machine.signs * margins
    actual, predicted = (machine.signs > 0).astype(np.intp), (scores >= 0).astype(np.intp)
    counts = ClassCounts.of((negative, positive), actual, predicted, scores[:, None])
    places = categories(margins, kkt_tolerance_of(tol))
    support = point.alpha > 0

    def count(chosen: Ints) -> dict[str, int]:
        return dict(zip(CATEGORIES, np.bincount(chosen, minlength=len(CATEGORIES)).tolist(), strict=True))

    at_upper_bound = int((point.alpha == machine.upper_bounds).sum())
    return MachineResult(
        C=finite_or_none(C),
        classes={"negative": negative, "positive": positive},
        intercept=intercept,
        weights=weights,
        margin_width=2 / math.sqrt(certificate.squared_norm) if certificate.squared_norm > 0 else None,
        objective=finite_or_none(certificate.objective),
        duality_gap=certificate.gap,
        violation=certificate.violation,
        converged=certificate.converged,
        solver={"sweeps": machine.solution.sweeps, "warm_start": machine.solution.warm_started},
        metrics=counts.metrics(),
        slack_counts=count(places),
        support_counts=count(places[support])
        | {"below_C": int(support.sum()) - at_upper_bound, "at_C": at_upper_bound},
        members=machine.members,
        row_numbers=row_numbers[machine.members],
        signs=machine.signs,
        alpha=point.alpha,
        margins=margins,
        categories=places,
    )
