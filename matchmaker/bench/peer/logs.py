"""Parsers for what the negotiator's and the schedds' logs say of a cycle."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

from matchmaker.bench.peer.compare import JsonObject

FETCH_PHASE = "fetch ads"
PHASES = {"1": FETCH_PHASE, "2": "accounting", "3": "sort submitters", "4": "negotiate"}
"""Our names for the numbered phases in the negotiator's log."""

SUBMITTER_FAILURE = re.compile(r"Error: Ignoring submitter.*|Failed to prefetch.*")
"""Lines which show that the negotiator skipped a submitter, so that its cycle cannot be compared."""

_DECISION = re.compile(
    r" Rejected (?P<rejected>\d+\.\d+) \S+ <\S+>: (?P<reason>.*)"
    r"| Preempting (?P<victim>\S+) \(.*rank=(?P<old_rank>\S+)\) on (?P<victim_slot>\S+)"
    r" for .*rank=(?P<new_rank>\S+)\)"
    r"| Matched pslot (?P<pslot>\S+) by (?P<pslot_cause>priority|startd rank)"
    r"| Matched (?P<request>\d+\.\d+) (?P<submitter>\S+) <[\d.]+:(?P<port>\d+)\S*>"
    r" preempting (?P<whom>.*) <\S+> (?P<slot>\S+)(?P<offline> \(offline\))?"
)
_ASSIGNMENT = re.compile(
    r"(?:Handling|Received) match for job (?P<job>\S+) \S+ (?P<slot>\S+)"
    r"|Rematched \S+ to job (?P<other_job>\S+)"
    r"|Rejecting match to"
)
_END_OF_TURN = re.compile("Negotiation ended|Finished (negotiating|sending)")
# A time stamp, and the number of the phase that begins. The start and the end of the cycle have no number.
_PHASE_BOUNDARY = re.compile(r"^(\d+\.\d+) (?:-+ (?:Started|Finished) Negotiation|Phase (\d))", re.MULTILINE)


class Decisions(NamedTuple):
    """The matches and rejections of a cycle, in order, and in the form of `Result.outcome()`."""

    matches: list[JsonObject]  # the negotiator names only requests, so each `job` is still None
    rejections: list[JsonObject]
    matches_by_port: dict[int, list[JsonObject]]  # the same objects by schedd, less those of offline slots


class SlotAssignment(NamedTuple):
    """A slot that a schedd received, and the job that it gave it to, if any."""

    slot: str
    job: str | None


def parse_decisions(negotiator_log: str) -> Decisions:
    decisions = Decisions([], [], defaultdict(list))
    # A preemption is logged before its match, so it is kept by slot until then.
    preemptions: dict[str, tuple[str, str]] = {}
    pslot_causes: dict[str, str] = {}
    for line in _DECISION.finditer(negotiator_log):
        if line["rejected"]:
            decisions.rejections.append({"job": line["rejected"], "reason": line["reason"]})
        elif line["victim"]:
            cause = "rank" if float(line["new_rank"]) > float(line["old_rank"]) else "priority"
            preemptions[line["victim_slot"]] = cause, line["victim"]
        elif line["pslot"]:
            pslot_causes[line["pslot"]] = line["pslot_cause"].removeprefix("startd ")
        else:
            match: JsonObject = {"job": None, "slot": line["slot"], "submitter": line["submitter"]}
            match["preemption"], match["preempted"] = preemptions.pop(line["slot"], (None, None))
            match["request"] = line["request"]
            if line["whom"].endswith(" dslots"):
                match.update(preemption=pslot_causes[line["slot"]], dslots=[])
            if line["offline"]:
                match["offline"] = True
            else:
                decisions.matches_by_port[int(line["port"])].append(match)
            decisions.matches.append(match)
    return decisions


def parse_assignments(schedd_log: str) -> list[SlotAssignment]:
    """Return the slots that the schedd received, in order. The list is empty while its last turn goes on."""
    assignments: list[SlotAssignment] = []
    end = 0
    for line in _ASSIGNMENT.finditer(schedd_log):
        end = line.end()
        if line["slot"]:
            assignments.append(SlotAssignment(line["slot"], line["job"]))
        else:  # the last slot went to another job, or to none as the schedd is at MAX_JOBS_RUNNING
            assignments[-1] = assignments[-1]._replace(job=line["other_job"])
    if not _END_OF_TURN.search(schedd_log, end):
        return []
    served: set[str | None] = set()
    for index, (slot, job) in enumerate(assignments):
        if job in served:  # the request's first job had its slot, and no other job could use this one
            assignments[index] = SlotAssignment(slot, None)
        served.add(job)
    return assignments


def parse_phase_seconds(negotiator_log: str) -> dict[str, float]:
    """Return the time spent in each of the `PHASES`. What comes before the first counts as part of it."""
    seconds = dict.fromkeys(PHASES.values(), 0.0)
    for (start, phase), (end, _) in itertools.pairwise(_PHASE_BOUNDARY.findall(negotiator_log)):
        seconds[PHASES[phase] if phase else FETCH_PHASE] += float(end) - float(start)
    return seconds
