"""Values kept from one pass for later ones: in memory at first, then in a temporary file that has no name."""

import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Generic, TypeVar

Value = TypeVar("Value")

MEMORY_BYTES = 32 << 20
_FREE_DISK_SHARE = 0.5  # the rest is left for other programs


class Store(Generic[Value]):
    """Where the disk has no room it gives up, and the caller reads its input again instead."""

    def __init__(self) -> None:
        self.is_whole = True
        self._held: list[Value] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._disk_bytes = 0.0
        self._offsets: list[int] = []

    def append(self, value: Value, size: int) -> None:
        self._bytes += size
        if self._bytes <= MEMORY_BYTES:
            self._held.append(value)
        elif self.is_whole:
            try:
                self._spill(value)
            except OSError:
                self.close()

    def _spill(self, value: Value) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._disk_bytes = _FREE_DISK_SHARE * shutil.disk_usage(tempfile.gettempdir()).free
        self._offsets.append(self._file.tell())
        if self._offsets[-1] > self._disk_bytes:
            raise OSError("The disk is nearly full.")
        pickle.dump(value, self._file, protocol=5)
        self._file.flush()

    @property
    def count(self) -> int:
        return len(self._held) + len(self._offsets)

    def __getitem__(self, place: int) -> Value:
        """Only once every value has been appended."""
        if place < len(self._held):
            return self._held[place]
        assert self._file
        self._file.seek(self._offsets[place - len(self._held)])
        value: Value = pickle.load(self._file)
        return value

    def __iter__(self) -> Iterator[Value]:
        return map(self.__getitem__, range(self.count))

    def close(self) -> None:
        self.is_whole = False
        self._held = []
        self._offsets = []
        if self._file:
            with suppress(OSError):
                self._file.close()
