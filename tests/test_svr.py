"""Support vector regression, against algebra and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVR
from typer.testing import CliRunner

from normfit import InputError, UsageError, fit_svm, load_model
from normfit.cli.main import app
from normfit.numerics.matrix import Matrix
from normfit.svm.kernels import Kernel
from normfit.svm.repeated import RepeatedKernelMatrix

LINE = pd.DataFrame({"x": [0.0, 1, 2, 3, 4], "y": [1.0, 3, 5, 7, 9]})
KERNELS = [{}, {"kernel": "rbf", "gamma": 0.5}, {"kernel": "poly", "gamma": 0.5, "degree": 2, "coef0": 1}]


def wave(count=60):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(count, 2)), columns=["a", "b"])
    return frame.assign(y=10 + 3 * np.sin(frame.a) + frame.b + random.normal(size=count) / 2)


@pytest.mark.parametrize("C", [100, np.inf])
def test_the_flattest_line_in_the_tube(C):
    """The ends are 8 apart and each may miss by 1, so w = 6 / 4. Then w = alpha (4 - 0) gives alpha."""
    fit = fit_svm(LINE, epsilon=1, C=C)
    assert (fit.weights["x"], fit.intercept, fit.objective) == pytest.approx((1.5, 2, 1.125))
    assert fit.slack_counts == {"inside_tube": 3, "on_tube": 2, "outside_tube": 0}
    assert [(one["row"], one["side"]) for one in fit.support_vectors] == [(1, "below"), (5, "above")]
    assert [one["alpha"] for one in fit.support_vectors] == pytest.approx([0.375, 0.375])


def test_a_hard_tube_of_no_width_fits_an_exact_line():
    x = np.arange(50.0)
    assert fit_svm(pd.DataFrame({"x": x, "y": 2 * x + 1}), epsilon=0, C=np.inf).weights == pytest.approx({"x": 2})


@pytest.mark.parametrize("epsilon", [0, 0.3])
@pytest.mark.parametrize("kernel", KERNELS)
def test_weighted_fits_agree_with_libsvm_and_survive_saving(kernel, epsilon, tmp_path):
    frame = wave(250).assign(w=np.linspace(0.5, 2, 250))
    rows = frame[["a", "b"]].to_numpy()
    fit = fit_svm(frame, target="y", weights="w", epsilon=epsilon, tol=1e-9, **kernel)
    peer = SVR(**{"kernel": "linear"} | kernel, epsilon=epsilon, tol=1e-7).fit(rows, frame.y, frame.w)
    fit.save(tmp_path / "model.json")
    predicted = load_model(tmp_path / "model.json").predict(frame)
    assert predicted.prediction.to_numpy() == pytest.approx(peer.predict(rows), abs=1e-4)
    assert predicted.attrs["metrics"] == pytest.approx(fit.metrics | {"rows": 250})
    errors = frame.y - peer.predict(rows)
    squared_norm = peer.dual_coef_[0] @ (peer.predict(peer.support_vectors_) - peer.intercept_)
    assert fit.objective == pytest.approx(squared_norm / 2 + frame.w @ np.maximum(errors.abs() - epsilon, 0), rel=1e-5)
    assert fit.support_counts["at_C"] == fit.slack_counts["outside_tube"] == (errors.abs() > epsilon + 1e-4).sum()


@pytest.mark.parametrize("unit", [1e-15, 1e12])
def test_the_targets_unit_changes_nothing(unit):
    frame = wave()
    plain = fit_svm(frame, epsilon=0.3)
    scaled = fit_svm(frame.assign(y=frame.y * unit), epsilon=0.3 * unit, C=unit)
    assert scaled.converged
    assert scaled.slack_counts == plain.slack_counts
    assert (scaled.objective / unit**2, scaled.intercept / unit) == pytest.approx((plain.objective, plain.intercept))


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_tube_that_holds_every_row_gives_a_constant(kernel, tmp_path):
    fit = fit_svm(LINE, epsilon=4, **kernel)
    assert (fit.converged, fit.objective, [one.code for one in fit.warnings]) == (True, 0, ["constant_fit"])
    fit.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").predict(LINE).prediction.tolist() == [5] * 5


def test_a_log_target_is_undone():
    fit = fit_svm(LINE.assign(y=np.exp(LINE.y)), target="log(y)", epsilon=1, C=100)
    expected = np.exp(2 + 1.5 * LINE.x)
    assert fit.predict(LINE).prediction.tolist() == pytest.approx(expected.tolist())
    assert fit.metrics["mae"] == pytest.approx((np.exp(LINE.y) - expected).abs().mean())


def test_validation_learns_scales_within_each_fold():
    frame = wave(12)
    fit = fit_svm(frame, epsilon=0.1, C=[0.01, 3], cv=12, standardize=True, metric="mae")
    errors = []
    for row in range(12):
        rest = frame.drop(row)
        scaled = ((frame - rest.mean()) / rest.std(ddof=0))[["a", "b"]]
        peer = SVR(kernel="linear", C=3, epsilon=0.1, tol=1e-8).fit(scaled.drop(row), rest.y)
        errors.append(abs(frame.y[row] - peer.predict(scaled.loc[[row]])[0]))
    assert (fit.C, fit.cross_validation["mae"]) == pytest.approx((3, np.mean(errors)), rel=1e-4)


def test_auto_finds_a_C_in_the_targets_units():
    frame = wave()
    fit = fit_svm(frame.assign(y=frame.y * 1e6), epsilon=3e5, C="auto", cv=3)
    assert fit.cross_validation["r_squared"] > 0.6


def test_each_group_and_each_C_gets_its_own_fit(tmp_path):
    frame = pd.concat([LINE.assign(g="up"), LINE.assign(g="down", y=-LINE.y)], ignore_index=True)
    fit = fit_svm(frame, target="y", by="g", epsilon=1, C=[100, 0.01, 10])
    assert [step["slack_counts"]["outside_tube"] for step in fit.groups[0].path] == [0, 4, 0]
    fit.save(tmp_path / "model.json")
    line = 2 + 1.5 * LINE.x
    assert load_model(tmp_path / "model.json").predict(frame).prediction.tolist() == pytest.approx([*line, *-line])


def test_repeated_rows_have_the_kernel_of_their_copies():
    rows, origins = Matrix.of(wave(4).to_numpy()), np.array([0, 1, 2, 3, 0, 1, 2, 3])
    kernel = Kernel("rbf", 0.1)
    repeated, whole = RepeatedKernelMatrix(kernel.between(rows, rows), origins), kernel.gram(rows.take(origins))
    for kept in (np.array([1, 2, 5]), np.array([3, 4])):
        assert repeated.principal(kept).toarray() == pytest.approx(whole[np.ix_(kept, kept)])
        assert repeated.product(kept, kept / 2) == pytest.approx(whole[:, kept] @ (kept / 2))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"epsilon": -1}, UsageError, "0 or more"),
        ({"positive": "1"}, UsageError, "--positive is for classes"),
        ({"class_weight": "balanced"}, UsageError, "--class-weight is for classes"),
        ({"probability": True}, UsageError, "--probability is for classes"),
        ({"cv": 3, "metric": "auc"}, UsageError, "rmse"),
        ({"C": np.inf}, InputError, "hard tube"),
        ({"epsilon": None}, InputError, "add --epsilon"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        fit_svm(wave(), **{"epsilon": 0.1} | options)


def test_no_intervals_and_no_damaged_models(tmp_path):
    fit, path = fit_svm(wave(), epsilon=0.3, kernel="rbf"), tmp_path / "model.json"
    with pytest.raises(UsageError, match="no standard errors"):
        fit.predict(wave(), interval=True)
    fit.save(path)
    document = json.loads(path.read_text())
    document["regression"]["weights"].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged model"):
        load_model(path)


def test_the_command_reports_and_plots(tmp_path):
    LINE.to_csv(tmp_path / "line.csv", index=False)
    command = ["svm", str(tmp_path / "line.csv"), "--epsilon", "1", "--C", "100"]
    report = CliRunner().invoke(app, [*command, "--plot", str(tmp_path / "fit.svg")]).stdout
    CliRunner().invoke(app, [*command, "--save", str(tmp_path / "model.json")])
    assert "linear SVR" in CliRunner().invoke(app, ["show", str(tmp_path / "model.json")]).stdout
    assert "y to within 1" in repr(fit_svm(LINE, epsilon=1))
    assert "2 support vectors: 2 with" in report
    assert "on tube (2)" in (tmp_path / "fit.svg").read_text()
    assert json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["objective"] == pytest.approx(1.125)
