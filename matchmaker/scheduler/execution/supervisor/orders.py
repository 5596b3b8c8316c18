"""What a supervisor is told: orders from the daemon, signals, and that the daemon has been away too long."""

import os
import select
import signal
import time

from .task_folder import ORDERS, boot_id

_NAMES = {letter[0]: name for name, letter in ORDERS.items()}
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Orders:
    """The orders in a pipe. A signal that would end this process becomes the order `end`."""

    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._unread: list[str] = []
        self._signals, signals_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(signals_end)
        # The job would inherit what the daemon was started to ignore. It inherits no handler.
        ignored = [number for number in signal.valid_signals() if signal.getsignal(number) is signal.SIG_IGN]
        for number in (signal.SIGCHLD, *_ENDING_SIGNALS, *ignored):
            signal.signal(number, lambda *_: None)
        self._poller = select.poll()
        for descriptor in (pipe, self._signals):
            self._poller.register(descriptor, select.POLLIN)

    def wait(self, seconds: float) -> list[str]:
        """Return the next orders. There are none if the time is up first, or a child ends."""
        if self._unread:
            orders, self._unread = self._unread, []
            return orders
        ready = dict(self._poller.poll(seconds * 1000))
        orders = [_NAMES[letter] for letter in os.read(self._pipe, 4096)] if self._pipe in ready else []
        signals = os.read(self._signals, 4096) if self._signals in ready else b""
        return orders if set(signals).isdisjoint(_ENDING_SIGNALS) else [*orders, "end"]

    def put_back(self, orders: list[str]) -> None:
        self._unread = orders


class Lease:
    """The seconds for which a job may run with no daemon; 0 is for ever.

    A daemon renews it by touching a file that holds its machine's boot id. Only a change of the file's time counts,
    and never the time itself, since clocks are stepped and a file server has its own.
    """

    def __init__(self, path: str, seconds: float) -> None:
        self._path, self._seconds = path, seconds
        self._touched, self._renewed = 0, time.monotonic()

    def is_over(self) -> bool:
        try:
            with open(self._path, encoding="ascii") as file:
                touched, holder = os.fstat(file.fileno()).st_mtime_ns, file.read()
            if touched != self._touched and holder in ("", boot_id()):  # a full disk leaves it empty
                self._touched, self._renewed = touched, time.monotonic()
        except OSError:
            pass
        return 0 < self._seconds < time.monotonic() - self._renewed
