"""A private pool of real daemons that negotiates a snapshot folder, one cycle at a time."""

from __future__ import annotations

import contextlib
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from matchmaker.bench.peer import classad_logs, knobs, logs, wire
from matchmaker.bench.peer.compare import JsonObject
from matchmaker.bench.peer.daemons import MIN_TIMEOUT_SECONDS, DaemonProcess, PeerError, start_daemon
from matchmaker.bench.peer.sanitize import sanitize_job, sanitize_slot
from matchmaker.bench.peer.schedds import ScheddQueue, queues_by_schedd, submitter_ads
from matchmaker.bench.peer.startds import FakeStartds
from matchmaker.bench.peer.wire import CommandCode
from matchmaker.bench.text_ads import TextAd, attr_number, attr_string, read_text_ads, with_attrs
from matchmaker.config import Config

# Timeouts allow for this rate of ads. It is far below HTCondor's, so only a daemon that is stuck runs out of time.
_MIN_BYTES_PER_SECOND = 5_000
_LOG_TAIL_BYTES = 50_000  # how much of the negotiator's log is searched for the end of the cycle

# Attributes of the negotiator's ad
_SEQUENCE_NUMBER = "UpdateSequenceNumber"
_SPINS = "LastNegotiationCyclePieSpins0"
_REQUESTS = "LastNegotiationCycleNumJobsConsidered0"

# For each type of ad that a load replaces, the commands that list and invalidate it.
_AD_TYPES = {
    "Machine": (CommandCode.QUERY_SLOTS, CommandCode.INVALIDATE_SLOTS),
    "Submitter": (CommandCode.QUERY_SUBMITTERS, CommandCode.INVALIDATE_SUBMITTERS),
    "Scheduler": (CommandCode.QUERY_SCHEDDS, CommandCode.INVALIDATE_SCHEDDS),
}


@dataclass(frozen=True)
class RealCycle:
    """What HTCondor's negotiator decided in one cycle, and the time and memory that it took."""

    outcome: JsonObject  # in the form of `Result.outcome()`
    phases: dict[str, float]  # seconds, by the names in `logs.PHASES`
    spins: int
    requests: int
    peak_bytes: int
    threads: int

    @property
    def seconds(self) -> float:
        return sum(self.phases.values())

    @property
    def seconds_less_fetching(self) -> float:
        """The time without the fetching of ads from the collector, for which our cycle has no counterpart."""
        return self.seconds - self.phases[logs.FETCH_PHASE]


class _LoadedSnapshot(NamedTuple):
    """The snapshot that the pool holds, and what was started for it."""

    folder: Path
    now: int
    timeout: float  # seconds for each step of a daemon, which grows with the snapshot
    startds: FakeStartds
    schedds: dict[str, DaemonProcess]  # by name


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
    """Run one cycle of the HTCondor in `programs` on a snapshot folder, with its clock stopped at `now`.

    Unless it is to be the negotiator's `first_cycle`, a cycle without jobs goes before it.
    """
    with RealPool(programs, config, threads=threads, schedd_configs=schedd_configs) as pool:
        if not first_cycle:
            pool.load(folder, now, jobs=False)
            pool.negotiate()
        return pool.cycle(folder, now)


def version_of(programs: Path) -> str:
    """Return the version of the HTCondor whose programs are in this folder, such as "23.9.6"."""
    negotiator = programs / "condor_negotiator"
    banner = subprocess.run([negotiator, "-version"], capture_output=True, text=True, check=False)
    if not (found := re.search(r"CondorVersion: ([\d.]+)", banner.stdout)):
        raise PeerError(f"{negotiator} did not give its version: {banner.stderr.strip()}")
    return found[1]


