"""Writing ads one at a time, in any format."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, Protocol, cast

from classad._support import replacing
from classad.ads import ClassAd
from classad.errors import InputError
from classad.formats.bindings import Binding
from classad.formats.files import FilePath, Format, FrameFormat
from classad.formats.long_format import long_text
from classad.formats.new_format import new_text
from classad.formats.xml_format import FOOTER, HEADER, xml_text
from classad.model import encode
from classad.syntax import excerpt, json_text


class AdPrinter(Protocol):
    """Returns one ad's text. With `exact`, reading it back gives every value to the last bit."""

    def __call__(self, bindings: Iterable[Binding], exact: bool = False) -> str: ...


class FormatWriter(NamedTuple):
    """How one format is written: each ad's text, and what stands before, between and after the ads."""

    text: AdPrinter
    start: str = ""
    between: str = ""
    after_each: str = "\n"
    end: str = ""

    def framed(self, texts: Iterable[str]) -> Iterator[str]:
        """Yield a whole file in pieces, given the texts of its ads."""
        yield self.start
        for index, text in enumerate(texts):
            yield (self.between if index else "") + text + self.after_each
        yield self.end


WRITERS = {
    Format.LONG: FormatWriter(long_text),
    Format.NEW: FormatWriter(new_text),
    Format.JSON: FormatWriter(json_text, start="[\n", between=",\n", end="]\n"),
    Format.JSONL: FormatWriter(partial(json_text, one_line=True)),
    Format.XML: FormatWriter(xml_text, start=HEADER, after_each="\n\n", end=FOOTER),
}
_FORMATS: dict[str, Format | FrameFormat] = {format.value: format for format in (*Format, *FrameFormat)}
_SUFFIXES: dict[str, Format | FrameFormat] = {
    **dict.fromkeys(("", ".ad", ".ads", ".classad", ".classads", ".long", ".txt"), Format.LONG),
    ".json": Format.JSON,
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".xml": Format.XML,
    ".parquet": FrameFormat.PARQUET,
    ".csv": FrameFormat.CSV,
}


def write_ads(
    ads: Iterable[ClassAd], stream: IO[bytes] | gzip.GzipFile, format: Format | str = Format.LONG
) -> None:
    """Write ads to an open binary stream, so that they read back exactly."""
    writer = WRITERS[Format(format)]
    for text in writer.framed(writer.text(ad.spelled_trees(), exact=True) for ad in ads):
        stream.write(encode(text))


def format_for(path: FilePath, format: str | None = None) -> Format | FrameFormat:
    """Return the format of that name, or else the one for the path's suffix, before any `.gz`."""
    if format is not None:
        if format not in _FORMATS:
            raise InputError(f"there is no format {excerpt(format)}; choose from {', '.join(_FORMATS)}")
        return _FORMATS[format]
    suffix = Path(os.fspath(path).lower().removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES:
        known = ", ".join(filter(None, _SUFFIXES))
        raise InputError(
            f"{excerpt(suffix)} is the suffix of no format; name a format, or use {known}", os.fspath(path)
        )
    return _SUFFIXES[suffix]


@contextmanager
def open_output(path: FilePath) -> Iterator[IO[bytes]]:
    """Open a file, gzipped if its name ends in `.gz`, or standard output for `-`.

    A file that is already there is replaced only once the new one is whole.
    """
    with ExitStack() as stack:
        stream = sys.stdout.buffer if os.fspath(path) == "-" else stack.enter_context(replacing(Path(path)))
        if os.fspath(path).lower().endswith(".gz"):
            packed = gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0)
            stream = cast(IO[bytes], stack.enter_context(packed))
        yield stream


def write_file(ads: Iterable[ClassAd], path: FilePath, format: Format | str | None = None) -> None:
    """Write ads where `open_output` says, in the format that `format_for` gives."""
    chosen = format_for(path, format)
    if isinstance(chosen, FrameFormat):
        raise InputError(f"only `AdTable.write` writes {chosen}", os.fspath(path))
    with open_output(path) as stream:
        write_ads(ads, stream, chosen)
