"""What Python callers pass in, and do with a result."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from normfit import UsageError, fit_regression, fit_svm

ROWS = np.random.default_rng(0).normal(size=(40, 3))
TARGET = 1 + ROWS @ [2, 0, -3]


def test_numbered_labels_of_a_dataframe_are_names():
    frame = pd.DataFrame(np.column_stack([ROWS[:, 0], TARGET, ROWS[:, 2]]))
    assert fit_regression(frame, target=1).weights == pytest.approx({"0": 2, "2": -3})


def test_numbered_labels_stand_for_a_models_columns_by_position():
    fit = fit_regression((pd.DataFrame(ROWS, columns=list("abc")), TARGET))
    assert fit.predict(pd.DataFrame(ROWS))["prediction"].tolist() == pytest.approx(TARGET)


def test_a_categorical_of_numbers_is_a_category_and_a_duration_is_days():
    group, days = np.arange(12) % 3, np.arange(12) ** 2 / 4
    frame = pd.DataFrame({"g": pd.Categorical(group), "t": pd.to_timedelta(days, "D"), "y": group**2 + 3 * days})
    assert fit_regression(frame).weights == pytest.approx({"g=1": 1, "g=2": 4, "t": 3})


def test_indexes_in_different_orders_are_refused():
    with pytest.raises(UsageError, match="different orders"):
        fit_regression((pd.DataFrame(ROWS), pd.Series(TARGET)[::-1]))


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize(("fit", "target"), [(fit_regression, TARGET), (fit_svm, TARGET > 1)], ids=["regress", "svm"])
def test_a_sparse_matrix_gives_the_dense_fit(kind, fit, target):
    rows = ROWS * (ROWS > 0.5)
    found, dense = fit((kind(rows), target)), fit((rows, target))
    assert found.weights == pytest.approx(dense.weights)
    assert found.predict(kind(rows)).iloc[:, -1].tolist() == pytest.approx(dense.predict(rows).iloc[:, -1].tolist())


def test_whole_numbers_of_any_type_are_accepted():
    options = {"cv": np.int64(4), "seed": np.uint8(1), "degree": 2.0}
    plain = fit_regression(ROWS, **{name: int(value) for name, value in options.items()})
    assert fit_regression(ROWS, **options).to_dict() == plain.to_dict()


@pytest.mark.parametrize("options", [{"cv": 2.5}, {"seed": None}, {"degree": "2"}], ids=str)
def test_other_values_are_usage_errors(options):
    with pytest.raises(UsageError, match="whole number"):
        fit_regression(ROWS, **options)


@pytest.mark.parametrize(("fit", "target"), [(fit_regression, TARGET), (fit_svm, TARGET > 1)], ids=["regress", "svm"])
def test_a_result_can_go_to_another_process(fit, target):
    result = fit((ROWS, target))
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict()
    assert copy.predict(ROWS).equals(result.predict(ROWS))
