"""Generates jobs from a description in TOML: streams of them that arrive at random."""

from __future__ import annotations

import heapq
import itertools
import math
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any, Final, TypeVar

from classad import InputError
from classad._support import nearest_name
from classad.ads import ClassAd
from classad.syntax import parse
from matchmaker.scheduler import Ad
from matchmaker.scheduler.submit import resource_clauses
from matchmaker.simulator.workloads.distributions import (
    DEFAULT_RUN_TIME,
    Distribution,
    parse_distribution,
    parse_duration,
)
from matchmaker.simulator.workloads.workload import (
    MAX_HOURS,
    Arrival,
    Workload,
    describe_checkpoints,
    with_job_defaults,
)

T = TypeVar("T")
MAX_JOBS: Final = 1_000_000
_TOP_KEYS: Final = ["hours", "snapshot", "jobs"]
_SNAPSHOT_KEYS: Final = ["run_time", "checkpoint_interval"]
_STREAM_KEYS: Final = """user group priority_factor per_hour batch backlog start stop run_time checkpoint_interval
    cpus memory attributes expressions""".split()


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


class _TomlTable:
    """One table of the file, whose methods return checked values or raise an error at the key's line.

    tomllib keeps no positions, so a key is looked for in `lines`, from the `line` at which the table begins.
    """

    def __init__(self, values: Any, keys: list[str], file: str, lines: list[str], line: int) -> None:
        self.values = values
        self.file = file
        self.lines = lines
        self.line = line
        if not isinstance(values, dict):
            raise InputError("expected a table here", file, line, 1)
        for key in values:
            if key == "hours" and key not in keys:
                raise self.error(key, "must come before the first table")
            if key not in keys:
                close = nearest_name(key, keys, cutoff=0.6)
                hint = f"did you mean `{close}`?" if close else f"the keys are {', '.join(keys)}"
                raise self.error(key, f"is not known; {hint}")

    def error(self, key: str, cause: str) -> InputError:
        pattern = re.compile(rf"""\s*(\[+[\w.]*?)?["']?{re.escape(key)}["']?\s*[=\].]""")
        later = enumerate(self.lines[self.line - 1 :], self.line)
        line = next((number for number, text in later if pattern.match(text)), self.line)
        return InputError(f"`{key}` {cause}", self.file, line, 1)

    def number(self, key: str, default: float, least: float, most: float, *, whole: bool = False) -> float:
        value = self.values.get(key, default)
        types = (int,) if whole else (int, float)
        if key in self.values and not (type(value) in types and least <= value <= most):
            kind = "a whole number" if whole else "a number"
            raise self.error(key, f"must be {kind} from {least:,} to {most:,}, not {str(value)[:40]!r}")
        return float(value)

    def count(self, key: str, default: int, least: int, most: int = MAX_JOBS) -> int:
        return int(self.number(key, default, least, most, whole=True))

    def parsed(self, key: str, default: T, read: Callable[[str], T]) -> T:
        try:
            return read(str(self.values[key])) if key in self.values else default
        except InputError as error:
            raise self.error(key, f"is wrong: {error.cause}") from None

    def seconds(self, key: str) -> int:
        return 0 if self.values.get(key) == 0 else math.ceil(self.parsed(key, 0.0, parse_duration))

    def name(self, key: str) -> str:
        value = self.values.get(key, "")
        if key in self.values and not (isinstance(value, str) and re.fullmatch(r"[^\s@]{1,200}", value)):
            raise self.error(key, "must be a name in quotes, with no blank and no @")
        return str(value)

    def attributes(self, key: str, convert: Callable[[Any], object]) -> dict[str, object]:
        if not isinstance(given := self.values.get(key, {}), dict):
            raise self.error(key, "must be a table of job attributes")
        converted = {}
        for name, value in given.items():
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise self.error(name, "is not the name of an attribute")
            if type(value) not in (bool, int, float, str) or (type(value) is int and abs(value) >= 2**63):
                raise self.error(name, "must be a string, a number or a boolean")
            try:
                converted[name] = convert(value)
            except InputError as error:
                raise self.error(name, f"is no ClassAd expression: {error.cause}") from None
        return converted


