"""The NegotiatorLog. It shows the matches that preempt, and whose they are, but never the job that is evicted."""

from __future__ import annotations

from typing import Final

from matchmaker.logs.evictions import EvictionCause, Host, LoggedEviction, Rival, Source, split_slot_name
from matchmaker.logs.scanning import Hit, name_pattern
from matchmaker.logs.sightings import Sightings, job_id


def _standing(whose: str) -> str:
    number = r"-?\d+\.\d+"
    return rf"\((?:user )?prio=(?P<{whose}_priority>{number})(?:, startd rank=(?P<{whose}_rank>{number}))?\)"


MESSAGES: Final = {
    "cycle": "-+ Started Negotiation Cycle",
    "preemption": (
        f"Preempting {name_pattern('victim')} {_standing('old')} on {name_pattern('victim_slot')} "
        f"for {name_pattern('winner')} {_standing('new')}"
    ),
    "matched": (
        r"Matched (?P<request_cluster>\d{1,18})\.(?P<request_proc>\d{1,18}) "
        rf"{name_pattern('requester')} <\S+> preempting (?!none\s){name_pattern('loser')} "
        r"(?:(?P<dslots>dslots) |\(AccountingGroup=[^)]*+\) )?(?P<startd><\S+>)"
        # Up to 6.6 no slot follows. A mail may have put it on the next line.
        rf"(?:(?:[\t\x20]| (?=[^\s@]+(?:@| at )))(?![\d/]+\s){name_pattern('matched_slot')})?"
    ),
    "pslot": r"Matched pslot (?P<pslot_name>\S+) by (?P<pslot_rule>priority|startd rank) preempting \d+ dynamic slots",
    "requirements": r"PREEMPTION_REQUIREMENTS = (?P<expression>\S.*)",
}
"""The negotiator's messages that are read. `pslot` needs D_FULLDEBUG."""

_DYNAMIC_SLOTS: Final = "various_dSlot_users"


class NegotiatorLogReader:
    """Reports each preempting match as an eviction with no job."""

    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self._last: LoggedEviction | None = None
        self._pslot_rules: dict[str, Hit] = {}
        self._priority_is_off: Hit | None = None

    def read(self, hit: Hit, message: str) -> None:
        """Take in one of `MESSAGES`."""
        match, last = hit.match, self._last
        self._last = None
        if message == "cycle":
            self._pslot_rules.clear()
        elif message == "pslot":
            self._pslot_rules[match["pslot_name"]] = hit
        elif message == "requirements":
            self._priority_is_off = hit if match["expression"].strip().lower() in ("false", "none") else None
        elif message == "preemption":
            self._last = self._preemption(hit)
            self._sightings.add(self._last)
        else:
            eviction = last or _bare_match(hit)
            assert eviction.taken_by
            eviction.taken_by.request = job_id(match["request_cluster"], match["request_proc"])
            eviction.machine = eviction.machine.filled_from(Host.of_sinful(match["startd"]))
            eviction.lines.append(hit.line())
            self._sightings.add(eviction)

    def _preemption(self, hit: Hit) -> LoggedEviction:
        match, time = hit.match, hit.time()
        old_rank, new_rank = (float(rank) if rank else None for rank in match.group("old_rank", "new_rank"))
        slot_id, machine = split_slot_name(hit.name("victim_slot"))
        eviction = LoggedEviction(
            time=time,
            seen={Source.NEGOTIATOR_LOG: time.seconds},
            lines=[hit.line()],
            slot_id=slot_id,
            machine=machine,
            cause=EvictionCause.PREEMPTION,
            taken_by=Rival(
                submitter=hit.name("winner"), rank=new_rank, priority=float(match["new_priority"])
            ),
        )
        if match["victim"] == _DYNAMIC_SLOTS:  # the old rank and priority are then not those of any job
            eviction.by_pslot_preemption = True
            eviction.cause, proof = self._pslot_cause(hit.name("victim_slot"), new_rank)
            eviction.lines[:0] = [proof.line()] if proof else []
            return eviction
        eviction.submitter, eviction.priority = hit.name("victim"), float(match["old_priority"])
        if old_rank is not None and new_rank is not None:
            eviction.rank = old_rank
            eviction.cause = EvictionCause.RANK if new_rank > old_rank else EvictionCause.PRIORITY
        return eviction

    def _pslot_cause(self, pslot: str, new_rank: float | None) -> tuple[EvictionCause, Hit | None]:
        """Return the rule by which dynamic slots were preempted, and the line that shows it."""
        if rule := self._pslot_rules.get(pslot):
            by_priority = rule.match["pslot_rule"] == "priority"
            return EvictionCause.PRIORITY if by_priority else EvictionCause.RANK, rule
        if self._priority_is_off:
            return EvictionCause.RANK, self._priority_is_off
        # A rank of 0 outranks nothing, unless RANK goes below 0. Any other may have equalled the victims'.
        return EvictionCause.PRIORITY if new_rank == 0 else EvictionCause.PREEMPTION, None


def _bare_match(hit: Hit) -> LoggedEviction:
    """Return what a `Matched` line shows by itself. A MatchLog has no others, and an excerpt may have none."""
    time, by_pslot = hit.time(), hit.match["dslots"] is not None
    slot_id, machine = (
        split_slot_name(hit.name("matched_slot")) if hit.match["matched_slot"] else (None, Host())
    )
    return LoggedEviction(
        time=time,
        seen={Source.NEGOTIATOR_LOG: time.seconds},
        lines=[],
        user=None if by_pslot else hit.name("loser"),
        slot_id=slot_id,
        machine=machine,
        cause=EvictionCause.PREEMPTION,
        taken_by=Rival(submitter=hit.name("requester")),
        by_pslot_preemption=by_pslot,
    )
