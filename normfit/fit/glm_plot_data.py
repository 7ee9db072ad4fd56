"""The rows and the curve in the picture of a logistic or Poisson regression."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from normfit.fit.dataset import Rows
from normfit.fit.plot_data import MOST_POINTS, dataset_of, plotted_points, thinned
from normfit.fit.results import RegressionResult
from normfit.model.glm import GlmModel
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats

_WORST_ROWS = 3


@dataclass(frozen=True)
class Points:
    row_numbers: Floats
    feature: Floats  # the model's first numeric column; zeros if it has none
    outcomes: Floats
    means: Floats
    weights: Floats
    residuals: Floats  # deviance residuals, with the rows' weights


def _worst(table: Floats) -> Floats:
    return table[:, np.argsort(-np.abs(table[-1]), kind="stable")[:_WORST_ROWS]]


def _points(model: RegressionModel, rows: Rows) -> Floats:
    assert isinstance(model, GlmModel)
    block = rows.block
    weights = np.ones(len(block)) if rows.weights is None else rows.weights
    numeric = [name for name in model.encoding.features if name in block.slots]
    feature = block.column(numeric[0]) if numeric else np.zeros(len(block))
    residuals = model.residuals(block) * np.sqrt(weights)
    return np.stack([rows.numbers, feature, model.outcomes(block), model.fitted(block), weights, residuals])


def _sample(points_of: Callable[[Rows], Floats], share: float, rows: Rows) -> tuple[Floats, Floats]:
    table = points_of(rows)
    can_be_labelled = np.isfinite(table[-1])  # a held-out row may contradict a level that had one outcome
    return table[:, thinned(table.shape[1], share, rows.used_before)], _worst(table[:, can_be_labelled])


def sample_points(result: RegressionResult) -> tuple[Points, Points]:
    """A fair sample, and the worst of all rows."""
    task = partial(
        _sample, partial(plotted_points, _points, result.model, result.fold_fits), MOST_POINTS / result.rows["used"]
    )
    fair, worst = map(np.hstack, zip(*dataset_of(result).map(task, "Plotting"), strict=True))
    return Points(*fair), Points(*_worst(worst))
