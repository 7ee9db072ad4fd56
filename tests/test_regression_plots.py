"""What a regression's pictures and its table of weights show."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from normfit import fit_regression
from normfit.fit import plot_data
from normfit.report.plot_regression import draw_regression
from normfit.report.text import Printer
from normfit.report.weights import print_weights


def sample(rows=90, levels=3):
    random = np.random.default_rng(0)
    x, z, group = random.uniform(1, 9, rows), random.normal(size=rows), np.arange(rows) % levels
    y = 2 + (1 + group) * x + 0.1 * random.normal(size=rows)
    return pd.DataFrame({"x": x, "z": z, "g": [f"g{level}" for level in group], "y": y})


def picture(fit):
    figure = Figure()
    draw_regression(figure, fit)
    return {axes.get_title().split(",")[0]: axes for axes in figure.axes}


def table(fit):
    stream = io.StringIO()
    print_weights(Printer(stream), fit)
    return stream.getvalue()


@pytest.mark.parametrize("features", ["x", "x,g", "x,z"])
def test_the_worst_rows_are_labelled_even_in_a_sample(features, any_blocks, monkeypatch):
    monkeypatch.setattr(plot_data, "MOST_POINTS", 10)
    frame = sample()
    frame.loc[3, "x"] = np.nan  # a dropped row still has a number
    frame.loc[[70, 9, 40], "y"] += [900, -700, 500]
    fit = fit_regression(frame, features=features)
    labels = picture(fit)["Residuals"].texts
    assert [text.get_text() for text in labels] == ["row 71", "row 10", "row 41"]
    assert [np.sign(text.xy[1]) for text in labels] == [1, -1, 1]


def test_each_level_has_its_own_line():
    frame = sample()
    lines = picture(fit_regression(frame, features="x,g,x:g"))["Fit"].lines
    for line, (_, rows) in zip(lines, frame.groupby("g"), strict=True):
        x, y = line.get_data()
        assert (x[0], x[-1]) == (rows.x.min(), rows.x.max())
        assert y == pytest.approx(np.polyval(np.polyfit(rows.x, rows.y, 1), x))
    assert len({line.get_color() for line in lines}) == 3


def test_too_many_levels_get_the_general_picture():
    assert "Fitted against actual" in picture(fit_regression(sample(400, 101), features="x,g"))


@pytest.mark.parametrize("options", [{}, {"ridge": 1}, {"lasso": 1}, {"method": "gradient"}])
@pytest.mark.parametrize("degree", [1, 2])
def test_weights_per_sd_use_the_files_own_terms(options, degree, any_blocks):
    frame = sample(levels=18).assign(w=np.linspace(1, 3, 90))
    fit = fit_regression(frame, target="y", features="x,g", weights="w", degree=degree, standardize=True, **options)
    columns = {"x": frame.x, "x^2": frame.x**2} | {f"g={level}": frame.g == level for level in frame.g}
    assert fit.inference[0]["weight_per_sd"] is None
    for row in fit.inference[1:]:
        sd = np.cov(columns[row["name"]], aweights=frame.w, ddof=0) ** 0.5
        assert row["weight_per_sd"] == pytest.approx(row["weight"] * sd)
    assert "per SD" in table(fit)


def test_a_long_table_keeps_numeric_terms_and_folds_a_large_category():
    frame = sample(600, 150).assign(h=["a", "b", "c", "d"] * 150)
    lines = table(fit_regression(frame, target="y", features="x,z,g")).splitlines()
    assert [line.split()[0] for line in lines[2:5]] == ["(intercept)", "x", "z"]
    assert lines[5].startswith("Not listed: 149 levels of g, with weights from")
    assert "h=b" in table(fit_regression(frame, target="y", features="x,g,h"))


def test_a_long_table_leaves_out_the_zeros_of_a_lasso():
    features = np.random.default_rng(1).normal(size=(50, 120))
    shown = table(fit_regression((features, 5 * features[:, 7]), lasso=20))
    assert len(shown.splitlines()) == 6
    assert "119 weights of exactly 0" in shown


@pytest.mark.parametrize(("family", "title"), [("binomial", "odds ratio"), ("poisson", "rate ratio")])
def test_a_family_shows_z_and_ratios(family, title):
    fit = fit_regression(sample(), features="x")
    shown = table(replace(fit, family=family, inference=[row | {"ratio": 1.234} for row in fit.inference]))
    assert title in shown
    assert "1.234" in shown
    assert {"z", "t"} & set(shown.splitlines()[0].split()) == {"z"}
