"""One more pass, for --robust or --cluster."""

from functools import partial

import numpy as np

from normfit.errors import InputError
from normfit.fit.dataset import Dataset, Rows
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix
from normfit.regression.sandwich import ClusterScores, Meat, hc3_meat


def weighted(design: Matrix, values: Floats, row_weights: Floats | None) -> tuple[Matrix, Floats]:
    """Least squares with precision weights is plain least squares on these."""
    if row_weights is None:
        return design, values
    roots = np.sqrt(row_weights)
    return design.scale_rows(roots), values * roots


def _design_and_residuals(model: RegressionModel, rows: Rows) -> tuple[Matrix, Floats]:
    return weighted(model.encoding.design(rows.block), model.residuals(rows.block), rows.weights)


def _hc3_meat(model: RegressionModel, root: Floats, rows: Rows) -> Meat:
    return hc3_meat(*_design_and_residuals(model, rows), root)


def _cluster_scores(model: RegressionModel, cluster: str, rows: Rows) -> ClusterScores:
    return ClusterScores.of(*_design_and_residuals(model, rows), *rows.block.levels[cluster])


def require_clusters(dataset: Dataset) -> None:
    if (cluster := dataset.plan.cluster) and len(dataset.survey.levels[cluster]) < 2:
        raise InputError(f"--cluster needs at least two groups, and {cluster} has one.")


def sandwich_meat(dataset: Dataset, model: RegressionModel, root: Floats) -> Meat:
    if dataset.plan.cluster is None:
        return dataset.sum(partial(_hc3_meat, model, root), "Robust errors")
    scores = dataset.sum(partial(_cluster_scores, model, dataset.plan.cluster), "Clustered errors")
    return scores.meat(root, dataset.survey.used)
