"""Collecting what the readers find. Only evictions are kept, so memory does not grow with the size of a log."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from typing import Final

from classad import InputError
from matchmaker.logs.evictions import Host, LoggedEviction

MAX_SIGHTINGS: Final = 1_000_000


class Sightings:
    """Evictions as single logs show them. With a `job`, those of other jobs are dropped at once."""

    def __init__(self, job: str | None) -> None:
        self.job: str | None = None
        self.schedd = Host()
        if job is not None:
            if not (parts := re.fullmatch(r"(?:(.+)#)?([0-9]{1,18})\.([0-9]{1,18})(?:#\d+)?", job)):
                raise InputError(f"expected a job's id, such as 12.0 or SCHEDD#12.0, but found {job!r}")
            self.job, self.schedd = job_id(parts[2], parts[3]), Host(parts[1], parts[1])
        self.job_ran = False
        self.vacate_counts: dict[str, int] = {}  # each job's NumVacates
        self._found: dict[Hashable, LoggedEviction] = {}

    def __iter__(self) -> Iterator[LoggedEviction]:
        return iter(self._found.values())

    def note_run(self, job: str | None) -> None:
        self.job_ran |= job is not None and job == self.job

    def add(self, eviction: LoggedEviction) -> bool:
        """Keep an eviction, which its reader may still fill in. Return whether it was kept."""
        if self.job and eviction.job not in (None, self.job):
            return False
        if len(self._found) >= MAX_SIGHTINGS:
            cause = f"the logs show more than {MAX_SIGHTINGS:,} evictions; name a job, or give fewer files"
            raise InputError(cause, *eviction.lines[-1][:2])
        return self._found.setdefault(_key(eviction), eviction) is eviction

    def retract(self, eviction: LoggedEviction) -> None:
        self._found.pop(_key(eviction), None)

    def retract_file(self, file: str) -> None:
        self._found = {key: each for key, each in self._found.items() if each.lines[0].file != file}

    def is_wanted(self, eviction: LoggedEviction) -> bool:
        """Return whether a merged eviction is of the job asked for. Only a schedd's name can rule out a name."""
        other_schedd = eviction.schedd.name and eviction.schedd.is_same(self.schedd) is False
        return self.job is None or (eviction.job == self.job and not other_schedd)


def _key(eviction: LoggedEviction) -> Hashable:
    """Return what is equal where a file repeats itself."""
    if eviction.job is None:
        return eviction
    return eviction.lines[0].file, eviction.job, eviction.slot_id, eviction.machine, eviction.time


def job_id(cluster: str | int, proc: str | int) -> str:
    """Return a job's id without the zeros that some logs pad it with."""
    return f"{int(cluster)}.{int(proc)}"
