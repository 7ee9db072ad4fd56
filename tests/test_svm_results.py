"""What a user sees of an SVM: the path over C, row weights, warnings, the report and the picture."""

import io
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from normfit import InputError, UsageError, fit_svm
from normfit.fit.folds import Folds
from normfit.fit.vote_regions import vote_regions
from normfit.numerics.matrix import Matrix
from normfit.report.plot_svm import draw_svm
from normfit.report.svm import print_svm
from normfit.report.text import Printer

LINE = pd.DataFrame({"x": [-4, -2, 2, 4, 1, 0.5], "y": [-1, -1, 1, 1, 1, -1]})


def blobs(rows=90, classes=2, columns=2, spread=1.0):
    random = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    angles = 2 * np.pi * labels / classes
    points = spread * random.normal(size=(rows, columns))
    points[:, :2] += np.column_stack([np.cos(angles), np.sin(angles)])
    return pd.DataFrame(points).add_prefix("x").assign(y=labels)


def weighted_blobs(**shape):
    table = blobs(**shape)
    return table.assign(w=np.random.default_rng(1).integers(0, 4, len(table)))


def report(fit):
    stream = io.StringIO()
    print_svm(Printer(stream), fit, 0, False)
    return stream.getvalue()


def picture(fit):
    figure = Figure()
    draw_svm(figure, fit)
    return figure


def warnings(fit, code):
    return [notice for notice in fit.warnings if notice.code == code]


def test_the_path_keeps_the_order_given_and_ends_in_the_result():
    fit = fit_svm(LINE, C=[math.inf, 100, 0.25])
    # Apart, the classes meet at 0.5 and 1, so w = 4. At C = 0.25, w = 1/2 and the slacks sum to 7/4.
    assert [step["C"] for step in fit.path] == [None, 100, 0.25]
    assert [step["objective"] for step in fit.path] == pytest.approx([8, 8, 0.5625])
    assert [step["margin_width"] for step in fit.path] == pytest.approx([0.5, 0.5, 4])
    assert [step["accuracy"] for step in fit.path] == pytest.approx([1, 1, 5 / 6])
    assert (fit.C, fit.weights["x"]) == pytest.approx((0.25, 0.5))
    assert fit.slack_counts == fit.path[-1]["slack_counts"]
    assert "Each value of C" in report(fit)


def test_one_value_or_a_choice_has_no_path_and_several_gammas_need_folds():
    assert fit_svm(LINE).to_dict()["path"] is None
    assert fit_svm(blobs(), C=[1, 2], cv=2).path is None
    with pytest.raises(UsageError, match="--gamma need --cv"):
        fit_svm(LINE, kernel="rbf", gamma=[1, 2])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_path_of_three_classes_sums_the_fits_of_each_pair(kernel):
    table = blobs(classes=3)
    for step in fit_svm(table, C=[10, 0.1], kernel=kernel).path:
        alone = fit_svm(table, C=step["C"], kernel=kernel)
        assert step["objective"] == pytest.approx(sum(machine.objective for machine in alone.machines), rel=1e-5)
        assert step["margin_width"] == pytest.approx(min(machine.margin_width for machine in alone.machines), rel=1e-3)
        assert sum(step["slack_counts"].values()) == 2 * len(table)
        assert step["accuracy"] == accuracy_score(table.y.astype(str), alone.predict(table).prediction.astype(str))


@pytest.mark.parametrize(("classes", "columns"), [(2, 2), (3, 2), (2, 3), (3, 3)])
def test_the_picture_of_a_path_has_a_panel_for_each_value(classes, columns):
    figure = picture(fit_svm(blobs(classes=classes, columns=columns), C=[0.1, 10]))
    assert [axes.get_title().split("\n")[0] for axes in figure.axes] == ["C = 0.1", "C = 10"]


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "gamma": 0.5}, {"class_weight": {"1": 3}}])
def test_whole_weights_equal_repeated_rows(options):
    table = weighted_blobs()
    weighted = fit_svm(table, weights="w", **options)
    repeated = fit_svm(table.loc[table.index.repeat(table.w)].drop(columns="w").reset_index(drop=True), **options)
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-5)
    assert weighted.rows == {"used": (table.w > 0).sum(), "dropped": (table.w == 0).sum()}
    assert all(table.w[vector["row"] - 1] > 0 for vector in weighted.support_vectors)


