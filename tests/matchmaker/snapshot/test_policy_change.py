"""What a change of config does to a snapshot's slots."""

from classad.syntax import parse
from matchmaker import negotiate
from matchmaker.negotiator import compare_cycles
from matchmaker.snapshot import changed_knobs, what_if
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
