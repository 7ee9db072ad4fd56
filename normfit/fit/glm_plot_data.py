"""The rows and the curve in the picture of a logistic or Poisson regression."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from normfit.fit.dataset import Rows
from normfit.fit.plot_data import MOST_POINTS, dataset_of, thinned
from normfit.fit.results import RegressionResult
from normfit.model.glm import GlmModel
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


def _sample(model: GlmModel, share: float, rows: Rows) -> tuple[Floats, Floats]:
    block = rows.block
    weights = np.ones(len(block)) if rows.weights is None else rows.weights
    numeric = [name for name in model.encoding.features if name in block.slots]
    feature = block.column(numeric[0]) if numeric else np.zeros(len(block))
    residuals = model.residuals(block) * np.sqrt(weights)
    table = np.stack([rows.numbers, feature, model.outcomes(block), model.fitted(block), weights, residuals])
    return table[:, thinned(len(block), share, rows.used_before)], _worst(table)


def sample_points(result: RegressionResult) -> tuple[Points, Points]:
    """A fair sample, and the worst of all rows."""
    assert isinstance(result.model, GlmModel)
    task = partial(_sample, result.model, MOST_POINTS / result.rows["used"])
    fair, worst = map(np.hstack, zip(*dataset_of(result).map(task, "Plotting"), strict=True))
    return Points(*fair), Points(*_worst(worst))