def test_weights_with_standardising_match_scikit_learn():
    table = weighted_blobs()
    fit = fit_svm(table, weights="w", standardize=True, class_weight={"0": 2})
    used = table[table.w > 0]
    scaler = StandardScaler().fit(used[["x0", "x1"]])
    oracle = SVC(kernel="linear", class_weight={0: 2}, tol=1e-9)
    oracle.fit(scaler.transform(used[["x0", "x1"]]), used.y, sample_weight=used.w)
    assert list(fit.weights.values()) == pytest.approx(oracle.coef_[0] / scaler.scale_, abs=1e-4)


def test_each_fold_is_fitted_with_its_weights():
    table = blobs()
    table["w"] = np.where(table.y == 1, 5, 0.5)
    points, labels, weights = table[["x0", "x1"]].to_numpy(), table.y.to_numpy(), table.w.to_numpy()
    folds = Folds(3, 0, "accuracy").stratified(labels)
    scores = np.zeros(len(table))
    for fold in range(3):
        inside = folds != fold
        oracle = SVC(kernel="linear", tol=1e-9).fit(points[inside], labels[inside], sample_weight=weights[inside])
        scores[~inside] = oracle.decision_function(points[~inside])
    held_out = fit_svm(table, weights="w", cv=3).cross_validation
    assert held_out["accuracy"] == accuracy_score(labels, scores >= 0)
    assert held_out["auc"] == pytest.approx(roc_auc_score(labels, scores))


def test_only_a_weight_of_zero_moves_the_hard_margin():
    fit = fit_svm(LINE.assign(w=[1, 0.001, 7, 1, 2, 0]), weights="w", C=math.inf)
    assert fit.margin_width == pytest.approx(3)  # from -2 to 1


@pytest.mark.parametrize(("weight", "message"), [(-1, "cannot be negative"), (1e60, "Rescale"), (1e-300, "Rescale")])
def test_weights_out_of_range_are_refused(weight, message):
    with pytest.raises(InputError, match=message):
        fit_svm(LINE.assign(w=[1, 1, 1, 1, 1, weight]), weights="w")


@pytest.mark.parametrize("C", [1, 100])
def test_columns_that_add_nothing_weigh_exactly_zero(C):
    # Each age and fare occurs with both labels in both groups, so by symmetry only the group has a weight.
    random = np.random.default_rng(0)
    people = pd.DataFrame({"age": random.uniform(1, 80, 40), "fare": random.lognormal(3, 1, 40)})
    kinds = pd.DataFrame({"group": [0, 0, 0, 1, 1, 1], "y": [0, 0, 1, 1, 1, 0]})
    fit = fit_svm(people.merge(kinds, how="cross"), C=C)
    assert (fit.weights["age"], fit.weights["fare"]) == (0, 0)
    assert fit.metrics["auc"] == pytest.approx(2 / 3)


def test_an_unfinished_fit_is_printed_but_not_saved(run):
    blobs(rows=300, columns=20).to_csv("in.csv", index=False)
    Path("model.json").write_text("old")
    done = run("svm in.csv --C 100 --no-warm-start --max-sweeps 1 --tol 1e-300 --save model.json")
    assert done.status == 3
    assert "NOT CONVERGED" in done.out
    assert "not saved" in done.err
    with pytest.raises(InputError, match=r"not saved.*duality gap"):
        fit_svm("in.csv", C=100, warm_start=False, max_sweeps=1, tol=1e-300).save("model.json")
    assert Path("model.json").read_text() == "old"


def test_a_shortened_table_and_the_bars_rank_by_effect():
    table = blobs(rows=400, columns=110, spread=0.3)
    table["x0"] *= 1e4  # the only column that matters now has the least weight
    fit = fit_svm(table, standardize=True)
    effect = fit.weights["x0"] * table.x0.std(ddof=0)
    first = report(fit).split("(intercept)")[1].splitlines()[1].split()
    assert (first[0], float(first[2])) == ("x0", pytest.approx(effect, rel=1e-3))
    assert picture(fit).axes[1].patches[-1].get_width() == pytest.approx(effect)


@pytest.mark.parametrize(
    ("gap", "shown"), [(-4e-16, "at rounding level"), (0.0, "at rounding level"), (3e-11, "3.0e-11")]
)
def test_a_gap_at_rounding_level_is_called_so(gap, shown):
    fit = fit_svm(LINE)
    fit = replace(fit, machines=[replace(fit.machines[0], duality_gap=gap)])
    assert f"{shown}: optimal" in report(fit)
    assert fit.to_dict()["duality_gap"] == gap


