"""Public data that is kept beside the checkout, not in it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def shared_path(name):
    """The path of a shared file; the test is skipped where it is absent."""
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is not beside this checkout")
    return SHARED / name
