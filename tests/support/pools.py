"""Pools for tests: `VirtualPool` has a virtual clock and no real processes, and `LivePool` has a real daemon."""

import heapq
import itertools
import math
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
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
from matchmaker.scheduler.clock_steps import follow_clock, remember_clock
from matchmaker.scheduler.execution.supervisor import all_processes, proc_file, status_fields
from matchmaker.scheduler.model import DRAINED_STATES, UNCLAIMED_STATES, SlotState
from matchmaker.scheduler.startd import slot_ads
from matchmaker.scheduler.storage import SqliteStore
from matchmaker.scheduler.storage.folder import write_to_pipe

MACHINE = "FULL_HOSTNAME = host\nNUM_CPUS = 4\nMEMORY = 400000\nDISK = 1000000000\n"


class FakeExecutor:
    """An executor that runs a task for its job's `Seconds`, times its node's number from 1, and exits with its `Code`.

    A job that is `Deaf` ignores a soft kill. `delay()` gives how long a result takes to arrive. Each start takes
    the first of `faults`, if there is any, and ends that way at once. `starts` counts the tasks of each job.
    """

    def __init__(self, clock, delay=lambda: 0):
        self.clock = clock
        self.delay = delay
        self.faults = []
        self.starts = Counter()
        self.alive = {}
        self.paused = set()
        self._running_nodes = set()
        self._exit_times = []  # a heap
        self._results_on_the_way = []  # a heap
        self._unforgotten_results = {}
        self._order = itertools.count()

    def start(self, task):
        assert (task.job.id, task.node) not in self._running_nodes, f"{task.job.id} runs twice at once"
        self.starts[task.job.id] += 1
        self.alive[task.id] = task
        self._running_nodes.add((task.job.id, task.node))
        if self.faults:
            self.end(task.id, self.faults.pop(0))
        else:
            heapq.heappush(
                self._exit_times,
                (self.clock.now + task.job.number("Seconds", 1e9) * (1 + task.node), task.id),
            )

    def end(self, name, ending):
        if task := self.alive.pop(name, None):
            self._running_nodes.remove((task.job.id, task.node))
            self.paused.discard(name)
            outcome = Exit(task.job.integer("Code"))
            self._unforgotten_results[name] = TaskResult(
                name, ending, outcome, f"fault {self.starts.total()}", 6
            )
            self.post(self._unforgotten_results[name])

    def post(self, result):
        """Have a result arrive after the delay."""
        heapq.heappush(self._results_on_the_way, (self.clock.now + self.delay(), next(self._order), result))

    def adopt(self, task):
        if task.id not in self.alive:
            self.post(self._unforgotten_results.get(task.id, TaskResult(task.id, Ending.LOST)))

    def signal(self, task, order):
        if task not in self.alive:
            return
        if order in (Signal.SUSPEND, Signal.RESUME):
            (self.paused.add if order is Signal.SUSPEND else self.paused.discard)(task)
        elif order is Signal.HARD_KILL or "Deaf" not in self.alive[task].job:
            self.end(task, Ending.KILLED)

    def collect(self):
        while self._exit_times and self._exit_times[0][0] <= self.clock.now:
            self.end(heapq.heappop(self._exit_times)[1], Ending.EXITED)
        results = []
        while self._results_on_the_way and self._results_on_the_way[0][0] <= self.clock.now:
            results.append(heapq.heappop(self._results_on_the_way)[2])
        return results

    def forget(self, task):
        self._unforgotten_results.pop(task, None)

    def step_clock(self, seconds):
        for heap in (self._exit_times, self._results_on_the_way):
            heap[:] = [(when + seconds, *rest) for when, *rest in heap]

    def next_result_time(self):
        return min(heap[0][0] if heap else math.inf for heap in (self._exit_times, self._results_on_the_way))


class VirtualPool(Pool):
    """A `Pool` with a scheduler beside it, on a connection of its own. Invariants are checked after every step."""

    def __init__(self, folder, config="", delay=lambda: 0):
        super().__init__(folder, create=True, clock=VirtualClock(1_800_000_000))
        self.store.close()
        self.store = SqliteStore(self.folder.queue, sync=False)
        self.executor = FakeExecutor(self.clock, delay)
        self.scheduler = self._scheduler_config = None
        self._clock_offset = 0
        self.restart(config)

    def restart(self, config=None):
        """Replace the scheduler, as if the last one had been killed. The tasks live on."""
        if config is not None:
            self._scheduler_config = self.config = local_config().with_text(MACHINE + config)
        if self.scheduler:
            self.scheduler.store.close()
        store = SqliteStore(self.folder.queue, sync=False)
        self.scheduler = new_scheduler(self._scheduler_config, self.clock, store, self.executor)

    def step_clock(self, seconds):
        """Set the machine's clock, and do as a daemon does when it notices."""
        with self.store.transaction():
            remember_clock(self.store, self._clock_offset)
        self._clock_offset += seconds
        self.clock.now += seconds
        self.executor.step_clock(seconds)
        follow_clock(self.store, self._clock_offset)
        self.restart()

    def add(self, lines="", count=1):
        """Submit jobs with these lines in their submit file, and return their ids."""
        return self.submit(f"executable = /bin/sleep\n{lines}\nqueue {count}").ids

    def run(self, seconds=0):
        advance(self.scheduler, seconds, check_invariants)

    def states(self):
        """Return each slot's `State/Activity`, by its name without the host."""
        return {ad["Name"].partition("@")[0]: f"{ad['State']}/{ad['Activity']}" for ad in self.slots()}

    def statuses(self, *targets):
        return [job.status for job in self.jobs(*targets)]


