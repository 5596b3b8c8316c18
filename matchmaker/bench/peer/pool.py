"""A private pool of real daemons that negotiates a snapshot folder, one cycle at a time."""

from __future__ import annotations

import contextlib
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from matchmaker.bench.text_ads import TextAd, number, read_ads, replaced, string
from matchmaker.bench.peer import daemons, knobs, logs, schedds, wire
from matchmaker.bench.peer import classad_logs as stores
from matchmaker.bench.peer.daemons import Daemon, PeerError
from matchmaker.bench.peer.compare import Json
from matchmaker.bench.peer.sanitize import sealed_job, sealed_slot
from matchmaker.bench.peer.startds import Startds
from matchmaker.bench.peer.wire import Command
from matchmaker.config import Config

# Far below what HTCondor gets through, so that only a daemon that is stuck runs out of time.
SLOWEST_BYTES_PER_SECOND = 5_000
COUNTS = ("LastNegotiationCyclePieSpins0", "LastNegotiationCycleNumJobsConsidered0")
# For each kind of ad: its type, and the commands that list and withdraw it.
AD_KINDS = (
    ("Machine", Command.QUERY_SLOTS, Command.INVALIDATE_SLOTS),
    ("Submitter", Command.QUERY_SUBMITTERS, Command.INVALIDATE_SUBMITTERS),
    ("Scheduler", Command.QUERY_SCHEDDS, Command.INVALIDATE_SCHEDDS),
)


@dataclass(frozen=True)
class RealCycle:
    outcome: Json  # as `Result.outcome()` gives it
    phases: dict[str, float]
    spins: int
    requests: int
    peak_bytes: int
    threads: int

    @property
    def seconds(self) -> float:
        return sum(self.phases.values())

    @property
    def seconds_less_fetching(self) -> float:
        return self.seconds - self.phases[logs.PHASES["1"]]


def version_of(programs: Path) -> str:
    """The version of the HTCondor whose programs are in this folder, such as "23.9.6"."""
    negotiator = programs / "condor_negotiator"
    banner = subprocess.run([negotiator, "-version"], capture_output=True, text=True, check=False)
    if not (found := re.search(r"CondorVersion: ([\d.]+)", banner.stdout)):
        raise PeerError(f"{negotiator} did not give its version: {banner.stderr.strip()}")
    return found[1]


