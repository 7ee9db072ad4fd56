"""Kernel fits: SMO, the head start from a low-rank factor, and many classes."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.svm import SVC, SVR

from normfit import fit_svm, parallel
from normfit.numerics.matrix import Matrix
from normfit.svm import kernel_solver, kernels, smo
from normfit.svm.kernel_solver import max_fits_at_once, solve_kernel
from normfit.svm.kernels import Kernel
from normfit.svm.low_rank import as_linear, pivoted_cholesky
from normfit.svm.multiclass import Classifier, Hyperparameters, TrainingSet
from normfit.svm.problem import Problem
from normfit.svm.solution import SolverSettings

GAMMA = 0.5


def noisy(count, width=2):
    random = np.random.default_rng(count)
    rows = random.normal(size=(count, width))
    score = rows[:, 0] * rows[:, 1] + np.sin(2 * rows[:, 0]) + 0.5 * random.normal(size=count)
    return rows, np.where(score > 0, 1.0, -1.0)


def rbf_problem(rows, signs, penalty, gamma=GAMMA):
    return Problem(
        rows=Matrix.of(rows),
        signs=signs,
        upper_bounds=penalty * np.ones(len(rows)),
        required_margins=np.ones(len(rows)),
        tolerance=1e-6,
        column_max_abs=np.abs(rows).max(axis=0),
        offsets=np.zeros(rows.shape[1]),
        kernel=Kernel("rbf", gamma),
    )


def recomputed_gap(problem, solution):
    """By weak duality, from scikit-learn's kernel."""
    point, rows = solution.certificate.point, problem.rows.dense
    assert ((point.alpha >= 0) & (point.alpha <= problem.upper_bounds)).all()
    assert abs(point.alpha @ problem.signs) <= 1e-11 * point.alpha.sum()
    coefficients = point.alpha * problem.signs
    scores = rbf_kernel(rows, gamma=problem.kernel.gamma) @ coefficients
    slacks = np.maximum(1 - problem.signs * (scores + point.intercept), 0)
    primal = coefficients @ scores / 2 + problem.upper_bounds @ slacks
    return 1 - (point.alpha.sum() - coefficients @ scores / 2) / primal


@pytest.fixture(autouse=True)
def _one_thread():
    """As in a fit, BLAS has one thread."""
    with parallel.using_threads(1):
        yield


@pytest.fixture
def kernel_values(monkeypatch):
    """The precision and the size of every tile that is computed."""
    tiles, compute = [], kernels.KernelMatrix._values

    def counted(*arguments):
        values = compute(*arguments)
        tiles.append((values.dtype, values.size))
        return values

    monkeypatch.setattr(kernels.KernelMatrix, "_values", counted)
    return tiles


def total(tiles, precision=None):
    return sum(size for dtype, size in tiles if precision is None or dtype == precision)


@pytest.mark.parametrize("count", [100, 900], ids=["one working set", "many"])
def test_each_row_twice_with_its_own_margin_is_support_vector_regression(count):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, 3))
    target = np.sin(rows[:, 0]) + 0.3 * random.normal(size=count)
    weights, epsilon = random.uniform(0.5, 2, count), 0.2
    problem = replace(
        rbf_problem(np.vstack([rows, rows]), np.repeat([1.0, -1.0], count), np.tile(weights, 2)),
        required_margins=np.r_[target - epsilon, -target - epsilon],
        tolerance=1e-9,
    )
    found = solve_kernel(problem, SolverSettings(warm_start=False)).certificate
    svr = SVR(gamma=GAMMA, epsilon=epsilon, tol=1e-9).fit(rows, target, sample_weight=weights)
    assert found.converged
    assert found.scores[:count] + found.point.intercept == pytest.approx(svr.predict(rows), abs=1e-4)


def test_the_factor_of_a_polynomial_kernel_has_a_column_for_each_monomial():
    rows = noisy(300, 3)[0]
    kernel = Kernel("poly", GAMMA, degree=2, coef0=1.0)
    factor = pivoted_cholesky(kernel, Matrix.of(rows), max_residual=1e-11, max_rank=10)
    assert factor.shape == (300, 10)
    assert factor @ factor.T == pytest.approx(polynomial_kernel(rows, degree=2, gamma=GAMMA, coef0=1), abs=1e-10)
    assert pivoted_cholesky(kernel, Matrix.of(rows), max_residual=1e-11, max_rank=9) is None


def test_rounding_is_not_taken_for_rank():
    rows = noisy(300, 3)[0] * 1000
    factor = pivoted_cholesky(Kernel("poly", GAMMA, degree=2), Matrix.of(rows), max_residual=0, max_rank=300)
    assert 6 <= factor.shape[1] <= 8


def test_a_sample_shows_that_the_rank_is_high(kernel_values):
    assert as_linear(rbf_problem(*noisy(5000, 10), 1000), max_rank=100) is None
    assert total(kernel_values) < 100 * 5000 / 10


def test_many_noisy_rows_at_a_large_penalty_go_straight_to_the_factor(monkeypatch):
    runs, run = [], smo.Smo.run
    monkeypatch.setattr(smo.Smo, "run", lambda *given, **named: runs.append(given[1]) or run(*given, **named))
    problem = rbf_problem(*noisy(2500), 1000)
    solution = solve_kernel(problem, SolverSettings())
    assert solution.certificate.converged
    assert solution.warm_started
    assert all(alpha.any() for alpha in runs)
    assert recomputed_gap(problem, solution) <= 1e-6


