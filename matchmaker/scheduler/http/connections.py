"""The server's connections to the pool, and the dependency through which a route gets one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from matchmaker.scheduler.pool import Pool


class PoolConnections:
    """Open `Pool` objects that are reused. One serves one thread at a time, so each request borrows its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._idle: list[Pool] = []

    @contextmanager
    def borrow(self) -> Iterator[Pool]:
        """Lend an idle `Pool` for the block, or a new one if all are in use."""
        try:
            pool = self._idle.pop()
        except IndexError:
            pool = Pool(self.folder)
        try:
            yield pool
        finally:
            self._idle.append(pool)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def _borrow_pool(request: Request) -> Iterator[Pool]:
    with request.app.state.connections.borrow() as pool:
        yield pool


RequestPool = Annotated[Pool, Depends(_borrow_pool)]
"""A route's parameter of this type gets a `Pool` that is its own until the request ends."""
