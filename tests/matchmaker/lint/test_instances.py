"""The policy of each slot type and each local name, in the rules and in the summary."""

import pytest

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
