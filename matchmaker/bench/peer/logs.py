"""What the daemons' logs say of a cycle."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

from matchmaker.bench.peer.compare import Json

EVENT = re.compile(
    r" Rejected (?P<rejected>\d+\.\d+) \S+ <\S+>: (?P<reason>.*)"
    r"| Preempting (?P<victim>\S+) \(.*rank=(?P<old>\S+)\) on (?P<victim_slot>\S+) for .*rank=(?P<new>\S+)\)"
    r"| Matched pslot (?P<pslot>\S+) by (?P<pslot_cause>priority|startd rank)"
    r"| Matched (?P<request>\d+\.\d+) (?P<submitter>\S+) <[\d.]+:(?P<port>\d+)\S*>"
    r" preempting (?P<whom>.*) <\S+> (?P<slot>\S+)(?P<offline> \(offline\))?"
)
HANDOVER = re.compile(
    r"(?:Handling|Received) match for job (\S+) \S+ (\S+)|Rematched \S+ to job (\S+)|(Rejecting) match to"
)
MARK = re.compile(r"^(\d+\.\d+) (?:-+ (?:Started|Finished) Negotiation|Phase (\d))", re.MULTILINE)
TROUBLE = re.compile(r"Error: Ignoring submitter.*|Failed to prefetch.*")
PHASES = {"1": "fetch ads", "2": "accounting", "3": "sort submitters", "4": "negotiate"}


class Decisions(NamedTuple):
    matches: list[Json]  # the negotiator names only requests, so each `job` is still None
    rejections: list[Json]
    sent: dict[int, list[Json]]  # the same matches by their schedd's port, less those of offline slots


def decisions(negotiator_log: str) -> Decisions:
    found = Decisions([], [], defaultdict(list))
    victims: dict[str, tuple[str, str]] = {}
    pslot_causes: dict[str, str] = {}
    for event in EVENT.finditer(negotiator_log):
        if event["rejected"]:
            found.rejections.append({"job": event["rejected"], "reason": event["reason"]})
        elif event["victim"]:
            cause = "rank" if float(event["new"]) > float(event["old"]) else "priority"
            victims[event["victim_slot"]] = cause, event["victim"]
        elif event["pslot"]:
            pslot_causes[event["pslot"]] = event["pslot_cause"].removeprefix("startd ")
        else:
            match: Json = {"job": None, "slot": event["slot"], "submitter": event["submitter"]}
            match["preemption"], match["preempted"] = victims.pop(event["slot"], (None, None))
            match["request"] = event["request"]
            if event["whom"].endswith(" dslots"):
                match.update(preemption=pslot_causes[event["slot"]], dslots=[])
            if event["offline"]:
                match["offline"] = True
            else:
                found.sent[int(event["port"])].append(match)
            found.matches.append(match)
    return found


def handovers(schedd_log: str) -> list[tuple[str, str | None]]:
    """Each slot that the schedd received, with the job that it gave it to; none until the turn is over."""
    given: list[tuple[str, str | None]] = []
    end = 0
    for found in HANDOVER.finditer(schedd_log):
        end = found.end()
        if found[3] or found[4]:  # a schedd that is at MAX_JOBS_RUNNING rejects the slot
            given[-1] = given[-1][0], found[3]
        else:
            given.append((found[2], found[1]))
    if not re.search("Negotiation ended|Finished (negotiating|sending)", schedd_log[end:]):
        return []
    served: set[str | None] = set()
    for index, (slot, job) in enumerate(given):
        if job in served:  # the request's first job had its slot, and no other job could use this one
            given[index] = slot, None
        served.add(job)
    return given


def phase_seconds(negotiator_log: str) -> dict[str, float]:
    seconds = dict.fromkeys(PHASES.values(), 0.0)
    for (start, phase), (end, _) in itertools.pairwise(MARK.findall(negotiator_log)):
        seconds[PHASES[phase or "1"]] += float(end) - float(start)
    return seconds
