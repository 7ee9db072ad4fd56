import importlib.util
import pickle
import sys
import tracemalloc
import zlib
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from oracles import duality_gap
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from normfit import InputError, UsageError, fit_svm, parallel
from normfit.model import metrics
from normfit.numerics.matrix import Matrix
from normfit.svm import compiled


def overlapping(seed, count=150, width=4, rare=0.5, noise=0.7):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, width))
    score = rows @ random.normal(size=width) + noise * random.normal(size=count)
    return rows, np.where(score > np.quantile(score, 1 - rare), 1.0, -1.0)


def recomputed_gap(fit, rows, signs, penalty):
    alpha = np.zeros(len(rows))
    for vector in fit.support_vectors:
        alpha[vector["row"] - 1] = vector["alpha"]
    return duality_gap(rows, signs, penalty, list(fit.weights.values()), fit.intercept, alpha)


def svc_objective(svc, rows):
    """Its dual objective, a lower bound that its tolerance brings very near the optimum."""
    shares = svc.dual_coef_[0]
    return abs(shares).sum() - shares @ (svc.decision_function(rows[svc.support_]) - svc.intercept_) / 2


SHAPES = {
    "a handful of rows": {"count": 8, "width": 2, "rare": 0.4},
    "a small table": {"count": 60, "width": 5, "rare": 0.4},
    "more columns than rows": {"count": 25, "width": 60, "rare": 0.4},
    "hundreds of rows": {"count": 400, "width": 8, "rare": 0.4},
    "thousands of rows": {"count": 2002, "width": 3, "rare": 0.4},
    "three positives in thousands": {"count": 2002, "width": 3, "rare": 0.001},
    "one column": {"count": 120, "width": 1, "rare": 0.4},
}


@pytest.fixture
def seed(request):
    """Different data for each scenario, and the same on every run."""
    return zlib.crc32(request.node.name.encode())


def in_odd_units(rows, seed):
    return rows * 10.0 ** np.random.default_rng(seed).integers(-4, 7, rows.shape[1])


