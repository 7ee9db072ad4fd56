"""Two or more classes, one against one: a machine for each pair, and a vote among them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from normfit.errors import InputError
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix, csr
from normfit.options import no_progress
from normfit.parallel import ordered_map
from normfit.svm.held_smo import HeldGram
from normfit.svm.kernel_solver import max_fits_at_once, solve_kernel
from normfit.svm.kernels import Kernel
from normfit.svm.problem import Point, Problem
from normfit.svm.scaling import Scaling, column_moments
from normfit.svm.solution import Solution, SolverSettings
from normfit.svm.solver import solve

_MAX_SPARSE_DENSITY = 0.3  # a column fuller than this is quicker dense, and can then be centred
_MAX_KERNEL_VALUE = 1e150  # its square must still be a double
_TIED_MARGIN = 1e-6  # a smaller margin might change its sign in rounding, when prediction computes it afresh
_MAX_SCORES_HELD = 1 << 22  # 32 MB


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
            negative, positive = self.pairs[0]
            return np.where(scores[:, 0] >= 0, positive, negative)
        votes, summed_scores = self.votes(scores)
        has_most_votes = votes == votes.max(axis=1, keepdims=True)
        winners: Ints = np.where(has_most_votes, summed_scores, -np.inf).argmax(axis=1)
        return winners

    def votes(self, scores: Floats) -> tuple[Floats, Floats]:
        """For each row and class; and the sum of its machines' scores, each signed in its favour."""
        negatives, positives = np.array(self.pairs).T
        machines = np.tile(np.arange(len(self.pairs)), 2)
        signs = np.repeat([-1.0, 1.0], len(self.pairs))
        sides = csr((signs, (np.append(negatives, positives), machines)), shape=(self.class_count, len(self.pairs)))
        # A class has the votes of the machines where it is negative, until they score 0 or more.
        votes = np.bincount(negatives, minlength=self.class_count) + (sides @ (scores.T >= 0)).T
        return np.asarray(votes), np.asarray(sides @ scores.T).T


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
    column_max_abs: Floats
    row_weights: Floats | None = None  # each multiplies its row's C

    @classmethod
    def prepare(
        cls, rows: Matrix, labels: Ints, class_count: int, recipe: Hyperparameters, row_weights: Floats | None = None
    ) -> "TrainingSet":
        """Overwrites `rows` with their scaled values, since a copy would double a fit's memory."""
        is_poly = recipe.kernel == "poly"
        # A polynomial kernel changes with a shift, so either all of its columns are centred or none.
        if is_poly and recipe.standardize:
            rows = rows.densify(np.ones(len(rows.sparse_columns), bool))
        else:
            rows = rows.densify(rows.sparse_densities() > _MAX_SPARSE_DENSITY)
        scaling = Scaling.learn(rows, centre=recipe.standardize or not is_poly, standardize=recipe.standardize)
        scaled = scaling.apply(rows, overwrite=True)
        return cls(scaled, labels, class_count, scaling, scaled.column_max_abs(), row_weights)

    def default_gamma(self, standardize: bool) -> float:
        """1 / (columns * the variance of all cells), which is scikit-learn's "scale"."""
        means, variances = column_moments(self.rows)
        variance = variances.mean()
        if not standardize:
            variance += np.var(means + self.scaling.centre)
        return float(1 / (self.rows.width * variance)) if variance else 1.0

    def kernel_for(self, recipe: Hyperparameters) -> Kernel | None:
        if recipe.kernel == "linear":
            return None
        gamma = self.default_gamma(recipe.standardize) if recipe.gamma is None else recipe.gamma
        largest_base = gamma * float(self.rows.row_squares().max()) + abs(recipe.coef0) + 1
        power = recipe.degree if recipe.kernel == "poly" else 1
        if power * math.log(largest_base) > math.log(_MAX_KERNEL_VALUE):
            raise InputError("The kernel's values overflow. Add --standardize, or lower --gamma or --degree.")
        return Kernel(recipe.kernel, gamma, recipe.degree, recipe.coef0)

    def _class_upper_bounds(self, recipe: Hyperparameters) -> Floats:
        """C for each class."""
        if recipe.class_weights == "balanced":
            counts = np.bincount(self.labels, minlength=self.class_count)
            return np.asarray(recipe.C * counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1)))
        weights = recipe.class_weights or {}
        return np.array([recipe.C * weights.get(label, 1.0) for label in range(self.class_count)])

    def gram(self, recipe: Hyperparameters) -> Floats | None:
        kernel = self.kernel_for(recipe)
        return kernel.gram(self.rows) if kernel else None

    def fit(
        self,
        recipe: Hyperparameters,
        settings: SolverSettings,
        starts: list[Machine] | None = None,
        gram: Floats | None = None,
    ) -> tuple[Classifier, list[Machine]]:
        """`starts` are the machines of another C on the same rows, and `gram` is what `self.gram(recipe)` gave."""
        kernel = self.kernel_for(recipe)
        class_upper_bounds = self._class_upper_bounds(recipe)
        pairs = list(combinations(np.unique(self.labels).tolist(), 2))
        is_binary = len(pairs) == 1
        pair_settings = replace(
            settings,
            progress=settings.progress if is_binary else no_progress,
            similar_fits=settings.similar_fits * len(pairs),
        )

        def fit_pair(index: int) -> Machine:
            negative, positive = pairs[index]
            members = np.flatnonzero((self.labels == negative) | (self.labels == positive))
            labels = self.labels[members]
            rows = self.rows if is_binary else self.rows.take(members)
            problem = Problem(
                rows=rows,
                signs=np.where(labels == positive, 1.0, -1.0),
                upper_bounds=class_upper_bounds[labels]
                * (1 if self.row_weights is None else self.row_weights[members]),
                required_margins=np.ones(len(members)),
                tolerance=recipe.tolerance,
                column_max_abs=self.column_max_abs if is_binary else rows.column_max_abs(),
                offsets=np.abs(self.scaling.centre * self.scaling.factors),
                kernel=kernel,
                is_hard=math.isinf(recipe.C),
            )
            start = None
            if starts and not problem.is_hard:
                earlier = starts[index]
                if gram is None:
                    start = earlier.solution.certificate.point.for_bounds(earlier.upper_bounds, problem.upper_bounds)
                else:
                    start = _best_multiple(earlier, problem.upper_bounds)
            if gram is None or problem.is_hard:
                solution = solve(problem, pair_settings, start)
            else:
                solution = solve_kernel(problem, pair_settings, start, HeldGram(gram, members))
            return Machine(members, problem.signs, problem.upper_bounds, solution)

        largest_pair = int(np.sort(np.bincount(self.labels))[-2:].sum())
        # A linear machine's steps are too small to run side by side.
        max_threads = max_fits_at_once(largest_pair) if kernel else 1
        machines = []
        for machine in ordered_map(fit_pair, range(len(pairs)), max_threads=max_threads):
            machines.append(machine)
            if not is_binary:
                settings.progress("Fitting each pair of classes", len(machines) / len(pairs))
        return self._classifier(pairs, machines, kernel), machines

    def predictions(self, classifier: Classifier, machines: list[Machine]) -> Ints:
        """The class of each fitted row.

        The certificates hold a row's margin in every machine of its own class. If it wins them all, no other class can
        have as many votes, so only the other rows are scored.
        """
        has_lost = np.zeros(len(self.labels), bool)
        for machine in machines:
            has_lost[machine.members[machine.solution.certificate.margins <= _TIED_MARGIN]] = True
        in_doubt = np.flatnonzero(has_lost)
        predicted = self.labels.copy()
        batch_rows = max(_MAX_SCORES_HELD // len(machines), 1)
        for start in range(0, len(in_doubt), batch_rows):
            batch = in_doubt[start : start + batch_rows]
            predicted[batch] = classifier.decide(classifier.scores_of_scaled(self.rows.take(batch)))
        return predicted

    def _classifier(self, pairs: list[tuple[int, int]], machines: list[Machine], kernel: Kernel | None) -> Classifier:
        points = [machine.solution.certificate.point for machine in machines]
        if kernel is None:
            vectors = None
            coefficients = np.column_stack([point.weights for point in points])
        else:
            vectors, coefficients = self._support_vectors(machines, points)
        return Classifier(
            class_count=self.class_count,
            pairs=pairs,
            scaling=self.scaling,
            intercepts=np.array([point.intercept for point in points]),
            coefficients=coefficients,
            kernel=kernel,
            vectors=vectors,
        )

    def _support_vectors(self, machines: list[Machine], points: list[Point]) -> tuple[Matrix, Floats]:
        """The rows that support any machine, and their coefficients in each."""
        supports = [machine.members[point.alpha > 0] for machine, point in zip(machines, points, strict=True)]
        union = np.unique(np.concatenate(supports))
        union = union[np.argsort(self.labels[union], kind="stable")]  # by class, which makes scoring quick
        index_in_union = np.zeros(len(self.labels), np.intp)
        index_in_union[union] = np.arange(len(union))
        coefficients = np.zeros((len(union), len(machines)))
        for column, (support, point) in enumerate(zip(supports, points, strict=True)):
            coefficients[index_in_union[support], column] = point.weights[point.alpha > 0]
        return self.rows.take(union), coefficients


def _best_multiple(machine: Machine, upper_bounds: Floats) -> Point:
    """The multiple t of the old alphas whose dual, t sum(alpha) - t^2 |w|^2 / 2, is highest within the new bounds."""
    certificate = machine.solution.certificate
    alpha = certificate.point.alpha
    if certificate.squared_norm <= 0 or (alpha < np.minimum(machine.upper_bounds, upper_bounds)).all():
        return certificate.point
    best = alpha.sum() / certificate.squared_norm
    if best >= upper_bounds[0] / machine.upper_bounds[0]:
        return certificate.point.for_bounds(machine.upper_bounds, upper_bounds)
    return replace(certificate.point, alpha=best * alpha)
