"""Keeping Python's garbage collector out of work that makes many objects and little garbage."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    if enabled := gc.isenabled():  # or two threads could leave it off for good
        gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
