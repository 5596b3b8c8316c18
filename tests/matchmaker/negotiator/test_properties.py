"""What must hold in every cycle, checked on generated pools with the plain evaluator."""

import dataclasses
from collections import Counter
from random import Random

import pytest

from classad.columnar import MISSING
from classad.interpreter import reference_evaluate
from classad.syntax import parse
from matchmaker import Negotiator, Snapshot, negotiate
from tests.support.random_pools import NOW, RandomPool
from tests.support.thresholds import low_thresholds

RESOURCES = ("Cpus", "Memory", "Disk")


def random_snapshot(seed, folder):
    """Return a `RandomPool`, and its snapshot in one dialect or the other."""
    pool = RandomPool(seed)
    return pool, Snapshot.read(pool.write(folder), htcondor=("25.14", "23.9")[seed % 2])


def seeds(first, *, quick, in_all):
    """Return seeds as parameters, of which all but the first few run only with `-m long`."""
    return [pytest.param(first + n, marks=() if n < quick else pytest.mark.long) for n in range(in_all)]


def decisions(result):
    return result.matches, result.rejections, result.leftover_matches, result.submitters


def parsed_ad(ad):
    return {name.lower(): parse(str(text)) for name, text in ad.items()}


class RandomCycle:
    """A generated pool's result, beside the ads as the generator made them."""

    def __init__(self, seed, folder):
        self.pool, self.snapshot = random_snapshot(seed, folder)
        self.result = negotiate(self.snapshot, engine="compiled")
        self.slots = {slot["Name"].strip('"'): slot for slot in self.pool.slots}
        self._jobs = {job["GlobalJobId"].split("#")[1]: job for job in self.pool.jobs}
        self.started = [m for m in (*self.result.matches, *self.result.leftover_matches) if m.job]

    def job(self, match):
        return self._jobs[match.job]

    def with_victims(self, name):
        """Return a slot's ad, with the resources of the dynamic slots that it preempts added."""
        victims = [self.slots[dslot] for m in self.result.matches if m.slot == name for dslot in m.dslots]
        return self.slots[name] | {
            key: sum(s[key] for s in (self.slots[name], *victims)) for key in RESOURCES
        }


@pytest.fixture(scope="module")
def cycles(tmp_path_factory):
    return {seed: RandomCycle(seed, tmp_path_factory.mktemp("pool")) for seed in range(1000, 1150)}


def test_the_pools_have_every_kind_of_event(cycles):
    results = [cycle.result for cycle in cycles.values()]
    matches = [match for result in results for match in result.matches]
    assert {match.preemption for match in matches} == {None, "rank", "priority"}
    assert any(match.dslots for match in matches) and any(match.offline for match in matches)
    assert any(result.leftover_matches for result in results)
    reasons = {rejection.reason.split()[0] for result in results for rejection in result.rejections}
    assert reasons == {"no", "concurrency", "submitter", "PREEMPTION_REQUIREMENTS"}


def test_the_engines_agree(cycles):
    for seed, cycle in cycles.items():
        assert decisions(negotiate(cycle.snapshot, engine="reference")) == decisions(cycle.result), seed


@pytest.mark.parametrize("first", seeds(50, quick=1, in_all=8))
def test_the_paths_for_large_pools_decide_the_same(first, tmp_path):
    """The leftovers are compared too, which the recorded cycles do not hold."""
    pools = range(100 * first, 100 * first + 15)
    usual = [decisions(negotiate(random_snapshot(seed, tmp_path)[1], engine="compiled")) for seed in pools]
    with low_thresholds() as crossed:
        for seed, expected in zip(pools, usual, strict=True):
            assert decisions(negotiate(random_snapshot(seed, tmp_path)[1], engine="compiled")) == expected, (
                seed
            )
    assert crossed >= {"MIN_REQUESTS_FOR_COMPILED_TURNS", "MAX_SORTED_CANDIDATES", "MAX_CACHED_REQUESTS"}


def test_no_slot_or_job_is_given_twice(cycles):
    for seed, cycle in cycles.items():
        given = Counter(name for match in cycle.result.matches for name in (match.slot, *match.dslots))
        assert all(count == 1 or "ConsumptionCpus" in cycle.slots[name] for name, count in given.items()), (
            seed
        )
        assert len({match.job for match in cycle.started}) == len(cycle.started), seed
        assert all(cycle.job(match)["JobStatus"] == 1 for match in cycle.started), seed


def test_no_slot_is_overdrawn(cycles):
    for seed, cycle in cycles.items():
        for name in {match.slot for match in cycle.started}:
            jobs = [cycle.job(match) for match in cycle.started if match.slot == name]
            for key in RESOURCES:
                assert sum(job[f"Request{key}"] for job in jobs) <= cycle.with_victims(name)[key], (
                    seed,
                    name,
                )


def test_each_match_meets_both_requirements(cycles):
    for seed, cycle in cycles.items():
        for match in cycle.started:
            job, slot = parsed_ad(cycle.job(match)), parsed_ad(cycle.with_victims(match.slot))
            assert reference_evaluate(job["requirements"], job, slot) is True, (seed, match)
            assert reference_evaluate(slot["requirements"], slot, job) is True, (seed, match)


def test_only_occupied_slots_are_preempted_and_only_for_cause(cycles):
    for seed, cycle in cycles.items():
        for match in (match for match in cycle.result.matches if not match.dslots):
            slot = cycle.slots[match.slot]
            assert (match.preemption is not None) == ("RemoteUser" in slot), (seed, match)
            assert match.preemption != "priority" or match.preempted != match.submitter, (seed, match)
            assert not match.preemption or "CONSIDER_PREEMPTION = False" not in cycle.pool.config, (
                seed,
                match,
            )


