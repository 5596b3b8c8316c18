"""The routes that read the pool and change nothing."""

import dataclasses
import itertools
import json
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response

from classad import InputError
from matchmaker.explain import Explanation, QueueExplanation
from matchmaker.scheduler.explanation import why_in_pool, why_queue_in_pool
from matchmaker.scheduler.http import limits, schemas
from matchmaker.scheduler.http.pagination import AdEncoder, json_response, paginate
from matchmaker.scheduler.http.pools import RequestPool
from matchmaker.scheduler.model import Job, JobId, NoSuchJob, Status

router = APIRouter(prefix="/v1")

ListParams = Annotated[schemas.ListQuery, Query()]
JobIdPath = Annotated[str, Path(pattern=schemas.JOB_ID_PATTERN, examples=["1.0"])]
_MAX_ID = 10**18 - 1  # a cluster or proc number has at most 18 digits


def _job_cursor(query: schemas.ListQuery) -> JobId | None:
    """Return the id of the job at which the previous page ended."""
    return None if query.after is None else JobId.parse(query.after)


def _id_of(job: Job) -> str:
    return str(job.id)


@router.get("/jobs", response_model=schemas.Page)
def list_jobs(pool: RequestPool, query: ListParams) -> Response:
    """List the queue, in the order of ids."""
    return paginate(pool.jobs(*query.target, after=_job_cursor(query)), query, _id_of)


@router.get("/history", response_model=schemas.Page)
def list_history(pool: RequestPool, query: ListParams) -> Response:
    """List the jobs that have left the queue, the newest first."""
    return paginate(pool.history(*query.target, after=_job_cursor(query)), query, _id_of)


@router.get("/slots", response_model=schemas.Page)
def list_slots(pool: RequestPool, query: ListParams) -> Response:
    """List the slots, in the order of names."""
    slots = {slot.text("Name"): slot for slot in pool.slots(*query.target)}
    names = sorted(name for name in slots if name > (query.after or ""))
    return paginate((slots[name] for name in names), query, lambda slot: slot.text("Name"))


@router.get("/jobs/{job_id}", response_model=schemas.JobDetails)
def get_job(pool: RequestPool, job_id: JobIdPath, format: schemas.AdFormat = "json") -> Response:
    """Return one job and its events, from the queue or else the history."""
    job = pool.job(job_id)
    events = [{"time": e.time, "kind": e.kind, "details": e.details} for e in pool.events(job_id)]
    ad = AdEncoder(format).encode(job)
    return json_response(
        f'{{"ad": {ad}, "in_queue": {json.dumps(not job.gone)}, "events": {json.dumps(events)}}}'
    )


@router.get("/why", response_model=Explanation)
def explain(
    pool: RequestPool,
    job: Annotated[str | None, Query(pattern=schemas.JOB_ID_PATTERN, examples=["1.0"])] = None,
    slot: schemas.Name | None = None,
) -> Response:
    """Explain why a job is idle or was evicted, or what is to become of a slot."""
    if job is None and slot is None:
        raise InputError("name a job, a slot, or both")
    return json_response(json.dumps(dataclasses.asdict(why_in_pool(pool, job, slot))))


@router.get("/why/queue", response_model=QueueExplanation)
def explain_queue(pool: RequestPool, only: schemas.Name | None = None) -> Response:
    """Sum up by cause the idle jobs, or `only` those of a cluster or an owner, and say why capacity is unused."""
    return json_response(json.dumps(dataclasses.asdict(why_queue_in_pool(pool, only))))


@router.get("/submissions", response_model=schemas.Summaries)
def list_submissions(
    pool: RequestPool,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_PAGE_SIZE)] = 100,
    after: Annotated[int, Query(ge=0, le=_MAX_ID)] = 0,
) -> Response:
    """Summarize each cluster that has a job in the queue."""
    clusters = itertools.groupby(pool.jobs(after=JobId(after, _MAX_ID)), lambda job: job.id.cluster)
    summaries = [
        _summarize(number, jobs, pool.history(number)) for number, jobs in itertools.islice(clusters, limit)
    ]
    cursor = summaries[-1]["cluster"] if next(clusters, None) else None
    return json_response(json.dumps({"submissions": summaries, "next": cursor}))


@router.get("/submissions/{cluster}", response_model=schemas.Summary)
def get_submission(pool: RequestPool, cluster: Annotated[int, Path(ge=1, le=_MAX_ID)]) -> Response:
    """Summarize one cluster, even if all its jobs have left the queue."""
    return json_response(json.dumps(_summarize(cluster, pool.jobs(cluster), pool.history(cluster))))


def _summarize(cluster: int, queued: Iterable[Job], past: Iterable[Job]) -> dict[str, Any]:
    """Return the `Summary` of a cluster, from its jobs in the queue and in the history."""
    jobs = itertools.chain(queued, past)
    if (first := next(jobs, None)) is None:
        raise NoSuchJob(f"there is no cluster {cluster}")
    # No transaction is held, as that would block writers. A job that leaves the queue meanwhile is met twice.
    counts = Counter({job.id: job.status for job in itertools.chain([first], jobs)}.values())
    return {
        "cluster": cluster,
        "owner": first.text("Owner"),
        "name": first.text("JobBatchName"),
        "submitted": first.integer("QDate"),
        "jobs": {status.name.lower(): counts[status] for status in Status},
    }


@router.get("/priorities", response_model=list[dict[str, Any]])
def list_priorities(pool: RequestPool) -> Response:
    """List each submitter's priority ad, the best first."""
    return json_response(json.dumps(pool.priorities()))
