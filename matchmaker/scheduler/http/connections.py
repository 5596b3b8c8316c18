"""What the routes share: connections to the pool."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from matchmaker.scheduler.pool import Pool


class Connections:
    """A `Pool` serves one thread at a time, so each request borrows one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._idle: list[Pool] = []

    @contextmanager
    def borrowed(self) -> Iterator[Pool]:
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


def _borrow(request: Request) -> Iterator[Pool]:
    with request.app.state.connections.borrowed() as pool:
        yield pool


ThePool = Annotated[Pool, Depends(_borrow)]
