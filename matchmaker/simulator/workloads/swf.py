"""A workload in the Standard Workload Format of the Parallel Workloads Archive, version 2.2."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

from classad import InputError
from classad.ads import ClassAd
from matchmaker.simulator.workloads.distributions import LONGEST
from matchmaker.simulator.workloads.workload import (
    Arrival,
    Workload,
    hours_of_trace,
    no_jobs,
    observed,
    with_defaults,
)

_FIELDS: Final = 18
_PARTIAL: Final = (2, 3, 4)
_CANCELLED: Final = 5


class Record(NamedTuple):
    """-1 is unknown. `memory` is in kilobytes for each processor."""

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
        return with_defaults(ad)


@dataclass(frozen=True, kw_only=True)
class Swf(Workload):
    jobs: list[Record]

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        first = self.jobs[0].time
        return (Arrival(record.time - first, record.ad(), record.run_time) for record in self.jobs)


def _numbers(line: str, file: str, number: int) -> list[float]:
    words = list(re.finditer(r"\S+", line))
    for word in words:
        if not re.fullmatch(r"[-+]?[0-9]{1,12}(\.[0-9]*)?([eE][-+]?0*[0-6])?", word[0]):
            raise InputError(f"expected a number, not {word[0][:40]!r}", file, number, word.start() + 1)
    if len(words) != _FIELDS:
        raise InputError(f"an SWF record has {_FIELDS} fields, and this has {len(words)}", file, number, 1)
    return [float(word[0]) for word in words]


def read_swf(lines: Iterable[str], file: str) -> Swf:
    records, skipped = [], Counter[str]()
    for number, line in enumerate(lines, 1):
        if not (line := line.partition(";")[0]).strip():
            continue
        _, time, _, run_time, given, _, used, cpus, limit, memory, status, user, group, _, queue, *_ = (
            _numbers(line, file, number)
        )
        faults = {
            "part of a job that has a record of its own": status in _PARTIAL,
            "cancelled before it ran": status == _CANCELLED and run_time <= 0,
            "no submit time": time < 0,
            "no run time": not 0 <= run_time <= LONGEST,
            "no processor count": max(cpus, given) < 1,
        }
        if reason := next((reason for reason, found in faults.items() if found), None):
            skipped[reason] += 1
            continue
        size = int(cpus if cpus >= 1 else given), memory if memory > 0 else used
        records.append(
            Record(round(time), max(1, round(run_time)), *size, *map(int, (limit, user, group, queue)))
        )
    if not records:
        raise no_jobs(file, skipped)
    records.sort(key=lambda record: record.time)
    run_times = [record.run_time for record in records]
    return Swf(
        jobs=records,
        records=len(records),
        run_time=observed(run_times),
        hours=hours_of_trace([record.time - records[0].time for record in records], run_times),
        skipped=dict(skipped),
        assumptions=(
            f"The {len(records):,} jobs of {file} arrive as they did, the first as the run begins. Each wants all "
            "its processors in one slot, takes no checkpoints, and waits for no other job.",
        ),
    )
