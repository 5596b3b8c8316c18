"""What `why` says of a job or a slot."""

import dataclasses
import json

import pytest

from classad.errors import InputError
from classad.syntax import parse
from matchmaker import Snapshot, negotiate
from matchmaker.explain import why
from tests.support.cases import CASES
from tests.support.random_pools import NOW
from tests.support.small_pools import busy, gpu_job, gpus, jobs, machine, pool, slot
from tests.support.suggestions import check_suggestions

FREE = [slot("a", Memory=2048, Os="RHEL", Fast=True), slot("b", Memory=15360, Os="Debian", Fast=False)]
PSLOT_ONLY = slot("p", PartitionableSlot=True, Start=parse("PartitionableSlot =?= true"))
FULL = machine("full", 8, [4, 4])
DRAINING = {"Draining": True, "DrainReason": "new kernel", "Requirements": False}
GPU_MACHINE = machine("g", 4, **gpus((7.5, 15000), (8.6, 10000)))
BEST_GPU_IN_USE = [GPU_MACHINE[0] | {"GPUs": 1, "AvailableGPUs": parse("{ GPUs_g0 }")}]
BO_ONLY = parse('TARGET.Owner == "bo"')
EACH_ITS_OWNER = [slot("a", Start=BO_ONLY), slot("b", Start=parse('TARGET.Owner == "cy"'))]
ROUNDING = "MUST_MODIFY_REQUEST_EXPRS = True\nMODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus, {2})"
GROUPS = "GROUP_NAMES = bio\nGROUP_QUOTA_bio = "


def why_with_requirements(requirements, **more):
    return why(pool(FREE, jobs(1, "ann", Requirements=parse(requirements), **more)), "1.0")


def one_of(slots, config="", count=1, **job):
    """Return a pool with a cluster of ann's, and the id of its last job. None takes an attribute away."""
    queue = [
        {name: value for name, value in ad.items() if value is not None}
        for ad in jobs(1, "ann", count, **job)
    ]
    return pool(slots, queue, config), f"1.{count - 1}"


