"""The StartLog. A job is evicted when its slot goes from Claimed to Preempting, unless the job had already ended."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from matchmaker.logs.evictions import EvictionCause, Host, LoggedEviction, LogLine, Rival, Source
from matchmaker.logs.scanning import Hit, name_pattern
from matchmaker.logs.sightings import Sightings
from matchmaker.logs.times import LogTime
from matchmaker.machine import parent_slot_name

_CHANGE: Final = "State change: "
MESSAGES: Final = {
    "job": r"Remote job ID is (?P<job_id>\d+\.\d+)",
    "owner": f"Remote owner is {name_pattern('user')}",
    "shadow": r"Got activate_claim request from shadow \(<?(?P<shadow_ip>\[[^\]\s]+|[\d.]+(?=[:)>])|[^)\s]+)\S*",
    "busy": "Changing activity: Idle -> Busy",
    "idle": "Changing activity: Idle -> Retiring",
    "preempting": r"Changing state and activity: Claimed/(?:Busy|Retiring|Suspended) -> Preempting/(?P<activity>\w+)",
    "deactivated": rf"(?:Called deactivate_claim|{_CHANGE}received RELEASE_CLAIM command(?! from))",
    "starter_exited": _CHANGE + "starter exited",
    "unclaimed": _CHANGE + "(?:No preempting claim|preempting claim refused)",
    "rank": _CHANGE + "preempting claim based on machine rank",
    "priority": _CHANGE + "preempting claim based on user priority",
    "rival": _CHANGE + "retiring due to preempting claim",
    "rival_left": _CHANGE + "(?:received RELEASE_CLAIM command from preempting claim|unretiring)",
    "policy": _CHANGE + "PREEMPT is TRUE",
    "vacate": _CHANGE + r"received VACATE_CLAIM\w* command",
    "vacate_all": _CHANGE + r"received VACATE_ALL_\w+ command",
    "lost": _CHANGE + "claim (?:lease expired|timed out|no longer recognized)",
    "expired": _CHANGE + "(?:claim )?retirement ended/expired",
    "suspended": _CHANGE + "SUSPEND is TRUE",
    "killed": _CHANGE + "KILL is TRUE",
    "held": _CHANGE + "WANT_HOLD is TRUE",
    "drain_request": r'Processing drain request from \S+(?=(?:\n\D.*+){0,8}?\nDrainReason = "(?P<why>.*)"|)',
    "drain": r"Initiating (?P<speed>graceful|quick|fast|final) draining",
    "drain_ended": "(?:Processing cancel drain request|As specified in draining request)",
    "badput": r"Adding to badput caused by draining: \d+ cpu-seconds",
    "shutdown": r"shutdown (?:graceful|fast)\b",
    "start_up": r"\*\* \S+ \(CONDOR_STARTD\) STARTING UP",
    "socket": r"DaemonCore: [Cc]ommand [Ss]ocket at (?P<own_address><\S+>)",
    "claim_id": r"(?:Received match |Error: can't find resource with ClaimId \()(?P<claim_address><[^>\s]+>)#",
}
"""The startd's messages that are read. A name is that of the method which reads it, or in `_CAUSES`."""

OF_ANY_DAEMON: Final = {"socket"}

_CAUSES: Final = {
    "rank": EvictionCause.RANK,
    "priority": EvictionCause.PRIORITY,
    "policy": EvictionCause.POLICY,
    "vacate": EvictionCause.VACATE,
    "lost": EvictionCause.LOST,
}
_SAME_MOMENT_SECONDS: Final = 2


class _Notice(NamedTuple):
    """A line that tells a job to go. The job may retire first, and may finish meanwhile."""

    cause: EvictionCause
    time: LogTime
    lines: tuple[LogLine, ...]
    reason: str | None = None
    allows_retirement: bool = True


class RetiringJob(NamedTuple):
    """A job that the log leaves running, and the notice that told it to go."""

    job: str | None
    cause: EvictionCause
    time: LogTime
    line: LogLine


@dataclass(slots=True)
class _Run:
    job: str | None = None
    started: LogTime | None = None
    line: LogLine | None = None
    notices: tuple[_Notice, ...] = ()
    suspension: LogLine | None = None
    expiry: LogLine | None = None


@dataclass(slots=True)
class _Slot:
    run: _Run | None
    user: str | None = None
    shadow: str | None = None
    leaving: LoggedEviction | None = None  # until the slot has its next claim, or none
    displaced: list[LoggedEviction] = field(default_factory=list)  # until that claim starts a job


