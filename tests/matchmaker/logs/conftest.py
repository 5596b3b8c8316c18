import time

import pytest


@pytest.fixture(autouse=True)
def time_zone(monkeypatch):
    """The zone in which the recordings were made. Returns a function that sets another."""

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    set_zone("UTC")
    yield set_zone
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def write(tmp_path):
    """A function that writes a log and returns its path."""

    def write_log(text, name="StartLog"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_log
