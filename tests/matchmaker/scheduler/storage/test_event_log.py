"""The job event log: its order and form, and how HTCondor's own readers see it."""

import os
import re
import subprocess

import pytest

from matchmaker.scheduler import Ending
from tests.support.htcondor import htcondor_bin
from tests.support.oracle import NO_ORACLE
from tests.support.waiting import eventually

SLOW_TO_STOP = "MachineMaxVacateTime = 60\nPERIODIC_EXPR_INTERVAL = 1"


def numbers(log):
    return " ".join(re.findall(r"^(\d{3}) \(", log.read_text(), re.MULTILINE))


def times(log):
    return re.findall(r"^\d{3} \S+ (\S+ \S+)", log.read_text(), re.MULTILINE)


# Each sequence is what a real 23.9.6 pool wrote, less the events that we never write, but for three cases. It writes
# no 004 for a hold by the job's policy, and no 012 for a hold that is released before the job has stopped.
@pytest.mark.parametrize(
    ("lines", "commands", "expected"),
    [
        ("+Seconds = 20", "", "000 001 005"),
        ("", "hold", "000 001 004 012"),
        ("", "hold release", "000 001 004 012 013 001"),
        ("", "hold release hold", "000 001 004 012 013 012"),
        ("", "hold remove", "000 001 004 012 009"),
        ("", "remove", "000 001 004 009"),
        ("", "vacate", "000 001 004 001"),
        ("+Seconds = 20\non_exit_hold = true", "", "000 001 004 012"),
        ("+Seconds = 20\n+Code = 1\nmax_retries = 1", "", "000 001 004 001 005"),
        ("periodic_hold = JobStatus == 2 && time() - JobCurrentStartDate > 3", "", "000 001 004 012"),
        ("+Seconds = 20", "hold", "000 001 004 012"),  # it exits before it is killed
        ("+Seconds = 20", "hold release", "000 001 012 013 005"),  # nothing may follow the last event
    ],
)
def test_the_order_is_htcondors(virtual, tmp_path, lines, commands, expected):
    pool, log = virtual(SLOW_TO_STOP), tmp_path / "job.log"
    [job] = pool.add(f"log = {log}\n+Deaf = true\n{lines}")
    pool.run(5)
    for command in commands.split():
        getattr(pool, command)(job)
        pool.run(2)
    pool.run(200)
    assert numbers(log) == expected
    assert times(log) == sorted(times(log))


def test_a_job_that_cannot_start_is_evicted_and_then_held(virtual, tmp_path):
    pool, log = virtual(), tmp_path / "job.log"
    pool.executor.faults.append(Ending.JOB_FAULT)
    pool.add(f"log = {log}")
    pool.run(5)
    assert numbers(log) == "000 001 004 012"


def test_a_hold_waits_for_its_own_run_alone_and_outlasts_a_restart(virtual, tmp_path):
    pool, log = virtual(SLOW_TO_STOP), tmp_path / "job.log"
    [job] = pool.add(f"log = {log}\n+Deaf = true")
    pool.run(5)
    pool.hold(job)
    pool.run(5)
    pool.add(f"log = {log}\nhold = true")
    assert numbers(log) == "000 001 000 012" and "012 (001" not in log.read_text()
    assert not pool.store.has_unwritten_events()
    pool.restart()
    pool.run(100)
    assert numbers(log) == "000 001 000 012 004 012" and times(log) == sorted(times(log))
    assert [event.kind for event in pool.events(job)] == ["SUBMIT", "EXECUTE", "HELD", "EVICTED"]


def test_a_hold_does_not_wait_for_a_job_that_was_removed_by_force(virtual, tmp_path):
    pool, log = virtual(), tmp_path / "job.log"
    [job] = pool.add(f"log = {log}")
    pool.run(5)
    pool.hold(job)
    pool.clock.now += 5
    pool.add(f"log = {log}")
    pool.remove(job)
    pool.remove(job, force=True)
    assert numbers(log) == "000 001 000 012 009" and times(log) == sorted(times(log))


@pytest.mark.long
def test_a_real_job_is_evicted_and_then_held(live):
    live.add("sleep 60", "log = job.log")
    daemon = live.start("", "--until-empty")
    eventually(lambda: "\n001 " in live.text("job.log"))
    live.hold(1)
    assert daemon.wait() == 0
    assert numbers(live.home / "job.log") == "000 001 004 012"


def test_htcondors_tools_read_the_host_and_the_runs(virtual, tmp_path):
    def tool(name, *arguments):
        environment = {
            "CONDOR_CONFIG": os.devnull,
            "_CONDOR_NO_DNS": "true",
            "_CONDOR_DEFAULT_DOMAIN_NAME": "test",
        }
        done = subprocess.run(
            [htcondor_bin() / name, *arguments], env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stdout

    pool, log = virtual(), tmp_path / "job.log"
    [job] = pool.add(f"log = {log}\n+Seconds = 600")
    pool.run(130)
    pool.hold(job)
    pool.run(1)
    pool.release(job)
    pool.run(1000)
    report = tool("condor_userlog", "-raw", log)[1]
    runs = [line.split() for line in report.splitlines()]
    assert [(run[1], *run[-3:-1]) for run in runs] == [
        ("127.0.0.1", "0+00:02", "0+00:00"),
        ("127.0.0.1", "0+00:10", "0+00:10"),
    ]
    assert tool("condor_wait", "-wait", "30", log) == (0, "All jobs done.\n")


def test_htcondor_reads_the_bytes_that_were_moved(virtual, tmp_path):
    htcondor = pytest.importorskip("htcondor2", reason=NO_ORACLE)
    pool, log = virtual(), tmp_path / "job.log"
    [job] = pool.add(f"log = {log}")
    with pool.transaction() as queue:
        for kind in ("EVICTED", "TERMINATED"):
            queue.record(pool.job(job), kind, bytes_sent=12, bytes_received=5_000_000)
    _, *ends = htcondor.JobEventLog(str(log)).events(stop_after=0)
    assert [(event["SentBytes"], event["ReceivedBytes"]) for event in ends] == [(12, 5_000_000)] * 2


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
        *("1 SUBMIT", "1 EXECUTE", "1 SUSPENDED", "1 UNSUSPENDED", "1 EVICTED", "1 HELD", "1 RELEASED"),
        *("1 EXECUTE", "1 EVICTED", "1 EXECUTE", "1 TERMINATED", "2 SUBMIT", "2 ABORTED"),
    ]
    assert (events[0].timestamp, events[1]["SlotName"]) == (1_800_000_000, "slot1_1@host")
    assert events[0]["SubmitHost"] == events[1]["ExecuteHost"] == "<127.0.0.1:0?alias=host>"
    assert (events[5]["HoldReasonCode"], events[5]["HoldReasonSubCode"]) == (1, 5)
    assert (events[8]["TerminatedAndRequeued"], events[8]["ReturnValue"]) == (True, 3)
    assert (events[10]["TerminatedNormally"], events[10]["ReturnValue"]) == (True, 3)
    assert events[12]["Reason"].startswith("enough")