VERDICTS = {
    "which is free": ("starts", *one_of(FREE)),
    "is matched in the next cycle: it gets a by rank preemption, evicting bo@x, once": (
        "starts",
        *one_of(
            [busy("a", "bo", Rank=1, RetirementTimeRemaining=80000)],
            "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True",
        ),
    ),
    "is held: no disk": ("held", *one_of(FREE, JobStatus=5, HoldReason="no disk.")),
    "is running": ("running", *one_of(FREE, JobStatus=2)),
    "is not known here": (None, *one_of(FREE, JobUniverse=12)),
    # Broken
    "RequestMemory is an error, since `max(1500, MemoryUsage)` is one": (
        "broken",
        *one_of(
            FREE, RequestMemory=parse("isUndefined(MemoryUsage) ? 9 : max(1500, MemoryUsage)"), MemoryUsage=17
        ),
    ),
    "RequestMemory is undefined, since there is no Need": (
        "broken",
        *one_of(FREE, RequestMemory=parse("2 * Need")),
    ),
    'RequestMemory is "4 GB", which is no number': ("broken", *one_of(FREE, RequestMemory="4 GB")),
    "it has no RequestCpus": ("broken", *one_of(FREE, RequestCpus=None)),
    "it has no Requirements": ("broken", *one_of(FREE, Requirements=None)),
    'since `Memory > "4G"` is one': ("broken", *one_of(FREE, Requirements=parse('Fast && Memory > "4G"'))),
    "an error in every device": ("broken", *one_of(GPU_MACHINE, **gpu_job('Capability > "8"'))),
    "whose name has a blank": ("broken", *one_of(FREE, AccountingGroup="ann lee")),
    # Never
    "its own `MY.Requirements`, which is false": ("never", *one_of(FREE, Requirements=False)),
    "the pool has no slots": ("never", *one_of([])),
    "it asks for 2 cores, and the largest machine has 1": ("never", *one_of(FREE, RequestCpus=2)),
    "204,800 MB of memory, and the largest machine has 8,192": ("never", *one_of(FULL, RequestMemory=204800)),
    "the largest machine that otherwise suits it has 2,048": (
        "never",
        *one_of(FREE, RequestMemory=4000, Requirements=parse("Fast")),
    ),
    'suits it has any; `TARGET.Owner == "bo"` rules out the one machine with enough': (
        "never",
        *one_of(
            [slot("g", GPUs=1, Start=BO_ONLY), slot("c")],
            RequestGPUs=1,
            Requirements=parse("GPUs >= RequestGPUs"),
        ),
    ),
    "all refuse it; 1 of them requires": ("never", *one_of(EACH_ITS_OWNER)),
    "it asks for 1 GPU, and no machine has any": (
        "never",
        *one_of(FREE, RequestGPUs=1, Requirements=parse("TARGET.GPUs >= RequestGPUs")),
    ),
    "Capability >= 9.0, and the best GPU has 8.6": (
        "never",
        *one_of(GPU_MACHINE, **gpu_job("Capability >= 9.0")),
    ),
    "GlobalMemoryMb >= 24000 (`GlobalMemoryMb >= GPUsMinMemory`), and the best GPU has 15000": (
        "never",
        *one_of(
            GPU_MACHINE, GPUsMinMemory=24000, **gpu_job("Capability >= 7 && GlobalMemoryMb >= GPUsMinMemory")
        ),
    ),
    "no GPU meets `Capability > 8` and `GlobalMemoryMb > 12000` together": (
        "never",
        *one_of(GPU_MACHINE, **gpu_job("Capability > 8 && GlobalMemoryMb > 12000")),
    ),
    "no device has Capabilty (but there is Capability)": (
        "never",
        *one_of(GPU_MACHINE, **gpu_job("Capabilty > 8")),
    ),
    "2 GPUs with `Capability > 8`, and no machine has more than 1 such": (
        "never",
        *one_of(GPU_MACHINE, **gpu_job("Capability > 8") | {"RequestGPUs": 2}),
    ),
    'the pool\'s have "g0" or "g1"': (
        "never",
        *one_of(machine("g", 4, **gpus((8, 9), (8, 9))), **gpu_job('Id == "g2"')),
    ),
    "as `GPUsMinCapability` is undefined": (
        "never",
        *one_of(GPU_MACHINE, **gpu_job("Capability >= GPUsMinCapability")),
    ),
    "stand, even on an empty machine: the one": (
        "never",
        *one_of([slot("a", Start=parse("SubmitterUserPrio < 9"))]),
    ),
    '(their Os is "Debian" or "RHEL")': ("never", *one_of(FREE, Requirements=parse('Os == "SUSE"'))),
    "(Os is the job's own": ("never", *one_of(FREE, Os="x", Requirements=parse('Os == "RHEL"'))),
    "requires `START`, which is false": ("never", *one_of([slot("a", Start=False)])),
    "START_VANILLA_UNIVERSE, `MY.RequestCpus > 1`": (
        "never",
        *one_of(FREE, "START_VANILLA_UNIVERSE = JOB.RequestCpus > 1"),
    ),
    "the dynamic slot that it would carve does not accept": ("never", *one_of([PSLOT_ONLY])),
    "no longer fits once MODIFY_REQUEST_EXPR": ("never", *one_of(machine("m", 3), ROUNDING, RequestCpus=3)),
    "as things stand": ("never", *one_of([slot("a", Start=parse("KeyboardIdle > 900"), KeyboardIdle=3)])),
    "does not count that as significant": (
        "never",
        *one_of([slot("a", Start=parse("TARGET.Lab == 1"))], "REMOVE_SIGNIFICANT_ATTRIBUTES = Lab", Lab=1),
    ),
    # Hidden, and draining
    "JOB_CONSTRAINT = false leaves out this job": (
        "hidden",
        *one_of(FREE, "NEGOTIATOR_JOB_CONSTRAINT = false"),
    ),
    "SUBMITTER_CONSTRAINT = false leaves out ann@x": (
        "hidden",
        *one_of(FREE, "NEGOTIATOR_SUBMITTER_CONSTRAINT = false"),
    ),
    "SLOT_CONSTRAINT = Fast leaves out the one machine": (
        "hidden",
        *one_of(FREE, "NEGOTIATOR_SLOT_CONSTRAINT = Fast", RequestMemory=4000),
    ),
    "is draining (new kernel)": (
        "draining",
        *one_of([*machine("m", 8, [2], **DRAINING), *FREE], RequestCpus=4),
    ),
    # Busy
    "waits for a machine to wake": ("busy", *one_of([slot("a", Offline=True)])),
    "the one machine in service that": ("busy", *one_of([*FULL, *machine("d", 8, **DRAINING)])),
    "has 2 cores free, and it asks for 8": ("busy", *one_of(machine("m", 8, [1] * 6), RequestCpus=8)),
    "has 0 cores free": ("busy", *one_of(FULL, "NEGOTIATOR_SLOT_CONSTRAINT = Cpus > 0")),
    "only by dynamic slots": ("busy", *one_of(FULL[1:2], RequestCpus=8)),
    "too few of the GPUs that it accepts free": (
        "busy",
        *one_of(BEST_GPU_IN_USE, **gpu_job("Capability > 8")),
    ),
    "does not match it while other jobs are there": (
        "busy",
        *one_of(machine("m", 8, [1], Start=parse("(NumDynamicSlots ?: 0) == 0"))),
    ),
    "1 refused by PREEMPTION_REQUIREMENTS": ("busy", *one_of([busy("a", "bo")])),
    "1 running this submitter's own jobs": ("busy", *one_of([busy("a", "ann")])),
    "retirement time": ("busy", *one_of([busy("a", "bo", RetirementTimeRemaining=9)])),
    "not matching it while claimed": (
        "busy",
        *one_of([busy("a", "bo", Start=parse("LoadAvg < 0.3"), LoadAvg=1.1, CondorLoadAvg=1.0)]),
    ),
    "go to other jobs first (2 to ann@x)": ("busy", *one_of(FREE, count=3)),
    "NEGOTIATOR_SLOT_CONSTRAINT hides 1 more": (
        "busy",
        *one_of(FREE, "NEGOTIATOR_SLOT_CONSTRAINT = Fast", 2),
    ),
    "a job with a concurrency limit may not use leftovers": (
        "busy",
        *one_of(machine("m", 8), "QUICK_LIMIT = 10", 4, ConcurrencyLimits="quick"),
    ),
    "LEFTOVERS is off": ("busy", *one_of(machine("m", 8), "CLAIM_PARTITIONABLE_LEFTOVERS = False", 2)),
    "only the submitter that has won a slot": (
        "busy",
        pool(machine("m", 8), jobs(1, "ann") + jobs(2, "bo"), ann=500, bo=900),
        "2.0",
    ),
    # Limits, quotas, shares and offers
    "limit db, which is 1, with 1 in use": (
        "limit",
        *one_of(FREE, "DB_LIMIT = 1", 2, ConcurrencyLimits="db"),
    ),
    "which has only 1 in all": ("limit", *one_of(FREE, "DB_LIMIT = 1", ConcurrencyLimits="db:2")),
    "limit rhel": ("limit", *one_of(FREE[:1], "RHEL_LIMIT = 0", ConcurrencyLimits=parse("TARGET.Os"))),
    "is charged 1 more in this cycle, of a quota of 1": (
        "quota",
        *one_of(FREE, GROUPS + "1", 2, AccountingGroup="bio.ann"),
    ),
    "uses 0 cores of a quota of 0": ("quota", *one_of(FREE, GROUPS + "0", AccountingGroup="bio.ann")),
    "users in no other": (
        "quota",
        pool(FREE, jobs(1, "ann") + jobs(2, "bo", 2, AccountingGroup="bio.bo"), GROUPS + "2"),
        "1.0",
    ),
    "is part of bio, which with its subgroups": (
        "quota",
        pool(
            [busy("x", "bo", AccountingGroup="bio.bo@x", Cpus=2), *FREE],
            jobs(1, "ann", AccountingGroup="bio.sea.ann"),
            "GROUP_NAMES = bio, bio.sea\nGROUP_QUOTA_bio = 2\nGROUP_QUOTA_bio.sea = 2",
        ),
        "1.0",
    ),
    "has a ceiling of 1": ("share", pool(FREE, jobs(1, "ann", 2), ann={"Ceiling": 1}), "1.1"),
    "ann@x uses 0 cores and is charged 1 more in this cycle, and its share is 1 at": (
        "share",
        pool(FREE, jobs(1, "ann", 3) + jobs(2, "bo", 3), ann=500, bo=500),
        "1.2",
    ),
    "MAX_JOBS_RUNNING = 1": ("offers", *one_of(FREE, "MAX_JOBS_RUNNING = 1", 2)),
    "is at MAX_JOBS_RUNNING = 2": ("offers", *one_of(machine("m", 8), "MAX_JOBS_RUNNING = 2", 5)),
    "has a ceiling of 2; the slots that it could have count for more": (
        "share",
        pool(machine("m", 8), jobs(1, "ann"), ann={"Ceiling": 2}),
        "1.0",
    ),
    "of a quota of 0, and": ("quota", *one_of(FULL, GROUPS + "0", AccountingGroup="bio.ann")),
    "limit debian, which has only 0": (
        "limit",
        *one_of(
            FREE, "RHEL_LIMIT = 0\nDEBIAN_LIMIT = 0", RequestMemory=4000, ConcurrencyLimits=parse("TARGET.Os")
        ),
    ),
    "it needs inf of": ("limit", *one_of(FREE, ConcurrencyLimits="a:1e999")),
    "cooling down": ("offers", *one_of(FREE, JobCoolDownExpiration=NOW + 60)),
    "first 20 jobs": ("offers", pool(FREE, jobs(1, "ann", 20, Requirements=False) + jobs(2, "ann")), "2.0"),
}


