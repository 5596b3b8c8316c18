"""`Pool`: the Python API, which the commands also use. It works whether or not a daemon is up."""

from __future__ import annotations

import dataclasses
import hashlib
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from classad import InputError
from classad._support import gc_paused
from classad.syntax import parse
from matchmaker.config import Config, Policy
from matchmaker.scheduler.model.ad import Ad, as_entry
from matchmaker.scheduler.model.clock import Clock, PolicyEvaluator, WallClock
from matchmaker.scheduler.model.errors import NoSuchJob, Refused
from matchmaker.scheduler.model.job import Event, Job, JobId
from matchmaker.scheduler.model.slot import TICKING
from matchmaker.scheduler.schedd.queue import Queue, current_user
from matchmaker.scheduler.storage.folder import Folder
from matchmaker.scheduler.storage.job_filter import Selection, Target
from matchmaker.scheduler.storage.sqlite_store import SqliteStore

if TYPE_CHECKING:
    from matchmaker.scheduler.submit import Submitter
    from matchmaker.snapshot import Snapshot


class Submission(NamedTuple):
    """`repeated` says that the key was known, and that nothing was added this time."""

    cluster: int
    jobs: int
    repeated: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def ids(self) -> list[JobId]:
        return [JobId(self.cluster, proc) for proc in range(self.jobs)]


@dataclass
class Outcome:
    """The jobs or slots that were acted on, and why each of the others was not."""

    done: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


