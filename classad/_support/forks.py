"""The library's locks, and what makes it safe to fork while other threads are using it.

A child has only the thread that forked. A lock that another thread held would stay locked in it, and that thread's
work would stay half done. So a fork waits until no other thread holds one of our locks or is importing for us.
"""

from __future__ import annotations

import _imp
import logging  # first, so that its hook runs after ours: it takes a lock that the imports we wait for may need
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any, Final, Generic, TypeVar

T = TypeVar("T")

KERNEL_LOCK: Final = threading.RLock()
"""Held while a kernel is compiled or loaded."""

DICTIONARY_LOCK: Final = threading.RLock()
"""Held while a column's dictionary is indexed or grows, which for a large one is too long to stop all else."""

STATE_LOCK: Final = threading.RLock()
"""Held for a brief change to anything that threads share. Under it, import nothing and take no other lock."""

_restorers: Final[dict[object, tuple[int, Callable[[], None]]]] = {}
_this_thread: Final = threading.local()


class cached_property(Generic[T]):
    """As in `functools` from Python 3.12 on. Before that it has a lock, which a child may find locked."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


@contextmanager
def restoring(restore: Callable[[], None]) -> Iterator[None]:
    """Call `restore` when the block ends. A child that another thread forks never gets there, and calls it at once."""
    block = object()
    _restorers[block] = threading.get_ident(), restore
    try:
        yield
    finally:
        restore()
        _restorers.pop(block, None)


def in_forked_child(repair: Callable[[], None]) -> None:
    """Have every child of this process begin by calling `repair`."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=repair)


def _is_importing_for_us(frame: FrameType | None) -> bool:
    """Return whether a thread's stack has one of our modules being imported, or an import that our code began."""
    importing = False
    while frame is not None:
        code = frame.f_code
        is_ours = str(frame.f_globals.get("__name__")).partition(".")[0] == "classad"
        if is_ours and (importing or code.co_name == "<module>"):
            return True
        importing |= code.co_filename == "<frozen importlib._bootstrap>"
        frame = frame.f_back
    return False


def _before_fork() -> None:
    while True:
        with ExitStack() as held:
            held.enter_context(KERNEL_LOCK)
            held.enter_context(DICTIONARY_LOCK)
            # Logging may import under its lock, so that must be taken before imports are stopped.
            held.enter_context(logging._lock)  # type: ignore[attr-defined]
            held.enter_context(STATE_LOCK)
            _imp.acquire_lock()  # no import can start from here on
            held.callback(_imp.release_lock)
            importers = {each for each, top in sys._current_frames().items() if _is_importing_for_us(top)}
            if not importers or threading.get_ident() in importers:  # the others may be waiting for this one
                # LLVM's objects take its lock as they are freed, which can be in any thread and under any of these.
                if llvm := getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None):
                    held.enter_context(llvm._lock)
                _this_thread.held = held.pop_all()
                return
        time.sleep(0.005)


def _after_fork() -> None:
    with suppress(RuntimeError):  # in a child, logging has reset its lock
        vars(_this_thread).pop("held", ExitStack()).close()


def _restore_for_lost_threads() -> None:
    for block, (thread, restore) in reversed(list(_restorers.items())):
        if thread != threading.get_ident():
            restore()
            del _restorers[block]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
in_forked_child(_restore_for_lost_threads)