@pytest.mark.parametrize("words", VERDICTS)
def test_the_first_sentence_gives_the_cause(words):
    cause, snapshot, job = VERDICTS[words]
    explanation = why(snapshot, job)
    assert (explanation.cause, words in explanation.verdict) == (cause, True), explanation.verdict


@pytest.mark.parametrize(
    ("state", "outcome", "words"),
    [
        ({}, "running", "keeps running"),
        ({"State": "Preempting", "Activity": "Vacating"}, "evicted", "is being evicted"),
        ({"Activity": "Retiring", "PreemptingUser": "cy@x"}, "running", "is to be evicted for cy@x"),
        (
            {"Draining": True, "RetirementTimeRemaining": 60},
            "running",
            "is draining, once the running job's retirement",
        ),
        ({"Activity": "Suspended"}, "running", "stays suspended"),
        ({"Activity": "Idle"}, "idle", "is claimed and runs no job"),
    ],
)
def test_what_a_startd_has_begun_is_told_of_its_job(state, outcome, words):
    explanation = why(*one_of([busy("a", "ann", **state)], JobStatus=2, RemoteHost="a"))
    assert (explanation.cause, explanation.outcome, words in explanation.verdict) == (
        "running",
        outcome,
        True,
    )


def test_a_submitters_charges_at_two_schedds_are_added_up():
    queue = [ad | {"GlobalJobId": f"{schedd}#1.0#1"} for schedd in "pq" for ad in jobs(1, "ann")]
    assert any("is charged 2 more" in line for line in why(pool(FREE, queue), "p#1.0").details)