@pytest.mark.parametrize("penalty", [1e-4, 0.01, 1, 100, 1e4, 1e6], ids="C={:g}".format)
@pytest.mark.parametrize("repeated", [False, True], ids=["distinct rows", "repeated rows"])
@pytest.mark.parametrize("binary", [False, True], ids=["continuous", "binary"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_gap_recomputed_from_the_data_proves_the_optimum(shape, binary, repeated, penalty, seed):
    rows, signs = overlapping(seed, **SHAPES[shape])
    if binary:
        rows = (rows > 0).astype(float)
    if repeated:
        half = len(rows) // 2
        rows, signs = np.vstack([rows, rows[:half]]), np.r_[signs, signs[:half]]
    rows = in_odd_units(rows, seed)
    fit = fit_svm((rows, signs), C=penalty)
    assert fit.converged
    assert abs(recomputed_gap(fit, rows, signs, penalty)) <= 1e-9
    assert sum(fit.slack_counts.values()) == len(rows)


@pytest.mark.parametrize("penalty", [0.001, 3], ids="C={:g}".format)
@pytest.mark.parametrize("count", [30, 300, 2500], ids="{} rows".format)
def test_row_order_changes_nothing_and_an_offset_only_the_intercept(count, penalty, seed):
    rows, signs = overlapping(seed, count)
    rows = np.round(rows * 4) / 4  # so that adding the offsets is exact
    order, offsets = np.random.default_rng(seed).permutation(len(rows)), np.array([1e3, 0, -50, 1e5])
    fit = fit_svm((rows, signs), C=penalty)
    weights = np.array(list(fit.weights.values()))
    for shift, other in ((0, (rows[order], signs[order])), (weights @ offsets, (rows + offsets, signs))):
        refit = fit_svm(other, C=penalty)
        assert refit.weights == pytest.approx(fit.weights, abs=1e-10)
        assert refit.intercept == pytest.approx(fit.intercept - shift, rel=1e-9, abs=1e-9)
        assert refit.objective == pytest.approx(fit.objective, rel=1e-9)
        assert refit.slack_counts == fit.slack_counts


@pytest.mark.parametrize("draw", range(12), ids="draw {}".format)
def test_a_rare_class_that_no_plane_helps_leaves_almost_every_row_on_the_margin(draw):
    random = np.random.default_rng(draw)
    rows, signs = random.normal(size=(1000, 10)), np.r_[1.0, 1.0, -np.ones(998)]
    rows[:2] /= 4
    rows *= 10.0 ** random.integers(-4, 7, 10)
    fit = fit_svm((rows, signs), C=0.001)
    assert fit.converged
    assert abs(recomputed_gap(fit, rows, signs, 0.001)) <= 1e-9


def test_ascent_alone_finds_a_distant_intercept_on_tiny_columns():
    rows, signs = overlapping(0, 150, rare=0.3)
    fit = fit_svm((rows / 100, signs), C=0.001, warm_start=False, max_sweeps=5000)
    assert fit.converged
    assert abs(recomputed_gap(fit, rows / 100, signs, 0.001)) <= 1e-9


def test_a_kernel_converges_on_separate_classes_at_a_large_penalty():
    fit = fit_svm(overlapping(0, 600, 30, noise=0), kernel="rbf", C=1000, warm_start=False)
    assert fit.converged
    assert fit.support_counts["at_C"] == 0


def test_a_wild_value_does_not_round_the_other_rows_away():
    rows, labels = np.array([0.0, 1, 2, 4, 5, 6, 1e20, 9, 9, 9]), list("aaabbbcccc")
    machine = fit_svm((rows, labels), C=10).machines[0]
    assert (machine.weights["x1"], machine.intercept) == pytest.approx((1, -3), rel=1e-12)


@pytest.mark.parametrize(("count", "width"), [(50, 2), (1500, 10), (100, 300)], ids=["small", "tall", "wide"])
def test_ascent_alone_reaches_the_same_optimum(count, width):
    rows, signs = overlapping(count, count, width)
    alone = fit_svm((rows, signs), warm_start=False)
    assert alone.solver["sweeps"] > 0
    assert not alone.solver["warm_start"]
    assert abs(recomputed_gap(alone, rows, signs, 1)) <= 1e-9
    assert alone.slack_counts == fit_svm((rows, signs)).slack_counts


def test_a_fit_that_falls_short_says_so_and_exits_3(run, write):
    rows, signs = overlapping(0, 400, 6)
    write(pd.DataFrame(rows * [1, 1e3, 1e5, 1, 1, 1]).add_prefix("c").assign(y=signs).to_csv(index=False))
    done = run("svm in.csv --no-warm-start --max-sweeps 2 --json")
    assert (done.status, done.json["converged"], done.json["solver"]["sweeps"]) == (3, False, 2)
    assert f"{done.json['duality_gap']:.2g}" in done.err
    assert done.json["warnings"][0]["code"] == "not_converged"


@pytest.mark.parametrize("unit", [1e-4, 1, 1e6])
def test_the_hard_margin_is_the_distance_between_the_classes(unit):
    rows = np.random.default_rng(0).uniform(0, 5, (300, 3))
    signs = np.resize([1.0, -1.0], 300)
    rows[:, 0] = signs * (rows[:, 0] + 1.5)
    rows[:2] = [[1.5, 2, 2], [-1.5, 2, 2]]
    fit = fit_svm((rows * unit, signs), C=np.inf)
    assert fit.converged
    assert fit.margin_width == pytest.approx(3 * unit, rel=1e-9)
    assert fit.slack_counts["on_margin"] == 2


def test_the_hard_margin_refuses_overlapping_classes():
    with pytest.raises(InputError, match="separates"):
        fit_svm(overlapping(0, 3000), C=np.inf)


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (200, {"kernel": "linear"}),
        (200, {"kernel": "linear", "class_weight": "balanced"}),
        (200, {"kernel": "linear", "class_weight": {1: 4}, "C": 0.2}),
        (200, {"kernel": "rbf"}),
        (200, {"kernel": "rbf", "gamma": 2.0, "C": 50, "class_weight": "balanced"}),
        (200, {"kernel": "poly"}),
        (200, {"kernel": "poly", "degree": 2, "coef0": 1.5, "gamma": 0.5}),
        (4000, {"kernel": "rbf"}),
    ],
    ids=str,
)
def test_objective_and_scores_match_libsvm(count, options):
    rows, signs = overlapping(1, count, rare=0.3)
    rows += 0.5
    svc, fit = SVC(tol=1e-9, **options).fit(rows, signs), fit_svm((rows, signs), tol=1e-9, **options)
    fresh = overlapping(2)[0]
    assert fit.converged
    assert fit.objective == pytest.approx(svc_objective(svc, rows), rel=1e-8)
    # LIBSVM keeps its kernel in single precision.
    assert fit.predict(fresh)["score"].to_numpy() == pytest.approx(svc.decision_function(fresh), abs=2e-4, rel=2e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_many_standardised_classes_vote_as_libsvm_does(kernel):
    random = np.random.default_rng(3)
    labels = random.integers(5, size=300)
    rows = (random.normal(size=(5, 3))[labels] + random.normal(size=(300, 3))) * [1, 100, 0.01] + 7
    scaled = StandardScaler().fit_transform(rows)
    svc = SVC(kernel=kernel, tol=1e-9, break_ties=True).fit(scaled, labels)
    fit = fit_svm((rows, labels), kernel=kernel, standardize=True, tol=1e-9)
    assert [list(one.classes.values()) for one in fit.machines][:5] == [*(["0", n] for n in "1234"), ["1", "2"]]
    assert fit.predict(rows)["prediction"].astype(int).tolist() == svc.predict(scaled).tolist()
    assert fit.metrics["accuracy"] == pytest.approx(svc.score(scaled, labels))


def test_one_class_against_the_rest():
    rows, signs = overlapping(4)
    labels = np.where(signs > 0, "ash", np.resize(["elm", "oak"], len(rows)))
    fit = fit_svm((rows, labels), positive="ash")
    assert fit.classes == {"negative": "rest", "positive": "ash"}
    assert abs(recomputed_gap(fit, rows, signs, 1)) <= 1e-9


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"kernel": "rbf"}, {"kernel": "poly"}], ids=str)
def test_sparse_text_gives_the_dense_fit(options):
    rows, signs = overlapping(5, 120, 30)
    rows[:, 2:] *= abs(rows[:, 2:]) > 1.4
    dump_svmlight_file(rows, signs, "in.txt", zero_based=False)
    sparse, dense = fit_svm("in.txt", tol=1e-9, **options), fit_svm((rows, signs), tol=1e-9, **options)
    assert sparse.objective == pytest.approx(dense.objective, rel=1e-8)
    assert sparse.predict("in.txt")["score"].tolist() == pytest.approx(dense.predict(rows)["score"].tolist(), abs=1e-5)


