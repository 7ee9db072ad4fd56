"""Each part of the linear solver, on a problem that needs it. Work is counted in sweeps, never in seconds."""

import numpy as np
import pytest
from oracles import duality_gap
from scipy import sparse
from sklearn.svm import SVR

from normfit import fit_svm
from normfit.numerics.matrix import Matrix
from normfit.svm import linear_solver
from normfit.svm.problem import Problem
from normfit.svm.solution import SolverSettings
from normfit.svm.solver import solve


def overlapping(count, width, seed=0, noise=0.7):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, width))
    scores = rows @ random.normal(size=width) / np.sqrt(width) + noise * random.normal(size=count)
    return rows, np.where(scores > 0, 1.0, -1.0)


def raw(count, width, seed=0, noise=0.7):
    rows, signs = overlapping(count, width, seed, noise)
    return rows * 10.0 ** np.random.default_rng(seed).integers(-4, 7, width), signs


def random_problem(seed):
    """Scales from 1e-4 to 1e6, any C, 0/1 columns, repeated rows and rare classes."""
    random = np.random.default_rng(seed)
    count, width = int(random.choice([8, 30, 100, 300, 1000, 3000])), int(random.choice([1, 2, 5, 10, 30, 60]))
    rows = random.normal(size=(count, width))
    scores = rows @ random.normal(size=width) / np.sqrt(width) + random.choice([0, 0.1, 0.7, 3]) * random.normal(
        size=count
    )
    signs = -np.ones(count)
    signs[np.argsort(-scores)[: max(1, int(random.choice([0.5, 0.3, 0.05, 0.001]) * count))]] = 1
    kind = random.random()
    if kind < 0.4:
        binary = np.ones(width, bool) if kind < 0.2 else random.random(width) < 0.5
        rows[:, binary] = rows[:, binary] > 0
    if random.random() < 0.25:
        again = random.integers(count, size=count // 2)
        rows, signs = np.vstack([rows, rows[again]]), np.r_[signs, signs[again]]
    if random.random() < 0.8:
        rows = rows * 10.0 ** random.integers(-4, 7, width)
    return rows, signs, 10.0 ** random.integers(-4, 7)


def exact_gap(fit, rows, signs, penalty):
    alpha = np.zeros(len(rows))
    for vector in fit.support_vectors:
        alpha[vector["row"] - 1] = vector["alpha"]
    return abs(duality_gap(rows, signs, penalty, list(fit.weights.values()), fit.intercept, alpha))


def test_the_ascent_finishes_random_problems_itself():
    fits = [fit_svm((rows, signs), C=penalty) for rows, signs, penalty in map(random_problem, range(100))]
    assert all(fit.converged for fit in fits)
    assert sum(fit.solver["method"] == "coordinate_ascent" for fit in fits) >= 99


@pytest.mark.parametrize("penalty", [0.01, 1, 100])
def test_whitening_and_the_exact_finish_solve_raw_columns_in_few_sweeps(penalty):
    rows, signs = raw(400, 12)
    fit = fit_svm((rows, signs), C=penalty, warm_start=False, max_sweeps=100)
    assert fit.solver == {"method": "coordinate_ascent", "sweeps": fit.solver["sweeps"], "warm_start": False}
    assert exact_gap(fit, rows, signs, penalty) < 1e-12


def test_w_keeps_moving_where_no_row_is_violated():
    """On classes far apart, the first rounds find a plane that separates them, but not yet the widest margin."""
    rows, signs = overlapping(150, 1, noise=0)
    fit = fit_svm((1000 * rows, signs), warm_start=False, max_sweeps=200)
    assert fit.converged
    assert fit.margin_width == pytest.approx(1000 * (np.abs(rows[signs > 0]).min() + np.abs(rows[signs < 0]).min()))


def test_many_raw_columns_are_whitened_once_plain_sweeps_stall():
    rows, signs = raw(700, 420)
    assert fit_svm((rows, signs), warm_start=False, max_sweeps=3000).converged


def test_many_free_rows_are_finished_all_at_once():
    assert fit_svm(overlapping(900, 600), C=10, warm_start=False, max_sweeps=150).converged


def test_sparse_rows_need_no_more_sweeps_as_they_grow():
    def sweeps(count):
        random = np.random.default_rng(0)
        columns = random.integers(count, size=(count, 10))
        rows = sparse.csr_array((random.random(10 * count) / 2, columns.ravel(), np.arange(count + 1) * 10))
        fit = fit_svm((rows, rows @ random.normal(size=rows.shape[1]) > 0), C=100)
        assert fit.converged
        return fit.solver["sweeps"]

    assert sweeps(20_000) < 3 * sweeps(10_000)


def test_a_head_start_leaves_the_ascent_a_few_of_many_rows(monkeypatch):
    sizes, ascend = [], linear_solver._ascend

    def counting(problem, *arguments, **keywords):
        sizes.append(len(problem))
        return ascend(problem, *arguments, **keywords)

    monkeypatch.setattr(linear_solver, "_ascend", counting)
    rows, signs = raw(40_000, 5)
    fit = fit_svm((rows, signs))
    assert (fit.converged, fit.solver["warm_start"], fit.solver["method"]) == (True, True, "coordinate_ascent")
    assert sum(sizes) < 4_000
    assert fit.objective == pytest.approx(fit_svm((rows, signs), warm_start=False).objective, rel=1e-9)


def test_the_fallback_finishes_where_the_ascent_cannot():
    """About one random problem in a thousand needs it, and which ones depends on rounding."""
    rescued = 0
    for seed in (2209, 10501, 10708, 10809, 11609, 12186, 12697):
        rows, signs, penalty = random_problem(seed)
        fit = fit_svm((rows, signs), C=penalty)
        assert fit.converged
        if fit.solver["method"] == "interior_point":
            rescued += not fit_svm((rows, signs), C=penalty, warm_start=False).converged
    assert rescued


def test_the_printed_weights_give_the_dual_too():
    """With repeated 0/1 rows the gap can close while w is still far from sum(alpha y x)."""
    for seed in range(8):
        rows, signs = overlapping(3000, 12, seed)
        rows = (rows > 0.5) * 1.0
        fit = fit_svm((rows, signs))
        dual = sum(vector["alpha"] for vector in fit.support_vectors) - sum(w**2 for w in fit.weights.values()) / 2
        assert dual == pytest.approx(fit.objective, rel=2e-8)


@pytest.mark.parametrize("count", [80, 30_000])
def test_another_linear_term_and_a_bound_for_each_row_give_regression(count):
    """Each row comes twice: once to keep the fit above y - epsilon, and once to keep it below y + epsilon."""
    random = np.random.default_rng(0)
    rows, bounds = random.normal(size=(count, 3)), random.uniform(0.5, 2, count) * 80 / count
    target = rows @ [1, -2, 0.5] + random.normal(size=count) + 4
    both = Matrix.of(np.vstack([rows, rows]))
    problem = Problem(
        rows=both,
        signs=np.repeat([1.0, -1.0], count),
        upper_bounds=np.tile(bounds, 2),
        required_margins=np.r_[target - 0.3, -target - 0.3],
        tolerance=1e-9,
        column_max_abs=both.column_max_abs(),
        offsets=np.zeros(3),
    )
    found = solve(problem, SolverSettings()).certificate
    residuals = target - rows @ found.point.weights - found.point.intercept
    objective = found.point.weights @ found.point.weights / 2 + bounds @ np.maximum(np.abs(residuals) - 0.3, 0)
    assert found.converged
    assert found.objective == pytest.approx(objective, rel=1e-12)
    if count < 1000:
        peer = SVR(kernel="linear", epsilon=0.3, tol=1e-9).fit(rows, target, bounds)
        assert found.point.weights == pytest.approx(peer.coef_[0], abs=1e-5)
