import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from matchmaker.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Write some files into an empty folder, and run a command line there."""
    monkeypatch.chdir(tmp_path)

    def run(arguments, files=()):
        for name, text in dict(files).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode("utf-8", "surrogateescape"))
        return CliRunner().invoke(main, arguments.split(), catch_exceptions=False)

    return run


@pytest.fixture
def lint(run):
    """Like `run` for `lint`, and return the findings."""
    return lambda arguments, files=(): json.loads(run(f"lint {arguments} --format json", files).stdout)
