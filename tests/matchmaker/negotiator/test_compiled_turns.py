"""The compiled turn decides as the plain one does, on generated pools with every feature."""

import dataclasses
import math
from collections import Counter
from random import Random
from unittest import mock

import pytest

from benchmarks.pools import write_pool
from classad.syntax import parse
from matchmaker import Snapshot, negotiate
from matchmaker.negotiator import thresholds
from matchmaker.negotiator.turns import CompiledTurns, PlainTurns, RequestBatches, request_batches
from matchmaker.negotiator.turns import compiled as compiled_turns
from matchmaker.negotiator.turns.kernel import serve_turn
from tests.support.random_pools import RandomPool
from tests.support.small_pools import jobs, pool, slot
from tests.support.thresholds import low_thresholds

# Each of these makes a whole cycle plain.
UNCOVERED = (
    "ResourcesInUse",
    "IGNORE_JOB_RANKS",
    "GLOBAL_JOB_PRIOS",
    "COUNTS = False",
    "PSLOT_PREEMPTION",
)
EXTRA_CONFIG = [
    "ADD_SIGNIFICANT_ATTRIBUTES = ClusterId, ProcId",
    "MAX_CONCURRENT_UPLOADS_PER_USER = 2",
    "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = False",
    "NEGOTIATOR_POST_JOB_RANK = 0\nPREEMPTION_RANK = Cpus",  # so that names settle ties
    "NEGOTIATOR_PRE_JOB_RANK = (TARGET.RequestMemory - MY.Memory) / 1000",
    'PREEMPTION_REQUIREMENTS = SubmitterAutoregroup || SubmitterNegotiatingGroup == "bio"',
]
EXTRA_SLOT_ATTRS = [
    {"Start": "TARGET.RequestCpus > 1 || TARGET.ProcId % 3 == 1"},
    {"Start": "(TARGET.SubmitterUserPrio ?: 0) < 20000"},
    {"Rank": "(TARGET.SubmitterUserPrio ?: 5000) / 10000"},
    {"NegotiatorRequirements": "TARGET.Tier =!= 1"},
    {"SlotWeight": "Cpus * 0.1 + Memory / 3000.0"},
    {"ConcurrencyLimits": '"db"'},
]


def stirred_pool(seed):
    """Return a `RandomPool` with more of what only one kind of turn might get wrong."""
    pool, random = RandomPool(seed), Random(seed)
    if seed % 5:
        lines = pool.config.splitlines(keepends=True)
        pool.config = "".join(line for line in lines if not any(knob in line for knob in UNCOVERED))
    pool.config += "".join(f"{lines}\n" for lines in EXTRA_CONFIG if random.random() < 0.25)
    for attrs in EXTRA_SLOT_ATTRS:
        if random.random() < 0.2:
            for ad in pool.slots[:: random.randint(1, 3)]:
                ad |= attrs
    return pool


def decide(snapshot, *, compiled):
    with mock.patch.object(thresholds, "MIN_REQUESTS_FOR_COMPILED_TURNS", 0 if compiled else math.inf):
        result = negotiate(snapshot, engine="compiled")
    return (
        result.matches,
        result.rejections,
        result.leftover_matches,
        result.refused_matches,
        result.stats.spins,
    )


@pytest.fixture
def calls(monkeypatch):
    """Counts the turns of each kind, and how often the compiled ones need requests from further down."""
    counts = Counter()
    monkeypatch.setattr(compiled_turns, "_serve_turn", serve_turn)  # which checks the types of its arguments

    def count(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *args: counts.update([f"{owner.__name__}.{name}"]) or method(*args)
        )

    count(PlainTurns, "run")
    count(CompiledTurns, "run")
    count(RequestBatches, "reach_further")
    return counts


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(100, 1500, 100))]
)
def test_the_two_turns_agree_on_random_pools(first, tmp_path, calls):
    compiled_calls, reached_further = Counter(), 0
    for seed in range(first, first + 100):
        snapshot = Snapshot.read(stirred_pool(seed).write(tmp_path), htcondor=("25.14", "23.9")[seed % 2])
        expected = decide(snapshot, compiled=False)
        calls.clear()
        assert decide(snapshot, compiled=True) == expected, seed
        if calls["CompiledTurns.run"]:
            compiled_calls += calls
            with low_thresholds(), mock.patch.object(request_batches, "TURNS_AHEAD", 1 / 64):
                assert decide(snapshot, compiled=True) == expected, seed
            reached_further += calls["RequestBatches.reach_further"]
    assert compiled_calls["CompiledTurns.run"] > 2 * compiled_calls["PlainTurns.run"] > 0
    assert reached_further


