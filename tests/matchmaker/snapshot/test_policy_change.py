"""What a change of config does to a snapshot's slots."""

from dataclasses import replace

import pytest

from classad import InputError
from classad.syntax import parse, unparse_spaced
from matchmaker import Config, Snapshot, negotiate
from matchmaker.negotiator import compare_cycles
from matchmaker.snapshot import changed_knobs, read_variants, what_if
from tests.support.small_pools import busy, jobs, pool, slot

BUSY_SLOTS = [busy("a", "bo", TotalJobRunTime=600)]


def with_setting(snapshot, text):
    config = snapshot.config.with_text(text)
    return what_if(snapshot, config, changed_knobs(snapshot.config, config))


def winners(snapshot, text):
    return [
        (match.job, match.preemption) for match in negotiate(with_setting(snapshot, text).snapshot).matches
    ]


def test_start_replaces_the_slots_own():
    snapshot = pool([slot("a")], jobs(1, "ann") + jobs(2, "bo"), ann=500, bo=900)
    assert winners(snapshot, 'START = TARGET.Owner == "bo"') == [("2.0", None)]
    assert winners(snapshot, "DB_LIMIT = 1") == [("1.0", None)]


def test_a_knob_of_the_snapshot_is_applied_only_once_it_changes():
    snapshot = pool([slot("a")], jobs(1, "ann"), "OPEN = False\nSTART = $(OPEN)")
    assert winners(snapshot, "DB_LIMIT = 1") == [("1.0", None)]
    assert winners(snapshot, "OPEN = 1 > 2") == []


def test_a_new_rank_is_worked_out_for_the_running_job_too():
    snapshot = pool(BUSY_SLOTS, jobs(1, "ann"))
    assert winners(snapshot, 'RANK = Owner == "ann"') == [("1.0", "rank")]
    assert winners(snapshot, 'RANK = Owner == "ann" ? 1 : 2') == []


def test_the_running_job_is_read_from_the_queue_if_it_is_there():
    running = jobs(2, "bo", JobStatus=2, RemoteHost="a", Tier=5)
    assert winners(pool(BUSY_SLOTS, jobs(1, "ann", Tier=3) + running), "RANK = TARGET.Tier") == []
    (note,) = with_setting(pool(BUSY_SLOTS, jobs(1, "ann", Tier=3)), "RANK = TARGET.Tier").notes
    assert note.startswith("CurrentRank stays as it was on 1 claimed slot") and "Tier" in note


def test_retirement_counts_from_the_jobs_start():
    snapshot = pool([BUSY_SLOTS[0] | {"Rank": 1.0}], jobs(1, "ann"))
    assert winners(snapshot, "MAXJOBRETIREMENTTIME = 600") == [("1.0", "rank")]
    assert winners(snapshot, "MAXJOBRETIREMENTTIME = 601") == []


def test_a_parent_learns_its_childrens_new_rank():
    parent = slot("p", PartitionableSlot=True, ChildName=["a"], ChildCurrentRank=[0.0])
    assert with_setting(pool([parent, *BUSY_SLOTS], []), "RANK = 7").snapshot.slots[0][
        "ChildCurrentRank"
    ] == [7.0]


def test_a_start_that_no_slot_reads_gets_a_note():
    (note,) = with_setting(pool([slot("a", Requirements=parse("Cpus > 0"))], []), "START = False").notes
    assert note.startswith("START changes nothing on 1 slot")


def test_the_difference_names_who_gains_and_who_is_evicted():
    snapshot = pool(BUSY_SLOTS, jobs(1, "ann"))
    before, after = (
        negotiate(snapshot),
        negotiate(with_setting(snapshot, "PREEMPTION_REQUIREMENTS = True").snapshot),
    )
    forth, back = compare_cycles(before, after), compare_cycles(after, before)
    assert forth.gained == forth.evicted == back.lost == back.spared == after.matches != []
    assert forth.submitters == {"ann@x": (0, 1, 0, 0), "bo@x": (0, 0, 0, 1)}
    assert not compare_cycles(after, after)


def advertised(changed, attribute):
    """Return each slot's attribute as text, or None."""
    return [tree and unparse_spaced(tree) for tree in changed.snapshot.slots.column(attribute).trees()]


def with_startds(snapshot, **configs):
    return replace(snapshot, startd_configs={name: Config.parse(text) for name, text in configs.items()})


TWO_KINDS = [
    slot("slot1@a", Start=parse("A"), Rank=parse("Tier"), SlotTypeID=1, SlotID=1, Rack="r1"),
    slot("slot2@b", Start=parse("B"), Rank=2.5, SlotTypeID=2, SlotID=2, Rack="r2"),
]


