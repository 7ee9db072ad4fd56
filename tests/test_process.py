"""The command as a process: redirections, signals and its environment."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from normfit import InputError, fit_regression

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and signals")
NORMFIT = [sys.executable, "-m", "normfit"]
ROWS = "x,y\n1,1\n2,3\n3,2\n4,5\n"


@pytest.fixture(autouse=True)
def fit(_scratch_folder, write):
    write("x\n1\nNA\n2\n", "warns.csv")
    result = fit_regression(write(ROWS))
    result.save("m.json")
    return result


def shell(line, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run(f"{shlex.join(NORMFIT)} {line}", shell=True, text=True, **streams | options)


def python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.parametrize("ending", ["/dev/stdout >> all.csv", "/dev/stderr 2>> all.csv"])
def test_output_to_a_redirected_stream_appends(ending, write):
    write("old\n", "all.csv")
    assert shell(f"predict m.json warns.csv -o {ending}").returncode == 0
    assert Path("all.csv").read_text().startswith("old\nrow,prediction\n1,")


@pytest.mark.parametrize("folder", [folder for folder in ("/dev/fd", "/proc/self/fd") if os.path.isdir(folder)])
def test_models_and_plots_append_through_links_to_a_descriptor(folder, fit, write):
    with open(write("old\n", "all"), "ab") as stream:
        os.symlink(f"{folder}/{stream.fileno()}", "link")
        os.symlink("link", "link.pdf")
        fit.save("link")
        fit.plot("link.pdf")
    assert Path("all").read_bytes().startswith(b"old\n" + Path("m.json").read_bytes() + b"%PDF")


def test_a_descriptor_must_be_open_for_writing(fit):
    with open("warns.csv") as stream, pytest.raises(InputError, match="not open for writing"):
        fit.save(f"/dev/fd/{stream.fileno()}")


@pytest.mark.parametrize(
    "line", ["predict m.json in.csv -o /dev/fd/3 3>> in.csv", "predict m.json - < in.csv >> in.csv"]
)
def test_appending_to_an_input_is_refused(line):
    done = shell(line)
    assert done.returncode == 1
    assert "is an input" in done.stderr
    assert Path("in.csv").read_text() == ROWS


def start_predicting(*prefix):
    """Returns once the output's temporary file exists, with the process still waiting for its rows."""
    command = [*prefix, *NORMFIT, "predict", "m.json", "-", "-o", "out.csv"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    while process.poll() is None and not list(Path().glob(".normfit-*")):
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing_behind(name):
    before = sorted(os.listdir())
    with start_predicting() as process:
        process.send_signal(signal.Signals[name])
        assert process.wait(30) == -signal.Signals[name]
    assert sorted(os.listdir()) == before


def test_nohup_still_protects_a_job():
    with start_predicting("nohup") as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(ROWS.encode())
    assert process.returncode == 0


@pytest.mark.parametrize("line", ["regress in.csv", "predict m.json in.csv", "--version", "--help"])
def test_a_closed_standard_output_is_one_error(line):
    done = shell(f"{line} >&-")
    assert (done.returncode, done.stderr) == (1, "Error: Standard output is closed.\n")


def test_writing_to_a_file_needs_no_standard_stream():
    assert shell("predict m.json warns.csv -o out.csv <&- >&- 2>&-").returncode == 0
    assert len(Path("out.csv").read_text().splitlines()) == 4


@pytest.mark.parametrize(("line", "status"), [("predict m.json warns.csv", 0), ("regress in.csv --plot a.gif", 2)])
def test_a_broken_standard_error_leaves_the_status_alone(line, status):
    reading, writing = os.pipe()
    os.close(reading)
    assert shell(line, stderr=writing).returncode == status
    os.close(writing)


@pytest.mark.parametrize("flag", ["--target", "--features", "--missing", "--sep", "--encoding"])
def test_an_option_must_be_text(flag, run):
    done = run(f"regress in.csv {flag} \udcff")
    assert done.status == 2
    assert f"{flag} is not valid UTF-8" in done.err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_path_may_hold_any_bytes(run, write):
    write(ROWS, "\udcff.csv")
    assert run("regress \udcff.csv --save \udcff.json --plot \udcff.png --json").json["rows"]["used"] == 4
    assert run("predict \udcff.json \udcff.csv --json -o \udcff.out").status == 0
    assert len(json.loads(Path("\udcff.out").read_text())["predictions"]) == 4


@pytest.mark.parametrize("backend", ["module://matplotlib_inline.backend_inline", "nonsense"])
def test_a_plot_needs_no_backend(backend):
    done = shell("regress in.csv --plot fit.svg", env=os.environ | {"MPLBACKEND": backend})
    assert (done.returncode, done.stderr) == (0, "")


def test_a_plot_neither_uses_nor_changes_the_callers_settings(write):
    write("axes.formatter.use_mathtext: True\n", "matplotlibrc")
    code = """
import logging, os, normfit
normfit.fit_regression("in.csv").plot("fit.svg")
from matplotlib import rcParams
print(os.environ["MPLBACKEND"], rcParams["backend"], rcParams["axes.formatter.use_mathtext"])
print(logging.getLogger("matplotlib").level)
"""
    assert python(code, MPLBACKEND="pdf") == ["pdf", "pdf", "True", "0"]
    assert "mathdefault" not in Path("fit.svg").read_text("utf-8")


def test_blas_starts_with_one_thread():
    code = """
import threadpoolctl
from normfit.cli import main

def report_threads():
    import numpy
    print(*(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))

main.app = report_threads
main.main()
"""
    assert set(python(code, OPENBLAS_NUM_THREADS="2")) <= {"1"}
