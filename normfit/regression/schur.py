"""Solving S x = b for the Schur complement of fixed effects, S = C - B' N^-1 B, by preconditioned conjugate gradients.

Where the levels are well mixed, S's diagonal is a good preconditioner, and a factor of S would fill in. Where few rows
link them, the diagonal takes thousands of steps, and the factor stays sparse. So the diagonal is tried first, and gives
way to the factor once its steps have cost what factorising could.
"""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from operator import sub

import numpy as np

from normfit import machine
from normfit.numerics.arrays import Floats, Ints, Sparse
from normfit.numerics.matrix import csr, dense_product, with_values
from normfit.parallel import ordered_map

# Residuals are measured beside the norm of the column that is projected.
_TOLERANCE = 1e-14
_ACCEPTED = 1e-11  # rounding can leave this much in a direction that S cannot reach
_DIVERGENCE = 1e2  # past that floor, the residual grows again
# Progress is quick while the residual falls to this share in so many steps. At that rate, 110 steps finish.
_QUICK_FALL, _QUICK_STEPS = 0.4, 3
_MAX_STEPS_BEFORE_FACTORISING = 500  # so slow a system has narrow cuts, and a factor far below its bound
_REFINEMENTS = 3  # each leaves the shift over an eigenvalue, of the error
_MAX_FACTORED_STEPS = 100
_MAX_STEPS = 50_000
_SHIFT = 1e-11  # of each level's weight: above the rounding in S, so that the singular S has a factor
_HUB_DEGREE = 10  # times the root of the size, as in AMD: a level with more neighbours is eliminated last
_BYTES_PER_ENTRY = 32  # of a sparse product or factor, with its index and its copies
_MEMORY_SHARE = 0.25
_PIECE_ENTRIES = 1 << 19  # a few milliseconds of a product, which repays a thread
_MAX_PIECES = 8

Preconditioner = Callable[[Floats], Floats]


