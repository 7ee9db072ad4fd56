"""Writing files: checked before the work starts, and replaced only when whole."""

import os
import shutil
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from normfit.errors import InputError, require_usage

FilePath = str | os.PathLike[str]
_STANDARD_INPUT = 0
_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")
_MOST_LINKS = 40  # where Linux gives up on a chain of symbolic links

# The temporary files being written by any thread, for a process that must end without unwinding.
_drafts: set[Path] = set()
_drafts_lock = threading.RLock()


def check_destination(path: FilePath, inputs: Iterable[FilePath]) -> None:
    descriptor = _named_descriptor(path)
    if descriptor is None:
        _check_writable(path)
    else:
        try:
            os.write(descriptor, b"")
        except (OSError, OverflowError):
            raise InputError(f"Cannot write {path}: it is not open for writing.") from None
    if is_an_input(path, inputs):
        raise InputError(f"{path} is an input of this job, and would be lost. Write to another name.")


def check_picture(path: FilePath, inputs: Iterable[FilePath]) -> str:
    """The picture's format."""
    kind = Path(path).suffix.lower().lstrip(".")
    require_usage(kind in ("png", "svg", "pdf"), "--plot takes a name that ends in .png, .svg or .pdf.")
    check_destination(path, inputs)
    return kind


def is_an_input(destination: FilePath | int, inputs: Iterable[FilePath]) -> bool:
    """Whether writing there would change an input. A terminal or a socket can safely be both."""
    for source in inputs:
        with suppress(OSError):
            written = os.stat(destination)
            read = os.stat(_STANDARD_INPUT if source == "-" else source)
            if os.path.samestat(written, read):
                return stat.S_ISREG(written.st_mode) or stat.S_ISFIFO(written.st_mode)
    return False


@contextmanager
def atomic_file(path: FilePath) -> Iterator[BinaryIO]:
    """Readers of a regular file see its old content or the whole new one. Anything else is written in place."""
    try:
        descriptor = _named_descriptor(path)
        if descriptor is not None:
            # Opening it again by name would lose its position and its append mode.
            with open(descriptor, "wb", closefd=False) as stream:
                yield stream
        elif os.path.exists(path) and not os.path.isfile(path):  # a device or a named pipe
            with open(path, "wb") as stream:
                yield stream
        else:
            with _replacing(Path(os.path.realpath(path))) as draft:
                yield draft
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def discard_drafts() -> None:
    """Remove every unfinished file, just before the process ends."""
    _drafts_lock.acquire()  # never released, so that no other thread starts another
    for draft in _drafts:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".normfit-{os.urandom(6).hex()}.tmp")
    try:
        with _drafts_lock:
            _drafts.add(draft)
            stream = draft.open("xb")
        with stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    finally:
        with _drafts_lock:
            with suppress(OSError):
                draft.unlink()
            _drafts.discard(draft)


def _check_writable(path: FilePath) -> None:
    target = Path(os.path.realpath(path))
    if os.path.isdir(target):
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {path}: the folder {Path(path).parent} does not exist.")
    if not os.access(target if os.path.exists(target) else target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")


def _named_descriptor(path: FilePath) -> int | None:
    """The file descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    descriptor_folders = {os.path.realpath(folder) for folder in _DESCRIPTOR_FOLDERS}
    # One link at a time, since realpath would go on to the file behind the descriptor.
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) in descriptor_folders:
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None
