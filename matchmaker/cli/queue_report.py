"""Jobs and slots for people, in the columns of the `condor_*` tools; or as `-af` and `-long` ask."""

from __future__ import annotations

import inspect
import itertools
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

import click

from classad.cli import Listing, counted, listing_from, print_table, sort_key
from classad.columnar import AdTable
from classad.model import Call, Expr, Ref, Select, Subscript
from classad.syntax import walk
from matchmaker.scheduler import Ad, Entry, Job, PolicyEvaluator, Status, WallClock

AnyAd = TypeVar("AnyAd", bound=Ad)

_LETTERS = dict(zip(Status, "IRXCHS", strict=True))
_BATCH = 20_000


def take_listing(options: dict[str, Any]) -> Listing:
    """Leaves the options that are not `listing_options`."""
    return listing_from(**{name: options.pop(name) for name in inspect.signature(listing_from).parameters})


def write_listing(listing: Listing, ads: Iterable[Ad]) -> None:
    """Ads keep the order in which they come, unless `-sort` gives another."""
    listing.default_order = ()
    trees = [*(tree for _, tree in listing.columns), *listing.order, Ref("ClusterId"), Ref("ProcId")]
    names = [_names(tree) for tree in trees]
    whole = None in names or not (listing.columns or listing.modifiers or listing.counts)
    wanted = frozenset(name for some in names for name in some or ())
    rows = (dict(ad.entries().values()) if whole else _part(ad, wanted) for ad in ads)
    batches = iter(lambda: list(itertools.islice(rows, _BATCH)), [])
    listing.write(map(AdTable, batches), sys.stdout.buffer)
    sys.stdout.buffer.flush()


@lru_cache(maxsize=4096)
def _names(tree: Expr) -> frozenset[str] | None:
    """None if the expression may read attributes that it does not name."""
    nodes = list(walk(tree))
    if any(isinstance(n, Subscript) or (isinstance(n, Call) and n.name.lower() == "eval") for n in nodes):
        return None
    return frozenset(node.name.lower() for node in nodes if isinstance(node, Ref | Select))


def _part(ad: Ad, wanted: frozenset[str]) -> dict[str, Entry]:
    part = {key: entry for key in wanted if (entry := ad.entry(key)) is not None}
    return dict(ad.entries().values()) if any(isinstance(entry, Expr) for entry in part.values()) else part


def in_order(listing: Listing, ads: Iterable[AnyAd]) -> list[AnyAd]:
    """`-limit` and `-sort`, for a command's own table."""
    chosen, probe = list(itertools.islice(ads, listing.limit)), PolicyEvaluator(WallClock())
    if listing.order:
        chosen.sort(key=lambda ad: [sort_key(probe.value(tree, ad)) for tree in listing.order])
    return chosen


@lru_cache(maxsize=1024)
def _date(stamp: int) -> str:
    return time.strftime("%m/%d %H:%M", time.localtime(stamp)) if stamp else ""


@lru_cache(maxsize=1024)
def duration(seconds: float) -> str:
    days, rest = divmod(max(0, int(seconds)), 86400)
    return f"{days}+{time.strftime('%H:%M:%S', time.gmtime(rest))}"


def _run_time(job: Job, now: float) -> str:
    present = now - job.integer("ShadowBday") if job.run and not job.gone and "ShadowBday" in job else 0
    return duration(job.number("RemoteWallClockTime") + present)


def _command(job: Job) -> str:
    program = job.text("Cmd").rpartition("/")[2]
    return job.text("JobDescription") or f"{program} {job.text('Arguments') or job.text('Args')}"


def print_jobs(jobs: list[Job], view: str) -> None:
    now = time.time()
    if view == "hold":
        headings = ["HELD_SINCE", "HOLD_REASON"]
        cells = ([_date(job.integer("EnteredCurrentStatus")), job.text("HoldReason")] for job in jobs)
    elif view == "run":
        headings = ["SUBMITTED", "RUN_TIME>", "HOST(S)"]
        cells = ([*_times(job, now), job.text("RemoteHosts") or job.text("RemoteHost")] for job in jobs)
    elif view == "history":
        headings = ["SUBMITTED", "RUN_TIME>", "ST", "COMPLETED", "CMD"]
        cells = (
            [*_times(j, now), _LETTERS[j.status], _date(j.integer("CompletionDate")), _command(j)]
            for j in jobs
        )
    else:
        headings = ["SUBMITTED", "RUN_TIME>", "ST", "PRI>", "SIZE>", "CMD"]
        cells = (
            [
                *_times(j, now),
                _LETTERS[j.status],
                str(j.integer("JobPrio")),
                f"{j.number('ImageSize') / 1024:.1f}",
                _command(j),
            ]
            for j in jobs
        )
    rows = ([str(job.id), job.text("Owner"), *rest] for job, rest in zip(jobs, cells, strict=True))
    print_table(["ID>", "OWNER", *headings], rows)


def _times(job: Job, now: float) -> Iterator[str]:
    yield _date(job.integer("QDate"))
    yield _run_time(job, now)


def print_batches(jobs: list[Job]) -> None:
    batches: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        batches[job.text("Owner"), job.text("JobBatchName") or f"ID: {job.id.cluster}"].append(job)
    rows = []
    for (owner, name), members in batches.items():
        counts, first, last = Counter(job.status for job in members), members[0], members[-1]
        sizes = {job.id.cluster: job for job in members}.values()
        total = max(len(members), sum(job.integer("TotalSubmitProcs") for job in sizes))
        busy = counts[Status.RUNNING] + counts[Status.SUSPENDED], counts[Status.IDLE], counts[Status.HELD]
        same = first.id.cluster == last.id.cluster
        ids = (
            f"{first.id}"
            if first is last
            else f"{first.id}-{last.id.proc}"
            if same
            else f"{first.id} ... {last.id}"
        )
        rows.append(
            [
                owner,
                name,
                _date(first.integer("QDate")),
                *(n or "_" for n in (total - sum(busy), *busy)),
                total,
                ids,
            ]
        )
    print_table(
        ["OWNER", "BATCH_NAME", "SUBMITTED", "DONE>", "RUN>", "IDLE>", "HOLD>", "TOTAL>", "JOB_IDS"], rows
    )


def print_totals(jobs: list[Job]) -> None:
    counts = Counter(job.status for job in jobs)
    order = Status.COMPLETED, Status.REMOVED, Status.IDLE, Status.RUNNING, Status.HELD, Status.SUSPENDED
    parts = ", ".join(f"{counts[status]:,} {status.name.lower()}" for status in order)
    click.echo(f"Total for query: {counted(len(jobs), 'job')}; {parts}")
