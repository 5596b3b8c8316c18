"""The submit commands for deferral, mail, other universes and CUDA, which only a trial accepts.

Each `*_attrs` function reads a few that belong together, and returns the attributes that they make.
"""

from __future__ import annotations

import re
from typing import Final

from matchmaker.scheduler.model import GRID
from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.execution_commands import JAVA, VM, universe_of

_CRON_COMMANDS: Final = {
    "cron_minute": "CronMinute",
    "cron_hour": "CronHour",
    "cron_day_of_month": "CronDayOfMonth",
    "cron_month": "CronMonth",
    "cron_day_of_week": "CronDayOfWeek",
}
CRON_ATTRIBUTES: Final = tuple(_CRON_COMMANDS.values())
_DEFAULT_PREP_SECONDS: Final = 300
_DEFAULT_SCHEDD_INTERVAL: Final = "300"

_NOTIFICATIONS: Final = ("never", "always", "complete", "start", "error")
_GRID_TYPES: Final = "condor batch arc ec2 gce azure blah pbs sge lsf nqs naregi".split()
_CUDA_VERSION: Final = re.compile(r"(\d{1,9})(?:\.(\d{1,9}))?", re.ASCII)


def deferral_attrs(commands: Commands) -> JobAttrs:
    """Read `deferral_time` or a cron schedule, and how early and how late the job may then be matched."""
    attrs: JobAttrs = {}
    for command, attribute in _CRON_COMMANDS.items():
        if text := commands.text(command):
            attrs[attribute] = text
    if (start := commands.entry("deferral_time")) is not None:
        attrs["DeferralTime"] = start
    if not attrs:
        return {}
    window = commands.entry(commands.spelling("cron_window", "deferral_window"))
    prep_time = commands.entry(commands.spelling("cron_prep_time", "deferral_prep_time"))
    interval = commands.submitter.knob("SCHEDD_INTERVAL") or _DEFAULT_SCHEDD_INTERVAL
    return attrs | {
        "DeferralWindow": 0 if window is None else window,
        "DeferralPrepTime": _DEFAULT_PREP_SECONDS if prep_time is None else prep_time,
        "ScheddInterval": commands.parse("SCHEDD_INTERVAL", interval),
    }


def mail_check(commands: Commands) -> None:
    if (commands.text("notification") or "never").lower() not in _NOTIFICATIONS:
        raise commands.error("notification", "must be Never, Always, Complete, Start or Error")
    if (commands.text("notify_user") or "").lower() in ("never", "false"):
        commands.warn("notify_user", "is taken for an address; for no mail, write notification = never")


def universe_check(commands: Commands) -> None:
    """Check what the universes that our scheduler lacks cannot do without."""
    universe = universe_of(commands)
    if universe == JAVA and not commands.text(commands.spelling("arguments", "args", "arguments2")):
        raise commands.lack(
            "universe", "= java needs `arguments`, which start with the name of a class", wanted="arguments"
        )
    if universe == VM and not commands.text(commands.spelling("vm_memory", "jobvmmemory")):
        raise commands.lack("universe", "= vm needs a vm_memory", wanted="vm_memory")
    if universe == GRID:
        kind = (commands.text("grid_resource") or "").split()[:1]
        if kind and kind[0].lower() not in _GRID_TYPES and "$$" not in kind[0]:
            raise commands.error("grid_resource", "must start with condor, batch, arc, ec2, gce or azure")


def cuda_attrs(commands: Commands) -> JobAttrs:
    """condor_submit makes 12001 of `12.1` here, though it makes 12010 of it in `gpus_minimum_runtime`."""
    if (text := commands.text("cuda_version")) is None:
        return {}
    if (version := _CUDA_VERSION.fullmatch(text)) is None:
        raise commands.error("cuda_version", f"must be a version such as 12 or 12.1, not `{text}`")
    major, minor = int(version[1]), version[2]
    return {"CUDAVersion": major if minor is None and major >= 1000 else major * 1000 + int(minor or 0) % 100}
