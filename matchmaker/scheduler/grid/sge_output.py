"""Parsers for what `qstat -xml` and `qacct` print."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from xml.etree import ElementTree

from matchmaker.scheduler.grid.backend import Outcome, RemoteState, Sighting, Unreachable
from matchmaker.scheduler.model import Exit

EXITED_WITH_100 = "exit_status of job start = 100"

# The letters of a state such as `hqw` or `dr`, in qstat(1). The first row that has one of them decides.
_STATES = (
    ("dR", RemoteState.ENDING),
    ("E", RemoteState.FAILED),
    ("sST", RemoteState.SUSPENDED),
    ("r", RemoteState.RUNNING),
    ("h", RemoteState.HELD),
)

# Values of an accounting record's `failed` field, in sge_status(5).
_RAN = 0
_SPECIAL_EXIT_CODES = {25: 99, 30: 100}  # these only say that the job exited with 99 or 100
_ENDED_BY_SIGNAL = (17, 37, 100)
_WAS_REQUEUED = (*range(1, 12), 31)


def _parse_xml(text: str, *roots: str) -> ElementTree.Element:
    """Parse qstat's output. A root element other than one of `roots` holds an error message."""
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise Unreachable(f"qstat's answer is not XML: {error}") from None
    if root.tag not in roots:
        raise Unreachable(f"qstat answered: {' '.join(''.join(root.itertext()).split())[:500] or root.tag}")
    return root


def parse_jobs(text: str) -> list[Sighting]:
    """Return the jobs in the output of `qstat -xml`, each once."""
    jobs = {}
    for job in _parse_xml(text, "job_info").iter("job_list"):
        letters, remote_id = set(job.findtext("state", "")), job.findtext("JB_job_number", "")
        state = next((state for marks, state in _STATES if letters & set(marks)), RemoteState.QUEUED)
        host = job.findtext("queue_name", "")
        # It waits to be started again, which the script would refuse.
        if state is RemoteState.ENDING and not host:
            state = RemoteState.STOPPED
        jobs[remote_id] = Sighting(remote_id, job.findtext("JB_name", ""), state, host)
    return list(jobs.values())


def parse_error_reasons(text: str) -> dict[str, list[str]]:
    """Return each job's errors in the output of `qstat -xml -j`: by id, oldest first, without time stamps."""
    jobs = _parse_xml(text, "detailed_job_info", "unknown_jobs").iterfind("djob_info/*")
    return {
        job.findtext("JB_job_number", ""): [
            re.sub(r"^[\d/]+ [\d:]+ \[\d+:\d+\]: ", "", message.text or "").strip()
            for message in job.iter("QIM_message")
        ]
        for job in jobs
    }


def parse_result(text: str, remote_id: str) -> Outcome | None:
    """Return how a job ended, from the output of `qacct -j`, or None if that does not say yet.

    There is a record for each attempt. The first that got as far as the job's own process decides.
    """
    for block in re.split(r"^=+$", text, flags=re.MULTILINE):
        record = dict(re.findall(r"^(\w+) +(.*?) *$", block, re.MULTILINE))
        if record.get("jobnumber") == remote_id and _leading_number(record["failed"]) not in _WAS_REQUEUED:
            return _result_of(record)
    return None


def _result_of(record: dict[str, str]) -> Outcome:
    failed, status = int(_leading_number(record["failed"])), int(_leading_number(record["exit_status"]))
    cpu_times = _leading_number(record["ru_utime"]), _leading_number(record["ru_stime"])
    job_exit = None
    if failed == _RAN or _SPECIAL_EXIT_CODES.get(failed) == status:
        job_exit = Exit(status, None, *cpu_times)
    elif failed in _ENDED_BY_SIGNAL and status > 128:
        job_exit = Exit(None, status - 128, *cpu_times)
    host = f"{record['qname']}@{record['hostname']}"
    reason = "" if failed == _RAN else "failed " + " ".join(record["failed"].split())
    started, ended = _parse_time(record["start_time"]), _parse_time(record["end_time"])
    return Outcome(job_exit, host, started, ended, reason)


def _leading_number(field: str) -> float:
    digits = re.match(r"\d+(\.\d+)?", field)
    return float(digits[0]) if digits else 0


def _parse_time(field: str) -> float | None:
    try:
        return datetime.strptime(field, "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
