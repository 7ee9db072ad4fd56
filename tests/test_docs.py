"""The manual is run, not just read."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
pytestmark = pytest.mark.usefixtures("samples")


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


def examples(language):
    blocks = {name: re.findall(rf"^```{language}\n(.*?)^```", text_of(name), re.M | re.S) for name in PAGES}
    return [pytest.param(block, id=f"{name}-{at}") for name in blocks for at, block in enumerate(blocks[name])]


@pytest.mark.skipif(os.name != "posix", reason="needs bash")
@pytest.mark.parametrize("example", examples("console"))
def test_commands_print_what_the_manual_shows(example):
    if "| jq" in example and not shutil.which("jq"):
        pytest.skip("needs jq")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONIOENCODING": "utf-8"}
    for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", example, re.M):
        done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, env=environment)
        assert done.returncode == 0, done.stderr
        pattern = ".*".join(re.escape(part.strip("\n")) for part in (shown or "...").split("..."))
        assert re.fullmatch(pattern, (done.stdout + done.stderr).decode().strip("\n"), re.S)


@pytest.mark.parametrize("example", examples("python"))
def test_python_examples_run(example, capsys):
    exec(example, {})
    assert capsys.readouterr().out


def test_the_command_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["reference"]
    assert text_of("commands.md") == reference(), "run python docs/make_reference.py"


@pytest.mark.parametrize("line", ["regress sample_data/housing.csv", "svm sample_data/two_classes.csv"])
def test_every_json_field_is_described(line, run):
    fit = run(f"{line} --cv 2 --json").json
    fields = {*fit, *fit["input"], *fit["cross_validation"]}
    assert fields <= set(re.findall(r"`(\w+)`", text_of("json.md")))


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", text_of(name)):
        target = PAGES[name].parent / path
        assert target.exists()
        if anchor:
            assert re.search(rf"^#+ {anchor.replace('-', ' ')}$", text_of(target.name), re.M | re.I)
