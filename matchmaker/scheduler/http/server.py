"""The daemon's side of the API: the listening socket, and the care of the process that answers on it.

The daemon accepts no connection and reads no request, so clients cannot take its descriptors, memory or time.
"""

from __future__ import annotations

import dataclasses
import importlib.util
import ipaddress
import json
import logging
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from classad import InputError
from matchmaker.scheduler.daemon import CycleTotals
from matchmaker.scheduler.http.limits import SHUTDOWN_SECONDS
from matchmaker.scheduler.http.tokens import Tokens

# Only the other processes import these, but `run` should say at once that one is missing.
for _name in ("uvicorn", "anyio", "fastapi", "pydantic", "prometheus_client"):
    if importlib.util.find_spec(_name) is None:
        raise ModuleNotFoundError(f"No module named {_name!r}", name=_name)

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"(?:(?:\[(?P<ipv6>[\w:.%]+)\]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})", re.ASCII)
_POLL_SECONDS = 0.5
_MAX_RESTART_DELAY_SECONDS = 60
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
    with _listen(address) as listener:
        host, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            _log.warning("%s is not loopback, and plain HTTP shows the token to the network", host)
        keeper = _ServerKeeper(folder, listener, tokens, cycle_totals)
        thread = threading.Thread(target=keeper.run, name="http", daemon=True)
        thread.start()
        try:
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            keeper.stopping.set()
            thread.join()


@dataclasses.dataclass
class _ServerKeeper:
    """Runs `server_process` until `stopping` is set, and starts it again when it dies. Clients wait meanwhile."""

    folder: Path
    listener: socket.socket
    tokens: Tokens
    cycle_totals: CycleTotals
    stopping: threading.Event = dataclasses.field(default_factory=threading.Event)

    def run(self) -> None:
        delay = _POLL_SECONDS
        while True:
            started = time.monotonic()
            try:
                cause = f"ended with status {self._run_once()}"
            except OSError as error:
                cause = f"cannot be run: {error.strerror}"
            if self.stopping.is_set():
                return
            if time.monotonic() - started > _MAX_RESTART_DELAY_SECONDS:
                delay = _POLL_SECONDS
            _log.warning("the HTTP server %s; it is started again in %g s", cause, delay)
            if self.stopping.wait(delay):
                return
            delay = min(2 * delay, _MAX_RESTART_DELAY_SECONDS)

    def _run_once(self) -> int:
        """Run the process until it ends or is to be stopped, and return its status."""
        with self._start() as process:
            try:
                _tell(process, self.tokens)
                while process.poll() is None:
                    _tell(process, self.cycle_totals)
                    if self.stopping.wait(_POLL_SECONDS):
                        process.terminate()
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(SHUTDOWN_SECONDS + 1)
                        break
            finally:
                process.kill()
        return process.returncode

    def _start(self) -> subprocess.Popen[bytes]:
        descriptor = self.listener.fileno()
        variables = {
            # It imports what the daemon would, and nothing that merely lies in the working directory.
            "PYTHONPATH": os.pathsep.join(sys.path),
            "PYTHONSAFEPATH": "1",
            "OPENBLAS_NUM_THREADS": "1",  # each thread's buffer would count against a worker's memory
        }
        return subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.server_process", self.folder, str(descriptor)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[descriptor],
            env=os.environ | variables,
            process_group=0,  # Ctrl-C is for the daemon, whose jobs can be watched while they stop
        )


def _tell(process: subprocess.Popen[bytes], record: Tokens | CycleTotals) -> None:
    """Send a line to the process, unless it has died or stopped reading."""
    assert process.stdin is not None
    os.set_blocking(process.stdin.fileno(), False)
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(dataclasses.asdict(record)).encode() + b"\n")
