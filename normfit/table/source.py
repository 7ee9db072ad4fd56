"""The bytes of one input, from a path or a pipe, unpacked and readable any number of times."""

import io
import os
import stat
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import IO, Any, Literal, cast

from normfit.errors import InputError, listing
from normfit.output import FilePath

Format = Literal["text", "workbook", "parquet"]

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\x00": "lzma", **{b"BZh%d" % level: "bz2" for level in range(1, 10)}}
_ZIP, _PARQUET, _OLD_EXCEL = b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_UNSUPPORTED = {b"\x28\xb5\x2f\xfd": "zstd", b"7z\xbc\xaf": "7-Zip", b"Rar!\x1a": "RAR"}
_PIPE_READ = 1 << 20


class _Spool:
    """A pipe, copied to a temporary file as far as any reader has got."""

    def __init__(self, pipe: IO[bytes]) -> None:
        import tempfile
        import weakref

        self._pipe, self._copy, self._lock = pipe, tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self.size, self.ended = 0, False
        weakref.finalize(self, self._copy.close)

    def read_at(self, position: int, count: int) -> bytes:
        with self._lock:
            self._copy.seek(self.size)
            while not self.ended and self.size < position + count:
                more = self._pipe.read(_PIPE_READ)
                self.size += self._copy.write(more)
                self.ended = not more
            self._copy.seek(min(position, self.size))
            return self._copy.read(count)


class _SpoolReader(io.RawIOBase):
    def __init__(self, spool: _Spool) -> None:
        self._spool, self._position = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._spool.read_at(sys.maxsize, 0)
        self._position = max(offset + (0, self._position, self._spool.size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._spool.read_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class Source:
    def __init__(self, path: FilePath) -> None:
        self.path = os.fspath(path)
        self.label = "standard input" if self.path == "-" else os.fsencode(self.path).decode(errors="replace")
        self.size: int | None = None
        self._spool: _Spool | None = None
        self._member: str | None = None
        with self._plain_errors():
            if self.path == "-":
                if sys.stdin is None:
                    raise InputError("Standard input is closed.")
                self._spool = _Spool(sys.stdin.buffer)
            elif stat.S_ISREG((status := os.stat(self.path)).st_mode):
                self.size = status.st_size
            else:
                self._spool = _Spool(open(self.path, "rb"))  # noqa: SIM115
            with self._raw() as raw:
                self._magic = raw.read(8)
                self.format = self._recognise(raw)

    def _raw(self) -> IO[bytes]:
        return io.BufferedReader(_SpoolReader(self._spool)) if self._spool else open(self.path, "rb")

    def _recognise(self, raw: IO[bytes]) -> Format:
        for magic, name in _UNSUPPORTED.items():
            if self._magic.startswith(magic):
                raise InputError(
                    f"{self.label} is a {name} archive. Unpack it first; gzip, bzip2, xz and zip are read."
                )
        if not self._magic.startswith(_ZIP):
            return "parquet" if self._magic[:5] == _PARQUET else "workbook" if self._magic[:4] == _OLD_EXCEL else "text"
        import zipfile

        names = zipfile.ZipFile(raw).namelist()
        if _WORKBOOK_MEMBERS & set(names):
            return "workbook"
        files = [name for name in names if not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX")]
        if len(files) != 1:
            raise InputError(f"{self.label} holds {len(files)} files ({listing(files)}). Unpack the one to read.")
        self._member = files[0]
        return "text"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes. Faults met while they are read come out as InputError."""
        with self._plain_errors(), ExitStack() as stack:
            self._current = stream = stack.enter_context(self._raw())
            if self._member:
                import zipfile

                archive = zipfile.ZipFile(stream)
                try:
                    stream = stack.enter_context(archive.open(self._member))
                except (RuntimeError, ValueError) as error:
                    raise InputError(f"{self.label} is encrypted or packed in an unusual way. Unpack it.") from error
            for magic, module in _COMPRESSORS.items():
                if self._magic.startswith(magic):
                    stream = stack.enter_context(cast("Any", import_module(module)).open(stream))
            yield stream

    def share_read(self) -> float | None:
        """How far the latest reader has got, for progress."""
        if not self.size:
            return None
        return 1.0 if self._current.closed else self._current.tell() / self.size

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        import lzma
        import zipfile

        try:
            yield
        except FileNotFoundError:
            hint = " normfit reads local files only: download it first." if "://" in self.path else ""
            raise InputError(f"{self.label}: there is no such file.{hint}") from None
        except IsADirectoryError:
            raise InputError(f"{self.label} is a folder. Name the files in it.") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"Cannot read {self.label}: {error.strerror.lower()}.") from None
            raise InputError(f"{self.label} is a truncated or damaged archive. Copy or export it again.") from None
