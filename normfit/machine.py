"""The cores and the memory that this process may use, a container's limits included."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS_ROOT = Path("/sys/fs/cgroup")


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in _control_groups("cpu"):
        # Version 2 of control groups keeps the quota and the period in one file, and version 1 in two.
        numbers = _limits(folder / "cpu.max")
        numbers += _limits(folder / "cpu.cfs_quota_us") + _limits(folder / "cpu.cfs_period_us")
        if len(numbers) == 2:
            quota, period = numbers
            cores = min(cores, math.ceil(quota / period))
    return cores


def memory_bytes() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space)
    for folder in _control_groups("memory"):
        limits += _limits(folder / "memory.max") + _limits(folder / "memory.limit_in_bytes")
    return min(limits)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, since each one's limit holds."""
    for line in _text(OWN_GROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            path = PurePosixPath(group.lstrip("/"))
            for folder in (path, *path.parents):
                yield GROUPS_ROOT / controllers / folder


def _limits(path: Path) -> list[int]:
    """The file's numbers, but for `max` and -1, which mean no limit."""
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
