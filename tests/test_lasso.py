"""The lasso, against its optimality conditions in exact fractions and against scikit-learn."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet

from normfit import fit_regression
from normfit.fit.folds import Folds
from normfit.regression.active_set import ActiveSet

exact = np.vectorize(Fraction, otypes=[object])


def frame_of(features, target):
    return pd.DataFrame(features).add_prefix("x").assign(y=target)


def sample(seed, rows=60, columns=6, noise=1.0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    return features, 3 + features[:, :3] @ [2, -1, 0.5] + noise * random.normal(size=rows)


def solved(matrix, right):
    """Gauss-Jordan elimination of a positive definite system, in fractions."""
    system = np.column_stack([matrix, right])
    for pivot in range(len(system)):
        system[pivot] /= system[pivot, pivot]
        for row in set(range(len(system))) - {pivot}:
            system[row] -= system[row, pivot] * system[pivot]
    return system[:, -1]


def true_gap(fit, features, target, row_weights=None):
    """From the rows, without rounding. The dual point is the residual of the exact fit with the same signs."""
    row_weights = exact(np.ones(len(target)) if row_weights is None else row_weights)
    features, target = exact(features), exact(target)
    if fit.intercept is not None:
        features = features - row_weights @ features / row_weights.sum()
        target = target - row_weights @ target / row_weights.sum()
    weights = exact(list(fit.weights.values()))
    units = exact(np.ones(len(weights)))
    if fit.standardize:
        units = exact(np.sqrt((row_weights @ features**2 / row_weights.sum()).astype(float)))
    gram = features.T @ (features * row_weights[:, None]) + np.diag(Fraction(fit.ridge) * units**2)
    products, total = features.T @ (row_weights * target), row_weights @ target**2
    thresholds = Fraction(fit.lasso) / 2 * units

    def squares(point):
        return total - 2 * products @ point + point @ gram @ point

    support = np.flatnonzero(weights)
    best = exact(np.zeros(len(weights)))
    best[support] = solved(gram[np.ix_(support, support)], (products - thresholds * np.sign(weights))[support])
    slopes = np.abs(products - gram @ best)
    shrink = min([1, *(limit / slope for limit, slope in zip(thresholds, slopes, strict=True) if slope)])
    dual = 2 * shrink * (total - products @ best) - shrink**2 * squares(best)
    primal = squares(weights) + 2 * thresholds @ np.abs(weights)
    return float(1 - dual / primal)


def awkward(kind, seed):
    random = np.random.default_rng(seed)
    features, target = sample(seed, *((7, 16) if kind == "wide" else (25, 6)))
    if kind == "raw scales":
        features = (features + 1e3 * random.random(6)) * 10 ** random.uniform(-6, 6, 6)
    if kind == "duplicates":
        features = np.round(8 * features)
        features = np.column_stack([features, features[:, 0], -2 * features[:, 1], features[:, :3].sum(axis=1)])
    if kind == "near duplicates":
        features[:, 3:] = features[:, :3] + 10 ** random.uniform(-10, -4) * features[:, 3:]
    if kind == "constant":
        features[:, 3:5] = 0, 7
    if kind == "no noise":
        target = features[:, 0] - features[:, 1]
    return features, target


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["raw scales", "duplicates", "near duplicates", "wide", "constant", "no noise"])
def test_the_gap_is_closed(kind, seed):
    random = np.random.default_rng(seed)
    features, target = awkward(kind, seed)
    frame, row_weights = frame_of(features, target), None
    options = [{}, {"standardize": True}, {"intercept": False}][seed % 3]
    if seed % 2:
        frame["w"] = row_weights = random.uniform(0.1, 5, len(target))
        options["weights"] = "w"
    ridge = 0.5 if seed % 5 == 4 else 0
    fit = fit_regression(frame, target="y", lasso=10 ** random.uniform(-6, 1.5), ridge=ridge, **options)
    assert fit.converged
    assert fit.duality_gap <= 1e-9
    assert true_gap(fit, features, target, row_weights) <= 1e-9


@pytest.mark.parametrize("lasso", [1e-2, 1, 1e4])
def test_the_penalty_is_on_the_files_own_powers(lasso, any_blocks):
    years = np.arange(1980.0, 2020)
    target = np.round(100 * np.sin(years / 8)) + years % 3
    fit = fit_regression(pd.DataFrame({"year": years, "y": target}), degree=4, lasso=lasso)
    assert fit.converged
    assert true_gap(fit, years[:, None] ** [1, 2, 3, 4], target) <= 1e-9


def test_one_column_is_shrunk_by_half_the_lasso(run, write):
    write("x,y\n1,1\n2,3\n3,2\n4,5\n5,4\n")  # about the means, x'y is 8, and x'x and y'y are 10
    fit = run("regress in.csv --lasso 6 --ridge 10 --json").json
    assert (fit["weights"]["x"], fit["intercept"]) == pytest.approx((0.25, 2.25))
    assert fit["rss"] == pytest.approx(10 - 2 * 8 / 4 + 10 / 16)
    assert (fit["lasso"], fit["errors"], fit["inference"][1]["std_error"]) == (6, None, None)
    assert run("regress in.csv --lasso 16 --json").json["weights"] == {"x": 0}


def peer(features, target, lasso, ridge, row_weights):
    strength = (lasso / 2 + ridge) / row_weights.sum()
    net = ElasticNet(alpha=strength, l1_ratio=lasso / (lasso + 2 * ridge), tol=1e-13, max_iter=100_000)
    return net.fit(features, target, sample_weight=row_weights)


def test_categories_and_products_are_saved_and_predict(run, write):
    features, target = sample(1, columns=3)
    frame = frame_of(features, target).assign(g=list("abc") * 20)
    write(frame.to_csv(index=False))
    fit = run("regress in.csv -y y -x x0,x1,g,x0:x1 --lasso 8 --save m.json --json").json
    design = np.column_stack([features[:, :2], frame.g == "b", frame.g == "c", features[:, 0] * features[:, 1]])
    expected = peer(design, target, 8, 0, np.ones(60))
    assert list(fit["weights"].values()) == pytest.approx(expected.coef_, rel=1e-8, abs=0)
    predictions = run("predict m.json in.csv --json").json["predictions"]
    assert [row["prediction"] for row in predictions] == pytest.approx(expected.predict(design))


@pytest.mark.parametrize("case", ["plain", "mae", "r_squared", "weights", "log", "standardize"])
def test_scores_are_those_of_refits_without_each_fold(case, any_blocks):
    features, target = sample(2)
    row_weights = np.linspace(0.5, 2, 60) if case == "weights" else np.ones(60)
    actual = np.exp(target) if case == "log" else target
    fit = fit_regression(
        frame_of(features, actual).assign(w=row_weights),
        target="log(y)" if case == "log" else "y",
        lasso=[3, 30, 0.3],
        ridge=[0, 2],
        cv=3,
        standardize=case == "standardize",
        metric=case if case in ("mae", "r_squared") else None,
        **{"weights" if case == "weights" else "ignore": "w"},
    )
    folds = Folds(3, 0, "rmse").of_rows(0, 60)
    assert len(fit.cross_validation["candidates"]) == 6
    for candidate in fit.cross_validation["candidates"]:
        predicted = np.empty(60)
        for fold in range(3):
            train = folds != fold
            scaled = features / (features[train].std(axis=0) if case == "standardize" else 1)
            net = peer(scaled[train], target[train], candidate["lasso"], candidate["ridge"], row_weights[train])
            predicted[~train] = net.predict(scaled[~train])
        errors = actual - (np.exp(predicted) if case == "log" else predicted)
        scores = {"mae": np.abs(errors).mean(), "r_squared": 1 - (errors**2).mean() / actual.var()}
        assert candidate["score"] == pytest.approx(scores.get(case, (errors**2).mean() ** 0.5), rel=1e-7)
        if candidate["chosen"]:
            assert (fit.lasso, fit.ridge) == (candidate["lasso"], candidate["ridge"])
            assert fit.cross_validation["mae"] == pytest.approx(scores["mae"], rel=1e-7)


def test_a_level_in_one_fold_is_left_unscored():
    frame = frame_of(*sample(3)).assign(g=["rare", *["a", "b"] * 29, "a"])
    fit = fit_regression(frame, target="y", lasso=[1, 5], cv=3)
    assert [notice.code for notice in fit.warnings] == ["unseen_category"]


def test_a_zero_in_the_list_is_least_squares():
    frame = frame_of(*sample(4, columns=3, noise=0.01))
    fit = fit_regression(frame, lasso=[0, 50], cv=3)
    assert (fit.lasso, fit.duality_gap) == (0, None)
    assert fit.inference == fit_regression(frame).inference


def test_auto_starts_from_no_weights_and_widens_past_its_first_range():
    features, target = sample(5, columns=20, noise=3e-4)
    frame = frame_of(features, target)
    fit = fit_regression(frame, lasso="auto", standardize=True)
    tried = [candidate["lasso"] for candidate in fit.cross_validation["candidates"]]
    assert not any(fit_regression(frame, lasso=tried[0], standardize=True).weights.values())
    assert tried[-1] < fit.lasso < 2e-4 * tried[0]
    assert len(tried) > 41


def test_auto_reaches_a_narrow_column_beside_a_wide_one():
    features, target = sample(6, rows=100)
    features[:, 5] *= 1e8
    fit = fit_regression(frame_of(features, target), lasso="auto")
    assert fit.weights["x0"] == pytest.approx(2, abs=0.4)


def test_a_constant_target_has_no_weights(run, write):
    write("x,y\n" + "".join(f"{x},7\n" for x in range(10)))
    fit = run("regress in.csv --lasso auto --json").json
    assert (fit["intercept"], fit["weights"], fit["warnings"][0]["code"]) == (7, {"x": 0}, "perfect_fit")


def test_an_open_gap_is_said(monkeypatch):
    monkeypatch.setattr(ActiveSet, "solve", lambda *_: None)
    fit = fit_regression(frame_of(*sample(7)), lasso=[1, 2], cv=2)
    assert not fit.converged
    assert fit.duality_gap > 0.1
    assert [notice.code for notice in fit.warnings] == ["not_converged"] * 2


def test_the_report_of_a_search_is_short_and_names_an_edge(run, write):
    write(frame_of(*sample(8, columns=12)).to_csv(index=False))
    report = run("regress in.csv --lasso auto").out
    assert len(report.splitlines()) < 50
    assert "chosen" in report
    assert "The best lasso" not in report
    assert "The best lasso is the smallest tried" in run("regress in.csv --lasso 100,200,300 --cv 3").out
    assert "The best lasso is the largest tried" in run("regress in.csv --lasso 0.001,0.01,0.1 --cv 3").out
