"""What a person sees, and how the process behaves in a pipeline."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from normfit import __version__, fit_regression, fit_svm

NORMFIT = [sys.executable, "-m", "normfit"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")
pytestmark = pytest.mark.usefixtures("samples")


@pytest.mark.parametrize("width", [40, 60, 80, 160])
@pytest.mark.parametrize("line", ["regress sample_data/housing.csv", "svm sample_data/two_classes.csv"])
def test_tables_show_whole_numbers_at_any_width(line, width, run, monkeypatch):
    fit = run(f"{line} --json").json
    monkeypatch.setenv("COLUMNS", str(width))
    shown = run(line).out
    assert "…" not in shown
    for weight in filter(None, [fit["intercept"], *fit["weights"].values()]):
        assert f"{weight:.6g}" in shown.split()
    assert not re.search(" $", shown, re.MULTILINE)


def test_the_svm_report_counts_every_category(run):
    fit, shown = run("svm sample_data/two_classes.csv --json").json, run("svm sample_data/two_classes.csv").out
    for category, count in fit["slack_counts"].items():
        assert re.search(rf"^{category.replace('_', ' ')} .* {count} +{fit['support_counts'][category]} ", shown, re.M)


def test_show_limits_the_support_vectors(run):
    total = len(run("svm sample_data/two_classes.csv --json").json["support_vectors"])
    assert f"and {total - 2} more" in run("svm sample_data/two_classes.csv --show 2").out
    assert "more;" not in run("svm sample_data/two_classes.csv --C 0.001 --show all").out


def test_26_classes_stay_readable(run, write):
    random = np.random.default_rng(0)
    letters = np.repeat(np.arange(26), 4)
    write(
        pd.DataFrame({"x": letters + random.normal(size=104), "y": [chr(65 + n) for n in letters]}).to_csv(index=False)
    )
    lines = run("svm in.csv").out.splitlines()
    assert len(lines) < 80
    assert any("of 325 pairs" in line for line in lines)


def test_names_are_shown_as_typed(run, write):
    shown = run("regress " + write("mass [bold],a\x1b[2Jb,y\n1,2,1\n2,1,3\n3,7,2\n4,2,5\n5,3,4\n")).out
    assert "mass [bold]" in shown
    assert "\\x1b[2J" in shown
    assert "\x1b" not in shown


def test_strict_makes_a_warning_fatal_and_writes_nothing(run):
    done = run("regress sample_data/housing.csv --strict --save m.json")
    assert (done.status, done.out, Path("m.json").exists()) == (1, "", False)
    assert "singular" in done.err


@pytest.mark.parametrize("line", ["regress", "svm a.csv --C 0", "regress a.csv --plot a.gif", "svm a.csv --show x"])
def test_wrong_usage_exits_2(line, run):
    assert run(line).status == 2


def test_the_command_and_the_api_give_one_result(run):
    for name, fit, path in [("regress", fit_regression, "housing"), ("svm", fit_svm, "two_classes")]:
        path = f"sample_data/{path}.csv"
        assert run(f"{name} {path} --cv 3 --json").json == fit(path, cv=3).to_dict()


def test_version(run):
    assert run("--version").out == f"normfit {__version__}\n"


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *NORMFIT[1:], *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_each_job_imports_only_what_it_needs():
    assert not imported_by("svm", "--help") & {"pandas", "numpy"}
    small_fit = imported_by("svm", "sample_data/two_classes.csv")
    assert "pandas" in small_fit
    assert not small_fit & {"numba", "matplotlib", "scipy.sparse"}


def test_an_ascii_terminal_gets_ascii(write):
    write("Höhe,y\n0,a\n2,b\n3,b\n")
    done = subprocess.run(
        [*NORMFIT, "svm", "in.csv"], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0
    assert b"0 < xi < 1" in done.stdout
    assert b"H\\xf6he" in done.stdout


@posix_only
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_ends_the_program_quietly(options):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*NORMFIT, "regress", "sample_data/data.csv", *options], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


@posix_only
def test_ctrl_c_stops_a_fit():
    with subprocess.Popen([*NORMFIT, "regress", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"1,2\n" * 100_000)  # more than a pipe holds, so this returns once the fit is reading
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"")


@posix_only
def test_a_named_pipe_serves_several_passes():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[Path("sample_data/data.csv").read_bytes()]).start()
    assert (
        fit_regression("pipe", robust=True).inference == fit_regression("sample_data/data.csv", robust=True).inference
    )


@pytest.mark.parametrize(
    ("line", "texts"),
    [
        ("regress in.csv -y z -x 1 --degree 2", ["$a$ 价格", "band of the mean"]),
        ("regress in.csv -y z -x 1,b", ["Fitted against actual", "Residuals", "Normal quantile plot"]),
        ("svm in.csv -y two -x 1,b", ["$a$ 价格", "margins", "misclassified"]),
        ("svm in.csv -y three -x 1,b --kernel rbf", ["RBF SVM", "support vector"]),
        ("svm in.csv -y two -x 1,b,z", ["Margins by class", "Largest weights"]),
        ("svm in.csv -y three -x 1,b,z", ["Margins by class", "predicted"]),
    ],
)
def test_plots_draw_their_parts(line, texts, run, write):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["$a$ 价格", "b", "z"])
    write(frame.assign(two=frame.b + frame.z > 0, three=np.digitize(frame.b, [-0.5, 0.5])).to_csv(index=False))
    assert run(f"{line} --plot fit.svg").err == ""
    picture = Path("fit.svg").read_text("utf-8")
    assert [text for text in texts if text not in picture] == []


@pytest.mark.parametrize(("name", "magic"), [("fit.png", b"\x89PNG"), ("fit.pdf", b"%PDF")])
def test_picture_formats(name, magic, run):
    run(f"regress sample_data/data.csv --plot {name}")
    assert Path(name).read_bytes().startswith(magic)


def test_the_generator_writes_the_sample_files():
    subprocess.run([sys.executable, "sample_data/generate.py", "."], check=True)
    for name in ("data.csv", "housing.csv", "two_classes.csv"):
        assert Path(name).read_text() == Path("sample_data", name).read_text()
