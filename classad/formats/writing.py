"""Writing ads one at a time, in any format."""

from __future__ import annotations

import gzip
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, NamedTuple

from classad.ad import ClassAd
from classad.formats.files import FilePath, Format
from classad.formats.long_format import long_text
from classad.formats.text import Binding, encode


class _Layout(NamedTuple):
    text: Callable[[Iterable[Binding], bool], str]
    start: str = ""
    between: str = ""
    after_each: str = ""
    end: str = ""


_LAYOUTS = {Format.LONG: _Layout(long_text, after_each="\n")}
_SUFFIXES = {".json": Format.JSON, ".jsonl": Format.JSONL, ".ndjson": Format.JSONL, ".xml": Format.XML}


def ad_texts(ads: Iterable[Iterable[Binding]], format: Format, exact: bool = True) -> Iterator[str]:
    """A file's text, piece by piece. `exact` is for files that will be read back: see `unparse`."""
    layout, before = _LAYOUTS[format], ""
    yield layout.start
    for bindings in ads:
        yield before + layout.text(bindings, exact) + layout.after_each
        before = layout.between
    yield layout.end


def write_ads(
    ads: Iterable[ClassAd], stream: IO[bytes] | gzip.GzipFile, format: Format | str = Format.LONG
) -> None:
    for text in ad_texts((ad.spelled_trees() for ad in ads), Format(format)):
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
        _replacing(Path(path)) as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as stream,
    ):
        write_ads(ads, stream, format)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():  # a device or a pipe
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
