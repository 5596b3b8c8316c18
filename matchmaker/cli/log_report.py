"""`matchmaker why --log`: reads the logs, and prints their evictions as text or JSON."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Final

import click

from classad._support import counted, format_duration
from classad.cli import print_json, print_list, print_paragraph, print_table
from matchmaker.cli.snapshot_options import read_snapshot
from matchmaker.cli.warnings_report import print_warnings
from matchmaker.config import DEFAULT_DIALECT, Config
from matchmaker.explain import PolicyInHindsight
from matchmaker.logs import EvictionCause, LoggedEviction, LogReading, Source, read_evictions

_MAX_ROWS: Final = 10
_MAX_IN_FULL: Final = 3  # in a summary; a job or a slot has up to `_MAX_ROWS`
_UNKNOWN: Final = "unknown"
_ADDRESS_DETAILS: Final = re.compile(r"\?[^\s>]+>")
_CAUSES: Final = {
    EvictionCause.RANK: "the slot's RANK preferred another job",
    EvictionCause.PRIORITY: "the negotiator gave the slot to another user, by priority",
    EvictionCause.PREEMPTION: "the negotiator gave the slot to another job",
    EvictionCause.POLICY: "the slot's PREEMPT expression became true",
    EvictionCause.DRAIN: "the machine was drained",
    EvictionCause.VACATE: "a command vacated it",
    EvictionCause.SHUTDOWN: "the startd was shut down",
    EvictionCause.JOB_POLICY: "the job's or its schedd's policy vacated it",
    EvictionCause.LOST: "the startd and the schedd lost contact",
    EvictionCause.ERROR: "one of HTCondor's daemons failed to run it",
}


def why_from_logs(
    logs: Sequence[str], snapshot: str | None, job: str | None, slot: str | None, format: str, **parts: Any
) -> None:
    """Run the command. `parts` are those of `snapshot_options`, and a lone argument may be the job."""
    if job is None and snapshot is not None and not Path(snapshot).is_dir():
        snapshot, job = None, snapshot
    for word in (snapshot, job):
        if word and not word[0].isdigit() and Path(word).is_file():
            raise click.UsageError(f"{word} is a file; each log needs a --log of its own")
    policy = _policy(snapshot, parts)
    reading = read_evictions(logs, job, slot)
    print_warnings(reading.warnings)
    if format == "json":
        _print_as_json(reading, policy)
    elif not reading.evictions:
        _print_none(reading, job, slot)
    elif job or slot:
        _print_in_full(reading, policy)
    else:
        _print_summary(reading, policy)
    if format != "json" and reading.unconfirmed:
        click.echo()
        print_paragraph(
            f"The NegotiatorLog has {counted(len(reading.unconfirmed), 'preempting match', 'preempting matches')} "
            "with no eviction in the other logs. The job may have finished first, or its logs may not be among these."
        )


def _policy(snapshot: str | None, parts: dict[str, Any]) -> PolicyInHindsight | None:
    if snapshot is not None or parts["slots"] or parts["jobs"]:
        return PolicyInHindsight(read_snapshot(snapshot, **parts))
    if parts["config"]:
        return PolicyInHindsight(Config.read(parts["config"], parts["htcondor"] or DEFAULT_DIALECT))
    return None


def _print_as_json(reading: LogReading, policy: PolicyInHindsight | None) -> None:
    def described(eviction: LoggedEviction) -> dict[str, Any]:
        return eviction.as_dict() | (dataclasses.asdict(policy.explain(eviction)) if policy else {})

    totals = {
        f"by_{name}": [
            {name: value, "evictions": len(group)} for value, group in _grouped(reading.evictions, key)
        ]
        for name, key in _GROUPINGS.items()
    }
    print_json(
        {
            "evictions": list(map(described, reading.evictions)),
            **totals,
            "unconfirmed": [match.as_dict() for match in reading.unconfirmed],
            "sources": reading.sources,
            "warnings": reading.warnings,
        }
    )


def _print_none(reading: LogReading, job: str | None, slot: str | None) -> None:
    subject = (f" of job {job}" if job else "") + (f" from {slot}" if slot else "")
    print_paragraph(f"These logs show no eviction{subject}.", bold=True)
    if job and reading.sources == [Source.NEGOTIATOR_LOG]:
        print_paragraph(
            "A NegotiatorLog never names the evicted job. Add the StartLog or the job's event log."
        )
    elif job and not reading.job_ran:
        print_paragraph("Nor do they show a run of that job.")
    elif Source.START_LOG in reading.sources and Source.EVENT_LOG not in reading.sources:
        print_paragraph(
            "To a startd, condor_vacate_job looks like a hold or a removal. The event log would show it."
        )


# Evictions one by one


def _print_in_full(reading: LogReading, policy: PolicyInHindsight | None) -> None:
    evictions = reading.evictions
    if len(evictions) > _MAX_ROWS:
        print_paragraph(
            f"The last {_MAX_ROWS} of {len(evictions):,} evictions follow; --format json has them all."
        )
        click.echo()
    for number, eviction in enumerate(evictions[-_MAX_ROWS:]):
        if number:
            click.echo()
        print_paragraph(_verdict(eviction), bold=True)
        print_paragraph(" ".join(_details(eviction, reading.sources)))
        if policy:
            _print_hindsight(eviction, policy, "the job")
        for file, lines in itertools.groupby(eviction.lines, key=lambda line: line.file):
            click.echo()
            print_paragraph(f"From {file}", bold=True)
            for line in lines:
                print_paragraph(_ADDRESS_DETAILS.sub(">", line.text), f"{line.line:>7}  ")


def _print_hindsight(eviction: LoggedEviction, policy: PolicyInHindsight, whom: str) -> None:
    hindsight = policy.explain(eviction)
    if hindsight.rule:
        print_paragraph(hindsight.rule)
    print_list("What had no say", hindsight.not_asked)
    print_list(f"What would have protected {whom}", hindsight.protections)


def _verdict(eviction: LoggedEviction) -> str:
    owner = eviction.user or eviction.submitter
    who = (f"Job {eviction.job}" if eviction.job else "A job") + (f" of {owner}" if owner else "")
    verb = "was evicted" if eviction.confirmed else "was to be evicted"
    where = f" from {eviction.slot}" if eviction.slot else ""
    unknown = "" if eviction.reason else ", for a cause that these logs do not show"
    cause = f": {_CAUSES[eviction.cause]}" if eviction.cause else unknown
    return f"{who} {verb}{where} on {eviction.time}{cause}."


def _details(eviction: LoggedEviction, sources: list[Source]) -> Iterator[str]:
    if eviction.run_seconds is not None:
        yield f"It had run for {format_duration(eviction.run_seconds)}."
    if eviction.reason:
        yield f'The reason given was "{eviction.reason}".'
    for cause in eviction.other_causes:
        yield f"Before it left, it was also told to go because {_CAUSES[cause]}."
    if eviction.held:
        yield "WANT_HOLD then put it on hold."
    yield from _rival(eviction)
    unknown = {
        "which job it was": eviction.job is None,
        "which slot it had": eviction.slot is None,
        "the machine's name": eviction.slot is not None and eviction.machine.name is None,
        "how long it had run": eviction.run_seconds is None,
        "the year": not eviction.time.has_year,
        "whether by rank or by priority": eviction.cause is EvictionCause.PREEMPTION,
        "who took the slot": bool(eviction.cause and eviction.cause.is_preemption and not eviction.taken_by),
        "whether the match was claimed": not eviction.confirmed,
    }
    if missing := [fact for fact, is_missing in unknown.items() if is_missing]:
        yield f"Unknown: {'; '.join(missing)}."
    if Source.START_LOG not in eviction.seen and (eviction.cause is None or not eviction.confirmed):
        if Source.START_LOG in sources:
            yield (
                "No StartLog here shows it. If one covers that slot and time, the job was stopped from the "
                "schedd's side, as by condor_vacate_job."
            )
        else:
            yield "The machine's StartLog would show more."


def _rival(eviction: LoggedEviction) -> Iterator[str]:
    if not (rival := eviction.taken_by):
        return
    room = "its room" if eviction.by_pslot_preemption else "the slot"
    if rival.job or rival.user:
        yield f"{f'Job {rival.job}' if rival.job else 'A job'}{f' of {rival.user}' if rival.user else ''} took {room}."
    if rival.submitter and (not rival.job or (rival.request, rival.submitter) != (rival.job, rival.user)):
        yield f"The negotiator matched {f'job {rival.request}' if rival.request else 'a job'} of {rival.submitter}."
    if rival.rank is not None and eviction.rank is not None:
        yield f"The slot ranked the new job {rival.rank:g} and this one {eviction.rank:g}."
        if eviction.handed_on:
            yield "The startd calls it priority, as the schedd gave the slot to a job that it ranks no higher."
    elif rival.rank is not None:
        yield f"The slot ranked the new job {rival.rank:g}; no log gives this one's rank."
        if eviction.cause is EvictionCause.PRIORITY and rival.rank == 0:
            yield "It was by priority unless RANK can be below 0."
    if (
        eviction.cause is not EvictionCause.RANK
        and rival.priority is not None
        and eviction.priority is not None
    ):
        yield f"The new user's priority was {rival.priority:,g} and this one's {eviction.priority:,g}; lower is better."


# The summary

_Key = Callable[[LoggedEviction], str | None]
_GROUPINGS: Final[dict[str, _Key]] = {
    "cause": lambda eviction: eviction.cause,
    "machine": lambda eviction: eviction.machine.label,
    "user": lambda eviction: eviction.user or eviction.submitter,
}


def _grouped(evictions: Sequence[LoggedEviction], key: _Key) -> list[tuple[str | None, list[LoggedEviction]]]:
    """Return each value of the key with its evictions, the commonest first."""
    groups = defaultdict(list)
    for eviction in evictions:
        groups[key(eviction)].append(eviction)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def _print_summary(reading: LogReading, policy: PolicyInHindsight | None) -> None:
    evictions = reading.evictions
    first, last = evictions[0], evictions[-1]
    nouns = ("eviction",) if first.confirmed else ("preempting match", "preempting matches")
    span = f"on {first.time}" if str(first.time) == str(last.time) else f"from {first.time} to {last.time}"
    print_paragraph(f"These logs show {counted(len(evictions), *nouns)}, {span}.", bold=True)
    if not first.confirmed:
        print_paragraph(
            "A match evicts no job that finishes first. The StartLogs or event logs would show which did."
        )
    for name, key in _GROUPINGS.items():
        _print_totals(name, _grouped(evictions, key))
    click.echo()
    if len(evictions) <= _MAX_IN_FULL:
        _print_in_full(reading, policy)
        return
    print_table(
        ["The latest", "Job", "Cause", "Slot"],
        [
            (e.time, e.job or _UNKNOWN, e.cause or _UNKNOWN, e.slot or _UNKNOWN)
            for e in evictions[-_MAX_ROWS:]
        ],
    )
    click.echo()
    print_paragraph("Name a JOB or a --slot to see the lines that show its evictions.")
    for cause, group in _grouped(evictions, _GROUPINGS["cause"]):
        longest = max(group, key=lambda eviction: eviction.run_seconds or 0)
        if policy and policy.explain(longest).not_asked:
            click.echo()
            print_paragraph(f"The longest run that ended by {cause}", bold=True)
            print_paragraph(_verdict(longest))
            _print_hindsight(longest, policy, "it")


def _print_totals(name: str, groups: list[tuple[str | None, list[LoggedEviction]]]) -> None:
    if others := groups[_MAX_ROWS + 1 :] and groups[_MAX_ROWS:]:
        groups = [*groups[:_MAX_ROWS], (f"{len(others):,} others", [e for _, group in others for e in group])]
    click.echo()
    print_table(
        [name.capitalize(), "Evictions>", "Run time>", "Meaning" if name == "cause" else "Causes"],
        [(value or _UNKNOWN, len(group), _run_time(group), _remark(name, group)) for value, group in groups],
        wrap=True,
    )


def _run_time(evictions: Sequence[LoggedEviction]) -> str:
    known = [seconds for eviction in evictions if (seconds := eviction.run_seconds) is not None]
    return (
        ("over " if len(known) < len(evictions) else "") + format_duration(sum(known)) if known else _UNKNOWN
    )


def _remark(name: str, evictions: Sequence[LoggedEviction]) -> str:
    if name == "cause":
        return _CAUSES[cause] if (cause := evictions[0].cause) else "the logs do not show it"
    causes = Counter(eviction.cause or _UNKNOWN for eviction in evictions)
    return ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
