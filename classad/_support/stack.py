"""Room on Python's stack for recursion over any tree and any evaluation that is within the limits."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any, Final, TypeVar

from classad._support.limits import MAX_EVALUATION_DEPTH

Result = TypeVar("Result")

_EXTRA_FRAMES: Final = 10 * MAX_EVALUATION_DEPTH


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
                sys.setrecursionlimit(self._usual_limit + _EXTRA_FRAMES)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                sys.setrecursionlimit(self._usual_limit)


_HEADROOM: Final = _Headroom()


def stack_headroom() -> _Headroom:
    """Return a context in which plain recursion can walk any tree that is within the limits. It nests."""
    return _HEADROOM


def with_stack_headroom(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function, and call it again with more stack if it raises `RecursionError`.

    Most calls need no headroom, and so skip its cost. The function must be safe to repeat.
    """
    try:
        return function(*arguments)
    except RecursionError:
        with _HEADROOM:
            return function(*arguments)
