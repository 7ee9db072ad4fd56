"""The rows and curves in a picture of --by. They come from the whole table, since a group keeps none of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from normfit.fit.dataset import Rows
from normfit.fit.groups import GroupedResult
from normfit.fit.plot_data import CURVE_POINTS, MOST_POINTS, Curve, Layout, dataset_of, fitted_curve, thinned
from normfit.model.glm import GlmModel
from normfit.model.grouped import GroupedModel
from normfit.model.grouped_predictor import GroupedPredictor
from normfit.model.models import Model, RegressionModel, SvmModel
from normfit.numerics.arrays import Floats, Ints, members_by_value
from normfit.table.block import Block, Levels

_MOST_PANELS = 20
_MOST_LEVELS = 7  # in a panel, each with its own colour
_WORST_ROWS = 50  # kept beside the sample, which would miss them


@dataclass(frozen=True)
class GroupPoints:
    """A sample of a regression's rows, the worst first."""

    numbers: Floats  # of the rows in the table
    groups: Floats  # places among the models
    feature: Floats  # that of the layout, or 0
    levels: Floats  # places among the layout's levels, or 0
    actual: Floats  # in the file's units
    fitted: Floats  # on the scale of the fit; for a family, the mean
    residuals: Floats  # for a family, deviance residuals with the rows' weights


@dataclass(frozen=True)
class Plane:
    """A sample of the rows of one group's SVM."""

    points: Floats
    classes: Ints  # places among its model's classes


def shared_layout(model: GroupedModel) -> Layout | None:
    """If the groups are few, and each can be drawn as curves over the same column."""
    if len(model.models) > _MOST_PANELS:
        return None
    found = [Layout.of(own) if isinstance(own, RegressionModel) else None for own in model.models]
    layouts = [layout for layout in found if layout]
    categories = {layout.category for layout in layouts if layout.category}
    levels = tuple(dict.fromkeys(level for layout in layouts for level in layout.levels))
    features = {layout.feature for layout in layouts}
    if len(layouts) < len(found) or len(features) > 1 or len(categories) > 1 or len(levels) > _MOST_LEVELS:
        return None
    return Layout(features.pop(), categories.pop() if categories else None, levels)


def _fitted_groups(model: GroupedModel, block: Block) -> Iterator[tuple[Model, Ints]]:
    for group, members in members_by_value(model.group_of_rows(block.levels)):
        if group >= 0:
            yield model.models[group], members


def _fit_of_rows(predictor: GroupedPredictor, block: Block) -> Floats:
    """The actual values, the fitted ones and the residuals; NaN in a group that has no fit."""
    model = predictor.model
    if isinstance(model.models[0], GlmModel):
        table = np.full((3, len(block)), np.nan)
        for own, members in _fitted_groups(model, block):
            assert isinstance(own, GlmModel)
            part = own.encoding.filled(block.take(members))
            table[:, members] = own.outcomes(part), own.fitted(part), own.residuals(part)
        return table
    # The predictor takes thousands of groups at once.
    actual, fitted = block.column(model.encoding.target.column), np.asarray(predictor(block, str)[0]["prediction"])
    if model.encoding.target.kind == "log":
        return np.stack([actual, np.log(fitted), np.log(actual / fitted)])
    return np.stack([actual, fitted, actual - fitted])


def _filled_column(model: GroupedModel, block: Block, name: str) -> Floats:
    """Under --impute, with each group's mean in its gaps."""
    values = block.column(name).copy()
    if np.isnan(values).any():
        for own, members in _fitted_groups(model, block):
            values[members] = own.encoding.filled(block.take(members)).column(name)
    return values


def _sample(predictor: GroupedPredictor, layout: Layout | None, share: float, rows: Rows) -> tuple[Floats, Floats]:
    """A fair sample and the worst rows. Each has a weighted residual, and then the fields of `GroupPoints`."""
    block, model = rows.block, predictor.model
    actual, fitted, residuals = _fit_of_rows(predictor, block)
    scaled = residuals if rows.weights is None else residuals * np.sqrt(rows.weights)
    feature = _filled_column(model, block, layout.feature) if layout else np.zeros(len(block))
    levels: Ints = np.zeros(len(block), np.intp)
    if layout and layout.category:
        levels = block.levels[layout.category].recoded({level: place for place, level in enumerate(layout.levels)})
    shown = scaled if isinstance(model.models[0], GlmModel) else residuals
    table = np.stack([scaled, rows.numbers, model.group_of_rows(block.levels), feature, levels, actual, fitted, shown])
    table = table[:, np.isfinite(scaled)]
    return table[:, thinned(table.shape[1], share, rows.used_before)], _worst(table)


def _worst(table: Floats) -> Floats:
    return table[:, np.argsort(-np.abs(table[0]), kind="stable")[:_WORST_ROWS]]


def fitted_rows(result: GroupedResult) -> int:
    return sum(group.rows["used"] for group in result.groups if group.model)


def sample_points(result: GroupedResult, layout: Layout | None) -> GroupPoints:
    dataset = dataset_of(result)
    predictor = GroupedPredictor(result.model, interval=False, has_target=False, decimal=dataset.encoding.decimal)
    task = partial(_sample, predictor, layout, MOST_POINTS / fitted_rows(result))
    fair, worst = map(np.hstack, zip(*dataset.map(task, "Plotting"), strict=True))
    worst = _worst(worst)
    return GroupPoints(*np.hstack([worst, fair[:, ~np.isin(fair[1], worst[1])]])[1:])


def curve_over(model: RegressionModel, layout: Layout, place: int, feature: Floats) -> Curve:
    """That of one level, over the values that its rows take."""
    levels = (
        {layout.category: Levels(np.zeros(CURVE_POINTS, np.intp), [layout.levels[place]])} if layout.category else {}
    )
    return fitted_curve(model, layout.feature, (feature.min(), feature.max()), levels)


def has_planes(model: GroupedModel) -> bool:
    """Whether the groups are few, and their SVMs have the same two columns."""
    names = {tuple(own.encoding.names) for own in model.models[:_MOST_PANELS]}
    return len(model.models) <= _MOST_PANELS and len(names) == 1 and len(names.pop()) == 2


def _plane_rows(model: GroupedModel, shares: list[float], rows: Rows) -> list[Floats]:
    groups = model.group_of_rows(rows.block.levels)
    tables = []
    for group, own in enumerate(model.models):
        assert isinstance(own, SvmModel)
        members = np.flatnonzero(groups == group)
        block = rows.block.take(members[thinned(len(members), shares[group], rows.used_before)])
        classes = block.levels[own.encoding.target.column].recoded(own.class_of_label)
        tables.append(np.column_stack([own.encoding.design(own.encoding.filled(block)).toarray(), classes]))
    return tables


def sample_planes(result: GroupedResult) -> list[Plane]:
    """Each group has the same allowance of rows, so that a small one stays whole."""
    sizes = [group.rows["used"] for group in result.groups if group.model]
    task = partial(_plane_rows, result.model, [MOST_POINTS / len(sizes) / size for size in sizes])
    tables = map(np.vstack, zip(*dataset_of(result).map(task, "Plotting"), strict=True))
    return [Plane(table[:, :2], table[:, 2].astype(np.intp)) for table in tables]
