"""Plain least squares in many small groups at once, with the fields that each would get by itself."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from normfit.fit.dataset import Dataset
from normfit.fit.groups import Group
from normfit.fit.regrouping import BUCKET_CELLS
from normfit.model.models import Model, RegressionModel, Uncertainty
from normfit.numerics.arrays import Floats, Ints
from normfit.options import RegressionOptions
from normfit.regression.distributions import f_tails, t_quantiles
from normfit.regression.stacked import StackedSolutions, solve_stacked
from normfit.regression.statistics import SumsOfSquares, t_tests
from normfit.table.block import Block

_MOST_COLUMNS = 60  # with more, a group's arithmetic outweighs the cost of fitting it by itself
_FEWEST_GROUPS = 20  # below this, nothing is gained

Fitted = tuple[dict[str, Any], Model]


def can_stack(options: RegressionOptions) -> bool:
    is_least_squares = options.family == "gaussian" and options.method == "normal" and not options.is_penalised
    adds_fields = options.standardize or options.steps or options.anova or options.hypotheses
    return is_least_squares and not (options.absorb or options.impute or options.needs_later_passes or adds_fields)


def fit_stacked(
    options: RegressionOptions, whole: Dataset, block: Block, bounds: Ints, alone: Callable[[int], Group]
) -> dict[int, Fitted]:
    encoding = whole.encoding
    if encoding.width > _MOST_COLUMNS or encoding.is_sparse or len(bounds) <= _FEWEST_GROUPS:
        return {}
    fitted: dict[int, Fitted] = {}
    shared_fields = None
    for first, end in _batches(bounds, BUCKET_CELLS // encoding.width):
        rows = block if end - first == len(bounds) - 1 else block.take(np.arange(bounds[first], bounds[end]))
        own_bounds = bounds[first : end + 1] - bounds[first]
        solutions = solve_stacked(
            encoding.with_target.design(rows).toarray().T,
            rows.column(whole.plan.weights) if whole.plan.weights else None,
            own_bounds,
            has_intercept=encoding.has_intercept,
        )
        sound = np.flatnonzero(solutions.is_sound)
        if len(sound):
            shared_fields = shared_fields or alone(first + int(sound[0])).fields
            if "error" in shared_fields:
                return {}
            results = _results(whole, options, solutions, sound, np.diff(own_bounds)[sound], shared_fields)
            fitted |= zip((first + sound).tolist(), results, strict=True)
    return fitted


def _batches(bounds: Ints, rows: int) -> Iterator[tuple[int, int]]:
    """Runs of groups with about so many rows, since a design can be far wider than its block."""
    firsts = np.unique(bounds[:-1] // rows, return_index=True)[1]
    return pairwise([*firsts.tolist(), len(bounds) - 1])


def _cells(values: Floats | float) -> list[Any]:
    cells: list[Any] = np.where(np.isfinite(values), values, np.array(None)).tolist()
    return cells


def _results(
    whole: Dataset,
    options: RegressionOptions,
    solutions: StackedSolutions,
    sound: Ints,
    sizes: Ints,
    shared_fields: dict[str, Any],
) -> Iterator[Fitted]:
    """`shared_fields` are one such group's, and give those that depend on the options alone."""
    encoding = whole.encoding
    coefficients = solutions.coefficients[sound]
    sums = SumsOfSquares(
        rss=solutions.rss[sound],
        explained=solutions.explained[sound],
        rows=sizes,
        rank=encoding.width,
        has_intercept=encoding.has_intercept,
        log_weights=solutions.log_weights[sound],
    )
    roots = solutions.roots[sound] * sums.residual_sd[:, None, None]
    quantiles = t_quantiles(options.confidence, sums.residual_df)
    std_errors = np.linalg.norm(roots, axis=2)
    per_weight = {
        "weight": coefficients,
        "std_error": std_errors,
        **t_tests(coefficients, std_errors, sums.residual_df[:, None], quantiles[:, None]),
        "vif": solutions.vif[sound],
    }
    overall = {
        **sums.measures(),
        "rss": sums.rss,
        "r_squared": sums.explained / (sums.explained + sums.rss),
        "f_statistic": sums.f_statistic,
        "f_p_value": f_tails(sums.f_statistic, sums.model_df, sums.residual_df),
    }
    headings = ["name", *per_weight]
    cells = [_cells(values.ravel()) for values in per_weight.values()]
    lines = [dict(zip(headings, line, strict=True)) for line in zip(encoding.names * len(sound), *cells, strict=True)]
    by_group = zip(*map(_cells, overall.values()), strict=True)
    first_weight = int(encoding.has_intercept)
    for at, (rows, quantile, measures) in enumerate(zip(sizes.tolist(), quantiles.tolist(), by_group, strict=True)):
        table = lines[at * encoding.width : (at + 1) * encoding.width]
        fields: dict[str, Any] = shared_fields | {
            "rows": {"used": rows, "dropped": 0},
            "intercept": table[0]["weight"] if encoding.has_intercept else None,
            "weights": {line["name"]: line["weight"] for line in table[first_weight:]},
            "warnings": [],
            "residual_df": rows - encoding.width,
            "inference": table,
        }
        fields.update(zip(overall, measures, strict=True))
        uncertainty = Uncertainty(roots[at], fields["residual_sd"], quantile, options.confidence)
        yield fields, RegressionModel(encoding, coefficients[at], uncertainty, whole.plan.weights)
