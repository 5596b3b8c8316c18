"""Reading what `qstat -xml` and `qacct` print."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from xml.etree import ElementTree

from matchmaker.scheduler.grid.backend import Outcome, RemoteState, Sighting, Unreachable
from matchmaker.scheduler.jobs import Exit

EXITED_WITH_100 = "exit_status of job start = 100"

# The letters of a state such as `hqw` or `dr`, in qstat(1). The first row that has one of them decides.
_STATES = (
    ("dR", RemoteState.ENDING),
    ("E", RemoteState.FAILED),
    ("sST", RemoteState.SUSPENDED),
    ("r", RemoteState.RUNNING),
    ("h", RemoteState.HELD),
)

# The `failed` field, in sge_status(5).
_RAN = 0
_OWN_EXIT_CODE = {25: 99, 30: 100}
_ENDED_BY_SIGNAL = (17, 37, 100)
_WAS_REQUEUED = (*range(1, 12), 31)


def _document(text: str, *roots: str) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise Unreachable(f"qstat's answer is not XML: {error}") from None
    if root.tag not in roots:
        raise Unreachable(f"qstat answered: {' '.join(''.join(root.itertext()).split())[:500] or root.tag}")
    return root


def sightings(text: str) -> list[Sighting]:
    found = {}
    for job in _document(text, "job_info").iter("job_list"):
        letters, remote_id = set(job.findtext("state", "")), job.findtext("JB_job_number", "")
        state = next((state for marks, state in _STATES if letters & set(marks)), RemoteState.QUEUED)
        found[remote_id] = Sighting(
            remote_id, job.findtext("JB_name", ""), state, job.findtext("queue_name", "")
        )
    return list(found.values())


def error_reasons(text: str) -> dict[str, list[str]]:
    """By job id, oldest first, without their time stamps."""
    jobs = _document(text, "detailed_job_info", "unknown_jobs").iterfind("djob_info/*")
    return {
        job.findtext("JB_job_number", ""): [
            re.sub(r"^[\d/]+ [\d:]+ \[\d+:\d+\]: ", "", message.text or "").strip()
            for message in job.iter("QIM_message")
        ]
        for job in jobs
    }


def outcome(text: str, remote_id: str) -> Outcome | None:
    """There is a record for each attempt. The first that got as far as the job's own process decides."""
    for block in re.split(r"^=+$", text, flags=re.MULTILINE):
        record = dict(re.findall(r"^(\w+) +(.*?) *$", block, re.MULTILINE))
        if record.get("jobnumber") == remote_id and _number(record["failed"]) not in _WAS_REQUEUED:
            return _outcome(record)
    return None


def _outcome(record: dict[str, str]) -> Outcome:
    failed, status = int(_number(record["failed"])), int(_number(record["exit_status"]))
    used = _number(record["ru_utime"]), _number(record["ru_stime"])
    how = None
    if failed == _RAN or _OWN_EXIT_CODE.get(failed) == status:
        how = Exit(status, None, *used)
    elif failed in _ENDED_BY_SIGNAL and status > 128:
        how = Exit(None, status - 128, *used)
    host = f"{record['qname']}@{record['hostname']}"
    reason = "" if failed == _RAN else "failed " + " ".join(record["failed"].split())
    return Outcome(how, host, _time(record["start_time"]), _time(record["end_time"]), reason)


def _number(field: str) -> float:
    digits = re.match(r"\d+(\.\d+)?", field)
    return float(digits[0]) if digits else 0


def _time(field: str) -> float | None:
    try:
        return datetime.strptime(field, "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