def test_machines_are_counted_as_if_empty():
    slots = [*FULL, *machine("d", 8, [2], **DRAINING), *machine("h", 8, Wing="west"), *machine("small", 2)]
    counts = why(*one_of(slots, 'NEGOTIATOR_SLOT_CONSTRAINT = Wing =!= "west"', RequestCpus=8)).machines
    assert dataclasses.asdict(counts) == {"in_pool": 4, "could_run": 3, "hidden": 1, "draining": 1}


@pytest.mark.parametrize(
    ("start", "job", "absent"),
    [
        (
            "isUndefined(Sites) || stringListMember(SiteName, Sites)",
            {"Sites": "n"},
            ["SiteName slots", "SiteName job"],
        ),
        ("MY.SiteName =?= TARGET.Site", {"Site": "n"}, ["SiteName slots"]),
        ("TARGET.WantLab =?= true", {}, ["WantLab job"]),
        ("TARGET.WantLab =?= true", {"WantLabb": True}, ["WantLab job WantLabb"]),
        ("TARGET.WantLab =?= true", {"WantLabb": False}, ["WantLab job"]),
        ("(TARGET.RequestGPUs ?: 0) > 0", {}, ["RequestGPUs job"]),
        ("TARGET.Optional =?= undefined && Cpus > 5", {}, []),
        ("true", {"RequestMemory": parse("2 * MemoryUsage")}, ["MemoryUsage job"]),
        ("true", {"Requirements": parse("HasFpga =?= true")}, ["HasFpga slots"]),
        ("true", {"Requirements": parse("Memory >= RequestMemroy")}, ["RequestMemroy job RequestMemory"]),
        ("true", {"Requirements": parse("TARGET.Memroy > 99999")}, ["Memroy slots"]),
    ],
)
def test_an_absent_attribute_is_named_on_its_side_with_a_spelling_that_helps(start, job, absent):
    names = why(*one_of([slot("a", Start=parse(start))], **job)).unknown_names
    assert [" ".join(filter(None, dataclasses.astuple(name))) for name in names] == absent


