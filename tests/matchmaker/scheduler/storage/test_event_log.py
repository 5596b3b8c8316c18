"""The job event log, as HTCondor's own reader sees it."""

import pytest

from tests.support.oracle import NO_ORACLE


def test_htcondor_reads_our_log(virtual, tmp_path):
    htcondor = pytest.importorskip("htcondor2", reason=NO_ORACLE)
    pause = "time() >= 1800000010 && time() < 1800000020"
    pool = virtual(f"WANT_SUSPEND = true\nSUSPEND = {pause}\nCONTINUE = !({pause})")
    log = tmp_path / "job.log"
    [job] = pool.add(f"log = {log}\n+Seconds = 100\n+Code = 3\nmax_retries = 1")
    pool.run(30)
    pool.hold(job, reason="two\n...\n009 (001.000.000) lines", subcode=5)
    pool.run(1)
    pool.release(job)
    pool.run(500)
    pool.remove(*pool.add(f"log = {log}"), reason="enough")
    events = list(htcondor.JobEventLog(str(log)).events(stop_after=0))
    assert [f"{event.cluster} {event.type.name.removeprefix('JOB_')}" for event in events] == [
        *("1 SUBMIT", "1 EXECUTE", "1 SUSPENDED", "1 UNSUSPENDED", "1 HELD", "1 EVICTED", "1 RELEASED"),
        *("1 EXECUTE", "1 EVICTED", "1 EXECUTE", "1 TERMINATED", "2 SUBMIT", "2 ABORTED"),
    ]
    assert (events[0].timestamp, events[1]["SlotName"]) == (1_800_000_000, "slot1_1@host")
    assert (events[4]["HoldReasonCode"], events[4]["HoldReasonSubCode"]) == (1, 5)
    assert (events[8]["TerminatedAndRequeued"], events[8]["ReturnValue"]) == (True, 3)
    assert (events[10]["TerminatedNormally"], events[10]["ReturnValue"]) == (True, 3)
    assert events[12]["Reason"].startswith("enough")


def test_a_log_that_cannot_be_written_does_not_stop_the_queue(virtual, tmp_path, caplog):
    pool = virtual()
    [job] = pool.add(f"log = {tmp_path}/job.log\n+Seconds = 1")
    (tmp_path / "job.log").unlink()
    (tmp_path / "job.log").mkdir()
    pool.run(10)
    assert pool.job(job).gone and "cannot write the job event log" in caplog.text
