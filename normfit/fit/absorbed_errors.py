"""Sandwich errors beside fixed effects: the demeaned rows stand for the design."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from normfit import limits
from normfit.design.levels import numbered
from normfit.errors import UsageError
from normfit.fit.dataset import Dataset, Rows
from normfit.fit.demeaning import Demeaning
from normfit.fit.standard_errors import sandwich_meat
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.double_double import rounded
from normfit.numerics.matrix import Matrix
from normfit.options import RegressionOptions
from normfit.regression.fixed_effects import Leverages
from normfit.regression.sandwich import Meat
from normfit.regression.solve import Solution

_NEGLIGIBLE_LEVERAGE = 1e-12  # what rounding leaves of a row that its effects fit exactly, such as a level's only one


def absorbed_meat(dataset: Dataset, options: RegressionOptions, demeaning: Demeaning, solution: Solution) -> Meat:
    coefficients, rank = rounded(solution.coefficients), solution.rank
    counted_rank = rank + _counted_effects(dataset, demeaning)
    if options.errors != "hc3":
        scorer = partial(_scores, demeaning, coefficients, None)
        return sandwich_meat(dataset, options, scorer, solution.root, rank=counted_rank)

    leverages = Leverages(demeaning.crossings, demeaning.projection.rank)
    if leverages.size > limits.ROBUST_EFFECT_LEVELS:
        raise UsageError(
            f"--robust needs each row's leverage, which allows {limits.ROBUST_EFFECT_LEVELS:,} levels beside those of "
            f"the largest effect, and there are {leverages.size:,}. Use --cluster, or --hac 0 for HC1 errors."
        )
    # One more column, whose square is the effects' part of a row's leverage, makes that leverage whole.
    root = np.pad(solution.root, (0, 1))
    root[-1, -1] = 1
    scorer = partial(_scores, demeaning, coefficients, leverages)
    meat = sandwich_meat(dataset, options, scorer, root, rank=counted_rank)
    gram = None if meat.full_leverage_gram is None else meat.full_leverage_gram[:rank, :rank]
    if gram is not None and np.trace(gram) <= _NEGLIGIBLE_LEVERAGE:
        gram = None
    return replace(meat, sums=meat.sums[:rank, :rank], full_leverage_gram=gram)


def _scores(
    demeaning: Demeaning, coefficients: Floats, leverages: Leverages | None, rows: Rows
) -> tuple[Matrix, Floats]:
    codes = demeaning.design.codes(rows.block)
    within = np.vstack(list(demeaning.batches(rows, codes)))
    residuals = within[:, -1] - within[:, :-1] @ coefficients
    if leverages is None:
        return Matrix.of(within[:, :-1]), residuals
    within[:, -1] = np.sqrt(leverages.of_rows(codes) * (1.0 if rows.weights is None else rows.weights))
    return Matrix.of(within), residuals


def _counted_effects(dataset: Dataset, demeaning: Demeaning) -> int:
    """The effects' part of the rank in a small-sample factor. As in fixest, those nested in a cluster count as one."""
    counted = 1
    for name, numbering in demeaning.design.numberings.items():
        if not any(_is_nested(dataset, name, numbering, cluster) for cluster in dataset.plan.clusters):
            counted += len(numbering) - 1
    return min(counted, demeaning.projection.rank)


def _is_nested(dataset: Dataset, effect: str, numbering: Mapping[str, int], cluster: str) -> bool:
    """Whether each level of the effect lies in one cluster."""
    if effect == cluster:
        return True
    if len(numbering) < len(dataset.survey.levels[cluster]):
        return False
    task = partial(_row_codes, {effect: numbering, cluster: numbered(dataset.survey.levels[cluster])})
    homes = np.full(len(numbering), -1)
    for levels, clusters in dataset.map(task, "Clustered errors"):
        is_new = homes[levels] < 0
        homes[levels[is_new]] = clusters[is_new]
        if (homes[levels] != clusters).any():
            return False
    return True


def _row_codes(numberings: Mapping[str, Mapping[str, int]], rows: Rows) -> list[Ints]:
    return [rows.block.levels[name].recoded(numbering) for name, numbering in numberings.items()]
