"""The search for a penalty: a range of values, which widens while the best is at its edge."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from normfit import limits
from normfit.fit.column_sds import column_sds
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.folds import Folds, Scores
from normfit.model.metrics import Metrics
from normfit.options import RegressionOptions

_MOST_WIDENINGS = 12  # of a decade each
_NEGLIGIBLE_GAIN = 1e-6  # of the score over a decade: the report's six digits would not show it
_NEGLIGIBLE_ERROR = 1e-9  # of the target's variation: the held-out rows are then met as well as matters
_RIDGES_PER_DECADE = 4
_ITERATIVE_RIDGES_PER_DECADE = 2  # where each value costs many passes over the rows
_RIDGE_DECADES = 4  # below the narrowest column's sum of squares; by then the fit is close to having no ridge
_MOST_FIRST_RIDGES = 40  # a range of more decades takes longer strides


def search_range(
    score: Callable[[list[float]], Sequence[Metrics | None]],
    folds: Folds,
    steps: range,
    *,
    per_decade: int,
    grows_upwards: bool,
) -> None:
    """Calls `score` on each new stretch of values. `steps` descends, and a step stands for 10^(step / per_decade)."""
    outcomes: dict[int, Metrics | None] = {}
    for _ in range(_MOST_WIDENINGS + 1):
        outcomes |= zip(steps, score(_values_at(steps, per_decade)), strict=True)
        tried = sorted(outcomes, reverse=True)
        best = tried[folds.best([outcomes[step] for step in tried])]
        if best == tried[-1]:
            steps = range(best - 1, best - 1 - per_decade, -1)
        elif best == tried[0] and grows_upwards:
            steps = range(best + per_decade, best, -1)
        else:
            return
        is_allowed = all(1 / limits.MAGNITUDE <= value <= limits.MAGNITUDE for value in _values_at(steps, per_decade))
        if not is_allowed or not _still_gains(outcomes, best, per_decade, folds.metric):
            return


def _values_at(steps: range, per_decade: int) -> list[float]:
    """To three digits, so that the one chosen can be typed."""
    return [float(f"{10 ** (step / per_decade):.3g}") for step in steps]


def _still_gains(outcomes: Mapping[int, Metrics | None], edge: int, per_decade: int, metric: str) -> bool:
    """Whether the last decade before the edge bettered the score."""
    earlier = min((step for step in outcomes if step != edge), key=lambda step: abs(abs(step - edge) - per_decade))
    now, before = outcomes[edge] or {}, outcomes[earlier] or {}
    if "r_squared" in now and (now["r_squared"] is None or 1 - now["r_squared"] < _NEGLIGIBLE_ERROR):
        return False
    measure = "rmse" if metric == "r_squared" else metric  # R² ranks as the RMSE does
    if now.get(measure) is None or before.get(measure) is None:
        return False
    return bool(abs(before[measure] - now[measure]) > _NEGLIGIBLE_GAIN * before[measure])


def choose_ridge(
    score: Callable[[list[float]], Sequence[Scores]], dataset: Dataset, folds: Folds, options: RegressionOptions
) -> tuple[float, Metrics]:
    """The best of the ridges typed, or of a search; and the report on them all."""
    tried: dict[float, Scores] = {}

    def record(ridges: list[float]) -> list[Metrics | None]:
        tried.update(zip(ridges, score(ridges), strict=True))
        return [tried[ridge].pooled for ridge in ridges]

    if options.searches_ridge:
        is_iterative = options.family != "gaussian" or options.method == "gradient"
        per_decade = _ITERATIVE_RIDGES_PER_DECADE if is_iterative else _RIDGES_PER_DECADE
        steps = _first_ridge_steps(dataset, per_decade, standardize=options.standardize)
        search_range(record, folds, steps, per_decade=per_decade, grows_upwards=True)
        ridges = sorted(tried, reverse=True)
    else:
        ridges = options.ridges
        record(ridges)
    best, validation = folds.choose_by([{"ridge": ridge} for ridge in ridges], [tried[ridge] for ridge in ridges])
    return ridges[best], validation


def _total_weight(rows: Rows) -> float:
    return float(len(rows.block) if rows.weights is None else rows.weights.sum())


def _first_ridge_steps(dataset: Dataset, per_decade: int, *, standardize: bool) -> range:
    """A ridge as large as a column's sum of squares about halves its weight, so those sums set the range."""
    sds = np.ones(1) if standardize else column_sds(dataset, dataset.encoding)
    spreads = sds[sds > 0].tolist() or [1.0]
    total = math.log10(dataset.sum(_total_weight, "Summing") if dataset.plan.weights else dataset.survey.used)
    limit = math.log10(limits.MAGNITUDE)
    highest = np.clip(total + 2 * math.log10(max(spreads)), _RIDGE_DECADES - limit, limit)
    lowest = np.clip(total + 2 * math.log10(min(spreads)) - _RIDGE_DECADES, -limit, limit - _RIDGE_DECADES)
    top, bottom = round(per_decade * highest), round(per_decade * lowest)
    return range(top, bottom - 1, -math.ceil((top - bottom) / _MOST_FIRST_RIDGES))
