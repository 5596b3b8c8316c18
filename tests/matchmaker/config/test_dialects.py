"""Which dialect a release has. What each dialect holds is compared with HTCondor in `test_against_htcondor.py`."""

import pytest
from click.testing import CliRunner

from classad import InputError
from matchmaker import Config
from matchmaker.cli import main
from matchmaker.config import dialect_for


@pytest.mark.parametrize(
    ("version", "dialect"),
    [
        ("$CondorVersion: 10.0.9 2023-09-28 BuildID: 678225 $", "23.9"),
        ("23.0.27", "23.9"),
        ("23.10.1", "24.0"),
        ("24.0.12", "24.0"),
        ("24.12.4", "25.0"),
        ("25.7.2", "25.0"),
        ("25.11.0", "25.14"),
        ("no version", None),
    ],
)
def test_the_nearest_dialect(version, dialect):
    assert dialect_for(version) == dialect


@pytest.mark.parametrize(
    ("version", "era"),
    [("23.9", "old"), ("24.0.3", "early"), ("24.0.12", "late"), ("24.0", "late"), ("25.0", "late")],
)
def test_if_version_sees_the_release(tmp_path, version, era):
    (tmp_path / "config").write_text(
        "if version >= 24.0.10\nEra = late\nelif version >= 24.0.0\nEra = early\nelse\nEra = old\nendif\n"
    )
    result = CliRunner().invoke(main, ["config", str(tmp_path / "config"), "--htcondor", version, "Era"])
    assert f"Era = {era}" in result.output


def test_a_template_exists_from_the_release_that_brought_it():
    assert Config.parse("use SECURITY : recommended", version="25.0").explicit_names()
    with pytest.raises(InputError, match="recommended"):
        Config.parse("use SECURITY : recommended", version="23.9")


@pytest.mark.parametrize("version", ["8.8", "26.0", "latest"])
def test_a_release_that_we_do_not_follow(version):
    with pytest.raises(InputError, match=r"must be 25\.14, 25\.0, 24\.0, 23\.9 or another release"):
        Config.parse("", version=version)
