"""What the daemons that the tests can run do not write. These logs are made up, from the messages in the source."""

import pytest

from matchmaker.logs import read_evictions
from matchmaker.machine import VacateCode
from matchmaker.scheduler.storage.event_log import EventNumber, LogEntry, format_event

RUNS = "Remote owner is ann@x; Remote job ID is 7.0; Changing activity: Idle -> Busy"
RETIRES = "Changing activity: Busy -> Retiring"
EXPIRES = "State change: claim retirement ended/expired"
VACATES = "Changing state and activity: Claimed/Retiring -> Preempting/Vacating"
KILLED = "Changing state and activity: Claimed/Retiring -> Preempting/Killing"
RANK = "State change: preempting claim based on machine rank"
PRIORITY = "State change: preempting claim based on user priority"
RIVAL = "State change: retiring due to preempting claim"
PREEMPT = "State change: PREEMPT is TRUE"
DRAIN = "*Initiating graceful draining."


def start_log(*messages, slot="slot1: ", hour=10):
    """Return a log with a message each second. One that begins with `*` is of the whole machine."""
    lines = (line[1:] if line[0] == "*" else slot + line for line in "; ".join(messages).split("; "))
    return "".join(f"03/14/24 {hour}:00:{second:02} {line}\n" for second, line in enumerate(lines))


@pytest.mark.parametrize(
    ("messages", "causes"),
    [
        ([f"{PREEMPT}.", RETIRES, f"{EXPIRES}.", VACATES], ["policy"]),  # 25 ends them with a full stop
        ([PREEMPT, RETIRES, RANK, EXPIRES, VACATES], ["policy"]),
        ([RANK, RETIRES, PRIORITY, EXPIRES, VACATES], ["priority"]),
        ([RANK, RETIRES, "*Initiating quick draining.", EXPIRES, VACATES], ["drain"]),
        ([RANK, RETIRES, DRAIN, EXPIRES, VACATES], ["rank"]),
        ([RANK, RETIRES, "*Initiating fast draining.", KILLED], ["drain"]),
        ([RANK, RETIRES, "State change: unretiring because", PREEMPT, EXPIRES, VACATES], ["policy"]),
        ([DRAIN, RETIRES, "*Processing cancel drain request from <a>", RANK, EXPIRES, VACATES], ["rank"]),
        (["State change: received VACATE_CLAIM command", RETIRES, EXPIRES, VACATES], ["vacate"]),
        (["State change: claim lease expired (condor_schedd gone?), evicting claim", KILLED], ["lost"]),
        (["State change: claim timed out (condor_schedd gone?)", KILLED], ["lost"]),  # up to 6.6
        ([RIVAL, RETIRES, EXPIRES, VACATES], ["preemption"]),
        ([RANK, RIVAL, RETIRES, EXPIRES, VACATES], ["rank"]),
        ([RETIRES, EXPIRES, VACATES], [None]),
        ([DRAIN, RETIRES, "Called deactivate_claim_job_done()", VACATES], []),
        ([DRAIN, RETIRES, "State change: starter exited : Resource.cpp(9) Claimed/Retiring", VACATES], []),
        (
            [
                "State change: SUSPEND is TRUE",
                "State change: CONTINUE is TRUE",
                "State change: starter exited",
            ],
            [],
        ),
        (["State change: starter exited", RANK, "Changing activity: Idle -> Retiring", VACATES], []),
        ([PREEMPT, EXPIRES, VACATES, RUNS, RANK, EXPIRES, VACATES], ["policy", "rank"]),
    ],
)
@pytest.mark.parametrize("slot", ["slot1_1: ", "vm2: ", ""])
def test_the_cause_in_a_start_log(messages, causes, slot, write):
    found = read_evictions([write(start_log(RUNS, *messages, slot=slot))]).evictions
    assert [(e.job, e.slot, e.cause) for e in found] == [
        ("7.0", slot[:-2] or None, cause) for cause in causes
    ]


