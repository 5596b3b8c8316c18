"""What an installation holds, as opposed to a checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.shared import ROOT

SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def test_every_package_and_data_file_is_listed():
    listed, found = set(SETUPTOOLS["packages"]), set()
    for package, folder in SETUPTOOLS["package-dir"].items():
        for path in (ROOT / folder).rglob("[!.]*"):
            if path.is_file() and "__pycache__" not in path.parts:
                found.add(".".join([package, *path.parent.relative_to(ROOT / folder).parts]))
                assert any(map(path.match, ["*.py", *SETUPTOOLS["package-data"]["*"]])), path
    assert found == listed


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.long
def test_the_first_command_of_the_readme_sets_itself_up(tmp_path):
    run("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    assert "by rank preemption" in run("make", "demo", f"PYTHON={sys.executable}", cwd=tmp_path / "clone")


@pytest.mark.long
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installation_negotiates_the_example_outside_the_checkout(way, tmp_path):
    """Both take what is committed."""
    source, scripts = f"git+file://{ROOT}", tmp_path / "venv" / "bin"
    if way == "wheel":
        run("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
        run(sys.executable, "-m", "build", "--outdir", "dist", "clone", cwd=tmp_path)
        (source,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        scripts / "python",
        "install",
        "--no-compile",
        source,
        cwd=tmp_path,
    )
    shutil.copytree(ROOT / "examples" / "campus", tmp_path / "pool")
    negotiate = ["negotiate", tmp_path / "pool", "--format", "json"]
    installed = json.loads(run(scripts / "matchmaker", *negotiate, "--engine", "compiled", cwd=tmp_path))
    here = json.loads(run(sys.executable, "-m", "matchmaker", *negotiate, cwd=ROOT))
    assert installed["matches"] == here["matches"] and any(match["preemption"] for match in here["matches"])
    assert run(scripts / "classad", "eval", "6 * 7", cwd=tmp_path) == "42\n"
