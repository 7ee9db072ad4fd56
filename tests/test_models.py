"""Saving, loading and predicting."""

import copy
import csv
import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from normfit import InputError, fit_regression, fit_svm, load_model
from normfit.model.dumping import dump_model
from normfit.model.schema import FORMAT_VERSION

SAVED = Path(__file__).parent / "models"
RELEASED = sorted(SAVED.glob("v*/*.json"))


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": 1000 + random.uniform(0, 4, 90), "z": random.uniform(1, 3, 90)})
    frame["g"] = [f"g{row % 18}" for row in range(90)]
    return frame.assign(y=5 + np.sin(2 * frame.x) + frame.z + random.normal(size=90) / 3)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": "x", "degree": 9},
        {"features": "x,x^2,x^5,z"},
        {"features": "log(z),g,z:g", "intercept": False},
        {"target": "log(y)"},
        {"ridge": 2, "standardize": True},
        {"method": "gradient"},
    ],
    ids=str,
)
def test_a_saved_regression_reproduces_its_residuals(frame, options, write):
    fit = fit_regression(write(frame.to_csv(index=False)), **{"categorical": "g", **options})
    fit.save("model.json")
    predicted = load_model("model.json").predict("in.csv")["prediction"]
    residuals = np.log(frame.y / predicted) if "target" in options else frame.y - predicted
    assert residuals @ residuals == pytest.approx(fit.rss, rel=1e-11)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_saved_svm_reproduces_its_slacks(frame, kernel, standardize, classes):
    frame = frame.assign(x=frame.x - 1000, y=pd.qcut(frame.y, classes, labels=list("abc")[:classes]))
    fit = fit_svm(frame, kernel=kernel, standardize=standardize)
    fit.save("model.json")
    predicted = load_model("model.json").predict(frame)
    assert predicted.attrs["metrics"]["confusion"] == fit.metrics["confusion"]
    assert (predicted["prediction"] == frame.y).mean() == fit.metrics["accuracy"]
    for vector in fit.support_vectors if classes == 2 else []:
        margin = predicted["score"][vector["row"] - 1] * (1 if vector["label"] == "b" else -1)
        assert max(1 - margin, 0) == pytest.approx(vector["slack"], abs=1e-9)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_models_of_every_release_still_predict(path, run):
    expected = pd.read_csv(path.with_suffix(".csv"))
    data = SAVED / ("rows.txt" if "sparse" in path.stem else "rows.csv")
    options = "--interval" if "low" in expected else ""
    done = run(f"predict '{path}' '{data}' {options}")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.out)), expected, rtol=1e-10)


def model_of_format_1(role, levels, missing):
    """As release 0.1.0 saved it. It predicts a level's place among the levels, or a date's days since 1970."""
    is_date = role == "date"
    factor = {"column": "g", "kind": "number" if is_date else "level", "power": 1}
    encoding = {
        "file_columns": ["g", "y"],
        "has_header": True,
        "columns": {"y": {"role": "number", "unit": ""}, "g": {"role": role, "unit": ""}},
        "missing": missing,
        "target": {"column": "y", "kind": "number", "power": 1},
        "terms": [{"factors": [], "contrasts": []}, {"factors": [factor], "contrasts": [] if is_date else ["g"]}],
        "centres": {"y": 0, "g": 0} if is_date else {"y": 0},
        "levels": {} if is_date else {"g": levels},
        "baselines": {} if is_date else {"g": levels[0]},
        "sparse_indices": [],
        "decimal_commas": False,
    }
    weights = [0, 1] if is_date else list(range(len(levels)))
    return {
        "format": "normfit model",
        "format_version": 1,
        "written_by": "normfit 0.1.0",
        "encoding": encoding,
        "kind": "regression",
        "regression": {"weights": weights, "weights_low": None, "weights_column": None, "uncertainty": None},
    }


@pytest.mark.parametrize(
    ("role", "levels", "missing", "predictions"),
    [
        ("level", ["(blank)", "?", "NA"], [], {"": 0, "?": 1, "NA": 2, "null": None}),
        ("level", ["Female", "female"], [], {"Female": 0, "female": 1, "FEMALE": None, "female.": None}),
        ("level", ["False", "True"], [], {"TRUE": 1, "FALSE": 0}),
        ("level", ["FALSE", "NA", "TRUE"], [], {"TRUE": 2, "FALSE": 0, "NA": 1}),
        ("level", ["a", "x"], ["x"], {"a": 0, "x": 1, "": None}),
        ("numbered level", ["01", "1.1", "2", "(blank)"], [], {"01": 0, "1.10": 1, "2.0": 2, "": 3, "1": None}),
        ("date", [], [], {"1/15/70": 14, "1/15/69": 14 - 365, "1/15/68": 14 + 98 * 365 + 24}),
    ],
    ids=["missing words", "cases", "respelt booleans", "booleans", "--missing", "numbers", "two-digit years"],
)
def test_a_model_of_format_1_reads_cells_as_its_release_did(role, levels, missing, predictions, run, write):
    write(json.dumps(model_of_format_1(role, levels, missing)), "model.json")
    write("g,y\n" + "".join(f"{cell},1\n" for cell in predictions))
    rows = run("predict model.json in.csv --json").json["predictions"]
    assert [row["prediction"] for row in rows] == list(predictions.values())


