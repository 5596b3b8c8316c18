"""Random commands, faults and restarts from a seed. `VirtualPool` checks the invariants after every event."""

from contextlib import contextmanager, suppress
from random import Random

import pytest

from matchmaker.scheduler import Ending, Exit, Status, StorageError, TaskResult
from matchmaker.scheduler.model import DiskFull
from tests.support.pools import VirtualPool

KNOBS = [
    "NUM_SLOTS = 4",
    "RANK = (TARGET.Urgent =?= true) + 2 * (TARGET.JobUniverse == 11)",
    "RANK = TARGET.Urgent =?= true\nALLOW_PSLOT_PREEMPTION = true",
    "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.5 * SubmitterUserPrio\nPRIORITY_HALFLIFE = 600",
    "MAXJOBRETIREMENTTIME = 90\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true",
    "WANT_SUSPEND = true\nSUSPEND = time() % 200 < 40\nCONTINUE = time() % 200 >= 40",
    "PREEMPT = time() % 170 < 20\nWANT_HOLD = TARGET.ProcId == 1",
    "IS_OWNER = time() % 300 < 30",
    "CLAIM_WORKLIFE = 50",
    "KILL = time() % 50 < 10",
    "SYSTEM_PERIODIC_RELEASE = NumHolds < 3",
    "DAEMON_LIST = DEFRAG\nDEFRAG_INTERVAL = 100\nDEFRAG_DRAINING_MACHINES_PER_HOUR = 36",
]
BASE_CONFIG = (
    "MachineMaxVacateTime = 30\nUNUSED_CLAIM_TIMEOUT = 70\nLICENSE_LIMIT = 1\nPOLLING_INTERVAL = 10\n"
)
SUBMIT_LINES = [
    "+Urgent = true",
    "+Deaf = true",
    "+Code = 1\nmax_retries = 1",
    "keep_claim_idle = 20",
    "accounting_group_user = bo",
    "request_memory = 300",
    "periodic_hold = NumJobStarts == 2 && NumHolds =?= undefined",
]


