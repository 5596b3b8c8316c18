"""Whatever is typed into `absTime("...")` or `relTime("...")` is read, or refused, as HTCondor does."""

import random
import time

import pytest

import classad

PIECES = {
    "absTime": "2020 0896 0000 9999 896 01 12 31 99 1 7 - - : : T Z z +01:30 -0600 + é".split(),
    "relTime": "0 1 30 007 30000 2147483648 99999999999 . : : + - d D h H m M s S x".split(),
}


def outcome(module, source):
    """Return how one of the two modules prints a time and counts its seconds, or that it refuses it."""
    try:
        return repr(module.ExprTree(source)), module.ExprTree(f"real({source})").eval()
    except module.ClassAdException:
        return "refused"


@pytest.mark.parametrize("function", PIECES)
def test_a_time_is_read_as_htcondor_reads_it(oracle, function, cases=3000):
    generator, accepted = random.Random(0), 0
    for _ in range(cases):
        text = "".join(generator.choices([*PIECES[function], " "], k=generator.randrange(10)))
        source = f'{function}("{text}")'
        expected = outcome(oracle, source)
        assert outcome(classad, source) == expected, source
        accepted += expected != "refused"
    assert 0.1 < accepted / cases < 0.9


@pytest.mark.parametrize("day", ["2024-03-10", "2024-11-03"])
def test_a_local_time_on_a_night_when_the_clocks_change(oracle, monkeypatch, day):
    monkeypatch.setenv("TZ", "CST6CDT,M3.2.0,M11.1.0")
    time.tzset()
    for hour in range(5):
        source = f'absTime("{day} {hour:02}:30")'
        assert outcome(classad, source) == outcome(oracle, source)
