"""The rows and curves that a plot shows. A large fit is thinned, since a picture cannot show more."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from normfit.errors import UsageError
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.fold_fits import FoldFits
from normfit.fit.groups import GroupedResult
from normfit.fit.results import RegressionResult
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix, row_batches
from normfit.svm.multiclass import Classifier
from normfit.table.block import Block, Levels

MOST_POINTS = 10_000
_MOST_OUTLIERS = 50
_MOST_CURVES = 100  # more would hide the rows
CURVE_POINTS, _GRID_POINTS = 300, 160


def thinned(count: int, share: float, seed: int = 0) -> Ints:
    return np.flatnonzero(np.random.default_rng(seed).random(count) < share)


@dataclass(frozen=True)
class Layout:
    """A model that can be drawn as curves: it reads one numeric column, and at most one category."""

    feature: str
    category: str | None
    levels: tuple[str, ...]

    @classmethod
    def of(cls, model: RegressionModel) -> "Layout | None":
        encoding = model.encoding
        categories = encoding.categories
        numeric = [use.column for use in encoding.uses(with_target=False) if use.column not in categories]
        if encoding.absorbed or encoding.is_sparse or len(numeric) != 1 or len(categories) > 1:
            return None
        if not categories:
            return cls(numeric[0], None, ())
        levels = encoding.levels[categories[0]]
        return cls(numeric[0], categories[0], levels) if len(levels) <= _MOST_CURVES else None


@dataclass(frozen=True)
class Residuals:
    """Of a fair sample and the worst rows, which a sample would miss; the worst come first. On the scale of the fit."""

    numbers: Ints  # of the rows in the table
    fitted: Floats
    residuals: Floats
    feature: Floats  # that of the layout, or 0
    levels: Ints  # places among the layout's levels, or 0
    standardised: Floats  # of the fair sample only, in order


@dataclass(frozen=True)
class Curve:
    feature: Floats
    fitted: Floats
    half_widths: Floats | None  # of the band of the mean


def dataset_of(result: RegressionResult | GroupedResult) -> Dataset:
    if result.dataset is None:
        raise UsageError("A copy of a result no longer has its rows. Plot the result that the fit returned.")
    return result.dataset


def plotted_points(
    points_of: Callable[[RegressionModel, Rows], Floats], model: RegressionModel, fits: FoldFits | None, rows: Rows
) -> Floats:
    """A column for each row: under the model, or with `fits`, for each held-out row under the fit without it."""
    if fits is None:
        return points_of(model, rows)
    parts = [points_of(fits.models[fold], own) for fold, own in fits.held_out(rows)]
    return np.hstack(parts) if parts else points_of(model, rows)[:, :0]


def _points(layout: Layout | None, model: RegressionModel, rows: Rows) -> Floats:
    """Each has a weighted residual, and then the fields of `Residuals`."""
    block = rows.block
    residuals = model.residuals(block)
    scaled = residuals if rows.weights is None else residuals * np.sqrt(rows.weights)
    feature = block.column(layout.feature) if layout else np.zeros(len(block))
    levels: Ints = np.zeros(len(block), np.intp)
    if layout and layout.category:
        levels = block.levels[layout.category].recoded({level: place for place, level in enumerate(layout.levels)})
    return np.stack([scaled, rows.numbers, model.fitted(block), residuals, feature, levels])


def _sample(points_of: Callable[[Rows], Floats], share: float, rows: Rows) -> tuple[Floats, Floats]:
    """A fair sample and the worst rows."""
    points = points_of(rows)
    return points[:, thinned(points.shape[1], share, rows.used_before)], _worst_first(points, _MOST_OUTLIERS)


def _worst_first(points: Floats, most: int | None = None) -> Floats:
    return points[:, np.argsort(-np.abs(points[0]), kind="stable")[:most]]


def sample_residuals(result: RegressionResult, layout: Layout | None = None) -> Residuals:
    points_of = partial(plotted_points, partial(_points, layout), result.model, result.fold_fits)
    task = partial(_sample, points_of, MOST_POINTS / result.rows["used"])
    fair, worst = map(np.hstack, zip(*dataset_of(result).map(task, "Plotting"), strict=True))
    worst = _worst_first(worst, _MOST_OUTLIERS)
    points = np.hstack([worst, fair[:, ~np.isin(fair[1], worst[1])]])
    _, numbers, fitted, residuals, feature, levels = points
    mean_square = np.square(fair[0]).mean() if result.fold_fits else (result.rss or 0.0) / result.rows["used"]
    deviation = np.sqrt(mean_square) or 1
    return Residuals(
        numbers.astype(np.intp), fitted, residuals, feature, levels.astype(np.intp), np.sort(fair[0]) / deviation
    )


def fitted_curves(result: RegressionResult, layout: Layout, sample: Residuals) -> list[Curve]:
    """One for each level, over the values that its rows take; or one in all, if there is no category."""
    whole_range = dataset_of(result).survey.ranges()[layout.feature]
    if layout.category is None:
        return [fitted_curve(result.model, layout.feature, whole_range, {})]
    curves = []
    for place, level in enumerate(layout.levels):
        own = sample.feature[sample.levels == place]
        ends = (own.min(), own.max()) if len(own) and own.min() < own.max() else whole_range
        levels = {layout.category: Levels(np.zeros(CURVE_POINTS, np.intp), [level])}
        curves.append(fitted_curve(result.model, layout.feature, ends, levels))
    return curves


def fitted_curve(model: RegressionModel, feature: str, ends: tuple[float, float], levels: dict[str, Levels]) -> Curve:
    values = np.linspace(*ends, CURVE_POINTS)
    block = Block(values[None], {feature: 0}, np.arange(CURVE_POINTS), levels)
    with np.errstate(all="ignore"):  # an expression may have no value between two rows, which leaves a gap
        return Curve(values, model.fitted(block), model.half_widths(block, np.inf) if model.uncertainty else None)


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
