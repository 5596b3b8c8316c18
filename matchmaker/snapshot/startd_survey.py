"""Learns each machine's policy: from every startd of a small pool, and from a sample of each kind in a large one."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, zip_longest
from time import monotonic
from typing import Final, NamedTuple
from zlib import crc32

from classad.columnar import AdTable
from classad.model import Literal, encode
from matchmaker.config import Config, release_for
from matchmaker.machine import startd_name
from matchmaker.snapshot.condor_tools import CondorTools, NoAnswer
from matchmaker.snapshot.daemon_knobs import ask_for_knobs

SMALL_POOL: Final = 200
"""Up to this many machines, all are asked."""
SAMPLE: Final = 5
"""In a larger pool, this many of each kind are asked."""
_SECOND_SAMPLE: Final = 10  # times the first, for a kind whose first sample was silent or did not agree
_TIMEOUTS_IN_ALL: Final = 4
_AT_ONCE: Final = 16
_NAMES_SHOWN: Final = 3
# Machines are of one kind if their slots agree in these, and their hosts' names but for the numbers.
_KIND_ATTRS: Final = """CondorVersion Arch OpSysAndVer TotalCpus TotalGPUs MachineResources SlotTypeID
    Start Rank MaxJobRetirementTime MachineMaxVacateTime SlotWeight""".split()


class Survey(NamedTuple):
    """The config of each startd that is known. Those that are `unasked` have that of others of their kind."""

    configs: dict[str, Config]
    unasked: frozenset[str]
    warnings: list[str]


class _Startd(NamedTuple):
    name: str
    address: str | None
    version: str
    is_offline: bool


class _Answer(NamedTuple):
    version: str
    knobs: tuple[tuple[str, str], ...]


def survey_startds(tools: CondorTools, slots: AdTable, version: str, sample: int | None = None) -> Survey:
    """Ask `sample` machines of each kind, by default as `SMALL_POOL` and `SAMPLE` say.

    `version` is the release of a startd that does not give its own.
    """
    kinds = _kinds(slots, version)
    total = sum(map(len, kinds))
    if sample is None:
        sample = total if total <= SMALL_POOL else SAMPLE
    asker = _Asker(tools)
    if total:
        count = sum(min(sample, len(kind)) for kind in kinds)
        tools.announce(
            f"condor_config_val -address ADDRESS -dump -expand PATTERN  # {count:,} of {total:,} startds"
        )
    asker.ask([kind[:sample] for kind in kinds])
    asker.ask([kind[sample : sample * _SECOND_SAMPLE] for kind in kinds if len(asker.answers_of(kind)) != 1])

    answers, unknown, doubtful = dict(asker.answers), [], []
    for kind in kinds:
        rest = [startd.name for startd in kind if startd.name not in answers]
        if not (given := asker.answers_of(kind)):
            unknown += rest
            continue
        answers |= dict.fromkeys(rest, given.most_common(1)[0][0])
        if len(given) > 1:
            doubtful += rest
    configs = {each: Config(each.version).with_values(dict(each.knobs)) for each in set(answers.values())}
    return Survey(
        configs={name: configs[answer] for name, answer in sorted(answers.items())},
        unasked=frozenset(answers.keys() - asker.answers.keys()),
        warnings=_warnings(asker.failures, unknown, doubtful),
    )


def _kinds(slots: AdTable, version: str) -> list[list[_Startd]]:
    """Return the startds by kind, the commonest kind first, and each in the order in which to ask them."""
    class_of_row, _ = slots.group_by(_KIND_ATTRS)
    columns = (slots.column(name).strings() for name in ("Name", "MyAddress", "CondorVersion"))
    flags = (slots.column(name).trees() for name in ("DynamicSlot", "Offline"))
    startds: dict[str, _Startd] = {}
    classes: dict[str, set[int]] = defaultdict(set)
    for number, slot, address, own_version, dynamic, offline in zip(
        class_of_row.tolist(), *columns, *flags, strict=True
    ):
        if slot and dynamic != Literal(True):
            name = startd_name(slot)
            release = release_for(own_version or "") or version
            startds[name] = _Startd(name, address, release, offline == Literal(True))
            classes[name].add(number)
    kinds: dict[Hashable, list[_Startd]] = defaultdict(list)
    # A hash spreads the sample over the racks, and picks the same machines each time.
    for startd in sorted(startds.values(), key=lambda each: (each.is_offline, crc32(encode(each.name)))):
        host_stem = re.sub(r"\d[^.]*", "", startd.name.rpartition("@")[2])
        kinds[host_stem, frozenset(classes[startd.name])].append(startd)
    return sorted(kinds.values(), key=len, reverse=True)


class _Asker:
    """Asks several startds at once, until the time for all of them is up."""

    def __init__(self, tools: CondorTools) -> None:
        self._tools = dataclasses.replace(tools, announce=lambda _: None)
        self._seconds = tools.timeout * _TIMEOUTS_IN_ALL
        self._deadline = monotonic() + self._seconds
        self.answers: dict[str, _Answer] = {}
        self.failures: dict[str, str] = {}

    def answers_of(self, kind: Iterable[_Startd]) -> Counter[_Answer]:
        return Counter(self.answers[startd.name] for startd in kind if startd.name in self.answers)

    def ask(self, samples: Sequence[Sequence[_Startd]]) -> None:
        """Ask one of every sample before a second of any, in case the time runs out."""
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            list(threads.map(self._ask_one, filter(None, chain.from_iterable(zip_longest(*samples)))))

    def _ask_one(self, startd: _Startd) -> None:
        if startd.is_offline:
            return
        if monotonic() > self._deadline:
            self.failures[startd.name] = f"the {self._seconds:g} s for all machines ran out"
            return
        try:
            knobs = ask_for_knobs(
                self._tools, self._tools.by_address(startd.address), "STARTD", startd.version
            )
        except NoAnswer as error:
            self.failures[startd.name] = error.cause
        else:
            self.answers[startd.name] = _Answer(startd.version, tuple(sorted(knobs.items())))


def _warnings(failures: dict[str, str], unknown: list[str], doubtful: list[str]) -> list[str]:
    def because(names: list[str]) -> str:
        return next((f" ({failures[name]})" for name in sorted(names) if name in failures), "")

    warnings = []
    if unknown:
        warnings.append(
            f"The policy of {_machines(unknown)} was not read{because(unknown)}. HTCondor's defaults stand in for "
            "what slot ads do not show, such as PREEMPT."
        )
    if silent := sorted(failures.keys() - {*unknown}):
        warnings.append(
            f"The policy of {_machines(silent)} was not read{because(silent)}. That of others of the same "
            "kind stands in."
        )
    if doubtful := sorted({*doubtful} - failures.keys()):
        warnings.append(
            f"Machines that look alike differ in policy. The commonest of their kind stands in for that of "
            f"{_machines(doubtful)}, which a larger --sample would ask."
        )
    return warnings


def _machines(names: list[str]) -> str:
    shown, more = ", ".join(sorted(names)[:_NAMES_SHOWN]), len(names) - _NAMES_SHOWN
    return f"{shown} and {more:,} more machines" if more > 0 else shown