class Pool:
    """The pool in a folder, or in `$MATCHMAKER_POOL`. For one thread at a time; open one for each.

    An action is one transaction, and is on disk when it returns. Jobs are named by targets (`"12.0"`, a
    cluster's number or an owner), by a constraint, or by both.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        create: bool = False,
        clock: Clock | None = None,
    ) -> None:
        self.folder = Folder(folder, create=create)
        self.store = SqliteStore(self.folder.queue)
        self.clock = clock or WallClock()
        self._probe = PolicyEvaluator(self.clock)
        self._config: tuple[Mapping[str, str], Config] | None = None

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def config(self) -> Config:
        """The one that the pool last ran under."""
        knobs = self.store.record("pool", "config") or {}
        if self._config is None or self._config[0] != knobs:
            values = {name: value.replace("$(", "$(DOLLAR)(") for name, value in knobs.items()}
            text = "".join(
                f"{name} @=end\n{value}\n@end\n"
                if "\n" in value or value.endswith("\\")
                else f"{name} = {value}\n"
                for name, value in values.items()
            )
            self._config = knobs, Config.parse(text, "<the pool's config>")
        return self._config[1]

    @config.setter
    def config(self, config: Config) -> None:
        with self.store.transaction():
            known = filter(config.is_known, config.explicit_names())
            self.store.put("pool", "config", {name: config.get(name) or "" for name in known})

    @contextmanager
    def transaction(self) -> Iterator[Queue]:
        """Jobs read inside the block may be changed through the `Queue`. An exception undoes everything."""
        with gc_paused(), self.store.transaction():
            queue = Queue(self.config, self._probe, self.store.next_id)
            yield queue
            self.store.save(queue.clusters, queue.changed.values(), queue.events)
        self.folder.wake_daemon()

    def has_daemon(self) -> bool:
        return self.folder.has_daemon()

    def submit(
        self,
        text: str,
        *,
        file: str = "<submit>",
        macros: Mapping[str, str] | None = None,
        submitter: Submitter | None = None,
        key: str | None = None,
    ) -> Submission:
        """Queue all the jobs of a submit file's text, or none. With a `key` that was used before, none."""
        from matchmaker.scheduler.submit import SubmitFile, Submitter

        source, who = SubmitFile(text, file, macros), submitter or Submitter.local()
        who = dataclasses.replace(who, config=who.config or self.config)
        digest = hashlib.sha256(source.text.encode("utf-8", "backslashreplace")).hexdigest()
        done = self.submit_ads(lambda cluster: source.build(cluster, who), key=key, digest=digest)
        return done._replace(warnings=tuple(source.warnings))

    def submit_ads(
        self, build: Callable[[int], tuple[Ad, Iterable[Ad]]], *, key: str | None = None, digest: str = ""
    ) -> Submission:
        """Add the cluster that `build` makes from its number: the shared ad, and each job's own.

        A `key` that was used before adds nothing, and is refused if it came with another `digest`.
        """
        with self.transaction() as queue:
            if key is not None and (earlier := self.store.record("submission", key)):
                if earlier["digest"] != digest:
                    raise Refused(
                        f"the key {key[:80]!r} belongs to another submission, cluster {earlier['cluster']}"
                    )
                return Submission(earlier["cluster"], earlier["jobs"], repeated=True)
            cluster = queue.new_cluster_id()
            count = len(queue.submit(cluster, *build(cluster)))
            if key is not None:
                self.store.put("submission", key, {"cluster": cluster, "jobs": count, "digest": digest})
        return Submission(cluster, count)

    def jobs(
        self, *targets: Target, constraint: str | None = None, after: JobId | None = None
    ) -> Iterator[Job]:
        """The queue in the order of ids, read as it is asked for."""
        return Selection(targets, constraint, self._probe).in_queue(self.store, after)

    def history(
        self, *targets: Target, constraint: str | None = None, after: JobId | None = None
    ) -> Iterator[Job]:
        """The jobs that have left, the newest first."""
        return Selection(targets, constraint, self._probe).in_history(self.store, after)

    def job(self, job_id: str | JobId) -> Job:
        """One job, from the queue or else the history."""
        wanted = JobId.parse(str(job_id))
        job = next(self.store.jobs(wanted, wanted), None) or self.store.past_job(wanted)
        if job is None:
            raise NoSuchJob(f"there is no job {wanted}")
        return job

    def events(self, job_id: str | JobId) -> list[Event]:
        return self.store.events(self.job(job_id))

    def hold(
        self, *targets: Target, constraint: str | None = None, reason: str = "", subcode: int = 0
    ) -> Outcome:
        reason = _signed(reason, "hold")
        return self._act(targets, constraint, lambda queue, job: queue.hold(job, reason, subcode=subcode))

    def release(self, *targets: Target, constraint: str | None = None, reason: str = "") -> Outcome:
        reason = _signed(reason, "release")
        return self._act(targets, constraint, lambda queue, job: queue.release(job, reason))

    def remove(
        self, *targets: Target, constraint: str | None = None, reason: str = "", force: bool = False
    ) -> Outcome:
        """`force` drops jobs that were removed already, without waiting for their clean-up."""
        reason, action = _signed(reason, "rm"), Queue.force_remove if force else Queue.remove
        return self._act(targets, constraint, lambda queue, job: action(queue, job, reason))

    def vacate(self, *targets: Target, constraint: str | None = None, fast: bool = False) -> Outcome:
        reason = _signed("", "vacate")
        return self._act(targets, constraint, lambda queue, job: queue.vacate(job, fast=fast, reason=reason))

    def set_attribute(
        self, name: str, expression: str, *targets: Target, constraint: str | None = None
    ) -> Outcome:
        entry = as_entry(parse(expression, old=True))
        return self._act(targets, constraint, lambda queue, job: queue.set_attribute(job, name, entry))

    def _act(
        self, targets: tuple[Target, ...], constraint: str | None, action: Callable[[Queue, Job], None]
    ) -> Outcome:
        if not targets and constraint is None:
            raise InputError("name the jobs, or give a constraint; `true` takes them all")
        selection, outcome, found = Selection(targets, constraint, self._probe), Outcome(), []
        with self.transaction() as queue:
            for job in selection.in_queue(self.store):
                found.append(job.id)
                try:
                    action(queue, job)
                    outcome.done.append(str(job.id))
                except Refused as refusal:
                    outcome.refused[str(job.id)] = str(refusal)
        absent = (
            "is not in the queue" if constraint is None else "is not in the queue, or fails the constraint"
        )
        outcome.refused |= dict.fromkeys(selection.unmet(found), absent)
        return outcome

    def slots(self, *names: str, constraint: str | None = None) -> list[Ad]:
        """The slots as the daemon last left them. A name is a slot's or a machine's."""
        test, ads = None if constraint is None else parse(constraint, old=True), []
        fixed = {name: Ad.from_json(stored) for name, stored in self.store.records("machine").items()}
        for record in self.store.records("slot").values():
            ad = Ad.from_json(record["ad"], fixed.get(record["base"]))
            ad.set(MyCurrentTime=int(self.clock.now))
            for name in TICKING:
                if (seconds := self._probe.number(ad.get(name.lower()), ad)) is not None:
                    ad.put(name, int(seconds))
            if (not names or _named(ad, names)) and (test is None or self._probe.holds(test, ad)):
                ads.append(ad)
        return sorted(ads, key=lambda ad: (ad.text("Machine"), ad.integer("SlotID"), ad.integer("DSlotId")))

    def vacate_slots(self, *names: str, fast: bool = False) -> Outcome:
        """End the claims that these slots, or their dynamic slots, have now; a later claim is not touched."""
        return self._ask(names, "PublicClaimId", "is not claimed", action="vacate", fast=fast)

    def mend_slots(self, *names: str) -> Outcome:
        """Clear the slots' faults, so that they take jobs again."""
        return self._ask(names, "SlotBrokenReason", "is not broken", action="mend")

    def _ask(self, names: Iterable[str], needed: str, lack: str, **request: object) -> Outcome:
        outcome = Outcome()
        with self.transaction():
            for name in names:
                slots = self.slots(name)
                if not any(needed in slot for slot in slots):
                    outcome.refused[name] = lack if slots else "is not a slot of this pool"
                for slot in (slot for slot in slots if needed in slot):
                    where = {"slot": slot.text("Name"), "claim": slot.text("PublicClaimId")}
                    self.store.put("request", f"{self.store.next_id('request'):012}", request | where)
                    outcome.done.append(slot.text("Name"))
        return outcome

    def priorities(self) -> list[dict[str, Any]]:
        """Each submitter's priority ad, the best first."""
        from matchmaker.scheduler.negotiation.accountant import Accountant

        accountant = Accountant(Policy(self.config), self.clock, self.store)
        accountant.load()
        return sorted(accountant.ads(), key=lambda ad: (ad["Priority"], ad["Name"]))

    def set_priority(
        self,
        submitter: str,
        *,
        factor: float | None = None,
        floor: int | None = None,
        ceiling: int | None = None,
    ) -> str:
        """Returns the submitter's whole name. A ceiling of -1 is none."""
        if factor is not None and not 1 <= factor < math.inf:
            raise InputError("a priority factor is a number from 1 up")
        if not 0 <= (floor or 0) < 2**31 or not -1 <= (ceiling or 0) < 2**31 or len(submitter.split()) != 1:
            raise InputError("expected a name with no blanks, a floor from 0 up, and a ceiling from -1 up")
        given = {"factor": factor, "floor": floor, "ceiling": ceiling}
        with self.transaction() as queue:
            name = submitter if "@" in submitter else f"{submitter}@{queue.domain}"
            setting = self.store.record("account-setting", name) or {}
            self.store.put(
                "account-setting", name, setting | {k: v for k, v in given.items() if v is not None}
            )
        return name

    def snapshot(self) -> Snapshot:
        """The pool at this moment, for `negotiate`, `why` or the simulator."""
        from matchmaker.snapshot import Snapshot

        with self.store.reading():
            slots, jobs = ((_public(ad) for ad in ads) for ads in (self.slots(), self.jobs()))
            return Snapshot(slots, jobs, self.priorities(), self.config, int(self.clock.now))


def _public(ad: Ad) -> dict[str, Any]:
    """A job's environment may hold secrets, and matching has no use for it."""
    return dict(item for key, item in ad.entries().items() if key not in ("environment", "env"))


def _signed(reason: str, command: str) -> str:
    return f"{reason or f'via matchmaker {command}'} (by user {current_user()})"


def _named(slot: Ad, names: Iterable[str]) -> bool:
    name = slot.text("Name").lower()
    stem, at, host = name.partition("@")
    source = stem.partition("_")[0]
    return not {name, stem, host, source, source + at + host}.isdisjoint(map(str.lower, names))
