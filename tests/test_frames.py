"""Results and predictions as pandas objects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normfit import fit_regression, fit_svm, load_model


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"a": random.normal(size=40), "b": random.normal(size=40), "g": ["p", "q"] * 20})
    rows["y"] = 2 * rows.a - rows.b + random.normal(size=40)
    return rows.set_axis(random.permutation(40) + 100)


def test_predictions_land_on_their_own_rows(frame, any_blocks):
    fit = fit_regression(frame, features="a,b")
    frame.iloc[3, 0] = np.nan
    frame["p"] = fit.predict(frame)["prediction"]
    assert_allclose(frame.p, fit.intercept + frame.a * fit.weights["a"] + frame.b * fit.weights["b"])


@pytest.mark.parametrize(
    "labels", [(0, 1), (-1.0, 1.0), (False, True), ("no", "yes"), ("1", "2"), ("01", "02"), ("False", "True")], ids=str
)
@pytest.mark.parametrize("dtype", [None, "category"])
@pytest.mark.parametrize("logistic", [False, True])
def test_labels_come_back_in_their_type(frame, labels, dtype, logistic):
    frame["y"] = pd.Series([labels[int(a > 0)] for a in frame.a], index=frame.index, dtype=dtype)
    fit = fit_regression(frame, features="a", family="binomial", ridge=1e-6) if logistic else fit_svm(frame, C=1e4)
    fit.save("m.json")
    for model in (fit, load_model("m.json")):
        assert model.predict(frame)["prediction"].tolist() == frame.y.tolist()


def test_a_dict_is_one_row(frame):
    fit = fit_regression(frame)
    (prediction,) = fit.predict({"a": 1, "b": 0.0, "g": "q"})["prediction"]
    assert prediction == pytest.approx(fit.intercept + fit.weights["a"] + fit.weights["g=q"])


def test_table_covariance_and_residuals_follow_the_textbook(frame):
    frame.iloc[5, 1] = np.nan
    fit, used = fit_regression(frame, features="a,b"), frame.dropna()
    design = np.column_stack([np.ones(39), used.a, used.b])
    weights, (rss,), *_ = np.linalg.lstsq(design, used.y, rcond=None)
    assert list(fit.table.index) == list(fit.covariance) == ["(intercept)", "a", "b"]
    assert_allclose(fit.table.weight, weights)
    assert_allclose(fit.covariance, rss / 36 * np.linalg.inv(design.T @ design))
    pd.testing.assert_series_equal(fit.residuals().residual, used.y - design @ weights, check_names=False)
    assert fit_regression(frame, ridge=1).covariance is None


def test_tables_of_groups_and_machines(frame):
    grouped = fit_regression(frame, features="a", by="g")
    own = frame[frame.g == "q"]
    assert grouped.table.loc[("q", "a"), "weight"] == pytest.approx(np.polyfit(own.a, own.y, 1)[0])
    assert list(grouped.residuals().index) == list(frame.index)
    fit = fit_svm(frame.assign(y=["u", "v", "w", "w"] * 10), features="a")
    assert fit.table.loc[("u", "w", "a"), "weight"] == fit.machines[1].weights["a"]


def test_a_plot_without_a_path_is_a_figure_that_a_notebook_can_show(frame):
    figure = fit_regression(frame, features="a").plot()
    assert figure.axes[0].collections[0].get_offsets().shape == (40, 2)
    assert figure._repr_png_().startswith(b"\x89PNG")