def _read_stream(table: _TomlTable, streams_of_user: Counter[str]) -> JobStream:
    """Read a `[[jobs]]` table, and count it in `streams_of_user`."""
    for key in ("user", "run_time"):
        if key not in table.values:
            raise InputError(f"these jobs have no `{key}`", table.file, table.line, 1)
    user, group = table.name("user"), table.name("group")
    streams_of_user[user] += 1
    ad = ClassAd({"Owner": user})
    if group:
        ad.update({"AcctGroup": group, "AccountingGroup": f"{group}.{user}"})
    ad["RequestCpus"] = table.count("cpus", default=1, least=1)
    ad["RequestMemory"] = table.count("memory", default=128, least=1, most=10**9)
    ad.update(table.attributes("attributes", lambda value: value))
    ad.update(table.attributes("expressions", lambda value: parse(str(value), old=True)))
    if "Requirements" not in ad:
        # As condor_submit would, keep the job off machines that lack what it requests.
        clauses = resource_clauses(Ad.from_trees(ad.spelled_trees()), mentioned={"cpus", "disk"})
        ad["Requirements"] = parse(" && ".join(["TARGET.Cpus >= RequestCpus", *clauses]))
    stream = JobStream(
        name=f"{user} {streams_of_user[user]}",
        ad=with_job_defaults(ad),
        per_hour=table.number("per_hour", default=0, least=0, most=MAX_JOBS),
        batch=table.count("batch", default=1, least=1),
        backlog=table.count("backlog", default=0, least=0),
        start=table.seconds("start"),
        stop=table.parsed("stop", MAX_HOURS * 3600.0, parse_duration),
        run_time=table.parsed("run_time", DEFAULT_RUN_TIME, parse_distribution),
        checkpoint=table.seconds("checkpoint_interval"),
    )
    if not stream.per_hour and not stream.backlog:
        raise InputError("these jobs never arrive: give `per_hour` or `backlog`", table.file, table.line, 1)
    if stream.stop <= stream.start:
        raise table.error("stop", "must come after `start`")
    return stream


def _parse_toml(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("the values are nested too deeply", file) from None
    except ValueError as error:
        lines = text.rstrip("\n").split("\n")
        cause = str(error).replace(
            "(at end of document)", f"(at line {len(lines)}, column {len(lines[-1]) + 1})"
        )
        found = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", cause)
        place = (int(found[2]), int(found[3])) if found else ()
        raise InputError(f"this is not TOML: {found[1] if found else error}", file, *place) from None


def _heading_lines(name: str, lines: list[str]) -> Iterator[int]:
    """Yield the number of each line that opens a table of this name, and then 1 for any table written inline."""
    found = (number for number, line in enumerate(lines, 1) if re.match(rf"\s*\[+\s*{name}\s*\]", line))
    return itertools.chain(found, itertools.repeat(1))


def _priority_factors(streams: tuple[JobStream, ...], tables: list[_TomlTable]) -> dict[str, float]:
    """Return the priority factors that the tables set, by the submitter's name without its domain."""
    factors = {}
    for stream, table in zip(streams, tables, strict=True):
        if "priority_factor" in table.values:
            submitter = str(stream.ad.get("AccountingGroup", stream.ad["Owner"]))
            factors[submitter] = table.number("priority_factor", default=1, least=1, most=10**12)
    return factors


def read_synthetic(text: str, file: str) -> SyntheticWorkload:
    """Read a TOML description, in the form that docs/simulator.md shows."""
    document = _parse_toml(text, file)
    lines = text.split("\n")
    top = _TomlTable(document, _TOP_KEYS, file, lines, 1)
    if not isinstance(jobs := document.get("jobs", []), list):
        raise top.error("jobs", "must be a list of tables: write [[jobs]]")
    if not jobs and "snapshot" not in document:
        raise InputError("there is no [[jobs]] table and no [snapshot] table", file)
    snapshot_line = next(_heading_lines("snapshot", lines))
    snapshot = _TomlTable(document.get("snapshot", {}), _SNAPSHOT_KEYS, file, lines, snapshot_line)
    tables = [
        _TomlTable(values, _STREAM_KEYS, file, lines, line)
        for values, line in zip(jobs, _heading_lines("jobs", lines), strict=False)
    ]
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
