"""One more pass, for --robust or --cluster."""

from collections.abc import Callable
from functools import partial

import numpy as np

from normfit.errors import InputError
from normfit.fit.dataset import Dataset, Rows
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix
from normfit.options import RegressionOptions
from normfit.regression.sandwich import ClusterScores, Meat, hc3_meat

# The design and the residuals of some rows, both times the roots of the rows' weights.
Scorer = Callable[[Rows], tuple[Matrix, Floats]]


def weighted(design: Matrix, values: Floats, row_weights: Floats | None) -> tuple[Matrix, Floats]:
    """Least squares with precision weights is plain least squares on these."""
    if row_weights is None:
        return design, values
    roots = np.sqrt(row_weights)
    return design.scale_rows(roots), values * roots


def design_and_residuals(model: RegressionModel, rows: Rows) -> tuple[Matrix, Floats]:
    return weighted(model.encoding.design(rows.block), model.residuals(rows.block), rows.weights)


def _hc3_meat(scorer: Scorer, root: Floats, rows: Rows) -> Meat:
    return hc3_meat(*scorer(rows), root)


def _cluster_scores(scorer: Scorer, cluster: str, rows: Rows) -> ClusterScores:
    return ClusterScores.of(*scorer(rows), *rows.block.levels[cluster])


def require_clusters(dataset: Dataset) -> None:
    for cluster in dataset.plan.clusters:
        if len(dataset.survey.levels[cluster]) < 2:
            raise InputError(f"--cluster needs at least two groups, and {cluster} has one.")


def sandwich_meat(dataset: Dataset, options: RegressionOptions, scorer: Scorer, root: Floats, *, rank: int) -> Meat:
    """`rank` is the count of weights in the small-sample factors. R R' is the inverse of X'X, for the root R."""
    if options.errors == "hc3":
        return dataset.sum(partial(_hc3_meat, scorer, root), "Robust errors")
    scores = dataset.sum(partial(_cluster_scores, scorer, dataset.plan.clusters[0]), "Clustered errors")
    return scores.meat(root, dataset.survey.used, rank)