@pytest.mark.parametrize("htcondor", ["25.14", "23.9"])
@pytest.mark.parametrize("kind", ["campus", "bespoke", "groups", "cluster", "shapes"])
def test_the_benchmark_pools_need_no_plain_turn(kind, htcondor, tmp_path, calls):
    snapshot = Snapshot.read(write_pool(kind, tmp_path, scale=0.06, seed=5), htcondor=htcondor)
    compiled = decide(snapshot, compiled=True)
    assert calls["CompiledTurns.run"] and not calls["PlainTurns.run"]
    assert compiled[0] and compiled == decide(snapshot, compiled=False)


def test_slots_with_their_own_shapes_are_matched_as_by_the_reference_evaluator(tmp_path):
    snapshot = Snapshot.read(write_pool("shapes", tmp_path, scale=0.08))
    result = negotiate(snapshot, engine="compiled")
    assert result.matches and not result.stats.reference_evaluations
    assert result.outcome() == negotiate(snapshot, engine="reference").outcome()


@pytest.mark.parametrize("max_bytes", [0, 20_000, 60_000])
def test_requests_that_do_not_fit_one_batch(max_bytes, tmp_path, monkeypatch, calls):
    snapshot = Snapshot.read(write_pool("campus", tmp_path, scale=0.06))
    expected = decide(snapshot, compiled=False)
    monkeypatch.setattr(thresholds, "MIN_BATCH_BYTES", max_bytes)
    monkeypatch.setattr(thresholds, "BATCH_BYTES_PER_SLOT", 0)
    calls.clear()
    assert decide(snapshot, compiled=True) == expected
    assert (calls["PlainTurns.run"] == calls["CompiledTurns.run"]) == (max_bytes == 0)


def test_only_the_queue_that_draws_random_numbers_is_handed_back(tmp_path, calls):
    snapshot = Snapshot.read(write_pool("campus", tmp_path, scale=0.06))
    changed = snapshot.jobs.with_changes({0: {"Rank": parse("random(1)")}})
    snapshot = dataclasses.replace(snapshot, jobs=changed)
    compiled = decide(snapshot, compiled=True)
    assert 0 < calls["PlainTurns.run"] <= compiled[-1] < calls["CompiledTurns.run"]
    assert compiled == decide(snapshot, compiled=False)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("own", "second"), [(1, "1.1"), (1e6, None)])
def test_the_schedd_sees_a_jobs_own_submitter_attribute(own, second, compiled):
    slots = [slot(name, Start=parse("TARGET.SubmitterUserPrio < 1000")) for name in "ab"]
    queue = jobs(1, "ann", 2, SubmitterUserPrio=own)
    matches, *_ = decide(
        pool(slots, queue, "ADD_SIGNIFICANT_ATTRIBUTES = SubmitterUserPrio"), compiled=compiled
    )
    assert [match.job for match in matches] == ["1.0", second]


@pytest.mark.parametrize("compiled", [False, True])
def test_a_job_whose_priority_is_not_a_number_is_offered(compiled):
    matches, *_ = decide(pool([slot("a")], jobs(1, "ann", JobPrio=math.nan)), compiled=compiled)
    assert [match.job for match in matches] == ["1.0"]


def test_no_queue_is_evaluated_again_for_want_of_memory(tmp_path, monkeypatch):
    snapshot = Snapshot.read(write_pool("groups", tmp_path, scale=0.06))
    ranks = [parse(f"Memory * {row}") for row in range(len(snapshot.jobs))]
    snapshot = dataclasses.replace(snapshot, jobs=snapshot.jobs.with_columns({"Rank": ranks}))
    expected, evaluated, evaluate = decide(snapshot, compiled=False), Counter(), RequestBatches._evaluate
    monkeypatch.setattr(thresholds, "MIN_BATCH_BYTES", 1 << 20)
    monkeypatch.setattr(thresholds, "BATCH_BYTES_PER_SLOT", 0)
    monkeypatch.setattr(
        RequestBatches, "_evaluate", lambda self, queues: evaluate(self, queues) or evaluated.update(queues)
    )
    assert decide(snapshot, compiled=True) == expected
    assert set(evaluated.values()) == {1}
