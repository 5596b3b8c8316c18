"""The scheduler keeps its own tables, yet its cycles must decide what `negotiate` does on the whole ads."""

from random import Random

import pytest

from classad.syntax import parse
from matchmaker import Config, Snapshot, negotiate
from matchmaker.scheduler import Ad, MemoryStore, Scheduler, VirtualClock
from tests.support.pools import FakeExecutor
from tests.support.random_pools import NOW, RandomPool
from tests.support.small_pools import slot

CLAIM_ATTRIBUTES = (
    "RemoteUser RemoteOwner AccountingGroup ConcurrencyLimits PreemptingUser PreemptingRank".split()
)
# Ways in which an attribute comes to matter, each as a config line and a clause for the slots or for the jobs.
SIGNIFICANCE_CASES = [
    ("ADD_SIGNIFICANT_ATTRIBUTES = Project", 'TARGET[strcat("Pro", "ject")] =?= "bio"', "true"),
    ("", "true", "Wants"),
    ("", "true", 'TARGET[strcat("Entered", "CurrentState")] > 0'),
    ("", "TARGET.ProcId % 2 == 0", "true"),
    ("MODIFY_REQUEST_EXPR_REQUESTMEMORY = RequestMemory + Padding", "true", "true"),
    ("MODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus, {2})", "true", "true"),
    ("MUST_MODIFY_REQUEST_EXPRS = True", "true", "true"),
    ("SCHEDD_SLOT_WEIGHT = Padding / 100", "true", "true"),
    ("", "true", "true"),
]
# Here the negotiator is not sent an attribute that the slot reads, so the startd may refuse what it matched.
INSIGNIFICANT_CASES = [
    ("", 'TARGET[strcat("Pro", "ject")] =!= "bio"', "true"),
    ("SIGNIFICANT_ATTRIBUTES = Requirements Rank RequestCpus RequestMemory Padding", "true", "true"),
    ("REMOVE_SIGNIFICANT_ATTRIBUTES = Project", 'TARGET.Project =!= "bio"', "true"),
]


def parsed(ad):
    return {name: parse(str(value)) for name, value in ad.items()}


def empty_pool(seed, cases):
    """A random pool with one schedd, in which every slot is unclaimed and every job idle."""
    pool, random = RandomPool(seed), Random(seed)
    knob, start, requirement = cases[seed % len(cases)]
    if pool.has_consumption_policy and knob.startswith("MODIFY"):
        knob = ""  # a real startd then refuses some matches, which has a test of its own below
    slots, clusters = [], {}
    for whole in pool.slots:
        if "DynamicSlot" not in whole:
            dropped = (*CLAIM_ATTRIBUTES, "Offline", "NumDynamicSlots", "RetirementTimeRemaining")
            ad = {name: value for name, value in whole.items() if name not in dropped and "Child" not in name}
            ad |= {"State": '"Unclaimed"', "Activity": '"Idle"', "CurrentRank": 0.0}
            ad["Start"] = f"({ad['Start']}) && {start}"
            del ad["EnteredCurrentState"]
            slots.append(parsed(ad))
    for job in pool.jobs:
        ad = {name: value for name, value in job.items() if name not in ("ProcId", "GlobalJobId")}
        ad |= {"JobStatus": 1, "Wants": "Lowest < TARGET.KFlops"}
        ad["Requirements"] = f"({ad['Requirements']}) && {requirement}"
        own = {"Project": random.choice(['"bio"', '"astro"']), "Padding": random.choice([100, 3000])}
        own["Lowest"] = random.choice([0, 1500])
        clusters.setdefault(job["ClusterId"], (parsed(ad), []))[1].append(parsed(own))
    return Config.parse(f"{pool.config}{knob}\n"), slots, list(clusters.values())


def whole_ads(scheduler):
    slots, jobs = (
        [dict(ad.spelled_trees()) for ad in ads.values()] for ads in (scheduler.slots, scheduler.jobs)
    )
    return Snapshot(
        slots, jobs, scheduler._parts.accountant.ads(), scheduler.config, int(scheduler.clock.now)
    )