def test_a_victims_run_time_is_its_own():
    slots = machine("m", 4, [2, 2], Rank=parse("TARGET.Tier ?: 0"), EnteredCurrentState=NOW - 900)
    slots[1:] = [ad | {"TotalJobRunTime": seconds} for ad, seconds in zip(slots[1:], (7200, 60), strict=True)]
    eviction = why(*one_of(slots, "ALLOW_PSLOT_PREEMPTION = True", RequestCpus=4, Tier=5)).eviction
    assert "(the oldest of these has run for 7,200 s)" in eviction.protections[0]


def test_each_clause_is_counted_alone_and_as_the_only_obstacle():
    clauses = {
        c.text: (c.side, c.passes, c.only_obstacle)
        for c in why_with_requirements("Fast", RequestMemory=4000).clauses
    }
    assert clauses["Fast"] == ("job", 1, 1)
    assert clauses["TARGET.RequestMemory <= MY.Memory"] == ("slot", 1, 1)
    assert clauses["TARGET.RequestCpus <= MY.Cpus"] == ("slot", 2, 0)


def test_clauses_that_conflict():
    assert why_with_requirements('Fast && Cpus > 0 && Os == "Debian"').conflicts == [
        ["Fast", 'Os == "Debian"']
    ]


def test_the_starts_of_different_machines_are_in_no_conflict():
    assert why(*one_of(EACH_ITS_OWNER)).conflicts == []


@pytest.mark.parametrize(("other_cores", "cause"), [(8, "draining"), (64, "never")])
def test_a_hidden_start_is_guessed_only_from_machines_of_the_same_size(other_cores, cause):
    slots = machine("d", 64, Start=False, **DRAINING) + machine("other", other_cores, Start=BO_ONLY)
    explanation = why(*one_of(slots, RequestCpus=32))
    assert explanation.cause == cause and "can never" not in explanation.verdict
    assert any("rests on a guess" in line for line in explanation.details) == (cause == "never")


@pytest.mark.parametrize(
    ("start", "job", "may_change"),
    [
        ("MY.Cpus <= 4 || TARGET.RequestCpus >= 8", {}, True),
        ("(NumDynamicSlots ?: 1) > 0", {}, True),
        ("true", {"Requirements": parse("TARGET.Cpus < 3")}, True),
        ("TARGET.RequestMemory <= MY.Memory / 2", {"RequestMemory": 5000}, False),
        ("true", {"RequestCpus": 9}, False),
    ],
)
def test_never_is_not_for_good_if_a_partly_used_machine_would_do(start, job, may_change):
    verdicts = [why(*one_of(machine("m", 8, used, Start=parse(start)), **job)) for used in ([8], [6])]
    assert ("as things stand" in verdicts[0].verdict, verdicts[1].cause == "starts") == (
        may_change,
        may_change,
    )


def test_the_funnel_says_how_many_slots_the_negotiator_does_not_see():
    first = why(*one_of(FREE, "NEGOTIATOR_SLOT_CONSTRAINT = Fast")).funnel[0]
    assert (first.slots, first.note) == (1, "the negotiator does not see 1 more")


