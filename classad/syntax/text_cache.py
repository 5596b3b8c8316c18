"""The cache in which the parser and the readers keep what they made of some text."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import FIFOCache

T = TypeVar("T")

_ENTRY_OVERHEAD = 20  # in characters, so that the number of short entries is bounded too


class TextCache(Generic[T]):
    """A thread-safe cache, bounded by the total length of the texts that its entries were made from."""

    def __init__(self, max_characters: int) -> None:
        self._entries: FIFOCache[Hashable, tuple[T, int]] = FIFOCache(max_characters, lambda entry: entry[1])
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        try:  # reading a FIFO cache changes nothing, so it needs no lock
            return self._entries[key][0]
        except KeyError:
            return None

    def put(self, key: Hashable, value: T, text: str | bytes) -> T:
        """Keep the value that was made from `text`, dropping the oldest entries if need be, and return it."""
        size = len(text) + _ENTRY_OVERHEAD
        if size <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = value, size
        return value