def first_cycle(config, slots, clusters, engine="reference"):
    """Return what `negotiate` decides, what the scheduler's own cycle does, and the scheduler afterwards."""
    clock = VirtualClock(NOW)
    executor = FakeExecutor(clock)
    scheduler = Scheduler(config, slots, clock=clock, store=MemoryStore(), executor=executor, engine=engine)
    with scheduler.transaction() as queue:
        for shared, procs in clusters:
            ads = [Ad.from_trees(proc.items()) for proc in procs]
            queue.submit(queue.new_cluster_id(), Ad.from_trees(shared.items()), ads)
    expected, cycles = negotiate(whole_ads(scheduler), engine=engine), []
    scheduler.cycle_listeners.append(cycles.append)
    scheduler.step()
    return expected, cycles[0], scheduler


def placements(result):
    return {match.job: match.slot for match in (*result.matches, *result.leftover_matches) if match.job}


def running(scheduler):
    return {str(each.job.id): each.root.name for each in scheduler.slots.values() if each.job}


def check(seeds, engine):
    started = 0
    for seed in seeds:
        expected, _, scheduler = first_cycle(*empty_pool(seed, SIGNIFICANCE_CASES), engine)
        assert running(scheduler) == placements(expected), seed
        started += len(running(scheduler))
    assert started > 2 * len(seeds)


@pytest.mark.parametrize("engine", ["reference", "compiled"])
def test_the_first_cycle_starts_the_same_jobs_on_the_same_slots(engine):
    check(range(36) if engine == "reference" else range(36, 54), engine)


def test_the_scheduler_hides_from_its_negotiator_what_a_schedd_would():
    for seed in range(24):
        expected, actual, _ = first_cycle(*empty_pool(seed, INSIGNIFICANT_CASES))
        assert [match[:6] for match in actual.matches] == [match[:6] for match in expected.matches], seed


def test_a_slot_reads_a_significant_attribute_by_a_computed_name():
    machine = slot("one", Wanted="Project", Start=parse('TARGET[Wanted] =?= "bio"'))
    shared = parsed({"Owner": '"ann"', "RequestCpus": 1, "RequestMemory": 512, "Requirements": "true"})
    procs = [parsed({"Project": '"astro"'}), parsed({"Project": '"bio"'})]
    config = Config.parse("ADD_SIGNIFICANT_ATTRIBUTES = Project")
    *_, scheduler = first_cycle(config, [machine], [(shared, procs)])
    assert running(scheduler) == {"1.1": "one"}


def test_a_startd_that_rounds_up_more_than_its_consumption_policy_refuses_the_last_matches():
    """A real 23.9.6 pool made four matches here, and started two jobs."""
    resources = {"Cpus": 4, "Memory": 8000, "MachineResources": "Cpus Memory", "PartitionableSlot": True}
    policy = parsed({"ConsumptionCpus": "TARGET.RequestCpus", "ConsumptionMemory": "TARGET.RequestMemory"})
    shared = parsed({"Owner": '"ann"', "RequestCpus": 1, "RequestMemory": 100, "Requirements": "true"})
    config = Config.parse("MODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus, {2})")
    expected, _, scheduler = first_cycle(config, [slot("big", **resources, **policy)], [(shared, [{}] * 4)])
    assert (len(expected.matches), len(running(scheduler))) == (4, 2)


@pytest.mark.long
def test_the_first_cycle_agrees_on_a_thousand_pools():
    check(range(100, 1100), "reference")


def test_a_job_that_comes_later_reads_a_device_by_its_attribute():
    devices = {"GPUs_GPU_1": '[Id = "GPU-1"; Capability = 8.0]', "AvailableGPUs": "{GPUs_GPU_1}"}
    machines = [slot("plain"), slot("with", GPUs=1, AssignedGPUs="GPU-1", **parsed(devices))]
    asks = {"Owner": '"ann"', "RequestCpus": 1, "RequestMemory": 512}
    *_, scheduler = first_cycle(Config(), machines, [(parsed(asks | {"Requirements": "false"}), [{}])])
    with scheduler.transaction() as queue:
        shared = parsed(asks | {"Requirements": "TARGET.GPUs_GPU_1.Capability > 7"})
        queue.submit(queue.new_cluster_id(), Ad.from_trees(shared.items()), [Ad()])
    scheduler.clock.now = scheduler.next_wakeup()
    scheduler.step()
    assert running(scheduler) == {"2.0": "with"}
