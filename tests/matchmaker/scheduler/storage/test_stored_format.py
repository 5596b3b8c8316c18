"""A pool that an earlier release wrote opens whole, is written back in the same form, and runs on.

In pool_v1.sql four dynamic slots fill a machine. Job 1 has completed, 2 is held, and 6 was evicted for 7, which
runs. Job 3 is being vacated for 8, 4 is suspended, and 5 runs on a slot that a user has just asked to vacate.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from matchmaker.config import config_text
from matchmaker.machine import DRAINING_ESTIMATES
from matchmaker.scheduler import Ad, Pool, Status, Task, VirtualClock
from tests.support.pools import VirtualPool

WRITTEN_AT = 1_800_000_050
DOMAIN = "pool.example.org"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "pool"
    folder.mkdir(0o700)
    with closing(sqlite3.connect(folder / "queue.db")) as database:
        database.executescript(Path(__file__).with_name("pool_v1.sql").read_text())
    return folder


@pytest.fixture
def restarted(folder):
    """The pool under a scheduler that has not taken a step yet, with the old one's processes still alive."""
    with Pool(folder) as stored:
        config = config_text(stored.store.record("pool", "config"))
    with VirtualPool(folder, config) as pool:
        pool.clock.now = WRITTEN_AT
        pool.restart()
        for job in pool.jobs():
            if job.run:
                pool.executor.start(Task(job.run, job, Ad()))
        yield pool


def eviction_codes(pool, job):
    return [event.details["code"] for event in pool.events(job) if event.kind == "EVICTED"]


def test_it_opens_whole(folder):
    with Pool(folder, clock=VirtualClock(WRITTEN_AT)) as pool:
        assert {job.id.cluster: job.status.name for job in pool.jobs()} == {
            2: "HELD", 3: "RUNNING", 4: "SUSPENDED", 5: "RUNNING", 6: "IDLE", 7: "RUNNING", 8: "IDLE",
        }  # fmt: skip
        assert [(str(job.id), job["ExitCode"]) for job in pool.history()] == [("1.0", 3)]
        assert pool.job("2.0")["HoldReason"] == "Wait for the data (by user ann)"
        assert eviction_codes(pool, "6.0") == [1018]
        assert [(slot["Activity"], slot["Cpus"], slot["Memory"]) for slot in pool.slots()] == [
            ("Idle", 0, 768), ("Vacating", 1, 128), ("Suspended", 1, 128), ("Busy", 1, 1024), ("Busy", 1, 2048),
        ]  # fmt: skip
        accounts = [
            (ad["Name"], ad["PriorityFactor"], ad["WeightedResourcesUsed"], ad["WeightedAccumulatedUsage"])
            for ad in pool.priorities()
        ]
        assert accounts == [
            (f"cy@{DOMAIN}", 1000, 1, 10),
            (f"ann@{DOMAIN}", 1000, 2, 55),
            (f"bo@{DOMAIN}", 2000, 1, 35),
        ]
        assert pool.config.get("RANK") == "TARGET.Urgent =?= true"
        again = pool.submit("executable = /bin/sleep\n+Seconds = 10\n+Code = 3\nqueue", key="first")
        assert (again.cluster, again.repeated) == (1, True)


def test_its_records_are_written_back_as_they_were(restarted):
    store = restarted.store
    [(key, command)] = store.records("request").items()
    store.put("request", key, None)
    before = {kind: store.records(kind) for kind in ("machine", "slot", "run", "account")}
    with restarted.scheduler.transaction():
        pass
    after = {kind: store.records(kind) for kind in before}

    # A restart forgets a waiting claim and a slot's fault, and brings the accounts and the slots up to date.
    vacating = before["slot"][f"slot1_1@{DOMAIN}"]
    vacating["ad"] = {name: value for name, value in vacating["ad"].items() if "Preempting" not in name}
    before["slot"][f"slot1@{DOMAIN}"]["ad"].update(
        EnteredCurrentState=WRITTEN_AT, EnteredCurrentActivity=WRITTEN_AT
    )
    for name, record in before["slot"].items():  # slots advertise more now
        added = {"ParentSlotId": 1} if record["size"] else {"NumDynamicSlotsTime": WRITTEN_AT}
        del record["fault"]
        record["ad"].update(added if name.startswith("slot1") else {})
        assert after["slot"][name].pop("vacate_time") == (record["vacate_limit"] if record["claim"] else 0)
    for ad in before["machine"].values():  # and put this in parentheses, as a real startd does
        ad["WithinResourceLimits"] = [f"({ad['WithinResourceLimits'][0]})"]
    for ad in after["machine"].values():
        for name in (
            "AcceptedWhileDraining",
            "CondorVersion",
            "HasSelfCheckpointTransfers",
            *DRAINING_ESTIMATES,
        ):
            del ad[name]
    for kind in ("machine", "slot", "run"):
        assert after[kind] == before[kind]
    assert [list(account) for account in after["account"].values()] == [
        list(account) for account in before["account"].values()
    ]
    restarted.vacate_slots("slot1_3")
    assert list(store.records("request").values()) == [command]


def test_it_runs_on(restarted):
    pool = restarted
    pool.run(90)
    assert (eviction_codes(pool, "3.0"), eviction_codes(pool, "5.0")) == ([], [1010])
    pool.run(10)  # job 3 ignores the soft kill, and its stored deadline passes
    assert eviction_codes(pool, "3.0") == [1018]
    assert pool.job("4.0").status is Status.SUSPENDED
    pool.release("2.0")
    assert pool.add("+Seconds = 1") == [(9, 0)]
    pool.run(2000)
    ended = {job.id.cluster: job.status for job in pool.history()}
    assert ended == dict.fromkeys(range(1, 10), Status.COMPLETED)
    assert [pool.job(job)["NumJobStarts"] for job in ("4.0", "7.0")] == [1, 1]
    assert pool.states() == {"slot1": "Unclaimed/Idle"}
