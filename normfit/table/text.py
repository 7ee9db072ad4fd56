"""A source's text as chunks of whole records, in UTF-8 whatever it was saved in."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

import chardet
import numpy as np

from normfit import limits
from normfit.errors import InputError
from normfit.table.source import Source

CHUNK_BYTES = 4 << 20  # large enough to hide pandas' cost per call, small enough to stay in the cache
_ENCODING_HEAD = 4 << 20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
_LINE_END = re.compile(r"\r*\n|\r")
_LONE_RETURN = re.compile(rb"\r[^\r\n]")
_FOOTER_BYTES = 64 << 10  # a last chunk smaller than this joins the one before, so that footnotes stay together
_TAR_MARK = slice(257, 262)


@dataclass(frozen=True)
class Chunk:
    data: bytes
    first_line: int
    line_count: int
    is_last: bool = False


class _Transcoder(io.BufferedIOBase):
    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        # Bad bytes pass through, to be reported with their line when the chunk is parsed.
        self._text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline=None)

    def read(self, size: int | None = -1) -> bytes:
        return self._text.read(size).encode(errors="surrogateescape")

    def readline(self, size: int | None = -1) -> bytes:
        return self._text.readline(size or -1).encode(errors="surrogateescape")


class Text:
    def __init__(self, source: Source | bytes, label: str, encoding: str | None) -> None:
        self.label, self._source = label, source
        with self._bytes() as stream:
            head = stream.read(_ENCODING_HEAD)
        if not head.strip():
            raise InputError(f"{label} is empty: it has no rows.")
        if head[_TAR_MARK] == b"ustar":
            raise InputError(f"{label} is a tar archive. Unpack it first.")
        # Only lines with a byte beyond ASCII say anything about the encoding.
        telling = b"" if head.isascii() else b"\n".join(line for line in head.split(b"\n") if not line.isascii())
        found = encoding or chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"]
        self.encoding = codecs.lookup(found or "utf-8").name
        self._as_is = self.encoding in ("utf-8", "utf-8-sig") and not _LONE_RETURN.search(head, 0, _FOOTER_BYTES)
        with self._utf8() as stream:
            start = stream.read(4096) if found else b""
        if not found or len(_CONTROLS.findall(start)) > len(start) / 4:
            raise InputError(
                f"{label} is a binary file, not a table. Export it as CSV, xlsx or Parquet; "
                "if it is text after all, name its --encoding."
            )

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with io.BytesIO(self._source) if isinstance(self._source, bytes) else self._source.open() as stream:
            yield stream

    @contextmanager
    def _utf8(self) -> Iterator[IO[bytes] | _Transcoder]:
        with self._bytes() as stream:
            try:
                yield stream if self._as_is else _Transcoder(stream, self.encoding)
            except UnicodeError:
                raise InputError(f"{self.label} is not valid {self.encoding}. Name its --encoding.") from None

    def chunks(self, size: int, skip_lines: int = 0, separator: str | None = None) -> Iterator[Chunk]:
        """With a separator, no chunk ends inside a quoted field."""
        with self._utf8() as stream:
            line = 1
            while line <= skip_lines and self._line(stream, line):
                line += 1
            held = None
            while data := stream.read(size):
                data += self._line(stream, line, data)
                if line == 1:
                    data = data.removeprefix(codecs.BOM_UTF8)
                if separator and _ends_in_quotes(data, separator):
                    data += self._rest_of_quoted(stream, line + data.count(b"\n"), separator)
                chunk = Chunk(data, line, _count(data, "\n"))
                line += chunk.line_count
                if held and len(data) < min(_FOOTER_BYTES, size):
                    chunk = Chunk(held.data + data, held.first_line, held.line_count + chunk.line_count)
                elif held:
                    yield held
                held = chunk
            if held:
                yield replace(held, is_last=True)

    def _line(self, stream: IO[bytes] | _Transcoder, number: int, before: bytes = b"") -> bytes:
        line = stream.readline(limits.LINE_BYTES + 1)
        if len(line) + len(before) - before.rfind(b"\n") - 1 > limits.LINE_BYTES:
            place = number + before.count(b"\n")
            raise InputError(f"{self.label}, line {place}: a line may hold {limits.LINE_BYTES >> 20} MB at most.")
        return line

    def _rest_of_quoted(self, stream: IO[bytes] | _Transcoder, number: int, separator: str) -> bytes:
        rest = bytearray()
        while line := self._line(stream, number):
            rest += line
            if b'"' in line and not _ends_in_quotes(b'"' + line, separator):
                break
            if len(rest) > limits.LINE_BYTES:
                break  # the parser will say where the quote was opened
        return bytes(rest)

    def lines(self, chunk: Chunk, *, lenient: bool = False) -> list[str]:
        try:
            text = chunk.data.decode(errors="replace" if lenient else "strict")
        except UnicodeDecodeError as error:
            line = chunk.first_line + chunk.data.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.label}, line {line}: this is not valid {self.encoding}, which the file seemed to be in. "
                "Name its --encoding, such as cp1252, gbk or shift_jis."
            ) from None
        return _LINE_END.split(text) if "\r" in text else text.split("\n")


def _count(data: bytes, character: str) -> int:
    # Unlike bytes.count, this lets the parsing threads run meanwhile.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _ends_in_quotes(data: bytes, separator: str) -> bool:
    if b'"' not in data or _count(data, '"') % 2 == 0:
        return False
    # A quote opens a field only at the field's start: 5" is just text.
    field = re.compile(rb'(?:^|[\n%b]) *"(?:[^"]++|"")*+("?)' % re.escape(separator.encode()))
    return field.findall(data)[-1:] == [b""]
