"""Fixtures for the language's tests: HTCondor's own library, and a fixed time zone."""

import time

import pytest

from tests.support.oracle import classad2


@pytest.fixture
def oracle():
    """HTCondor's `classad2` module. A test that needs it is skipped where it is not installed."""
    return classad2()


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    """Run every test in UTC, the zone in which HTCondor's answers were recorded."""
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()
