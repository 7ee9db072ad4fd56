"""Probabilities, thresholds, and the metrics that go with them."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from sklearn import metrics as reference
from sklearn.svm import SVC

import normfit
from normfit.fit.folds import Folds, Split
from normfit.fit.svm_probability import _splits_within
from normfit.svm.probability import couple, fit_sigmoid


def blobs(classes="ab", rows=90, seed=0):
    generator = np.random.default_rng(seed)
    codes = np.arange(rows) % len(classes)
    points = generator.normal(size=(rows, 2)) + 1.2 * np.c_[codes, codes % 2]
    return pd.DataFrame({"u": points[:, 0], "v": points[:, 1], "y": np.array(list(classes))[codes]})


def platt(scores, is_positive, weights=None):
    positives, negatives = is_positive.sum(), (~is_positive).sum()
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = np.c_[scores, np.ones(len(scores))]
    weights = 1 if weights is None else weights
    return optimize.root(lambda point: design.T @ (weights * (special.expit(design @ point) - targets)), [0, 0]).x


def peer_scores(frame, training, held_out, C=1):
    points, labels = frame[["u", "v"]].to_numpy(), frame["y"].to_numpy()
    machine = SVC(kernel="linear", C=C, tol=1e-9).fit(points[training], labels[training])
    return machine.decision_function(points[held_out])


def peer_sigmoid(frame, rows, folds, C=1):
    held_out = [rows[folds[rows] == fold] for fold in np.unique(folds[rows])]
    scores = [peer_scores(frame, np.setdiff1d(rows, part), part, C) for part in held_out]
    return platt(np.concatenate(scores), frame["y"].to_numpy()[np.concatenate(held_out)] == "b")


def folds_of(frame, count):
    return Folds(count, 0, "accuracy").stratified((frame["y"] == "b").to_numpy().astype(int))


def test_separated_scores_meet_platts_targets():
    slope, intercept = fit_sigmoid(np.array([-1.0, -1, -1, 1, 1]), np.arange(5) > 2)
    assert special.expit([intercept - slope, intercept + slope]) == pytest.approx([1 / 5, 3 / 4])


def test_weighted_sigmoid_solves_the_likelihood_equations():
    generator = np.random.default_rng(1)
    scores, weights = generator.normal(size=200), generator.uniform(0.1, 9, 200)
    is_positive = scores + generator.normal(size=200) > 1
    assert fit_sigmoid(scores, is_positive, weights) == pytest.approx(platt(scores, is_positive, weights))


@pytest.mark.parametrize("scores", [[2.0, 2, 2, 2], [1.0, 1, -1, -1]])
def test_useless_scores_give_the_base_rate(scores):
    assert fit_sigmoid(np.array(scores), np.arange(4) > 1) == (0, 0)


def test_coupling_recovers_consistent_pairs():
    truth = np.random.default_rng(2).dirichlet(np.ones(4), 20)
    pairs = list(combinations(range(4), 2))
    pairwise = np.column_stack([truth[:, j] / (truth[:, i] + truth[:, j]) for i, j in pairs])
    assert couple(pairwise, pairs, 4) == pytest.approx(truth)


@pytest.mark.parametrize("C", [[1], [1, 0.02]])
def test_the_sigmoid_is_fitted_to_held_out_scores_of_the_last_C(C):
    frame = blobs()
    predicted = normfit.fit_svm(frame, probability=True, C=C).predict(frame)
    slope, intercept = peer_sigmoid(frame, np.arange(90), folds_of(frame, 5), C[-1])
    expected = special.expit(slope * predicted["score"].to_numpy() + intercept)
    assert predicted["probability"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_held_out_log_loss_uses_sigmoids_learnt_within_each_fold():
    frame = blobs()
    folds, probabilities = folds_of(frame, 3), np.empty(90)
    for fold in range(3):
        training, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        slope, intercept = peer_sigmoid(frame, training, folds, 0.3)
        probabilities[held_out] = special.expit(slope * peer_scores(frame, training, held_out, 0.3) + intercept)
    validation = normfit.fit_svm(frame, probability=True, cv=3, C=0.3).cross_validation
    assert validation["log_loss"] == pytest.approx(reference.log_loss(frame["y"], probabilities), rel=1e-4)
    assert normfit.fit_svm(frame, probability=True, cv=2).cross_validation["log_loss"] is None


def test_inner_folds_in_time_learn_only_from_the_past():
    splits = [Split(np.arange(end), np.array([end])) for end in range(1, 12)]
    inner = _splits_within(np.arange(11), splits)
    assert [(one.training.tolist(), one.held_out.tolist()) for one in inner] == [
        (list(range(start)), [start, start + 1]) for start in (1, 3, 5, 7, 9)
    ]


@pytest.mark.parametrize("command", ["svm --probability --class-weight a=2", "regress --family binomial"])
def test_threshold_moves_decisions_and_metrics(run, command, many_blocks):
    frame = blobs().round(0)  # with tied scores
    frame.to_csv("in.csv", index=False)
    run(f"{command} in.csv --save m.json")
    result = run("predict m.json in.csv --threshold 0.15 --json").json
    rows, metrics, actual = pd.DataFrame(result["predictions"]), result["metrics"], frame["y"] == "b"
    decided = rows["probability"] >= 0.15
    assert (decided != (rows["probability"] >= 0.5)).any()
    assert ((rows["prediction"] == "b") == decided).all()
    assert metrics["f1"] == pytest.approx(reference.f1_score(actual, decided))
    assert metrics["log_loss"] == pytest.approx(reference.log_loss(actual, rows["probability"]))
    assert metrics["average_precision"] == pytest.approx(reference.average_precision_score(actual, rows["probability"]))


def test_many_classes_are_saved_and_predicted(run):
    frame = blobs("abc")
    frame.to_csv("in.csv", index=False)
    fit = run("svm in.csv --probability --kernel rbf --save m.json --json").json
    result = run("predict m.json in.csv --json").json
    rows = pd.DataFrame(result["predictions"])
    loss = reference.log_loss(frame["y"], rows[["p_a", "p_b", "p_c"]])
    assert [fit["metrics"]["log_loss"], result["metrics"]["log_loss"]] == pytest.approx([loss, loss])
    assert loss < 0.7 * np.log(3)
    assert result["metrics"]["f1"] == pytest.approx(reference.f1_score(frame["y"], rows["prediction"], average="macro"))


def test_groups_with_different_classes_share_columns():
    parts = {"one": blobs("ac"), "two": blobs("abc")}
    frame = pd.concat([part.assign(g=name) for name, part in parts.items()], ignore_index=True)
    rows = normfit.fit_svm(frame, target="y", by="g", probability=True).predict(frame)
    alone = normfit.fit_svm(parts["one"], probability=True).predict(parts["one"])
    assert rows["p_c"][:90].to_numpy() == pytest.approx(alone["probability"].to_numpy())
    assert (rows["p_b"][:90] == 0).all()
    loss = reference.log_loss(frame["y"], rows[["p_a", "p_b", "p_c"]])
    assert rows.attrs["metrics"]["log_loss"] == pytest.approx(loss)


def test_threshold_in_python_and_by_group():
    frame = blobs().assign(g=np.arange(90) // 45)
    rows = normfit.fit_svm(frame, target="y", by="g", probability=True).predict(frame, threshold=0.8)
    assert ((rows["prediction"] == "b") == (rows["probability"] >= 0.8)).all()


@pytest.mark.parametrize("command", ["svm", "regress", "regress --family binomial"])
def test_metrics_say_how_many_rows_they_cover(run, write, command):
    write("x,y\n1,0\n2,0\n3,1\n4,0\n5,1\n6,1\n")
    write("x,y\n1,0\n,1\n6,1\n4,\n,0\n", "new.csv")
    run(f"{command} in.csv --save m.json")
    assert run("predict m.json new.csv --json").json["metrics"]["rows"] == 2
    assert "(2 of 5 rows)" in run("predict m.json new.csv").err


@pytest.mark.parametrize(
    ("command", "classes", "threshold", "fix"),
    [
        ("svm", "ab", "0.3", "--probability"),
        ("svm --probability", "abc", "0.3", "--positive"),
        ("regress -y u", "ab", "0.3", "--family binomial"),
        ("svm --probability", "ab", "30", "between 0 and 1"),
    ],
)
def test_threshold_is_refused_with_the_fix(run, command, classes, threshold, fix):
    blobs(classes).to_csv("in.csv", index=False)
    run(f"{command} in.csv --save m.json")
    done = run(f"predict m.json in.csv --threshold {threshold}")
    assert done.status == 2
    assert fix in " ".join(done.err.split())


def test_a_class_of_one_row_is_named(run, write):
    write("x,y\n1,a\n2,a\n3,b\n4,b\n5,rare\n")
    done = run("svm in.csv --probability")
    assert done.status == 1
    assert "Too few have rare:" in " ".join(done.err.split())


@pytest.mark.parametrize("sigmoids", [[], [[1, 0], [1, 0]], [[1]], [[-1, 0]]])
def test_damaged_sigmoids(run, sigmoids):
    blobs().to_csv("in.csv", index=False)
    run("svm in.csv --probability --save m.json")
    document = json.loads(Path("m.json").read_text())
    document["svm"]["sigmoids"] = sigmoids
    Path("m.json").write_text(json.dumps(document))
    assert "damaged model" in run("predict m.json in.csv").err


def test_the_plot_has_the_roc_curve_of_held_out_scores():
    from matplotlib.figure import Figure

    from normfit.report.plot_svm import draw_svm

    frame, figure = blobs(), Figure(layout="constrained")
    draw_svm(figure, normfit.fit_svm(frame, probability=True))
    folds, scores = folds_of(frame, 5), np.empty(90)
    for fold in range(5):
        scores[folds == fold] = peer_scores(frame, folds != fold, folds == fold)
    expected = np.column_stack(reference.roc_curve(frame["y"] == "b", scores, drop_intermediate=False)[:2])
    assert figure.axes[-1].lines[-1].get_xydata() == pytest.approx(expected)