def test_every_training_row_of_a_singular_fit_is_estimable(frame, run, write):
    frame = frame.assign(sum=frame.x + frame.z, half=frame.g < "g3")
    fit = run(f"regress {write(frame.to_csv(index=False))} -y y --categorical g --save model.json --json").json
    assert "singular_matrix" in [warning["code"] for warning in fit["warnings"]]
    assert run("predict model.json in.csv --json").json["rows"] == {"used": 90, "dropped": 0}
    frame.loc[4, "sum"] += 1
    moved = run(f"predict model.json {write(frame.to_csv(index=False))} --json").json
    assert [row["row"] for row in moved["predictions"] if row["prediction"] is None] == [5]
    assert "not_estimable" in [warning["code"] for warning in moved["warnings"]]


def test_the_current_format_has_models_on_file():
    assert {json.loads(path.read_text())["kind"] for path in SAVED.glob(f"v{FORMAT_VERSION}/*.json")} == {
        "grouped",
        "regression",
        "svm",
    }


def places(node, path=()):
    yield path
    children = node.items() if isinstance(node, dict) else enumerate(node[:1]) if isinstance(node, list) else ()
    for key, child in children:
        yield from places(child, (*path, key))


@pytest.mark.parametrize(
    "name",
    [
        *(f"v1/{name}" for name in ("terms", "rbf_classes", "sparse_poly")),
        *(f"v2/{name}" for name in ("expressions", "absorbed", "logistic", "grouped", "probabilities", "tube")),
    ],
)
def test_a_damaged_model_is_refused_or_harmless(name, write):
    whole, refused = json.loads((SAVED / f"{name}.json").read_text()), 0
    whole.pop("record", None)  # only `show` reads it
    paths = list(places(whole))[1:]
    for attempt, (*parents, key) in enumerate(paths * 2):
        node = document = copy.deepcopy(whole)
        for parent in parents:
            node = node[parent]
        node[key] = [None, "x", -1, [], {}, [[7]], 1.5][attempt % 7]
        try:
            model = load_model(write(json.dumps(document), "model.json"))
            assert len(model.predict(SAVED / ("rows.txt" if "sparse" in name else "rows.csv"))) == 24
        except InputError:
            refused += 1
    assert refused > len(paths)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_number_that_would_overflow_is_refused_in_any_field(path, write):
    whole = json.loads(path.read_text())
    whole.pop("record", None)
    for *parents, key in list(places(whole))[1:]:
        node = document = copy.deepcopy(whole)
        for parent in parents:
            node = node[parent]
        if type(node[key]) not in (int, float):
            continue
        for node[key] in (1e308, -1e308):
            with pytest.raises(InputError, match="damaged"):
                load_model(write(json.dumps(document), "model.json"))


def test_a_model_of_extreme_data_still_opens():
    x = np.array([1.0, 2, 3, 4]) * 1e-50
    y = np.array([1.0, 3, 2, 4]) * 1e99
    fit_regression((x, y)).save("model.json")
    assert load_model("model.json").predict(x)["prediction"].tolist() == pytest.approx([1.3e99, 2.1e99, 2.9e99, 3.7e99])


@pytest.mark.parametrize("path", sorted(SAVED.glob(f"v{FORMAT_VERSION}/*.json")), ids=lambda path: path.stem)
def test_a_model_is_written_as_it_was_read(path):
    def ordered(content):
        return [pair for pair in json.loads(content, object_pairs_hook=list) if pair[0] != "written_by"]

    assert ordered(dump_model(load_model(path).model)) == ordered(path.read_bytes())


def test_files_that_are_not_models_of_this_version(write):
    text = (SAVED / "v1" / "terms.json").read_text()
    newer = json.dumps(json.loads(text) | {"format_version": FORMAT_VERSION + 1})
    for content, words in [(text[:200], "damaged"), (newer, "newer"), ("x,y\n1,2\n", "not a normfit model")]:
        with pytest.raises(InputError, match=words):
            load_model(write(content))


