"""An earlier release, as the peer of ours. `make .before/site` installs it from this repository's history."""

import os
from pathlib import Path

import pytest

from tests.support.shared import ROOT


def before_environment():
    """Return the variables under which this Python runs the earlier release. Skip the benchmark if there is none."""
    folder = Path(os.environ.get("MATCHMAKER_BEFORE") or ROOT / ".before").absolute()
    if not (folder / "site").exists():
        pytest.skip(f"no earlier release in {folder}: run `make .before/site`, or set MATCHMAKER_BEFORE")
    return {
        "PYTHONPATH": str(folder / "site"),
        "PYTHONSAFEPATH": "1",  # or the checkout, as the current folder, would come first
        "CLASSAD_CACHE_DIR": str(folder / "cache"),
    }
