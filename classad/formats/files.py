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
from typing import Any, TypeAlias

from classad.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

HEAD = 1 << 16


class Format(enum.StrEnum):
    LONG = "long"
    NEW = "new"
    JSON = "json"
    JSONL = "jsonl"
    XML = "xml"


# What may stand above the first ad, or between two: blank lines, comments, and the tools' banners.
FILLER = r"(?:[ \t\r\n\f\v]++|\ufeff|(?:#|//|--|\*\*\*)[^\n]*+|/\*.*?\*/)*+"
_OPENINGS = [
    (re.compile(pattern.replace(" ", FILLER), re.DOTALL), format)
    for pattern, format in (
        (r" <", Format.XML),
        (r" (?:\[ \] )*+(?:\[ \{|\Z)", Format.JSON),
        (r" (?:\[|\{ \[|\{ \} \Z)", Format.NEW),
        (r" \{", Format.JSONL),
    )
]
_OTHER_FILES = {
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text; save it as UTF-8",
    (
        b"PK\x03\x04",
        b"\xfd7zXZ",
        b"BZh9",
        b"\x28\xb5\x2f\xfd",
    ): "compressed, but not by gzip; unpack it first",
}


def display_name(path: FilePath) -> str:
    return "<stdin>" if os.fspath(path) == "-" else os.fspath(path)


@contextmanager
def open_ads(path: FilePath) -> Iterator[io.BufferedReader]:
    """The bytes of a file, or of standard input for `-`, unpacked if they are gzipped.

    A damaged gzip stream raises `InputError` out of the `with` block.
    """
    with ExitStack() as stack:
        source = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(Path(path).open("rb"))
        stream = stack.enter_context(_with_full_peek(source))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(_with_full_peek(stack.enter_context(gzip.GzipFile(fileobj=stream))))
        try:
            yield stream
        except EOFError:
            raise InputError("the gzip file is truncated", display_name(path)) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip file is damaged ({error})", display_name(path)) from None


@contextmanager
def _with_full_peek(source: Any) -> Iterator[io.BufferedReader]:
    """A pipe's own `peek` may give one byte. One buffer over another waits for a whole `HEAD`."""
    stream = io.BufferedReader(source, HEAD)
    try:
        yield stream
    finally:
        if not stream.closed:
            stream.detach()


def detect_format(head: bytes, file: str | None = None) -> Format:
    """The format of a file that begins with `head`, such as `stream.peek()` gives. Empty is -long."""
    for signatures, what in _OTHER_FILES.items():
        if head.startswith(signatures):
            raise InputError(f"the file is {what}", file)
    text = head[:HEAD].decode(errors="replace")
    if re.fullmatch(FILLER, text, re.DOTALL):
        return Format.LONG
    return next((format for opening, format in _OPENINGS if opening.match(text)), Format.LONG)
