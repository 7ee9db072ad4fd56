"""Two kinds of stream that the standard library lacks."""

import io
import os
import sys
import threading
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bz2 import BZ2Decompressor
    from lzma import LZMADecompressor

_READ_BYTES = 1 << 20


class Spool:
    """A pipe, copied to a temporary file as far as any reader has got."""

    def __init__(self, pipe: IO[bytes]) -> None:
        import tempfile
        import weakref

        self._pipe = pipe
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self._has_ended = False
        self.size = 0
        weakref.finalize(self, self._copy.close)

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_SpoolReader(self))

    def read_at(self, position: int, count: int) -> bytes:
        with self._lock:
            self._copy.seek(self.size)
            while not self._has_ended and self.size < position + count:
                more = self._pipe.read(_READ_BYTES)
                self.size += self._copy.write(more)
                self._has_ended = not more
            self._copy.seek(min(position, self.size))
            return self._copy.read(count)


class _SpoolReader(io.RawIOBase):
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._spool.read_at(sys.maxsize, 0)
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._spool.size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._spool.read_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class ConcatenatedStreams(io.RawIOBase):
    """Every stream of an xz or bzip2 file. lzma.open and bz2.open stop in silence at a padded or damaged one."""

    def __init__(self, packed: IO[bytes], start: Callable[[], "LZMADecompressor | BZ2Decompressor"]) -> None:
        self._packed = packed
        self._start = start
        self._decompressor = start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            packed = b""
            if self._decompressor.eof:
                if not (packed := self._after_padding()):
                    return 0
                self._decompressor = self._start()
            elif self._decompressor.needs_input and not (packed := self._packed.read(_READ_BYTES)):
                raise EOFError
            if data := self._decompressor.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)

    def _after_padding(self) -> bytes:
        rest = self._decompressor.unused_data.lstrip(b"\0")
        while not rest and (more := self._packed.read(_READ_BYTES)):
            rest = more.lstrip(b"\0")
        return rest