def test_a_category_of_many_levels_stays_sparse():
    group = np.arange(6000) % 1500
    frame = pd.DataFrame({"g": group, "y": group % 2})
    fit_svm(frame, categorical="g")  # so that imports are not counted below
    tracemalloc.start()
    fit = fit_svm(frame, categorical="g")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 1500 * 8 / 4
    # Every level is pure, so each takes a weight of +-1 and all rows lie on the margin.
    assert fit.objective == pytest.approx(750, rel=1e-9)
    assert fit.slack_counts["on_margin"] == 6000


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_leave_one_out_scales_each_fold_by_its_own_rows(kernel):
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import LeaveOneOut, cross_val_predict
    from sklearn.pipeline import make_pipeline

    (rows, signs), penalties = overlapping(6, 24, 3, noise=1.5), [10, 0.7, 2]
    pipelines = [make_pipeline(StandardScaler(), SVC(C=one, kernel=kernel, tol=1e-9)) for one in penalties]
    held_out = [cross_val_predict(one, rows, signs, cv=LeaveOneOut(), method="decision_function") for one in pipelines]
    scores = [roc_auc_score(signs, one) for one in held_out]
    fit = fit_svm((rows, signs), C=penalties, kernel=kernel, standardize=True, cv=24, metric="auc")
    assert [one["score"] for one in fit.cross_validation["candidates"]] == pytest.approx(scores)
    assert penalties[np.argmax(scores)] == fit.C


@pytest.mark.parametrize(
    ("labels", "words"),
    [([0.5, 1.5] * 20, "regress"), (range(40), "regress"), (["a"] * 40, "one class")],
)
def test_targets_that_are_not_classes(labels, words):
    with pytest.raises(InputError, match=words):
        fit_svm((np.arange(40), list(labels)))


