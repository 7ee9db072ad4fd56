"""Any two options give a usage error or a right result, and neither is ignored."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from normfit import UsageError, fit_regression, fit_svm, load_model
from normfit.fit.folds import Folds
from normfit.options import RegressionOptions, SvmOptions
from normfit.options.declare import flags_of

# A sample is named after its option, and holds whatever that needs beside it.
SHARED = {
    "threads": {"threads": 2},
    "features": {"features": "a,b,c,kind,a:b"},
    "categorical": {"categorical": "c"},
    "where": {"where": "t > 0.7"},
    "by": {"by": "g"},
    "weights": {"weights": "w"},
    "standardize": {"standardize": True},
    "cv": {"cv": 3},
    "seed": {"cv": 3, "seed": 1},
    "cv_group": {"cv": 3, "cv_group": "town"},
    "cv_time": {"cv": 3, "cv_time": "t"},
    "impute": {"impute": True},
}
REGRESS = SHARED | {
    "ignore": {"features": None, "ignore": "g,site,town,w,t,label,b"},
    "target": {"target": "log(y)"},
    "target expression": {"target": "y/t"},
    "baseline": {"baseline": "kind=oak"},
    "intercept": {"intercept": False},
    "degree": {"degree": 2},
    "absorb": {"absorb": "site"},
    "family": {"family": "poisson"},
    "family binomial": {"family": "binomial", "target": "label"},
    "positive": {"family": "binomial", "target": "label", "positive": "no"},
    "offset": {"offset": "log(t)"},
    "ridge": {"ridge": 3.0},
    "lasso": {"lasso": 2.0},
    "method": {"method": "gradient"},
    "robust": {"robust": True},
    "cluster": {"cluster": "town"},
    "hac": {"hac": 2},
    "confidence": {"confidence": 0.8},
    "steps": {"steps": True},
    "diagnose": {"diagnose": True},
    "residuals": {"residuals": True},  # the test chooses the path
    "anova": {"anova": True},
    "hypothesis": {"hypothesis": "a = 1"},
    "metric": {"cv": 3, "metric": "mae"},
}
SVM = SHARED | {
    "ignore": {"features": None, "ignore": "g,site,town,w,t,y,b"},
    "target": {"target": "site"},
    "C": {"C": 0.1},
    "positive": {"target": "label", "positive": "no"},
    "class_weight": {"class_weight": "balanced"},
    "probability": {"probability": True},
    "epsilon": {"epsilon": 0.5, "target": "y"},
    "kernel": {"kernel": "rbf"},
    "gamma": {"kernel": "rbf", "gamma": 0.7},
    "degree": {"kernel": "poly", "degree": 2},
    "coef0": {"kernel": "poly", "coef0": 1.0},
    "tol": {"tol": 1e-5},
    "max_sweeps": {"max_sweeps": 10**6},
    "warm_start": {"warm_start": False},
    "metric": {"cv": 3, "metric": "balanced_accuracy"},
}
SAMPLES = {"regress": REGRESS, "svm": SVM}
FITS = {"regress": fit_regression, "svm": fit_svm}
BASE = {"features": "a,b,c,kind", "threads": 1}
BASES = {"regress": BASE | {"target": "y"}, "svm": BASE | {"target": "label"}}
SAME_OPTIMUM = {"impute", "probability", "threads", "tol", "max_sweeps", "warm_start"}
# Fields that an option changes by doing its work. One that only repeats the option would prove nothing.
FINDINGS = ("weights", "inference", "cross_validation", "steps", "diagnostics", "anova", "hypotheses", "solver")


def table(rows=96):
    random = np.random.default_rng(5)
    frame = pd.DataFrame({"a": random.normal(size=rows), "b": random.uniform(1, 3, rows)})
    for name, levels in {"c": [0, 1, 3], "kind": ["elm", "oak"], "g": ["p", "q"], "site": list("suvv")}.items():
        frame[name] = random.permutation(np.resize(levels, rows))
    frame["town"] = random.choice(list("hijklmno"), rows)
    frame["w"], frame["t"] = random.uniform(0.5, 2, (2, rows))
    frame["label"] = np.where(frame.a + 3 * random.normal(size=rows) > -0.5, "yes", "no")
    frame["y"] = 1 + random.poisson(np.exp(1 + 0.3 * frame.a + 0.4 * frame.b + 0.3 * (frame.site == "u")))
    return frame


TABLE = table()


def rows_of(options):
    return TABLE.query(options["where"]) if "where" in options else TABLE


def findings(result):
    fits = [group.fields for group in result.groups] if hasattr(result, "groups") else [result.to_dict()]
    parts = [part for fit in fits for part in (fit, *fit.get("machines", ()))]
    return repr([[part.get(name) for name in (*FINDINGS, "metrics", "objective")] for part in parts])


@cache
def alone(command, name):
    options = BASES[command] | SAMPLES[command][name]
    return findings(FITS[command](TABLE, **(options | {"residuals": None} if name == "residuals" else options)))


def column(rows, name):
    """A column of the design, from its name in the result."""
    if ":" in name:
        return np.prod([column(rows, part) for part in name.split(":")], axis=0)
    if "=" in name:
        category, level = name.split("=")
        return (rows[category].astype(str) == level).to_numpy(float)
    feature, _, power = name.partition("^")
    return rows[feature].to_numpy(float) ** int(power or 1)


def target_of(rows, options):
    """In the units of a prediction."""
    if options["target"] == "label":
        return (rows.label == options.get("positive", "yes")).to_numpy(float)
    return (rows.y / rows.t if options["target"] == "y/t" else rows.y).to_numpy(float)


def assert_optimal(fit, rows, predictions, options):
    """The predictions come from the weights, and the gradient of the stated objective is 0 there."""
    family = options.get("family", "gaussian")
    design = np.column_stack([column(rows, name) for name in fit.weights])
    weights = np.array([weight or 0.0 for weight in fit.weights.values()])
    precisions = rows.w.to_numpy() if "weights" in options else np.ones(len(rows))
    actual, means = target_of(rows, options), predictions.get("probability", predictions.prediction).to_numpy(float)
    if options["target"] == "log(y)" and family == "gaussian":
        actual, means = np.log(actual), np.log(means)
    linear = {"gaussian": lambda: means, "poisson": lambda: np.log(means), "binomial": lambda: -np.log(1 / means - 1)}
    rest = linear[family]() - design @ weights - (np.log(rows.t.to_numpy()) if "offset" in options else 0)
    residuals = precisions * (actual - means)
    if "absorb" in options:
        for site in set(rows.site):
            assert np.ptp(rest[rows.site == site]) < 1e-8
            assert abs(residuals[rows.site == site].sum()) < 1e-6
    else:
        np.testing.assert_allclose(rest, fit.intercept if options.get("intercept", True) else 0, atol=1e-7)
        assert not options.get("intercept", True) or abs(residuals.sum()) < 1e-4
    units = np.sqrt(np.diag(np.cov(design.T, aweights=precisions, ddof=0))) if "standardize" in options else 1.0
    pull = (design.T @ residuals - options.get("ridge", 0) * units**2 * weights) / units
    threshold = options.get("lasso", 0) / 2
    wanted = np.where(weights == 0, np.clip(pull, -threshold, threshold), threshold * np.sign(weights))
    np.testing.assert_allclose(pull, wanted, atol=1e-4)


def check_regression(result, rows, predictions, options):
    if "by" in options:
        for group in result.groups:
            own = (rows.g == group.key["g"]).to_numpy()
            assert_optimal(group, rows[own], predictions[own], options)
    else:
        assert_optimal(result, rows, predictions, options)
    if "residuals" in options:
        fitted = pd.read_csv(options["residuals"]).fitted
        fitted = np.exp(fitted) if options["target"] == "log(y)" else fitted
        np.testing.assert_allclose(fitted, predictions.get("probability", predictions.prediction), rtol=1e-8)


def check_svm(result, rows, predictions, options):
    fits = [(group, rows.g == group.key["g"]) for group in result.groups] if "by" in options else [(result, rows.w > 0)]
    if "epsilon" in options:
        for fit, own in fits:
            errors = (predictions.prediction - rows.y)[own]
            assert fit.metrics["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
        return
    assert ("probability" in options) == any(name.startswith(("probability", "p_")) for name in predictions)
    is_right = predictions.prediction.to_numpy() == rows[options["target"]].to_numpy()
    for fit, own in fits:
        precisions = rows.w[own] if "weights" in options else None
        accuracies = is_right[own].mean(), np.average(is_right[own], weights=precisions)
        assert any(fit.metrics["accuracy"] == pytest.approx(accuracy) for accuracy in accuracies)


def pairs(command):
    """But for those whose samples give one option two values, or of which one holds the other."""
    for (first, one), (second, other) in combinations(SAMPLES[command].items(), 2):
        agree = all(one[name] == other[name] for name in one.keys() & other.keys())
        if agree and one | other not in (one, other):
            yield command, first, second


@pytest.mark.parametrize(("command", "options"), [("regress", RegressionOptions), ("svm", SvmOptions)])
def test_every_option_has_a_sample(command, options):
    assert {name.split()[0] for name in SAMPLES[command]} == set(flags_of(options))


@pytest.mark.parametrize(("command", "first", "second"), [*pairs("regress"), *pairs("svm")])
def test_a_pair_is_refused_or_right(command, first, second, tmp_path):
    options = BASES[command] | SAMPLES[command][first] | SAMPLES[command][second]
    if "residuals" in options:
        options["residuals"] = tmp_path / "residuals.csv"
    try:
        result = FITS[command](TABLE, **options)
    except UsageError:
        assert command == "regress" or "epsilon" in options or {first, second} == {"cv_group", "cv_time"}
        return
    assert result.target in str(result)
    rows = rows_of(options)
    result.save(tmp_path / "model.json")
    predictions = load_model(tmp_path / "model.json").predict(rows, threads=1)
    (check_regression if command == "regress" else check_svm)(result, rows, predictions, options)
    for added, other in ((first, second), (second, first)):
        if added == "threads":
            assert findings(result) == alone(command, other)
        elif added not in {*SAME_OPTIMUM, "residuals"}:
            assert findings(result) != alone(command, other), f"{added} is ignored"


@pytest.mark.parametrize("kind", ["absorb", "lasso", "ridge", "method", "family", "absorb lasso"])
@pytest.mark.parametrize("terms", [("offset",), ("target expression",), ("offset", "target"), ("offset", "weights")])
def test_held_out_scores_are_those_of_refitting(kind, terms):
    options = dict(BASES["regress"])
    for name in (*kind.split(), *terms):
        options |= REGRESS[name]
    if kind == "family" and options["target"] != "y":
        options["target"] = "y+1"
    folds = Folds.of(RegressionOptions(cv=3)).of_rows(0, len(TABLE))
    held_out = np.empty(len(TABLE))
    for fold in range(3):
        held_out[folds == fold] = (
            fit_regression(TABLE[folds != fold], **options).predict(TABLE[folds == fold]).prediction
        )
    errors = held_out - target_of(TABLE, options) - (options["target"] == "y+1")
    scores = fit_regression(TABLE, cv=3, **options).cross_validation
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-6)
    assert scores["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-6)


@pytest.mark.parametrize("search", [{"lasso": "auto"}, {"lasso": "0,5,50", "ridge": "0,2", "cv": 3}])
def test_a_lasso_is_chosen_beside_fixed_effects(search):
    options = BASES["regress"] | {"absorb": "site", "standardize": True, "weights": "w", "degree": 2}
    result = fit_regression(TABLE, **options, **search)
    best = min(result.cross_validation["candidates"], key=lambda candidate: candidate["score"])
    assert (result.lasso, result.ridge) == (best["lasso"], best.get("ridge", 0))
    assert_optimal(result, TABLE, result.predict(TABLE), options | {"lasso": result.lasso, "ridge": result.ridge})


@pytest.mark.parametrize("role", ["absorb", "by", "weights", "cluster"])
def test_a_libsvm_column_with_another_role_is_no_feature(role, tmp_path):
    path = tmp_path / "rows.svm"
    path.write_text("".join(f"{row.y} 1:{row.a} 2:{row.c + 1} 3:{row.b}\n" for row in TABLE.itertuples()))
    result = fit_regression(path, **{role: "x2"})
    assert list((result.groups[0] if role == "by" else result).weights) == ["x1", "x3"]
    result.save(tmp_path / "model.json")
    named = fit_regression(path, features="x1,x3", **{role: "x2"})
    np.testing.assert_allclose(load_model(tmp_path / "model.json").predict(path), named.predict(path))
