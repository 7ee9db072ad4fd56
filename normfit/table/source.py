"""The bytes of one input, from a path or a pipe, unpacked and readable any number of times."""

import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import IO, Literal

from normfit.errors import InputError, listing
from normfit.output import FilePath
from normfit.table.streams import ConcatenatedStreams, Spool

Format = Literal["text", "workbook", "parquet", "stata"]

_GZIP = b"\x1f\x8b"
_XZ = b"\xfd7zXZ\x00"
_BZIP2 = tuple(b"BZh%d" % level for level in range(1, 10))
_ZIP = b"PK\x03\x04"
_MAGIC: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"<stata_dta>": "stata",
    **{bytes([version, byte_order, 1, 0]): "stata" for version in range(104, 116) for byte_order in (1, 2)},
}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_UNSUPPORTED = {b"\x28\xb5\x2f\xfd": "zstd", b"7z\xbc\xaf": "7-Zip", b"Rar!\x1a": "RAR"}


@dataclass(frozen=True)
class Source:
    """It can go to another process, unless it is a pipe."""

    path: str
    label: str
    format: Format = "text"
    size: int | None = None
    version: tuple[int, ...] = ()  # of the file, which must not change between passes
    magic: bytes = b""
    member: str | None = None  # of a zip archive
    spool: Spool | None = None

    @classmethod
    def of(cls, path: FilePath) -> "Source":
        path = os.fspath(path)
        source = cls(path, "standard input" if path == "-" else os.fsencode(path).decode(errors="replace"))
        with source._plain_errors():
            if path == "-":
                if sys.stdin is None:
                    raise InputError("Standard input is closed.")
                source = replace(source, spool=Spool(sys.stdin.buffer))
            elif stat.S_ISREG((status := os.stat(path)).st_mode):
                whole_path = os.path.join(os.getcwd(), path)
                source = replace(source, path=whole_path, size=status.st_size, version=_version(status))
            else:
                source = replace(source, spool=Spool(open(path, "rb")))  # noqa: SIM115
            with source.open_packed() as raw:
                return source._recognised(raw)

    @property
    def is_plain_file(self) -> bool:
        """Whether any part of it can be read without those before."""
        return self.spool is None and self.member is None and not self.magic.startswith((_GZIP, _XZ, *_BZIP2))

    def _recognised(self, raw: IO[bytes]) -> "Source":
        magic = raw.read(16)
        for start, name in _UNSUPPORTED.items():
            if magic.startswith(start):
                raise InputError(
                    f"{self.label} is a {name} archive. Unpack it first; gzip, bzip2, xz and zip are read."
                )
        if not magic.startswith(_ZIP):
            format = next((format for start, format in _MAGIC.items() if magic.startswith(start)), self.format)
            return replace(self, magic=magic, format=format)
        import zipfile

        names = zipfile.ZipFile(raw).namelist()
        if _WORKBOOK_MEMBERS & set(names):
            return replace(self, format="workbook")
        files = [name for name in names if not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX")]
        if len(files) != 1:
            raise InputError(f"{self.label} holds {len(files)} files ({listing(files)}). Unpack the one to read.")
        return replace(self, member=files[0])

    @contextmanager
    def open_packed(self) -> Iterator[IO[bytes]]:
        with self._plain_errors(), self.spool.open() if self.spool else open(self.path, "rb") as raw:
            self.require_unchanged(raw)
            yield raw
            self.require_unchanged(raw)

    def require_unchanged(self, raw: IO[bytes]) -> None:
        if self.version and _version(os.fstat(raw.fileno())) != self.version:
            raise InputError(f"{self.label} changed while it was being read. Run the job again.")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes. Faults met while they are read come out as InputError."""
        with self.open_packed() as raw, self.unpacked(raw) as stream:
            yield stream

    @contextmanager
    def unpacked(self, raw: IO[bytes]) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            if self.member:
                import zipfile

                try:
                    stream = stack.enter_context(zipfile.ZipFile(raw).open(self.member))
                except (RuntimeError, ValueError) as error:
                    raise InputError(f"{self.label} is encrypted or packed in an unusual way. Unpack it.") from error
            elif self.magic.startswith(_GZIP):
                import gzip

                stream = io.BufferedReader(stack.enter_context(gzip.GzipFile(fileobj=raw)))
            elif self.magic.startswith(_XZ):
                import lzma

                stream = io.BufferedReader(ConcatenatedStreams(raw, lzma.LZMADecompressor))
            elif self.magic.startswith(_BZIP2):
                import bz2

                stream = io.BufferedReader(ConcatenatedStreams(raw, bz2.BZ2Decompressor))
            else:
                stream = raw
            yield stream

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


def _version(status: os.stat_result) -> tuple[int, ...]:
    # A copy can keep the time of the last write, but not that of the last change to the inode.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
