"""From files to evictions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack

from classad import InputError
from classad._support import counted, gc_paused
from classad.formats import FilePath
from matchmaker.logs.evictions import LoggedEviction, LogReading, Source
from matchmaker.logs.log_files import KINDS_OF_LOG, LogFile, look_at
from matchmaker.logs.matches import join_matches
from matchmaker.logs.merging import merge_sightings
from matchmaker.logs.rotation import RotatedLogs
from matchmaker.logs.sightings import Sightings
from matchmaker.logs.start_log import RetiringJob
from matchmaker.logs.times import LogTime


def read_evictions(paths: Iterable[FilePath], job: str | None = None, slot: str | None = None) -> LogReading:
    """Return the evictions that some logs show: all of them, or those of a job such as `12.0` or `SCHEDD#12.0`.

    `slot` keeps those of one slot, partitionable slot or machine. Raises `InputError` if a file is no log.
    """
    sightings = Sightings(job)
    with ExitStack() as pipes, gc_paused():
        files = [look_at(path, pipes) for path in dict.fromkeys(paths)]
        starts = (start for file in files if (start := file.start()))
        logs = RotatedLogs(sightings, near := max(starts, key=lambda start: start.has_year, default=None))
        sources, warnings = _read_files(sorted(files, key=lambda file: file.start(near) or LogTime(0)), logs)
        evictions = merge_sightings(each for each in sightings if each.confirmed)
        unconfirmed = join_matches(evictions, (each for each in sightings if not each.confirmed))
    if sources == {Source.NEGOTIATOR_LOG}:
        evictions, unconfirmed = unconfirmed, []
    retiring = [
        each for each in logs.retiring() if sightings.job is None or each.job in (None, sightings.job)
    ]
    warnings += _unfinished_retirements(retiring, evictions)
    if slot:
        evictions = [each for each in evictions if each.was_on(slot)]
        unconfirmed = [each for each in unconfirmed if each.was_on(slot)]
    if job and (jobless := sum(each.job is None and each.confirmed for each in evictions)):
        warnings.append(f"the logs begin too late to name the job of {counted(jobless, 'eviction')}")
    evictions = list(filter(sightings.is_wanted, evictions))
    return LogReading(
        evictions,
        sources=[source for source in Source if source in sources],
        unconfirmed=[] if job else unconfirmed,
        job_ran=sightings.job_ran,
        warnings=[*warnings, *_unseen_vacates(evictions, sightings)],
    )


def _read_files(files: Sequence[LogFile], logs: RotatedLogs) -> tuple[set[Source], list[str]]:
    """Return the kinds of log among the files, and a warning for each that is too quiet to be known."""
    sources, quiet = set[Source](), []
    for file in files:
        if found := logs.read(file):
            sources |= found
        else:
            quiet.append(file)
    if quiet and not sources:
        content = "it has only other lines" if quiet[0].head or quiet[0].format else "it is empty"
        raise InputError(f"this is no {KINDS_OF_LOG}: {content}", quiet[0].name)
    return sources, [f"{file.name} has no line of a {KINDS_OF_LOG}" for file in quiet]


def _unfinished_retirements(
    retiring: Sequence[RetiringJob], evictions: Iterable[LoggedEviction]
) -> Iterator[str]:
    last = {eviction.job: (eviction.ended or eviction.time).seconds for eviction in evictions}
    if pending := [each for each in retiring if last.get(each.job, 0) < each.time.seconds]:
        job, cause, time, line = pending[0]
        others = f" (and {counted(len(pending) - 1, 'other')})" if pending[1:] else ""
        yield (
            f"{f'job {job}' if job else 'a job'}{others} may have been evicted after these logs end. It was told to "
            f"go on {time}, by {cause}: {line.file}:{line.line}: {line.text}"
        )


def _unseen_vacates(evictions: Iterable[LoggedEviction], sightings: Sightings) -> Iterator[str]:
    shown = Counter(eviction.job or "" for eviction in evictions)
    unseen = Counter({job: sightings.vacate_counts.get(job, 0) for job in shown}) - shown
    if unseen:
        yield (
            f"NumVacates counts {counted(unseen.total(), 'more run')} cut short than these logs show: a job's ad "
            "keeps only the last. The event log or the epoch history has each"
        )
