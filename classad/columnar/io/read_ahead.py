"""Filling buffers in a helper thread, while the caller uses those that were filled before."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

Buffer = TypeVar("Buffer")
Item = TypeVar("Item")


@contextmanager
def read_ahead(read: Callable[[Buffer], Item | None], buffers: Iterable[Buffer]) -> Iterator[Iterator[Item]]:
    """Yield an iterator over what `read` returns, up to its first None or exception.

    An item's buffer is used again once the next item is asked for. An executor would not do here: it refuses
    work once the main thread has ended, though a program's other threads may still be reading.
    """
    free: SimpleQueue[Buffer | None] = SimpleQueue()
    filled: SimpleQueue[tuple[Item, Buffer] | BaseException | None] = SimpleQueue()

    def fill() -> None:
        try:
            while (buffer := free.get()) is not None and (item := read(buffer)) is not None:
                filled.put((item, buffer))
            filled.put(None)
        except BaseException as error:
            filled.put(error)

    def items() -> Iterator[Item]:
        while (result := filled.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result[0]
            free.put(result[1])

    for buffer in buffers:
        free.put(buffer)
    helper = threading.Thread(target=fill, name="classad-reader")
    helper.start()
    try:
        yield items()
    finally:
        free.put(None)
        helper.join()
