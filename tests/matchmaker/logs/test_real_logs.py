"""Every eviction that real daemons made is read back from their logs, and nothing else is."""

import json
from pathlib import Path

import pytest

from matchmaker.logs import read_evictions
from tests.matchmaker.logs.record import RECORDINGS, SCRIPTS
from tests.support.shared import shared_path

START, NEGOTIATOR, EVENTS, HISTORY = "StartLog.*", "NegotiatorLog", "*.log", "[eh][pi]*"


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((script, live), id=f"{script.__name__}-{'live' if live else 'recorded'}", marks=marks)
        for script in SCRIPTS
        for live, marks in ((False, ()), (True, pytest.mark.long))
    ],
)
def folder(request, tmp_path_factory):
    script, live = request.param
    if not live:
        return RECORDINGS / script.__name__
    script(made := tmp_path_factory.mktemp("logs") / script.__name__)
    return made


def read(folder, *patterns):
    paths = [path for pattern in patterns for path in folder.glob(pattern)]
    evictions = read_evictions(paths).evictions
    assert len({eviction.job for eviction in evictions}) == len(evictions)
    return {eviction.job: eviction for eviction in evictions}


def happened(folder):
    return json.loads((folder / "evictions.json").read_text())


def cause_shown(fact, folder, patterns):
    """Return as much of the true cause as 23.9 writes into these logs."""
    by_rival = fact["rival"] is not None
    whole_machine = by_rival and folder.name != "every_ending"
    if whole_machine and NEGOTIATOR in patterns:
        equal_ranks_would_do = fact["cause"] == "rank" and folder.name != "by_rank_alone"
        return "preemption" if equal_ranks_would_do else fact["cause"]
    if START in patterns and fact["label"] != "job vacated":
        return "preemption" if whole_machine else fact["cause"]
    return (
        fact["cause"]
        if fact["label"] == "held by the slot" or (by_rival and NEGOTIATOR in patterns)
        else None
    )


@pytest.mark.parametrize(
    "patterns",
    [
        (START,),
        (START, NEGOTIATOR),
        (START, EVENTS),
        (START, NEGOTIATOR, EVENTS, HISTORY),
        (EVENTS,),
        (EVENTS, NEGOTIATOR),
        (HISTORY,),
    ],
    ids=" ".join,
)
def test_each_eviction_with_its_cause_and_place(patterns, folder):
    facts, found = happened(folder), read(folder, *patterns)
    if EVENTS not in patterns and HISTORY not in patterns:
        facts = {job: fact for job, fact in facts.items() if fact["label"] != "job vacated"}
    assert {job: (e.slot, e.cause) for job, e in found.items()} == {
        job: (fact["slot"], cause_shown(fact, folder, patterns)) for job, fact in facts.items()
    }
    for job, fact in facts.items():
        assert found[job].run_seconds == pytest.approx(fact["run_seconds"], abs=3)
        assert bool(found[job].held) == (fact["label"] == "held by the slot")


def test_who_took_the_slot(folder):
    found = read(folder, START, NEGOTIATOR)
    rivals = {job: (e.taken_by.job, e.taken_by.submitter) for job, e in found.items() if e.taken_by}
    assert rivals == {
        job: (fact["rival"], "best@example.org") for job, fact in happened(folder).items() if fact["rival"]
    }


def test_the_quoted_lines_are_where_they_are_said_to_be(folder):
    lines = [line for e in read(folder, START, NEGOTIATOR).values() for line in e.lines]
    assert lines
    for file, number, text in lines:
        assert Path(file).read_text().splitlines()[number - 1].startswith(text)


def test_a_match_whose_job_finished_in_retirement_is_no_eviction():
    folder = RECORDINGS / "every_ending"
    reading = read_evictions([*folder.glob(START), folder / NEGOTIATOR])
    assert sorted(match.machine.name for match in reading.unconfirmed) == [
        "dynamic.example.org",
        "static.example.org",
    ]
    alone = read_evictions([folder / NEGOTIATOR]).evictions
    assert sorted(match.cause for match in alone) == ["priority"] * 2 + ["rank"] * 4
    assert not any(match.confirmed or match.job for match in alone)


def test_a_drain_has_its_reason():
    found = read_evictions([RECORDINGS / "whole_machines" / "StartLog.fast"]).evictions
    assert [eviction.reason for eviction in found] == ["a test", "a test"]


def test_an_old_mail():
    mail = shared_path("faults/why/eviction-in-an-old-mail")
    (eviction,) = read_evictions([mail / "start.log", mail / "negotiator.log"], "240.2").evictions
    assert (eviction.cause, eviction.time.isoformat()) == ("rank", "--09-24T06:57:19")
    assert (eviction.taken_by.job, eviction.taken_by.request) == ("655.24", "655.24")
    assert eviction.run_seconds == 4 * 3600 + 6 * 60 + 19


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_match_log_shows_the_matches_but_not_their_rule(script, write):
    def matches(*paths):
        return [
            (e.slot, e.taken_by.request, e.taken_by.submitter, e.cause)
            for e in read_evictions(paths).evictions
        ]

    full = RECORDINGS / script.__name__ / NEGOTIATOR
    bare = write(
        "".join(line for line in full.read_text().splitlines(True) if " Matched " in line), "MatchLog"
    )
    assert matches(bare) == [(*match[:3], "preemption") for match in matches(full)] != []
    assert matches(bare, full) == matches(full, bare) == matches(full)
