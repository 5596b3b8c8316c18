"""Pools for tests: one on a virtual clock with make-believe processes, and one with a real daemon."""

import heapq
import itertools
import math
import os
import subprocess
import sys
import time
from collections import Counter
from random import Random

from matchmaker.scheduler import (
    Ending,
    Exit,
    MemoryStore,
    Pool,
    Scheduler,
    Signal,
    Status,
    TaskResult,
    VirtualClock,
    local_config,
)
from matchmaker.scheduler.execution.supervisor import status_fields
from matchmaker.scheduler.model.slot import Phase
from matchmaker.scheduler.startd.slot_layout import slot_ads
from matchmaker.scheduler.storage.folder import write_to_pipe
from matchmaker.scheduler.storage.sqlite_store import SqliteStore

MACHINE = "FULL_HOSTNAME = host\nNUM_CPUS = 4\nMEMORY = 400000\nDISK = 1000000000\n"


class FakeExecutor:
    """A task runs for its job's `Seconds` and exits with its `Code`. One that is `Deaf` ignores a soft kill.

    `delay()` is how long a result takes to arrive, and `faults` are the endings of the next starts.
    """

    def __init__(self, clock, delay=lambda: 0):
        self.clock, self.delay = clock, delay
        self.alive, self.kept, self.paused, self.faults = {}, {}, set(), []
        self.starts, self.ends, self.nodes = Counter(), [], set()
        self._mail, self._order = [], itertools.count()

    def start(self, task):
        assert (task.job.id, task.node) not in self.nodes, f"{task.job.id} runs twice at once"
        self.starts[task.job.id] += 1
        self.alive[task.id] = task
        self.nodes.add((task.job.id, task.node))
        if self.faults:
            self.end(task.id, self.faults.pop(0))
        else:
            heapq.heappush(
                self.ends, (self.clock.now + task.job.number("Seconds", 1e9) * (1 + task.node), task.id)
            )

    def end(self, name, ending):
        if task := self.alive.pop(name, None):
            self.nodes.remove((task.job.id, task.node))
            self.paused.discard(name)
            outcome = Exit(task.job.integer("Code"))
            self.kept[name] = TaskResult(name, ending, outcome, f"fault {self.starts.total()}", 6)
            self.post(self.kept[name])

    def post(self, result):
        heapq.heappush(self._mail, (self.clock.now + self.delay(), next(self._order), result))

    def adopt(self, task):
        if task.id not in self.alive:
            self.post(self.kept.get(task.id, TaskResult(task.id, Ending.LOST)))

    def signal(self, task, order):
        if task not in self.alive:
            return
        if order in (Signal.SUSPEND, Signal.RESUME):
            (self.paused.add if order is Signal.SUSPEND else self.paused.discard)(task)
        elif order is Signal.HARD_KILL or "Deaf" not in self.alive[task].job:
            self.end(task, Ending.KILLED)

    def collect(self):
        while self.ends and self.ends[0][0] <= self.clock.now:
            self.end(heapq.heappop(self.ends)[1], Ending.EXITED)
        results = []
        while self._mail and self._mail[0][0] <= self.clock.now:
            results.append(heapq.heappop(self._mail)[2])
        return results

    def forget(self, task):
        self.kept.pop(task, None)

    def next(self):
        return min(heap[0][0] if heap else math.inf for heap in (self.ends, self._mail))


class VirtualPool(Pool):
    """The public API, with the core beside it on its own connection. Invariants are checked at every step."""

    def __init__(self, folder, config="", delay=lambda: 0):
        super().__init__(folder, create=True, clock=VirtualClock(1_800_000_000))
        self.store.close()
        self.store = SqliteStore(self.folder.queue, sync=False)
        self.executor, self.scheduler = FakeExecutor(self.clock, delay), None
        self.restart(config)

    def restart(self, config=None):
        if config is not None:
            self._settings = self.config = local_config().with_text(MACHINE + config)
        if self.scheduler:
            self.scheduler.store.close()
        store = SqliteStore(self.folder.queue, sync=False)
        self.scheduler = new_scheduler(self._settings, self.clock, store, self.executor)

    def add(self, lines="", count=1):
        return self.submit(f"executable = /bin/sleep\n{lines}\nqueue {count}").ids

    def run(self, seconds=0):
        advance(self.scheduler, seconds, check_invariants)

    def states(self):
        return {ad["Name"].partition("@")[0]: f"{ad['State']}/{ad['Activity']}" for ad in self.slots()}

    def statuses(self, *targets):
        return [job.status for job in self.jobs(*targets)]


