"""From a file of ads to the stores of tables."""

from __future__ import annotations

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np

from classad import thresholds
from classad._support import gc_paused
from classad.columnar.storage.ad_store import Offsets, Store, store_of
from classad.formats import READERS, Bindings, FilePath, Format, detect_format, display_name, open_ads

Progress: TypeAlias = Callable[[int, int | None], None]
Batch: TypeAlias = tuple[Store, str, Offsets]

# Python reads this much of a -long file in about the time that Numba takes to load.
SCANNER_WORTHWHILE = 1 << 21
_BYTES_PER_ATTRIBUTE = 40


def read_stores(path: FilePath, batch_bytes: int | None, progress: Progress | None) -> Iterator[Batch]:
    """At least one batch; just one if `batch_bytes` is None."""
    file = display_name(path)
    with open_ads(path) as stream:
        packed = not isinstance(getattr(stream.raw, "raw", None), io.FileIO)
        total = None if packed or not Path(path).is_file() else Path(path).stat().st_size

        def report(done: int) -> None:
            if progress:
                progress(done, total)

        format = detect_format(stream.peek(), file)
        enough = min(SCANNER_WORTHWHILE, thresholds.MIN_SCANNED_BYTES)
        start = stream.read(enough) if format is Format.LONG else b""
        if len(start) >= enough:
            yield from _scanned(stream, start, file, batch_bytes, report)
        else:
            ads = READERS[format](io.BytesIO(start) if format is Format.LONG else stream, file)
            yield from _parsed(ads, file, batch_bytes, lambda: report(stream.tell() if total else 0))


def _scanned(
    stream: io.BufferedReader, start: bytes, file: str, batch_bytes: int | None, report: Callable[[int], None]
) -> Iterator[Batch]:
    with gc_paused():
        from classad.columnar.io.scanner import Scan

    scan, done = Scan(file), 0
    while scan.feed(stream, start):
        start = b""
        report(done + scan.size)
        if batch_bytes is not None and scan.size >= batch_bytes:
            scan.finish_ad(stream)
            above, (store, lines) = scan.lines_read, scan.store()
            scan, done = Scan(file, above), done + scan.size
            yield store, file, lines
    store, lines = scan.store()
    if len(store) or not done:
        yield store, file, lines


def _parsed(
    ads: Iterable[tuple[int, Bindings]], file: str, batch_bytes: int | None, report: Callable[[], None]
) -> Iterator[Batch]:
    remaining = iter(ads)

    def batch(lines: list[int]) -> Iterator[Bindings]:
        size = 0
        for line, bindings in remaining:
            lines.append(line)
            yield bindings
            size += len(bindings) * _BYTES_PER_ATTRIBUTE
            if len(lines) % 64 == 0:
                report()
            if batch_bytes is not None and size >= batch_bytes:
                return

    for number in itertools.count():
        lines: list[int] = []
        store = store_of(batch(lines))
        if number and not lines:
            return
        yield store, file, np.array(lines, np.int64)
