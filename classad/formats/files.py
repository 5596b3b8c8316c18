"""Opening a file of ads, and telling its format from its first bytes."""

from __future__ import annotations

import enum
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

from classad.errors import InputError
from classad.model import encode
from classad.syntax import check_encodable

FilePath: TypeAlias = str | os.PathLike[str]
AdSource: TypeAlias = FilePath | IO[Any]

HEAD_BYTES = 1 << 16
"""How much of a file `detect_format` looks at."""


class Format(enum.StrEnum):
    """A format of files of ads. The values are what `--format` takes."""

    LONG = "long"
    NEW = "new"
    JSON = "json"
    JSONL = "jsonl"
    XML = "xml"


class FrameFormat(enum.StrEnum):
    """A format of data frames, which only a whole table is written in."""

    PARQUET = "parquet"
    CSV = "csv"


NO_ADS = "All queues are empty"
"""What `condor_q -global` prints in place of no ads, whatever format it was asked for."""

# What may stand above the first ad, or between two: blank lines, comments, and the tools' banners.
FILLER = rf"(?:[ \t\r\n\f\v]++|\ufeff|(?:#|//|--|\*\*\*)[^\r\n]*+|/\*.*?\*/|{re.escape(NO_ADS)})*+"
# How each format begins. A space in a pattern stands for any filler.
_OPENINGS = [
    (re.compile(pattern.replace(" ", FILLER), re.DOTALL), format)
    for pattern, format in (
        (r" <", Format.XML),
        (r" (?:\[ \] )*+(?:\[ \{|\Z)", Format.JSON),
        (r" (?:\[|\{ \[|\{ \} \Z)", Format.NEW),
        (r" \{", Format.JSONL),
    )
]
_GZIP_SIGNATURE = b"\x1f\x8b"
_PARQUET_SIGNATURE = b"PAR1\x15"  # with the first byte of what follows, since PAR1 could be a name
_UTF16_SIGNATURES = (b"\xff\xfe", b"\xfe\xff")
_ARCHIVE_SIGNATURES = (b"PK\x03\x04", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd")  # zip, xz, bzip2, zstd


def display_name(source: AdSource) -> str:
    """Return the name by which messages refer to a file."""
    if not isinstance(source, str | os.PathLike):
        return name if isinstance(name := getattr(source, "name", None), str) else "<stream>"
    return "<stdin>" if os.fspath(source) == "-" else os.fspath(source)


class _Bytes(io.RawIOBase):
    """The bytes of whatever has a `read`, whether that gives bytes or text."""

    def __init__(self, file: IO[Any]) -> None:
        self._file, self._unread = file, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._unread.readinto(buffer):
            return count
        try:
            piece = self._file.read(len(buffer))
        except UnicodeDecodeError as error:
            cause = f"the file is not {error.encoding} text; open it in binary mode"
            raise InputError(cause, display_name(self._file)) from None
        if isinstance(piece, str):
            check_encodable(piece)
            piece = encode(piece)
        self._unread = io.BytesIO(piece)
        return self._unread.readinto(buffer)


@contextmanager
def open_ads(path: AdSource) -> Iterator[io.BufferedReader]:
    """Open a file, or standard input for `-`, as bytes, and unpack them if they are gzipped.

    A file that is open already is left so. A damaged gzip stream raises `InputError` out of the `with` block.
    """
    with ExitStack() as stack:
        if not isinstance(path, str | os.PathLike):
            source: Any = path if isinstance(path, io.BufferedIOBase) else _Bytes(path)
        else:
            source = (
                sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(Path(path).open("rb"))
            )
        stream = stack.enter_context(_with_full_peek(source))
        if stream.peek(2).startswith(_GZIP_SIGNATURE):
            stream = stack.enter_context(_with_full_peek(stack.enter_context(gzip.GzipFile(fileobj=stream))))
        try:
            yield stream
        except EOFError:
            raise InputError("the gzip file is truncated", display_name(path)) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip file is damaged ({error})", display_name(path)) from None


@contextmanager
def _with_full_peek(source: Any) -> Iterator[io.BufferedReader]:
    """Wrap a stream so that `peek` waits for a whole `HEAD_BYTES`. A pipe's own may give one byte."""
    stream = io.BufferedReader(source, HEAD_BYTES)
    try:
        yield stream
    finally:
        if not stream.closed:
            stream.detach()


def is_parquet(head: bytes) -> bool:
    return head.startswith(_PARQUET_SIGNATURE)


def detect_format(head: bytes, file: str | None = None) -> Format:
    """Return the format of a file that begins with `head`, as `stream.peek()` gives it. Empty is -long."""
    if head.startswith(_UTF16_SIGNATURES):
        raise InputError("the file is UTF-16 text; save it as UTF-8", file)
    if head.startswith(_ARCHIVE_SIGNATURES):
        raise InputError("the file is compressed, but not by gzip; unpack it first", file)
    if is_parquet(head):
        raise InputError("the file is Parquet, which only `AdTable.read` and `classad convert` read", file)
    text = head[:HEAD_BYTES].decode(errors="replace")
    if re.fullmatch(FILLER, text, re.DOTALL):
        return Format.LONG
    format = next((format for opening, format in _OPENINGS if opening.match(text)), Format.LONG)
    if (
        format is Format.LONG
        and file
        and file.lower().endswith(".csv")
        and b"=" not in head.partition(b"\n")[0]
    ):
        raise InputError(
            "CSV is only written; read it with pandas or Polars, and make an AdTable of that", file
        )
    return format
