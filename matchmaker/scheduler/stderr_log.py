"""The log of the daemon and of its HTTP server. A lost terminal or a stopped reader cannot hold them up."""

from __future__ import annotations

import logging
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from classad.cli import printable

_MAX_WAITING_LINES = 100_000  # later ones are dropped
_FLUSH_SECONDS = 2


class _Handler(logging.Handler):
    """Leaves the lines for a thread to write. None ends them."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = printable(record.getMessage()), None
        if self.lines.qsize() < _MAX_WAITING_LINES:
            self.lines.put(printable(self.format(record), keep="\n"))  # a traceback keeps its lines

    def write_to(self, descriptor: int) -> None:
        while (line := self.lines.get()) is not None:
            with suppress(OSError):
                os.write(descriptor, f"{line}\n".encode(errors="backslashreplace"))


@contextmanager
def daemon_log(logger: str = "matchmaker") -> Iterator[None]:
    """During the block, write what reaches a logger to standard error. The logger "" has the libraries' lines too."""
    _fill_closed_streams()
    log, handler = logging.getLogger(logger), _Handler()
    writer = threading.Thread(target=handler.write_to, args=(2,), name="log", daemon=True)
    logging.getLogger("matchmaker").setLevel(logging.INFO)
    log.addHandler(handler)
    writer.start()
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.lines.put(None)
        writer.join(_FLUSH_SECONDS)


def _fill_closed_streams() -> None:
    """Keep the queue and the tasks' pipes from getting the number of a standard stream that was closed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
