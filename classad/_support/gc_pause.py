"""Keeping Python's garbage collector out of work that makes many objects and little garbage."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Turn the cyclic garbage collector off for the block, unless it is off already."""
    if enabled := gc.isenabled():  # only the thread that turned it off turns it on again
        gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
