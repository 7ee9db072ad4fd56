"""--impute gives the fit that a table filled in by hand would get, and every new row a prediction."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from normfit import InputError, fit_regression, fit_svm, load_model
from normfit.fit.folds import Folds

KINDS = [
    {},
    {"ridge": 2, "standardize": True},
    {"lasso": 0.05},
    {"method": "gradient"},
    {"absorb": "site"},
    {"weights": "w", "cluster": "site"},
    {"target": "count", "family": "poisson"},
    {"target": "label", "family": "binomial"},
    {"features": "log(a),b^2,b,(a/b),kind:b"},
]


def gappy(rows=120, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": random.uniform(1, 9, rows),
            "b": random.uniform(1, 3, rows),
            "kind": random.choice(["oak", "elm", "ash"], rows),
            "site": random.choice(["s1", "s2", "s3"], rows),
            "w": random.uniform(0.5, 2, rows),
        }
    )
    frame["y"] = frame.a - frame.b + (frame.kind == "oak") + random.normal(size=rows)
    frame["count"] = random.poisson(np.exp(frame.a / 5))
    frame["label"] = np.where(frame.y + 3 * random.normal(size=rows) > 3, "yes", "no")
    for name in ("a", "b", "kind"):
        frame.loc[random.random(rows) < 0.2, name] = np.nan
    return frame


def by_hand(frame, training=None, level="unknown"):
    means = (frame if training is None else training)[["a", "b"]].mean()
    return frame.fillna({**means, "kind": level})


def regress(frame, **options):
    return fit_regression(frame, **{"target": "y", "features": "a,b,kind", **options})


def classify(frame, **options):
    return fit_svm(frame, **{"target": "label", "features": "a,b,kind", "tol": 1e-9, **options})


def predicted(fit, frame):
    columns = fit.predict(frame)
    return np.asarray(columns[next(name for name in ("score", "probability", "prediction") if name in columns)], float)


@pytest.mark.parametrize("options", KINDS)
def test_each_kind_equals_the_table_filled_by_hand(options, any_blocks):
    frame, new = gappy(), gappy(30, seed=1)
    fit, plain = regress(frame, impute=True, **options), regress(by_hand(frame), **options)
    assert fit.rows == {"used": 120, "dropped": 0}
    assert list(fit.weights.values()) == pytest.approx(list(plain.weights.values()), rel=1e-6, abs=1e-8)
    fit.save("m.json")
    assert predicted(load_model("m.json"), new) == pytest.approx(predicted(plain, by_hand(new, frame)), rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_svm_equals_the_table_filled_by_hand(kernel):
    frame, new = gappy(), gappy(30, seed=1)
    fit, plain = classify(frame, impute=True, kernel=kernel), classify(by_hand(frame), kernel=kernel)
    assert predicted(fit, new) == pytest.approx(predicted(plain, by_hand(new, frame)), abs=1e-4)
    assert predicted(fit, new.assign(kind="yew")) == pytest.approx(predicted(fit, new.assign(kind=None)))


def test_rows_without_target_weight_or_group_are_dropped():
    frame = gappy()
    frame.loc[0, "y"] = frame.loc[1, "w"] = frame.loc[2, "site"] = np.nan
    frame.loc[:2, "a"] = 1000.0
    fit = regress(frame, features="a,w,site", weights="w", cluster="site", impute=True)
    assert fit.rows == {"used": 117, "dropped": 3}
    assert fit.model.encoding.imputation.means["a"] == pytest.approx(frame.a[3:].mean())


@pytest.mark.parametrize("options", [{"features": "a*kind*site"}, {"features": "a", "absorb": "kind,site"}])
def test_a_missing_or_unseen_level_gets_the_training_shares(options):
    frame = by_hand(gappy())
    fit = regress(frame, impute=True, **options)
    every = frame[["kind"]].drop_duplicates().merge(frame[["site"]].drop_duplicates(), how="cross").assign(a=2.0)
    shares = every.kind.map(frame.kind.value_counts(True)) * every.site.map(frame.site.value_counts(True))
    new = pd.DataFrame({"a": 2.0, "kind": [None, "yew", "oak"], "site": ["s9", None, "s1"]})
    known = predicted(regress(frame, **options), new[2:])[0]
    assert predicted(fit, new) == pytest.approx([shares @ predicted(fit, every)] * 2 + [known])


def test_a_level_with_one_outcome_has_no_share():
    frame = pd.DataFrame({"k": list("aaabbbcc"), "y": [1, 0, 0, 1, 1, 0, 1, 1]})
    fit = fit_regression(frame, family="binomial", impute=True, baseline="k=a")
    assert predicted(fit, pd.DataFrame({"k": ["new"]})) == pytest.approx([0.5])


def test_each_group_has_its_own_means(any_blocks):
    frame, new = gappy(), gappy(30, seed=1)
    features = 'a,b,(kind=="oak")'
    regress(frame, by="site", features=features, impute=True).save("m.json")
    got = predicted(load_model("m.json"), new)
    for site, own in frame.groupby("site"):
        rows = (new.site == site).to_numpy()
        assert got[rows] == pytest.approx(predicted(regress(by_hand(own), features=features), by_hand(new[rows], own)))


def test_a_column_without_values_has_no_mean():
    frame = gappy()
    frame.loc[frame.site == "s2", "a"] = np.nan
    assert "a has no value" in regress(frame, by="site", impute=True).groups[1].error


def test_an_expression_that_is_undefined_at_the_mean(write):
    with pytest.raises(InputError, match=r"at the mean.*divides by 0"):
        fit_regression(write("x,y\n-1,1\n1,2\n,3\n"), features="(1/x)", impute=True)


def test_a_target_is_never_scored_on_filled_values(run, write):
    write("x,y\n1,1\n2,3\n3,2\n,5\n5,4\n")
    assert run("regress in.csv -y (y-x) -x x --impute --save m.json --json").json["rows"]["used"] == 4
    with_gap = run("predict m.json in.csv --json").json
    write("x,y\n1,1\n2,3\n3,2\n5,4\n", "whole.csv")
    without = run("predict m.json whole.csv --json").json
    assert with_gap["rows"]["used"] == 5
    assert with_gap["metrics"]["rmse"] == pytest.approx(without["metrics"]["rmse"])


def test_the_reports_say_what_was_filled(run, write):
    write("x,k,y\n1,a,1\n2,b,3\n,a,2\n6,NA,5\n3,b,4\n3,a,7\n")
    notes = run("regress in.csv --impute --save m.json --json").json["input"]["notes"]
    assert notes == ["filled in x (1 row, mean 3), k (1 row, level (missing))"]
    write("x,k\n,a\n1,z\n1,a\n", "new.csv")
    (warning,) = run("predict m.json new.csv --json").json["warnings"]
    assert warning["code"] == "imputed"
    assert "2 rows" in warning["message"]
    assert "k=z" in warning["message"]


def test_a_code_for_no_value_is_still_suspected():
    frame = gappy()
    frame.loc[:3, "a"] = -999
    assert "suspect_value" in [notice.code for notice in regress(frame, impute=True).warnings]


@pytest.mark.parametrize(
    "damage", [{"means": {}}, {"shares": {"kind": {"yew": 1}}}, {"shares": {"kind": {"oak": 0.5}}}]
)
def test_a_damaged_model(damage):
    regress(gappy(), impute=True).save("m.json")
    document = json.loads(Path("m.json").read_text())
    document["encoding"]["imputation"] |= damage
    Path("m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged model"):
        load_model("m.json")


def assigned_folds(rows, count):
    return Folds(count, 0, "rmse").of_rows(0, rows)


@pytest.mark.parametrize("options", KINDS)
def test_each_fold_of_a_regression_learns_from_its_own_rows(options, many_blocks):
    frame = gappy(60)
    frame.loc[0, "a"] = 40.0  # so that a mean of all the rows would show
    folds, expected = assigned_folds(60, 3), np.zeros(60)
    for fold in range(3):
        training = frame[folds != fold]
        fit = regress(by_hand(training), **options)
        expected[folds == fold] = predicted(fit, by_hand(frame[folds == fold], training))
    validation = regress(frame, impute=True, cv=3, **{**options, "cluster": None}).cross_validation
    if options.get("family") == "binomial":
        losses = -np.log(np.where(frame.label == "yes", expected, 1 - expected))
        assert validation["log_loss"] == pytest.approx(losses.mean())
    else:
        errors = frame[options.get("target", "y")] - expected
        assert validation["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))


def test_folds_in_time_learn_from_earlier_rows_alone():
    frame = gappy(60).assign(t=np.arange(60.0))
    errors = []
    for first in (20, 40):
        earlier, part = frame[:first], frame[first : first + 20]
        errors += list(part.y - predicted(regress(by_hand(earlier)), by_hand(part, earlier)))
    validation = regress(frame, impute=True, cv=2, cv_time="t").cross_validation
    assert validation["mae"] == pytest.approx(np.abs(errors).mean())


def test_a_level_of_one_fold_is_scored_by_the_shares():
    frame = pd.DataFrame({"k": list("aaaabbbbz"), "y": np.arange(9.0)})
    fit = fit_regression(frame, cv=9, impute=True, baseline="k=z")
    means = [(frame.y[frame.k == k].sum() - y) / 3 for k, y in zip(frame.k[:8], frame.y[:8], strict=True)]
    assert fit.cross_validation["mae"] == pytest.approx(np.abs(frame.y - [*means, 3.5]).mean())
    assert "unseen_category" not in [notice.code for notice in fit.warnings]


def test_a_search_is_scored_as_its_choice_alone_would_be():
    fit = regress(gappy(40), impute=True, lasso="auto", cv=2)
    alone = regress(gappy(40), impute=True, lasso=fit.lasso, cv=2)
    assert fit.cross_validation["rmse"] == pytest.approx(alone.cross_validation["rmse"])
    assert fit.weights == pytest.approx(alone.weights)


def test_each_fold_of_an_svm_learns_from_its_own_rows(any_blocks):
    frame = gappy(60)
    frame.loc[0, ["a", "kind"]] = 400.0, "yew"
    is_yes = (frame.label == "yes").to_numpy()
    folds, scores = Folds(3, 0, "auc").stratified(is_yes.astype(int)), np.zeros(60)
    for fold in range(3):
        scores[folds == fold] = predicted(classify(frame[folds != fold], impute=True), frame[folds == fold])
    validation = classify(frame, impute=True, cv=3).cross_validation
    assert validation["accuracy"] == pytest.approx(((scores > 0) == is_yes).mean())
    assert validation["auc"] == pytest.approx((scores[is_yes, None] > scores[~is_yes]).mean(), abs=2e-3)


def test_each_fold_of_a_support_vector_regression_learns_from_its_own_rows():
    frame, options = gappy(60), {"target": "y", "epsilon": 0.1, "impute": True}
    frame.loc[0, "a"] = 40.0
    folds, expected = assigned_folds(60, 3), np.zeros(60)
    for fold in range(3):
        expected[folds == fold] = predicted(classify(frame[folds != fold], **options), frame[folds == fold])
    validation = classify(frame, cv=3, **options).cross_validation
    assert validation["mae"] == pytest.approx(np.abs(frame.y - expected).mean(), rel=1e-3)
