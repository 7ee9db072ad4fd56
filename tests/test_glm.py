"""Logistic and Poisson regression, against algebra, a plain Newton solver and a linear program."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from normfit import InputError, UsageError, fit_regression, load_model
from normfit.fit import glm_rows
from normfit.fit.folds import Folds

FAMILIES = ["binomial", "poisson"]


def rows_of(family, count=150, seed=1):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.normal(3, 1, count), "b": random.normal(size=count)})
    frame["g"] = random.choice(list("pqr"), count)
    frame["w"], frame["t"] = random.integers(1, 4, count), random.uniform(1, 3, count)
    frame["firm"] = random.integers(12, size=count)
    linear = 0.5 * (frame.a - 3) - 0.7 * frame.b + 0.5 * (frame.g == "q")
    frame["y"] = random.binomial(1, special.expit(linear)) if family == "binomial" else random.poisson(np.exp(linear))
    return frame


def design_of(frame):
    return np.column_stack([np.ones(len(frame)), frame.a, frame.b, frame.g == "q", frame.g == "r"])


class Newton:
    def __init__(self, family, design, target, weights=1.0, offsets=0.0, penalties=0.0):
        target, weights = np.asarray(target, float), np.asarray(weights) * np.ones(len(target))
        ridge = np.diag(penalties * np.ones(design.shape[1]))
        self.weights = np.zeros(design.shape[1])
        for _ in range(40):
            linear = design @ self.weights + np.asarray(offsets)
            self.means = special.expit(linear) if family == "binomial" else np.exp(linear)
            self.variances = weights * (self.means * (1 - self.means) if family == "binomial" else self.means)
            self.inverse = np.linalg.inv((design.T * self.variances) @ design + ridge)
            self.scores = design * (weights * (target - self.means))[:, None]
            self.weights += self.inverse @ (self.scores.sum(axis=0) - ridge @ self.weights)
        law = stats.bernoulli if family == "binomial" else stats.poisson
        self.log_likelihood = weights @ law.logpmf(target, self.means)
        self.deviance = 2 * (weights @ law.logpmf(target, target) - self.log_likelihood)


def column(fit, key):
    return np.array([row[key] for row in fit.inference], float)


def codes(fit):
    return [notice.code for notice in fit.warnings]


def close(expected):
    return pytest.approx(expected, rel=1e-8, abs=1e-11, nan_ok=True)


@pytest.fixture(params=["held", "streamed"])
def any_size(request, monkeypatch):
    if request.param == "streamed":
        request.getfixturevalue("many_blocks")
        monkeypatch.setattr(glm_rows, "_SAMPLE_CELLS", 400)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("has_offset", [False, True])
def test_weights_tests_and_deviances(family, has_offset):
    frame = rows_of(family, 300)
    offset, offsets = ("log(t)", np.log(frame.t)) if has_offset else (None, 0.0)
    fit = fit_regression(frame, target="y", features="a,b,g", family=family, weights="w", offset=offset)
    expected = Newton(family, design_of(frame), frame.y, frame.w, offsets)
    errors = np.sqrt(np.diag(expected.inverse))
    assert column(fit, "weight") == close(expected.weights)
    assert column(fit, "std_error") == close(errors)
    assert column(fit, "p_value") == close(2 * stats.norm.sf(np.abs(expected.weights / errors)))
    assert column(fit, "ci_high") == close(expected.weights + stats.norm.ppf(0.975) * errors)
    assert column(fit, "ratio") == close(np.exp(expected.weights))
    assert fit.deviance == close(expected.deviance)
    assert fit.null_deviance == close(Newton(family, np.ones((300, 1)), frame.y, frame.w, offsets).deviance)
    assert [fit.aic, fit.bic] == close(np.array([2, math.log(300)]) * 5 - 2 * expected.log_likelihood)
    assert (fit.residual_df, fit.converged, codes(fit)) == (295, True, [])
    fit.save("m.json")
    predicted = load_model("m.json").predict(frame.drop(columns="y"))
    assert predicted.iloc[:, -1].to_numpy() == close(expected.means)


@pytest.mark.parametrize("family", FAMILIES)
def test_powers_and_no_intercept(family):
    frame = rows_of(family)
    fit = fit_regression(frame, target="y", features="a", family=family, degree=3)
    assert column(fit, "weight") == close(Newton(family, np.vander(frame.a, 4, increasing=True), frame.y).weights)
    fit = fit_regression(frame, target="y", features="a,b", family=family, intercept=False)
    assert column(fit, "weight") == close(Newton(family, design_of(frame)[:, 1:3], frame.y).weights)
    assert fit.null_deviance == close(Newton(family, np.zeros((150, 0)), frame.y).deviance)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("family", FAMILIES)
def test_sandwich_errors(family):
    frame = rows_of(family)
    design = design_of(frame)
    expected = Newton(family, design, frame.y, frame.w)
    leverages = expected.variances * ((design @ expected.inverse) * design).sum(axis=1)
    by_firm = pd.DataFrame(expected.scores).groupby(frame.firm).sum().to_numpy()
    for option, scores in [
        ({"robust": True}, expected.scores / (1 - leverages)[:, None]),
        ({"cluster": "firm"}, by_firm * math.sqrt(12 / 11 * 149 / 145)),
    ]:
        fit = fit_regression(frame, target="y", features="a,b,g", family=family, weights="w", **option)
        errors = np.linalg.norm(scores @ expected.inverse, axis=0)
        assert column(fit, "std_error") == close(errors)
        assert column(fit, "p_value") == close(2 * stats.norm.sf(np.abs(expected.weights / errors)))


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("standardize", [False, True])
def test_a_ridge_is_added_to_the_deviance(family, standardize):
    frame = rows_of(family)
    design = np.vander(frame.a, 3, increasing=True)
    penalties = 3 * (design.var(axis=0) if standardize else np.array([0, 1, 1]))
    fit = fit_regression(frame, target="y", features="a", degree=2, family=family, ridge=3, standardize=standardize)
    expected = Newton(family, design, frame.y, penalties=penalties)
    assert column(fit, "weight") == close(expected.weights)
    assert fit.deviance == close(expected.deviance)


@pytest.mark.parametrize("family", FAMILIES)
def test_cross_validation_is_a_refit_without_each_fold(family):
    frame = rows_of(family)
    design, target = design_of(frame), frame.y.to_numpy()
    fit = fit_regression(frame, target="y", features="a,b,g", family=family, ridge=[0, 2, 500], cv=3, seed=5)
    assigned = Folds(3, 5, "").of_rows(0, 150)
    scores = []
    for ridge in (0, 2, 500):
        linear = np.empty(150)
        for fold in range(3):
            is_in = assigned != fold
            rest = Newton(family, design[is_in], target[is_in], penalties=ridge * (np.arange(5) > 0))
            linear[~is_in] = design[~is_in] @ rest.weights
        if family == "binomial":
            scores.append(-stats.bernoulli.logpmf(target, special.expit(linear)).mean())
        else:
            scores.append(2 * special.kl_div(target, np.exp(linear)).mean())
    assert [one["score"] for one in fit.cross_validation["candidates"]] == close(scores)
    assert fit.ridge == (0, 2, 500)[np.argmin(scores)]


def test_likelihood_ratios_are_of_type_two():
    frame = rows_of("binomial")
    fit = fit_regression(frame, target="y", features="a,b,g,a:b", family="binomial", anova=True)
    design = np.column_stack([design_of(frame), frame.a * frame.b])

    def without(*columns):
        return Newton("binomial", np.delete(design, list(columns), axis=1), frame.y).deviance

    ratios = [without(1, 5) - without(5), without(2, 5) - without(5), without(3, 4) - without(), without(5) - without()]
    assert [(row["term"], row["df"]) for row in fit.anova] == [("a", 1), ("b", 1), ("g", 2), ("a:b", 1)]
    assert [row["p_value"] for row in fit.anova] == close(stats.chi2.sf(ratios, [1, 1, 2, 1]))


def test_a_likelihood_ratio_drops_the_file_s_own_power():
    frame = rows_of("poisson")
    fit = fit_regression(frame, target="y", features="a", degree=2, family="poisson", anova=True)
    without_a = Newton("poisson", np.column_stack([np.ones(150), frame.a**2]), frame.y)
    assert fit.anova[0]["chi_square"] == close(without_a.deviance - fit.deviance)


def test_a_dependent_column_is_dropped_as_in_least_squares():
    frame = rows_of("binomial").assign(total=lambda rows: 2 * rows.a - rows.b)
    fit = fit_regression(frame, target="y", features="a,b,total,g", family="binomial")
    assert column(fit, "weight") == close(np.insert(Newton("binomial", design_of(frame), frame.y).weights, 3, np.nan))
    assert "total = 2 * a - b" in fit.warnings[0].message
    predicted = fit.predict(frame[:2].assign(total=frame.total[:2] + np.arange(2)))
    assert predicted.probability.isna().tolist() == [False, True]


def test_an_ill_conditioned_design_keeps_its_digits():
    frame = rows_of("binomial")
    fit = fit_regression(frame.assign(c=frame.a + frame.b * 1e-6), target="y", features="a,c", family="binomial")
    expected = Newton("binomial", design_of(frame)[:, :3], frame.y)
    assert fit.inference[2]["weight"] == pytest.approx(1e6 * expected.weights[2], rel=1e-7)
    assert fit.inference[2]["std_error"] == pytest.approx(1e6 * expected.inverse[2, 2] ** 0.5, rel=1e-7)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("family", "level", "outcome"), [("binomial", "p", 1), ("binomial", "r", 0), ("poisson", "p", 0)]
)
def test_a_level_with_one_outcome_is_set_aside(family, level, outcome):
    frame = rows_of(family)
    is_pure = frame.g == level
    frame.loc[is_pure, "y"] = outcome
    options = {"target": "y", "features": "a,g,a:g", "family": family}
    fit, rest = fit_regression(frame, **options), fit_regression(frame[~is_pure], **options)
    assert {name: weight for name, weight in fit.weights.items() if weight is not None} == close(rest.weights)
    assert fit.warnings[0].columns == (f"g={level}", f"a:g={level}")
    assert [fit.deviance, fit.null_deviance, fit.bic] == close([rest.deviance, rest.null_deviance, rest.bic])
    assert (codes(fit), fit.singular, fit.baselines) == (["separation"], False, rest.baselines)
    fit.save("m.json")
    means = load_model("m.json").predict(frame).iloc[:, -1]
    assert set(means[is_pure]) == {outcome}
    assert means[~is_pure].to_numpy() == close(rest.predict(frame[~is_pure]).iloc[:, -1].to_numpy())


def test_a_level_can_turn_pure_once_another_is_set_aside(write):
    write("g,h,y\na,u,1\na,v,1\nb,u,0\nb,v,0\nb,v,1\nc,v,0\nc,v,1\nc,v,1\nb,z,0\n")
    fit = fit_regression("in.csv", family="binomial")
    predicted = fit.predict(write("g,h\na,u\nc,u\nc,v\na,z\n", "new.csv"))
    assert predicted.probability.to_numpy() == close([1, 0, 2 / 3, np.nan])


def is_separated(family, design, target):
    """Whether a direction lets some rows gain and none lose."""
    sides = 2 * target - 1 if family == "binomial" else -1 * (target == 0)
    gains = design * sides[:, None]
    fixed = design[sides == 0]
    best = optimize.linprog(-gains.sum(axis=0), -gains, 0 * target, fixed, np.zeros(len(fixed)), bounds=(-1, 1))
    return best.fun < -1e-7


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(25))
def test_separation_is_found_exactly_where_a_linear_program_finds_it(family, seed):
    random = np.random.default_rng(seed)
    features = random.integers(-2, 3, (random.integers(8, 25), 3)).astype(float)
    linear = features @ random.normal(size=3)
    target = (
        random.binomial(1, special.expit(2 * linear)) if family == "binomial" else random.poisson(np.exp(linear - 3))
    )
    target[:2] = 0, 1
    if is_separated(family, np.column_stack([np.ones(len(target)), features]), target):
        with pytest.raises(InputError, match=r"separate.*--ridge"):
            fit_regression((features, target), family=family)
    else:
        assert fit_regression((features, target), family=family).converged


@pytest.mark.usefixtures("any_size")
def test_separation_names_its_cause_and_a_ridge_fits():
    frame = rows_of("binomial").assign(y=lambda rows: rows.b > 0.2)
    with pytest.raises(InputError, match=r"^b separates"):
        fit_regression(frame, target="y", features="a,b,t", family="binomial")
    assert fit_regression(frame, target="y", features="a,b,t", family="binomial", ridge=1e-6).converged
    searched = fit_regression(frame, target="y", features="a,b", family="binomial", ridge=[0, 1], cv=2)
    assert (searched.ridge, codes(searched)) == (1, ["separation"])


@pytest.mark.parametrize("far", [1e3, 1e12])
def test_a_far_row_that_agrees_with_the_fit_changes_nothing(far):
    frame = rows_of("binomial")[["a", "y"]]
    fit = fit_regression(pd.concat([frame, pd.DataFrame({"a": [far], "y": [1]})], ignore_index=True), family="binomial")
    assert column(fit, "weight") == close(Newton("binomial", np.vander(frame.a, 2, increasing=True), frame.y).weights)


def test_a_narrow_overlap_is_no_separation(write):
    fit = fit_regression(write("x,y\n-9,0\n-1,0\n-1e-6,1\n1e-6,0\n1,1\n9,1\n"), family="binomial")
    margins = np.array([9, 1, -1e-6])
    slope = optimize.brentq(lambda slope: margins @ special.expit(-slope * margins), 1, 100, xtol=1e-13)
    assert fit.weights["x"] == close(slope)


def test_huge_counts(write):
    fit = fit_regression(write("g,y\na,0\na,2\nb,3e12\nb,5e12\n"), family="poisson")
    assert column(fit, "weight") == close([0, math.log(4e12)])


def test_features_can_balance_an_offset_that_overflows_alone():
    frame = rows_of("poisson")
    fit = fit_regression(frame, target="y", features="a", family="poisson", offset="(1000*a)")
    assert column(fit, "weight") + np.array([0, 1000]) == close(
        Newton("poisson", design_of(frame)[:, :2], frame.y).weights
    )


def test_labels_positive_and_the_report(run, write):
    write("g,y\na,no\na,no\na,maybe\na,yes\nb,no\nb,yes\n")
    assert "--positive" in run("regress in.csv --family binomial").err
    report = run("regress in.csv --family binomial --positive yes --save m.json").out
    assert "logit P(y=yes) = -1.098612 + 1.098612 * g=b" in report
    assert "R²" not in report
    predicted = run("predict m.json in.csv --json").json
    assert predicted["predictions"][0] == {"row": 1, "prediction": "rest", "probability": close(0.25)}
    assert predicted["metrics"]["log_loss"] == close(-math.log(0.75**3 * 0.25 * 0.5**2) / 6)
    with pytest.raises(UsageError, match="--interval"):
        load_model("m.json").predict("in.csv", interval=True)


def test_least_squares_on_two_values_mentions_the_family(run, write):
    assert "--family binomial" in run("regress " + write("x,y\n1,0\n2,1\n3,0\n4,1\n")).out
    assert "--family binomial" not in run("regress " + write("x,y\n1,0\n2,1\n3,2\n4,1\n")).out


def test_libsvm_text(write):
    fit = fit_regression(
        write("-1 1:1\n+1 1:1\n+1 1:1\n-1 2:1\n+1 2:1\n", "in.txt"), family="binomial", intercept=False
    )
    assert fit.weights == close({"x1": math.log(2), "x2": 0})


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("x,y\n1,-1\n2,3\n3,1\n", "--family poisson", "0 or more"),
        ("x,y\n1,0\n2,0\n3,0\n", "--family poisson", "0 in every row"),
        ("x,y\n1,1\n2,3\n3,1\n", "--family poisson -y log(y)", "its own link"),
        ("x,y\n1,0.5\n2,1\n3,0\n", "--family binomial", "no class label"),
        ("g,y\na,0\na,0\nb,1\nb,1\n", "--family binomial", "g separates"),
        ("x,y\n1,0\n2,0\n2,1\n3,1\n", "--family binomial", "x separates"),
    ],
)
def test_refusals(content, options, words, run, write):
    done = run(f"regress {write(content)} {options}")
    assert done.status
    assert words in " ".join(done.err.split())


@pytest.mark.parametrize(
    "damage", [{"classes": ["0"]}, {"family": "poisson"}, {"class_of_label": {}}, {"pure_levels": [["a", "p", 0, 0]]}]
)
def test_a_damaged_model(damage):
    fit_regression(rows_of("binomial"), family="binomial").save("m.json")
    document = json.loads(Path("m.json").read_text())
    document["regression"]["glm"] |= damage
    Path("m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        load_model("m.json")


@pytest.mark.parametrize(("family", "features"), [("binomial", "a"), ("binomial", "g"), ("poisson", "a,b")])
def test_the_plot_labels_the_worst_row(family, features):
    frame = rows_of(family)
    fit = fit_regression(frame, target="y", features=features, family=family)
    means = fit.predict(frame).iloc[:, -1]
    deviances = special.kl_div(frame.y, means) + (special.kl_div(1 - frame.y, 1 - means) if family == "binomial" else 0)
    fit.plot("fit.svg")
    assert f"row {np.argmax(deviances) + 1} " in Path("fit.svg").read_text()