def test_intervals_follow_the_textbook():
    x, y, fresh = np.arange(1.0, 6), np.array([1.0, 3, 2, 5, 4]), np.array([0.0, 3, 10])
    predicted = fit_regression((x, y), confidence=0.8).predict(fresh, interval=True)
    width = stats.t.ppf(0.9, 3) * np.sqrt(1.2 * (1 + 1 / 5 + (fresh - 3) ** 2 / 10))
    assert predicted["low"].tolist() == pytest.approx(0.6 + 0.8 * fresh - width)
    assert predicted["high"].tolist() == pytest.approx(0.6 + 0.8 * fresh + width)


@pytest.fixture
def model(run, write):
    write("x,g,y\n1,a,1\n2,a,2\n1,b,11\n2,b,12\n")
    assert run("regress in.csv --save m.json").status == 0


@pytest.mark.usefixtures("model")
def test_rows_without_a_prediction_keep_their_lines(run, write):
    done = run("predict m.json " + write("G,X\nb,5\nc,1\na,\na,-1\n", "new.csv"))
    assert done.out.split() == ["row,prediction", "1,15.0", "2,", "3,", "4,-1.0"]
    assert "unseen_category" in done.err
    assert "rows_dropped" in done.err


@pytest.mark.usefixtures("model")
def test_kept_text_stays_text(run, write):
    cells = ["=1+1", "@me", "-1", "007", "a,b", "+cmd", "1.50"]
    write("id,x,g\n" + "".join(f'"{cell}",1,a\n' for cell in cells), "new.csv")
    written = [row["id"] for row in csv.DictReader(io.StringIO(run("predict m.json new.csv --keep id").out))]
    assert written == ["'=1+1", "'@me", "-1", "007", "a,b", "'+cmd", "1.50"]
    assert [row["id"] for row in run("predict m.json new.csv --keep all --json").json["predictions"]] == cells


@pytest.mark.usefixtures("model", "many_blocks")
def test_a_failed_run_leaves_the_old_output_whole(run, write):
    write("old", "out.csv")
    write("x,g\n" + "1,a\n" * 500 + "oops,a\n", "new.csv")
    assert "line 502" in run("predict m.json new.csv --output out.csv").err
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["in.csv", "m.json", "new.csv", "out.csv"]


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("regress in.csv --save in.csv", "is an input"),
        ("svm in.csv --save link", "is an input"),
        ("predict m.json in.csv --output m.json", "is an input"),
        ("regress absent.csv --save nowhere/m.json", "nowhere"),
        ("regress absent.csv --plot nowhere/m.png", "nowhere"),
    ],
)
def test_a_bad_destination_fails_before_the_work(line, words, run):
    os.link("in.csv", "link")
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    done = run(line)
    assert (done.status, words in done.err) == (1, True)
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before


def test_labels_that_the_model_never_saw_give_no_metrics(write):
    predicted = fit_svm(write("x,y\n0,no\n2,yes\n")).predict(write("x,y\n0,0\n2,1\n"))
    assert predicted["prediction"].tolist() == ["no", "yes"]
    assert (predicted.attrs["metrics"], predicted.attrs["warnings"][0]["code"]) == (None, "unseen_label")


def test_sparse_test_files_may_have_another_highest_index(write):
    fit = fit_svm(write("-1 1:-1 3:0\n+1 1:1\n"))
    for text in ("1 1:2\n", "1 1:2 90:5\n"):
        assert fit.predict(write(text))["score"].tolist() == pytest.approx([2])


def test_new_rows_are_read_in_the_light_of_the_fit(write):
    fit = fit_regression(write("x;y\n1,5;3\n2,5;5\n4;8\n"))
    assert fit.predict(write("x\n0,5\n3,5\n"))["prediction"].tolist() == pytest.approx([1, 7])
    assert fit.predict(write("x;y\n1;tbd\n2;tbd\n"))["prediction"].tolist() == pytest.approx([2, 4])
    for content, words in [("x\n1.500\n", "ambiguous"), ("x\n5%\n", "plain numbers")]:
        with pytest.raises(InputError, match=words):
            fit.predict(write(content))


def test_a_summary_row_is_not_passed_over_in_silence(write):
    fit = fit_regression(write("grade,x,y\nAverage,1,1\nGood,2,3\nAverage,3,2\nGood,4,6\n"))
    assert len(fit.predict(write("grade,x\nGood,1\nAverage,4\n"))) == 2
    (warning,) = fit.predict(write("grade,x\nGood,1\nGood,2\nTotal,3\n")).attrs["warnings"]
    assert "'Total'" in warning["message"]