def test_a_log_that_ends_while_the_job_retires_says_so(write):
    cut, whole = start_log(RUNS, PREEMPT, RETIRES), start_log(RUNS, PREEMPT, RETIRES, EXPIRES, VACATES)
    reading = read_evictions([write(cut)], "7.0")
    assert reading.evictions == []
    assert "job 7.0 may have been evicted" in reading.warnings[0] and reading.warnings[0].endswith(PREEMPT)
    assert read_evictions([write(cut)], "8.0").warnings == []
    assert read_evictions([write(cut), write(whole, "copy")]).warnings == []
    assert read_evictions([write(start_log(DRAIN))]).warnings == []


def test_one_machines_job_is_not_given_to_anothers_eviction(write):
    paths = write(start_log(RUNS), "a/StartLog"), write(start_log(PREEMPT, VACATES, hour=11), "b/StartLog")
    assert [eviction.job for eviction in read_evictions(paths).evictions] == [None]


def test_the_negotiators_rule_stands_where_the_schedd_hands_the_slot_to_another_job(write):
    match = (
        "03/14/24 10:00:03 Preempting ann@x (user prio=9.00, startd rank=0.00) on slot1@a "
        "for bob@x (user prio=99.00, startd rank=2.00)\n"
    )
    paths = write(start_log(RUNS, PRIORITY, EXPIRES, VACATES)), write(match, "negotiator")
    assert [(e.cause, e.handed_on) for e in read_evictions(paths).evictions] == [("rank", True)]


def test_a_match_is_not_joined_where_the_machine_is_in_doubt(write):
    def match(machine):
        return (
            f"03/14/24 10:00:03 Preempting ann@x (user prio=9.00, startd rank=0.00) on slot1@{machine} "
            "for bob@x (user prio=1.00, startd rank=2.00)\n"
        )

    start = write(start_log(RUNS, RANK, EXPIRES, VACATES))
    for matches, slot in ((match("a"), "slot1@a"), (match("a") + match("b"), "slot1")):
        assert [e.slot for e in read_evictions([start, write(matches, "negotiator")]).evictions] == [slot]


@pytest.mark.parametrize(("rule", "cause"), [("startd rank", "rank"), ("priority", "priority")])
def test_full_debugging_shows_why_dynamic_slots_were_preempted(rule, cause, write):
    log = (
        f"03/14/24 10:00:03 Matched pslot slot1@a by {rule} preempting 2 dynamic slots\n"
        "03/14/24 10:00:03       Preempting various_dSlot_users (user prio=9.00, startd rank=0.00) on slot1@a "
        "for bob@x (user prio=1.00, startd rank=2.00)\n"
    )
    assert [match.cause for match in read_evictions([write(log)]).evictions] == [cause]


def event(kind, second, **details):
    return format_event(LogEntry(kind, 7, 0, 1_700_000_000 + second, details))


def run(code, second=0, slot="slot1@a"):
    return event(EventNumber.EXECUTE, second, slot=slot) + event(
        EventNumber.EVICTED, second + 100, code=code, reason="Some words"
    )


@pytest.mark.parametrize(
    ("code", "causes"),
    [
        *zip(
            (1018, 1019, 1011, 1014, 1010),
            (["rank"], ["priority"], ["policy"], ["drain"], ["vacate"]),
            strict=True,
        ),
        *zip(
            (1013, 1000, 1008, 1007, 1009),
            (["shutdown"], ["job_policy"], ["lost"], ["error"], [None]),
            strict=True,
        ),
        *((code, []) for code in (1, 34, 1003, 1023, 1025, 1030)),
    ],
)
def test_the_code_in_our_own_event_log_and_in_an_ad(code, causes, write):
    ad = (
        f'ClusterId = 7\nProcId = 0\nVacateReasonCode = {code}\nVacateReason = "Some words"\n'
        'LastVacateTime = 1700000100\nJobCurrentStartDate = 1700000000\nLastRemoteHost = "slot1@a"\n'
    )
    paths = write(run(code), "job.log"), write(ad, "history")
    for given in (paths[:1], paths[1:], paths):
        found = [(e.cause, e.slot, e.run_seconds, e.reason) for e in read_evictions(given).evictions]
        assert found == [(cause, "slot1@a", 100, "Some words") for cause in causes]


