"""The server's own process. Its arguments are the pool's folder and the descriptor of the listening socket.

The daemon writes lines of JSON to its standard input: first the tokens, and then its cycle totals, again and again.
"""

from __future__ import annotations

import json
import os
import resource
import socket
import sys
import threading
from functools import partial
from pathlib import Path
from typing import IO

import uvicorn

from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.connections import Connection, ConnectionTable
from matchmaker.scheduler.http.dispatcher import Dispatcher
from matchmaker.scheduler.http.middleware import JsonBodyMiddleware, TokenMiddleware
from matchmaker.scheduler.http.tokens import Tokens
from matchmaker.scheduler.stderr_log import daemon_log

# No more than this, as a worker that has the queue's lock must still get on when jobs use every core.
_NICENESS = 5


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # To asyncio, `backlog` is also the length of the kernel's queue. A client that finds that full waits seconds.
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)


def create_server(dispatcher: Dispatcher, tokens: Tokens) -> uvicorn.Server:
    open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    table = ConnectionTable(open_files)
    settings = uvicorn.Config(
        TokenMiddleware(JsonBodyMiddleware(dispatcher), tokens),
        http=partial(Connection, table),  # type: ignore[arg-type]
        loop="asyncio",
        # This many are accepted at once. A client must be read before later ones push it out.
        backlog=table.max_anonymous // 4,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",  # anyone can cause a warning, and so could fill the disk
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=limits.SHUTDOWN_SECONDS,
    )
    return _Server(settings)


def _follow_daemon(lines: IO[bytes], dispatcher: Dispatcher) -> None:
    """Take the daemon's totals until the pipe closes, as it does however the daemon ends."""
    try:
        for line in lines:
            dispatcher.cycle_totals = json.loads(line)
    finally:
        os._exit(0)


def main(folder: str, descriptor: str) -> None:
    os.nice(_NICENESS)
    # Under the usual soft limit of 1,024 files, clients would be turned away.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    lines = os.fdopen(os.dup(0), "rb")  # Python cannot exit cleanly while a thread reads `sys.stdin`
    tokens, dispatcher = Tokens(**json.loads(lines.readline())), Dispatcher(Path(folder))
    threading.Thread(target=_follow_daemon, args=(lines, dispatcher), daemon=True).start()
    with daemon_log(""):
        create_server(dispatcher, tokens).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
