"""The rows and curves that a plot shows. A large fit is thinned, since a picture cannot show more."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from normfit.errors import UsageError
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.results import RegressionResult
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix, row_batches
from normfit.svm.multiclass import Classifier
from normfit.table.block import Block

MOST_POINTS = 10_000
_MOST_OUTLIERS = 50
_CURVE_POINTS, _GRID_POINTS = 300, 160


def thinned(count: int, share: float, seed: int = 0) -> Ints:
    return np.flatnonzero(np.random.default_rng(seed).random(count) < share)


@dataclass(frozen=True)
class Residuals:
    """On the scale of the fit."""

    feature: Floats  # the first numeric one
    fitted: Floats
    residuals: Floats
    standardised: Floats  # of a fair sample only: the others include the worst rows, which a sample would miss


def _dataset(result: RegressionResult) -> Dataset:
    if result.dataset is None:
        raise UsageError("A copy of a result no longer has its rows. Plot the result that fit_regression returned.")
    return result.dataset


def _sample(model: RegressionModel, share: float, rows: Rows) -> tuple[Floats, Floats]:
    """A fair sample and the worst rows: the feature, the fit, the residual and its weighted form."""
    block = rows.block
    residuals = model.residuals(block)
    scaled = residuals if rows.weights is None else residuals * np.sqrt(rows.weights)
    actual = model.encoding.variable(block, model.encoding.target)
    points = np.stack([block.numbers[0], actual - residuals, residuals, scaled])
    worst = np.argsort(-np.abs(scaled))[: _MOST_OUTLIERS if share < 1 else 0]
    return points[:, thinned(len(block), share, rows.used_before)], points[:, worst]


def sample_residuals(result: RegressionResult) -> Residuals:
    task = partial(_sample, result.model, MOST_POINTS / result.rows["used"])
    fair, worst = map(np.hstack, zip(*_dataset(result).map(task, "Plotting"), strict=True))
    feature, fitted, residuals, _ = np.hstack([fair, worst[:, np.argsort(-np.abs(worst[3]))[:_MOST_OUTLIERS]]])
    deviation = np.sqrt((result.rss or 0.0) / result.rows["used"]) or 1
    return Residuals(feature, fitted, residuals, np.sort(fair[3]) / deviation)


def fitted_curve(result: RegressionResult) -> tuple[Floats, Floats, Floats | None]:
    """For a model of one numeric column: its values, the fit there, and the half-width of the band of the mean."""
    model, (name,) = result.model, result.model.encoding.features
    values = np.linspace(*_dataset(result).survey.ranges()[name], _CURVE_POINTS)
    block = Block(values[None], {name: 0}, np.arange(_CURVE_POINTS))
    return values, model.fitted(block), model.half_widths(block, np.inf) if model.uncertainty else None


def view_around(points: Floats) -> tuple[Floats, Floats]:
    """For a design of two columns: the low and the high corner of its picture."""
    low, high = points.min(axis=0), points.max(axis=0)
    padding = 0.06 * np.where(high > low, high - low, 1)
    return low - padding, high + padding


def _grid(points: Floats) -> tuple[Floats, Floats, Matrix]:
    across, up = np.meshgrid(*np.linspace(*view_around(points), _GRID_POINTS).T)
    return across, up, Matrix.of(np.column_stack([across.ravel(), up.ravel()]))


def score_grid(classifier: Classifier, points: Floats) -> tuple[Floats, Floats, Floats]:
    """A grid around the points, and the one machine's score on it."""
    across, up, nodes = _grid(points)
    return across, up, classifier.scores(nodes).reshape(across.shape)


def winner_grid(classifier: Classifier, points: Floats) -> tuple[Floats, Floats, Ints]:
    """A grid around the points, and the class that wins the vote on it."""
    across, up, nodes = _grid(points)
    batches = row_batches(len(nodes), len(classifier.pairs) // 16)  # the scores of all nodes could take gigabytes
    winners = [classifier.decide(classifier.scores(nodes.take(batch))) for batch in batches]
    return across, up, np.concatenate(winners).reshape(across.shape)
