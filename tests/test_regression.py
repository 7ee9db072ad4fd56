import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from oracles import exact_least_squares
from scipy import stats

from normfit import InputError, UsageError, fit_regression
from normfit.model.metrics import ErrorSums


def all_weights(fit):
    return [row["weight"] for row in fit.inference]


def column(fit, name):
    return [row[name] for row in fit.inference]


def codes(fit):
    return [notice.code for notice in fit.warnings]


def with_ones(rows):
    return np.column_stack([np.ones(len(rows)), rows])


def shop(seed=0, rows=120):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.uniform(1, 9, rows), "b": random.normal(size=rows)})
    frame["g"] = random.choice(["p", "q", "r"], rows)
    frame["y"] = 30 + 2 * frame.a - frame.b + 3 * (frame.g == "q") + frame.a * random.normal(size=rows) / 3
    return frame


def shop_design(frame):
    return with_ones(np.column_stack([frame.a, frame.b, frame.g == "q", frame.g == "r"]))


@pytest.mark.usefixtures("any_blocks")
class TestAgainstFractions:
    @pytest.mark.parametrize(
        ("width", "column_spread", "noise"),
        [
            pytest.param(1, 1, 1, id="one column, noisy"),
            pytest.param(1, 1e-5, 1e-2, id="one column, close fit"),
            pytest.param(1, 1e-3, 1e-4, id="one column, very close fit"),
            pytest.param(2, 0.1, 1e-2, id="two correlated, close fit"),
            pytest.param(2, 1e-4, 1e-6, id="two collinear, almost exact fit"),
            pytest.param(2, 1e-6, 1e-4, id="two almost equal, very close fit"),
            pytest.param(3, 1, 1e-6, id="three distinct, almost exact fit"),
            pytest.param(3, 1e-2, 1e-4, id="three correlated, very close fit"),
            pytest.param(4, 0.1, 1, id="four correlated, noisy"),
            pytest.param(4, 1e-3, 1e-6, id="four collinear, almost exact fit"),
            pytest.param(5, 1e-2, 1e-2, id="five correlated, close fit"),
            pytest.param(5, 1e-4, 1, id="five collinear, noisy"),
        ],
    )
    def test_collinear_columns_in_odd_units(self, width, column_spread, noise, write):
        random = np.random.default_rng([width, round(1 / column_spread)])
        count = 70
        shared = random.normal(size=(count, 1))
        rows = shared + column_spread * random.normal(size=(count, width))
        target = rows @ random.uniform(1, 2, width) + noise * random.normal(size=count)
        rows = (rows + 10.0 ** random.integers(0, 4, width)) * 10.0 ** random.integers(-6, 7, width)
        fit = fit_regression(write(pd.DataFrame(rows).add_prefix("c").assign(y=target).to_csv(index=False)))
        weights, errors, rss = exact_least_squares(with_ones(rows), target)
        assert all_weights(fit) == pytest.approx(weights, rel=3e-13, abs=0)
        assert column(fit, "std_error") == pytest.approx(errors, rel=1e-10, abs=0)
        assert fit.rss == pytest.approx(rss, rel=1e-10, abs=0)

    @pytest.mark.parametrize(("degree", "centre"), [(3, 2000), (5, 10), (10, -6)])
    def test_polynomial_far_from_zero(self, degree, centre):
        random = np.random.default_rng(degree)
        x = centre + random.uniform(-3, 3, 60)
        y = np.sin(x) + random.normal(size=60) / 100
        fit = fit_regression((x, y), degree=degree)
        weights, errors, _ = exact_least_squares([[Fraction(one) ** n for n in range(degree + 1)] for one in x], y)
        assert all_weights(fit) == pytest.approx(weights, rel=1e-13, abs=0)
        assert column(fit, "std_error") == pytest.approx(errors, rel=1e-10, abs=0)
        assert codes(fit) == []

    @pytest.mark.parametrize("method", ["normal", "gradient"])
    @pytest.mark.parametrize("standardize", [False, True])
    def test_weighted_ridge_with_a_category(self, method, standardize):
        frame = shop().assign(w=np.arange(120) % 4 + 1.0)
        design = shop_design(frame)
        variances = np.diag(np.cov(design.T, aweights=frame.w, bias=True)) if standardize else np.ones(5)
        weights, _, rss = exact_least_squares(design, frame.y, frame.w, [0, *(7 * variances[1:])])
        fit = fit_regression(frame, weights="w", ridge=7, standardize=standardize, method=method)
        assert all_weights(fit) == pytest.approx(weights, rel=1e-11)
        assert fit.rss == pytest.approx(rss, rel=1e-11)
        assert column(fit, "std_error") == [None] * 5

    def test_terms_and_baseline(self):
        frame = shop()
        fit = fit_regression(frame, target="log(y)", features="log(a),g,b,b^2,b:g", baseline="g=r")
        p, q = frame.g == "p", frame.g == "q"
        design = np.column_stack([np.log(frame.a), p, q, frame.b, frame.b**2, frame.b * p, frame.b * q])
        assert list(fit.weights) == ["log(a)", "g=p", "g=q", "b", "b^2", "b:g=p", "b:g=q"]
        assert all_weights(fit) == pytest.approx(exact_least_squares(with_ones(design), np.log(frame.y))[0], rel=1e-11)

    def test_levels_first_met_in_late_blocks(self):
        random = np.random.default_rng(1)
        group = np.repeat(np.arange(20)[::-1], 5)
        frame = pd.DataFrame({"x": random.normal(size=100), "g": [f"g{one:02}" for one in group]})
        frame["y"] = group + frame.x + random.normal(size=100)
        weights, errors, _ = exact_least_squares(with_ones(np.column_stack([frame.x, np.eye(20)[group, 1:]])), frame.y)
        fit = fit_regression(frame)
        assert all_weights(fit) == pytest.approx(weights, rel=1e-12)
        assert column(fit, "std_error") == pytest.approx(errors, rel=1e-10)

    def test_degree_passes_over_two_valued_columns_even_when_read_twice(self):
        random = np.random.default_rng(2)
        frame = pd.DataFrame({"flag": random.integers(2, size=80), "x": random.uniform(5, 6, 80)})
        frame["y"] = frame.x**3 + frame.flag + 1e-7 * random.normal(size=80)
        fit = fit_regression(frame, degree=3)
        design = [
            [1, int(flag), *(Fraction(x) ** n for n in (1, 2, 3))] for flag, x in zip(frame.flag, frame.x, strict=True)
        ]
        assert list(fit.weights) == ["flag", "x", "x^2", "x^3"]
        assert all_weights(fit) == pytest.approx(exact_least_squares(design, frame.y)[0], rel=1e-13, abs=0)


