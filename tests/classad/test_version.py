"""The library's own version."""

import tomllib

import classad
from tests.support.shared import ROOT


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert classad.__version__ == project["version"]
