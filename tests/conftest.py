import json
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from normfit.cli.main import app
from normfit.engine import store
from normfit.table import opening, text
from normfit.table.formats import frames

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 3), self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("COLUMNS", "FORCE_COLOR", "GITHUB_ACTIONS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def samples(tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")


@pytest.fixture
def run():
    """The command, in this process. Anything but a clean exit fails the test."""

    def invoke(line, stdin=None):
        done = CliRunner().invoke(app, shlex.split(line), input=stdin, catch_exceptions=False)
        return Run(done.exit_code, done.stdout, done.stderr)

    return invoke


@pytest.fixture
def write():
    def save(content, name="in.csv"):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return save


@pytest.fixture
def many_blocks(monkeypatch):
    """Small files take the paths of large ones: many blocks, and rows beyond the head."""
    monkeypatch.setattr(text, "CHUNK_BYTES", 500)
    monkeypatch.setattr(frames, "PARTITION_CELLS", 1)
    monkeypatch.setattr(frames, "FEWEST_ROWS", 17)
    monkeypatch.setattr(opening, "HEAD_ROWS", 25)
    monkeypatch.setattr(store, "MEMORY_BYTES", 2000)


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request):
    if request.param == "many blocks":
        request.getfixturevalue("many_blocks")