def test_the_report_names_the_method_that_finished():
    fit = fit_svm(LINE, warm_start=False)
    assert fit.solver["method"] == "coordinate_ascent"
    assert "of coordinate ascent\n" in report(fit)
    fallen_back = replace(fit.machines[0], solver={"method": "interior_point", "sweeps": 3, "warm_start": True})
    assert "interior point" in report(replace(fit, machines=[fallen_back]))


def test_each_pair_counts_its_own_rows():
    table = blobs(rows=103, classes=4)
    for machine in fit_svm(table).machines:
        alone = fit_svm(table[table.y.astype(str).isin(machine.classes.values())].reset_index(drop=True))
        assert machine.slack_counts == alone.slack_counts
        assert machine.support_counts == alone.support_counts
        assert machine.accuracy == machine.to_dict()["metrics"]["accuracy"] == alone.metrics["accuracy"]


def rare_class():
    table = blobs(rows=200, spread=2)
    return table[(table.y == 0) | (table.index < 20)].reset_index(drop=True)


def uneven(**shape):
    return blobs(rows=100, spread=0.3, **shape).query("y == 0 or index < 70").reset_index(drop=True)


@pytest.mark.parametrize(
    ("table", "options", "cause", "cure"),
    [
        (rare_class(), {}, "rare class", {"class_weight": "balanced"}),
        (uneven(), {"C": 1e-4}, "C may be too small", {"C": 1}),
        (uneven() * [1e-3, 1e-3, 1], {}, "vary so little", {"standardize": True}),
        (uneven() * [1, 1e4, 1], {"kernel": "rbf", "C": 0.1}, "Column x1 varies far more", {"standardize": True}),
        (blobs().eval("w = y + 0.001"), {"weights": "w"}, "total --weights", {"class_weight": {"0": 1000}}),
        (blobs(), {"class_weight": {"0": 1e-3}}, "--class-weight may", {"class_weight": "balanced"}),
        (
            pd.DataFrame({"x": [-2, -2, -1, 0, 0, 1, 2, 2, -3, 3], "y": list("aabbbbaaaa")}),
            {},
            "at any C",
            {"kernel": "rbf"},
        ),
    ],
    ids=["rare class", "small C", "small columns", "dominant column", "row weights", "class weights", "no plane"],
)
def test_a_class_never_predicted_gets_advice_that_works(table, options, cause, cure):
    (warning,) = warnings(fit_svm(table, **options), "one_class_predicted")
    assert cause in warning.message
    assert not warnings(fit_svm(table, **options | cure), "one_class_predicted")


def test_a_category_that_renames_the_label_is_a_leak():
    table = blobs(rows=30, classes=3)
    table["alias"] = table.y.map({0: "c", 1: "a", 2: "b"})
    table["same_sizes"] = np.repeat(["p", "q", "r"], 10)
    table["is_two"] = np.where(table.y == 2, "yes", "no")

    def leaks(rows, **options):
        return [notice.columns for notice in warnings(fit_svm(rows, target="y", **options), "perfect_fit")]

    assert leaks(table) == leaks(table[:20]) == [("alias",)]
    assert leaks(table, positive=2) == [("alias",), ("is_two",)]
    assert leaks(table[:19]) == leaks(table, ignore="alias") == []


@pytest.mark.parametrize("classes", [3, 7])
def test_polygons_tile_the_view_and_agree_with_the_vote(classes):
    classifier = fit_svm(blobs(classes=classes)).model.classifier
    regions = vote_regions(classifier, np.array([-3.0, -3.0]), np.array([3.0, 3.0]))
    points = np.random.default_rng(0).uniform(-3, 3, (5000, 2))
    inside = np.array([Outline(cell).contains_points(points) for cell in regions.cells])
    assert (inside.sum(axis=0) == 1).all()
    assert (regions.winners[inside.argmax(axis=0)] == classifier.decide(classifier.scores(Matrix.of(points)))).all()


def test_boundaries_of_three_points_in_a_row_are_their_bisectors():
    table = pd.DataFrame({"u": [0, 2, 4], "v": [1, 1, 1], "y": list("abc")})
    ends = vote_regions(fit_svm(table, C=10).model.classifier, np.array([0.0, 0.0]), np.array([4.0, 2.0])).boundaries
    assert set(ends[:, :, 0].round(6).ravel()) == {1, 3}
    assert np.abs(ends[:, 1, 1] - ends[:, 0, 1]).sum() == pytest.approx(4)
