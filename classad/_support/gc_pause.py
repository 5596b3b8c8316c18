"""Keeping Python's garbage collector out of work that makes many objects and little garbage."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from classad._support.forks import restoring

_YOUNG_COLLECTIONS = 100  # before their survivors, nearly all of which live on, are walked again


@contextmanager
def gc_paused(*, then_freeze: bool = False) -> Iterator[None]:
    """Turn the cyclic garbage collector off for the block, unless it is off already.

    Afterwards it searches all the new objects at once. `then_freeze` keeps it from them, and from all older ones,
    for good. That is for a command whose objects last until its process ends.
    """
    enabled = gc.isenabled()  # only the thread that turned it off turns it on again
    with restoring(gc.enable) if enabled else nullcontext():
        if enabled:
            gc.disable()
        try:
            yield
        finally:
            if then_freeze:
                gc.freeze()


@contextmanager
def gc_infrequent(new_objects: int = 50_000, *, until_exit: bool = False) -> Iterator[None]:
    """Run the collector only after so many new objects. At its usual pace, it takes a quarter of a queue's time.

    Afterwards it catches up, unless the block lasts `until_exit`: freeing a simulation takes a second or two.
    """
    usual = gc.get_threshold()
    is_first = usual[0] < new_objects  # otherwise another thread's block will put it back
    with restoring(lambda: gc.set_threshold(*usual)) if is_first else nullcontext():
        gc.set_threshold(max(usual[0], new_objects), max(usual[1], _YOUNG_COLLECTIONS), usual[2])
        try:
            yield
        finally:
            if until_exit:
                gc.freeze()  # these two put all that there is in the oldest generation, without looking at it
                gc.unfreeze()
