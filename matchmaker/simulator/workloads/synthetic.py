"""A workload described in TOML: streams of jobs that arrive at random."""

from __future__ import annotations

import difflib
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
from classad.ads import ClassAd
from classad.syntax import parse
from matchmaker.simulator.workloads.distributions import (
    DEFAULT_RUN_TIME,
    Distribution,
    duration_text,
    parse_distribution,
    parse_duration,
)
from matchmaker.simulator.workloads.workload import MOST_HOURS, Arrival, Workload, with_defaults

T = TypeVar("T")
MOST_JOBS: Final = 1_000_000
_STREAM_KEYS: Final = """user group priority_factor per_hour batch backlog start stop run_time checkpoint_interval
    cpus memory attributes expressions""".split()


@dataclass(frozen=True)
class Stream:
    """`backlog` jobs at `start`, and then until `stop` a Poisson process of submissions of `batch` jobs each."""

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
        lengths = Random(f"{seed} lengths {self.name}")
        for time in itertools.chain(itertools.repeat(self.start, self.backlog), self._times(seed)):
            yield Arrival(time, self.ad, self.run_time.draw(lengths), self.checkpoint)

    def _times(self, seed: int) -> Iterator[int]:
        gaps, time = Random(f"{seed} gaps {self.name}"), float(self.start)
        while (
            self.per_hour and (time := time + gaps.expovariate(self.per_hour / self.batch / 3600)) < self.stop
        ):
            yield from itertools.repeat(int(time), self.batch)

    def __str__(self) -> str:
        parts = [
            f"{self.backlog:,} at once" * bool(self.backlog),
            f"{self.per_hour:g} an hour at random" * bool(self.per_hour),
            f"in batches of {self.batch}" * (self.batch > 1),
            f"run time {self.run_time}",
            f"a checkpoint every {duration_text(self.checkpoint)}" if self.checkpoint else "no checkpoints",
        ]
        return f"Jobs of {self.ad['Owner']}: {', '.join(filter(None, parts))}."


@dataclass(frozen=True, kw_only=True)
class Described(Workload):
    streams: tuple[Stream, ...]

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        return heapq.merge(*(stream.arrivals(seed) for stream in self.streams), key=lambda job: job.time)


class _Table:
    """One table of the file. `line` is where it begins, since tomllib keeps no places."""

    def __init__(self, values: Any, keys: list[str], file: str, lines: list[str], line: int) -> None:
        self.values, self.file, self.lines, self.line = values, file, lines, line
        if not isinstance(values, dict):
            raise InputError("expected a table here", file, line, 1)
        for key in values:
            if key == "hours" and key not in keys:
                raise self.error(key, "must come before the first table")
            if key not in keys:
                close = difflib.get_close_matches(key.lower(), keys, 1)
                hint = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(keys)}"
                raise self.error(key, f"is not known; {hint}")

    def error(self, key: str, cause: str) -> InputError:
        pattern = re.compile(rf"""\s*(\[+[\w.]*?)?["']?{re.escape(key)}["']?\s*[=\].]""")
        later = enumerate(self.lines[self.line - 1 :], self.line)
        line = next((number for number, text in later if pattern.match(text)), self.line)
        return InputError(f"`{key}` {cause}", self.file, line, 1)

    def number(self, key: str, default: float, least: float, most: float, whole: bool = False) -> float:
        value = self.values.get(key, default)
        if key in self.values and not (
            type(value) in (int, int if whole else float) and least <= value <= most
        ):
            kind = "a whole number" if whole else "a number"
            raise self.error(key, f"must be {kind} from {least:,} to {most:,}, not {str(value)[:40]!r}")
        return float(value)

    def count(self, key: str, default: int, least: int, most: int = MOST_JOBS) -> int:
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


def _stream(table: _Table, seen: Counter[str]) -> Stream:
    for key in ("user", "run_time"):
        if key not in table.values:
            raise InputError(f"these jobs have no `{key}`", table.file, table.line, 1)
    user, group = table.name("user"), table.name("group")
    seen[user] += 1
    ad = ClassAd(
        {"Owner": user} | ({"AcctGroup": group, "AccountingGroup": f"{group}.{user}"} if group else {})
    )
    ad.update(
        {"RequestCpus": table.count("cpus", 1, 1), "RequestMemory": table.count("memory", 128, 1, 10**9)}
    )
    ad.update(table.attributes("attributes", lambda value: value))
    ad.update(table.attributes("expressions", lambda value: parse(str(value), old=True)))
    stream = Stream(
        f"{user} {seen[user]}",
        with_defaults(ad),
        table.number("per_hour", 0, 0, MOST_JOBS),
        table.count("batch", 1, 1),
        table.count("backlog", 0, 0),
        table.seconds("start"),
        table.parsed("stop", MOST_HOURS * 3600.0, parse_duration),
        table.parsed("run_time", DEFAULT_RUN_TIME, parse_distribution),
        table.seconds("checkpoint_interval"),
    )
    if not stream.per_hour and not stream.backlog:
        raise InputError("these jobs never arrive: give `per_hour` or `backlog`", table.file, table.line, 1)
    if stream.stop <= stream.start:
        raise table.error("stop", "must come after `start`")
    return stream


def _document(text: str, file: str) -> dict[str, Any]:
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


def read_described(text: str, file: str) -> Described:
    lines, document = text.split("\n"), _document(text, file)

    def headings(name: str) -> Iterator[int]:
        found = (at for at, line in enumerate(lines, 1) if re.match(rf"\s*\[+\s*{name}\s*\]", line))
        return itertools.chain(found, itertools.repeat(1))

    top = _Table(document, ["hours", "snapshot", "jobs"], file, lines, 1)
    if not isinstance(jobs := document.get("jobs", []), list):
        raise top.error("jobs", "must be a list of tables: write [[jobs]]")
    if not jobs and "snapshot" not in document:
        raise InputError("there is no [[jobs]] table and no [snapshot] table", file)
    keys = ["run_time", "checkpoint_interval"]
    snapshot = _Table(document.get("snapshot", {}), keys, file, lines, next(headings("snapshot")))
    tables = [
        _Table(each, _STREAM_KEYS, file, lines, at) for each, at in zip(jobs, headings("jobs"), strict=False)
    ]
    seen = Counter[str]()
    streams = tuple(_stream(table, seen) for table in tables)
    return Described(
        streams=streams,
        hours=top.number("hours", 24, 0.001, MOST_HOURS),
        run_time=snapshot.parsed("run_time", DEFAULT_RUN_TIME, parse_distribution),
        checkpoint=snapshot.seconds("checkpoint_interval"),
        priority_factors={
            str(stream.ad.get("AccountingGroup", stream.ad["Owner"])): table.number(
                "priority_factor", 1, 1, 10**12
            )
            for stream, table in zip(streams, tables, strict=True)
            if "priority_factor" in table.values
        },
        assumptions=tuple(map(str, streams)) or Workload().assumptions,
    )
