"""What a cycle and a simulation say that they do not model, and that the snapshot lacks."""

from dataclasses import replace

import pytest

from classad import ExprTree
from matchmaker import Config, Snapshot
from matchmaker.snapshot import omissions, read_variants
from tests.support.small_pools import jobs, slot

SLOTS = [slot("slot1@a"), slot("slot1@b")]
SLOT_POLICY = {"PREEMPT", "SUSPEND", "WANT_SUSPEND", "WANT_HOLD", "CLAIM_WORKLIFE"}


def captured(config="", startd="", schedd="", slots=SLOTS):
    return Snapshot(
        slots,
        jobs(1, "ann") + jobs(2, "bo"),
        config=config,
        negotiator=[{"Name": "cm"}],
        schedd_configs={"s": Config.parse(schedd)},
        startd_configs=dict.fromkeys("ab", Config.parse(startd)),
    )


@pytest.mark.parametrize("user", ["negotiator", "simulator"])
def test_a_whole_capture_of_a_plain_pool_leaves_nothing_out(user):
    snapshot = captured(
        "LOG = /var/log\nNUM_CPUS = 4", "PREEMPT = TotalJobRunTime > 60", "JOB_START_DELAY = 0"
    )
    assert omissions(snapshot, user).notes == []


def test_a_knob_is_named_to_the_commands_whose_answers_it_could_change():
    snapshot = captured(
        "NEGOTIATOR_MAX_TIME_PER_SCHEDD = 1", "STARTD_NOCLAIM_SHUTDOWN = 60", "MAX_JOBS_PER_OWNER = 5"
    )
    assert omissions(snapshot, "negotiator").not_modelled == ["NEGOTIATOR_MAX_TIME_PER_SCHEDD"]
    assert omissions(snapshot, "simulator").not_modelled == [
        "NEGOTIATOR_MAX_TIME_PER_SCHEDD",
        "MAX_JOBS_PER_OWNER",
        "STARTD_NOCLAIM_SHUTDOWN",
    ]


def test_a_policy_that_reads_what_a_simulation_does_not_measure_is_named():
    slots = [slot("slot1@a", Start=ExprTree("LoadAvg < 0.3"))]
    snapshot = captured(startd="SLOT_TYPE_1_WANT_HOLD = TARGET.memoryusage > Memory", slots=slots)
    assert omissions(snapshot, "negotiator").notes == []
    assert omissions(snapshot, "simulator").notes == [
        "Nothing here measures LoadAvg, MemoryUsage, so START, SLOT_TYPE_1_WANT_HOLD may act otherwise in HTCondor."
    ]


def test_backfill_slots_are_named():
    snapshot = captured(slots=[slot("slot1@a"), slot("slot2@a", BackfillSlot=True)])
    assert omissions(snapshot, "simulator").not_modelled == ["SLOT_TYPE_*_BACKFILL"]


def test_a_machine_that_did_not_answer_lacks_its_policy():
    found = omissions(replace(captured(), startd_configs={"a": Config()}), "simulator")
    assert set(found.lacking) == SLOT_POLICY and "1 of the 2 machines sets" in found.notes[0]


def test_an_older_capture_lacks_what_acts_over_time():
    snapshot = replace(captured(), startd_configs={})
    assert omissions(snapshot, "negotiator").lacking == []
    assert set(omissions(snapshot, "simulator").lacking) > {
        *SLOT_POLICY,
        "SYSTEM_PERIODIC_HOLD",
        "NEGOTIATOR_INTERVAL",
    }


def test_a_capture_that_no_machine_answered_lacks_only_their_policy():
    snapshot = replace(captured(), startd_configs={}, submitters=[{"Name": "ann@x"}])
    assert set(omissions(snapshot, "simulator").lacking) == SLOT_POLICY


@pytest.mark.parametrize(("machines", "lacks"), [("aa", False), ("ab", True)])
def test_the_dumped_config_of_a_pools_only_machine_lacks_nothing(machines, lacks):
    slots = [slot(f"slot{n}@{host}", Machine=host) for n, host in enumerate(machines, 1)]
    snapshot = Snapshot(slots, [], config="DETECTED_CORES = 2\nFULL_HOSTNAME = a")
    assert ("PREEMPT" in omissions(snapshot, "simulator").lacking) == lacks


def test_rounding_and_defrag_are_lacking_only_where_slots_are_partitionable():
    static, partitionable = (
        set(omissions(Snapshot([slot("a", **more)], []), "simulator").lacking)
        for more in ({}, {"PartitionableSlot": True})
    )
    assert "MODIFY_REQUEST_EXPR_REQUEST*" in partitionable - static


def test_what_the_config_or_every_slot_gives_is_not_lacking():
    snapshot = Snapshot([slot("a", PREEMPT=False)], [], config="STARTD.CLAIM_WORKLIFE = 0")
    assert SLOT_POLICY - set(omissions(snapshot, "simulator").lacking) == {"PREEMPT", "CLAIM_WORKLIFE"}


def test_settings_alone_do_not_stand_for_the_negotiators_config():
    snapshot = Snapshot(SLOTS, jobs(1, "ann"))
    (variant,), _ = read_variants(snapshot, settings=["GROUP_NAMES = lab"])
    lacking = omissions(variant.applied_to(snapshot).snapshot, before=snapshot.config).lacking
    assert "PREEMPTION_REQUIREMENTS" in lacking and "GROUP_NAMES" not in lacking
    assert omissions(replace(snapshot, config="GROUP_NAMES = lab")).lacking == []


def test_a_startds_knob_that_the_slots_ads_overrule_is_named():
    snapshot = Snapshot(SLOTS, [], config="START = False\nRANK = 0")
    assert omissions(snapshot).not_modelled == ["START"]
    (variant,), _ = read_variants(snapshot, settings=["START = $(START) && Cpus > 0"])
    assert omissions(variant.applied_to(snapshot).snapshot, before=snapshot.config).not_modelled == []
