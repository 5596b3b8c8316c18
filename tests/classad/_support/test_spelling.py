"""Guessing the name that was meant."""

import pytest

from classad._support import did_you_mean, nearest_name

KNOWN = ["Memory", "Cpus", "OpSys", "RequestMemory"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Memroy", "Memory"),
        ("CUPS", "Cpus"),
        ("opsys", "OpSys"),
        ("RequestMemor", "RequestMemory"),
        ("Disk", None),
    ],
)
def test_the_nearest_name_keeps_its_own_spelling(written: str, meant: str | None) -> None:
    assert nearest_name(written, KNOWN) == meant


def test_a_hint_is_given_only_for_a_name_that_is_near_enough() -> None:
    assert did_you_mean("Mem", KNOWN, cutoff=0.6) == "; did you mean Memory?"
    assert did_you_mean("Mem", KNOWN) == ""
