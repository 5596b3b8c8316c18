"""Each job of a simulation is under the knobs and the version of the schedd that it came from."""

import dataclasses

import pytest

from classad import ExprTree
from matchmaker.config import Config
from matchmaker.simulator import Variant, simulate
from tests.support.simulation import job, pool, workload

HOLDS = "SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - JobCurrentStartDate > 600"


def jobs_at(schedd, owner, count, first=1, **more):
    return [job(n, owner, GlobalJobId=f"{schedd}#{n}.0#1", **more) for n in range(first, first + count)]


def two_schedds(big="", small="", config="", slots=3, **parts):
    """Return a pool in which ann has two jobs at the schedd `big`, and bo has one at `small`."""
    snapshot = pool(slots, config, jobs_at("big", "ann", 2) + jobs_at("small", "bo", 1))
    own = {"big": Config.parse(f"UID_DOMAIN = x\n{big}"), "small": Config.parse(f"UID_DOMAIN = x\n{small}")}
    return dataclasses.replace(snapshot, schedd_configs=own, **parts)


def completed(snapshot, *streams, variant=None, hours=1.5):
    run = simulate(snapshot, variant, workload(*streams, snapshot='run_time = "1h"'), hours=hours)
    return {name: figures.completed_jobs for name, figures in run.users.items()}


@pytest.mark.parametrize(
    ("knobs", "ann", "bo"),
    [
        ({}, 2, 1),
        ({"small": HOLDS}, 2, 0),
        ({"big": HOLDS, "config": HOLDS}, 0, 1),  # as a capture has it
        ({"config": HOLDS}, 0, 0),  # as it was added to a capture that kept no periodic rules
        ({"big": "MAX_JOBS_RUNNING = 1"}, 1, 1),
        ({"small": "START_VANILLA_UNIVERSE = JOB.RequestCpus > 1"}, 2, 0),
        ({"config": 'NEGOTIATOR_SUBMITTER_CONSTRAINT = Machine != "small"'}, 2, 0),
    ],
)
def test_a_job_is_under_its_own_schedds_knobs(knobs, ann, bo):
    assert completed(two_schedds(**knobs)) == {"ann@x": ann, "bo@x": bo}


def test_a_setting_reaches_every_schedd():
    snapshot = two_schedds(small=HOLDS)
    variant = Variant("now", snapshot.config).with_lines(["SYSTEM_PERIODIC_HOLD = false"], "--set")
    assert completed(snapshot, variant=variant) == {"ann@x": 2, "bo@x": 1}


def test_submitters_are_named_after_their_schedds_domain():
    assert completed(two_schedds(small="ACCOUNTING_DOMAIN = y")) == {"ann@x": 2, "bo@y": 1}


def test_arrivals_go_to_the_busiest_schedd():
    snapshot = two_schedds(
        config="NEGOTIATOR_SUBMITTER_CONSTRAINT = IsTrusted",
        schedds=[{"Name": "big", "IsTrusted": True}, {"Name": "small", "IsTrusted": False}],
    )
    arrival = 'user = "cy"; backlog = 1; run_time = "1h"'
    assert completed(snapshot, arrival) == {"ann@x": 2, "bo@x": 0, "cy@x": 1}


def test_a_schedd_that_was_overloaded_at_the_capture_recovers():
    snapshot = two_schedds(schedds=[{"Name": "big", "RecentDaemonCoreDutyCycle": 0.99}])
    assert completed(snapshot) == {"ann@x": 2, "bo@x": 1}


@pytest.mark.parametrize(("version", "count"), [("23.9", 1), ("25.14", 0)])
def test_the_cap_on_a_turn_follows_the_schedds_version(version, count):
    stuck = [
        job(n, "ann", GlobalJobId=f"ap#{n}.0#1", Requirements=ExprTree(f"Cpus > {n}")) for n in range(1, 21)
    ]
    snapshot = pool(1, jobs=stuck + jobs_at("ap", "ann", 1, first=21))
    own = {"ap": Config.parse("UID_DOMAIN = x", version=version)}
    assert completed(dataclasses.replace(snapshot, schedd_configs=own)) == {"ann@x": count}


def test_a_claim_runs_only_the_jobs_of_the_schedd_that_holds_it():
    jobs = jobs_at("big", "ann", 2) + jobs_at("hidden", "ann", 1)
    config = 'CLAIM_WORKLIFE = -1\nNEGOTIATOR_SUBMITTER_CONSTRAINT = ScheddName == "big"'
    assert completed(pool(1, config, jobs), hours=4) == {"ann@x": 2}
