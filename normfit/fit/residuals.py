"""Each row's fitted value, residual and influence, for --residuals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from normfit.engine.passes import Engine
from normfit.errors import InputError
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.groups import Group, GroupedResult
from normfit.fit.results import RegressionResult
from normfit.fit.standard_errors import weighted
from normfit.model.grouped import GroupedModel
from normfit.model.models import RegressionModel
from normfit.model.predictor import Columns
from normfit.numerics.arrays import members_by_value
from normfit.regression.influence import Influence


def residual_columns(model: RegressionModel, influence: Influence | None, rows: Rows) -> Columns:
    residuals = model.residuals(rows.block)
    columns: Columns = {"row": rows.numbers, "fitted": model.fitted(rows.block), "residual": residuals}
    if influence:
        columns.update(influence.measures(*weighted(model.encoding.design(rows.block), residuals, rows.weights)))
    return columns


@dataclass(frozen=True)
class _ByGroup:
    model: GroupedModel
    influences: Sequence[Influence | None]
    key_names: Sequence[str]  # in the output
    own_names: Sequence[str]

    def __call__(self, rows: Rows) -> Columns:
        """A group that was not fitted has empty cells."""
        values = {name: np.full(len(rows.block), np.nan) for name in self.own_names[1:]}
        for group, members in members_by_value(self.model.group_of_rows(rows.block.levels)):
            if group >= 0 and isinstance(model := self.model.models[group], RegressionModel):
                own = residual_columns(model, self.influences[group], rows.take(members))
                for name in values.keys() & own.keys():
                    values[name][members] = own[name]
        keys = dict(zip(self.key_names, (rows.block.levels[name] for name in self.model.by), strict=True))
        return {**keys, "row": rows.numbers, **values}


def _own_names(has_influence: bool) -> list[str]:
    return ["row", "fitted", "residual", *(Influence.MEASURES if has_influence else ())]


def _influence(group: Group) -> Influence | None:
    if isinstance(group.result, RegressionResult):
        return group.result.influence
    assert isinstance(group.model, RegressionModel)
    assert group.model.uncertainty  # it was solved together with others, so its errors are classical
    return Influence(group.model.uncertainty.covariance_root / group.residual_sd, group.rss, group.residual_df)


@dataclass(frozen=True)
class ResidualTable:
    names: list[str]
    dataset: Dataset
    task: Callable[[Rows], Columns]

    @classmethod
    def of(cls, result: RegressionResult | GroupedResult, engine: Engine) -> "ResidualTable":
        if result.dataset is None:
            raise InputError("The residuals need the fitted rows, which a copy of a result does not have.")
        dataset = replace(result.dataset, engine=engine)
        if isinstance(result, RegressionResult):
            task = partial(residual_columns, result.model, result.influence)
            return cls(_own_names(result.influence is not None), dataset, task)
        influences = [_influence(group) for group in result.groups if group.model]
        own_names = _own_names(any(influences))
        key_names: list[str] = []
        for name in result.by:
            while name in own_names or name in key_names:
                name = f"group_{name}"
            key_names.append(name)
        return cls([*key_names, *own_names], dataset, _ByGroup(result.model, influences, key_names, own_names))

    def blocks(self) -> Iterator[Columns]:
        return self.dataset.map(self.task, "Residuals")