@pytest.mark.parametrize("as_file", [False, True], ids=["added", "in place of the config"])
@pytest.mark.parametrize(
    ("text", "attribute", "expected"),
    [
        ("START = $(START) && X", "Start", ["A && X", "B && X"]),
        ("startd.start = $(Start) && X", "Start", ["A && X", "B && X"]),
        ("START = $(START) && X\nSTART = ($(START)) || Y", "Start", ["(A && X) || Y", "(B && X) || Y"]),
        ("START = C\nSTART = $(START) && X", "Start", ["C && X", "C && X"]),
        ("RANK = $(RANK) * 2", "Rank", ["Tier * 2", "2.5 * 2"]),
        ("OPEN = $(START)\nRANK = $(OPEN) + 1", "Rank", ["A + 1", "B + 1"]),
        ("RANK = $(START)", "Start", ["A", "B"]),
        ("SLOT_TYPE_1_RANK = 7", "Rank", ["7", "2.5"]),
        ("SLOT_TYPE_2_START = $(START) && X", "Start", ["A", "B && X"]),
        ("SLOT_TYPE_2_START = $(SLOT_TYPE_2_START) && X", "Start", ["A", "B && X"]),
        ('STARTD_ATTRS = Rack\nSLOT2_Rack = "r9"', "Rack", ['"r1"', '"r9"']),
        ("START =", "Start", ["true", "true"]),
    ],
)
def test_a_macro_means_each_slots_own_value(text, attribute, expected, as_file):
    snapshot = pool(TWO_KINDS, [], "DB_LIMIT = 1")
    changed = what_if(snapshot, Config.parse(text, "new")) if as_file else with_setting(snapshot, text)
    assert advertised(changed, attribute) == expected


def test_a_clause_that_is_added_to_start_opens_no_slot():
    gpu = slot("gpu", Rack="r3", Start=parse("TARGET.RequestGPUs > 0"))
    snapshot = pool([slot("cpu1", Rack="r1"), slot("cpu2", Rack="r2"), gpu], jobs(1, "ann", 3))
    changed = with_setting(snapshot, 'START = $(START) && Rack != "r1"').snapshot
    assert [match.slot for match in negotiate(changed).matches] == ["cpu2"]


def test_a_copy_of_the_pools_config_does_not_add_to_a_knob_twice():
    snapshot = pool([slot("a", Start=parse("true && X"))], [], "START = $(START) && X")
    assert advertised(what_if(snapshot, Config.parse("START = $(START) && Y", "new")), "Start") == [
        "true && Y"
    ]


def test_a_knob_that_builds_on_its_own_value_still_follows_that_values_macros():
    snapshot = pool([slot("a", Rank=parse("1 * Tier"))], [], "BONUS = 1\nRANK = $(BONUS) * Tier")
    assert advertised(with_setting(snapshot, "BONUS = 5\nRANK = $(RANK) + 1"), "Rank") == ["5 * Tier + 1"]


def test_a_macro_is_text_as_in_htcondor_and_a_note_says_where_that_may_surprise():
    snapshot = pool([slot("a", Start=parse("A || B")), slot("b", Start=parse("C"))], [])
    changed = with_setting(snapshot, "START = $(START) && X")
    assert advertised(changed, "Start") == ["A || B && X", "C && X"]
    assert changed.notes[0].startswith("On 1 slot, $(START) has an outermost ||")
    assert not with_setting(snapshot, "START = ($(START)) && X").notes


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("SLOT_TYPE_1_START = $(START) && X", "$(START) has an outermost ||, so && takes"),
        ("START = X && $(START:True)", "$(START) has an outermost ||, so && takes"),
        ("START = !$(START)", "$(START) has an outermost ||, so ! takes"),
        ("OLD = $(RANK)\nSTART = $(OLD) * 2 > 1", "$(RANK) has an outermost +, so * takes"),
        ("RANK = 5 - $(RANK)", "$(RANK) has an outermost +, so - takes"),
        ("PREEMPT = $(PREEMPT) || X", "$(PREEMPT) has an outermost ?:, so || takes"),
        ("RANK = 5 + $(RANK) - 1", None),
        ("START = $(START) || X", None),
        ("START = ($(START)) && X\nSTART = $(START) && Y", None),
        ("START = C\nSTART = $(START) && Y", None),
    ],
)
def test_the_note_is_given_wherever_a_slots_own_value_is_torn_apart(text, note):
    slots = [slot("a", Start=parse("A || B"), Rank=parse("A + B"), SlotTypeID=1)]
    notes = with_setting(pool(slots, [], "PREEMPT = A ? B : C"), text).notes
    assert [note in each for each in notes] == ([True] if note else [])


