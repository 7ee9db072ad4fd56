"""The stated limits. docs/input.md lists them for users."""

from normfit import machine
from normfit.errors import InputError

LINE_BYTES = 16 << 20
COLUMNS = 100_000
SHEET_CELLS = 50_000_000  # a sheet is held whole, with its empty cells
LISTED_LINES = 100  # of those that were skipped
UNNAMED_LEVELS = 1_000  # more than this, and a text column is a name or an identifier
LEVELS = 100_000
DESIGN_COLUMNS = 5_000_000
NORMAL_EQUATION_COLUMNS = 10_000  # X'X is then 800 MB
GROUPS = 500_000  # of --by; their results are held in memory
ROBUST_EFFECT_LEVELS = 3_000  # beside the largest effect's: --robust inverts a dense matrix of this side
LAGS = 1_000  # of --hac
POWER = 30
CLASSES = 200  # a machine per pair is then 19,900 fits
NUMERIC_CLASSES = 30  # more distinct numbers than this are a quantity, not labels
MAGNITUDE = 1e100  # squares of a term and their sums must stay within a double's range
THREADS = 1_024
UNCHECKED_BYTES = 16 << 20  # less than the interpreter itself takes, so not worth asking the system about


def require_memory(needed: float, job: str, fix: str) -> None:
    if needed > UNCHECKED_BYTES and needed > (available := machine.memory_bytes()):
        raise InputError(f"{job} needs {needed / 1e9:,.1f} GB of memory, and there are {available / 1e9:,.1f}. {fix}")