class RealPool:
    """A collector, a negotiator and schedds on loopback. Use it in a `with` block, which stops them.

    The negotiator lives as long as the pool, so a second `cycle` is a running negotiator's.
    The schedds report to a collector of their own, from which they cannot ask for a cycle.
    """

    def __init__(
        self,
        programs: Path,
        config: Config,
        *,
        threads: int = 1,
        schedd_configs: Mapping[str, Config] | None = None,
    ) -> None:
        self.programs, self.config, self.threads = programs.absolute(), config, threads
        self.schedd_configs = schedd_configs or {}
        self.details = knobs.DSLOT_DETAILS if config.boolean("ALLOW_PSLOT_PREEMPTION", False) else {}
        self.lasting = contextlib.ExitStack()
        self.loaded = self.lasting.enter_context(contextlib.ExitStack())
        self.negotiator: Daemon | None = None
        self.schedds: dict[str, Daemon] = {}

    def __enter__(self) -> Self:
        self.collector = daemons.start(self.lasting, self.programs, "collector", knobs.COLLECTOR)
        return self

    def __exit__(self, *_: object) -> None:
        self.lasting.close()

    @property
    def address(self) -> str:
        """The collector's address, as `-pool` takes it."""
        return f"{wire.LOOPBACK}:{self.collector.port()}"

    def cycle(self, folder: Path, now: int) -> RealCycle:
        self.load(folder, now)
        return self.negotiate()

    def unload(self) -> None:
        """Stop the schedds, which leaves the pool idle until the next `load`."""
        self.loaded.close()

    def load(self, folder: Path, now: int, *, jobs: bool = True) -> None:
        """Replace the slots and the queues by the folder's. Priorities are read for the first cycle only."""
        self.unload()
        self.folder, self.now, self.startds = folder, now, Startds(self.loaded)
        queues = schedds.queues(read_ads(folder / "jobs.ads")) if jobs else {}
        relay = daemons.start(self.loaded, self.programs, "collector", knobs.COLLECTOR) if queues else None
        self.schedds = {
            name: self._start_schedd(name, queue, relay) for name, queue in queues.items() if relay
        }
        size = sum(path.stat().st_size for path in folder.glob("*.ads*"))
        self.patience = daemons.LEAST_PATIENCE + size / SLOWEST_BYTES_PER_SECOND
        for daemon in filter(None, (self.collector, relay, *self.schedds.values())):
            daemon.patience = self.patience
        self._withdraw_ads()
        self._advertise_slots()
        if relay:
            self._advertise_queues(queues, relay)

    def negotiate(self) -> RealCycle:
        """Run one cycle on what is loaded."""
        earlier = self._negotiator_ad().get("UpdateSequenceNumber")
        negotiator, start = self._start_cycle()
        negotiator.patience = self.patience

        def finished() -> bool:
            return "Finished Negotiation" in negotiator.read(
                "log", max(start, negotiator.size("log") - 50_000)
            )

        def published() -> TextAd | None:
            ad = self._negotiator_ad()
            return ad if COUNTS[0] in ad and ad["UpdateSequenceNumber"] != earlier else None

        negotiator.wait("the end of its cycle", finished)
        ad = negotiator.wait("it published its figures", published)
        log = negotiator.read("log", start)
        if trouble := logs.TROUBLE.search(log):
            raise PeerError(f"condor_negotiator could not serve a submitter: {trouble[0]}")
        found = logs.decisions(log)
        self._name_jobs(found)
        outcome = {"now": self.now, "matches": found.matches, "rejections": found.rejections}
        spins, requests = (int(ad[name]) for name in COUNTS)
        return RealCycle(
            outcome, logs.phase_seconds(log), spins, requests, negotiator.peak_bytes(), self.threads
        )

    def _start_cycle(self) -> tuple[Daemon, int]:
        """The negotiator, and where in its log the cycle begins."""
        if self.negotiator:
            start = self.negotiator.size("log")
            wire.send(self.negotiator.port(), [wire.message(Command.RESCHEDULE)])
            return self.negotiator, start
        settings = knobs.policy_knobs(self.config, "NEGOTIATOR", self.now) | knobs.NEGOTIATOR | self.details
        settings |= {"COLLECTOR_HOST": self.address, "NEGOTIATOR_NUM_THREADS": self.threads}
        files = {"Accountantnew.log": stores.accountant_log(read_ads(self.folder / "priorities.ads"))}
        self.negotiator = daemons.start(self.lasting, self.programs, "negotiator", settings, files)
        self.negotiator.port()
        return self.negotiator, 0

    def _negotiator_ad(self) -> TextAd:
        ads = wire.query(self.collector.port(), Command.QUERY_NEGOTIATORS, "UpdateSequenceNumber", *COUNTS)
        return ads[0] if ads else {}

    def _schedd_policy(self, name: str) -> dict[str, object]:
        return knobs.policy_knobs(self.schedd_configs.get(name, self.config), "SCHEDD", self.now)

    def _start_schedd(self, name: str, queue: schedds.Queue, relay: Daemon) -> Daemon:
        settings = self._schedd_policy(name) | knobs.SCHEDD | self.details
        if queue.running:
            settings["MAX_JOBS_RUNNING"] = (
                f"max({{0, ({settings['MAX_JOBS_RUNNING']}) - {len(queue.running)}}})"
            )
        settings["COLLECTOR_HOST"] = f"{wire.LOOPBACK}:{relay.port()}"
        settings["SCHEDD_NAME"] = f"schedd{name.encode().hex()}@{knobs.DEFAULT_DOMAIN}"
        jobs = (sealed_job(job, self.startds.address, self.now) for job in queue.stored())
        files = {"job_queue.log": stores.job_queue(jobs)}
        return daemons.start(self.loaded, self.programs, "schedd", settings, files)

    def _await_ads(self, listing: Command, count: int) -> None:
        port = self.collector.port()
        self.collector.wait("it took the ads", lambda: len(wire.query(port, listing, "Name")) == count)

    def _withdraw_ads(self) -> None:
        for kind, listing, withdrawal in AD_KINDS if self.negotiator else ():
            everything = {"MyType": '"Query"', "TargetType": f'"{kind}"', "Requirements": "true"}
            wire.send(self.collector.port(), [wire.message(withdrawal, everything)])
            self._await_ads(listing, 0)

    def _advertise_slots(self) -> None:
        names: set[str] = set()

        def update(slot: TextAd) -> bytes:
            names.add(string(slot, "Name"))
            public = sealed_slot(slot, self.startds.address, self.now)
            return wire.message(Command.UPDATE_SLOT, public, self.startds.private_ad(public))

        slots = (slot for slot in read_ads(self.folder / "slots.ads") if string(slot, "Name"))
        wire.send(self.collector.port(), map(update, slots))
        self._await_ads(Command.QUERY_SLOTS, len(names))

    def _advertise_queues(self, queues: dict[str, schedds.Queue], relay: Daemon) -> None:
        submitters: list[TextAd] = []
        for turn, (name, queue) in enumerate(queues.items()):
            schedd, own = _ads_of(self.schedds[name], relay)
            schedd = replaced(schedd, Name=f'"{name}"') if name else schedd
            wire.send(self.collector.port(), [wire.message(Command.UPDATE_SCHEDD, schedd)])
            domain = str(self._schedd_policy(name)["UID_DOMAIN"])
            submitters += schedds.submitter_ads(own, schedd, queue, domain, turn)
        wire.send(self.collector.port(), (wire.message(Command.UPDATE_SUBMITTER, ad) for ad in submitters))
        self._await_ads(Command.QUERY_SUBMITTERS, len(submitters))

    def _name_jobs(self, found: logs.Decisions) -> None:
        """Fill in which job each schedd gave each slot to, and which dynamic slots it asked to evict."""
        for schedd in self.schedds.values():
            if sent := found.sent.get(schedd.port()):
                for match, job in zip(sent, _jobs_given(schedd, sent), strict=True):
                    match["job"] = job
        claimed = [match for match in found.matches if match["job"]]
        if evicting := [match for match in claimed if "dslots" in match]:
            victims = self.startds.preempted_dslots(len(claimed), self.patience)
            for match in evicting:
                match["dslots"] = victims[match["slot"]].popleft()


