"""Two or more classes: one machine for each pair, and a vote among them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from normfit.errors import InputError
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.parallel import ordered_map
from normfit.svm.kernels import Kernel
from normfit.svm.problem import Point, Problem
from normfit.svm.scaling import Scaling, column_moments
from normfit.svm.solver import Solution, SolverSettings, solve

_DENSE_SHARE = 0.3  # a column fuller than this is quicker dense, and can then be centred
_LARGEST_KERNEL = 1e150


@dataclass(frozen=True)
class Hyperparameters:
    C: float
    gamma: float | None
    tolerance: float
    kernel: Literal["linear", "rbf", "poly"] = "linear"
    degree: int = 3
    coef0: float = 0.0
    standardize: bool = False
    class_weights: Literal["balanced"] | Mapping[int, float] | None = None


@dataclass(frozen=True)
class Classifier:
    """All that prediction needs. Column m of `coefficients` belongs to machine m."""

    class_count: int
    pairs: list[tuple[int, int]]  # the negative and the positive class of each machine
    scaling: Scaling
    intercepts: Floats
    coefficients: Floats  # a row for each column of the design; with a kernel, for each of `vectors`
    kernel: Kernel | None = None
    vectors: Matrix | None = None

    def scores(self, rows: Matrix) -> Floats:
        return self.scores_of_scaled(self.scaling.apply(rows))

    def scores_of_scaled(self, scaled: Matrix) -> Floats:
        if self.kernel is None or self.vectors is None:
            return scaled @ self.coefficients + self.intercepts
        return self.kernel.scores(scaled.stored_like(self.vectors), self.vectors, self.coefficients) + self.intercepts

    def decide(self, scores: Floats) -> Ints:
        """The class with most votes; summed scores settle a tie. A score of 0 votes for the positive class."""
        if len(self.pairs) == 1:
            return np.where(scores[:, 0] >= 0, self.pairs[0][1], self.pairs[0][0])
        negative, positive = (np.eye(self.class_count)[list(side)] for side in zip(*self.pairs, strict=True))
        votes = (scores >= 0) @ positive + (scores < 0) @ negative
        leads = votes == votes.max(axis=1, keepdims=True)
        winners: Ints = np.where(leads, scores @ (positive - negative), -np.inf).argmax(axis=1)
        return winners


@dataclass(frozen=True)
class Machine:
    members: Ints  # its rows among all those fitted
    signs: Floats
    upper_bounds: Floats
    solution: Solution


@dataclass(frozen=True)
class TrainingSet:
    """Rows made ready for fitting with any C and gamma."""

    rows: Matrix
    labels: Ints
    class_count: int
    scaling: Scaling
    reach: Floats

    @classmethod
    def prepare(cls, rows: Matrix, labels: Ints, class_count: int, recipe: Hyperparameters) -> "TrainingSet":
        """Takes `rows` over, and scales them where they are."""
        # A polynomial kernel changes with a shift, so it gets all of one or none.
        is_poly = recipe.kernel == "poly"
        rows = rows.densify(rows.sparse_densities() > (-1 if is_poly and recipe.standardize else _DENSE_SHARE))
        scaling = Scaling.learn(rows, centre=recipe.standardize or not is_poly, standardize=recipe.standardize)
        scaled = scaling.apply(rows, overwrite=True)
        return cls(scaled, labels, class_count, scaling, scaled.column_max_abs())

    def _kernel(self, recipe: Hyperparameters) -> Kernel | None:
        if recipe.kernel == "linear":
            return None
        gamma = recipe.gamma
        if gamma is None:
            means, variances = column_moments(self.rows)
            variance = variances.mean() + (0 if recipe.standardize else np.var(means + self.scaling.centre))
            gamma = float(1 / (self.rows.width * variance)) if variance else 1.0
        largest = gamma * float(self.rows.row_squares().max()) + abs(recipe.coef0) + 1
        if math.log(largest) * (recipe.degree if recipe.kernel == "poly" else 1) > math.log(_LARGEST_KERNEL):
            raise InputError("The kernel's values overflow. Add --standardize, or lower --gamma or --degree.")
        return Kernel(recipe.kernel, gamma, recipe.degree, recipe.coef0)

    def _class_upper_bounds(self, recipe: Hyperparameters) -> Floats:
        counts = np.bincount(self.labels, minlength=self.class_count)
        if recipe.class_weights == "balanced":
            return np.asarray(recipe.C * counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1)))
        weights = recipe.class_weights or {}
        return np.array([recipe.C * weights.get(label, 1.0) for label in range(self.class_count)])

    def fit(
        self, recipe: Hyperparameters, effort: SolverSettings, starts: list[Machine] | None = None
    ) -> tuple[Classifier, list[Machine]]:
        """`starts` are the machines of another C on the same rows."""
        kernel, class_upper_bounds = self._kernel(recipe), self._class_upper_bounds(recipe)
        offsets = np.abs(self.scaling.centre * self.scaling.factors)
        pairs, machines = list(combinations(np.unique(self.labels).tolist(), 2)), list[Machine]()

        def fit_pair(index: int) -> Machine:
            negative, positive = pairs[index]
            members = np.flatnonzero((self.labels == negative) | (self.labels == positive))
            labels = self.labels[members]
            rows = self.rows if len(pairs) == 1 else self.rows.take(members)
            reach = self.reach if len(pairs) == 1 else rows.column_max_abs()
            signs, upper_bounds = np.where(labels == positive, 1.0, -1.0), class_upper_bounds[labels]
            problem = Problem(rows, signs, upper_bounds, recipe.tolerance, reach, offsets, kernel, math.isinf(recipe.C))
            start = _rescaled_start(starts[index], upper_bounds) if starts and not problem.is_hard else None
            quiet = effort if len(pairs) == 1 else replace(effort, progress=SolverSettings().progress)
            return Machine(members, signs, upper_bounds, solve(problem, quiet, start))

        # A linear machine's steps are too small to run side by side.
        for machine in (ordered_map if kernel else map)(fit_pair, range(len(pairs))):
            machines.append(machine)
            if len(pairs) > 1:
                effort.progress("Fitting each pair of classes", len(machines) / len(pairs))
        return self._classifier(pairs, machines, kernel), machines

    def _classifier(self, pairs: list[tuple[int, int]], machines: list[Machine], kernel: Kernel | None) -> Classifier:
        points = [machine.solution.certificate.point for machine in machines]
        intercepts = np.array([point.intercept for point in points])
        if kernel is None:
            weights = np.column_stack([point.weights for point in points])
            return Classifier(self.class_count, pairs, self.scaling, intercepts, weights)
        supports = [machine.members[point.alpha > 0] for machine, point in zip(machines, points, strict=True)]
        support, places = np.unique(np.concatenate(supports)), np.zeros(len(self.labels), np.intp)
        support = support[np.argsort(self.labels[support], kind="stable")]  # by class, which makes scoring quick
        places[support] = np.arange(len(support))
        coefficients = np.zeros((len(support), len(machines)))
        for column, (rows, point) in enumerate(zip(supports, points, strict=True)):
            coefficients[places[rows], column] = point.weights[point.alpha > 0]
        return Classifier(
            self.class_count, pairs, self.scaling, intercepts, coefficients, kernel, self.rows.take(support)
        )


def _rescaled_start(machine: Machine, upper_bounds: Floats) -> Point:
    """Alphas at the old C go to the new one. If none was at it, a larger C changes nothing."""
    point = machine.solution.certificate.point
    if (point.alpha < np.minimum(machine.upper_bounds, upper_bounds)).all() or np.isinf(machine.upper_bounds[0]):
        return point
    return replace(point, alpha=point.alpha / machine.upper_bounds * upper_bounds)
