"""The cache that the parser and the readers keep their results in."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import FIFOCache

T = TypeVar("T")


class Memory(Generic[T]):
    """A cache for many threads, bounded by the characters of text that its entries stand for."""

    def __init__(self, characters: int) -> None:
        self._entries: FIFOCache[Hashable, tuple[T, int]] = FIFOCache(characters, lambda entry: entry[1])
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        try:  # reading a FIFO cache changes nothing, so it needs no lock
            return self._entries[key][0]
        except KeyError:
            return None

    def put(self, key: Hashable, value: T, text: str | bytes) -> T:
        size = len(text) + 20
        if size <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = value, size
        return value
