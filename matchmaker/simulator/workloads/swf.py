"""Replays a trace in the Standard Workload Format of the Parallel Workloads Archive, version 2.2."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Final, NamedTuple

from classad import InputError
from classad._support import MAX_DURATION
from classad.ads import ClassAd
from matchmaker.simulator.workloads.distributions import ObservedRunTimes
from matchmaker.simulator.workloads.swf_header import SwfHeader
from matchmaker.simulator.workloads.workload import (
    Arrival,
    Workload,
    hours_of_trace,
    no_jobs_error,
    with_job_defaults,
)

_PARTIAL_RUN_STATUSES: Final = (2, 3, 4)
_CANCELLED_STATUS: Final = 5
_MAX_SHARED_ADS: Final = 1024


class _Fields(NamedTuple):
    """The fields of a line, in the format's order. -1 means unknown."""

    job_number: float
    submit_time: float
    wait_time: float
    run_time: float
    allocated_cpus: float
    cpu_time: float
    used_memory: float
    requested_cpus: float
    requested_time: float
    requested_memory: float
    status: float
    user: float
    group: float
    executable: float
    queue: float
    partition: float
    preceding_job: float
    think_time: float


class SwfJob(NamedTuple):
    """What is kept of a usable record. -1 means unknown, and `memory` is in kilobytes for each processor."""

    time: int
    run_time: int
    cpus: int
    memory: float
    requested_time: int
    user: int
    group: int
    queue: int

    def ad(self) -> ClassAd:
        ad = ClassAd({"Owner": f"user{self.user}" if self.user >= 0 else "unknown", "RequestCpus": self.cpus})
        if self.memory > 0:
            ad["RequestMemory"] = math.ceil(self.memory * self.cpus / 1024)
        if self.group >= 0:
            ad["AcctGroup"] = group = f"group{self.group}"
            ad["AccountingGroup"] = f"{group}.{ad['Owner']}"
        for name, value in (("SwfRequestedTime", self.requested_time), ("SwfQueue", self.queue)):
            if value >= 0:
                ad[name] = value
        return with_job_defaults(ad)


@dataclass(frozen=True, kw_only=True)
class SwfWorkload(Workload):
    """The jobs of an SWF trace, in order of submission."""

    jobs: list[SwfJob]

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        first, ad_of = self.jobs[0].time, lru_cache(_MAX_SHARED_ADS)(SwfJob.ad)
        # Like jobs share one ad, which is then screened and autoclustered once.
        return (
            Arrival(job.time - first, ad_of(job._replace(time=0, run_time=0)), job.run_time)
            for job in self.jobs
        )


def _parse_line(line: str, file: str, number: int) -> _Fields:
    """Read the standard fields. Some traces add columns of their own, which are passed over."""
    expected = len(_Fields._fields)
    words = list(itertools.islice(re.finditer(r"\S+", line), expected))
    for word in words:
        if not re.fullmatch(r"[-+]?[0-9]{1,12}(\.[0-9]*)?([eE][-+]?0*[0-6])?", word[0]):
            raise InputError(f"expected a number, not {word[0][:40]!r}", file, number, word.start() + 1)
    if len(words) < expected:
        raise InputError(f"an SWF record has {expected} fields, and this has {len(words)}", file, number, 1)
    return _Fields._make(float(word[0]) for word in words)


def _reason_to_skip(fields: _Fields) -> str | None:
    if fields.status in _PARTIAL_RUN_STATUSES:
        return "part of a job that has a record of its own"
    if fields.status == _CANCELLED_STATUS and fields.run_time <= 0:
        return "cancelled before it ran"
    if fields.submit_time < 0:
        return "no submit time"
    if not 0 <= fields.run_time <= MAX_DURATION:
        return "no run time"
    if max(fields.requested_cpus, fields.allocated_cpus) < 1:
        return "no processor count"
    return None


def _job_from(fields: _Fields) -> SwfJob:
    """Size the job by what it requested, or else by what it used."""
    return SwfJob(
        time=round(fields.submit_time),
        run_time=max(1, round(fields.run_time)),
        cpus=int(fields.requested_cpus if fields.requested_cpus >= 1 else fields.allocated_cpus),
        memory=fields.requested_memory if fields.requested_memory > 0 else fields.used_memory,
        requested_time=int(fields.requested_time),
        user=int(fields.user),
        group=int(fields.group),
        queue=int(fields.queue),
    )


def read_swf(lines: Iterable[str], file: str) -> SwfWorkload:
    jobs = []
    header, skipped = SwfHeader(), Counter[str]()
    for number, line in enumerate(lines, 1):
        record, _, comment = line.partition(";")
        if not record.strip():
            header.read(comment, number)
            continue
        fields = _parse_line(record, file, number)
        if reason := _reason_to_skip(fields):
            skipped[reason] += 1
        else:
            jobs.append(_job_from(fields))
    if not jobs:
        raise no_jobs_error(file, skipped)
    jobs.sort(key=lambda job: job.time)
    run_times = [job.run_time for job in jobs]
    return SwfWorkload(
        jobs=jobs,
        records=len(jobs),
        run_time=ObservedRunTimes.of(run_times),
        hours=hours_of_trace([job.time - jobs[0].time for job in jobs], run_times),
        skipped=dict(skipped),
        began=header.start_time and header.start_time + jobs[0].time,
        machines=header.machines(file, most_memory=max(job.memory for job in jobs)),
        may_spread=True,
        assumptions=(
            f"The {len(jobs):,} jobs of {file} arrive as they did, the first as the run begins. Each takes no "
            "checkpoints, and waits for no other job.",
        ),
    )
