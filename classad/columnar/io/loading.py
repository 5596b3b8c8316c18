"""Loading a file of ads, by the scanner if it is large and not XML, and otherwise by the format's reader."""

from __future__ import annotations

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple, TypeAlias

import numpy as np

from classad import thresholds
from classad._support import gc_paused
from classad.columnar.storage import AdStore, Offsets, store_of
from classad.formats import READERS, Bindings, FilePath, Format, detect_format, display_name, open_ads

if TYPE_CHECKING:  # it loads Numba
    from classad.columnar.io.chunks import ChunkReader

Progress: TypeAlias = Callable[[int, int | None], None]

_BYTES_PER_ATTRIBUTE: Final = 40  # an estimate, by which the Python readers' batches are cut
_ADS_PER_REPORT: Final = 64


class LoadedAds(NamedTuple):
    """Some ads of a file, and the line on which each begins."""

    store: AdStore
    file: str
    lines: Offsets


def load_ads(path: FilePath, batch_bytes: int | None, progress: Progress | None) -> Iterator[LoadedAds]:
    """Yield a file's ads in at least one batch, and in just one if `batch_bytes` is None."""
    file = display_name(path)
    with open_ads(path) as stream:
        compressed = not isinstance(getattr(stream.raw, "raw", None), io.FileIO)
        is_pipe = not Path(path).is_file()
        total = None if compressed or is_pipe else Path(path).stat().st_size

        def report(done: int) -> None:
            if progress:
                progress(done, total)

        format = detect_format(stream.peek(), file)
        start = b"" if format is Format.XML else stream.read(thresholds.MIN_SCANNED_BYTES)
        if format is not Format.XML and len(start) >= thresholds.MIN_SCANNED_BYTES:
            with gc_paused():
                from classad.columnar.io.chunks import ChunkReader

                reader = ChunkReader(stream, start, format, file, total or 0, may_stall=is_pipe)
            yield from _scan(reader, file, batch_bytes, report)
        else:
            ads = READERS[format](stream if format is Format.XML else io.BytesIO(start), file)
            yield from _parse(ads, file, batch_bytes, lambda: report(stream.tell() if total else 0))


def _scan(
    reader: ChunkReader, file: str, batch_bytes: int | None, report: Callable[[int], None]
) -> Iterator[LoadedAds]:
    is_first = True
    while True:
        with gc_paused():
            from classad.columnar.io.scanner import scan

            store, lines = scan(reader, batch_bytes, report)
        if reader.is_finished:
            break
        if len(store):
            yield LoadedAds(store, file, lines)
            is_first = False
    # The plain reader raises the error, if one stopped the scanner. An ad that is merely too long, it reads.
    rest = reader.rest()
    if unscanned := next(rest, None):
        scanned = ((line, list(store.row(row))) for row, line in enumerate(lines.tolist()))
        yield from _parse(itertools.chain(scanned, [unscanned], rest), file, batch_bytes, lambda: None)
    elif len(store) or is_first:
        yield LoadedAds(store, file, lines)


def _parse(
    ads: Iterable[tuple[int, Bindings]], file: str, batch_bytes: int | None, report: Callable[[], None]
) -> Iterator[LoadedAds]:
    remaining = iter(ads)

    def batch(lines: list[int]) -> Iterator[Bindings]:
        size = 0
        for line, bindings in remaining:
            lines.append(line)
            yield bindings
            size += len(bindings) * _BYTES_PER_ATTRIBUTE
            if len(lines) % _ADS_PER_REPORT == 0:
                report()
            if batch_bytes is not None and size >= batch_bytes:
                return

    for number in itertools.count():
        lines: list[int] = []
        store = store_of(batch(lines))
        if number and not lines:
            return
        yield LoadedAds(store, file, np.array(lines, np.int64))
