"""The routes that change the pool. Each is one transaction, and is on disk before it is answered."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, Response

from classad import InputError
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http import schemas as models
from matchmaker.scheduler.http.connections import ThePool
from matchmaker.scheduler.pool import Outcome
from matchmaker.scheduler.submit import Submitter

router = APIRouter(prefix="/v1")


@router.post("/submissions", status_code=201, responses={200: {"model": models.Submitted}})
def submit(
    pool: ThePool,
    body: models.Submit,
    response: Response,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=limits.MAX_KEY)] = None,
) -> models.Submitted:
    """Queue a submit file. Sent again with the same key, it adds nothing and answers 200."""
    if body.directory is not None and not body.directory.startswith("/"):
        raise InputError("`directory` must be an absolute path")
    submitter = Submitter.isolated(body.directory or Path.cwd())
    done = pool.submit(
        body.description, file=body.file, macros=body.macros, submitter=submitter, key=idempotency_key
    )
    response.status_code = 200 if done.repeated else 201
    return models.Submitted.model_validate(done._asdict())


@router.post("/actions/hold")
def hold(pool: ThePool, body: models.Hold) -> Outcome:
    return pool.hold(*body.targets, constraint=body.constraint, reason=body.reason, subcode=body.subcode)


@router.post("/actions/release")
def release(pool: ThePool, body: models.Release) -> Outcome:
    return pool.release(*body.targets, constraint=body.constraint, reason=body.reason)


@router.post("/actions/remove")
def remove(pool: ThePool, body: models.Remove) -> Outcome:
    """`force` drops jobs that were removed already, without waiting for their clean-up."""
    return pool.remove(*body.targets, constraint=body.constraint, reason=body.reason, force=body.force)


@router.post("/actions/vacate")
def vacate(pool: ThePool, body: models.Vacate) -> Outcome:
    return pool.vacate(*body.targets, constraint=body.constraint, fast=body.fast)


@router.post("/actions/set-attribute")
def set_attribute(pool: ThePool, body: models.SetAttribute) -> Outcome:
    return pool.set_attribute(body.name, body.expression, *body.targets, constraint=body.constraint)


@router.post("/actions/vacate-slots")
def vacate_slots(pool: ThePool, body: models.VacateSlots) -> Outcome:
    return pool.vacate_slots(*body.names, fast=body.fast)


@router.post("/actions/mend-slots")
def mend_slots(pool: ThePool, body: models.Slots) -> Outcome:
    return pool.mend_slots(*body.names)


@router.post("/actions/set-priority")
def set_priority(pool: ThePool, body: models.SetPriority) -> Outcome:
    return Outcome(
        [pool.set_priority(body.submitter, factor=body.factor, floor=body.floor, ceiling=body.ceiling)]
    )