def new_scheduler(config, clock, store, executor):
    slots = slot_ads(config, "/")
    return Scheduler(
        config, slots, clock=clock, store=store, executor=executor, seed=0, engine="reference", cycle_delay=1
    )


def memory_scheduler(config, seed=0, longest_delay=0):
    clock, random = VirtualClock(1_800_000_000), Random(seed)
    executor = FakeExecutor(clock, lambda: random.randint(0, longest_delay))
    return new_scheduler(local_config().with_text(MACHINE + config), clock, MemoryStore(), executor)


def advance(scheduler, seconds, check=lambda scheduler: None):
    clock, end = scheduler.clock, scheduler.clock.now + seconds
    while True:
        scheduler.step()
        check(scheduler)
        if (following := min(scheduler.next_wakeup(), scheduler.executor.next())) > end:
            clock.now = end
            return
        clock.now = max(clock.now, following)


def check_invariants(scheduler):
    usage, tasks = Counter(), set()
    for slot in scheduler.slots.values():
        if slot.partitionable:
            for name in ("Cpus", "Memory", "Disk"):
                given = sum(child[name] for child in slot.children.values())
                assert slot[name] >= 0 and slot[name] + given == slot["TotalSlot" + name]
        assert (slot.claim is None) == (slot.phase in (Phase.OWNER, Phase.UNCLAIMED))
        assert slot.claim or not slot.source, "a dynamic slot outlives its claim"
        assert (slot.task is None) == (slot.claim is None or slot.phase is Phase.IDLE)
        for claim in [slot.claim] * (slot.phase is Phase.IDLE) + [slot.waiting, *slot.pending]:
            assert claim is None or scheduler.timers.when(claim) < math.inf, "an unused claim has no timer"
        if slot.claim:
            usage[slot.claim.submitter] += slot.claim.weight
        if slot.task:
            tasks.add(slot.task)
            assert scheduler.runs.by_task[slot.task].tasks[slot.task] is slot
    assert usage == {name: a.usage for name, a in scheduler.accountant.accounts.items() if a.usage}
    assert scheduler.executor.alive.keys() <= scheduler.runs.by_task.keys(), "a process that nobody knows of"
    for job in scheduler.jobs.values():
        assert not job.gone and job["JobStatus"] == job.status
        assert job.run in scheduler.runs.by_id or (job.run is None and job.status not in (2, 7))
        assert ("HoldReason" in job) == (job.status is Status.HELD)
        wanted = job.id in scheduler.job_table.idle or job.id in scheduler.matchmaking.dedicated.idle
        assert wanted + (job.id in scheduler.schedd.matched) == scheduler.is_runnable(job), (
            f"{job.id} is stranded"
        )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class LivePool(Pool):
    """`matchmaker run` as a process of its own, with jobs that work in `home`."""

    def __init__(self, home):
        super().__init__(home / "pool", create=True)
        self.home, self.daemon = home, None

    def start(self, config="", *flags):
        (self.home / "config").write_text(MACHINE + config)
        command = [sys.executable, "-m", "matchmaker", "run", "--pool", self.folder.path, *flags]
        with (self.home / "daemon.log").open("a") as log:
            self.daemon = subprocess.Popen([*command, "--config", self.home / "config"], stderr=log)
        return self.daemon

    def kill(self):
        assert self.daemon.poll() is None, (self.home / "daemon.log").read_text()
        self.daemon.kill()
        self.daemon.wait()

    def add(self, script, lines="", count=1):
        """The script is run by sh, with the job's id as $1."""
        path = self.home / f"job{len(list(self.home.glob('job*.sh')))}.sh"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        head = f"executable = {path}\narguments = $(Cluster).$(Process)\ninitialdir = {self.home}\n"
        return self.submit(f"{head}{lines}\nqueue {count}").ids

    def text(self, name):
        path = self.home / name
        return path.read_text() if path.exists() else ""

    def close(self):
        """Leaves no process behind."""
        if self.daemon and self.daemon.poll() is None:
            self.kill()
        for pipe in self.folder.runs.glob("*/orders"):
            write_to_pipe(pipe, b"k")
        super().close()


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return status_fields(int(pid))[:1] not in ([], [b"Z"])
