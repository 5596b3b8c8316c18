"""For tests that hold one table of expected attributes against our slots and against a real startd's."""

from classad.syntax import parse, unparse
from matchmaker.scheduler import Ad
from tests.support.whole_pool import knobs

MACHINE = "".join(f"{knob} = {value}\n" for knob, value in knobs.STARTD.items())
"""The config that makes our machine like a startd of a `WholePool`."""


def slots_of(advertised, startd):
    """Return the slots of one startd, out of all that `WholePool.slots` gave."""
    ads = (slot for name, slot in advertised.items() if f"@{startd}." in name)
    return [Ad.from_trees((name, parse(text)) for name, text in ad.items()) for ad in ads]


def assert_advertised(slots, expected):
    """`expected` has, by attribute, its text in each of the slots, or None where a slot lacks it."""
    found = {
        name: [(tree := slot.get(name.lower())) and unparse(tree) for slot in slots] for name in expected
    }
    wanted = {name: [text and unparse(parse(text)) for text in texts] for name, texts in expected.items()}
    assert found == wanted, f"{found} should be {wanted}"
