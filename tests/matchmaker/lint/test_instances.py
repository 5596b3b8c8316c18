"""The policy of each slot type and each local name, in the rules and in the summary."""

import pytest

from classad import InputError
from matchmaker.config import Config
from matchmaker.lint.instances import MAX_INSTANCES, instances_of

TWO_TYPES = "".join(f"SLOT_TYPE_{n} = cpus=25%\nNUM_SLOTS_TYPE_{n} = 1\n" for n in (1, 2))
OVER_MEMORY = "MemoryUsage > Memory"
SECOND_NEGOTIATOR = "GPU = $(NEGOTIATOR)\nDAEMON_LIST = MASTER, STARTD, NEGOTIATOR, GPU\n"


def faults(findings):
    return [(each["rule"], each["line"]) for each in findings if each["severity"] != "note"]


@pytest.fixture
def summary(lint):
    def summary(text, way):
        return [path for path in lint("a --summary", {"a": text}) if path["way"] == way]

    return summary


@pytest.mark.parametrize("type_id", [1, 2])
def test_a_slot_type_has_its_own_policy(lint, type_id):
    text = f"{TWO_TYPES}SLOT_TYPE_{type_id}_RANK = TARGET.Tier ?: 0\nPREEMPT = False\n"
    assert faults(lint("a", {"a": text})) == [("CA001", 5)]


def test_a_general_knob_is_judged_only_with_the_slots_that_have_it(lint):
    text = f"{TWO_TYPES}WANT_HOLD = {OVER_MEMORY}\nSLOT_TYPE_1_PREEMPT = $(WANT_HOLD)\n"
    assert faults(lint("a", {"a": text})) == [("CA017", 5)]
    assert faults(lint("a", {"a": text + "SLOT_TYPE_2_PREEMPT = $(WANT_HOLD)\n"})) == []


def test_a_fault_that_all_types_share_is_reported_once(lint):
    text = f"{TWO_TYPES}KILL = (\nSLOT_TYPE_1_START = Cpus > 1\nSLOT_TYPE_2_START = Cpus > 2\n"
    assert faults(lint("a", {"a": text})) == [("CA028", 5)]


@pytest.mark.parametrize(("arguments", "prefix"), [("", "GPU"), ("-f -local-name Other", "OTHER")])
def test_a_daemon_with_a_local_name_has_its_own(lint, arguments, prefix):
    text = f"{SECOND_NEGOTIATOR}GPU_ARGS = {arguments}\n{prefix}.PREEMPTION_REQUIREMENTS = TotalJobRunTime > 60\n"
    assert faults(findings := lint("a", {"a": text})) == [("CA003", 4)]
    assert findings[0]["message"].lower().startswith(f"for {prefix.lower()}, ")
    assert faults(lint("a", {"a": text.replace("> 60", "> (60")})) == [("CA028", 4)]


def test_the_summary_tells_slot_types_and_local_names_apart(summary):
    text = f"{TWO_TYPES}{SECOND_NEGOTIATOR}SLOT_TYPE_2_RANK = TARGET.Tier ?: 0\nGPU.PREEMPTION_REQUIREMENTS = True\n"
    ranks, priorities = summary(text, "rank"), summary(text, "priority")
    assert [(each["applies_to"], each["state"]) for each in ranks] == [
        ("other slots", "off"),
        ("slot type 2", "on"),
    ]
    assert "SLOT_TYPE_2_RANK" in ranks[1]["condition"]
    assert [(each["applies_to"], each["state"]) for each in priorities] == [
        ("NEGOTIATOR", "off"),
        ("GPU", "on"),
    ]
    assert [each["applies_to"] for each in summary(text, "PREEMPT")] == [""]


@pytest.mark.parametrize(
    ("daemons", "more", "expected"),
    [
        ("DEFRAG", "", ("on", "1 hour", "10 minutes")),
        ("DEFRAG", "DEFRAG_DRAINING_SCHEDULE = quick", ("on", "none", "10 minutes")),
        ("DEFRAG", "DEFRAG_DRAINING_SCHEDULE = Fast", ("on", "none", "none")),
        ("DEFRAG", "DEFRAG_DRAINING_MACHINES_PER_HOUR = 0", ("off", "", "")),
        ("", "", ("off", "", "")),
        ("{{ more }}", "", ("unknown", "1 hour", "10 minutes")),
    ],
)
def test_the_summary_has_draining(summary, daemons, more, expected):
    text = "MAXJOBRETIREMENTTIME = 3600\nDEFRAG_DRAINING_MACHINES_PER_HOUR = 2\n"
    (path,) = summary(f"{text}DAEMON_LIST = NEGOTIATOR STARTD {daemons}\n{more}\n", "draining")
    assert (path["state"], path["retirement"].partition(",")[0], path["vacate"]) == expected


@pytest.mark.parametrize(
    ("layout", "rules", "states"),
    [
        ("NUM_SLOTS_TYPE_11 = 1", ["CA055"], ["off"]),
        ("NUM_SLOTS_TYPE_11 = 1\nMAX_SLOT_TYPES = 11", ["CA001"], ["on"]),
        ("NUM_SLOTS_TYPE_11 = (0)\nMAX_SLOT_TYPES = 11", [], ["off"]),
    ],
)
def test_the_rules_and_the_summary_agree_on_which_types_exist(lint, summary, layout, rules, states):
    text = f"{layout}\nSLOT_TYPE_11 = 100%\nSLOT_TYPE_11_RANK = TARGET.Tier ?: 0\nPREEMPT = False\n"
    assert [rule for rule, _ in faults(lint("a", {"a": text}))] == rules
    assert [each["state"] for each in summary(text, "rank")] == states


def schedds(count, knob):
    text = "".join(
        f"DAEMON_LIST = $(DAEMON_LIST) S{n}\nS{n} = $(SCHEDD)\nS{n}.{knob} = {n}\n" for n in range(count)
    )
    return Config().with_text(f"DAEMON_LIST = SCHEDD\nSYSTEM_PERIODIC_HOLD = NumJobStarts > $(MOST)\n{text}")


@pytest.mark.parametrize(
    ("knob", "count"), [("SCHEDD_LOG", 1), ("SPOOL", 1), ("MOST", 4), ("SUBMIT_ATTRS", 4)]
)
def test_a_local_name_is_an_instance_only_if_its_policy_may_differ(knob, count):
    assert len(instances_of("SCHEDD", schedds(3, knob))) == count


def test_too_many_policies_are_refused():
    with pytest.raises(InputError, match="different policies"):
        instances_of("SCHEDD", schedds(MAX_INSTANCES, "MOST"))


def test_in_a_fragment_the_default_slot_is_of_type_1(lint):
    assert faults(lint("a --fragment", {"a": "SLOT_TYPE_1_START = Owner == undefined\n"})) == [("CA026", 1)]
