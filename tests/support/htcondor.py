"""Where the real HTCondor is: Debian's, as `scripts/get-htcondor` unpacks it, and the bindings from PyPI."""

import os
from pathlib import Path

import pytest

from matchmaker.config import DEFAULT_DIALECT
from tests.support.shared import ROOT


def htcondor_bin():
    """The folder of HTCondor's programs; the test is skipped where there is none."""
    folder = Path(os.environ.get("HTCONDOR_BIN") or ROOT / ".htcondor" / "bin").absolute()
    if not (folder / "condor_negotiator").exists():
        pytest.skip(f"no HTCondor in {folder}: run scripts/get-htcondor, or set HTCONDOR_BIN")
    return folder


def bindings_folder(version):
    """The folder that holds a version's Python bindings; the test is skipped where there are none.

    The newest are installed with the tests. `make .htcondor/bindings` unpacks those of the long-term releases.
    """
    if version == DEFAULT_DIALECT:
        return Path(pytest.importorskip("classad2").__file__).parents[1]
    folder = Path(os.environ.get("HTCONDOR_BINDINGS") or ROOT / ".htcondor" / "bindings").absolute() / version
    if not folder.exists():
        pytest.skip(f"no bindings in {folder}: run `make .htcondor/bindings`, or set HTCONDOR_BINDINGS")
    return folder
