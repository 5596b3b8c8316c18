"""What a type checker tells a user who has installed the package."""

import shutil
import subprocess
import sys
import sysconfig
import venv

from tests.support.shared import ROOT


def test_a_misspelt_name_is_caught_and_a_lazy_one_has_its_type(tmp_path):
    venv.create(home := tmp_path / "venv")
    packages = sysconfig.get_path("purelib", "venv", {"base": str(home)})
    shutil.copytree(ROOT / "classad", f"{packages}/classad", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "user.py").write_text("import classad\nclassad.parseAd\nnumber: int = classad.quote('a')\n")
    command = [sys.executable, "-I", "-m", "mypy", "--python-executable", home / "bin/python", "user.py"]
    printed = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True).stdout
    misspelt, mistyped, _ = printed.splitlines()
    assert misspelt.startswith('user.py:2: error: Module has no attribute "parseAd"')
    assert mistyped.startswith("user.py:3: error: Incompatible types in assignment")