def test_summary_follows_its_definitions():
    frame = shop()
    design, fit = shop_design(frame), fit_regression(frame, confidence=0.9)
    weights, errors, rss = (np.array(part) for part in exact_least_squares(design, frame.y))
    total, deviance = 120 * frame.y.var(ddof=0), 120 * (np.log(2 * np.pi * rss / 120) + 1)
    f_statistic = (total - rss) / 4 / (rss / 115)
    assert column(fit, "p_value") == pytest.approx(2 * stats.t.sf(abs(weights / errors), 115), rel=1e-9, abs=0)
    assert column(fit, "ci_low") == pytest.approx(weights - stats.t.ppf(0.95, 115) * errors)
    assert column(fit, "vif")[1:] == pytest.approx(np.diag(np.linalg.inv(np.corrcoef(design[:, 1:].T))))
    assert (fit.r_squared, fit.adjusted_r_squared) == pytest.approx((1 - rss / total, 1 - rss / 115 / (total / 119)))
    assert (fit.f_statistic, fit.aic, fit.bic) == pytest.approx(
        (f_statistic, deviance + 12, deviance + 6 * np.log(120))
    )
    assert fit.f_p_value == pytest.approx(stats.f.sf(f_statistic, 4, 115), rel=1e-9, abs=0)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("kind", ["hc3", "cluster"])
