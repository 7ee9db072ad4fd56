"""Steps, diagnostics, residuals, tests of terms and hypotheses, and errors for dependent rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from normfit import InputError, UsageError, fit_regression
from normfit.fit import regression, standard_errors

ROWS = 120


@pytest.fixture
def frame():
    random = np.random.default_rng(7)
    a, b = random.normal(5, 2, ROWS), random.normal(size=ROWS)
    g, h = random.choice(list("pqr"), ROWS), random.choice(list("uv"), ROWS)
    firm, year = random.integers(14, size=ROWS), random.integers(11, size=ROWS)
    noise = random.normal(size=ROWS) * (1 + b**2) + random.normal(size=14)[firm] + random.normal(size=11)[year]
    y = 1 + a * (g == "q") + 2 * b + noise
    weight = random.uniform(0.5, 3, ROWS)
    return pd.DataFrame({"a": a, "b": b, "g": g, "h": h, "firm": firm, "year": year, "w": weight, "y": y})


def design(frame, *terms):
    """A column of ones, and every level of every term, so it may be singular."""
    parts = [np.ones((len(frame), 1))]
    for term in terms:
        columns = parts[0]
        for name in term.split(":"):
            factor = pd.get_dummies(frame[[name]]).to_numpy(float)
            columns = np.einsum("ij,ik->ijk", columns, factor).reshape(len(frame), -1)
        parts.append(columns)
    return np.hstack(parts)


def least_squares(x, y):
    weights, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-10)
    return weights, y - x @ weights, rank


def whitened(frame, weights):
    roots = np.sqrt(frame.w.to_numpy()) if weights else np.ones(len(frame))
    return design(frame, "a", "b") * roots[:, None], frame.y.to_numpy() * roots, roots


def sandwich(x, y, pair_weights):
    scores = x * least_squares(x, y)[1][:, None]
    bread = np.linalg.inv(x.T @ x)
    return bread @ scores.T @ pair_weights @ scores @ bread


def same(column):
    return np.equal.outer(column.to_numpy(), column.to_numpy())


def errors_of(result):
    return [row["std_error"] for row in result.inference]


def codes_of(result):
    return [notice.code for notice in result.warnings]


@pytest.mark.parametrize(("lags", "weights"), [(0, None), (3, "w"), (40, None)])
def test_newey_west_weighs_every_pair_of_rows(frame, any_blocks, lags, weights):
    x, y, _ = whitened(frame, weights)
    bartlett = np.maximum(1 - np.abs(np.subtract.outer(range(ROWS), range(ROWS))) / (lags + 1), 0)
    result = fit_regression(frame, target="y", features="a,b", hac=lags, weights=weights)
    assert_allclose(errors_of(result), np.sqrt(np.diag(sandwich(x, y, bartlett)) * ROWS / (ROWS - 3)), 1e-10)


def test_more_lags_than_rows_are_refused(frame):
    with pytest.raises(InputError, match="too many lags"):
        fit_regression(frame, target="y", features="a", hac=ROWS)


@pytest.mark.parametrize("cell_bytes", [1 << 20, 500])
def test_two_way_errors_pair_rows_that_share_either_group(frame, any_blocks, monkeypatch, cell_bytes):
    monkeypatch.setattr(standard_errors, "_CELL_BYTES", cell_bytes)
    x, y, _ = whitened(frame, "w")
    covariance = sandwich(x, y, same(frame.firm) | same(frame.year)) * 11 / 10 * (ROWS - 1) / (ROWS - 3)
    result = fit_regression(frame, target="y", features="a,b", cluster="firm,year", weights="w")
    assert_allclose(errors_of(result), np.sqrt(np.diag(covariance)), 1e-10)
    assert_allclose(result.inference[1]["p_value"], 2 * stats.t.sf(abs(result.inference[1]["t"]), 10))
    assert not result.warnings


def test_an_indefinite_covariance_is_repaired_whatever_the_units(frame):
    options = {"target": "y", "features": "a,year", "categorical": "year", "cluster": "firm,year"}
    result, rescaled = fit_regression(frame, **options), fit_regression(frame.assign(a=frame.a * 1e6), **options)
    assert codes_of(result) == ["indefinite_covariance"]
    assert_allclose(errors_of(result)[1], 1e6 * errors_of(rescaled)[1])


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"hac": 2}])
def test_a_variance_beyond_a_double_still_has_its_root(frame, options):
    options = {"target": "y", "features": "a", "anova": True, "diagnose": True, **options}
    plain = fit_regression(frame, **options)
    extreme = fit_regression(frame.assign(a=frame.a * 1e-100, y=frame.y * 1e98), **options)
    assert_allclose(errors_of(extreme)[1], 1e198 * errors_of(plain)[1])
    assert_allclose(extreme.anova[0]["f"], plain.anova[0]["f"])
    assert extreme.diagnostics["breusch_pagan"] == pytest.approx(plain.diagnostics["breusch_pagan"])


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"ridge": 3}, {"ridge": 3, "standardize": True}])
def test_the_steps_lead_to_the_weights(frame, any_blocks, options):
    x, y, _ = whitened(frame, options.get("weights"))
    result = fit_regression(frame, target="y", features="a,b", steps=True, **options)
    steps = result.steps
    assert_allclose(steps["x"], design(frame, "a", "b")[:5])
    assert_allclose(steps["xtx"], x.T @ x)
    assert_allclose(steps["xty"], x.T @ y)
    assert_allclose(steps["inverse"], np.linalg.inv(x.T @ x + np.diag(steps["penalty"] or [0, 0, 0])))
    assert_allclose(np.dot(steps["inverse"], steps["xty"]), [row["weight"] for row in result.inference])


def test_steps_say_why_there_is_no_inverse(run, write):
    write("a,b,y\n1,2,1\n2,4,3\n3,6,2\n4,8,5\n")
    assert run("regress in.csv --steps --json").json["steps"]["inverse"] is None
    assert "rank is 2 of 3" in run("regress in.csv --steps").out


def test_steps_refuse_a_wide_design(frame):
    with pytest.raises(InputError, match="up to 20 columns"):
        fit_regression(frame, target="y", features="firm,year", categorical="firm,year", steps=True)


@pytest.mark.parametrize("weights", [None, "w"])
def test_leverage_equals_a_refit_without_the_row(frame, any_blocks, weights):
    frame.loc[[0, 50], "a"] = np.nan
    result = fit_regression(frame, target="y", features="a,b", weights=weights, diagnose=True, residuals="out.csv")
    used = frame.dropna()
    x, y, roots = whitened(used, weights)
    fitted, residuals, _ = least_squares(x, y)
    expected, left_out = [], []
    for row in range(len(x)):
        others = np.delete(x, row, axis=0)
        refitted, rest, _ = least_squares(others, np.delete(y, row))
        miss = y[row] - x[row] @ refitted
        variance = rest @ rest / (len(x) - 4) * (1 + x[row] @ np.linalg.solve(others.T @ others, x[row]))
        cook = np.sum((x @ (fitted - refitted)) ** 2) / 3 / (residuals @ residuals / (len(x) - 3))
        expected.append([miss / np.sqrt(variance), 1 - residuals[row] / miss, cook])
        left_out.append(miss)
    written = pd.read_csv("out.csv")
    assert list(written.row) == list(used.index + 1)
    assert_allclose(written.residual, residuals / roots)
    assert_allclose(written.fitted + written.residual, used.y)
    assert_allclose(written[["studentized", "leverage", "cooks_distance"]], expected)

    diagnostics = result.diagnostics
    assert_allclose(
        pd.DataFrame(diagnostics["influential"]), written.nlargest(10, "cooks_distance").drop(columns="fitted")
    )
    assert_allclose(diagnostics["leave_one_out_rmse"] ** 2, np.sum(np.square(left_out)) / np.sum(roots**2))
    assert_allclose(diagnostics["durbin_watson"], np.sum(np.diff(residuals) ** 2) / np.sum(residuals**2))


@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"weights": "w"}])
def test_breusch_pagan_is_n_times_r_squared(frame, any_blocks, options):
    x, y, _ = whitened(frame, options.get("weights"))
    squares = least_squares(x[:, 1:] if "intercept" in options else x, y)[1] ** 2
    statistic = ROWS * (1 - least_squares(design(frame, "a", "b"), squares)[1].var() / squares.var())
    result = fit_regression(frame, target="y", features="a,b", diagnose=True, **options)
    expected = {"statistic": statistic, "df": 2, "p_value": stats.chi2.sf(statistic, 2)}
    assert result.diagnostics["breusch_pagan"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "phrase"),
    [
        ("x,y\n1,2\n2,4\n3,6\n", "perfect"),
        ("g,y\na,1\na,2\na,4\nb,9\n", "1 row of leverage 1"),
        ("x,y\n1,2\n2,5\n", "perfect"),
    ],
)
def test_undefined_diagnostics_are_null_and_explained(run, write, rows, phrase):
    line = f"regress {write(rows)} --diagnose --anova --residuals out.csv"
    assert run(f"{line} --json").json["diagnostics"]["leave_one_out_rmse"] is None
    assert phrase in run(line).out


@pytest.mark.parametrize("options", [{"ridge": 2}, {"method": "gradient"}])
def test_other_fits_write_no_leverage(frame, options):
    result = fit_regression(frame, target="y", features="a,b", residuals="out.csv", **options)
    written = pd.read_csv("out.csv")
    assert list(written) == ["row", "fitted", "residual"]
    assert_allclose(written.fitted, result.predict(frame).prediction)


def test_groups_share_a_file_of_residuals_whatever_their_column_is_called(frame):
    fit_regression(frame.rename(columns={"h": "row"}), target="y", features="a", by="row", residuals="out.csv")
    written = pd.read_csv("out.csv")
    assert list(written.group_row) == list(frame.h)
    assert_allclose(written.groupby("group_row").leverage.sum(), 2)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--residuals in.csv", "is an input"),
        ("--residuals out --save out", "same file"),
        ("--residuals out.png --plot out.png", "same file"),
        ("--residuals no/out.csv", "does not exist"),
        ("--residuals -", "name of a file"),
        ("--residuals out.csv --strict", "rows_dropped"),
    ],
)
def test_a_refused_run_writes_no_residuals(run, write, flags, phrase):
    rows = "x,y\n1,1\n2,3\n3,\n4,5\n5,4\n"
    done = run(f"regress {write(rows)} {flags}")
    assert done.status
    assert phrase in done.err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"in.csv": rows}


def test_the_library_does_not_write_over_its_input(write):
    with pytest.raises(InputError, match="is an input"):
        fit_regression(write("x,y\n1,1\n2,3\n4,5\n"), residuals="in.csv")


def test_residuals_of_a_pipe(run):
    assert run("regress - --residuals out.csv", stdin="x,y\n0,0\n1,3\n2,0\n").status == 0
    assert_allclose(pd.read_csv("out.csv").residual, [-1, 2, -1])


@pytest.fixture(params=["with the solution", "from the covariance alone"])
def any_fit(request, monkeypatch):
    if request.param == "from the covariance alone":
        solve = regression.by_normal_equation
        monkeypatch.setattr(regression, "by_normal_equation", lambda *given: replace(solve(*given), solution=None))


@pytest.mark.parametrize(
    "terms",
    ["a,g,a:g,b", "g,h,g:h,a", "a,b,a:b,g,a:g,b:g,a:b:g", "a,b,total,g", "g,coarse,a", "coarse,g,h,g:h"],
)
def test_anova_compares_two_refits(frame, any_fit, terms):
    frame = frame.assign(total=0.3 * frame.a + frame.b + 1, coarse=np.where(frame.g == "p", "one", "other"))
    frame = frame[(frame.g != "q") | (frame.h != "u")]  # an empty cell
    terms, y = terms.split(","), frame.y.to_numpy()
    result = fit_regression(frame, target="y", features=terms, anova=True)
    assert [row["term"] for row in result.anova] == terms
    for term, row in zip(terms, result.anova, strict=True):
        others = [other for other in terms if not set(term.split(":")) <= set(other.split(":"))]
        _, without, lower_rank = least_squares(design(frame, *others), y)
        _, within, rank = least_squares(design(frame, *others, term), y)
        assert row["df"] == rank - lower_rank
        if not row["df"]:
            assert row["f"] is None
            assert "not_testable" in codes_of(result)
            continue
        assert_allclose(row["sum_squares"], without @ without - within @ within)
        assert_allclose(row["f"], row["sum_squares"] / row["df"] / result.residual_sd**2)
        assert_allclose(row["p_value"], stats.f.sf(row["f"], row["df"], result.residual_df))


@pytest.mark.parametrize("errors", [{}, {"robust": True}])
def test_tests_keep_their_digits_far_from_the_origin(frame, errors):
    frame["a"] = np.arange(ROWS) % 17.0
    far = frame.assign(a=frame.a + 1e9)
    options = {"target": "y", "features": "a,g,a:g", "anova": True, **errors}
    for near_row, far_row in zip(*(fit_regression(rows, **options).anova for rows in (frame, far)), strict=True):
        assert_allclose(far_row["f"], near_row["f"], 1e-11)
    cubic = fit_regression(far, target="y", features="a", degree=3, hypothesis="a=0, a^2=0, a^3=0", **errors)
    assert_allclose(cubic.hypotheses[0]["f"], cubic.f_statistic, 1e-11)


def test_hypotheses_are_wald_tests(frame, any_fit):
    x, y, _ = whitened(frame, None)
    weights = least_squares(x, y)[0]
    covariance = sandwich(x, y, same(frame.firm)) * 14 / 13 * (ROWS - 1) / (ROWS - 3)
    texts = ["a = 2*b - 3", "intercept = 1, a + b = 2", "intercept = 1, a + b = 2, 0.1*a*3 + 0.3*b = 0.6"]
    single, joint, redundant = fit_regression(
        frame, target="y", features="a,b", cluster="firm", hypothesis=texts
    ).hypotheses
    contrast = np.array([0, 1, -2])
    assert_allclose(single["estimate"], contrast @ weights + 3)
    assert_allclose(single["f"], single["estimate"] ** 2 / (contrast @ covariance @ contrast))
    contrasts = np.array([[1, 0, 0], [0, 1, 1]])
    gaps = contrasts @ weights - [1, 2]
    assert_allclose(joint["f"], gaps @ np.linalg.solve(contrasts @ covariance @ contrasts.T, gaps) / 2)
    assert_allclose(joint["p_value"], stats.f.sf(joint["f"], 2, 13))
    assert redundant | {"text": joint["text"]} == joint


def test_a_singular_fit_tests_only_what_it_determines(frame, any_fit):
    frame["thrice"] = 3 * frame.a
    texts = ["a = 0", "thrice = 0", "a = 0, thrice = 0", "a + 3*thrice = 1", "b = 1", "intercept = 2"]
    singular = fit_regression(frame, target="y", features="a,thrice,b", hypothesis=texts)
    regular = fit_regression(frame, target="y", features="a,b", hypothesis=["a = 1", "b = 1", "intercept = 2"])
    assert [(row["estimate"], row["f"]) for row in singular.hypotheses[:3]] == [(None, None)] * 3
    assert codes_of(singular).count("not_testable") == 3
    assert_allclose([row["f"] for row in singular.hypotheses[3:]], [row["f"] for row in regular.hypotheses])


def test_more_equations_than_the_clusters_allow_have_no_test(frame):
    result = fit_regression(frame, target="y", features="a,b", cluster="h", hypothesis="a = 0, b = 0")
    assert result.hypotheses[0]["f"] is None
    assert "too few clusters" in result.warnings[-1].message


def test_a_contradiction_is_wrong_usage(frame):
    with pytest.raises(UsageError, match="contradicts itself"):
        fit_regression(frame, target="y", features="a,b", hypothesis="a = 1, 2*a = 3")


def test_the_report_shows_each_analysis(frame, run):
    frame.to_csv("in.csv", index=False)
    report = run("regress in.csv -x a,b --cluster firm,year --steps --anova --diagnose --hypothesis a=b").out
    for phrase in ("by firm and year, 11 groups", "inverse of X'X", "Wald tests", "a=b", "Cook's distance"):
        assert phrase in report
