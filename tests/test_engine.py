"""Passes: where they run changes nothing, and neither does what the machine is like."""

import math
import multiprocessing
import os
import pickle
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from normfit import InputError, fit_regression, fit_svm, machine
from normfit.engine import passes, store
from normfit.engine.passes import Engine, merge_in_tree
from normfit.fit.predict import Prediction
from normfit.fit.regression import fit_least_squares
from normfit.fit.svm import fit_classifier
from normfit.options import PredictOptions, RegressionOptions, SvmOptions
from normfit.parallel import using_threads
from normfit.report.predictions import json_chunks


def sales(rows=600, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.uniform(1, 9, rows).round(3), "b": random.normal(size=rows).round(4)})
    frame["g"] = random.choice(["east", "west", "West", "north"], rows)
    frame["shop"] = random.integers(30, size=rows)
    frame["y"] = (2 * frame.a - frame.b + random.normal(size=rows)).round(2)
    return frame.assign(b=frame.b.mask(random.random(rows) < 0.02))


def with_total(frame):
    return frame.to_csv(index=False) + f"{frame.a.sum():.3f},{frame.b.sum():.4f},Total,,{frame.y.sum():.2f}\n"


FILES = {
    "csv": lambda frame: frame.to_csv("in", index=False),
    "csv with a total": lambda frame: Path("in").write_text(with_total(frame)),
    "gzip": lambda frame: frame.to_csv("in", index=False, compression="gzip"),
    "parquet": lambda frame: frame.to_parquet("in", row_group_size=30),
    "json lines": lambda frame: frame.to_json("in", orient="records", lines=True),
    "workbook": lambda frame: (frame.to_excel("in.xlsx", index=False), os.rename("in.xlsx", "in")),
}
REGRESSIONS = {
    "plain": {},
    "robust": {"robust": True},
    "clustered": {"cluster": "shop"},
    "singular": {"features": "a,g,a:g,shop,shop:g", "categorical": "shop"},
    "folds": {"cv": 3, "ridge": [0, 5]},
    "gradient": {"method": "gradient", "cv": 2},
}


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("spawn")  # so a worker knows only what is sent to it
    with ProcessPoolExecutor(2, context, initializer=threadpool_limits, initargs=(1,)) as pool:
        yield Engine(executor=pool)


def on_both(job, processes):
    with using_threads(2):
        return job(Engine()), job(processes)


@pytest.mark.usefixtures("many_blocks")
class TestSeparateProcessesGiveTheSameBits:
    @pytest.mark.parametrize("options", REGRESSIONS.values(), ids=REGRESSIONS)
    def test_each_regression(self, options, processes):
        FILES["csv"](sales())
        threaded, apart = on_both(lambda on: fit_least_squares("in", RegressionOptions(**options), on), processes)
        assert apart.to_dict() == threaded.to_dict()

    @pytest.mark.parametrize("save", FILES.values(), ids=FILES)
    def test_each_format(self, save, processes):
        save(sales())
        threaded, apart = on_both(lambda on: fit_least_squares("in", RegressionOptions(robust=True), on), processes)
        assert apart.to_dict() == threaded.to_dict()
        assert sum(apart.rows.values()) == 600

    def test_an_svm(self, processes):
        FILES["csv"](sales())
        threaded, apart = on_both(lambda on: fit_classifier("in", SvmOptions(target="g"), on), processes)
        assert apart.to_dict() == threaded.to_dict()

    def test_predictions(self, processes):
        FILES["csv with a total"](sales())
        model, options = fit_regression("in").model, PredictOptions(keep="all", interval=True)
        threaded, apart = on_both(lambda on: b"".join(json_chunks(Prediction(model, "in", options, on))), processes)
        assert apart == threaded

    def test_a_fault_keeps_its_line(self, processes, write):
        write("x,y\n" + "1,2\n" * 700 + "1O,3\n" + "2,5\n" * 300)
        with pytest.raises(InputError, match="line 702, column x"):
            fit_least_squares("in.csv", RegressionOptions(), processes)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 9, 10, 26, 28])
def test_the_tree_keeps_the_order_and_is_shallow(count, monkeypatch):
    monkeypatch.setattr(passes, "FAN_IN", 3)
    leaves = [([leaf], 0) for leaf in range(count)]
    order, depth = merge_in_tree(lambda left, right: (left[0] + right[0], max(left[1], right[1]) + 1), leaves)
    assert order == list(range(count))
    assert depth <= 2 * math.ceil(math.log(count, 3)) + 1


