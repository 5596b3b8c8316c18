"""The back end for each `grid_resource`, and what it is told of a job."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any

from matchmaker.config import Config
from matchmaker.scheduler.grid.backend import Backend
from matchmaker.scheduler.grid.ec2 import Ec2
from matchmaker.scheduler.grid.ec2_request import instance_for
from matchmaker.scheduler.grid.job_request import batch_request
from matchmaker.scheduler.grid.sge import GridEngine
from matchmaker.scheduler.grid.slurm import Slurm
from matchmaker.scheduler.model import EC2, Job, resource_named
from matchmaker.scheduler.storage import SqliteStore

BACKENDS: dict[str, Callable[..., Backend[Any]]] = {
    "batch sge": GridEngine.from_config,
    "batch slurm": Slurm.from_config,
    EC2: Ec2.from_config,
}
"""For each name in `GRID_RESOURCES`, what makes its back end from the pool's config and a cloud's account."""


def resource_of(job: Job) -> str | None:
    """Name the remote system that one survey covers: a batch system, or a cloud's URL with the key files for it."""
    text = job.text("GridResource")
    if (kind := resource_named(text)) != EC2:
        return kind
    return shlex.join([kind, text.split()[1], job.text("EC2AccessKeyId"), job.text("EC2SecretAccessKey")])


def backend_for(resource: str, config: Config) -> Backend[Any]:
    kind, *account = [resource] if resource in BACKENDS else shlex.split(resource)
    return BACKENDS[kind](config, *account)


def request_for(job: Job, store: SqliteStore) -> object:
    """Return what the job's back end is to create, or raise `CannotStart`."""
    return instance_for(job, store) if resource_named(job.text("GridResource")) == EC2 else batch_request(job)
