"""The projection onto fixed effects: D'WD a = D'Wz, where D has a dummy column for each level of each effect.

One effect's block of D'WD is diagonal, so the largest is eliminated exactly. With N that block, C the block of the
other effects and B the one between them, the Schur complement S = C - B' N^-1 B remains. It is sparse, and singular.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from normfit.numerics.arrays import Floats, Ints, Sparse, row_sums_of_squares
from normfit.numerics.matrix import csr, dense_product, row_batches
from normfit.parallel import ordered_map
from normfit.regression.schur import SchurComplement

# A row's sum over the null vector is within this of 0 if the effects determine it. Otherwise it is of the order of 1.
NULL_TOLERANCE = 1e-6
_COMPONENT_SPREAD = 1e3  # of the null vector's random values, so that two components meet by chance once in 1e9
_PROBE_COUNTS = (1, 8, 64, 512)
_MAX_PROBE_CELLS = 1 << 25  # levels times probes: 270 MB
_NULL_SINGULAR_VALUE = 1e-5  # a probe's part in the null space is about 1, and the solver's error under 1e-7


@dataclass(frozen=True)
class Crossings:
    """D'WD. The effects are in order of size, the largest first. A level may have no rows."""

    weights: Sequence[Floats]  # for each effect, each level's total weight
    pairs: Mapping[tuple[int, int], Sparse]  # for an effect and a later one, the weight of each pair of levels

    def components(self, first: int, second: int) -> tuple[Ints, Ints]:
        """For each level of two effects, its connected component in the graph whose edges are the rows."""
        from scipy.sparse.csgraph import connected_components

        edges = self.pairs[first, second]
        height, width = edges.shape
        bounds = np.append(edges.indptr, np.full(width, edges.nnz, edges.indptr.dtype))
        graph = csr((edges.data, edges.indices + height, bounds), shape=(height + width, height + width))
        _, labels = connected_components(graph, directed=False)
        return labels[:height], labels[height:]

    def finer_effect(self, effect: int) -> int | None:
        """A larger effect that is nested in this one, which then adds nothing."""
        nested = (other for other in range(effect) if np.diff(self.pairs[other, effect].indptr).max() <= 1)
        return next(nested, None)


@dataclass(frozen=True)
class Projection:
    coefficients: list[Floats]  # for each effect, a row for each level and a column for each z
    null_vector: list[Floats]  # for each effect, its part of a random a for which D a = 0
    rank: int  # of D
    rank_is_exact: bool  # otherwise it is an upper bound
    converged: bool


def project(crossings: Crossings, sums: Sequence[Floats], norms: Floats) -> Projection:
    """`sums` is D'Wz for each effect, and `norms` has the weighted norm of each column z."""
    random = np.random.default_rng(0)
    weights = crossings.weights
    null_vector = [np.where(own > 0, 0.0, _COMPONENT_SPREAD * random.normal(size=len(own))) for own in weights]
    coefficients = [np.zeros_like(own) for own in sums]
    rank = int(np.count_nonzero(weights[0]))

    # Within a component, a constant can move from one effect to the other. Each such move is a null vector.
    components = {}
    for effect in range(1, len(weights)):
        finer = crossings.finer_effect(effect)
        partner = 0 if finer is None else finer
        partner_labels, labels = crossings.components(partner, effect)
        constants = _COMPONENT_SPREAD * random.normal(size=len(partner_labels) + len(labels))
        null_vector[partner] -= constants[partner_labels]
        null_vector[effect] += constants[labels]
        if finer is None:
            components[effect] = np.unique(labels, return_inverse=True)[1]
            rank += len(labels) - int(components[effect].max()) - 1

    if not components:
        coefficients[0] = sums[0] * _reciprocals(weights[0])[:, None]
        return Projection(coefficients, null_vector, rank, rank_is_exact=True, converged=True)

    others = list(components)
    schur = _schur_complement(crossings, components)
    means = sums[0] * schur.reciprocals[:, None]
    right_sides = np.vstack([sums[effect] for effect in others]) - schur.between.T @ means
    solved = schur.solve(right_sides, norms)
    coefficients[0] = means - schur.means(solved)
    cuts = np.cumsum([len(weights[effect]) for effect in others])[:-1]
    for effect, part in zip(others, np.split(solved, cuts), strict=True):
        coefficients[effect] = part

    rank_is_exact = True
    if len(others) > 1:
        nullity, rank_is_exact, further = _further_null_space(schur, random)
        rank -= nullity
        null_vector[0] -= schur.means(further[:, None])[:, 0]
        for effect, part in zip(others, np.split(further, cuts), strict=True):
            null_vector[effect] += part
    return Projection(coefficients, null_vector, rank, rank_is_exact, schur.converged)


