"""Reports in other formats, the record in a saved model, and results shown in Python."""

import csv
import io
import json
import pickle
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

from normfit import ReadOptions, fit_regression, fit_svm, load_model

V1 = ROOT / "tests" / "models" / "v1"
LEVELS = ["a", "R&D_50%", "[x]|*y*", "<b>$1$</b>", "=1+1", "\\end{z}#~^", 'say "no", --`']


@pytest.fixture(autouse=True)
def frame(_scratch_folder):
    random = np.random.default_rng(0)
    x, z, noise = random.normal(size=(3, 140))
    rows = pd.DataFrame({"x": x, "z": z, "g": LEVELS * 20, "two": np.where(x + noise > 0, "yes", "no")})
    rows["y"] = 1 + 2 * x + noise
    rows.to_csv("in.csv", index=False)
    return rows


def test_markdown_keeps_names_and_cells_apart(run):
    from markdown_it import MarkdownIt  # rich depends on it

    text = run("regress in.csv -x x,g --baseline g=a --format markdown").out
    page = ElementTree.fromstring(f"<div>{MarkdownIt().enable('table').render(text)}</div>")
    rows = [[cell.text for cell in row] for row in page.find("table/tbody")]
    assert {row[0] for row in rows} == {"(intercept)", "x", *(f"g={level}" for level in LEVELS[1:])}


def test_csv_holds_plain_numbers_and_no_formula(run, frame):
    pd.concat([frame] * 50).to_csv("long.csv", index=False)
    rows = list(csv.reader(io.StringIO(run("regress long.csv -x x --by g --format csv").out)))
    groups = {row[0]: row[1] for row in rows if len(row) == 5}
    assert groups == {"g": "rows"} | {level.replace("=", "'="): "1000" for level in LEVELS}


def test_latex_escapes_names(run):
    assert r"g=R\&D\_50\% & " in run("regress in.csv -x x,g --baseline g=a --format latex").out


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(run):
    lines = [
        "regress in.csv -x x,g --anova --diagnose --steps --save a_%&.json",
        "regress in.csv -x x --by g",
        "svm in.csv -x x,z -y two --cv 2 --save b.json",
        "svm in.csv -x x,z -y g",
        "show a_%&.json b.json",
        "show a_%&.json",
    ]
    parts = [run(f"{line} --format latex").out for line in lines]
    assert all("tabular" in part for part in parts)
    Path("a.tex").write_text("\n".join([r"\documentclass{article}\begin{document}", *parts, r"\end{document}"]))
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"], capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]


@pytest.mark.parametrize("command", ["regress in.csv", "svm in.csv", "show m.json"])
@pytest.mark.parametrize("flags", ["--format csv --json", "--format text --json", "--format pdf"])
def test_wrong_formats(run, command, flags):
    done = run(f"{command} {flags}")
    assert (done.status, done.out) == (2, "")
    assert "--format" in done.err


@pytest.mark.parametrize(
    "flags",
    [
        "-x x,g --robust --anova --hypothesis 'x = 2' --cv 3",
        "-x x --absorb g --cluster g",
        "-x x,z --lasso 0.1,1 --cv 2 --standardize",
        "-x x,z --no-intercept --ridge 2",
        "-x x -y two --family binomial",
        "-x x --by g --where 'z > -1'",
    ],
)
def test_show_repeats_the_report_and_the_command(run, flags):
    report = run(f"regress in.csv {flags} --save m.json").out
    shown, command = run("show m.json").out.split("\nFitted by: normfit ")
    assert shown == report
    assert run(command).out == report


@pytest.mark.parametrize("flags", ["-y two --C inf,1 --kernel rbf --gamma 50", "-y g", "-y two --by g"])
def test_show_of_an_svm(run, flags):
    fit = run(f"svm in.csv -x x,z {flags} --save m.json --json").json
    accuracy = fit.get("groups", [fit])[0]["metrics"]["accuracy"]
    assert f"{accuracy:.2%}" in run("show m.json").out
    assert '"support_vectors"' not in Path("m.json").read_text()


@pytest.mark.parametrize("by", ["", "--by two"])
def test_the_record_holds_no_rows_or_paths(run, frame, by):
    Path("private").mkdir()
    frame.rename(columns={"z": "steps"}).to_csv("private/in.csv", index=False)
    data, residuals = (shlex.quote(str(Path("private", name).resolve())) for name in ("in.csv", "out.csv"))
    flags = by or f"--residuals {residuals}"
    fit = run(f"regress {data} -x x,steps --steps --diagnose {flags} --save m.json --json").json
    assert "private" not in Path("m.json").read_text()
    (record,) = run("show m.json --json").json["models"]
    own, fit = record.get("groups", [record])[0], fit.get("groups", [fit])[0]
    assert "steps" not in own
    assert own["diagnostics"] == fit["diagnostics"] | {"influential": []}
    assert (own["weights"], own["inference"]) == (fit["weights"], fit["inference"])


