"""Jobs of a workload that no machine could ever run are set aside, and all others are not."""

import re
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from classad import ExprTree
from matchmaker import Config
from matchmaker.simulator import Comparison, Variant, read_workload, refusals, screening, simulate, swept
from matchmaker.simulator.report import headline, verdict
from tests.support.simulation import NOW, busy, pool, slot, workload

WITHIN = "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory"
TWO_GPUS = {
    "MachineResources": "Cpus Memory Disk GPUs",
    "GPUs": 2,
    "AssignedGPUs": "a,b",
    "AvailableGPUs": ExprTree("{GPUs_a, GPUs_b}"),
    "GPUs_a": ExprTree('[Id = "a"; Capability = 8.0]'),
    "GPUs_b": ExprTree('[Id = "b"; Capability = 6.0]'),
}
TOO_MUCH, UNMET = "wants more {} than any slot has", "has Requirements that no machine meets"
REFUSED = "is refused by every machine that it accepts"


def machine(number=1, start="true", **more):
    ad = {
        "PartitionableSlot": True,
        "Cpus": 8,
        "Start": ExprTree(start),
        "WithinResourceLimits": ExprTree(WITHIN),
    }
    return slot(number, **ad | {"Requirements": ExprTree("START && (WithinResourceLimits)")} | more)


def obstacle(slots, job="", config=""):
    jobs = workload(f'user = "ann"; backlog = 1; run_time = "1m"; {job}')
    run = simulate(pool(slots, config), workload=jobs, hours=0.001)
    assert run.set_aside_jobs == len(run.skipped) == ("ann@x" not in run.users)
    return next(iter(run.skipped), None)


def requiring(text):
    return f"expressions = {{ Requirements = '{text}' }}"


def gpus(count, capability):
    return f"attributes = {{ RequestGPUs = {count} }}; expressions = {{ RequireGPUs = 'Capability >= {capability}' }}"


@pytest.mark.parametrize(
    ("slots", "job", "expected"),
    [
        ([machine()], "memory = 5000", TOO_MUCH.format("memory")),
        ([slot(1)], "memory = 5000", TOO_MUCH.format("memory")),
        ([machine()], "attributes = { RequestDisk = 1e9 }", TOO_MUCH.format("disk")),
        ([machine()], "attributes = { RequestGPUs = 1 }", TOO_MUCH.format("GPUs")),
        ([machine()], "attributes = { JobUniverse = 12 }", "is in a universe that takes no slot"),
        ([machine(**TWO_GPUS)], gpus(2, 7), UNMET),
        ([machine()], "attributes = { RequestBricks = 1 }", UNMET),
        ([machine(1, Memory=9000, Cpus=1), machine(2)], "cpus = 2; memory = 5000", UNMET),
        ([machine()], requiring('OpSys == "BeOS" && time() > 0'), UNMET),
        ([machine()], requiring("TARGET.Memory == 5000 || TARGET.Cpus > 8"), UNMET),
        ([machine(start='Owner == "bo"')], "", REFUSED),
        ([machine(start='User == "bo@x"')], "", REFUSED),
        ([machine(start='time() % 2 == 7 && Owner == "bo"')], "", REFUSED),
        ([machine(start='ifThenElse(TARGET.Big ?: false, time() > 0, Owner == "bo")')], "", REFUSED),
        ([machine(start="Start && Start")], "", REFUSED),
        ([machine(start="Memory > 1000")], "", REFUSED),  # its dynamic slot would have less
        (
            [machine(start=f"time() > {NOW + 60}")],
            "memory = 5000; " + requiring("true"),
            TOO_MUCH.format("memory"),
        ),
    ],
)
def test_a_job_that_can_never_run_is_set_aside(slots, job, expected):
    assert obstacle(slots, job) == expected


def test_a_job_that_is_too_large_once_it_is_rounded_is_set_aside():
    config = "MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, 3000)\nMUST_MODIFY_REQUEST_EXPRS = "
    assert obstacle([machine()], "memory = 3500", config + "True") == REFUSED
    assert obstacle([machine()], "memory = 3500", config + "False") is None


