"""The result of each two-class machine."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from normfit.fit.results import NOT_IN_JSON, json_fields
from normfit.model.metrics import ClassCounts, Metrics
from normfit.model.models import SvmModel
from normfit.numerics.arrays import Bools, Floats, Ints, finite_or_none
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
    solver: dict[str, Any]
    slack_counts: dict[str, int]
    support_counts: dict[str, int]
    accuracy: float = field(metadata=NOT_IN_JSON)
    # For each of its rows: the place among those fitted, the number in the file, and so on.
    members: Ints = field(metadata=NOT_IN_JSON)
    row_numbers: Ints = field(metadata=NOT_IN_JSON)
    signs: Floats = field(metadata=NOT_IN_JSON)
    alpha: Floats = field(metadata=NOT_IN_JSON)
    margins: Floats = field(metadata=NOT_IN_JSON)
    categories: Ints = field(metadata=NOT_IN_JSON)

    @cached_property
    def metrics(self) -> Metrics | None:
        """Computed when asked for: a report on thousands of machines needs only their accuracy."""
        scores = self.signs * self.margins
        actual, predicted = (self.signs > 0).astype(np.intp), (scores >= 0).astype(np.intp)
        classes = self.classes["negative"], self.classes["positive"]
        return ClassCounts.of(classes, actual, predicted, scores[:, None]).metrics()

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
        return {**json_fields(self), "metrics": self.metrics, "support_vectors": self.support_vectors}


def total_slack_counts(machines: list[MachineResult]) -> dict[str, int]:
    return {name: sum(machine.slack_counts[name] for machine in machines) for name in CATEGORIES}


def summarise_machines(
    model: SvmModel, machines: list[Machine], row_numbers: Ints, C: float, tolerance: float
) -> list[MachineResult]:
    """The rows of all machines are counted end to end, since 200 classes make 19,900 small ones."""
    certificates = [machine.solution.certificate for machine in machines]
    margins = np.concatenate([certificate.margins for certificate in certificates])
    alpha = np.concatenate([certificate.point.alpha for certificate in certificates])
    signs = np.concatenate([machine.signs for machine in machines])
    sizes = [len(machine.signs) for machine in machines]
    starts = np.cumsum([0, *sizes[:-1]])

    def count(is_counted: Bools) -> Ints:
        return np.add.reduceat(is_counted, starts, dtype=np.intp)

    places = categories(margins, kkt_tolerance_of(tolerance))
    is_support = alpha > 0
    in_category = [places == place for place in range(len(CATEGORIES))]
    at_C = count(alpha == np.concatenate([machine.upper_bounds for machine in machines]))
    slack_counts = np.column_stack([count(rows) for rows in in_category]).tolist()
    support_by_category = [count(rows & is_support) for rows in in_category]
    support_counts = np.column_stack([*support_by_category, count(is_support) - at_C, at_C]).tolist()
    accuracies = (count((signs * margins >= 0) == (signs > 0)) / sizes).tolist()

    results = []
    for index, (machine, certificate, start) in enumerate(zip(machines, certificates, starts.tolist(), strict=True)):
        negative, positive = model.classifier.pairs[index]
        solution, point = machine.solution, certificate.point
        weights, intercept = None, point.intercept
        if model.classifier.kernel is None:
            plain, intercept = model.classifier.scaling.in_file_units(point.weights, point.intercept)
            weights = dict(zip(model.encoding.names, plain.tolist(), strict=True))
        results.append(
            MachineResult(
                C=finite_or_none(C),
                classes={"negative": model.classes[negative], "positive": model.classes[positive]},
                intercept=intercept,
                weights=weights,
                margin_width=2 / math.sqrt(certificate.squared_norm) if certificate.squared_norm > 0 else None,
                objective=finite_or_none(certificate.objective),
                duality_gap=certificate.gap,
                violation=certificate.violation,
                converged=certificate.converged,
                solver={"method": solution.method, "sweeps": solution.sweeps, "warm_start": solution.warm_started},
                slack_counts=dict(zip(CATEGORIES, slack_counts[index], strict=True)),
                support_counts=dict(zip((*CATEGORIES, "below_C", "at_C"), support_counts[index], strict=True)),
                accuracy=accuracies[index],
                members=machine.members,
                row_numbers=row_numbers[machine.members],
                signs=machine.signs,
                alpha=point.alpha,
                margins=certificate.margins,
                categories=places[start : start + sizes[index]],
            )
        )
    return results
