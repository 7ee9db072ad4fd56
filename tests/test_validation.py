"""Folds by group and in time, the spread of scores, and the search for a ridge, against refits written here."""

import numpy as np
import pandas as pd
import pytest

from normfit import InputError, UsageError, fit_regression, fit_svm
from normfit.fit.glm_plot_data import sample_points
from normfit.fit.plot_data import sample_residuals

FEATURES = ["a", "b"]
KINDS = {
    "normal": {},
    "gradient": {"method": "gradient"},
    "lasso": {"lasso": 1e-9},
    "lasso scored from rows": {"lasso": 1e-9, "metric": "mae"},
}


def panel():
    """Four firms in twelve years, two rows of each, shuffled."""
    random = np.random.default_rng(3)
    firm, year = np.tile(np.arange(4), 24), np.repeat(np.arange(2000, 2012), 8)
    a, b, noise = random.normal(size=(3, 96))
    frame = pd.DataFrame({"firm": [f"firm{one}" for one in firm], "year": year, "a": a, "b": b})
    frame["y"] = 20 + a - 2 * b + firm + noise
    frame["count"] = random.poisson(np.exp(1 + a / 2))
    frame["label"] = np.where(a + noise > 0, "yes", "no")
    return frame.sample(frac=1, random_state=1).reset_index(drop=True)


def splits(frame, how):
    """The options, and each fold's training and held-out rows."""
    if how == "group":
        return {"cv": 4, "cv_group": "firm"}, [(frame.firm != one, frame.firm == one) for one in set(frame.firm)]
    starts = (2003, 2006, 2009)
    return {"cv": 3, "cv_time": "year"}, [(frame.year < at, frame.year.between(at, at + 2)) for at in starts]


def refit_errors(design, target, folds):
    design, target = np.column_stack([np.ones(len(design)), design]).astype(float), np.asarray(target)
    return [target[out] - design[out] @ np.linalg.lstsq(design[inside], target[inside])[0] for inside, out in folds]


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("how", ["group", "time"])
def test_least_squares_equals_refits(any_blocks, how, kind):
    frame = panel()
    options, folds = splits(frame, how)
    errors = refit_errors(frame[FEATURES], frame.y, folds)
    fit = fit_regression(frame, target="y", features=FEATURES, **options, **KINDS[kind])
    held_out = fit.cross_validation
    by_fold = [np.abs(own).mean() if held_out["metric"] == "mae" else rmse(own) for own in errors]
    assert held_out["rmse"] == pytest.approx(rmse(np.concatenate(errors)))
    assert sorted(held_out["fold_scores"]) == pytest.approx(sorted(by_fold))
    assert held_out["score_sd"] == pytest.approx(np.std(by_fold, ddof=1))
    assert not fit.warnings
    assert np.sort(sample_residuals(fit).residuals) == pytest.approx(np.sort(np.concatenate(errors)), abs=1e-6)


@pytest.mark.parametrize(("how", "absorbed"), [("group", "year"), ("time", "firm")])
@pytest.mark.parametrize("lasso", [None, 1e-9])
def test_absorbed_effects_equal_refits_with_dummies(any_blocks, how, absorbed, lasso):
    frame = panel()
    options, folds = splits(frame, how)
    errors = refit_errors(frame[FEATURES].join(pd.get_dummies(frame[absorbed])), frame.y, folds)
    fit = fit_regression(frame, target="y", features=FEATURES, absorb=absorbed, lasso=lasso, **options)
    assert fit.cross_validation["rmse"] == pytest.approx(rmse(np.concatenate(errors)))
    assert rmse(sample_residuals(fit).residuals) == pytest.approx(rmse(np.concatenate(errors)))


@pytest.mark.parametrize("how", ["group", "time"])
def test_poisson_equals_refits(any_blocks, how):
    frame = panel()
    options, folds = splits(frame, how)
    model = {"target": "count", "features": FEATURES, "family": "poisson"}
    errors = []
    for inside, out in folds:
        part = fit_regression(frame[inside], **model)
        errors += list(frame["count"][out] - np.exp(part.intercept + frame[FEATURES][out] @ pd.Series(part.weights)))
    fit = fit_regression(frame, **model, **options)
    points, _ = sample_points(fit)
    assert fit.cross_validation["rmse"] == pytest.approx(rmse(errors))
    assert rmse(points.outcomes - points.means) == pytest.approx(rmse(errors))


@pytest.mark.parametrize("how", ["group", "time"])
def test_svm_equals_refits(how):
    frame = panel()
    options, folds = splits(frame, how)
    model = {"target": "label", "features": FEATURES}
    hits = []
    for inside, out in folds:
        part = fit_svm(frame[inside], **model)
        scores = part.intercept + frame[FEATURES][out] @ pd.Series(part.weights)
        hits += list((scores > 0) == (frame.label[out] == "yes"))
    held_out = fit_svm(frame, **model, **options).cross_validation
    assert held_out["accuracy"] == pytest.approx(np.mean(hits))
    assert np.mean(held_out["fold_scores"]) == pytest.approx(np.mean(hits))  # the folds are of one size
    assert np.sum(held_out["confusion"]["counts"]) == len(hits)