@pytest.mark.parametrize(
    ("code", "removed_after", "count"),
    [(VacateCode.CLAIM_DEACTIVATED, 0, 0), (VacateCode.CLAIM_DEACTIVATED, 60, 1), (VacateCode.RANK, 0, 1)],
)
def test_a_removal_is_no_eviction(code, removed_after, count, write):
    log = write(run(code) + event(EventNumber.ABORTED, 100 + removed_after))
    assert len(read_evictions([log]).evictions) == count


@pytest.mark.parametrize(
    ("code", "is_held", "found"),
    [
        (34, False, [(None, False)]),
        (34, True, []),
        (21, False, [("policy", False)]),
        (21, True, [("policy", True)]),
    ],
)
def test_a_run_that_ends_with_the_code_of_a_hold(code, is_held, found, write):
    """New versions leave the hold to the schedd, which may requeue the job instead."""
    hold = event(EventNumber.HELD, 110, code=code, reason="Some words") + event(EventNumber.RELEASED, 120)
    log = write(run(code) + (hold if is_held else "") + event(EventNumber.EXECUTE, 200, slot="slot1@b"))
    assert [(e.cause, e.held) for e in read_evictions([log]).evictions] == found


def test_an_old_event_log(write):
    log = write(
        "001 (007.000.000) 03/14 10:00:00 Job executing on host: <192.0.2.5:4321>\n...\n"
        "004 (007.000.000) 03/14 11:00:00 Job was evicted.\n\t(0) Job was not checkpointed.\n...\n"
        "001 (007.000.000) 03/14 12:00:00 Job executing on host: <192.0.2.6:4321>\n...\n"
        "024 (007.000.000) 03/14 12:30:00 Job reconnection failed\n    Job disconnected too long\n"
        "    Can not reconnect to slot2@b, rescheduling job\n...\n"
        "001 (007.000.000) 03/14 13:00:00 Job executing on host: <192.0.2.6:4321>\n...\n"
        "004 (007.000.000) 03/14 14:00:00 Job was evicted.\n\t(0) Job terminated and was requeued\n...\n"
    )
    found = [eviction.as_dict() for eviction in read_evictions([log]).evictions]
    assert [(e["machine"], e["cause"], e["run_seconds"], e["reason"]) for e in found] == [
        ("192.0.2.5:4321", None, 3600, None),
        ("b", "lost", 1800, "Job disconnected too long"),
    ]


def test_two_schedds_with_one_job_id(write):
    paths = [
        write(
            event(EventNumber.SUBMIT, 0, host=f"ap{n}.x") + run(1018, 0, f"slot1@n{n}"),
            f"{n}",
        )
        for n in (1, 2)
    ]
    assert [eviction.slot for eviction in read_evictions(paths, "7.0").evictions] == ["slot1@n1", "slot1@n2"]
    assert [eviction.slot for eviction in read_evictions(paths, "ap2#7.0").evictions] == ["slot1@n2"]


def test_a_finished_jobs_ad_has_only_its_last_eviction_and_not_its_slot(write):
    ad = (
        "ClusterId = 7\nProcId = 0\nJobStatus = 4\nNumVacates = 3\nLastVacateTime = 1700000100\n"
        'JobCurrentStartDate = 1700000200\nLastRemoteHost = "slot1@later"\n'
        "NumVacatesByReason = [ StartdDraining = 3 ]\n"
    )
    reading = read_evictions([write(ad)])
    assert [(e.slot, e.run_seconds, e.cause) for e in reading.evictions] == [(None, None, "drain")]
    assert "2 more runs" in reading.warnings[0]


@pytest.mark.parametrize("hold", ["LastHoldReasonCode = 1", "NumVacatesByReason = [ UserRequest = 1 ]"])
def test_a_finished_job_that_was_once_held_was_not_evicted(hold, write):
    ad = f"ClusterId = 7\nProcId = 0\nJobStatus = 4\nLastVacateTime = 1700000100\n{hold}\n"
    assert read_evictions([write(ad)]).evictions == []


def test_a_count_of_bytes_is_not_taken_for_a_time(write):
    log = write(
        "004 (007.000.000) 2026-03-14 11:00:00 Job was evicted. Code 1013 Subcode 0\n\t(0) CPU times\n"
        "\t200000000  -  Run Bytes Received By Job\n\tReason: Some words\n...\n"
    )
    assert [eviction.reason for eviction in read_evictions([log]).evictions] == ["Some words"]
