"""What a snapshot tells of the access point at which a submit file is tried, and what must be guessed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from classad.columnar import AdTable
from matchmaker.config import Config
from matchmaker.scheduler.submit.site_attrs import site_attr_names
from matchmaker.snapshot import Snapshot

# As in `$CondorPlatform: X86_64-Debian_13 $` and `$CondorPlatform: x86_64_AlmaLinux9 $`.
_PLATFORM: Final = re.compile(r"(?P<arch>x86_64|aarch64|arm64|ppc64le)[-_](?P<system>\w+)", re.IGNORECASE)
_SYSTEMS: Final = {"windows": "WINDOWS", "macos": "macOS", "freebsd": "FREEBSD"}
_UNMODELLED_KNOBS: Final = {
    "JOB_TRANSFORM_NAMES": "what the schedd's job transforms would change in these jobs",
    "SUBMIT_REQUIREMENT_NAMES": "whether the schedd's submit requirements would let these jobs in",
}


class AccessPoint:
    """The snapshot's busiest schedd. Its `name` is empty if the snapshot's jobs do not say where they are queued.

    `config` is what condor_submit reads there. It always sets the platform, so that this machine's is never taken.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, ids = snapshot, snapshot.job_ids
        advertised = snapshot.schedds.column("Name").strings()
        self.name = next(iter(ids.busiest_first() or filter(None, advertised)), "")
        self.is_one_of_several = len(ids.schedds) > 1 or len(advertised) > 1
        own_rows = ids.schedd == (ids.schedds.index(self.name) if ids.schedds else 0)
        self._jobs = snapshot.jobs.take(own_rows)
        self._ad = snapshot.schedds.take([row for row, name in enumerate(advertised) if name == self.name])
        self._knobs = snapshot.schedd_configs.get(self.name, snapshot.config)
        self._last_cluster = int(ids.cluster[own_rows].max(initial=0))

        users = (user.partition("@")[2] for user in _strings(self._jobs, "User"))
        self.uid_domain = self._knob("UID_DOMAIN") or _commonest(users) or snapshot.commonest_domain
        known = self._known_platform()
        self.guesses = {name: self._guess(name) for name, value in known.items() if not value}
        """The knobs of the platform that the snapshot does not give, with the values that stand in for them."""
        self.config = self._release_config().with_values(known | self.guesses, "<snapshot>")

    def next_cluster(self) -> int:
        """Return a ClusterId that neither a queued job has, nor one that only its slot tells of."""
        ids = (re.match(r"([^#]*)#(\d+)\.", text) for text in _strings(self._snapshot.slots, "GlobalJobId"))
        running = [int(found[2]) for found in ids if found and self.name in ("", found[1])]
        return max([self._last_cluster, *running]) + 1

    def advertised(self, attribute: str) -> str:
        """Return a string from the schedd's ad, or else the one that most of its jobs have."""
        return _commonest(_strings(self._ad, attribute)) or _commonest(_strings(self._jobs, attribute))

    def warnings(self) -> Iterator[str]:
        """Yield what we do not know of the access point, whatever the submit file."""
        snapshot, config = self._snapshot, self.config
        is_bare = len(snapshot.schedds) or not snapshot.config.explicit_names()
        if is_bare and self.name not in snapshot.schedd_configs:
            yield "The snapshot lacks the schedd's config: we do not know its defaults for jobs, or its transforms."
        for knob, unknown in _UNMODELLED_KNOBS.items():
            if names := config.strings(knob):
                yield f"We do not know {unknown} ({knob} = {', '.join(names)})."
        if lacking := [name for name in site_attr_names(config) if not config.origin(name)]:
            yield f"We do not know the values that SUBMIT_ATTRS gives to {', '.join(lacking)}, and leave them out."
        for knob, attribute in (("ARCH", "Arch"), ("OPSYS", "OpSys")):
            if knob in self.guesses and len(set(_strings(snapshot.slots, attribute))) > 1:
                yield f"We do not know the access point's {attribute}, and take most slots': {self.guesses[knob]}."

    def _knob(self, name: str) -> str:
        return (self._knobs.is_known(name) and self._knobs.explicit(name)) or ""

    def _known_platform(self) -> dict[str, str]:
        arch = opsys = ""
        if built_for := _PLATFORM.search(self.advertised("CondorPlatform")):
            arch, system = built_for["arch"].lower().replace("x86_64", "X86_64"), built_for["system"].lower()
            opsys = next((name for start, name in _SYSTEMS.items() if system.startswith(start)), "LINUX")
        return {
            "ARCH": self._knob("ARCH") or arch,
            "OPSYS": self._knob("OPSYS") or opsys,
            "FILESYSTEM_DOMAIN": self._knob("FILESYSTEM_DOMAIN") or self.advertised("FileSystemDomain"),
        }

    def _guess(self, knob: str) -> str:
        slots = self._snapshot.slots
        if knob == "ARCH":
            return _commonest(_strings(slots, "Arch")) or "X86_64"
        if knob == "OPSYS":
            return _commonest(_strings(slots, "OpSys")) or "LINUX"
        # A pool that shares its files mostly names them after its users' domain. The default is the host's name.
        if self.uid_domain in _strings(slots, "FileSystemDomain"):
            return self.uid_domain
        return self.advertised("Machine") or self.name.rpartition("@")[2] or self.uid_domain

    def _release_config(self) -> Config:
        """From 25.12 every job reads its slot's CondorVersion, which ads that were written by hand may lack."""
        if self._knobs.version == "25.14" and "CondorVersion" not in self._snapshot.slots:
            return self._knobs.for_version("25.11")  # the same dialect, before that clause
        return self._knobs


def _strings(table: AdTable, attribute: str) -> Iterator[str]:
    return filter(None, table.column(attribute).strings())


def _commonest(values: Iterable[str]) -> str:
    counts = Counter(filter(None, values))
    return max(counts, key=counts.__getitem__, default="")
