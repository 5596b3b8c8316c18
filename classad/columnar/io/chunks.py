"""Cutting a file into chunks of whole ads, in which each name and each value has been found."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Final, NamedTuple

import numpy as np

from classad import thresholds
from classad.columnar import kernels
from classad.columnar.io.syntaxes import SYNTAXES
from classad.columnar.kernels import PADDING, AdRows, Bytes, Spans
from classad.errors import ParseError
from classad.formats import READERS, Bindings, Format, usual_xml_header
from classad.model import decode
from classad.syntax import MAX_LENGTH, relocated

_ENDING: Final = b"\n\n"  # put after the file's last byte, where it ends any line and any -long ad
_MIN_ATTRIBUTE_BYTES, _MIN_AD_BYTES = len("a=1;"), len("[]")


class Place(NamedTuple):
    """A point between two ads of a file."""

    offset: int = 0
    line: int = 1
    column: int = 1
    is_in_list: bool = False


class Chunk(NamedTuple):
    """Some ads, whose text is `text[:size]`. The arrays are views of a `Buffer`."""

    place: Place
    text: Bytes
    size: int
    spans: Spans
    ads: AdRows


class Buffer:
    """The memory into which a chunk is read. Pages that are never written cost nothing."""

    def __init__(self) -> None:
        self.text: Bytes = np.empty(0, np.uint8)

    def make_room(self, size: int) -> None:
        if (size := size + PADDING) > len(self.text):
            self.text = np.empty(size, np.uint8)
            self.spans: Spans = np.empty((size // _MIN_ATTRIBUTE_BYTES, 4), np.int32)
            self.ads: AdRows = np.empty((size // _MIN_AD_BYTES, 2), np.int32)


class ChunkReader:
    """Reads a stream, of which `start` has been taken, up to its end or to something that it cannot split.

    That is an error, or an ad of more than `MAX_LENGTH` bytes. The plain reader takes over from there.
    """

    def __init__(
        self, stream: IO[bytes], start: bytes, format: Format, file: str, size: int, *, may_stall: bool
    ) -> None:
        """`size` is that of the file, or 0 if it is not known. A read `may_stall` if it waits for another process."""
        self.syntax, self.size, self.place, self.is_finished = SYNTAXES[format], size, Place(), False
        self._stream, self._file, self.may_stall = stream, file, may_stall
        self._ahead = start  # what has been read beyond `place`
        # Loaded here, as an interrupt would have to wait for a helper thread that was compiling it.
        if format is not Format.XML:
            self._kernel: Any = kernels.split_long if format is Format.LONG else kernels.split_bracketed
        else:
            self._kernel = kernels.split_xml
            header = usual_xml_header(start)
            self.is_finished, self._ahead = not header, start[len(header) :]
            self.place = Place(
                len(header), 1 + header.count(b"\n"), 1 + _width_of_last_line(header), bool(header)
            )

    def read(self, buffer: Buffer) -> Chunk | None:
        """Return the next chunk, or None if the rest is for the plain reader."""
        size = max(thresholds.SCAN_CHUNK_BYTES, len(self._ahead))
        while not self.is_finished:
            buffer.make_room(size)
            end = self._fill(buffer.text, size)
            if is_last := end < size:
                buffer.text.data[end : end + len(_ENDING)] = _ENDING
            chunk = self._split(buffer, end + len(_ENDING) if is_last else end, end)
            self._ahead = buffer.text[chunk.size : end].tobytes()
            self.is_finished = is_last or (not chunk.size and size >= MAX_LENGTH)
            if chunk.size:
                return chunk
            size = min(2 * size, MAX_LENGTH)
        return None

    def _fill(self, text: Bytes, size: int) -> int:
        held = len(self._ahead)
        text.data[:held] = self._ahead
        return held + int(self._stream.readinto(text.data[held:size]))  # type: ignore[attr-defined]

    def _split(self, buffer: Buffer, end: int, end_in_file: int) -> Chunk:
        """Split the ads that the buffer holds whole, and move `place` past them."""
        place, text, is_in_list = self.place, buffer.text, self.place.is_in_list
        if self.syntax.format in (Format.LONG, Format.XML):
            count, size, lines = self._kernel(text, end, buffer.spans, buffer.ads)
        else:
            count, size, lines, is_in_list = self._kernel(
                text, end, buffer.spans, buffer.ads, self.syntax.number, place.is_in_list
            )
        lines, size = lines - max(size - end_in_file, 0), min(size, end_in_file)
        column = (1 if lines else place.column) + _width_of_last_line(text.data[:size])
        self.place = Place(place.offset + size, place.line + lines, column, is_in_list)
        spans = buffer.spans[: buffer.ads[count - 1, 0] if count else 0]
        return Chunk(place, text, size, spans, buffer.ads[:count])

    def rest(self) -> Iterator[tuple[int, Bindings]]:
        """Have the plain reader read what is left of the file."""
        return self._read_plainly(self.place, self._ahead, self._stream)

    @contextmanager
    def placing_errors(self, chunk: Chunk) -> Iterator[None]:
        """Replace a `ParseError` by the first one in the chunk, as the plain reader gives it, with its place."""
        try:
            yield
        except ParseError:
            list(self._read_plainly(chunk.place, chunk.text[: chunk.size].tobytes(), io.BytesIO()))
            raise

    def _read_plainly(self, place: Place, text: bytes, more: IO[bytes]) -> Iterator[tuple[int, Bindings]]:
        opener = self.syntax.list_opener if place.is_in_list else b""
        stream = io.BufferedReader(_Joined(opener + text, more))
        try:
            for line, bindings in READERS[self.syntax.format](stream, None):
                yield place.line + line - 1, bindings
        except ParseError as error:
            raise relocated(error, self._file, place.line, place.column - len(opener)) from None


def _width_of_last_line(text: bytes | memoryview) -> int:
    if not len(text) or text[-1] == ord("\n"):
        return 0
    return len(decode(bytes(text).rpartition(b"\n")[2]))


class _Joined(io.RawIOBase):
    """Some bytes, and then a stream."""

    def __init__(self, first: bytes, then: IO[bytes]) -> None:
        self._first, self._then = io.BytesIO(first), then

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._first.readinto(buffer) or int(self._then.readinto(buffer))  # type: ignore[attr-defined]
