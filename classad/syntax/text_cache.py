"""The cache in which the parser and the readers keep what they made of some text."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from classad._support import STATE_LOCK

T = TypeVar("T")

_ENTRY_OVERHEAD = 20  # in characters, so that the number of short entries is bounded too


class TextCache(Generic[T]):
    """A thread-safe cache, bounded by the total length of the texts that its entries were made from."""

    def __init__(self, max_characters: int) -> None:
        self._entries: dict[Hashable, T] = {}
        self._oldest_first: deque[tuple[Hashable, int]] = deque()
        self._room = max_characters
        # The dictionary's own method, since this is called for every line of a file.
        self.get: Callable[[Hashable], T | None] = self._entries.get

    def put(self, key: Hashable, value: T, text: str | bytes) -> T:
        """Keep the value that was made from `text`, dropping the oldest entries if need be, and return it."""
        size = len(text) + _ENTRY_OVERHEAD
        with STATE_LOCK:
            if key not in self._entries:
                self._entries[key] = value
                self._oldest_first.append((key, size))
                self._room -= size
            while self._room < 0:
                oldest, freed = self._oldest_first.popleft()
                del self._entries[oldest]
                self._room += freed
        return value
