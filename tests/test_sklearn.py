"""The estimators, against scikit-learn's checks and its own estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, svm
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

from normfit.sklearn import SVC, SVR, LinearRegression, LogisticRegression

pytestmark = pytest.mark.filterwarnings("ignore:X'X is singular")


@parametrize_with_checks([LinearRegression(), LogisticRegression(), SVC(), SVR()])
def test_conventions(estimator, check):
    check(estimator)


@pytest.fixture
def blobs():
    rows, labels = make_blobs(90, n_features=3, centers=3, cluster_std=5, random_state=0)
    return rows, labels, np.random.default_rng(0).uniform(0.5, 2, 90)


def assert_same_attributes(ours, theirs, names, tolerance):
    for name in names.split():
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=tolerance, err_msg=name)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_linear_models_agree(blobs, fit_intercept):
    rows, labels, weights = blobs
    fits = (kind(fit_intercept=fit_intercept).fit(*blobs) for kind in (LinearRegression, linear_model.LinearRegression))
    assert_same_attributes(*fits, "coef_ intercept_ rank_", 1e-10)
    options = {"C": 0.1, "fit_intercept": fit_intercept, "class_weight": "balanced"}
    ours = LogisticRegression(**options).fit(rows, labels > 0, weights)
    theirs = linear_model.LogisticRegression(**options, solver="newton-cholesky", tol=1e-12).fit(
        rows, labels > 0, weights
    )
    assert_same_attributes(ours, theirs, "coef_ intercept_ classes_", 1e-8)
    assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"kernel": "linear", "C": 0.05}, {"kernel": "poly", "coef0": 1.0}], ids=str)
def test_svc_agrees(blobs, classes, options):
    rows, labels = blobs[0], blobs[1] % classes
    ours, theirs = SVC(**options).fit(rows, labels), svm.SVC(**options, tol=1e-9).fit(rows, labels)
    names = "support_ n_support_ dual_coef_ intercept_" + (" coef_" if options.get("kernel") == "linear" else "")
    assert_same_attributes(ours, theirs, names, 2e-3)
    assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-3)


def test_svc_gives_a_probability_for_each_class(blobs):
    rows, labels, _ = blobs
    assert not hasattr(SVC(), "predict_proba")
    probabilities = SVC(probability=True).fit(rows, labels).predict_proba(rows)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1) == svm.SVC().fit(rows, labels).predict(rows)).mean() > 0.85


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_svr_agrees(blobs, kernel):
    rows, target = blobs[0][:, :2], blobs[0][:, 2]
    ours, theirs = SVR(kernel=kernel).fit(rows, target), svm.SVR(kernel=kernel, tol=1e-9).fit(rows, target)
    assert_same_attributes(ours, theirs, "support_ dual_coef_ intercept_", 2e-3)
    assert_allclose(ours.predict(rows), theirs.predict(rows), atol=1e-3)
