"""What a worker process does: it answers one request at a time, within a limit on its memory."""

from __future__ import annotations

import asyncio
import ctypes
import logging
import os
import resource
import signal
from functools import cache
from typing import NamedTuple

from starlette.types import ASGIApp, Message, Scope

_PR_SET_PDEATHSIG = 1
_log = logging.getLogger(__name__)


class Answer(NamedTuple):
    """The ASGI messages of a response, and what was logged in making it. A worker has no stderr of its own."""

    messages: list[Message]
    log: list[logging.LogRecord]


def answer(scope: Scope, body: bytes, server: int, max_bytes: int) -> Answer:
    """Run a request through the routes. `server` is the id of the process that asks."""
    _end_with(server)
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (max_bytes if hard < 0 else min(max_bytes, hard), hard))
    result = Answer([], [])
    handler = _ListHandler(result.log)
    logging.root.addHandler(handler)
    try:
        asyncio.run(_call(_api(), scope, body, result.messages))
    except MemoryError:
        os._exit(1)  # anything may have been left half done, so the next request gets a new worker
    except Exception:  # the routes have answered 500
        _log.exception("%s %s failed", scope["method"], scope["path"])
    finally:
        logging.root.removeHandler(handler)
    return result


@cache
def _end_with(server: int) -> None:
    """Have the kernel kill this process when the server ends, even in the middle of a request."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if os.getppid() != server:
        os._exit(1)


@cache
def _api() -> ASGIApp:
    from matchmaker.scheduler.http.app import create_api  # the server imports this module, but needs no route

    return create_api()


async def _call(app: ASGIApp, scope: Scope, body: bytes, sent: list[Message]) -> None:
    unread: asyncio.Queue[Message] = asyncio.Queue()
    unread.put_nowait({"type": "http.request", "body": body})

    async def send(message: Message) -> None:
        sent.append(message)

    await app(scope, unread.get, send)


class _ListHandler(logging.Handler):
    def __init__(self, records: list[logging.LogRecord]) -> None:
        super().__init__(logging.WARNING)
        self._records = records

    def emit(self, record: logging.LogRecord) -> None:
        # Arguments and tracebacks may not pickle. Formatting leaves their text in `message` and `exc_text`.
        self.format(record)
        texts = {"msg": record.message, "args": None, "exc_info": None}
        self._records.append(logging.makeLogRecord(vars(record) | texts))
