"""`NEGOTIATOR_SUBMITTER_CONSTRAINT` reads what a real schedd advertises of a submitter."""

import dataclasses

import pytest

from matchmaker import negotiate
from matchmaker.config import Config
from matchmaker.scheduler import MemberSchedd
from tests.support.small_pools import jobs, pool, slot

AT_AP1 = {"GlobalJobId": "q@ap1.example.org#1.0#1"}


def cycle(constraint, where=AT_AP1, **parts):
    queue = jobs(1, "ann", 2, **where) + jobs(2, "ann", JobStatus=5, **where)
    snapshot = pool([slot("a")], queue, f"NEGOTIATOR_SUBMITTER_CONSTRAINT = {constraint}")
    return negotiate(dataclasses.replace(snapshot, **parts))


@pytest.mark.parametrize(
    ("constraint", "matches"),
    [
        ('Machine != "retired-ap.example.org"', 1),
        ('Machine != "ap1.example.org"', 0),
        ('ScheddName == "q@ap1.example.org" && Name == "ann@x" && MyType == "Submitter"', 1),
        ("IdleJobs == 2 && WeightedIdleJobs == 2 && HeldJobs == 1 && RunningJobs == 0", 1),
    ],
)
def test_what_the_jobs_say_of_their_submitter(constraint, matches):
    result = cycle(constraint)
    assert (len(result.matches), result.warnings) == (matches, [])


def test_a_captured_ad_counts_but_for_its_numbers_of_jobs():
    ads = [
        {"Name": "ann@x", "ScheddName": "other", "Tier": 1},
        {"Name": "ann@x", "ScheddName": "q@ap1.example.org", "Tier": 2, "IdleJobs": 99},
    ]
    assert cycle("Tier == 2 && IdleJobs == 2", submitters=ads).matches


def test_without_one_the_schedds_ad_gives_all_but_its_own_figures():
    ads = [{"MyType": "Scheduler", "Name": "q@ap1.example.org", "Tier": 2, "TotalIdleJobs": 2}]
    assert cycle('Tier == 2 && isUndefined(TotalIdleJobs) && MyType == "Submitter"', schedds=ads).matches


@pytest.mark.parametrize(
    ("constraint", "where", "matches"), [("Tier == 2", AT_AP1, 0), ('Machine != "retired"', {}, 1)]
)
def test_an_attribute_that_nothing_gives_is_named(constraint, where, matches):
    result = cycle(constraint, where)
    assert len(result.matches) == matches
    assert result.warnings[0].startswith(f"NEGOTIATOR_SUBMITTER_CONSTRAINT reads {constraint.split()[0]},")


def test_our_own_schedd_advertises_its_host():
    schedd = MemberSchedd.local(Config(), "ap9")
    result = cycle('Machine == "ap9"', {}, schedds=[schedd.ad])
    assert (len(result.matches), result.warnings) == (1, [])
