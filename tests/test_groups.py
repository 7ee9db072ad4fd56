"""--by gives each group the fit that its rows alone would get."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from normfit import InputError, fit_regression, fit_svm, load_model
from normfit.fit import regrouping
from normfit.report.plot_groups import draw_groups
from normfit.report.text import number


def panel(groups=30, rows=900, seed=0):
    random = np.random.default_rng(seed)
    group = random.integers(groups, size=rows)
    frame = pd.DataFrame(
        {
            "g": [f"g{code:02}" for code in group],
            "kind": random.choice(["oak", "elm"], rows),
            "site": random.choice([f"s{code}" for code in range(6)], rows),
            "w": random.uniform(0.5, 2, rows),
            "a": random.normal(size=rows) + 100 * group,
            "b": random.uniform(1, 3, rows),
        }
    )
    frame["y"] = (frame.a - 100 * group) * (1 + group / 10) - frame.b + random.normal(size=rows)
    frame["label"] = np.where(frame.y + 3 * random.normal(size=rows) > -2, "yes", "no")
    return frame


def assert_same(got, want, path=""):
    if isinstance(want, dict):
        assert list(got) == list(want), path
        for key in want:
            assert_same(got[key], want[key], f"{path}.{key}")
    elif isinstance(want, list):
        assert len(got) == len(want), path
        for one, other in zip(got, want, strict=True):
            assert_same(one, other, path)
    else:
        assert got == (pytest.approx(want, rel=1e-8, abs=1e-12) if isinstance(want, float) else want), path


def assert_groups_equal_filters(fit, frame, **options):
    groups = fit(frame, by="g", **options).to_dict()["groups"]
    assert [group["key"] for group in groups] == [{"g": level} for level in sorted(set(frame.g.dropna()))]
    for group in groups[::4]:
        alone = fit(frame, where=f'g == "{group["key"]["g"]}"', **options).to_dict()
        del alone["command"], alone["input"], alone["rows"]["filtered"], group["key"]
        assert_same(group, alone)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "confidence": 0.8},
        {"intercept": False, "features": "b"},
        {"features": "a,log(b),kind,kind:log(b)"},
        {"features": "b", "offset": "w", "target": "log(y+100)"},
        {"degree": 2},
        {"robust": True, "anova": True, "diagnose": True},
        {"cluster": "site"},
        {"hac": 2, "steps": True},
        {"ridge": [0.1, 10], "cv": 3, "standardize": True},
        {"lasso": 3},
        {"absorb": "site"},
        {"family": "binomial", "target": "label", "ridge": 1},
    ],
    ids=str,
)
def test_by_equals_where_on_each_group(options):
    assert_groups_equal_filters(fit_regression, panel(), **{"target": "y", "features": "a,b"} | options)


def test_by_equals_where_for_an_svm():
    assert_groups_equal_filters(fit_svm, panel(groups=5, rows=200), target="label", features="a,b,kind")


@pytest.mark.parametrize("cells", [40, 3000])
def test_groups_across_blocks_and_buckets(many_blocks, monkeypatch, cells):
    monkeypatch.setattr(regrouping, "BUCKET_CELLS", cells)
    frame = panel(groups=60, rows=1500)
    fit = fit_regression(frame, target="y", features="a,b", by="g")
    for group, (level, rows) in zip(fit.groups, frame.groupby("g"), strict=True):
        design = np.column_stack([np.ones(len(rows)), rows.a - rows.a.mean(), rows.b])
        assert group.key == {"g": level}
        assert list(group.weights.values()) == pytest.approx(np.linalg.lstsq(design, rows.y, rcond=None)[0][1:])


def test_groups_in_doubt_get_their_warnings_among_plain_ones():
    frame = panel()
    frame.loc[frame.g == "g04", "b"] = 2.0
    frame.loc[frame.g == "g08", "y"] = 2 * frame.b
    frame.loc[frame.g == "g12", "a"] += 1.7e12
    assert_groups_equal_filters(fit_regression, frame, target="y", features="a,b")
    warnings = fit_regression(frame, target="y", features="a,b", by="g").warnings
    assert [(one.code, one.message[:11]) for one in warnings] == [
        ("singular_matrix", "Group g=g04"),
        ("perfect_fit", "Group g=g08"),
    ]


def test_every_row_is_counted_in_its_group(write):
    text = "g,x,y\nab,1,1\nAb,2,3\nab,3,2\nab,,9\nnorth,1,\nsouth,1,5\nsouth,2,4\nsouth,4,4\n,1,1\n"
    fit = fit_regression(write(text), by="g")
    assert fit.rows == {"used": 6, "dropped": 3}
    assert [(group.key["g"], group.rows, bool(group.error)) for group in fit.groups] == [
        ("ab", {"used": 3, "dropped": 1}, False),
        ("north", {"used": 0, "dropped": 1}, True),
        ("south", {"used": 3, "dropped": 0}, False),
    ]
    assert "group_not_fitted" in [warning.code for warning in fit.warnings]


def test_two_columns_sort_as_numbers_and_skip_absent_pairs(write):
    lines = [f"{g},{h},{x},{x * g + x % 2}" for g, h in [(10, "p"), (9, "q"), (9, "p")] for x in range(4)]
    fit = fit_regression(write("g,h,x,y\n" + "\n".join(lines)), by="g,h")
    assert [tuple(group.key.values()) for group in fit.groups] == [("9", "p"), ("9", "q"), ("10", "p")]
    assert [group.weights["x"] for group in fit.groups] == pytest.approx([9.2, 9.2, 10.2])
    new = pd.DataFrame({"g": [10, 10], "h": ["q", "p"], "x": [0, 0]})
    assert fit.predict(new)["prediction"].tolist() == pytest.approx([np.nan, 0.2], nan_ok=True)


def test_no_group_fitted_is_an_error(write):
    with pytest.raises(InputError, match=r"No group could be fitted\. In g=a"):
        fit_svm(write("g,x,y\na,1,no\na,2,no\nb,1,yes\nb,2,yes\n"), by="g")


def test_a_saved_model_predicts_by_group_with_intervals():
    frame = panel()
    frame.loc[frame.g == "g03", "kind"] = "oak"
    fit_regression(frame, target="y", features="a,b,kind", weights="w", by="g").save("m.json")
    new = panel(groups=31, rows=300, seed=1)
    predicted = load_model("m.json").predict(new, interval=True)
    assert predicted.prediction[new.g == "g30"].isna().all()
    assert "g=g30" in predicted.attrs["warnings"][-1]["message"]
    for level in ("g00", "g03", "g29"):
        alone = fit_regression(frame[frame.g == level], target="y", features="a,b,kind", weights="w")
        want = alone.predict(new[new.g == level], interval=True)[["prediction", "low", "high"]]
        np.testing.assert_allclose(predicted[new.g == level][want.columns], want, rtol=1e-9)
    assert predicted.attrs["metrics"]["rmse"] == pytest.approx(np.sqrt(np.nanmean((new.y - predicted.prediction) ** 2)))


def test_groups_with_different_classes_share_their_metrics(run, write):
    write("g,x,y\na,0,cat\na,2,dog\nb,0,dog\nb,2,eel\n")
    run("svm in.csv --by g --save m.json")
    write("g,x,y\na,-1,cat\nb,-1,dog\nb,3,dog\n", "new.csv")
    result = run("predict m.json new.csv --json").json
    assert [row["prediction"] for row in result["predictions"]] == ["cat", "dog", "eel"]
    assert result["metrics"]["confusion"]["counts"] == [[1, 0, 0], [0, 1, 1], [0, 0, 0]]


def test_residuals_keep_the_files_order():
    frame = panel()
    fit_regression(frame, target="y", features="a,b", by="g", residuals="all.csv")
    fit_regression(frame, target="y", features="a,b", where='g == "g07"', residuals="one.csv")
    every, one = pd.read_csv("all.csv"), pd.read_csv("one.csv")
    assert (every.row.tolist(), every.g.tolist()) == (list(range(1, 901)), frame.g.tolist())
    np.testing.assert_allclose(every[every.g == "g07"][one.columns], one, rtol=1e-8)


def test_the_table_has_a_line_for_each_group(run):
    frame = panel(groups=3, rows=60)
    frame.to_csv("in.csv", index=False)
    lines = run("regress in.csv -y y -x b --by g").out.splitlines()
    for level, rows in frame.groupby("g"):
        (line,) = (line for line in lines if line.startswith(level))
        assert number(np.polyfit(rows.b, rows.y, 1)[0], 5) in line


def drawn(result):
    figure = Figure(layout="constrained")
    draw_groups(figure, result)
    return {axes.get_title(): axes for axes in figure.axes}


def test_each_panel_has_its_own_rows_and_line():
    frame = panel(groups=3, rows=90)
    panels = drawn(fit_regression(frame, target="y", features="b", by="g"))
    for name, own in frame.groupby("g"):
        assert len(panels[name].collections[0].get_offsets()) == len(own)
        across, up = panels[name].lines[0].get_data()
        np.testing.assert_allclose(up, np.polyval(np.polyfit(own.b, own.y, 1), across))


@pytest.mark.parametrize("groups", [5, 60])
def test_weights_are_drawn_across_groups_and_the_worst_row_is_named(groups):
    frame = panel(groups=groups, rows=1800)
    frame.loc[17, "y"] += 100
    panels = drawn(fit_regression(frame, target="y", features="a,b", by="g"))
    slopes = [np.linalg.lstsq(np.c_[np.ones(len(own)), own.a, own.b], own.y)[0][2] for _, own in frame.groupby("g")]
    dots = np.asarray(panels["b"].collections[1].get_offsets())
    np.testing.assert_allclose(dots[:, 0] if groups == 5 else dots[:, 1], slopes if groups == 5 else sorted(slopes))
    assert panels["Residuals of all groups"].texts[0].get_text() == f"row 18 ({frame.g[17]})"


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (fit_regression, {"target": "log(w)", "features": "b,kind"}),
        (fit_regression, {"target": "y", "features": "day"}),
        (fit_regression, {"target": "y", "features": "b", "absorb": "site", "offset": "w", "lasso": 1}),
        (fit_regression, {"target": "label", "features": "b", "family": "binomial", "weights": "w"}),
        (fit_regression, {"target": "w", "features": "b", "family": "poisson", "offset": "log(b)"}),
        (fit_svm, {"target": "label", "features": "b,w"}),
        (fit_svm, {"target": "site", "features": "b,w"}),
        (fit_svm, {"target": "label", "features": "b,w,y", "kernel": "rbf"}),
    ],
)
def test_every_kind_of_fit_is_drawn_beside_a_group_that_has_none(fit, options, tmp_path):
    frame = panel(groups=2, rows=120).assign(day=pd.date_range("2020-01-01", periods=120))
    frame.loc[0, ["g", "b", "day"]] = "empty", np.nan, pd.NaT
    frame.loc[1, "g"] = "lone"
    fit(frame, by="g", **options).plot(tmp_path / "fit.svg")
    picture = (tmp_path / "fit.svg").read_text()
    assert "g01" in picture
    assert "not fitted" in picture