@pytest.mark.parametrize(
    ("slots", "job"),
    [
        ([machine(start=f"time() > {NOW + 9999}")], ""),
        ([machine(start=f"CurrentTime > {NOW + 9999}")], ""),
        ([machine(start='Owner == "bo" || KeyboardIdle > 900', KeyboardIdle=0)], ""),
        ([machine(start="Cpus < 4")], ""),
        ([machine(start="NumDynamicSlots > 0", NumDynamicSlots=0)], ""),
        ([machine(start="RequestGPUs > 0 || GPUs == 0", **TWO_GPUS)], ""),
        ([machine(start="PartitionableSlot =!= true || RequestCpus == 8")], ""),
        ([machine(start="SubmitterUserPrio < 900")], ""),
        ([machine(start="random(2) == 7")], ""),
        ([machine(start="TARGET.Backfill", Draining=True)], ""),
        ([machine(State="Drained", Requirements=False)], ""),
        ([machine()], requiring("time() - QDate > 600")),
        ([machine()], requiring("TARGET.Memory == 1024")),
        ([machine(**TWO_GPUS)], gpus(1, 7)),
        ([machine(1, Memory=1), machine(2, start="false"), machine(3)], ""),
        ([slot(1, Requirements=True)], "cpus = 2; " + requiring("TARGET.Cpus > 0")),
        (
            [machine(Cpus=0), slot(1, Name="slot1_1@node", DynamicSlot=True, Cpus=8, **busy("bo", 60))],
            "cpus = 8",
        ),
    ],
)
def test_a_job_that_could_run_later_is_kept(slots, job):
    assert obstacle(slots, job) is None


@pytest.mark.parametrize(
    ("bars", "allows", "expected"),
    [
        ("DB_LIMIT = 1", "DB_LIMIT = 2", "wants more of the concurrency limit db than there is"),
        ("DB_LIMIT = 0", "DB_LIMIT = 0\nCLAIM_RECYCLING_CONSIDER_LIMITS = False", "wants more of the"),
        (
            'START_VANILLA_UNIVERSE = JOB.Owner == "bo"',
            "START_VANILLA_UNIVERSE = SLOT.Cpus < 4",
            "is kept by",
        ),
        (
            "NEGOTIATOR_SLOT_CONSTRAINT = Owner =!= undefined",
            "NEGOTIATOR_SLOT_CONSTRAINT = Cpus > 0",
            "matches only",
        ),
    ],
)
def test_a_job_that_the_pools_config_bars_for_good_is_set_aside(bars, allows, expected):
    job = 'attributes = { ConcurrencyLimits = "db:2" }'
    assert obstacle([machine()], job, bars).startswith(expected)
    assert obstacle([machine()], job, allows) is None


def test_the_schedd_that_takes_the_workload_decides_with_its_own_knobs_and_ad():
    own = Config.parse("UID_DOMAIN = x\nSTART_VANILLA_UNIVERSE = JOB.Owner == SCHEDD.Favourite")
    snapshot = replace(
        pool([machine()]), schedd_configs={"s": own}, schedds=[{"Name": "s", "Favourite": "bo"}]
    )
    jobs = workload(*(f'user = "{user}"; backlog = 1; run_time = "1m"' for user in ("ann", "bo")))
    run = simulate(snapshot, workload=jobs, hours=0.1)
    assert (run.set_aside_jobs, run.users["bo@x"].completed_jobs) == (1, 1)


CLAUSES = """true; Owner == "ann"; RequestCpus > 1; Cpus >= 4; Cpus == 1; TARGET.RequestMemory < Memory / 2; GPUs == 0
    RequestGPUs > 0; TotalSlotCpus > 2; NumDynamicSlots > 0; DynamicSlot =?= true; GPUs_Capability < 7; Nobody
    time() % 120 > 50; Memory < 3000; size(ChildCpus) < 1; State == "Unclaimed"; TotalSlots > 1"""


