"""Room on Python's stack for recursion over any tree and any evaluation that is within the limits."""

from __future__ import annotations

import sys
from collections.abc import Callable
from threading import get_ident
from typing import Any, Final, TypeVar

from classad._support.forks import STATE_LOCK, in_forked_child
from classad._support.limits import MAX_EVALUATION_DEPTH

Result = TypeVar("Result")

_EXTRA_FRAMES: Final = 10 * MAX_EVALUATION_DEPTH


class _Headroom:
    """Raises the recursion limit while any thread is inside, and puts it back when the last one leaves."""

    def __init__(self) -> None:
        self._users: list[int] = []  # a thread, for each time that it has entered
        self._usual_limit = 0

    def __enter__(self) -> None:
        with STATE_LOCK:
            if not self._users:
                self._usual_limit = sys.getrecursionlimit()
                sys.setrecursionlimit(self._usual_limit + _EXTRA_FRAMES)
            self._users.append(get_ident())

    def __exit__(self, *exception: object) -> None:
        self._leave(get_ident())

    def _leave(self, thread: int) -> None:
        with STATE_LOCK:
            self._users.remove(thread)
            if not self._users:
                sys.setrecursionlimit(self._usual_limit)

    def forget_other_threads(self) -> None:
        for thread in [thread for thread in self._users if thread != get_ident()]:
            self._leave(thread)


_HEADROOM: Final = _Headroom()
in_forked_child(_HEADROOM.forget_other_threads)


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
