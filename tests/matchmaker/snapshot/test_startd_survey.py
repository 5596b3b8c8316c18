"""Which machines a capture asks for their policy, and what it takes the others to have."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable

import pytest

from classad.columnar import AdTable
from matchmaker.snapshot import SAMPLE, SMALL_POOL, startd_survey
from matchmaker.snapshot.condor_tools import CondorTools, NoAnswer


@dataclasses.dataclass(frozen=True)
class InventedPool(CondorTools):
    """Runs no tool. `preempt` gives a host's PREEMPT, or None if it is silent."""

    preempt: Callable[[str], str | None] = str
    asked: list[str] = dataclasses.field(default_factory=list)

    def dump(self, daemon, pattern):
        self.asked.append(host := daemon[1].partition("alias=")[2].rstrip(">"))
        if (value := self.preempt(host)) is None:
            raise NoAnswer("condor_config_val", "got no answer")
        return f"PREEMPT = {value}\n"


def machines(stem, count, **more):
    hosts = [f"{stem}{number}" for number in range(count)]
    return [{"Name": f"slot1@{host}", "MyAddress": f"<127.0.0.1:9?alias={host}>"} | more for host in hosts]


def survey(slots, preempt=lambda host: host[0], sample=None):
    tools = InventedPool(None, 30, lambda _: None, preempt)
    return startd_survey.survey_startds(tools, AdTable(slots), "25.14", sample), tools.asked


def test_each_machine_of_a_small_pool_is_asked_once():
    slots = machines("a", SMALL_POOL)
    children = [slot | {"Name": slot["Name"].replace("@", "_1@"), "DynamicSlot": True} for slot in slots]
    found, asked = survey(slots + children, lambda host: host if host == "a7" else "a")
    assert (len(asked), len(set(asked)), found.unasked, found.warnings) == (SMALL_POOL, SMALL_POOL, set(), [])
    assert [found.configs[host].get("PREEMPT") for host in ("a6", "a7")] == ["a", "a7"]


def test_a_large_pool_gives_a_sample_of_each_kind():
    old = {"CondorVersion": "$CondorVersion: 23.9.6 $"}
    slots = machines("a", 300) + machines("b", 50) + machines("b9x", 2, **old)
    found, asked = survey(slots)
    assert Counter(host[0] for host in asked) == {"a": SAMPLE, "b": SAMPLE + 2}
    assert all(config.get("PREEMPT") == host[0] for host, config in found.configs.items())
    assert (len(found.configs), found.configs.keys() - found.unasked, found.warnings) == (352, set(asked), [])
    assert [found.configs[host].version for host in ("b1", "b9x1")] == ["25.14", "23.9"]
    assert sorted(survey(slots[::-1])[1]) == sorted(asked)


def test_a_kind_that_does_not_agree_gives_a_larger_sample_and_a_warning():
    answers = itertools.chain(["rare"], itertools.repeat("usual"))
    found, asked = survey(machines("a", 300), lambda _: next(answers))
    assert len(asked) == 10 * SAMPLE
    assert {found.configs[host].get("PREEMPT") for host in found.unasked} == {"usual"}
    (warning,) = found.warnings
    assert "look alike differ in policy" in warning and "and 247 more machines" in warning


def test_a_silent_machine_takes_the_policy_of_its_kind_or_has_none():
    found, _ = survey(machines("a", 2) + machines("b", 1), lambda host: "a" if host == "a0" else None)
    assert (list(found.configs), found.unasked) == (["a0", "a1"], {"a1"})
    assert [warning.partition(" (")[0] for warning in found.warnings] == [
        "The policy of b0 was not read",
        "The policy of a1 was not read",
    ]


@pytest.mark.parametrize(("more", "sample"), [({"Offline": True}, None), ({}, 0)])
def test_machines_that_are_not_asked(more, sample):
    found, asked = survey(machines("a", 3, **more), sample=sample)
    assert (asked, found.configs, len(found.warnings)) == ([], {}, 1)


def test_when_the_time_is_up_no_more_are_asked(monkeypatch):
    answered = []
    monkeypatch.setattr(startd_survey, "_AT_ONCE", 1)
    monkeypatch.setattr(startd_survey, "monotonic", lambda: 100 * len(answered))
    found, asked = survey(machines("a", 9) + machines("b", 3), lambda host: answered.append(host) or host[0])
    assert ([host[0] for host in asked], len(found.configs)) == (["a", "b"], 12)
    assert "the 120 s for all machines ran out" in found.warnings[0]
