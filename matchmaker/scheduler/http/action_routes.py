"""The routes that change the pool. Each is one transaction, which is on disk before the response is sent."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, Response

from classad import InputError
from matchmaker.scheduler.http import limits, schemas
from matchmaker.scheduler.http.pools import RequestPool
from matchmaker.scheduler.pool import Outcome
from matchmaker.scheduler.submit import Submitter

router = APIRouter(prefix="/v1")


@router.post("/submissions", status_code=201, responses={200: {"model": schemas.Submitted}})
def submit(
    pool: RequestPool,
    body: schemas.Submit,
    response: Response,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=limits.MAX_KEY_LENGTH)] = None,
) -> schemas.Submitted:
    """Queue a submit file. Sent again with the same key, it adds nothing and answers 200."""
    if body.directory is not None and not body.directory.startswith("/"):
        raise InputError("`directory` must be an absolute path")
    submitter = Submitter.isolated(body.directory or Path.cwd())
    submission = pool.submit(
        body.description, file=body.file, macros=body.macros, submitter=submitter, key=idempotency_key
    )
    response.status_code = 200 if submission.repeated else 201
    return schemas.Submitted.model_validate(submission._asdict())


@router.post("/actions/hold")
def hold(pool: RequestPool, body: schemas.Hold) -> Outcome:
    """Put jobs on hold, as `condor_hold` does."""
    return pool.hold(*body.targets, constraint=body.constraint, reason=body.reason, subcode=body.subcode)


@router.post("/actions/release")
def release(pool: RequestPool, body: schemas.Release) -> Outcome:
    """Release held jobs, as `condor_release` does."""
    return pool.release(*body.targets, constraint=body.constraint, reason=body.reason)


@router.post("/actions/remove")
def remove(pool: RequestPool, body: schemas.Remove) -> Outcome:
    """Remove jobs. `force` drops those that were removed already, without waiting for their clean-up."""
    return pool.remove(*body.targets, constraint=body.constraint, reason=body.reason, force=body.force)


@router.post("/actions/vacate")
def vacate(pool: RequestPool, body: schemas.Vacate) -> Outcome:
    """Send running jobs back to the queue, as `condor_vacate_job` does."""
    return pool.vacate(*body.targets, constraint=body.constraint, fast=body.fast)


@router.post("/actions/set-attribute")
def set_attribute(pool: RequestPool, body: schemas.SetAttribute) -> Outcome:
    """Set an attribute of jobs, as `condor_qedit` does."""
    return pool.set_attribute(body.name, body.expression, *body.targets, constraint=body.constraint)


@router.post("/actions/vacate-slots")
def vacate_slots(pool: RequestPool, body: schemas.VacateSlots) -> Outcome:
    """End the claims on slots, as `condor_vacate` does."""
    return pool.vacate_slots(*body.names, fast=body.fast)


@router.post("/actions/mend-slots")
def mend_slots(pool: RequestPool, body: schemas.Slots) -> Outcome:
    """Clear the faults of broken slots, so that they take jobs again."""
    return pool.mend_slots(*body.names)


@router.post("/actions/drain")
def drain(pool: RequestPool, body: schemas.Drain) -> Outcome:
    """Empty machines of jobs and keep new ones off them, as `condor_drain` does."""
    return pool.drain(*body.names, **body.model_dump(exclude={"names"}))


@router.post("/actions/cancel-drain")
def cancel_drain(pool: RequestPool, body: schemas.CancelDrain) -> Outcome:
    """Have draining machines take jobs again, as `condor_drain -cancel` does."""
    return pool.cancel_drain(*body.names, request_id=body.request_id)


@router.post("/actions/set-priority")
def set_priority(pool: RequestPool, body: schemas.SetPriority) -> Outcome:
    """Set a submitter's priority factor, floor or ceiling. `done` holds the submitter's full name."""
    name = pool.set_priority(body.submitter, factor=body.factor, floor=body.floor, ceiling=body.ceiling)
    return Outcome(done=[name])
