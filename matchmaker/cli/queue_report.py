"""Prints a live pool's jobs, slots and priorities, in the columns of the condor_* tools."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Final

import click

from classad.cli import counted, print_table, printable
from matchmaker.scheduler import Ad, Job, Status

_STATUS_LETTERS: Final = dict(zip(Status, "IRXCHS", strict=True))


def print_jobs(jobs: list[Job], view: str) -> None:
    """Print a line for each job, with the columns of the view `hold`, `run` or `history`, or else the usual ones."""
    now = time.time()
    if view == "hold":
        headings = ["HELD_SINCE", "HOLD_REASON"]
        cells = ([_format_date(job.integer("EnteredCurrentStatus")), job.text("HoldReason")] for job in jobs)
    elif view == "run":
        headings = ["SUBMITTED", "RUN_TIME>", "HOST(S)"]
        cells = ([*_time_cells(job, now), job.text("RemoteHosts") or job.text("RemoteHost")] for job in jobs)
    elif view == "history":
        headings = ["SUBMITTED", "RUN_TIME>", "ST", "COMPLETED", "CMD"]
        cells = (
            [
                *_time_cells(job, now),
                _STATUS_LETTERS[job.status],
                _format_date(job.integer("CompletionDate")),
                _command_line(job),
            ]
            for job in jobs
        )
    else:
        headings = ["SUBMITTED", "RUN_TIME>", "ST", "PRI>", "SIZE>", "CMD"]
        cells = (
            [
                *_time_cells(job, now),
                _STATUS_LETTERS[job.status],
                str(job.integer("JobPrio")),
                f"{job.number('ImageSize') / 1024:.1f}",
                _command_line(job),
            ]
            for job in jobs
        )
    rows = ([str(job.id), job.text("Owner"), *rest] for job, rest in zip(jobs, cells, strict=True))
    print_table(["ID>", "OWNER", *headings], rows)


def print_batches(jobs: list[Job]) -> None:
    """Print a line for each batch: an owner's jobs of one JobBatchName, or else of one cluster."""
    batches: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        batches[job.text("Owner"), job.text("JobBatchName") or f"ID: {job.id.cluster}"].append(job)
    headings = ["OWNER", "BATCH_NAME", "SUBMITTED", "DONE>", "RUN>", "IDLE>", "HOLD>", "TOTAL>", "JOB_IDS"]
    print_table(headings, ([owner, name, *_batch_cells(batch)] for (owner, name), batch in batches.items()))


def print_totals(jobs: list[Job]) -> None:
    counts = Counter(job.status for job in jobs)
    order = Status.COMPLETED, Status.REMOVED, Status.IDLE, Status.RUNNING, Status.HELD, Status.SUSPENDED
    parts = ", ".join(f"{counts[status]:,} {status.name.lower()}" for status in order)
    click.echo(f"Total for query: {counted(len(jobs), 'job')}; {parts}")


def print_slots(slots: list[Ad]) -> None:
    """Print a line for each slot, the totals by state, and what is wrong with each broken slot."""
    headings = ["Name", "OpSys", "Arch", "State", "Activity", "Cpus>", "Mem>", "ActvtyTime>", "Job", "User"]
    print_table(headings, map(_slot_cells, slots))
    states = Counter(slot.text("State") for slot in slots)
    totals = [f"Total {len(slots)}", *(f"{state} {count}" for state, count in sorted(states.items()))]
    click.echo("\n" + printable(", ".join(totals)))
    for slot in slots:
        if reason := slot.text("SlotBrokenReason"):
            click.echo(printable(f"{slot.text('Name')} is broken: {reason}"))


def print_priorities(submitters: list[Ad]) -> None:
    headings = [
        "User Name",
        "Effective Priority>",
        "Real Priority>",
        "Factor>",
        "In Use>",
        "Total Usage (hours)>",
    ]
    print_table(headings, map(_priority_cells, submitters))


@lru_cache(maxsize=1024)
def _format_date(stamp: int) -> str:
    return time.strftime("%m/%d %H:%M", time.localtime(stamp)) if stamp else ""


@lru_cache(maxsize=1024)
def _format_span(seconds: float) -> str:
    """Write a length of time as HTCondor's tools do: `DAYS+HH:MM:SS`."""
    days, rest = divmod(max(0, int(seconds)), 86400)
    return f"{days}+{time.strftime('%H:%M:%S', time.gmtime(rest))}"


def _time_cells(job: Job, now: float) -> tuple[str, str]:
    """Return when a job was submitted, and how long it has run in all, its current run included."""
    current_run = now - job.integer("ShadowBday") if job.run and not job.gone and "ShadowBday" in job else 0
    return _format_date(job.integer("QDate")), _format_span(job.number("RemoteWallClockTime") + current_run)


def _command_line(job: Job) -> str:
    program = job.text("Cmd").rpartition("/")[2]
    return job.text("JobDescription") or f"{program} {job.text('Arguments') or job.text('Args')}"


def _batch_cells(batch: list[Job]) -> list[object]:
    counts = Counter(job.status for job in batch)
    running, idle, held = (
        counts[Status.RUNNING] + counts[Status.SUSPENDED],
        counts[Status.IDLE],
        counts[Status.HELD],
    )
    one_of_each_cluster = {job.id.cluster: job for job in batch}.values()
    total = max(len(batch), sum(job.integer("TotalSubmitProcs") for job in one_of_each_cluster))
    done = total - running - idle - held
    first, last = batch[0], batch[-1]
    if first is last:
        ids = str(first.id)
    elif first.id.cluster == last.id.cluster:
        ids = f"{first.id}-{last.id.proc}"
    else:
        ids = f"{first.id} ... {last.id}"
    return [
        _format_date(first.integer("QDate")),
        *(count or "_" for count in (done, running, idle, held)),
        total,
        ids,
    ]


def _slot_cells(slot: Ad) -> list[object]:
    return [
        *(slot.text(name) for name in ("Name", "OpSys", "Arch", "State")),
        "Broken" if "SlotBrokenReason" in slot else slot.text("Activity"),
        *(slot.integer(name) for name in ("Cpus", "Memory")),
        _format_span(slot.integer("MyCurrentTime") - slot.integer("EnteredCurrentActivity")),
        *(slot.text(name) for name in ("JobId", "RemoteUser")),
    ]


def _priority_cells(submitter: Ad) -> list[str]:
    priority, factor = submitter.number("Priority"), submitter.number("PriorityFactor")
    return [
        submitter.text("Name"),
        f"{priority:.2f}",
        f"{priority / factor:.2f}",
        f"{factor:.2f}",
        f"{submitter.number('WeightedResourcesUsed'):g}",
        f"{submitter.number('WeightedAccumulatedUsage') / 3600:.2f}",
    ]