def test_a_property_of_a_gpu_is_not_taken_for_an_attribute_that_slots_lack():
    counted = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= 1"
    explanation = why_with_requirements(counted, RequireGPUs=parse("Capability >= 8.0"))
    assert [unknown.name for unknown in explanation.unknown_names] == ["AvailableGPUs"]


def test_a_slot_shows_each_part_with_its_value():
    parts = why(pool(FREE, jobs(1, "ann", RequestMemory=4000)), "1.0", "a").annotated[
        "The slot's Requirements"
    ]
    assert ("TARGET.RequestMemory <= MY.Memory", "false") in [(part.text, part.value) for part in parts]


def test_a_victim_is_found_by_its_job_or_its_slot():
    queue = jobs(1, "ann") + jobs(2, "bo", JobStatus=2, RemoteHost="a")
    snapshot = pool(
        [busy("a", "bo"), busy("b", "ann")], queue, "PREEMPTION_REQUIREMENTS = True", ann=500, bo=1e6
    )
    snapshot = dataclasses.replace(snapshot, slots=snapshot.slots.append([slot("c", Start=False)]))
    for explanation in (why(snapshot, "2.0"), why(snapshot, slot="a")):
        eviction = explanation.eviction
        assert (explanation.outcome, eviction.cause, eviction.victim) == ("evicted", "priority", "bo@x")
        assert "PREEMPTION_REQUIREMENTS = true allowed it" in eviction.because
        assert any(line.startswith("PREEMPTION_REQUIREMENTS = False") for line in eviction.protections)
    assert why(snapshot, slot="b").outcome == "running"


def test_one_id_at_two_schedds():
    snapshot = pool(FREE[:1], jobs(1, "ann", GlobalJobId="p#1.0#1") + jobs(1, "ann", GlobalJobId="q#1.0#1"))
    with pytest.raises(InputError, match=r"say which, as in p#1\.0"):
        why(snapshot, "1.0")
    assert [why(snapshot, job).outcome for job in ("p#1.0", "q#1.0")] == ["matched", "idle"]


def check_against_htcondor(case, folder, max_jobs):
    """The outcome that `why` gives for a job or a slot is the one that was recorded."""
    dialect, recorded = next(iter(case.outcomes.items()))
    snapshot = Snapshot.read(case.write(folder), htcondor=dialect)
    won = {match["job"]: match for match in recorded["matches"]}
    result = negotiate(snapshot)
    # The recordings end with the cycle, so they do not have what the startds then do.
    fitted = {match.job for match in result.leftover_matches}
    refused = {refusal.match.job for refusal in result.refused_matches}
    for ad in case.jobs[:: -(-len(case.jobs) // max_jobs)]:
        job = f"{ad['ClusterId']}.{ad['ProcId']}"
        explanation = why(snapshot, job)
        json.dumps(dataclasses.asdict(explanation))
        assert (explanation.outcome == "matched") == (job in won.keys() - refused | fitted), (
            explanation.verdict
        )
        counts = [stage.slots for stage in explanation.funnel]
        assert counts == sorted(counts, reverse=True), (explanation.verdict, counts)
        if explanation.cause == "never":
            check_suggestions(snapshot, job, explanation)
        if job in won:
            assert won[job]["slot"] in explanation.verdict
            assert (explanation.eviction and explanation.eviction.cause) == won[job]["preemption"]
    evicted = {name for m in recorded["matches"] if m["preemption"] for name in m.get("dslots", [m["slot"]])}
    for ad in [ad for ad in case.slots if "RemoteUser" in ad][: max_jobs // 2]:
        name = ad["Name"].strip('"')
        assert (why(snapshot, slot=name).outcome == "evicted") == (name in evicted), name


@pytest.mark.parametrize("name", list(CASES)[::15])
def test_verdicts_on_some_recorded_cycles(name, tmp_path):
    check_against_htcondor(CASES[name], tmp_path, 4)


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_verdicts_on_every_recorded_cycle(name, tmp_path):
    check_against_htcondor(CASES[name], tmp_path, 10)
