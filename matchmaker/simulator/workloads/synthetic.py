"""Generates jobs from a description in TOML: streams of them that arrive at random."""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import IO, Final

from classad import InputError
from classad.ads import ClassAd
from matchmaker.config import TomlTable
from matchmaker.simulator.workloads.distributions import DEFAULT_RUN_TIME, Distribution, parse_distribution
from matchmaker.simulator.workloads.job_ads import JOB_KEYS, job_ad
from matchmaker.simulator.workloads.workload import MAX_HOURS, Arrival, Workload, describe_checkpoints

MAX_JOBS: Final = 1_000_000
_TOP_KEYS: Final = ["hours", "snapshot", "jobs"]
_SNAPSHOT_KEYS: Final = ["run_time", "checkpoint_interval"]
_STREAM_KEYS: Final = [
    *"priority_factor per_hour batch backlog start stop".split(),
    *_SNAPSHOT_KEYS,
    *JOB_KEYS,
]


@dataclass(frozen=True)
class JobStream:
    """Like jobs of one user, as a `[[jobs]]` table describes them.

    `backlog` jobs arrive at `start`. From then until `stop`, submissions of `batch` jobs each arrive as a
    Poisson process. `name` seeds the stream's random numbers.
    """

    name: str
    ad: ClassAd
    per_hour: float
    batch: int
    backlog: int
    start: int
    stop: float
    run_time: Distribution
    checkpoint: int

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        # Each stream has its own generators, so a change to one leaves the others' jobs as they were.
        run_times = Random(f"{seed} lengths {self.name}")
        for time in itertools.chain(itertools.repeat(self.start, self.backlog), self._poisson_times(seed)):
            yield Arrival(time, self.ad, self.run_time.draw(run_times), self.checkpoint)

    def _poisson_times(self, seed: int) -> Iterator[int]:
        if not self.per_hour:
            return
        gaps = Random(f"{seed} gaps {self.name}")
        batches_per_second = self.per_hour / self.batch / 3600
        time = float(self.start)
        while (time := time + gaps.expovariate(batches_per_second)) < self.stop:
            yield from itertools.repeat(int(time), self.batch)

    def __str__(self) -> str:
        parts = []
        if self.backlog:
            parts.append(f"{self.backlog:,} at once")
        if self.per_hour:
            parts.append(f"{self.per_hour:g} an hour at random")
        if self.batch > 1:
            parts.append(f"in batches of {self.batch}")
        parts += [f"run time {self.run_time}", describe_checkpoints(self.checkpoint)]
        return f"Jobs of {self.ad['Owner']}: {', '.join(parts)}."


@dataclass(frozen=True, kw_only=True)
class SyntheticWorkload(Workload):
    """Several streams of jobs, merged in order of time."""

    streams: tuple[JobStream, ...]

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        return heapq.merge(*(stream.arrivals(seed) for stream in self.streams), key=lambda job: job.time)


def _read_stream(table: TomlTable, streams_of_user: Counter[str]) -> JobStream:
    """Read a `[[jobs]]` table, and count it in `streams_of_user`."""
    for key in ("user", "run_time"):
        if key not in table:
            raise table.refusal(f"these jobs have no `{key}`")
    ad, user, period = job_ad(table), table.text("user"), table.period()
    streams_of_user[user] += 1
    stream = JobStream(
        name=f"{user} {streams_of_user[user]}",
        ad=ad,
        per_hour=table.number("per_hour", default=0, least=0, most=MAX_JOBS),
        batch=table.count("batch", default=1, least=1, most=MAX_JOBS),
        backlog=table.count("backlog", default=0, least=0, most=MAX_JOBS),
        start=period.start,
        stop=min(period.stop, MAX_HOURS * 3600.0),
        run_time=table.parsed("run_time", DEFAULT_RUN_TIME, parse_distribution),
        checkpoint=table.seconds("checkpoint_interval"),
    )
    if not stream.per_hour and not stream.backlog:
        raise table.refusal("these jobs never arrive: give `per_hour` or `backlog`")
    return stream


def _priority_factors(streams: tuple[JobStream, ...], tables: list[TomlTable]) -> dict[str, float]:
    """Return the priority factors that the tables set, by the submitter's name without its domain."""
    factors = {}
    for stream, table in zip(streams, tables, strict=True):
        if "priority_factor" in table:
            submitter = str(stream.ad.get("AccountingGroup", stream.ad["Owner"]))
            factors[submitter] = table.number("priority_factor", default=1, least=1, most=10**12)
    return factors


def read_synthetic(text: IO[str], file: str) -> SyntheticWorkload:
    """Read a TOML description, in the form that docs/simulator.md shows."""
    top = TomlTable.read(text, file, _TOP_KEYS)
    tables = [table.checked(_STREAM_KEYS, ["hours"]) for table in top.tables("jobs")]
    if not tables and "snapshot" not in top:
        raise InputError("there is no [[jobs]] table and no [snapshot] table", file)
    snapshot = top.table("snapshot").checked(_SNAPSHOT_KEYS, ["hours"])
    streams_of_user = Counter[str]()
    streams = tuple(_read_stream(table, streams_of_user) for table in tables)
    return SyntheticWorkload(
        streams=streams,
        hours=top.number("hours", default=24, least=0.001, most=MAX_HOURS),
        run_time=snapshot.parsed("run_time", DEFAULT_RUN_TIME, parse_distribution),
        checkpoint=snapshot.seconds("checkpoint_interval"),
        priority_factors=_priority_factors(streams, tables),
        assumptions=tuple(map(str, streams)) or Workload().assumptions,
    )
