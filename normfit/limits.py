"""The stated limits. docs/input.md lists them for users."""

import os
import sys

from normfit.errors import InputError

HEAD_ROWS = 10_000  # the rows that settle the layout and each column's role
HEAD_BYTES = 128 << 20  # ... or as many as fit here, so that a very wide file still streams
LINE_BYTES = 16 << 20
COLUMNS = 100_000
SHEET_CELLS = 50_000_000  # a sheet is held whole, with its empty cells
UNNAMED_LEVELS = 1_000  # more than this, and a text column is a name or an identifier
LEVELS = 100_000
DESIGN_COLUMNS = 5_000_000
NORMAL_EQUATION_COLUMNS = 10_000  # X'X is then 800 MB
POWER = 30
CLASSES = 200  # a machine per pair is then 19,900 fits
NUMERIC_CLASSES = 30  # more distinct numbers than this are a quantity, not labels
MAGNITUDE = 1e100  # squares of a term and their sums must stay within a double's range


def available_memory() -> float:
    """Bytes that this process may hope for: the machine's, or its own cap if that is lower."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return machine if cap == resource.RLIM_INFINITY else min(machine, cap)


def require_memory(needed: float, job: str, fix: str) -> None:
    if needed > (available := available_memory()):
        raise InputError(f"{job} needs {needed / 1e9:,.1f} GB of memory, and there are {available / 1e9:,.1f}. {fix}")
