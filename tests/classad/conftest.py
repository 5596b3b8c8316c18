import time

import pytest

from tests.support.oracle import classad2


@pytest.fixture
def oracle():
    return classad2()


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    """The zone in which HTCondor's answers were recorded."""
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()
