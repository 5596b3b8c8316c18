"""The record that `trace_cycle` makes of a cycle."""

import dataclasses
from collections.abc import Mapping

import pytest

from classad.columnar import all_rows
from classad.syntax import parse
from matchmaker import Snapshot, negotiate
from matchmaker.negotiator import RejectionReason, thresholds, trace_cycle
from tests.support.random_pools import RandomPool
from tests.support.small_pools import busy, jobs, pool, slot


@pytest.mark.parametrize("seed", range(4000, 4012))
def test_tracing_changes_no_decision(seed, tmp_path):
    snapshot = Snapshot.read(RandomPool(seed).write(tmp_path))
    result, trace = negotiate(snapshot), trace_cycle(snapshot, all_rows(len(snapshot.jobs)))
    assert (trace.result.outcome(), trace.result.starts) == (result.outcome(), result.starts)
    assert [match for turn in trace.turns for match in turn.matches] == result.matches


@pytest.mark.parametrize("seed", range(4000, 4006))
def test_compiled_turns_leave_the_same_record_as_plain_ones(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "MIN_REQUESTS_FOR_COMPILED_TURNS", 0)
    snapshot = Snapshot.read(RandomPool(seed).write(tmp_path))
    compiled, plain = (trace_cycle(snapshot, engine="compiled", plain=plain).turns for plain in (False, True))
    assert [dataclasses.replace(turn, seconds=0) for turn in compiled] == [
        dataclasses.replace(turn, seconds=0) for turn in plain
    ]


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
def test_a_turn_has_its_rejections_by_autocluster(snapshot, reason, text):
    trace = trace_cycle(snapshot)
    rejection = next(turn.rejections for turn in trace.turns if turn.rejections)[trace.jobs.autocluster_of[0]]
    assert rejection.reason == text == reason.text(["db"] if "db" in text else [])


def test_only_idle_jobs_are_surveyed_and_like_ones_once():
    snapshot = pool(
        [slot("a", Start=parse("true || TARGET.ProcId > 0"))], jobs(1, "ann", JobStatus=5) + jobs(2, "ann", 3)
    )
    assert trace_cycle(snapshot, 0b0111).survey.request_of.tolist() == [-1, 0, 0, -1]


def test_jobs_whose_ids_are_read_are_surveyed_apart():
    survey = trace_cycle(pool([slot("a", Start=parse("TARGET.ProcId > 0"))], jobs(1, "ann", 2)), 0b11).survey
    assert [survey.requests[at].fitting for at in survey.request_of] == [0, 1]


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
    records = list(records_in(trace_cycle(pool([slot("a"), busy("b", "bo")], queue), 1)))
    assert {type(record).__name__ for record in records} >= {"RequestTrace", "TurnTrace", "LimitTrace"}
    for record in records:
        assert type(record).__module__ == "matchmaker.negotiator.trace"
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(record, dataclasses.fields(record)[0].name, None)
