"""Writing ads one at a time, in any format."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from classad._support import replacing
from classad.ads import ClassAd
from classad.formats.bindings import Binding
from classad.formats.files import FilePath, Format
from classad.formats.json_format import json_text
from classad.formats.long_format import long_text
from classad.formats.new_format import new_text
from classad.formats.xml_format import FOOTER, HEADER, xml_text
from classad.model import encode


class Layout(NamedTuple):
    """An ad's text, given whether it must be exact, and what stands around the ads."""

    text: Callable[[Iterable[Binding], bool], str]
    start: str = ""
    between: str = ""
    after_each: str = "\n"
    end: str = ""

    def framed(self, texts: Iterable[str]) -> Iterator[str]:
        yield self.start
        for index, text in enumerate(texts):
            yield self.between * (index > 0) + text + self.after_each
        yield self.end


LAYOUTS = {
    Format.LONG: Layout(long_text),
    Format.NEW: Layout(new_text),
    Format.JSON: Layout(json_text, "[\n", ",\n", end="]\n"),
    Format.JSONL: Layout(partial(json_text, one_line=True)),
    Format.XML: Layout(xml_text, HEADER, after_each="\n\n", end=FOOTER),
}
_SUFFIXES = {".json": Format.JSON, ".jsonl": Format.JSONL, ".ndjson": Format.JSONL, ".xml": Format.XML}


def write_ads(
    ads: Iterable[ClassAd], stream: IO[bytes] | gzip.GzipFile, format: Format | str = Format.LONG
) -> None:
    layout = LAYOUTS[Format(format)]
    for text in layout.framed(layout.text(ad.spelled_trees(), True) for ad in ads):
        stream.write(encode(text))


def format_of_name(path: FilePath) -> Format:
    """By the suffix, before any `.gz`: `.json`, `.jsonl`, `.ndjson`, `.xml`, and else -long."""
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
        gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as stream,
    ):
        write_ads(ads, stream, format)
