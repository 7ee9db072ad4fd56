"""A source's text as chunks of whole lines, in UTF-8 whatever it was saved in."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO

import numpy as np

from normfit import limits
from normfit.errors import InputError
from normfit.table.reader import Cells, Request
from normfit.table.source import Source

CHUNK_BYTES = 4 << 20  # large enough to hide pandas' cost per call, small enough to stay in the cache
FOOT_BYTES = 64 << 10  # a last chunk smaller than this joins the one before, so that a file's foot stays whole
_CONTEXT_BYTES = 4096
_ENCODING_HEAD = 4 << 20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
_LINE_END = re.compile(r"\r*\n|\r")
_LONE_RETURN = re.compile(rb"\r[^\r\n]")
_STRAY_NUL = re.compile(rb'\0[^,;|"\t\r\n]')
_TAR_MARK = slice(257, 262)


@dataclass(frozen=True)
class Chunk:
    data: bytes
    label: str
    encoding: str  # of the file
    start: "int | tuple[Source, int]"  # its first line; or its file and offset, from which that can be counted
    before: bytes = b""  # the end of the chunk before it
    is_last: bool = False
    share: float | None = None

    @property
    def size(self) -> int:
        return len(self.data)

    def load(self) -> "Chunk":
        return self

    def line_number(self, line: int) -> int:
        """In the file, of the chunk's line of this index."""
        if isinstance(self.start, int):
            return self.start + line
        source, remaining = self.start
        with source.open() as stream:
            while remaining and (data := stream.read(min(remaining, CHUNK_BYTES))):
                line += count_of(data, "\n")
                remaining -= len(data)
        return line + 1

    def where(self, line: int) -> str:
        return f"{self.label}, line {self.line_number(line)}"

    def lines(self, *, lenient: bool = False) -> list[str]:
        try:
            text = self.data.decode(errors="replace" if lenient else "strict")
        except UnicodeDecodeError as error:
            where = self.where(self.data.count(b"\n", 0, error.start))
            raise InputError(
                f"{where}: this is not valid {self.encoding}, which the file seemed to be in. "
                "Name its --encoding, such as cp1252, gbk or shift_jis."
            ) from None
        text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # files that were joined keep their marks
        return _LINE_END.split(text) if "\r" in text else text.split("\n")

    def require_sound(self) -> None:
        """A crash or a bad copy leaves NUL bytes in place of rows. One that ends a cell is only a terminator."""
        if b"\0" in self.data and (damage := _STRAY_NUL.search(self.data)):
            where = self.where(self.data.count(b"\n", 0, damage.start()))
            raise InputError(f"{where}: there are NUL bytes, so the file is damaged. Copy or export it again.")
        last_line = self.data.rfind(b"\n", 0, -1) + 1
        if len(self.data) - last_line > limits.LINE_BYTES:
            raise _too_long(self.where(self.data.count(b"\n", 0, last_line)))


@dataclass(frozen=True)
class ByteRange:
    """The lines that start from `start` up to `stop`, in a plain file whose rows run from `first` to `end`."""

    source: Source
    start: int
    stop: int
    first: int
    end: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def share(self) -> float:
        return self.stop / self.end

    def load(self) -> Chunk:
        with self.source.open() as stream:
            stream.seek(max(self.start - _CONTEXT_BYTES, self.first))
            before = _through_line_end(stream, self.start - stream.tell())
            offset = stream.tell()
            data = _through_line_end(stream, self.stop - offset)
            is_last = stream.tell() >= self.end
        if offset == 0:
            data = data.removeprefix(codecs.BOM_UTF8)
        return Chunk(data, self.source.label, "utf-8", (self.source, offset), before, is_last)


@dataclass(frozen=True)
class TextPartition:
    span: Chunk | ByteRange
    parse: Callable[[Chunk, Request], Cells]

    @property
    def size(self) -> int:
        return self.span.size

    @property
    def share(self) -> float | None:
        return self.span.share

    def read(self, request: Request) -> Cells:
        chunk = self.span.load()
        chunk.require_sound()
        return replace(self.parse(chunk, request), is_last=chunk.is_last)

    def where(self, line: int) -> str:
        return self.span.load().where(line)


class _Transcoder(io.BufferedIOBase):
    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        # Bad bytes pass through, to be reported with their line when the chunk is parsed.
        self._text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline=None)

    def read(self, size: int | None = -1) -> bytes:
        return self._text.read(size).encode(errors="surrogateescape")

    def readline(self, size: int | None = -1) -> bytes:
        return self._text.readline(size or -1).encode(errors="surrogateescape")

    def close(self) -> None:
        """The stream below stays open for its owner."""
        if not self.closed:
            self._text.detach()
            super().close()


Stream = IO[bytes] | _Transcoder