class SchurComplement:
    """It keeps the preconditioner that one solution found, for the next."""

    def __init__(self, reciprocals: Floats, between: Sparse, among: Sparse, components: Ints) -> None:
        """`reciprocals` is N^-1. A vector that is constant on one of the `components` and 0 elsewhere is null."""
        self.reciprocals = reciprocals
        self.between = between
        self.size = len(components)
        self.converged = True
        self._among = among
        self._pieces = [(_row_range(between, rows), reciprocals[rows]) for rows in _row_ranges(between)]
        self._components = components
        self._members = csr((np.ones(self.size), (components, np.arange(self.size))))
        self._weights = np.where(among.diagonal() > 0, among.diagonal(), 1.0)
        diagonal = among.diagonal() - with_values(between, between.data**2).T @ reciprocals
        is_alone = np.bincount(components)[components] == 1  # such a level's row of S is 0
        self._diagonal = np.where(is_alone, self._weights, np.maximum(diagonal, _SHIFT * self._weights))
        self._shares = self._diagonal / (self._members @ self._diagonal)[components]
        self._matrix: Sparse | None = None
        self._factor: Preconditioner | None = None

    def means(self, vectors: Floats) -> Floats:
        """N^-1 B x: for each level of the largest effect, its rows' mean of the other effects."""
        means = dense_product(self.between, vectors)
        means *= self.reciprocals[:, None]
        return means

    def __matmul__(self, vectors: Floats) -> Floats:
        if self._matrix is not None:
            return dense_product(self._matrix, vectors)

        def through(piece: tuple[Sparse, Floats]) -> Floats:
            between, reciprocals = piece
            return dense_product(between.T, dense_product(between, vectors) * reciprocals[:, None])

        return reduce(sub, ordered_map(through, self._pieces), dense_product(self._among, vectors))

    def null_part(self, vectors: Floats) -> Floats:
        """A projection onto the null space, less what the components account for."""
        null = vectors - self.solve(self @ vectors, np.sqrt(self._weights @ vectors**2))
        return null - dense_product(self._members, null * self._shares[:, None])[self._components]

    def solve(self, right_sides: Floats, norms: Floats) -> Floats:
        scale = np.where(norms > 0, norms, 1.0)
        solution, converged = self._solve_scaled(right_sides / scale)
        self.converged &= converged
        return solution * scale

    def _solve_scaled(self, right_sides: Floats) -> tuple[Floats, bool]:
        solution = np.zeros_like(right_sides)
        if self._factor is None:
            solution, converged = self._iterate(right_sides, solution, self._jacobi, _MAX_STEPS, only_if_quick=True)
            if converged:
                return solution, True
            steps = self._steps_before_factorising(right_sides.shape[1])
            solution, converged = self._iterate(right_sides, solution, self._jacobi, steps)
            if converged or steps == _MAX_STEPS:
                return solution, converged
            self._factor = self._factorised()
        # Plain refinement comes first. The factor magnifies rounding along null vectors, which does that no harm,
        # but spoils the step lengths of conjugate gradients near the end.
        for _ in range(_REFINEMENTS):
            solution = solution + self._factor(self._reachable(right_sides - self @ solution))
        return self._iterate(right_sides, solution, self._factor, _MAX_FACTORED_STEPS)

    def _jacobi(self, residuals: Floats) -> Floats:
        return residuals / self._diagonal[:, None]

    def _steps_before_factorising(self, columns: int) -> int:
        """Forms S, if there is room."""
        most_entries = _MEMORY_SHARE * machine.memory_bytes() / _BYTES_PER_ENTRY
        if self._matrix is None:
            products = np.square(np.diff(self.between.indptr), dtype=float).sum()
            if min(products, self.size**2) > most_entries:
                return _MAX_STEPS
            self._matrix = reduce(sub, ordered_map(_eliminated, self._pieces), self._among)
        assert self._matrix is not None
        widths = _envelope_widths(self._matrix)
        if widths.sum() > most_entries:
            return _MAX_STEPS
        step_cost = columns * (self._matrix.nnz + self.size)
        return min(int(np.square(widths).sum() / step_cost), _MAX_STEPS_BEFORE_FACTORISING)

    def _factorised(self) -> Preconditioner:
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import splu

        assert self._matrix is not None
        shifted = (self._matrix + diags_array(_SHIFT * self._weights)).tocsc()
        factor = splu(shifted, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return factor.solve

    def _reachable(self, residuals: Floats) -> Floats:
        """Without the rounding that lies along the known null vectors."""
        return residuals - self._shares[:, None] * dense_product(self._members, residuals)[self._components]

    def _sizes(self, residuals: Floats) -> Floats:
        sizes: Floats = np.sqrt((1 / self._weights) @ residuals**2)
        return sizes

    def _iterate(
        self, right_sides: Floats, start: Floats, precondition: Preconditioner, steps: int, only_if_quick: bool = False
    ) -> tuple[Floats, bool]:
        """Each column takes its own steps. Returns each one's best iterate, and whether all are solutions."""
        solution, best = start.copy(), start.copy()
        residuals = self._reachable(right_sides - self @ start if start.any() else right_sides)
        lowest = self._sizes(residuals)
        history = [lowest.max()]
        is_active = lowest > _TOLERANCE
        directions = np.zeros_like(start)
        previous = np.ones(len(lowest))
        for step in range(steps):
            is_slow = step >= _QUICK_STEPS and history[step] > _QUICK_FALL * history[step - _QUICK_STEPS]
            if not is_active.any() or (only_if_quick and is_slow):
                break
            preconditioned = precondition(residuals)
            current = np.einsum("ij,ij->j", residuals, preconditioned)
            directions = preconditioned + directions * (current / np.where(is_active, previous, np.inf))
            images = self @ directions
            curvatures = np.einsum("ij,ij->j", directions, images)
            is_active &= (curvatures > 0) & (current > 0)
            lengths = current / np.where(is_active, curvatures, np.inf)
            solution += lengths * directions
            residuals = self._reachable(residuals - lengths * images)
            previous = current

            sizes = self._sizes(residuals)
            np.copyto(best, solution, where=sizes < lowest)
            lowest = np.minimum(lowest, sizes)
            history.append(lowest.max())
            is_past_floor = (lowest <= _ACCEPTED) & (sizes > _DIVERGENCE * lowest)
            is_active &= (lowest > _TOLERANCE) & ~is_past_floor
        was_cut_short = is_active.any() and precondition != self._factor
        return best, bool(lowest.max() <= _ACCEPTED and not was_cut_short)


def _eliminated(piece: tuple[Sparse, Floats]) -> Sparse:
    """B' N^-1 B, for some rows of B."""
    between, reciprocals = piece
    return csr(between.T) @ with_values(between, between.data * np.repeat(reciprocals, np.diff(between.indptr)))


def _row_ranges(matrix: Sparse) -> list[slice]:
    """To share among threads. They depend on the matrix alone, and so do the bits of a sum over them."""
    count = min(matrix.nnz // _PIECE_ENTRIES + 1, _MAX_PIECES)
    cuts = np.linspace(0, matrix.shape[0], count + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def _row_range(matrix: Sparse, rows: slice) -> Sparse:
    """Quicker than matrix[rows], which checks each entry's column."""
    bounds = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(bounds[0], bounds[-1])
    shape = len(bounds) - 1, matrix.shape[1]
    return csr((matrix.data[entries], matrix.indices[entries], bounds - bounds[0]), shape=shape)


def _envelope_widths(matrix: Sparse) -> Floats:
    """The band of a Cholesky factor in the reverse Cuthill-McKee order. Minimum degree tends to do better."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    size = matrix.shape[0]
    is_hub = np.diff(matrix.indptr) > _HUB_DEGREE * np.sqrt(size)
    widths = np.zeros(size - int(is_hub.sum()))
    if len(widths):
        rest = csr(matrix[~is_hub][:, ~is_hub])
        places = np.argsort(reverse_cuthill_mckee(rest, symmetric_mode=True))
        entries = rest.tocoo()
        np.maximum.at(widths, entries.row, (places[entries.row] - places[entries.col]).astype(float))
    hubs = size - len(widths)
    return np.append(widths + hubs, np.arange(hubs))