def _ads_of(schedd: Daemon, relay: Daemon) -> tuple[TextAd, list[TextAd]]:
    """A schedd's own ad and its submitter ads, once it has sent them all."""
    address = f"<{wire.LOOPBACK}:{schedd.port()}?"

    def sent(listing: Command) -> list[TextAd]:
        return [ad for ad in wire.query(relay.port(), listing) if address in ad["MyAddress"]]

    def submitters() -> tuple[list[TextAd]] | None:
        ads = sent(Command.QUERY_SUBMITTERS)
        return (
            (ads,) if sum(number(each, "IdleJobs") for each in ads) >= number(ad, "TotalIdleJobs") else None
        )

    ad = schedd.wait("it advertised itself", lambda: sent(Command.QUERY_SCHEDDS))[0]
    return ad, schedd.wait("it advertised its submitters", submitters)[0]


def _jobs_given(schedd: Daemon, sent: list[Json]) -> list[str | None]:
    def all_handovers() -> list[tuple[str, str | None]] | None:
        given = logs.handovers(schedd.read("log"))
        return given if len(given) >= len(sent) else None

    given = schedd.wait("it took its matches", all_handovers)
    if [slot for slot, _ in given] != [match["slot"] for match in sent]:
        raise PeerError("condor_schedd and condor_negotiator disagree about the matches")
    return [job for _, job in given]


def real_cycle(
    programs: Path,
    folder: Path,
    config: Config,
    now: int,
    *,
    first_cycle: bool = True,
    threads: int = 1,
    schedd_configs: Mapping[str, Config] | None = None,
) -> RealCycle:
    """One cycle on the folder's pool. Unless it is to be the first, a cycle without jobs goes before it."""
    with RealPool(programs, config, threads=threads, schedd_configs=schedd_configs) as pool:
        if not first_cycle:
            pool.load(folder, now, jobs=False)
            pool.negotiate()
        return pool.cycle(folder, now)
