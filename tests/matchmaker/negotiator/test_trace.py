"""The record that `trace_cycle` makes of a cycle."""

import dataclasses
from collections.abc import Mapping

import pytest

from matchmaker import Snapshot, negotiate
from matchmaker.negotiator import RejectionReason, trace_cycle
from tests.support.random_pools import RandomPool
from tests.support.small_pools import busy, jobs, pool, slot


@pytest.mark.parametrize("seed", range(4000, 4012))
def test_tracing_changes_no_decision(seed, tmp_path):
    snapshot = Snapshot.read(RandomPool(seed).write(tmp_path))
    result, trace = negotiate(snapshot), trace_cycle(snapshot, seed % len(snapshot.jobs))
    assert trace.result.outcome() == result.outcome()
    assert [traced.match for traced in trace.matches] == result.matches
    assert sum(turn.used for turn in trace.turns) == sum(match.cost for match in result.matches)


@pytest.mark.parametrize(
    ("snapshot", "reason", "text"),
    [
        (pool([slot("a")], jobs(1, "ann", RequestCpus=2)), RejectionReason.NO_MATCH, "no match found"),
        (
            pool([busy("a", "bo")], jobs(1, "ann")),
            RejectionReason.PREEMPTION_REQUIREMENTS,
            "PREEMPTION_REQUIREMENTS == False",
        ),
        (
            pool([slot("a")], jobs(1, "ann", ConcurrencyLimits="DB:2"), "DB_LIMIT = 1"),
            RejectionReason.CONCURRENCY_LIMIT,
            "concurrency limit db reached",
        ),
        (
            pool([slot("a"), slot("b", Cpus=3)], jobs(1, "ann", 2) + jobs(2, "bo"), ann=500, bo=600),
            RejectionReason.SUBMITTER_LIMIT,
            "submitter limit exceeded",
        ),
    ],
    ids=lambda value: value.name if isinstance(value, RejectionReason) else "",
)
def test_a_rejection_has_a_reason_and_htcondors_words_for_it(snapshot, reason, text):
    trace = trace_cycle(snapshot, 0)
    rejected = next(search for search in trace.job.searches if search.reason)
    assert (rejected.reason, rejected.reason_text) == (reason, text)
    assert trace.result.rejections[0].reason == text


def test_only_an_idle_job_is_followed():
    snapshot = pool([slot("a")], jobs(1, "ann", JobStatus=5) + jobs(2, "ann"))
    assert trace_cycle(snapshot, 0).job is None
    assert trace_cycle(snapshot, 1).job.submitter.name == "ann@x"


def records_in(value):
    """Yield every object of the negotiator's that can be reached from a value, without entering a `Result`."""
    if type(value).__module__.startswith("matchmaker.negotiator.") and not type(value).__module__.endswith(
        "results"
    ):
        yield value
        for field in dataclasses.fields(value):
            yield from records_in(getattr(value, field.name))
    elif isinstance(value, tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from records_in(item)


def test_a_trace_holds_frozen_records_and_no_part_of_the_cycle():
    queue = jobs(1, "ann", 3, ConcurrencyLimits="db")
    records = list(records_in(trace_cycle(pool([slot("a"), busy("b", "bo")], queue), 0)))
    assert {type(record).__name__ for record in records} >= {"SearchTrace", "MatchTrace", "LimitTrace"}
    for record in records:
        assert type(record).__module__ == "matchmaker.negotiator.trace"
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(record, dataclasses.fields(record)[0].name, None)
