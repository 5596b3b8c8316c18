"""A snapshot with every machine that a plan ever has, and the times at which each is away."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Self

import numpy as np

from classad import InputError
from classad._support import counted, did_you_mean
from classad.columnar import AdTable
from classad.model import names_in
from classad.syntax import unparse
from matchmaker.config import Period
from matchmaker.snapshot.left_out import abridged
from matchmaker.snapshot.machines.changes import MachineChanges, MachineGroup, Removal
from matchmaker.snapshot.machines.copied import copied
from matchmaker.snapshot.machines.described import Prototype, described
from matchmaker.snapshot.machines.removal import startds_of, startds_where, without_startds
from matchmaker.snapshot.snapshot import Snapshot

_MAX_NEW_SLOTS: Final = 500_000
_MAX_NAMES_SHOWN: Final = 4


@dataclass(frozen=True)
class Timetable:
    """When each machine is away, by the name of its startd. Times are seconds from the snapshot."""

    absences: Mapping[str, Sequence[Period]] = field(default_factory=dict)

    @property
    def changes(self) -> list[int]:
        """The times, in order, at which machines come or go."""
        edges = {edge for periods in self.absences.values() for period in periods for edge in period}
        return sorted(int(edge) for edge in edges - {math.inf})

    def away_at(self, seconds: float) -> set[str]:
        return {
            startd
            for startd, periods in self.absences.items()
            if any(start <= seconds < stop for start, stop in periods)
        }

    def always_away(self, seconds: float) -> set[str]:
        """Return the machines that a run of this length never has."""
        return self.away_at(0).intersection(*(self.away_at(time) for time in self.changes if time < seconds))


@dataclass(frozen=True)
class Fleet:
    """`snapshot` has the added machines, and the removed ones too."""

    snapshot: Snapshot
    timetable: Timetable
    notes: Sequence[str]

    @classmethod
    def of(cls, snapshot: Snapshot, changes: MachineChanges) -> Self:
        absences: dict[str, list[Period]] = defaultdict(list)
        notes: list[str] = []
        captured = snapshot
        for group in changes.added:
            snapshot, hosts = _with_group(snapshot, group, captured)
            if hosts:
                notes += _notes_on_group(group, hosts, captured, snapshot.slots[-1])
            for host in hosts:
                absences[host] += _outside(group.period)
        may_match_none = any(not group.count for group in changes.added)  # as at one end of a sweep
        for removal in changes.removed:
            if not (startds := startds_where(snapshot, removal.constraint)) and not may_match_none:
                raise _matches_none(removal, snapshot.slots)
            notes.append(
                f"Without {counted(len(startds), 'machine')} where {unparse(removal.constraint)}, {removal.period}: "
                f"{abridged(startds, _MAX_NAMES_SHOWN) or 'none'}."
            )
            for startd in startds:
                absences[startd].append(removal.period)
        timetable = Timetable({startd: periods for startd, periods in absences.items() if periods})
        return cls(snapshot, timetable, notes)

    def at_the_start(self) -> tuple[Snapshot, list[str]]:
        """Return the pool that one cycle sees, and all the notes on it."""
        away = self.timetable.away_at(0)
        snapshot, notes = without_startds(self.snapshot, away) if away else (self.snapshot, [])
        if any(self.timetable.changes):
            notes.append(
                "One cycle sees the machines of the start. Those that come or go later do so in `simulate`."
            )
        return snapshot, [*self.notes, *notes]


def _with_group(snapshot: Snapshot, group: MachineGroup, captured: Snapshot) -> tuple[Snapshot, list[str]]:
    """Return the snapshot with a group's machines, and their hosts. The pool's platform is that of `captured`."""
    taken = {
        name.lower()
        for name in (*startds_of(snapshot.slots), *snapshot.slots.column("Machine").strings())
        if name
    }
    free_names = (name for name in _host_names(group.name) if name.lower() not in taken)
    hosts = list(itertools.islice(free_names, max(1, group.count)))
    # With a count of 0 too, so that a mistake shows at any point of a sweep.
    prototype = copied(group, snapshot) if group.like else described(group, captured, hosts[0])
    if len(snapshot.slots) - len(captured.slots) + group.count * len(prototype.slots) > _MAX_NEW_SLOTS:
        raise group.error(f"these machines make more than {_MAX_NEW_SLOTS:,} new slots")
    hosts = hosts[: group.count]
    configs = dict.fromkeys(hosts, prototype.config) if prototype.config else {}
    changed = replace(
        snapshot,
        slots=snapshot.slots.append(_slots_on(hosts, prototype)),
        startd_configs={**snapshot.startd_configs, **configs},
        added_startds=snapshot.added_startds | set(hosts),
    )
    return changed, hosts


def _host_names(stem: str) -> Iterator[str]:
    """Yield `gpu1`, `gpu2` and so on. For `r9.example.org` they are `r9-1.example.org` and so on."""
    short, dot, domain = stem.partition(".")
    separator = "-" if short[-1].isdigit() else ""
    return (f"{short}{separator}{number}{dot}{domain}" for number in itertools.count(1))


def _slots_on(hosts: list[str], prototype: Prototype) -> AdTable:
    first = AdTable(prototype.slots)
    slots = first.take(np.tile(np.arange(len(first)), len(hosts)))
    # Each is like `slot1@`.
    prefixes = [name[: name.find("@") + 1] for name in map(str, first.column("Name").strings())]
    host_of_row = [host for host in hosts for _ in prefixes]
    columns = {"Name": [prefix + host for host in hosts for prefix in prefixes], "Machine": host_of_row}
    if set(first.column("FileSystemDomain").strings()) == {prototype.host}:  # it shares no files
        columns["FileSystemDomain"] = host_of_row
    return slots.with_columns(columns)


def _outside(period: Period) -> list[Period]:
    before = [Period(0, period.start)] if period.start else []
    return before if period.stop == math.inf else [*before, Period(int(period.stop))]


def _notes_on_group(
    group: MachineGroup, hosts: list[str], captured: Snapshot, slot: Mapping[str, object]
) -> Iterator[str]:
    if not len(captured.slots) and group.period == Period():
        return  # they are the pool
    yield f"With {counted(len(hosts), 'new machine')}, {group.period}: {abridged(hosts, _MAX_NAMES_SHOWN)}."
    if group.like or not len(captured.slots):
        return
    lacking = [name for name in _read_by_jobs(captured) if name not in slot]
    yield (
        f"The new machines `{group.name}` have no policy or attribute of the captured ones but their platform"
        + (f", so they lack what some jobs' Requirements read: {abridged(lacking)}" if lacking else "")
        + ". With `like` they would copy one."
    )


def _read_by_jobs(snapshot: Snapshot) -> list[str]:
    """Return the slots' attributes that some job's `Requirements` name."""
    requirements = snapshot.jobs.column("Requirements").expressions()
    read = set[str]().union(*(names_in(tree) for _, tree in requirements))
    return [name for name in snapshot.slots.names if name.lower() in read and name not in snapshot.jobs]


def _matches_none(removal: Removal, slots: AdTable) -> InputError:
    unknown = sorted(name for name in names_in(removal.constraint) - {"my", "target"} if name not in slots)
    hint = f": no slot has {unknown[0]}{did_you_mean(unknown[0], slots.names)}" if unknown else ""
    cause = f"no machine meets {unparse(removal.constraint)}{hint}"
    return InputError(cause, removal.file, removal.line, removal.line and 1)