@pytest.mark.parametrize("how", ["named", "captured", "the startd's own"])
@pytest.mark.parametrize(("release", "rank"), [("24.0.2", "1"), ("24.0.5", "2"), ("24.4.0", "3")])
def test_if_version_in_a_file_tests_the_release(how, release, rank, tmp_path):
    file = tmp_path / "new.conf"
    file.write_text("if version >= 24.3\nRANK = 3\nelif version >= 24.0.5\nRANK = 2\nelse\nRANK = 1\nendif")
    parts = {
        "captured": {"negotiator": [{"CondorVersion": f"$CondorVersion: {release} 2025-01-06 $"}]},
        "the startd's own": {"startd_configs": {"a": Config(release)}},
    }
    Snapshot([slot("slot1@a")], [], **parts.get(how, {})).write(tmp_path / "out")
    snapshot = Snapshot.read(tmp_path / "out", htcondor=release if how == "named" else None)
    (variant,), _ = read_variants(snapshot, [str(file)])
    assert advertised(variant.applied_to(snapshot), "Rank") == [rank]


def test_an_empty_start_is_refused_where_a_startd_would_exit():
    snapshot = replace(pool([slot("a")], []), config=Config("24.0"))
    with pytest.raises(InputError, match=r"START is empty, and a startd of HTCondor 24\.0 then exits"):
        with_setting(snapshot, "START =")


def test_each_daemon_reads_the_change_after_its_own_config():
    snapshot = with_startds(pool(TWO_KINDS, []), a="PREEMPT = Old\nPOLLING_INTERVAL = 7", b="")
    snapshot = replace(snapshot, schedd_configs={"s": Config.parse("SYSTEM_PERIODIC_HOLD = Big")})
    text = "PREEMPT = $(PREEMPT) || X\nPOLLING_INTERVAL = 2 * $(POLLING_INTERVAL)\n"
    changed = with_setting(snapshot, text + "SYSTEM_PERIODIC_HOLD = $(SYSTEM_PERIODIC_HOLD:false) || Y")
    assert advertised(changed, "PREEMPT") == ["Old || X", "false || X"]
    assert [own.number("POLLING_INTERVAL") for own in changed.snapshot.startd_configs.values()] == [14, 10]
    assert changed.snapshot.schedd_configs["s"].get("SYSTEM_PERIODIC_HOLD") == "Big || Y"


def test_lines_that_a_file_only_repeats_leave_a_daemons_own_values():
    snapshot = pool([slot("slot1@a", SlotWeight=parse("Memory"))], [], "SLOT_WEIGHT = Cpus")
    copy = Config.parse("SLOT_WEIGHT = Cpus\nRANK = 3", "new")
    changed = what_if(with_startds(snapshot, a="SLOT_WEIGHT = Memory"), copy)
    assert advertised(changed, "SlotWeight") + advertised(changed, "Rank") == ["Memory", "3"]
    assert changed.snapshot.startd_configs["a"].get("SLOT_WEIGHT") == "Memory"


def test_the_startd_attrs_of_a_captured_machine_can_be_read_set_and_dropped():
    snapshot = with_startds(pool(TWO_KINDS, []), a="STARTD_ATTRS = Rack")
    (variant,), _ = read_variants(snapshot, settings=['Rack = strcat($(Rack), "x")'])
    assert advertised(variant.applied_to(snapshot), "Rack") == ['strcat("r1", "x")', '"r2"']
    assert advertised(with_setting(snapshot, "STARTD_ATTRS = Other"), "Rack") == [None, '"r2"']


def test_a_slot_types_own_knob_wins_and_a_note_says_so():
    changed = with_setting(with_startds(pool(TWO_KINDS, []), a="SLOT_TYPE_1_START = A"), "START = X")
    assert advertised(changed, "Start") == ["A", "X"]
    assert changed.notes == ["START does not reach 1 slot, on which SLOT_TYPE_1_START wins."]


@pytest.mark.parametrize("knob", ["SLOT_TYPE_3_RANK", "SLOT1_RANK", "SLOT1_START"])
def test_a_knob_that_no_slot_takes_is_named(knob):
    (note,) = with_setting(pool(TWO_KINDS, []), f"{knob} = 1").notes
    assert note.startswith(f"{knob} is not applied")


def test_a_slot_types_rank_preempts_on_that_type_only():
    slots = [busy(name, "bo", SlotTypeID=type_id) for name, type_id in (("a", 2), ("b", 1))]
    changed = with_setting(pool(slots, jobs(1, "ann", 2)), 'SLOT_TYPE_1_RANK = Owner == "ann"').snapshot
    assert [(match.slot, match.preemption) for match in negotiate(changed).matches] == [("b", "rank")]
