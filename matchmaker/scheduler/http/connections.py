"""Bounds on how many connections are open, and on how long each may keep the server waiting."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.h11_impl import H11Protocol

from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.tokens import Access


class ConnectionTable:
    """The open connections, by the token that each has last shown, the oldest first.

    A new connection has shown none. It pushes out the oldest of its kind, so those cannot lock a client out.
    """

    def __init__(self, open_files: int) -> None:
        # The last quarter is for connections that are being accepted, and for the workers' pipes.
        share = open_files // 4
        self.max_anonymous = min(limits.MAX_ANONYMOUS_CONNECTIONS, share)
        self._max_per_token = min(limits.MAX_CONNECTIONS_PER_TOKEN, share)
        self._groups: defaultdict[Access, dict[Connection, None]] = defaultdict(dict)

    def place(self, connection: Connection, access: Access) -> bool:
        """Count a connection under a token, and return False if that has too many already."""
        self.remove(connection)
        group = self._groups[access]
        if access is not Access.NONE and len(group) >= self._max_per_token:
            self.place(connection, Access.NONE)
            return False
        if access is Access.NONE and len(group) >= self.max_anonymous:
            oldest = next(iter(group))
            del group[oldest]
            oldest.transport.abort()
        group[connection] = None
        return True

    def remove(self, connection: Connection) -> None:
        for group in self._groups.values():
            group.pop(connection, None)


class Connection(H11Protocol):
    """Uvicorn's HTTP connection, with a deadline whenever it is the client's turn.

    The application finds it in `scope["state"]["connection"]`.
    """

    def __init__(self, table: ConnectionTable, **arguments: Any) -> None:
        arguments["app_state"] = {"connection": self}
        super().__init__(**arguments)
        self._table = table
        self._timer: asyncio.TimerHandle | None = None
        self._is_lost = False
        self._on_loss: Callable[[], None] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.admit(Access.NONE)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_lost = True
        self._set_deadline(None)
        self._table.remove(self)
        if self._on_loss is not None:
            self._on_loss()
        super().connection_lost(exc)

    def admit(self, access: Access) -> bool:
        """Note the token of a new request, and return whether that token has room for this connection."""
        if self._is_lost:
            return False
        admitted = self._table.place(self, access)
        has_token = admitted and access is not Access.NONE
        self._set_deadline(limits.MAX_TRANSFER_SECONDS if has_token else limits.MAX_HEADER_SECONDS)
        return admitted

    @contextmanager
    def being_served(self) -> Iterator[None]:
        """Stop the client's clock for the block."""
        self._set_deadline(None)
        self.flow.resume_reading()  # a large body pauses it, and then a hang-up would go unseen
        try:
            yield
        finally:
            if not self._is_lost:
                self._set_deadline(limits.MAX_TRANSFER_SECONDS)

    @contextmanager
    def cancelled_if_lost(self, min_seconds: float = 0) -> Iterator[None]:
        """End the block with `ClientDisconnect` once the client has gone and `min_seconds` have passed."""
        scope, earliest = anyio.CancelScope(), anyio.current_time() + min_seconds

        def cancel() -> None:
            scope.deadline = earliest

        if self._is_lost:
            cancel()
        self._on_loss = cancel
        try:
            with scope:
                yield
        finally:
            self._on_loss = None
        if scope.cancelled_caught:
            raise ClientDisconnect

    def _set_deadline(self, seconds: float | None) -> None:
        if self._timer is not None:
            self._timer.cancel()
        # `close` would wait for a client that does not read.
        self._timer = None if seconds is None else self.loop.call_later(seconds, self.transport.abort)
