"""Drains, step by step, on real startds and on ours. Times are so long that no state depends on the clock."""

import itertools
from typing import NamedTuple

import pytest

from matchmaker.bench.text_ads import attr_number, attr_string
from tests.support.pools import VirtualPool
from tests.support.whole_pool import WholePool

POLICY = "MAXJOBRETIREMENTTIME = 3600\nMachineMaxVacateTime = 600\nPOLLING_INTERVAL = 1\n"
DEAF = "+Deaf = true\nexecutable = /usr/bin/env\narguments = --ignore-signal=TERM /bin/sleep 900\n"
SHORT_RETIREMENT = "max_job_retirement_time = 500\n"  # less than the vacate time
BACKFILL = "+Backfill = true\n"


class Case(NamedTuple):
    """Each step is an action, its argument, and the machine's slots afterwards, as `described` gives them."""

    jobs: list[str]
    steps: list[tuple[str, object, str]]
    config: str = ""


CASES = {
    "graceful": Case(
        [DEAF],
        [("drain", {}, "Drained/Retiring Claimed/Retiring"), ("cancel", None, "Unclaimed/Idle Claimed/Busy")],
    ),
    "quick": Case(
        [DEAF],
        [
            ("drain", {"schedule": "quick"}, "Drained/Retiring Preempting/Vacating"),
            ("cancel", None, "Unclaimed/Idle Preempting/Vacating"),
        ],
    ),
    "fast": Case(
        [DEAF],
        [("drain", {"schedule": "fast"}, "Drained/Idle"), ("cancel", None, "Unclaimed/Idle Claimed/Busy")],
    ),
    # A job that START would refuse keeps its retirement time in a quick drain, and a cancel does not save it.
    "refused": Case(
        [DEAF],
        [
            ("drain", {"schedule": "quick"}, "Drained/Retiring Claimed/Retiring"),
            ("cancel", None, "Unclaimed/Idle Claimed/Retiring"),
        ],
        "START = Draining =!= true",
    ),
    # The second job need not vacate while the first retires, unless the START for the meantime refuses it.
    "together": Case(
        ["", DEAF + SHORT_RETIREMENT],
        [
            ("drain", {}, "Drained/Retiring Claimed/Retiring Claimed/Retiring"),
            ("remove", 0, "Drained/Retiring Preempting/Vacating"),
        ],
    ),
    "apart": Case(
        ["", DEAF + SHORT_RETIREMENT],
        [("drain", {"start": "false"}, "Drained/Retiring Claimed/Retiring Preempting/Vacating")],
    ),
    "backfill": Case(
        [""],
        [
            ("drain", {"start": "TARGET.Backfill =?= true"}, "Drained/Retiring Claimed/Retiring"),
            ("submit", "", "Drained/Retiring Claimed/Retiring"),
            ("submit", BACKFILL + DEAF, "Drained/Retiring Claimed/Retiring Claimed/Busy*"),
            ("remove", 0, "Drained/Retiring Preempting/Vacating*"),
        ],
    ),
    "resume": Case(
        [""],
        [
            ("drain", {"resume_on_completion": True}, "Drained/Retiring Claimed/Retiring"),
            ("submit", "request_cpus = 4", "Drained/Retiring Claimed/Retiring"),
            ("remove", 0, "Unclaimed/Idle Claimed/Busy"),
        ],
    ),
    "static": Case(
        ["requirements = $(Here) && TARGET.SlotID == 1"],
        [
            ("drain", {"start": "TARGET.Backfill =?= true"}, "Claimed/Retiring Drained/Retiring"),
            ("submit", BACKFILL, "Claimed/Retiring Claimed/Busy*"),
            ("remove", 0, "Drained/Idle Drained/Idle*"),
        ],
        "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = 50%\nSLOT_TYPE_1_PARTITIONABLE = false",
    ),
}


def described(slots):
    """Give the state of each slot, with a star if it has AcceptedWhileDraining."""
    return " ".join(f"{state}/{activity}{'*' if accepted else ''}" for state, activity, accepted in slots)


@pytest.mark.parametrize("name", CASES)
def test_our_startd(name, tmp_path):
    case = CASES[name]
    with VirtualPool(tmp_path / "pool", POLICY + case.config) as pool:

        def submit(lines):
            [job] = pool.add(f"Here = true\n{lines}")
            pool.run(2)
            return job

        jobs = [submit(lines) for lines in case.jobs]
        actions = {
            "drain": lambda terms: pool.drain(**terms),
            "cancel": lambda _: pool.cancel_drain(),
            "remove": lambda index: pool.remove(jobs[index]),
            "submit": submit,
        }
        for action, argument, expected in case.steps:
            actions[action](argument)
            pool.run(2)
            slots = pool.slots()
            assert (
                described((s["State"], s["Activity"], s["AcceptedWhileDraining"]) for s in slots) == expected
            )


class RealMachines:
    """A startd for each case, named after it, in one pool."""

    def __init__(self, pool):
        self.pool, self.jobs = pool, {name: [] for name in CASES}

    def submit(self, name, lines):
        here = f'Here = TARGET.Machine == "{name}.example.org"\nrequirements = $(Here)'
        self.jobs[name].append(self.pool.submit(f"{here}\n{lines}\nqueue", user=name))

    def drain(self, name, terms):
        start = ["-start", terms["start"]] if "start" in terms else []
        resume = ["-resume-on-completion"] if terms.get("resume_on_completion") else []
        self.pool.drain(name, f"-{terms.get('schedule', 'graceful')}", *start, *resume)

    def cancel(self, name, _):
        self.pool.drain(name, "-cancel")

    def remove(self, name, index):
        self.pool.run("condor_rm", self.jobs[name][index])

    def states(self):
        slots = {name: [] for name in CASES}
        for ad in self.pool.slots().values():
            state = (
                attr_string(ad, "State"),
                attr_string(ad, "Activity"),
                ad["AcceptedWhileDraining"] == "true",
            )
            slots[attr_string(ad, "Machine").partition(".")[0]].append(("DSlotId" in ad, state))
        # The names put a partitionable slot after its dynamic ones.
        return {
            name: described(s for _, s in sorted(each, key=lambda s: s[0])) for name, each in slots.items()
        }

    def reach(self, expected):
        """Run cycles until the slots are as expected, and see that they stay so for three more updates."""

        def is_reached():
            self.pool.negotiate()
            return self.states() == expected

        def updates():
            return {name: attr_number(ad, "UpdateSequenceNumber") for name, ad in self.pool.slots().items()}

        try:
            self.pool.wait_for("the expected states", is_reached)
            before = updates()
            self.pool.wait_for("updates", lambda: all(n >= before[name] + 3 for name, n in updates().items()))
            self.pool.negotiate()
        finally:
            assert self.states() == expected


@pytest.mark.long
def test_real_startds():
    with WholePool({name: case.config for name, case in CASES.items()}, POLICY) as pool:
        machines, started = RealMachines(pool), 0
        for jobs in itertools.zip_longest(*(case.jobs for case in CASES.values())):
            for name, lines in zip(CASES, jobs, strict=True):
                if lines is not None:
                    machines.submit(name, lines)
                    started += 1
            pool.cycle()
            pool.wait_for("the starts", lambda n=started: sum(e.kind == "start" for e in pool.events()) == n)
        expected = {}
        for steps in itertools.zip_longest(*(case.steps for case in CASES.values())):
            for name, step in zip(CASES, steps, strict=True):
                if step is not None:
                    action, argument, expected[name] = step
                    getattr(machines, action)(name, argument)
            machines.reach(expected)
