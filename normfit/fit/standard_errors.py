"""One more pass, for --robust, --cluster or --hac."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from normfit.errors import InputError, counted
from normfit.fit.dataset import Dataset, Rows
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats
from normfit.numerics.matrix import Matrix
from normfit.options import RegressionOptions
from normfit.regression.sandwich import CellScores, ClusterScores, LaggedScores, Meat, hc3_meat, two_way_meat

_CELL_BYTES = 48 << 20  # of the scores of two-way cells, held at once; more cells take more passes

# The design and the residuals of some rows, both times the roots of the rows' weights.
Scorer = Callable[[Rows], tuple[Matrix, Floats]]


def weighted(design: Matrix, values: Floats, row_weights: Floats | None) -> tuple[Matrix, Floats]:
    """Least squares with precision weights is plain least squares on these."""
    if row_weights is None:
        return design, values
    roots = np.sqrt(row_weights)
    return design.scale_rows(roots), values * roots


def design_and_residuals(model: RegressionModel, rows: Rows) -> tuple[Matrix, Floats]:
    return weighted(model.encoding.design(rows.block), model.residuals(rows.block), rows.weights)


def _hc3_meat(scorer: Scorer, root: Floats, rows: Rows) -> Meat:
    return hc3_meat(*scorer(rows), root)


def _cluster_scores(scorer: Scorer, cluster: str, rows: Rows) -> ClusterScores:
    return ClusterScores.of(*scorer(rows), *rows.block.levels[cluster])


def _lagged_scores(scorer: Scorer, root: Floats, lags: int, rows: Rows) -> LaggedScores:
    return LaggedScores.of(*scorer(rows), root, lags)


def _cell_scores(scorer: Scorer, numberings: Mapping[str, Mapping[str, int]], wanted: range, rows: Rows) -> CellScores:
    """Of the rows whose first cluster is wanted."""
    first, second = (rows.block.levels[name].recoded(numbering) for name, numbering in numberings.items())
    _, second_count = map(len, numberings.values())
    design, residuals = scorer(rows)
    chosen = np.flatnonzero((first >= wanted.start) & (first < wanted.stop))
    return CellScores.of(design.take(chosen), residuals[chosen], (first * second_count + second)[chosen])


def _cluster_ranges(sizes: list[int], other_count: int, width: int) -> Iterator[range]:
    """Runs of clusters whose cells fit in memory. A cluster has no more cells than rows, nor than there are others."""
    most_cells = _CELL_BYTES // (8 * (width + 1))
    start = cells = 0
    for cluster, size in enumerate(sizes):
        cells += min(size, other_count)
        if cells >= most_cells or cluster == len(sizes) - 1:
            yield range(start, cluster + 1)
            start, cells = cluster + 1, 0


def _two_way_meat(dataset: Dataset, scorer: Scorer, root: Floats, rank: int) -> Meat:
    levels = dataset.survey.levels
    second, first = sorted(dataset.plan.clusters, key=lambda name: len(levels[name]))
    numberings = {name: {level: code for code, level in enumerate(levels[name])} for name in (first, second)}
    counts = len(levels[first]), len(levels[second])
    parts = (
        CellScores.total(dataset.map(partial(_cell_scores, scorer, numberings, wanted), "Clustered errors"))
        for wanted in _cluster_ranges(list(levels[first].values()), counts[1], len(root))
    )
    return two_way_meat(parts, counts, root, rows=dataset.survey.used, rank=rank)


def require_clusters(dataset: Dataset) -> None:
    for cluster in dataset.plan.clusters:
        if len(dataset.survey.levels[cluster]) < 2:
            raise InputError(f"--cluster needs at least two groups, and {cluster} has one.")


def sandwich_meat(dataset: Dataset, options: RegressionOptions, scorer: Scorer, root: Floats, *, rank: int) -> Meat:
    """`rank` is the count of weights in the small-sample factors. R R' is the inverse of X'X, for the root R."""
    if options.errors == "hc3":
        return dataset.sum(partial(_hc3_meat, scorer, root), "Robust errors")
    rows = dataset.survey.used
    if rows <= rank:
        raise InputError(f"--{options.errors} needs more rows than weights, and there are {rows:,} for {rank:,}.")
    if options.hac is not None:
        if options.hac >= rows:
            raise InputError(f"--hac {options.hac} is too many lags for {counted(rows, 'row')}. Give far fewer.")
        return dataset.sum(partial(_lagged_scores, scorer, root, options.hac), "Newey-West errors").meat(rows, rank)
    if len(set(dataset.plan.clusters)) == 2:
        return _two_way_meat(dataset, scorer, root, rank)
    scores = dataset.sum(partial(_cluster_scores, scorer, dataset.plan.clusters[0]), "Clustered errors")
    return scores.meat(root, rows, rank)
