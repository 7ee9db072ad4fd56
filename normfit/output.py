"""Writing files: checked before the work starts, and replaced only when whole."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from normfit.errors import InputError, require_usage

FilePath = str | os.PathLike[str]
_STANDARD_INPUT = 0


def check_destination(path: FilePath, inputs: Iterable[FilePath]) -> None:
    target = Path(os.path.realpath(path))
    if os.path.isdir(target):
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {path}: the folder {Path(path).parent} does not exist.")
    if not os.access(target if os.path.exists(target) else target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
    for source in inputs:
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.stat(_STANDARD_INPUT if source == "-" else source)):
                raise InputError(f"{path} is an input of this job, and would be lost. Write to another name.")


def check_picture(path: FilePath, inputs: Iterable[FilePath]) -> str:
    """The picture's format."""
    kind = Path(path).suffix.lower().lstrip(".")
    require_usage(kind in ("png", "svg", "pdf"), "--plot takes a name that ends in .png, .svg or .pdf.")
    check_destination(path, inputs)
    return kind


@contextmanager
def atomic_file(path: FilePath) -> Iterator[BinaryIO]:
    """Readers of `path` see its old content or the whole new one, never a part."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".normfit-{os.urandom(6).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must not be replaced
            with open(path, "wb") as stream:
                yield stream
            return
        with open(draft, "xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
