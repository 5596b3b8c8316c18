"""Waiting for what another process does in its own time."""

import time


def eventually(condition, seconds=90):
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer
