"""All that `matchmaker bench` measures on one pool."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from classad import ClassAdException
from matchmaker.bench.scaling import grow
from matchmaker.bench.peer import first_difference, real_cycle, version_of
from matchmaker.bench.timing import Breakdown, breakdown, fastest_first_cycle
from matchmaker.config import dialect_for
from matchmaker.negotiator import Stats
from matchmaker.snapshot import Snapshot


@dataclass(frozen=True)
class Size:
    scale: float
    stats: Stats

    @property
    def nanoseconds_per_request_and_slot(self) -> float:
        return 1e9 * self.stats.cycle_seconds / max(1, self.stats.requests * self.stats.slots)


@dataclass(frozen=True)
class Peer:
    """HTCondor's better cycle, of one and two threads. There is a ratio only if both decided the same."""

    version: str
    seconds: float
    seconds_less_fetching: float
    threads: int
    spins: int
    requests: int
    our_seconds: float
    difference: str | None
    ratio: float | None


@dataclass(frozen=True)
class Report:
    htcondor: str
    stats: Stats
    breakdown: Breakdown
    growth: list[Size]
    peer: Peer | None


def measure(
    read: Callable[[], Snapshot],
    *,
    scales: Sequence[float] = (),
    peer: Path | None = None,
    rounds: int = 3,
    announce: Callable[[str], None] = lambda _: None,
) -> Report:
    snapshot = read()
    parts = breakdown(snapshot)  # first, so that what Python does only once falls on no timed round
    result = fastest_first_cycle(read, rounds)
    if not result.stats.requests:
        raise ClassAdException("no job asks for a slot in this snapshot, so there is no cycle to time")
    growth = [Size(1, result.stats)] * bool(scales)
    for scale in sorted({*scales} - {1}):
        announce(f"Growing the pool to {scale:g} times its size")
        growth.append(Size(scale, _grown(snapshot, scale, rounds)))
    if peer:
        announce("Running HTCondor's negotiator on loopback, twice. On a large pool this takes minutes")
    beside = _beside(snapshot, peer, rounds) if peer else None
    return Report(
        result.htcondor,
        result.stats,
        parts,
        sorted(growth, key=lambda size: size.scale),
        beside,
    )


def _reader(folder: Path, like: Snapshot, dialect: str) -> Callable[[], Snapshot]:
    config = like.config.for_version(dialect)
    return lambda: dataclasses.replace(Snapshot.read(folder, htcondor=dialect, now=like.now), config=config)


def _grown(snapshot: Snapshot, scale: float, rounds: int) -> Stats:
    with tempfile.TemporaryDirectory() as scratch:
        snapshot.write(folder := Path(scratch, "pool"))
        grow(folder, scale)
        return fastest_first_cycle(_reader(folder, snapshot, snapshot.dialect), rounds).stats


def _beside(snapshot: Snapshot, programs: Path, rounds: int) -> Peer:
    if not (programs / "condor_negotiator").is_file():
        raise ClassAdException(f"{programs}: there is no condor_negotiator here")
    version = version_of(programs)
    with tempfile.TemporaryDirectory() as scratch:
        snapshot.write(folder := Path(scratch, "pool"))
        read = _reader(folder, snapshot, dialect_for(version) or snapshot.dialect)
        pool = read()
        cycles = [
            real_cycle(
                programs,
                folder,
                pool.config,
                pool.now,
                first_cycle=False,
                threads=n,
                schedd_configs=pool.schedd_configs,
            )
            for n in (1, 2)
        ]
        ours = fastest_first_cycle(read, rounds)
    real, seconds = min(cycles, key=lambda cycle: cycle.seconds_less_fetching), ours.stats.cycle_seconds
    difference = first_difference(ours.outcome(), real.outcome)
    ratio = None if difference else real.seconds_less_fetching / seconds
    return Peer(
        version,
        real.seconds,
        real.seconds_less_fetching,
        real.threads,
        real.spins,
        real.requests,
        seconds,
        difference,
        ratio,
    )
