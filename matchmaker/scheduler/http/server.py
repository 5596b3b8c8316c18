"""The listening socket, and the server that answers on it from a thread of the daemon."""

from __future__ import annotations

import ipaddress
import logging
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn

from classad import InputError
from matchmaker.scheduler.daemon import CycleTotals
from matchmaker.scheduler.http.app import create_app
from matchmaker.scheduler.http.connections import PoolConnections
from matchmaker.scheduler.http.tokens import Tokens

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"(?:(?:\[(?P<ipv6>[\w:.%]+)\]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})", re.ASCII)
_log = logging.getLogger(__name__)


def parse_address(text: str) -> tuple[str, int]:
    """Return the host and port of `PORT`, `HOST:PORT` or `[IPV6]:PORT`. The default host is loopback."""
    parts = _ADDRESS.fullmatch(text)
    if parts is None or int(parts["port"]) > 65535:
        raise InputError(f"cannot listen on {text!r}: expected PORT or HOST:PORT")
    return parts["ipv6"] or parts["host"] or LOOPBACK, int(parts["port"])


def _listen(address: str) -> socket.socket:
    host, port = parse_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]  # the rest repeats the address
        raise InputError(f"cannot listen on {host}:{port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serve_api(folder: Path, address: str, cycle_totals: CycleTotals) -> Iterator[str]:
    """Serve the API of the pool in `folder` until the block ends, and yield its URL."""
    tokens = Tokens.of_pool(folder)
    with _listen(address) as listener, closing(PoolConnections(folder)) as connections:
        host, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            _log.warning("%s is not loopback, and plain HTTP shows the token to the network", host)
        settings = uvicorn.Config(
            create_app(connections, tokens, cycle_totals),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(settings)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            server.should_exit = True
            thread.join(timeout=10)
