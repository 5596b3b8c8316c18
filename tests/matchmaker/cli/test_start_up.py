"""A command loads only the parts that it uses."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("q", ["matchmaker.negotiator", "matchmaker.snapshot", "numba"]),
        ("hold", ["matchmaker.negotiator", "matchmaker.snapshot", "numpy"]),
        ("negotiate", ["matchmaker.scheduler", "matchmaker.simulator", "matchmaker.lint"]),
        ("simulate", ["matchmaker.lint", "matplotlib", "jinja2", "distributed"]),
    ],
)
def test_a_command_does_not_import_what_it_does_not_use(command, unused):
    program = f"import sys, matchmaker.cli.commands.{command}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not set(unused) & set(loaded)
