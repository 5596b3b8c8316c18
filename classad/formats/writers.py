"""Writing ads one at a time, in any format."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from classad._support import replacing
from classad.ads import ClassAd
from classad.formats.bindings import Binding
from classad.formats.files import FilePath, Format
from classad.formats.long_format import long_text
from classad.formats.new_format import new_text
from classad.formats.xml_format import FOOTER, HEADER, xml_text
from classad.model import encode
from classad.syntax import json_text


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
_SUFFIXES = {".json": Format.JSON, ".jsonl": Format.JSONL, ".ndjson": Format.JSONL, ".xml": Format.XML}


def write_ads(
    ads: Iterable[ClassAd], stream: IO[bytes] | gzip.GzipFile, format: Format | str = Format.LONG
) -> None:
    """Write ads to an open binary stream, so that they read back exactly."""
    writer = WRITERS[Format(format)]
    for text in writer.framed(writer.text(ad.spelled_trees(), exact=True) for ad in ads):
        stream.write(encode(text))


def format_of_name(path: FilePath) -> Format:
    """Return the format for a file's suffix, before any `.gz`: `.json`, `.jsonl`, `.ndjson`, `.xml`, or -long."""
    return _SUFFIXES.get(Path(os.fspath(path).lower().removesuffix(".gz")).suffix, Format.LONG)


def write_file(ads: Iterable[ClassAd], path: FilePath, format: Format | str | None = None) -> None:
    """Write a file, gzipped if its name ends in `.gz`, or standard output for `-`.

    A file that is already there is replaced only once the new one is whole.
    """
    format = format or format_of_name(path)
    if os.fspath(path) == "-":
        write_ads(ads, sys.stdout.buffer, format)
        return
    packed = os.fspath(path).lower().endswith(".gz")
    with (
        replacing(Path(path)) as file,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
        if packed
        else nullcontext(file) as stream,
    ):
        write_ads(ads, stream, format)