@dataclass(frozen=True)
class Text:
    source: Source
    encoding: str
    needs_transcoding: bool
    last_line: int | None

    @classmethod
    def of(cls, source: Source, encoding: str | None, last_line: int | None) -> "Text":
        with source.open() as stream:
            head = stream.read(_ENCODING_HEAD)
        if not head.strip():
            raise InputError(f"{source.label} is empty: it has no rows.")
        if head[_TAR_MARK] == b"ustar":
            raise InputError(f"{source.label} is a tar archive. Unpack it first.")
        found = encoding or _detected_encoding(head)
        name = codecs.lookup(found or "utf-8").name
        is_ready = name in ("utf-8", "utf-8-sig") and not _LONE_RETURN.search(head, 0, 64 << 10)
        text = cls(source, name, not is_ready, last_line)
        with text._utf8() as (_, utf8):
            start = utf8.read(4096).rstrip(b"\0") if found else b""
        if not start or len(_CONTROLS.findall(start)) > len(start) / 4:
            raise InputError(
                f"{source.label} is a binary file or a damaged one, not a table. Export it as CSV, xlsx or Parquet; "
                "if it is text after all, name its --encoding."
            )
        return text

    @contextmanager
    def _utf8(self) -> Iterator[tuple[IO[bytes], Stream]]:
        """The file as stored, and its text."""
        with self.source.open_packed() as raw, self.source.unpacked(raw) as stream:
            if not self.needs_transcoding:
                yield raw, stream
                return
            try:
                with _Transcoder(stream, self.encoding) as transcoded:
                    yield raw, transcoded
            except UnicodeError:
                raise InputError(f"{self.source.label} is not valid {self.encoding}. Name its --encoding.") from None

    def spans(self, size: int, first_line: int, quoted_by: str | None = None) -> Iterator[Chunk | ByteRange]:
        """Byte ranges where the file allows them. With `quoted_by`, a separator, no span ends inside quotes."""
        if quoted_by or self.needs_transcoding or self.last_line or not self.source.is_plain_file:
            yield from self.chunks(size, first_line, quoted_by)
            return
        with self.source.open() as stream:
            self._skip_to(stream, first_line)
            first = stream.tell()
        end = self.source.size or 0
        if first < end:
            cuts = [first, *range(first + size, end - min(FOOT_BYTES, size), size), end]
            yield from (ByteRange(self.source, start, stop, first, end) for start, stop in pairwise(cuts))

    def chunks(self, size: int, first_line: int, quoted_by: str | None = None) -> Iterator[Chunk]:
        """Cut by one reader, at the same places as byte ranges would be."""
        with self._utf8() as (raw, stream):
            line = self._skip_to(stream, first_line)
            held: Chunk | None = None
            overrun = 0
            while data := _through_line_end(stream, size - overrun % size):
                overrun += len(data)
                if line == 1:
                    data = data.removeprefix(codecs.BOM_UTF8)
                if quoted_by and ends_in_quotes(data, quoted_by):
                    data += _rest_of_quoted(stream, quoted_by)
                if self.last_line is not None:
                    data = _first_lines(data, self.last_line + 1 - line)
                self.source.require_unchanged(raw)
                if held and len(data) < min(FOOT_BYTES, size) and held.size < 2 * size:
                    held = replace(held, data=held.data + data)
                else:
                    if held:
                        yield held
                    before = held.data[-_CONTEXT_BYTES:] if held else b""
                    share = raw.tell() / self.source.size if self.source.size else None
                    held = Chunk(data, self.source.label, self.encoding, line, before, share=share)
                line += count_of(data, "\n")
                if self.last_line is not None and line > self.last_line:
                    break
            if held:
                yield replace(held, is_last=True)

    def _skip_to(self, stream: Stream, first_line: int) -> int:
        line = 1
        while line < first_line and (data := stream.readline(limits.LINE_BYTES + 1)):
            if len(data) > limits.LINE_BYTES:
                raise _too_long(f"{self.source.label}, line {line}")
            line += 1
        return line


def _detected_encoding(head: bytes) -> str | None:
    if head.isascii():
        return "utf-8"
    import chardet

    # Only lines with a byte beyond ASCII say anything about the encoding.
    telling = b"\n".join(line for line in head.split(b"\n") if not line.isascii())
    return chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"]


def _too_long(where: str) -> InputError:
    return InputError(f"{where}: a line may hold {limits.LINE_BYTES >> 20} MB at most.")


def _through_line_end(stream: Stream, size: int) -> bytes:
    data = stream.read(max(size, 0))
    return data + stream.readline(limits.LINE_BYTES + 1) if data and not data.endswith(b"\n") else data


def _first_lines(data: bytes, count: int) -> bytes:
    ends = line_ends(data)
    return data if len(ends) < count else data[: ends[count - 1] + 1 if count > 0 else 0]


def _rest_of_quoted(stream: Stream, separator: str) -> bytes:
    """Past the limit of a line, the parser will say where the quote was opened."""
    rest = bytearray()
    while len(rest) <= limits.LINE_BYTES and (line := stream.readline(limits.LINE_BYTES + 1)):
        rest += line
        if b'"' in line and not ends_in_quotes(b'"' + line, separator):
            break
    return bytes(rest)


def line_ends(data: bytes) -> "np.ndarray[tuple[int], np.dtype[np.intp]]":
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))


def count_of(data: bytes, character: str) -> int:
    # Unlike bytes.count, this lets the parsing threads run meanwhile.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def ends_in_quotes(data: bytes, separator: str) -> bool:
    if b'"' not in data:
        return False
    # A quote opens a field only at the field's start: 5" is just text.
    field = re.compile(rb'(?:^|[\n%b]) *"(?:[^"]++|"")*+("?)' % re.escape(separator.encode()))
    return field.findall(data)[-1:] == [b""]
