"""The state that belongs to the whole process: standard streams, signals and BLAS threads."""

import errno
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from normfit.output import discard_drafts

_BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_STANDARD_ERROR = 2
_SIGNAL_STATUS_BASE = 128  # a shell reports death by signal N as 128 + N


def limit_blas_threads() -> None:
    """Our own threads fill the cores. BLAS starts its pool as it loads, so this must come before NumPy's import."""
    os.environ.update(dict.fromkeys(_BLAS_THREAD_VARIABLES, "1"))


class _ClosedOutput(io.RawIOBase):
    """Fails only when written to, since a job that writes to a file does not need standard output."""

    def writable(self) -> bool:
        return True

    def write(self, data: object) -> int:
        raise OSError(errno.EBADF, "Standard output is closed")


class _Messages(io.TextIOWrapper):
    """A message that nobody is there to read must not fail the job."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()


def prepare_streams() -> None:
    # Occupy the closed ones among descriptors 0 to 2, or the next file opened would be taken for that stream.
    placeholder = os.open(os.devnull, os.O_RDONLY)
    while placeholder <= _STANDARD_ERROR:
        placeholder = os.open(os.devnull, os.O_RDONLY)
    os.close(placeholder)

    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_ClosedOutput()), encoding="utf-8")
    if sys.stderr is None:
        sys.stderr = _Messages(io.BytesIO(), encoding="utf-8", errors="backslashreplace")
    else:
        sys.stderr = _Messages(sys.stderr.buffer, sys.stderr.encoding, errors="backslashreplace", line_buffering=True)


def handle_stop_signals() -> None:
    if sys.platform == "win32":
        return
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, _die_of_signal)


def _die_of_signal(number: int, frame: object) -> NoReturn:
    discard_drafts()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(_SIGNAL_STATUS_BASE + number)  # a container's first process survives its own signal


def exit_now(status: int) -> NoReturn:
    """A normal exit would wait for worker threads and take pandas apart object by object."""
    discard_drafts()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
