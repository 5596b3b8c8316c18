"""Job ads, from the history, the epoch history or the queue. Each shows only its job's last eviction."""

from __future__ import annotations

import re
from typing import Final

from classad.syntax import unparse
from matchmaker.logs.ad_records import AdRecord
from matchmaker.logs.evictions import Host, LoggedEviction, Source, split_slot_name
from matchmaker.logs.sightings import Sightings, job_id
from matchmaker.logs.times import LogTime
from matchmaker.logs.vacate_codes import HOLD_OR_REMOVAL_SECONDS, cause_of, is_eviction
from matchmaker.machine import VacateCode

_QUOTED: Final = ("LastVacateTime", "VacateReason", "VacateReasonCode", "NumVacates", "NumVacatesByReason")
_OF_THE_RUN: Final = ("JobCurrentStartDate", "RemoteHost", "LastRemoteHost")
ATTRIBUTES: Final = (
    *_QUOTED,
    *_OF_THE_RUN,
    *"ClusterId ProcId GlobalJobId User Owner JobStatus EnteredCurrentStatus LastHoldReasonCode".split(),
)
"""The attributes that are read."""

_COUNTED_AS: Final = {
    "StartdPreemptingClaimRank": VacateCode.RANK,
    "StartdPreemptingClaimUserPrio": VacateCode.PRIORITY,
    "StartdPreemptExpression": VacateCode.PREEMPT,
    "StartdDraining": VacateCode.DRAIN,
    "StartdVacateCommand": VacateCode.SLOT_VACATED,
    "StartdShutdown": VacateCode.SHUTDOWN,
    "StartdHeldJob": VacateCode.HELD_BY_STARTD,
    "ScheddVacate": VacateCode.VACATED,
    "UserRequest": VacateCode.HELD,
    "ReconnectFailed": VacateCode.LOST,
}
_REMOVED, _HELD = 3, 5  # values of JobStatus
_LAST_SECOND: Final = 2**33


def read_job_ad(ad: AdRecord, sightings: Sightings) -> None:
    """Report the eviction that a job's ad shows, if any."""
    cluster, proc = ad.integer("ClusterId"), ad.integer("ProcId")
    if cluster is None or proc is None:
        return
    job, code = job_id(cluster, proc), ad.integer("VacateReasonCode")
    if code is None:
        code = _only_code_counted(ad)
    started, time = _time(ad, "JobCurrentStartDate"), _time(ad, "LastVacateTime")
    sightings.note_run(job if started else None)
    if time is None or not is_eviction(code) or _was_held_or_removed(ad, time, code):
        return
    if started and started >= time:
        started = None  # the job has run again, and the ad's slot is that of the later run
    slot = ad.string("RemoteHost") or ad.string("LastRemoteHost")
    slot_id, machine = split_slot_name(slot) if slot and started else (None, Host())
    global_id = ad.string("GlobalJobId")
    eviction = LoggedEviction(
        time=time,
        ended=time,
        seen={Source.HISTORY: time.seconds},
        lines=[ad.quoted("ClusterId", "ProcId", *_QUOTED, *(_OF_THE_RUN if started else ()))],
        job=job,
        schedd=Host(global_id.partition("#")[0] if global_id else None),
        user=ad.string("User") or ad.string("Owner"),
        slot_id=slot_id,
        machine=machine,
        started=started,
        cause=cause_of(code),
        reason=ad.string("VacateReason"),
        held=True if code == VacateCode.HELD_BY_STARTD else None,
    )
    sightings.add(eviction)
    if count := ad.integer("NumVacates"):
        sightings.vacate_counts[job] = max(count, sightings.vacate_counts.get(job, 0))


def _time(ad: AdRecord, name: str) -> LogTime | None:
    seconds = ad.integer(name)
    return LogTime(seconds) if seconds and 0 < seconds < _LAST_SECOND else None


def _only_code_counted(ad: AdRecord) -> VacateCode | None:
    """Return the code of all the job's vacates, if they share one. A later run deletes `VacateReasonCode`."""
    counts = ad.attrs.get("numvacatesbyreason")
    names = re.findall(r"(\w+) = ", unparse(counts)) if counts else []
    return _COUNTED_AS.get(names[0]) if len(names) == 1 else None


def _was_held_or_removed(ad: AdRecord, time: LogTime, code: int | None) -> bool:
    """Return whether that, and no eviction, is what set `LastVacateTime`."""
    if code == 0:  # 23.9 writes this just when the schedd stopped the job for good
        return True
    if code is None and "lastholdreasoncode" in ad.attrs and "numvacatesbyreason" not in ad.attrs:
        return True  # for all that the ad shows
    entered = _time(ad, "EnteredCurrentStatus")
    at_once = entered is not None and entered.seconds - time.seconds <= HOLD_OR_REMOVAL_SECONDS
    return at_once and ad.integer("JobStatus") in (_REMOVED, _HELD) and cause_of(code) is None