def test_a_small_fit_turns_to_the_factor_when_it_stalls():
    problem = rbf_problem(*noisy(300), 1e6)
    solution = solve_kernel(problem, SolverSettings(max_sweeps=1000))
    assert solution.certificate.converged
    assert solution.warm_started
    assert recomputed_gap(problem, solution) <= 1e-6

    alone = solve_kernel(problem, SolverSettings(max_sweeps=100, warm_start=False))
    assert not alone.certificate.converged
    assert (alone.warm_started, alone.method) == (False, "coordinate_ascent")


def test_a_wider_factor_is_tried_when_a_narrow_one_falls_short(monkeypatch):
    monkeypatch.setattr(kernel_solver, "_RANK_LIMITS", (10, 300))
    assert solve_kernel(rbf_problem(*noisy(300), 1e6), SolverSettings(max_sweeps=1000)).certificate.converged


def test_a_hard_margin_on_raw_columns():
    rows, labels = load_breast_cancer(return_X_y=True)
    fit = fit_svm((rows, labels), kernel="rbf", C=np.inf)
    assert fit.converged
    assert fit.metrics["accuracy"] == 1


def test_an_easy_fit_needs_no_head_start():
    solution = solve_kernel(rbf_problem(*noisy(2500), 1), SolverSettings())
    assert solution.certificate.converged
    assert (solution.warm_started, solution.method) == (False, "coordinate_ascent")


@pytest.mark.parametrize("max_sweeps", [1, 3])
@pytest.mark.parametrize("penalty", [1, 1000], ids=["SMO first", "factor first"])
def test_the_limit_on_sweeps_holds(penalty, max_sweeps):
    assert solve_kernel(rbf_problem(*noisy(2500), penalty), SolverSettings(max_sweeps)).sweeps <= max_sweeps


def test_a_fit_that_doubles_cannot_hold_gives_up(monkeypatch):
    monkeypatch.setattr(kernel_solver, "_PATIENCE", 1e8)
    solution = solve_kernel(rbf_problem(*noisy(300), 1e18), SolverSettings(max_sweeps=20_000, warm_start=False))
    assert not solution.certificate.converged
    assert solution.sweeps < 20_000


def test_the_solution_for_the_same_penalty_needs_no_sweep():
    problem = rbf_problem(*noisy(500), 1)
    start = solve_kernel(problem, SolverSettings()).certificate.point
    assert solve_kernel(problem, SolverSettings(), start).sweeps == 0


def test_steering_is_mostly_in_single_precision_and_skips_settled_rows(kernel_values, monkeypatch):
    problem = rbf_problem(*noisy(4000, 10), 3, gamma=0.1)
    solution = solve_kernel(problem, SolverSettings())
    assert recomputed_gap(problem, solution) == pytest.approx(solution.certificate.gap, abs=1e-12)
    assert total(kernel_values, np.float32) > total(kernel_values) / 4

    with_shrinking = total(kernel_values)
    kernel_values.clear()
    monkeypatch.setattr(smo, "_MIN_SHRINKAGE", 1)
    solve_kernel(problem, SolverSettings())
    assert with_shrinking < 0.8 * total(kernel_values)


def test_a_long_fit_holds_its_kernel_matrix(kernel_values, monkeypatch):
    problem = rbf_problem(*noisy(1500, 10), 100, gamma=0.1)
    assert solve_kernel(problem, SolverSettings(warm_start=False)).certificate.converged

    with_holding = total(kernel_values)
    kernel_values.clear()
    monkeypatch.setattr(smo, "_MAX_HELD_ROWS", smo._WORKING_SET_ROWS)
    solve_kernel(problem, SolverSettings(warm_start=False))
    assert with_holding < total(kernel_values) / 2


def test_free_rows_take_turns_in_the_working_set(monkeypatch):
    monkeypatch.setattr(smo, "_MAX_HELD_ROWS", smo._WORKING_SET_ROWS)
    problem = rbf_problem(*noisy(1500, 10), 100, gamma=0.1)
    # Keeping the same free rows, or none, takes over 1,000 sweeps.
    assert solve_kernel(problem, SolverSettings(max_sweeps=700, warm_start=False)).certificate.converged


def test_large_pairs_do_not_run_side_by_side():
    assert max_fits_at_once(1500) > 8
    assert max_fits_at_once(20_000) == 1


def blobs(count, classes):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=count)
    return 1.5 * random.normal(size=(classes, 5))[labels] + random.normal(size=(count, 5)), labels


def fitted(rows, labels):
    recipe = Hyperparameters(C=1, gamma=0.2, tolerance=1e-9, kernel="rbf")
    training = TrainingSet.prepare(Matrix.of(rows.copy()), labels, labels.max() + 1, recipe)
    return training, *training.fit(recipe, SolverSettings())


def test_only_rows_that_lose_a_vote_are_scored_again(monkeypatch):
    rows, labels = blobs(600, 6)
    training, classifier, machines = fitted(rows, labels)
    scored, score = [], Classifier.scores_of_scaled
    monkeypatch.setattr(Classifier, "scores_of_scaled", lambda own, part: scored.append(len(part)) or score(own, part))
    expected = SVC(gamma=0.2, tol=1e-9, break_ties=True).fit(rows, labels).predict(rows)
    assert training.predictions(classifier, machines).tolist() == expected.tolist()
    assert 0 < (expected != labels).sum() <= sum(scored) < len(rows) / 4


@pytest.mark.parametrize(("count", "classes"), [(7000, 2), (2000, 4)], ids=["two classes", "four"])
def test_the_bits_do_not_depend_on_the_threads(count, classes):
    rows, labels = blobs(count, classes)

    def coefficients(threads):
        with parallel.using_threads(threads):
            return fitted(rows / 3, labels)[1].coefficients

    assert np.array_equal(coefficients(1), coefficients(3))
