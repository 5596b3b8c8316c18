"""Everything that `matchmaker bench` measures on one pool. The records' fields are the keys of its JSON."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from classad import ClassAdException
from matchmaker.bench.peer import first_difference, real_cycle, version_of
from matchmaker.bench.scaling import scale_pool
from matchmaker.bench.timing import Breakdown, breakdown, fastest_first_cycle
from matchmaker.config import dialect_for
from matchmaker.negotiator import Stats
from matchmaker.snapshot import Snapshot

_PEER_THREAD_COUNTS = (1, 2)


@dataclass(frozen=True)
class ScaledCycle:
    """The statistics of a cycle on the pool at `scale` times its size."""

    scale: float
    stats: Stats

    @property
    def nanoseconds_per_request_and_slot(self) -> float:
        return 1e9 * self.stats.cycle_seconds / max(1, self.stats.requests * self.stats.slots)


@dataclass(frozen=True)
class PeerComparison:
    """HTCondor's cycle, on the number of threads that was fastest, beside ours under that version's rules.

    `difference` is the first match or rejection on which the two disagree. Only if there is none is there a
    `ratio`: HTCondor's time without its fetching of ads, over ours.
    """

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
class BenchReport:
    """The measurements of one pool, under the rules of the version `htcondor`.

    `stats` are those of the fastest round. `growth` is empty and `peer` is None unless they were asked for.
    """

    htcondor: str
    stats: Stats
    breakdown: Breakdown
    growth: list[ScaledCycle]
    peer: PeerComparison | None


def run_benchmark(
    read: Callable[[], Snapshot],
    *,
    scales: Sequence[float] = (),
    peer: Path | None = None,
    rounds: int = 3,
    announce: Callable[[str], None] = lambda _: None,
) -> BenchReport:
    """Time the cycle of the pool that `read` returns, which is called afresh for each round.

    The pool is also timed at each of the `scales`, and beside the HTCondor whose programs are in the folder
    `peer`. `announce` is told of each slow step before it begins.
    """
    snapshot = read()
    profile = breakdown(snapshot)  # first, so that what Python does only once falls on no timed round
    result = fastest_first_cycle(read, rounds)
    if not result.stats.requests:
        raise ClassAdException("no job asks for a slot in this snapshot, so there is no cycle to time")
    growth = [ScaledCycle(1, result.stats)] if scales else []
    for scale in sorted(set(scales) - {1}):
        announce(f"Growing the pool to {scale:g} times its size")
        growth.append(_time_at_scale(snapshot, scale, rounds))
    growth.sort(key=lambda cycle: cycle.scale)
    comparison = None
    if peer:
        announce("Running HTCondor's negotiator on loopback, twice. On a large pool this takes minutes")
        comparison = _compare_with_peer(snapshot, peer, rounds)
    return BenchReport(result.htcondor, result.stats, profile, growth, comparison)


def _time_at_scale(snapshot: Snapshot, scale: float, rounds: int) -> ScaledCycle:
    with _temporary_copy(snapshot) as folder:
        scale_pool(folder, scale)
        result = fastest_first_cycle(_reader(folder, snapshot, snapshot.dialect), rounds)
    return ScaledCycle(scale, result.stats)


def _compare_with_peer(snapshot: Snapshot, programs: Path, rounds: int) -> PeerComparison:
    if not (programs / "condor_negotiator").is_file():
        raise ClassAdException(f"{programs}: there is no condor_negotiator here")
    version = version_of(programs)
    with _temporary_copy(snapshot) as folder:
        read = _reader(folder, snapshot, dialect_for(version) or snapshot.dialect)
        pool = read()
        cycles = [
            real_cycle(
                programs,
                folder,
                pool.config,
                pool.now,
                first_cycle=False,
                threads=threads,
                schedd_configs=pool.schedd_configs,
            )
            for threads in _PEER_THREAD_COUNTS
        ]
        ours = fastest_first_cycle(read, rounds)
    theirs = min(cycles, key=lambda cycle: cycle.seconds_less_fetching)
    difference = first_difference(ours.outcome(), theirs.outcome)
    return PeerComparison(
        version=version,
        seconds=theirs.seconds,
        seconds_less_fetching=theirs.seconds_less_fetching,
        threads=theirs.threads,
        spins=theirs.spins,
        requests=theirs.requests,
        our_seconds=ours.stats.cycle_seconds,
        difference=difference,
        ratio=None if difference else theirs.seconds_less_fetching / ours.stats.cycle_seconds,
    )


@contextmanager
def _temporary_copy(snapshot: Snapshot) -> Iterator[Path]:
    """Write the snapshot to a folder that is deleted when the block ends."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "pool")
        snapshot.write(folder)
        yield folder


def _reader(folder: Path, original: Snapshot, dialect: str) -> Callable[[], Snapshot]:
    """Return a function that reads the folder's ads afresh, with the original's config and clock."""
    config = original.config.for_version(dialect)
    return lambda: dataclasses.replace(
        Snapshot.read(folder, htcondor=dialect, now=original.now), config=config
    )
