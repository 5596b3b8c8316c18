"""What a real pool did in one cycle, kept so that it can be compared again without the daemons."""

import dataclasses
import json
import re
from dataclasses import dataclass

from matchmaker import Snapshot
from matchmaker.bench import read_text_ads, write_text_ads
from matchmaker.bench.peer import logs
from tests.support.whole_pool.plan import Drain
from tests.support.whole_pool.pool import WholePool


@dataclass
class Recording:
    """A capture, and what followed it. Slots are lists of ads as text."""

    before: Snapshot
    matches: list  # the negotiator's, in order, as [job, slot]; the job is None if the schedd had no use for the slot
    after: list  # the slots, once the jobs have started
    drain: Drain | None
    drained: list  # the slots, once that drain has done what it does at once
    resumed: list  # the slots, once every drain has been cancelled; empty if none was going on

    @classmethod
    def read(cls, folder):
        facts = json.loads((folder / "facts.json").read_text())
        after, drained, resumed = (
            list(read_text_ads(folder / f"{name}.ads")) for name in ("after", "drained", "resumed")
        )
        drain = facts["drain"] and Drain(**facts["drain"])
        return cls(Snapshot.read(folder / "before"), facts["matches"], after, drain, drained, resumed)


def record(plan, folder):
    """Run a `Plan`, and write into a new folder what `Recording.read` reads, and the daemons' logs."""
    folder.mkdir(parents=True)
    with WholePool(plan.startds, plan.config) as pool:
        try:
            set_the_scene(pool, plan)
            pool.capture(folder / "before")
            matches = _orderly_cycle(pool)
            write_text_ads(folder / "after.ads", pool.slots().values())
            if drain := plan.later_drain:
                pool.drain(drain.startd, *drain.options())
                pool.settle()
                write_text_ads(folder / "drained.ads", pool.slots().values())
            if draining := {slot["Machine"] for slot in pool.slots().values() if "Draining" in slot}:
                for machine in draining:
                    pool.run("condor_drain", "-cancel", json.loads(machine))
                pool.settle()
                write_text_ads(folder / "resumed.ads", pool.slots().values())
        finally:
            for name, daemon in pool.daemons.items():
                (folder / f"{name}.log").write_text(daemon.read("local") + pool.log(name))
    facts = {"matches": matches, "drain": drain and dataclasses.asdict(drain)}
    (folder / "facts.json").write_text(json.dumps(facts))


def set_the_scene(pool, plan):
    for submitter, factor in plan.priority_factors.items():
        pool.set_priority_factor(submitter, factor)
    for jobs in plan.earlier_jobs:
        pool.submit(jobs.text, user=jobs.user, group=jobs.group)
    if plan.earlier_jobs:
        pool.cycle()
    if plan.removed:
        pool.run("condor_rm", "-constraint", plan.removed)
        pool.settle()
    if drain := plan.earlier_drain:
        pool.drain(drain.startd, *drain.options())
        pool.settle()
    for jobs in plan.jobs:
        pool.submit(jobs.text, user=jobs.user, group=jobs.group)


def _orderly_cycle(pool):
    """Run a cycle, and return its matches. No startd answers until the schedd has them all.

    Leftovers would otherwise race the negotiator for the jobs.
    """
    negotiator_start, schedd_start = (len(pool.log(name)) for name in ("negotiator", "schedd"))

    def assignments():
        return logs.parse_assignments(pool.log("schedd")[schedd_start:])

    with pool.startds_paused():
        pool.negotiate()
        matches = re.findall(r" Matched \d+\.\d+ ", pool.log("negotiator")[negotiator_start:])
        pool.wait_for("the schedd to take its matches", lambda: len(assignments()) == len(matches))
        assigned = [[job, slot] for slot, job in assignments()]
    pool.settle()
    while pool.schedd()["NumPendingClaims"] != "0":
        pool.settle()
    return assigned