class RealPool:
    """A collector, a negotiator and schedds on loopback. Use it in a `with` block, which stops them.

    The negotiator starts with the first cycle and lives as long as the pool, so a second cycle is that of a
    running negotiator. The schedds are replaced at each `load`. They report to a collector of their own, the
    relay, so that they cannot find the negotiator and ask it for a cycle.
    """

    def __init__(
        self,
        programs: Path,
        config: Config,
        *,
        threads: int = 1,
        schedd_configs: Mapping[str, Config] | None = None,
    ) -> None:
        self._programs = programs.absolute()
        self._config = config
        self._threads = threads
        self._schedd_configs = schedd_configs or {}
        self._extra_knobs = knobs.PSLOT_PREEMPTION if config.boolean("ALLOW_PSLOT_PREEMPTION") else {}
        self._until_exit = contextlib.ExitStack()
        self._until_unload = self._until_exit.enter_context(contextlib.ExitStack())
        self._loaded: _LoadedSnapshot | None = None
        self._negotiator: DaemonProcess | None = None
        self._collector = start_daemon(self._until_exit, self._programs, "collector", knobs.COLLECTOR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._until_exit.close()

    @property
    def address(self) -> str:
        """The collector's address, as `-pool` takes it."""
        return self._collector.address()

    def cycle(self, folder: Path, now: int) -> RealCycle:
        """Load a snapshot folder, and run one cycle on it."""
        self.load(folder, now)
        return self.negotiate()

    def load(self, folder: Path, now: int, *, jobs: bool = True) -> None:
        """Replace the slots and the queues by the folder's. Priorities are read for the first cycle only."""
        self.unload()
        size = sum(path.stat().st_size for path in folder.glob("*.ads*"))
        timeout = MIN_TIMEOUT_SECONDS + size / _MIN_BYTES_PER_SECOND
        self._collector.timeout = timeout
        self._loaded = loaded = _LoadedSnapshot(
            folder, now, timeout, FakeStartds(self._until_unload), schedds={}
        )
        if self._negotiator:
            self._invalidate_ads()
        queues = queues_by_schedd(read_text_ads(folder / "jobs.ads")) if jobs else {}
        if not queues:
            self._advertise_slots(loaded)
            return
        relay = start_daemon(
            self._until_unload, self._programs, "collector", knobs.COLLECTOR, timeout=timeout
        )
        for name, queue in queues.items():
            loaded.schedds[name] = self._start_schedd(loaded, name, queue, relay)
        self._advertise_slots(loaded)  # while the schedds read their queues
        self._advertise_queues(loaded, queues, relay)

    def unload(self) -> None:
        """Stop the schedds, which leaves the pool idle until the next `load`."""
        self._until_unload.close()
        self._loaded = None

    def negotiate(self) -> RealCycle:
        """Run one cycle on what is loaded."""
        if (loaded := self._loaded) is None:
            raise PeerError("no snapshot is loaded")
        previous_update = self._negotiator_ad().get(_SEQUENCE_NUMBER)
        negotiator, log_start = self._start_cycle(loaded)
        negotiator.timeout = loaded.timeout

        def has_finished() -> bool:
            tail_start = max(log_start, negotiator.size("log") - _LOG_TAIL_BYTES)
            return "Finished Negotiation" in negotiator.read("log", tail_start)

        def updated_ad() -> TextAd | None:
            ad = self._negotiator_ad()
            return ad if _SPINS in ad and ad[_SEQUENCE_NUMBER] != previous_update else None

        negotiator.wait_for("the end of its cycle", has_finished)
        ad = negotiator.wait_for("it published its figures", updated_ad)
        log = negotiator.read("log", log_start)
        if failure := logs.SUBMITTER_FAILURE.search(log):
            raise PeerError(f"condor_negotiator could not serve a submitter: {failure[0]}")
        decisions = logs.parse_decisions(log)
        _complete_matches(decisions, loaded)
        return RealCycle(
            outcome={"now": loaded.now, "matches": decisions.matches, "rejections": decisions.rejections},
            phases=logs.parse_phase_seconds(log),
            spins=int(ad[_SPINS]),
            requests=int(ad[_REQUESTS]),
            peak_bytes=negotiator.peak_bytes(),
            threads=self._threads,
        )

    def _start_cycle(self, loaded: _LoadedSnapshot) -> tuple[DaemonProcess, int]:
        """Start or wake the negotiator. Return it, and the offset in its log at which the cycle begins."""
        if self._negotiator:
            log_start = self._negotiator.size("log")
            wire.send(self._negotiator.port(), [wire.message(CommandCode.RESCHEDULE)])
            return self._negotiator, log_start
        settings = (
            knobs.policy_knobs(self._config, "NEGOTIATOR", loaded.now) | knobs.NEGOTIATOR | self._extra_knobs
        )
        settings |= {"COLLECTOR_HOST": self.address, "NEGOTIATOR_NUM_THREADS": self._threads}
        priorities = read_text_ads(loaded.folder / "priorities.ads")
        files = {"Accountantnew.log": classad_logs.accountant_log(priorities)}
        self._negotiator = start_daemon(self._until_exit, self._programs, "negotiator", settings, files)
        self._negotiator.port()  # waits until it is up
        return self._negotiator, 0

    def _negotiator_ad(self) -> TextAd:
        """Return what the negotiator last published, or an empty ad."""
        ads = wire.query(
            self._collector.port(), CommandCode.QUERY_NEGOTIATORS, _SEQUENCE_NUMBER, _SPINS, _REQUESTS
        )
        return ads[0] if ads else {}

    def _schedd_policy(self, name: str, now: int) -> dict[str, object]:
        return knobs.policy_knobs(self._schedd_configs.get(name, self._config), "SCHEDD", now)

    def _start_schedd(
        self, loaded: _LoadedSnapshot, name: str, queue: ScheddQueue, relay: DaemonProcess
    ) -> DaemonProcess:
        settings = self._schedd_policy(name, loaded.now) | knobs.SCHEDD | self._extra_knobs
        if queue.running:  # the schedd has them as held jobs, so it would not count them against its limit
            limit = settings["MAX_JOBS_RUNNING"]
            settings["MAX_JOBS_RUNNING"] = f"max({{0, ({limit}) - {len(queue.running)}}})"
        settings["COLLECTOR_HOST"] = relay.address()
        settings["SCHEDD_NAME"] = f"schedd{name.encode().hex()}@{knobs.DEFAULT_DOMAIN}"
        stored = queue.jobs_to_store(str(settings["UID_DOMAIN"]))
        jobs = (sanitize_job(job, loaded.startds.address, loaded.now) for job in stored)
        files = {"job_queue.log": classad_logs.job_queue_log(jobs)}
        return start_daemon(
            self._until_unload, self._programs, "schedd", settings, files, timeout=loaded.timeout
        )

    def _await_ads(self, query: CommandCode, count: int) -> None:
        """Wait until the collector answers the query with that many ads."""
        port = self._collector.port()
        self._collector.wait_for("it took the ads", lambda: len(wire.query(port, query, "Name")) == count)

    def _invalidate_ads(self) -> None:
        """Take the previous snapshot's ads out of the collector."""
        for ad_type, (query, invalidate) in _AD_TYPES.items():
            everything = {"MyType": '"Query"', "TargetType": f'"{ad_type}"', "Requirements": "true"}
            wire.send(self._collector.port(), [wire.message(invalidate, everything)])
            self._await_ads(query, 0)

    def _advertise_slots(self, loaded: _LoadedSnapshot) -> None:
        """Send the collector each slot's public and private ad, as its startd would."""
        names: set[str] = set()

        def update_message(slot: TextAd) -> bytes:
            names.add(attr_string(slot, "Name"))
            public = sanitize_slot(slot, loaded.startds.address, loaded.now)
            return wire.message(CommandCode.UPDATE_SLOT, public, loaded.startds.private_ad(public))

        slots = (slot for slot in read_text_ads(loaded.folder / "slots.ads") if attr_string(slot, "Name"))
        wire.send(self._collector.port(), map(update_message, slots))
        self._await_ads(CommandCode.QUERY_SLOTS, len(names))

    def _advertise_queues(
        self, loaded: _LoadedSnapshot, queues: dict[str, ScheddQueue], relay: DaemonProcess
    ) -> None:
        """Pass the schedds' ads on from the relay to the collector, under the snapshot's names for them."""
        port = self._collector.port()
        submitters: list[TextAd] = []
        for position, (name, queue) in enumerate(queues.items()):
            schedd_ad, advertised = _await_schedd_ads(loaded.schedds[name], relay)
            if name:
                schedd_ad = with_attrs(schedd_ad, Name=f'"{name}"')
            wire.send(port, [wire.message(CommandCode.UPDATE_SCHEDD, schedd_ad)])
            policy = self._schedd_policy(name, loaded.now)
            domain = str(policy.get("ACCOUNTING_DOMAIN") or policy["UID_DOMAIN"])
            submitters += submitter_ads(advertised, schedd_ad, queue, domain, position)
        wire.send(port, (wire.message(CommandCode.UPDATE_SUBMITTER, ad) for ad in submitters))
        self._await_ads(CommandCode.QUERY_SUBMITTERS, len(submitters))


def _await_schedd_ads(schedd: DaemonProcess, relay: DaemonProcess) -> tuple[TextAd, list[TextAd]]:
    """Return a schedd's own ad and its submitter ads, once those account for all its idle jobs."""
    address = f"<{schedd.address()}?"

    def its_ads(query: CommandCode) -> list[TextAd]:
        return [ad for ad in wire.query(relay.port(), query) if address in ad["MyAddress"]]

    def all_ads() -> tuple[TextAd, list[TextAd]] | None:
        submitters = its_ads(CommandCode.QUERY_SUBMITTERS)
        idle = sum(attr_number(ad, "IdleJobs") for ad in submitters)
        return (schedd_ad, submitters) if idle >= attr_number(schedd_ad, "TotalIdleJobs") else None

    schedd_ad = schedd.wait_for("it advertised itself", lambda: its_ads(CommandCode.QUERY_SCHEDDS))[0]
    return schedd.wait_for("it advertised its submitters", all_ads)


def _complete_matches(decisions: logs.Decisions, loaded: _LoadedSnapshot) -> None:
    """Fill in what the negotiator's log lacks: the job that got each slot, and the dynamic slots to be evicted."""
    for schedd in loaded.schedds.values():
        if matches := decisions.matches_by_port.get(schedd.port()):
            for match, job in zip(matches, _await_assigned_jobs(schedd, matches), strict=True):
                match["job"] = job
    claimed = [match for match in decisions.matches if match["job"]]
    if evicting := [match for match in claimed if "dslots" in match]:
        victims = loaded.startds.preempted_dslots(len(claimed), loaded.timeout)
        for match in evicting:
            match["dslots"] = victims[match["slot"]].popleft()


def _await_assigned_jobs(schedd: DaemonProcess, matches: list[JsonObject]) -> list[str | None]:
    """Return the job to which the schedd gave the slot of each match, or None where it had no use for it."""

    def all_assignments() -> list[logs.SlotAssignment] | None:
        logged = logs.parse_assignments(schedd.read("log"))
        return logged if len(logged) >= len(matches) else None

    assignments = schedd.wait_for("it took its matches", all_assignments)
    if [assignment.slot for assignment in assignments] != [match["slot"] for match in matches]:
        raise PeerError("condor_schedd and condor_negotiator disagree about the matches")
    return [assignment.job for assignment in assignments]
