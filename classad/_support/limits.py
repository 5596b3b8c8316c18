"""How much an evaluation may do, and room on Python's stack for all that is allowed."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any, Final, TypeVar

Result = TypeVar("Result")

MAX_REFERENCE_DEPTH: Final = 400
"""Attributes that are being evaluated at once, each for the one before. HTCondor's own limit."""

MAX_EVALUATION_DEPTH: Final = 10_000
"""The depths of all the expressions that are being evaluated at once, added up."""

MAX_STEPS: Final = 1_000_000
"""Nodes visited in one evaluation. Long strings and lists count for more, by their length."""

CHARACTERS_PER_STEP: Final = 64

MAX_BUILT_STRING: Final = 1 << 20
"""Characters in a string that a function returns; a longer one is `error`."""

MAX_REGEXP_STEPS: Final = 1_000_000
"""PCRE2's match limit. A search that passes it gives `error`."""

_FRAMES: Final = 10 * MAX_EVALUATION_DEPTH


class _Headroom:
    """Raises the recursion limit while any thread is inside, and puts it back when the last one leaves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._usual_limit = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._usual_limit = sys.getrecursionlimit()
                sys.setrecursionlimit(self._usual_limit + _FRAMES)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                sys.setrecursionlimit(self._usual_limit)


_HEADROOM: Final = _Headroom()


def stack_headroom() -> _Headroom:
    """`with headroom():` lets plain recursion walk any tree that is within the limits. It nests."""
    return _HEADROOM


def with_stack_headroom(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function that can be called again if it fails. Most calls need no headroom, and skip its cost."""
    try:
        return function(*arguments)
    except RecursionError:
        with _HEADROOM:
            return function(*arguments)
