"""Debian's HTCondor, as `scripts/get-htcondor` unpacks it."""

import os
from pathlib import Path

import pytest

from tests.support.shared import ROOT


def htcondor_bin():
    """The folder of HTCondor's programs; the test is skipped where there is none."""
    folder = Path(os.environ.get("HTCONDOR_BIN") or ROOT / ".htcondor" / "bin").absolute()
    if not (folder / "condor_negotiator").exists():
        pytest.skip(f"no HTCondor in {folder}: run scripts/get-htcondor, or set HTCONDOR_BIN")
    return folder