def _reciprocals(weights: Floats) -> Floats:
    return 1 / np.where(weights > 0, weights, np.inf)


def _blocks(crossings: Crossings, others: Sequence[int]) -> tuple[Sparse, Sparse]:
    """B and C, for these effects beside the largest."""
    from scipy.sparse import diags_array, hstack, vstack

    def block(row: int, column: int) -> Sparse:
        if row == column:
            return csr(diags_array(crossings.weights[row]))
        return crossings.pairs[row, column] if row < column else csr(crossings.pairs[column, row].T)

    def blocks(row: int) -> Sparse:
        return csr(hstack([block(row, column) for column in others], format="csr"))

    between, *among = ordered_map(blocks, [0, *others])
    return between, csr(vstack(among, format="csr"))


def _schur_complement(crossings: Crossings, components: Mapping[int, Ints]) -> SchurComplement:
    labels, count = [], 0
    for own in components.values():
        labels.append(count + own)
        count += int(own.max()) + 1
    between, among = _blocks(crossings, list(components))
    return SchurComplement(_reciprocals(crossings.weights[0]), between, among, np.concatenate(labels))


def _further_null_space(schur: SchurComplement, random: np.random.Generator) -> tuple[int, bool, Floats]:
    """Three or more effects can have relations that no graph shows, as age = year - cohort.

    A random vector, less a solution of S x = S (that vector), lies in the null space. Such probes span it once there
    are more of them than its dimension. Returns that dimension, whether it was reached, and one such vector.
    """
    probes = np.zeros((schur.size, 0))
    nullity = 0
    for count in _PROBE_COUNTS:
        if probes.size and count * max(schur.between.shape) > _MAX_PROBE_CELLS:
            break
        fresh = schur.null_part(random.normal(size=(schur.size, count - probes.shape[1])))
        if np.linalg.norm(fresh) > _NULL_SINGULAR_VALUE:
            fresh = schur.null_part(fresh)  # removes what the solver's error left outside the null space
        probes = np.hstack([probes, fresh])
        nullity = int((np.linalg.svd(probes, compute_uv=False) > _NULL_SINGULAR_VALUE).sum())
        if nullity < count:
            return nullity, True, probes[:, 0] if nullity else np.zeros(schur.size)
    return nullity, False, probes[:, 0]


@dataclass(frozen=True)
class Leverages:
    """The diagonal of D (D'WD)^+ D'. It takes a dense inverse of the Schur complement."""

    crossings: Crossings
    rank: int  # of D

    @property
    def others(self) -> list[int]:
        effects = range(1, len(self.crossings.weights))
        return [effect for effect in effects if self.crossings.finer_effect(effect) is None]

    @property
    def size(self) -> int:
        """Of that inverse."""
        return sum(len(self.crossings.weights[effect]) for effect in self.others)

    @cached_property
    def _parts(self) -> tuple[list[int], Sparse, Floats]:
        """The other effects, N^-1 B, and R for which R R' is a generalised inverse of S."""
        others, largest = self.others, self.crossings.weights[0]
        between, among = _blocks(self.crossings, others)
        shares = csr(between.multiply(_reciprocals(largest)[:, None]))
        scale = 1 / np.sqrt(among.diagonal())
        eigenvalues, eigenvectors = np.linalg.eigh((among - between.T @ shares).toarray() * np.outer(scale, scale))
        positive = slice(len(scale) - (self.rank - len(largest)), None)
        return others, shares, scale[:, None] * eigenvectors[:, positive] / np.sqrt(eigenvalues[positive])

    def of_rows(self, codes: Sequence[Ints]) -> Floats:
        """For rows of weight 1 that have these levels of each effect."""
        leverages: Floats = 1 / self.crossings.weights[0][codes[0]]
        if not self.size:
            return leverages
        others, shares, root = self._parts
        for rows in row_batches(len(leverages), root.shape[1]):
            levels, places = np.unique(codes[0][rows], return_inverse=True)
            within = -dense_product(shares[levels], root)[places]
            start = 0
            for effect in others:
                within += root[start + codes[effect][rows]]
                start += len(self.crossings.weights[effect])
            leverages[rows] += row_sums_of_squares(within)
        return leverages