class StartLogReader:
    """Follows one startd's slots, through as many files as its log was rotated into."""

    def __init__(self, sightings: Sightings) -> None:
        self.machine = Host()
        self._sightings = sightings
        self._is_starting = False
        self._machine_notices: tuple[_Notice, ...] = ()
        # A slot that the log has not yet shown may be running a job from before its first line.
        self._slots = defaultdict[str | None, _Slot](lambda: _Slot(_Run(notices=self._machine_notices)))
        self._drain_request: tuple[LogLine, str | None] | None = None
        self._unexplained: list[LoggedEviction] = []
        self._unplaced: list[LoggedEviction] = []

    def read(self, hit: Hit, message: str) -> None:
        """Take in one of `MESSAGES`."""
        slot = self._slots[hit.match["slot"]]
        if method := _METHODS.get(message):
            method(self, slot, hit)
        else:
            self._give_notice(slot, _Notice(_CAUSES[message], hit.time(), (hit.line(),)))

    def retiring(self) -> Iterator[RetiringJob]:
        """Yield the jobs that have been told to go, and have not gone by the last line."""
        for run in filter(None, (slot.run for slot in self._slots.values())):
            # A notice to the whole machine does not show that this slot has a job.
            if run.notices and (run.started or run.notices != self._machine_notices):
                notice = run.notices[0]
                yield RetiringJob(run.job, notice.cause, notice.time, notice.lines[-1])

    # Which machine this is

    def _on_start_up(self, slot: _Slot, hit: Hit) -> None:
        self._slots.clear()
        self._machine_notices, self._unplaced, self.machine = (), [], Host()
        self._is_starting = True

    def _on_socket(self, slot: _Slot, hit: Hit) -> None:
        if self._is_starting:
            self._learn_machine(hit.match["own_address"])
        self._is_starting = False

    def _on_claim_id(self, slot: _Slot, hit: Hit) -> None:
        if self.machine == Host():
            self._learn_machine(hit.match["claim_address"])

    def _learn_machine(self, sinful: str) -> None:
        self.machine = Host.of_sinful(sinful)
        while self._unplaced:
            self._unplaced.pop().machine = self.machine

    # A job's start and its own end

    def _on_owner(self, slot: _Slot, hit: Hit) -> None:
        slot.run, slot.user = None, hit.name("user")
        slot.displaced = [slot.leaving] if slot.leaving else self._killed_for_pslot(hit)
        slot.leaving = None
        for eviction in slot.displaced:
            eviction.taken_by = Rival(user=slot.user)
            eviction.lines.append(hit.line())

    def _on_shadow(self, slot: _Slot, hit: Hit) -> None:
        slot.shadow = hit.match["shadow_ip"].removeprefix("[")

    def _on_job(self, slot: _Slot, hit: Hit) -> None:
        job, line = hit.match["job_id"], hit.line()
        self._sightings.note_run(job)
        slot.run, slot.leaving = _Run(job, hit.time(), line), None
        while slot.displaced:
            eviction = slot.displaced.pop()
            eviction.taken_by = Rival(job, slot.user)
            eviction.lines.append(line)

    def _on_busy(self, slot: _Slot, hit: Hit) -> None:
        if slot.run is None or slot.run.job is None:  # an excerpt may lack the line that names the job
            slot.run, slot.leaving = _Run(None, hit.time(), hit.line()), None

    def _on_deactivated(self, slot: _Slot, hit: Hit) -> None:
        # The job finished, or was held, removed or vacated at its schedd: the startd cannot tell.
        slot.run = None

    _on_idle = _on_deactivated

    def _on_starter_exited(self, slot: _Slot, hit: Hit) -> None:
        slot.run = None
        if slot.leaving and slot.leaving.ended is None:
            slot.leaving.ended = hit.time()

    def _on_unclaimed(self, slot: _Slot, hit: Hit) -> None:
        slot.run, slot.user, slot.leaving, slot.displaced = None, None, None, []

    # Notices

    def _give_notice(self, slot: _Slot, notice: _Notice) -> None:
        if slot.run:
            # One claim waits for the slot at a time, and a later one replaces it.
            kept = (
                old
                for old in slot.run.notices
                if old.cause is not notice.cause
                and not (old.cause.is_preemption and notice.cause.is_preemption)
            )
            slot.run.notices = (*kept, notice)

    def _give_notice_to_all(self, notice: _Notice) -> None:
        self._machine_notices = (notice,)
        for slot in self._slots.values():
            self._give_notice(slot, notice)

    def _on_vacate_all(self, slot: _Slot, hit: Hit) -> None:
        self._give_notice_to_all(_Notice(EvictionCause.VACATE, hit.time(), (hit.line(),)))

    def _on_shutdown(self, slot: _Slot, hit: Hit) -> None:
        self._give_notice_to_all(_Notice(EvictionCause.SHUTDOWN, hit.time(), (hit.line(),)))

    def _on_drain_request(self, slot: _Slot, hit: Hit) -> None:
        self._drain_request = hit.line(), hit.match["why"]

    def _on_drain(self, slot: _Slot, hit: Hit) -> None:
        request, reason = self._drain_request or (None, None)
        lines = (request, hit.line()) if request else (hit.line(),)
        graceful = hit.match["speed"] in ("graceful", "final")
        self._give_notice_to_all(_Notice(EvictionCause.DRAIN, hit.time(), lines, reason, graceful))

    def _on_drain_ended(self, slot: _Slot, hit: Hit) -> None:
        self._machine_notices, self._drain_request = (), None
        for run in filter(None, (other.run for other in self._slots.values())):
            run.notices = tuple(notice for notice in run.notices if notice.cause is not EvictionCause.DRAIN)

    def _on_rival(self, slot: _Slot, hit: Hit) -> None:
        # An excerpt may lack the line before this one, which names the rule.
        if slot.run and not any(notice.cause.is_preemption for notice in slot.run.notices):
            self._give_notice(slot, _Notice(EvictionCause.PREEMPTION, hit.time(), (hit.line(),)))

    def _on_rival_left(self, slot: _Slot, hit: Hit) -> None:
        if slot.run:
            slot.run.notices = tuple(notice for notice in slot.run.notices if not notice.cause.is_preemption)

    def _on_suspended(self, slot: _Slot, hit: Hit) -> None:
        if slot.run:
            slot.run.suspension = hit.line()

    def _on_expired(self, slot: _Slot, hit: Hit) -> None:
        if slot.run:
            slot.run.expiry = hit.line()

    # The eviction

    def _on_preempting(self, slot: _Slot, hit: Hit) -> None:
        run, slot.run = slot.run, None
        if run is None:
            return
        is_killed = hit.match["activity"] == "Killing"
        if not (run.started or run.notices or run.expiry or is_killed):
            return  # the log begins too late to show whether the job had just ended
        time = hit.time()
        noticed = (line for notice in run.notices for line in notice.lines)
        eviction = slot.leaving = LoggedEviction(
            time=time,
            seen={Source.START_LOG: time.seconds},
            lines=[*filter(None, (run.line, run.suspension, *noticed, run.expiry)), hit.line()],
            job=run.job,
            schedd=Host(address=slot.shadow),
            user=slot.user,
            slot_id=hit.match["slot"],
            machine=self.machine,
            started=run.started,
            claimed=next((notice.time for notice in run.notices if notice.cause.is_preemption), None),
            graceful=run.expiry is not None and all(notice.allows_retirement for notice in run.notices),
            held=False,
        )
        if run.notices:
            # The first notice decides, as it began the retirement, unless the last one cut it short.
            notice = run.notices[0 if eviction.graceful else -1]
            eviction.cause, eviction.reason = notice.cause, notice.reason
            eviction.other_causes = tuple(other.cause for other in run.notices if other is not notice)
        elif is_killed and not run.expiry:
            self._unexplained = [*self._just_killed(time), eviction]
        if self._sightings.add(eviction) and self.machine == Host():
            self._unplaced.append(eviction)

    def _just_killed(self, now: LogTime) -> list[LoggedEviction]:
        return [
            old for old in self._unexplained if 0 <= now.seconds - old.time.seconds <= _SAME_MOMENT_SECONDS
        ]

    def _killed_for_pslot(self, hit: Hit) -> list[LoggedEviction]:
        """Return the jobs that made room for a new dynamic slot. The startd kills them without saying why."""
        if not self._unexplained:
            return []
        pslot = parent_slot_name(hit.match["slot"] or "")
        victims = [
            old for old in self._just_killed(hit.time()) if parent_slot_name(old.slot_id or "") == pslot
        ]
        self._unexplained = []
        for victim in victims:
            victim.cause, victim.claimed, victim.by_pslot_preemption = (
                EvictionCause.PREEMPTION,
                victim.time,
                True,
            )
        return victims

    def _on_killed(self, slot: _Slot, hit: Hit) -> None:
        if slot.leaving:
            slot.leaving.lines.append(hit.line())

    def _on_held(self, slot: _Slot, hit: Hit) -> None:
        if slot.leaving and not slot.leaving.held:
            slot.leaving.held = True
            slot.leaving.lines.append(hit.line())

    def _on_badput(self, slot: _Slot, hit: Hit) -> None:
        if slot.leaving and slot.leaving.cause is None:
            slot.leaving.cause = EvictionCause.DRAIN
            slot.leaving.lines.append(hit.line())


_METHODS: Final = {name: getattr(StartLogReader, f"_on_{name}") for name in MESSAGES.keys() - _CAUSES.keys()}