@pytest.mark.parametrize("levels", [3, 20])
def test_sandwich_errors(kind, levels):
    frame = shop(rows=200).assign(w=np.arange(200) % 3 + 1.0, shop=np.arange(200) // 5)
    frame["g"] = [f"g{row % levels:02}" for row in range(200)]
    roots = np.sqrt(frame.w.to_numpy())
    design = (
        with_ones(np.column_stack([frame.a, frame.b, np.eye(levels)[np.arange(200) % levels, 1:]])) * roots[:, None]
    )
    bread, target, width = np.linalg.inv(design.T @ design), frame.y.to_numpy() * roots, levels + 2
    weights = bread @ design.T @ target
    scores = design * (target - design @ weights)[:, None]
    if kind == "hc3":
        scores /= 1 - np.diag(design @ bread @ design.T)[:, None]
        fit = fit_regression(frame, target="y", weights="w", categorical="g", ignore="shop", robust=True)
    else:
        scores = scores.reshape(40, 5, width).sum(axis=1) * np.sqrt(40 / 39 * 199 / (200 - width))
        fit = fit_regression(frame, target="y", weights="w", categorical="g", cluster="shop")
    covariance = bread @ scores.T @ scores @ bread
    errors, freedom = np.sqrt(np.diag(covariance)), 39 if kind == "cluster" else 200 - width
    assert column(fit, "std_error") == pytest.approx(errors, rel=1e-9)
    assert column(fit, "p_value") == pytest.approx(2 * stats.t.sf(abs(weights / errors), freedom), rel=1e-7)
    assert fit.f_statistic == pytest.approx(
        weights[1:] @ np.linalg.solve(covariance[1:, 1:], weights[1:]) / (width - 1)
    )


def test_a_level_with_one_row_has_no_robust_error():
    frame = shop()
    frame.loc[5, "g"] = "z"
    fit = fit_regression(frame, robust=True)
    assert [row["name"] for row in fit.inference if row["std_error"] is None] == ["g=z"]
    assert codes(fit) == ["full_leverage"]


@pytest.mark.parametrize("draw", range(3), ids="draw {}".format)
def test_whole_weights_equal_repeated_rows(draw):
    frame, repeats = shop(draw), np.random.default_rng(draw).integers(0, 4, 120)
    weighted = fit_regression(frame.assign(w=repeats), weights="w")
    assert all_weights(weighted) == pytest.approx(all_weights(fit_regression(frame.loc[frame.index.repeat(repeats)])))
    assert weighted.rows["used"] == np.count_nonzero(repeats)


@pytest.mark.parametrize("unit", [1e-30, 0.3048, 1e30])
def test_p_values_do_not_change_with_units(unit):
    frame = shop()
    scaled = fit_regression(frame.assign(a=frame.a * unit, y=frame.y / unit))
    assert column(scaled, "p_value") == pytest.approx(column(fit_regression(frame), "p_value"), rel=1e-10, abs=0)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("options", [{}, {"robust": True}, {"features": "a,copy,b,g,a^2,copy^2"}])
@pytest.mark.parametrize(("unit", "offset"), [(1, 1000), (0.092903, 0), (1e9, 1.7e12)])
def test_a_dependent_column_gets_no_weight_and_changes_nothing(unit, offset, options):
    frame = shop()
    frame.insert(1, "copy", frame.a * unit + offset)
    fit = fit_regression(frame, **options)
    clean = fit_regression(frame, **options | {"features": "a,b,g,a^2" if "features" in options else "a,b,g"})
    assert (fit.singular, fit.weights["copy"], fit.rank) == (True, None, clean.rank)
    assert "copy = " in fit.warnings[0].message
    for name in ("weight", "std_error"):
        assert [one for one in column(fit, name) if one is not None] == pytest.approx(column(clean, name), rel=1e-9)


@pytest.mark.usefixtures("many_blocks")
def test_an_ordinary_file_is_read_once(write):
    stages = set()
    fit_regression(write(shop().to_csv(index=False)), progress=lambda stage, share: stages.add(stage))
    assert stages == {"Reading"}


@pytest.mark.usefixtures("many_blocks")
def test_the_answer_has_the_same_bits_on_any_number_of_cores(write):
    path = write(shop(rows=400).to_csv(index=False))
    answers = [fit_regression(path, robust=True, cv=3, threads=threads).to_dict() for threads in (1, 2, 7)]
    assert answers[0] == answers[1] == answers[2]


def test_gradient_fits_more_columns_than_the_normal_equation_holds():
    group = np.arange(24_000) // 2
    frame = pd.DataFrame({"g": group, "y": group % 7 + np.arange(24_000) % 2})
    with pytest.raises(InputError, match="--method gradient"):
        fit_regression(frame, categorical="g")
    fit = fit_regression(frame, categorical="g", method="gradient")
    assert fit.converged
    assert (fit.rank, fit.singular) == (None, None)
    assert all_weights(fit) == pytest.approx([0.5, *(np.arange(1, 12_000) % 7)], abs=1e-8)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("method", ["normal", "gradient"])
def test_leave_one_out_scales_each_fold_by_its_own_rows(method):
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import LeaveOneOut, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame, ridges = shop(rows=30), [30, 0.5, 4]
    rows = shop_design(frame)[:, 1:]
    held_out = [
        cross_val_predict(make_pipeline(StandardScaler(), Ridge(ridge)), rows, frame.y, cv=LeaveOneOut())
        for ridge in ridges
    ]
    scores = [np.sqrt(np.mean((fitted - frame.y) ** 2)) for fitted in held_out]
    fit = fit_regression(frame, ridge=ridges, standardize=True, cv=30, method=method)
    assert [one["score"] for one in fit.cross_validation["candidates"]] == pytest.approx(scores, rel=1e-9)
    assert fit.ridge == ridges[np.argmin(scores)]


@pytest.mark.parametrize(
    "options",
    [
        {"robust": True, "cluster": "g"},
        {"robust": True, "ridge": 1},
        {"robust": True, "method": "gradient"},
        {"ridge": [1, 2]},
        {"ridge": -1},
        {"standardize": True, "intercept": False},
        {"confidence": 95},
        {"degree": 0},
        {"cv": 1},
        {"metric": "mae"},
    ],
    ids=str,
)
def test_options_without_a_meaning_are_refused(options):
    with pytest.raises(UsageError, match=f"--{next(iter(options))}"):
        fit_regression(shop(), **options)


@pytest.mark.parametrize(("start", "step", "degree"), [(1959.0, 1, 8), (1.7e9, 60, 3), (-0.3, 0.01, 5)])
def test_a_ridge_on_powers_far_from_zero(start, step, degree):
    values, target = start + step * np.arange(60), np.sin(np.arange(60) / 12)
    powers = [[Fraction(value) ** power for power in range(degree + 1)] for value in values]
    weights, _, rss = exact_least_squares(powers, target, penalties=[0] + [1] * degree)
    fit = fit_regression((values, target), degree=degree, ridge=1)
    assert [fit.intercept, *fit.weights.values()] == pytest.approx(weights, rel=1e-11)
    assert fit.rss == pytest.approx(rss, rel=1e-11)


def test_powers_past_all_precision_are_no_perfect_fit():
    random = np.random.default_rng(0)
    rows, target = random.lognormal(size=(120, 3)), random.normal(size=120)
    fit = fit_regression((rows, target), degree=28)
    assert "perfect_fit" not in [notice.code for notice in fit.warnings]
    assert fit.rss == pytest.approx(((fit.predict(rows)["prediction"] - target) ** 2).sum(), rel=1e-2)


def test_a_rare_baseline_among_many_levels_keeps_its_digits():
    random = np.random.default_rng(0)
    group = np.r_[0, 0, random.integers(1, 100, 60_000)]
    target = random.integers(1000, 2000, len(group)) / 7 + 50 * group
    frame = pd.DataFrame({"g": pd.Categorical(group), "y": target})
    means = [sum(map(Fraction, target[group == level])) / int((group == level).sum()) for level in range(100)]
    expected = [float(mean) for mean in [means[0], *(other - means[0] for other in means[1:])]]
    assert all_weights(fit_regression(frame)) == pytest.approx(expected, abs=1e-14 * max(expected))


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_gradient_keeps_its_digits_on_collinear_columns_in_any_units(unit):
    random = np.random.default_rng(0)
    rows = random.normal(size=(500, 1)) + random.normal(size=(500, 30)) * np.geomspace(1, 1e-3, 30)
    target = unit * (rows @ random.normal(size=30) + random.normal(size=500))
    fit = fit_regression((rows, target), method="gradient")
    assert fit.converged
    assert all_weights(fit) == pytest.approx(all_weights(fit_regression((rows, target))), rel=0, abs=1e-8 * unit)


def test_error_sums_of_blocks_add_up_to_the_whole():
    random = np.random.default_rng(0)
    actual = 1e6 + random.normal(size=100)
    errors = random.normal(size=100) / 2
    blocks = [slice(0, 0), slice(0, 1), slice(1, 40), slice(40, 100)]
    parts = [ErrorSums.of(actual[rows], (actual - errors)[rows]) for rows in blocks]
    copies = pickle.loads(pickle.dumps(parts))
    mean_square = np.mean(errors**2)
    expected = {"rmse": mean_square**0.5, "mae": np.mean(abs(errors)), "r_squared": 1 - mean_square / actual.var()}
    assert sum(parts, ErrorSums()).metrics() == pytest.approx(expected, rel=1e-9)
    assert parts == copies
    assert ErrorSums().metrics() is None
