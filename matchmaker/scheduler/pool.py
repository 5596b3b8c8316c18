"""The Python API of a pool, which the commands also use. It works whether or not a daemon is up."""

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
from matchmaker.config import Config, Policy, current_user
from matchmaker.machine import DRAIN_SCHEDULES, DrainRequest, DrainSchedule, parent_slot_name, startd_name
from matchmaker.scheduler.model import (
    CLOCK_ATTRIBUTES,
    ENVIRONMENT_ATTRIBUTES,
    Ad,
    Clock,
    DiskFull,
    Event,
    Job,
    JobId,
    NoSuchJob,
    PolicyEvaluator,
    Refused,
    WallClock,
    as_entry,
    slot_sort_key,
)
from matchmaker.scheduler.schedd import JobQueue, take_user_data
from matchmaker.scheduler.selection import Selection
from matchmaker.scheduler.storage import (
    LOCK_TIMEOUT_SECONDS,
    Changes,
    DrainCommand,
    JobFilter,
    PoolFolder,
    RecordKind,
    SlotAction,
    SlotCommand,
    SqliteStore,
    Target,
    add_slot_command,
    waiting_slot_commands,
)

if TYPE_CHECKING:
    from matchmaker.scheduler.submit import Submitter
    from matchmaker.snapshot import Snapshot

# The attribute that a slot must have for an action to apply to it, and what to say if it does not.
_SLOT_PRECONDITIONS = {
    SlotAction.VACATE: ("PublicClaimId", "is not claimed"),
    SlotAction.CLEAR_FAULT: ("SlotBrokenReason", "is not broken"),
}
ENVIRONMENT_KEYS = frozenset(
    prefix + name for prefix in ("", "match_exp_", "child") for name in ENVIRONMENT_ATTRIBUTES
)
"""The attributes that hold a job's environment: as submitted, with `$$()` filled in, and as a slot may list it.

It may hold secrets and is of no use in matching, so a snapshot leaves them out.
"""


class Submission(NamedTuple):
    """The cluster that a submission made, and its number of jobs.

    `repeated` says that the submission's key was known, so that nothing was added this time.
    """

    cluster: int
    jobs: int
    repeated: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def ids(self) -> list[JobId]:
        return [JobId(self.cluster, proc) for proc in range(self.jobs)]


@dataclass
class Outcome:
    """The jobs, slots or machines that were acted on, and why each of the others was not."""

    done: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


