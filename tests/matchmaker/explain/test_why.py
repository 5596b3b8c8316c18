import dataclasses
import json

import pytest

from classad.errors import InputError
from classad.syntax import parse
from matchmaker import Snapshot, negotiate
from matchmaker.explain import why
from tests.support.cases import CASES
from tests.support.small_pools import busy, jobs, pool, slot

FREE = [slot("a", Memory=2048, Os="RHEL", Fast=True), slot("b", Memory=15360, Os="Debian", Fast=False)]
GROUPS = "GROUP_NAMES = bio\nGROUP_QUOTA_bio = "


def needing(requirements, **more):
    return why(pool(FREE, jobs(1, "ann", Requirements=parse(requirements), **more)), "1.0")


@pytest.mark.parametrize(
    ("snapshot", "job", "words"),
    [
        (pool(FREE, jobs(1, "ann", Requirements=False)), "1.0", "its Requirements accept no slot"),
        (pool(FREE, jobs(1, "ann", RequestCpus=2)), "1.0", "no slot that it accepts will accept it"),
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
        c.text: (c.side, c.passes, c.only_obstacle) for c in needing("Fast", RequestMemory=4000).clauses
    }
    assert clauses["Fast"] == ("job", 1, 1)
    assert clauses["TARGET.RequestMemory <= MY.Memory"] == ("slot", 1, 1)
    assert clauses["TARGET.RequestCpus <= MY.Cpus"] == ("slot", 2, 0)


def test_clauses_that_conflict():
    assert needing('Fast && Cpus > 0 && Os == "Debian"').conflicts == [["Fast", 'Os == "Debian"']]


def test_a_misspelled_attribute():
    explanation = needing("TARGET.Memroy > 1000")
    assert [dataclasses.astuple(name) for name in explanation.unknown_names] == [
        ("Memroy", "slots", "Memory")
    ]
    assert dataclasses.astuple(explanation.suggestions[0]) == ("writing Memory for Memroy", 2)


def test_the_smallest_change_that_would_match():
    assert dataclasses.astuple(needing("true", RequestMemory=20000).suggestions[0]) == (
        "RequestMemory <= 15360",
        1,
    )
    assert needing("true", RequestMemory=15360).outcome == "matched"
    assert needing("true", RequestMemory=15361).outcome == "idle"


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


def check_against_htcondor(case, folder, most_jobs):
    """The outcome that `why` gives for a job or a slot is the one that was recorded."""
    dialect, recorded = next(iter(case.outcomes.items()))
    snapshot = Snapshot.read(case.write(folder), htcondor=dialect)
    won = {match["job"]: match for match in recorded["matches"]}
    fitted = {match.job for match in negotiate(snapshot).leftover_matches}
    for ad in case.jobs[:: -(-len(case.jobs) // most_jobs)]:
        job = f"{ad['ClusterId']}.{ad['ProcId']}"
        explanation = why(snapshot, job)
        json.dumps(dataclasses.asdict(explanation))
        assert (explanation.outcome == "matched") == (job in won or job in fitted), explanation.verdict
        counts = [stage.slots for stage in explanation.funnel]
        assert counts == sorted(counts, reverse=True), (explanation.verdict, counts)
        assert all(suggestion.matches > 0 for suggestion in explanation.suggestions)
        if job in won:
            assert won[job]["slot"] in explanation.verdict
            assert (explanation.eviction and explanation.eviction.cause) == won[job]["preemption"]
    evicted = {name for m in recorded["matches"] if m["preemption"] for name in m.get("dslots", [m["slot"]])}
    for ad in [ad for ad in case.slots if "RemoteUser" in ad][: most_jobs // 2]:
        name = ad["Name"].strip('"')
        assert (why(snapshot, slot=name).outcome == "evicted") == (name in evicted), name


@pytest.mark.parametrize("name", list(CASES)[::15])
def test_verdicts_on_some_recorded_cycles(name, tmp_path):
    check_against_htcondor(CASES[name], tmp_path, 4)


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_verdicts_on_every_recorded_cycle(name, tmp_path):
    check_against_htcondor(CASES[name], tmp_path, 10)