class RandomRun:
    """A pool to which random things happen, with a record of the jobs that were submitted and removed."""

    def __init__(self, folder, seed):
        self.random = random = Random(seed)
        self.pool = VirtualPool(folder, self.config(), lambda: random.choice([0, 0, 1, 40]))
        self.submitted, self.removed, self.old_tasks = [], set(), set()
        self.times_full = 0

    def config(self):
        return BASE_CONFIG + "\n".join(self.random.sample(KNOBS, 4))

    def submit(self):
        random = self.random
        lines = "\n".join([*random.sample(SUBMIT_LINES, 2), f"+Seconds = {random.randint(1, 150)}\n"])
        kind = random.choice(["", "", "concurrency_limits = license", "request_cpus = 2", None])
        if kind is None:
            self.submitted += self.pool.add(
                f"{lines}universe = parallel\nmachine_count = {random.randint(1, 3)}"
            )
        else:
            self.submitted += self.pool.add(lines + kind, random.randint(1, 3))

    def command(self):
        pool, random = self.pool, self.random
        if jobs := [job.id for job in pool.jobs()]:
            job = random.choice(jobs)
            for name in random.choice(
                ["hold", "release", "hold release", "vacate", "remove", "remove force"]
            ).split():
                done = (pool.remove(job, force=True) if name == "force" else getattr(pool, name)(job)).done
                if done and name == "remove":
                    self.removed.add(job)

    def slot_command(self):
        self.pool.mend_slots("host")
        self.pool.vacate_slots(
            self.random.choice(["slot1", "slot1_1", "slot2"]), fast=self.random.random() < 0.5
        )

    def drain(self):
        random = self.random
        terms = random.choice([{}, {"start": "TARGET.Urgent"}, {"schedule": "quick"}, {"schedule": "fast"}])
        self.pool.run()  # a pool has no machine before its first step
        if not self.pool.cancel_drain().done:
            self.pool.drain(resume_on_completion=random.random() < 0.7, **terms)

    def fault(self):
        executor, random = self.pool.executor, self.random
        executor.faults.append(random.choice([Ending.JOB_FAULT, Ending.SLOT_FAULT, Ending.LOST]))
        for task in sorted(self.old_tasks - self.pool.scheduler._parts.shadows.by_task.keys())[-3:]:
            executor.post(TaskResult(task, random.choice(list(Ending)), Exit(0)))

    def crash(self):
        """Kill the scheduler just before a commit, or just after one and before it signals any task."""
        store, commits = self.pool.scheduler.store, self.random.random() < 0.5
        real = store.transaction

        @contextmanager
        def dying():
            with real():
                yield
                if not commits:
                    raise StorageError
            raise StorageError

        self.command()
        self.pool.clock.now += self.random.choice([0, 30])
        store.transaction = dying
        with suppress(StorageError):
            self.pool.run()
        self.pool.restart(self.config() if self.random.random() < 0.3 else None)

    def fill_disk(self):
        """Leave the scheduler no room for a row in one of its tables, and then do as its daemon does."""
        pool, sql = self.pool, self.pool.scheduler.store._database.rows
        table = self.random.choice(["events", "records", "records", "history"])
        [(pages,)] = sql("PRAGMA page_count")
        sql(f"PRAGMA max_page_count = {pages}")
        too_large = "INSERT INTO clusters VALUES (-2, zeroblob(10000000))"
        sql(f"CREATE TEMP TRIGGER filler AFTER INSERT ON {table} BEGIN {too_large}; END")
        try:
            pool.run(120)
        except DiskFull:
            self.times_full += 1
            pool.clock.now += self.random.choice([0, 100])
        pool.restart()

    def step_clock(self):
        """A step changes neither how long a job has run, nor how long it has until it is killed."""

        def timings():
            with pool.scheduler.transaction():
                now, shadows = pool.clock.now, pool.scheduler._parts.shadows.by_run.values()
                return (
                    {slot.task: slot.run_time(now) for slot in pool.scheduler.slots.values() if slot.task},
                    {task: due - now for shadow in shadows for task, due in shadow.kill_deadlines.items()},
                    {job.id: now - job["JobCurrentStartDate"] for job in pool.jobs() if job.run},
                )

        pool = self.pool
        before = timings()
        pool.step_clock(self.random.choice([-86400, -3600, -30, 30, 3600, 86400]))
        assert timings() == before

    def play(self, events):
        """Do this many random things. After each, no job may be lost, and the store must agree with memory."""
        pool, random = self.pool, self.random
        actions = [self.submit] * 2 + [self.command] * 4 + [self.slot_command, self.drain]
        actions += [self.fault, self.crash, self.fill_disk, self.step_clock]
        for _ in range(events):
            random.choice(actions)()
            pool.run(random.choice([0, 1, 10, 60]))
            self.old_tasks |= pool.executor.alive.keys()
            queue, history = list(pool.jobs()), list(pool.history())
            assert sorted(job.id for job in queue + history) == self.submitted
            assert {job.id for job in queue + history if job.status is Status.REMOVED} == self.removed
            assert [(j.id, j.to_json(), j.run) for j in queue] == sorted(
                (j.id, j.to_json(), j.run) for j in pool.scheduler.jobs.values()
            )

    def finish(self):
        """Once the faults stop, every job that was not removed completes."""
        pool = self.pool
        pool.executor.faults.clear()
        pool.restart(BASE_CONFIG)
        pool.cancel_drain()
        for _ in range(200):
            pool.mend_slots("host")
            pool.release(constraint="true")
            pool.run(200)
            if not pool.statuses() and not pool.executor.alive:
                break
        pool.run(200)
        assert {job.id for job in pool.history() if job.status is Status.COMPLETED} == {
            *self.submitted
        } - self.removed
        assert pool.states() == {"slot1": "Unclaimed/Idle"}
        return [
            (event.time, event.kind, event.details) for job in self.submitted for event in pool.events(job)
        ]


def history_of(folder, seed, events):
    run = RandomRun(folder, seed)
    with run.pool:
        run.play(events)
        assert run.times_full or events < 100, "the disk never was too full for a step"
        return run.finish()


def test_a_seed_always_gives_the_same_life(tmp_path):
    assert history_of(tmp_path / "a", 0, 40) == history_of(tmp_path / "b", 0, 40)


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 20))]
)
def test_no_job_is_lost_and_all_finish(tmp_path, seed):
    assert history_of(tmp_path / "pool", seed, 60 if seed < 3 else 120)
