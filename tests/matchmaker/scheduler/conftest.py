"""Fixtures for the scheduler's tests."""

from contextlib import ExitStack, closing

import pytest
from click.testing import CliRunner

from matchmaker.cli import main
from tests.support.pools import LivePool, VirtualPool


@pytest.fixture
def virtual(tmp_path):
    """Gives a function that makes the test's `VirtualPool` from the text of a config."""
    with ExitStack() as stack:
        yield lambda config="", **options: stack.enter_context(
            VirtualPool(tmp_path / "pool", config, **options)
        )


@pytest.fixture
def live(tmp_path):
    with closing(LivePool(tmp_path)) as pool:
        yield pool


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Gives a function that runs a command on the test's pool, checks its status, and returns all that it printed."""
    monkeypatch.setenv("MATCHMAKER_POOL", str(tmp_path / "pool"))

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
