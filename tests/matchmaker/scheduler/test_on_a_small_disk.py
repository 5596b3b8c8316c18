"""Runs the tests that mount file systems, where nobody else sees those mounts."""

import subprocess
import sys
from pathlib import Path

import pytest

UNSHARE = ["unshare", "--mount"]


@pytest.mark.long
@pytest.mark.parametrize("name", ["storage/small_disk_cases.py", "execution/full_disk_cases.py"])
def test_on_a_small_disk(tmp_path, name):
    trial = subprocess.run(
        [*UNSHARE, "mount", "-t", "tmpfs", "tmpfs", tmp_path], capture_output=True, text=True
    )
    if trial.returncode:
        pytest.skip(f"cannot mount a tmpfs: {trial.stderr.strip()}")
    cases = Path(__file__).parent / name
    command = [*UNSHARE, sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'cases'}", cases]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
