from contextlib import ExitStack, closing

import pytest
from click.testing import CliRunner

from matchmaker.cli import main
from tests.support.pools import LivePool, VirtualPool


@pytest.fixture
def virtual(tmp_path):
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
    """Runs a command on the test's pool, checks its status, and gives all that it printed."""
    monkeypatch.setenv("MATCHMAKER_POOL", str(tmp_path / "pool"))

    def run(*words, status=0):
        result = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