def test_kept_values_come_back_from_disk_and_leave_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr(store, "MEMORY_BYTES", 100)
    monkeypatch.setattr(store.tempfile, "tempdir", str(tmp_path))
    kept, values = store.Store(), [np.arange(10.0) + start for start in range(5)]
    for value in values:
        kept.append(value, value.nbytes)
    assert np.array_equal(list(kept), values)
    assert os.listdir(tmp_path) == []
    kept.close()


@pytest.mark.usefixtures("many_blocks")
def test_a_full_disk_only_means_reading_again(monkeypatch):
    FILES["csv"](sales())
    expected = fit_regression("in", robust=True, cv=3).to_dict()

    def fail(*arguments, **keywords):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pickle, "dump", fail)
    assert fit_regression("in", robust=True, cv=3).to_dict() == expected


@pytest.mark.usefixtures("many_blocks")
@pytest.mark.parametrize("how", ["replaced", "overwritten"])
def test_a_file_that_changes_between_passes_is_an_error(how, write):
    """Even with the same size, rows and time of writing."""
    lines = [f"{row % 7},{2 * (row % 7)},{row % 5}\n" for row in range(400)]
    write("a,twice,y\n" + "".join(lines))
    before = os.stat("in.csv")

    def change(stage, share):
        if stage == "Refining":
            time.sleep(0.02)  # longer than a tick of the file system's clock
            name = write("a,twice,y\n" + "".join(reversed(lines)), "in.csv" if how == "overwritten" else "new.csv")
            os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))
            os.replace(name, "in.csv")

    with pytest.raises(InputError, match="changed while it was being read"):
        fit_regression("in.csv", progress=change)


@dataclass
class Partition:
    size: int
    share = None


def most_at_once(engine, size):
    names = set()

    def task(partition):
        names.add(threading.get_ident())
        time.sleep(0.005)

    list(engine.map(task, [Partition(size)] * 100, ""))
    return len(names)


def test_more_cores_do_not_mean_more_partitions_in_memory(monkeypatch):
    monkeypatch.setattr(machine, "core_count", lambda: 64)
    with using_threads(None):
        assert 2 <= most_at_once(Engine(), 4 << 20) <= 6
    with using_threads(12):
        assert most_at_once(Engine(threads=12), 4 << 20) > 6


@pytest.mark.parametrize("fit", [fit_regression, fit_svm])
def test_blas_has_one_thread_during_a_fit(fit):
    """Its threads would spin against those of a fit beside it."""
    seen = set()

    def look(stage, share):
        seen.update(pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"])

    with threadpool_limits(2):
        fit(sales(), target="shop", progress=look)
    assert seen <= {1}
    assert seen or not threadpool_info()


CONTAINERS = {
    "version 2": {"own": "0::/pod/box", "pod/cpu.max": "150000 100000", "pod/box/memory.max": "300000000"},
    "version 2, at the root": {"own": "0::/", "cpu.max": "200000 100000", "memory.max": "300000000"},
    "version 1": {
        "own": "4:cpu,cpuacct:/box\n3:memory:/box",
        "cpu,cpuacct/cpu.cfs_quota_us": "200000",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
        "memory/memory.limit_in_bytes": "300000000",
    },
}
WITHOUT_LIMITS = {"own": "0::/", "cpu.max": "max 100000", "memory.max": "max"}


@pytest.fixture
def container(monkeypatch, tmp_path):
    def enter(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content + "\n")
        monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "own")
        monkeypatch.setattr(machine, "GROUPS_ROOT", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    return enter


@pytest.mark.parametrize("files", CONTAINERS.values(), ids=CONTAINERS)
def test_a_containers_limits_are_read(files, container):
    container(files)
    assert (machine.core_count(), machine.memory_bytes()) == (2, 3e8)


def test_a_container_without_limits_has_the_machine(container):
    container(WITHOUT_LIMITS)
    assert machine.core_count() == 64
    assert machine.memory_bytes() > 3e8


def test_a_fit_too_large_for_the_container_is_refused(container):
    container(CONTAINERS["version 2"] | {"pod/box/memory.max": "20000000"})
    with pytest.raises(InputError, match="of memory"):
        fit_regression(pd.DataFrame({"g": np.arange(1800) % 900, "y": np.arange(1800)}), categorical="g")
    with pytest.raises(InputError, match="of memory"):
        fit_svm((np.zeros((100_000, 10)), np.arange(100_000) % 2))


def test_a_large_row_group_of_parquet_is_not_held_whole():
    import pyarrow

    pd.DataFrame(np.random.default_rng(0).normal(size=(1_500_000, 4))).add_prefix("c").to_parquet(
        "in", row_group_size=10**7
    )
    before, held = pyarrow.total_allocated_bytes(), []
    fit_regression("in", threads=1, progress=lambda *_: held.append(pyarrow.total_allocated_bytes() - before))
    assert max(held) < os.path.getsize("in") / 2
