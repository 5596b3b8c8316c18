"""A few short jobs, run by real daemons on their own clock, and by the simulator from a capture of them.

A scenario stands still until the capture has been made, however long that takes: its first jobs fill the pool, and
no job begins its work before a file appears.
"""

import itertools
import subprocess
import sys
from dataclasses import dataclass
from typing import NamedTuple

from matchmaker import Snapshot
from matchmaker.simulator import Workload
from matchmaker.simulator.engine import Simulation
from tests.support.whole_pool.pool import PATIENCE, WholePool

FOR_EVER = 900  # seconds, which no scenario lasts
_SIMULATED_HOURS = 0.1
_KINDS = {"EXECUTE": "start", "EVICTED": "evict", "SUSPENDED": "suspend", "UNSUSPENDED": "resume"}
_PRIORITY_FACTORS = {"best": 100, "middle": 10_000, "worst": 1_000_000}
_CONFIG = """
NEGOTIATOR_INTERVAL = 1
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
# For an instant between two jobs a claim has no retirement time, and a cycle might just then see it.
NEGOTIATOR_SLOT_CONSTRAINT = State != "Claimed" || Activity != "Idle"
"""


class ShortJob(NamedTuple):
    name: str
    user: str  # best, middle or worst, by priority
    seconds: int
    commands: str = ""

    def submit_text(self):
        script = f"until [ -e go ]; do /bin/sleep 0.1; done; exec /bin/sleep {self.seconds}"
        return (
            f"executable = /bin/sh\narguments = \"-c '{script}'\"\n"
            f'My.Label = "{self.name}"\n{self.commands}\nqueue'
        )


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """At the capture the `running` jobs run, and the `waiting` ones cannot start.

    `order` is what HTCondor then does, as "start NAME on SLOT" or "evict NAME". Each item has what happens at one
    moment, in any order, between commas.
    """

    startd: str
    running: list[ShortJob]
    waiting: list[ShortJob]
    order: list[str]
    config: str = ""
    defrag: bool = False

    def arranged(self, steps):
        """Return a flat list of steps in the form of `order`."""
        steps = iter(steps)
        moments = [sorted(itertools.islice(steps, moment.count(",") + 1)) for moment in self.order]
        return [*(", ".join(moment) for moment in moments if moment), *steps]


def run_for_real(scenario, folder):
    """Capture the pool into a new folder with `matchmaker snapshot`, and return the steps that followed."""
    with WholePool({"node": scenario.startd}, _CONFIG + scenario.config, defrag=scenario.defrag) as pool:
        for user, factor in _PRIORITY_FACTORS.items():
            pool.set_priority_factor(user, factor)
        names = {}

        def submit(job):
            names[f"{pool.submit(job.submit_text(), user=job.user)}.0"] = job.name

        def steps():
            events = (event for event in pool.events() if event.kind in _KINDS.values())
            return [_step(event.kind, names[event.job], event.slot) for event in events]

        for count, job in enumerate(scenario.running, 1):
            submit(job)
            pool.wait_for(f"the start of {job.name}", lambda count=count: len(steps()) == count)
        pool.settle()
        for job in scenario.waiting:
            submit(job)
        pool.settle()
        command = [sys.executable, "-m", "matchmaker", "snapshot", folder]
        subprocess.run(command, env=pool.environment, check=True, timeout=PATIENCE, stdout=subprocess.DEVNULL)
        earlier = len(scenario.running)
        assert len(steps()) == earlier, f"the pool did not stand still: {steps()}"
        (pool.home / "go").touch()
        for count, step in enumerate(", ".join(scenario.order).split(", "), earlier + 1):
            pool.wait_for(f"'{step}' after {steps()}", lambda count=count: len(steps()) >= count)
        return steps()[earlier:]


def simulate(scenario, folder):
    """Return the steps of a simulation from the capture."""
    workload = Workload(run_time=_InTurn(job.seconds for job in (*scenario.running, *scenario.waiting)))
    simulation = Simulation(Snapshot.read(folder), workload, _SIMULATED_HOURS, seed=0)
    steps = []

    def note(event):
        if kind := _KINDS.get(event.kind):
            steps.append(_step(kind, event.job.text("Label"), event.details.get("slot")))

    simulation.scheduler.listeners.append(note)
    simulation.run()
    return steps[len(scenario.running) :]


def _step(kind, job, slot):
    return f"start {job} on {slot.partition('@')[0]}" if kind == "start" else f"{kind} {job}"


class _InTurn:
    """In place of a distribution: the seconds that each of a snapshot's jobs has left, in the order of their ids."""

    def __init__(self, seconds):
        self._seconds = iter(seconds)

    def draw(self, _random, elapsed=0):
        return int(elapsed) + next(self._seconds)
