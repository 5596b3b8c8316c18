"""Compares a recording of a real pool with what our negotiator and our scheduler make of its capture."""

import dataclasses
import re

from classad.interpreter import evaluate
from classad.model import Environment
from classad.syntax import parse, unparse
from matchmaker import negotiate
from matchmaker.bench.text_ads import attr_number, attr_string
from matchmaker.machine import DRAINING_ESTIMATES, DrainRequest
from matchmaker.scheduler import Ad
from matchmaker.simulator import Workload, parse_distribution
from matchmaker.simulator.engine import Simulation

RESOURCES = "(Cpus|Memory|Disk|GPUs|Licences|Fpgas)"
COMPARED = re.compile(
    rf"""(TotalSlot|Assigned|Available|Child|Total)?{RESOURCES} | (GPUs|Fpgas)_\w+
    | Child(Name|DSlotId|State|Activity|AccountingGroup|RemoteOwner|RemoteUser|CurrentRank)
    | Label | State | Activity | CurrentRank | AccountingGroup | RemoteUser | RemoteOwner | ConcurrencyLimits
    | NumDynamicSlots | TotalSlots | PartitionableSlot | DynamicSlot | SlotType | SlotTypeID | SlotID | DSlotId
    | Requirements | Start | WithinResourceLimits | Rank | SlotWeight | MaxJobRetirementTime | MachineMaxVacateTime
    | Draining | DrainReason | AcceptedWhileDraining""",
    re.VERBOSE | re.IGNORECASE,
)
"""The attributes of a slot that follow from what runs on its machine, other than those that tell a time."""

_CLOCK_SLACK = 2
"""Seconds. A startd counts run time from when its starter has been forked, which no ad tells, and not from `JobStart`.
It also reads the clock anew for each job."""


def differences(recording):
    """Return a sentence for each way in which we differ from the real pool."""
    found = [f"negotiate: {line}" for line in _of_the_negotiator(recording)]
    scheduler = _after_one_cycle(recording.before)
    ours, real = _jobs_on(scheduler.slots.values()), _jobs_on(map(_parsed, recording.after))
    if misplaced := list(_of_mappings("job", ours, real)):
        return found + [f"scheduler: {line}" for line in misplaced]  # the ads can then only differ
    found += [f"after the cycle: {line}" for line in _of_slots(scheduler.slots, recording.after)]
    found += [f"after the cycle: {line}" for line in _of_estimates(recording.before, recording.after)]
    if recording.drain:
        _drain(scheduler, recording.drain)
        found += [f"after the drain: {line}" for line in _of_slots(scheduler.slots, recording.drained)]
    if recording.resumed:
        for machine in sorted({slot.text("Machine") for slot in scheduler.slots.values()}):
            scheduler.cancel_drain(machine)
        _settle(scheduler)
        found += [f"after resuming: {line}" for line in _of_slots(scheduler.slots, recording.resumed)]
    return found


def _of_mappings(kind, ours, real):
    for key in sorted(ours.keys() | real.keys()):
        if ours.get(key) != real.get(key):
            yield f"{kind} {key}: ours {ours.get(key)}, HTCondor's {real.get(key)}"


def _parsed(slot):
    return Ad.from_trees((name, parse(text)) for name, text in slot.items())


def _jobs_on(slots):
    return {slot.text("Label"): slot.text("Name") for slot in slots if "Label" in slot}


def _of_the_negotiator(recording):
    result = negotiate(recording.before)
    matches = [[match.job, match.slot] for match in result.matches]
    if matches != recording.matches:
        yield f"matches: ours {matches}, HTCondor's {recording.matches}"
        return
    slots = recording.before.slots
    running_before = _jobs_on(Ad(None, slots.row(row)) for row in range(len(slots)))
    # A match names the partitionable slot that is carved, or the dynamic slot that is preempted.
    real = {
        job: slot if [job, slot] in recording.matches else re.sub(r"_\d+@", "@", slot)
        for job, slot in _jobs_on(map(_parsed, recording.after)).items()
        if job not in running_before
    }
    yield from _of_mappings("start of", {match.job: match.slot for match in result.starts}, real)


def _after_one_cycle(snapshot):
    """Return the scheduler of a simulation, once it has had its first cycle. No job ends."""
    simulation = Simulation(snapshot, Workload(run_time=parse_distribution("1000h")), hours=1 / 3600, seed=0)
    simulation.run()
    return simulation.scheduler


def _drain(scheduler, drain):
    request = DrainRequest(drain.speed, "a test", drain.start and parse(drain.start), drain.resume)
    scheduler.drain(f"{drain.startd}.example.org", request)
    _settle(scheduler)


def _settle(scheduler):
    """Let all happen that is due at this moment, such as the end of each evicted job."""
    while min(scheduler.next_wakeup(), scheduler.executor.next_result_time()) <= scheduler.clock.now:
        scheduler.step()


def _of_slots(ours, real_slots):
    real = {attr_string(slot, "Name"): _parsed(slot) for slot in real_slots}
    if ours.keys() != real.keys():
        yield f"slots: ours {sorted(ours)}, HTCondor's {sorted(real)}"
        return
    for name in real:
        yield from _of_mappings(name, _compared(ours[name]), _compared(real[name]))


def _compared(slot):
    """Return the text of each compared attribute, so that 1, 1.0 and true stay apart."""
    texts = {name.lower(): unparse(tree) for name, tree in slot.spelled_trees() if COMPARED.fullmatch(name)}
    if texts["requirements"] == "false":
        # A startd then leaves out these parts of its usual Requirements, and we do not. They count once it resumes.
        texts.pop("start", None)
        texts.pop("withinresourcelimits", None)
    return texts


def _of_estimates(before, real_slots):
    """Compare what each busy machine expects a drain to cost.

    That depends on the second in which each job started, which no capture foretells. So a scheduler is started
    from the machine's ads as they are afterwards, less the estimates, at the second in which it made them.
    Even these leave `_CLOCK_SLACK` for each job.
    """
    for machine in sorted({slot["Machine"] for slot in real_slots if "Label" in slot}):
        slots = [slot for slot in real_slots if slot["Machine"] == machine]
        now = int(attr_number(slots[0], "MyCurrentTime"))
        # A startd works out TotalJobRunTime as it sends the ad, which can be in the next second.
        hidden = (*DRAINING_ESTIMATES, "TotalJobRunTime")
        ads = [_parsed({k: v for k, v in slot.items() if k not in hidden}).to_classad() for slot in slots]
        scheduler = _after_one_cycle(dataclasses.replace(before, slots=ads, jobs=[], now=now))
        ours = scheduler.slots[attr_string(slots[0], "Name")]
        busy_cores = sum(int(slot["Cpus"]) for slot in slots if "Label" in slot)
        for name in DRAINING_ESTIMATES:
            value, real = evaluate(parse(name), ours, None, Environment(now=now)), int(slots[0][name])
            if abs(value - real) > _CLOCK_SLACK * (busy_cores if name.endswith("Badput") else 1):
                yield f"{machine} {name}: ours {value}, HTCondor's {real}"