class Pool:
    """The pool in a folder, or in `$MATCHMAKER_POOL`. For one thread at a time; open one for each.

    An action is one transaction, and is on disk when it returns. Jobs are named by targets (`"12.0"`, a
    cluster's number or an owner), by a constraint, or by both. A call waits `lock_timeout` seconds for another
    process that has the queue locked, and then fails.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        create: bool = False,
        clock: Clock | None = None,
        lock_timeout: float = LOCK_TIMEOUT_SECONDS,
    ) -> None:
        self.folder = PoolFolder(folder, create=create)
        self.store = SqliteStore(self.folder.queue, lock_timeout=lock_timeout)
        self.clock = clock or WallClock()
        self._evaluator = PolicyEvaluator(self.clock)
        self._config: Config | None = None
        self._config_knobs: Mapping[str, str] = {}

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def config(self) -> Config:
        """The config that the pool's last daemon ran under."""
        knobs = self.store.record(RecordKind.POOL, "config") or {}
        if self._config is None or self._config_knobs != knobs:
            self._config_knobs, self._config = knobs, Config().with_values(knobs, "<the pool's config>")
        return self._config

    @config.setter
    def config(self, config: Config) -> None:
        with self.store.transaction():
            known = filter(config.is_known, config.explicit_names())
            self.store.put(RecordKind.POOL, "config", {name: config.get(name) or "" for name in known})

    @contextmanager
    def transaction(self) -> Iterator[JobQueue]:
        """Open a block in which the jobs that are read may be changed through the queue. An exception undoes it all."""
        with gc_paused(), self.store.transaction():
            queue = self._new_queue()
            yield queue
            self.store.save(queue.new_clusters, queue.changed_jobs.values(), queue.events)
        self.folder.wake_daemon()

    def _new_queue(self) -> JobQueue:
        return JobQueue(self.config, self._evaluator, self.store.next_id)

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
        """Queue all the jobs of a submit file's text, or none. A `key` that was used before adds nothing."""
        from matchmaker.scheduler.submit import SubmitFile, Submitter

        source = SubmitFile(text, file, macros)
        who = submitter or Submitter.local()
        who = dataclasses.replace(who, config=who.config or self.config)
        digest = hashlib.sha256(source.text.encode("utf-8", "backslashreplace")).hexdigest()
        submission = self.submit_ads(lambda cluster: source.build(cluster, who), key=key, digest=digest)
        return submission._replace(warnings=tuple(source.warnings))

    def submit_ads(
        self, build: Callable[[int], tuple[Ad, Iterable[Ad]]], *, key: str | None = None, digest: str = ""
    ) -> Submission:
        """Add the cluster that `build` makes from its number: the shared ad, and each job's own.

        A `key` that was used before adds nothing, and is refused if it came with another `digest`.
        `build` runs with the queue unlocked, and runs once more if another submission takes the number meanwhile.
        """
        if earlier := self._earlier_submission(key, digest):
            return earlier
        self.folder.check_usable()
        # The number is not taken yet, so that a refused submit file uses up none.
        cluster, is_reserved = self.store.last_id("cluster") + 1, False
        while True:
            with gc_paused():
                changes, user_data = self._encode_cluster(cluster, *build(cluster))
            with self.transaction() as queue:
                if earlier := self._earlier_submission(key, digest):
                    return earlier
                reserved = cluster if is_reserved else queue.new_cluster_id()
                if reserved == cluster:
                    self.store.write(changes)
                    for proc, text in user_data.items():
                        self.store.put(RecordKind.USER_DATA, str(JobId(cluster, proc)), text)
                    if key is not None:
                        record = {"cluster": cluster, "jobs": len(changes.jobs), "digest": digest}
                        self.store.put(RecordKind.SUBMISSION, key, record)
                    return Submission(cluster, len(changes.jobs))
            cluster, is_reserved = reserved, True
            del changes  # or a large cluster would be in memory twice

    def _encode_cluster(
        self, cluster: int, shared: Ad, procs: Iterable[Ad]
    ) -> tuple[Changes, dict[int, str]]:
        queue, ads = self._new_queue(), list(procs)
        user_data = take_user_data(shared, ads)
        jobs = queue.submit(cluster, shared, ads)
        return Changes.of(queue.new_clusters, jobs, queue.events), user_data

    def _earlier_submission(self, key: str | None, digest: str) -> Submission | None:
        if key is None or not (earlier := self.store.record(RecordKind.SUBMISSION, key)):
            return None
        if earlier["digest"] != digest:
            raise Refused(f"the key {key[:80]!r} belongs to another submission, cluster {earlier['cluster']}")
        return Submission(earlier["cluster"], earlier["jobs"], repeated=True)

    def jobs(
        self, *targets: Target, constraint: str | None = None, after: JobId | None = None
    ) -> Iterator[Job]:
        """Yield the jobs of the queue in the order of their ids. They are read as they are asked for."""
        return JobFilter(targets, constraint, self._evaluator).in_queue(self.store, after)

    def history(
        self, *targets: Target, constraint: str | None = None, after: JobId | None = None
    ) -> Iterator[Job]:
        """Yield the jobs that have left the queue, the newest first."""
        return JobFilter(targets, constraint, self._evaluator).in_history(self.store, after)

    def job(self, job_id: str | JobId) -> Job:
        """Return a job from the queue or else the history, or raise `NoSuchJob`."""
        wanted = JobId.parse(str(job_id))
        job = next(self.store.jobs(wanted, wanted), None) or self.store.past_job(wanted)
        if job is None:
            raise NoSuchJob(f"there is no job {wanted}")
        return job

    def events(self, job_id: str | JobId) -> list[Event]:
        """Return all that has happened to a job, the oldest first."""
        return self.store.events(self.job(job_id))

    def hold(
        self, *targets: Target, constraint: str | None = None, reason: str = "", subcode: int = 0
    ) -> Outcome:
        """Hold jobs. Their status changes at once, and their processes are stopped after that."""
        reason = _with_user(reason, "hold")
        return self._act(targets, constraint, lambda queue, job: queue.hold(job, reason, subcode=subcode))

    def release(self, *targets: Target, constraint: str | None = None, reason: str = "") -> Outcome:
        """Release held jobs."""
        reason = _with_user(reason, "release")
        return self._act(targets, constraint, lambda queue, job: queue.release(job, reason))

    def remove(
        self, *targets: Target, constraint: str | None = None, reason: str = "", force: bool = False
    ) -> Outcome:
        """Remove jobs. `force` drops jobs that were removed already, without waiting for their clean-up."""
        reason, action = _with_user(reason, "rm"), JobQueue.force_remove if force else JobQueue.remove
        return self._act(targets, constraint, lambda queue, job: action(queue, job, reason))

    def vacate(self, *targets: Target, constraint: str | None = None, fast: bool = False) -> Outcome:
        """Stop running jobs and put them back in the queue. `fast` gives them no time to shut down."""
        reason = _with_user("", "vacate")
        return self._act(targets, constraint, lambda queue, job: queue.vacate(job, fast=fast, reason=reason))

    def set_attribute(
        self, name: str, expression: str, *targets: Target, constraint: str | None = None
    ) -> Outcome:
        """Set an attribute of jobs to an expression, as `condor_qedit` does."""
        entry = as_entry(parse(expression, old=True))
        return self._act(targets, constraint, lambda queue, job: queue.set_attribute(job, name, entry))

    def _act(
        self, targets: tuple[Target, ...], constraint: str | None, action: Callable[[JobQueue, Job], None]
    ) -> Outcome:
        """Apply an action to each of the jobs in one transaction. A refusal for one does not stop the others."""
        if not targets and constraint is None:
            raise InputError("name the jobs, or give a constraint; `true` takes them all")
        named, selection = JobFilter(targets, None, self._evaluator), None
        if constraint is not None:
            with gc_paused():
                selection = Selection(self.store, named, JobFilter((), constraint, self._evaluator))
        outcome, found = Outcome(), []
        with _advising_fewer_jobs(outcome), self.transaction() as queue:
            for job in selection.confirmed() if selection else named.in_queue(self.store):
                found.append(job.id)
                try:
                    action(queue, job)
                    outcome.done.append(str(job.id))
                except Refused as refusal:
                    outcome.refused[str(job.id)] = str(refusal)
        for job_id in selection.undecided if selection else ():
            found.append(job_id)
            outcome.refused[str(job_id)] = "changed while the constraint was evaluated; try again"
        absent = (
            "is not in the queue" if constraint is None else "is not in the queue, or fails the constraint"
        )
        outcome.refused |= dict.fromkeys(named.not_found(found), absent)
        return outcome

    def slots(self, *names: str, constraint: str | None = None) -> list[Ad]:
        """Return the slots' ads as the daemon last left them. A name is a slot's or a machine's."""
        test, ads = None if constraint is None else parse(constraint, old=True), []
        for ad in self._slot_ads():
            ad.set(MyCurrentTime=int(self.clock.now))
            for name in CLOCK_ATTRIBUTES:
                if (seconds := self._evaluator.number(ad.get(name.lower()), ad)) is not None:
                    ad.put(name, int(seconds))
            if (not names or _has_name(ad, names)) and (test is None or self._evaluator.holds(test, ad)):
                ads.append(ad)
        return sorted(ads, key=slot_sort_key)

    def _slot_ads(self) -> list[Ad]:
        from matchmaker.scheduler.recovery import stored_slot_ads

        return stored_slot_ads(self.store, self.config, self._evaluator)

    def vacate_slots(self, *names: str, fast: bool = False) -> Outcome:
        """End the claims that these slots, or their dynamic slots, have now; a later claim is not touched."""
        return self._command_slots(names, SlotAction.VACATE, fast=fast)

    def mend_slots(self, *names: str) -> Outcome:
        """Clear the slots' faults, so that they take jobs again."""
        return self._command_slots(names, SlotAction.CLEAR_FAULT)

    def _command_slots(self, names: Iterable[str], action: SlotAction, *, fast: bool = False) -> Outcome:
        """Leave the daemon a command for each of the named slots to which the action applies."""
        required, refusal = _SLOT_PRECONDITIONS[action]
        outcome = Outcome()
        with self.transaction():
            for name in names:
                named = self.slots(name)
                eligible = [slot for slot in named if required in slot]
                if not eligible:
                    outcome.refused[name] = refusal if named else "is not a slot of this pool"
                for slot in eligible:
                    command = SlotCommand(action, slot.text("Name"), slot.text("PublicClaimId"), fast)
                    add_slot_command(self.store, command)
                    outcome.done.append(command.slot)
        return outcome

    def drain(
        self,
        *names: str,
        schedule: DrainSchedule = "graceful",
        start: str | None = None,
        check: str | None = None,
        resume_on_completion: bool = False,
        reason: str = "",
    ) -> Outcome:
        """Drain the named machines, or with no name the pool's, as `condor_drain` does.

        `start` is the `START` for the meantime. A machine drains only if `check` is true of each of its slots.
        """
        if schedule not in DRAIN_SCHEDULES:
            raise InputError(f"a drain is graceful, quick or fast, not {schedule!r}")
        if start is not None and schedule != "graceful":
            raise InputError("only a graceful drain has a START for the meantime")
        if not reason.isprintable():  # it goes into every slot's ad, and so into snapshots
            raise InputError("the reason for a drain is one line of printable text")
        meantime, test = (None if text is None else parse(text, old=True) for text in (start, check))
        request = DrainRequest(schedule, reason or DrainRequest().reason, meantime, resume_on_completion)

        # The check may be costly, so it is made before the queue is locked.
        failures: dict[str, str] = {}
        for slot in () if test is None else self.slots():
            if (answer := self._evaluator.value(test, slot)) is not True:
                name = slot.text("Name")
                remark = "" if answer is False else ", where it is neither true nor false"
                failures.setdefault(startd_name(name), f"fails the check on {name}{remark}")

        def objection(machine: str, drain_id: str | None) -> str | None:
            return failures.get(machine) if drain_id is None else "is already draining"

        return self._command_machines(names, request, objection)

    def cancel_drain(self, *names: str, request_id: str | None = None) -> Outcome:
        """Have machines take jobs again. With a `request_id`, only if that is their `DrainingRequestId`."""

        def objection(machine: str, drain_id: str | None) -> str | None:
            if drain_id is None:
                return "is not draining"
            return None if request_id in (None, drain_id) else "is draining under another request id"

        return self._command_machines(names, None, objection)

    def _command_machines(
        self,
        names: tuple[str, ...],
        request: DrainRequest | None,
        objection: Callable[[str, str | None], str | None],
    ) -> Outcome:
        """Leave the daemon a `DrainCommand` for each machine, unless there is an objection to it and its drain."""
        from matchmaker.scheduler.recovery import stored_drain_ids

        outcome = Outcome()
        with self.transaction():
            slots, drain_ids = self.slots(), stored_drain_ids(self.store)
            if not slots:
                raise Refused("the pool has no machine until `matchmaker run` has been started")
            for command in waiting_slot_commands(self.store).values():
                if isinstance(command, DrainCommand) and command.request is None:
                    drain_ids.pop(command.machine, None)
                elif isinstance(command, DrainCommand):
                    drain_ids.setdefault(command.machine, "")  # the daemon has yet to give it an id
            named = [slot for slot in slots if not names or _has_name(slot, names)]
            for name in names:
                if not any(_has_name(slot, [name]) for slot in named):
                    outcome.refused[name] = "is not a machine of this pool"
            for machine in dict.fromkeys(startd_name(slot.text("Name")) for slot in named):
                if refusal := objection(machine, drain_ids.get(machine)):
                    outcome.refused[machine] = refusal
                else:
                    add_slot_command(self.store, DrainCommand(machine, request))
                    outcome.done.append(machine)
        return outcome

    def priorities(self) -> list[dict[str, Any]]:
        """Return each submitter's priority ad, the best first."""
        from matchmaker.scheduler.negotiation import LiveAccountant

        accountant = LiveAccountant(Policy(self.config), self.clock, self.store)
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
        """Set a submitter's priority factor, floor or ceiling, and return its whole name. A ceiling of -1 is none."""
        if factor is not None and not 1 <= factor < math.inf:
            raise InputError("a priority factor is a number from 1 up")
        if not 0 <= (floor or 0) < 2**31 or not -1 <= (ceiling or 0) < 2**31 or len(submitter.split()) != 1:
            raise InputError("expected a name with no blanks, a floor from 0 up, and a ceiling from -1 up")
        given = {"factor": factor, "floor": floor, "ceiling": ceiling}
        with self.transaction() as queue:
            name = submitter if "@" in submitter else f"{submitter}@{queue.domain}"
            setting = self.store.record(RecordKind.ACCOUNT_SETTING, name) or {}
            self.store.put(
                RecordKind.ACCOUNT_SETTING, name, setting | {k: v for k, v in given.items() if v is not None}
            )
        return name

    def snapshot(self) -> Snapshot:
        """Return the pool as it is at this moment, for `negotiate`, `why` or the simulator."""
        from matchmaker.scheduler.queue_table import queue_table
        from matchmaker.snapshot import Snapshot, with_drain, without_drains

        with gc_paused(), self.store.reading():
            slots, jobs = map(_without_environment, self.slots()), queue_table(self.store, ENVIRONMENT_KEYS)
            snapshot = Snapshot(slots, jobs, self.priorities(), self.config, int(self.clock.now))
            # The daemon obeys these before its next cycle. They name a machine, and the pool has only one.
            for command in waiting_slot_commands(self.store).values():
                if isinstance(command, DrainCommand):
                    request = command.request
                    snapshot = with_drain(snapshot, request) if request else without_drains(snapshot)
            return snapshot


@contextmanager
def _advising_fewer_jobs(outcome: Outcome) -> Iterator[None]:
    """If an action on several jobs finds no room, add that the queue's reserve may do for fewer."""
    try:
        yield
    except DiskFull as error:
        if len(outcome.done) < 2:
            raise
        raise DiskFull(f"{error}. There may be room if you name fewer jobs at a time") from error


def _without_environment(ad: Ad) -> dict[str, Any]:
    return dict(item for key, item in ad.entries().items() if key not in ENVIRONMENT_KEYS)


def _with_user(reason: str, command: str) -> str:
    """Add the user's name to the reason for a command, as HTCondor does."""
    return f"{reason or f'via matchmaker {command}'} (by user {current_user()})"


def _has_name(slot: Ad, names: Iterable[str]) -> bool:
    """Return whether any name is that of the slot, of its partitionable slot, or of its machine.

    A slot may be named with its `@host` or without.
    """
    name = slot.text("Name").lower()
    parent = parent_slot_name(name)
    stem, _, host = name.partition("@")
    return not {name, stem, parent, parent.partition("@")[0], host}.isdisjoint(map(str.lower, names))