def test_clusters_are_the_groups_unless_time_is_given():
    frame = panel()
    for how, given in (("group", {"cv": 4}), ("time", {"cv": 3, "cv_time": "year"})):
        errors = refit_errors(frame[FEATURES], frame.y, splits(frame, how)[1])
        fit = fit_regression(frame, target="y", features=FEATURES, cluster=["firm", "year"], **given)
        assert fit.cross_validation["rmse"] == pytest.approx(rmse(np.concatenate(errors)))


@pytest.mark.parametrize(
    ("times", "starts"),
    [([1] * 9 + [2, 3, 4], (2, 3)), ([1, 2, 3] + [4] * 9, (3, 4)), ([1] * 3 + [2] * 5 + [3, 3, 4, 5], (2, 3))],
)
def test_rows_of_one_date_stay_on_one_side_of_a_cut(run, times, starts):
    frame = pd.DataFrame({"day": [f"{time} Feb 2024" for time in times], "one": 1, "y": np.arange(12.0) ** 2})
    frame[::-1].to_csv("in.csv", index=False)
    times, (first, second) = np.array(times), starts
    folds = [(times < first, (times >= first) & (times < second)), (times < second, times >= second)]
    held_out = run("regress in.csv --no-intercept --cv 2 --cv-time day --json").json["cross_validation"]
    assert held_out["fold_scores"] == pytest.approx([rmse(own) for own in refit_errors(frame[[]], frame.y, folds)])


def test_a_level_is_unscored_only_in_the_part_where_it_first_comes():
    frame = panel()
    frame.loc[(frame.firm == "firm3") & (frame.year >= 2005), "firm"] = "newcomer"
    fit = fit_regression(frame, target="y", features=["a", "firm"], cv=3, cv_time="year")
    assert [notice.message[:25] for notice in fit.warnings] == ["--cv left 2 rows unscored"]


def test_each_group_of_by_has_its_own_folds():
    frame = panel()
    options = {"target": "y", "features": FEATURES, "cv": 3, "cv_group": "year"}
    for group in fit_regression(frame, by="firm", **options).groups:
        alone = fit_regression(frame[frame.firm == group.key["firm"]], **options)
        assert group.cross_validation["fold_scores"] == pytest.approx(alone.cross_validation["fold_scores"])


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"cv": 5, "cv_group": "firm"}, InputError, "only 4 groups"),
        ({"cv": 12, "cv_time": "year"}, InputError, "13 different values"),
        ({"cv": 2, "cv_time": "firm"}, InputError, "needs numbers"),
        ({"cv": 2, "cluster": "firm", "absorb": "firm"}, UsageError, "whole levels of firm"),
        ({"cv": 2, "cv_time": "year", "absorb": "year"}, UsageError, "whole levels of year"),
        ({"cv": 2, "cv_group": "firm", "by": "firm"}, UsageError, "--by"),
        ({"cv": 2, "cv_group": "firm", "features": "a,firm"}, InputError, "never saw"),
        ({"ridge": "auto", "lasso": 1}, UsageError, "without a lasso"),
        ({"ridge": "auto", "robust": True}, UsageError, "standard errors"),
    ],
)
def test_refusals(options, error, says):
    with pytest.raises(error, match=says):
        fit_regression(panel(), **{"target": "y", "features": FEATURES, **options})


def test_a_log_target_is_scored_on_both_scales():
    frame = panel()
    options, folds = splits(frame, "group")
    errors = np.concatenate(refit_errors(frame[FEATURES], np.log(frame.y), folds))
    fit = fit_regression(frame, target="log(y)", features=FEATURES, **options)
    assert fit.cross_validation["log_r_squared"] == pytest.approx(1 - rmse(errors) ** 2 / np.log(frame.y).var(ddof=0))


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "gradient"}, {"absorb": "firm"}, {"standardize": True}, {"target": "label", "family": "binomial"}],
)
def test_auto_ridge_scores_as_well_as_a_wide_list(options):
    options = {"target": "y", "features": "a,b,a^2,b^2,a:b", **options}
    auto = fit_regression(panel(), ridge="auto", **options)
    listed = fit_regression(panel(), ridge=list(10.0 ** np.arange(-5, 6)), cv=5, **options).cross_validation
    assert auto.cross_validation[listed["metric"]] <= listed[listed["metric"]] * (1 + 1e-5)
    assert auto.weights == pytest.approx(fit_regression(panel(), ridge=auto.ridge, **options).weights)


def test_auto_ridge_widens_in_both_directions():
    frame = panel()
    exact = fit_regression(frame.assign(y=frame.a + 1e-4 * frame.b), target="y", features="a", ridge="auto")
    assert exact.ridge < 1e-5 * len(frame)
    # A slope that turns round between the groups only misleads.
    frame["y"] = np.where(frame.year < 2006, frame.a, -frame.a)
    frame["half"] = frame.year < 2006
    useless = fit_regression(frame, target="y", features="a", ridge="auto", cv=2, cv_group="half")
    assert useless.ridge > 1e3 * len(frame)


def test_the_report_says_how_the_folds_were_cut(run):
    panel().to_csv("in.csv", index=False)
    assert "4 folds of whole groups of firm" in run("regress in.csv -y y -x a --cluster firm --cv 4").out
    assert "3 folds in order of year" in run("svm in.csv -y label -x a --cv 3 --cv-time year").out
