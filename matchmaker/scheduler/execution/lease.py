"""The daemon's side of its jobs' leases. The supervisor's is `Lease`, in `supervisor/orders.py`."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from matchmaker.scheduler.execution.supervisor import boot_id

LEASE_FILE = "lease"
_RENEWAL_SECONDS = 1.0


@contextmanager
def renewing_leases(runs: Path) -> Iterator[None]:
    """Show the supervisors in this folder that the daemon is alive, even while it is busy or waits for the queue."""
    path, stopping = runs / LEASE_FILE, threading.Event()

    def renew() -> None:
        is_signed = False
        while not stopping.wait(_RENEWAL_SECONDS):
            with suppress(OSError):
                path.touch()
                if not is_signed:
                    is_signed = bool(path.write_text(boot_id()))

    thread = threading.Thread(target=renew, name="leases", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