@pytest.mark.parametrize(
    "options", [{"C": 0}, {"gamma": 1}, {"degree": 2}, {"tol": 0}, {"class_weight": "a=-1"}], ids=str
)
def test_options_without_a_meaning_are_refused(options):
    with pytest.raises(UsageError, match=f"--{next(iter(options)).replace('_', '-')}"):
        fit_svm(overlapping(0), **options)


def test_a_small_fit_is_interpreted_whatever_ran_before(monkeypatch):
    small = overlapping(0, 50, 2)
    before = fit_svm(small, warm_start=False).to_dict()
    fit_svm(overlapping(1, 20_000, 3), warm_start=False, max_sweeps=20)  # large enough to be compiled
    monkeypatch.setattr(compiled, "_dispatcher", lambda function: pytest.fail("numba was used"))
    for _ in range(3):
        assert fit_svm(small, warm_start=False).to_dict() == before


@pytest.mark.parametrize("content", [b"", b"not a pickle"], ids=["emptied", "overwritten"])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"], ids=["index", "code"])
def test_a_damaged_numba_cache_is_compiled_again(suffix, content, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "loop.py"
    source.write_text("def halve(values, by):\n    values[0] += 1\n    return values[0] / by\n")

    def load_afresh():
        spec = importlib.util.spec_from_file_location("loop", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "loop", module)
        spec.loader.exec_module(module)
        return compiled.HotLoop(module.halve, similar_fits=1).quicker_form(seconds=60, seconds_ahead=0)

    assert load_afresh()(np.ones(1), 2) == 1
    (cached,) = tmp_path.rglob(f"*.{suffix}")
    cached.write_bytes(content)
    halve = load_afresh()
    assert halve(np.ones(1), 2) == 1
    assert cached.read_bytes() != content

    values = np.ones(1)
    with pytest.raises(ZeroDivisionError):
        halve(values, 0)
    assert values[0] == 2  # the function's own error is no reason to run it again


def test_large_products_have_the_same_bits_on_any_number_of_cores():
    random = np.random.default_rng(0)
    rows, right, weights = random.normal(size=(1100, 1030)), random.normal(size=(1030, 600)), random.uniform(size=1100)
    tall, tall_weights = random.normal(size=(220_000, 20)), random.uniform(size=220_000)
    matrix = Matrix.of(rows)

    def products(cores):
        with parallel.using_threads(cores):
            tall_gram = Matrix.of(tall).gram(tall_weights)
            return [matrix.gram(), matrix.gram(weights), matrix.inner(matrix), matrix @ right, tall_gram]

    expected = [rows.T @ rows, rows.T * weights @ rows, rows @ rows.T, rows @ right, tall.T * tall_weights @ tall]
    for alone, shared, plain in zip(products(1), products(3), expected, strict=True):
        assert np.array_equal(alone, shared)
        assert np.allclose(alone, plain, rtol=1e-12, atol=1e-10)


@pytest.mark.parametrize("pooled", [False, True], ids=["exact", "pooled scores"])
def test_class_counts_of_blocks_add_up_to_the_whole(pooled, monkeypatch):
    from sklearn.metrics import confusion_matrix, roc_auc_score

    if pooled:
        monkeypatch.setattr(metrics, "_MAX_SCORES", 500)
        monkeypatch.setattr(metrics, "_POOLED_SCORES", 100)
    random = np.random.default_rng(0)
    actual = random.integers(2, size=5000)
    scores = np.round(actual + random.normal(size=5000), 2)[:, None]
    predicted = (scores[:, 0] > 0.5).astype(int)
    blocks = [slice(0, 0), *(slice(start, start + 100) for start in range(0, 5000, 100))]
    parts = [metrics.ClassCounts.of("ab", actual[rows], predicted[rows], scores[rows]) for rows in blocks]
    copies = pickle.loads(pickle.dumps(parts))
    total = reduce(add, parts, metrics.ClassCounts.empty("ab"))
    assert parts == copies
    assert total.metrics()["confusion"]["counts"] == confusion_matrix(actual, predicted).tolist()
    assert total.metrics()["auc"] == pytest.approx(roc_auc_score(actual, scores[:, 0]), abs=5e-3 if pooled else 1e-12)
    assert sum(part.shape[1] for part in total.score_counts) <= (600 if pooled else 5000)