def limits_held(ad, other):
    """Return the amount of each concurrency limit that a job or a slot names."""
    limits = reference_evaluate(parse("MY.ConcurrencyLimits"), parsed_ad(ad), parsed_ad(other))
    items = (item.strip().partition(":") for item in (limits.split(",") if isinstance(limits, str) else ()))
    return Counter({name.lower(): int(amount or 1) for name, _, amount in items})


def test_no_concurrency_limit_is_passed(cycles):
    """By the jobs that would then be running. A limit that was already passed gets no more."""
    filled = 0
    for seed, cycle in cycles.items():
        number, policy = cycle.snapshot.config.number, cycle.pool.config
        seen = [s for s in cycle.pool.slots if "SLOT_CONSTRAINT" not in policy or s["Serial"] % 7]
        evicted = {name for match in cycle.started for name in (match.slot, *match.dslots)}
        held = sum(
            (limits_held(slot, {}) for slot in seen if slot["Name"].strip('"') not in evicted), Counter()
        )
        taken = sum((limits_held(cycle.job(m), cycle.slots[m.slot]) for m in cycle.started), Counter())
        for name, amount in taken.items():
            maximum = 3 if name == "sw.x" else number(f"{name}_LIMIT", 10**6)
            assert held[name] + amount <= maximum, (seed, name)
            filled += held[name] + amount == maximum
    assert filled


@pytest.mark.parametrize("engine", ["reference", "compiled"])
@pytest.mark.parametrize("seed", seeds(2000, quick=3, in_all=12))
def test_a_negotiator_that_lives_on_forgets_what_files_no_longer_say(seed, engine, tmp_path):
    negotiator, config = Negotiator(engine=engine), random_snapshot(seed, tmp_path)[1].config
    for step, other in enumerate([seed, seed + 100, seed + 100, seed + 200, seed]):
        snapshot = dataclasses.replace(random_snapshot(other, tmp_path / str(step))[1], config=config)
        assert decisions(negotiator.cycle(snapshot)) == decisions(negotiate(snapshot, engine="reference")), (
            step
        )


def randomly_changed(table, spare, values, random):
    """Return the table as it is, or with rows dropped, one of `spare` appended, or some `values` set."""
    kind, rows = random.randrange(5), random.sample(range(len(table)), len(table) // 3)
    if kind == 0:
        return table.drop(sorted(rows))
    if kind == 1 and spare:
        return table.append(spare.pop())
    if kind == 2:
        return table
    return table.with_changes({row: random.choice(values) for row in rows})


SLOT_CHANGES = [
    {"Cpus": 2},
    {"Memory": 16384},
    {"Start": False},
    {"Start": parse("time() % 7200 < 3600")},
    {"Start": parse('TARGET.Owner != "bo"')},
    {"Rank": parse("TARGET.RequestMemory")},
    {"HasGpu": True},
    {"Lab": MISSING},
    {"State": "Unclaimed", "RemoteUser": MISSING, "RemoteOwner": MISSING, "AccountingGroup": MISSING},
    {"State": "Claimed", "RemoteUser": "cy@example.org", "RemoteOwner": "cy@example.org"},
    {"CurrentRank": 1.0},
    {"RetirementTimeRemaining": 100},
    {"ConcurrencyLimits": "db"},
]
JOB_CHANGES = [
    {"JobStatus": 1},
    {"JobStatus": 2},
    {"JobStatus": 5},
    {"JobPrio": 5},
    {"Tier": 3},
    {"Tier": MISSING},
    {"RequestMemory": 512},
    {"Owner": "bo"},
    {"Requirements": parse("time() - QDate > 5000")},
    {"Requirements": parse("TARGET.Serial % 2 == 0")},
    {"Rank": parse("-TARGET.Serial")},
    {"ConcurrencyLimits": "matlab"},
]


@pytest.mark.parametrize("engine", ["reference", "compiled"])
@pytest.mark.parametrize("seed", seeds(3000, quick=4, in_all=16))
def test_a_negotiator_that_lives_on_follows_changed_rows_and_the_clock(seed, engine, tmp_path):
    random, negotiator, whole = Random(seed), Negotiator(engine=engine), random_snapshot(seed, tmp_path)[1]
    slots, jobs = ([ads.take(slice(part, None, 3)) for part in range(3)] for ads in (whole.slots, whole.jobs))
    snapshot = dataclasses.replace(whole, slots=slots.pop(), jobs=jobs.pop().append(jobs.pop()))
    for step in range(12):
        assert decisions(negotiator.cycle(snapshot)) == decisions(negotiate(snapshot, engine="reference")), (
            step
        )
        snapshot = dataclasses.replace(
            snapshot,
            slots=randomly_changed(snapshot.slots, slots, SLOT_CHANGES, random),
            jobs=randomly_changed(snapshot.jobs, jobs, JOB_CHANGES, random),
            priorities=randomly_changed(
                snapshot.priorities, [], [{"Priority": 700.0 + step}, {"Ceiling": 2}], random
            ),
            now=snapshot.now + random.choice([0, 60, 4000]),
        )


@pytest.mark.parametrize("engine", ["reference", "compiled"])
@pytest.mark.parametrize("seed", seeds(0, quick=3, in_all=8))
def test_pools_with_no_slots_or_no_jobs(seed, engine, tmp_path):
    negotiator, whole = Negotiator(engine=engine), random_snapshot(seed, tmp_path)[1]
    for missing in (["slots"], ["jobs"], ["slots", "jobs", "priorities"]):
        result = negotiator.cycle(dataclasses.replace(whole, **dict.fromkeys(missing, ())))
        assert (result.now, result.matches, result.leftover_matches) == (NOW, [], [])
        assert "jobs" not in missing or not result.rejections
        assert decisions(negotiator.cycle(whole)) == decisions(negotiate(whole))
