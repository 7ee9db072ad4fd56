"""Standard errors that do not assume equal variance (HC3) or independent rows (clusters).

All sums are over the rows of X R, whose columns are orthonormal, so the covariance is R (meat) R'.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix, row_batches

_FULL_LEVERAGE = 1 - 1e-9  # such a row is fitted exactly whatever its error, so its residual says nothing


@dataclass(frozen=True)
class Meat:
    sums: Floats
    blind: Floats | None = None  # the same sum over rows of full leverage, unscaled
    groups: int | None = None

    def __add__(self, other: "Meat") -> "Meat":
        blind = [part for part in (self.blind, other.blind) if part is not None]
        return Meat(self.sums + other.sums, np.sum(blind, axis=0) if blind else None)


def hc3_meat(design: Matrix, residuals: Floats, root: Floats) -> Meat:
    """The design and the residuals already carry the roots of the row weights."""
    meat = Meat(np.zeros((root.shape[1], root.shape[1])))
    for rows in row_batches(len(design), root.shape[1]):
        whitened = design.take(rows) @ root
        leverage = np.einsum("ij,ij->i", whitened, whitened)
        full = leverage > _FULL_LEVERAGE
        blind = whitened[full].T @ whitened[full] if full.any() else None
        whitened *= (residuals[rows] / np.where(full, np.inf, 1 - leverage))[:, None]
        meat += Meat(whitened.T @ whitened, blind)
    return meat


def cluster_scores(design: Matrix, residuals: Floats, clusters: Ints, count: int) -> Floats:
    """For each cluster, the sum of its rows times their residuals."""
    from scipy.sparse import csr_array

    members = csr_array((residuals, (clusters, np.arange(len(design)))), shape=(count, len(design)))
    scores = np.empty((count, design.width))
    for part, places in design.parts:
        total = members @ part
        scores[:, places] = total if isinstance(total, np.ndarray) else total.toarray()
    return scores


def cluster_meat(blocks: Iterable[tuple[list[str], Floats]], names: Iterable[str], root: Floats, rows: int) -> Meat:
    places = {name: place for place, name in enumerate(sorted(names))}
    scores = np.zeros((len(places), len(root)))
    for block_names, block_scores in blocks:
        scores[[places[name] for name in block_names]] += block_scores
    whitened, groups = scores @ root, len(places)
    correction = groups / (groups - 1) * (rows - 1) / (rows - root.shape[1])
    return Meat(correction * (whitened.T @ whitened), groups=groups)