def test_options_from_python_are_recorded_as_flags(run):
    read = ReadOptions(header=True, dayfirst=False)
    fit_regression("in.csv", features=["x", "g"], baseline={"g": "a"}, threads=1, read=read).save("m.json")
    options = {"--features": ["x", "g"], "--baseline": ["g=a"], "--header": [], "--monthfirst": []}
    assert run("show m.json --json").json["models"][0]["options"] == options


def test_a_loaded_model_keeps_its_record(run):
    run("regress in.csv -x x --robust --save m.json")
    load_model("m.json").save("again.json")
    assert Path("again.json").read_bytes() == Path("m.json").read_bytes()
    assert "--robust" in run("show again.json").out


def test_side_by_side(run, frame):
    run("regress in.csv -x x --save small.json")
    run("regress in.csv -x x,z --save large.json")
    design = np.column_stack([np.ones(140), frame.x, frame.z])
    small, large = (np.linalg.lstsq(design[:, :width], frame.y, rcond=None)[0] for width in (2, 3))
    lines = [line.split() for line in run("show small.json large.json").out.splitlines()]
    assert ["x", f"{small[1]:.5g}***", f"{large[1]:.5g}***"] in lines
    assert ["z", f"{large[2]:.5g}"] in lines
    table = pd.read_csv(io.StringIO(run("show small.json large.json --format csv").out), index_col="term")
    assert float(table.loc["z", "large"]) == pytest.approx(large[2], rel=1e-5)
    assert pd.isna(table.loc["z", "small"])
    assert "(2) small.json" in run("show small.json small.json").out

    run("regress in.csv -x x --by g --save by.json")
    done = run("show small.json by.json")
    assert (done.status, done.out) == (2, "")


def test_a_model_without_a_record_gives_the_same_weights(run):
    fit = run("regress in.csv -x x,z --degree 2 --save m.json --json").json
    document = json.loads(Path("m.json").read_text())
    del document["record"]
    Path("m.json").write_text(json.dumps(document))
    for shown, row in zip(run("show m.json --json").json["models"][0]["inference"], fit["inference"], strict=True):
        assert (shown["weight"], shown["std_error"]) == pytest.approx((row["weight"], row["std_error"]))


@pytest.mark.parametrize("path", sorted(V1.glob("*.json")), ids=lambda path: path.stem)
def test_format_1_models_show(run, path):
    target = json.loads(path.read_text())["encoding"]["target"]["column"]
    assert re.search(rf"Target .*{re.escape(target)}", run(f"show {shlex.quote(str(path))}").out)


@pytest.mark.parametrize("fit", ["regress in.csv -x x --cv 2", "svm in.csv -x x -y two"])
def test_a_damaged_record_is_refused_or_harmless(run, fit):
    run(f"{fit} --save m.json")
    whole = json.loads(Path("m.json").read_text())
    records = [whole["record"] | {key: [7]} for key in whole["record"]]
    for record in [*records, None, [], {}]:
        Path("bad.json").write_text(json.dumps(whole | {"record": record}))
        done = run("show bad.json")
        assert (done.status == 0 and record) or (done.out == "" and "damaged model" in done.err)


def test_a_result_prints_as_its_report(run, monkeypatch):
    regression, svm = run("regress in.csv -x x").out, run("svm in.csv -x x -y two").out
    monkeypatch.setenv("FORCE_COLOR", "1")
    result = fit_regression("in.csv", features="x", progress=lambda stage, share: None)
    assert f"{result}\n" == f"{pickle.loads(pickle.dumps(result))!r}\n" == regression
    assert f"{fit_svm('in.csv', features='x', target='two')}\n" == svm


def test_html_is_escaped_and_has_the_warnings(frame):
    result = fit_regression(frame.assign(twin=frame.x), target="y", features="x,twin,g", baseline="g=a")
    page = ElementTree.fromstring(result._repr_html_())
    assert {f"g={level}" for level in LEVELS[1:]} <= {"".join(cell.itertext()) for cell in page.iter("td")}
    assert "[singular_matrix]" in "".join(page.itertext())
