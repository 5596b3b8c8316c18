"""What `why` says of a job or a slot."""

import dataclasses
import json
import re

import pytest

from classad.errors import InputError
from classad.interpreter import reference_evaluate
from classad.model import Literal, is_true, substituted
from classad.syntax import parse, unparse_spaced
from matchmaker import Snapshot, negotiate
from matchmaker.explain import why
from tests.support.cases import CASES
from tests.support.small_pools import busy, jobs, pool, slot

FREE = [slot("a", Memory=2048, Os="RHEL", Fast=True), slot("b", Memory=15360, Os="Debian", Fast=False)]
PSLOT_ONLY = slot("p", PartitionableSlot=True, Start=parse("PartitionableSlot =?= true"))
GROUPS = "GROUP_NAMES = bio\nGROUP_QUOTA_bio = "


def why_with_requirements(requirements, **more):
    return why(pool(FREE, jobs(1, "ann", Requirements=parse(requirements), **more)), "1.0")


@pytest.mark.parametrize(
    ("snapshot", "job", "words"),
    [
        (pool(FREE, jobs(1, "ann", Requirements=False)), "1.0", "its Requirements accept no slot"),
        (pool(FREE, jobs(1, "ann", RequestCpus=2)), "1.0", "no slot that it accepts will accept it"),
        (pool([PSLOT_ONLY], jobs(1, "ann")), "1.0", "matched to p, but the startd refuses the claim"),
        (pool([], jobs(1, "ann")), "1.0", "the pool has no slots"),
        (pool([busy("a", "bo")], jobs(1, "ann")), "1.0", "1 refused by PREEMPTION_REQUIREMENTS"),
        (pool([busy("a", "ann")], jobs(1, "ann")), "1.0", "1 running this submitter's own jobs"),
        (pool([busy("a", "bo", RetirementTimeRemaining=9)], jobs(1, "ann")), "1.0", "retirement time"),
        (pool(FREE, jobs(1, "ann", 3)), "1.2", "went to a job ahead of it (2 to ann@x)"),
        (pool(FREE, jobs(1, "ann", 2, ConcurrencyLimits="db"), "DB_LIMIT = 1"), "1.1", "limit db reached"),
        (pool(FREE, jobs(1, "ann", 2), ann={"Ceiling": 1}), "1.1", "at its ceiling of 1"),
        (pool(FREE, jobs(1, "ann", 2), "MAX_JOBS_RUNNING = 1"), "1.1", "MAX_JOBS_RUNNING"),
        (
            pool(FREE, jobs(1, "ann", 2, AccountingGroup="bio.ann"), GROUPS + "1"),
            "1.1",
            "bio has used its quota",
        ),
        (pool(FREE, jobs(1, "ann", AccountingGroup="bio.ann"), GROUPS + "0"), "1.0", "no quota left"),
        (pool(FREE, jobs(1, "ann", 20, Requirements=False) + jobs(2, "ann")), "2.0", "first 20 jobs"),
        (pool([*FREE, slot("c")], jobs(1, "ann", 3) + jobs(2, "bo", 3), ann=500, bo=501), "1.2", "share"),
        (pool(FREE, jobs(1, "ann", JobStatus=5, HoldReason="no disk")), "1.0", "it is held (no disk)"),
        (pool(FREE, jobs(1, "ann", JobUniverse=12)), "1.0", "placed by the schedd"),
        (pool(FREE, jobs(1, "ann"), "NEGOTIATOR_JOB_CONSTRAINT = false"), "1.0", "JOB_CONSTRAINT leaves it"),
        (
            pool(FREE, jobs(1, "ann"), "NEGOTIATOR_SUBMITTER_CONSTRAINT = false"),
            "1.0",
            "SUBMITTER_CONSTRAINT",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_verdict_names_the_obstacle(snapshot, job, words):
    assert words in why(snapshot, job).verdict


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


def test_a_property_of_a_gpu_is_not_taken_for_an_attribute_that_slots_lack():
    counted = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= 1"
    explanation = why_with_requirements(counted, RequireGPUs=parse("Capability >= 8.0"))
    assert [unknown.name for unknown in explanation.unknown_names] == ["AvailableGPUs"]


def test_a_misspelled_attribute():
    explanation = why_with_requirements("TARGET.Memroy > 1000")
    assert [dataclasses.astuple(name) for name in explanation.unknown_names] == [
        ("Memroy", "slots", "Memory")
    ]
    assert dataclasses.astuple(explanation.suggestions[0]) == ("writing Memory for Memroy", 2)


def test_the_smallest_change_that_would_match():
    assert dataclasses.astuple(why_with_requirements("true", RequestMemory=20000).suggestions[0]) == (
        "RequestMemory <= 15360",
        1,
    )
    assert why_with_requirements("true", RequestMemory=15360).outcome == "matched"
    assert why_with_requirements("true", RequestMemory=15361).outcome == "idle"


def with_change(job, change):
    """Return a job's ad with the change made that a suggestion describes in words."""
    if found := re.fullmatch(r"writing (\w+) for (\w+)", change):
        right, wrong = found.groups()
        return {
            name: parse(re.sub(rf"(?i)\b{wrong}\b", right, unparse_spaced(tree)))
            for name, tree in job.items()
        }
    if found := re.fullmatch(r"(\w+) [<>]= (\d+)", change):
        return job | {found[1].lower(): Literal(int(found[2]))}
    if found := re.fullmatch(r"(.+) in place of (.+)", change):
        replacements = {found[2]: parse(found[1])}
    else:
        assert change.startswith("dropping "), change
        replacements = dict.fromkeys(re.findall(r"`(.+?)`", change), Literal(True))
    return {
        name: substituted(tree, lambda node: replacements.get(unparse_spaced(node)))
        for name, tree in job.items()
    }


def count_matching_slots(snapshot, job):
    """Count by the reference evaluator alone, on the ads as they are in the snapshot."""
    constraint = snapshot.config.expression("NEGOTIATOR_SLOT_CONSTRAINT") or Literal(True)
    start_vanilla = snapshot.config.get("START_VANILLA_UNIVERSE") or "true"
    in_schedd = parse(start_vanilla.replace("JOB.", "MY.").replace("SLOT.", "TARGET."))
    slots = [snapshot.slots.row(row) for row in range(len(snapshot.slots))]
    return sum(
        is_true(reference_evaluate(constraint, slot))
        and is_true(reference_evaluate(in_schedd, job, slot))
        and is_true(reference_evaluate(parse("MY.Requirements"), job, slot))
        and is_true(reference_evaluate(parse("MY.NegotiatorRequirements ?: MY.Requirements"), slot, job))
        for slot in slots
    )


def check_suggestions(snapshot, job_id, explanation):
    """The job matches no slot as it is, and with each change as many as the suggestion says."""
    row = next(row for row in range(len(snapshot.jobs)) if snapshot.job_ids.name(row) == job_id)
    job = {name.lower(): tree for name, tree in snapshot.jobs.row(row).spelled_trees()}
    for suggestion in explanation.suggestions:
        assert count_matching_slots(snapshot, job) == 0
        assert count_matching_slots(snapshot, with_change(job, suggestion.change)) == suggestion.matches > 0


@pytest.mark.parametrize(
    ("requirements", "attributes", "change"),
    [
        ("TARGET.Memroy > 3000", {}, "writing Memory for Memroy"),
        ("true", {"RequestMemory": 20000}, "RequestMemory <= 15360"),
        ("Memory <= Cap", {"Cap": 100}, "Cap >= 2048"),
        ("Cpus > 0 && Memory > 20000", {}, "Memory >= 15360 in place of Memory > 20000"),
        ("1000 > Memory", {}, "2048 >= Memory in place of 1000 > Memory"),
        ("Fits", {"Fits": parse('Fast && Os == "SUSE"')}, 'Os == "RHEL" in place of Os == "SUSE"'),
        ("Cpus > 0 && isUndefined(Os)", {}, "dropping `isUndefined(Os)`"),
        ("Fast && isUndefined(Os) && isString(Cpus)", {}, "dropping `isUndefined(Os)` and `isString(Cpus)`"),
    ],
)
def test_each_kind_of_suggestion_matches_as_many_slots_as_it_says(requirements, attributes, change):
    snapshot = pool(FREE, jobs(1, "ann", Requirements=parse(requirements), **attributes))
    explanation = why(snapshot, "1.0")
    assert explanation.suggestions[0].change == change
    check_suggestions(snapshot, "1.0", explanation)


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
