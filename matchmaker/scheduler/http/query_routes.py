"""The routes that show the pool."""

import dataclasses
import itertools
import json
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Response

from classad import InputError
from matchmaker.explain import Explanation
from matchmaker.scheduler.errors import NoSuchJob
from matchmaker.scheduler.explanation import why_in_pool
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http import schemas as models
from matchmaker.scheduler.http.connections import ThePool
from matchmaker.scheduler.http.pagination import AdWriter, json_response, page
from matchmaker.scheduler.jobs import Job, JobId, Status

router = APIRouter(prefix="/v1")

Listing = Annotated[models.Listing, Query()]
AJobId = Annotated[str, Path(pattern=models.JOB_ID, examples=["1.0"])]
_LAST_ID = 10**18 - 1


def _after(listing: models.Listing) -> JobId | None:
    return None if listing.after is None else JobId.parse(listing.after)


@router.get("/jobs", response_model=models.Page)
def list_jobs(pool: ThePool, listing: Listing) -> Response:
    """The queue, in the order of ids."""
    return page(pool.jobs(*listing.target, after=_after(listing)), listing, lambda job: str(job.id))


@router.get("/history", response_model=models.Page)
def list_history(pool: ThePool, listing: Listing) -> Response:
    """The jobs that have left the queue, the newest first."""
    return page(pool.history(*listing.target, after=_after(listing)), listing, lambda job: str(job.id))


@router.get("/slots", response_model=models.Page)
def list_slots(pool: ThePool, listing: Listing) -> Response:
    """The slots, in the order of names."""
    slots = {slot.text("Name"): slot for slot in pool.slots(*listing.target)}
    names = sorted(name for name in slots if name > (listing.after or ""))
    return page((slots[name] for name in names), listing, lambda slot: slot.text("Name"))


@router.get("/jobs/{job_id}", response_model=models.JobDetails)
def get_job(pool: ThePool, job_id: AJobId, format: Literal["json", "classad"] = "json") -> Response:
    """One job and its events, from the queue or else the history."""
    with pool.store.reading():
        job = pool.job(job_id)
        events = [{"time": e.time, "kind": e.kind, "details": e.details} for e in pool.events(job_id)]
    ad = AdWriter(format).text(job)
    return json_response(
        f'{{"ad": {ad}, "in_queue": {json.dumps(not job.gone)}, "events": {json.dumps(events)}}}'
    )


@router.get("/why", response_model=Explanation)
def explain(
    pool: ThePool,
    job: Annotated[str | None, Query(pattern=models.JOB_ID, examples=["1.0"])] = None,
    slot: models.Name | None = None,
) -> Response:
    """Why a job is idle or was evicted, or what is to become of a slot."""
    if job is None and slot is None:
        raise InputError("name a job, a slot, or both")
    return json_response(json.dumps(dataclasses.asdict(why_in_pool(pool, job, slot))))


@router.get("/submissions", response_model=models.Summaries)
def list_submissions(
    pool: ThePool,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_PAGE)] = 100,
    after: Annotated[int, Query(ge=0, le=_LAST_ID)] = 0,
) -> Response:
    """A summary of each cluster that has a job in the queue."""
    with pool.store.reading():
        clusters = itertools.groupby(pool.jobs(after=JobId(after, _LAST_ID)), lambda job: job.id.cluster)
        found = [
            _summary(number, jobs, pool.history(number)) for number, jobs in itertools.islice(clusters, limit)
        ]
        following = found[-1]["cluster"] if next(clusters, None) else None
    return json_response(json.dumps({"submissions": found, "next": following}))


@router.get("/submissions/{cluster}", response_model=models.Summary)
def get_submission(pool: ThePool, cluster: Annotated[int, Path(ge=1, le=_LAST_ID)]) -> Response:
    """A summary of one cluster, even if all its jobs have left the queue."""
    with pool.store.reading():
        return json_response(json.dumps(_summary(cluster, pool.jobs(cluster), pool.history(cluster))))


def _summary(cluster: int, queued: Iterable[Job], past: Iterable[Job]) -> dict[str, Any]:
    jobs = itertools.chain(queued, past)
    if (first := next(jobs, None)) is None:
        raise NoSuchJob(f"there is no cluster {cluster}")
    counts = Counter(job.status for job in itertools.chain([first], jobs))
    return {
        "cluster": cluster,
        "owner": first.text("Owner"),
        "name": first.text("JobBatchName"),
        "submitted": first.integer("QDate"),
        "jobs": {status.name.lower(): counts[status] for status in Status},
    }


@router.get("/priorities", response_model=list[dict[str, Any]])
def list_priorities(pool: ThePool) -> Response:
    """Each submitter's priority ad, the best first."""
    return json_response(json.dumps(pool.priorities()))
