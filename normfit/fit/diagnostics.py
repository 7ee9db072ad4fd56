"""--diagnose: one more pass, over the residuals."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from normfit.fit.dataset import Rows
from normfit.fit.regression_fit import Fit
from normfit.fit.standard_errors import weighted
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats, finite_or_none
from normfit.regression.influence import Influence, SuccessiveDifferences, breusch_pagan, variance_moments

_LISTED_ROWS = 10


@dataclass(frozen=True)
class _Sums:
    differences: SuccessiveDifferences
    variance_moments: Floats
    left_out_squares: float  # PRESS, as a multiple of the RSS
    full_leverage_rows: int
    influential: list[dict[str, Any]]

    def __add__(self, later: "_Sums") -> "_Sums":
        influential = sorted(self.influential + later.influential, key=lambda row: -row["cooks_distance"])
        return _Sums(
            differences=self.differences + later.differences,
            variance_moments=self.variance_moments + later.variance_moments,
            left_out_squares=self.left_out_squares + later.left_out_squares,
            full_leverage_rows=self.full_leverage_rows + later.full_leverage_rows,
            influential=influential[:_LISTED_ROWS],
        )


def _highest(values: Floats) -> list[int]:
    """Their places, highest first; of equals, the earliest."""
    places = np.flatnonzero(~np.isnan(values))
    if len(places) > _LISTED_ROWS:
        places = np.flatnonzero(values >= np.partition(values[places], -_LISTED_ROWS)[-_LISTED_ROWS])
    return [int(place) for place in places[np.argsort(-values[places], kind="stable")[:_LISTED_ROWS]]]


def _sums(model: RegressionModel, influence: Influence, rows: Rows) -> _Sums:
    design, residuals = model.encoding.design(rows.block), model.residuals(rows.block)
    weighted_design, weighted_residuals = weighted(design, residuals, rows.weights)
    measures = influence.measures(weighted_design, weighted_residuals)
    shares, leverage = influence.shares(weighted_residuals), measures["leverage"]
    is_full = leverage == 1
    columns, numbers = {"residual": residuals, **measures}, rows.numbers
    return _Sums(
        differences=SuccessiveDifferences.of(shares),
        variance_moments=variance_moments(design, influence.root, shares**2),
        left_out_squares=float(np.square(shares / np.where(is_full, np.nan, 1 - leverage)).sum()),
        full_leverage_rows=int(is_full.sum()),
        influential=[
            {"row": int(numbers[place])} | {name: finite_or_none(values[place]) for name, values in columns.items()}
            for place in _highest(measures["cooks_distance"])
        ],
    )


def diagnostics(fit: Fit, influence: Influence) -> dict[str, Any]:
    assert fit.solution
    sums = fit.dataset.sum(partial(_sums, fit.model, influence), "Diagnosing")
    statistic, df, p_value = breusch_pagan(sums.variance_moments)
    mean_square = influence.rss / fit.solution.moments.total_weight
    return {
        "durbin_watson": finite_or_none(sums.differences.squares),
        "breusch_pagan": {"statistic": finite_or_none(statistic), "df": df, "p_value": finite_or_none(p_value)},
        "leave_one_out_rmse": finite_or_none(math.sqrt(sums.left_out_squares * mean_square)),
        "rmse": math.sqrt(mean_square),
        "full_leverage_rows": sums.full_leverage_rows,
        "influential": sums.influential,
    }
