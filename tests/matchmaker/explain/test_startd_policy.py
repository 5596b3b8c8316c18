"""`why` states a startd's policy only where the snapshot shows it."""

import dataclasses

import pytest

from classad.syntax import parse
from matchmaker.config import Config
from matchmaker.explain import why
from tests.support.random_pools import NOW
from tests.support.small_pools import busy, jobs, pool

WHEN_IN_USE = {"PREEMPT": parse("KeyboardIdle < 60")}


def eviction(slot_attributes, config=""):
    """Explain a rank preemption on a slot with these attributes."""
    return why(pool([busy("a", "bo", Rank=1, **slot_attributes)], jobs(1, "ann"), config), "1.0").eviction


@pytest.mark.parametrize(
    ("slot_attributes", "config", "setting"),
    [
        pytest.param(WHEN_IN_USE, "", "KeyboardIdle < 60", id="the slot's own"),
        pytest.param(
            WHEN_IN_USE, "PREEMPT = False", "KeyboardIdle < 60", id="the slot's before the config's"
        ),
        pytest.param({}, "PREEMPT = LoadAvg > 2", "LoadAvg > 2", id="the config's"),
        pytest.param({}, "STARTD.PREEMPT = LoadAvg > 2", "LoadAvg > 2", id="the config's for startds"),
    ],
)
def test_preempt_is_quoted_where_it_is_seen(slot_attributes, config, setting):
    assert eviction(slot_attributes, config).not_asked[0].startswith(f"PREEMPT = {setting} was not asked")


@pytest.mark.parametrize(
    ("own", "unasked", "start"),
    [
        ("PREEMPT = LoadAvg > 2", [], "PREEMPT = LoadAvg > 2 was"),
        ("PREEMPT = False\nSLOT_TYPE_2_PREEMPT = LoadAvg > 3", [], "PREEMPT = LoadAvg > 3 was"),
        ("PREEMPT = False\nPREEMPT_VANILLA = True", [], "PREEMPT was"),
        ("PREEMPT = LoadAvg > 2", ["a"], "PREEMPT was"),
    ],
)
def test_preempt_is_quoted_as_the_machine_itself_gave_it(own, unasked, start):
    snapshot = pool([busy("slot1@a", "bo", Rank=1, SlotTypeID=2)], jobs(1, "ann"), "PREEMPT = True")
    snapshot = dataclasses.replace(snapshot, startd_configs={"a": Config.parse(own)}, unasked_startds=unasked)
    assert why(snapshot, "1.0").eviction.not_asked[0].startswith(start)


@pytest.mark.parametrize(
    "config",
    [
        pytest.param("", id="only the default"),
        pytest.param("NEGOTIATOR.PREEMPT = True", id="set for another daemon"),
        pytest.param("PREEMPT = False\nSLOT_TYPE_2_PREEMPT = True", id="not the same on all slots"),
        pytest.param("PREEMPT = False\nPREEMPT_VANILLA = True", id="not the same for all jobs"),
        pytest.param("PREEMPT = $RANDOM_CHOICE(True, False)", id="no known value"),
    ],
)
def test_preempt_is_otherwise_said_to_be_unknown(config):
    sentence = eviction({}, config).not_asked[0]
    assert sentence.startswith("PREEMPT was not asked")
    assert "does not show its value" in sentence


@pytest.mark.parametrize(
    ("slot_attributes", "ending"),
    [
        ({"JobStart": NOW - 600, "EnteredCurrentState": NOW - 7200}, "(this one has run for 600 s)."),
        ({"EnteredCurrentState": NOW - 7200}, "(this one has run for at most 7,200 s)."),
        ({}, "before it has run that long."),
    ],
)
def test_the_age_of_a_claim_is_not_given_as_the_age_of_its_job(slot_attributes, ending):
    assert eviction(slot_attributes).protections[0].endswith(ending)


def test_a_slot_is_said_to_prefer_its_job_only_if_its_ad_has_a_rank():
    unranked = {name: value for name, value in busy("b", "bo").items() if name != "Rank"}
    snapshot = pool(
        [busy("a", "bo", CurrentRank=5), unranked], jobs(1, "ann"), "PREEMPTION_REQUIREMENTS = True"
    )
    assert "(1 ranking their running job higher, 1 whose ads show no Rank)" in why(snapshot, "1.0").verdict
