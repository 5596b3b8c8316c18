"""Loading a file of ads, by the scanner if it is large, and otherwise by the format's reader."""

from __future__ import annotations

import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple, TypeAlias, cast

import numpy as np

from classad import thresholds
from classad._support import gc_paused
from classad.columnar.arguments import name_list
from classad.columnar.frames import read_parquet
from classad.columnar.references import projected
from classad.columnar.storage import Offsets, Store, store_of
from classad.formats import (
    READERS,
    AdSource,
    Bindings,
    Format,
    detect_format,
    display_name,
    is_parquet,
    open_ads,
    usual_xml_header,
)

if TYPE_CHECKING:  # it loads Numba
    from classad.columnar.io.chunks import ChunkReader

Progress: TypeAlias = Callable[[int, int | None], None]

_BYTES_PER_ATTRIBUTE: Final = 40  # an estimate, by which the Python readers' batches are cut
_ADS_PER_REPORT: Final = 64


class LoadedAds(NamedTuple):
    """Some ads of a file, and the line on which each begins, if the file has lines."""

    store: Store
    file: str
    lines: Offsets | None


def load_files(
    sources: Iterable[AdSource | Iterable[AdSource]],
    batch_bytes: int | None = None,
    columns: Iterable[str] | None = None,
    progress: Progress | None = None,
) -> Iterator[LoadedAds]:
    """Yield the ads of each path or open file, and of each list of those."""
    names = None if columns is None else name_list(columns)
    for each in sources:
        is_one = isinstance(each, str | os.PathLike) or hasattr(each, "read")
        for source in cast("Iterable[AdSource]", [each] if is_one else each):
            yield from _load_file(source, batch_bytes, names, progress)


def _load_file(
    source: AdSource, batch_bytes: int | None, columns: Sequence[str] | None, progress: Progress | None
) -> Iterator[LoadedAds]:
    """Yield a file's ads in at least one batch. If `batch_bytes` is None, a file of text makes just one."""
    file, is_path = display_name(source), isinstance(source, str | os.PathLike)
    with open_ads(source) as stream:
        size = _size_of(stream) if is_path else None

        def report(done: int) -> None:
            if progress:
                progress(done, size)

        if is_parquet(stream.peek()):
            groups = read_parquet(stream, file, on_demand=columns is not None)
            batches: Iterable[LoadedAds] = (LoadedAds(store, file, None) for store in groups)
        else:
            may_stall = not (is_path and Path(file).is_file())
            batches = _load_text(stream, file, size or 0, batch_bytes, report, may_stall=may_stall)
        for ads in batches:
            yield ads if columns is None else ads._replace(store=projected(ads.store, columns))


def _size_of(stream: io.BufferedReader) -> int | None:
    """Return the size of a stream from `open_ads`, if that is a plain file: no pipe, and not compressed."""
    raw = getattr(stream.raw, "raw", None)
    return os.fstat(raw.fileno()).st_size or None if isinstance(raw, io.FileIO) and raw.seekable() else None


def _load_text(
    stream: io.BufferedReader,
    file: str,
    size: int,
    batch_bytes: int | None,
    report: Callable[[int], None],
    *,
    may_stall: bool,
) -> Iterator[LoadedAds]:
    format = detect_format(stream.peek(), file)
    header = usual_xml_header(stream.peek()) if format is Format.XML else b""
    start = stream.read(max(thresholds.MIN_SCANNED_BYTES, len(header)))
    if len(start) < thresholds.MIN_SCANNED_BYTES:
        whole = io.BytesIO(start)
        return _parse(READERS[format](whole, file), file, batch_bytes, lambda: report(whole.tell()))
    with gc_paused():
        from classad.columnar.io.chunks import ChunkReader

        reader = ChunkReader(stream, start, format, file, size, may_stall=may_stall)
    return _scan(reader, file, batch_bytes, report)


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