@pytest.mark.parametrize(
    "seeds",
    [pytest.param(range(5), id="some"), pytest.param(range(5, 200), id="many", marks=pytest.mark.long)],
)
def test_no_job_that_is_set_aside_would_have_started(seeds, monkeypatch):
    """Random pools are run with every job let in. Each kind of job has an owner, and so a turn, of its own."""
    clauses, set_aside, judge = re.split(r"; |\n +", CLAUSES), set(), screening.JobScreen.obstacle
    monkeypatch.setattr(
        screening.JobScreen,
        "obstacle",
        lambda self, job: judge(self, job) and set_aside.add(job.text("Owner")),
    )

    def condition(random):
        forms = ["{} && {}", "{} || {}", "({} || {}) && {}", "({} ? {} : {})", "!({}) || {}", "{}"]
        return random.choice(forms).format(*random.choices(clauses, k=3))

    counts = Counter()
    for seed in seeds:
        random, owners = Random(seed), ["ann", "bo", "cy", "dee", "eve", "fay"]
        slots = [
            machine(number, condition(random), Cpus=random.choice([2, 8]), **random.choice([{}, TWO_GPUS]))
            for number in (1, 2)
        ]
        streams = [
            f'user = "{owner}"; backlog = 2; run_time = "3m"; start = "{random.randrange(1, 200)}s"; '
            f"cpus = {random.choice([1, 2, 4])}; memory = {random.choice([500, 2500])}; "
            + random.choice(["", gpus(1, 5), gpus(2, 7), requiring(condition(random))])
            for owner in owners
        ]
        set_aside.clear()
        users = simulate(pool(slots), workload=workload(*streams), hours=0.25).users
        started = {owner for owner in owners if users[f"{owner}@x"].waiting_jobs < 2}
        assert not started & set_aside, f"seed {seed}"
        counts.update(started=len(started), set_aside=len(set_aside))
    assert min(counts.values()) >= len(seeds)


def test_a_job_that_arrives_while_the_machine_is_full_is_kept():
    jobs = workload(
        'user = "bo"; backlog = 8; run_time = "5m"',
        'user = "ann"; backlog = 1; start = "2m"; run_time = "1m"; cpus = 8; memory = 4096',
    )
    run = simulate(pool([machine()]), workload=jobs, hours=0.5)
    assert (run.set_aside_jobs, run.pool.completed_jobs) == (0, 9)


def test_a_job_that_may_start_only_while_a_machine_drains_is_kept():
    config = "DEFRAG_DRAINING_START_EXPR = Owner == "
    assert obstacle([machine(start="false")], "", config + '"ann"') is None
    assert obstacle([machine(start="false")], "", config + '"bo"') == REFUSED


def test_oversized_jobs_of_a_trace_block_nobody_and_are_in_the_headline(tmp_path):
    kibibytes = [1 << 29] * 20 + [1024] * 40
    records = (f"{n} {n} 0 60 1 -1 -1 1 60 {each} 1 1 1 -1 -1 -1 -1 -1\n" for n, each in enumerate(kibibytes))
    (tmp_path / "trace.swf").write_text("".join(records))
    snapshot = pool([machine()])
    run = simulate(snapshot, workload=read_workload(tmp_path / "trace.swf"), hours=1)
    assert (run.pool.completed_jobs, run.as_dict()["set_aside_jobs"]) == (40, 20)
    assert "20 jobs set aside" in headline(Comparison([Variant("now", snapshot.config)], [[run]]))


def test_a_variant_that_sets_more_jobs_aside_says_so_first():
    snapshot, jobs = pool([machine()]), workload('user = "ann"; backlog = 3; run_time = "1m"')
    variants = swept([Variant("now", snapshot.config)], ["START=True,False"])
    comparison = Comparison(variants, [[simulate(snapshot, each, jobs, hours=0.1)] for each in variants])
    assert "could ever run: up to 3" in headline(comparison)
    assert verdict(comparison, 1)[0].startswith("Jobs set aside rise from 0 to 3.")


def test_the_work_is_done_once_for_each_kind_of_job_and_of_machine(monkeypatch):
    tried = []
    monkeypatch.setattr(screening, "Prover", lambda *pair: tried.append(pair) or refusals.Prover(*pair))
    machines = [machine(number, Memory=1000 + number % 2, Disk=number) for number in range(1, 50)]
    jobs = workload('user = "ann"; backlog = 100; run_time = "1m"; memory = 2000')
    assert simulate(pool(machines), workload=jobs, hours=0.001).set_aside_jobs == 100
    assert len(tried) == 2
