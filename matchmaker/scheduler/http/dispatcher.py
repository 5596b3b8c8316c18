"""Hands each request to a worker process, and kills the worker if the request takes too long or is abandoned."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from pathlib import Path

import anyio
import anyio.to_process
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from matchmaker.scheduler.http import limits, worker
from matchmaker.scheduler.http.errors import OUTCOME_UNKNOWN
from matchmaker.scheduler.http.middleware import LANGUAGE_PATHS, error_response, only_reads
from matchmaker.scheduler.http.tokens import Access

_log = logging.getLogger(__name__)


class _NoAnswer(Exception):
    def __init__(self, status: int, detail: str) -> None:
        self.status, self.detail = status, detail


def _stopped(scope: Scope, cause: str) -> _NoAnswer:
    """Return the error for a request whose worker ended in the middle of it."""
    if only_reads(scope):
        return _NoAnswer(422, cause)
    return _NoAnswer(OUTCOME_UNKNOWN, f"{cause}; it may or may not have been carried out")


class Dispatcher:
    """The ASGI application behind the middleware. Each token has its own workers, so neither can starve the other.

    `cycle_totals` has the fields of the daemon's `CycleTotals`, as they were last heard.
    """

    def __init__(self, folder: Path) -> None:
        self.cycle_totals: dict[str, float] = {}
        self._folder = folder
        self._workers: defaultdict[Access, anyio.Semaphore] = defaultdict(
            lambda: anyio.Semaphore(limits.WORKERS_PER_TOKEN)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = (await receive())["body"]
        try:
            with scope["state"]["connection"].being_served():
                messages = await self._answer_in_turn(scope, body)
        except ClientDisconnect:
            return
        except _NoAnswer as error:
            await error_response(error.status, error.detail)(scope, receive, send)
            return
        for message in messages:
            await send(message)

    async def _answer_in_turn(self, scope: Scope, body: bytes) -> list[Message]:
        workers, connection = self._workers[scope["state"]["access"]], scope["state"]["connection"]
        try:
            with connection.cancelled_if_lost(), anyio.fail_after(limits.MAX_WAIT_SECONDS):
                await workers.acquire()
        except TimeoutError:
            raise _NoAnswer(503, "the server is busy with this token's other requests") from None
        try:
            if not only_reads(scope):  # a write is seen through, so that a retry finds it done
                return await self._answer(scope, body)
            with connection.cancelled_if_lost(limits.ABANDONED_SECONDS):
                return await self._answer(scope, body)
        finally:
            workers.release()

    async def _answer(self, scope: Scope, body: bytes) -> list[Message]:
        state = {
            "folder": self._folder,
            "access": scope["state"]["access"],
            "cycle_totals": self.cycle_totals,
            "lock_timeout": limits.MAX_REQUEST_SECONDS / 2,  # so that it gives up before it is stopped
        }
        seconds = (
            limits.MAX_LANGUAGE_SECONDS if scope["path"] in LANGUAGE_PATHS else limits.MAX_REQUEST_SECONDS
        )
        try:
            with anyio.fail_after(seconds):
                answer = await anyio.to_process.run_sync(
                    worker.answer,
                    {**scope, "state": state},
                    body,
                    os.getpid(),
                    limits.MAX_WORKER_BYTES,
                    cancellable=True,
                    limiter=anyio.CapacityLimiter(1),  # the default one is shared by both tokens
                )
        except TimeoutError:
            raise _stopped(scope, f"the request took more than {seconds:g} s, and was stopped") from None
        except (anyio.BrokenWorkerProcess, MemoryError):
            cause = f"the request needed more than {limits.MAX_WORKER_BYTES >> 20:,} MiB, or its process was killed"
            raise _stopped(scope, cause) from None
        except OSError as error:
            raise _NoAnswer(503, f"the server cannot start a worker: {error.strerror}") from None
        for record in answer.log:
            _log.handle(record)
        return answer.messages