def new_scheduler(config, clock, store, executor, engine="reference"):
    slots = slot_ads(config, 1 << 30)
    return Scheduler(
        config, slots, clock=clock, store=store, executor=executor, seed=0, engine=engine, cycle_delay=1
    )


def memory_scheduler(config, seed=0, longest_delay=0):
    """Return a scheduler that stores nothing, and whose tasks' results are late by a random time."""
    clock, random = VirtualClock(1_800_000_000), Random(seed)
    executor = FakeExecutor(clock, lambda: random.randint(0, longest_delay))
    return new_scheduler(local_config().with_text(MACHINE + config), clock, MemoryStore(), executor)


def advance(scheduler, seconds, check=lambda scheduler: None):
    """Move the clock on by this many seconds, stopping at each event to take a step and call `check`."""
    clock, end = scheduler.clock, scheduler.clock.now + seconds
    while True:
        scheduler.step()
        check(scheduler)
        if (next_event := min(scheduler.next_wakeup(), scheduler.executor.next_result_time())) > end:
            clock.now = end
            return
        clock.now = max(clock.now, next_event)


def check_invariants(scheduler):
    """Assert what must hold between the scheduler's parts after any step."""
    usage = Counter()
    for slot in scheduler.slots.values():
        if slot.partitionable:
            for name in ("Cpus", "Memory", "Disk"):
                given = sum(child[name] for child in slot.children.values())
                assert slot[name] >= 0 and slot[name] + given == slot["TotalSlot" + name]
        assert (slot.claim is None) == (slot.state in UNCLAIMED_STATES)
        assert (slot.state in DRAINED_STATES) == (slot.claim is None and slot.machine.drain is not None)
        assert ("Draining" in slot) == (slot.machine.drain is not None)
        assert slot.claim or not slot.pslot, "a dynamic slot outlives its claim"
        assert (slot.task is None) == (slot.claim is None or slot.state is SlotState.CLAIMED_IDLE)
        idle_claim = slot.claim if slot.state is SlotState.CLAIMED_IDLE else None
        for claim in (idle_claim, slot.preempting_claim):
            assert claim is None or scheduler._parts.timers.when(claim) < math.inf, (
                "an unused claim has no timer"
            )
        if slot.claim:
            usage[slot.claim.submitter] += slot.claim.weight
        if slot.task:
            assert scheduler._parts.shadows.by_task[slot.task].tasks[slot.task] is slot
    assert usage == {name: a.usage for name, a in scheduler._parts.accountant.accounts.items() if a.usage}
    assert scheduler.executor.alive.keys() <= scheduler._parts.shadows.by_task.keys(), (
        "a process that nobody knows of"
    )
    for job in scheduler.jobs.values():
        assert not job.gone and job["JobStatus"] == job.status
        assert job.run in scheduler._parts.shadows.by_run or (job.run is None and job.status not in (2, 7))
        assert ("HoldReason" in job) == (job.status is Status.HELD)
        wanted = job.id in scheduler.idle_job_ids or job.id in scheduler._parts.dedicated.idle
        assert wanted + (job.id in scheduler._parts.claims.matched) == job.is_runnable, (
            f"{job.id} is stranded"
        )


class LivePool(Pool):
    """A `Pool` whose daemon is `matchmaker run` in a process of its own. Its jobs work in `home`."""

    def __init__(self, home):
        super().__init__(home / "pool", create=True)
        self.home, self.daemon = home, None

    def start(self, config="", *flags, first="", python=sys.executable, **options):
        """Start the daemon. Its process runs the Python code in `first` before all else."""
        (self.home / "config").write_text(MACHINE + config)
        main = ["-c", f"{first}\nfrom matchmaker.cli import main; main()"]
        command = [python, *main, "run", "--pool", self.folder.path, "--config", self.home / "config", *flags]
        with (self.home / "daemon.log").open("a") as log:
            self.daemon = subprocess.Popen(command, **{"stderr": log, **options})
        return self.daemon

    def supervisors(self):
        """Return the process id of each supervisor of this pool's, by its task's folder."""
        commands = {
            pid: proc_file(pid, "cmdline").decode(errors="replace").split("\0") for pid in all_processes()
        }
        return {
            Path(words[-3]): pid
            for pid, words in commands.items()
            if words[1:3] == ["-I", "-S"] and Path(words[-3]).parent == self.folder.runs
        }

    def kill(self):
        assert self.daemon.poll() is None, (self.home / "daemon.log").read_text()
        self.daemon.kill()
        self.daemon.wait()

    def add(self, script, lines="", count=1):
        """Submit jobs that run a shell script with their id as $1, and return their ids."""
        path = self.home / f"job{len(list(self.home.glob('job*.sh')))}.sh"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        head = f"executable = {path}\narguments = $(Cluster).$(Process)\ninitialdir = {self.home}\n"
        return self.submit(f"{head}{lines}\nqueue {count}").ids

    def text(self, name):
        """Return what a job has written to this file so far."""
        path = self.home / name
        return path.read_text() if path.exists() else ""

    def close(self):
        """Kill the daemon and every task, so that no process is left behind."""
        if self.daemon and self.daemon.poll() is None:
            self.kill()
        for pipe in self.folder.runs.glob("*/orders"):
            write_to_pipe(pipe, b"ka")
        super().close()


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return status_fields(int(pid))[:1] not in ([], [b"Z"])
